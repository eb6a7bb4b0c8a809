"""The alternatives crossed with each other: a specification curve."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, product
from statistics import fmean

import numpy as np
import pandas as pd

from metadid_core.results.fit import Fit
from metadid_core.results.sensitivity.alternatives import (
    Alternative,
    all_matter,
    alternatives,
    combined,
    turns_naive,
)
from metadid_core.results.sensitivity.conclusion import Conclusion
from metadid_core.results.sensitivity.overview import naive_trial
from metadid_core.results.sensitivity.refit import Progress, refit, tracked
from metadid_core.results.sensitivity.trials import (
    HOLDS,
    Finding,
    Trial,
    dissenters,
    fitted,
    listed,
    own_trial,
    range_sentence,
    tally,
    trial_table,
    unfitted_sentence,
)

MOST_COMBINATIONS = 240
# The verdict names the alternatives that move the share of combinations in which the conclusion holds,
# by at least this part of what the strongest does.
NOTABLE = 0.5
Combination = tuple[Alternative, ...]


@dataclass(frozen=True, eq=False)
class SpecificationCurve(Finding):
    options: list[Alternative]
    combinations: dict[Trial, Combination]
    sampled: bool  # whether there were too many to fit them all
    naive: Trial | None

    @property
    def ranked(self) -> list[Trial]:
        """The fit itself and every combination that could be fitted, from the lowest estimate up."""
        trials = [own_trial(self.fit), *self.combinations]
        values = {trial: trial.effect.value for trial in trials if trial.effect}
        return sorted(values, key=values.__getitem__)

    def sentences(self) -> tuple[str, ...]:
        trials = list(self.combinations)
        noun = "combinations drawn at random" if self.sampled else "combinations"
        return (
            tally(self.fit, trials, "combination", noun),
            self._dependence() if dissenters(self.fit, trials) else "",
            range_sentence(self.fit, trials),
            unfitted_sentence(trials),
        )

    def table(self) -> pd.DataFrame:
        unfitted = [trial for trial in self.combinations if not trial.effect]
        return trial_table(self.fit, [*self.ranked, *unfitted], "Analysis")

    def _dependence(self) -> str:
        """Each alternative's share of support, against that of the fit's own choice on the same topic."""
        conclusion, shares = Conclusion.of(self.fit), {}
        holds = {self.combinations.get(t, ()): t.status(conclusion) == HOLDS for t in self.ranked}
        for option in self.options:
            taken = [held for chosen, held in holds.items() if option in chosen]
            kept = [held for chosen, held in holds.items() if all(o.topic != option.topic for o in chosen)]
            shares[option] = fmean(taken), fmean(kept)
        gaps = {option: abs(taken - kept) for option, (taken, kept) in shares.items()}
        ordered = sorted(gaps, key=gaps.__getitem__, reverse=True)
        topics = list(dict.fromkeys(o.topic for o in ordered if gaps[o] >= NOTABLE * gaps[ordered[0]]))
        taken_share, kept_share = shares[ordered[0]]
        return (
            f"It depends most on {listed(topics[:3])}: with “{ordered[0].label}” it holds in "
            f"{taken_share:.0%} of combinations, and with your own choice in {kept_share:.0%}."
        )


def specification_curve(fit: Fit, progress: Progress | None = None) -> SpecificationCurve:
    options = alternatives(fit)
    chosen = list(islice(_combinations(fit, options), MOST_COMBINATIONS + 1))
    trials = {}
    for combination in tracked(chosen[:MOST_COMBINATIONS], progress):
        label, changes = "; ".join(option.label for option in combination), combined(combination)
        trials[Trial(label, changes, refit(fit.analysis, changes))] = combination
    used = [option for option in options if any(option in trials[trial] for trial in fitted(trials))]
    return SpecificationCurve(fit, used, trials, len(chosen) > MOST_COMBINATIONS, naive_trial(fit))


def _combinations(fit: Fit, options: Sequence[Alternative]) -> Iterator[Combination]:
    """At most one alternative from each topic, in random order, without repeats or the naive model."""
    topics: dict[str, list[Alternative | None]] = defaultdict(lambda: [None])
    for option in options:
        topics[option.topic].append(option)
    grid = [tuple(filter(None, choices)) for choices in product(*topics.values())][1:]
    for index in np.random.default_rng(fit.settings.seed).permutation(len(grid)):
        if all_matter(fit.analysis, grid[index]) and not turns_naive(fit.analysis, combined(grid[index])):
            yield grid[index]
