"""Lesson 3: inverse-variance weights and standardised effects, for studies that differ only in design."""

from dataclasses import dataclass
from statistics import median
from typing import Annotated

from pydantic import Field

from metadid_core.engines.memo import memo
from metadid_core.model.estimate import Estimate
from metadid_core.model.standardiser import pooled_sd
from metadid_core.results.fit import Fit, live_fit, model_of
from metadid_core.results.study_estimates import study_weights, unadjusted_effects
from metadid_core.results.study_results import design_totals, normal_interval
from metadid_core.studies.study import Design, Time
from metadid_core.wording.corrections import POOLED_MODEL
from pages.compare.classical import ordinary_analysis
from pages.learn.lessons.lesson import Controls, SampleNumber, Stops
from pages.learn.lessons.world import BASELINE, World, literature
from pages.shared.summaries import in_real_units

INVERSE_VARIANCE = "Inverse variance"
EACH, EFFECT = 8, 0.15
TRUE_POINTS = EFFECT * BASELINE
_TIMES: dict[Time, str] = {"pre": "baseline SD", "post": "SD after treatment", "change": "SD of the change"}


class Weights(Controls, frozen=True):
    """The controls of lesson 3."""

    rho: Annotated[float, Stops([step / 100 for step in range(91)])] = Field(
        0.3,
        title="Before-after correlation",
        description="How well a person's first value predicts their second, from 0 (not at all) towards 1.",
    )
    sample: SampleNumber = 1

    @property
    def world(self) -> World:
        """The simulation settings for these controls."""
        return World(effect=EFFECT, rho=self.rho, did=EACH, rct=EACH, pp=EACH, seed=self.sample)


@dataclass(frozen=True)
class BackTransformation:
    """A pooled Hedges' g, its conversions to points, and the effect pooled directly in points."""

    g: Estimate  # from ordinary meta-analysis; this lesson's studies have no bias to correct
    by_sd: dict[str, Estimate]  # g times each SD that a reviewer might pick
    direct: Estimate  # the pooled model in points


@dataclass(frozen=True, eq=False)
class Weighing:
    """The results of lesson 3: each design's share of the weight, and the conversions of g."""

    shares: dict[str, dict[Design, float]]  # by method
    back: BackTransformation


@memo(256)
def weigh(world: World) -> Weighing:
    """Simulate and fit lesson 3's studies, and compare inverse-variance weights with the pooled model's."""
    fit = live_fit(literature(world).with_settings(scale="absolute"))
    precision = unadjusted_effects(fit)[1] ** -2
    shares = {
        INVERSE_VARIANCE: design_totals(fit, precision / precision.sum()),
        POOLED_MODEL: design_totals(fit, study_weights(fit)),
    }
    return Weighing(shares, back_transform(fit))


def back_transform(fit: Fit) -> BackTransformation:
    """Pool the studies as Hedges' g, and convert it to points with each SD that a reviewer might choose."""
    pooled = ordinary_analysis(model_of(fit.analysis.with_settings(scale="smd")))
    g = normal_interval(pooled.value, pooled.error, fit.settings.interval)
    found = {
        time: [sd for study in fit.model.studies if (sd := pooled_sd(study, time)) > 0] for time in _TIMES
    }
    sds = {f"median {_TIMES[time]}": median(values) for time, values in found.items() if values}
    sds |= {"smallest baseline SD": min(found["pre"]), "largest baseline SD": max(found["pre"])}
    by_sd = {f"g × {name} ({sd:.3g})": in_real_units(g, sd) for name, sd in sds.items()}
    return BackTransformation(g, by_sd, fit.estimate())
