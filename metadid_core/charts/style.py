"""The look that all charts share. Colours are Okabe and Ito's, and read on light and dark backgrounds."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import altair as alt

from metadid_core.model import Estimate
from metadid_core.studies import DESIGN_LABELS, DESIGNS, OBSERVED_CELLS, RATIO_TICKS, Design
from metadid_core.wording import Units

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
# Naming the chart's width makes Vega repeat the test when the window is resized.
PHONE = "isValid(width) && windowSize()[0] <= 640"
_BACKGROUND = alt.ExprRef("background")
#: Colours each mark by its row's own `colour` field.
OWN_COLOUR = alt.Color("colour:N", scale=None)


class _Layer(alt.Chart):
    """Altair deep-copies every layer four times on the way to a specification, which takes longer than a fit.

    Nothing here changes a layer's parts in place, so a shallow copy is enough.
    """

    def copy(self, deep: bool | Iterable[Any] = True, ignore: list[str] | None = None) -> Self:
        return super().copy(False if deep is True else deep, ignore)


def layer(rows: Sequence[Row], **channels: Any) -> alt.Chart:
    """Start a chart layer from plain rows, which avoids Altair's row limit and global data transformer.

    A channel is an Altair encoding, or the name of a field: text for `text` and a number otherwise. Altair's
    own shorthand costs milliseconds each time. Each cell must be one value: a list would draw in a file, but
    not on screen.
    """
    for name, field in channels.items():
        if isinstance(field, str):
            channels[name] = getattr(alt, name.title())(f"{field}:{'N' if name == 'text' else 'Q'}")
    chart = _Layer({"values": list(rows)})
    return chart.encode(**channels) if channels else chart


def lookup(styles: Mapping[Any, Any]) -> alt.Scale:
    """Return a scale that gives each key its style, such as a colour or a shape."""
    return alt.Scale(domain=list(styles), range=list(styles.values()))


def on_phone(narrow: float | str, wide: float | str) -> alt.ExprRef:
    """Return a Vega expression that gives `narrow` in a phone-sized window and `wide` otherwise."""
    return alt.ExprRef(f"{PHONE} ? {narrow!r} : {wide!r}")


def row_places(count: int) -> alt.Y:
    """Return a y encoding that positions rows by their `place` field, so that renaming a row does not move it."""
    return alt.Y("place:O", scale=alt.Scale(domain=list(range(count))), axis=None)


def row_names(rows: Sequence[Row], y: alt.Y) -> alt.Chart:
    """Draw each row's `label` to its left, or above it on a phone."""
    place: Row = {"x": on_phone(0, -10), "dy": on_phone(-15, 0), "align": on_phone("left", "right")}
    return layer(rows, y=y, text="label").mark_text(limit=355, **place)


def label_backing(count: int, y: alt.Y) -> alt.Chart:
    """Hide the vertical lines behind the labels of `count` rows, which on a phone lie inside the plot."""
    strips = layer([{"place": place} for place in range(count)], y=y).transform_filter(PHONE)
    return strips.mark_rect(x=-1, x2=alt.ExprRef("width + 1"), yOffset=-15, height=15, fill=_BACKGROUND)


def finish(
    layers: Iterable[alt.Chart | alt.LayerChart], height: float | alt.Step, *, rows: bool = False
) -> alt.LayerChart:
    """Combine layers into one chart with the shared fonts and legend style.

    On a phone the axis title can be wider than the plot, so it extends under the labels at the left, or
    under the numbers at the right of a chart of `rows`.
    """
    text = {"labelFontSize": FONT_SIZE, "titleFontSize": FONT_SIZE + 1, "titleFontWeight": "normal"}
    columns = {"columns": on_phone(1, 0), "columnPadding": 16}
    config = {
        "axis": {**text, "titleLimit": 0, "labelFlush": False},
        "axisX": {"titleAnchor": on_phone("start" if rows else "end", "middle")},
        "legend": {**text, **columns, "orient": "top", "labelLimit": 0, "symbolOpacity": 1},
        "text": {"fontSize": FONT_SIZE, "color": INK},
        "view": {"stroke": None},
    }
    return alt.LayerChart(layer=list(layers), height=height, width=640, config=config)


def effect_ticks(
    units: Units | None, channel: str = "y", domain: tuple[float, float] | None = None, **options: Any
) -> alt.Axis:
    """Return an axis for effects. A logarithmic axis is labelled with round ratios.

    A panel of a larger chart must give its `domain`, because Vega-Lite renames the scales of panels.
    """
    if units and units.display.log_axis:
        # The browser chooses the ticks, because a slider changes a chart's rows and nothing else.
        ends = list(map(float, domain)) if domain else f"domain('{channel}')"
        # A phone takes fewer, or Vega would drop every other label, which may be the one at 1.
        span = f"span({ends})" + f" * ({PHONE} ? 1.6 : 1)" * (channel == "x")
        # A clamped scale would pile the ticks that are out of range at its ends, so those are made NaN.
        shown = f"inrange(log({{0}}), {ends}) ? log({{0}}) : NaN".format
        choices = (f"{span} >= {w} ? [{', '.join(map(shown, ticks))}] : " for w, ticks in RATIO_TICKS.items())
        options["values"] = alt.ExprRef("".join(choices) + "[0]")
        options["tickCount"] = 30  # above this number, Vega would drop every other tick
        options["labelExpr"] = "format(exp(datum.value), ',.3~r')"
    return alt.Axis(**options)


def effect_axis(
    field: str, title: str, domain: tuple[float, float] | None, units: Units | None, *, clamp: bool = False
) -> alt.X:
    """Return an x encoding for effects, or for plain values if `units` is None. The default domain fits the data.

    With `clamp`, marks are cut off at the ends of the axis. That is much quicker to draw than clipping them.
    """
    scale = alt.Scale(domain=list(domain) if domain else alt.Undefined, nice=False, zero=False, clamp=clamp)
    axis = effect_ticks(units, "x", domain, tickCount=on_phone(4, 7))
    return alt.X(field=field, type="quantitative", title=title, scale=scale, axis=axis)


def effect_y(field: str, title: str, units: Units, **scale: Any) -> alt.Y:
    """Return a y encoding for effects. `scale` holds further options of its scale."""
    return alt.Y(f"{field}:Q", title=title, scale=alt.Scale(zero=False, **scale), axis=effect_ticks(units))


def by_design(designs: Iterable[Design], legend: bool = True) -> dict[str, Any]:
    """Return colour and shape encodings for rows whose `design` field holds a design's label."""
    shown, key = sorted(set(designs), key=list(DESIGNS).index), alt.Legend(title=None) if legend else None
    colours = lookup({DESIGN_LABELS[design]: DESIGN_COLOURS[design] for design in shown})
    shapes = lookup({DESIGN_LABELS[design]: DESIGN_SHAPES[design] for design in shown})
    common: Row = {"field": "design", "type": "nominal", "legend": key}
    return {"color": alt.Color(scale=colours, **common), "shape": alt.Shape(scale=shapes, **common)}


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
    return [layer([{"value": 0}], x="value").mark_rule(color=GREY)] if domain[0] <= 0 <= domain[1] else []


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
