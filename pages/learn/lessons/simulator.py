"""The simulator: every part of the truth on a slider."""

from typing import Annotated

from pydantic import Field

from metadid_core.studies.study import DESIGN_LABELS
from pages.learn.lessons.lesson import Controls, SampleNumber, Stops
from pages.learn.lessons.world import World

Count = Annotated[int, Stops(range(21))]


def _percents(low: int, high: int) -> Stops:
    return Stops([float(value) for value in range(low, high + 1)], "%")


class Simulator(Controls, frozen=True):
    effect: Annotated[float, _percents(-30, 30)] = Field(
        -15, title="True effect", description="What treatment does, on average, as a share of baseline (μθ)."
    )
    trend: Annotated[float, _percents(-20, 20)] = Field(
        -10, title="Time trend", description="How the outcome drifts without treatment (μβ)."
    )
    imbalance: Annotated[float, _percents(-20, 20)] = Field(
        0, title="Baseline imbalance", description="How far above the controls the treated start (μγ)."
    )
    heterogeneity: Annotated[float, _percents(0, 20)] = Field(
        5, title="Spread of effects", description="Heterogeneity: the SD of the studies' true effects (τθ)."
    )
    size: Annotated[int, Stops((5, 10, 15, 20, 30, 40, 60, 80, 100, 150, 200))] = Field(
        40, title="People in each arm"
    )
    did: Count = Field(6, title=DESIGN_LABELS["did"])
    did_change: Count = Field(0, title=DESIGN_LABELS["did_change"])
    rct: Count = Field(6, title=DESIGN_LABELS["rct"])
    pp: Count = Field(12, title=DESIGN_LABELS["pp"])
    longer: Annotated[float, Stops((1, 1.5, 2, 3, 4), "× as long")] = Field(
        1,
        title="Uncontrolled studies run",
        description="Above 1, studies differ in length and say so, and each doubling adds half as much trend again.",
    )
    measures: Annotated[int, Stops((1, 2, 3))] = Field(
        1,
        title="Measures in each study",
        description="Further instruments add rows but no people, so they narrow the interval only a little.",
    )
    sample: SampleNumber = 1

    @property
    def world(self) -> World:
        return World(
            effect=self.effect / 100,
            trend=self.trend / 100,
            imbalance=self.imbalance / 100,
            heterogeneity=self.heterogeneity / 100,
            size=self.size,
            did=self.did,
            did_change=self.did_change,
            rct=self.rct,
            pp=self.pp,
            longer=self.longer,
            measures=self.measures,
            seed=self.sample,
        )
