"""Pre-post correlations: reported, or derived from an arm's three SDs."""

import math

from metadid_core.studies.study import Arm, Study


def paired_arms(study: Study) -> tuple[Arm, ...]:
    """The arms whose before and after means both enter the likelihood."""
    if study.reported or study.design not in ("did", "pp"):
        return ()
    return (study.control, study.treatment) if study.design == "did" else (study.treatment,)


def implied_rho(arm: Arm) -> float:
    """From var(change) = var(pre) + var(post) − 2ρ·sd(pre)·sd(post); NaN without all three SDs."""
    pre, post, change = arm.pre.sd, arm.post.sd, arm.change.sd
    if not (pre > 0 and post > 0):
        return math.nan
    return (pre * pre + post * post - change * change) / (2 * pre * post)


def arm_rho(arm: Arm, derive: bool) -> float:
    """The arm's correlation, or NaN if it is unknown."""
    if not derive or not math.isnan(arm.rho):
        return arm.rho
    rho = implied_rho(arm)
    return rho if abs(rho) < 1 - 1e-9 else math.nan  # rounding can carry an exact 1 just inside


def lacks_rho(study: Study, derive: bool) -> bool:
    return any(math.isnan(arm_rho(arm, derive)) for arm in paired_arms(study))


def pooled_rho(study: Study, derive: bool, bivariate: bool) -> tuple[float, float] | None:
    """What the study tells the correlation hierarchy: Fisher's z and its sampling variance."""
    if study.individual and study.design == "pp" and not bivariate:
        return None  # differencing keeps only each person's change
    arms = paired_arms(study)
    known = [rho for arm in arms if not math.isnan(rho := arm_rho(arm, derive))]
    if not known:
        return None
    return math.atanh(sum(known) / len(known)), 1 / max(sum(arm.n for arm in arms) - 3, 1)
