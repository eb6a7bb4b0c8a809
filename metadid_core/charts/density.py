"""Charts of posterior densities and of labelled intervals."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import altair as alt
import numpy as np
from scipy.ndimage import gaussian_filter1d

from metadid_core.charts import style
from metadid_core.charts.style import GREY, INK, POOLED_COLOUR, Row, layer
from metadid_core.model import Estimate, Floats, Marginal, Mixture, Prior, distributions, estimate, quantiles
from metadid_core.wording import Units

# Few, and joined smoothly, since a browser's time to redraw grows with their number.
POINTS = 48
PRIOR_LABEL, PRIOR_COLOUR = "Prior (shape only, not to scale)", "#2AA9B8"
ROW_HEIGHT = 34


@dataclass(frozen=True, eq=False)
class Curve:
    """One posterior to draw. It is a dashed outline if `ghost` is set, and otherwise has its interval shaded."""

    label: str
    marginal: Marginal
    colour: str = POOLED_COLOUR
    ghost: bool = False


@dataclass(frozen=True)
class Window:
    """The part of the axis to show, in the parameter's own units, and the height of the density axis."""

    low: float
    high: float
    top: float
    floor: float = -math.inf  # the least value that the parameter can take

    @classmethod
    def around(cls, *anchors: Marginal, include: Sequence[float] = (), floor: float = -math.inf) -> "Window":
        """Return a window that contains these posteriors. Fixed anchors keep the axes still while a slider moves."""
        low, high = style.padded([*(end for anchor in anchors for end in _bulk(anchor)), *include], 0.2)
        low = max(low, floor)
        return cls(low, high, 1.25 * max(density(anchor, low, high)[1].max() for anchor in anchors), floor)

    def stretched(self, curves: Sequence[Curve]) -> "Window":
        """Return the window enlarged, in coarse steps, if any of these curves would not fit in it."""
        step = (self.high - self.low) / 2
        ends = [end for curve in curves for end in _bulk(curve.marginal, 0.025)]
        low = max(self.low - step * _doubling((self.low - min(ends)) / step), self.floor)
        high = self.high + step * _doubling((max(ends) - self.high) / step)
        peak = max(density(curve.marginal, low, high)[1].max() for curve in curves)
        top = self.top * max(_doubling(peak / self.top), 0.25 if peak < self.top / 5 else 1)
        return Window(low, high, top, self.floor)


