"""Which rows belong together: those of one study, one group of participants, one measure or one time."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from metadid_core.model.arrays import Floats, Indices
from metadid_core.studies import GROUPS, Cell, Comparison, Group, Time, by_study, columns

if TYPE_CHECKING:
    from metadid_core.model.settings import Settings


#: What a group of people gave, by measure, follow-up (None at baseline) and kind: a mean and its SD, or their number.
_Means = dict[tuple[str, float | None, str], Cell]


def shared_control_groups(studies: Sequence[Comparison]) -> list[list[Comparison]]:
    """Find sets of differently named studies that report the same control group, even if some report more of it."""
    rows = [study for study in studies if study.traits.has_control and study.has_means]
    cells = {
        (s.control.n, cell.mean, s.name)
        for s in rows
        for cell in (s.control.post, s.control.change)
        if cell.sd > 0
    }
    if len({(n, mean) for n, mean, _ in cells}) == len(cells):  # as is usual, and quick to see
        return []
    first_of: dict[str, str] = {}
    giving: dict[tuple[float, Cell], list[Comparison]] = defaultdict(list)
    for study in sorted(rows, key=lambda study: -len(_given(study))):
        fuller = giving[study.control.n, _used(study).popitem()[1]]
        first = next((other for other in fuller if _repeats(study, other)), study)
        first_of[study.id] = first.id
        if first is study:
            for cell in _given(study).values():
                giving[study.control.n, cell].append(study)
    groups = defaultdict(list)
    for study in rows:
        groups[first_of[study.id]].append(study)
    return [group for group in groups.values() if len({study.name for study in group}) > 1]


def _repeats(study: Comparison, fuller: Comparison) -> bool:
    """Whether `fuller` has every control cell that `study` uses, and no control mean that contradicts it."""
    gaps = (getattr(study.control, time).mean - getattr(fuller.control, time).mean for time in columns.TIMES)
    return _used(study).items() <= _given(fuller).items() and not any(abs(gap) > 0 for gap in gaps)


def _given(study: Comparison) -> dict[Time, Cell]:
    """The control cells for which the row gives an SD."""
    return {time: cell for time in columns.TIMES if (cell := getattr(study.control, time)).sd > 0}


def _used(study: Comparison) -> dict[Time, Cell]:
    """The control cells that the row's design uses."""
    observed = study.traits.cells
    return {time: cell for time, cell in _given(study).items() if ("control", time) in observed}


@dataclass(frozen=True, eq=False)
class RowGrouping:
    """Integer labels, one for each row, that are equal where rows share a block, a group, a measure or a time."""

    members: list[list[int]]  # the rows of each block: a study, or studies that share a control group
    block: Indices
    people: Indices  # (K, 2): the control group and the treated one
    measure: Indices
    time: Indices
    orientation: Floats  # −1 for a row whose scale runs the other way from the rest of its block's

    @cached_property
    def trend(self) -> Indices:
        """Labels that are equal where rows share a time trend: the same control group, measure and follow-up."""
        return _labels(
            zip(self.people[:, 0].tolist(), self.measure.tolist(), self.time.tolist(), strict=True)
        )

    @cached_property
    def start(self) -> Indices:
        """Labels that are equal where rows share a baseline imbalance: the same two groups and the same measure."""
        return _labels(zip(*self.people.T.tolist(), self.measure.tolist(), strict=True))

    def several(self, labels: Indices) -> bool:
        """Whether some block has rows with different `labels`. No label may occur in more than one block."""
        return len(np.unique(labels)) > len(self.members)

    @cached_property
    def repeats(self) -> tuple[float, float]:
        """The shares of the rows' effects, and of their trends, that are not the first of their block."""
        return 1 - len(self.members) / len(self.block), 1 - len(self.members) / (self.trend.max() + 1)

    @cached_property
    def weights(self) -> Floats:
        """Row weights that total 1 and make each block count once in an average."""
        return 1 / np.bincount(self.block)[self.block] / len(self.members)


def rows_by_block(studies: Sequence[Comparison], settings: "Settings") -> list[list[Comparison]]:
    """Group the rows into blocks: one for each study, or for studies that share a control group.

    Rows are sorted within a block, so that the result does not depend on the table's order.
    """
    if settings.match_r:  # R metadid takes each row as a study
        return [[study] for study in studies]
    block_of = by_study(studies)
    for first, *others in shared_control_groups(studies):
        for other in others:
            if (own := block_of[first.name]) is not (joining := block_of[other.name]):
                own += joining
                block_of |= dict.fromkeys((row.name for row in joining), own)
    blocks = {id(rows): rows for rows in block_of.values()}.values()
    return [sorted(rows, key=_sort_key) if len(rows) > 1 else rows for rows in blocks]


