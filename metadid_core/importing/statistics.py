"""The numbers in a sheet of summaries, and the conversions that give one arm's means and SDs, or a reported effect.

A number that needs no conversion reaches the table as it was typed, so that any fault in it can be corrected there.
"""

import math
import re
from collections.abc import Iterator, Sequence
from statistics import NormalDist, mode
from typing import NamedTuple

import pandas as pd

from metadid_core.importing import conversions
from metadid_core.importing.mapping import BOTH_SIZES, RATIO_SCALES, ROLES, TOTALS, Assignment, ImportResult
from metadid_core.importing.row_selection import label_of
from metadid_core.studies import STANDARD, Arm, Cell, numbers, percents, quote, rows

_NUMBER = r"[-−–+]?\s?\d*[.,]?\d+%?"
_LIMITS = re.compile(
    rf"(?:({_NUMBER})\s*[(\[]|[(\[]?)\s*({_NUMBER})\s*(?:to|;|,\s|,(?=[-−–])|(?<=\.\d),|(?<=\.\d\d),|[-−–—])"
    rf"\s*({_NUMBER})\s*[)\]]?"
)
#: Any number in a cell of text. A dash that follows a digit is no minus sign.
_ANY_NUMBER = re.compile(r"(?:(?<!\d)[-−–])?(?:\d+(?:[.,]\d+)*|(?<!\w)[.,]\d+)%?")
#: A spread whose cell says what it is, as in "35.2 (SE 1.3)".
_NAMED_SPREAD = re.compile(r"(?<=[(\[])\s*(sd|se)m?\s*[=:]?", re.IGNORECASE)
#: Events out of a total, as in "12/50" or "12/50 (24%)".
FRACTION = re.compile(r"(?<![\d.,/])(\d+(?:[.,]\d{3})*)\s*(?:/|out of|of)\s*(\d+(?:[.,]\d{3})*)(?![\d.,/])")
#: The roles of whole numbers, in which "1,250" has a thousands separator.
_COUNTS = ("n", "n_total", "events", "non_events")
#: What the two numbers of "12.3 (4.5)" are, and the three of "8 (7 to 9)", by the role of the column.
_PAIRS = {"mean": ("mean", "spread"), "mean_sd": ("mean", "sd"), "mean_se": ("mean", "se")}
_PAIRS["effect"] = ("effect", "effect_se")
_TRIPLES = {
    **dict.fromkeys(("mean", "interval"), ("mean", "lower", "upper")),
    **dict.fromkeys(("effect", "effect_interval"), ("effect", "effect_lower", "effect_upper")),
    "effect_ratio": ("effect_ratio", "ratio_lower", "ratio_upper"),
    "quartiles": ("median", "q1", "q3"),
}
#: What a row's mean and its limits really are, where its kind of spread goes with a median.
AS_MEDIAN = {
    "quartiles": {"mean": "median", "lower": "q1", "upper": "q3"},
    "range": {"mean": "median", "lower": "minimum", "upper": "maximum"},
}
SPREADS = ("spread", "sd", "se")
# Rounding moves a mean off the middle of its interval, but not by this share of the width.
_OFF_CENTRE = 0.2
_Z_95 = NormalDist().inv_cdf(0.975)
UNCLEAR_NUMBER = "The sheet does not show what a number such as {} means."


class Value(NamedTuple):
    """One number and its place in the sheet. `fault` says why it cannot be computed with, if so.

    A count of events has a `percentage` if its cell gives one too, as in "12 (24%)".
    """

    text: str
    number: float
    row: int
    column: str
    fault: str = ""
    level: int = 95
    percentage: float = math.nan

    def becoming(self, number: float) -> "Value":
        """The same cell with a converted number, which keeps any % sign."""
        text = numbers.write_unambiguously(float(f"{number:.12g}"))
        sign = "%" if text and percents.has_percent_sign(self.text) else ""
        return self._replace(text=text + sign, number=number)


#: The statistics of one group at one time, by role.
Statistics = dict[str, Value]
#: One arm's statistics by time. Those of no one time, such as a single n, are under "".
ArmValues = dict[str, Statistics]


