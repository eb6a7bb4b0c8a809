"""Posterior predictive checks: the observed data against the model's replicates."""

from collections.abc import Sequence
from functools import partial

import altair as alt
import numpy as np

from metadid_core.charts import style
from metadid_core.charts.style import DESIGN_COLOURS, INK, NAIVE_COLOUR, POOLED_COLOUR, layer
from metadid_core.results import Fit, predictive
from metadid_core.studies import DESIGN_LABELS
from metadid_core.wording import Units

OBSERVED = "Observed"


def pp_check_cdf(
    fit: Fit, type: str = "summary", study_id: str | None = None, prob: float | None = None
) -> alt.ConcatChart:
    """Plot the observed distribution function against those that the fitted model predicts.

    Parameters
    ----------
    fit : Fit
        The main analysis.
    type : {"summary", "individual"}
        Compare each design's effects, or the individual values in each group and time.
    study_id : str, optional
        With "individual", the study to show. The default is every study with individual data.
    prob : float, optional
        The level of the band. The default is the setting `interval`.

    Returns
    -------
    altair.ConcatChart
    """
    fit = fit.at_level(prob)
    if type == "summary":
        return _panels(effect_cdf_charts(fit))
    known = predictive.individual_studies(fit)
    if type != "individual":
        raise ValueError('type must be "summary" or "individual"')
    if not known or (study_id is not None and study_id not in known):
        raise ValueError(f"The studies with individual data are: {'; '.join(known) or 'none'}")
    names = known if study_id is None else [study_id]
    return _panels([chart for name in names for chart in cell_cdf_charts(fit, name)])


def pp_check_effects(fit: Fit, *, prob: float | None = None) -> alt.LayerChart:
    """Plot each study's observed effect against its posterior predictive interval.

    Parameters
    ----------
    fit : Fit
        The main analysis.
    prob : float, optional
        The level of the intervals. The default is the setting `interval`.

    Returns
    -------
    altair.LayerChart
    """
    fit = fit.at_level(prob)
    return study_check_chart(fit, predictive.study_checks(fit, predictive.replicated_effects(fit)))


def effect_cdf_charts(fit: Fit) -> list[alt.LayerChart]:
    """Return a chart for each design, comparing the observed and predicted distributions of effects."""
    units, axis = fit.units, fit.units.axis("Effect at face value")
    return [
        _cdf_chart(
            check, DESIGN_LABELS[d], axis, predictive.counted(fit), units, DESIGN_COLOURS[d], units.level_name
        )
        for d, check in predictive.effect_cdfs(fit, predictive.replicated_effects(fit)).items()
    ]


def cell_cdf_charts(fit: Fit, study_id: str) -> list[alt.LayerChart]:
    """Return a chart for each group and time of a study, comparing observed and predicted individual values."""
    axis, charts = f"Value ({fit.units.unit or 'outcome units'})", []
    for (group, time), check in predictive.cell_cdfs(fit, study_id).items():
        title = f"{study_id}: {group.capitalize()}, {'before' if time == 'pre' else 'after'}"
        charts.append(_cdf_chart(check, title, axis, "people", None, POOLED_COLOUR, fit.units.level_name))
    return charts


def _cdf_chart(
    check: predictive.CdfCheck,
    title: str,
    x_title: str,
    counted: str,
    units: Units | None,
    colour: str,
    level: str,
) -> alt.LayerChart:
    """Plot the observed empirical CDF over its posterior predictive band."""
    grid = units.display.position(check.grid) if units else check.grid
    columns = np.vstack([grid, check.observed, check.band[1:]]).T.tolist()
    rows = [
        {"x": x, "y": y, "lower": low, "upper": high, "seen": f"{y:.0%}", "band": f"{low:.0%} to {high:.0%}"}
        for x, y, low, high in columns
    ]
    predicted = f"Predicted ({level})"
    common = {
        "x": style.effect_axis("x", x_title, (rows[0]["x"], rows[-1]["x"]), units),
        "color": alt.Color("kind:N", title=None, scale=style.lookup({OBSERVED: INK, predicted: colour})),
        "tooltip": style.tooltips(seen=OBSERVED, band=predicted),
    }
    y = alt.Y("lower:Q", title=f"Share of {counted} below", axis=alt.Axis(format="%", tickCount=3))
    band, line = ([{**row, "kind": kind} for row in rows] for kind in (predicted, OBSERVED))
    layers = [
        layer(band, y=y, y2="upper", **common).mark_area(opacity=0.4, interpolate="step-after"),
        layer(line, y="y", **common).mark_line(strokeWidth=2, interpolate="step-after"),
    ]
    return style.finish(layers, 170).properties(title=alt.Title(title, anchor="start"), width=320)


def _panels(charts: Sequence[alt.LayerChart]) -> alt.ConcatChart:
    """Arrange charts in two columns."""
    config = charts[0].config
    for chart in charts:
        chart.config = alt.Undefined  # only the outermost chart may have one
    return alt.ConcatChart(concat=list(charts), columns=2, config=config).resolve_scale(color="independent")


def study_check_chart(fit: Fit, checks: Sequence[predictive.StudyCheck]) -> alt.LayerChart:
    """Draw each row's observed effect and predictive interval, with a ring around those that fall outside."""
    units = fit.units
    rows = [
        {
            **style.span(check.predicted, units),
            "x": x,
            "name": check.study.id,
            "design": check.study.traits.label,
            "observed": units.display.position(check.observed),
            "seen": units.number(check.observed, check.predicted.upper - check.predicted.lower),
        }
        for x, check in enumerate(checks)
    ]
    outside = [row for row, check in zip(rows, checks, strict=True) if not check.inside]
    title = f"{predictive.counted(fit).capitalize()} by design, with predicted {units.level_name}s;"
    bare, scale = (
        alt.Axis(labels=False, ticks=False, grid=False),
        alt.Scale(domain=[-1, len(rows)], nice=False),
    )
    x = alt.X("x:Q", title=[title, "a ring marks a result outside its interval"], scale=scale, axis=bare)
    y = style.effect_y("lower", units.axis("Effect at face value"), units)
    design, few = style.by_design(check.study.design for check in checks), len(rows) < 100
    marks = partial(layer, rows, x=x, tooltip=style.tooltips(name="Study", seen=OBSERVED, text="Predicted"))
    layers = [
        marks(y=y, y2="upper", color=design["color"]).mark_rule(opacity=0.4, strokeWidth=5 if few else 1),
        layer(outside, x=x, y="observed").mark_point(color=NAIVE_COLOUR, size=280 if few else 60),
        marks(y="observed", **design).mark_point(filled=True, opacity=1, size=60 if few else 12),
    ]
    return style.finish(layers, 340)
