"""What each study's numbers are divided by to reach the analysis's scale."""

import math
from collections.abc import Sequence
from statistics import fmean, geometric_mean
from typing import TYPE_CHECKING

from metadid_core.model.correlations import standardiser_rho
from metadid_core.studies.study import Group, Study, Time, by_study

if TYPE_CHECKING:
    from metadid_core.model.settings import Settings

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


def standardising_time(studies: Sequence[Study], settings: "Settings") -> Time:
    """When the SD is taken that all studies are divided by: as asked, if any study has that one."""
    if all(study.design == "rct" for study in studies):
        return "post"
    return "post" if settings.standardiser == "post" and not _keeps_own_sd(settings) else "pre"


def own_sd(study: Study, wanted: Time, missing_rho: float) -> tuple[float, Time]:
    """The SD of the wanted time, or else the one that the study has, and which that is."""
    for time in (wanted, "pre", "post"):
        if (sd := pooled_sd(study, time)) > 0 and (time != "post" or time == wanted or study.design == "rct"):
            return sd, time
    rho = fmean([arm.rho for arm in (study.control, study.treatment) if abs(arm.rho) < 1] or [missing_rho])
    return pooled_sd(study, "change") / math.sqrt(2 * (1 - rho)), "pre"


def converted(studies: Sequence[Study], settings: "Settings") -> list[Study]:
    """Those that lack the SD which all are divided by, and so convert their own."""
    if settings.scale != "smd" or _keeps_own_sd(settings):
        return []
    wanted = standardising_time(studies, settings)
    return [study for study in studies if not study.reported and own_sd(study, wanted, 0)[1] != wanted]


def sd_ratio(studies: Sequence[Study], settings: "Settings") -> float:
    """The SD after over the SD before: a geometric mean over the studies with both. 1 if none has, or needs it."""
    if not converted(studies, settings):
        return 1.0
    each = (
        [ratio for row in rows if (ratio := pooled_sd(row, "post") / pooled_sd(row, "pre")) > 0]
        for rows in by_study(studies).values()
    )
    return geometric_mean([geometric_mean(ratios) for ratios in each if ratios] or [1])


def _keeps_own_sd(settings: "Settings") -> bool:
    return settings.match_r or settings.first_release_model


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


def did_baselines(studies: Sequence[Study]) -> list[float]:
    return [study.control.pre.mean for study in studies if study.design == "did" and not study.reported]


def alike(sizes: Sequence[float]) -> bool:
    """Whether these baselines, or baseline SDs, could come from one instrument."""
    return max(sizes) <= MAX_BASELINE_SPAN * min(sizes)


def divisors(studies: Sequence[Study], settings: "Settings") -> list[float]:
    borrowed = fmean(did_baselines(studies) or [math.nan])
    rho, ratio = standardiser_rho(studies, settings), sd_ratio(studies, settings)
    wanted = standardising_time(studies, settings)

    def divisor(study: Study) -> float:
        if study.reported or settings.scale == "absolute":
            return 1.0
        if settings.scale == "smd":
            sd, time = own_sd(
                study, "post" if study.design == "rct" and _keeps_own_sd(settings) else wanted, rho
            )
            sd *= 1 if time == wanted else ratio if wanted == "post" else 1 / ratio
            return sd / hedges_factor(degrees_of_freedom(study))
        return borrowed if borrows_baseline(study, settings) else baseline(study)

    return [divisor(study) for study in studies]
