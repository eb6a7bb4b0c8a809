"""The charts of the sensitivity analyses."""

from metadid_core.charts.sensitivity.rows import overview_chart

__all__ = ["overview_chart"]
