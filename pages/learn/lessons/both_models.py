"""Fit the pooled and naive models to simulated studies, once or repeatedly."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from metadid_core.engines import FitError, live, memo, prepared_model
from metadid_core.model import (
    SCALES,
    Analysis,
    Borrowing,
    Estimate,
    Marginal,
    Settings,
    estimate,
)
from metadid_core.studies import DataError
from metadid_core.wording import Units, departures
from pages.learn.lessons.world import Simulation, simulate_studies

UNITS = Units.of(Settings(), sd=SCALES["relative"].prior_unit(()))  # as the other screens round
MODELS = (departures.POOLED_MODEL, departures.NAIVE_MODEL)
REPEATS = 100
NOT_CONVERGED = "No reliable result could be computed from this sample. Draw a new one."

#: One sample's estimate under each model that gives one.
Estimates = Mapping[str, Estimate]


@dataclass(frozen=True, eq=False)
class BothModels:
    """Each model's posterior of the effect for one sample, or the reason that it could not be fitted."""

    effects: Mapping[str, Marginal]
    refusals: Mapping[str, str]

    @property
    def estimates(self) -> Estimates:
        """The median and interval from each model that could be fitted."""
        return {model: estimate(effect, UNITS.level) for model, effect in self.effects.items()}


@dataclass(frozen=True)
class Coverage:
    """The number of samples `fitted`, the number whose interval `held` the truth, and the mean error."""

    held: int
    fitted: int
    bias: float


@memo(256)
def both_models(world: Simulation) -> BothModels:
    """Simulate one set of studies and fit both models to it. The result is cached."""
    return _fit_both(world)


@memo(5000)
def estimates(world: Simulation) -> Estimates:
    """Return both models' estimates for one sample. No posterior is cached, so thousands of these can be."""
    return _fit_both(world).estimates


def repeats(world: Simulation, count: int = REPEATS) -> Iterator[Estimates]:
    """Lazily simulate and fit `count` new samples with the same true values."""
    return (estimates(replace(world, seed=REPEATS * world.seed + i)) for i in range(count))


def holds(interval: Estimate, truth: float) -> bool:
    """Return whether an interval contains the true value."""
    return interval.lower <= truth <= interval.upper


def coverage(samples: Sequence[Estimates], truth: float) -> dict[str, Coverage]:
    """Summarise each model's coverage and bias over the samples that it could fit."""
    found = {}
    for model in MODELS:
        if own := [sample[model] for sample in samples if model in sample]:
            bias = sum(one.value for one in own) / len(own) - truth
            found[model] = Coverage(sum(holds(one, truth) for one in own), len(own), bias)
    return found


def _fit_both(world: Simulation) -> BothModels:
    analysis, effects, refusals = simulate_studies(world), {}, {}
    for model, own in zip(MODELS, (analysis, analysis.with_settings(**departures.FACE_VALUE)), strict=True):
        try:
            effects[model] = live.sample_posterior(prepared_model(own)).pooled.merged
        except DataError as error:
            refusals[model] = _why(own, error)
        except FitError:
            refusals[model] = NOT_CONVERGED
    return BothModels(effects, refusals)


def _why(analysis: Analysis, error: DataError) -> str:
    """Explain a data error in terms of the sliders, since the usual remedies refer to a table."""
    if not analysis.data.table.rows:
        return "There are no studies. Add some."
    if Borrowing(analysis.studies, analysis.settings).unidentified:
        return "No study shows what happens without treatment. Add a controlled before-after study."
    return f"{error.problems[0].study}: {error.problems[0].cause} Draw a new sample, or larger studies."
