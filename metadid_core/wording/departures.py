"""Every way in which an analysis departs from the defaults, read from the declarations of the settings."""

from collections.abc import Iterator, Sequence

from metadid_core.model.distributions import Normal, Prior
from metadid_core.model.model import Model
from metadid_core.model.priors import PRESETS, is_spread, preset_priors, prior_label
from metadid_core.model.settings import BELIEFS, label, options, why_inert
from metadid_core.studies.lists import listed
from metadid_core.wording.units import Units

_IDLE = " (no effect here)"


def departures(model: Model, units: Units, left_out: Sequence[str], most_names: int = 6) -> str | None:
    """Return a sentence listing the changed assumptions, priors and exclusions, or None if there are none."""
    parts = [*_assumptions(model, units), *_priors(model, units)]
    if model.settings.exclude:
        parts.append(f"{label('exclude')}: {listed(left_out, most_names)}")
    return f"Changed from the defaults. {'. '.join(parts)}." if parts else None


def prior_in_words(prior: Prior, parameter: str, units: Units) -> str:
    """Describe a prior in the displayed units, such as percentages on the relative scale."""
    own = units.for_parameter(parameter)
    text = prior.describe(own.for_spread().exact) + " on the log scale" * own.display.log_axis
    if is_spread(parameter) and isinstance(prior, Normal):
        return f"{text}, above zero" if prior.mean else f"half-{text}"
    return text


def _assumptions(model: Model, units: Units) -> Iterator[str]:
    settings = model.settings
    for name in BELIEFS:
        if getattr(settings, name) != settings.default(name):
            idle = _IDLE if why_inert(name, model.studies, settings) else ""
            yield f"{label(name)}: {_value(name, model, units)}{idle}"


def _value(name: str, model: Model, units: Units) -> str:
    """Return the value of the named setting as it is shown to the user."""
    match value := getattr(model.settings, name):
        case bool():
            return "Yes" if value else "No"
        case str():
            return options(name)[value]
        case tuple():
            return listed(value, len(value)) if value else "None"
    return units.shift(value, model.by_direction, named=True) if name == "pp_trend_shift" else f"{value:g}"


def _priors(model: Model, units: Units) -> Iterator[str]:
    priors, used = model.settings.priors, model.priors_in_use
    if chosen := priors.chosen():
        preset = next((name for name in PRESETS if preset_priors(name, model.unit) == priors), "as chosen")
        each = (
            f"{prior_label(name).lower()} {prior_in_words(prior, name, units)}{'' if name in used else _IDLE}"
            for name, prior in chosen.items()
        )
        yield f"Priors, {preset}: {'; '.join(each)}"
