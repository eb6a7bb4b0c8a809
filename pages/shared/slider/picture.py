"""The words and charts that follow a slider, as a value that the script can lay out or the browser can fetch."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from metadid_core.engines.posterior import FitError
from metadid_core.results.fit import Fit, live_fit
from metadid_core.studies.problems import DataError
from pages.shared.slider.frames import Frame
from pages.shared.specs import Spec


@dataclass(frozen=True)
class Picture:
    """Each part goes by the key of its container on the page."""

    paragraphs: Mapping[str, Sequence[str]]
    charts: Mapping[str, Spec]

    @property
    def layout(self) -> object:
        """All that a frame cannot change."""
        counts = {key: len(texts) for key, texts in self.paragraphs.items()}
        return counts, {key: spec | {"datasets": None} for key, spec in self.charts.items()}


@dataclass(frozen=True)
class Scene:
    """A fit, and how a screen pictures one."""

    fit: Fit
    picture_of: Callable[[Fit], Picture]

    @cached_property
    def picture(self) -> Picture:
        return self.picture_of(self.fit)

    def frame(self, changes: Mapping[str, Any]) -> Frame:
        """From the very fit that a release at these settings would show."""
        try:
            moved = self.picture_of(live_fit(self.fit.analysis.with_settings(**changes)))
        except (DataError, FitError):
            return None
        if moved.layout != self.picture.layout:
            return None
        tables = {key: spec["datasets"] for key, spec in moved.charts.items()}
        return {"paragraphs": moved.paragraphs, "tables": tables}


def headline(fit: Fit) -> list[str]:
    """The paragraphs of `panels.headline`."""
    return [fit.sentence, *filter(None, [fit.departures]), *fit.caveats]