def limits_in(cell: str) -> re.Match[str] | None:
    """The central value, if the cell has it, and the two limits."""
    return _LIMITS.fullmatch(cell) if len(cell) < 80 else None


def pair_in(cell: str) -> tuple[str, str] | None:
    """The two numbers of a cell such as "12.3 (4.5)" or "12.3 (SD 4.5)"."""
    return numbers.split_pair(_NAMED_SPREAD.sub("", cell))


def named_number(cell: str, letter: str) -> str:
    """The number after "n =" or "p =", as in "Exercise (n = 47)". It is blank unless the cell has just one."""
    found = re.findall(rf"(?i)\b{letter}\s*=\s*([^\s;)\]]+)", cell)
    return found[0].rstrip(",") if len(found) == 1 else ""


def _numbers_at(position: int, typed: Sequence[str]) -> dict[str, str]:
    """Each distinct cell's number at this position, counting from 1.

    A cell with more or fewer numbers than most is omitted, since the position would mean something else in it.
    """
    found = {cell: own for cell in set(typed) if (own := _ANY_NUMBER.findall(cell))}
    usual = mode([len(found[cell]) for cell in typed if cell in found] or [0])
    return {cell: own[position - 1] for cell, own in found.items() if position <= len(own) == usual}


def _count_and_percentage(cell: str) -> list[str]:
    """The two numbers of a cell such as "12 (24%)" or "24% (12)", with the count first. Other cells have none."""
    return sorted(numbers.split_pair(cell) or (), key=lambda text: "%" in text or not text.isdecimal())


def _split(cell: str, role: str, *, pairs: bool) -> dict[str, str]:
    """The numbers in a cell by their roles. With `pairs`, "12.3 (4.5)" is a value and its spread."""
    if numbers.is_missing(cell):
        return {}
    if numbers.parse(cell) is None:
        if role in ("n", "p", "effect_p") and (named := named_number(cell, role[-1])):
            return {role: named}
        if role == "events" and (fraction := FRACTION.search(cell)):
            return {"events": fraction[1], "n": fraction[2]}
        if role == "events" and (both := _count_and_percentage(cell)):
            return {role: both[0]}
        if role.startswith("mean") and (spread := _NAMED_SPREAD.search(cell)) and (pair := pair_in(cell)):
            return {"mean": pair[0], spread[1].lower(): pair[1]}
        if pairs and role in _PAIRS and (pair := numbers.split_pair(cell)):
            return dict(zip(_PAIRS[role], pair, strict=True))
        if (
            role in _TRIPLES
            and (found := limits_in(cell))
            and (found[1] or role not in (*_PAIRS, "effect_ratio"))
        ):
            return {part: text for part, text in zip(_TRIPLES[role], found.groups(), strict=True) if text}
    if role in _PAIRS:
        return {_PAIRS[role][0]: cell}
    return {_TRIPLES[role][0] if role == "quartiles" else role: cell}


