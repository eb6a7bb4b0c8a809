"""The forest plot as a reader meets it: everything is read from the rendered SVG."""

import re
from dataclasses import astuple, dataclass, replace
from xml.etree import ElementTree

import numpy as np
import pytest

from metadid_core import read_table
from metadid_core.results import live_fit, per_study, study_results, subgroup_effects
from metadid_core.review import AxisRange, ForestChoices, OutcomeAnalysis, Review, saved
from pages.export import rendering
from pages.export.document import ReportTable
from pages.export.report import report
from pages.export.subject import ExportedOutcome
from pages.results.forest.chart import forest_pages
from pages.results.forest.content import forest
from pages.shared.examples import EXAMPLES
from pages.shared.typeface import width
from tests.results.reading import numbers
from tests.tables import DATA, literature, live

EVERYTHING = ("n", "means", "face_value", "corrected", "weight", "risk")


@dataclass
class Text:
    text: str
    left: float
    right: float
    y: float  # its middle


class Plot:
    def __init__(self, page):
        self.svg = rendering.draw(page.chart().to_dict(validate=True))
        self.texts, self.rules, self.marks = [], [], []
        for node in ElementTree.fromstring(self.svg).iter():
            kind, at = (
                node.tag.partition("}")[2],
                re.fullmatch(r"translate\((.+),(.+)\)", node.get("transform", "")),
            )
            x, y = map(float, at.groups()) if at else (0, 0)
            if kind == "text":
                room = width(node.text, 12, bold=node.get("font-weight") == "bold")
                left = x - room * {"start": 0, "middle": 0.5, "end": 1}[node.get("text-anchor")]
                self.texts.append(Text(node.text, left, left + room, y - 4))
            elif kind == "line":
                self.rules.append((x, y, x + float(node.get("x2")), y + float(node.get("y2"))))
            elif kind == "path" and at:
                self.marks.append((x, y, node))
        figures = [text for text in self.texts if re.fullmatch(r"−?[\d,.]+", text.text)]
        ticks = [text for text in figures if text.y == max(each.y for each in figures)]
        centres = [(tick.left + tick.right) / 2 for tick in ticks]
        self.scale = np.poly1d(np.polyfit(centres, [float(numbers(tick.text)[0]) for tick in ticks], 1))

    def y(self, pattern):
        return next(text.y for text in self.texts if re.match(pattern, text.text))

    def printed(self, y):
        return [text.text for text in sorted(self.texts, key=lambda text: text.left) if abs(text.y - y) < 1]

    def intervals(self, y):
        """On the axis, from the top."""
        found = sorted((y1, x1, x2) for x1, y1, x2, y2 in self.rules if y1 == y2 and abs(y1 - y) < 8)
        return [tuple(self.scale(ends)) for _, *ends in found]

    def points(self, y):
        return [
            self.scale(x)
            for x, _, _ in sorted((m for m in self.marks if abs(m[1] - y) < 8), key=lambda m: m[1])
        ]

    def diamond(self, y):
        """Its ends and its widest place."""
        x, _, node = next(mark for mark in self.marks if abs(mark[1] - y) < 8)
        corners = np.array(re.findall(r"([-\d.]+),([-\d.]+)", node.get("d")), float)
        return tuple(self.scale(x + corners[[corners[:, 1].argmin(), 0, corners[:, 0].argmax()], 0]))

    def assert_clean(self):
        left, right, y = np.array([(text.left, text.right, text.y) for text in self.texts]).T
        across, down = rendering.size(self.svg)
        assert left.min() >= 0 and right.max() <= across and y.min() >= 6 and y.max() + 6 <= down
        meets = (left[:, None] < right) & (left < right[:, None]) & (np.abs(y[:, None] - y) < 13)
        assert [(self.texts[i], self.texts[j]) for i, j in np.argwhere(np.triu(meets, 1))] == []
        for x1, y1, x2, y2 in self.rules:
            struck = (
                (left < max(x1, x2)) & (min(x1, x2) < right) & (y - 6 < max(y1, y2)) & (min(y1, y2) < y + 6)
            )
            assert [self.texts[i] for i in np.flatnonzero(struck)] == []


def plot(fit, **choices):
    (page,) = forest_pages(fit, ForestChoices(**choices), 1000)
    return Plot(page)


def percent(estimate):
    return pytest.approx([100 * value for value in astuple(estimate)], abs=0.05)


def labels(fit, kinds=("row",), **choices):
    return [line.label for line in forest(fit, ForestChoices(**choices)).lines if line.kind in kinds]


@pytest.fixture(scope="module")
def recovery():
    return live_fit(EXAMPLES["recovery"].analysis)


