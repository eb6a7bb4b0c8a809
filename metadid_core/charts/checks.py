"""Charts that test a fit: predictive checks, the funnel plot and Stan's traces."""

from collections.abc import Sequence

import altair as alt
import numpy as np

from metadid_core.charts.intervals import interval_chart
from metadid_core.charts.style import (
    DESIGN_COLOURS,
    GREY,
    INK,
    NAIVE_COLOUR,
    POOLED_COLOUR,
    Row,
    by_design,
    effect_axis,
    finish,
    layer,
    padded,
    span,
    tooltips,
)
from metadid_core.results.fit import Fit
from metadid_core.results.funnel import Funnel
from metadid_core.results.predictive import (
    CdfCheck,
    DesignCheck,
    StudyCheck,
    cell_cdfs,
    design_misses,
    effect_cdfs,
    individual_studies,
    replicated_effects,
    study_checks,
)
from metadid_core.studies.study import DESIGN_LABELS
from metadid_core.wording.units import on_effect_scale, parameter_label

OBSERVED = "Observed"
TRACE_POINTS = 250


def pp_check_cdf(fit: Fit, type: str = "summary", study_id: str | None = None) -> alt.ConcatChart:
    """Observed against replicated distributions: of each design's effects, or of each cell's individual values.

    `type="individual"` shows the study `study_id`, or else every study with individual data.
    """
    if type == "summary":
        checks = effect_cdfs(fit, replicated_effects(fit))
        return _panels(
            [effect_cdf_chart(fit, check, DESIGN_COLOURS[design]) for design, check in checks.items()]
        )
    known = individual_studies(fit)
    if type != "individual":
        raise ValueError('type must be "summary" or "individual"')
    if not known or (study_id is not None and study_id not in known):
        raise ValueError(f"The studies with individual data are: {'; '.join(known) or 'none'}")
    names = known if study_id is None else [study_id]
    return _panels([cell_cdf_chart(fit, name, check) for name in names for check in cell_cdfs(fit, name)])


def pp_check_effects(fit: Fit) -> alt.LayerChart:
    """Each study's observed effect against the interval in which the model would expect it."""
    return study_check_chart(fit, study_checks(fit, replicated_effects(fit)))


def effect_cdf_chart(fit: Fit, check: CdfCheck, colour: str) -> alt.LayerChart:
    units = fit.units
    return _cdf_chart(
        check,
        check.label,
        units.axis("Effect at face value"),
        "studies",
        units.factor,
        colour,
        units.level_name,
    )


def cell_cdf_chart(fit: Fit, study_id: str, check: CdfCheck) -> alt.LayerChart:
    title = f"Value ({fit.units.unit or 'outcome units'})"
    return _cdf_chart(
        check, f"{study_id}: {check.label}", title, "people", 1, POOLED_COLOUR, fit.units.level_name
    )


def _cdf_chart(
    check: CdfCheck, title: str, x_title: str, counted: str, factor: float, colour: str, level: str
) -> alt.LayerChart:
    columns = np.vstack([check.grid * factor, check.observed, check.band[1:]]).T.tolist()
    rows = [
        {
            "x": x,
            "observed": seen,
            "lower": low,
            "upper": high,
            "seen": f"{seen:.0%}",
            "band": f"{low:.0%} to {high:.0%}",
        }
        for x, seen, low, high in columns
    ]
    predicted = f"Predicted ({level})"
    key = alt.Color("kind:N", title=None, scale=alt.Scale(domain=[OBSERVED, predicted], range=[INK, colour]))
    common: Row = {
        "x": effect_axis("x", x_title, (rows[0]["x"], rows[-1]["x"])),
        "color": key,
        "tooltip": tooltips(seen=OBSERVED, band=predicted),
    }
    y = alt.Y("lower:Q", title=f"Share of {counted} below", axis=alt.Axis(format="%", tickCount=3))
    band, line = (layer([{**row, "kind": kind} for row in rows]) for kind in (predicted, OBSERVED))
    layers = [
        band.mark_area(opacity=0.4, interpolate="step-after").encode(y=y, y2=alt.Y2("upper:Q"), **common),
        line.mark_line(strokeWidth=2, interpolate="step-after").encode(y=alt.Y("observed:Q"), **common),
    ]
    return finish(layers, 170).properties(title=alt.Title(title, anchor="start"), width=320)


def _panels(charts: Sequence[alt.LayerChart]) -> alt.ConcatChart:
    config = charts[0].config
    for chart in charts:
        chart.config = alt.Undefined  # only the outermost chart may have one
    return alt.ConcatChart(concat=list(charts), columns=2, config=config).resolve_scale(color="independent")


