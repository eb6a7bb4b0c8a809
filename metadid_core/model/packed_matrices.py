"""Algebra on many small symmetric matrices at once. Each is packed as its lower triangle, (T, ...), row by row."""

import math
from functools import cache

import numpy as np
from scipy.linalg.blas import dtrsm
from scipy.linalg.lapack import dpotrf

from metadid_core.model.arrays import Floats, Indices

# NumPy works on all matrices at once but has to loop over their rows. LAPACK takes one whole matrix at a time, which
# is quicker above this size.
SMALL = 8
# Options of LAPACK's routines. They are passed by position, since parsing keywords takes as long as a small matrix.
_LOWER = _IN_PLACE = True


class Inverses:
    """The inverses of small covariance matrices, found together by the bordering method."""

    def __init__(self, covariances: Floats, size: int) -> None:
        self.entries = inverse = np.empty_like(covariances)
        self.log_determinant = np.log(covariances[0])
        np.divide(1, covariances[0], out=inverse[0])
        for i in range(1, size):
            first, last = place(i, 0), place(i, i)
            gain = self.times(row := covariances[first:last])
            pivot = covariances[last] - dot(gain, row)
            corner = np.divide(1, pivot, out=inverse[last])
            border = np.multiply(gain, -corner, out=inverse[first:last])
            for j in range(i):
                inverse[place(j, 0) : place(j + 1, 0)] -= border[j] * gain[: j + 1]
            self.log_determinant += np.log(pivot)

    def times(self, vector: Floats) -> Floats:
        """Multiply each inverse by the matching vector."""
        if len(vector) == 1:
            return self.entries[:1] * vector
        return np.einsum("ij...,j...->i...", self.entries[places(len(vector))], vector)

    def squared_distance(self, vector: Floats) -> Floats:
        """vᵀV⁻¹v for each matrix V and its vector v."""
        return dot(vector, self.times(vector))


class Factors:
    """The Cholesky factors of larger covariance matrices, which cost a third as much as their inverses."""

    def __init__(self, covariances: Floats, size: int) -> None:
        self._shape = covariances.shape[1:]
        # LAPACK works in place on matrices that are stored column by column, and reads only their lower triangles.
        (rows, columns), squares = pairs(size), np.empty((covariances[0].size, size * size))
        squares[:, columns * size + rows] = covariances.reshape(len(covariances), -1).T
        self._roots = squares.reshape(-1, size, size).mT
        for root in self._roots:
            if dpotrf(root, _LOWER, False, _IN_PLACE)[1]:
                root.fill(np.nan)  # Rounding has made it singular, as it does at absurd spreads.
        diagonals = np.diagonal(self._roots, axis1=1, axis2=2)
        self.log_determinant = 2 * np.log(diagonals).sum(axis=1).reshape(self._shape)

    def times(self, vector: Floats) -> Floats:
        """Multiply each inverse by the matching vector."""
        return np.moveaxis(self._solved(vector[None], False, True)[..., 0, :], -1, 0)

    def squared_distance(self, vector: Floats) -> Floats:
        """vᵀV⁻¹v for each matrix V and its vector v."""
        return self.products(vector[None])[..., 0, 0]

    def products(self, vectors: Floats) -> Floats:
        """uᵀV⁻¹v, (..., C, C), for each matrix V and every two of its C vectors, (C, R, ...)."""
        whitened = self._solved(vectors, False)
        return whitened @ whitened.mT

    def _solved(self, vectors: Floats, *transposed: bool) -> Floats:
        """Solve each Cholesky factor, or its transpose, against its vectors in turn, and return those, (..., C, R)."""
        solved = np.empty((*self._shape, *vectors.shape[:2]))
        solved[:] = np.moveaxis(vectors, (0, 1), (-2, -1))
        for transpose in transposed:
            for root, columns in zip(self._roots, solved.reshape(-1, *vectors.shape[:2]).mT, strict=True):
                dtrsm(1.0, root, columns, False, _LOWER, transpose, False, _IN_PLACE)
        return solved


#: What stands for the inverses V⁻¹ of covariances, with the covariances' log determinants.
Precision = Inverses | Factors


def precision_of(covariances: Floats) -> Precision:
    """Prepare to solve with these packed covariance matrices, in the way that suits their size."""
    size = math.isqrt(2 * len(covariances))
    return Inverses(covariances, size) if size <= SMALL else Factors(covariances, size)


def dot(a: Floats, b: Floats) -> Floats:
    """The dot product along the first axis, which runs over a block's contrasts."""
    return a[0] * b[0] if len(a) == 1 else np.einsum("i...,i...->...", a, b)


def outer(vector: Floats) -> Floats:
    """The outer product of each vector with itself, as a packed triangle."""
    if len(vector) == 1:
        return vector**2
    rows, columns = pairs(len(vector))
    products = vector[rows]
    products *= vector[columns]
    return products


@cache
def pairs(size: int) -> Indices:
    """The row and the column of each entry of a packed triangle, (2, T)."""
    return np.array(np.tril_indices(size))


def place(i: int, j: int) -> int:
    """The index in a packed triangle of the entry in row i and column j ≤ i."""
    return i * (i + 1) // 2 + j


@cache
def places(size: int) -> Indices:
    """The index in a packed triangle of every entry of the square matrix, (size, size)."""
    i, j = np.indices((size, size))
    return np.maximum(i, j) * (np.maximum(i, j) + 1) // 2 + np.minimum(i, j)
