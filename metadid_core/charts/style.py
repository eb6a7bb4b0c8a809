"""The look that all charts share. Colours are Okabe and Ito's, and read on light and dark backgrounds.

Charts write `x=alt.X("value:Q")` rather than `x="value:Q"`, which costs Altair milliseconds each time.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Any, Self

import altair as alt

from metadid_core.model.estimates import Estimate
from metadid_core.studies.display import RATIO_TICKS
from metadid_core.studies.study import DESIGN_LABELS, DESIGNS, OBSERVED_CELLS, Design
from metadid_core.wording.units import Units

Chart = alt.Chart | alt.LayerChart | alt.ConcatChart | alt.FacetChart | alt.HConcatChart | alt.VConcatChart
Row = dict[str, Any]

POOLED_COLOUR, NAIVE_COLOUR, GREY = "#7A5CD0", "#D55E00", "#8A8F98"
INK = "currentColor"  # the page's text colour, whichever the theme

DESIGN_COLOURS: dict[Design, str] = {
    "did": "#0B7FC2",
    "did_change": "#009E73",
    "rct": "#E69F00",
    "pp": "#CC79A7",
}
DESIGN_SHAPES: dict[Design, str] = {
    "did": "square",
    "did_change": "diamond",
    "rct": "circle",
    "pp": "triangle-up",
}

FONT_SIZE = 13
# Pixels to the right of a plot at which its numbers start, and the room that each character needs.
TEXT_GAP, CHARACTER = 14, 6.8
# Vega's test for a window as narrow as a phone's. A file is drawn without a window, so it fails there.
PHONE = "windowSize()[0] <= 640"


class _Layer(alt.Chart):
    """Altair deep-copies every layer four times on the way to a specification, which takes longer than a fit.

    Nothing here changes a layer's parts in place, so a shallow copy is enough.
    """

    def copy(self, deep: bool | Iterable[Any] = True, ignore: list[str] | None = None) -> Self:
        return super().copy(False if deep is True else deep, ignore)


def layer(rows: Sequence[Row]) -> alt.Chart:
    """Start a chart layer from plain rows, which avoids Altair's row limit and global data transformer.

    Each cell must be one value: a list would draw in a file, but not on screen.
    """
    return _Layer({"values": list(rows)})


def on_phone(narrow: float | str, wide: float | str) -> alt.ExprRef:
    """Return a Vega expression that gives `narrow` in a phone-sized window and `wide` otherwise."""
    return alt.ExprRef(f"{PHONE} ? {narrow!r} : {wide!r}")


def row_places(count: int) -> alt.Y:
    """Return a y encoding that positions rows by their `place` field, so that renaming a row does not move it."""
    return alt.Y("place:O", scale=alt.Scale(domain=list(range(count))), axis=None)


def row_names(rows: Sequence[Row], y: alt.Y) -> alt.Chart:
    """Draw each row's `label` to its left, or above it on a phone."""
    place: Row = {"x": on_phone(0, -10), "dy": on_phone(-15, 0), "align": on_phone("left", "right")}
    names: alt.Chart = layer(rows).mark_text(limit=355, **place).encode(y=y, text=alt.Text("label:N"))
    return names


def finish(
    layers: Iterable[alt.Chart | alt.LayerChart], height: float | alt.Step, *, rows: bool = False
) -> alt.LayerChart:
    """Combine layers into one chart with the shared fonts and legend style.

    On a phone the axis title can be wider than the plot, so it extends under the labels at the left, or
    under the numbers at the right of a chart of `rows`.
    """
    text = {"labelFontSize": FONT_SIZE, "titleFontSize": FONT_SIZE + 1, "titleFontWeight": "normal"}
    config = {
        "axis": {**text, "titleLimit": 0, "labelFlush": False},
        "axisX": {"titleAnchor": on_phone("start" if rows else "end", "middle")},
        "legend": {
            **text,
            "orient": "top",
            "labelLimit": 0,
            "columns": on_phone(1, 0),
            "columnPadding": 16,
            "symbolOpacity": 1,
        },
        "text": {"fontSize": FONT_SIZE, "color": INK},
        "view": {"stroke": None},
    }
    return alt.LayerChart(layer=list(layers), height=height, width=640, config=config)


