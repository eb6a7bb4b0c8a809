"""The report as a paper: what it must say, in whose words, and where its marks and labels fall."""

import html
import io
import re
from dataclasses import replace

import docx
import pytest

from metadid_core import read_table
from metadid_core.results import live_fit
from metadid_core.review import Review, edits, saved
from pages.export import outcome_results
from pages.export.document import (
    CERTAINTY,
    NO_REASON,
    Heading,
    Paragraph,
    ReportFigure,
    ReportTable,
    to_html,
    to_word,
)
from pages.export.outcome_results import excluded
from pages.export.report import report
from pages.export.subject import ExportedOutcome
from pages.shared.typeface import with_font
from tests.jargon import CODE_NAMES, ENGINE_TALK
from tests.results.reading import numbers
from tests.tables import DATA, live

LONG_NAME = "van der Westhuizen, Papadopoulos and Fernández-Villaverde 2021 (cohort B)"
# The labels that leave the picture, meet another label, or are crossed by a line.
COLLISIONS = """async () => {
    await document.fonts.ready;
    const shown = (kind) => [...document.querySelectorAll(`${kind}:not([opacity="0"])`)];
    const texts = shown("text").filter((text) => text.textContent.trim());
    const page = document.querySelector("svg").getBoundingClientRect();
    const ink = (text) => {  // without the room that a line of type leaves above and below
        const { left, right, top, bottom } = text.getBoundingClientRect();
        return { left: left + 1, right: right - 1, top: top + 2, bottom: bottom - 2 };
    };
    const meet = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
    const rules = shown(".role-mark line").map((line) => line.getBoundingClientRect());
    const curves = shown(".mark-line.role-mark path").flatMap((path) => Array.from({ length: 200 }, (_, i) => {
        const { x, y } = path.getPointAtLength(i / 199 * path.getTotalLength()).matrixTransform(path.getScreenCTM());
        return { left: x, right: x, top: y, bottom: y };
    }));
    const boxes = texts.map(ink);
    return texts.filter((text, at) => {
        const box = boxes[at];
        const out = box.left < page.left || box.right > page.right || box.top < page.top || box.bottom > page.bottom;
        return out || [...boxes.slice(0, at), ...rules, ...curves].some((other) => meet(box, other));
    }).map((text) => text.textContent);
}"""


@pytest.fixture(scope="module")
def pain():
    work = saved.loads((DATA / "faults" / "back_pain.json").read_bytes()).work
    return ExportedOutcome(live_fit(work.analysis), work)


@pytest.fixture(scope="module")
def paper(pain):
    return report(pain)


def blocks(paper, kind):
    return [block for block in paper.blocks if isinstance(block, kind)]


def labels(svg):
    return [html.unescape(text) for text in re.findall(r">([^<]+)</t(?:ext|span)>", svg)]


def titled(paper, start):
    return next(
        block for block in blocks(paper, ReportFigure | ReportTable) if block.caption.startswith(start)
    )


def prose(paper):
    return " ".join(block.text for block in blocks(paper, Paragraph))


def every_word(paper):
    captions = [block.caption for block in blocks(paper, ReportFigure | ReportTable)]
    cells = [cell for table in blocks(paper, ReportTable) for row in table.rows for cell in row]
    drawn = [label for picture in blocks(paper, ReportFigure) for label in labels(picture.svg)]
    return " ".join([prose(paper), *captions, *cells, *drawn])


