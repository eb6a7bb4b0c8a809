"""What each study showed, before the model corrects it."""

import numpy as np

from metadid_core.model.arrays import Floats
from metadid_core.model.readings import EFFECT, take_readings
from metadid_core.results.fit import Fit


def face_values(fit: Fit) -> tuple[Floats, Floats]:
    """Each study's own effect estimate, turned as the pooled one is, and the standard error that the model gives it."""
    values, errors = reading_values(fit, EFFECT)
    return fit.model.signs * values, errors


def own_estimates(fit: Fit) -> tuple[Floats, Floats]:
    """The same estimates, each with the usual standard error, which depends on no other study's result."""
    model = fit.model
    readings = take_readings(model.studies, model.settings, model.ties, alone=True)
    return face_values(fit)[0], np.sqrt(readings.covariance(model.blocks.rho)[:, EFFECT, EFFECT])


def reading_values(fit: Fit, reading: int) -> tuple[Floats, Floats]:
    blocks = fit.model.blocks
    return blocks.readings[:, reading], np.sqrt(blocks.S[:, reading, reading])
