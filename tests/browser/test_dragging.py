"""Sliders under a mouse, a keyboard and a finger, and with typed values."""

import re

import pytest
from playwright.sync_api import expect

from metadid_core import normal
from metadid_core.engines import POOLED
from metadid_core.results import live_fit
from pages.learn.lessons.guided_lessons import Simulator
from pages.learn.lessons.world import MODELS, UNITS, both_models
from pages.shared.examples import EXAMPLES
from tests.browser import harness
from tests.browser.visitor import fill, headline, pick, point_on, press, reload

EXAMPLE = EXAMPLES["mixed"].analysis
SHIFT = "Extra trend in uncontrolled studies"
THRESHOLD = "Smallest effect that matters"
SILENCE_DRAGS = """() => {
    const send = WebSocket.prototype.send;
    WebSocket.prototype.send = function (data) { if (!this.url.includes('/frames/')) send.call(this, data); };
}"""
# Without these timers the hand never rests, so whatever changes on the screen has come in a frame.
NEVER_REST = """() => {
    const start = setTimeout;
    window.setTimeout = (action, delay, ...rest) => delay === 600 ? 0 : start(action, delay, ...rest);
}"""
SCEPTICAL = EXAMPLE.with_preset("sceptical")


def centred(centre):
    return SCEPTICAL.with_settings(priors=SCEPTICAL.settings.priors.chosen() | {POOLED: normal(centre, 0.05)})


def expect_headline(page, analysis):
    expect(headline(page)).to_have_text(live_fit(analysis).sentence)


def curve(page):
    return page.locator(".st-key-chart_posterior .mark-line.role-mark path").first


def box(page, slider):
    return page.get_by_role("textbox", name=f"Type a value for {slider}", exact=True)


def hold(page, slider, share, *, may_rest=False):
    if not may_rest:
        page.evaluate(NEVER_REST)
    page.mouse.move(*point_on(page, slider, share))
    page.mouse.down()


def release(page):
    page.mouse.up()
    harness.wait_until_idle(page)


@pytest.fixture
def priors(page, live_server):
    harness.open_screen(page, live_server, "priors")
    pick(page, "Sceptical")
    return page


def test_the_curve_and_its_words_follow_a_prior_and_are_those_of_the_release(priors):
    shapes = {0: curve(priors).get_attribute("d")}
    hold(priors, "Centre", 0.5)
    for centre in (-0.2, 0.1, -0.1):
        priors.mouse.move(*point_on(priors, "Centre", (1 + centre) / 2), steps=4)
        expect(priors.locator(".st-key-belief:visible")).to_contain_text(
            f"Normal({centre:.0%}".replace("-", "−")
        )
        # Reweighted, so to 2% of the interval's width, and rounded.
        exact = live_fit(centred(centre)).estimate()
        shown = float(re.search(r"by ([\d.]+)%", headline(priors).inner_text())[1]) / 100
        assert shown == pytest.approx(-exact.value, abs=0.02 * (exact.upper - exact.lower) + 0.0005)
        for shape in shapes.values():
            expect(curve(priors)).not_to_have_attribute("d", shape)
        shapes[centre] = curve(priors).get_attribute("d")
    release(priors)
    expect(priors.locator(".slider-frame")).to_have_count(0)
    expect_headline(priors, centred(-0.1))
    released = curve(priors).get_attribute("d")

    press(priors, "Undo changing the prior")
    expect_headline(priors, SCEPTICAL)
    expect(box(priors, "Centre")).to_have_value("0%")
    expect(curve(priors)).to_have_attribute("d", shapes[0])
    fill(priors, "Type a value for Centre", "-10")
    expect(curve(priors)).to_have_attribute("d", released)


def test_a_release_where_the_drag_began_puts_the_curve_back(priors):
    shape = curve(priors).get_attribute("d")
    hold(priors, "Centre", 0.45)
    expect(curve(priors)).not_to_have_attribute("d", shape)
    priors.evaluate(SILENCE_DRAGS)  # so that the last frame is of another value
    priors.mouse.move(*point_on(priors, "Centre", 0.5))
    release(priors)
    expect(curve(priors)).to_have_attribute("d", shape)
    expect_headline(priors, SCEPTICAL)
    expect(priors.get_by_role("button", name="Undo choosing the sceptical priors")).to_be_visible()


def test_an_assumption_is_followed_and_one_drag_is_one_step(page, live_server):
    harness.open_screen(page, live_server, "assumptions")
    hold(page, SHIFT, 0.5, may_rest=True)
    for shift in (0.05, -0.4, 0.1):
        page.mouse.move(*point_on(page, SHIFT, 0.5 + shift), steps=4)
        expect_headline(page, EXAMPLE.with_settings(pp_trend_shift=shift))
    release(page)
    press(page, "Undo changing")
    expect_headline(page, EXAMPLE)
    expect(page.get_by_role("button", name="Undo", exact=False).first).to_be_disabled()


def test_the_simulator_is_followed_and_takes_a_typed_value(page, live_server):
    def expect_estimate(effect):
        estimate = both_models(Simulator(effect=effect).world).estimates[MODELS[0]]
        expect(page.locator("[data-testid=stMetricValue]:visible").first).to_have_text(UNITS.center(estimate))

    harness.open_screen(page, live_server, "learn")
    hold(page, "True effect", 0.25)
    for effect in (0, 12):
        page.mouse.move(*point_on(page, "True effect", (effect + 30) / 60), steps=4)
        expect_estimate(effect)
    release(page)
    fill(page, "Type a value for True effect", "-7,5")
    expect_estimate(-7.5)
    fill(page, "Type a value for People in each group", "12.5")
    expect(page.get_by_text("Type a whole number from 5 to 200. It is still 40.")).to_be_visible()


