"""Leave one out: what each study does to the estimate, its interval and the spread between studies."""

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
    number,
    other_units_sentence,
    tally,
    trial_table,
    unfitted_sentence,
)
from metadid_core.wording.printing import listed

# Up to this many studies, each matters enough, and a fit is quick enough, to refit them all.
ALWAYS_REFIT = 30


@dataclass(frozen=True, eq=False)
class Influence(Finding):
    live: Summary  # the live fit of all the studies
    without: list[Trial]  # named after the study left out: those that cannot be, then the most influential
    refitted: int

    @cached_property
    def full(self) -> Summary:
        return Summary.of(self.fit.posterior.draws, self.fit.settings.interval)

    @cached_property
    def trials(self) -> list[Trial]:
        """Moved as far as the live fit lies from the fit itself, so that no shift is a difference between engines."""
        return [
            replace(trial, result=trial.result.rebased(self.live, self.full))
            if isinstance(trial.result, Summary)
            else trial
            for trial in self.without
        ]

    def sentences(self) -> tuple[str, ...]:
        decisive = [f"“{trial.label}”" for trial in dissenters(self.fit, self.trials)]
        which = "" if len(decisive) == 1 else "any one of "
        return (
            tally(
                self.fit, self.trials, "analysis that leaves out a study", "analyses that leave out one study"
            ),
            f"That changes without {which}{listed(decisive)}." if decisive else "",
            self._strongest(),
            other_units_sentence(self.fit, self.trials),
            unfitted_sentence(self.trials),
        )

    def leading(self, count: int) -> list[Trial]:
        """The first `count` trials, with those that change the verdict taking precedence."""
        kept = set(list(dict.fromkeys([*dissenters(self.fit, self.trials), *self.trials]))[:count])
        return [trial for trial in self.trials if trial in kept]

    def rows(self, count: int) -> list[Trial]:
        """For a chart: all the studies, then the leading trials."""
        shown = (replace(trial, label=f"Without {trial.label}") for trial in self.leading(count))
        return [Trial(f"All {len(self.trials):,} studies", {}, self.full), *shown]

    def table(self) -> pd.DataFrame:
        """With the changes as numbers, so that they can be sorted."""
        table, factor = trial_table(self.fit, self.trials, "Study left out"), self.fit.units.factor
        full = _measures(self.full)
        changes = pd.DataFrame(
            [_measures(trial.result) if isinstance(trial.result, Summary) else {} for trial in self.trials],
            columns=list(full),
            dtype=float,
        )
        return table.join(factor * (changes - pd.Series(full)))

    def _strongest(self) -> str:
        before = number(self.fit, self.full.effect.value)
        after = {trial.label: number(self.fit, trial.effect.value) for trial in self.trials if trial.effect}
        if not after:
            return ""
        name, value = next(iter(after.items()))
        if value != before:
            return f"“{name}” has the most influence: without it {before} becomes {value}."
        barely = "" if set(after.values()) == {before} else " by more than rounding"
        return f"No study moves the estimate from {before}{barely}."


def leave_one_out(fit: Fit, progress: Progress | None = None) -> Influence:
    """Reweights the live fit where that can be trusted, else refits. Raises `FitError` if there is none."""
    analysis, level, live = essentials(fit.analysis), fit.settings.interval, live_fit(fit.analysis)
    full, reweighted = Summary.of(live.posterior.draws, level), _reweighted(analysis, level)
    studies, trials = live.model.studies, []
    reweighter = Reweighter.of(live) if len(studies) > max(ALWAYS_REFIT, len(reweighted)) else None
    structural = shapes_the_model(live)
    for index in tracked(range(len(studies)), progress):
        if reweighter and index not in reweighted:
            reweighted[index] = None if structural[index] else reweighter.without(index, level)
        changes = leaving_out(analysis, [studies[index].id])
        trials.append(
            Trial(studies[index].id, changes, reweighted.get(index) or refit(fit.analysis, changes))
        )
    trials.sort(key=lambda t: -abs(t.effect.value - full.effect.value) if t.effect else -float("inf"))
    return Influence(fit, full, trials, len(studies) - sum(map(bool, reweighted.values())))


def rows_caption(fit: Fit, count: int) -> str:
    """For a chart of `Influence.rows(count)`."""
    caption = "Each row is the pooled effect without that study, from the most influential down."
    if len(fit.model.studies) <= count:
        return caption
    return f"{caption} Only {count} are drawn, and those that change the verdict are chosen first."


@memo(16)
def _reweighted(analysis: Analysis, level: float) -> dict[int, Summary | None]:
    """Filled study by study, so that interrupted work resumes. None marks a study to refit."""
    return {}


def _measures(summary: Summary) -> dict[str, float]:
    return {
        "Change in estimate": summary.effect.value,
        "Change in interval width": summary.effect.upper - summary.effect.lower,
        "Change in spread": summary.spread.value,
    }
