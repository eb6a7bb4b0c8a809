"""Refits drawn side by side, as a forest plot or a specification curve."""

from collections.abc import Sequence

import altair as alt

from metadid_core.charts.sensitivity.marks import (
    PLACE,
    by_status,
    choosable,
    conclusion_region,
    effect_domain,
    refit_row,
    refit_tooltips,
)
from metadid_core.charts.style import (
    CHARACTER,
    GREY,
    INK,
    NAIVE_COLOUR,
    PHONE,
    POOLED_COLOUR,
    TEXT_GAP,
    Row,
    effect_axis,
    effect_ticks,
    finish,
    layer,
    no_effect_line,
    on_phone,
)
from metadid_core.results.fit import Fit
from metadid_core.results.sensitivity.overview import Overview
from metadid_core.results.sensitivity.refits import Conclusion, Refit, fitted
from metadid_core.results.sensitivity.specifications import SpecificationCurve
from metadid_core.wording.claim import FAILS, HOLDS, NOT_COUNTED, OWN

ROW_HEIGHT, LINE_HEIGHT, NAME_WIDTH = 34, 14, 310
ONE_LINE = 44  # characters
# Pixels. Both panels are drawn in one view, so that a click anywhere in a column chooses it.
CURVE_HEIGHT, PANEL_GAP, CHOICE_HEIGHT, TOPIC_GAP = 260, 24, 17, 7


def overview_chart(fit: Fit, overview: Overview) -> alt.LayerChart:
    """Draw the sensitivity overview as a forest plot with one row for each alternative."""
    return refit_chart(fit, overview.refits, contrasts=overview.contrasts)


def refit_chart(
    fit: Fit, refits: Sequence[Refit], *, contrasts: Sequence[Refit] = (), zoom: bool = False
) -> alt.LayerChart:
    """Draw refits as a forest plot, with the first as the reference. With `zoom`, the axis need not include zero."""
    units, conclusion = fit.units, Conclusion.of(fit)
    rows = [refit_row(fit, conclusion, refit, place) for place, refit in enumerate(refits)]
    for contrast in fitted(contrasts):
        rows[refits.index(contrast)]["status"] = NOT_COUNTED
    domain = effect_domain(fit, rows, () if zoom else (0, conclusion.boundary))
    x = effect_axis("lower", f"{units.axis()}, with {units.level_name}", domain, units)
    y = alt.Y(f"{PLACE}:O", scale=alt.Scale(domain=list(range(len(rows))), padding=0), axis=None)
    marks = layer([row for row in rows if "value" in row]).encode(y=y, color=by_status()["color"])
    layers = [
        *conclusion_region(fit, domain, "x"),
        *no_effect_line(domain),
        layer(rows[:1]).mark_rule(color=POOLED_COLOUR, opacity=0.5).encode(x=alt.X("value:Q")),
        marks.mark_rule(strokeWidth=3, clip=True).encode(x=x, x2=alt.X2("upper:Q")),
        marks.mark_point(filled=True, size=130, opacity=1).encode(
            x=alt.X("value:Q"), shape=by_status()["shape"]
        ),
        *_text(rows, y),
        choosable(
            layer(rows).mark_rect(color=GREY, cursor="pointer").encode(y=y, tooltip=refit_tooltips(fit))
        ),
    ]
    return finish(layers, ROW_HEIGHT * len(rows), rows=True)


def _text(rows: Sequence[Row], y: alt.Y) -> list[alt.Chart]:
    """Return the text layers: labels at the left, and numbers and verdicts at the right.

    A phone has room only for the effect at the right, so each label is drawn above its row.
    """

    def cells(field: str, dx: float) -> list[Row]:
        return [{PLACE: row[PLACE], "cell": row[field], "dx": dx, "status": row["status"]} for row in rows]

    headings, right, dx = [], [], float(TEXT_GAP)
    for field, heading in (("text", "Effect"), ("spread", "Heterogeneity"), ("status", "Conclusion")):
        headings.append({"cell": heading, "dx": dx})
        right += cells(field, dx)
        dx += TEXT_GAP + CHARACTER * max(len(heading), *(len(row[field]) for row in rows))
    # One layer for all three columns, since each layer slows every redraw.
    beside: Row = {"x": "width", "dx": alt.ExprRef("datum.dx"), "align": "left"}
    weight = alt.ExprRef(f"datum.{PLACE} == 0 || datum.status == '{FAILS}' ? 'bold' : 'normal'")
    lines = [
        cell
        | {"cell": line, "dy": LINE_HEIGHT * (at - (len(own) - 1) / 2), "whole": "" if at else _whole(cell)}
        for cell in cells("label", 0)
        for own in [_lines(cell["cell"])]
        for at, line in enumerate(own)
    ]
    names = layer(lines).mark_text(
        text=alt.ExprRef(f"{PHONE} ? datum.whole : datum.cell"),
        x=on_phone(0, -10),
        dy=alt.ExprRef(f"{PHONE} ? -{LINE_HEIGHT} : datum.dy"),
        align=on_phone("left", "right"),
        limit=on_phone(355, NAME_WIDTH),
        fontWeight=weight,
    )
    has_room = f"!({PHONE}) || datum.dx == {TEXT_GAP}"
    return [
        names.encode(y=y),
        layer(right)
        .transform_filter(has_room)
        .mark_text(fontWeight=weight, **beside)
        .encode(y=y, text=alt.Text("cell:N")),
        layer(headings)
        .transform_filter(has_room)
        .mark_text(y=-10, opacity=0.7, **beside)
        .encode(text=alt.Text("cell:N")),
    ]


