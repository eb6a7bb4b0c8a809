"""An analysis tried another way, and how a set of them is told in words and as a table."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import pandas as pd

from metadid_core.results.estimate import Estimate
from metadid_core.results.fit import Fit
from metadid_core.results.sensitivity.conclusion import Conclusion, claim
from metadid_core.results.sensitivity.refit import Changes, NotFitted, Result, Summary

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


def own_trial(fit: Fit) -> Trial:
    return Trial(OWN, {}, Summary.of(fit.posterior.draws, fit.settings.interval))


def fitted(trials: Iterable[Trial]) -> list[Trial]:
    return [trial for trial in trials if trial.effect]


def dissenters(fit: Fit, trials: Iterable[Trial]) -> list[Trial]:
    """The trials that disagree with the fit on whether the conclusion holds."""
    conclusion = Conclusion.of(fit)
    own = own_trial(fit).status(conclusion)
    return [trial for trial in fitted(trials) if trial.status(conclusion) != own]


def tally(fit: Fit, trials: Sequence[Trial], noun: str) -> str:
    """The opening sentence of a verdict: whether the conclusion holds, and in how many of the trials."""
    total, against = len(fitted(trials)), len(dissenters(fit, trials))
    subject = f"The conclusion that {claim(fit)}"
    every = f"all {total:,} {noun}" if total > 1 else f"the only one of the {noun} that can be fitted"
    some = f"{against:,} of {total:,} {noun}"
    if Conclusion.of(fit).holds(fit.estimate()):
        rest = f", but not in {some}" if against else f" and in {every}" if total else ""
        return f"{subject} holds in your analysis{rest}."
    rest = f", but does in {some}" if against else f", and fails in {every} too" if total else ""
    return f"{subject} does not hold in your analysis{rest}."


def range_sentence(fit: Fit, trials: Iterable[Trial]) -> str:
    values = [trial.effect.value for trial in trials if trial.effect]
    if len(values) < 2:
        return ""
    own, units = fit.estimate(), fit.units
    width = own.upper - own.lower
    low, high = units.number(min(values), width), units.number(max(values), width)
    if low == high:
        return f"The estimate stays at {units.amount(values[0], width)}."
    return f"The estimate runs from {low} to {units.amount(max(values), width)}."


def unfitted_sentence(trials: Iterable[Trial]) -> str:
    count = sum(not trial.effect for trial in trials)
    return (
        f"{count:,} more cannot be fitted, and {'is' if count == 1 else 'are'} not counted." if count else ""
    )


def listed(names: Sequence[str], most: int = 4) -> str:
    """As in "a, b and c", or "a, b, c, d and 7 more"."""
    *first, last = [*names[:most], f"{len(names) - most:,} more"] if len(names) > most + 1 else names
    return f"{', '.join(first)} and {last}" if first else last


def paragraph(*sentences: str) -> str:
    return " ".join(filter(None, sentences))


def trial_table(fit: Fit, trials: Sequence[Trial], heading: str) -> pd.DataFrame:
    """A row of text for each trial, under `heading` and the usual columns."""
    units, conclusion = fit.units, Conclusion.of(fit)

    def cells(trial: Trial) -> list[str]:
        if isinstance(result := trial.result, NotFitted):
            return [trial.label, "", "", "", f"{NOT_FITTED}. {result.reason}"]
        numbers = [units.center(result.effect), units.range(result.effect), units.center(result.spread)]
        return [trial.label, *numbers, trial.status(conclusion)]

    columns = [heading, units.axis(), units.level_name, "Spread between studies", "Conclusion"]
    return pd.DataFrame([cells(trial) for trial in trials], columns=columns)
