"""The layout and text of the simulator and the five lessons, and the visitor's saved place in them."""

from collections.abc import Collection, Sequence
from functools import partial
from typing import TypeVar

import streamlit as st
from pydantic import ValidationError
from streamlit.delta_generator import DeltaGenerator

from metadid_core.model import Analysis
from metadid_core.review import OutcomeAnalysis, Review, edits
from metadid_core.studies import DESIGNS, DISPLAYS, GROUPS, OBSERVED_CELLS, TIME_LABELS, ScaleName
from pages.data.formatting import design_label
from pages.learn.lesson_charts import HEIGHT, VERDICTS, Pictured, cells_chart, coverage_chart, picture
from pages.learn.lessons import LESSONS, guided_lessons
from pages.learn.lessons.guided_lessons import (
    EFFECT,
    IMBALANCE,
    PARTS,
    TREND,
    TRUTH,
    WEAK,
    Cell,
    Hormone,
    Rescue,
    Selection,
    Simulator,
    TwoByTwo,
    Weights,
)
from pages.learn.lessons.world import (
    MODELS,
    NOT_CONVERGED,
    REPEATS,
    UNITS,
    Controls,
    Estimates,
    Simulation,
    coverage,
    repeats,
    simulate_studies,
)
from pages.shared import drawing, panels, state
from pages.shared.examples import Query, changed_fields, encode_query
from pages.shared.slider import widget
from pages.shared.slider.live_view import LiveView
from pages.shared.slider.ranges import SliderRange

C = TypeVar("C", bound=Controls)
_NAMES = {kind: name for name, kind in LESSONS.items()}
QUANTITIES = (EFFECT, TREND, IMBALANCE)


def current_lesson() -> Controls:
    """Return the controls of the open lesson."""
    return _saved_controls(LESSONS.get(state.drafts().get("lesson", ""), Simulator))


def _saved_controls(kind: type[C]) -> C:
    """Return a lesson's remembered controls, or its defaults."""
    try:
        return kind.model_validate(state.drafts().get(f"lesson:{_NAMES[kind]}", {}))
    except ValidationError:  # left by a release with other controls
        return kind()


def choose_lesson(kind: type[Controls]) -> None:
    """Make this lesson the open one."""
    state.drafts()["lesson"] = _NAMES[kind]


def open_lesson(wanted: Controls) -> None:
    """Open a lesson with the given control values."""
    choose_lesson(type(wanted))
    state.drafts()[f"lesson:{_NAMES[type(wanted)]}"] = wanted.model_dump(mode="json")


def _change_controls(kind: type[Controls], **changes: object) -> None:
    """Change some of a lesson's controls."""
    open_lesson(_saved_controls(kind).replace(**changes))


def lesson_query(controls: Controls) -> Query:
    """Return the query that opens a lesson with these values of its controls."""
    return encode_query(changed_fields(controls, type(controls)()) | {"lesson": _NAMES[type(controls)]})


def hidden_cells(lesson: TwoByTwo) -> None:
    """Show the grid of four means, and what can be calculated from those in view."""
    st.subheader("Each study design reports some of these four means", anchor=False)
    left, right = _halves()
    with left:
        st.markdown(
            f"In this made-up study, treatment adds **{TRUTH[EFFECT]}** (the effect), time alone adds "
            f"**{TRUTH[TREND]}** (the trend), and the treatment group begins **{TRUTH[IMBALANCE]}** higher (the "
            "imbalance). A reader sees only the means. **Click a cell to hide it.**"
        )
        _grid(lesson)
        _notice(
            "Without the control group, the trend is mistaken for an effect of treatment. Without the means before "
            "treatment, the imbalance is mistaken for an effect. More participants would not help."
        )
    with right:
        chart, verdicts = st.columns(2, vertical_alignment="center")
        with chart:
            drawing.chart(cells_chart(lesson.seen), "cells")
        with verdicts, st.container(key="identified"):
            for quantity in QUANTITIES:
                st.markdown(f"**The {quantity}** {_verdict(quantity, lesson.seen)}")
        table = {"Design": [design_label(design) for design in DESIGNS]}
        for quantity in QUANTITIES:
            table[quantity.capitalize()] = [_brief(quantity, OBSERVED_CELLS[design]) for design in DESIGNS]
        st.table(table, border="horizontal")


