"""What the sensitivity charts share: the conclusion's region, the verdicts' colours, and clicks."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal

import altair as alt

from metadid_core.charts.style import (
    GREY,
    INK,
    NAIVE_COLOUR,
    POOLED_COLOUR,
    Row,
    layer,
    padded,
    span,
    tooltips,
)
from metadid_core.results.fit import Fit
from metadid_core.results.sensitivity.refits import Conclusion, FitSummary, Refit, claim
from metadid_core.wording.claim import FAILS, HOLDS, NOT_COUNTED

STATUS_COLOURS = {HOLDS: POOLED_COLOUR, FAILS: GREY, NOT_COUNTED: NAIVE_COLOUR}
STATUS_SHAPES = {
    HOLDS: "circle",
    FAILS: "M-1,-.6L-.6,-1L0,-.4L.6,-1L1,-.6L.4,0L1,.6L.6,1L0,.4L-.6,1L-1,.6L-.4,0Z",
    NOT_COUNTED: "diamond",
}
REGION_COLOUR = "#009E73"
# The selection that a click makes, and the field of the rows that says which trial was chosen.
CHOICE, PLACE = "choice", "place"
# An interval that only a prior bounds is cut off this many of the fit's own widths away.
REACH = 5


def refit_row(fit: Fit, conclusion: Conclusion, refit: Refit, place: int) -> Row:
    """Return one refit as chart data: its label, status, estimate and formatted numbers."""
    row = {PLACE: place, "label": refit.label, "status": refit.status(conclusion), "text": "", "spread": ""}
    if isinstance(result := refit.result, FitSummary):
        row |= span(result.effect, fit.units)
        row["text"] = f"{claim(fit).number(result.effect.value)} ({claim(fit).interval(result.effect)})"
        row["spread"] = claim(fit).spread(result.spread.value)
    return row


def refit_tooltips(fit: Fit, title: str = "Analysis") -> list[alt.Tooltip]:
    """Return the tooltips for data made by `refit_row`."""
    effect = f"Effect ({fit.units.level_name})"
    return tooltips(label=title, text=effect, spread="Heterogeneity (SD)", status="Conclusion")


def effect_domain(fit: Fit, rows: Iterable[Row], include: Iterable[float] = ()) -> tuple[float, float]:
    """Return axis limits that cover every estimate and `include`, cutting off very wide intervals."""
    own, rows = span(fit.estimate(), fit.units), [row for row in rows if "value" in row]
    needed = [own["lower"], own["upper"], *(fit.units.display.position(x) for x in include)]
    needed += [row["value"] for row in rows]
    reach = REACH * (own["upper"] - own["lower"])
    low, high = min(needed) - reach, max(needed) + reach
    return padded([*needed, *(min(max(row[end], low), high) for row in rows for end in ("lower", "upper"))])


def by_status(legend: bool = False) -> dict[str, Any]:
    """Return colour and shape encodings that show whether the conclusion holds in each row."""
    key = (
        alt.Legend(title="Conclusion", titleOrient="left", offset=42, values=[HOLDS, FAILS])
        if legend
        else None
    )
    return {
        "color": alt.Color("status:N", scale=_scale(STATUS_COLOURS), legend=key),
        "shape": alt.Shape("status:N", scale=_scale(STATUS_SHAPES), legend=key),
    }


def conclusion_region(fit: Fit, domain: tuple[float, float], axis: Literal["x", "y"]) -> list[alt.Chart]:
    """Return layers that shade the effects which support the conclusion, with a line at the threshold."""
    conclusion, (low, high) = Conclusion.of(fit), domain
    boundary = fit.units.display.position(conclusion.boundary)
    region = layer([{"value": min(max(boundary, low), high), "end": high if conclusion.sign > 0 else low}])
    edge: Row = {"x": alt.X("value:Q")} if axis == "x" else {"y": alt.Y("value:Q")}
    area: Row = edge | ({"x2": alt.X2("end:Q")} if axis == "x" else {"y2": alt.Y2("end:Q")})
    return [
        region.mark_rect(color=REGION_COLOUR, opacity=0.1).encode(**area),
        region.mark_rule(color=INK, strokeDash=[2, 3], opacity=float(low <= boundary <= high)).encode(**edge),
    ]


def choosable(targets: alt.Chart) -> alt.Chart:
    """Make invisible marks light up under the pointer, and report a click as the selection `CHOICE`."""
    lit = alt.selection_point("lit", fields=[PLACE], on="pointerover", clear="pointerout")
    choice = alt.selection_point(CHOICE, fields=[PLACE], toggle=False)
    opacity = alt.OpacityValue(0, condition={"param": lit.name, "value": 0.15, "empty": False})
    chart: alt.Chart = targets.encode(opacity=opacity).add_params(lit, choice)
    return chart


def _scale(styles: Mapping[str, str]) -> alt.Scale:
    return alt.Scale(domain=list(styles), range=list(styles.values()))