def density(
    marginal: Marginal, low: float, high: float, through: Sequence[float] = ()
) -> tuple[Floats, Floats]:
    """Return the x and y of a density curve between `low` and `high`, with the x values in `through` included."""
    if not isinstance(marginal, Mixture):
        even, heights = _smoothed_histogram(marginal, low, high)
        x = np.union1d(even, np.clip(through, even[0], even[-1]))
        return x, np.interp(x, even, heights)
    # Half the points go to the middle, where heavy tails would otherwise leave too few.
    first, left, right, last = np.clip(marginal.quantiles([0.0005, 0.05, 0.95, 0.9995]), low, high)
    outer = np.linspace(first, last, POINTS // 2)
    x = np.union1d(outer[(outer < left) | (outer > right)], np.linspace(left, right, POINTS // 2))
    x = np.union1d(x, np.clip(through, first, last))
    return x, marginal.density(x)


def _smoothed_histogram(draws: Floats, low: float, high: float) -> tuple[Floats, Floats]:
    """Estimate a density from draws, reflecting at the ends because they may be the parameter's bounds."""
    q1, q3 = np.quantile(draws, [0.25, 0.75])
    bandwidth = (q3 - q1) * len(draws) ** -0.2
    start, end = max(low, draws.min()), min(high, draws.max())
    if not start < end:
        return np.array([low, high]), np.zeros(2)
    counts, edges = np.histogram(draws, POINTS, (start, end))
    width = edges[1] - edges[0]
    heights = gaussian_filter1d(counts / (len(draws) * width), max(bandwidth / width, 0.5))
    x = np.linspace(start, end, POINTS)
    return x, np.interp(x, edges[:-1] + width / 2, heights)


def density_chart(
    curves: Sequence[Curve],
    units: Units,
    window: Window | None = None,
    *,
    title: str | None = None,
    markers: Sequence[tuple[str, float]] = (),
    prior: Prior | None = None,
    height: float = 260,
) -> alt.LayerChart:
    """Draw posterior densities, and optionally a prior. `markers` are labelled vertical lines."""
    window = (window or Window.around(*(curve.marginal for curve in curves))).stretched(curves)
    rows = [row for curve in curves for row in _curve_rows(curve, units, window)]
    colours = {curve.label: curve.colour for curve in curves}
    if prior:
        rows += _prior_rows(prior, units, window)
        colours[PRIOR_LABEL] = PRIOR_COLOUR

    strokes: Row = {"symbolType": "stroke", "symbolStrokeWidth": 3, "symbolSize": 300, "symbolOpacity": 1}
    legend = alt.Legend(title=None, columns=style.on_phone(1, 3), **strokes) if len(colours) > 1 else None
    bare = alt.Axis(labels=False, ticks=False, grid=False, domain=False)
    common = {
        "x": style.effect_axis("x", title or units.axis(), None, units),
        "y": alt.Y("y:Q", title="More probable", stack=None, scale=alt.Scale(domain=[0, 1]), axis=bare),
        "color": alt.Color("label:N", scale=style.lookup(colours), legend=legend),
    }
    dashes = alt.StrokeDash("ghost:N", scale=style.lookup({False: [1, 0], True: [6, 4]}), legend=None)
    inside, position = [row for row in rows if row["inside"]], units.display.position
    # Invisible lines at the ends set the axis limits, so that those can change with the data.
    places = [(window.low, 0), (window.high, 0), *[(0.0, 1)] * (window.low <= 0 <= window.high)]
    rules = [{"x": position(x), "seen": seen} for x, seen in places]
    # A browser evaluates these for every point at each redraw, and Vega-Lite's own versions are several times as long.
    tooltip = alt.ExprRef(f"{{'Curve': datum.label, 'Median ({units.level_name})': datum.text}}")
    described = alt.ExprRef("datum.label + ' ' + datum.text")
    smooth: Row = {"clip": True, "interpolate": "monotone", "tooltip": tooltip}
    layers = [
        layer(inside, **common).mark_area(opacity=0.25, aria=False, **smooth),
        layer(rows, strokeDash=dashes, **common).mark_line(strokeWidth=2.5, description=described, **smooth),
        layer(rules, x="x", opacity=alt.Opacity("seen:Q", scale=None)).mark_rule(color=GREY),
    ]
    if prior:
        layers.append(_way_to(prior, units, window))
    if markers:  # The layers stay while a marker is out of view, so that only data change.
        shown = [{"label": name, "x": position(x)} for name, x in markers if window.low <= x <= window.high]
        layers.append(layer(shown, x="x").mark_rule(color=INK, strokeDash=[2, 3], strokeWidth=1.5))
        # The names are above the plot, where no line can cross them.
        layers.append(layer(shown, x="x", text="label").mark_text(baseline="bottom", y=-3))
    return style.finish(layers, height)


def _curve_rows(curve: Curve, units: Units, window: Window) -> list[Row]:
    """Return the chart data for one posterior curve."""
    summary = estimate(curve.marginal, units.level)
    # The interval's ends are added as points, so that the shading stops exactly there.
    points, y = density(curve.marginal, window.low, window.high, [summary.lower, summary.upper])
    inside = (summary.lower <= points) & (points <= summary.upper) & (not curve.ghost)
    common = {"label": curve.label, "text": units.brief(summary), "ghost": curve.ghost}
    heights = y / window.top
    columns = zip(units.display.position(points).tolist(), heights.tolist(), inside.tolist(), strict=True)
    return [{"x": at, "y": height, "inside": shaded, **common} for at, height, shaded in columns]


def _prior_rows(prior: Prior, units: Units, window: Window) -> list[Row]:
    """Return the chart data for a prior, scaled to a fixed peak height and with extra points near its peak."""
    peak = _peak(prior, window)
    near = peak + (window.high - window.low) * np.outer([-1, 1], np.geomspace(2e-4, 0.04, 9)).ravel()
    x = np.union1d(np.linspace(window.low, window.high, POINTS), [peak, *near])
    with np.errstate(all="ignore"):
        log_density = prior.log_density(x)
    possible = np.isfinite(log_density) & (x >= window.floor)
    shown = possible & (window.low <= x) & (x <= window.high)
    x, heights = x[shown], 0.6 * np.exp(log_density[shown] - log_density[possible].max())
    common = {"label": PRIOR_LABEL, "text": "", "ghost": True, "inside": False}
    points = np.column_stack([units.display.position(x), heights]).tolist()
    return [{"x": at, "y": y, **common} for at, y in points]


def _peak(prior: Prior, window: Window) -> float:
    """Return the mode of the prior, within the values that the parameter can take."""
    match prior:
        case distributions.Normal():
            peak = prior.mean
        case distributions.LogNormal():
            peak = math.exp(min(prior.meanlog - prior.sdlog**2, 700))
        case distributions.Gamma():
            peak = (prior.shape - 1) / prior.rate
        case distributions.LKJ() if prior.lean:
            peak = -prior.lean / max(2 * prior.eta - 2 + prior.lean, prior.lean)
        case _:
            peak = 0.0
    return max(peak, window.floor)


def _way_to(prior: Prior, units: Units, window: Window) -> alt.Chart:
    """Draw an arrow towards a prior's peak if it is out of view. The layer always exists, so only data change."""
    peak = _peak(prior, window)
    left, words = peak < window.low, f"The prior peaks at {units.exact(peak)}"
    text = f"← {words}" if left else f"{words} →" * (peak > window.high)
    end, side = (window.low, "left") if left else (window.high, "right")
    arrow = layer([{"x": units.display.position(end), "text": text, "side": side}], x="x", text="text")
    return arrow.mark_text(align=alt.ExprRef("datum.side"), baseline="bottom", y=-3, color=PRIOR_COLOUR)


def _bulk(marginal: Marginal, tail: float = 0.01) -> list[float]:
    """Return the quantiles that cut off `tail` at each end of a posterior."""
    return quantiles(marginal, [tail, 1 - tail]).tolist()


def _doubling(needed: float) -> float:
    """Return the least of 0, 1, 2, 4, … that is at least `needed`."""
    return 2.0 ** max(math.ceil(math.log2(needed)), 0) if needed > 0 else 0.0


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
        {
            "place": place,
            "label": label,
            "colour": (colours or {}).get(label, GREY),
            **style.span(estimate, units),
        }
        | ({"text": texts[label]} if texts else {})
        for place, (label, estimate) in enumerate(estimates.items())
    ]
    ends = [row[end] for row in rows for end in ("lower", "upper")]
    domain = domain or style.padded(ends + [0.0] * units.display.log_axis)  # a ratio is read against 1
    title = f"{units.axis(quantity)}, with {units.level_name}"
    x, y = style.effect_axis("lower", title, domain, units), style.row_places(len(rows))
    common = {
        "y": y,
        "color": style.OWN_COLOUR,
        "tooltip": style.tooltips(label="Row", text=units.level_name),
    }
    layers = [
        layer(rows, x=x, x2="upper", **common).mark_rule(strokeWidth=3),
        layer(rows, x="value", **common).mark_point(filled=True, size=110, opacity=1),
        layer(rows, y=y, text="text").mark_text(align="left", x="width", dx=12),
        *style.no_effect_line(domain),
        style.label_backing(len(rows), y),
        style.row_names(rows, y),
    ]
    return style.finish(layers, alt.Step(ROW_HEIGHT), rows=True)
