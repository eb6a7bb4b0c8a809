"""What describes a whole study is often typed on only one of its rows, and then holds for the others."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from metadid_core.studies.columns import OUTCOME, ROW_LABELS, STANDARD
from metadid_core.studies.study import Arm, Study, by_study
from metadid_core.studies.tables import Place

#: These belong to one row. Clusters and crossing, which belong to an arm, are left to `with_study_design`.
_OF_ONE_ROW = frozenset({*STANDARD, *ROW_LABELS, OUTCOME}) - {"randomised", "direction", "same_people"}


def with_blanks_filled(columns: Mapping[str, list[str]], places: Sequence[Place]) -> dict[str, list[str]]:
    """An empty cell takes the value that is typed once for its study, its arm or its measure, unless these differ.

    A value that is typed on several rows shows that the others were left blank on purpose, as does "NA".
    Which way is better belongs to a measure alone.
    """
    arms, measures, studies = (defaultdict[object, list[int]](list) for _ in range(3))
    for row, place in enumerate(places):
        if study := place.part_of:
            arms[study, place.label.arm].append(row)
            measures[study, place.label.measure].append(row)
            studies[study].append(row)
    filled = dict(columns)
    for name in columns.keys() - _OF_ONE_ROW:
        typed, offered = columns[name], defaultdict(set)
        for groups in (measures,) if name == "direction" else (arms, measures, studies):
            for rows in groups.values():
                if len(given := [typed[row] for row in rows if typed[row]]) == 1:
                    for row in rows:
                        offered[row].update(given)
        filled[name] = [
            offered[row].pop() if not cell and len(offered[row]) == 1 else cell
            for row, cell in enumerate(typed)
        ]
    return filled


def with_study_design(rows: Sequence[Study]) -> tuple[Study, ...]:
    """With clusters and crossing from the study's other rows. Where those differ, the most cautious is taken."""
    studies = by_study(rows)
    return tuple(_filled(row, studies[row.name]) if row.part_of else row for row in rows)


def _filled(row: Study, others: Sequence[Study]) -> Study:
    same_arm = [other for other in others if other.arm.casefold() == row.arm.casefold()]
    icc = max((other.icc for other in others if other.icc is not None), default=None)
    crossover = row.crossover or (row.traits.has_control and any(other.crossover for other in same_arm))
    return replace(
        row,
        control=_clustered(row.control, (other.control for other in others)),
        treatment=_clustered(row.treatment, (other.treatment for other in same_arm)),
        icc=icc if row.icc is None else row.icc,
        crossover=crossover,
        randomised=True if crossover and row.randomised is None else row.randomised,
    )


def _clustered(arm: Arm, others: Iterable[Arm]) -> Arm:
    given = [other.clusters for other in others if other.clusters > 0]
    return replace(arm, clusters=min(given)) if given and arm.n > 0 and not arm.clusters > 0 else arm