def read_statistics(
    cells: pd.DataFrame, assignments: Sequence[Assignment], result: ImportResult
) -> tuple[list[dict[int, Statistics]], numbers.DecimalStyle | None]:
    """For each assignment, the numbers in each row, read in the style of the whole sheet.

    Also gives that style, if numbers were rewritten with a decimal point.
    """
    texts: dict[tuple[int, str], dict[int, str]] = {}
    kinds = (label_of(cells, each).to_dict() for each in result.mapping.having("spread_type"))
    medians = {row for own in kinds for row, kind in own.items() if kind in AS_MEDIAN}
    for at, each in enumerate(assignments):
        typed = cells[each.column].tolist() if each.column else [each.value] * len(cells)
        known = each.role != "mean" or bool(result.mapping.having("spread_type"))
        meant = each.values or {}
        parts = {cell: _split(meant.get(cell, cell), each.role, pairs=known) for cell in set(typed)}
        if each.position:
            picked = _numbers_at(each.position, typed)
            # Any other cell is given in brackets, so that it is reported even if it holds a single number.
            parts = {cell: own and {each.role: picked.get(cell, f"[{cell}]")} for cell, own in parts.items()}
        for row, cell in zip(cells.index.tolist(), typed, strict=True):
            # In a median's row, a column of spreads holds two limits, whatever its heading says.
            limits = row in medians and each.role in ("mean_sd", "mean_se", *SPREADS) and limits_in(cell)
            for role, text in (_split(cell, "interval", pairs=False) if limits else parts[cell]).items():
                signed = percents.add_percent_sign(text) if each.percent else text
                texts.setdefault((at, role), {})[row] = signed
    columns = {repr(key): list(column.values()) for key, column in texts.items()}
    style = numbers.style_of(columns, (repr(key) for key in texts if key[1] in _COUNTS))
    readings = {key: numbers.read_column(columns[repr(key)], style, count=key[1] in _COUNTS) for key in texts}
    pairs = (pair for key in texts for pair in zip(texts[key].values(), readings[key], strict=True))
    mark = None
    if example := next((text for text, reading in pairs if isinstance(reading, numbers.Ambiguous)), None):
        mark = result.choice("decimal_mark", UNCLEAR_NUMBER.format(quote(example)))
    # While a number is in doubt, rewriting the others would change the evidence on it.
    rewrite = mark not in ("", "later")

    stated = (label_of(cells, each).to_dict() for each in result.mapping.having("level"))
    levels = {row: int(text) for own in stated for row, text in own.items() if text in ("90", "95", "99")}
    found: list[dict[int, Statistics]] = [{} for _ in assignments]
    for (at, role), column in texts.items():
        name, level = assignments[at].column or role, assignments[at].level
        coded = _codes_among(readings[at, role]) if role not in (*_COUNTS, "exposure") else set()
        corrected = {fix.row for fix in result.mapping.corrections if fix.column == name}
        for (row, text), reading in zip(column.items(), readings[at, role], strict=True):
            if isinstance(reading, numbers.Ambiguous) and mark and rewrite:
                reading = reading.given(mark)
            if not isinstance(reading, float):
                value = Value(text, math.nan, row, name, numbers.explain(text, reading)[0])
            else:
                fault = numbers.code_message(quote(text)) if reading in coded and row not in corrected else ""
                value = Value(text, reading, row, name, fault, levels.get(row, level))
                if rewrite and (mark or style.commas or "," in text):
                    value = value._replace(text=with_point(text, reading))
                    _note_thousands(text, reading, name, result)
            if role == "events" and (both := _count_and_percentage(cells[name].at[row])):
                value = value._replace(percentage=numbers.as_decimal(both[1].strip("% ")))
            found[at].setdefault(row, {})[role] = value
    _proportions_to_percentages([own for by_row in found for own in by_row.values()], result)
    return found, (style if rewrite else None)


def _proportions_to_percentages(cells: Sequence[Statistics], result: ImportResult) -> None:
    """Events that all lie between 0 and 1 may be proportions. One decision serves for all, since 1 could be either."""
    bare = [own for own in cells if "events" in own and not percents.has_percent_sign(own["events"].text)]
    shares = [own["events"] for own in bare if own["events"].number > 0]
    lowest = min(shares, key=lambda share: share.number, default=None)
    if not (lowest and lowest.number < 1 and result.mapping.having("n", "n_total", *BOTH_SIZES)):
        return
    finding = f"The events are numbers such as {lowest.text}, so they are not counts. Say what they are."
    if all(share.number <= 1 for share in shares) and result.choice("proportions", finding) == "convert":
        for own in (own for own in bare if not own["events"].fault):
            own["events"] = own["events"]._replace(text="%").becoming(100 * own["events"].number)


def with_point(text: str, reading: float) -> str:
    """A cell rewritten with a decimal point, keeping any % sign."""
    return numbers.write_unambiguously(reading) + "%" * percents.has_percent_sign(text)


