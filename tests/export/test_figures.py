import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from metadid_core import meta_did, read_table
from metadid_core.charts import pp_checks, style
from metadid_core.engines import FitError
from metadid_core.results import predictive
from pages.export import rendering
from pages.export.figures import figures, specification, to_file
from pages.export.subject import ExportedOutcome
from tests.results.reading import Drawn, near, numbered_axes
from tests.tables import literature, live

NAMES = [
    "Müller-Lüdenscheidt, García-Fernández and Ó Súilleabháin (the long-term follow-up of the pilot)",
    "王小明、李华、张伟 关于老年人抗阻训练的多中心随机对照试验研究报告",
    "Достоевский, Чайковская и Щербатов",
    "Παπαδόπουλος και συνεργάτες",
    "김민준 외",
    "W" * 50,
    "الدراسة العربية",
    "Li",
]
BOXES = """() => {
    const box = (element) => element.getBoundingClientRect().toJSON();
    return {
        page: box(document.querySelector("svg")),
        rules: [...document.querySelectorAll(".mark-rule line")].map(box),
        texts: [...document.querySelectorAll("text")]
            .filter((text) => text.textContent && text.getAttribute("opacity") !== "0")
            .map((text) => ({ ...box(text), text: text.textContent })),
    };
}"""


def many_studies(count):
    table = read_table(Path(__file__).parents[1] / "data" / "reference" / "four_designs.csv")
    table = pd.concat([table] * (count // len(table) + 1))[:count]
    table["study_id"] = [f"{NAMES[i % len(NAMES)]} {1900 + i}" for i in range(count)]
    table["n_control"] += np.arange(count)  # or the copies would share their control groups
    return ExportedOutcome(meta_did(table, engine="live", interval=0.9, baseline_imbalance="estimated"))


@pytest.fixture(scope="module")
def subject():
    return many_studies(120)


@pytest.fixture(scope="module")
def forest(subject):
    (figure,) = figures(subject, "studies")
    return to_file(subject, figure, "svg").decode()


def test_no_text_of_a_long_forest_plot_is_clipped_or_overlaps(subject, forest, browser):
    with browser.new_context() as context:
        page = context.new_page()
        page.set_content(forest)
        page.evaluate("document.fonts.ready.then(() => {})")
        found = page.evaluate(BOXES)
    texts, page = found["texts"], found["page"]
    left, top, right, bottom = (
        np.array([t[side] for t in texts]) for side in ("left", "top", "right", "bottom")
    )
    assert page["left"] <= left.min() and right.max() <= page["right"]
    assert page["top"] <= top.min() and bottom.max() <= page["bottom"]
    meets = (
        (left[:, None] < right) & (left < right[:, None]) & (top[:, None] < bottom) & (top < bottom[:, None])
    )
    assert [(texts[i]["text"], texts[j]["text"]) for i, j in np.argwhere(np.triu(meets, 1))] == []
    for rule in found["rules"]:
        across, down = (
            (left < rule["right"]) & (rule["left"] < right),
            (top < rule["bottom"]) & (rule["top"] < bottom),
        )
        assert not (across & down).any()
    written = "".join("".join(text["text"].split()) for text in texts)
    assert all("".join(study.id.split()) in written for study in subject.fit.model.studies)
    assert "Scale: % of baseline · 90% intervals · 120 studies" in forest
    assert sum(text["text"] == "−20" for text in texts) == 2  # an axis above, and one below


def test_the_png_has_a_white_margin_and_a_bounded_size(forest):
    image = Image.open(io.BytesIO(rendering.convert(forest, "png")))
    assert image.width * image.height <= 1.001 * rendering.MOST_PIXELS
    pixels = np.asarray(image.convert("L"))
    assert min(edge.min() for edge in (pixels[:8], pixels[-8:], pixels[:, :8], pixels[:, -8:])) == 255
    assert pixels.min() < 50


def test_a_translucent_mark_keeps_its_colour_and_a_label_keeps_its_text():
    name = 'A opacity="0.5"'
    square = style.layer([{}]).mark_rect(color="black", opacity=0.2, x=0, x2=200, y=0, y2=200)
    label = style.layer([{"name": name}], text="name").mark_text(y=20, opacity=0.7)
    svg = rendering.draw((square + label).properties(width=200, height=200).to_dict())
    image = Image.open(io.BytesIO(rendering.convert(svg, "png", 72))).convert("L")
    assert image.getpixel((100, 100)) == 0.8 * 255
    assert f">{name}<" in svg


def test_the_pdf_is_one_page_of_the_same_size(forest):
    width, height = rendering.size(forest)
    pdf = rendering.convert(forest, "pdf")
    assert f"/MediaBox [0 0 {width:g} {height:g}]".encode() in pdf and b"/Count 1" in pdf


def test_a_very_long_forest_plot_comes_in_parts():
    keys = [figure.key for figure in figures(many_studies(500), "studies")]
    assert keys == ["forest-01", "forest-02", "forest-03", "forest-04"]


def test_every_figure_is_a_valid_chart_with_its_own_name(full):
    offered = figures(full)
    assert len({figure.key for figure in offered}) == len(offered)
    for figure in offered:
        if figure.key in ("forest", "scenarios", "covariate-2-differences"):
            figure.chart().to_dict(validate=True)
            assert figure.title.split()[0] in to_file(full, figure, "svg").decode()
    assert {"scenarios", "covariate-2-differences"} <= {figure.key for figure in offered}


def test_a_converter_that_was_killed_is_replaced(forest):
    rendering.convert(forest, "pdf")
    rendering._converter._worker.close()
    assert rendering.convert(forest, "pdf").startswith(b"%PDF")


def test_a_borrowing_check_that_cannot_be_fitted_costs_only_its_own_figure(monkeypatch):
    def fails(fit):
        raise FitError("The live engine did not converge.")

    subject = many_studies(24)
    keys = {figure.key for figure in figures(subject)}
    monkeypatch.setattr("pages.export.figures.cross_validate_trend", fails)
    assert keys - {figure.key for figure in figures(subject)} == {"borrowing"}


@pytest.mark.parametrize("scale", ["ratio_of_means", "relative"])
def test_every_axis_of_every_figure_has_numbers_in_the_right_places(scale):
    table = literature((4, 0, 3, 3)).assign(dose=range(10), setting=["home", "clinic"] * 5)
    subject = ExportedOutcome(live(table, scale=scale, covariates=["dose", "setting"]))
    chosen = [f for f in figures(subject) if not f.key.startswith("sweep") or f.key == "sweep-1"]
    for figure in chosen:
        axes = numbered_axes(specification(subject, figure))
        assert axes or figure.key == "forest", figure.key  # which draws its own axis
        for title, pixels, values in axes:
            assert len(set(pixels)) == len(pixels) >= 2, (figure.key, title)
            if "(ratio of means)" in title and figure.key != "sweep-1":
                line = np.polyfit(np.log(values), pixels, 1)
                assert np.polyval(line, np.log(values)) == pytest.approx(pixels, abs=1), (figure.key, title)


def test_each_panel_of_the_predictive_check_has_its_own_ratios():
    fit = live(literature((4, 0, 3, 3)), scale="ratio_of_means")
    checks = predictive.effect_cdfs(fit, predictive.replicated_effects(fit))
    for panel, check in enumerate(checks.values()):
        drawn = Drawn(pp_checks.pp_check_cdf(fit), panel)
        assert drawn.read(drawn.layers("line")[0], "x", log=True) == near(np.exp(check.grid))
