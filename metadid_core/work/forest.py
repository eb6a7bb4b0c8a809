"""How the user wants the forest plot. None of it bears on the fit."""

from dataclasses import dataclass
from typing import Literal

from metadid_core.model.distributions import Real
from metadid_core.studies.display import DISPLAYS
from metadid_core.studies.study import Scale

Shown = Literal["n", "means", "face_value", "corrected", "weight", "risk"]
Order = Literal["table", "name", "face_value", "corrected", "weight", "column"]
DESIGN = "design"


@dataclass(frozen=True)
class AxisRange:
    """In the units that the axis shows, so it holds on one scale only. An end of None follows the studies."""

    scale: Scale
    low: Real | None = None
    high: Real | None = None

    @property
    def positions(self) -> list[float | None]:
        """Where a chart places the two ends. On a log axis, an end that is not positive has NaN."""
        display = DISPLAYS[self.scale]
        return [
            display.inverse(end) if display.log_axis and end is not None else end
            for end in (self.low, self.high)
        ]


@dataclass(frozen=True)
class ForestChoices:
    """A column that the table lacks is passed over, and counts again if it returns."""

    shown: tuple[Shown, ...] = ("n", "face_value", "corrected", "weight", "risk")
    own_columns: tuple[str, ...] = ()
    order: Order = "table"
    order_column: str = ""
    descending: bool = False
    group_by: str | None = DESIGN
    cut: Real | None = None  # where a column of many numbers is cut in two
    subtotals: bool = True
    axis: AxisRange | None = None
    left_label: str = ""  # blank for the one that follows from the direction of benefit
    right_label: str = ""
