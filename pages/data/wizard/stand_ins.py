"""Columns that stand in for a missing SD: the limits of a confidence interval, or the t or p of a change."""

import math
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

import pandas as pd

from metadid_core.reading.headers import analyse, without_unit
from metadid_core.reading.interview import Interview
from metadid_core.reading.unclear.rows import Rows
from metadid_core.studies import numbers, percents
from metadid_core.studies.columns import is_covariate
from metadid_core.studies.numbers import Style, quote
from metadid_core.studies.study import Time
from pages.data import conversions
from pages.data.wizard.plan import Plan, Slot, StandIn, Standing, spare
from pages.data.wizard.results import Percentage, Results, read_results

LABELS: Mapping[Standing, str] = {
    "lower": "Lower limit",
    "upper": "Upper limit",
    "both": "Or both in a cell",
    "t": "t of the change",
    "p": "Or its exact p",
}
_LEVEL = r"(?<![\d.])(9[059])(?![\d.])"
_INTERVAL = r"ci|confidence(\s*interval)?"
_HEADINGS: Mapping[Standing, str] = {
    "lower": r"lower|low|lo|l[lb]|lc[il]",
    "upper": r"upper|high|hi|u[lb]|uc[il]",
    "both": _INTERVAL,
    "p": r"p|pval|pvalue",
    "t": r"t|tstat|tvalue",
}
_IDLE = rf"{_INTERVAL}|limits?|bound|paired|within|test|statistic|mean"
_NUMBER = r"[-−–+]?\s?\d*[.,]?\d+%?"
_LIMITS = re.compile(
    rf"(?:({_NUMBER})\s*[(\[]|[(\[]?)\s*({_NUMBER})\s*(?:to|;|,\s|,(?=[-−–])|[-−–—])\s*({_NUMBER})\s*[)\]]?"
)
_LEVELS = {level: f"A {level}% confidence interval of that group's mean" for level in ("95", "90", "99")}
_TESTS: Mapping[Standing, Callable[[float, float, float], float]] = {
    "t": conversions.sd_from_t,
    "p": conversions.sd_from_p,
}
_UNUSED = {"no": "Something else: do not use it"}
# Rounding moves a mean off the middle of its interval, but not by this share of the width.
_OFF_CENTRE = 0.2


def means(plan: Plan) -> dict[str, Slot]:
    return {name: slot for slot, name in plan.columns.items() if slot.statistic == "mean"}


def tested(plan: Plan, slot: Slot) -> bool:
    """Whether a paired test belongs with this mean: the change, or failing that the value after."""
    has_change = slot._replace(time="change") in plan.columns
    return slot.time in ("change", None) or (slot.time == "post" and not has_change)


def with_column(plan: Plan, mean: str, kind: Standing, column: str | None) -> Plan:
    others = [part for part in plan.stand_ins if part[:2] != (mean, kind)]
    return replace(plan, stand_ins=(*others, *([StandIn(mean, kind, column)] if column else [])))


def guessed(plan: Plan, cells: pd.DataFrame) -> tuple[StandIn, ...]:
    """Only those that some row needs."""
    found: dict[tuple[str, Standing], str] = {}
    others = [name for name in spare(cells, plan) if not is_covariate(name)]
    for mean, slot in means(plan).items():
        spreads = filter(None, (plan.columns.get(slot._replace(statistic=kind)) for kind in ("sd", "se")))
        lacking = cells[[*spreads]].map(numbers.is_missing).all(axis=1)
        lacking &= ~cells[mean].map(numbers.is_missing)
        if any((match := limits_in(cell)) and match[1] for cell in cells[mean][lacking]):
            found[mean, "both"] = mean
        for name in others:
            kind = _kind(name, mean, slot, tests=tested(plan, slot))
            if kind and not all(map(numbers.is_missing, cells[name][lacking])):
                found.setdefault((mean, kind), name)
    return tuple(StandIn(mean, kind, name) for (mean, kind), name in found.items())


def _kind(heading: str, mean: str, slot: Slot, *, tests: bool) -> Standing | None:
    """What the heading gives for this mean, if it is the mean's own but for that."""
    own = analyse(without_unit(mean))
    spaced = re.sub(rf"{_LEVEL}|[\W_]|(?<=[a-z])(?=[A-Z])", " ", heading)
    for kind, words in _HEADINGS.items():
        left, count = re.subn(rf"\b({words})\b", " ", spaced, count=1, flags=re.IGNORECASE)
        parts = analyse(re.sub(rf"\b({_IDLE})\b", " ", left, flags=re.IGNORECASE))
        if count and not parts.statistics and (parts.group, parts.rest) == (own.group, own.rest):
            if kind in ("t", "p"):
                return kind if tests and parts.time in (None, "change") else None
            return kind if parts.time in (own.time, slot.time) else None
    return None


