"""The simulator's controls, with a slider for each true value."""

from typing import Annotated, Self

from pydantic import Field

from metadid_core.studies.study import DESIGN_LABELS
from pages.learn.lessons.both_models import REPEATS
from pages.learn.lessons.controls import Controls, SampleNumber, Stops
from pages.learn.lessons.world import Simulation

Count = Annotated[int, Stops(range(21))]


def _percents(low: int, high: int) -> Stops:
    return Stops([float(value) for value in range(low, high + 1)], "%")


class Simulator(Controls, frozen=True):
    """The controls of the simulator. Effects, trends and imbalances are percentages of baseline."""

    effect: Annotated[float, _percents(-30, 30)] = Field(
        -15,
        title="True effect",
        description="The average change that treatment causes, as a percentage of baseline.",
    )
    trend: Annotated[float, _percents(-20, 20)] = Field(
        -10, title="Time trend", description="How much the outcome would change without treatment."
    )
    imbalance: Annotated[float, _percents(-20, 20)] = Field(
        0,
        title="Baseline imbalance",
        description="How much higher the treatment group begins than the control group.",
    )
    heterogeneity: Annotated[float, _percents(0, 20)] = Field(
        5, title="Heterogeneity", description="How much the true effect differs between studies (its SD)."
    )
    size: Annotated[int, Stops((5, 10, 15, 20, 30, 40, 60, 80, 100, 150, 200))] = Field(
        40, title="People in each group"
    )
    did: Count = Field(6, title=DESIGN_LABELS["did"])
    did_change: Count = Field(0, title=DESIGN_LABELS["did_change"])
    rct: Count = Field(6, title=DESIGN_LABELS["rct"])
    pp: Count = Field(12, title=DESIGN_LABELS["pp"])
    longer: Annotated[float, Stops((1, 1.5, 2, 3, 4), "× as long")] = Field(
        1,
        title="Uncontrolled studies run",
        description="How much longer they last than controlled studies. Each doubling adds another half of the trend.",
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
        return Simulation(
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
