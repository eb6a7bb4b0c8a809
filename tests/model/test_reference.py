"""Both engines against posteriors from R metadid and from an independent Stan prototype."""

import json

import pytest

from metadid_core import DataError, meta_did, read_table
from tests.tables import DATA, FULL_TRUST, assert_agrees, borrowing

CASES = json.loads((DATA / "reference" / "expected.json").read_text())
ESSENTIAL = ("readme_mixed", "real_trowman2007_calcium")  # one posterior from R, and one published table
REAL_SCALES = {
    "hiit_vo2max_change_only": "absolute",
    "metapsy_depression_all": "relative",
    "metapsy_depression_phq9": "absolute",
    "metapsy_gad_pswq": "absolute",
    "morris2008_training": "smd",
    "older_adults_sit_to_stand": "relative",
    "older_adults_timed_up_and_go": "absolute",
    "selftalk_all": "relative",
    "selftalk_higher_is_better": "smd",
    "stowe2010_parkinson": "absolute",
    "trowman2007_calcium": "relative",
    "wang2005_hypertension": "relative",
}


def as_one_outcome(file):
    """The self-talk review pools its tasks, which its table calls outcomes."""
    return read_table(file).rename(columns={"outcome": "measure"})


def marked(case):
    return pytest.param(
        case, id=case["name"], marks=[pytest.mark.essential] if case["name"] in ESSENTIAL else []
    )


@pytest.mark.parametrize("case", [marked(case) for case in CASES])
def test_reference_posterior(case, engine, request):
    is_real = case["data"].startswith("../real")
    folder = request.getfixturevalue("shared") if is_real else DATA
    table = as_one_outcome(folder / "reference" / case["data"])
    kind = "individual_data" if "value" in table else "summary_data"
    fit = borrowing(**{kind: table}, engine=engine, **FULL_TRUST | case["settings"])
    assert fit.posterior.engine == engine
    for name, expected in case["parameters"].items():
        assert_agrees(name, fit.draws(name), expected["q50"], expected["width"])


@pytest.mark.parametrize(("name", "scale"), REAL_SCALES.items())
def test_engines_agree_on_a_published_table(name, scale, shared, stan):
    table, exclude = as_one_outcome(shared / "real" / f"{name}.csv"), []
    try:
        meta_did(table, scale=scale, engine="live")
    except DataError as error:
        exclude = [problem.study for problem in error.problems]
    assert len(exclude) == {"metapsy_depression_all": 8, "selftalk_all": 1}.get(name, 0)

    live, reference = (meta_did(table, scale=scale, exclude=exclude, engine=e) for e in ("live", "stan"))
    assert live.posterior.diagnostics.ess >= 1000
    assert reference.posterior.diagnostics.ess >= 1000
    pooled = reference.to_dict()["parameters"]["treatment_effect_mean"]
    assert_agrees("treatment_effect_mean", live.draws(), pooled["q50"], pooled["q95"] - pooled["q05"])
