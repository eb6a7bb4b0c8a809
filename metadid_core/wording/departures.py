"""Sentences about settings that differ from their defaults or were converted, and about two possible results."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from metadid_core.model import (
    ASSUMPTION_CONTROLS,
    NAIVE,
    PRESETS,
    SCALES,
    SHIFT_SETTINGS,
    Flags,
    Model,
    Prior,
    Settings,
    disabled_reason,
    distributions,
    is_spread,
    label,
    options,
    preset_priors,
    prior_label,
    prior_name,
    scale_conversion,
)
from metadid_core.studies import Comparison, listed
from metadid_core.wording.units import Units, apart_from_extra_trend, joined, on_effect_scale

_IDLE = " (not used here)"
DOUBTS = {
    0.0: "None",
    0.1: "Very little",
    0.25: "A little",
    0.5: "Moderate",
    1.0: "A lot",
    2.0: "Very much",
    100.0: "Controlled studies only",
}
#: The naive model, whatever the other settings are.
FACE_VALUE: dict[str, Any] = NAIVE | dict.fromkeys([*SHIFT_SETTINGS, "regression_to_mean"], 0.0)
FACE_VALUE["design_effects"] = False
POOLED_MODEL, NAIVE_MODEL = "Pooled model", "Naive model"
TIME_TREND, IMBALANCE, OFFSETS = "time trend", "baseline imbalance", "design offsets"
REGRESSION, TREATED_TREND = "regression to the mean", "extra trend in treated groups"
#: The setting behind each correction that is made only on request.
REQUESTED = {
    OFFSETS: "design_effects",
    REGRESSION: "regression_to_mean",
    TREATED_TREND: "treated_trend_shift",
}
#: The setting that says what is assumed about each bias.
BIAS_SETTINGS = {TIME_TREND: "time_trend", IMBALANCE: "baseline_imbalance"}
UNSETTLED = "There are two possible results, and the data cannot choose between them."
_IN_USE = "The rest of the analysis uses this result."
_PARALLEL = "the treated groups would have changed {} the control groups (parallel trends)"
_PICKED = (
    "the treated groups were picked for high or low baseline values, and would have moved back towards the "
    "average anyway (regression to the mean)"
)


def departures_of(model: Model, units: Units, left_out: Sequence[str], most_names: int = 6) -> str | None:
    """Return a sentence listing the changed assumptions, priors and exclusions, or None if there are none."""
    parts = [*_assumptions(model, units), *_priors(model, units)]
    if left_out:
        parts.append(f"{label('exclude')}: {listed(left_out, most_names)}")
    return f"Changed from the defaults. {'. '.join(parts)}." if parts else None


def prior_in_words(prior: Prior, parameter: str, units: Units, *, with_ratios: bool = True) -> str:
    """Describe a prior in the displayed units, such as percentages on the relative scale."""
    own = units.for_parameter(parameter)
    text = prior.describe(own.for_spread().exact)
    if is_spread(parameter) and isinstance(prior, distributions.Normal):
        text = f"{text}, above zero" if prior.mean else f"half-{text}"
    text += " on the log scale" * (units.display.log_axis and on_effect_scale(parameter))
    if with_ratios and own.display.log_axis and type(prior) is distributions.Normal:
        lower, upper = (own.number(prior.mean + side * distributions.Z_95 * prior.sd, 1) for side in (-1, 1))
        text += f" (ratio {own.exact(prior.mean)}, 95% range {lower} to {upper})"
    return text


def _assumptions(model: Model, units: Units) -> Iterator[str]:
    """Yield a line for each assumption that differs from its default."""
    settings = model.settings
    for name in ASSUMPTION_CONTROLS:
        if (value := getattr(settings, name)) != settings.default(name):
            idle = _IDLE if disabled_reason(name, model.studies, settings) else ""
            shift = name in SHIFT_SETTINGS and units.shift(value, model.by_direction, named=True)
            yield f"{label(name)}: {shift or setting_in_words(name, value)}{idle}"


def setting_in_words(name: str, value: bool | str | float | tuple[str, ...]) -> str:
    """Return a value of the named setting as it is shown to the user."""
    match value:
        case bool():
            return "Yes" if value else "No"
        case str():
            return options(name)[value]
        case tuple():
            return listed(value, len(value)) if value else "None"
    return f"{100 * value:g}%" if name == REQUESTED[REGRESSION] else f"{value:g}"


def closing(share: float) -> str:
    """Return a clause that says what this value of `regression_to_mean` assumes."""
    percent = setting_in_words("regression_to_mean", share)
    return (
        f"{percent} of the difference between the groups at baseline would have disappeared without treatment"
    )


def predicted_by(model: Model) -> str:
    """Return the end of a sentence that says what an extra trend in treated groups is added to."""
    regresses = any(map(model.borrowing.regresses, model.studies))
    return f"parallel trends{f' and {REGRESSION}' * regresses} predict"


def _priors(model: Model, units: Units) -> Iterator[str]:
    """Yield a line that lists the priors that the user has set, if there are any."""
    priors, used = model.settings.priors, model.priors_in_use
    if chosen := priors.chosen():
        preset = next((name for name in PRESETS if preset_priors(name, model.unit) == priors), "as chosen")
        each = (
            f"{prior_label(name).lower()} {prior_in_words(prior, name, units)}{'' if name in used else _IDLE}"
            for name, prior in chosen.items()
        )
        yield f"Priors, {preset}: {'; '.join(each)}"


def definition(label: str, changes: Mapping[str, Any], units: Units, model: Model) -> str:
    """Return a sentence giving the numbers of an alternative to this model, or ""."""
    if "priors" in changes:
        each = [
            f"{prior_label(name).lower()}, {prior_in_words(prior, name, units)}"
            for name, prior in changes["priors"].chosen().items()
            if name in map(prior_name, model.priors)
        ]
        return f"“{label}” ({units.name}): {'; '.join(each)}." if each else ""
    if share := changes.get("regression_to_mean"):
        return f"“{label}”: in studies that are uncontrolled or not marked as randomised, {closing(share)}."
    if (doubt := changes.get("pp_trend_discrepancy")) is None:
        return ""
    if not doubt:
        apart = apart_from_extra_trend(model)
        return f"“{label}”: uncontrolled studies have the same average time trend as control groups{apart}."
    return (
        f"“{label}”: their average time trend may differ from that of control groups. The uncertainty is "
        f"set to {doubt:g} (0 is none; 1 or more is large). If such a difference explains why "
        "the designs disagree, less heterogeneity remains, so the interval can become narrower."
    )


def converted_sentence(conversions: Sequence[scale_conversion.Stated], settings: Settings) -> str:
    """Return a sentence giving each converted value before and after, or "" if there is none."""
    changes = [
        f"{_subject(each)}, from {_original(each)} to {_amount(each.name, each.converted, Units.of(settings))}"
        for each in conversions
        if each.converted is not None
    ]
    if not changes:
        return ""
    scales = {settings.scale, *(each.scale for each in conversions)}
    medians = [f"median {s.yardstick}" for name, s in SCALES.items() if name in scales and s.yardstick]
    using = f"using the studies' {joined(medians)}"
    return f"What was set on another scale was converted {using}: {'; '.join(changes)}."


def unconverted_sentence(conversions: Sequence[scale_conversion.Stated]) -> str:
    """Return a sentence that lists the values which could not be converted, and says why."""
    lost = [each for each in conversions if each.converted is None]
    reason = "The outcome's unit has changed, so what you set in the old unit no longer applies"
    if all(each.scale for each in lost):
        reason = (
            "What you set on another scale cannot be converted, because one of the scales is a ratio or the studies "
            "have no common baseline or SD"
        )
    return f"{reason}: {'; '.join(f'{_subject(each)}, {_original(each)}' for each in lost)}."


def _subject(stated: scale_conversion.Stated) -> str:
    """Return the phrase that names the stated setting or prior in a sentence."""
    if stated.setting == "priors":
        return f"the prior for the {prior_label(stated.name).lower()}"
    return f"the {label(stated.name).lower()}"


def _original(stated: scale_conversion.Stated) -> str:
    """Format the value as the user gave it, on its original scale."""
    return _amount(stated.name, stated.value, Units(stated.scale or "absolute", stated.unit.strip()))


def _amount(name: str, amount: scale_conversion.Amount, units: Units) -> str:
    """Format a number or a prior with its units."""
    number = units.exact(amount) if isinstance(amount, float) else prior_in_words(amount, name, units)
    if name == "threshold" and units.display.log_axis:  # it has no direction, so 0.8 and 1.25 are the same
        return units.size(number)
    return number + f" {units.name}" * units.display.has_unit + " SDs" * units.display.is_standardised


def doubt_label(value: float) -> str:
    """Return the slider's label for a value of `pp_trend_discrepancy`."""
    none, *between, most = DOUBTS
    if value in (none, most):
        return DOUBTS[value]
    return f"{DOUBTS[min(between, key=lambda named: abs(named - value))]} ({value:g})"


