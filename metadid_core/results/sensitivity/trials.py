"""An analysis tried another way, and how a set of them is told in words and as a table."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import pandas as pd

from metadid_core.model.estimate import Estimate
from metadid_core.results.fit import Fit
from metadid_core.results.sensitivity.conclusion import Conclusion, claim
from metadid_core.results.sensitivity.refit import Changes, NotFitted, Result, Summary
from metadid_core.wording.printing import range_beside

OWN = "Your analysis"
HOLDS, FAILS, NOT_FITTED = "Holds", "Does not hold", "Cannot be fitted"


@dataclass(frozen=True, eq=False)
class Trial:
    label: str
    changes: Changes  # to the fit's own settings
    result: Result

    @property
    def effect(self) -> Estimate | None:
        return self.result.effect if isinstance(self.result, Summary) else None

    def status(self, conclusion: Conclusion) -> str:
        if not self.effect:
            return NOT_FITTED
        return HOLDS if conclusion.holds(self.effect) else FAILS


@dataclass(frozen=True, eq=False)
class Finding(ABC):
    """Trials of a fit, judged only when asked: put a reworded fit in its place and nothing is refitted."""

    fit: Fit

    @abstractmethod
    def sentences(self) -> tuple[str, ...]:
        """The answer, then what explains it. One that does not apply is empty."""

    @property
    def verdict(self) -> str:
        return " ".join(filter(None, self.sentences()))


def own_trial(fit: Fit) -> Trial:
    return Trial(OWN, {}, Summary.of(fit.posterior.draws, fit.settings.interval))


def fitted(trials: Iterable[Trial]) -> list[Trial]:
    return [trial for trial in trials if trial.effect]


def dissenters(fit: Fit, trials: Iterable[Trial]) -> list[Trial]:
    """The trials that disagree with the fit on whether the conclusion holds."""
    conclusion = Conclusion.of(fit)
    own = own_trial(fit).status(conclusion)
    return [trial for trial in fitted(trials) if trial.status(conclusion) != own]


def tally(fit: Fit, trials: Sequence[Trial], one: str, many: str) -> str:
    """The opening sentence of a verdict: whether the conclusion holds, and in how many of the trials."""
    total, against = len(fitted(trials)), len(dissenters(fit, trials))
    subject = f"The conclusion that {claim(fit)}"
    every = {1: f"the one {one}", 2: f"both {many}"}.get(total, f"all {total:,} {many}")
    some = f"{against:,} of {total:,} {many}" if total > 1 else every
    if Conclusion.of(fit).holds(fit.estimate()):
        rest = f", but not in {some}" if against else f" and in {every}" if total else ""
        return f"{subject} holds in your analysis{rest}."
    rest = f", but does in {some}" if against else f", and fails in {every} too" if total else ""
    return f"{subject} does not hold in your analysis{rest}."


def number(fit: Fit, value: float) -> str:
    """Rounded as the fit's own estimate is, so that all the trials can be compared digit by digit."""
    return fit.units.number(value, _width(fit))


def interval(fit: Fit, effect: Estimate) -> str:
    return range_beside(effect, _boundary(fit), replace(fit.units, precision=_width(fit)))


def range_sentence(fit: Fit, trials: Iterable[Trial]) -> str:
    values = [trial.effect.value for trial in trials if trial.effect]
    if len(values) < 2:
        return ""
    low, high = number(fit, min(values)), number(fit, max(values))
    span = f"stays at {low}" if low == high else f"runs from {low} to {high}"
    return f"The estimate {span} {fit.units.name.removeprefix('% ')}."


def other_units_sentence(fit: Fit, trials: Iterable[Trial]) -> str:
    """Without the studies that have a baseline, an effect is a share of something else."""
    bases = [t.result.base for t in trials if isinstance(t.result, Summary) and t.result.base]
    names = [name for base in bases if (name := replace(fit.units, base=base).name) != fit.units.name]
    return (
        f"In {len(names):,} of these fits the unit is {' or '.join(dict.fromkeys(names))}." if names else ""
    )


def unfitted_sentence(trials: Sequence[Trial]) -> str:
    if not (count := len(trials) - len(fitted(trials))):
        return ""
    if count == len(trials):
        return "Nothing else can be fitted, so that is untested."
    return f"A further {count:,} cannot be fitted, and {'is' if count == 1 else 'are'} not counted."


def trial_table(fit: Fit, trials: Sequence[Trial], heading: str) -> pd.DataFrame:
    """A row of text for each trial, under `heading` and the usual columns."""
    units, conclusion = fit.units, Conclusion.of(fit)

    def cells(trial: Trial) -> list[str]:
        if isinstance(result := trial.result, NotFitted):
            return [trial.label, "", "", "", f"{NOT_FITTED}. {result.reason}"]
        numbers = [
            number(fit, result.effect.value),
            interval(fit, result.effect),
            number(fit, result.spread.value),
        ]
        return [trial.label, *numbers, trial.status(conclusion)]

    columns = [heading, units.axis(), units.level_name, "Spread between studies", "Conclusion"]
    return pd.DataFrame([cells(trial) for trial in trials], columns=columns)


@lru_cache(maxsize=4)  # a table asks for these two in every cell
def _boundary(fit: Fit) -> float:
    return Conclusion.of(fit).boundary


@lru_cache(maxsize=4)
def _width(fit: Fit) -> float:
    own = fit.estimate()
    return own.upper - own.lower
