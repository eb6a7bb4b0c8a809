"""What is typed beside a slider."""

from functools import partial

import pytest

from metadid_core.model import parameter_ranges
from metadid_core.wording import Units, departures
from pages.shared.slider.ranges import Mistyped, SliderRange

PERCENT = Units("relative")
PRIOR = SliderRange(parameter_ranges.linear_steps(-1, 1, 200), PERCENT.exact, PERCENT.display)
SHIFT = SliderRange(
    parameter_ranges.linear_steps(-0.5, 0.5, 100),
    partial(PERCENT.shift, mixed_directions=False),
    PERCENT.display,
)
RHO = SliderRange(parameter_ranges.linear_steps(0, 0.95, 19), "{:g}".format)
FACTOR = SliderRange(parameter_ranges.linear_steps(0.5, 2, 15), "× {:g}".format)
DOUBT = SliderRange(list(departures.DOUBTS), departures.doubt_label)
COUNT = SliderRange(range(21), "{:g}".format, closed=True)
HOURS = SliderRange([0.0, 3.0, 6.0], "{:g} h".format, closed=True)


@pytest.mark.parametrize(
    ("track", "text", "value"),
    [
        (PRIOR, "0.75", 0.0075),
        (PRIOR, " 0,75 % ", 0.0075),
        (PRIOR, "−12.345%", -0.12345),
        (PRIOR, "250", 2.5),
        (PRIOR, "1e1", 0.1),
        (SHIFT, "7.5% lower", -0.075),
        (SHIFT, "7.5 Higher", 0.075),
        (SHIFT, "-7.5", -0.075),
        (RHO, ".62", 0.62),
        (RHO, "0,625", 0.625),
        (FACTOR, "× 1.25", 1.25),
        (DOUBT, "controlled studies only", 100),
        (DOUBT, "0.3", 0.3),
        (COUNT, "12.0", 12),
        (HOURS, "2.25h", 2.25),
    ],
)
def test_a_value_is_typed_as_it_is_shown(track, text, value):
    assert track.read(text) == value


@pytest.mark.parametrize("track", [PRIOR, SHIFT, RHO, FACTOR, DOUBT, COUNT, HOURS])
def test_every_stop_reads_back(track):
    assert [track.read(track.show(stop)) for stop in track.stops] == list(track.stops)


@pytest.mark.parametrize(
    ("track", "text", "message"),
    [
        (PRIOR, "1,500", "Is that 1.5 or 1500?"),
        (PRIOR, "a lot", "Type a number"),
        (PRIOR, "nan", "Type a number"),
        (PRIOR, "5 to 10", "Type a number"),
        (PRIOR, "5 lower", "Type a number"),
        (PRIOR, "1e9", "far beyond"),
        (SHIFT, "-5% higher", "Type a number"),
        (RHO, "50%", "Type a number"),
        (COUNT, "2.5", "Type a whole number from 0 to 20."),
        (HOURS, "7", "Type a number from 0 h to 6 h."),
    ],
)
def test_what_is_unclear_is_refused(track, text, message):
    with pytest.raises(Mistyped, match=message):
        track.read(text)


def test_a_typed_value_becomes_a_stop_with_all_its_digits():
    stops = PRIOR.through(0.12345)
    assert list(stops.values())[112:115] == ["12%", "12.345%", "13%"]
    assert len(PRIOR.through(0.12)) == len(PRIOR.stops)


@pytest.mark.parametrize("text", ["3", "2.5", "13"])
def test_a_slider_that_has_only_its_stops_names_them(text):
    with pytest.raises(Mistyped, match=r"Type one of 0, 2, 4\."):
        SliderRange([0, 2, 4], "{:g}".format, closed=True, only=True).read(text)
