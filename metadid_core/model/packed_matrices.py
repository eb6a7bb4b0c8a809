"""Algebra on many small symmetric matrices at once. Each is packed as its lower triangle, (T, ...), row by row."""

import math
from functools import cache

import numpy as np

from metadid_core.model.arrays import Floats, Indices

# LAPACK takes one matrix at a time, which pays only above this size.
SMALL = 24
MAX_INFLATION = 1e8


class Precision:
    """The inverses of covariances, and the covariances' log determinants."""

    def __init__(self, covariances: Floats) -> None:
        size = math.isqrt(2 * len(covariances))
        self.entries, self.log_determinant = (_swept if size <= SMALL else _factored)(covariances, size)

    def times(self, vector: Floats) -> Floats:
        """Multiply each inverse by the matching vector."""
        return _times(self.entries, vector)


def dot(a: Floats, b: Floats) -> Floats:
    """The dot product along the first axis, which runs over a block's contrasts."""
    return a[0] * b[0] if len(a) == 1 else np.einsum("i...,i...->...", a, b)


def outer(vector: Floats) -> Floats:
    """The outer product of each vector with itself, as a packed triangle."""
    if len(vector) == 1:
        return vector**2
    return np.concatenate([entry * vector[: i + 1] for i, entry in enumerate(vector)])


def _times(triangles: Floats, vector: Floats) -> Floats:
    """Multiply each packed symmetric matrix by the matching vector."""
    if len(vector) == 1:
        return triangles[:1] * vector
    return np.einsum("ij...,j...->i...", triangles[places(len(vector))], vector)


def place(i: int, j: int) -> int:
    """The index in a packed triangle of the entry in row i and column j ≤ i."""
    return i * (i + 1) // 2 + j


@cache
def places(size: int) -> Indices:
    """The index in a packed triangle of every entry of the square matrix, (size, size)."""
    i, j = np.indices((size, size))
    return np.maximum(i, j) * (np.maximum(i, j) + 1) // 2 + np.minimum(i, j)


def _swept(covariances: Floats, size: int) -> tuple[Floats, Floats]:
    """Invert small matrices together by the bordering method. Returns the inverses and the log determinants."""
    inverse, log_determinant = np.empty_like(covariances), np.log(covariances[0])
    np.divide(1, covariances[0], out=inverse[0])
    for i in range(1, size):
        first, last = place(i, 0), place(i, i)
        gain = _times(inverse, row := covariances[first:last])
        pivot = covariances[last] - dot(gain, row)
        corner = np.divide(1, pivot, out=inverse[last])
        border = np.multiply(gain, -corner, out=inverse[first:last])
        for j in range(i):
            inverse[place(j, 0) : place(j + 1, 0)] -= border[j] * gain[: j + 1]
        log_determinant += np.log(pivot)
    return inverse, log_determinant


def _factored(covariances: Floats, size: int) -> tuple[Floats, Floats]:
    """Invert larger matrices with LAPACK. The log determinant is NaN where a matrix is numerically singular."""
    squares = np.moveaxis(covariances, 0, -1)[..., places(size)]
    # LAPACK would raise for the whole array if one matrix were singular.
    sign, log_determinant = np.linalg.slogdet(squares)
    sound = (sign > 0) & np.isfinite(log_determinant)
    squares[~sound] = np.eye(size)
    inverse = np.linalg.inv(squares)
    # At absurd spreads rounding swamps the inverse, and could pass for a perfect fit.
    inflation = np.diagonal(inverse, axis1=-2, axis2=-1) * np.diagonal(squares, axis1=-2, axis2=-1)
    sound &= ((inflation > 0) & (inflation < MAX_INFLATION)).all(axis=-1)
    triangles = np.moveaxis(inverse[..., np.tri(size, dtype=bool)], -1, 0)
    return triangles, np.where(sound, log_determinant, np.nan)
