"""Blocks of one shape, laid out so that NumPy computes them together."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from metadid_core.model.arrays import Flags, Floats, Indices

#: What two rows of a study can have in common: nothing more, their trend, their start, or both, being one row.
KINSHIPS = ((False, False), (True, False), (False, True), (True, True))


@dataclass(frozen=True, eq=False)
class Batch:
    """k blocks of R readings. Symmetric matrices are lower triangles of T entries, row by row."""

    blocks: Indices  # (k,)
    rows: Indices  # (R, k): the row that each reading comes from
    y: Floats  # (R, k)
    X: Floats  # (R, k, P)
    Z: Floats  # (R, k, L)
    S: Floats  # (T, k)
    trend: Indices  # (R, k): equal where readings come from rows with one trend
    start: Indices  # (R, k): likewise, with one start
    divided: Flags  # (R,)
    divisor_signs: Floats  # (R, k): how a ratio's divisor moves with the study's trend; 0 for other readings
    divisor_X: Floats  # (R, k, P): a ratio's mean divisor is 1 + this · b

    @cached_property
    def pairs(self) -> tuple[Indices, ...]:
        """The row and the column of each entry."""
        return np.nonzero(np.tri(len(self.y)))

    @cached_property
    def is_ratio(self) -> bool:
        return bool(self.divided.any())

    @cached_property
    def same_trend(self) -> Floats:
        """For each reading, the share of its block's ratios that have its trend, (R, k, 1)."""
        return np.mean(self.trend[:, None] == self.trend[self.divided], axis=1)[..., None]

    def over_ratios(self, values: Floats) -> Floats:
        """The mean over each block's ratios."""
        return values[0] if len(values) == 1 else values[self.divided].mean(axis=0)

    @cached_property
    def ZZ(self) -> tuple[Floats, Indices]:
        """The matrix, (T·k, C), that turns C of the entries of G into those of Z G Zᵀ; and which those are."""
        (i, j), size = self.pairs, self.Z.shape[-1] ** 2
        products = (self.Z[i, :, :, None] * self.Z[j, :, None, :]).reshape(-1, size)
        kinship = ((self.trend[i] == self.trend[j]) + 2 * (self.start[i] == self.start[j])).ravel()
        matrix = (np.eye(len(KINSHIPS))[kinship, :, None] * products[:, None]).reshape(len(products), -1)
        used = np.flatnonzero(matrix.any(axis=0))
        return matrix[:, used], used - matrix.shape[1]  # counted from the end, where one row's own G is


def given_idle(y: Floats, S: Floats, idle: Flags) -> tuple[Floats, Floats]:
    """The other readings, (k, R), and their covariance, given those that estimate nothing.

    A randomised trial's start is pure error, so all that it does is correct the readings that share that error.
    """
    others = S[:, ~idle]
    gain = np.linalg.solve(S[:, idle][:, :, idle], others[:, :, idle].mT).mT
    return y[:, ~idle] - np.matvec(gain, y[:, idle]), others[:, :, ~idle] - gain @ others[:, :, idle].mT