def _grid(lesson: TwoByTwo) -> None:
    """Show a button for each of the four means, which hides or reveals it."""
    with st.container(key="cell_grid", gap="xsmall"):
        for group in GROUPS:
            with st.container(horizontal=True, gap="xsmall", wrap=False):
                for cell in (cell for cell in PARTS if cell[0] == group):
                    name, seen = "_".join(cell), cell in lesson.seen
                    mean = guided_lessons.total(PARTS[cell]) if seen else "?"
                    st.button(
                        f"{group.capitalize()} {TIME_LABELS[cell[1]]} **{mean}**",
                        type="primary" if seen else "secondary",
                        width="stretch",
                        key=f"cell_{name}",
                        on_click=partial(_change_controls, TwoByTwo, **{name: not seen}),
                    )


def _verdict(quantity: str, seen: Collection[Cell]) -> str:
    """Say whether a quantity can be calculated from the visible means, or what it is confounded with."""
    found = guided_lessons.apparent_values(quantity, seen)
    if not found:
        return ":gray[:material/block: cannot be calculated.]"
    if not found[0].mixed_with:
        return f":green[:material/check_circle: can be calculated: **{found[0].value}**.]"
    mixtures = ", or ".join(
        f"like **{one.value}**, mixed with the {' and '.join(one.mixed_with)}".replace("-", "−")
        for one in found
    )
    return f":orange[:material/warning: looks {mixtures}.]"


def _brief(quantity: str, seen: Collection[Cell]) -> str:
    """Say in a few words whether a design identifies a quantity."""
    found = guided_lessons.apparent_values(quantity, seen)
    if not found:
        return ":gray[unknown]"
    others = " and ".join(found[0].mixed_with)
    return f":orange[mixed with {others}]" if others else ":green[known]"


def trend(lesson: Hormone) -> None:
    """Show lesson 2, in which a time trend is mistaken for an effect."""
    _show_lesson(
        lesson,
        "A time trend can be mistaken for an effect",
        story="Does losing a contest (the “treatment”) lower a hormone? In this simulation it **does nothing**: the "
        f"level falls by {guided_lessons.FALL_AN_HOUR:.0%} an hour, in winners and losers alike. "
        f"{guided_lessons.LOSERS_ONLY} studies measure only the losers, before and after. "
        f"{guided_lessons.BOTH_SIDES} also measure the winners, as controls.",
        notice="The longer the wait, the larger the false effect that the naive model finds. The pooled model "
        "measures the fall in the winners, and subtracts it from every study.",
    )


def weights(lesson: Weights) -> None:
    """Show lesson 3, on inverse-variance weights and standardised effects."""
    _show_lesson(
        lesson,
        "Usual weights and standardised effects can mislead",
        story=f"In this simulation, {guided_lessons.EACH} studies of each design have equal group sizes and a true "
        f"effect of **{guided_lessons.TRUE_POINTS:g} points**. Ordinary meta-analysis weights them by precision "
        "(inverse variance), and gives the effect in standard deviations (Hedges' g). To turn g into points, "
        "you must choose an SD.",
        notice="An uncontrolled study has no control group to add chance error, so it looks more precise and gets "
        "about twice the weight of a controlled one. Converting back to points is unreliable too: the answer "
        "depends on the SD chosen.",
    )


def rescue(lesson: Rescue) -> None:
    """Show lesson 4, in which controlled before-after studies correct biased ones."""
    results = _show_lesson(
        lesson,
        "A few controlled before-after studies can correct the rest",
        story=f"In this simulation, {WEAK.pp} uncontrolled and {WEAK.rct} post-only studies have a true "
        f"effect of **{UNITS.exact(WEAK.effect)}**. A trend of {UNITS.exact(WEAK.trend)} and an "
        f"imbalance of {UNITS.exact(WEAK.imbalance)} make it look far larger. Add studies that measure "
        "both groups before and after.",
        notice="With a few such studies, the pooled model can correct the others. Its interval is narrower than "
        "that of the added studies alone. The naive interval stays narrow but wrong.",
    )
    results.caption("A line that reaches the edge of the chart continues beyond it.")


