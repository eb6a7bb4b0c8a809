"""The user's display options for the forest plot, none of which affects the fit."""

from dataclasses import dataclass
from typing import Literal

from metadid_core.model.distributions import Real
from metadid_core.studies.display import DISPLAYS
from metadid_core.studies.study import ScaleName

Shown = Literal["n", "means", "face_value", "corrected", "weight", "risk"]
Order = Literal["table", "name", "face_value", "corrected", "weight", "column"]
DESIGN = "design"


@dataclass(frozen=True)
class AxisRange:
    """The limits of the effect axis, in the displayed units of `scale`. A limit of None is automatic."""

    scale: ScaleName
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
    """The forest plot's columns, order, grouping and axis. A column that the table lacks is ignored."""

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
