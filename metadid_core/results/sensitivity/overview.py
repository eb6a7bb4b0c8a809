"""Every reasonable alternative, one at a time."""

from dataclasses import dataclass

import pandas as pd

from metadid_core.results.fit import Fit
from metadid_core.results.sensitivity.alternatives import alternatives, turns_naive
from metadid_core.results.sensitivity.conclusion import Conclusion
from metadid_core.results.sensitivity.refit import Progress, refit, tracked
from metadid_core.results.sensitivity.trials import (
    HOLDS,
    Finding,
    Trial,
    dissenters,
    other_units_sentence,
    own_trial,
    range_sentence,
    tally,
    trial_table,
    unfitted_sentence,
)
from metadid_core.wording.corrections import FACE_VALUE, NAIVE_MODEL, corrections
from metadid_core.wording.printing import listed


@dataclass(frozen=True, eq=False)
class Overview(Finding):
    topics: dict[Trial, str]  # each alternative, and what it is an alternative on
    naive: Trial | None  # a contrast, which never counts

    @property
    def trials(self) -> list[Trial]:
        """The rows of the chart and the table: the fit itself, the alternatives, then the naive model."""
        return [own_trial(self.fit), *self.topics, *filter(None, [self.naive])]

    def sentences(self) -> tuple[str, ...]:
        trials = list(self.topics)
        topics = list(dict.fromkeys(self.topics[trial] for trial in dissenters(self.fit, trials)))
        return (
            tally(self.fit, trials, "alternative", "alternatives"),
            f"It depends on {listed(topics, most=len(topics))}." if topics else "",
            range_sentence(self.fit, [own_trial(self.fit), *trials]),
            other_units_sentence(self.fit, trials),
            unfitted_sentence(trials),
            self._naive_sentence(),
        )

    def table(self) -> pd.DataFrame:
        table = trial_table(self.fit, self.trials, "Analysis")
        if self.naive and self.naive.effect:
            table.loc[table.index[-1], "Conclusion"] = "Not counted"
        return table

    def _naive_sentence(self) -> str:
        if not (self.naive and dissenters(self.fit, [self.naive])):
            return ""
        supports = self.naive.status(Conclusion.of(self.fit)) == HOLDS
        return f"The naive model would {'' if supports else 'not '}support it, but is only a contrast."


def overview(fit: Fit, progress: Progress | None = None) -> Overview:
    options = [option for option in alternatives(fit) if not turns_naive(fit.analysis, option.changes)]
    trials = {
        option: Trial(option.label, option.changes, refit(fit.analysis, option.changes))
        for option in tracked(options, progress)
    }
    return Overview(fit, {trial: option.topic for option, trial in trials.items()}, naive_trial(fit))


def naive_trial(fit: Fit) -> Trial | None:
    """None where the naive model is the fit itself."""
    if not corrections(fit.model):
        return None
    return Trial(NAIVE_MODEL, FACE_VALUE, refit(fit.analysis, FACE_VALUE))
