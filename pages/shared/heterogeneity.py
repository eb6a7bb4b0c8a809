"""How much the studies' true effects differ: τ, and I², its share of the variation."""

from dataclasses import astuple

import numpy as np

from metadid_core.model.estimate import Estimate
from metadid_core.model.model import Model
from metadid_core.model.readings import EFFECT
from metadid_core.results.classical import StudyMeans
from metadid_core.results.fit import Fit

I_SQUARED = (
    "I² is the percentage of the variation between the studies' results that is due to real differences "
    "(heterogeneity) rather than to sampling error."
)


def i_squared(model: Model, tau: float) -> float | None:
    """Higgins and Thompson's, for any τ: the model's, or that of ordinary meta-analysis. One study has none."""
    variances = model.readings.covariance(model.settings.rho_in_use)[:, EFFECT, EFFECT]
    weights = StudyMeans(model.studies).error(np.sqrt(variances)) ** -2
    if len(weights) < 2:
        return None
    typical = (len(weights) - 1) * weights.sum() / (weights.sum() ** 2 - weights @ weights)
    return float(tau**2 / (tau**2 + typical))


def model_i_squared(fit: Fit) -> Estimate | None:
    """It rises with τ, so τ's median and interval give its own."""
    shares = [i_squared(fit.model, tau) for tau in astuple(fit.heterogeneity)]
    return None if None in shares else Estimate(*(share or 0.0 for share in shares))


def percent(share: float) -> str:
    return f"{share:.0%}" if share < 0.995 else "over 99%"


def heterogeneity_text(fit: Fit) -> str:
    """As in "τ = 1.9 (1.5 to 2.4); I² = 87% (81% to 91%)". With covariates, it is what they leave."""
    text = f"SD between studies (tau) = {fit.units.for_spread().brief(fit.heterogeneity)}"
    if share := model_i_squared(fit):
        text += f"; I² = {percent(share.value)} ({percent(share.lower)} to {percent(share.upper)})"
    return text