@pytest.fixture(scope="module")
def judged():
    table = literature((4, 2, 3, 3)).assign(
        study_id=[f"Study {letter}" for letter in "ABCDEFGHIJKL"],
        setting=["home", "a clinic of the region's teaching hospital, <b>or</b> & its outposts"] * 6,
        year=[2003, 2001, None, 2002] * 3,
        Blinding=["+", "?", "-"] * 4,
        Overall=["low", "some concerns", "high", "high"] * 3,
    )
    return live(table, benefit="lower")


def test_each_study_is_drawn_and_printed_twice_even_where_a_design_lies_far_off(recovery):
    drawn = plot(recovery, subtotals=False)
    drawn.assert_clean()
    for result in study_results(recovery):
        y, both = drawn.y(f"{result.study.id}$"), (result.face_value, result.corrected)
        *_, face, corrected, weight = drawn.printed(y)
        for estimate, point, ends, text in zip(
            both, drawn.points(y), drawn.intervals(y), (face, corrected), strict=True
        ):
            assert [point, *ends] == percent(estimate)
            assert list(map(float, numbers(text))) == percent(estimate)
        assert float(numbers(weight)[0]) == pytest.approx(100 * result.weight, abs=0.05)


def test_the_totals_are_those_of_the_fit_and_its_subgroups(recovery):
    drawn, groups = plot(recovery), subgroup_effects(recovery, "design").groups
    subtotals = [text.y for text in drawn.texts if text.text.startswith("Subtotal (")]
    effects = [*(group.effect for group in groups), recovery.estimate()]
    for y, effect in zip([*subtotals, drawn.y(r"Pooled effect \(12 studies")], effects, strict=True):
        assert drawn.diamond(y) == percent(effect)
        assert drawn.printed(y)[-2] == recovery.units.for_column(effects[-1:]).brief(effect).replace("%", "")
    assert [drawn.printed(y)[0][-1] for y in subtotals] == [")", "‡"]  # the one post-only study has none
    new = recovery.estimate("treatment_effect_new")
    assert [100 * new.value, *drawn.intervals(drawn.y("Prediction"))[0]] == percent(new)
    assert f"Heterogeneity: {per_study.heterogeneity_text(recovery)}, after correction." in drawn.svg
    assert drawn.printed(drawn.y(r"Pooled effect \("))[1:3] == ["886", "296"]


def test_a_chosen_axis_clips_with_arrows_and_holds_on_its_own_scale_only(recovery):
    drawn = plot(recovery, subtotals=False, axis=AxisRange("relative", -10, 5))
    drawn.assert_clean()
    y = drawn.y("Study E")
    assert np.array(drawn.intervals(y))[:, 0] == pytest.approx([-10, -10], abs=0.05)
    face_arrow, arrow, _ = drawn.points(y)
    assert face_arrow == arrow == pytest.approx(-10, abs=0.2)
    assert drawn.diamond(drawn.y(r"Pooled effect \("))[1] == pytest.approx(-10, abs=0.05)
    usual = forest(recovery, ForestChoices()).domain
    for axis in (
        AxisRange("absolute", -10, 5),
        AxisRange("relative", 5, -10),
        AxisRange("relative", -1e300, 1e300),
    ):
        assert forest(recovery, ForestChoices(axis=axis)).domain == usual


def test_favours_labels_follow_the_direction_of_benefit(judged):
    for benefit, left in (
        ("lower", "Favours treatment"),
        ("higher", "Favours control"),
        (None, "Lower with treatment"),
    ):
        fit = replace(judged, analysis=judged.analysis.with_settings(benefit=benefit))
        assert forest(fit, ForestChoices()).sides[0] == left
    drawn = plot(judged, right_label="Harm " * 16)
    drawn.assert_clean()
    good, bad = (next(text for text in drawn.texts if word in text.text) for word in ("Favours", "Harm"))
    assert drawn.scale(good.right) < 0 < drawn.scale(bad.left)


def test_every_column_at_once(judged):
    drawn = plot(judged, shown=EVERYTHING, own_columns=("setting", "year", "design"), group_by="setting")
    drawn.assert_clean()
    study, row = judged.analysis.studies[0], drawn.printed(drawn.y("Study A"))
    assert row[1:3] == ["home", "2003"] and row[4] == f"{study.treatment.n:.0f}"
    assert list(map(float, numbers(row[5]))) == pytest.approx(astuple(study.treatment.pre)[:2], abs=0.001)
    assert [drawn.printed(drawn.y(f"Study {name}"))[-2:] for name in "ABC"] == [
        ["+", "+"],
        ["?", "?"],
        ["−", "−"],
    ]
    assert "A: Blinding; B: Overall." in drawn.svg and "<b>" not in drawn.svg


def test_no_column_at_all(judged):
    drawn = plot(judged, shown=(), group_by=None)
    drawn.assert_clean()
    assert drawn.printed(drawn.y("Study A")) == ["Study A"]
    assert len(drawn.printed(drawn.y(r"Pooled effect \("))) == 2