def effect_ticks(units: Units | None, channel: str = "y", **options: Any) -> alt.Axis:
    """Return an axis for effects. A logarithmic axis is labelled with round ratios."""
    if units and units.display.log_axis:
        # The browser chooses the ticks, because a slider changes a chart's rows and nothing else.
        choices = (
            f"span(domain('{channel}')) >= {width} ? {[math.log(tick) for tick in ticks]} : "
            for width, ticks in RATIO_TICKS.items()
        )
        options["values"] = alt.ExprRef("".join(choices) + "[0]")
        options["labelExpr"] = "format(exp(datum.value), ',.3~r')"
    return alt.Axis(**options)


def effect_axis(field: str, title: str, domain: tuple[float, float] | None, units: Units | None) -> alt.X:
    """Return an x encoding for effects, or for plain values if `units` is None. The default domain fits the data."""
    scale = alt.Scale(domain=list(domain) if domain else alt.Undefined, nice=False, zero=False)
    axis = effect_ticks(units, "x", tickCount=on_phone(4, 7))
    return alt.X(field=field, type="quantitative", title=title, scale=scale, axis=axis)


def by_design(designs: Iterable[Design], legend: bool = True) -> dict[str, Any]:
    """Return colour and shape encodings for rows whose `design` field holds a design's label."""
    present = set(designs)
    shown = [design for design in DESIGNS if design in present]
    labels = [DESIGN_LABELS[design] for design in shown]
    common: Row = {"field": "design", "type": "nominal", "legend": alt.Legend(title=None) if legend else None}
    return {
        "color": alt.Color(
            scale=alt.Scale(domain=labels, range=[DESIGN_COLOURS[d] for d in shown]), **common
        ),
        "shape": alt.Shape(scale=alt.Scale(domain=labels, range=[DESIGN_SHAPES[d] for d in shown]), **common),
    }


def tooltips(**titles: str) -> list[alt.Tooltip]:
    """Return tooltips for text fields, given as field="Title"."""
    return [alt.Tooltip(field=field, type="nominal", title=title) for field, title in titles.items()]


def span(estimate: Estimate, units: Units) -> Row:
    """Return an estimate as chart data: the positions `value`, `lower` and `upper`, and its `text`."""
    numbers = {name: units.display.position(value) for name, value in vars(estimate).items()}
    return {**numbers, "text": units.brief(estimate)}


def padded(values: Iterable[float], share: float = 0.05) -> tuple[float, float]:
    """Return the range of the values, widened at each end by `share` of its length."""
    values = list(values)
    low, high = min(values), max(values)
    margin = share * (high - low) or abs(high) or 1.0
    return low - margin, high + margin


def no_effect_line(domain: tuple[float, float]) -> list[alt.Chart]:
    """Return a layer with a vertical line at no effect, or no layer if that is outside the domain."""
    rule = layer([{"value": 0}]).mark_rule(color=GREY).encode(x=alt.X("value:Q"))
    return [rule] if domain[0] <= 0 <= domain[1] else []


def glyph_path(design: Design | None) -> str:
    """An SVG path, 2 units square, of the cells that a design observes, or of all four for None.

    Control is above treatment and before is left of after. A change is a bar across both times.
    """
    boxes = {"pre": (-1, 0.88, 0.88), "post": (0.12, 0.88, 0.88), "change": (-1, 2, 0.4)}
    parts = []
    for group, time in OBSERVED_CELLS[design or "did"]:
        x, width, height = boxes[time]
        y = (-0.56 if group == "control" else 0.56) - height / 2
        parts.append(f"M{x:g},{y:g}h{width:g}v{height:g}h{-width:g}Z")
    return "".join(parts)
