"""The alternatives that a careful analyst might have chosen, and the overview that fits each separately."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from metadid_core.engines import memo
from metadid_core.model import (
    Alternatives,
    Analysis,
    Borrowing,
    Preset,
    declared,
    disabled_reason,
    expected_regression,
    find_problems,
    normalisation,
    preset_priors,
)
from metadid_core.results.fit import Fit
from metadid_core.results.risk_of_bias import high_risk
from metadid_core.results.sensitivity.refits import (
    Changes,
    FitSummary,
    Progress,
    Refit,
    SensitivityResult,
    Sentences,
    leaving_out,
)
from metadid_core.results.sensitivity.subsets import count_among
from metadid_core.results.small_studies import funnel
from metadid_core.studies import DESIGN_LABELS
from metadid_core.wording import NEGLIGIBLE, apart_from_extra_trend, departures, joined

CORRELATIONS = (0.2, 0.5, 0.8)
DESIGNS_INCLUDED = "which designs are included"
_PRESET_LABELS: dict[Preset, str] = {
    "default": "Default priors",
    "vague": "Vague priors, which are very wide",
    "weakly informative": "Weakly informative priors, with no huge effects",
    "sceptical": "Sceptical priors, which expect little effect",
}
TOPIC, LABEL = "small-study effects", "Adjusted for small-study effects"
UNPROVEN = "The main result is too uncertain to show that the conclusion is either true or false."
UNCOUNTED = (
    "The adjustment for small-study effects predicts what a very large study would find, so its interval is wide. "
    "It is shown for information only, since there is no clear sign that small studies exaggerate the effect."
)


@dataclass(frozen=True, eq=False)
class Alternative:
    """One different choice of settings, with its label.

    `topic` completes "The conclusion depends on …". Alternatives of one topic exclude each other.
    """

    topic: str
    label: str
    changes: Changes


@memo(8)  # since a report asks for the overview several times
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
    idle = disabled_reason("hierarchical_rho", fit.model.studies, fit.settings)
    return {"hierarchical_rho": False} if fit.settings.hierarchical_rho and not idle else {}


def becomes_naive(analysis: Analysis, changes: Changes) -> bool:
    """Return whether these changes would remove every bias correction, and so give the naive model."""
    if not any(changes.get(name) == value for name, value in departures.FACE_VALUE.items()):
        return False
    changed = analysis.with_settings(**changes)
    assumed_zero = departures.lacked_biases(changed.studies, changed.settings).values()
    return bool(assumed_zero) and all(assumed_zero)


def _candidates(fit: Fit) -> Iterator[Alternative]:
    """Yield every possible alternative, including those that cannot affect this fit."""
    topic = "the time trend"
    shared = "Unmeasured time trends taken from control groups"
    if fit.model.trend_shifts.any():
        shared = "No extra time trend in uncontrolled studies"
    yield Alternative(topic, shared, {"time_trend": "pooled", "pp_trend_shift": 0})
    yield Alternative(topic, "No correction for the time trend", {"time_trend": "fixed_zero"})

    topic = departures.REGRESSION
    yield Alternative(topic, "No regression to the mean", {"regression_to_mean": 0})
    if share := expected_regression(fit.model):
        label = f"Regression to the mean removes {share:.0%} of the baseline imbalance"
        yield Alternative(topic, label, {"regression_to_mean": share})
    topic = f"the {departures.TREATED_TREND}"
    yield Alternative(topic, f"No {departures.TREATED_TREND}", {"treated_trend_shift": 0})

    for name, own in declared(Alternatives).items():
        apart = apart_from_extra_trend(fit.model) * (name == "pp_trend_discrepancy")
        yield from (Alternative(own.topic, text + apart, {name: value}) for value, text in own.labels.items())

    name, time = ("baseline", "before") if fit.model.standardiser.time == "post" else ("post", "after")
    other = normalisation.Standardiser(fit.model.studies, fit.settings.replace(standardiser=name))
    if other.enough_for_ratio:
        label = f"Standardised by the SD {time}"
        yield Alternative("which SD is used to standardise", label, {"standardiser": name})

    topic = "missing correlations"
    yield Alternative(topic, "Missing pre-post correlations estimated", {"hierarchical_rho": True})
    learned = with_assumed_correlations(fit)
    for rho in CORRELATIONS:
        label = f"Missing pre-post correlations set to {rho}"
        yield Alternative(topic, label, {"assumed_rho": rho, **learned})

    for preset, label in _PRESET_LABELS.items():
        yield Alternative("the priors", label, {"priors": preset_priors(preset, fit.model.unit)})

    for design, count in fit.design_counts.items():
        others = [study for study in fit.model.studies if study.design != design]
        # The others depend on this design if one of them would have no study left to borrow a correction from.
        needed = [study for study in fit.model.borrowing.informative if study.design != design]
        if count and others and len(Borrowing(others, fit.settings).informative) >= len(needed):
            names = [study.id for study in fit.model.studies if study.design == design]
            label = f"Without {DESIGN_LABELS[design].lower()} ({count:,})"
            yield Alternative(DESIGNS_INCLUDED, label, leaving_out(fit.analysis, names))

    if 0 < len(names := [study.id for study in fit.model.studies if study.borrowed]) < len(fit.model.studies):
        label = f"Without studies whose SD was borrowed ({count_among(fit.model.studies, names)})"
        yield Alternative("the borrowed SDs", label, leaving_out(fit.analysis, names))

    if 0 < len(names := high_risk(fit.analysis)) < len(fit.model.studies):
        label = f"Without studies at high risk of bias ({count_among(fit.model.studies, names)})"
        yield Alternative("the studies at high risk of bias", label, leaving_out(fit.analysis, names))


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
        return [self.main, *self.topics, *self.contrasts]

    @property
    def depends_on(self) -> list[str]:
        """The topics of the alternatives that change the conclusion."""
        return list(dict.fromkeys(self.topics[refit] for refit in self.disagreeing))

    def sentences(self) -> Sentences:
        topics, would = self.depends_on, "would not" if self.claim.holds else "would"
        naive = f"The naive model {would} support it, but is shown only for comparison."
        return (
            self._answer("alternative", "alternatives"),
            UNPROVEN * (self.claim.own.lower < self.claim.boundary < self.claim.own.upper),
            f"The conclusion depends on {joined(topics, most=len(topics))}." if topics else "",
            self._range(),
            *self._exceptions(),
            naive if self.naive and self._disagrees(self.naive) else "",
        )

    def definitions(self) -> list[str]:
        """Return a sentence for each alternative that gives its numbers, or "" where the label is enough."""
        units, model = self.fit.units, self.fit.model
        return [departures.definition(refit.label, refit.changes, units, model) for refit in self.topics]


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
    options = [option for option in alternatives(fit) if _can_stand_alone(fit.analysis, option)]
    refits = Refit.each(fit, ((option.label, option.changes) for option in options), progress)
    naive, studies = naive_refit(fit), funnel(fit)
    topics = {r: option.topic for r, option in zip(refits, options, strict=True) if not _repeats(r, naive)}
    # No setting produces the adjusted effect, so its row has no changes to load.
    adjusted = Refit(LABEL, {}, FitSummary(studies.adjusted, fit.heterogeneity)) if studies.adjusted else None
    if adjusted and studies.favours_conclusion:
        topics[adjusted] = TOPIC
    return Overview(fit, topics, naive, adjusted)


def _repeats(refit: Refit, naive: Refit | None) -> bool:
    """Return whether a refit ignores the time trend and agrees with the naive model, so that it amounts to it."""
    if not (refit.changes.get("time_trend") == "fixed_zero" and refit.effect and naive and naive.effect):
        return False
    width = naive.effect.upper - naive.effect.lower
    return abs(refit.effect.value - naive.effect.value) < NEGLIGIBLE * width


def _can_stand_alone(analysis: Analysis, option: Alternative) -> bool:
    """Return False if an alternative gives the naive model, or omits a design without which no fit is possible."""
    if option.topic == DESIGNS_INCLUDED:
        return not find_problems(analysis.with_settings(**option.changes))
    return not becomes_naive(analysis, option.changes)


def naive_refit(fit: Fit) -> Refit | None:
    """Fit the naive model, or return None if the main analysis already makes no correction."""
    if not departures.corrections(fit.model):
        return None
    return Refit.of(fit, departures.NAIVE_MODEL, departures.FACE_VALUE)
