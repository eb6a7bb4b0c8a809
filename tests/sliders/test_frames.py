"""What the browser is given during a drag."""

import asyncio
import json
import threading
from dataclasses import replace
from functools import partial
from unittest.mock import AsyncMock, Mock

import numpy as np
import pytest

from metadid_core import normal
from metadid_core.charts.sensitivity import overview_chart, tipping_chart
from metadid_core.engines import POOLED
from metadid_core.results import live_fit, passing_fits
from metadid_core.results.sensitivity.overview import overview
from metadid_core.results.sensitivity.tipping import tipping_point
from metadid_core.review import OutcomeAnalysis, Review
from pages.assumptions.assumption_view import picture as assumptions
from pages.learn.lessons.guided_lessons import Selection
from pages.learn.lessons.world import simulate_studies
from pages.priors.prior_view import picture as priors
from pages.shared import jobs
from pages.shared.examples import EXAMPLES
from pages.shared.persistence.workspace import History, Snapshot
from pages.shared.slider.live_view import ROUTE, Drag, FrameSource, LiveView, Scene

EXAMPLE = EXAMPLES["mixed"].analysis


def prior(mean, sd):
    return {"priors": {POOLED: normal(mean, sd)}}


@pytest.mark.parametrize(
    ("picture", "start", "end"),
    [
        (partial(priors, POOLED), prior(0, 0.5), prior(0, 0.02)),
        (assumptions, {"pp_trend_shift": 0.01}, {"pp_trend_shift": 0.05}),
    ],
)
def test_a_frame_of_the_same_fit_is_what_a_release_there_would_show(picture, start, end):
    scene, released = (
        Scene(live_fit(EXAMPLE.with_settings(**start)), picture, live_fit),
        live_fit(EXAMPLE.with_settings(**end)),
    )
    frame = scene.frame(end)
    assert frame["paragraphs"]["headline"][0] == released.sentence != scene.fit.sentence
    assert frame["tables"]["posterior"] == picture(released).tables("posterior")


def test_there_is_no_frame_for_another_legend_or_a_bad_value():
    at_default = Scene.of(live_fit(EXAMPLE), partial(priors, POOLED))
    moved = Scene.of(live_fit(EXAMPLE.with_settings(**prior(0, 1))), partial(priors, POOLED))
    assert at_default.frame(prior(0, 1)) is None
    assert moved.frame(prior(0.1, 0.002)), "an axis can grow"
    assert moved.frame(prior(0.9, 0.05)), "a warning that appears waits until the hand rests"
    source = FrameSource({"shift": lambda value: moved.frame({"pp_trend_shift": value})})
    assert json.loads(Drag(source.token, "shift").message("nan")) == [None, None]


@pytest.mark.parametrize("options", [{}, {"robust_heterogeneity": True}])
@pytest.mark.parametrize(
    "path",
    [
        [prior(0, sd) for sd in np.geomspace(5, 0.03, 16)],
        [prior(0, sd) for sd in np.geomspace(0.003, 0.008, 8)],
        [prior(centre, 0.05) for centre in np.linspace(-0.6, 0.1, 16)],
    ],
)
def test_a_reweighted_prior_gives_nearly_what_a_fit_does_and_saves_most_fits(path, options):
    first, *others = (EXAMPLE.with_settings(**step, **options) for step in path)
    quickly, fitted = passing_fits.Refitter(live_fit(first)), 0
    for analysis in others:
        fit, exact = quickly(analysis), live_fit(analysis).estimate()
        fitted += fit is quickly.last_fitted
        assert vars(fit.estimate()) == pytest.approx(vars(exact), abs=0.02 * (exact.upper - exact.lower))
        new, exact = (each.estimate("treatment_effect_new") for each in (fit, live_fit(analysis)))
        assert vars(new) == pytest.approx(vars(exact), abs=0.03 * (exact.upper - exact.lower))
    assert fitted < len(others) / 2


@pytest.mark.parametrize("widths", [(0.01, 1), (1, 0.01)])
@pytest.mark.parametrize(
    ("example", "options"),
    [("mixed", {"robust_heterogeneity": True}), ("ptsd", {}), ("infections", {}), ("bcg", {})],
)
def test_a_reweighted_prior_for_heterogeneity_gives_nearly_what_a_fit_does(example, options, widths):
    first, *others = (
        EXAMPLES[example].analysis.with_settings(priors={"treatment_effect_sd": normal(0, sd)}, **options)
        for sd in np.geomspace(*widths, 40)
    )
    quickly = passing_fits.Refitter(live_fit(first))
    reweighted = [fit for fit in map(quickly, others) if fit is not quickly.last_fitted]
    assert len(reweighted) >= 8
    for fit in reweighted[::2]:
        direct = live_fit(fit.analysis)
        exact = direct.estimate()
        assert vars(fit.estimate()) == pytest.approx(vars(exact), abs=0.02 * (exact.upper - exact.lower))
        exact = direct.heterogeneity
        assert fit.heterogeneity.value == pytest.approx(exact.value, abs=0.03 * (exact.upper - exact.lower))


