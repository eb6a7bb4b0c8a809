"""Array types and the letters for their shapes.

K counts the rows of the table, B the blocks (studies), P the coefficients, L the random effects of a row, and N
the posterior draws. Within a batch, k counts its blocks, R each block's contrasts, and T the entries of a lower
triangle.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Flags = NDArray[np.bool_]
Indices = NDArray[np.intp]

# Population parameters by their public names, each of shape (N,).
Draws = Mapping[str, Floats]
