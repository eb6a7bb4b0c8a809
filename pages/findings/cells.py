"""The rows of the "All outcomes" table as HTML, which style.css lays out. All text is escaped here."""

from collections.abc import Collection
from html import escape

from metadid_core.model.estimates import Estimate
from metadid_core.wording.units import joined
from pages.findings import table
from pages.findings.finding import OutcomeFinding
from pages.shared.summaries import threshold_text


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
    if found.fit:
        unit = (
            ""
            if found.fit.settings.analysis_scale.has_unit and not found.fit.units.unit
            else found.fit.units.suffix
        )
        pooled, naive = table.estimates(found)
        if name_level:
            pooled = pooled[0], f"{pooled[1]} ({found.fit.units.level_name})"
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
        return _cell(table.UNSTATED, "state one on Sensitivity")
    size = f" by over {threshold_text(claim.units, abs(claim.boundary))}" if claim.boundary else ""
    detail = f"“Treatment {claim.verbs[claim.direction]} it{size}”"
    return _cell(table.verdict(found), detail, f"verdict {'holds' if claim.holds else 'fails'}")


def _alternatives(found: OutcomeFinding) -> str:
    tested = found.robustness()
    topics = tested.depends_on if tested else ()
    detail = f"depends on {joined(topics, most=2)}" if topics else ""
    return _cell(table.alternatives(tested), detail, "fragile" if topics else "")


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
