"""The charts and texts of the Learn screen, which update as its sliders move."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial

import altair as alt

from metadid_core.charts import Curve, Window, density_chart, interval_chart, paths_chart, style
from metadid_core.engines import FitError
from metadid_core.studies import GROUPS, TIME_LABELS
from metadid_core.wording import Units
from pages.compare.comparison_view import METHOD_COLOURS, share_chart
from pages.learn.lessons import guided_lessons
from pages.learn.lessons.guided_lessons import Hormone, Rescue, Selection, Simulator, Weights
from pages.learn.lessons.world import MODELS, REPEATS, UNITS, Estimates, Simulation, both_models, holds
from pages.shared.slider.live_view import LiveView

RESCUE_COLOURS = METHOD_COLOURS | {guided_lessons.DID_ALONE: style.DESIGN_COLOURS["did"]}
ARM_COLOURS = {"control": "#009E73", "treatment": style.DESIGN_COLOURS["did"]}
_INTERVAL_TITLE = [UNITS.axis(), f"with {UNITS.level_name}"]
_TRUTH_RULE: style.Row = {"color": style.INK, "strokeDash": [2, 3], "strokeWidth": 1.5}
_ABOUT = style.tooltips(model="Model", text=f"Median ({UNITS.level_name})")
Pictured = Simulator | Hormone | Weights | Rescue | Selection
VERDICTS = {f"verdict_{place}": model for place, model in enumerate(MODELS)}
HEIGHT = 250


def truth_chart(world: Simulation, window: Window, height: float) -> alt.LayerChart:
    """Draw both models' posteriors of the effect, with the true effect marked."""
    units, truth, effects = world.units, world.effect, both_models(world).effects
    curves = [Curve(model, effect, METHOD_COLOURS[model]) for model, effect in effects.items()]
    title = f"{units.axis()}, with the {units.level_name} shaded"
    return density_chart(curves, units, window, title=title, markers=[("Truth", truth)], height=height)


def coverage_chart(
    samples: Sequence[Estimates], truth: float, height: float, units: Units = UNITS
) -> alt.LayerChart:
    """Draw every repeated sample's interval under each model, emphasising those that miss the truth."""
    gap, rows, verdicts = 8, [], {True: "Contains the truth", False: "Misses it"}
    for number, sample in enumerate(samples):
        for model, interval in sample.items():
            at, verdict = MODELS.index(model) * (REPEATS + gap) + number, verdicts[holds(interval, truth)]
            rows.append({"at": at, "model": model, "verdict": verdict, **style.span(interval, units)})
    places = alt.Scale(domain=[-2, 2 * REPEATS + gap + 1], nice=False)
    axis = alt.Axis(labels=False, ticks=False, grid=False)
    legend = alt.Legend(title=None, symbolType="stroke", symbolStrokeWidth=3, symbolStrokeColor=style.GREY)
    emphasis = alt.Scale(domain=list(verdicts.values()), range=[0.42, 1])
    x = alt.X("at:Q", title="One line for each simulated set of studies", scale=places, axis=axis)
    y = style.effect_y("lower", "", units).title([units.axis(), f"with {units.level_name}"])
    opacity = alt.Opacity("verdict:N", scale=emphasis, legend=legend)
    lines = style.layer(
        rows, x=x, y=y, y2="upper", color=_colour(METHOD_COLOURS), opacity=opacity, tooltip=_ABOUT
    )
    return style.finish([lines.mark_rule(strokeWidth=2), *_truth_line(units.display.position(truth))], height)


def cells_chart(seen: Collection[guided_lessons.Cell]) -> alt.LayerChart:
    """Draw each group's means before and after, with a question mark for a hidden mean."""
    rows = [
        {
            "model": group.capitalize(),
            "time": TIME_LABELS[time].capitalize(),
            "mean": guided_lessons.total(parts),
            "text": str(guided_lessons.total(parts)) if (group, time) in seen else "?",
            "seen": (group, time) in seen,
            "dx": -22 if time == "pre" else 22,
        }
        for (group, time), parts in guided_lessons.PARTS.items()
    ]
    times = alt.Scale(type="point", domain=["Before", "After"], padding=0.3)
    place: style.Row = {
        "x": alt.X("time:N", title=None, scale=times, axis=alt.Axis(labelAngle=0)),
        "y": alt.Y(
            "mean:Q", title="Mean outcome", scale=alt.Scale(domain=[35, 75]), axis=alt.Axis(tickCount=4)
        ),
        "color": _colour({group.capitalize(): ARM_COLOURS[group] for group in GROUPS}),
    }
    about = style.tooltips(model="Group", time="Time", text="Mean")
    lines = style.layer([row for row in rows if row["seen"]], tooltip=about, **place)
    lines = lines.mark_line(strokeWidth=3, point=alt.OverlayMarkDef(size=200, filled=True))
    labels = style.layer(rows, text="text", **place)
    labels = labels.mark_text(fontSize=18, fontWeight="bold", dx=alt.ExprRef("datum.dx"))
    return style.finish([lines, labels], 220)


