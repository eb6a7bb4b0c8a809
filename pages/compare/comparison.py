"""The pooled model beside the naive one and ordinary meta-analysis, and the parts of the gap between them."""

from dataclasses import dataclass, replace
from itertools import accumulate

from metadid_core.engines.posterior import FitError
from metadid_core.model.estimate import Estimate
from metadid_core.model.settings import NAIVE
from metadid_core.results.fit import Fit, live_fit
from metadid_core.results.weights import study_weights
from metadid_core.studies.problems import DataError
from metadid_core.studies.study import Design
from metadid_core.wording.corrections import (
    FACE_VALUE,
    IMBALANCE,
    NAIVE_MODEL,
    OFFSETS,
    POOLED_MODEL,
    TIME_TREND,
    biases,
    corrections,
    has_offsets,
)
from metadid_core.wording.printing import joined, steps_between
from metadid_core.wording.units import Units
from pages.compare.classical import BothWays, both_ways, ordinary_analysis
from pages.shared.study_results import design_totals, normal_interval
from pages.shared.variants import variant

ORDINARY = "Ordinary meta-analysis (REML)"
FINAL_VALUES, CHANGES = "With baselines: final values (REML)", "With baselines: changes (REML)"


@dataclass(frozen=True, eq=False)
class Comparison:
    pooled: Fit
    naive: Fit
    estimates: dict[str, Estimate]  # by method
    design_weights: dict[str, dict[Design, float]]  # by method
    gap: dict[str, float]  # the naive estimate less the pooled one, by the correction that makes each part
    uneven_start: BothWays | None  # where final values and changes tell different stories

    @property
    def precision(self) -> float:
        return min(
            self.estimates[model].upper - self.estimates[model].lower for model in (POOLED_MODEL, NAIVE_MODEL)
        )

    @property
    def units(self) -> Units:
        """One rounding for every number of the comparison."""
        return replace(self.pooled.units, precision=self.precision)

    @property
    def waypoints(self) -> list[float]:
        """The pooled estimate, and where it stands as each correction is dropped."""
        return list(accumulate(self.gap.values(), initial=self.estimates[POOLED_MODEL].value))

    @property
    def printed_gap(self) -> dict[str, float]:
        return dict(zip(self.gap, steps_between(self.waypoints, self.units, self.precision), strict=True))


def compare(fit: Fit) -> Comparison:
    """The pooled model has the user's settings; the naive one takes the same studies at face value."""
    naive = live_fit(fit.analysis.with_settings(**FACE_VALUE)) if corrections(fit.model) else fit
    ordinary = ordinary_analysis(fit.model)
    estimates = {
        POOLED_MODEL: fit.estimate(),
        NAIVE_MODEL: naive.estimate(),
        ORDINARY: normal_interval(ordinary.value, ordinary.error, fit.settings.interval),
    }
    weights = {
        POOLED_MODEL: design_totals(fit, study_weights(fit)),
        NAIVE_MODEL: design_totals(naive, study_weights(naive)),
        ORDINARY: design_totals(fit, ordinary.weights),
    }
    if uneven := _uneven_start(fit):
        for label, found in ((CHANGES, uneven.changes), (FINAL_VALUES, uneven.final_values)):
            estimates[label] = normal_interval(found.value, found.error, fit.settings.interval)
    return Comparison(fit, naive, estimates, weights, _split_gap(fit, naive), uneven)


def _uneven_start(fit: Fit) -> BothWays | None:
    """Only where the two ways lie over two standard errors apart, and the start accounts for that."""
    if found := both_ways(fit.model):
        apart = found.final_values.value - found.changes.value
        if abs(apart) > 2 * found.changes.error and abs(found.start.value / apart - 1) < 0.5:
            return found
    return None


def _split_gap(fit: Fit, naive: Fit) -> dict[str, float]:
    """Offsets go first, since they would absorb the rest. Trend and imbalance take the mean of both orders."""
    names, start, end = corrections(fit.model), fit.estimate().value, naive.estimate().value
    if len(names) < 2:
        return dict.fromkeys(names, end - start)
    try:
        plain = variant(fit, design_effects=False) if has_offsets(fit.model) else fit
        without = [
            variant(plain, **{b.setting: NAIVE[b.setting]}).estimate().value for b in biases(fit.model)
        ]
    except (DataError, FitError):
        return {f"{joined(names)} together": end - start}
    middle = plain.estimate().value
    parts = {OFFSETS: middle - start}
    if len(without) == 1:
        parts[names[-1]] = end - middle
    else:
        no_trend, no_imbalance = without
        parts[TIME_TREND] = ((no_trend - middle) + (end - no_imbalance)) / 2
        parts[IMBALANCE] = end - middle - parts[TIME_TREND]
    return {name: parts[name] for name in names}
