"""Charts of posterior densities and of labelled intervals."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import altair as alt
import numpy as np
from scipy.ndimage import gaussian_filter1d

from metadid_core.charts.style import (
    GREY,
    INK,
    POOLED_COLOUR,
    Row,
    effect_axis,
    finish,
    layer,
    no_effect_line,
    on_phone,
    padded,
    row_names,
    row_places,
    span,
    tooltips,
)
from metadid_core.model.arrays import Floats
from metadid_core.model.distributions import LKJ, Gamma, LogNormal, Normal, Prior
from metadid_core.model.estimates import Estimate, Marginal, Mixture, estimate, quantiles
from metadid_core.wording.units import Units

# Few, and joined smoothly, since a browser's time to redraw grows with their number.
POINTS = 48
PRIOR_LABEL, PRIOR_COLOUR = "Prior (height rescaled)", "#2AA9B8"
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
        low, high = padded([*(end for anchor in anchors for end in _bulk(anchor)), *include], 0.2)
        low = max(low, floor)
        return cls(low, high, 1.25 * max(density(anchor, low, high)[1].max() for anchor in anchors), floor)

    def stretched(self, curves: Sequence[Curve]) -> "Window":
        """Return the window enlarged, in coarse steps, if any of these curves would not fit in it."""
        step, ends = (
            (self.high - self.low) / 2,
            [end for curve in curves for end in _bulk(curve.marginal, 0.025)],
        )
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
    styles = {curve.label: (curve.colour, curve.ghost) for curve in curves}
    if prior:
        rows += _prior_rows(prior, units, window)
        styles[PRIOR_LABEL] = (PRIOR_COLOUR, True)

    strokes: Row = {"symbolType": "stroke", "symbolStrokeWidth": 3, "symbolSize": 300, "symbolOpacity": 1}
    legend = alt.Legend(title=None, columns=on_phone(1, 3), **strokes) if len(styles) > 1 else None
    colours = alt.Scale(domain=list(styles), range=[colour for colour, _ in styles.values()])
    dashes = alt.Scale(domain=[False, True], range=[[1, 0], [6, 4]])
    encoding: Row = {
        "x": effect_axis("x", title or units.axis(), None, units),
        "y": alt.Y(
            "y:Q",
            title="Posterior density",
            stack=None,
            scale=alt.Scale(domain=[0, 1]),
            axis=alt.Axis(labels=False, ticks=False, grid=False, domain=False),
        ),
        "color": alt.Color("label:N", scale=colours, legend=legend),
        "tooltip": tooltips(label="Curve", text=f"Median ({units.level_name})"),
    }
    layers = [
        layer([row for row in rows if row["inside"]])
        .mark_area(opacity=0.25, clip=True, interpolate="monotone")
        .encode(**encoding),
        layer(rows)
        .mark_line(strokeWidth=2.5, clip=True, interpolate="monotone")
        .encode(strokeDash=alt.StrokeDash("ghost:N", scale=dashes, legend=None), **encoding),
        _ends_and_zero(window, units),
    ]
    if prior:
        layers += _way_to(prior, units, window)
    if shown := [
        {"label": name, "x": units.display.position(x)}
        for name, x in markers
        if window.low <= x <= window.high
    ]:
        layers += [
            layer(shown).mark_rule(color=INK, strokeDash=[2, 3], strokeWidth=1.5).encode(x=alt.X("x:Q")),
            layer(shown)
            .mark_text(baseline="bottom", y=-3)  # above the plot, where no line can cross it
            .encode(x=alt.X("x:Q"), text=alt.Text("label:N")),
        ]
    return finish(layers, height)


def _ends_and_zero(window: Window, units: Units) -> alt.Chart:
    """Draw a line at zero, and invisible lines that set the axis limits so that those can change with the data."""
    places = [(window.low, 0), (window.high, 0), *[(0.0, 1)] * (window.low <= 0 <= window.high)]
    rules: alt.Chart = layer(
        [{"x": units.display.position(x), "seen": seen} for x, seen in places]
    ).mark_rule(color=GREY)
    return rules.encode(x=alt.X("x:Q"), opacity=alt.Opacity("seen:Q", scale=None))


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
    return [
        {"x": at, "y": y, **common}
        for at, y in zip(units.display.position(x).tolist(), heights.tolist(), strict=True)
    ]


def _peak(prior: Prior, window: Window) -> float:
    """Return the mode of the prior, within the values that the parameter can take."""
    match prior:
        case Normal():
            peak = prior.mean
        case LogNormal():
            peak = math.exp(min(prior.meanlog - prior.sdlog**2, 700))
        case Gamma():
            peak = (prior.shape - 1) / prior.rate
        case LKJ() if prior.lean:
            peak = -prior.lean / max(2 * prior.eta - 2 + prior.lean, prior.lean)
        case _:
            peak = 0.0
    return max(peak, window.floor)


def _way_to(prior: Prior, units: Units, window: Window) -> list[alt.Chart]:
    """Draw an arrow towards a prior's peak if it is out of view. The layer always exists, so only data change."""
    peak = _peak(prior, window)
    left, words = peak < window.low, f"The prior peaks at {units.exact(peak)}"
    row = {
        "x": units.display.position(window.low if left else window.high),
        "text": f"← {words}" if left else f"{words} →" * (peak > window.high),
        "side": "left" if left else "right",
    }
    text = layer([row]).mark_text(
        align=alt.ExprRef("datum.side"), baseline="bottom", y=-3, color=PRIOR_COLOUR
    )
    return [text.encode(x=alt.X("x:Q"), text=alt.Text("text:N"))]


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
