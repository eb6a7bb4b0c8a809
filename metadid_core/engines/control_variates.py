"""Zero-variance control variates: weights for Stan's draws that remove most of their Monte Carlo error.

For any polynomial ψ of the coordinates, Δψ + ∇ψ · ∇log p has posterior mean zero. The weights are those nearest
to equal under which the weighted draws also give it mean zero.
"""

from itertools import product

import numpy as np

from metadid_core.engines.conditional import LeastSquares
from metadid_core.engines.coordinates import evaluate
from metadid_core.model.arrays import Floats, Indices

# The polynomials use only the first few shape parameters, on which the coefficients' standard errors mostly
# depend.
DEGREE, MAX_SHAPES = 3, 5
_STEP = 1e-5


def control_variate_basis(squares: LeastSquares, points: Floats) -> Floats:
    """Return an orthonormal basis, (N, C), of C control variates evaluated at `points`, (D, N)."""
    count = min(len(squares.model.hyperparameters), MAX_SHAPES)
    moves = _STEP * np.eye(len(points))[:count, :, None]
    density = evaluate(squares, points)[1]
    gradient = np.array([evaluate(squares, points + move)[1] - density for move in moves]) / _STEP
    u = points[:count] - points[:count].mean(axis=1, keepdims=True)
    powers, unit = u ** np.arange(DEGREE + 1)[:, None, None], np.eye(count, dtype=int)

    def monomial(exponents: Indices) -> Floats:
        return powers[np.maximum(exponents, 0), np.arange(count)].prod(axis=0)

    def control(p: Indices) -> Floats:
        """Return Δψ + ∇ψ · ∇log p at each point, where ψ is the monomial with exponents `p`."""
        slopes = np.array([monomial(p - step) for step in unit])
        curvatures = np.array([monomial(p - 2 * step) for step in unit])
        return p @ (slopes * gradient) + (p * (p - 1)) @ curvatures

    exponents = np.array(list(product(range(DEGREE + 1), repeat=count)))
    columns = [control(p) for p in exponents if 0 < p.sum() <= DEGREE]
    return np.linalg.qr(np.nan_to_num(np.column_stack(columns), posinf=0, neginf=0)).Q


def control_variate_weights(basis: Floats) -> Floats:
    """Return weights, (N,), under which the columns of `basis` have mean zero, with negative weights set to 0."""
    weights = np.maximum(1 - basis @ basis.sum(axis=0), 0)
    return weights / weights.sum()
