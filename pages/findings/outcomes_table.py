"""The cells of the "All outcomes" table, as text for the screen and as numbers for a spreadsheet."""

from collections.abc import Collection, Sequence
from dataclasses import astuple
from html import escape

import pandas as pd

from metadid_core.model import Estimate
from metadid_core.wording import Units, joined
from pages.findings.finding import OutcomeFinding
from pages.shared.fit_sentences import threshold_text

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


def in_numbers(findings: Sequence[OutcomeFinding]) -> pd.DataFrame:
    """Return a table with one row for each outcome, unrounded and in the units on screen."""

    def numbers(name: str, effect: Estimate | None, units: Units | None) -> dict[str, float | None]:
        values = map(units.display.effect, astuple(effect)) if units and effect else [None] * 3
        return dict(zip([name, f"{name}, lower", f"{name}, upper"], values, strict=True))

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


def heading(levels: Collection[float]) -> str:
    """Return the table's heading row. It names the interval level only if all outcomes have the same."""
    interval = f"{100 * min(levels):g}% interval" if len(levels) == 1 else "interval"
    key = '<span class="key pooled">pooled</span> <span class="key naive">naive</span>'
    cells = (
        _cell("Studies", "people"),
        _cell("Pooled effect", interval),
        _cell("Naive effect", interval),
        f"<div>{key}<small>green side is benefit</small></div>",
        _cell("Conclusion", "in the main analysis"),
        _cell("Alternatives", "as on Sensitivity"),
    )
    return f'<div class="finding heading">{"".join(cells)}</div>'


def row(found: OutcomeFinding, instead: str = "", *, name_level: bool = False) -> str:
    """Return one outcome's row. If `instead` is given, it replaces the alternatives, which are then not fitted."""
    cells = [_cell(f"{found.studies:,}", str(found.people))]
    if found.fit and found.pooled:
        units = found.fit.units.for_column([found.pooled])  # so that both estimates are rounded alike
        unit = "" if found.fit.settings.analysis_scale.has_unit and not units.unit else units.suffix
        interval = units.range(found.pooled) + f" ({units.level_name})" * name_level
        pooled = units.center(found.pooled), interval
        naive = (
            (units.center(found.naive), units.range(found.naive))
            if found.naive
            else ("–", "cannot be fitted")
        )
        cells += [_cell(*pooled, "pooled", unit), _cell(*naive), _intervals(found), _conclusion(found)]
        cells.append(_cell("", instead) if instead and found.claim else _alternatives(found))
    else:
        cells.append(_cell("No result yet", found.obstacle, "obstacle"))
    return f'<div class="finding">{"".join(cells)}</div>'


def _cell(text: str, detail: str, kind: str = "", unit: str = "") -> str:
    words = f"<span>{escape(text)}</span> {escape(unit)}"
    return f'<div class="{kind}">{words}<small>{escape(detail)}</small></div>'


def _conclusion(found: OutcomeFinding) -> str:
    if not (claim := found.claim):
        return _cell(UNSTATED, "state one on Sensitivity")
    size = f" by over {threshold_text(claim.units, abs(claim.boundary))}" if claim.boundary else ""
    detail = f"“Treatment {claim.verbs[claim.direction]} it{size}”"
    return _cell(verdict(found), detail, f"verdict {'holds' if claim.holds else 'fails'}")


def _alternatives(found: OutcomeFinding) -> str:
    """Return the cell that says in how many alternatives the conclusion holds, and what it depends on."""
    if not ((tested := found.robustness()) and tested.tried):
        return _cell("–", "")
    share = "all" if tested.holding == tested.tried > 1 else f"{tested.holding or 'none'} of"
    detail = f"depends on {joined(tested.depends_on, most=2)}" if tested.depends_on else ""
    return _cell(f"Holds in {share} {tested.tried}", detail, "fragile" if detail else "")


def _intervals(found: OutcomeFinding) -> str:
    """Return a small plot of the pooled and naive intervals, on an axis of its own centred on no effect."""
    effects = {kind: effect for kind, effect in (("pooled", found.pooled), ("naive", found.naive)) if effect}
    reach = 1.08 * max(max(-effect.lower, effect.upper) for effect in effects.values())

    def bar(kind: str, effect: Estimate) -> str:
        left, middle, right = (50 + 50 * end / reach for end in (effect.lower, effect.value, effect.upper))
        place = f"left:{left:.1f}%;width:{right - left:.1f}%"
        return f'<i class="{kind}" style="{place}"></i><b class="{kind}" style="left:{middle:.1f}%"></b>'

    better = (found.fit and found.fit.benefit) or ""
    return f'<div class="intervals {better}" aria-hidden="true">{"".join(map(bar, effects, effects.values()))}</div>'
