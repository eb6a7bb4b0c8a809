"""Weights for Stan's draws that cancel most of their chance imbalance: zero-variance control variates.

For any polynomial ψ of the coordinates, Δψ + ∇ψ · ∇log p has posterior mean zero. The weights are those nearest
to equal under which the draws agree with that.
"""

from itertools import product

import numpy as np

from metadid_core.engines.conditional import LeastSquares
from metadid_core.engines.coordinates import evaluate
from metadid_core.model.arrays import Floats, Indices

# The polynomials are in the first few shapes, on which the locations' standard errors mostly depend.
DEGREE, MAX_SHAPES = 3, 5
_STEP = 1e-5


def control_variate_basis(squares: LeastSquares, points: Floats) -> Floats:
    """An orthonormal basis, (N, C), of those quantities with mean zero, at `points` (D, N)."""
    count = min(len(squares.model.shapes), MAX_SHAPES)
    moves = _STEP * np.eye(len(points))[:count, :, None]
    density = evaluate(squares, points)[1]
    gradient = np.array([evaluate(squares, points + move)[1] - density for move in moves]) / _STEP
    u = points[:count] - points[:count].mean(axis=1, keepdims=True)
    powers, unit = u ** np.arange(DEGREE + 1)[:, None, None], np.eye(count, dtype=int)

    def monomial(exponents: Indices) -> Floats:
        return powers[np.maximum(exponents, 0), np.arange(count)].prod(axis=0)

    def control(p: Indices) -> Floats:
        """For ψ the monomial with exponents p."""
        slopes = np.array([monomial(p - step) for step in unit])
        bends = np.array([monomial(p - 2 * step) for step in unit])
        return p @ (slopes * gradient) + (p * (p - 1)) @ bends

    exponents = np.array(list(product(range(DEGREE + 1), repeat=count)))
    columns = [control(p) for p in exponents if 0 < p.sum() <= DEGREE]
    return np.linalg.qr(np.nan_to_num(np.column_stack(columns), posinf=0, neginf=0)).Q


def control_variate_weights(basis: Floats) -> Floats:
    weights = np.maximum(1 - basis @ basis.sum(axis=0), 0)
    return weights / weights.sum()
