"""What all sensitivity analyses share: the conclusion to test, cached refits, and their counts and tables."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Any, ClassVar, TypeVar

import numpy as np
import pandas as pd

from metadid_core import hooks
from metadid_core.engines import FitError, Posterior, live, memo, prepared_model
from metadid_core.model import Analysis, Estimate, estimate
from metadid_core.results.fit import Fit, cache_key
from metadid_core.studies import Base, DataError, check
from metadid_core.wording import FAILS, HOLDS, NOT_COUNTED, NOT_FITTED, OWN, UNRELIABLE, Claim, joined

T = TypeVar("T")
Changes = Mapping[str, Any]
#: The answer, then the sentences that explain it. Those that do not apply are empty.
Sentences = tuple[str, ...]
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
        """Return whether the covariate varies among the remaining rows."""
        values = (study.extras[column] for study in check(analysis.data).studies if study.id not in gone)
        return any(a != b for a, b in pairwise(values))

    for setting, chosen in analysis.settings.chosen_columns.items():
        if (kept := tuple(filter(differs, chosen))) != chosen:
            changes[setting] = kept
    return changes


@memo(4096)
def _refit(analysis: Analysis, level: float) -> Result:
    """Fit the analysis with the live engine, and return its summary or the reason why it failed."""
    try:
        model = prepared_model(analysis)
        return replace(FitSummary.of(live.sample_posterior(model), level), base=model.base)
    except (DataError, FitError) as error:
        return NotFitted.of(error)


@lru_cache(maxsize=4)  # a chart asks for it in every row
def claim(fit: Fit) -> Claim:
    """Return the conclusion that the fit's settings state."""
    own = fit.estimate()
    units = replace(fit.units, precision=own.upper - own.lower)
    return Claim(fit.claimed_direction, fit.boundary, own, fit.settings.outcome, fit.mixed_directions, units)


@dataclass(frozen=True, eq=False)
class Refit:
    """One labelled refit: the settings that were changed, and the result."""

    label: str
    changes: Changes  # to the fit's own settings
    result: Result

    @classmethod
    def of(cls, fit: Fit, label: str, changes: Changes) -> "Refit":
        """Refit the analysis with these settings changed."""
        return cls(label, changes, fit_with_changes(fit.analysis, changes))

    @classmethod
    def each(cls, fit: Fit, steps: Iterable[tuple[str, Changes]], progress: Progress | None) -> list["Refit"]:
        """Refit once for each pair of a label and a change of settings."""
        return [cls.of(fit, *step) for step in with_progress(list(steps), progress)]

    @property
    def effect(self) -> Estimate | None:
        """The pooled effect, or None if the refit failed."""
        return self.result.effect if isinstance(self.result, FitSummary) else None

    def status(self, conclusion: Claim) -> str:
        """Return the label that says whether the conclusion holds, does not hold or could not be tested."""
        if not self.effect:
            return NOT_FITTED
        return HOLDS if conclusion.holds_for(self.effect) else FAILS


def main_analysis(fit: Fit) -> Refit:
    """Return the main analysis in the form of a refit with no changes."""
    return Refit(OWN, {}, FitSummary.of(fit.posterior, fit.settings.interval))


def fitted(refits: Iterable[Refit]) -> list[Refit]:
    """Return the refits that succeeded."""
    return [refit for refit in refits if refit.effect]


def refit_table(
    fit: Fit, refits: Iterable[Refit], heading: str, contrasts: Sequence[Refit] = ()
) -> pd.DataFrame:
    """Tabulate refits under `heading`. Those among `contrasts` are marked as not counted."""
    claimed = claim(fit)

    def cells(refit: Refit) -> list[str]:
        """Format a refit's effect, interval, heterogeneity and status as table cells."""
        if isinstance(result := refit.result, NotFitted):
            return ["", "", "", f"{NOT_FITTED}. {result.reason}"]
        effect, spread = result.effect, claimed.spread(result.spread.value)
        status = NOT_COUNTED if refit in contrasts else refit.status(claimed)
        return [claimed.number(effect.value), claimed.interval(effect), spread, status]

    columns = [heading, fit.units.axis(), fit.units.level_name, fit.units.heterogeneity, "Conclusion"]
    return pd.DataFrame(([refit.label, *cells(refit)] for refit in refits), columns=columns)


