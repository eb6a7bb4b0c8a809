"""Chooses between Stan's result and the live engine's. Every screen and download takes its fit from here."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from metadid_core.engines import stan, toolchain
from metadid_core.model.analysis import Analysis
from metadid_core.results.fit import Fit, cache_key, live_fit, model_of
from pages.shared.jobs import runner

Stage = Literal["absent", "installing", "sampling", "failed", "done"]

# In seconds. A browser gives up on a download that takes too long to begin.
LONGEST_WAIT = 60


@dataclass(frozen=True)
class StanProgress:
    """The stage of Stan's background fit of an analysis, with a message for the user."""

    stage: Stage
    message: str = ""

    @property
    def may_change(self) -> bool:
        """Whether the screen should keep polling. It does so after a failure, since only a request retries a
        fit.
        """
        return self.stage not in ("absent", "done")


def shown_fit(analysis: Analysis) -> Fit:
    """Return Stan's fit if it has finished, and otherwise the live engine's. Raises `DataError` or `FitError`."""
    if analysis.settings.engine == "stan" and (posterior := runner.finished(cache_key(analysis))):
        return Fit(analysis, model_of(analysis), posterior)
    return live_fit(analysis)


def ask_stan(visitor: str, analysis: Analysis) -> StanProgress:
    """Request Stan's fit in place of this visitor's previous request, and return its progress without blocking."""
    if analysis.settings.engine == "live":
        return StanProgress("absent", "Stan is turned off")
    status = toolchain.status()
    if status.state == "installing":
        return StanProgress("installing", status.message)
    if status.state == "unavailable":
        return StanProgress("absent", status.message)
    job = runner.request(visitor, cache_key(analysis), stan.sample_posterior, model_of(analysis))
    if job.state == "done":
        return StanProgress("done")
    if job.state == "failed":
        return StanProgress("failed", job.error)
    return StanProgress("sampling", "Stan is sampling, and will take over")


def wait_for_stan(visitor: str, analyses: Iterable[Analysis]) -> None:
    """Wait up to `LONGEST_WAIT` for Stan to fit the analyses, so that a download has the screens' final
    numbers.
    """
    deadline = time.monotonic() + LONGEST_WAIT
    for analysis in analyses:
        while time.monotonic() < deadline and ask_stan(f"{visitor}:download", analysis).stage == "sampling":
            time.sleep(0.1)
