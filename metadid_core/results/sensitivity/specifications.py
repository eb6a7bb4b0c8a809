"""The alternatives crossed with each other: a specification curve."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from math import comb, prod

import numpy as np

from metadid_core.results.fit import Fit
from metadid_core.results.sensitivity import overview
from metadid_core.results.sensitivity.overview import Alternative, combined
from metadid_core.results.sensitivity.refits import Progress, Refit, SensitivityResult, Sentences
from metadid_core.wording import HOLDS, joined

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
        values = {refit: refit.effect.value for refit in (self.main, *self.combinations) if refit.effect}
        return sorted(values, key=values.__getitem__)

    @property
    def refits(self) -> list[Refit]:
        """The combinations in order of estimate, followed by those that failed."""
        return [*self.ranked, *(refit for refit in self.combinations if not refit.effect)]

    def sentences(self) -> Sentences:
        answer = self._answer("combination", "combinations" + " drawn at random" * self.sampled)
        return answer, self._dependence() if self.disagreeing else "", self._range(), *self._exceptions()

    def _dependence(self) -> str:
        """Return a sentence naming the choices that change the conclusion most and least often."""
        flips = self.flips()
        shares = {topic: flipped / pairs for topic, (flipped, pairs) in flips.items()}
        if not any(shares.values()):
            return "In the combinations tried, changing just one choice never changes the conclusion."
        most, least = max(shares, key=shares.__getitem__), min(shares, key=shares.__getitem__)
        counts = {topic: f"{flipped:,} of {pairs:,} pairs" for topic, (flipped, pairs) in flips.items()}
        tied = [topic for topic in shares if shares[topic] == shares[most]]
        depends = joined([f"{topic} ({counts[topic]})" for topic in tied], most=len(tied))
        rest = "" if least in tied else f", and least often if it concerns {least} ({counts[least]})"
        return f"Two combinations that differ in just one choice disagree most often if it concerns {depends}{rest}."

    def flips(self) -> dict[str, tuple[int, int]]:
        """Count, for each topic, the pairs of combinations that differ only in it: (disagreeing, all).

        Comparing such pairs keeps a topic from being credited with the influence of other choices.
        """
        found = {}
        holds = {self.combinations.get(t, ()): t.status(self.claim) == HOLDS for t in self.ranked}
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
    options = overview.alternatives(fit)
    chosen = list(islice(_combinations(fit, options), MOST_COMBINATIONS + 1))
    kept, sampled = chosen[:MOST_COMBINATIONS], len(chosen) > MOST_COMBINATIONS
    steps = (("; ".join(option.label for option in each), combined(each)) for each in kept)
    refits = dict(zip(Refit.each(fit, steps, progress), kept, strict=True))
    used = [option for option in options if any(refit.effect and option in refits[refit] for refit in refits)]
    return SpecificationCurve(fit, used, refits, sampled, overview.naive_refit(fit))


def _combinations(fit: Fit, options: Sequence[Alternative]) -> Iterator[Combination]:
    """Yield each distinct combination with at most one alternative per topic, except naive models.

    The order follows random walks that change one topic at a time. However early the list is cut, each
    topic then has pairs that differ in it alone, which independent draws from a large grid would not give.
    """
    by_topic: dict[str, list[Alternative | None]] = defaultdict(lambda: [None])
    for option in options:
        by_topic[option.topic].append(option)
    topics, rng = list(by_topic.values()), np.random.default_rng(fit.settings.seed)
    sizes, analysis = [len(choices) for choices in topics], fit.analysis
    tried = {(0,) * len(topics)}

    def chosen(places: Places) -> Combination:
        """Return the alternatives at these indices, omitting topics that stay as in the main analysis."""
        return tuple(filter(None, (choices[i] for choices, i in zip(topics, places, strict=True))))

    def is_new(places: Places) -> bool:
        """Mark a combination as tried, and return whether it is new, has no idle choice and is not naive."""
        if places in tried:
            return False
        tried.add(places)
        own = chosen(places)
        return overview.all_matter(analysis, own) and not overview.becomes_naive(analysis, combined(own))

    def steps(topic: int, bases: Sequence[Places]) -> Iterator[Places]:
        """Yield each base combination, last first, with every choice for this topic in random order."""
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