def _note_thousands(text: str, reading: float, column: str, result: ImportResult) -> None:
    """Note, once per import, that an ambiguous number such as 1,234 was read with a thousands separator."""
    large = abs(reading) >= 1000 and isinstance(numbers.parse(text), numbers.Ambiguous)
    if large and not any(note.startswith("Numbers such as") for note in result.notes):
        result.notes.append(f"Numbers such as {text} in {column} were read as {numbers.write(reading)}.")


def _codes_among(readings: Sequence[numbers.Reading]) -> set[float]:
    """Codes for a missing value, which a conversion would hide from the table's checks."""
    given = {reading for reading in readings if isinstance(reading, float)}
    others = given - numbers.MISSING_VALUE_CODES
    if not others:
        return set()
    low, high = min(others), max(others)
    spread = 0.75 * max(-low, high)
    codes = given - others
    return {code for code in codes if numbers.stands_out(code, low, high, spread, floor=code < -9)}


def usable(value: Value | None, result: ImportResult, like: str = "") -> float:
    """The number, for a conversion. A faulty one must first be corrected, since the table will not show it.

    `like` is a standard column with the same valid range.
    """
    if value is None:
        return math.nan
    if fault := value.fault or (rows.out_of_range(like, value.number) or ("",))[0]:
        result.refuse_cell(value.row, value.column, fault)
        return math.nan
    return value.number


def scaled(statistics: Statistics, factor: float, result: ImportResult) -> Statistics:
    """In another unit."""
    return {
        role: value.becoming(usable(value, result) * factor**power) if (power := ROLES[role].power) else value
        for role, value in statistics.items()
    }


def size_at(arm: ArmValues, time: str) -> Value | None:
    """The n of this time, or else the nearest that the arm has.

    Events borrow no other time's n, since their total is part of the result.
    """
    times = (time, "") if "events" in arm.get(time, ()) else (time, "", "post", "change", "pre")
    return next((arm[at]["n"] for at in times if "n" in arm.get(at, ())), None)


def add_totals(arm: ArmValues, result: ImportResult) -> None:
    """Give each count of events the arm's exposure, and the n that the number without the event implies."""
    for time, own in arm.items():
        if "events" in own and "exposure" in arm.get("", ()):
            own.setdefault("exposure", arm[""]["exposure"])
        if {"events", "non_events"} <= own.keys() and not size_at(arm, time):
            own["n"] = own["non_events"].becoming(
                usable(own["events"], result) + usable(own["non_events"], result)
            )


def with_event_counts(arm: ArmValues, result: ImportResult) -> Iterator[str]:
    """Convert each percentage with the event to a whole number of people, and say so.

    A count that disagrees with its own percentage gets a warning, since one of them or the n was misread.
    """
    for time, own in arm.items():
        share, size = own.get("events"), size_at(arm, time)
        if share and size and percents.has_percent_sign(share.text):
            count = round(usable(share, result) * usable(size, result) / 100, 0)
            own["events"] = share._replace(text="").becoming(count)
            yield f"{share.text} of {size.text} people was converted to {count:g} events."
        elif share and size and size.number and abs(100 * share.number / size.number - share.percentage) > 1:
            result.warnings.append(
                f"In row {share.row} of the sheet, {quote(share.column)} was read as {share.text} events, "
                f"which is not {share.percentage:g}% of {size.text} people. Check the count and the n."
            )


def with_sizes(arms: Sequence[ArmValues], total: Value, result: ImportResult) -> Iterator[str]:
    """Give the groups that have no n an equal share of what the others leave of the total, and say so."""
    lacking = [arm for arm in arms if not size_at(arm, "post")]
    if not lacking:
        return
    known = sum(usable(size_at(arm, "post"), result) for arm in arms if size_at(arm, "post"))
    size = total.becoming((usable(total, result) - known) / len(lacking))
    for arm in lacking:
        arm.setdefault("", {})["n"] = size
    if len(lacking) > 1:
        yield f"its groups were assumed to be of equal size, with a total n of {total.text}."
    else:
        yield f"an n of {size.text} was derived from its total n of {total.text}."


