"""Lesson 3: inverse-variance weights and standardised effects, for studies that differ only in design."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from metadid_core.engines.memo import memo
from metadid_core.results.face_values import face_values
from metadid_core.results.fit import live_fit
from metadid_core.results.weights import study_weights
from metadid_core.studies.study import Design
from metadid_core.wording.corrections import POOLED_MODEL
from pages.compare.back_transform import BackTransformation, back_transform
from pages.learn.lessons.lesson import Controls, SampleNumber, Stops
from pages.learn.lessons.world import BASELINE, World, literature
from pages.shared.study_results import design_totals

INVERSE_VARIANCE = "Inverse variance"
EACH, EFFECT = 8, 0.15
TRUE_POINTS = EFFECT * BASELINE


class Weights(Controls, frozen=True):
    rho: Annotated[float, Stops([step / 100 for step in range(91)])] = Field(
        0.3,
        title="Before-after correlation",
        description="How well a person's first value predicts their second (ρ).",
    )
    sample: SampleNumber = 1

    @property
    def world(self) -> World:
        return World(effect=EFFECT, rho=self.rho, did=EACH, rct=EACH, pp=EACH, seed=self.sample)


@dataclass(frozen=True, eq=False)
class Weighing:
    shares: dict[str, dict[Design, float]]  # by method
    back: BackTransformation


@memo(256)
def weigh(world: World) -> Weighing:
    fit = live_fit(literature(world).with_scale("absolute"))
    precision = face_values(fit)[1] ** -2
    shares = {
        INVERSE_VARIANCE: design_totals(fit, precision / precision.sum()),
        POOLED_MODEL: design_totals(fit, study_weights(fit)),
    }
    return Weighing(shares, back_transform(fit))
