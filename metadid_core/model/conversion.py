"""Restating on another scale the settings that have units: priors, the extra trend and the threshold."""

from collections.abc import Sequence
from statistics import median

from metadid_core.model.borrowing import Borrowing
from metadid_core.model.correlations import standardiser_rho
from metadid_core.model.divisors import alike, baseline, own_sd, standardising_time
from metadid_core.model.settings import Settings
from metadid_core.studies.study import Study


def yardsticks(studies: Sequence[Study], settings: Settings) -> list[float]:
    """Each study's baseline or SD, whichever the effect is a multiple of, where the study measured it."""
    if settings.scale == "absolute":
        return []
    if settings.scale == "smd":
        rho, wanted = standardiser_rho(studies, settings), standardising_time(studies, settings)
        own = (own_sd(study, wanted, rho) for study in studies if not study.reported)
        return [sd for sd, time in own if time == wanted]
    borrowing = Borrowing(studies, settings)
    # A control mean after treatment counts only where the effect is a percentage of it.
    measured = (
        s for s in borrowing.informative or studies if s.design != "rct" or borrowing.of_control_mean(s)
    )
    return [value for study in measured if not study.reported and (value := baseline(study)) > 0]


def typical_yardstick(studies: Sequence[Study], settings: Settings) -> float | None:
    """The median, which turns an effect into the outcome's own units. Unlike instruments have none."""
    values = yardsticks(studies, settings)
    return median(values) if values and alike(values) else None