def with_sds(arm: ArmValues, result: ImportResult) -> Iterator[str]:
    """Derive each SD that the arm lacks from whatever stands in for it, and say how. One that is given stands."""
    for time in [time for time in ("pre", "post", "change") if time in arm]:
        own = arm[time]
        if {"sd", "se", "events"} & own.keys() or own.keys() <= {*TOTALS, "non_events", "mean", "t", "p"}:
            continue
        size = size_at(arm, time)
        try:
            if not (size and size.number >= 2):
                raise ValueError("The row gives no n of 2 or more.")
            if how := _derive(arm, time, size.number, result):
                yield how
        except ValueError as error:
            yield f"no SD was derived. {error}"


def _derive(arm: ArmValues, time: str, n: float, result: ImportResult) -> str | None:
    """Give the arm an SD at this time and say how, or raise `ValueError` with the reason why it cannot have one."""
    own = arm[time]

    def number(role: str) -> float:
        """Return a statistic's value, or NaN if it is absent; raise `ValueError` if its cell is faulty."""
        if role in own and own[role].fault:
            raise ValueError(own[role].fault)
        return own[role].number if role in own else math.nan

    if "median" in own and "mean" not in own:
        five = conversions.FiveNumbers(n, *map(number, ("median", "minimum", "q1", "q3", "maximum")))
        if n < conversions.FEWEST_FOR_MEDIAN or not five.sd() > 0:
            raise ValueError(
                "A median needs both quartiles or both extremes, in order, and an n of 5 or more."
            )
        own["mean"], own["sd"] = own["median"].becoming(five.mean()), own["median"].becoming(five.sd())
        return f"a mean and an SD were estimated from a median{', of skewed values' * five.skewed()}."
    if "mean" not in own:
        return None
    mean = own["mean"]
    if "variance" in own:
        own["sd"] = mean.becoming(math.sqrt(usable(own["variance"], result, "effect_variance")))
        return "an SD was derived from its variance."
    if "margin" in own:
        level = own["margin"].level
        own["sd"] = mean.becoming(conversions.sd_from_interval(0, 2 * number("margin"), n, level / 100))
        return f"an SD was derived from half of a {level}% confidence interval, by Student's t."
    if "interval" in own:
        raise ValueError(f"{quote(own['interval'].text)} is not two limits, as in “1.2 to 3.4”.")
    if "lower" in own and "upper" in own:
        (lower, upper), level = sorted(map(number, ("lower", "upper"))), own["lower"].level
        limits = own["lower"].text, own["upper"].text
        # By its size, since a fall's mean has had its sign turned.
        if not abs(abs(lower + upper) / 2 - abs(number("mean"))) < _OFF_CENTRE * (upper - lower):
            raise ValueError("The mean is not midway between {} and {}.".format(*limits))
        own["sd"] = mean.becoming(conversions.sd_from_interval(lower, upper, n, level / 100))
        return (
            f"an SD was derived from the {level}% confidence interval {' to '.join(limits)}, by Student's t."
        )
    return None


def with_tested_change(arm: ArmValues) -> Iterator[str]:
    """Derive the SD of the arm's change from its paired t or p, where no SD after treatment is given."""
    tests = {role: value for own in arm.values() for role, value in own.items() if role in ("t", "p")}
    ends = [arm[time] for time in ("change", "post") if "mean" in arm.get(time, ())]
    size = size_at(arm, "change")
    if not (tests and ends and size) or any({"sd", "se"} & own.keys() for own in ends):
        return
    mean = ends[0]["mean"]
    if "mean" not in arm.get("change", ()):
        before = arm.get("pre", {}).get("mean")
        mean = mean.becoming(mean.number - before.number if before else math.nan)
    role, test = max(tests.items())
    try:
        if test.fault or math.isnan(mean.number) or not size.number >= 2:
            raise ValueError(f"It needs the change, an n of 2 or more, and an exact {role}.")
        derive = conversions.sd_from_t if role == "t" else conversions.sd_from_p
        sd = derive(mean.number, test.number, size.number)
    except ValueError as error:
        yield f"no SD was derived from the {role} of {test.text}. {error}"
    else:
        arm.setdefault("change", {}).update(mean=mean, sd=mean.becoming(sd))
        yield f"the SD of a change was derived from its paired t test, with a {role} of {test.text}."