@dataclass(frozen=True, eq=False)
class SensitivityResult(ABC):
    """The result of a sensitivity analysis of `fit`, with the sentences that all verdicts share.

    The conclusion is evaluated on demand, so changing the threshold or the wording needs no new fits.
    """

    fit: Fit
    heading: ClassVar[str] = "Analysis"  # of the table's first column

    @property
    @abstractmethod
    def refits(self) -> list[Refit]:
        """The rows of the chart and the table."""

    @property
    def contrasts(self) -> list[Refit]:
        """The rows that are shown for comparison but do not count for or against the conclusion."""
        return []

    @cached_property
    def counted(self) -> list[Refit]:
        """The refits that count for or against the conclusion."""
        return [refit for refit in self.refits if refit not in (self.main, *self.contrasts)]

    def table(self) -> pd.DataFrame:
        """Return a table with each row's estimate, interval, heterogeneity and conclusion."""
        return refit_table(self.fit, self.refits, self.heading, self.contrasts)

    @abstractmethod
    def sentences(self) -> Sentences:
        """Return the answer, followed by the sentences that explain it. Those that do not apply are empty."""

    @property
    def verdict(self) -> str:
        """The answer and its explanation as one paragraph."""
        return " ".join(filter(None, self.sentences()))

    @property
    def claim(self) -> Claim:
        """The conclusion that is tested."""
        return claim(self.fit)

    @cached_property
    def main(self) -> Refit:
        """The main analysis, in the form of a refit."""
        return main_analysis(self.fit)

    @property
    def estimates(self) -> list[float]:
        """The pooled effects of the counted refits that succeeded."""
        return [refit.effect.value for refit in self.counted if refit.effect]

    @property
    def disagreeing(self) -> list[Refit]:
        """The counted refits that disagree with the main analysis on whether the conclusion holds."""
        return list(filter(self._disagrees, self.counted))

    def _disagrees(self, refit: Refit) -> bool:
        """Return whether a refit succeeded and gives the other verdict from the main analysis."""
        return refit.status(self.claim) not in (self.main.status(self.claim), NOT_FITTED)

    def _answer(self, one: str, many: str) -> str:
        """Say in how many refits the conclusion holds. `one` and `many` are the singular and plural for a refit."""
        total, against = len(self.estimates), len(self.disagreeing)
        every = {1: f"the one {one}", 2: f"both {many}"}.get(total, f"all {total:,} {many}")
        some = f"{against:,} of {total:,} {many}" if total > 1 else every
        if self.claim.holds:
            fails = f", but fails in {every}" if against == total else f", but not in {some}"
            rest = fails if against else f" and in {every}" if total else ""
            return f"The conclusion that {self.claim} holds in the main analysis{rest}."
        rest = f", but does in {some}" if against else f", and fails in {every} too" if total else ""
        return f"The conclusion that {self.claim} does not hold in the main analysis{rest}."

    def _range(self) -> str:
        """Give the range of the estimates, including that of the main analysis."""
        return self.claim.span([self.claim.own.value, *self.estimates])

    def _decisive(self, lead: str) -> str:
        """Name the refits that change the conclusion, after the words `lead`."""
        names = [f"“{refit.label}”" for refit in self.disagreeing]
        answer = (
            "The conclusion is no longer certain enough" if self.claim.holds else "The conclusion does hold"
        )
        return f"{answer} {lead} {joined(names)}." if names else ""

    def _exceptions(self) -> Sentences:
        """Return sentences on the refits that have another unit, and on those that failed."""
        units = self.claim.units
        bases = (refit.result.base for refit in self.counted if isinstance(refit.result, FitSummary))
        names = [name for base in bases if base and (name := replace(units, base=base).name) != units.name]
        other = f"In {len(names):,} of these analyses the effect has another unit ({' or '.join(dict.fromkeys(names))})"
        return f"{other}, so its size is not directly comparable." if names else "", self._unfitted()

    def _unfitted(self) -> str:
        """Say how many refits failed."""
        if not (count := sum(not refit.effect for refit in self.counted)):
            return ""
        if not self.estimates:
            return "Nothing else can be fitted, so that is untested."
        return f"The totals omit {count:,} {'analysis' if count == 1 else 'analyses'} that gave no result."
