"""The bubble plot of the effect against a numeric covariate."""

from collections.abc import Sequence

import altair as alt

from metadid_core.charts.style import (
    POOLED_COLOUR,
    Row,
    by_design,
    effect_ticks,
    finish,
    layer,
    span,
    tooltips,
)
from metadid_core.results.fit import Fit
from metadid_core.wording.reach import WEEKS
from pages.results.moderators import Covariate, regression_band
from pages.shared.study_results import StudyResult, face_values_less_bias


def bubble_chart(fit: Fit, covariate: Covariate, results: Sequence[StudyResult]) -> alt.LayerChart:
    """Plot each study's bias-corrected, unshrunk effect against a covariate, with the fitted line."""
    units, weights = fit.units, {result.study.id: result.weight for result in results}
    rows = [
        {
            "x": x,
            "value": units.display.position(value),
            "size": max(weights[study.id], 0),
            "name": study.id,
            "at": f"{x:g}",
            "text": units.number(value),
            "design": study.traits.label,
        }
        for study, x, value in zip(
            fit.model.studies, covariate.values, face_values_less_bias(fit).tolist(), strict=True
        )
    ]
    band = layer([{"x": x, **span(effect, units)} for x, effect in regression_band(fit, covariate)])
    axis = alt.Axis(format="~g", title=covariate.column)  # no thousands separator in a year
    spacing: Row = {"type": "log", "base": 2} if covariate.column == WEEKS else {"zero": False}
    x = alt.X("x:Q", scale=alt.Scale(nice=False, padding=20, **spacing), axis=axis)
    y = alt.Y("lower:Q", title=units.axis(), scale=alt.Scale(zero=False), axis=effect_ticks(units))
    layers = [
        band.mark_area(color=POOLED_COLOUR, opacity=0.2).encode(x=x, y=y, y2=alt.Y2("upper:Q")),
        band.mark_line(color=POOLED_COLOUR, strokeWidth=2.5).encode(x=x, y=alt.Y("value:Q")),
        layer(rows)
        .mark_point(filled=True, opacity=0.75)
        .encode(
            x=x,
            y=alt.Y("value:Q"),
            size=alt.Size(
                "size:Q", scale=alt.Scale(range=[15, 450 if len(rows) < 100 else 100]), legend=None
            ),
            tooltip=tooltips(name="Study", at="Covariate", text="Effect"),
            **by_design(study.design for study in fit.model.studies),
        ),
    ]
    return finish(layers, 340)
