"""What all sensitivity analyses share: labelled refits, and the counts and tables made from them."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import pandas as pd

from metadid_core.model.estimate import Estimate
from metadid_core.results.fit import Fit
from metadid_core.results.sensitivity.conclusion import Conclusion, claim
from metadid_core.results.sensitivity.refit import Changes, NotFitted, Result, Summary
from metadid_core.wording.trial_tables import (
    FAILS,
    HOLDS,
    NOT_COUNTED,
    NOT_FITTED,
    OWN,
    fitted_row,
    table,
    unfitted_row,
)
from metadid_core.wording.verdicts import Sentences, Tally


@dataclass(frozen=True, eq=False)
class Trial:
    """One labelled refit: the settings that were changed, and the result."""

    label: str
    changes: Changes  # to the fit's own settings
    result: Result

    @property
    def effect(self) -> Estimate | None:
        """The pooled effect, or None if the refit failed."""
        return self.result.effect if isinstance(self.result, Summary) else None

    def status(self, conclusion: Conclusion) -> str:
        """Return the label that says whether the conclusion holds, does not hold or could not be tested."""
        if not self.effect:
            return NOT_FITTED
        return HOLDS if conclusion.holds(self.effect) else FAILS


@dataclass(frozen=True, eq=False)
class Finding(ABC):
    """The result of a sensitivity analysis of `fit`.

    The conclusion is evaluated on demand, so changing the threshold or the wording needs no new fits.
    """

    fit: Fit

    @abstractmethod
    def sentences(self) -> Sentences:
        """Return the answer, followed by the sentences that explain it. Those that do not apply are empty."""

    @property
    def verdict(self) -> str:
        """The answer and its explanation as one paragraph."""
        return " ".join(filter(None, self.sentences()))


def own_trial(fit: Fit) -> Trial:
    """Return the main analysis in the form of a refit with no changes."""
    return Trial(OWN, {}, Summary.of(fit.posterior, fit.settings.interval))


def fitted(trials: Iterable[Trial]) -> list[Trial]:
    """Return the refits that succeeded."""
    return [trial for trial in trials if trial.effect]


def dissenters(fit: Fit, trials: Iterable[Trial]) -> list[Trial]:
    """Return the refits that disagree with the main analysis on whether the conclusion holds."""
    conclusion = Conclusion.of(fit)
    own = own_trial(fit).status(conclusion)
    return [trial for trial in fitted(trials) if trial.status(conclusion) != own]


def tally(fit: Fit, trials: Sequence[Trial]) -> Tally:
    """Collect the estimates, disagreements and failures of some refits, for use in a verdict."""
    return Tally(
        claim(fit),
        own=fit.estimate().value,
        estimates=[(trial.label, trial.effect.value) for trial in trials if trial.effect],
        dissenters=[trial.label for trial in dissenters(fit, trials)],
        unfitted=len(trials) - len(fitted(trials)),
        bases=[t.result.base for t in trials if isinstance(t.result, Summary) and t.result.base],
    )


def trial_table(
    fit: Fit, trials: Sequence[Trial], heading: str, contrasts: Sequence[Trial] = ()
) -> pd.DataFrame:
    """Tabulate refits under `heading`. Those among `contrasts` are marked as not counted."""
    conclusion = Conclusion.of(fit)

    def row(trial: Trial) -> list[str]:
        if isinstance(result := trial.result, NotFitted):
            return unfitted_row(trial.label, result.reason)
        status = NOT_COUNTED if trial in contrasts else trial.status(conclusion)
        return fitted_row(claim(fit), trial.label, result.effect, result.spread, status)

    return table(heading, map(row, trials), fit.units)
