"""Restating on another scale the settings that have units: priors, the extra trends and the threshold."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import median
from typing import Any, Self

from metadid_core.model.analysis import Analysis
from metadid_core.model.distributions import Real
from metadid_core.model.normalisation import could_share_instrument
from metadid_core.model.priors import SpreadPrior, preset_of, with_units
from metadid_core.model.scales import SCALES
from metadid_core.model.settings import SHIFT_SETTINGS, Settings
from metadid_core.studies import Comparison, ScaleName

Amount = Real | SpreadPrior
_NUMBERS = ("threshold", *SHIFT_SETTINGS)


@dataclass(frozen=True)
class Stated:
    """A number or a prior as the user gave it on another scale, and what it comes to on the present one."""

    name: str
    value: Amount
    scale: ScaleName | None  # None if it was in a unit that the outcome no longer has
    unit: str
    converted: Amount | None = None  # None if the studies give no way to convert it

    @property
    def setting(self) -> str:
        """Return the name of the setting that holds this value."""
        return self.name if self.name in _NUMBERS else "priors"

    @property
    def has_unit(self) -> bool:
        """Return whether the value was stated in the outcome's own unit."""
        return self.scale is not None and SCALES[self.scale].has_unit

    def converted_for(self, analysis: Analysis) -> Self:
        """Return a copy with `converted` set to the value on the analysis's scale, or to None if that is unknown."""
        if not (factor := self.scale and _factor(analysis, self.scale)):
            return replace(self, converted=None)
        if isinstance(self.value, float):
            return replace(self, converted=self.value * factor)
        numbers = {field: number * factor for field, number in self.value if field != "family"}
        return replace(self, converted=self.value.model_copy(update=numbers))


def on_scale(
    analysis: Analysis, scale: str, earlier: Iterable[Stated] = ()
) -> tuple[Analysis, tuple[Stated, ...]]:
    """The analysis on this scale, and what was converted for it. What cannot be converted is left at its default.

    A value that `earlier` has is converted from its original, so going back to that scale restores it exactly.
    """
    stated = as_stated(analysis.settings, earlier)
    moved = without_amounts(analysis.with_settings(scale=scale))
    stated = [each.converted_for(moved) for each in stated]
    return with_converted(moved, stated), tuple(each for each in stated if each.scale != scale)


def as_stated(settings: Settings, earlier: Iterable[Stated] = ()) -> list[Stated]:
    """Every value with units that the user has set. A preset is not among them, since it suits any scale."""
    priors = {} if preset_of(settings.priors) else with_units(settings.priors)
    amounts: dict[str, Any] = {
        name: value for name in _NUMBERS if (value := getattr(settings, name))
    } | priors
    stated = {
        name: Stated(name, value, settings.scale, settings.unit, value) for name, value in amounts.items()
    }
    unchanged = {each.name: each for each in earlier if each.converted == amounts.get(each.name)}
    return list((stated | unchanged).values())


def without_amounts(analysis: Analysis) -> Analysis:
    """Without the user's own values. A preset stays, and is restated in the analysis's units."""
    preset = preset_of(analysis.settings.priors) or "default"
    return analysis.with_settings(**dict.fromkeys(_NUMBERS, 0)).with_preset(preset)


def with_converted(analysis: Analysis, stated: Iterable[Stated]) -> Analysis:
    """Return the analysis with each value that could be converted applied to its settings."""
    values = {each.name: each.converted for each in stated if each.converted is not None}
    numbers = {name: values.pop(name) for name in _NUMBERS if name in values}
    return analysis.with_settings(**numbers, priors=analysis.settings.priors.model_copy(update=values))


def _factor(analysis: Analysis, scale: ScaleName) -> float | None:
    """What 1 on this scale comes to on the analysis's, by way of the outcome's own units."""
    if scale == analysis.settings.scale:
        return 1.0
    if len({study.measure.casefold() for study in analysis.studies}) != 1:
        return None
    old, new = (
        1.0 if settings.analysis_scale.has_unit else typical_yardstick(analysis.studies, settings)
        for settings in (analysis.settings.replace(scale=scale), analysis.settings)
    )
    return old / new if old and new else None


def yardsticks(studies: Sequence[Comparison], settings: Settings) -> dict[str, list[float]]:
    """Each study's baseline or SD, whichever the effect is a multiple of, by the instrument that measured it.

    The instrument's name is blank where the rows give none.
    """
    found: dict[str, list[float]] = {}
    for study, value in settings.analysis_scale.yardsticks(studies, settings):
        found.setdefault(study.measure, []).append(value)
    return found


def typical_yardstick(
    studies: Sequence[Comparison], settings: Settings, measure: str | None = None
) -> float | None:
    """The median, which turns an effect into one instrument's units. Of several, `measure` must say which."""
    found = yardsticks(studies, settings)
    if measure is None and len(found) == 1:
        (measure,) = found
    values = None if measure is None else found[measure]
    return median(values) if values and could_share_instrument(values) else None
