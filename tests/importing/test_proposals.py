"""What is proposed for a column, and what the API does where nobody can confirm it. The studies are invented."""

import json

import numpy as np
import pandas as pd
import pytest

from metadid_core import ImportMapping, read_table
from metadid_core.cli import main
from metadid_core.importing import headings, load_files, to_dataset, to_frame
from metadid_core.review import edits
from metadid_core.studies import STANDARD, check
from pages.data import formatting
from pages.data.importer.draft import Draft
from tests.importing.sheets import doubted, imported, mapped, opened
from tests.problems import codes, refused
from tests.studies.samples import CLEAN, FAULTS, RCT, assert_refused, refusal, same, studies


def with_column(heading, *cells):
    rows = (f"S{at},20,10.5,2,21,8.{at},3,{cell}" for at, cell in enumerate(cells))
    return "\n".join([f"{RCT},{heading}", *rows])


@pytest.mark.parametrize(
    ("heading", "expected"),
    [
        ("Control Baseline Mean (kg)", ("mean", "pre", "control")),
        ("SDpostC", ("sd", "post", "control")),
        ("DE_Pre_Exp", ("sd", "pre", "treatment")),
        ("N baseline control", ("n", "pre", "control")),
        ("Mean (SD)", ("mean_sd", None, None)),
        ("Int final SD/SEM", ("spread", "post", "treatment")),
        ("change_CI_lower", ("lower", "change", None)),
        ("Mean reduction from baseline", ("mean", "fall", None)),
        ("Δ mean placebo", ("mean", "change", "control")),
        ("Week 0 mean", ("mean", "pre", None)),
        ("sei_gain", ("", "change", None)),
    ],
)
def test_what_a_heading_says(heading, expected):
    guess = headings.read_heading(heading)
    assert (guess.role, guess.time, guess.group) == expected


@pytest.mark.parametrize(
    ("column", "role"),
    [
        (("increase_decrease", "increase", "decrease"), "direction"),
        (("Reversed", "x", ""), "direction"),
        (("sign", "-1", "1"), "direction"),
        (("Richtung", "lower better", "higher better"), "direction"),
        (("direction", "-1", "1"), "direction"),
        (("Effect direction", "a", "b"), "direction"),
        (("recode", "0", "1"), "direction"),
        (("Scoring", "Lower scores mean improvement", "Higher scores mean improvement"), "direction"),
        (("Include?", "Y", "N"), "include"),
        (("In main analysis", "yes", "no"), "include"),
        (("Status", "kept", "excluded"), "include"),
        (("SEM?", "✓", ""), "spread_type"),
        (("Reported as", "SE", "SD"), "spread_type"),
        (("type", "final", "change"), "value_kind"),
        (("Outcome measure", "Pain", "Sleep"), "outcome"),
        (("r", "0.3", "0.4"), "rho"),
    ],
    ids=lambda value: value[0] if isinstance(value, tuple) else "",
)
def test_a_column_that_may_change_the_meaning_is_unconfirmed(column, role):
    draft = opened(text := with_column(*column))
    assert (doubted(draft), draft.mapping.columns[-1].role) == ([column[0]], role)
    assert_refused(text, "unconfirmed", column=column[0])
    assert_refused(text, "needs_mapping")
    assert same(
        imported(mapped(text, roles={column[0]: "ignored"})).studies,
        studies(text.replace(column[0] + "\n", "\n")),
    )


@pytest.mark.parametrize(
    "column",
    [
        ("therapy", "behaviour change", "exercise"),
        ("risk of bias", "high", "low"),
        ("instrument (covariate)", "BDI", "HAMD", "BDI", "BDI"),
        ("outcome_type", "self-report", "rated", "rated", "rated"),
        ("percent women", "45%", "60%"),
        ("blinded", "yes", "no"),
        ("duration (weeks)", "12", "99"),
        ("benefit type", "housing", "income"),
        ("Inclusion criteria", "adults", "children"),
        ("mean_age", "45", "60"),
        ("r (covariate)", "0.3", "0.4"),
        ("Outcome (covariate)", "Pain", "Sleep"),
    ],
    ids=lambda column: column[0],
)
def test_an_ordinary_covariate_raises_nothing(column):
    text = with_column(*column)
    assert same(imported(opened(text)).studies, studies(text))
    assert list(studies(text)[0].extras) == [column[0]]


def test_a_flag_in_any_language_is_found_by_its_shape():
    text = with_column("Umgepolt", "x", "", "").replace("_", " ")
    assert (doubted(opened(text)), opened(text).file.is_notable("Umgepolt")) == (["Umgepolt"], True)


