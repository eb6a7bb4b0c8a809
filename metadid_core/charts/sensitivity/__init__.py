"""The charts of the sensitivity analyses."""

from metadid_core.charts.sensitivity.curves import scenario_chart, sweep_chart, tipping_chart
from metadid_core.charts.sensitivity.refit_rows import overview_chart, refit_chart, specification_chart

__all__ = [
    "overview_chart",
    "refit_chart",
    "scenario_chart",
    "specification_chart",
    "sweep_chart",
    "tipping_chart",
]
