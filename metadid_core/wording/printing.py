"""Rounding that keeps a sentence true of the digits that are printed."""

from collections.abc import Sequence
from itertools import pairwise

from metadid_core.model.estimate import Estimate
from metadid_core.wording.units import Units, rounded


def steps_between(points: Sequence[float], units: Units, precision: float) -> list[float]:
    """Return the differences between successive points after rounding, so that the printed steps add up."""
    printed = [units.as_printed(point, precision) for point in points]
    return [after - before for before, after in pairwise(printed)]


def range_beside(estimate: Estimate, boundary: float, units: Units) -> str:
    """Format an interval with enough digits to show which side of `boundary` each limit is on."""
    precision = units.precision or estimate.upper - estimate.lower
    return " to ".join(units.apart_from(end, boundary, precision) for end in (estimate.lower, estimate.upper))


def brief_beside(estimate: Estimate, boundary: float, units: Units) -> str:
    """Format an estimate followed by its interval, which is rounded as in `range_beside`."""
    return f"{units.center(estimate)} ({range_beside(estimate, boundary, units)})"


def share(weight: float) -> str:
    """Format a proportion as a whole percentage."""
    return f"{rounded(100 * weight, 10)}%"


def joined(names: Sequence[str], most: int = 4) -> str:
    """Join names into a phrase such as "a, b and c" or "a, b, c, d and 7 more"."""
    *first, last = [*names[:most], f"{len(names) - most:,} more"] if len(names) > most + 1 else names
    return f"{', '.join(first)} and {last}" if first else last
