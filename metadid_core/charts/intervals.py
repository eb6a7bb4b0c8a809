"""A chart of labelled estimates with their intervals."""

from collections.abc import Mapping

import altair as alt

from metadid_core.charts.style import (
    GREY,
    Row,
    effect_axis,
    finish,
    layer,
    no_effect_line,
    padded,
    row_names,
    row_places,
    span,
    tooltips,
)
from metadid_core.model.estimates import Estimate
from metadid_core.wording.units import Units

ROW_HEIGHT = 34


def interval_chart(
    estimates: Mapping[str, Estimate],
    units: Units,
    colours: Mapping[str, str] | None = None,
    quantity: str = "Effect",
    domain: tuple[float, float] | None = None,
    texts: Mapping[str, str] | None = None,
) -> alt.LayerChart:
    """Plot one labelled estimate on each row, with its numbers (or its entry in `texts`) at the right.

    Rows that have no entry in `colours` are grey.
    """
    units = units if units.precision else units.for_column(estimates.values())
    rows: list[Row] = [
        {"place": place, "label": label, "colour": (colours or {}).get(label, GREY), **span(estimate, units)}
        | ({"text": texts[label]} if texts else {})
        for place, (label, estimate) in enumerate(estimates.items())
    ]
    domain = domain or padded(row[end] for row in rows for end in ("lower", "upper"))
    title = f"{units.axis(quantity)}, with {units.level_name}"
    y = row_places(len(rows))
    marks = layer(rows).encode(
        y=y, color=alt.Color("colour:N", scale=None), tooltip=tooltips(label="Row", text=units.level_name)
    )
    layers = [
        marks.mark_rule(strokeWidth=3).encode(
            x=effect_axis("lower", title, domain, units), x2=alt.X2("upper:Q")
        ),
        marks.mark_point(filled=True, size=110, opacity=1).encode(x=alt.X("value:Q")),
        layer(rows).mark_text(align="left", x="width", dx=12).encode(y=y, text=alt.Text("text:N")),
        *no_effect_line(domain),
        row_names(rows, y),
    ]
    return finish(layers, alt.Step(ROW_HEIGHT), rows=True)
