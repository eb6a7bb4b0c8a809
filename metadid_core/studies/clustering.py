"""Clusters and crossing belong to a study, and are often typed on only one of its rows."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from metadid_core.studies.study import Arm, Study, by_study


def with_study_design(rows: Sequence[Study]) -> tuple[Study, ...]:
    """Each row's blanks filled from its study's others. Where those differ, the most cautious value is taken."""
    studies = by_study(rows)
    return tuple(_filled(row, studies[row.name]) if row.part_of else row for row in rows)


def _filled(row: Study, others: Sequence[Study]) -> Study:
    same_arm = [other for other in others if other.arm.casefold() == row.arm.casefold()]
    icc = max((other.icc for other in others if other.icc is not None), default=None)
    crossover = row.crossover or (row.design != "pp" and any(other.crossover for other in same_arm))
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
