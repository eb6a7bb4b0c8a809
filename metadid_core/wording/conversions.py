"""Sentences about priors and thresholds that were converted when the scale changed."""

from collections.abc import Sequence

from metadid_core.model.conversion import Amount, Stated
from metadid_core.model.priors import prior_label
from metadid_core.model.scales import SCALES
from metadid_core.model.settings import Settings, label
from metadid_core.wording.departures import prior_in_words
from metadid_core.wording.printing import joined
from metadid_core.wording.units import Units


def converted_sentence(conversions: Sequence[Stated], settings: Settings) -> str:
    """Return a sentence giving each converted value before and after, or "" if there is none."""
    changes = [
        f"{_subject(each)}, from {_original(each)} to {_amount(each.name, each.converted, Units.of(settings))}"
        for each in conversions
        if each.converted is not None
    ]
    if not changes:
        return ""
    scales = {settings.scale, *(each.scale for each in conversions)}
    medians = joined(
        [f"median {s.yardstick}" for name, s in SCALES.items() if name in scales and s.yardstick]
    )
    return f"What was set on another scale was converted using the studies' {medians}: {'; '.join(changes)}."


def unconverted_sentence(conversions: Sequence[Stated]) -> str:
    """Return a sentence that lists the values which could not be converted, and says why."""
    lost = [each for each in conversions if each.converted is None]
    reason = (
        "The studies have no common baseline or SD by which to convert what you set on another scale"
        if all(each.scale for each in lost)
        else "The outcome's unit has changed, so what you set in the old unit no longer applies"
    )
    return f"{reason}: {'; '.join(f'{_subject(each)}, {_original(each)}' for each in lost)}."


def _subject(stated: Stated) -> str:
    if stated.setting == "priors":
        return f"the prior for the {prior_label(stated.name).lower()}"
    return f"the {label(stated.name).lower()}"


def _original(stated: Stated) -> str:
    return _amount(stated.name, stated.value, Units(stated.scale or "absolute", stated.unit.strip()))


def _amount(name: str, amount: Amount, units: Units) -> str:
    number = units.exact(amount) if isinstance(amount, float) else prior_in_words(amount, name, units)
    return number + f" {units.name}" * units.display.has_unit + " SDs" * units.display.is_standardised