def hormone_chart(hours: float) -> alt.LayerChart:
    """Draw the hormone's true level through the day, marking the two measurements."""

    def at(hour: float) -> style.Row:
        """Return the chart row for the level at this hour, as a percentage of baseline."""
        return {"hour": hour, "level": 100 * (1 + guided_lessons.change_after(hour))}

    x = alt.X("hour:Q", title="Hours since the first measurement", axis=alt.Axis(tickCount=6))
    y = alt.Y("level:Q", title="Hormone", scale=alt.Scale(domain=[70, 115]), axis=alt.Axis(tickCount=3))
    measured = [at(hour) | {"text": f"{at(hour)['level']:.0f}"} for hour in (0, hours)]
    points = style.layer(measured, x=x, y=y, tooltip=style.tooltips(hour="Hour", text="Winners and losers"))
    layers = [
        style.layer(list(map(at, guided_lessons.HOURS)), x=x, y=y).mark_line(color=style.GREY, strokeWidth=3),
        points.mark_point(color=style.INK, filled=True, size=140, opacity=1),
        style.layer(measured, x=x, y=y, text="text").mark_text(dy=-14, dx=10),
    ]
    return style.finish(layers, 90)


def answers_chart(back: guided_lessons.BackTransformation, truth: float) -> alt.LayerChart:
    """Draw the effects in points that result from multiplying Hedges' g by different SDs."""
    direct, units = "Pooled directly in points", Units("absolute", "points")
    effects = {**back.by_sd, direct: back.direct}
    chart = interval_chart(effects, units, {direct: style.POOLED_COLOUR}, domain=(0, 2 * truth))
    line = style.layer([{"value": truth}], x="value")
    label = line.mark_text(text="Truth", y=style.on_phone(-14, -8))
    chart.layer[-1:-1] = [line.mark_rule(**_TRUTH_RULE), label]  # beneath the rows' names
    return chart


def rescue_chart(growth: Mapping[int, Estimates], upto: int, truth: float) -> alt.LayerChart:
    """Draw each model's interval against the number of controlled before-after studies, as far as `upto`."""
    rows = [
        {"count": count, "model": model, **style.span(interval, UNITS)}
        for count, estimates in growth.items()
        if count <= upto
        for model, interval in estimates.items()
    ]
    counts = alt.Scale(domain=list(guided_lessons.COUNTS), paddingInner=0.45, paddingOuter=0.2)
    title = "Controlled before-after studies added"
    x = alt.X("count:O", title=title, scale=counts, axis=alt.Axis(labelAngle=0))
    offset = alt.XOffset("model:N", scale=alt.Scale(domain=list(RESCUE_COLOURS)))
    marks = partial(style.layer, rows, x=x, xOffset=offset, color=_colour(RESCUE_COLOURS), tooltip=_ABOUT)
    y = alt.Y("lower:Q", title=_INTERVAL_TITLE, scale=alt.Scale(domain=[-35, 10], nice=False))
    layers = [
        marks(y=y, y2="upper").mark_rule(strokeWidth=3, clip=True),
        marks(y="value").mark_point(filled=True, size=90, opacity=1, clip=True),
        *_truth_line(UNITS.display.position(truth)),
    ]
    return style.finish(layers, 250)


def _colour(colours: Mapping[str, str]) -> alt.Color:
    """Return the encoding that gives each model its colour."""
    return alt.Color("model:N", scale=style.lookup(colours), legend=alt.Legend(title=None))


def _truth_line(position: float) -> list[alt.Chart]:
    """Return the layers of a labelled horizontal line at the true effect."""
    line = style.layer([{"value": position}], y="value")
    return [line.mark_rule(**_TRUTH_RULE), line.mark_text(text="Truth", align="left", x="width", dx=6)]


def picture(lesson: Pictured) -> LiveView:
    """Fit a lesson's simulated studies, and return its charts and texts. There are no charts if fitting fails."""
    world = lesson.world
    if isinstance(lesson, Weights):
        try:
            shares, back = guided_lessons.weigh(world)
        except FitError:
            return LiveView({}, {})
        answers = answers_chart(back, guided_lessons.TRUE_POINTS)
        return LiveView({}, {"shares": share_chart(shares), "answers": answers})
    match lesson:
        case Rescue():
            charts = {"rescue": rescue_chart(guided_lessons.growth(lesson.sample), lesson.did, world.effect)}
        case Hormone():
            truth = truth_chart(world, Window(-0.3, 0.15, 34), HEIGHT - 10)
            charts = {"hormone": hormone_chart(lesson.hours), "truth": truth}
        case Selection():
            charts = {"paths": paths_chart(lesson.average, UNITS, HEIGHT - 50)}
        case Simulator() if both_models(world).effects:
            charts = {"truth": truth_chart(world, Window(-0.5, 0.4, 32), HEIGHT)}
        case _:
            charts = {}
    return LiveView({key: _verdict(world, model) for key, model in VERDICTS.items()}, charts)


def _verdict(world: Simulation, model: str) -> list[str]:
    """Return a model's card as a title, value and detail, or else the reason that it has no estimate."""
    sample = both_models(world)
    if not (effect := sample.estimates.get(model)):
        return [f"{model}: no answer. {sample.refusals[model]}"]
    title = f"{model}: interval {'contains' if holds(effect, world.effect) else 'misses'} the truth"
    return [title, world.units.center(effect), f"{UNITS.level_name} {world.units.range(effect)}"]
