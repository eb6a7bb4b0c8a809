"""The `DataWarning` class, and the rough summaries of a row that the warnings compare."""

import math
import re
from dataclasses import dataclass
from statistics import median

from metadid_core.studies.problems import listed
from metadid_core.studies.study import Cell, Comparison, Group, Time

CONVERT_UNITS = (
    "If the studies use different units, convert them to one unit or choose another effect measure."
)


@dataclass(frozen=True)
class DataWarning:
    """A possible mistake in the data. `code` is a stable name for its kind, and `studies` has the rows' ids."""

    code: str
    studies: tuple[str, ...]
    text: str

    def __str__(self) -> str:
        return f"{listed(self.studies)}: {self.text}"

    @property
    def key(self) -> str:
        """The identifier under which the warning is saved when the user dismisses it."""
        return dismissal_key(self.code, listed(self.studies), self.text)


def dismissal_key(code: str, studies: str, text: str) -> str:
    """Identify a warning by its code, its studies, and the numbers and quoted labels in its text.

    A dismissed warning therefore returns when its numbers change, but not when it is reworded.
    """
    quoted = sorted(set(re.findall(r"“.*?”|-?\d+(?:[.,]\d+)*", text)))
    return " | ".join([code, studies, *quoted])


def cells_of(study: Comparison) -> list[tuple[Group, Time, Cell]]:
    """Return the group, the time, and the mean and SD of each cell that a comparison's design observes."""
    return [(group, time, getattr(study.group(group), time)) for group, time in study.traits.cells]


def untreated_mean(study: Comparison) -> float:
    """Return the absolute value of a comparison's untreated mean, or NaN if it gives only change scores."""
    means = (study.control.pre.mean, study.treatment.pre.mean, study.control.post.mean)
    return next((abs(mean) for mean in means if not math.isnan(mean)), math.nan)


def median_sd(study: Comparison) -> float:
    """Return the median of a comparison's SDs."""
    return median(cell.sd for _, _, cell in cells_of(study))


def differ_by_factor(one: float, other: float, factor: float) -> bool:
    """Return whether either value is more than `factor` times the other. False if either is NaN."""
    return one > factor * other or other > factor * one


def rounding_error(value: float) -> float:
    """Return the largest possible rounding error of a value, judged from its number of decimals."""
    return 0.5 / 10.0 ** len(f"{value:.6f}".rstrip("0").partition(".")[2])
