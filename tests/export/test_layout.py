"""What a reviewer checks on the printed page. The studies are made up."""

import io
from concurrent.futures import Future

import docx
import pandas as pd
import pytest
from PIL import Image

from metadid_core.results import ordinary_analysis, study_results
from metadid_core.results.sensitivity.subsets import columns
from pages.export.document import CERTAINTY, Paragraph, Report, ReportFigure, ReportTable, to_html, to_word
from pages.export.outcome_results import included, included_caption
from tests.tables import live

TRIALS = pd.DataFrame(
    {
        "study_id": ["Ames", "Bell", "Cole", "Dunn"],
        "design": "rct",
        "randomised": "yes",
        "n_treatment": 40,
        "mean_post_treatment": [24.0, 30.3, 25.0, 24.5],
        "sd_post_treatment": 5.6,
        "n_control": 41,
        "mean_post_control": 24.1,
        "sd_post_control": 5.8,
        "Setting": ["primary  care", "Primary care", "Primary care", "Hospital"],
        **dict.fromkeys(["Country", "Funder", "Language", "Format", "Provider"], "same"),
        "Overall RoB": ["Low", "High", "Some concerns", "Low"],
    }
)


def test_a_study_prints_its_usual_interval():
    g = study_results(live(TRIALS, scale="smd"))[1].face_value
    assert g.upper - g.value == pytest.approx(1.96 * (1 / 40 + 1 / 41 + g.value**2 / 162) ** 0.5, abs=0.005)
    ratio = study_results(live(TRIALS, scale="relative"))[1].face_value
    error = (5.6**2 / 40 + (30.3 / 24.1) ** 2 * 5.8**2 / 41) ** 0.5 / 24.1
    assert ratio.upper - ratio.value == pytest.approx(1.96 * error, rel=0.001)


def test_classical_pooling_weights_by_the_usual_variance():
    fit = live(TRIALS, scale="smd")
    pooled = ordinary_analysis(fit.model)
    weights = [
        1 / (1 / 40 + 1 / 41 + r.face_value.value**2 / 162 + pooled.tau**2) for r in study_results(fit)
    ]
    assert pooled.weights == pytest.approx([weight / sum(weights) for weight in weights], rel=0.002)


def test_spellings_are_one_group_and_a_covariate_names_them():
    assert columns(live(TRIALS))["Setting"].groups() == {"Hospital": [3], "Primary care": [0, 1, 2]}
    assert "spell them alike" in " ".join(live(TRIALS, covariates=["Setting"]).caveats)


def test_the_overall_risk_of_bias_is_listed_with_its_rule():
    fit = live(TRIALS)
    assert list(included(fit)["Overall RoB"]) == list(TRIALS["Overall RoB"])
    assert "so judged in “Overall RoB”" in included_caption(fit)


def test_a_wide_picture_turns_its_page_and_blank_cells_stand_out():
    svg = Future()
    svg.set_result(
        '<svg xmlns="http://www.w3.org/2000/svg" width="1300" height="10" viewBox="0 0 1300 10"></svg>'
    )
    table = ReportTable("Table 1", "", pd.DataFrame({"Certainty": [CERTAINTY]}))
    paper = Report("", "", [table, ReportFigure("Figure 1", "", svg, landscape=True), Paragraph("After")])
    document = docx.Document(io.BytesIO(to_word(paper)))
    assert [page.page_width > page.page_height for page in document.sections] == [False, True, False]
    assert 12 * document.inline_shapes[0].width.pt / 1300 >= 7
    pixels = Image.open(io.BytesIO(paper.blocks[1].png.result())).width
    assert round(pixels / document.inline_shapes[0].width.inches) == 300
    assert document.tables[0].cell(1, 0).paragraphs[0].runs[0].font.highlight_color
    page = to_html(paper).decode()
    assert f"<mark>{CERTAINTY}</mark>" in page and '<figure class="landscape">' in page
