"""Array types. Throughout the model, K counts studies and N posterior draws."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Flags = NDArray[np.bool_]
Indices = NDArray[np.intp]

# Population parameters by their public names, each of shape (N,).
Draws = Mapping[str, Floats]
