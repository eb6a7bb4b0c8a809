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
    """Fill each blank study-level cell from the one value that is typed for its study, arm or measure.

    A cell stays blank if those values disagree, or if a value is typed on several rows, which suggests that
    the blank is deliberate. "NA" is never replaced. The direction of benefit is shared only within a measure.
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
    """Copy cluster and crossover details to the rows of a study that lack them.

    If the study's rows disagree, the fewest clusters and the largest ICC are used, which is conservative.
    """
    studies = by_study(rows)
    return tuple(_filled(row, studies[row.name]) if row.part_of else row for row in rows)


def _filled(row: Study, others: Sequence[Study]) -> Study:
    """Return `row` with its missing cluster and crossover details taken from `others`, the rows of its study."""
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
    """Give an arm that has no number of clusters the smallest number among `others`."""
    given = [other.clusters for other in others if other.clusters > 0]
    return replace(arm, clusters=min(given)) if given and arm.n > 0 and not arm.clusters > 0 else arm
