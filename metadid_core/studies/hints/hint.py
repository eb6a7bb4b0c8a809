"""What a hint is, and the rough sizes that hints compare."""

import math
from dataclasses import dataclass
from statistics import median

from metadid_core.studies.lists import listed
from metadid_core.studies.study import Arm, Cell, Group, Study, Time


@dataclass(frozen=True)
class Hint:
    studies: tuple[str, ...]
    text: str

    def __str__(self) -> str:
        return f"{listed(self.studies)}: {self.text}"


def arm_of(study: Study, group: Group) -> Arm:
    return study.control if group == "control" else study.treatment


def cells_of(study: Study) -> list[tuple[Group, Time, Cell]]:
    return [(group, time, getattr(arm_of(study, group), time)) for group, time in study.traits.cells]


def level(study: Study) -> float:
    """The size of the untreated outcome; NaN where the study gives only changes."""
    means = (study.control.pre.mean, study.treatment.pre.mean, study.control.post.mean)
    return next((abs(mean) for mean in means if not math.isnan(mean)), math.nan)


def spread(study: Study) -> float:
    return median(cell.sd for _, _, cell in cells_of(study))


def apart(one: float, other: float, factor: float) -> bool:
    """False where either is unknown."""
    return one > factor * other or other > factor * one


def rounding(value: float) -> float:
    """How far the value may lie from the one that was rounded to it."""
    return 0.5 / 10.0 ** len(f"{value:.6f}".rstrip("0").partition(".")[2])