def study_check_chart(fit: Fit, checks: Sequence[StudyCheck]) -> alt.LayerChart:
    units = fit.units
    rows = [
        {
            **span(check.predicted, units),
            "x": x,
            "name": check.study.id,
            "design": DESIGN_LABELS[check.study.design],
            "observed": check.observed * units.factor,
            "seen": units.number(check.observed, check.predicted.upper - check.predicted.lower),
        }
        for x, check in enumerate(checks)
    ]
    outside = [row for row, check in zip(rows, checks, strict=True) if not check.inside]
    x = alt.X(
        "x:Q",
        title=f"Studies by design, with {units.level_name}s of prediction; a ring marks one outside",
        scale=alt.Scale(domain=[-1, len(rows)], nice=False),
        axis=alt.Axis(labels=False, ticks=False, grid=False),
    )
    y = alt.Y("lower:Q", title=units.axis("Effect at face value"), scale=alt.Scale(zero=False))
    style, few = by_design(check.study.design for check in checks), len(rows) < 100
    marks = layer(rows).encode(x=x, tooltip=tooltips(name="Study", seen=OBSERVED, text="Predicted"))
    layers = [
        marks.mark_rule(opacity=0.4, strokeWidth=5 if few else 1).encode(
            y=y, y2=alt.Y2("upper:Q"), color=style["color"]
        ),
        layer(outside)
        .mark_point(color=NAIVE_COLOUR, size=280 if few else 60)
        .encode(x=x, y=alt.Y("observed:Q")),
        marks.mark_point(filled=True, opacity=1, size=60 if few else 12).encode(
            y=alt.Y("observed:Q"), **style
        ),
    ]
    return finish(layers, 340)


def agreement_chart(fit: Fit, checks: Sequence[DesignCheck]) -> alt.LayerChart:
    """How far each design's studies lie from the rest."""
    misses = {DESIGN_LABELS[check.design]: check.miss for check in checks}
    colours = {DESIGN_LABELS[design]: colour for design, colour in DESIGN_COLOURS.items()}
    ends = [end * fit.units.factor for miss in misses.values() for end in (0, miss.lower, miss.upper)]
    texts = design_misses(fit, checks)
    return interval_chart(misses, fit.units, colours, "Unexplained difference", padded(ends), texts)


def funnel_chart(funnel: Funnel) -> alt.LayerChart:
    fit, units = funnel.fit, funnel.fit.units
    rows = [
        {
            "value": value * units.factor,
            "error": error * units.factor,
            "name": study.id,
            "design": DESIGN_LABELS[study.design],
            "text": units.number(value, error),
        }
        for study, value, error in zip(
            fit.model.studies, funnel.values.tolist(), funnel.errors.tolist(), strict=True
        )
    ]
    deepest = 1.08 * float(funnel.errors.max())
    band = [
        {"error": error * units.factor, **span(funnel.expected(error), units)}
        for error in np.linspace(0, deepest, 20).tolist()
    ]
    domain = padded([*(row["value"] for row in rows), band[-1]["lower"], band[-1]["upper"]])
    y = alt.Y(
        "error:Q",
        title=units.axis("Standard error"),
        scale=alt.Scale(domain=[deepest * units.factor, 0], nice=False),
    )
    x = effect_axis("lower", units.axis("Corrected effect" if funnel.corrected else "Effect"), domain)
    layers = [
        layer(band)
        .mark_area(color=GREY, opacity=0.18, orient="horizontal")
        .encode(x=x, x2=alt.X2("upper:Q"), y=y),
        layer(band[:1]).mark_rule(color=POOLED_COLOUR, strokeDash=[4, 4]).encode(x=alt.X("value:Q")),
        layer(rows)
        .mark_point(filled=True, opacity=0.85, size=70 if len(rows) < 100 else 25)
        .encode(
            x=alt.X("value:Q"),
            y=y,
            tooltip=tooltips(name="Study", text="Effect"),
            **by_design(s.design for s in fit.model.studies),
        ),
    ]
    return finish(layers, 340)


def trace_chart(fit: Fit, parameter: str) -> alt.LayerChart:
    """The chains of a Stan fit, thinned for drawing."""
    units, label = fit.units.for_parameter(parameter), parameter_label(parameter)
    chains = fit.draws(parameter).reshape(fit.posterior.diagnostics.chains or 1, -1) * units.factor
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
            ),
            color=alt.Color("chain:N", title=None, scale=alt.Scale(scheme="viridis")),
            tooltip=["chain:N", "draw:Q", alt.Tooltip("value:Q", format=".3g")],
        )
    )
    return finish([line], 260)
