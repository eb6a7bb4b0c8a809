"""The words and charts that follow a slider, as a value that the script can lay out or the browser can fetch."""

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
class Picture:
    """Each part goes by the key of its container on the page."""

    paragraphs: Mapping[str, Sequence[str]]
    charts: Mapping[str, alt.LayerChart]

    def tables(self, key: str) -> dict[str, list[Row]]:
        """The rows of each layer of a chart."""
        chart = self.charts[key]
        own: list[Any] = [chart.data if layer.data is alt.Undefined else layer.data for layer in chart.layer]
        return {f"table_{place}": data["values"] for place, data in enumerate(own)}

    def outline(self, key: str) -> alt.LayerChart:
        """The chart without its rows, for which it has the names of their tables."""
        chart = self.charts[key].copy(deep=False)
        layers = [layer.copy(deep=False) for layer in chart.layer]
        for layer, name in zip(layers, self.tables(key), strict=True):
            layer.data = {"name": name}
        chart.layer, chart.data = layers, alt.Undefined
        return chart

    def frame_over(self, shown: "Picture") -> Frame:
        """None if more than the words and the rows differ from what is shown, as when the legend gains an entry."""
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
    """A fit, and how a screen pictures one."""

    fit: Fit
    picture_of: Callable[[Fit], Picture]
    fit_of: Callable[[Analysis], Fit] = live_fit

    @cached_property
    def picture(self) -> Picture:
        return self.picture_of(self.fit)

    def frame(self, changes: Mapping[str, Any]) -> Frame:
        try:
            moved = self.picture_of(self.fit_of(self.fit.analysis.with_settings(**changes)))
        except (DataError, FitError):
            return None
        return moved.frame_over(self.picture)


def headline(fit: Fit) -> list[str]:
    """The paragraphs of `panels.headline`."""
    return [fit.sentence, *filter(None, [fit.departures]), *fit.caveats]