@dataclass(frozen=True, eq=False)
class Bias:
    """Something that studies did not measure, and that the model corrects them for."""

    name: str
    lacking: Flags
    means: list[str]  # the parameters that those studies borrow
    measured: bool  # whether some study informs each of them directly


def biases(model: Model) -> list[Bias]:
    """Return the biases (time trend, baseline imbalance) for which the model corrects some study."""
    effects, rules, found = model.random_effects, model.borrowing, []
    for name, borrows, guesses, pool_of in (
        (TIME_TREND, rules.borrows_trend, rules.guesses_trend, effects.trend_pool),
        (IMBALANCE, rules.borrows_imbalance, rules.guesses_imbalance, effects.start_pool),
    ):
        # Other designs borrow an imbalance only to allow for regression to the mean, which is named separately.
        exposed = [name == TIME_TREND or study.traits.is_post_only for study in model.studies]
        if (lacking := np.array([borrows(study) for study in model.studies]) & exposed).any():
            means = [list(effects.pools)[place] for place in np.unique(pool_of[lacking])]
            found.append(Bias(name, lacking, means, measured=not any(map(guesses, model.studies))))
    return found


def lacked_biases(studies: Sequence[Comparison], settings: Settings) -> dict[str, bool]:
    """Return each bias whose setting can affect these studies, and whether it is assumed to be zero."""
    return {
        bias: getattr(settings, name) == NAIVE[name]
        for bias, name in BIAS_SETTINGS.items()
        if not disabled_reason(name, studies, settings.reset([REQUESTED[REGRESSION]]))
    }


