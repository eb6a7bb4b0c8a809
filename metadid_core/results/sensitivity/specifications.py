"""The alternatives crossed with each other: a specification curve."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from math import comb, prod

import numpy as np
import pandas as pd

from metadid_core.results.fit import Fit
from metadid_core.results.sensitivity.overview import (
    Alternative,
    all_matter,
    alternatives,
    becomes_naive,
    combined,
    naive_refit,
)
from metadid_core.results.sensitivity.refits import (
    Conclusion,
    Progress,
    Refit,
    SensitivityResult,
    fit_with_changes,
    fitted,
    main_analysis,
    refit_table,
    tally,
    with_progress,
)
from metadid_core.wording import verdicts
from metadid_core.wording.claim import ANALYSIS, HOLDS

MOST_COMBINATIONS = 240
Combination = tuple[Alternative, ...]
#: Which of each topic's choices is taken; 0 is the analysis's own.
Places = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class SpecificationCurve(SensitivityResult):
    """The results of fitting combinations of alternatives."""

    options: list[Alternative]
    combinations: dict[Refit, Combination]
    sampled: bool  # whether there were too many to fit them all
    naive: Refit | None

    @property
    def ranked(self) -> list[Refit]:
        """The fit itself and every combination that could be fitted, from the lowest estimate up."""
        refits = [main_analysis(self.fit), *self.combinations]
        values = {refit: refit.effect.value for refit in refits if refit.effect}
        return sorted(values, key=values.__getitem__)

    def sentences(self) -> verdicts.Sentences:
        return verdicts.combinations(tally(self.fit, list(self.combinations)), self.sampled, self.flips())

    def table(self) -> pd.DataFrame:
        """Return a table of the combinations in order of estimate, followed by those that failed."""
        unfitted = [refit for refit in self.combinations if not refit.effect]
        return refit_table(self.fit, [*self.ranked, *unfitted], ANALYSIS)

    def flips(self) -> dict[str, tuple[int, int]]:
        """Count, for each topic, the pairs of combinations that differ only in it: (disagreeing, all).

        Comparing such pairs keeps a topic from being credited with the influence of other choices.
        """
        conclusion, found = Conclusion.of(self.fit), {}
        holds = {self.combinations.get(t, ()): t.status(conclusion) == HOLDS for t in self.ranked}
        for topic in dict.fromkeys(option.topic for option in self.options):
            alike: dict[Combination, Counter[bool]] = defaultdict(Counter)
            for chosen, held in holds.items():
                alike[tuple(option for option in chosen if option.topic != topic)][held] += 1
            if pairs := sum(comb(count.total(), 2) for count in alike.values()):
                found[topic] = sum(count[True] * count[False] for count in alike.values()), pairs
        return found


def specification_curve(fit: Fit, progress: Progress | None = None) -> SpecificationCurve:
    """Fit combinations of the overview's alternatives, sampling them if there are over 240.

    Parameters
    ----------
    fit : Fit
        The main analysis.
    progress : callable, optional
        Called with the number of fits done and their total. It cancels the work if it raises.

    Returns
    -------
    SpecificationCurve
        Its `verdict` gives the answer in words, and its `table()` every estimate.
    """
    options = alternatives(fit)
    chosen = list(islice(_combinations(fit, options), MOST_COMBINATIONS + 1))
    refits = {}
    for combination in with_progress(chosen[:MOST_COMBINATIONS], progress):
        label, changes = "; ".join(option.label for option in combination), combined(combination)
        refits[Refit(label, changes, fit_with_changes(fit.analysis, changes))] = combination
    used = [option for option in options if any(option in refits[refit] for refit in fitted(refits))]
    return SpecificationCurve(fit, used, refits, len(chosen) > MOST_COMBINATIONS, naive_refit(fit))


def _combinations(fit: Fit, options: Sequence[Alternative]) -> Iterator[Combination]:
    """Yield each distinct combination with at most one alternative per topic, except naive models.

    The order follows random walks that change one topic at a time. However early the list is cut, each
    topic then has pairs that differ in it alone, which independent draws from a large grid would not give.
    """
    by_topic: dict[str, list[Alternative | None]] = defaultdict(lambda: [None])
    for option in options:
        by_topic[option.topic].append(option)
    topics, rng = list(by_topic.values()), np.random.default_rng(fit.settings.seed)
    sizes = [len(choices) for choices in topics]
    tried = {(0,) * len(topics)}

    def chosen(places: Places) -> Combination:
        return tuple(filter(None, (choices[i] for choices, i in zip(topics, places, strict=True))))

    def is_new(places: Places) -> bool:
        if places in tried:
            return False
        tried.add(places)
        own = chosen(places)
        return all_matter(fit.analysis, own) and not becomes_naive(fit.analysis, combined(own))

    def steps(topic: int, bases: Sequence[Places]) -> Iterator[Places]:
        for base in reversed(bases):  # where the topic is idle in the last, an earlier one will do
            for place in rng.permutation(sizes[topic]).tolist():
                yield (*base[:topic], place, *base[topic + 1 :])

    walked: list[Places] = []
    for start in rng.permutation(prod(sizes)):
        if is_new(places := tuple(map(int, np.unravel_index(start, sizes)))):
            walked.append(places)
            yield chosen(places)
            for topic in rng.permutation(len(topics)).tolist():
                if step := next(filter(is_new, steps(topic, walked)), None):
                    walked.append(step)
                    yield chosen(step)
