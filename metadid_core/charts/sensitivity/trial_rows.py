"""Refits drawn as the rows of a forest plot, each with its numbers and its verdict."""

from collections.abc import Sequence

import altair as alt

from metadid_core.charts.sensitivity.marks import (
    PLACE,
    by_status,
    choosable,
    conclusion_region,
    effect_domain,
    trial_row,
    trial_tooltips,
)
from metadid_core.charts.style import (
    CHARACTER,
    GREY,
    PHONE,
    POOLED_COLOUR,
    TEXT_GAP,
    Row,
    effect_axis,
    finish,
    layer,
    no_effect_line,
    on_phone,
)
from metadid_core.results.fit import Fit
from metadid_core.results.sensitivity.conclusion import Conclusion
from metadid_core.results.sensitivity.overview import Overview
from metadid_core.results.sensitivity.trials import Trial, fitted
from metadid_core.wording.trial_tables import FAILS, HOLDS, NOT_COUNTED

ROW_HEIGHT, LINE_HEIGHT, NAME_WIDTH = 34, 14, 310
ONE_LINE = 44  # characters


def overview_chart(fit: Fit, overview: Overview) -> alt.LayerChart:
    """Draw the sensitivity overview as a forest plot with one row for each alternative."""
    return trial_chart(fit, overview.trials, contrasts=overview.contrasts)


def trial_chart(
    fit: Fit, trials: Sequence[Trial], *, contrasts: Sequence[Trial] = (), zoom: bool = False
) -> alt.LayerChart:
    """Draw refits as a forest plot, with the first as the reference. With `zoom`, the axis need not include zero."""
    units, conclusion = fit.units, Conclusion.of(fit)
    rows = [trial_row(fit, conclusion, trial, place) for place, trial in enumerate(trials)]
    for contrast in fitted(contrasts):
        rows[trials.index(contrast)]["status"] = NOT_COUNTED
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
            layer(rows).mark_rect(color=GREY, cursor="pointer").encode(y=y, tooltip=trial_tooltips(fit))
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
