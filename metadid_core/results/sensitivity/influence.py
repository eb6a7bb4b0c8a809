"""Leave-one-out analysis: how omitting each study changes the pooled effect and the heterogeneity."""

from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from metadid_core.engines.memo import memo
from metadid_core.model.analysis import Analysis
from metadid_core.results.fit import Fit, essentials, live_fit
from metadid_core.results.sensitivity.refit import Progress, Summary, leaving_out, refit, tracked
from metadid_core.results.sensitivity.reweighting import Reweighter, shapes_the_model
from metadid_core.results.sensitivity.trials import (
    Finding,
    Trial,
    dissenters,
    tally,
    trial_table,
)
from metadid_core.studies.study import by_study
from metadid_core.wording import verdicts
from metadid_core.wording.trial_tables import LEFT_OUT, MOVES

# Up to this many studies, each matters enough, and a fit is quick enough, to refit them all.
ALWAYS_REFIT = 30


@dataclass(frozen=True, eq=False)
class Influence(Finding):
    """The results of leaving out each study in turn."""

    live: Summary  # the live fit of all the studies
    without: list[Trial]  # named after the study left out: those that cannot be, then the most influential
    refitted: int

    @cached_property
    def full(self) -> Summary:
        """The summary of the main analysis, with every study included."""
        return Summary.of(self.fit.posterior, self.fit.settings.interval)

    @cached_property
    def trials(self) -> list[Trial]:
        """The results, shifted by the difference between the two engines so that they compare with the main fit."""
        return [
            replace(trial, result=trial.result.rebased(self.live, self.full))
            if isinstance(trial.result, Summary)
            else trial
            for trial in self.without
        ]

    def sentences(self) -> verdicts.Sentences:
        return verdicts.influence(tally(self.fit, self.trials))

    def leading(self, count: int) -> list[Trial]:
        """Return the `count` most influential results, giving priority to those that change the conclusion."""
        kept = set(list(dict.fromkeys([*dissenters(self.fit, self.trials), *self.trials]))[:count])
        return [trial for trial in self.trials if trial in kept]

    def rows(self, count: int) -> list[Trial]:
        """Return the rows for a chart: the main analysis, then the `count` most influential omissions."""
        shown = (replace(trial, label=f"Without {trial.label}") for trial in self.leading(count))
        return [Trial(f"All {len(self.trials):,} studies", {}, self.full), *shown]

    def table(self) -> pd.DataFrame:
        """Return a table of every omission, with its changes as numbers so that they can be sorted."""
        table, full = trial_table(self.fit, self.trials, LEFT_OUT), _measures(self.full)
        changes = pd.DataFrame(
            [_measures(trial.result) if isinstance(trial.result, Summary) else {} for trial in self.trials],
            columns=list(full),
            dtype=float,
        )
        return table.join((changes - pd.Series(full)).map(self.fit.units.display.spread))


def leave_one_out(fit: Fit, progress: Progress | None = None) -> Influence:
    """Estimate the pooled effect without each study in turn.

    Importance sampling replaces refitting where it is reliable. Raises `FitError` if the live engine cannot
    fit the main analysis.

    Parameters
    ----------
    fit : Fit
        The main analysis.
    progress : callable, optional
        Called with the number of fits done and their total. It cancels the work if it raises.

    Returns
    -------
    Influence
        Its `verdict` gives the answer in words, and its `table()` every estimate.
    """
    analysis, level, live = essentials(fit.analysis), fit.settings.interval, live_fit(fit.analysis)
    full, reweighted = Summary.of(live.posterior, level), _reweighted(analysis, level)
    studies, trials = by_study(live.model.studies), []
    reweighter = Reweighter.of(live) if len(studies) > max(ALWAYS_REFIT, len(reweighted)) else None
    for name, structural in tracked(list(zip(studies, shapes_the_model(live), strict=True)), progress):
        if reweighter and name not in reweighted:
            reweighted[name] = None if structural else reweighter.without(name)
        changes = leaving_out(analysis, [row.id for row in studies[name]])
        trials.append(Trial(name, changes, reweighted.get(name) or refit(fit.analysis, changes)))
    trials.sort(key=lambda t: -abs(t.effect.value - full.effect.value) if t.effect else -float("inf"))
    return Influence(fit, full, trials, len(studies) - sum(map(bool, reweighted.values())))


@memo(16)
def _reweighted(analysis: Analysis, level: float) -> dict[str, Summary | None]:
    """Return a cached dictionary that the caller fills, so that interrupted work resumes. None means "refit"."""
    return {}


def _measures(summary: Summary) -> dict[str, float]:
    """Return the estimate, the interval's width and the heterogeneity, under their column headings."""
    effect = summary.effect
    return dict(zip(MOVES, (effect.value, effect.upper - effect.lower, summary.spread.value), strict=True))
