"""Codes for a missing value, such as −99 or 999. One is suspected only where it is unlike the numbers around it."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import cache
from typing import Literal, TypeVar

K = TypeVar("K", bound=Hashable)
#: Numbers of one kind can be compared with each other.
Kind = Literal["level", "change", "effect", "sd", "se", "n"]

_REPEATED = [float(digit * length) for digit in "789" for length in range(2, 8)]
_NINES = [99.9, 99.99, 999.9, 999.99, 9999.9, 9999.99, 997.0, 998.0, 9997.0, 9998.0]
CODES = frozenset({-9.0, *(sign * code for code in (*_REPEATED, *_NINES) for sign in (1, -1))})
REMEDY = (
    "Leave it blank if nothing was reported. If it is a real value, type yes in a column "
    "called “Values confirmed”."
)


def kind_of(column: str) -> Kind | None:
    """For a standard column, or for its statistic and time alone."""
    parts = column.split("_")
    if parts[0] == "mean":
        return "change" if "change" in parts else "level"
    kinds: dict[str, Kind] = {
        "sd": "sd",
        "se": "se",
        "n": "n",
        "variance": "se",
        "effect": "effect",
        "trend": "effect",
    }
    return kinds.get(parts[0 if parts[0] in ("sd", "se", "n") else -1])


def stands_out(value: float, low: float, high: float, spread: float, *, floor: bool) -> bool:
    """Whether it lies far outside the others' range. With `floor`, a lone negative need not lie so far."""
    gap = max(low - value, value - high)
    return gap > 0.4 * abs(value) and gap > spread * (1 if floor and value < 0 <= low else 4)


def suspects(studies: Sequence[Mapping[K, tuple[Kind, float]]]) -> Iterator[tuple[int, K]]:
    """Each likely code's study and key. It is judged by its own study's numbers, or failing those, by all."""

    def others(
        among: Sequence[Mapping[K, tuple[Kind, float]]], code: float
    ) -> dict[Kind, tuple[float, float]]:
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
            if value in CODES and not ordinary:
                own = {} if kind == "n" else others([study], abs(value))
                ranges = everywhere(abs(value)) | own
                if kind in ranges and stands_out(
                    value, *ranges[kind], _spread(kind, ranges, own), floor=kind == "level" and value < -9
                ):
                    yield at, key


def _spread(kind: Kind, ranges: Mapping[Kind, tuple[float, float]], own: Mapping[Kind, object]) -> float:
    """How far apart such numbers may well lie: an SD for means, and for the rest most of their own size."""
    if kind in ("level", "change"):
        if "sd" in own or ("sd" in ranges and "se" not in own):
            return ranges["sd"][1]
        if "se" in ranges and "n" in ranges:
            return ranges["se"][1] * math.sqrt(abs(ranges["n"][1]))
    return 0.75 * max(map(abs, ranges[kind]))


def looks_coded(text: str) -> str:
    return f"{text} looks like a code for a missing value: it is very different from the numbers around it."
