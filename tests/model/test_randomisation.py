"""A blank in `randomised` is unknown. A caller is asked about it where it could change the answer."""

import numpy as np
import pandas as pd
import pytest

from metadid_core import DataError, meta_did, meta_did_naive, read_table
from metadid_core.cli import main
from metadid_core.importing import to_dataset
from metadid_core.model import Analysis, find_problems
from metadid_core.review import edits
from metadid_core.studies import tables
from tests.tables import DATA, fault, literature


def question(table, **settings):
    try:
        meta_did(table, engine="live", **settings)
    except DataError as error:
        return next((problem for problem in error.problems if problem.column == "randomised"), None)
    return None


@pytest.mark.parametrize(
    ("name", "scale", "randomised", "borrowed", "tolerance"),
    [
        ("change_and_final", "absolute", -4.1, -7.8, 0.1),
        ("rct_blank_randomised", "relative", -0.11, -0.19, 0.01),
    ],
)
def test_the_question_and_its_two_answers(name, scale, randomised, borrowed, tolerance):
    table = fault(name)
    asked = question(table, scale=scale)
    assert (
        "baseline_imbalance='fixed_zero'" in asked.remedy and "baseline_imbalance='estimated'" in asked.remedy
    )
    found = [meta_did(table, engine="live", scale=scale, **dict(fix.settings)) for fix in asked.fixes]
    assert [fit.estimate().value for fit in found] == pytest.approx([randomised, borrowed], abs=tolerance)

    for answer, fit in zip(("yes", "no"), found, strict=True):
        marked = table.assign(randomised=np.where(table["design"].str.lower() == "rct", answer, ""))
        assert meta_did(marked, engine="live", scale=scale).estimate() == fit.estimate()


def test_what_counts_as_an_answer():
    table = fault("rct_blank_randomised")
    assert not question(table, match_r=True)
    assert meta_did_naive(table, engine="live").estimate().value == pytest.approx(-0.11, abs=0.01)
    assert question(table, match_r=False, allow_no_did=True, time_trend="fixed_zero")
    assert not question(table, exclude=table["study_id"][2:])


def test_refits_and_the_dashboard_are_never_asked():
    assert not find_problems(Analysis(to_dataset(fault("rct_blank_randomised"))))


def test_each_answer_gives_a_fit_where_every_study_is_post_only():
    table = fault("post_only")
    for fix in question(table).fixes:
        assert meta_did(table, engine="live", **dict(fix.settings)).estimate().value == pytest.approx(
            -0.16, abs=0.01
        )


def test_only_unmarked_studies_without_a_level_lender_are_asked_about():
    table = literature((4, 0, 3, 0))
    assert not question(table)
    assert "for study_6 and study_7." in question(table.assign(randomised=["yes"] * 5 + [""] * 2)).cause
    assert "for study_7." in question(table.assign(direction=["higher"] * 6 + ["lower"])).cause
    assert question(literature((4, 0, 3, 0), true_imbalance=-0.1))


def test_no_published_table_is_asked_about(shared):
    files = [*(shared / "real").glob("*.csv"), *(shared / "awkward").glob("*.csv")]
    asked = {
        file.name for file in files if "_rows" not in file.name and question(read_table(file), scale="smd")
    }
    assert len(files) > 30 and asked == {"no_did.csv"}


def test_the_command_asks_too(tmp_path, capsys):
    command = ["fit", str(DATA / "faults" / "rct_blank_randomised.csv"), "--engine", "live"]
    with pytest.raises(SystemExit, match="2"):
        main(command)
    assert "Were the post-only studies randomised?" in capsys.readouterr().err
    (settings := tmp_path / "settings.json").write_text('{"baseline_imbalance": "fixed_zero"}')
    main([*command, "--settings", str(settings)])
    assert "lowered the outcome by 11." in capsys.readouterr().out


def test_a_printed_fit_names_the_studies_that_were_taken_as_not_randomised():
    table = literature((4, 0, 1, 1))
    some = table.assign(randomised=["yes", "no", "no", "", "", ""])
    assert "because the table does not say: study_4 and study_5." in str(meta_did(some, engine="live"))
    level = meta_did(some, engine="live", baseline_imbalance="fixed_zero")
    assert "because the table does not say: study_4." in str(level)
    assert "not randomised" not in str(meta_did(table.assign(randomised="no"), engine="live"))


def test_an_answer_for_all_skips_a_row_that_may_prove_uncontrolled():
    table = literature((2, 0, 0, 2))
    table.loc[1, "sd_pre_control"] = table.loc[3, "mean_post_treatment"] = np.nan
    data = edits.with_allocations(to_dataset(table), dict.fromkeys(table["study_id"], "yes"))
    assert tables.column(data.table, "randomised") == ["yes", "yes", "", ""]


APART = "Randomised groups that start apart"


@pytest.mark.parametrize(
    ("lead", "randomised", "warned"), [(0, "yes", False), (0.1, "yes", True), (0.1, "no", False)]
)
def test_randomised_groups_that_all_start_apart_get_a_warning(lead, randomised, warned):
    table = literature((8, 0, 0, 0)).assign(randomised=randomised)
    table["mean_pre_treatment"] = table["mean_pre_control"] + lead
    assert (APART in meta_did(table, engine="live").warnings) == warned


def test_the_follow_ups_of_one_trial_do_not_multiply_its_baseline_imbalance():
    cells = {"pre_control": 20, "pre_treatment": 22, "post_control": 19, "post_treatment": 17}
    trial = {f"mean_{cell}": mean for cell, mean in cells.items()} | {f"sd_{cell}": 5 for cell in cells}
    trial |= {"n_control": 50, "n_treatment": 50, "randomised": "yes"}  # so the groups start 2 SEs apart
    visits = pd.DataFrame({"study_id": "A", "follow_up": weeks, **trial} for weeks in (4, 8, 12, 16))
    visits["mean_post_control"] += [0, 0.1, 0.2, 0.3]
    assert APART not in meta_did(visits, engine="live").warnings
    assert APART in meta_did(visits.assign(study_id=list("ABCD")), engine="live").warnings
