"""A comparison's lines become a row of the table. Several control groups are merged into one."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from metadid_core.studies import numbers, percents
from metadid_core.studies.columns import GROUPS, TIMES
from metadid_core.studies.rows import out_of_range
from metadid_core.studies.study import Arm, Cell, Group, Time
from pages.data import conversions
from pages.data.entry import arm_record, merged_text
from pages.data.wizard.pairing import Comparison, Line
from pages.data.wizard.plan import TIMELESS, Plan, Slot
from pages.data.wizard.results import Percentage

#: An arm's numbers by statistic and time; text where a cell is not a number.
Values = dict[tuple[str, Time | None], float | str]


@dataclass
class Assembly:
    """A row of the table, the sheet's lines that it came from, and what was done on the way.

    `hidden` are the sheet's cells that the table does not show, since they are merged or converted.
    """

    name: str
    lines: Sequence[Line]
    record: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    hidden: list[tuple[int, Slot]] = field(default_factory=list)

    @property
    def rows(self) -> list[int]:
        return [line.row for line in self.lines]


def assemble(name: str, comparison: Comparison, plan: Plan) -> Assembly:
    lines, weeks = comparison.lines, numbers.write_plainly(comparison.weeks) if comparison.weeks else ""
    study = Assembly(
        name,
        lines,
        {"study_id": name, "arm": comparison.arm, "measure": comparison.measure, "follow_up": weeks},
    )
    if len({(line.arm, line.group, line.time, *line.values.items()) for line in lines}) < len(lines):
        study.notes.append("a row that the sheet repeats was counted once.")
    if plan.layout == "effect":
        study.record |= {slot.statistic: _text(value) for slot, value in lines[0].values.items()}
        return study
    for group in GROUPS:
        arms: dict[object, Values] = {}
        for line in lines:
            for slot in line.values:
                if (slot.group or line.group) == group:
                    values = arms.setdefault(line.row if slot.group else line.arm, {})
                    values[slot.statistic, line.time_of(slot)] = line.value_of(slot)
        found = list(arms.values())
        # Beside each of its controls, the treated arm is given again.
        if plan.layout == "comparison":
            found = [values for at, values in enumerate(found) if values not in found[:at]]
        if found:
            study.record |= _merged(study, group, found)
            study.hidden += _hidden(lines, group, plan, merged=len(found) > 1)
    return study


def _hidden(lines: Sequence[Line], group: Group, plan: Plan, *, merged: bool) -> Iterator[tuple[int, Slot]]:
    """All the cells of merged arms, with any n or SD that only some of them give; else the SEs that are used."""
    given = {
        (slot, line.time) for line in lines for slot in line.values if (slot.group or line.group) == group
    }
    for line in lines:
        for slot in dict.fromkeys([*plan.columns, *line.values]):
            if (
                (slot.group or line.group) != group
                or (slot, line.time) not in given
                or slot.statistic in TIMELESS
            ):
                continue
            has = {other.statistic for other in line.values if other[1:] == slot[1:]}
            if slot.statistic == "se":
                needed = "se" in has and "sd" not in has
            elif slot.statistic == "n":
                needed = merged and (
                    "n" in has
                    or not any(other.statistic == "n" and other.group == slot.group for other in line.values)
                )
            else:
                needed = merged and "mean" in has and (slot.statistic in has or "se" not in has)
            if needed:
                yield line.row, slot


def _merged(study: Assembly, group: Group, found: list[Values]) -> dict[str, str]:
    arms, faults = [], dict[str, str]()
    for values in found:
        arm, unusable = _arm(study, group, values)
        arms.append(arm)
        faults |= unusable
    if len(arms) > 1:
        baselines = [(arm.n, arm.pre.mean, arm.pre.sd) for arm in arms if not math.isnan(arm.pre.mean)]
        if len(set(baselines)) < len(baselines):
            study.warnings.append(
                f"two merged {group} arms have the same baseline, so they may be the same people."
            )
        study.notes.append(merged_text(group, arms))
    record = arm_record(group, conversions.merge_arms(arms))
    record[f"clusters_{group}"] = _clusters(found)
    for values in found:
        for (statistic, time), value in values.items():
            column = f"{'sd' if statistic == 'se' else statistic}_{time}_{group}"
            if isinstance(value, Percentage) and column in record:
                record[column] = percents.mark(record[column])
    return record | faults


def _clusters(found: list[Values]) -> str:
    counts = [values.get(("clusters", None), "") for values in found]
    unusable = (count for count in counts if isinstance(count, str))
    return next(unusable, None) or ("" if "" in counts else _text(sum(map(float, counts))))


def _arm(study: Assembly, group: Group, values: Values) -> tuple[Arm, dict[str, str]]:
    """The arm, and the unusable cells, which go into the table as they are for its checks to report."""
    faults = {}

    def number(statistic: str, time: Time | None) -> float:
        value = values.get((statistic, time), math.nan)
        column = f"{statistic}_{group}" if statistic in ("n", "rho") else f"{statistic}_{time}_{group}"
        if isinstance(value, str) and statistic == "rho":
            study.warnings.append("its correlation is text, not a number, and was read as missing.")
        elif isinstance(value, str) or (not math.isnan(value) and out_of_range(column, value)):
            faults[column] = _text(value)
        else:
            return value
        return math.nan

    sized = [time for time in ("post", "change", "pre") if ("n", time) in values]
    n = number("n", next((time for time in TIMES if time in sized[:1]), None))
    if ("n", "pre") in values and isinstance(before := values["n", "pre"], float) and abs(before - n) > 0:
        study.notes.append(
            f"a {group} arm had {before:.10g} people before and {n:.10g} after; {n:.10g} was used."
        )
    cells = []
    for time in TIMES:
        sd = number("sd", time)
        if ("sd", time) not in values and ("se", time) in values:
            sd = conversions.sd_from_se(number("se", time), number("n", time) if time in sized else n)
            study.notes.append("standard errors were turned into SDs, as SE × √n.")
        cells.append(Cell(number("mean", time), sd))
    pre, post, change = cells
    return Arm(n, pre, post, change, number("rho", None)), faults


def _text(value: float | str) -> str:
    return (
        value
        if isinstance(value, str)
        else numbers.write_plainly(value) + "%" * isinstance(value, Percentage)
    )
