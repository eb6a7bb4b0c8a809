"""From what papers print to a mean and an SD."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist

from metadid_core.model import correlations
from metadid_core.studies import Arm, Cell

#: The estimates from a median were derived for groups of at least this size.
FEWEST_FOR_MEDIAN = 5


def sd_from_se(se: float, n: float) -> float:
    return se * math.sqrt(n)


def sd_from_interval(lower: float, upper: float, n: float, level: float = 0.95) -> float:
    """From the confidence interval of one group's mean, by Student's t."""
    from scipy.special import stdtrit

    return sd_from_se((upper - lower) / (2 * float(stdtrit(n - 1, (1 + level) / 2))), n)


def sd_from_t(mean: float, t: float, n: float) -> float:
    """From the paired t of one group's mean change. Papers print either sign. Raises ValueError, saying why."""
    if mean == 0 or t == 0:
        raise ValueError("A test of no change at all says nothing about the SD.")
    return sd_from_se(abs(mean / t), n)


def sd_from_p(mean: float, p: float, n: float) -> float:
    """From the exact two-sided p of that t, never a bound such as "<0.05". Raises ValueError, saying why."""
    from scipy.special import stdtrit

    if not 0 < p < 1:
        raise ValueError("Only an exact p, above 0 and below 1, gives an SD.")
    return sd_from_t(mean, float(stdtrit(n - 1, p / 2)), n)


def change_sd(sd_pre: float, sd_post: float, rho: float) -> float:
    """Return the SD of change scores from the pre- and post-treatment SDs and their correlation."""
    return math.sqrt((sd_pre - sd_post) ** 2 + 2 * (1 - rho) * sd_pre * sd_post)


def merge_cells(sizes: Sequence[float], cells: Sequence[Cell]) -> Cell:
    """The mean and SD, or the events and exposure, that these groups would have as one."""
    total = sum(sizes)
    mean = sum(n * cell.mean for n, cell in zip(sizes, cells, strict=True)) / total
    squares = sum(
        (n - 1) * cell.sd**2 + n * (cell.mean - mean) ** 2 for n, cell in zip(sizes, cells, strict=True)
    )
    events, exposure = sum(cell.events for cell in cells), sum(cell.exposure for cell in cells)
    return Cell(mean, math.sqrt(squares / (total - 1)), events, exposure)


def merge_arms(arms: Sequence[Arm]) -> Arm:
    """Whatever one arm lacks, the merged arm lacks."""
    if len(arms) == 1:
        return arms[0]
    sizes = [arm.n for arm in arms]
    pre = merge_cells(sizes, [arm.pre for arm in arms])
    post = merge_cells(sizes, [arm.post for arm in arms])
    # Arms with different means correlate differently once pooled, so ρ is derived and not averaged.
    implied = [
        Cell(arm.post.mean - arm.pre.mean, change_sd(arm.pre.sd, arm.post.sd, arm.rho)) for arm in arms
    ]
    rho = correlations.correlation(pre.sd, post.sd, merge_cells(sizes, implied).sd)
    merged = Arm(sum(sizes), pre, post, merge_cells(sizes, [arm.change for arm in arms]), rho)
    if (before := [arm.size("pre") for arm in arms]) == sizes:
        return merged
    return replace(merged, pre=merge_cells(before, [arm.pre for arm in arms]), n_pre=sum(before))


@dataclass(frozen=True)
class FiveNumbers:
    """A median with its range, its quartiles, or both."""

    n: float
    median: float
    minimum: float = math.nan
    q1: float = math.nan
    q3: float = math.nan
    maximum: float = math.nan

    def mean(self) -> float:
        """Luo's estimate."""
        n, midrange, midhinge = self.n, (self.minimum + self.maximum) / 2, (self.q1 + self.q3) / 2
        if math.isnan(midhinge):
            return self.median + 4 / (4 + math.pow(n, 0.75)) * (midrange - self.median)
        if math.isnan(midrange):
            return self.median + (0.7 + 0.39 / n) * (midhinge - self.median)
        outer, inner = 2.2 / (2.2 + math.pow(n, 0.75)), 0.7 - 0.72 / math.pow(n, 0.55)
        return self.median + outer * (midrange - self.median) + inner * (midhinge - self.median)

    def sd(self) -> float:
        """Wan's estimates, and Shi's blend of the two where all five numbers are known."""
        n, z = self.n, NormalDist().inv_cdf
        by_range = (self.maximum - self.minimum) / (-2 * z(0.625 / (n + 0.25)))
        by_quartiles = (self.q3 - self.q1) / (2 * z((0.75 * n - 0.125) / (n + 0.25)))
        if math.isnan(by_range) or math.isnan(by_quartiles):
            return by_quartiles if math.isnan(by_range) else by_range
        weight = 1 / (1 + 0.07 * math.pow(n, 0.6))
        return weight * by_range + (1 - weight) * by_quartiles

    def skewed(self) -> bool:
        """Shi's test. The estimates assume normal values, so they are poor where this is true."""
        n = self.n
        outer, inner = self._lean(self.minimum, self.maximum), self._lean(self.q1, self.q3)
        if math.isnan(inner):
            return outer >= 1 / math.log(n + 9) + 2.5 / (n + 1)
        if math.isnan(outer):
            return inner >= 2.65 / math.sqrt(n) - 6 / n**2
        return max(2.65 * math.log(0.6 * n) * outer / math.sqrt(n), inner) >= 3 / math.sqrt(n) - 40 / n**3

    def _lean(self, low: float, high: float) -> float:
        """Return the absolute skewness of two quantiles about the median, which is Bowley's for the quartiles."""
        return 0.0 if low == high else abs(low + high - 2 * self.median) / (high - low)
