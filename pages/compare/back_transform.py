"""A pooled Hedges' g turned back into real units, once for each SD that a reviewer might pick."""

import math
from dataclasses import dataclass

import numpy as np

from metadid_core.model.divisors import pooled_sd
from metadid_core.model.estimate import Estimate
from metadid_core.results.fit import Fit, live_fit, model_of
from metadid_core.studies.study import Time
from pages.compare.classical import ordinary_analysis
from pages.results.headline import in_real_units
from pages.shared.study_results import normal_interval

_TIMES: dict[Time, str] = {"pre": "baseline SD", "post": "SD after treatment", "change": "SD of the change"}


@dataclass(frozen=True)
class BackTransformation:
    g: Estimate  # ordinary random effects, at face value
    by_sd: dict[str, Estimate]  # g times each plausible SD
    direct: Estimate  # the pooled model on the absolute scale


def back_transform(fit: Fit) -> BackTransformation:
    """Raises `DataError` for studies that cannot be put on both scales."""
    pooled = ordinary_analysis(model_of(fit.analysis.with_scale("smd")))
    direct = fit if fit.settings.scale == "absolute" else live_fit(fit.analysis.with_scale("absolute"))
    g = normal_interval(pooled.value, pooled.error, fit.settings.interval)
    by_sd = {f"g × {name} ({sd:.3g})": in_real_units(g, sd) for name, sd in _plausible_sds(fit).items()}
    return BackTransformation(g, by_sd, direct.estimate())


def _plausible_sds(fit: Fit) -> dict[str, float]:
    found = {
        name: known
        for time, name in _TIMES.items()
        if (known := [sd for study in fit.model.studies if not math.isnan(sd := pooled_sd(study, time))])
    }
    sds = {f"median {name}": float(np.median(values)) for name, values in found.items()}
    name, values = next(iter(found.items()))
    if min(values) < max(values):
        sds |= {f"smallest {name}": min(values), f"largest {name}": max(values)}
    return sds
