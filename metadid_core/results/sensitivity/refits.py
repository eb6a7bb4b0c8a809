"""What all sensitivity analyses share: the conclusion to test, cached refits, and their counts and tables."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from functools import lru_cache
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from metadid_core import hooks
from metadid_core.engines import live
from metadid_core.engines.memo import memo
from metadid_core.engines.posterior import FitError, Posterior
from metadid_core.model.analysis import Analysis
from metadid_core.model.estimates import Estimate, estimate
from metadid_core.model.model import build_model
from metadid_core.results.fit import Fit, cache_key
from metadid_core.studies.checks import check
from metadid_core.studies.display import Base
from metadid_core.studies.problems import DataError
from metadid_core.studies.study import Direction
from metadid_core.wording.claim import (
    FAILS,
    HOLDS,
    NOT_COUNTED,
    NOT_FITTED,
    OWN,
    Claim,
    fitted_row,
    table,
    unfitted_row,
)
from metadid_core.wording.notes import UNRELIABLE
from metadid_core.wording.verdicts import Sentences, Tally

T = TypeVar("T")
Changes = Mapping[str, Any]
#: Told the steps done and their total. It may raise to cancel the work.
Progress = Callable[[int, int], object]


@dataclass(frozen=True)
class FitSummary:
    """The pooled effect and the heterogeneity (`spread`) of one fit."""

    effect: Estimate
    spread: Estimate
    base: Base | None = None  # what the effect is a share of; None for that of the analysis

    @classmethod
    def of(cls, posterior: Posterior, level: float) -> "FitSummary":
        """Summarise a posterior with intervals of this level."""
        return cls(estimate(posterior.pooled.merged, level), estimate(posterior.heterogeneity, level))

    def rebased(self, old: "FitSummary", new: "FitSummary") -> "FitSummary":
        """Apply this summary's difference from `old` to `new`. Heterogeneity is scaled, so it stays positive."""
        effect = np.add(astuple(self.effect), np.subtract(astuple(new.effect), astuple(old.effect)))
        spread = np.multiply(astuple(self.spread), np.divide(astuple(new.spread), astuple(old.spread)))
        return replace(self, effect=Estimate(*effect.tolist()), spread=Estimate(*spread.tolist()))


@dataclass(frozen=True)
class NotFitted:
    """The reason why an analysis could not be fitted."""

    reason: str

    @classmethod
    def of(cls, error: DataError | FitError) -> "NotFitted":
        """Take the reason from an error, using the first problem if there are several."""
        if isinstance(error, FitError):
            return cls(UNRELIABLE)
        first = error.problems[0]
        return cls(f"{first.study}: {first.cause}" if first.study else first.cause)


Result = FitSummary | NotFitted


def fit_with_changes(analysis: Analysis, changes: Changes) -> Result:
    """Fit the analysis with these settings changed, using the live engine, and summarise the result."""
    hooks.between_steps()
    return _refit(cache_key(analysis.with_settings(**changes)), analysis.settings.interval)


def with_progress(steps: Sequence[T], progress: Progress | None) -> Iterator[T]:
    """Yield each step, first reporting to `progress` how many are done."""
    for done, step in enumerate(steps):
        if progress:
            progress(done, len(steps))
        yield step


def leaving_out(analysis: Analysis, names: Sequence[str]) -> Changes:
    """Return the settings that exclude these rows and drop any covariate that is then constant."""
    exclude = (*analysis.settings.exclude, *names)
    changes, gone = {"exclude": exclude}, set(exclude)

    def differs(column: str) -> bool:
        values = (study.extras[column] for study in check(analysis.data).studies if study.id not in gone)
        return any(a != b for a, b in pairwise(values))

    for setting, chosen in analysis.settings.chosen_columns.items():
        if (kept := tuple(filter(differs, chosen))) != chosen:
            changes[setting] = kept
    return changes


@memo(4096)
def _refit(analysis: Analysis, level: float) -> Result:
    try:
        model = build_model(analysis)
        return replace(FitSummary.of(live.sample_posterior(model), level), base=model.base)
    except (DataError, FitError) as error:
        return NotFitted.of(error)


