"""The charts of the sensitivity analyses."""

from metadid_core.charts.sensitivity.curves import sweep_chart, tipping_chart
from metadid_core.charts.sensitivity.scenarios import scenario_chart
from metadid_core.charts.sensitivity.specifications import specification_chart
from metadid_core.charts.sensitivity.trial_rows import overview_chart, trial_chart

__all__ = [
    "overview_chart",
    "scenario_chart",
    "specification_chart",
    "sweep_chart",
    "tipping_chart",
    "trial_chart",
]
