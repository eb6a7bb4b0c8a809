import pytest

from metadid_core import read_table
from metadid_core.results import risk_of_bias
from metadid_core.results.sensitivity.overview import overview
from metadid_core.results.sensitivity.refits import fit_with_changes
from metadid_core.results.sensitivity.specifications import specification_curve
from metadid_core.results.sensitivity.subsets import columns
from tests.tables import literature, live

LOW, UNCLEAR, HIGH = "low", "unclear", "high"


def judged(cells, **settings):
    return live(literature((4, 0, 0, 0)).assign(**cells), **settings)


def places(fit):
    return [
        at for at, study in enumerate(fit.model.studies) if study.id in risk_of_bias.high_risk(fit.analysis)
    ]


@pytest.mark.parametrize(
    ("heading", "cells", "risks"),
    [
        ("RoB 2", ["Low", "Some concerns", "High risk", ""], [LOW, UNCLEAR, HIGH, None]),
        ("rob_overall", ["low", "unclear", "high", "-"], [LOW, UNCLEAR, HIGH, None]),
        ("ROBINS-I", ["Moderate", "Serious", "Critical", "No information"], [UNCLEAR, HIGH, HIGH, UNCLEAR]),
        ("Allocation concealment", ["+", "?", "-", "−"], [LOW, UNCLEAR, HIGH, HIGH]),
        ("Judgement", ["low", "some concerns", "high", "low"], [LOW, UNCLEAR, HIGH, LOW]),
        ("Risk of bias", ["low", "hihg", "high", "low"], [LOW, None, HIGH, LOW]),
    ],
)
def test_judgements_are_recognised(heading, cells, risks):
    (domain,) = risk_of_bias.domains(judged({heading: cells}).analysis)
    assert list(domain.risks) == risks


@pytest.mark.parametrize(
    ("heading", "cells"),
    [
        ("rob", [0, 1, 2, 1]),
        ("dose", ["low", "high", "low", "moderate"]),
        ("quality", ["low", "high", "low", "high"]),
        ("overall", ["low", "high", "low", "high"]),
        ("problem severity", ["low", "high", "low", "high"]),
        ("patients", ["low risk", "high risk", "low risk", "high risk"]),
        ("blinding", ["yes", "no", "no", "yes"]),
        ("blinding", ["-", "-", "", "-"]),
        ("rob", ["+", "-", "x", "+"]),
    ],
)
def test_nothing_else_is_guessed(heading, cells):
    assert risk_of_bias.domains(judged({heading: cells}).analysis) == []


def test_an_overall_judgement_decides_and_otherwise_any_domain():
    cells = {"D1": ["high", "low", "low", "low"], "D2": ["low", "some concerns", "high", "low"]}
    assert places(judged(cells)) == [0, 2]
    assert places(judged(cells | {"Overall": ["low", "high", "high", "low"]})) == [1, 2]
    assert places(judged(cells | {"Risk of bias: Blinding (overall survival)": ["low"] * 4})) == [0, 2]
    assert places(judged(cells, risk_of_bias="D2")) == [2]
    assert places(judged(cells, risk_of_bias=[])) == places(judged(cells, risk_of_bias=["gone"])) == []


def test_numbers_are_read_only_by_the_users_codes():
    cells = {"score": [0, 1, 4, 3]}
    (domain,) = risk_of_bias.domains(judged(cells, risk_of_bias="score").analysis)
    assert domain.unread == ["0", "1", "3", "4"]
    assert places(judged(cells, risk_of_bias="score", high_risk=[0, 1], low_risk=4)) == [0, 1]


def test_symbols_survive_a_file_and_can_be_filtered_by(tmp_path):
    literature((4, 0, 0, 0)).assign(blinding=["?", "-", "?", "-"]).to_csv(tmp_path / "t.csv", index=False)
    fit = live(read_table(tmp_path / "t.csv"))
    assert places(fit) == [1, 3]
    assert columns(fit)["blinding"].groups() == {"-": [1, 3], "?": [0, 2]}


def test_the_overview_tries_the_analysis_without_high_risk_studies():
    fit = judged({"rob": ["low", "high", "unclear", "low"]})
    (refit,) = (refit for refit in overview(fit).topics if "high risk" in refit.label)
    rest = live(literature((4, 0, 0, 0)), exclude=risk_of_bias.high_risk(fit.analysis))
    assert refit.label == "Without studies at high risk of bias (1)"
    assert refit.effect.value == pytest.approx(rest.estimate().value)
    assert not any("high risk" in t.label for t in overview(judged({"rob": ["high"] * 4})).topics)


def test_a_combination_leaves_out_both_a_design_and_the_high_risk_studies(monkeypatch):
    fit = live(literature((3, 0, 0, 2)).assign(rob=["high", "low", "low", "low", "high"]))
    # What is asked for is in question here, and not what the 240 fits give.
    monkeypatch.setattr(
        "metadid_core.results.sensitivity.refits.fit_with_changes",
        lambda analysis, _: fit_with_changes(analysis, {}),
    )
    ids, curve = [study.id for study in fit.model.studies], specification_curve(fit)
    both = [
        set(refit.changes["exclude"])
        for refit, options in curve.combinations.items()
        if {"Without studies at high risk of bias (2)", "Without uncontrolled before-after (2)"}
        <= {o.label for o in options}
    ]
    assert both and all(gone == {ids[0], *ids[3:]} for gone in both)
