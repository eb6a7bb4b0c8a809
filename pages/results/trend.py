"""The control arms' changes, and the time trend that they imply."""

from collections.abc import Sequence

import altair as alt

from metadid_core.charts.style import GREY, POOLED_COLOUR, by_design, finish, layer, span, tooltips
from metadid_core.results.fit import Fit
from metadid_core.studies.study import DESIGN_LABELS
from metadid_core.wording.units import parameter_label
from pages.results.control_changes import ControlChange


def trend_chart(fit: Fit, changes: Sequence[ControlChange]) -> alt.LayerChart:
    """One stretch of studies for each mean trend, with that trend's interval as a band behind it."""
    units, ordered = fit.units, sorted(changes, key=lambda change: change.pool)
    rows = [
        {"x": x, "name": row.study.id, "design": DESIGN_LABELS[row.study.design], **span(row.change, units)}
        for x, row in enumerate(ordered)
    ]
    pools = [change.pool for change in ordered]
    bands = [
        {
            "x": pools.index(pool) - 0.5,
            "end": pools.index(pool) + pools.count(pool) - 0.5,
            "name": parameter_label(pool),
            **span(fit.estimate(pool), units),
        }
        for pool in dict.fromkeys(pools)
    ]
    x = alt.X(
        "x:Q",
        title="Control arms, from the lowest change to the highest",
        scale=alt.Scale(domain=[-0.5, len(rows) - 0.5], nice=False),
        axis=alt.Axis(labels=False, ticks=False, grid=False),
    )
    y = alt.Y("lower:Q", title=units.axis("Change"))
    about = tooltips(name="Name", text=f"Change ({units.level_name})")
    style = by_design(change.study.design for change in changes)
    band, arms = (
        layer(bands).encode(x=x, x2=alt.X2("end:Q"), tooltip=about),
        layer(rows).encode(x=x, tooltip=about),
    )
    layers = [
        band.mark_rect(color=POOLED_COLOUR, opacity=0.2).encode(y=y, y2=alt.Y2("upper:Q")),
        band.mark_rule(color=POOLED_COLOUR, strokeWidth=2).encode(y=alt.Y("value:Q")),
        layer([{"value": 0}]).mark_rule(color=GREY).encode(y=alt.Y("value:Q")),
        arms.mark_rule(opacity=0.6).encode(y=y, y2=alt.Y2("upper:Q"), color=style["color"]),
        arms.mark_point(filled=True, opacity=1, size=70 if len(rows) < 80 else 20).encode(
            y=alt.Y("value:Q"), **style
        ),
    ]
    return finish(layers, 320)
