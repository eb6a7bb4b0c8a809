"""An outcome's name and unit, from its import and through a change of unit. The sheet is made up."""

from dataclasses import replace

import pytest

from metadid_core.model import Analysis, Scenario, preset_of
from metadid_core.review import OutcomeAnalysis, Review
from metadid_core.studies import Dataset
from metadid_core.wording import departures
from tests.importing.sheets import mapped, opened
from tests.work.test_sources import again, begun, column, edited

SHEET = """Study,Outcome,Group,N,Mean,SD,Unit
A,Weight,Treated,20,70,8,kg
A,Weight,Control,21,75,9,kg
B,Weight,Treated,30,160,20,lb
B,Weight,Control,31,170,22,lb
C,Weight,Treated,40,72,,kg
C,Weight,Control,41,76,10,kg
"""
KG = mapped(SHEET, units={"Weight": {"to": "kg", "factors": {"lb": 0.5}}})
LB = mapped(SHEET, units={"Weight": {"to": "lb", "factors": {"kg": 2}}})
ARMS = {"n": "25", "mean_post": "71", "sd_post": "9"}
ADDED = {(3, f"{name}_{arm}"): cell for name, cell in ARMS.items() for arm in ("control", "treatment")}


def in_kg(**settings):
    review = begun(KG)
    return review.with_work(review.work.with_measure("absolute").with_settings(**settings))


def test_a_single_outcome_has_its_name_and_unit():
    empty = Review.of(OutcomeAnalysis(Analysis(Dataset())))
    for review in (begun(KG), empty.with_more(KG.result.data)):
        assert (review.names, review.work.settings.unit) == (["Weight"], "kg")


def test_the_name_of_the_unit_follows_the_numbers():
    result = again(in_kg(unit="kilos"), LB)
    assert (result.review.work.settings.unit, result.lost) == ("lb", [])
    assert float(column(result.review, "mean_post_treatment")[0]) == 140
    assert again(in_kg(unit="kilos"), KG).review.work.settings.unit == "kilos"


@pytest.mark.parametrize("scale", ["absolute", "smd"])
def test_what_was_set_in_the_old_unit_never_passes_for_the_new(scale):
    review = in_kg(
        threshold=2,
        pp_trend_shift=1,
        priors={"treatment_effect_mean": {"family": "normal", "mean": -3, "sd": 1}},
    )
    work = replace(review.work, scenarios=(Scenario("Mine", review.work.settings),))
    result = again(review.with_work(work.with_scale(scale)), LB)
    work = result.review.work
    if scale == "absolute":
        assert "units" in work.questions and "that matters, 2 kg" in departures.unconverted_sentence(
            work.conversions
        )
        work = work.without_unconverted()
    else:  # in SDs they are still right, and so come to twice as many of the new unit
        work = work.with_scale("absolute")
    assert "units" not in work.questions
    assert work.settings.threshold == (0 if scale == "absolute" else pytest.approx(4))
    kept = work.scenarios[0].settings
    assert (kept.threshold, kept.pp_trend_shift, kept.unit, preset_of(kept.priors)) == (0, 0, "lb", "default")
    (line,) = result.lost
    assert all(word in line for word in ("smallest effect", "extra trend", "priors"))


def test_rows_and_cells_typed_in_the_old_unit_are_not_pooled():
    review = edited(in_kg(), ADDED | {(3, "study_id"): "D", (2, "sd_post_treatment"): "11"})
    assert again(review, KG).lost == []
    result = again(review, LB)
    work = result.review.work
    assert column(result.review, "study_id") == ["A", "B", "C", "D"]
    assert column(result.review, "sd_post_treatment")[2] == ""
    assert "D" in work.settings.exclude
    assert dict(work.reasons) == {"D": "It was added while the outcome was in kg"}
    assert [line[:2] for line in result.lost] == ["C:", "D:"]


def test_another_outcome_in_another_unit_takes_over_nothing():
    other = SHEET.replace("Weight", "Waist").replace("kg", "cm").replace("lb", "cm").replace(",70,", ",90,")
    other = other.replace(",160,", ",95,").replace(",72,", ",99,")
    review = again(in_kg(benefit="lower"), opened(other)).review
    assert (review.names, review.work.settings.unit, review.work.better) == (["Waist"], "cm", None)


def test_a_second_sheet_of_the_same_studies_can_be_an_outcome_of_its_own():
    review, data = in_kg(), LB.parts[0][0].data
    assert review.repeated_studies(data)["A"] is True
    assert not review.repeated_studies(opened(SHEET.replace("\nA,", "\nX,").split("\nB,")[0]).result.data)
    apart = review.with_outcome("Function").with_more(data)
    assert (apart.names, apart.datasets) == (["Weight", "Function"], (KG.parts[0][0].data, data))
    assert apart.work.settings.unit == "lb"
