"""Lesson 1: what can be worked out from some of the four cells.

Each mean is a sum of the level, trend, imbalance and effect. A quantity is identified exactly when it is a
linear combination of the means that were seen.
"""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from metadid_core.model import Floats
from metadid_core.studies import Group, Time
from pages.learn.lessons.world import Controls

Cell = tuple[Group, Time]
Sum = tuple[str, ...]

EFFECT, TREND, IMBALANCE = "effect", "trend", "imbalance"
#: A made-up study without noise.
TRUTH = {"level": 40, EFFECT: 15, TREND: 10, IMBALANCE: 6}
PARTS: dict[Cell, Sum] = {
    ("control", "pre"): ("level",),
    ("control", "post"): ("level", TREND),
    ("treatment", "pre"): ("level", IMBALANCE),
    ("treatment", "post"): ("level", IMBALANCE, TREND, EFFECT),
}


class TwoByTwo(Controls, frozen=True):
    """The controls of lesson 1: which of the four means are visible."""

    control_pre: bool = True
    control_post: bool = True
    treatment_pre: bool = True
    treatment_post: bool = True

    @property
    def seen(self) -> list[Cell]:
        """The visible cells, as pairs of group and time."""
        return [cell for cell in PARTS if getattr(self, "_".join(cell))]


@dataclass(frozen=True)
class ApparentValue:
    """A quantity's apparent value from the visible means, and the other quantities confounded with it."""

    value: int
    mixed_with: Sum


def total(parts: Sum) -> int:
    """Return the sum of the true values of the named quantities."""
    return sum(TRUTH[part] for part in parts)


def apparent_values(quantity: str, seen: Collection[Cell]) -> list[ApparentValue]:
    """Return the least confounded estimates of a quantity that the visible means allow.

    The quantity is identified if one has nothing mixed in. The list is empty if nothing can be estimated.
    """
    rows = np.array([_loadings(cell) for cell in seen]).reshape(-1, len(TRUTH))
    projection, truth = np.linalg.pinv(rows) @ rows, np.array(list(TRUTH.values()))
    others = [part for part in (EFFECT, TREND, IMBALANCE) if part != quantity]
    for count in range(len(others) + 1):
        found = [
            ApparentValue(int(mixture @ truth), extra)
            for extra in combinations(others, count)
            for mixture in (_vector((quantity,)) + sign * _vector(extra) for sign in (1, -1))
            if np.allclose(mixture @ projection, mixture)
        ]
        if found:
            return list(dict.fromkeys(found))
    return []


def _vector(parts: Sum) -> Floats:
    """Return the indicator vector of the named quantities, with shape (4,)."""
    return np.array([part in parts for part in TRUTH], dtype=float)


def _loadings(cell: Cell) -> Floats:
    """Return a cell's coefficients on the level, effect, trend and imbalance, with shape (4,)."""
    group, time = cell
    if time == "change":
        return _vector(PARTS[group, "post"]) - _vector(PARTS[group, "pre"])
    return _vector(PARTS[cell])
