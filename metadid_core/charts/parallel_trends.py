"""A drawing of two groups before and after, with the path that the treated group would have taken untreated."""

import altair as alt

from metadid_core.charts import style
from metadid_core.model import AverageStudy
from metadid_core.wording import Units

CONTROL, TREATED, UNTREATED = "Control group", "Treated group", "Treated group if untreated (assumed)"
_COLOURS = {CONTROL: "#009E73", TREATED: style.DESIGN_COLOURS["did"], UNTREATED: style.DESIGN_COLOURS["did"]}
_DASHES = {CONTROL: [1, 0], TREATED: [1, 0], UNTREATED: [5, 4]}
_TIMES = ("Before", "After")


def paths_chart(study: AverageStudy, units: Units, height: float = 150) -> alt.LayerChart:
    """Draw the three paths, and mark the effect as the distance between the ends of the treated group's two."""
    position = units.display.position
    paths = {
        CONTROL: (0.0, study.trend),
        TREATED: (study.imbalance, study.treated),
        UNTREATED: (study.imbalance, study.untreated),
    }
    rows = [
        {"path": path, "time": time, "mean": position(mean)}
        for path, means in paths.items()
        for time, mean in zip(_TIMES, means, strict=True)
    ]
    ends = position(study.untreated), position(study.treated)
    effect = [{"time": _TIMES[1], "mean": ends[0], "end": ends[1], "middle": sum(ends) / 2}]
    times = alt.Scale(type="point", domain=_TIMES, padding=0.25)
    x = alt.X("time:N", title=None, scale=times, axis=alt.Axis(labelAngle=0))
    y = style.effect_y("mean", units.name[0].upper() + units.name[1:], units, padding=8)
    legend = alt.Legend(title=None, columns=1, symbolType="stroke", symbolSize=500, symbolStrokeWidth=3)
    colour = alt.Color("path:N", scale=style.lookup(_COLOURS), legend=legend)
    dash = alt.StrokeDash("path:N", scale=style.lookup(_DASHES), legend=legend)
    layers = [
        style.layer(rows, x=x, y=y, color=colour, strokeDash=dash).mark_line(strokeWidth=3),
        style.layer(effect, x=x, y="mean", y2="end").mark_rule(color=style.POOLED_COLOUR, strokeWidth=4),
        style.layer(effect, x=x, y="middle").mark_text(text="Effect", align="left", dx=8, fontWeight="bold"),
    ]
    return style.finish(layers, height)
