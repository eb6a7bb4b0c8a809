"""Recognising a ready-made set of priors, so that it can be restated in other units."""

import math

from metadid_core.model.distributions import Prior
from metadid_core.model.priors import PRESETS, UNITLESS, Preset, Priors, preset_priors


def preset_of(priors: Priors) -> Preset | None:
    """The preset that these priors came from, in whatever units, or None if they are the user's own."""
    own = with_units(priors)
    return next((preset for preset in PRESETS if _alike(own, preset_priors(preset, 1).chosen())), None)


def with_units(priors: Priors) -> dict[str, Prior]:
    return {name: prior for name, prior in priors.chosen().items() if name not in UNITLESS}


def exchanged(priors: Priors, others: Priors) -> Priors:
    """With the others in place of those that have units."""
    return others.model_copy(update={name: getattr(priors, name) for name in UNITLESS})


def _alike(own: dict[str, Prior], preset: dict[str, Prior]) -> bool:
    """Whether one factor turns every number of the preset into the user's."""
    if {name: prior.family for name, prior in own.items()} != {n: p.family for n, p in preset.items()}:
        return False
    pairs = [
        (getattr(own[name], field), value)
        for name, prior in preset.items()
        for field, value in prior
        if field != "family"
    ]
    factor = next((mine / theirs for mine, theirs in pairs if theirs), 1)
    return all(math.isclose(mine, factor * theirs) for mine, theirs in pairs)