def test_the_main_report_has_few_figures_and_the_supplement_the_rest(paper):
    parts = [heading.text for heading in blocks(paper, Heading) if heading.level == 1]
    assert parts == ["Methods", "Results", "References", "Supplement"]
    start = paper.blocks.index(Heading("Supplement", new_page=True))
    for block in blocks(paper, ReportFigure | ReportTable):
        assert ("S" in block.label) == (paper.blocks.index(block) > start)
    main = [
        picture.caption.partition(".")[0]
        for picture in blocks(paper, ReportFigure)
        if "S" not in picture.label
    ]
    assert main == [
        "Forest plot",
        "The conclusion under other choices",
        "Funnel plot",
    ]
    for kind in (ReportFigure, ReportTable):
        found = [block.label for block in blocks(paper, kind)]
        assert found == sorted(set(found), key=lambda label: ("S" in label, numbers(label)))
    assert set(re.findall(r"(?:Table|Figure) S?\d+", prose(paper))) <= {
        block.label for block in blocks(paper, ReportFigure | ReportTable)
    }


def test_the_main_result_has_one_value_throughout(pain, paper):
    units, effect = pain.fit.units, pain.fit.estimate()
    assert units.full(effect) in prose(paper)
    assert units.brief(effect).replace("%", "") in labels(titled(paper, "Forest plot").svg)
    for title in ("The conclusion under", "The pooled effect by each", "Leaving one"):
        assert units.brief(effect) in labels(titled(paper, title).svg)
    for title in ("Posterior estimates", "The pooled effect with one", "The pooled effect in each"):
        assert titled(paper, title).rows[1][1:3] == [units.center(effect), units.range(effect)]
    tau = titled(paper, "The pooled effect with one").rows[1][3]
    assert f"between studies, is {tau} of baseline" in prose(paper)


def test_the_words_are_the_authors(paper):
    text = every_word(paper)
    assert not re.findall(r"(?i)\byour?s?\b|\bdid_\w+|\b(?:rct|pp)\b|fixed_zero|\d+ more\b|Look again", text)
    assert "Main analysis" in text


def test_the_text_tells_what_would_overturn_the_conclusion(paper):
    assert "on leaving out any of these studies: “O'Brien et al. 2020”" in prose(paper)
    assert "would be lost if, without treatment, the outcome in uncontrolled studies" in prose(paper)


def test_a_column_of_effects_has_one_precision(paper):
    rows = [row for row in titled(paper, "Posterior estimates").rows if row[3] == "% of baseline"]
    assert {number.as_tuple().exponent for row in rows for number in numbers(" ".join(row[1:3]))} == {-1}


def test_word_numbers_its_pages_and_keeps_intervals_whole(pain, paper):
    document = docx.Document(io.BytesIO(to_word(paper)))
    assert document.sections[0].footer._element.xpath(".//w:fldSimple[@w:instr='PAGE']")
    text = " ".join(document.element.xpath(".//w:t/text()"))
    assert pain.fit.units.range(pain.fit.estimate()).replace(" ", "\N{NO-BREAK SPACE}") in text
    assert not re.search(r"\d%? to −?\d", text)


def test_every_citation_has_its_reference_and_the_funnel_its_correction(paper):
    listed = [block.text for block in blocks(paper, Paragraph) if block.style == "reference"]
    cited = set(re.findall(r"[(;] ?(\w+)(?: et al\.| & \w+)?, (\d{4}|n\.d\.)[);]", prose(paper)))
    assert len(cited) >= 8 and listed == sorted(listed)
    assert cited == {re.match(r"(\w+),.*?\((.*?)\)", work).groups() for work in listed}
    assert "corrected for time trend" in titled(paper, "Funnel").caption


def test_no_label_is_clipped_overprinted_or_struck_through(paper, browser):
    with browser.new_context() as context:
        page = context.new_page()
        for picture in blocks(paper, ReportFigure):
            page.set_content(with_font(picture.svg))
            assert page.evaluate(COLLISIONS) == [], picture.caption
        page.set_viewport_size({"width": 642, "height": 900})  # A4, less its margins
        page.emulate_media(media="print")
        page.set_content(to_html(paper).decode())
        assert page.evaluate("document.documentElement.scrollWidth") <= 642
    assert LONG_NAME in " ".join(labels(titled(paper, "Leaving one").svg))


