"""Charts that compare the pooled model with the naive model and ordinary meta-analysis."""

from collections.abc import Mapping
from itertools import pairwise

import altair as alt

from metadid_core.charts import Curve, density_chart, interval_chart, style
from metadid_core.results import MethodComparison
from metadid_core.studies import DESIGN_LABELS, Design
from metadid_core.wording import departures, share

METHOD_COLOURS = {departures.POOLED_MODEL: style.POOLED_COLOUR, departures.NAIVE_MODEL: style.NAIVE_COLOUR}
_ROW_AXIS = alt.Axis(title=None, labelLimit=0, ticks=False, domain=False)


def gap_chart(comparison: MethodComparison) -> alt.LayerChart:
    """Draw a waterfall chart from the pooled estimate to the naive one, with a bar for each correction."""
    units, points, pooled = (
        comparison.units,
        comparison.partial_estimates,
        comparison.estimates[departures.POOLED_MODEL],
    )
    parts = zip(comparison.printed_gap.items(), pairwise(points), strict=True)
    steps = [
        (departures.POOLED_MODEL, points[0], points[0], points[0]),
        *((f"Ignoring {name}", first, last, amount) for (name, amount), (first, last) in parts),
        (departures.NAIVE_MODEL, points[-1], points[-1], points[-1]),
    ]
    position = units.display.position
    rows: list[style.Row] = []
    for label, first, last, amount in steps:
        bar = {
            "start": position(first),
            "end": position(last),
            "colour": METHOD_COLOURS.get(label, style.GREY),
        }
        rows.append({"label": label, "text": units.number(amount, comparison.precision), **bar})
    # The interval sets the least range, so that a trivial gap looks trivial.
    domain = style.padded(map(position, (*points, pooled.lower, pooled.upper)))
    y = alt.Y("label:N", scale=alt.Scale(domain=[row["label"] for row in rows]), axis=_ROW_AXIS)
    x = style.effect_axis("start", units.axis(), domain, units)
    common = {"y": y, "color": style.OWN_COLOUR, "tooltip": style.tooltips(label="Step", text="Size")}
    layers = [
        style.layer(rows[1:-1], x=x, x2="end", **common).mark_bar(height=16),
        style.layer([rows[0], rows[-1]], x="end", **common).mark_point(filled=True, opacity=1, size=160),
        style.layer(rows, y=y, text="text").mark_text(align="left", x="width", dx=12),
    ]
    return style.finish(layers, alt.Step(34))


def methods_chart(comparison: MethodComparison) -> alt.LayerChart:
    """Draw each method's estimate and interval."""
    return interval_chart(comparison.estimates, comparison.units, METHOD_COLOURS)


def posteriors_chart(comparison: MethodComparison, height: float = 260) -> alt.LayerChart:
    """Draw the posterior densities of the effect under the pooled and naive models."""
    units, naive = (
        comparison.units,
        Curve(departures.NAIVE_MODEL, comparison.naive.marginal(), style.NAIVE_COLOUR),
    )
    title = f"{units.axis()}, with the {units.level_name} shaded"
    curves = [Curve(departures.POOLED_MODEL, comparison.pooled.marginal()), naive]
    return density_chart(curves, units, title=title, height=height)


def design_weight_chart(comparison: MethodComparison) -> alt.LayerChart:
    """Draw the share of the weight that each compared method gives to each design."""
    return share_chart(comparison.design_weights)


def share_chart(shares: Mapping[str, Mapping[Design, float]]) -> alt.LayerChart:
    """Draw a stacked bar for each method, divided by the designs' shares of the weight."""
    rows: list[style.Row] = []
    for place, (method, weights) in enumerate(shares.items()):
        start = 0.0
        for design, weight in weights.items():
            end = start + 100 * max(weight, 0)
            bar = {"place": place, "start": start, "middle": (start + end) / 2, "end": end}
            rows.append({"method": method, "design": DESIGN_LABELS[design], "text": share(weight), **bar})
            start = end
    y = style.row_places(len(shares))
    x = style.effect_axis(
        "start", "Share of the weight (%)", (0, round(max(row["end"] for row in rows), 6)), None
    )
    colour = style.by_design(design for weights in shares.values() for design in weights)["color"]
    about = style.tooltips(method="Method", design="Design", text="Weight")
    wide = [row for row in rows if row["end"] - row["start"] > 5]
    layers = [
        style.layer(rows, x=x, x2="end", y=y, color=colour, tooltip=about).mark_bar(
            height=style.on_phone(16, 24)
        ),
        style.layer(wide, x="middle", y=y, text="text").mark_text(color="black", fontWeight="bold"),
        style.label_backing(len(shares), y),
        style.row_names([{"place": place, "label": method} for place, method in enumerate(shares)], y),
    ]
    return style.finish(layers, alt.Step(38))
