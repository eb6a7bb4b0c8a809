"""Sentences that give the numbers behind an alternative in the sensitivity overview."""

from collections.abc import Collection, Mapping
from typing import Any

from metadid_core.model.priors import prior_label
from metadid_core.wording.departures import prior_in_words
from metadid_core.wording.units import Units


def definition(label: str, changes: Mapping[str, Any], units: Units, used: Collection[str]) -> str:
    """Return a sentence giving an alternative's numbers, or "". `used` names the priors that the model has."""
    if "priors" in changes:
        each = [
            f"{prior_label(name).lower()}, {prior_in_words(prior, name, units)}"
            for name, prior in changes["priors"].chosen().items()
            if name in used
        ]
        return f"“{label}” ({units.name}): {'; '.join(each)}." if each else ""
    if (doubt := changes.get("pp_trend_discrepancy")) is None:
        return ""
    if not doubt:
        return f"“{label}”: uncontrolled studies have the same average time trend as control groups."
    return (
        f"“{label}”: their average time trend may differ from that of control groups. A typical difference is "
        f"{doubt:g} times the amount (SD) by which the change in treated groups varies between studies."
    )
