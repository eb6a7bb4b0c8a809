import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from metadid_core.studies import numbers
from tests.studies.samples import quick


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("0,45", 0.45),
        ("0,450", 0.45),
        ("1.234,5", 1234.5),
        ("1,234.5", 1234.5),
        ("1,234,567", 1234567),
        ("1.234.567", 1234567),
        ("12,34,567", 1234567),
        ("1\u202f234,5", 1234.5),
        ("1'234.5", 1234.5),
        ("1234,567", 1234.567),
        ("−0.3", -0.3),
        ("– 0.3", -0.3),
        ("+.5", 0.5),
        ("12·7", 12.7),
        ("１２．７", 12.7),
        ("1,5E-03", 0.0015),
        ("1.250e2", 125),
        ("45 %", 45),
        ("\u00a012.7\u200b", 12.7),
        ("0", 0),
    ],
)
def test_a_number_as_people_write_it(text, value):
    assert numbers.parse(text) == value


@pytest.mark.parametrize("text", ["", "NR", "n.r.", "N/A", "#N/A", "NaN", "–", ".", "Not reported", "?"])
def test_words_for_a_missing_value(text):
    assert math.isnan(numbers.parse(text))


@pytest.mark.parametrize(
    "text",
    [
        "about 30",
        "<0.05",
        "12.3²",
        "12.3*",
        "(1.5)",
        "10-12",
        "1,2,3",
        "12 34",
        "1.2.3",
        "1_000",
        "inf",
        "1e999",
        "0x1f",
    ],
)
def test_anything_else_is_no_number(text):
    assert numbers.parse(text) is None


@pytest.mark.parametrize(
    ("cell", "others", "value"),
    [
        ("1,250", ["980.5"], 1250),
        ("1,250", ["980,5"], 1.25),
        ("1.250", ["980,5"], 1250),
        ("1.250", ["980.5"], 1.25),
        ("1.250", ["12"], 1.25),
        ("1.250", ["0.5", "0.7", "0,45"], 1.25),
    ],
)
def test_the_rest_of_the_table_settles_a_number(cell, others, value):
    assert numbers.read_column([cell, *others], numbers.DecimalStyle.of(others))[0] == value


@pytest.mark.parametrize(
    ("cell", "others"),
    [("1,250", ["12"]), ("1,250", ["0.5", "0,5"]), ("1.250", ["980"]), ("44,809", ["43.3", "49.61"])],
)
def test_a_number_that_the_table_does_not_settle_is_not_guessed(cell, others):
    assert isinstance(
        numbers.read_column([cell, *others], numbers.DecimalStyle.of(others))[0], numbers.Ambiguous
    )


def test_a_count_of_people_needs_evidence_to_be_fractional():
    assert isinstance(
        numbers.read_column(["2.500"], numbers.DecimalStyle(), count=True)[0], numbers.Ambiguous
    )
    assert numbers.read_column(["12,500", "20"], numbers.DecimalStyle(points=3), count=True) == [12500, 20]


@pytest.mark.parametrize(
    "text", ["12.3 (4.5)", "12.3(4.5)", "12.3 ± 4.5", "12.3+/-4.5", "12.3 [4.5]", "12.3 (±4.5)"]
)
def test_a_pair_is_split(text):
    assert numbers.split_pair(text) == ("12.3", "4.5")


@pytest.mark.parametrize("text", ["12.3 (10.1, 14.5)", "12.3 (10-14)", "Smith (2019)", "12.3"])
def test_an_interval_or_a_name_is_no_pair(text):
    assert numbers.split_pair(text) is None


@quick
@given(st.text() | st.text("0123456789.,' -−+eE%()±"))
def test_any_text_is_a_number_a_doubt_or_neither(text):
    reading = numbers.parse(text)
    assert reading is None or isinstance(reading, numbers.Ambiguous) or not math.isinf(reading)
    if not isinstance(reading, float):
        assert all(numbers.explain(text, reading))


@quick
@given(
    st.floats(allow_nan=False, allow_infinity=False) | st.integers(-(10**6), 10**6).map(lambda i: i / 1000)
)
def test_a_written_number_reads_back_in_any_table(value):
    assert numbers.read_column([numbers.write_unambiguously(value)], numbers.DecimalStyle(commas=9)) == [
        value
    ]


@quick
@given(st.integers(-(10**11), 10**11), st.sampled_from([",.", ".,", " ,", "'."]))
def test_grouped_digits_in_any_locale(hundredths, marks):
    text = f"{hundredths / 100:,.2f}".translate(str.maketrans(",.", marks))
    assert numbers.parse(text) == hundredths / 100