def selection(lesson: Selection) -> None:
    """Show lesson 5, in which regression to the mean is mistaken for an effect despite control groups."""
    _show_lesson(
        lesson,
        "Patients picked for high scores improve without treatment",
        story=f"In these {guided_lessons.PICKED.did} simulated studies, the treatment **does nothing**. Each study "
        "treats patients with high pain scores, and compares them with typical patients. Some were picked on an "
        "unusually bad day, so **half** of the difference is gone at the next visit.",
        notice="A control group does not remove this false effect. Set the second slider to 50%, and the pooled model "
        "finds the truth. Go further, and treatment seems harmful. In a real review you do not know the true "
        "share, so ask how the groups were chosen.",
    )


def _show_lesson(lesson: Pictured, claim: str, *, story: str, notice: str) -> DeltaGenerator:
    """Show a lesson's story and sliders beside its results, and return the column of the results."""
    with st.container(horizontal=True, vertical_alignment="center"):
        st.subheader(claim, anchor=False, width="stretch")
        _new_sample(lesson)
    shown = picture(lesson)
    left, right = _halves()
    with left:
        st.markdown(story)
        for name in lesson.stops():
            _slider(lesson, name, shown)
    with right:
        if shown.paragraphs:
            _verdicts(shown)
        if not shown.charts:
            st.info(NOT_CONVERGED)
    for key in shown.charts:
        with left if key == "hormone" else right:  # That chart draws the slider's meaning, and is no result.
            drawing.moving_chart(shown, key)
    with left:
        _notice(notice)
    return right


REPORTED: dict[ScaleName, str] = {
    "relative": "Means, pooled as a percentage of baseline",
    "ratio_of_means": "Means, pooled as a ratio of means",
    "risk_ratio": "Events, pooled as a risk ratio",
    "odds_ratio": "Events, pooled as an odds ratio",
    "rate_ratio": "Events, pooled as a rate ratio",
}


def simulator(lesson: Simulator) -> None:
    """Show the simulator's sliders, and either one sample's results or the coverage over repeated samples."""
    world = lesson.world
    running = 0 < lesson.repeats != _fitted(world)

    shown = picture(lesson)
    left, right = _halves(4, 5)
    with left:
        _sliders(lesson, None if lesson.repeats else shown)
    with right:
        with st.container(horizontal=True, key="sampling"):
            _new_sample(lesson)
            _repeat_button(lesson, running=running, possible=bool(shown.charts))
            if st.button("Analyse this sample", icon=":material/arrow_forward:", disabled=not shown.charts):
                _analyse(world)
                st.switch_page("pages/results/screen.py")
        # One slot, so that the last settings' numbers leave as soon as the repeats start.
        slot = st.empty() if lesson.repeats else st.container()
        if running:
            _repeat(lesson, slot)
        with slot.container():
            if lesson.repeats:
                _coverage(list(repeats(world, lesson.repeats)), world)
            else:
                _verdicts(shown)
                for key in shown.charts:
                    drawing.moving_chart(shown, key, phone_height=110)


def _analyse(world: Simulation) -> None:
    """Open the simulated studies as a review of their own."""
    sample = simulate_studies(world)
    work = OutcomeAnalysis.answered(Analysis(edits.taken_as_not_randomised(sample.data), sample.settings))
    state.workspace().begin(Review.of(work), "Simulated sample", "opening the simulated sample", listed=False)


def _sliders(lesson: Simulator, shown: LiveView | None) -> None:
    """Show the sliders for the true values and for the numbers of studies."""
    display = DISPLAYS[lesson.scale]
    st.selectbox(
        "What the studies report",
        REPORTED,
        format_func=REPORTED.__getitem__,
        **state.bind("learn:scale", lesson.scale, lambda scale: _change_controls(Simulator, scale=scale)),
    )
    truth, studies = st.container(key="world").columns(2, gap="medium")
    with truth:
        st.markdown("#### The truth")
        for name in ("effect", "trend", "imbalance", "selection", "heterogeneity", "longer"):
            _slider(lesson, name, shown)
        ratio = f"A change of −20% is {lesson.world.units.named('0.8')}."
        st.caption(ratio if display.log_axis else "Percentages are of baseline.")
    with studies:
        st.markdown("#### The studies")
        designs = [
            name for name, traits in DESIGNS.items() if not (display.of_events and traits.has_change_scores)
        ]
        for name in (*designs, "size", "measures"):
            _slider(lesson, name, shown)


