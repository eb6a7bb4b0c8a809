"""Words in a heading, a flag or a title that change what the numbers mean. The studies are invented."""

import pytest

from metadid_core import read_table
from metadid_core.importing import to_dataset
from metadid_core.studies import by_study, check, tables
from pages.data.importer.draft import sentence
from tests.importing.sheets import doubted, imported, mapped, opened
from tests.studies.samples import refusal

SIDES = "Treatment n,Treatment mean,Treatment SD,Control n,Control mean,Control SD"
ROW = "25,22,6,24,29,7"


def sentences(draft):
    return list(map(sentence, imported(draft).studies))


@pytest.mark.parametrize(
    ("bracket", "change"),
    [("pre - post", -5), ("baseline minus final", -5), ("post - pre", 5), ("pre-post", 5)],
)
def test_a_change_whose_heading_gives_an_order_is_unconfirmed(bracket, change):
    headings = SIDES.replace("mean", f"change mean ({bracket})").replace("SD", "change SD")
    text = f"Study,{headings}\nA,25,5,3,25,1,3"
    assert "which way a difference was taken" in refusal(text)
    assert imported(mapped(text)).studies[0].treatment.change.mean == change


@pytest.mark.parametrize("heading", ["MD (control - treatment)", "Mean difference (placebo minus drug)"])
def test_an_effect_of_control_minus_treated_is_reversed(heading):
    text = f"Study,Design,{heading},SE\nA,RCT,4.1,1.2"
    assert doubted(opened(text)) == [heading]
    drafts = (mapped(text), mapped(text, fields={heading: {"time": None}}))
    assert [imported(draft).studies[0].reported.effect for draft in drafts] == [-4.1, 4.1]
    assert not mapped(text, fields={heading: {"group": "control"}}).ready


@pytest.mark.parametrize("year", ["Year", "yr"])
def test_a_program_and_the_page_name_the_studies_alike(year, tmp_path):
    text = f"Author,{year},Measure,{SIDES}\nLi,2016,BDI,{ROW}\nLi,2020,HAMD,{ROW}\nCy,2021,BDI,{ROW}"
    names = ["Li 2016", "Li 2020", "Cy 2021"]
    assert list(by_study(imported(mapped(text)).studies)) == names
    (file := tmp_path / "table.csv").write_text(text)
    if year == "Year":
        assert list(by_study(check(to_dataset(read_table(file))).studies)) == names
    else:
        assert "part of a study's name" in refusal(text)


def test_repeated_names_under_an_unknown_heading_are_not_numbered_apart():
    text = f"References,Measure,{SIDES}\nAli,BDI,{ROW}\nAli,PHQ,{ROW}\nBo,BDI,{ROW}"
    assert list(by_study(imported(mapped(text)).studies)) == ["Ali", "Bo"]
    assert "References was taken to name the studies" in refusal(text)


def test_confirming_alone_cannot_accept_a_direction_that_is_not_known():
    text = f"Study,{SIDES},Higher is better?\nA,{ROW},yes\nB,{ROW},no"
    assert not mapped(text).ready
    told = mapped(text, values={"Higher is better?": {"yes": "higher", "no": "lower"}})
    flagged = mapped(f"Study,{SIDES},rev_scoring\nA,{ROW},0\nB,{ROW},1")
    for draft in (told, flagged):
        assert [study.direction for study in imported(draft).studies] == ["higher", "lower"]


def test_a_row_of_groups_in_any_language_is_joined_to_repeated_headings():
    headings = ";n;MW vorher;SD vorher;MW nachher;SD nachher"
    text = f";Kontrollgruppe;;;;;Interventionsgruppe;;;;\nStudie{headings * 2}\nA;29;24;5;22;5;30;25;5;17;6"
    assert sentences(draft := mapped(text)) == ["A: treated 25 → 17, control 24 → 22"]
    assert (draft.studies[0].treatment.n, draft.studies[0].control.n) == (30, 29)


@pytest.mark.parametrize("option", ["studies", "measures"])
def test_equal_treated_arms_beside_different_controls_can_stay_apart(option):
    text = f"Study,{SIDES}\nA,8,11,1,8,25,2\nA,8,11,1,8,9,1"
    assert doubted(opened(text)) == ["several_controls", "repeated_rows"]
    found = imported(mapped(text, choices={"repeated_rows": option})).studies
    assert [study.control.post.mean for study in found] == [25, 9]


def test_a_blank_follow_up_gives_no_row():
    text = (
        "Study,Group,N,Pre mean,Pre SD,8 weeks mean,8 weeks SD,Mean 1 year,SD 1 year\n"
        "A,Treated,20,10,2,7,2,,\nA,Control,20,11,2,10,2,,"
    )
    assert (sentences(draft := opened(text)), draft.faulty) == (["A: treated 10 → 7, control 11 → 10"], [])


@pytest.mark.parametrize("form", ["All values are mean and SEM\n{}", "{}\n* Values are standard errors"])
def test_text_around_the_table_is_shown_and_can_cast_doubt_on_the_sds(form):
    table = f"Study,{SIDES}\nA,{ROW}\nB,{ROW}"
    assert doubted(opened(form.format(table))) == ["Treatment SD"]
    titled = opened(f"Table 2: pain\n{table}")
    assert (titled.ready, "Table 2: pain" in titled.result.warnings[0]) == (True, True)


