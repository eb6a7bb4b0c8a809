"""A figure is measured in the font that it carries, whatever the viewer has installed."""

import io
import re
from base64 import b64decode

import altair as alt
import pytest
from fontTools.ttLib import TTFont

from metadid_core.charts import style
from pages.export import rendering
from pages.shared.typeface import width, wrapped

NAME = "Uncontrolled before-after: Nguyễn & Łukasz, Щербатов <2014>"


def label(weight):
    chart = style.layer([{"name": NAME}]).mark_text(x=0, y=0, align="right", fontSize=13, fontWeight=weight)
    svg = rendering.draw(chart.encode(text=alt.Text("name:N")).properties(width=1, padding=0).to_dict())
    return rendering.convert(svg, "svg").decode()


def test_an_svg_carries_each_of_its_letters_in_both_weights():
    files = re.findall(r"base64,([^)]+)", label("normal"))
    assert len(files) == 2
    for file in files:
        assert set(map(ord, NAME)) <= set(TTFont(io.BytesIO(b64decode(file))).getBestCmap())


@pytest.mark.parametrize("weight", ["normal", "bold"])
def test_a_browser_sets_a_label_as_wide_as_it_was_measured(weight, browser):
    svg = label(weight)
    with browser.new_context() as context:
        page = context.new_page()
        page.set_content(svg)
        width = page.evaluate(
            "document.fonts.ready.then(() => document.querySelector('text').getBBox().width)"
        )
    assert width == pytest.approx(rendering.size(svg)[0], abs=3)


@pytest.mark.parametrize("weight", ["normal", "bold"])
def test_a_width_is_that_of_the_drawn_label(weight):
    size = float(re.findall(r'font-size="([\d.]+)', label(weight))[0])
    drawn = rendering.size(label(weight))[0]
    assert drawn - 2 <= width(NAME, size, bold=weight == "bold") <= 1.03 * drawn


def test_text_wraps_at_spaces_and_then_within_a_word():
    assert wrapped("Li 2020", 100, 12) == ["Li 2020"]
    assert wrapped(f"{'i' * 30} {'W' * 10}", 100, 12) == ["i" * 30, "W" * 8, "W" * 2]
    assert wrapped("王" * 8, 100, 12) == ["王" * 6, "王" * 2]
