"""What each study's numbers are divided by to reach the analysis's scale."""

import math
from collections.abc import Sequence
from statistics import fmean

from metadid_core.model.correlations import standardiser_rho
from metadid_core.model.settings import Settings
from metadid_core.studies.study import Group, Study, Time

# Baselines further apart than this come from different instruments, so their mean stands for none.
MAX_BASELINE_SPAN = 3


def hedges_factor(df: float) -> float:
    """The small-sample factor J that makes a standardised difference unbiased."""
    return math.exp(math.lgamma(df / 2) - math.lgamma((df - 1) / 2)) / math.sqrt(df / 2)


def degrees_of_freedom(study: Study) -> float:
    df = study.treatment.n - 1 if study.design == "pp" else study.control.n + study.treatment.n - 2
    return max(df, 2)


def pooled_sd(study: Study, time: Time) -> float:
    """Pooled over the arms that report an SD at this time; NaN if none does."""
    arms = (study.treatment,) if study.design == "pp" else (study.control, study.treatment)
    known = [(arm.n - 1, sd) for arm in arms if (sd := getattr(arm, time).sd) > 0]
    return (
        math.sqrt(sum(df * sd * sd for df, sd in known) / sum(df for df, _ in known)) if known else math.nan
    )


def standardising_sd(study: Study, missing_rho: float) -> float:
    sd = pooled_sd(study, "post" if study.design == "rct" else "pre")
    if math.isnan(sd):
        rho = fmean(
            [arm.rho for arm in (study.control, study.treatment) if abs(arm.rho) < 1] or [missing_rho]
        )
        return pooled_sd(study, "change") / math.sqrt(2 * (1 - rho))
    return sd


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


def borrows_baseline(study: Study, settings: Settings) -> bool:
    lacks_one = settings.match_r or math.isnan(baseline(study))
    return settings.scale == "relative" and study.design == "did_change" and not study.reported and lacks_one


def did_baselines(studies: Sequence[Study]) -> list[float]:
    return [study.control.pre.mean for study in studies if study.design == "did" and not study.reported]


def alike(sizes: Sequence[float]) -> bool:
    """Whether these baselines, or baseline SDs, could come from one instrument."""
    return max(sizes) <= MAX_BASELINE_SPAN * min(sizes)


def divisors(studies: Sequence[Study], settings: Settings) -> list[float]:
    borrowed = fmean(did_baselines(studies) or [math.nan])
    rho = standardiser_rho(studies, settings)

    def divisor(study: Study) -> float:
        if study.reported or settings.scale == "absolute":
            return 1.0
        if settings.scale == "smd":
            return standardising_sd(study, rho) / hedges_factor(degrees_of_freedom(study))
        return borrowed if borrows_baseline(study, settings) else baseline(study)

    return [divisor(study) for study in studies]
