"""Each study's effect as it was observed, before the model corrects it for trend or imbalance."""

import numpy as np

from metadid_core.model.arrays import Floats
from metadid_core.model.readings import EFFECT, take_readings
from metadid_core.results.fit import Fit


def face_values(fit: Fit) -> tuple[Floats, Floats]:
    """Return each row's unadjusted effect and its standard error in the model, both (K,).

    The effects follow the sign convention of the pooled effect.
    """
    values, errors = reading_values(fit, EFFECT)
    return fit.model.signs * values, errors


def own_estimates(fit: Fit) -> tuple[Floats, Floats]:
    """Return each row's unadjusted effect with a standard error computed from that row alone, both (K,)."""
    model = fit.model
    readings = take_readings(model.studies, model.settings, model.ties, alone=True)
    return face_values(fit)[0], np.sqrt(readings.covariance(model.blocks.rho)[:, EFFECT, EFFECT])


def reading_values(fit: Fit, reading: int) -> tuple[Floats, Floats]:
    """Return one observed contrast (such as the effect or trend) of each row and its standard error, both (K,)."""
    blocks = fit.model.blocks
    return blocks.readings[:, reading], np.sqrt(blocks.S[:, reading, reading])
