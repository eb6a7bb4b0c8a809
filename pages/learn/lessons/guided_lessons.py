"""The controls and calculations of the lessons, and the simulator's controls.

In lesson 1, each mean is a sum of the level, trend, imbalance and effect. A quantity is identified exactly when it is
a linear combination of the means that were seen.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import combinations
from statistics import median
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field

from metadid_core.engines import memo
from metadid_core.model import AverageStudy, Estimate, Floats, normalisation
from metadid_core.results import Fit, live_fit, model_of, ordinary_analysis, per_study
from metadid_core.studies import DESIGN_LABELS, DISPLAYS, Design, Group, Time
from metadid_core.wording import departures
from pages.learn.lessons.world import (
    BASELINE,
    REPEATS,
    Controls,
    Estimates,
    SampleNumber,
    Simulation,
    Stops,
    estimates,
    simulate_studies,
)
from pages.shared.fit_sentences import in_real_units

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
FALL_AN_HOUR = 0.04
BOTH_SIDES, LOSERS_ONLY = 6, 14
HOURS = [tenths / 10 for tenths in range(61)]
INVERSE_VARIANCE = "Inverse variance"
EACH, TRUE_EFFECT = 8, 0.15
TRUE_POINTS = TRUE_EFFECT * BASELINE
_TIMES: dict[Time, str] = {"pre": "baseline SD", "post": "SD after treatment", "change": "SD of the change"}
DID_ALONE = "The added studies alone"
COUNTS = (0, 1, 2, 3, 4, 6, 8, 12)
WEAK = Simulation(effect=-0.10, trend=-0.15, imbalance=-0.08, rct=10, pp=20)
PICKED = Simulation(did=12, size=80)
Count = Annotated[int, Stops(range(21))]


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


class Hormone(Controls, frozen=True):
    """The controls of lesson 2."""

    hours: Annotated[float, Stops(HOURS, " h")] = Field(3.0, title="Hours between the two measurements")
    sample: SampleNumber = 1

    @property
    def world(self) -> Simulation:
        """The simulation settings for these controls."""
        return Simulation(trend=change_after(self.hours), did=BOTH_SIDES, pp=LOSERS_ONLY, seed=self.sample)


def change_after(hours: float) -> float:
    """Return the hormone's change after this many hours, as a fraction of the first measurement."""
    return float((1 - FALL_AN_HOUR) ** hours - 1)


class Weights(Controls, frozen=True):
    """The controls of lesson 3."""

    rho: Annotated[float, Stops([step / 100 for step in range(91)])] = Field(
        0.3,
        title="Before-after correlation",
        description="How well a person's first value predicts their second, from 0 (not at all) towards 1.",
    )
    sample: SampleNumber = 1

    @property
    def world(self) -> Simulation:
        """The simulation settings for these controls."""
        return Simulation(effect=TRUE_EFFECT, rho=self.rho, did=EACH, rct=EACH, pp=EACH, seed=self.sample)


@dataclass(frozen=True)
class BackTransformation:
    """A pooled Hedges' g, its conversions to points, and the effect pooled directly in points."""

    g: Estimate  # from ordinary meta-analysis; this lesson's studies have no bias to correct
    by_sd: dict[str, Estimate]  # g times each SD that a reviewer might pick
    direct: Estimate  # the pooled model in points


@memo(256)
def weigh(world: Simulation) -> tuple[dict[str, dict[Design, float]], BackTransformation]:
    """Fit lesson 3's studies. Return each design's share of the weight by method, and the conversions of g."""
    fit = live_fit(simulate_studies(world).with_settings(scale="absolute"))
    precision = per_study.unadjusted_effects(fit)[1] ** -2
    weights = {
        INVERSE_VARIANCE: precision / precision.sum(),
        departures.POOLED_MODEL: per_study.study_weights(fit),
    }
    return {method: per_study.design_totals(fit, own) for method, own in weights.items()}, back_transform(fit)


def back_transform(fit: Fit) -> BackTransformation:
    """Pool the studies as Hedges' g, and convert it to points with each SD that a reviewer might choose."""
    pooled = ordinary_analysis(model_of(fit.analysis.with_settings(scale="smd")))
    g = per_study.normal_interval(pooled.value, pooled.error, fit.settings.interval)
    found = {
        time: [sd for row in fit.model.studies if (sd := normalisation.pooled_sd(row, time)) > 0]
        for time in _TIMES
    }
    sds = {f"median {_TIMES[time]}": median(values) for time, values in found.items() if values}
    sds |= {"smallest baseline SD": min(found["pre"]), "largest baseline SD": max(found["pre"])}
    by_sd = {f"g × {name} ({sd:.3g})": in_real_units(g, sd) for name, sd in sds.items()}
    return BackTransformation(g, by_sd, fit.estimate())


