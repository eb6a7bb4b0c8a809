import pytest

from metadid_core.examples import EXAMPLES
from metadid_core.studies.hints import hints
from tests.studies.samples import CLEAN, studies


@pytest.mark.parametrize("scale", ["relative", "absolute", "smd"])
def test_a_clean_table_gets_none(scale):
    assert hints(studies(CLEAN), scale) == ()


@pytest.mark.parametrize("key", [key for key, example in EXAMPLES.items() if example.simulated])
def test_the_simulated_examples_get_none(key):
    assert hints(EXAMPLES[key].analysis.studies, "absolute") == ()


S03 = "88,47,44.809,15.239,40.881,16.208,,,47.237,13.012,33.257,13.526,,,"


@pytest.mark.parametrize(
    ("numbers", "words"),
    [
        ("88,47,44.809,1.62,40.881,1.73,,,47.237,1.9,33.257,1.97,,,", "standard error"),
        (S03.replace("13.526", "1.97"), "standard error would be: treatment after"),
        (S03.replace("47.237", "74.237"), "SDs apart"),
        (S03.replace("13.526,,", "13.526,-9.5,"), "after minus before is -13.98"),
        (S03.replace("13.526,,", "13.526,13.98,"), "sign looks reversed"),
        (S03.replace("88,47", "88,3"), "only 3 people"),
        ("88,47,4480.9,1523.9,4088.1,1620.8,,,4723.7,1301.2,3325.7,1352.6,,,", "units"),
    ],
)
def test_a_planted_mistake_gets_one_hint(numbers, words):
    (hint,) = hints(studies(CLEAN.replace(S03, numbers)), "absolute")
    assert hint.studies == ("S03",)
    assert words in hint.text


def test_a_change_that_differs_only_by_rounding_gets_none():
    assert hints(studies(CLEAN.replace(S03, S03.replace("13.526,,", "13.526,-14,"))), "absolute") == ()


def test_units_matter_only_on_the_absolute_scale():
    grams = "88,47,4480.9,1523.9,4088.1,1620.8,,,4723.7,1301.2,3325.7,1352.6,,,"
    assert hints(studies(CLEAN.replace(S03, grams)), "relative") == ()


@pytest.mark.parametrize(
    ("numbers", "words"),
    [
        (S03, ["reported twice"]),
        (S03.replace("88,47", "80,47").replace("47.237", "46"), ["not the same n"]),
        (S03.replace("47.237", "46"), []),
    ],
    ids=["one trial twice", "perhaps one control", "a shared control, which the model splits"],
)
def test_rows_with_the_same_numbers(numbers, words):
    found = hints(studies(f"{CLEAN}S11,did,{numbers}0.5,1\n"), "relative")
    assert [hint.studies for hint in found] == [("S03", "S11")] * len(words)
    assert all(word in hint.text for hint, word in zip(found, words, strict=True))