def merged(arms: Sequence[ArmValues], result: ImportResult) -> ArmValues:
    """The arm that these would be as one. Whatever one of them lacks, it lacks."""

    def size(arm: ArmValues, time: str) -> float:
        return usable(size_at(arm, time), result, "n_control")

    def cell(arm: ArmValues, time: str) -> Cell:
        """Return an arm's mean and SD at a time point, deriving the SD from the SE if necessary."""
        own = arm.get(time, {})
        spread = usable(own.get("sd") or own.get("se"), result, "sd_post_control")
        sd = spread if "sd" in own else conversions.sd_from_se(spread, size(arm, time))
        return Cell(usable(own.get("mean"), result), sd)

    whole: ArmValues = {"": {}}
    for time in ("pre", "post", "change"):
        if like := arms[0].get(time, {}).get("mean"):
            sizes = [size(arm, time) for arm in arms]
            pooled = conversions.merge_cells(sizes, [cell(arm, time) for arm in arms])
            count = like._replace(text="").becoming(sum(sizes))
            whole[time] = {"n": count, "mean": like.becoming(pooled.mean), "sd": like.becoming(pooled.sd)}
        elif like := arms[0].get(time, {}).get("events"):
            parts = [{"n": size_at(arm, time), **arm.get(time, {})} for arm in arms]
            sums = {role: sum(usable(own.get(role), result) for own in parts) for role in ("events", *TOTALS)}
            whole[time] = {role: like.becoming(total) for role, total in sums.items() if total >= 0}
    given = [arm.get("", {}) for arm in arms]
    if all("clusters" in own for own in given):
        clusters = sum(usable(own["clusters"], result) for own in given)
        whole[""]["clusters"] = given[0]["clusters"].becoming(clusters)
    if all("rho" in own for own in given):
        correlated = []
        for arm, own in zip(arms, given, strict=True):
            rho = usable(own["rho"], result, "rho")
            correlated.append(Arm(size(arm, "post"), cell(arm, "pre"), cell(arm, "post"), rho=rho))
        whole[""]["rho"] = given[0]["rho"].becoming(conversions.merge_arms(correlated).rho)
    return whole


def arm_cells(arm: ArmValues, group: str) -> dict[str, str]:
    """An arm under the standard column names. It has an n for each time only if they differ."""
    cells = {
        f"{role}_{time}_{group}" if time else f"{role}_{group}": value.text
        for time, own in arm.items()
        for role, value in own.items()
        if role in ("mean", "sd", "se", "rho", "clusters") or (time and role in ("events", "exposure"))
    }
    sizes = {time: value for time in ("pre", "post", "change") if (value := size_at(arm, time))}
    typed = {"_".join(filter(None, ("n", time, group))): own["n"] for time, own in arm.items() if "n" in own}
    if all(name == value.column for name, value in typed.items()):
        return cells | {name: value.text for name, value in typed.items()}
    if counted := [time for time, own in arm.items() if "events" in own]:
        totals = {f"n_{time}_{group}": sizes[time].text for time in counted if time in sizes}
        alike = len(totals) == len(counted) and len(set(totals.values())) == 1
        return cells | ({f"n_{group}": sizes[counted[0]].text} if alike else totals)
    differ = sizes["pre"].text != sizes["post"].text
    if differ:
        cells |= {f"n_{time}_{group}": sizes[time].text for time in ("pre", "post")}
    # One column holds the n of the changes and that of the final values, and the fuller design has the first claim.
    final = {"mean"} < arm.get("post", {}).keys() - {"n"} or "change" not in arm
    if not (differ and final):
        cells[f"n_{group}"] = sizes["post" if final else "change"].text
    for time, own in arm.items():
        written = cells.get(f"n_{time}_{group}") or cells.get(f"n_{group}")
        if "se" in own and "sd" not in own and sizes[time].text != written and sizes[time].number > 0:
            sd = conversions.sd_from_se(own["se"].number, sizes[time].number)
            cells[f"sd_{time}_{group}"] = own["se"].becoming(sd).text
    return cells


