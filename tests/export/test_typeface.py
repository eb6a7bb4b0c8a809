"""A figure is measured in the font that it carries, whatever the viewer has installed."""

import io
import re
from base64 import b64decode

import altair as alt
import pytest
from fontTools.ttLib import TTFont

from metadid_core.charts.style import layer
from pages.export import drawing

NAME = "Uncontrolled before-after: Nguyễn & Łukasz, Щербатов <2014>"


def label(weight):
    chart = layer([{"name": NAME}]).mark_text(x=0, y=0, align="right", fontSize=13, fontWeight=weight)
    return drawing.draw(chart.encode(text=alt.Text("name:N")).properties(width=1, padding=0).to_dict())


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
    assert width == pytest.approx(drawing.size(svg)[0], abs=3)