def marks(page, chart):
    shapes = "marks => marks.map(mark => [mark.getAttribute('d'), mark.getAttribute('transform'), mark.textContent])"
    return sorted(map(str, page.locator(f".st-key-chart_{chart} .role-mark > *").evaluate_all(shapes)))


@pytest.mark.parametrize(
    ("screen", "words", "chart"), [("results", "cards", "posterior"), ("sensitivity", "verdict", "overview")]
)
def test_a_frame_of_the_threshold_is_what_the_release_shows(page, live_server, screen, words, chart):
    harness.open_screen(page, live_server, f"{screen}?example=mixed&benefit=lower&threshold=0.1")
    shown = page.locator(f".st-key-{words}:visible")
    before = shown.inner_text(), marks(page, chart)
    hold(page, THRESHOLD, 0.2)
    page.mouse.move(*point_on(page, THRESHOLD, 0.6), steps=5)
    expect(page.locator(f".st-key-{words}.slider-frame")).to_contain_text("30%")
    page.evaluate("settled()")
    during = shown.inner_text(), marks(page, chart)
    release(page)
    assert (shown.inner_text(), marks(page, chart)) == during
    assert before[0] != during[0] and before[1] != during[1]


def test_the_warnings_catch_up_when_the_hand_rests(page, live_server):
    harness.open_screen(page, live_server, "priors")
    fill(page, "Type a value for Width (SD)", "5")
    harness.wait_until_idle(page)
    hold(page, "Centre", 0.5, may_rest=True)
    page.mouse.move(*point_on(page, "Centre", 0.95), steps=4)
    moved = EXAMPLE.with_settings(priors={POOLED: normal(0.9, 0.05)})
    expect_headline(page, moved)
    expect(page.locator(".slider-frame")).to_have_count(0)
    expect(page.locator(".st-key-warnings")).to_contain_text(next(iter(live_fit(moved).warnings)))


def test_a_typed_value_between_the_stops_is_kept_and_keys_move_on_from_it(page, live_server):
    harness.open_screen(page, live_server, "assumptions")
    box(page, SHIFT).fill("0.75% lower")
    box(page, SHIFT).press("Enter")
    harness.wait_until_idle(page)
    reload(page)
    expect(box(page, SHIFT)).to_have_value("0.75% lower")
    expect_headline(page, EXAMPLE.with_settings(pp_trend_shift=-0.0075))

    page.get_by_role("slider", name=SHIFT).focus()
    for _ in range(4):  # one key, held down
        page.keyboard.down("ArrowLeft")
    expect_headline(page, EXAMPLE.with_settings(pp_trend_shift=-0.04))
    page.keyboard.up("ArrowLeft")
    harness.wait_until_idle(page)
    press(page, "Undo changing")
    expect(box(page, SHIFT)).to_have_value("0.75% lower")


def test_an_impossible_value_is_refused_and_changes_nothing(priors):
    fill(priors, "Type a value for Width (SD)", "-3")
    expect(priors.get_by_text("It must be greater than 0. It is still 5%.")).to_be_visible()
    expect(box(priors, "Width (SD)")).to_have_value("5%")
    expect_headline(priors, SCEPTICAL)


@pytest.fixture
def phone(browser, live_server):
    with browser.new_context(viewport=harness.PHONE, has_touch=True, is_mobile=True) as context:
        harness.open_screen(page := context.new_page(), live_server, "assumptions")
        screen = context.new_cdp_session(page)

        def touch(kind, *points):
            touches = [{"x": x, "y": y} for x, y in points]
            screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": touches})

        yield page, touch


def test_a_finger_drags_a_slider(phone):
    page, touch = phone
    x, y = point_on(page, SHIFT, 0.5)
    touch("touchStart", (x, y))
    for distance in range(10, 80, 10):
        touch("touchMove", (x + distance, y))
    expect(box(page, SHIFT)).to_have_value(re.compile(r"2\d% higher"))
    moved = EXAMPLE.with_settings(pp_trend_shift=int(box(page, SHIFT).input_value()[:2]) / 100)
    expect_headline(page, moved)
    touch("touchEnd")
    harness.wait_until_idle(page)
    reload(page)
    expect_headline(page, moved)


def test_a_swipe_that_starts_on_a_slider_only_scrolls_and_a_tap_moves_it(phone):
    page, touch = phone
    x, y = point_on(page, SHIFT, 0.7)
    before = box(page, SHIFT).input_value()
    touch("touchStart", (x, y))
    for distance in range(10, 110, 10):
        touch("touchMove", (x + distance / 10, y + distance))
    touch("touchEnd")
    harness.wait_until_idle(page)
    assert page.get_by_role("slider", name=SHIFT).bounding_box()["y"] > y + 20
    expect(box(page, SHIFT)).to_have_value(before)
    expect(page.get_by_role("button", name="Undo", exact=False).first).to_be_disabled()

    page.touchscreen.tap(*point_on(page, SHIFT, 0.7))
    expect(box(page, SHIFT)).to_have_value(re.compile(r"[12]\d% higher"))
    expect_headline(page, EXAMPLE.with_settings(pp_trend_shift=int(box(page, SHIFT).input_value()[:2]) / 100))


def test_the_tipping_points_button_fades_while_its_value_is_out_of_date(page, server):
    harness.open_screen(
        page, server, "sensitivity?example=mixed&benefit=lower&threshold=0.25&tab=tipping-point"
    )
    button = page.locator(".st-key-past_tipping")
    expect(button).to_have_css("opacity", "1")
    hold(page, THRESHOLD, 0.45)
    expect(button).to_have_css("opacity", "0.35")
    release(page)
    expect(button).to_have_css("opacity", "1")