def test_a_lone_n_or_mean_with_further_words_is_proposed_unconfirmed():
    text = "Study,Arm,N randomised,N analysed,Mean,SD\nA,Treated,30,25,8,1\nA,Control,31,28,9,1"
    assert (doubted(opened(text)), imported(mapped(text)).studies[0].control.n) == (["N analysed"], 28)
    text = f"Study,{SIDES.replace('mean', 'mean weight loss (kg)')}\nA,25,5.2,3,25,1.1,2.9"
    assert not opened(text).ready
    assert sentences(mapped(text)) == ["A: treated changed by −5.2, control changed by −1.1"]


@pytest.mark.parametrize(
    "text",
    [
        "Study,Statistic,Treated,Control\nA,Mean,22,29\n,SD,6,7\n,n,25,24",
        "Study,Group,Statistic,Value\nA,Treated,n,25\nA,Control,n,24\nA,Treated,Mean,22\nA,Control,Mean,29\n"
        "A,Treated,SE,1.2\nA,Control,SD,7",
    ],
)
def test_mean_sd_and_n_on_separate_rows(text):
    draft = mapped(text)
    (study,) = imported(draft).studies
    found = [(arm.n, arm.post.mean, arm.post.sd) for arm in (study.treatment, study.control)]
    assert (found, draft.result.left_out) == ([(25, 22, 6), (24, 29, 7)], {})
    assert "Statistic" in doubted(opened(text))


@pytest.mark.parametrize(
    "form", ["Mean reduction in LDL\n{}", "Change from baseline (m)\n{}", "{}\n\n* change from baseline"]
)
def test_a_remark_on_changes_leaves_the_means_unconfirmed(form):
    text = form.format(f"Study,{SIDES}\nA,{ROW}\nB,{ROW}")
    assert "final values, changes or falls" in refusal(text)
    falls = {name: {"time": "fall"} for name in SIDES.split(",") if not name.endswith(" n")}
    assert imported(mapped(text, fields=falls)).studies[0].treatment.change.mean == -22


def test_each_row_may_have_its_own_confidence_level():
    text = "Study,design,MD,Lower,Upper,CI level\nA,rct,-2.1,-3.5,-0.7,90\nB,rct,-1,-2.5,.5,95"
    assert "level of each row" in refusal(text)
    errors = [study.reported.effect_se for study in imported(mapped(text)).studies]
    assert errors == pytest.approx([0.851, 0.765], abs=5e-4)


def test_cells_name_spreads_in_the_words_that_headings_do():
    text = f"Study,Tipo,{SIDES}\nA,DE,{ROW}\nB,EE,{ROW}"
    assert doubted(opened(text)) == ["Tipo"]
    assert [study.treatment.post.sd for study in imported(mapped(text)).studies] == [6, 30]


def test_keep_and_drop_mark_rows_under_any_heading():
    text = f"Study,Decision,{SIDES}\nA,keep,{ROW}\nB,drop,{ROW}"
    assert doubted(opened(text)) == ["Decision"]
    assert list(by_study(imported(mapped(text)).studies)) == ["A"]


def test_se_beside_sc_is_the_treated_sd():
    (study,) = imported(mapped(f"author,Ne,Me,Se,Nc,Mc,Sc\nA,{ROW}")).studies
    assert (study.treatment.post.sd, study.control.post.sd) == (6, 7)


@pytest.mark.parametrize("labels", [",,Control,,,Intervention,", ",,,Control,,,Intervention"])
def test_a_label_anywhere_above_its_block_spans_it(labels):
    (study,) = imported(opened(f"{labels}\nStudy,n,Mean,SD,n,Mean,SD\nA,24,50,10,25,44,9")).studies
    assert (study.control.n, study.treatment.n, study.treatment.post.mean) == (24, 25, 44)


@pytest.mark.parametrize("option", ["studies", "measures", "arms"])
def test_equal_rows_that_are_said_to_be_distinct_are_all_kept(option):
    text = "Study,g,SE\nA,0.5,0.2\nA,0.5,0.2\nA,0.3,0.2\nB,0.1,0.3"
    table = mapped(text, choices={"repeated_rows": option}).result.data.table
    assert list(tables.column(table, "effect")) == ["0.5", "0.5", "0.3", "0.1"]


def test_a_row_that_is_counted_once_is_named_in_the_notes():
    result = mapped("Study,g,SE\nA,0.5,0.2\nA,0.5,0.2\nB,0.1,0.3").result
    note = "row 3 of the sheet repeats an arm of row 2, which was counted once."
    assert result.origins[0] == ([2, 3], [note])
    assert f"A: {note}" in [each.text for each in result.data.notes]


@pytest.mark.parametrize("comment", ["post is change from baseline", "values are SEM"])
def test_a_comment_on_changes_or_spreads_is_unconfirmed(comment):
    text = f"Study,{SIDES},Comments\nA,{ROW},\nB,{ROW},{comment}\nC,{ROW},authors wrote back"
    assert comment in refusal(text)
    assert doubted(opened(text)) == ["Comments"]
    assert opened(text.replace(comment, "")).ready


def test_a_row_counter_is_unconfirmed_where_another_column_could_name_the_studies():
    text = f"id,report,{SIDES}\n1,507,{ROW}\n2,507,{ROW}\n3,912,{ROW}"
    assert "may only count the rows" in refusal(text)
    assert opened(text.replace("2,507", "2,644")).ready
    assert opened(text.replace("id,", "study_id,")).ready


@pytest.mark.parametrize(("role", "sizes"), [("n_both", (30, 31)), ("n_both_reversed", (31, 30))])
def test_both_sample_sizes_are_read_from_one_cell(role, sizes):
    text = "Study,N (I/C),Treatment mean,Treatment SD,Control mean,Control SD\nA,30/31,22,6,29,7"
    (study,) = imported(mapped(text, roles={"N (I/C)": role})).studies
    assert (study.treatment.n, study.control.n) == sizes
