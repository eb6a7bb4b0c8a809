"""A known truth, the studies that a literature about it would publish, and the two models fitted to them.

People are as in `simulate_meta_did`, but each arm's summaries are drawn from their exact sampling
distribution. A study then uses the same random numbers whatever its size, the truth or the number of other
studies, so a slider moves the picture and does not shuffle it.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Self

import numpy as np
from pydantic import BaseModel, Field, model_validator
from scipy import stats
from scipy.special import gammaincinv, ndtr, ndtri

from metadid_core.engines import FitError, live, memo, prepared_model
from metadid_core.model import (
    SCALES,
    Analysis,
    Borrowing,
    Estimate,
    EventScale,
    Floats,
    Marginal,
    Settings,
    estimate,
    simulation,
    validated,
)
from metadid_core.studies import (
    DESIGNS,
    GROUPS,
    OBSERVED_CELLS,
    STANDARD,
    DataError,
    Dataset,
    Design,
    Note,
    ScaleName,
    Time,
    tables,
)
from metadid_core.wording import Units, departures, ways

BASELINE, SD = 100.0, 25.0
# The control group's risk or rate before treatment, when the studies count events.
FREQUENCY = 0.4
TREND_SPREAD, IMBALANCE_SPREAD = 0.02, 0.01
# The typical follow-up of a controlled study, and the share of its trend that each doubling of that adds.
WEEKS, PER_DOUBLING = 8, 0.5
# Between a study's measures, in their errors and in their true values alike.
MEASURE_CORRELATION = 0.6
SampleNumber = Annotated[int, Field(ge=1, le=10**6)]
UNITS = Units.of(Settings(), sd=SCALES["relative"].prior_unit(()))  # as the other screens round
MODELS = (departures.POOLED_MODEL, departures.NAIVE_MODEL)
REPEATS = 100
NOT_CONVERGED = "No reliable result could be computed from this sample. Draw a new one."
#: One sample's estimate under each model that gives one.
Estimates = Mapping[str, Estimate]


@dataclass(frozen=True)
class Simulation:
    """The true values, numbers of studies and seed of a simulation.

    The effect, trend, imbalance, selection and heterogeneity are fractions of baseline or, on a ratio `scale`,
    logarithms of ratios. `size` is the size of each group.
    """

    effect: float = 0.0
    trend: float = 0.0
    imbalance: float = 0.0
    selection: float = 0.0  # how much higher treated people start because they were picked for their scores
    heterogeneity: float = 0.03
    size: int = 40
    rho: float = 0.5
    did: int = 0
    did_change: int = 0
    rct: int = 0
    pp: int = 0
    longer: float = 1  # how many times as long uncontrolled studies run; at 1, all studies are of one length
    measures: int = 1
    seed: int = 1
    regression_to_mean: float = 0.0  # what the pooled model assumes, which is no part of the truth
    scale: ScaleName = "relative"

    @property
    def units(self) -> Units:
        """The formatter for this simulation's effects."""
        return replace(UNITS, scale=self.scale)


def simulate_studies(world: Simulation) -> Analysis:
    """Simulate one table of studies, and return it as an analysis."""
    records = [
        {"study_id": f"{simulation.SIMULATED_STUDY} {number}"} | row
        for number, rows in enumerate((rows for design in DESIGNS for rows in _studies(world, design)), 1)
        for row in rows
    ]
    filled = [name for name in STANDARD if any(name in record for record in records)]
    units = world.units
    effect, trend, imbalance = map(units.exact, (world.effect, world.trend, world.imbalance))
    picked = f"{units.chosen_size(world.selection, False, named=False)} {ways(False)[world.selection > 0]}"
    truth = Note(
        f"The studies named “{simulation.SIMULATED_STUDY}” have a true effect of {effect} {units.suffix}, "
        f"a time trend of {trend} and a baseline imbalance of {imbalance}."
        + f" Their treated groups were picked for baselines that are {picked}."
        * bool(world.selection)
    )
    data = Dataset(tables.from_records(records, filled), notes=(truth,))
    return Analysis(data).with_settings(scale=world.scale, regression_to_mean=world.regression_to_mean)


def _studies(world: Simulation, design: Design) -> Iterator[tuple[dict[str, str], ...]]:
    """Simulate the studies of one design. Each study is a tuple of table rows, one for each measure."""

    def stream(*keys: int) -> Floats:
        """Return reproducible uniform random numbers for this design, with one column per study."""
        # A row a study, so that a further study leaves the earlier ones as they were.
        rng = np.random.default_rng([world.seed, list(DESIGNS).index(design), *keys])
        return rng.random((getattr(world, design), 13)).T

    first, alike = stream(), MEASURE_CORRELATION
    doublings = np.zeros(first.shape[1])
    if world.longer != 1:  # controlled studies must then differ in length, or nothing could be learned of it
        doublings = 2 * stream(1)[0] - 1 + np.log2(world.longer) * (not DESIGNS[design].has_control)
    common = alike * ndtri(first) + np.sqrt(alike * (1 - alike)) * ndtri(stream(2))
    others = [ndtr(common + np.sqrt(1 - alike) * ndtri(stream(3, m))) for m in range(1, world.measures)]
    measures = [_rows(world, design, own, doublings, m) for m, own in enumerate([first, *others], 1)]
    return zip(*measures, strict=True)