def _sort_key(row: Comparison) -> tuple[str, float, tuple[str, str], str]:
    """The key by which the rows of a block are sorted."""
    return _measure(row), row.follow_up or 0, _arm(row), row.id


def group_rows(studies: Sequence[Comparison], settings: "Settings") -> RowGrouping:
    """Label every row with its block, its control and treated groups, its measure and its follow-up."""
    place = {study.id: i for i, study in enumerate(studies)}
    blocks = rows_by_block(studies, settings)
    members = [[place[row.id] for row in rows] for rows in blocks]
    numbers = {row.id: number for number, rows in enumerate(blocks) for row in rows}
    block = np.array([numbers[study.id] for study in studies], np.intp)
    people = np.arange(2 * len(studies)).reshape(-1, 2)
    orientation = np.ones(len(studies))
    for rows, own in zip(blocks, members, strict=True):
        if len(rows) > 1:
            people[own] = people[own].ravel()[_groups(rows)]
            # Directions are relative to a post-only row, if there is one, so that the study's ratios keep their sign.
            leading = min(rows, key=lambda row: not row.traits.is_post_only)
            orientation[own] = [1 if row.direction == leading.direction else -1 for row in rows]
    measure, time = _labels(map(_measure, studies)), _labels(study.follow_up for study in studies)
    return RowGrouping(members, block, people, measure, time, orientation)


def _groups(rows: Sequence[Comparison]) -> list[tuple[int, int]]:
    """Number the distinct groups of participants in a block, and return each row's control and treated group.

    Arms share a control group unless its numbers differ. Two arms with identical numbers but different controls
    are one treated group.
    """
    means: dict[tuple[str, str], dict[Group, _Means]] = defaultdict(lambda: {group: {} for group in GROUPS})
    for row in rows:
        for group in GROUPS:
            means[_arm(row)][group] |= _means(row, group)

    arms, controls, treated = [_arm(row) for row in rows], dict[int, _Means](), dict[int, _Means]()
    groups: dict[tuple[str, str], tuple[int, int]] = {}
    for arm, own in means.items():
        first = 2 * arms.index(arm)
        control = next((c for c, given in controls.items() if _agree(own["control"], given)), first)
        twins = (t for t, given in treated.items() if _has_means(given) and given == own["treatment"])
        twin = next((t for t in twins if (control, t) not in groups.values()), first + 1)
        controls[control], treated[twin] = controls.get(control, {}) | own["control"], own["treatment"]
        groups[arm] = control, twin
    return [groups[arm] for arm in arms]


def _means(row: Comparison, group: Group) -> _Means:
    """What the row reports of one group, keyed by measure, follow-up and kind of value."""
    arm = getattr(row, group)
    given: dict[str, Cell] = {
        "n": Cell(arm.n, 0),
        **{time: getattr(arm, time) for time in columns.TIMES},
    }
    if row.has_events:
        given |= {time: Cell(arm.cell(time).events, arm.at_risk(time)) for time in columns.TIMES}
    if row.reported and group == "control":
        given["change"] = Cell(row.reported.trend, 0)
    return {
        (_measure(row), None if kind == "pre" else row.follow_up, kind): cell
        for kind, cell in given.items()
        if not math.isnan(cell.mean + cell.sd)
    }


def _has_means(given: _Means) -> bool:
    """Return whether the group reports any mean, and not only sample sizes."""
    return any(kind != "n" for _, _, kind in given)


def _agree(one: _Means, other: _Means) -> bool:
    """Whether two reports can be of the same group, judged by the most telling values that both give.

    Final values come first, because each follow-up may give its completers' baseline, and a shared n may have
    been split.
    """
    for kinds in (("post", "change"), ("pre",), ("n",)):
        if common := [cell for cell in one.keys() & other.keys() if cell[2] in kinds]:
            return all(one[cell] == other[cell] for cell in common)
    return True


def _arm(row: Comparison) -> tuple[str, str]:
    """Return a key that identifies the row's study and arm."""
    return row.name, row.arm.casefold()


def _measure(row: Comparison) -> str:
    """Return the name of the row's instrument, such as a questionnaire, in a form that ignores case."""
    return row.measure.casefold()


def _labels(things: Iterable[Hashable]) -> Indices:
    """Number the distinct values in order of first appearance."""
    seen: dict[Hashable, int] = {}
    return np.array([seen.setdefault(thing, len(seen)) for thing in things])