def effect_cells(estimates: Statistics, scale: str, result: ImportResult) -> tuple[dict[str, str], list[str]]:
    """A reported effect under the standard column names, on one of the table's scales, and what was converted."""
    own, cells = dict(estimates), {}
    # A scale that is only copied from the sheet may be the name of a logarithm, so the table asks about that.
    chosen = any(each.values or not each.column for each in result.mapping.having("effect_scale"))
    if "effect" in own and scale in RATIO_SCALES and chosen:
        own["effect_ratio"] = own.pop("effect")
    notes = list(_with_ratio_limits(own, result) if "effect_ratio" in own else _with_se(own, result))
    if scale in ("percent", "ratio", "log_ratio") and "effect" in own:
        effect = usable(own["effect"], result)
        ratio = math.exp(min(effect, 100)) if scale == "log_ratio" else effect
        if scale != "percent":
            own = scaled(own, ratio if scale == "log_ratio" else 1, result)
            own["effect"] = own["effect"].becoming(ratio - 1)
        elif not percents.has_percent_sign(own["effect"].text):
            own = scaled(own, 0.01, result)
        notes.append("its effect was converted to a fraction of the baseline.")
        cells = {"effect_scale": "relative"}
    return {role: value.text for role, value in own.items() if role in STANDARD} | cells, notes


def _with_se(own: Statistics, result: ImportResult) -> Iterator[str]:
    """Derive the effect's SE, if it has none, from its interval or else its p, and say how."""
    if "effect" not in own or {"effect_se", "effect_variance"} & own.keys():
        return
    effect, lower, upper, p = map(own.get, ("effect", "effect_lower", "effect_upper", "effect_p"))
    if effect and lower and upper:
        width = abs(usable(upper, result) - usable(lower, result))
        own["effect_se"] = effect.becoming(width / (2 * NormalDist().inv_cdf(0.5 + lower.level / 200)))
        yield f"the SE of its effect was derived from a {lower.level}% confidence interval."
    elif effect and p and 0 < p.number < 1 and usable(effect, result):
        own["effect_se"] = effect.becoming(abs(effect.number / NormalDist().inv_cdf(p.number / 2)))
        yield f"the SE of its effect was derived from a two-sided p of {p.text}, as for a z test."
    elif p:
        yield f"no SE was derived from the p of {p.text}. It needs an exact p, and an effect other than none."


def _with_ratio_limits(own: Statistics, result: ImportResult) -> Iterator[str]:
    """Give a ratio its 95% limits. Any other measure of its uncertainty is converted on the log scale."""
    limits = {
        end: limit
        for end in ("lower", "upper")
        if (limit := own.get(f"ratio_{end}") or own.get(f"effect_{end}"))
    }
    ratio, se = own["effect_ratio"], own.pop("effect_se", None)
    if limits and all(limit.level == 95 for limit in limits.values()):
        own |= {f"ratio_{end}": limit for end, limit in limits.items()}
        return
    ratios = {"effect": ratio} | {f"effect_{end}": limit for end, limit in limits.items()}
    logs = {
        role: value.becoming(math.log(usable(value, result, "effect_ratio")))
        for role, value in ratios.items()
    }
    logs |= {role: value for role, value in (("effect_se", se), ("effect_p", own.get("effect_p"))) if value}
    yield from _with_se(logs, result)
    for end, sign in (("lower", -1), ("upper", 1)):
        margin = min(_Z_95 * usable(logs.get("effect_se"), result, "effect_se"), 100)
        own[f"ratio_{end}"] = ratio.becoming(ratio.number * math.exp(sign * margin))
    if "effect_se" in logs:
        yield "the 95% limits of its ratio were calculated from the SE of its logarithm."