def _rows(
    world: Simulation, design: Design, uniforms: Floats, doublings: Floats, measure: int
) -> list[dict[str, str]]:
    """Turn uniform random numbers of shape (13, studies) into one measure's table row for each study."""
    effect = world.effect + world.heterogeneity * ndtri(uniforms[0])
    trend = world.trend * (1 + PER_DOUBLING * doublings) + TREND_SPREAD * ndtri(uniforms[1])
    traits = DESIGNS[design]
    imbalance = world.imbalance + IMBALANCE_SPREAD * ndtri(uniforms[2]) if traits.has_control else 0.0
    regression = (1 - world.rho) * world.selection
    paths = {
        "control": (0.0, trend, uniforms[3:8]),
        "treatment": (imbalance + world.selection, trend + effect - regression, uniforms[8:]),
    }

    columns = {"follow_up": WEEKS * 2**doublings} if world.longer != 1 else {}
    measured = [group for group in GROUPS if group in dict(OBSERVED_CELLS[design])]
    if isinstance(scale := SCALES[world.scale], EventScale):
        for group, time in OBSERVED_CELLS[design]:
            start, change, own = paths[group]
            value, uniform = (start + change, own[1]) if time == "post" else (start, own[0])
            columns[f"events_{time}_{group}"] = _events(scale, world.size, value, uniform)
    else:
        arms = {group: _arm(world, *path) for group, path in paths.items()}
        for group, time in OBSERVED_CELLS[design]:
            columns[f"mean_{time}_{group}"], columns[f"sd_{time}_{group}"] = arms[group][time]
        # A percentage needs the control group's baseline, and a ratio needs both.
        if traits.has_change_scores:
            lenders = GROUPS if scale.display.log_axis else GROUPS[:1]
            columns |= {f"mean_pre_{group}": arms[group]["pre"][0] for group in lenders}
        if traits.has_baseline:  # the third SD gives the before-after correlation
            columns |= {f"sd_change_{group}": arms[group]["change"][1] for group in measured}
    common = {"design": design} | {f"n_{group}": str(world.size) for group in measured}
    common |= {"measure": f"Measure {measure}"} if world.measures > 1 else {}
    places = {name: 0 if name.startswith("events") else 2 for name in columns}
    return [
        common | {name: f"{values[i]:.{places[name]}f}" for name, values in columns.items()}
        for i in range(len(effect))
    ]


def _events(scale: EventScale, size: int, value: Floats | float, uniforms: Floats) -> Floats:
    """Simulate one cell's count of events. `value` is its true distance from the control group's baseline."""
    risk = scale.risk(np.asarray(scale.estimate(FREQUENCY, 1)[0] + value))
    if scale.uses_exposure:
        return np.asarray(stats.poisson.ppf(uniforms, size * risk))
    return np.asarray(stats.binom.ppf(uniforms, size, risk.clip(max=1)))


def _arm(
    world: Simulation, start: Floats | float, change: Floats, uniforms: Floats
) -> dict[Time, tuple[Floats, Floats]]:
    """Simulate one group's sample mean and SD before, after and for the change.

    `start` is its distance from the control group's baseline, and `uniforms` has shape (5, studies).
    The SDs follow from Bartlett's decomposition of a Wishart matrix.
    """
    n, rho, rest = world.size, world.rho, np.sqrt(1 - world.rho**2)
    first, second, cross = ndtri(uniforms[:3])
    before, after = 1 + start, 1 + start + change
    if world.units.display.log_axis:
        before, after = np.exp(start), np.exp(start + change)
    pre = BASELINE * before + SD * first / np.sqrt(n)
    post = BASELINE * after + SD * (rho * first + rest * second) / np.sqrt(n)

    chi_pre, chi_rest = np.sqrt(2 * gammaincinv([[(n - 1) / 2], [(n - 2) / 2]], uniforms[3:]))
    along, across, scale = rho * chi_pre + rest * cross, rest * chi_rest, SD / np.sqrt(n - 1)
    return {
        "pre": (pre, scale * chi_pre),
        "post": (post, scale * np.hypot(along, across)),
        "change": (post - pre, scale * np.hypot(along - chi_pre, across)),
    }


@dataclass(frozen=True)
class Stops:
    """The values that a slider offers, and the suffix shown after each. With `only`, no others are valid."""

    values: Sequence[float]
    suffix: str = ""
    only: bool = False

    def show(self, value: float) -> str:
        """Format a slider's value with its suffix."""
        return f"{value:g}{self.suffix}".replace("-", "−")


class Controls(BaseModel, frozen=True, extra="forbid"):
    """The base class for a lesson's controls, which are validated because a link can set them."""

    @classmethod
    def stops(cls) -> dict[str, Stops]:
        """Return the stops of each field that is shown as a slider."""
        fields = cls.model_fields.items()
        return {name: mark for name, field in fields for mark in field.metadata if isinstance(mark, Stops)}

    @model_validator(mode="after")
    def _on_the_sliders(self) -> Self:
        """Check that each value is one that its slider allows."""
        for name, stops in self.stops().items():
            if not min(stops.values) <= getattr(self, name) <= max(stops.values):
                raise ValueError(f"{name} is beyond its slider")
            if stops.only and getattr(self, name) not in stops.values:
                raise ValueError(f"{name} is not one of its slider's stops")
        return self

    def replace(self, **changes: object) -> Self:
        """Return a validated copy with some controls changed."""
        return validated(type(self), dict(self) | changes)


@dataclass(frozen=True, eq=False)
class BothModels:
    """Each model's posterior of the effect for one sample, or the reason that it could not be fitted."""

    effects: Mapping[str, Marginal]
    refusals: Mapping[str, str]

    @cached_property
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
    """Fit both models to the simulated studies, returning each one's pooled draws or reason for failure."""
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