@dataclass(frozen=True)
class Conclusion:
    """The claim that the pooled effect exceeds `threshold` in the given direction."""

    direction: Direction
    threshold: float

    @classmethod
    def of(cls, fit: Fit) -> "Conclusion":
        """Return the conclusion that the fit's settings state."""
        return cls(fit.claimed_direction, fit.settings.threshold)

    @property
    def sign(self) -> float:
        """1 if the claimed effect is an increase, and -1 if it is a decrease."""
        return 1.0 if self.direction == "higher" else -1.0

    @property
    def boundary(self) -> float:
        """The threshold, signed in the direction of the conclusion."""
        return self.sign * self.threshold

    def margin(self, effect: Estimate) -> float:
        """Return the distance by which the whole interval passes the threshold; negative if it does not."""
        return min(self.sign * effect.lower, self.sign * effect.upper) - self.threshold

    def holds(self, effect: Estimate) -> bool:
        """Return whether the whole interval lies beyond the threshold."""
        return self.margin(effect) > 0


@lru_cache(maxsize=4)  # a chart asks for it in every row
def claim(fit: Fit) -> Claim:
    """Return the fit's conclusion as a `Claim`, which puts it and its numbers into words."""
    conclusion, own = Conclusion.of(fit), fit.estimate()
    return Claim(
        conclusion.direction,
        conclusion.boundary,
        conclusion.holds(own),
        fit.settings.outcome,
        fit.mixed_directions,
        replace(fit.units, precision=own.upper - own.lower),
    )


@dataclass(frozen=True, eq=False)
class Refit:
    """One labelled refit: the settings that were changed, and the result."""

    label: str
    changes: Changes  # to the fit's own settings
    result: Result

    @property
    def effect(self) -> Estimate | None:
        """The pooled effect, or None if the refit failed."""
        return self.result.effect if isinstance(self.result, FitSummary) else None

    def status(self, conclusion: Conclusion) -> str:
        """Return the label that says whether the conclusion holds, does not hold or could not be tested."""
        if not self.effect:
            return NOT_FITTED
        return HOLDS if conclusion.holds(self.effect) else FAILS


@dataclass(frozen=True, eq=False)
class SensitivityResult(ABC):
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


def main_analysis(fit: Fit) -> Refit:
    """Return the main analysis in the form of a refit with no changes."""
    return Refit(OWN, {}, FitSummary.of(fit.posterior, fit.settings.interval))


def fitted(refits: Iterable[Refit]) -> list[Refit]:
    """Return the refits that succeeded."""
    return [refit for refit in refits if refit.effect]


def disagreeing(fit: Fit, refits: Iterable[Refit]) -> list[Refit]:
    """Return the refits that disagree with the main analysis on whether the conclusion holds."""
    conclusion = Conclusion.of(fit)
    own = main_analysis(fit).status(conclusion)
    return [refit for refit in fitted(refits) if refit.status(conclusion) != own]


def tally(fit: Fit, refits: Sequence[Refit]) -> Tally:
    """Collect the estimates, disagreements and failures of some refits, for use in a verdict."""
    return Tally(
        claim(fit),
        own=fit.estimate().value,
        estimates=[(refit.label, refit.effect.value) for refit in refits if refit.effect],
        disagreeing=[refit.label for refit in disagreeing(fit, refits)],
        unfitted=len(refits) - len(fitted(refits)),
        bases=[t.result.base for t in refits if isinstance(t.result, FitSummary) and t.result.base],
    )


def refit_table(
    fit: Fit, refits: Sequence[Refit], heading: str, contrasts: Sequence[Refit] = ()
) -> pd.DataFrame:
    """Tabulate refits under `heading`. Those among `contrasts` are marked as not counted."""
    conclusion = Conclusion.of(fit)

    def row(refit: Refit) -> list[str]:
        if isinstance(result := refit.result, NotFitted):
            return unfitted_row(refit.label, result.reason)
        status = NOT_COUNTED if refit in contrasts else refit.status(conclusion)
        return fitted_row(claim(fit), refit.label, result.effect, result.spread, status)

    return table(heading, map(row, refits), fit.units)
