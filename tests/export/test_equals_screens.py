"""On random reviews, the report has the numbers that the screens show, for every outcome."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from streamlit.testing.v1 import AppTest

from metadid_core.engines import live, toolchain
from metadid_core.importing import to_dataset
from metadid_core.review import Review
from pages.export import outcome_results
from pages.export.document import Heading, Paragraph, ReportFigure
from pages.export.report import report
from pages.export.subject import final_outcome
from pages.shared import drawing, jobs
from pages.shared.jobs import Job
from pages.shared.persistence import autosave
from pages.shared.persistence.workspace import Workspace
from tests.tables import answered_review, review_table

RESULTS = Path(__file__).parents[2] / "pages" / "results" / "screen.py"


class QuickStan:
    """Stands in for the background jobs. Its draws have another seed, so they differ from the live engine's."""

    waiting = 0

    def __init__(self, finishes):
        self.finishes, self.asked, self.results = finishes, Counter(), {}
        self.finished = self.results.get

    def request(self, owner, key, function, model):
        self.asked[key] += 1
        if key not in self.results and self.asked[key] > 1 and self.finishes(key):
            self.results[key] = live.sample_posterior(
                replace(model, settings=model.settings.replace(seed=99))
            )
        return Job("done" if key in self.results else "running" if self.finishes(key) else "failed")


def random_review(rng):
    table = review_table(
        rng.integers(2, 4), (rng.integers(3, 6), 0, *rng.integers(0, 3, 2)), rng.integers(1000)
    )
    works = answered_review(Review.from_data(to_dataset(table))).outcomes
    scales = rng.choice(["relative", "absolute", "smd"], len(works)).tolist()
    return Review(
        tuple(w.with_settings(threshold=0.02).with_scale(s) for w, s in zip(works, scales, strict=True))
    )


def texts(chart):
    """What a chart prints."""
    tables = chart.to_dict(validate=False).get("datasets", {}).values()
    return sorted(str(row["text"]) for rows in tables for row in rows if "text" in row)


def on_results(review, monkeypatch):
    """The headline, the cards and the forest plot's text, from a run of the real screen."""
    charts, spec = [], drawing.spec
    workspace, app = Workspace.of(), AppTest.from_file(RESULTS, default_timeout=60)
    workspace.begin(review, "Review", "opening")
    workspace.turn_to(review.current)
    app.session_state["workspace"] = workspace
    with monkeypatch.context() as patch:
        patch.setattr(drawing, "spec", lambda chart: charts.append(chart) or spec(chart))
        patch.setattr("pages.results.forest.tab._spec", lambda page: drawing.spec(page.chart()))
        patch.setattr(autosave, "on_a_phone", lambda: False)
        patch.setattr(
            "streamlit.page_link", lambda *args, **options: None
        )  # the screen runs without its menu
        app.run()
    assert not app.exception
    cards = [f"{card.value} {card.delta}" for card in app.metric]
    return unescaped(app.subheader[0].value), list(map(unescaped, cards)), texts(charts[-1])


def unescaped(markdown):
    return re.sub(r"\\|\u2060", "", markdown)


def numbers(text):
    found = re.findall(r"−?\d[\d.,]*\d|−?\d", re.sub(r"\d+% (prediction )?interval", "", text))
    return f" {' '.join(found)} "


def drawings(blocks):
    return [block.svg for block in blocks if isinstance(block, ReportFigure) and block.svg]


def forest_only(subject, figure, titled):
    """The other figures are slow to draw, and come from the same fit."""
    return texts(figure.chart()) if figure.key == "forest" else ""


@pytest.mark.parametrize(
    ("seed", "stan"), [*enumerate(["finished", "not started", "fails for some", "absent"])]
)
def test_the_report_equals_the_screens_whichever_outcome_is_in_view(seed, stan, monkeypatch):
    review = random_review(np.random.default_rng(seed))
    runner = QuickStan(lambda key: stan != "fails for some" or key.data != review.datasets[0])
    status = toolchain.Status("unavailable" if stan == "absent" else "ready", "")
    for module in ("pages.data.fitting", "pages.shared.jobs"):
        monkeypatch.setattr(f"{module}.runner", runner)
    monkeypatch.setattr(toolchain, "status", lambda: status)
    monkeypatch.setattr(outcome_results, "specification", forest_only)
    monkeypatch.setattr("pages.export.document.draw", lambda found: found)
    views = [review.at(place) for place in range(len(review.outcomes))]
    if stan == "finished":
        jobs.wait_for_stan("someone", [work.analysis for work in review.outcomes])

    first, *others = [report(final_outcome(view, "someone"), view).blocks for view in views]
    assert len(runner.results) == {"absent": 0, "fails for some": len(views) - 1}.get(stan, len(views))
    for blocks in others:
        assert list(map(repr, blocks)) == list(map(repr, first))
        assert drawings(blocks) == drawings(first)

    prose = [block.text for block in first if isinstance(block, Paragraph | Heading)]
    forests = drawings(first)
    paragraphs = [
        text for text in prose if text.startswith("The pooled effect is") and "Heterogeneity" in text
    ]
    for view, lead, paragraph, forest in zip(views, prose, paragraphs, forests, strict=False):
        headline, (pooled, benefit, new, spread), drawn = on_results(view, monkeypatch)
        assert (lead, forest) == (headline, drawn)
        for card in (pooled, new, spread):
            assert numbers(card) in numbers(paragraph)
        assert f"is {benefit.split('%')[0]}%." in paragraph
    assert len(paragraphs) == len(forests) == len(views)