@pytest.mark.parametrize(
    ("name", "code", "column"),
    [
        ("control_label.csv", "unconfirmed", "Group"),
        ("arm_column.csv", "unconfirmed", "Intervention"),
        ("reverse_flag.csv", "unconfirmed", "reverse_means_pre_post"),
        ("change_as_post.csv", "unconfirmed", "type"),
        ("paired_metafor.csv", "unconfirmed", "m1i"),
        ("terse_headings.csv", "unconfirmed", "n1"),
        ("effect_hides_cells.csv", "unconfirmed", None),
        ("control_typed_once.csv", "undecided_blank_controls", None),
        ("people_999.csv", "undecided_codes", None),
        ("sem_flag.csv", "unconfirmed", "SEM?"),
    ],
)
def test_with_nobody_to_ask_a_doubt_is_a_problem_that_points_to_the_command(name, code, column):
    file = FAULTS / name
    for load in (
        lambda: load_files([file]),
        lambda: to_dataset(read_table(file)),
        lambda: to_dataset(pd.read_csv(file)),
    ):
        with refused(code, column=column) as caught:
            load()
        assert codes(caught.value.problems)[-1] == "needs_mapping"


def test_a_program_may_filter_by_a_doubtful_column_after_reading(tmp_path):
    (file := tmp_path / "table.csv").write_text(with_column("Include?", "Y", "N", "Y"))
    frame = read_table(file)
    assert check(to_dataset(frame[frame["Include?"] == "Y"])).ids == ("S0", "S2")
    frame = read_table(FAULTS / "mixed_outcomes.csv")
    assert len(check(to_dataset(frame[frame["outcome"] == "Fatigue score"])).studies) == 4


def test_outcomes_are_told_apart_under_any_heading():
    text = (FAULTS / "mixed_outcomes.csv").read_text().replace("Analysis name", "Zielgröße")
    assert "Zielgröße" in doubted(opened(text))


def test_a_pooled_column_of_outcomes_does_not_split_the_exported_table():
    for role in ("measure", "covariate"):
        draft = mapped(with_column("Outcome", "Pain", "pain", "Sleep", "Sleep"), roles={"Outcome": role})
        assert "outcome" not in to_dataset(to_frame(draft.result.data)).table.columns


def test_a_frame_can_say_which_columns_are_covariates():
    frame = pd.DataFrame([line.split(",") for line in with_column("reverse", "yes", "no").split("\n")[1:]])
    frame.columns, frame.attrs["covariates"] = [*RCT.split(","), "reverse"], ["reverse"]
    assert check(to_dataset(frame)).extra_columns == ("reverse",)
    assert check(to_dataset(frame.assign(dose=1))).extra_columns == ("reverse", "dose")


def test_a_bare_r():
    text = CLEAN.replace(",rho,", ",r,")
    assert same(imported(mapped(text)).studies, studies(CLEAN))
    assert all(
        np.isnan(study.treatment.rho) for study in imported(mapped(text, roles={"r": "ignored"})).studies
    )


def test_headings_in_different_units():
    text = "Study,Control N,Control mean (kg),Control SD,Treated N,Treated mean (lb),Treated SD\nA,9,80,9,9,170,20"
    assert (doubted(opened(text)), "different units" in refusal(text)) == (["Control mean (kg)"], True)


@pytest.mark.parametrize("heading", ["mean (reduction)", "mean (SD) change", "SD (SE)"])
def test_brackets_that_change_the_meaning_are_not_passed_over(heading):
    text = "Study,Control N,Control mean,Control SD,Treated N,Treated mean,Treated SD\nA,20,30,5,20,29,5"
    draft = opened(text.replace(heading.split()[0], heading))
    assert not (draft.ready and any(study.design == "rct" for study in draft.studies))


@pytest.mark.parametrize(
    "headings",
    [
        "n1,Control mean,sd1,n2,Treatment mean,sd2",
        "n0,Control mean,sd0,n1,Treatment mean,sd1",
        "Control n,m1i,sd1i,Treatment n,m2i,sd2i",
        "Control n,Control mean,Control SD,n2,mean2,sd2",
    ],
)
def test_numbered_headings_beside_named_ones_are_never_assumed(headings):
    text = f"study,{headings}\nA,20,4.1,1.2,21,5.2,1.3"
    assert not opened(text).ready
    assert_refused(text, "needs_mapping")


@pytest.mark.parametrize("heading", [name for name in STANDARD if name not in RCT.split(",")])
@pytest.mark.parametrize("last", ["S2", "Total"])
def test_a_frame_under_our_own_headings_gives_the_same_studies_beside_another_column(heading, last):
    frame = pd.DataFrame(
        [[name, 20, 10.5, 2, 21, 8.125, 3] for name in (" S0", "S1 ", last)], columns=RCT.split(",")
    )
    frame[heading] = ["higher", "lower", "higher"] if heading == "direction" else [0.5, None, 1.5]
    own, wider = to_dataset(frame), to_dataset(frame.assign(source="a paper"))
    assert own.table.rows == tuple(row[:-1] for row in wider.table.rows)
    assert own.table.columns == wider.table.columns[:-1]
    assert [row[0] for row in own.table.rows] == ["S0", "S1", "S2"][: 3 if last == "S2" else 2]


