"""The other choices that a careful analyst might have made for these data."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from metadid_core.model.analysis import Analysis
from metadid_core.model.declarations import Alternatives
from metadid_core.model.priors import Preset, preset_priors
from metadid_core.model.settings import NAIVE, declared, why_inert
from metadid_core.model.standardiser import Standardiser
from metadid_core.results.fit import Fit
from metadid_core.results.risk_of_bias import high_risk
from metadid_core.results.sensitivity.refit import Changes, leaving_out
from metadid_core.results.sensitivity.subsets import count_among
from metadid_core.studies.study import DESIGN_LABELS
from metadid_core.wording.corrections import FACE_VALUE

CORRELATIONS = (0.2, 0.5, 0.8)
DESIGNS_INCLUDED = "which designs are included"
_PRESET_LABELS: dict[Preset, str] = {
    "default": "Default priors",
    "vague": "Very wide priors",
    "weakly informative": "Priors that rule out huge effects",
    "sceptical": "Sceptical priors, which expect little effect",
}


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
            analysis.settings.in_use(name) != value and not why_inert(name, studies, changed.settings)
            for name, value in option.changes.items()
        )
        for option in options
    )


def without_learning(fit: Fit) -> Changes:
    """Return the change of settings that makes missing correlations assumed rather than estimated."""
    learns = fit.settings.hierarchical_rho and not why_inert(
        "hierarchical_rho", fit.model.studies, fit.settings
    )
    return {"hierarchical_rho": False} if learns else {}


def turns_naive(analysis: Analysis, changes: Changes) -> bool:
    """Return whether these changes would remove every bias correction, and so give the naive model."""
    drops_a_correction = any(changes.get(name) == value for name, value in FACE_VALUE.items())
    return drops_a_correction and _is_naive(analysis.with_settings(**changes))


def _is_naive(analysis: Analysis) -> bool:
    """Return whether some study lacks a trend or an imbalance, and none is corrected for it."""
    settings, studies = analysis.settings, analysis.studies
    in_play = [name for name in NAIVE if not why_inert(name, studies, settings)]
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
    learned = without_learning(fit)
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
