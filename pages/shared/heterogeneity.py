"""Heterogeneity: the SD of the studies' true effects (τ), and I²."""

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
    """Return Higgins and Thompson's I² = τ² / (τ² + v), or None for a single study.

    Here v is the typical sampling variance of a study, with its rows averaged.
    """
    variances = model.readings.covariance(model.settings.rho_in_use)[:, EFFECT, EFFECT]
    weights = StudyMeans(model.studies).error(np.sqrt(variances)) ** -2
    if len(weights) < 2:
        return None
    typical = (len(weights) - 1) * weights.sum() / (weights.sum() ** 2 - weights @ weights)
    return float(tau**2 / (tau**2 + typical))


def model_i_squared(fit: Fit) -> Estimate | None:
    """Return the fit's I² with its interval. I² rises with τ, so τ's quantiles give those of I²."""
    shares = [i_squared(fit.model, tau) for tau in astuple(fit.heterogeneity)]
    return None if None in shares else Estimate(*(share or 0.0 for share in shares))


def percent(share: float) -> str:
    """Format a proportion as a whole percentage that never rounds up to 100%."""
    return f"{share:.0%}" if share < 0.995 else "over 99%"


def heterogeneity_text(fit: Fit) -> str:
    """Return τ and I² with their intervals, as text. With covariates, both are the residual values."""
    text = f"SD between studies (tau) = {fit.units.for_spread().brief(fit.heterogeneity)}"
    if share := model_i_squared(fit):
        text += f"; I² = {percent(share.value)} ({percent(share.lower)} to {percent(share.upper)})"
    return text
