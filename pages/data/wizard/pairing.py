"""A study's lines in the sheet, gathered into comparisons: one for each treated arm, measure and follow-up."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from metadid_core.reading.interview import Interview
from metadid_core.studies.lists import listed
from metadid_core.studies.study import Group, Time
from pages.data.wizard import follow_up
from pages.data.wizard.plan import TIMELESS, Slot

_TWINS = {"arm": "Different arms: other people", "measure": "Different measures of the same people"}


@dataclass(frozen=True)
class Line:
    """A row of the sheet, with what the plan says it is about. `when` is its follow-up as the sheet words it."""

    row: int
    values: Mapping[Slot, float | str]
    arm: str = ""
    measure: str = ""
    when: str = ""
    weeks: float | None = None
    group: Group | None = None
    time: Time | None = None
    is_change: bool = False  # what stands as "after" is a change
    is_fall: bool = False  # a positive change is a fall

    def value_of(self, slot: Slot) -> float | str:
        value = self.values[slot]
        turned = self.is_fall and slot.statistic == "mean" and self.time_of(slot) == "change"
        return type(value)(-value) if turned and isinstance(value, float) else value

    def time_of(self, slot: Slot) -> Time | None:
        time = None if slot.statistic in TIMELESS else slot.time or self.time
        return "change" if time == "post" and self.is_change else time


@dataclass(frozen=True)
class Comparison:
    """The lines that make one row of the table, the treated arm's first."""

    arm: str
    measure: str
    weeks: float | None
    lines: Sequence[Line]


def comparisons(study: str, lines: Sequence[Line], interview: Interview) -> Iterator[Comparison]:
    for measured in _by(lines, lambda line: line.measure):
        timed = _has_follow_ups(measured)
        if timed:
            measured = [_with_weeks(line, interview) for line in measured]
            if any(line.weeks is None and line.time != "pre" for line in measured):
                continue
        for block in _by(_told_apart(study, measured, timed, interview), lambda line: line.measure):
            yield from _paired(block, timed)


def _paired(lines: Sequence[Line], timed: bool) -> Iterator[Comparison]:
    controls = _by([line for line in lines if line.group == "control"], lambda line: line.arm)
    for arm in _by([line for line in lines if line.group != "control"], lambda line: line.arm):
        ends = [line for line in arm if line.time != "pre"] or arm
        for first, *others in _by(ends, lambda line: timed and line.weeks):
            weeks = next((line.weeks for line in (first, *others) if line.weeks), None)
            found = [line for own in (arm, *controls) for line in (_at(own, weeks) if timed else own)]
            yield Comparison(first.arm, first.measure, weeks, found)


def _at(arm: Sequence[Line], weeks: float | None) -> list[Line]:
    """An arm's lines at one follow-up. Its baseline serves for all that have none of their own."""
    found = [line for line in arm if line.weeks == weeks]
    if not found or any(line.time == "pre" for line in found):
        return found
    return [*found, *(line for line in arm if line.time == "pre")]


def _has_follow_ups(lines: Sequence[Line]) -> bool:
    arms = _by([line for line in lines if line.time != "pre"], lambda line: (line.arm, line.group, line.time))
    return any(len({line.weeks or line.when for line in arm}) > 1 for arm in arms)


def _with_weeks(line: Line, interview: Interview) -> Line:
    if line.weeks or line.time == "pre":
        return line
    return replace(line, weeks=follow_up.asked(line.when, interview))


def _told_apart(study: str, lines: Sequence[Line], timed: bool, interview: Interview) -> Sequence[Line]:
    """Lines that differ only in their numbers are numbered, as arms or as measures, in the sheet's order."""
    places, twins = dict[int, int](), list[int]()
    for alike in _by(lines, lambda line: (line.arm, line.group, line.time, timed and line.weeks)):
        kinds = _by(alike, _own_numbers)
        places |= {line.row: place for place, kind in enumerate(kinds, 1) for line in kind}
        twins += (line.row for line in alike if len(kinds) > 1)
    if not twins:
        return lines
    part = interview.ask(
        f"twins:{study}",
        f"In {study}, nothing tells rows {listed(list(map(str, sorted(twins))))} apart. What are they? "
        "If a column says, choose it under “Change how it is read”.",
        _TWINS,
    )
    if part == "measure":
        return [replace(line, measure=f"{line.measure or 'Measure'} {places[line.row]}") for line in lines]
    arms = {(line.arm, line.group) for line in lines if line.row in twins}
    return [
        replace(line, arm=f"{line.arm or 'Arm'} {places[line.row]}")
        if (line.arm, line.group) in arms
        else line
        for line in lines
    ]


def _own_numbers(line: Line) -> Hashable:
    """One arm may stand beside several controls."""
    return frozenset((slot, value) for slot, value in line.values.items() if slot.group != "control")


def _by(lines: Sequence[Line], key: Callable[[Line], Hashable]) -> list[list[Line]]:
    found: dict[Hashable, list[Line]] = {}
    for line in lines:
        found.setdefault(key(line), []).append(line)
    return list(found.values())
