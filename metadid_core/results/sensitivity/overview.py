"""The alternatives that a careful analyst might have chosen, and the overview that fits each separately."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from metadid_core.model.analysis import Analysis
from metadid_core.model.estimates import Estimate, tails
from metadid_core.model.model import prior_name
from metadid_core.model.normalisation import Standardiser
from metadid_core.model.priors import Preset, preset_priors
from metadid_core.model.settings import NAIVE, Alternatives, declared, disabled_reason
from metadid_core.model.validation import find_problems
from metadid_core.results.fit import Fit
from metadid_core.results.funnel import Funnel, funnel
from metadid_core.results.risk_of_bias import high_risk
from metadid_core.results.sensitivity.refits import (
    Changes,
    FitSummary,
    Progress,
    Refit,
    SensitivityResult,
    disagreeing,
    fit_with_changes,
    leaving_out,
    main_analysis,
    refit_table,
    tally,
    with_progress,
)
from metadid_core.results.sensitivity.subsets import count_among
from metadid_core.results.study_estimates import study_weights
from metadid_core.studies.study import DESIGN_LABELS
from metadid_core.wording import verdicts
from metadid_core.wording.claim import ANALYSIS
from metadid_core.wording.departures import FACE_VALUE, NAIVE_MODEL, corrections, definition

CORRELATIONS = (0.2, 0.5, 0.8)
DESIGNS_INCLUDED = "which designs are included"
_PRESET_LABELS: dict[Preset, str] = {
    "default": "Default priors",
    "vague": "Very wide priors",
    "weakly informative": "Priors that rule out huge effects",
    "sceptical": "Sceptical priors, which expect little effect",
}
TOPIC, LABEL = "small-study effects", "Adjusted for small-study effects"
UNCOUNTED = (
    "The adjustment for small-study effects predicts what a very large study would find, so its interval is wide. "
    "It counts only where small studies clearly favour the conclusion more than large ones do."
)


@dataclass(frozen=True, eq=False)
class Alternative:
    """One different choice of settings, with its label.

    `topic` completes "The conclusion depends on …". Alternatives of one topic exclude each other.
    """

    topic: str
    label: str
    changes: Changes


def alternatives(fit: Fit) -> list[Alternative]:
    """Return the alternatives that differ from the fit's settings in a way that can affect the result."""
    return [option for option in _candidates(fit) if all_matter(fit.analysis, [option])]


def combined(options: Sequence[Alternative]) -> Changes:
    """Merge the settings of several alternatives, leaving out every study that any of them leaves out."""
    changes = {name: value for option in options for name, value in option.changes.items()}
    if "exclude" in changes:
        changes["exclude"] = tuple(dict.fromkeys(n for o in options for n in o.changes.get("exclude", ())))
    return changes


def all_matter(analysis: Analysis, options: Sequence[Alternative]) -> bool:
    """Return whether each alternative can still affect the result when all are applied together."""
    changed = analysis.with_settings(**combined(options))
    studies = changed.studies
    return all(
        any(
            analysis.settings.in_use(name) != value and not disabled_reason(name, studies, changed.settings)
            for name, value in option.changes.items()
        )
        for option in options
    )


def with_assumed_correlations(fit: Fit) -> Changes:
    """Return the change of settings that makes missing correlations assumed rather than estimated."""
    learns = fit.settings.hierarchical_rho and not disabled_reason(
        "hierarchical_rho", fit.model.studies, fit.settings
    )
    return {"hierarchical_rho": False} if learns else {}


def becomes_naive(analysis: Analysis, changes: Changes) -> bool:
    """Return whether these changes would remove every bias correction, and so give the naive model."""
    drops_a_correction = any(changes.get(name) == value for name, value in FACE_VALUE.items())
    return drops_a_correction and _is_naive(analysis.with_settings(**changes))


def _is_naive(analysis: Analysis) -> bool:
    """Return whether some study lacks a trend or an imbalance, and none is corrected for it."""
    settings, studies = analysis.settings, analysis.studies
    in_play = [name for name in NAIVE if not disabled_reason(name, studies, settings)]
    return bool(in_play) and all(getattr(settings, name) == NAIVE[name] for name in in_play)


def _declared() -> Iterator[Alternative]:
    """Yield the alternatives that are listed in the declarations of the settings."""
    for name, own in declared(Alternatives).items():
        for value, label in own.labels.items():
            yield Alternative(own.topic, label, {name: value})