def has_offsets(model: Model) -> bool:
    """Return whether the model allows the effect to differ by design."""
    return any(name.startswith("delta") for name in model.regression.coefficients)


def requested_corrections(studies: Sequence[Comparison], settings: Settings) -> list[str]:
    """Return the names of the corrections that the user asked for and that affect these studies."""
    return [
        correction
        for correction, name in REQUESTED.items()
        if getattr(settings, name) and not disabled_reason(name, studies, settings)
    ]


def corrections(model: Model) -> list[str]:
    """Return the names of the corrections that the model makes. The naive model makes none."""
    return requested_corrections(model.studies, model.settings) + [bias.name for bias in biases(model)]


def double_headline(own: str, other: str, settings: Settings, threshold: str) -> list[str]:
    """Return a heading and two paragraphs, given the sentences of the main analysis and of the other result.

    Neither result leads until the user has said how the groups were chosen. `threshold` is the smallest effect
    that matters if the results disagree only about that, and otherwise "".
    """
    parallel = _PARALLEL.format(
        "by the same ratio as" if settings.analysis_scale.display.log_axis else "like"
    )
    both = f" Both results include the {TREATED_TREND}." * bool(settings.treated_trend_shift)
    if settings.treated_trend_shift:
        parallel += ", apart from the extra trend"
    if threshold:
        both += f" They give different answers to whether the effect reaches the smallest that matters ({threshold})."
    assumed, instead = (_PICKED, parallel) if settings.regression_to_mean else (parallel, _PICKED)
    second = f"Suppose instead that {instead}. {_then(other)}{both}"
    if settings.regression_to_mean or settings.selection_ruled_out:
        return [own, f"This assumes that {assumed}.", f"{second} The data cannot choose between the two."]
    return [UNSETTLED, f"Suppose that {assumed}. {_then(own)} {_IN_USE}", second]


def _then(sentence: str) -> str:
    """Prefix the sentence with "Then", and put its first letter in lower case."""
    return f"Then {sentence[0].lower()}{sentence[1:]}"
