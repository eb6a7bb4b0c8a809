"""What each study's numbers are divided by to reach the analysis's scale, and when that cannot be done."""

import math
from collections.abc import Iterator, Sequence
from statistics import fmean

from metadid_core.model.settings import Settings
from metadid_core.studies.problems import Fix, Problem
from metadid_core.studies.study import Group, Scale, Study, Time

# Baselines further apart than this come from different instruments, so their mean stands for none.
MAX_BASELINE_SPAN = 3

SCALE_FIXES: dict[Scale, Fix] = {
    "relative": Fix("Use % of baseline (relative scale)", (("scale", "relative"),)),
    "absolute": Fix("Use own units (absolute scale)", (("scale", "absolute"),)),
    "smd": Fix("Use the standardised scale", (("scale", "smd"),)),
}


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


def standardising_sd(study: Study, assumed_rho: float) -> float:
    sd = pooled_sd(study, "post" if study.design == "rct" else "pre")
    if math.isnan(sd):
        rho = fmean(
            [arm.rho for arm in (study.control, study.treatment) if abs(arm.rho) < 1] or [assumed_rho]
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


def divisors(studies: Sequence[Study], settings: Settings) -> list[float]:
    borrowed = fmean(did_baselines(studies) or [math.nan])

    def divisor(study: Study) -> float:
        if study.reported or settings.scale == "absolute":
            return 1.0
        if settings.scale == "smd":
            return standardising_sd(study, settings.assumed_rho) / hedges_factor(degrees_of_freedom(study))
        return borrowed if borrows_baseline(study, settings) else baseline(study)

    return [divisor(study) for study in studies]


def scale_problems(studies: Sequence[Study], settings: Settings) -> Iterator[Problem]:
    # A baseline that is refused itself must not put the blame on the studies that would borrow it.
    lenders = did_baselines([study for study in studies if not any(_baseline_problem(study))])
    span = (min(lenders), max(lenders)) if lenders else None
    for study in studies:
        if study.reported:
            if (scale := study.reported.scale) != settings.scale:
                yield Problem(
                    f"The effect is reported on the {scale} scale, but the analysis is on the "
                    f"{settings.scale} scale.",
                    f"Use the {scale} scale, give the study's means and SDs, or leave it out.",
                    study.id,
                    "effect_scale",
                    fixes=(SCALE_FIXES[scale],),
                )
        elif borrows_baseline(study, settings):
            yield from _borrowing_problem(study, span)
        elif settings.scale == "relative":
            yield from _baseline_problem(study)


def _baseline_problem(study: Study) -> Iterator[Problem]:
    group, time = baseline_cell(study)
    arm = getattr(study, group)
    cell = getattr(arm, time)
    if cell.mean <= 0 or cell.mean <= 2 * cell.sd / math.sqrt(arm.n):
        fault = "is not positive" if cell.mean <= 0 else "is within two standard errors of zero"
        yield Problem(
            f"The baseline {cell.mean:g} {fault}, so a percentage of it means nothing.",
            "Correct it, leave the study out, or use the absolute or standardised (smd) scale.",
            study.id,
            f"mean_{time}_{group}",
            fixes=(SCALE_FIXES["absolute"], SCALE_FIXES["smd"]),
        )


def _borrowing_problem(study: Study, span: tuple[float, float] | None) -> Iterator[Problem]:
    has_own = not math.isnan(baseline(study))
    if span is None and has_own:
        yield Problem(
            "R metadid divides change scores by the mean baseline of the did studies, and there are none.",
            "Turn match_r off to use the study's own baseline, or use the absolute scale.",
            study.id,
            "mean_pre_control",
            fixes=(Fix("Use its own baseline", (("match_r", False),)), SCALE_FIXES["absolute"]),
        )
    elif span is None or (not has_own and span[1] > MAX_BASELINE_SPAN * span[0]):
        lack = (
            f"those of the did studies run from {span[0]:g} to {span[1]:g}, too far apart to lend one"
            if span
            else "there is no controlled before-after (did) study to lend one"
        )
        yield Problem(
            f"A percentage needs a baseline. This study gives none, and {lack}.",
            "Type its baseline, leave the study out, or use the absolute or standardised (smd) scale.",
            study.id,
            "mean_pre_control",
            fixes=(SCALE_FIXES["absolute"], SCALE_FIXES["smd"]),
        )
