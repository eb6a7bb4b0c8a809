"""The charts of the Checks screen, and their captions."""

from collections.abc import Sequence

import altair as alt
import numpy as np
from scipy.special import ndtri

from metadid_core.charts.density import interval_chart
from metadid_core.charts.style import (
    DESIGN_COLOURS,
    GREY,
    POOLED_COLOUR,
    by_design,
    effect_axis,
    effect_ticks,
    finish,
    layer,
    padded,
    span,
    tooltips,
)
from metadid_core.results.fit import Fit
from metadid_core.results.funnel import Funnel
from metadid_core.results.model_verdict import DesignCheck, design_residual_texts
from metadid_core.results.predictive import counted
from metadid_core.studies.study import DESIGN_LABELS, DESIGNS, by_study
from metadid_core.wording.departures import corrections
from metadid_core.wording.units import joined, on_effect_scale, parameter_label

TRACE_POINTS = 250
CONTOURS = (0.01, 0.05, 0.1)


def distributions_caption(fit: Fit) -> str:
    """Return the caption for the observed and predicted distributions of study effects."""
    return (
        "The line shows the share of studies with an effect at or below each value, and the band shows what the "
        "model expects. If the model fits, each point on the line lies within the band with a probability of "
        f"about {100 * fit.units.level:g}% or more."
    )


def each_study_caption(fit: Fit) -> str:
    """Return the caption for the chart of each study against its predictive interval."""
    one = "study" if counted(fit) == "studies" else "row"
    return (
        f"Each bar is the {fit.units.level_name} in which the model expects the result of such a {one}. If the "
        f"model fits, about {100 * (1 - fit.units.level):g}% or fewer of the observed results lie outside their bars."
    )


def cells_caption(fit: Fit) -> str:
    """Return the caption for the distributions of individual participants' values."""
    return (
        "Each line shows the share of people at or below each value. If the values follow a normal distribution, "
        f"as the model assumes, each point lies within its band with a probability of about {100 * fit.units.level:g}%."
    )


def agreement_caption(fit: Fit) -> str:
    """Return the caption for the chart of agreement between designs."""
    return (
        "Each row shows how much one design's results differ from all the other studies, after the model's "
        f"corrections. A design disagrees if its {fit.units.level_name} excludes {fit.units.null_name}. "
        "These are not differences between the subtotals of the forest plot."
    )


def funnel_caption(found: Funnel) -> str:
    """Return the funnel plot's caption, naming the corrections applied to its points."""
    model, points = found.fit.model, "without any correction"
    if found.corrected:
        removed = corrections(model) + ["covariates"] * bool(
            model.regression.slopes or model.regression.multipliers
        )
        points = f"corrected for {joined(removed or ['random differences between groups at baseline'])}"
    averaged = " A study's rows are averaged." * (len(found.values) < len(model.studies))
    return (
        f"Each point is one study's own effect, {points}.{averaged} More precise studies are higher up. About "
        f"{100 * found.fit.units.level:g}% should lie between the dashed lines, spread evenly around the pooled "
        "effect. From dark to light, the shading shows where a study's p value is above 0.1, 0.05 and 0.01."
    )


def agreement_chart(fit: Fit, checks: Sequence[DesignCheck]) -> alt.LayerChart:
    """Draw each design's residual difference from the other designs, with its interval."""
    misses = {DESIGN_LABELS[check.design]: check.residual for check in checks}
    colours = {DESIGN_LABELS[design]: colour for design, colour in DESIGN_COLOURS.items()}
    ends = [
        fit.units.display.position(end) for miss in misses.values() for end in (0, miss.lower, miss.upper)
    ]
    texts = design_residual_texts(fit, checks)
    return interval_chart(misses, fit.units, colours, "Unexplained difference", padded(ends), texts)