def _candidates(fit: Fit) -> Iterator[Alternative]:
    """Yield every possible alternative, including those that cannot affect this fit."""
    topic = "the time trend"
    shared = (
        "No extra time trend in uncontrolled studies"
        if fit.model.trend_shifts.any()
        else "Unmeasured time trends taken from control groups"
    )
    yield Alternative(topic, shared, {"time_trend": "pooled", "pp_trend_shift": 0})
    yield Alternative(topic, "No correction for the time trend", {"time_trend": "fixed_zero"})

    yield from _declared()

    name, time = ("baseline", "before") if fit.model.standardiser.time == "post" else ("post", "after")
    other = Standardiser(fit.model.studies, fit.settings.replace(standardiser=name))
    if other.enough_for_ratio:
        yield Alternative(
            "which SD is used to standardise", f"Standardised by the SD {time}", {"standardiser": name}
        )

    topic = "missing correlations"
    yield Alternative(topic, "Missing before-after correlations estimated", {"hierarchical_rho": True})
    learned = with_assumed_correlations(fit)
    for rho in CORRELATIONS:
        yield Alternative(
            topic, f"Missing before-after correlations set to {rho}", {"assumed_rho": rho, **learned}
        )

    for preset, label in _PRESET_LABELS.items():
        yield Alternative("the priors", label, {"priors": preset_priors(preset, fit.model.unit)})

    for design, count in fit.design_counts.items():
        if count and not fit.model.of_design(design).all():
            names = [study.id for study in fit.model.studies if study.design == design]
            label = f"Without {DESIGN_LABELS[design].lower()} ({count:,})"
            yield Alternative(DESIGNS_INCLUDED, label, leaving_out(fit.analysis, names))

    if 0 < len(names := [study.id for study in fit.model.studies if study.borrowed]) < len(fit.model.studies):
        label = f"Without studies whose SD was borrowed ({count_among(fit.model.studies, names)})"
        yield Alternative("the borrowed SDs", label, leaving_out(fit.analysis, names))

    if 0 < len(names := high_risk(fit.analysis)) < len(fit.model.studies):
        label = f"Without studies at high risk of bias ({count_among(fit.model.studies, names)})"
        yield Alternative("the studies at high risk of bias", label, leaving_out(fit.analysis, names))


def adjusted_effect(studies: Funnel) -> Estimate | None:
    """Return the pooled effect minus the part due to funnel asymmetry, or None if that cannot be estimated.

    The slope is estimated within designs, so its error is nearly independent of that of the pooled effect.
    """
    if not (line := studies.asymmetry):
        return None
    fit, own = studies.fit, studies.fit.estimate()
    smallness = study_weights(fit) @ studies.smallness[studies.studies.owners]
    value = own.value - line.slope * smallness
    doubt = stats.t.ppf(tails(fit.settings.interval)[-1], line.df) * line.error * smallness
    below, above = np.hypot([own.value - own.lower, own.upper - own.value], doubt)
    return Estimate(float(value), float(value - below), float(value + above))


def adjusted_refit(studies: Funnel) -> Refit | None:
    """Return the adjusted effect as a row for the overview. No setting produces it, so it cannot be loaded."""
    effect = adjusted_effect(studies)
    return Refit(LABEL, {}, FitSummary(effect, studies.fit.heterogeneity)) if effect else None


@dataclass(frozen=True, eq=False)
class Overview(SensitivityResult):
    """The results of changing one choice at a time."""

    topics: dict[Refit, str]  # each alternative, and what it is an alternative on
    naive: Refit | None  # a contrast, which never counts
    adjusted: Refit | None = None  # for small-study effects; among the `topics` if it counts

    @property
    def contrasts(self) -> list[Refit]:
        """The rows that are shown for comparison but do not count for or against the conclusion."""
        return [refit for refit in (self.adjusted, self.naive) if refit and refit not in self.topics]

    @property
    def refits(self) -> list[Refit]:
        """The rows of the chart and the table: the fit itself, the alternatives, then the contrasts."""
        return [main_analysis(self.fit), *self.topics, *self.contrasts]

    def sentences(self) -> verdicts.Sentences:
        refits, contrast = list(self.topics), filter(None, [self.naive])
        topics = list(dict.fromkeys(self.topics[refit] for refit in disagreeing(self.fit, refits)))
        return verdicts.overview(tally(self.fit, refits), topics, bool(disagreeing(self.fit, contrast)))

    def definitions(self) -> list[str]:
        """Return a sentence for each alternative that gives its numbers, or "" where the label is enough."""
        used = set(map(prior_name, self.fit.model.priors))
        return [definition(refit.label, refit.changes, self.fit.units, used) for refit in self.topics]

    def table(self) -> pd.DataFrame:
        """Return a table with each row's estimate, interval, heterogeneity and conclusion."""
        return refit_table(self.fit, self.refits, ANALYSIS, self.contrasts)


def overview(fit: Fit, progress: Progress | None = None) -> Overview:
    """Refit the analysis under each reasonable alternative, one at a time.

    Parameters
    ----------
    fit : Fit
        The main analysis.
    progress : callable, optional
        Called with the number of fits done and their total. It cancels the work if it raises.

    Returns
    -------
    Overview
        Its `verdict` gives the answer in words, and its `table()` every estimate.
    """
    options = [
        option
        for option in alternatives(fit)
        if not becomes_naive(fit.analysis, option.changes)
        # A design on which the others depend, for their time trend or baseline, cannot be left out.
        and not (
            option.topic == DESIGNS_INCLUDED and find_problems(fit.analysis.with_settings(**option.changes))
        )
    ]
    refits = {
        option: Refit(option.label, option.changes, fit_with_changes(fit.analysis, option.changes))
        for option in with_progress(options, progress)
    }
    topics = {refit: option.topic for option, refit in refits.items()}
    studies = funnel(fit)
    if (adjusted := adjusted_refit(studies)) and studies.favours_conclusion:
        topics[adjusted] = TOPIC
    return Overview(fit, topics, naive_refit(fit), adjusted)


def naive_refit(fit: Fit) -> Refit | None:
    """Fit the naive model, or return None if the main analysis already makes no correction."""
    if not corrections(fit.model):
        return None
    return Refit(NAIVE_MODEL, FACE_VALUE, fit_with_changes(fit.analysis, FACE_VALUE))
