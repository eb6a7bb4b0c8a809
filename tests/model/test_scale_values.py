"""Scales, displays and designs are values, so that adding one changes few files."""

import ast
import math
from pathlib import Path

import pytest

from metadid_core.model import SCALES, Estimate, Settings
from metadid_core.studies import DESIGNS, DISPLAYS, Display
from metadid_core.wording import Units, effect_sentence
from pages.results.forest.layout import ratio_ticks
from pages.shared.slider.ranges import Mistyped, SliderRange

ROOT = Path(__file__).parents[2]
# The import of files still compares names.
EXCEPTIONS = ("metadid_core/reading/",)


def lines_comparing_names(source):
    """The lines on which a scale's or a design's name is compared, matched, or tested by its start."""
    return [
        node.lineno
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Compare | ast.MatchValue)
        or (isinstance(node, ast.Call) and getattr(node.func, "attr", "") in ("startswith", "of_design"))
        if any(
            isinstance(part, ast.Constant) and part.value in {*SCALES, *DESIGNS} for part in ast.walk(node)
        )
    ]


def test_comparisons_of_names_are_found():
    source = 'a == "smd"\nb in ("rct", "pp")\nc.startswith("did")\nd = SCALES["smd"]'
    assert lines_comparing_names(source) == [1, 2, 3]


def test_no_file_compares_the_name_of_a_scale_or_a_design():
    files = [
        path.relative_to(ROOT) for top in ("metadid_core", "pages") for path in (ROOT / top).rglob("*.py")
    ]
    assert len(files) > 100
    found = [
        f"{file}:{line}"
        for file in files
        if not file.as_posix().startswith(EXCEPTIONS)
        for line in lines_comparing_names((ROOT / file).read_text(encoding="utf-8"))
    ]
    assert found == []


@pytest.mark.parametrize("traits", DESIGNS.values(), ids=DESIGNS)
def test_the_properties_of_a_design_agree_with_its_cells(traits):
    groups, times = map(set, zip(*traits.cells, strict=True))
    assert traits.has_control == ("control" in groups)
    assert traits.has_baseline == ("pre" in times)
    assert traits.has_change_scores == ("change" in times)
    assert traits.is_post_only == (times == {"post"})
    assert traits.has_all_cells == (len(traits.cells) == 4)
    assert traits.has_control_change == (traits.has_control and not traits.is_post_only)


@pytest.fixture
def ratios(monkeypatch):
    monkeypatch.setitem(DISPLAYS, "smd", Display("risk ratio", log_axis=True))
    return Units("smd")


def test_a_log_display_shows_effects_as_ratios_and_spreads_as_they_are(ratios):
    halved = Estimate(math.log(0.5), math.log(0.4), math.log(0.62))
    assert ratios.display.null == 1
    assert ratios.brief(halved) == "0.50 (0.40 to 0.62)"
    assert ratios.number(math.log(0.0012)) == "0.0012"
    assert ratios.for_parameter("treatment_effect_sd").exact(0.25) == "0.25"
    assert ratios.shift(math.log(0.8), mixed_directions=False) == "× 0.8 (lower)"
    assert "by 50% (risk ratio 0.50; 95% interval 0.40 to 0.62" in effect_sentence(
        halved, Settings(scale="smd"), False, ratios
    )
    assert list(ratio_ticks(math.log(0.15), math.log(3), 240).values()) == ["0.2", "0.5", "1", "2"]


def test_a_slider_on_a_log_display_reads_ratios(ratios):
    track = SliderRange([-1.0, 0.0, 1.0], ratios.exact, ratios.display)
    assert track.read("0.8") == pytest.approx(math.log(0.8))
    assert ratios.exact(track.read("1.125")) == "1.125"
    with pytest.raises(Mistyped):
        track.read("-2")
