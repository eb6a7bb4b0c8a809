"""Refit an analysis with changed settings. Summaries are cached, so interrupted work resumes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from metadid_core import hooks
from metadid_core.engines import live
from metadid_core.engines.memo import memo
from metadid_core.engines.posterior import FitError, Posterior
from metadid_core.model.analysis import Analysis
from metadid_core.model.estimate import Estimate, estimate
from metadid_core.model.model import build_model
from metadid_core.results.fit import essentials
from metadid_core.studies.checks import check
from metadid_core.studies.display import Base
from metadid_core.studies.problems import DataError
from metadid_core.wording.notes import UNRELIABLE

T = TypeVar("T")
Changes = Mapping[str, Any]
#: Told the steps done and their total. It may raise to cancel the work.
Progress = Callable[[int, int], object]


@dataclass(frozen=True)
class Summary:
    """The pooled effect and the heterogeneity (`spread`) of one fit."""

    effect: Estimate
    spread: Estimate
    base: Base | None = None  # what the effect is a share of; None for that of the analysis

    @classmethod
    def of(cls, posterior: Posterior, level: float) -> "Summary":
        """Summarise a posterior with intervals of this level."""
        return cls(estimate(posterior.pooled.merged, level), estimate(posterior.heterogeneity, level))

    def rebased(self, old: "Summary", new: "Summary") -> "Summary":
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


Result = Summary | NotFitted


def refit(analysis: Analysis, changes: Changes) -> Result:
    """Fit the analysis with these settings changed, using the live engine, and summarise the result."""
    hooks.between_steps()
    return _refit(essentials(analysis.with_settings(**changes)), analysis.settings.interval)


def tracked(steps: Sequence[T], progress: Progress | None) -> Iterator[T]:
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
        return replace(Summary.of(live.sample_posterior(model), level), base=model.base)
    except (DataError, FitError) as error:
        return NotFitted.of(error)
