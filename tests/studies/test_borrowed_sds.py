"""A missing SD is borrowed only on request, and is then marked, noted and varied. The studies are invented."""

import math

from pytest import approx

from metadid_core import meta_did
from metadid_core.importing import to_frame
from metadid_core.model import Analysis, build_model
from metadid_core.results import live_fit
from metadid_core.results.sensitivity.overview import alternatives
from metadid_core.results.sensitivity.refits import fit_with_changes
from metadid_core.review import edits
from metadid_core.studies import check
from pages.data.remedies import remedies
from tests.problems import refused
from tests.studies.samples import RCT, checked, dataset, places, said

TABLE = f"""{RCT},measure,unit,randomised
A,11,10,2,11,8,2,BDI,points,yes
B,21,11,4,31,8,3,BDI,points,yes
C,21,50,20,21,40,20,HDRS,points,yes
D,21,100,30,21,80,30,BDI,mm,yes
E,20,10,,20,7,NR,BDI,points,yes
F,20,10,,20,7,,PHQ,points,yes
"""
POOLED = math.sqrt((10 * 4 + 10 * 4 + 20 * 16 + 30 * 9) / 70)


def borrowing():
    data = dataset(TABLE)
    problem = next(problem for problem in check(data).problems if problem.study == "E")
    (remedy,) = remedies(data, problem)
    return edits.edit(data, remedy.changes).data


def test_the_sd_is_pooled_from_studies_of_the_same_measure_and_unit():
    result = check(borrowing())
    study = result.studies[-1]
    assert [study.control.post.sd, study.treatment.post.sd] == approx([POOLED] * 2, rel=1e-5)
    assert study.borrowed == ("sd_post_control", "sd_post_treatment")
    assert "E: its control after SD (3.094) and treatment after SD (3.094) were borrowed" in said(result)
    assert {study for study, _ in places(result)} == {"F"}


def test_a_study_that_is_left_out_lends_nothing():
    assert edits.borrowed_sds(dataset(TABLE), ["B"])[4, "sd_post_control"] == "2"


def test_a_change_borrows_only_from_changes_in_its_own_units():
    changes = RCT.replace("post", "change")
    table = f"{changes}\nA,11,-1,2,11,-3,2\nB,20,-1,,20,-2,5\nC,20,-10%,,20,-20%,\n"
    assert edits.borrowed_sds(dataset(table)) == {
        (1, "sd_change_control"): "2",
        (1, "sd_borrowed"): "sd_change_control",
    }
    mixed = f"{RCT},mean_change_control,mean_change_treatment\nA,11,10,2,11,8,2,,\nB,20,,,20,,,-1,-2\n"
    assert not edits.borrowed_sds(dataset(mixed))


def test_an_sd_that_is_typed_over_is_no_longer_borrowed():
    data = edits.edit(borrowing(), {(4, "sd_post_control"): "2.5"}).data
    assert check(data).studies[-1].borrowed == ("sd_post_treatment",)


def test_a_mark_that_names_no_sd_is_a_problem():
    assert places(checked(f"{RCT},sd_borrowed\nA,11,10,2,11,8,2,yes")) == [("A", "sd_borrowed")]


def test_sensitivity_leaves_the_rows_out_and_varies_their_sds():
    analysis = Analysis(borrowing()).with_settings(scale="smd", exclude=["F"])
    options = {o.label: o.changes for o in alternatives(live_fit(analysis)) if o.topic == "the borrowed SDs"}
    assert options.keys() == {
        "Borrowed SDs halved",
        "Borrowed SDs doubled",
        "Without studies whose SD was borrowed (1)",
    }
    assert options["Without studies whose SD was borrowed (1)"] == {"exclude": ("F", "E")}
    doubled = build_model(analysis.with_settings(**options["Borrowed SDs doubled"])).studies
    assert [study.control.post.sd for study in doubled] == approx([2, 4, 20, 30, 2 * POOLED], rel=1e-5)
    halved, doubled = (
        fit_with_changes(analysis, options[f"Borrowed SDs {way}"]) for way in ("halved", "doubled")
    )
    assert halved.effect.value < doubled.effect.value < 0


# The lenders' coefficients of variation are 0.2 and 0.25 with 10 degrees of freedom each, and 0.1 twice with 20.
RATIOS = f"""{RCT},unit,randomised
A,11,10,2,11,8,2,mg,yes
B,21,500,50,21,400,40,g,yes
C,1,30,,1,20,,ml,yes
"""
CV = math.sqrt((10 * 0.2**2 + 10 * 0.25**2 + 40 * 0.1**2) / 60)


def test_a_coefficient_of_variation_crosses_units_and_allows_a_group_of_one():
    data = dataset(RATIOS)
    problem = next(problem for problem in check(data).problems if problem.column == "n_control")
    assert "Borrow" not in str(remedies(data, problem))
    (remedy,) = (each for each in remedies(data, problem, of_ratios=True) if "Borrow" in each.label)
    result = check(edits.edit(data, remedy.changes).data)
    study = result.studies[-1]
    assert (study.control.n, study.control.post.sd, study.treatment.post.sd) == approx(
        (1, 30 * CV, 20 * CV), rel=1e-5
    )
    assert "as a coefficient of variation" in said(result)


def test_a_program_borrows_only_on_request():
    frame = to_frame(dataset(RATIOS))
    with refused("out_of_range", study="C"):
        meta_did(frame, scale="ratio_of_means", engine="live")
    fit = meta_did(frame, scale="ratio_of_means", engine="live", borrow_sds=True)
    assert fit.model.studies[-1].control.post.sd == approx(30 * CV, rel=1e-5)
    assert "coefficient of variation" in str(fit.details)


def test_a_group_of_one_is_refused_on_the_other_scales():
    data = dataset(RATIOS)
    frame = to_frame(edits.edit(data, edits.borrowed_sds(data, as_cv=True)).data)
    with refused("group_of_one", study="C"):
        meta_did(frame, scale="smd", engine="live")


def test_borrowing_sds_leaves_a_group_of_one_for_the_coefficient_of_variation():
    assert not edits.borrowed_sds(dataset(RATIOS.replace("ml", "mg")))
    fit = meta_did(to_frame(dataset(RATIOS)), scale="ratio_of_means", engine="live", borrow_sds=True)
    assert "Very small groups" not in fit.warnings
