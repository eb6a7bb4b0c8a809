"""What a review asks, and what it keeps as the scale and the rows change."""

from dataclasses import replace

import pytest

from metadid_core.importing import load_files
from metadid_core.model import PRESETS, Analysis, Scenario, find_problems, preset_of, preset_priors
from metadid_core.results import live_fit, model_of
from metadid_core.review import OutcomeAnalysis, edits
from metadid_core.studies import Dataset, check, tables
from pages.shared.examples import EXAMPLES
from tests.tables import DATA

PAIN = OutcomeAnalysis.answered(EXAMPLES["recovery"].analysis)


def begun(name):
    return OutcomeAnalysis.from_data(load_files([DATA / "faults" / f"{name}.csv"]))


def randomised(work, answer):
    data = work.analysis.data
    return work.with_data(
        edits.with_answers(data, "randomised", dict.fromkeys(edits.allocations(data), answer))
    )


def edited(work, changes):
    found = edits.edit(work.analysis.data, changes)
    return work.with_data(found.data, found.moved(check(work.analysis.data).ids))


@pytest.mark.parametrize(
    ("name", "scale", "right", "digit"),
    [("change_and_final", "absolute", -4.1, 0.1), ("rct_blank_randomised", "relative", -0.11, 0.01)],
)
def test_new_data_are_asked_about_and_the_answers_give_the_right_result(name, scale, right, digit):
    work = begun(name)
    assert work.questions == ["scale", "benefit", "randomised"]
    work = work.with_measure(scale).with_settings(benefit="lower")
    assert work.questions == ["randomised"]
    if name == "rct_blank_randomised":  # its first two studies plainly were not
        work = edited(work, {(row, "randomised"): "no" if row < 2 else "yes" for row in range(10)})
    else:
        work = randomised(work, "yes")
    assert work.questions == []
    assert live_fit(work.analysis).estimate().value == pytest.approx(right, abs=digit)


def test_examples_carry_their_answers_but_a_study_added_to_one_is_asked_about():
    assert [OutcomeAnalysis.answered(example.analysis).questions for example in EXAMPLES.values()] == [
        []
    ] * len(EXAMPLES)
    assert PAIN.with_more(begun("post_only").analysis.data).questions == ["randomised"]


def typed(*rows):
    return Dataset(tables.from_records([{name: str(cell) for name, cell in row.items()} for row in rows]))


def results(time, *groups):
    numbers = {"n": 20, f"mean_{time}": 5, f"sd_{time}": 2}
    return {f"{name}_{group}": cell for name, cell in numbers.items() for group in groups}


POST_ONLY = results("post", "control", "treatment")
EFFECT = {"design": "did", "effect": 0.3, "effect_se": 0.1, "effect_scale": "smd"}


@pytest.mark.parametrize(
    ("cells", "questions"),
    [
        (results("change", "control", "treatment"), ["randomised"]),
        (EFFECT, ["randomised"]),
        (results("pre", "treatment") | results("post", "treatment"), []),
    ],
    ids=["change scores", "a reported effect", "uncontrolled"],
)
def test_every_added_study_with_a_control_group_is_asked_whether_it_was_randomised(cells, questions):
    work = OutcomeAnalysis.answered(Analysis(typed({"study_id": "A", "randomised": "yes"} | POST_ONLY)))
    row = {"study_id": "B"} | cells
    in_the_grid = edited(work, {(1, name): str(cell) for name, cell in row.items()})
    for added in (work.with_more(typed(row)), in_the_grid):
        assert (len(added.analysis.studies), added.questions) == (2, questions)


def test_that_measures_share_a_unit_is_confirmed_again_for_a_new_measure():
    rows = [{"study_id": name, "measure": measure} | POST_ONLY for name, measure in ("AX", "BY", "CX", "DZ")]
    work = OutcomeAnalysis.from_data(typed(*rows[:2]), scale="absolute", measures_share_unit=True)
    assert [work.with_more(typed(row)).settings.measures_share_unit for row in rows[2:]] == [True, False]


def test_blank_directions_are_asked_about_and_then_count_rightly():
    work = randomised(begun("dir_half_blank").with_measure("relative"), "no")
    assert [problem.study for problem in find_problems(work.analysis)] == ["S4", "S5", "S6", "S7"]
    work = work.with_data(edits.with_blanks_as(work.analysis.data, "direction", "lower"))
    assert work.questions == []
    assert live_fit(work.analysis).estimate().value == pytest.approx(0.14, abs=0.01)


@pytest.mark.parametrize("preset", PRESETS)
def test_a_preset_stays_that_preset_on_every_scale(preset):
    work = start = PAIN.with_preset(preset)
    for scale in ("absolute", "smd", "relative"):
        work = work.with_scale(scale)
        assert work.settings.priors == preset_priors(preset, model_of(work.analysis).unit)
        assert preset_of(work.settings.priors) == preset
    assert work.analysis == start.analysis


def test_a_preset_follows_the_units_of_the_data():
    work = PAIN.with_scale("absolute").with_preset("sceptical")
    work = edited(work, edits.deletion(work.analysis.data, range(1, 9)))
    assert work.analysis.unit != PAIN.with_scale("absolute").analysis.unit
    assert work.settings.priors == preset_priors("sceptical", model_of(work.analysis).unit)


def test_the_default_assumptions_are_on_the_scale_that_was_chosen_for_the_data():
    training = OutcomeAnalysis.answered(EXAMPLES["training"].analysis)
    tried = training.with_settings(scale="absolute", robust_heterogeneity=True)
    assert tried.with_default_assumptions().analysis == training.analysis


def test_a_tick_follows_its_row_through_renaming_and_so_does_a_scenarios():
    work = PAIN.with_settings(exclude=["Study B"])
    work = replace(work, scenarios=(Scenario("Fewer", PAIN.settings.replace(exclude=["Study C"])),))
    work = edited(work, {(0, "study_id"): "Study B", (2, "study_id"): "Third"})
    assert (work.settings.exclude, work.scenarios[0].settings.exclude) == (("Study B (row 2)",), ("Third",))
    # As text, since an arm holds NaN, which from Python 3.13 makes two dataclasses unequal.
    assert repr(work.analysis.studies[0].control) == repr(PAIN.analysis.studies[0].control)


def test_one_of_two_rows_with_one_name_can_be_left_out_and_deleted():
    work = begun("same_name")
    assert len(find_problems(work.analysis)) == 2
    work = work.with_settings(exclude=["Birch 2016"])
    assert find_problems(work.analysis) == []
    work = edited(work, edits.deletion(work.analysis.data, [1]))
    assert [(study.id, study.control.n) for study in work.analysis.studies][1] == ("Birch 2016", 32)
    assert work.settings.exclude == ()