def test_a_review_of_120_rows_is_told_by_study_and_drawn_cleanly(shared, browser, monkeypatch):
    monkeypatch.setattr("pages.export.figures.MANY_STUDIES", 11)  # for speed
    paper = report(ExportedOutcome(live(read_table(shared / "real" / "metapsy_gad_rows.csv"))))
    assert "We included 48 studies with 3,753 participants" in prose(paper)
    assert titled(paper, "The included studies").cells.shape == (48, 6)
    assert "on 46 degrees of freedom" in prose(paper)
    with browser.new_context() as context:
        page = context.new_page()
        for picture in blocks(paper, ReportFigure):
            page.set_content(with_font(picture.svg))
            assert page.evaluate(COLLISIONS) == [], picture.caption


def test_a_very_long_table_is_not_listed_or_refitted_study_by_study(pain, monkeypatch):
    monkeypatch.setattr(outcome_results, "MOST_LISTED", 11)
    monkeypatch.setattr("pages.export.figures.MANY_STUDIES", 11)
    monkeypatch.setattr(
        "pages.export.figures.forest_pages", lambda *_: pytest.fail("It is not in the report.")
    )
    text = every_word(report(replace(pain, context=None)))
    assert "too many to list here" in text
    assert "Tanaka" not in text and "left out in turn" not in text and "ipping point" not in text


def test_every_study_left_out_is_listed_with_its_reason_which_is_saved_and_follows_its_row(pain):
    names = [study.id for study in pain.fit.model.studies]
    work = pain.work.with_settings(exclude=names[4:]).with_reason(names[4:11], " No *control* group ")
    edited = edits.edit(work.analysis.data, {(4, "study_id"): "Smythe 2015"})
    work = saved.loads(saved.dumps(Review.of(work.with_data(edited.data, edited.moved(names))))).work
    assert excluded(live_fit(work.analysis), dict(work.reasons)).to_numpy().tolist() == [
        *([name, "No *control* group"] for name in ["Smythe 2015", *names[5:11]]),
        [names[11], NO_REASON],
    ]


def test_one_report_covers_every_outcome(pain, monkeypatch):
    monkeypatch.setattr("pages.export.figures.MANY_STUDIES", 11)  # for speed
    in_points = (
        replace(pain.work, scenarios=()).with_scale("absolute").with_settings(outcome="sleep", threshold=0)
    )
    review = Review((in_points, replace(pain.work, scenarios=()))).with_outcome("mood").at(1)
    paper, sleep = report(replace(pain, context=review.work), review), live_fit(in_points.analysis)
    table = titled(paper, "Summary of findings").cells
    assert list(table["Outcome"]) == ["sleep (points)", "back pain (% of baseline)", "mood"]
    assert list(table["Studies (people)"][:2]) == ["12 (1,182)"] * 2
    assert list(table["Effect (95% interval)"][:2]) == [
        f.units.brief(f.estimate()) for f in (sleep, pain.fit)
    ]
    assert list(table["Certainty"]) == [CERTAINTY, CERTAINTY, ""]
    text = prose(paper)
    for row in table[:2].to_dict("records"):
        assert f"between studies, is {row['Heterogeneity']} " in text and f"I² is {row['I²']} " in text
    assert text.count("Bayesian random-effects model") == 1
    assert "For sleep: Effects are differences in means, in points." in text
    assert "mood was not analysed. It has no studies yet." in text
    assert "We judged 6 studies to be at high risk of bias." in text


def test_it_has_no_code_names_and_no_engine_talk_among_the_results(paper):
    def words(page):
        return html.unescape(re.sub(r"<style.*?</style>|<[^>]*>", "\n", page, flags=re.DOTALL))

    page = to_html(paper).decode()
    assert not CODE_NAMES.findall(words(page))
    (results,) = re.findall(r">Results</h\d>(.*?)>References</h\d>", page, flags=re.DOTALL)
    assert not ENGINE_TALK.findall(words(results))
