"""The baseline that a percentage is taken of, and how a change-score study without one borrows it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import TYPE_CHECKING, NamedTuple

from metadid_core.model.standardiser import by_measure
from metadid_core.studies.study import Group, Study, Time

if TYPE_CHECKING:
    from metadid_core.model.settings import Settings

# Baselines further apart than this come from different instruments, so their mean stands for none.
MAX_BASELINE_SPAN = 3


def baseline_cell(study: Study) -> tuple[Group, Time]:
    """The group and time of the mean that a percentage is taken of."""
    if study.traits.is_post_only:
        return "control", "post"
    no_control = not study.traits.has_control or math.isnan(study.control.pre.mean)
    return "treatment" if no_control else "control", "pre"


def baseline(study: Study) -> float:
    """The mean that the row's percentage is taken of, or NaN if the row does not give it."""
    group, time = baseline_cell(study)
    return float(getattr(getattr(study, group), time).mean)


def with_study_baselines(rows: Sequence[Study]) -> Sequence[Study]:
    """Give each change-score row that has no baseline the one that its study reports for the same measure.

    The baseline must be of the same arm, because another arm may have had another control group.
    """
    several = [row for row in rows if row.part_of and row.traits.has_control_change and not row.reported]
    sources = {_arm_and_measure(row): row for row in several if not math.isnan(baseline(row))}

    def filled(row: Study) -> Study:
        source = sources.get(_arm_and_measure(row))
        if not (source and row.traits.has_change_scores and math.isnan(baseline(row))) or row.reported:
            return row
        control, treated = (
            replace(row.control, pre=source.control.pre),
            replace(row.treatment, pre=source.treatment.pre),
        )
        return replace(row, control=control, treatment=treated)

    return [filled(row) for row in rows] if sources else rows


def _arm_and_measure(row: Study) -> tuple[str, str, str]:
    return row.name, row.arm.casefold(), row.measure.casefold()


def borrows_baseline(study: Study, settings: "Settings") -> bool:
    """Whether a change-score row is divided by other studies' baseline on the percentage scale."""
    needs_one = (
        study.traits.has_change_scores and settings.analysis_scale.divides_by_baseline and not study.reported
    )
    return needs_one and (settings.match_r or math.isnan(baseline(study)))


class BaselineLoan(NamedTuple):
    """Change-score rows without a baseline, and the rows whose mean baseline they are divided by."""

    borrowers: list[Study]
    lenders: list[Study]

    @property
    def value(self) -> float:
        """The mean of the lenders' baselines."""
        return fmean(map(baseline, self.lenders))


def baseline_loans(studies: Sequence[Study], settings: "Settings") -> list[BaselineLoan]:
    """For each measure, pair the rows that lack a baseline with the controlled studies that give one.

    R metadid has no measures, and borrows from all the controlled before-after studies.
    """
    if not (borrowers := [row for row in studies if borrows_baseline(row, settings)]):
        return []
    controlled = [row for row in studies if row.traits.has_control_change and not row.reported]
    if settings.match_r:
        return [BaselineLoan(borrowers, [row for row in controlled if row.traits.has_all_cells])]
    lenders = by_measure(row for row in controlled if not math.isnan(baseline(row)))
    return [BaselineLoan(rows, lenders[measure]) for measure, rows in by_measure(borrowers).items()]


def alike(sizes: Sequence[float]) -> bool:
    """Whether these baselines, or baseline SDs, are close enough to come from one instrument."""
    return max(sizes) <= MAX_BASELINE_SPAN * min(sizes)