@pytest.mark.parametrize(
    ("example", "shift"), [("mixed", -0.5), ("mixed", 0.4), ("infections", 1), ("recovery", 0.3)]
)
def test_a_passing_fit_is_near_the_direct_fit_where_the_studies_disagree(example, shift):
    analysis = EXAMPLES[example].analysis.with_settings(pp_trend_shift=shift)
    passing, direct = (
        passing_fits.Refitter(live_fit(EXAMPLES[example].analysis))(analysis),
        live_fit(analysis),
    )
    for name in (POOLED, "time_trend_mean"):
        exact = direct.estimate(name)
        tolerance = 0.02 * (exact.upper - exact.lower)
        assert passing.estimate(name).value == pytest.approx(exact.value, abs=tolerance)
        assert passing.medians[name] == pytest.approx(exact.value, abs=tolerance)
    exact = direct.estimate()
    assert vars(passing.estimate()) == pytest.approx(vars(exact), abs=0.02 * (exact.upper - exact.lower))


def test_a_second_result_follows_a_drag_only_if_it_is_already_shown():
    start = simulate_studies(Selection().world).with_settings(regression_to_mean=0)
    shown, moved = live_fit(start), start.with_settings(treated_trend_shift=0.02)
    exact = live_fit(moved).second_result.estimate()
    second = passing_fits.Refitter(shown, shown.second_result)(moved).second_result
    assert vars(second.estimate()) == pytest.approx(vars(exact), abs=0.02 * (exact.upper - exact.lower))
    assert second.estimate().value != pytest.approx(shown.second_result.estimate().value, abs=0.01)
    assert passing_fits.Refitter(shown)(moved).second_result is None


@pytest.mark.parametrize(
    ("analyse", "draw"),
    [(overview, lambda own: overview_chart(own.fit, own)), (tipping_point, tipping_chart)],
)
def test_every_threshold_has_a_frame_although_the_axes_change(analyse, draw):
    found = analyse(live_fit(EXAMPLE.with_settings(benefit="lower")))
    scene = Scene.of_threshold(found.fit, lambda fit: LiveView({}, {"chart": draw(replace(found, fit=fit))}))
    assert all(scene.frame({"threshold": size}) for size in (0.05, 0.15, 0.3, 0.5, 2))


def test_a_slow_frame_holds_up_no_other_drag_and_a_waiting_drag_gets_its_latest_position():
    finish = threading.Event()
    source = FrameSource({"slow": lambda _: finish.wait(30) and None, "quick": lambda _: None})

    async def drag(slider, *positions):
        answers = asyncio.Queue()

        async def hand():
            for position in positions:
                yield position
                await asyncio.sleep(0.01)
            ready.set()
            answers.put_nowait(await answers.get())

        address = {"token": source.token, "slider": slider}
        await ROUTE.endpoint(
            Mock(path_params=address, accept=AsyncMock(), iter_text=hand, send_text=answers.put)
        )
        return json.loads(answers.get_nowait())[0]

    async def both():
        slow = asyncio.create_task(drag("slow", "9"))
        await ready.wait()
        ready.clear()
        with jobs.interactive():
            quick = asyncio.create_task(drag("quick", "1", "2", "3"))
            await ready.wait()
        assert await quick == 3 and not slow.done()
        finish.set()
        assert await slow == 9

    ready = asyncio.Event()
    asyncio.run(both())


def test_a_message_leaves_out_unchanged_tables_and_repeated_fields():
    def frame_at(value):
        curve = [{"x": value, "label": "A", "text": "a"}, {"x": 9, "label": "A"}]
        return (
            {"paragraphs": {}, "tables": {"chart": {"curve": curve, "axis": [{"x": 0}]}}} if value else None
        )

    source = FrameSource({"slider": frame_at})
    drag = Drag(source.token, "slider")
    first, second, none, bad = (json.loads(drag.message(text)) for text in ("1", "2", "0", "one"))
    assert first[1]["tables"]["chart"]["axis"] == [{"x": 0}]
    curve = [{"x": 2, "label": "A", "text": "a"}, {"x": 9, "text": None}]
    assert second == [2, {"paragraphs": {}, "tables": {"chart": {"curve": curve, "axis": None}}}]
    assert (none, bad) == ([0, None], [None, None])
    assert json.loads(Drag("expired", "slider").message("1")) == [None, None]


def test_a_drag_is_one_step_and_none_if_it_ends_where_it_began():
    def moment(shift):
        return Snapshot("", Review.of(OutcomeAnalysis.answered(EXAMPLE.with_settings(pp_trend_shift=shift))))

    history = History(moment(0))
    for gesture, shifts in enumerate([(0.1, 0.2, 0.3, 0.3), (0.4, 0.3), (0.5, 0.3, 0.6)], 1):
        for shift in shifts:
            with history.as_one_step(gesture):
                history.take("dragging", moment(shift))
    assert [step.to for step in history.back] == [moment(0), moment(0.3)]
    assert history.now == moment(0.6)