def test_the_command_proposes_a_mapping_that_fits_once_it_is_confirmed(tmp_path, capsys):
    file, saved = str(FAULTS / "control_label.csv"), tmp_path / "mapping.json"
    main(["map", file])
    printed = capsys.readouterr()
    assert "which are controls" in printed.err
    saved.write_text(printed.out, "utf-16")  # as Windows PowerShell redirects it
    command = ["fit", file, "--mapping", str(saved), "--engine", "live", "--json"]
    with pytest.raises(SystemExit, match="2"):
        main(command)
    assert 'delete its "unconfirmed"' in capsys.readouterr().err
    mapping = json.loads(printed.out)
    mapping["columns"] = [
        {k: v for k, v in each.items() if k != "unconfirmed"} for each in mapping["columns"]
    ]
    saved.write_text(json.dumps(mapping))
    main(command)
    assert json.loads(capsys.readouterr().out)["studies"]["did"] == 6
    assert read_table(file, mapping=mapping).equals(read_table(file, mapping=saved))


@pytest.mark.parametrize(
    ("change", "code", "quoted"),
    [
        ({"version": 2}, "invalid_mapping", "version"),
        ({"colour": "red"}, "invalid_mapping", "colour"),
        ({"choices": {"zeros": "maybe"}}, "invalid_mapping", "missing, real"),
        ({"columns": [{"column": "N", "role": "size"}]}, "invalid_mapping", "role"),
        ({"keep": {"Country": ["Peru"]}}, "no_such_column", "“Country”"),
        ({"keep": {"Study": ["Nobody"]}}, "no_rows_left", ""),
    ],
)
def test_a_faulty_mapping_is_refused_with_its_cause(change, code, quoted):
    mapping = json.loads(mapped("control_label.csv").mapping.to_json())
    with refused(code, quoted):
        read_table(FAULTS / "control_label.csv", mapping=mapping | change)


def test_a_value_that_the_mapping_does_not_cover_is_never_guessed(tmp_path):
    mapping = mapped("control_label.csv").mapping
    text = (FAULTS / "control_label.csv").read_text().replace("No treatment", "Sham")
    (file := tmp_path / "new.csv").write_text(text)
    with refused("unmapped_value", "“Sham”", column="Group"):
        read_table(file, mapping=mapping)
    assert doubted(Draft.of(text, mapping)) == ["Group"]


def test_a_correction_follows_its_row_and_lapses_when_that_changes():
    heading, *rows = with_column("dose", 1, 2).splitlines()
    mapping = opened("\n".join([heading, *rows])).with_correction(2, "dose", "7").mapping
    turned = Draft.of("\n".join([heading, *reversed(rows)]), ImportMapping.from_json(mapping.to_json()))
    assert [study.extras["dose"] for study in imported(turned).studies] == [2, 7]
    changed = Draft.of(with_column("dose", 3, 2), mapping)
    assert [study.extras["dose"] for study in imported(changed).studies] == [3, 2]
    assert "no longer applies" in changed.result.warnings[0]


MEANS_OR_G = (
    "Study,Yoga mean,Yoga SD,Yoga n,Control mean,Control SD,Control n,{},Std Err\n"
    "Ash,8,2,20,10,2,20,-0.98,0.33\nBirch,,,,,,,-0.4,0.25"
)


@pytest.mark.parametrize("heading", ["Hedges's g", "Hedges’ g", "Cohen's d", "SMD"])
def test_rows_without_means_use_the_effect_that_stands_beside_them(heading):
    draft = opened(MEANS_OR_G.format(heading))
    assert heading in doubted(draft)
    data = mapped(draft).result.data
    assert [(problem.study, problem.column) for problem in check(data).problems] == [("Birch", "design")]
    ash, birch = check(edits.edit(data, {(1, "design"): "rct"}).data).studies
    assert (ash.reported, ash.treatment.post.mean) == (None, 8)
    assert (birch.reported.effect, birch.reported.effect_se, birch.reported.scale) == (-0.4, 0.25, "smd")


def test_an_effect_that_no_row_needs_is_not_used():
    assert not opened(MEANS_OR_G.format("Hedges's g").rpartition("\n")[0]).mapping.having("effect")


def test_a_problem_of_a_whole_row_names_no_column():
    checked = imported(mapped(f"{RCT}\nAsh,20,10.5,2,21,8.5,3\nBirch,,,,,,"))
    assert formatting.by_study(checked.problems) == ["Birch: This row has no results."]
