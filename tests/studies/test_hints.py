import numpy as np
import pandas as pd
import pytest

from metadid_core.importing import load_files, to_dataset
from metadid_core.studies import check, find_warnings
from pages.shared.examples import EXAMPLES
from tests.studies.samples import CLEAN, studies
from tests.tables import fault, literature


@pytest.mark.parametrize("scale", ["relative", "absolute", "smd"])
def test_a_clean_table_gets_none(scale):
    assert find_warnings(studies(CLEAN), scale) == ()


@pytest.mark.parametrize("key", [key for key, example in EXAMPLES.items() if example.simulated])
def test_the_simulated_examples_get_none(key):
    assert find_warnings(EXAMPLES[key].analysis.studies, "absolute") == ()


S03 = "88,47,44.809,15.239,40.881,16.208,,,47.237,13.012,33.257,13.526,,,"


@pytest.mark.parametrize(
    ("numbers", "code"),
    [
        ("88,47,44.809,1.62,40.881,1.73,,,47.237,1.9,33.257,1.97,,,", "sd_like_se"),
        (S03.replace("13.526", "1.97"), "sd_like_se"),
        (S03.replace("47.237", "74.237"), "baseline_gap"),
        (S03.replace("13.526,,", "13.526,-9.5,"), "change_mismatch"),
        (S03.replace("13.526,,", "13.526,13.98,"), "change_mismatch"),
        (S03.replace("88,47", "88,3"), "tiny_group"),
        ("88,47,4480.9,1523.9,4088.1,1620.8,,,4723.7,1301.2,3325.7,1352.6,,,", "mixed_units"),
    ],
)
def test_a_planted_mistake_gets_one_hint(numbers, code):
    (hint,) = find_warnings(studies(CLEAN.replace(S03, numbers)), "absolute")
    assert hint.studies == ("S03",)
    assert hint.code == code


@pytest.mark.parametrize(("change", "reversed_sign"), [(-9.5, False), (13.98, True)])
def test_a_wrong_change_is_shown_with_the_right_one(change, reversed_sign):
    (hint,) = find_warnings(studies(CLEAN.replace("13.526,,", f"13.526,{change},")), "absolute")
    assert ("-13.98" in hint.text, "reversed" in hint.text) == (True, reversed_sign)


def test_a_change_that_differs_only_by_rounding_gets_none():
    assert (
        find_warnings(studies(CLEAN.replace(S03, S03.replace("13.526,,", "13.526,-14,"))), "absolute") == ()
    )


def test_units_matter_only_on_the_absolute_scale():
    grams = "88,47,4480.9,1523.9,4088.1,1620.8,,,4723.7,1301.2,3325.7,1352.6,,,"
    assert find_warnings(studies(CLEAN.replace(S03, grams)), "relative") == ()


@pytest.mark.parametrize(
    ("numbers", "codes"),
    [
        (S03, ["repeated_results"]),
        (S03.replace("88,47", "80,47").replace("47.237", "46"), ["control_sizes_differ"]),
        (S03.replace("47.237", "46"), []),
    ],
    ids=["one trial twice", "perhaps one control", "a shared control, which the model splits"],
)
def test_rows_with_the_same_numbers(numbers, codes):
    found = find_warnings(studies(f"{CLEAN}S11,did,{numbers}0.5,1\n"), "relative")
    assert [(hint.code, hint.studies) for hint in found] == [(code, ("S03", "S11")) for code in codes]


def hinted(table):
    return find_warnings(check(to_dataset(table)).studies, "relative")


def test_a_slipped_decimal_point_names_the_cell():
    (hint,) = hinted(fault("decimal_slip"))
    assert str(hint).startswith("S0: The mean for treatment after is 188.3")


@pytest.mark.parametrize("factor", [10, 0.1])
@pytest.mark.parametrize("design", ["did", "rct", "pp"])
def test_a_slip_in_any_mean_or_sd_gets_one_hint(design, factor):
    clean = literature((4, 2, 4, 4))
    assert not hinted(clean)
    row = clean.index[clean["design"] == design][0]
    for column in clean.loc[row].dropna().filter(regex="^(mean|sd)_p").index:
        table = clean.copy()
        table.loc[row, column] *= factor
        assert [hint.studies for hint in hinted(table)] == [(clean["study_id"][row],)], column


@pytest.mark.parametrize("counts", [(3, 3, 0, 0), (0, 2, 0, 0)])
def test_a_slip_in_a_change_score_gets_a_hint(counts):
    table = literature(counts)
    table.loc[counts[0], "mean_change_treatment"] *= 10
    assert [hint.studies for hint in hinted(table)] == [(table["study_id"][counts[0]],)]


def test_repeated_effects_get_a_hint():
    assert [hint.studies for hint in hinted(fault("repeated_effects"))] == [("A", "A2", "A3")]


@pytest.mark.parametrize("scale", ["relative", "absolute", "smd"])
@pytest.mark.parametrize(
    ("column", "value", "code"), [("effect", 0.9, "outlying_effect"), ("effect_se", 0.0025, "outlying_se")]
)
def test_an_effect_only_row_that_stands_out_gets_a_hint(scale, column, value, code):
    effects = {"effect": [-0.1, -0.15, -0.05, 0.02, -0.2], "effect_se": [0.05, 0.04, 0.06, 0.1, 0.07]}
    table = pd.DataFrame({"study_id": list("ABCDE"), "design": "did", "effect_scale": scale, **effects})
    assert not hinted(table)
    table.loc[0, column] = value
    (hint,) = hinted(table)
    assert (hint.studies, hint.code) == (("A",), code)


@pytest.mark.parametrize(
    ("change_sd", "likely"),
    [
        (11, "If the first two are standard errors, the SDs are 23 and 28.7"),
        (0.8, "standard error, the SD is 4.6"),
    ],
)
def test_sds_that_cannot_all_hold_name_the_arm_the_range_and_the_likely_cause(change_sd, likely):
    table = fault("impossible_sd")
    table.loc[1, "sd_change_treatment"] = change_sd
    (hint,) = hinted(table)
    assert (
        str(hint).startswith("Birch: The treatment group's")
        and "between 1 and 9" in hint.text
        and likely in hint.text
    )


def test_short_numbers_that_agree_by_chance_get_none():
    assert not hinted(fault("change_and_final"))
    assert not find_warnings(EXAMPLES["parkinson"].analysis.studies, "absolute")


@pytest.mark.parametrize("seed", range(10))
def test_simulated_tables_get_none(seed):
    rng = np.random.default_rng(seed)
    truth = {"true_effect": rng.uniform(-0.4, 0.4), "sigma_effect": rng.uniform(0, 0.12), "baseline_sd": 0.1}
    assert not hinted(literature(tuple(rng.integers(1, 9, 4)), n=(10, 150), seed=seed, **truth))


def test_published_tables_get_few(shared):
    for file in (shared / "real").glob("*.csv"):
        published = check(load_files([file])).studies
        assert len(find_warnings(published, "relative")) <= 2 + 0.06 * len(published), file.name
