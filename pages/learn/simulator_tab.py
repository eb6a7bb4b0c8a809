"""The simulator: set the truth, and see how near each model comes to it."""

from dataclasses import dataclass, field
from functools import partial

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from metadid_core.model.analysis import Analysis
from metadid_core.studies.study import DESIGNS
from metadid_core.work.answers import taken_as_not_randomised
from metadid_core.work.review import Review
from metadid_core.work.work import Work
from pages.learn import parts
from pages.learn.charts import coverage_chart
from pages.learn.lessons import Simulator
from pages.learn.lessons.both_models import MODELS, REPEATS, UNITS, Estimates, coverage, repeats
from pages.learn.lessons.world import World, literature
from pages.learn.picture import HEIGHT, picture
from pages.shared import drawing, panels, state
from pages.shared.slider.picture import Picture


@dataclass
class _Run:
    """The repeats so far. Any click interrupts the script, so they are kept as they come."""

    world: World
    samples: list[Estimates] = field(default_factory=list)
    stopped: bool = False

    @property
    def going(self) -> bool:
        return not self.stopped and len(self.samples) < REPEATS

    def stop(self) -> None:
        self.stopped = True


def show(lesson: Simulator) -> None:
    world = lesson.world
    if (kept := state.peek("repeats")) and kept.world != world:
        state.forget("repeats")
    run: _Run | None = state.peek("repeats")

    shown = picture(lesson)
    left, right = parts.halves(4, 5)
    with left:
        _sliders(lesson, None if run else shown)
    with right:
        with st.container(horizontal=True, key="sampling"):
            parts.new_sample(lesson)
            _repeat_button(world, run, possible=bool(shown.charts))
            if st.button("Analyse this sample", icon=":material/arrow_forward:", disabled=not shown.charts):
                _analyse(world)
                st.switch_page("pages/results/screen.py")
        # One slot, so that the last settings' numbers leave as soon as the repeats start.
        slot = st.empty() if run else st.container()
        if run and run.going:
            _repeat(run, slot)
        with slot.container():
            if run and run.samples:
                _coverage(run)
            else:
                parts.verdicts(shown)
                for key in shown.charts:
                    drawing.moving_chart(shown, key, phone_height=110)


def _analyse(world: World) -> None:
    sample = literature(world)
    work = Work.answered(Analysis(taken_as_not_randomised(sample.data), sample.settings))
    state.desk().begin(Review.of(work), "Simulated sample", "opening the simulated sample", listed=False)


def _sliders(lesson: Simulator, shown: Picture | None) -> None:
    truth, studies = st.container(key="world").columns(2, gap="medium")
    with truth:
        st.markdown("#### The truth")
        for name in ("effect", "trend", "imbalance", "heterogeneity", "longer"):
            parts.slider(lesson, name, shown)
        st.caption("Percentages are of baseline. The naive model takes every study at face value.")
    with studies:
        st.markdown("#### The studies")
        for name in (*DESIGNS, "size", "measures"):
            parts.slider(lesson, name, shown)


def _repeat_button(world: World, run: _Run | None, *, possible: bool) -> None:
    if not run:
        start = partial(state.remember, "repeats", _Run(world))
        st.button(f"Repeat {REPEATS} times", icon=":material/repeat:", on_click=start, disabled=not possible)
    elif run.going:
        st.button("Stop", icon=":material/stop:", type="primary", on_click=run.stop)
    else:
        st.button("Show one sample", icon=":material/undo:", on_click=partial(state.forget, "repeats"))


def _repeat(run: _Run, slot: DeltaGenerator) -> None:
    for estimates in repeats(run.world, start=len(run.samples)):
        run.samples.append(estimates)
        slot.progress(len(run.samples) / REPEATS, f"Literature {len(run.samples)} of {REPEATS}")
    st.rerun()


def _coverage(run: _Run) -> None:
    found = coverage(run.samples, run.world.effect)
    for model, column in zip(MODELS, st.columns(len(MODELS)), strict=True):
        with column:
            if own := found.get(model):
                panels.card(
                    f"{model}: {UNITS.level_name} held the truth",
                    f"{own.held} of {own.fitted} times",
                    f"Off by {UNITS.amount(own.bias, 0.01)} on average",
                )
            else:
                panels.card(model, "No answer", "in any of these samples")
    drawing.chart(coverage_chart(run.samples, run.world.effect, HEIGHT), "coverage")