def _whole(name: Row) -> str:
    """Return a row's label for a phone, followed by its status unless the conclusion holds."""
    return str(name["cell"] if name["status"] == HOLDS else f"{name['cell']}: {name['status'].lower()}")


def _lines(name: str) -> list[str]:
    """Split a long label into two lines at the space nearest to its middle."""
    spaces = [at for at, character in enumerate(name) if character == " "]
    if len(name) <= ONE_LINE or not spaces:
        return [name]
    at = min(spaces, key=lambda at: abs(at - len(name) / 2))
    return [name[:at], name[at + 1 :]]


def specification_chart(curve: SpecificationCurve) -> alt.LayerChart:
    """Draw the estimates of all combinations in order, above a grid that marks the choices in each."""
    fit, refits, conclusion = curve.fit, curve.ranked, Conclusion.of(curve.fit)
    rows = [refit_row(fit, conclusion, refit, place) for place, refit in enumerate(refits)]
    naive = [curve.naive.effect.value] if curve.naive and curve.naive.effect else []
    domain = effect_domain(fit, rows, naive)
    topics = list(dict.fromkeys(option.topic for option in curve.options))
    heights = {
        option: CURVE_HEIGHT + PANEL_GAP + CHOICE_HEIGHT * i + TOPIC_GAP * topics.index(option.topic)
        for i, option in enumerate(curve.options)
    }
    ticks = layer(
        [
            {"at": heights[option], "status": row["status"], PLACE: row[PLACE]}
            for refit, row in zip(refits, rows, strict=True)
            for option in curve.combinations.get(refit, ())
        ]
    )

    x = alt.X(
        f"{PLACE}:O",
        title="Combinations, from the lowest estimate to the highest",
        scale=alt.Scale(domain=list(range(len(rows))), padding=0),
        axis=alt.Axis(labels=False, ticks=False, domain=False),
    )
    y = alt.Y(
        "lower:Q",
        title=[fit.units.axis(), f"with {fit.units.level_name}"],
        scale=alt.Scale(domain=list(domain), range=[CURVE_HEIGHT, 0], nice=False, zero=False, clamp=True),
        axis=effect_ticks(fit.units, tickCount=6, titleY=CURVE_HEIGHT / 2, titleX=-75),
    )
    at, style = alt.Y("at:Q", scale=None), by_status(legend=True)
    drawn = (PLACE, "status", "value", "lower", "upper")
    estimates = layer([{field: row[field] for field in drawn} for row in rows]).encode(
        x=x, color=style["color"]
    )
    own = layer([row for row in rows if row["label"] == OWN]).encode(x=x)
    names = layer([{"at": height, "label": option.label} for option, height in heights.items()]).encode(y=at)
    contrast = layer([{"value": fit.units.display.position(value)} for value in naive]).encode(
        y=alt.Y("value:Q")
    )
    size = 20 if len(rows) > 80 else 70
    layers = [
        *conclusion_region(fit, domain, "y"),
        estimates.mark_rule(opacity=0.45, strokeWidth=2).encode(y=y, y2=alt.Y2("upper:Q")),
        estimates.mark_point(filled=True, opacity=1, size=size).encode(
            y=alt.Y("value:Q"), shape=style["shape"]
        ),
        own.mark_rule(color=INK, strokeWidth=2).encode(y=alt.Y("lower:Q"), y2=alt.Y2("upper:Q")),
        own.mark_rule(color=INK, opacity=0.4, y=0, y2=CURVE_HEIGHT),
        own.mark_text(y=-9).encode(text=alt.Text("label:N")),
        contrast.mark_rule(color=NAIVE_COLOUR, strokeDash=[6, 4]),
        contrast.mark_text(color=NAIVE_COLOUR, text="Naive model", x="width", dx=6, align="left"),
        names.mark_rule(color=GREY, opacity=0.25),
        names.mark_text(x=-10, align="right").encode(text=alt.Text("label:N")),
        ticks.mark_point(filled=True, opacity=1, size=size).encode(x=x, y=at, **style),
        choosable(
            layer(rows).mark_rect(color=GREY, cursor="pointer").encode(x=x, tooltip=refit_tooltips(fit))
        ),
    ]
    return finish(layers, max(heights.values(), default=CURVE_HEIGHT) + CHOICE_HEIGHT)