class Rescue(Controls, frozen=True):
    """The controls of lesson 4."""

    did: Annotated[int, Stops(COUNTS, only=True)] = Field(0, title="Controlled before-after studies")
    sample: SampleNumber = 2  # the first is unlucky: its last interval only just holds the truth

    @property
    def world(self) -> Simulation:
        """The simulation settings for these controls."""
        return replace(WEAK, did=self.did, seed=self.sample)


def growth(sample: int) -> dict[int, Estimates]:
    """Return the estimates for every number of added studies, so that moving the slider needs no new fit."""
    return {count: _step(Rescue(did=count, sample=sample).world) for count in COUNTS}


def _step(world: Simulation) -> Estimates:
    """Return both models' estimates, and the estimate from the controlled before-after studies alone."""
    alone = estimates(replace(world, rct=0, pp=0)).get(departures.POOLED_MODEL)
    return {**estimates(world), DID_ALONE: alone} if alone else estimates(world)


def _percents(low: int, high: int) -> Stops:
    """Return slider stops at each half percentage point from `low` to `high` inclusive."""
    return Stops([halves / 2 for halves in range(2 * low, 2 * high + 1)], "%")


class Selection(Controls, frozen=True):
    """The controls of lesson 5."""

    selection: Annotated[float, _percents(0, 30)] = Field(
        20, title="How much higher the picked patients start"
    )
    assumed: Annotated[float, _percents(0, 100)] = Field(
        0,
        title="Regression to the mean that the pooled model assumes",
        description="The share of the difference at baseline that is assumed to disappear without treatment.",
    )
    sample: SampleNumber = 2  # the first is one of the 5% whose interval misses the truth

    @property
    def world(self) -> Simulation:
        """The simulation settings for these controls."""
        selection, assumed = self.selection / 100, self.assumed / 100
        return replace(PICKED, selection=selection, regression_to_mean=assumed, seed=self.sample)

    @property
    def average(self) -> AverageStudy:
        """The groups' true means, with the untreated path that the pooled model assumes."""
        world = self.world
        untreated = (1 - world.regression_to_mean) * world.selection
        return AverageStudy(world.selection, 0.0, untreated, world.rho * world.selection)


class Simulator(Controls, frozen=True):
    """The controls of the simulator. Effects, trends and imbalances are percentage changes."""

    scale: Literal["relative", "ratio_of_means", "risk_ratio", "odds_ratio", "rate_ratio"] = "relative"
    effect: Annotated[float, _percents(-30, 30)] = Field(
        -15,
        title="True effect",
        description="The average change that treatment causes, as a percentage.",
    )
    trend: Annotated[float, _percents(-20, 20)] = Field(
        -10, title="Time trend", description="How much the outcome would change without treatment."
    )
    imbalance: Annotated[float, _percents(-20, 20)] = Field(
        0,
        title="Baseline imbalance",
        description="How much higher the treatment group begins than the control group.",
    )
    selection: Annotated[float, _percents(-30, 30)] = Field(
        0,
        title="Picked for their baseline",
        description="How much higher treated people start because they were picked for their scores. Half of this "
        "disappears without treatment (regression to the mean), which neither model here allows for.",
    )
    heterogeneity: Annotated[float, _percents(0, 20)] = Field(
        5, title="Heterogeneity", description="How much the true effect differs between studies (its SD)."
    )
    size: Annotated[int, Stops((*range(5, 60), *range(60, 201, 5)))] = Field(40, title="People in each group")
    did: Count = Field(6, title=DESIGN_LABELS["did"])
    did_change: Count = Field(0, title=DESIGN_LABELS["did_change"])
    rct: Count = Field(6, title=DESIGN_LABELS["rct"])
    pp: Count = Field(12, title=DESIGN_LABELS["pp"])
    longer: Annotated[float, Stops([step / 20 for step in range(20, 81)], "× as long")] = Field(
        1,
        title="Length of uncontrolled studies",
        description="How much longer they last than controlled studies. Twice as long gives 1.5 times the trend.",
    )
    measures: Annotated[int, Stops((1, 2, 3))] = Field(
        1,
        title="Measures in each study",
        description="Extra measures of the same people narrow the interval only a little.",
    )
    sample: SampleNumber = 1
    repeats: int = Field(0, ge=0, le=REPEATS)  # how many repeated samples are shown, in place of one

    def replace(self, **changes: object) -> Self:
        """Return changed controls. Any other change goes back to showing one sample."""
        return super().replace(**{"repeats": 0} | changes)

    @property
    def world(self) -> Simulation:
        """The simulation settings for these controls."""
        values = self.model_dump(exclude={"sample", "repeats"})
        display = DISPLAYS[self.scale]
        for name in ("effect", "trend", "imbalance", "selection"):
            values[name] = math.log1p(values[name] / 100) if display.log_axis else values[name] / 100
        values |= {
            "heterogeneity": self.heterogeneity / 100,
            "did_change": 0 if display.of_events else self.did_change,
        }
        return Simulation(**values, seed=self.sample)
