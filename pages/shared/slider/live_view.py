"""The text and charts that update during a drag, as a value that the script can lay out or the browser can
fetch.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import altair as alt

from metadid_core.charts.style import Row
from metadid_core.engines.posterior import FitError
from metadid_core.model.analysis import Analysis
from metadid_core.results.fit import Fit, live_fit
from metadid_core.studies.problems import DataError
from pages.shared.slider.frames import Frame


@dataclass(frozen=True)
class LiveView:
    """The paragraphs and charts that update during a drag, each under the key of its container on the page."""

    paragraphs: Mapping[str, Sequence[str]]
    charts: Mapping[str, alt.LayerChart]

    def tables(self, key: str) -> dict[str, list[Row]]:
        """Return the data rows of each layer of a chart, by table name."""
        chart = self.charts[key]
        own: list[Any] = [chart.data if layer.data is alt.Undefined else layer.data for layer in chart.layer]
        return {f"table_{place}": data["values"] for place, data in enumerate(own)}

    def outline(self, key: str) -> alt.LayerChart:
        """Return a chart with each layer's rows replaced by the name of its table."""
        chart = self.charts[key].copy(deep=False)
        layers = [layer.copy(deep=False) for layer in chart.layer]
        for layer, name in zip(layers, self.tables(key), strict=True):
            layer.data = {"name": name}
        chart.layer, chart.data = layers, alt.Undefined
        return chart

    def frame_over(self, shown: "LiveView") -> Frame:
        """Return the frame that turns the `shown` view into this one, or None if their layouts differ.

        The layout differs when, for example, a legend gains an entry.
        """
        if self._layout != shown._layout:
            return None
        return {"paragraphs": self.paragraphs, "tables": {key: self.tables(key) for key in self.charts}}

    @cached_property
    def _layout(self) -> object:
        counts = {key: len(texts) for key, texts in self.paragraphs.items()}
        marks = [(layer.mark, layer.encoding) for chart in self.charts.values() for layer in chart.layer]
        return counts, list(self.charts), marks


@dataclass(frozen=True)
class Scene:
    """A fit, with the functions that refit it and build a screen's text and charts from a fit."""

    fit: Fit
    picture_of: Callable[[Fit], LiveView]
    fit_of: Callable[[Analysis], Fit] = live_fit

    @cached_property
    def picture(self) -> LiveView:
        return self.picture_of(self.fit)

    def frame(self, changes: Mapping[str, Any]) -> Frame:
        """Refit with these changed settings and return the frame, or None if the fit fails or the layout
        changes.
        """
        try:
            moved = self.picture_of(self.fit_of(self.fit.analysis.with_settings(**changes)))
        except (DataError, FitError):
            return None
        return moved.frame_over(self.picture)


def headline(fit: Fit) -> list[str]:
    """Return the paragraphs that `panels.headline` shows for this fit."""
    return [fit.sentence, *filter(None, [fit.departures]), *fit.caveats]
