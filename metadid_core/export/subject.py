"""What is being exported."""

from dataclasses import dataclass

from metadid_core.export.saved import SavedWork
from metadid_core.model.analysis import Scenario
from metadid_core.results.fit import Fit


@dataclass(frozen=True, eq=False)
class Subject:
    """The fit on screen, and what is known about its data. `source` is empty for the user's own."""

    fit: Fit
    scenarios: tuple[Scenario, ...] = ()
    source: str = ""
    simulated: bool = False

    @property
    def work(self) -> SavedWork:
        """Naming the engine that gave these numbers, so that reopening gives them again."""
        return SavedWork(self.fit.analysis.with_settings(engine=self.fit.posterior.engine), self.scenarios)
