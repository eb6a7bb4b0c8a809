"""Detect missing-value codes such as −99 or 999, which are suspected only when unlike the numbers near them."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import cache
from typing import Literal, TypeVar

K = TypeVar("K", bound=Hashable)
#: Numbers of one kind can be compared with each other.
StatisticKind = Literal["level", "change", "effect", "sd", "se", "n"]

_REPEATED = [float(digit * length) for digit in "789" for length in range(2, 8)]
_NINES = [99.9, 99.99, 999.9, 999.99, 9999.9, 9999.99, 997.0, 998.0, 9997.0, 9998.0]
MISSING_VALUE_CODES = frozenset({-9.0, *(sign * code for code in (*_REPEATED, *_NINES) for sign in (1, -1))})
MISSING_CODE_REMEDY = (
    "Leave it blank if nothing was reported. If it is a real value, type yes in a column "
    "called “Values confirmed”."
)


def statistic_kind(column: str) -> StatisticKind | None:
    """Return the kind of statistic in a standard column, or None if the column is not checked for codes."""
    parts = column.split("_")
    if parts[0] == "mean":
        return "change" if "change" in parts else "level"
    kinds: dict[str, StatisticKind] = {
        "sd": "sd",
        "se": "se",
        "n": "n",
        "variance": "se",
        "effect": "effect",
        "trend": "effect",
    }
    return kinds.get(parts[0 if parts[0] in ("sd", "se", "n") else -1])


def stands_out(value: float, low: float, high: float, spread: float, *, floor: bool) -> bool:
    """Return whether `value` lies far outside the range from `low` to `high`, in units of `spread`.

    With `floor`, a smaller distance is enough for a negative value among non-negative ones.
    """
    gap = max(low - value, value - high)
    return gap > 0.4 * abs(value) and gap > spread * (1 if floor and value < 0 <= low else 4)


def suspected_codes(studies: Sequence[Mapping[K, tuple[StatisticKind, float]]]) -> Iterator[tuple[int, K]]:
    """Yield the row number and key of each value that is probably a missing-value code.

    A value is compared with the others of its kind in its own row or, if there are none, in the whole table.
    """

    def others(
        among: Sequence[Mapping[K, tuple[StatisticKind, float]]], code: float
    ) -> dict[StatisticKind, tuple[float, float]]:
        found = defaultdict(list)
        for study in among:
            for kind, value in study.values():
                if abs(value) != code:
                    found[kind].append(value)
        return {kind: (min(values), max(values)) for kind, values in found.items()}

    everywhere = cache(lambda code: others(studies, code))
    for at, study in enumerate(studies):
        for key, (kind, value) in study.items():
            # A group of 88 or 99 is ordinary beside groups of any size, and so is a change of −9.
            ordinary = (kind == "n" and value < 100) or (kind != "level" and value == -9)
            if value in MISSING_VALUE_CODES and not ordinary:
                own = {} if kind == "n" else others([study], abs(value))
                ranges = everywhere(abs(value)) | own
                if kind in ranges and stands_out(
                    value, *ranges[kind], _spread(kind, ranges, own), floor=kind == "level" and value < -9
                ):
                    yield at, key


def _spread(
    kind: StatisticKind,
    ranges: Mapping[StatisticKind, tuple[float, float]],
    own: Mapping[StatisticKind, object],
) -> float:
    """Estimate how much values of this kind vary: an SD for means, and otherwise 75% of the largest value."""
    if kind in ("level", "change"):
        if "sd" in own or ("sd" in ranges and "se" not in own):
            return ranges["sd"][1]
        if "se" in ranges and "n" in ranges:
            return ranges["se"][1] * math.sqrt(abs(ranges["n"][1]))
    return 0.75 * max(map(abs, ranges[kind]))


def code_message(text: str) -> str:
    """Return the sentence which tells the user that `text` may be a missing-value code."""
    return f"{text} looks like a code for a missing value: it is very different from the numbers around it."
