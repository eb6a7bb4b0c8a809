"""One study's rows become its two arms: repeats are chosen among, and different arms are merged."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from metadid_core.studies import numbers, percents
from metadid_core.studies.columns import GROUPS, TIMES
from metadid_core.studies.rows import out_of_range
from metadid_core.studies.study import Arm, Cell, Group, Time
from pages.data import conversions
from pages.data.entry import arm_record, merged_text
from pages.data.wizard.plan import Plan, Slot
from pages.data.wizard.results import Percentage

#: An arm's numbers by statistic and time; text where a cell is not a number.
Values = dict[tuple[str, Time | None], float | str]


@dataclass(frozen=True)
class Line:
    """A row of the sheet, with what the plan says it is about."""

    row: int
    arm: str
    group: Group | None
    time: Time | None
    values: Mapping[Slot, float | str]
    is_change: bool = False  # what stands as "after" is a change
    is_fall: bool = False  # a positive change is a fall

    def value_of(self, slot: Slot) -> float | str:
        value = self.values[slot]
        turned = self.is_fall and slot.statistic == "mean" and self.time_of(slot) == "change"
        return type(value)(-value) if turned and isinstance(value, float) else value

    def time_of(self, slot: Slot) -> Time | None:
        time = None if slot.statistic == "rho" else slot.time or self.time
        return "change" if time == "post" and self.is_change else time


@dataclass(frozen=True)
class Repeat:
    """Rows about the same people. Merging them would count those people twice, so one is used.

    Choosing one of `rows` takes back any earlier choice `among` these.
    """

    study: str
    arm: str
    rows: tuple[int, ...]
    used: int
    among: tuple[int, ...]


@dataclass
class Assembly:
    """A study's cells in the table, the sheet's rows that they came from, and what was done on the way.

    `hidden` are the sheet's cells that the table does not show, since they are merged or converted.
    """

    name: str
    record: dict[str, str] = field(default_factory=dict)
    rows: list[int] = field(default_factory=list)
    repeats: list[Repeat] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    hidden: list[tuple[int, Slot]] = field(default_factory=list)
    has_arms: bool = False


def assemble(name: str, lines: Sequence[Line], plan: Plan) -> Assembly:
    study = Assembly(
        name, has_arms=len({(line.group, line.arm) for line in lines}) > len({line.group for line in lines})
    )
    lines = _one_row_each(study, lines if plan.merge else _one_arm_each(study, lines, plan), plan)
    study.rows = [line.row for line in lines]
    if plan.layout == "effect":
        study.record = {slot.statistic: _text(value) for slot, value in lines[0].values.items()}
        return study
    for group in GROUPS:
        arms: dict[str, Values] = {}
        for line in lines:
            for slot in line.values:
                if (slot.group or line.group) == group:
                    arms.setdefault(line.arm, {})[slot.statistic, line.time_of(slot)] = line.value_of(slot)
        found = list(arms.values())
        # A comparison's rows repeat the arm that they share.
        if plan.layout == "comparison":
            found = [values for at, values in enumerate(found) if values not in found[:at]]
        if found:
            study.record |= _merged(study, group, found, plan)
            study.hidden += _hidden(lines, group, plan, merged=len(found) > 1)
    return study


def _one_arm_each(study: Assembly, lines: Sequence[Line], plan: Plan) -> list[Line]:
    """An arm is chosen whole, so that its values before and after stay together."""
    kept = []
    for group in dict.fromkeys(line.group for line in lines):
        rivals = [line for line in lines if line.group == group]
        used = next((line for line in rivals if line.row in plan.chosen), rivals[0])
        firsts: dict[str, int] = {}
        for line in rivals:
            firsts.setdefault(line.arm, line.row)
        if len(firsts) > 1:
            among = tuple(line.row for line in rivals)
            study.repeats.append(
                Repeat(study.name, "which arm", tuple(firsts.values()), firsts[used.arm], among)
            )
            study.notes.append(f"of its {len(firsts)} arms, only {numbers.quote(used.arm)} was used.")
        kept += [line for line in rivals if line.arm == used.arm]
    return kept


def _one_row_each(study: Assembly, lines: Sequence[Line], plan: Plan) -> list[Line]:
    alike: dict[tuple[str, Group | None, Time | None], list[Line]] = {}
    for line in lines:
        alike.setdefault((line.arm, line.group, line.time), []).append(line)
    kept = []
    for (arm, group, time), rivals in alike.items():
        used = next((line for line in rivals if line.row in plan.chosen), rivals[0])
        kept.append(used)
        if len(rivals) > 1:
            about = ", ".join(dict.fromkeys(part for part in (arm or group, time) if part))
            rows = tuple(line.row for line in rivals)
            study.repeats.append(Repeat(study.name, about, rows, used.row, rows))
            of = f" for {about}" if about else ""
            study.notes.append(f"of the sheet's {len(rivals)} rows{of}, only row {used.row} was used.")
    return kept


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
                or slot.statistic == "rho"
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


def _merged(study: Assembly, group: Group, found: list[Values], plan: Plan) -> dict[str, str]:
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
        elif group == "control" and plan.layout == "comparison":
            study.warnings.append(
                "its rows have different controls, which were merged. Check that they are different people."
            )
        study.notes.append(merged_text(group, arms))
    record = arm_record(group, conversions.merge_arms(arms))
    for values in found:
        for (statistic, time), value in values.items():
            column = f"{'sd' if statistic == 'se' else statistic}_{time}_{group}"
            if isinstance(value, Percentage) and column in record:
                record[column] = percents.mark(record[column])
    return record | faults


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
