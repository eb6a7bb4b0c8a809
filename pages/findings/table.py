"""The cells of the "All outcomes" table, as text for the screen and as numbers for a spreadsheet."""

from collections.abc import Sequence

import pandas as pd

from metadid_core.model.estimates import Estimate
from metadid_core.wording.units import Units
from pages.findings.finding import OutcomeFinding, Robustness

MEANING = (
    "A conclusion holds when the whole interval of the pooled effect is on the side of benefit (or the side that "
    "you chose), and beyond any smallest effect that matters. Alternatives are the other assumptions that the "
    "Sensitivity screen tries, one at a time. The naive effect takes every study at face value. "
    "Each person is counted once."
)
UNSTATED = "None stated"


def verdict(found: OutcomeFinding) -> str:
    """Return whether an outcome's conclusion holds, in words."""
    if not found.claim:
        return UNSTATED
    return "Holds" if found.claim.holds else "Does not hold"


def alternatives(robustness: Robustness | None) -> str:
    """Return in how many alternatives the conclusion holds, such as "Holds in 9 of 12"."""
    if not (robustness and robustness.tried):
        return "–"
    holding, tried = robustness.holding, robustness.tried
    share = "all" if holding == tried > 1 else f"{holding or 'none'} of"
    return f"Holds in {share} {tried}"


def estimates(found: OutcomeFinding) -> list[tuple[str, str]]:
    """Return the pooled and the naive estimate as text, each with its interval and rounded alike."""
    if not (found.fit and found.pooled):
        return []
    units = found.fit.units.for_column([found.pooled])
    return [
        (units.center(effect), units.range(effect)) if effect else ("–", "cannot be fitted")
        for effect in (found.pooled, found.naive)
    ]


def in_numbers(findings: Sequence[OutcomeFinding]) -> pd.DataFrame:
    """Return a table with one row for each outcome, unrounded and in the units on screen."""

    def numbers(name: str, effect: Estimate | None, units: Units | None) -> dict[str, float | None]:
        parts = {name: "value", f"{name}, lower": "lower", f"{name}, upper": "upper"}
        return {
            title: units.display.effect(getattr(effect, part)) if units and effect else None
            for title, part in parts.items()
        }

    def row(found: OutcomeFinding) -> dict[str, object]:
        units, tested = found.fit.units if found.fit else None, found.robustness()
        return {
            "Outcome": found.name,
            "Studies": found.studies,
            "People": found.people.count if found.people.complete else str(found.people),
            **numbers("Pooled", found.pooled, units),
            **numbers("Naive", found.naive, units),
            "Unit": units and units.name,
            "Interval": units and units.level_name,
            "Conclusion": str(found.claim or ""),
            "In the main analysis": verdict(found) if found.fit else f"No result. {found.obstacle}",
            "Alternatives in which it holds": tested and tested.holding,
            "Alternatives tried": tested and tested.tried,
            "It depends on": tested and "; ".join(tested.depends_on),
            "Cautions": " ".join(found.cautions),
        }

    return pd.DataFrame(map(row, findings))
