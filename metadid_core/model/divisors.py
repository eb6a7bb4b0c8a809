"""What each study's numbers are divided by to reach the analysis's scale."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import TYPE_CHECKING, NamedTuple

from metadid_core.model.standardiser import Standardiser, by_measure, hedges_factor
from metadid_core.studies.study import Group, Study, Time

if TYPE_CHECKING:
    from metadid_core.model.settings import Settings

# Baselines further apart than this come from different instruments, so their mean stands for none.
MAX_BASELINE_SPAN = 3


def baseline_cell(study: Study) -> tuple[Group, Time]:
    """The cell that a percentage is taken of."""
    if study.design == "rct":
        return "control", "post"
    no_control = study.design == "pp" or math.isnan(study.control.pre.mean)
    return "treatment" if no_control else "control", "pre"


def baseline(study: Study) -> float:
    """The mean of that cell; NaN where the study gives none."""
    group, time = baseline_cell(study)
    return float(getattr(getattr(study, group), time).mean)


def borrows_baseline(study: Study, settings: "Settings") -> bool:
    needs_one = study.design == "did_change" and settings.scale == "relative" and not study.reported
    return needs_one and (settings.match_r or math.isnan(baseline(study)))


class BaselineLoan(NamedTuple):
    """Change-score rows without a baseline, and the rows whose mean baseline they are divided by."""

    borrowers: list[Study]
    lenders: list[Study]

    @property
    def value(self) -> float:
        return fmean(map(baseline, self.lenders))


def baseline_loans(studies: Sequence[Study], settings: "Settings") -> list[BaselineLoan]:
    """One loan for each measure, from the controlled studies of that measure that give a baseline.

    R metadid knows no measures, and borrows from all the controlled before-after studies.
    """
    if not (borrowers := [row for row in studies if borrows_baseline(row, settings)]):
        return []
    controlled = [row for row in studies if row.design.startswith("did") and not row.reported]
    if settings.match_r:
        return [BaselineLoan(borrowers, [row for row in controlled if row.design == "did"])]
    lenders = by_measure(row for row in controlled if not math.isnan(baseline(row)))
    return [BaselineLoan(rows, lenders[measure]) for measure, rows in by_measure(borrowers).items()]


def alike(sizes: Sequence[float]) -> bool:
    """Whether these baselines, or baseline SDs, could come from one instrument."""
    return max(sizes) <= MAX_BASELINE_SPAN * min(sizes)


def divisors(studies: Sequence[Study], settings: "Settings") -> list[float]:
    """What each row's means are divided by: 1, a baseline, or an SD with Hedges' correction."""
    standardiser, lent = Standardiser(studies, settings), dict[str, float]()
    for loan in baseline_loans(studies, settings):
        lent |= dict.fromkeys((row.id for row in loan.borrowers), loan.value)

    def divisor(study: Study) -> float:
        if study.reported or settings.scale == "absolute":
            return 1.0
        if settings.scale == "smd":
            return standardiser.sd(study) / hedges_factor(standardiser.df(study))
        return lent.get(study.id, baseline(study))

    return [divisor(study) for study in studies]