@dataclass(frozen=True)
class _Mean:
    """One mean of one row, which lacks an SD. `given` has the heading and the cell of each stand-in."""

    values: dict[Slot, float | str]
    slot: Slot
    is_change: bool
    given: Mapping[Standing, tuple[str, str]]
    style: Style

    def number(self, slot: Slot) -> float:
        return math.nan if isinstance(value := self.values.get(slot, ""), str) else value

    def size(self) -> float:
        times: tuple[Time | None, ...] = (self.slot.time, "post", "change", "pre")
        sizes = (self.number(Slot("n", time, self.slot.group)) for time in times)
        if not (size := next((size for size in sizes if size >= 2), None)):
            raise ValueError("The row gives no n of 2 or more.")
        return size

    def set_sd(self, slot: Slot, sd: float) -> None:
        """The SD of a percentage is one too."""
        self.values[slot._replace(statistic="sd")] = type(self.values[slot])(sd)


def read_with_sds(sheet: pd.DataFrame, rows: Rows, plan: Plan, interview: Interview) -> Results:
    """The results with each SD that can be derived, and a note on it. One that is given always stands."""
    results = read_results(sheet, rows, plan, interview)
    for name, slot in means(plan).items():
        own = [part for part in plan.stand_ins if part.mean == name]
        for row, values in results.rows.items() if own else ():
            cells = {part.kind: (part.column, str(sheet.at[row, part.column])) for part in own}
            if cells.get("both", ("",))[0] == name:
                if (match := limits_in(cells["both"][1])) and match[1]:
                    signed = percents.marked(match[1]) or analyse(name).percent
                    with suppress(ValueError):  # The cell then stays as it was typed, to be mended.
                        values[slot] = (Percentage if signed else float)(_number(match[1], results.style))
                else:
                    del cells["both"]
            spreads = {slot._replace(statistic=kind) for kind in ("sd", "se")}
            if isinstance(values.get(slot, ""), str) or spreads & values.keys():
                continue
            time = slot.time or plan.times.get(str(sheet.at[row, plan.time]) if plan.time else "")
            given = {kind: said for kind, said in cells.items() if not numbers.is_missing(said[1])}
            is_change = time == "change" or (time == "post" and row in rows.changes)
            mean = _Mean(values, slot, is_change, given, results.style)
            try:
                if note := _by_interval(mean, interview) or _by_test(mean, interview):
                    results.notes.setdefault(row, []).append(note)
            except ValueError as error:
                results.warnings.setdefault(row, []).append(f"no SD was derived for {quote(name)}. {error}")
    return results


def _by_interval(mean: _Mean, interview: Interview) -> str | None:
    given = mean.given
    if "both" not in given and not {"lower", "upper"} <= given.keys():
        return None
    heading, cell = given.get("both") or given["lower"]
    stated = re.search(_LEVEL, heading) if re.search(_INTERVAL, heading, re.IGNORECASE) else None
    text = f"What are the limits in columns such as {quote(heading)}?"
    level = stated[1] if stated else interview.ask("limits", text, _LEVELS | _UNUSED)
    if level not in _LEVELS:
        return None
    if "both" not in given:
        limits = cell, given["upper"][1]
    elif match := limits_in(cell):
        limits = match[2], match[3]
    else:
        raise ValueError(f"{quote(cell)} is not two limits, as in “1.2 to 3.4”.")
    lower, upper = sorted(_number(limit, mean.style) for limit in limits)
    # By its size, since a fall's mean has had its sign turned.
    if not abs(abs(lower + upper) / 2 - abs(mean.number(mean.slot))) < _OFF_CENTRE * (upper - lower):
        raise ValueError(f"The mean is not midway between {limits[0]} and {limits[1]}.")
    mean.set_sd(mean.slot, conversions.sd_from_interval(lower, upper, mean.size(), int(level) / 100))
    return (
        f"an SD was derived from the {level}% confidence interval {limits[0]} to {limits[1]}, by Student's t."
    )


def _by_test(mean: _Mean, interview: Interview) -> str | None:
    slot, change = mean.slot, mean.number(mean.slot)
    if not mean.is_change:
        slot, change = slot._replace(time="change"), change - mean.number(slot._replace(time="pre"))
    for kind, derive in _TESTS.items():
        if kind not in mean.given or math.isnan(change):
            continue
        heading, cell = mean.given[kind]
        text = f"What is the {kind} in columns such as {quote(heading)}?"
        paired = "That of a two-sided paired t test of one group's own change"
        if interview.ask(f"test:{kind}", text, {"paired": paired} | _UNUSED) != "paired":
            continue
        if kind == "p" and numbers.parse(bare := re.sub(r"^[pP]\s*=\s*", "", cell)) is None:
            raise ValueError(f"{quote(cell)} is not an exact p.")
        sd = derive(change, _number(bare if kind == "p" else cell, mean.style), mean.size())
        mean.values.setdefault(slot, float(f"{change:.12g}"))
        mean.set_sd(slot, sd)
        return f"the SD of a change was derived from its paired t test, with a {kind} of {cell}."
    return None


def limits_in(cell: str) -> re.Match[str] | None:
    """The mean, if the cell has it, and the two limits."""
    return _LIMITS.fullmatch(cell) if len(cell) < 80 else None


def _number(cell: str, style: Style) -> float:
    (reading,) = numbers.read_column([cell], style)
    if not isinstance(reading, float):
        raise ValueError(numbers.explain(cell, reading)[0])
    return reading