def _repeat_button(lesson: Simulator, *, running: bool, possible: bool) -> None:
    """Show whichever of Repeat, Stop and Show one sample applies."""
    world = lesson.world

    def keep(count: int) -> None:
        """Store the number of simulation repeats in the simulator's controls."""
        _change_controls(Simulator, repeats=count)

    if not lesson.repeats:
        start = partial(keep, REPEATS)
        st.button(f"Repeat {REPEATS} times", icon=":material/repeat:", on_click=start, disabled=not possible)
    elif running:
        st.button("Stop", icon=":material/stop:", type="primary", on_click=lambda: keep(_fitted(world)))
    else:
        st.button("Show one sample", icon=":material/undo:", on_click=partial(keep, 0))


def _repeat(lesson: Simulator, slot: DeltaGenerator) -> None:
    """Fit the repeated samples with a progress bar. Fits are cached, so an interrupted run loses nothing."""
    for done, _ in enumerate(repeats(lesson.world, lesson.repeats), 1):
        state.set("repeats fitted", {lesson.world: done})
        slot.progress(done / lesson.repeats, f"Sample {done} of {lesson.repeats}")
    st.rerun()


def _coverage(samples: list[Estimates], world: Simulation) -> None:
    """Show how often each model's interval contained the truth, and its mean error."""
    found = coverage(samples, world.effect)
    for model, column in zip(MODELS, st.columns(len(MODELS)), strict=True):
        with column:
            if own := found.get(model):
                title, times = f"{model}: interval contained the truth", f"{own.held} of {own.fitted} times"
                error = world.units.size(world.units.number(own.bias, 0.01))
                panels.card(title, times, f"Error of {error} on average")
            else:
                panels.card(model, "No answer", "in any of these samples")
    drawing.chart(coverage_chart(samples, world.effect, HEIGHT, world.units), "coverage")


def _fitted(world: Simulation) -> int:
    """Return how many repeated samples this visitor's latest run has fitted, if it had these settings."""
    return (state.get("repeats fitted") or {}).get(world, 0)


def _halves(left: int = 2, right: int = 3) -> Sequence[DeltaGenerator]:
    """Return columns for a lesson's controls and results. On a narrow screen, style.css stacks them."""
    return st.container(key="lesson").columns([left, right], gap="large")


def _slider(lesson: Pictured, name: str, shown: LiveView | None) -> None:
    """Show the slider for one field of a lesson. If `shown` is given, its charts update during a drag."""
    kind = type(lesson)
    field, stops = kind.model_fields[name], kind.stops()[name]
    widget.slider(
        str(field.title),
        SliderRange(stops.values, stops.show, closed=True, only=stops.only),
        value=getattr(lesson, name),
        key=f"learn:{kind.__name__}:{name}",
        write=lambda value: _change_controls(kind, **{name: value}),
        frame_at=(lambda value: picture(lesson.replace(**{name: value})).frame_over(shown))
        if shown
        else None,
        help=field.description,
    )


def _new_sample(lesson: Pictured) -> None:
    """Show the button that simulates a new set of studies."""
    draw = partial(_change_controls, type(lesson), sample=lesson.sample + 1)
    st.button("New sample", icon=":material/casino:", on_click=draw)


def _notice(text: str) -> None:
    """Show a box that tells the user what to notice."""
    with st.container(border=True, key="notice"):
        st.markdown(f":primary[**:material/visibility: Notice:**] {text}")


def _verdicts(shown: LiveView) -> None:
    """Show a card for each model, with its estimate and whether the interval contains the truth."""
    for key, column in zip(VERDICTS, st.container(key="verdicts").columns(len(VERDICTS)), strict=True):
        words, *numbers = shown.paragraphs[key]
        if numbers:
            with column.container(key=key):
                panels.card(words, *numbers)
        else:
            column.container(key=key, border=True, height="stretch").markdown(words)
