"""The simulator: set the truth, and see how near each model comes to it."""

from functools import partial

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from metadid_core.model.analysis import Analysis
from metadid_core.review.edits import taken_as_not_randomised
from metadid_core.review.outcome import OutcomeAnalysis
from metadid_core.review.review import Review
from metadid_core.studies.study import DESIGNS
from pages.learn import lesson_widgets, progress
from pages.learn.lesson_charts import HEIGHT, coverage_chart, picture
from pages.learn.lessons.both_models import MODELS, REPEATS, UNITS, Estimates, coverage, repeats
from pages.learn.lessons.simulator import Simulator
from pages.learn.lessons.world import Simulation, simulate_studies
from pages.shared import drawing, panels, state
from pages.shared.slider.live_view import LiveView


def show(lesson: Simulator) -> None:
    """Show the simulator's sliders, and either one sample's results or the coverage over repeated samples."""
    world = lesson.world
    running = 0 < lesson.repeats != _fitted(world)

    shown = picture(lesson)
    left, right = lesson_widgets.halves(4, 5)
    with left:
        _sliders(lesson, None if lesson.repeats else shown)
    with right:
        with st.container(horizontal=True, key="sampling"):
            lesson_widgets.new_sample(lesson)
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
                _coverage(list(repeats(world, lesson.repeats)), world.effect)
            else:
                lesson_widgets.verdicts(shown)
                for key in shown.charts:
                    drawing.moving_chart(shown, key, phone_height=110)


def _analyse(world: Simulation) -> None:
    """Open the simulated studies as a review of their own."""
    sample = simulate_studies(world)
    work = OutcomeAnalysis.answered(Analysis(taken_as_not_randomised(sample.data), sample.settings))
    state.workspace().begin(Review.of(work), "Simulated sample", "opening the simulated sample", listed=False)


def _sliders(lesson: Simulator, shown: LiveView | None) -> None:
    """Show the sliders for the true values and for the numbers of studies."""
    truth, studies = st.container(key="world").columns(2, gap="medium")
    with truth:
        st.markdown("#### The truth")
        for name in ("effect", "trend", "imbalance", "heterogeneity", "longer"):
            lesson_widgets.slider(lesson, name, shown)
        st.caption("Percentages are of baseline.")
    with studies:
        st.markdown("#### The studies")
        for name in (*DESIGNS, "size", "measures"):
            lesson_widgets.slider(lesson, name, shown)


def _repeat_button(lesson: Simulator, *, running: bool, possible: bool) -> None:
    """Show whichever of Repeat, Stop and Show one sample applies."""

    def keep(count: int) -> None:
        progress.change(Simulator, repeats=count)

    if not lesson.repeats:
        start = partial(keep, REPEATS)
        st.button(f"Repeat {REPEATS} times", icon=":material/repeat:", on_click=start, disabled=not possible)
    elif running:
        st.button(
            "Stop", icon=":material/stop:", type="primary", on_click=lambda: keep(_fitted(lesson.world))
        )
    else:
        st.button("Show one sample", icon=":material/undo:", on_click=partial(keep, 0))


def _repeat(lesson: Simulator, slot: DeltaGenerator) -> None:
    """Fit the repeated samples with a progress bar. Fits are cached, so an interrupted run loses nothing."""
    for done, _ in enumerate(repeats(lesson.world, lesson.repeats), 1):
        state.set("repeats fitted", {lesson.world: done})
        slot.progress(done / lesson.repeats, f"Sample {done} of {lesson.repeats}")
    st.rerun()


def _coverage(samples: list[Estimates], truth: float) -> None:
    """Show how often each model's interval contained the truth, and its mean error."""
    found = coverage(samples, truth)
    for model, column in zip(MODELS, st.columns(len(MODELS)), strict=True):
        with column:
            if own := found.get(model):
                panels.card(
                    f"{model}: interval contained the truth",
                    f"{own.held} of {own.fitted} times",
                    f"Error of {UNITS.amount(own.bias, 0.01)} on average",
                )
            else:
                panels.card(model, "No answer", "in any of these samples")
    drawing.chart(coverage_chart(samples, truth, HEIGHT), "coverage")


def _fitted(world: Simulation) -> int:
    """Return how many repeated samples this visitor's latest run has fitted, if it had these settings."""
    return (state.get("repeats fitted") or {}).get(world, 0)
