"""The sensitivity overview, which refits the analysis under each alternative separately."""

from dataclasses import dataclass

import pandas as pd

from metadid_core.model.model import prior_name
from metadid_core.model.validation import find_problems
from metadid_core.results.fit import Fit
from metadid_core.results.funnel import funnel
from metadid_core.results.sensitivity.alternatives import DESIGNS_INCLUDED, alternatives, turns_naive
from metadid_core.results.sensitivity.refit import Progress, refit, tracked
from metadid_core.results.sensitivity.small_studies import TOPIC, adjusted_trial
from metadid_core.results.sensitivity.trials import (
    Finding,
    Trial,
    dissenters,
    own_trial,
    tally,
    trial_table,
)
from metadid_core.wording import verdicts
from metadid_core.wording.corrections import FACE_VALUE, NAIVE_MODEL, corrections
from metadid_core.wording.definitions import definition
from metadid_core.wording.trial_tables import (
    ANALYSIS,
)


@dataclass(frozen=True, eq=False)
class Overview(Finding):
    """The results of changing one choice at a time."""

    topics: dict[Trial, str]  # each alternative, and what it is an alternative on
    naive: Trial | None  # a contrast, which never counts
    adjusted: Trial | None = None  # for small-study effects; among the `topics` if it counts

    @property
    def contrasts(self) -> list[Trial]:
        """The rows that are shown for comparison but do not count for or against the conclusion."""
        return [trial for trial in (self.adjusted, self.naive) if trial and trial not in self.topics]

    @property
    def trials(self) -> list[Trial]:
        """The rows of the chart and the table: the fit itself, the alternatives, then the contrasts."""
        return [own_trial(self.fit), *self.topics, *self.contrasts]

    def sentences(self) -> verdicts.Sentences:
        trials, contrast = list(self.topics), filter(None, [self.naive])
        topics = list(dict.fromkeys(self.topics[trial] for trial in dissenters(self.fit, trials)))
        return verdicts.overview(tally(self.fit, trials), topics, bool(dissenters(self.fit, contrast)))

    def definitions(self) -> list[str]:
        """Return a sentence for each alternative that gives its numbers, or "" where the label is enough."""
        used = set(map(prior_name, self.fit.model.priors))
        return [definition(trial.label, trial.changes, self.fit.units, used) for trial in self.topics]

    def table(self) -> pd.DataFrame:
        """Return a table with each row's estimate, interval, heterogeneity and conclusion."""
        return trial_table(self.fit, self.trials, ANALYSIS, self.contrasts)


def overview(fit: Fit, progress: Progress | None = None) -> Overview:
    """Refit the analysis under each reasonable alternative, one at a time.

    Parameters
    ----------
    fit : Fit
        The main analysis.
    progress : callable, optional
        Called with the number of fits done and their total. It cancels the work if it raises.

    Returns
    -------
    Overview
        Its `verdict` gives the answer in words, and its `table()` every estimate.
    """
    options = [
        option
        for option in alternatives(fit)
        if not turns_naive(fit.analysis, option.changes)
        # A design on which the others depend, for their time trend or baseline, cannot be left out.
        and not (
            option.topic == DESIGNS_INCLUDED and find_problems(fit.analysis.with_settings(**option.changes))
        )
    ]
    trials = {
        option: Trial(option.label, option.changes, refit(fit.analysis, option.changes))
        for option in tracked(options, progress)
    }
    topics = {trial: option.topic for option, trial in trials.items()}
    studies = funnel(fit)
    if (adjusted := adjusted_trial(studies)) and studies.favours_conclusion:
        topics[adjusted] = TOPIC
    return Overview(fit, topics, naive_trial(fit), adjusted)


def naive_trial(fit: Fit) -> Trial | None:
    """Fit the naive model, or return None if the main analysis already makes no correction."""
    if not corrections(fit.model):
        return None
    return Trial(NAIVE_MODEL, FACE_VALUE, refit(fit.analysis, FACE_VALUE))
