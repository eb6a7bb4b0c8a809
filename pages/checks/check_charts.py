"""The charts of the Checks screen, and their captions."""

from collections.abc import Sequence

import altair as alt
import numpy as np
from scipy.special import ndtri

from metadid_core.charts import interval_chart, style
from metadid_core.results import Fit, Funnel, model_verdict, predictive
from metadid_core.studies import DESIGN_LABELS, DESIGNS, by_study
from metadid_core.wording import joined, on_effect_scale, parameter_label

TRACE_POINTS = 250
CONTOURS = (0.01, 0.05, 0.1)


def distributions_caption(fit: Fit) -> str:
    """Return the caption for the observed and predicted distributions of study effects."""
    return (
        "If the model fits, the line stays mostly inside the band. The line shows the share of studies whose "
        f"effect is at or below each value. The band is where the model expects it to lie ({fit.units.level_name})."
    )


def each_study_caption(fit: Fit) -> str:
    """Return the caption for the chart of each study against its predictive interval."""
    one = "study" if predictive.counted(fit) == "studies" else "row"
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
        "This check finds only large disagreements. To compare the designs' effects, see the results by subgroup."
    )


def funnel_caption(found: Funnel) -> str:
    """Return the funnel plot's caption, naming the corrections applied to its points."""
    points = f"corrected for {joined(found.corrected_for)}" if found.corrected_for else "at face value"
    averaged = " A study's rows are averaged." * (len(found.values) < len(found.fit.model.studies))
    return (
        f"Each point is one study's own effect, {points}.{averaged} More precise studies are higher up. About "
        f"{100 * found.fit.units.level:g}% should lie between the dashed lines, spread evenly around the pooled "
        "effect. The grey bands show where a study's own p value is above 0.1 (innermost), 0.05 or 0.01 (outermost)."
    )


def agreement_chart(fit: Fit, checks: Sequence[model_verdict.DesignCheck]) -> alt.LayerChart:
    """Draw each design's residual difference from the other designs, with its interval."""
    misses = {DESIGN_LABELS[check.design]: check.residual for check in checks}
    colours = {DESIGN_LABELS[design]: colour for design, colour in style.DESIGN_COLOURS.items()}
    ends = [fit.units.display.position(x) for miss in misses.values() for x in (0, miss.lower, miss.upper)]
    texts = model_verdict.design_residual_texts(fit, checks)
    return interval_chart(misses, fit.units, colours, "Unexplained difference", style.padded(ends), texts)


def funnel_chart(funnel: Funnel) -> alt.LayerChart:
    """Draw a contour-enhanced funnel plot, with the region in which the model expects studies."""
    units, studies = funnel.fit.units, by_study(funnel.fit.model.studies)
    designs = [min((row.design for row in own), key=list(DESIGNS).index) for own in studies.values()]
    columns = zip(studies, designs, funnel.values.tolist(), funnel.errors.tolist(), strict=True)
    rows: list[style.Row] = []
    for name, design, value, error in columns:
        point = {"value": units.display.position(value), "error": units.display.spread(error)}
        rows.append(dict(point, name=name, design=DESIGN_LABELS[design], text=units.number(value, error)))
    deepest = 1.08 * float(funnel.errors.max())
    band = [
        {"error": units.display.spread(error), **style.span(funnel.expected(error), units)}
        for error in np.linspace(0, deepest, 20).tolist()
    ]
    domain = style.padded([0, band[-1]["lower"], band[-1]["upper"], *(row["value"] for row in rows)])
    bottom, title = units.display.spread(deepest), units.for_spread().axis("Standard error")
    scale = alt.Scale(domain=[bottom, 0], nice=False)
    y = alt.Y("error:Q", title=title, scale=scale, axis=alt.Axis(grid=False, tickCount=6))
    quantity = "Corrected effect" if funnel.corrected_for else "Effect"
    x = style.effect_axis("lower", units.axis(quantity), domain, units, clamp=True)
    x = x.axis(style.effect_ticks(units, "x", grid=False, tickCount=7))
    contours = [
        {"p": p, "error": error, "lower": ndtri(p / 2) * error, "upper": -ndtri(p / 2) * error}
        for p in CONTOURS
        # The outline has a corner wherever it meets an end of the axis.
        for error in sorted({0, bottom, *(min(abs(end / ndtri(p / 2)), bottom) for end in domain)})
    ]
    shaded = style.layer(contours, x=x, x2="upper", y=y, detail=alt.Detail("p:N"))
    dashed: style.Row = {
        "color": style.POOLED_COLOUR,
        "strokeDash": [4, 4],
        "strokeWidth": 1.2,
        "orient": "horizontal",
    }
    points = style.layer(
        rows, x="value", y=y, tooltip=style.tooltips(name="Study", text="Effect"), **style.by_design(designs)
    )
    layers = [
        shaded.mark_area(color=style.GREY, opacity=0.13, orient="horizontal"),
        *(style.layer(band, x=end, y=y).mark_line(**dashed) for end in ("lower", "upper")),
        style.layer(band[:1], x="value").mark_rule(color=style.POOLED_COLOUR),
        points.mark_point(filled=True, opacity=0.85, size=70 if len(rows) < 100 else 25),
    ]
    return style.finish(layers, 340)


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
    y = style.effect_y("value", units.axis(label) if on_effect_scale(parameter) else label, units)
    colour = alt.Color("chain:N", title=None, scale=alt.Scale(scheme="viridis"))
    about = ["chain:N", "draw:Q", alt.Tooltip("value:Q", format=".3g")]
    line = style.layer(rows, x=alt.X("draw:Q", title="Draw"), y=y, color=colour, tooltip=about)
    return style.finish([line.mark_line(strokeWidth=1, opacity=0.7)], 260)
