"""Blocks of one shape, laid out so that NumPy computes them together."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from metadid_core.model.arrays import Flags, Floats, Indices

#: What two rows of a study can have in common: only the study, the trend, the baseline imbalance, or both of these.
KINSHIPS = ((False, False), (True, False), (False, True), (True, True))


@dataclass(frozen=True, eq=False)
class Batch:
    """k blocks that each have R contrasts. A symmetric matrix is stored as its lower triangle of T entries, row by
    row.
    """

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
        """The row index and the column index of each entry of the lower triangle."""
        return np.nonzero(np.tri(len(self.y)))

    @cached_property
    def is_ratio(self) -> bool:
        """Whether any contrast is a post-only percentage, and so is divided by 1 + β."""
        return bool(self.divided.any())

    @cached_property
    def same_trend(self) -> Floats:
        """For each contrast, the share of its block's ratios that have the same time trend, (R, k, 1)."""
        return np.mean(self.trend[:, None] == self.trend[self.divided], axis=1)[..., None]

    def over_ratios(self, values: Floats) -> Floats:
        """Average `values`, (R, ...), over the contrasts of each block that are ratios."""
        return values[0] if len(values) == 1 else values[self.divided].mean(axis=0)

    @cached_property
    def ZZ(self) -> tuple[Floats, Indices]:
        """The matrix, (T·k, C), that turns C entries of G into the entries of Z G Zᵀ, and the indices of those C
        entries.
        """
        (i, j), size = self.pairs, self.Z.shape[-1] ** 2
        products = (self.Z[i, :, :, None] * self.Z[j, :, None, :]).reshape(-1, size)
        kinship = ((self.trend[i] == self.trend[j]) + 2 * (self.start[i] == self.start[j])).ravel()
        matrix = (np.eye(len(KINSHIPS))[kinship, :, None] * products[:, None]).reshape(len(products), -1)
        used = np.flatnonzero(matrix.any(axis=0))
        return matrix[:, used], used - matrix.shape[1]  # counted from the end, where one row's own G is


def given_idle(y: Floats, S: Floats, idle: Flags) -> tuple[Floats, Floats]:
    """Condition the contrasts `y`, (k, R), and their covariance `S` on the contrasts that estimate no parameter.

    A randomised trial's baseline difference is pure sampling error, so it only corrects the contrasts that share
    that error.
    """
    others = S[:, ~idle]
    gain = np.linalg.solve(S[:, idle][:, :, idle], others[:, :, idle].mT).mT
    return y[:, ~idle] - np.matvec(gain, y[:, idle]), others[:, :, ~idle] - gain @ others[:, :, idle].mT