def test_the_order(judged):
    def order(**choices):
        return "".join(label[-1] for label in labels(judged, group_by=None, **choices))

    assert order(order="name", descending=True) == "LKJIHGFEDCBA"
    assert order(order="column", order_column="year") == "BFJDHLAEICGK"
    assert order(order="column", order_column="year", descending=True) == "AEIDHLBFJCGK"
    by_effect = sorted(study_results(judged), key=lambda result: result.face_value.value)
    assert order(order="face_value") == "".join(result.study.id[-1] for result in by_effect)


def test_a_column_that_is_gone_is_passed_over(judged):
    gone = ForestChoices(own_columns=("gone",), order="column", order_column="gone", group_by="gone")
    assert rendering.draw(forest_pages(judged, gone, 99)[0].chart().to_dict()) == plot(judged).svg


def test_subtotals_that_cannot_be_fitted_are_left_out_with_a_note():
    table = literature((4, 0, 4, 0)).assign(era=["old"] * 4 + ["new"] * 4)
    found = forest(live(table, covariates="era"), ForestChoices())
    assert not any(line.kind == "subtotal" for line in found.lines)
    assert found.notes[-1].startswith("There are no subtotals")


def test_one_vague_study_does_not_squeeze_the_axis():
    table = read_table(DATA / "awkward" / "odd_names.csv")
    table.loc[0, ["sd_post_control", "sd_post_treatment"]] = 900
    fit = live(table, scale="absolute")
    results, (low, high) = study_results(fit), forest(fit, ForestChoices()).domain
    assert min(result.face_value.lower for result in results) < -300 and high - low < 50
    assert all(low < result.corrected.lower and result.corrected.upper < high for result in results)
    plot(fit).assert_clean()


def test_pages_hold_every_study_once_under_the_same_headings():
    fit = live(literature((50, 10, 30, 30)))
    pages = forest_pages(fit, ForestChoices(), 38)
    shown = [line.line.result.study.id for page in pages for line in page.lines if line.line.result]
    assert shown == [study.id for study in fit.model.studies]
    assert len(pages) == 4 and max(len(page.lines) for page in pages) <= 40
    first, second, last = (Plot(pages[at]) for at in (0, 1, -1))
    second.assert_clean()
    assert first.printed(first.y("Study$")) == second.printed(second.y("Study$"))
    assert "Controlled before-after (continued)" in second.svg
    assert ["Heterogeneity" in drawn.svg for drawn in (first, last)] == [False, True]


@pytest.mark.slow
def test_the_choices_are_saved_and_reach_the_report(judged):
    choices = ForestChoices(
        EVERYTHING, ("year",), "weight", group_by="Overall", axis=AxisRange("relative", high=5)
    )
    work = replace(OutcomeAnalysis.answered(judged.analysis), forest=choices)
    assert saved.loads(saved.dumps(Review.of(work))).outcomes[0].forest == choices
    tables = [
        block for block in report(ExportedOutcome(judged, work)).blocks if isinstance(block, ReportTable)
    ]
    (table,) = (table for table in tables if table.caption.startswith("Subgroups by Overall"))
    lines = forest(judged, choices).lines
    subtotals = [list(line.cells.values())[-2] for line in lines if line.kind == "subtotal"]
    assert [row[2].replace("%", "") for row in table.rows[1:]] == subtotals


def test_a_studys_rows_stay_under_its_name_in_any_order(shared):
    fit = live(read_table(shared / "real" / "metapsy_gad_rows.csv"))
    choices = ForestChoices(order="face_value", group_by="control_type")
    pages = forest_pages(fit, choices, 38)
    for page in pages:
        Plot(page).assert_clean()
        name = None
        for line in (each.line for each in page.lines):
            if line.kind == "study":
                name = line.label.removesuffix(" (continued)")
            elif line.kind == "part":
                row = line.result.study
                assert row.name == name and line.label.startswith(f"{row.arm}, {row.measure}")
    shown = [line.result.study.id for line in forest(fit, choices).lines if line.result]
    assert sorted(shown) == sorted(study.id for study in fit.model.studies)
    assert "Alavi, 2020 · cbt, BAI, 12\N{NO-BREAK SPACE}wk" in labels(fit)
    assert labels(fit, ["pooled"]) == ["Pooled effect (48 studies, 120 rows)"]


def test_a_plot_that_fits_on_a_landscape_page_is_one_figure():
    assert len(forest_pages(live_fit(EXAMPLES["recovery"].analysis), ForestChoices(), 21)) == 1


def test_a_subgroup_that_fits_on_a_page_is_not_split():
    pages = forest_pages(live(literature((10, 0, 15, 12))), ForestChoices(), 21)
    designs = [{line.line.result.study.design for line in page.lines if line.line.result} for page in pages]
    assert list(map(len, designs)) == [1, 1, 1]