def funnel_chart(funnel: Funnel) -> alt.LayerChart:
    """Draw a contour-enhanced funnel plot, with the region in which the model expects studies."""
    units, studies = funnel.fit.units, by_study(funnel.fit.model.studies)
    designs = [min((row.design for row in own), key=list(DESIGNS).index) for own in studies.values()]
    columns = zip(studies, designs, funnel.values.tolist(), funnel.errors.tolist(), strict=True)
    rows = [
        {
            "value": units.display.position(value),
            "error": units.display.spread(error),
            "name": name,
            "design": DESIGN_LABELS[design],
            "text": units.number(value, error),
        }
        for name, design, value, error in columns
    ]
    deepest = 1.08 * float(funnel.errors.max())
    band = [
        {"error": units.display.spread(error), **span(funnel.expected(error), units)}
        for error in np.linspace(0, deepest, 20).tolist()
    ]
    domain = padded([0, band[-1]["lower"], band[-1]["upper"], *(row["value"] for row in rows)])
    y = alt.Y(
        "error:Q",
        title=units.for_spread().axis("Standard error"),
        scale=alt.Scale(domain=[units.display.spread(deepest), 0], nice=False),
        axis=alt.Axis(grid=False, tickCount=6),
    )
    x = effect_axis("lower", units.axis("Corrected effect" if funnel.corrected else "Effect"), domain, units)
    edge = layer(band).mark_line(color=POOLED_COLOUR, strokeDash=[4, 4], strokeWidth=1.2, orient="horizontal")
    layers = [
        _contours(units.display.spread(deepest)).encode(
            x=x.axis(effect_ticks(units, "x", grid=False, tickCount=7)), y=y
        ),
        *(edge.encode(x=alt.X(f"{end}:Q"), y=y) for end in ("lower", "upper")),
        layer(band[:1]).mark_rule(color=POOLED_COLOUR).encode(x=alt.X("value:Q")),
        layer(rows)
        .mark_point(filled=True, opacity=0.85, size=70 if len(rows) < 100 else 25)
        .encode(x=alt.X("value:Q"), y=y, tooltip=tooltips(name="Study", text="Effect"), **by_design(designs)),
    ]
    return finish(layers, 340)


def _contours(deepest: float) -> alt.Chart:
    """Shade the funnel plot's regions of non-significance, down to the standard error `deepest`."""
    rows = [
        {"p": p, "error": error, "lower": ndtri(p / 2) * error, "upper": -ndtri(p / 2) * error}
        for p in CONTOURS
        for error in (0, deepest)
    ]
    shaded = layer(rows).mark_area(color=GREY, opacity=0.13, orient="horizontal", clip=True)
    chart: alt.Chart = shaded.encode(x2=alt.X2("upper:Q"), detail=alt.Detail("p:N"))
    return chart


def trace_chart(fit: Fit, parameter: str) -> alt.LayerChart:
    """Draw a trace plot of one parameter of a Stan fit, thinning the chains."""
    units, label = fit.units.for_parameter(parameter), parameter_label(parameter)
    chains = units.display.position(fit.draws(parameter)).reshape(fit.posterior.diagnostics.chains or 1, -1)
    step = max(chains.shape[1] // TRACE_POINTS, 1)
    rows = [
        {"chain": f"Chain {number}", "draw": step * i + 1, "value": value}
        for number, chain in enumerate(chains[:, ::step].tolist(), start=1)
        for i, value in enumerate(chain)
    ]
    line = (
        layer(rows)
        .mark_line(strokeWidth=1, opacity=0.7)
        .encode(
            x=alt.X("draw:Q", title="Draw"),
            y=alt.Y(
                "value:Q",
                title=units.axis(label) if on_effect_scale(parameter) else label,
                scale=alt.Scale(zero=False),
                axis=effect_ticks(units),
            ),
            color=alt.Color("chain:N", title=None, scale=alt.Scale(scheme="viridis")),
            tooltip=["chain:N", "draw:Q", alt.Tooltip("value:Q", format=".3g")],
        )
    )
    return finish([line], 260)
