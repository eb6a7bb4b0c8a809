"""What each study showed, before the model corrects it."""

import numpy as np

from metadid_core.model.arrays import Floats
from metadid_core.model.readings import EFFECT
from metadid_core.results.fit import Fit


def face_values(fit: Fit) -> tuple[Floats, Floats]:
    """Each study's own effect estimate, turned as the pooled one is, and its standard error."""
    values, errors = reading_values(fit, EFFECT)
    return fit.model.signs * values, errors


def reading_values(fit: Fit, reading: int) -> tuple[Floats, Floats]:
    blocks = fit.model.blocks
    return blocks.readings[:, reading], np.sqrt(blocks.S[:, reading, reading])
