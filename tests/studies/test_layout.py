"""How the Data screen orders, words and counts a table."""

from metadid_core.studies import Dataset, check, tables
from pages.data import formatting
from pages.data.grid import GridOrder
from pages.shared.examples import EXAMPLES
from tests.studies.samples import same


def test_rows_follow_their_study_and_labels_its_name():
    table = tables.from_columns({"dose": "1234", "study_id": "BABA", "measure": "xxyy", "arm": "pppp"})
    assert GridOrder.of(table, spare=2) == GridOrder(
        (0, 2, 1, 3, 4, 5), ("study_id", "arm", "measure", "dose")
    )


def test_the_design_comes_last_and_a_statistic_beside_its_mean_or_events_has_a_short_heading():
    names = GridOrder.of(EXAMPLES["recovery"].analysis.data.table, 0).columns
    assert names[-1] == "design"
    assert list(formatting.short_headings(names))[2:6] == ["Control before", "SD", "Control after", "SD"]
    apart = ["mean_pre_control", "sd_post_control", "events_pre_control", "n_pre_control"]
    expected = ["Control before", "Control after SD", "Control before events", "n"]
    assert list(formatting.short_headings(apart)) == expected


def test_designs_in_words_read_back_as_themselves():
    data = EXAMPLES["covariates"].analysis.data
    shown = formatting.shown_cells(data.table)
    assert len(set(shown["design"])) == 4 and "Change scores" in shown["design"]
    assert same(check(Dataset(tables.from_columns(shown))).studies, check(data).studies)


def test_counts_say_rows_only_where_a_study_has_several():
    anxiety, training = EXAMPLES["anxiety"].analysis, EXAMPLES["training"].analysis
    counted = formatting.in_use(anxiety.data.table, anxiety.studies[2:])
    assert counted == "**47 of 48 studies** in use, with 118 of 120 rows"
    assert formatting.in_use(training.data.table, training.studies) == "**5 of 5 studies** in use"
