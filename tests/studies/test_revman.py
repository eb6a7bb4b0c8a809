"""The files of RevMan 5 and Cochrane's data package. All but Fleiss's studies are invented."""

import pytest
from pytest import approx

from metadid_core.importing import load_files
from metadid_core.reading import MAYBE_CHANGES, read_sheet
from metadid_core.review import split
from metadid_core.studies import GROUPS, check
from tests.importing.sheets import doubted, imported, mapped, opened, pooled
from tests.studies.samples import FAULTS, assert_refused, said, zipped

REVIEW = (FAULTS / "review.rm5").read_bytes()
EXPORT = (
    "Comparison Number,Outcome Number,Subgroup Number,Name,Data Type,Effect Measure,"
    "Mean 1,SD 1,Total 1,Mean 2,SD 2,Total 2,Effect Estimate,SE,Weight\n1,0,0,Exercise versus control\n"
)
ROWS = (
    "Analysis group,Analysis number,Analysis name,Subgroup,Applicability,Study,GIV Mean,GIV SE,"
    "Experimental mean,Experimental SD,Experimental N,Control mean,Control SD,Control N,Mean,Footnotes\n"
)
LEVEL, SMALL, NEGATIVE = "24.1,5.5,25,29.7,6.2,36", "3.9,5.1,30,3.1,5.0,31", "-6.1,4.2,20,-0.9,4.4,22"


def plot(name, *subgroups, number=1, measure="MD"):
    """One outcome of an export, from (title, results) for each subgroup. Every line is a study of its own."""
    lines = [f"1,{number},0,{name},CON,{measure},,,99,,,99,-4,,100"]
    for at, (title, results) in enumerate(subgroups, 1):
        lines += [f"1,{number},{at},{title},,,,,50,,,50,-4,,50"] * bool(title)
        lines += [
            f"1,{number},{at * bool(title)},S{at}{i},,,{cells},-4,1,9" for i, cells in enumerate(results)
        ]
    return "\n".join(lines) + "\n"


def lines(content, *columns):
    return read_sheet(content).cells[list(columns)].to_numpy().tolist()


@pytest.mark.parametrize(("name", "difference"), [("revman5_csv.csv", -3.75), ("revman5.rm5", -5.22)])
def test_a_review_of_one_outcome_needs_no_answer(name, difference):
    for result in (imported(opened((FAULTS / name).read_bytes())), check(load_files([FAULTS / name]))):
        assert [study.design for study in result.studies] == ["rct"] * 5
        assert pooled(result.studies) == approx(difference, abs=0.006)


def test_analyses_of_one_study_each_are_outcomes_however_many_they_are(tmp_path):
    rows = (f"1,{n},Test {n},,,S{n},,,{20 + n},5,30,20,5,30,{n},\n" for n in range(1, 13))
    (file := tmp_path / "data-rows.csv").write_text(ROWS + "".join(rows))
    for data in (opened(file.read_bytes()).result.data, load_files([file])):
        found = {part.name: pooled(check(part.data).studies) for part in split(data)}
        assert found == approx({f"Test {n}": n for n in range(1, 13)})


@pytest.mark.parametrize("name", ["Fleiss1993_CR.csv", "Fleiss1993.zip"])
def test_fleiss_gives_its_events_and_its_means(shared, name):
    file = shared / "sheets" / name
    for data in (opened(file.read_bytes()).result.data, load_files([file])):
        deaths, found = (check(part.data).studies for part in split(data))
        assert [sum(study.group(group).post.events for study in deaths) for group in GROUPS] == [2286, 2128]
        assert [sum(study.group(group).n for study in deaths) for group in GROUPS] == [13817, 14186]
        assert [study.design for study in found] == ["rct"] * 5
        assert (sum(s.treatment.n for s in found), sum(s.control.n for s in found)) == (106, 126)
        assert pooled(found) == approx(-0.75, abs=0.006)


def test_every_comparison_and_subgroup_comes_into_one_table():
    pain, mood = "Pain (Exercise versus usual care)", "Mood (Exercise versus usual care)"
    assert lines(REVIEW, "outcome", "study_id", "arm", "direction", "mean_post_treatment", "effect") == [
        [pain, "Alder 2011", "Aerobic", "lower", "24.1250", ""],
        [pain, "Björk 2014", "", "lower", "23.5", ""],
        [pain, "Alder 2011", "Strength", "lower", "25.3", ""],
        ["Withdrawals (Exercise versus usual care)", "Alder 2011", "", "", "", ""],
        [mood, "Alder 2011", "", "", "", "-0.4"],
        [mood, "Cedar 2019", "", "", "", "0"],
        ["Walking (VO2): Short term (Exercise versus advice)", "Cedar 2019", "", "higher", "34", ""],
        ["Walking (VO2): Long term (Exercise versus advice)", "Cedar 2019", "", "higher", "32.6", ""],
    ]
    assert lines(REVIEW, "design", "effect_se", "effect_scale")[4] == ["rct", "0.2", "smd"]


def test_a_review_of_several_outcomes_is_imported_without_a_question():
    work = opened(REVIEW)
    assert work.ready
    pain, withdrawals, mood, *walking = (check(part.data) for part in split(work.result.data))
    assert [(row.name, row.arm) for row in pain.studies if row.arm] == [
        ("Alder 2011", "Aerobic"),
        ("Alder 2011", "Strength"),
    ]
    assert [(row.treatment.post.events, row.treatment.n) for row in withdrawals.studies] == [(3, 52)]
    assert [row.reported.effect for row in mood.studies] == [-0.4, 0]
    assert [part.studies[0].treatment.n for part in walking] == [64, 60]


def test_a_packages_outcomes_are_never_pooled():
    parts = split(opened((FAULTS / "mixed_outcomes.csv").read_bytes()).result.data)
    differences = {part.name: pooled(check(part.data).studies) for part in parts}
    assert differences == approx({"Fatigue score": -5.78, "Walking speed": 7.96}, abs=0.006)


def test_whatever_is_left_out_is_named():
    notes = said(read_sheet(REVIEW))
    for part in (
        "unknown kind, which are not supported: 1.3 “Return to work”",
        "no data: 1.5 “Sleep”",
        "1.6 “Costs”",
        "no numbers for Cedar 2019",
    ):
        assert part in notes


def test_risk_of_bias_comes_along_and_a_random_sequence_means_randomised():
    sequence = "Risk of bias: Random sequence generation (selection bias)"
    blinding = "Risk of bias: Blinding of outcome assessment, Self-reported"
    assert lines(REVIEW, sequence, blinding, "randomised", "year")[:2] == [
        ["Low risk", "High risk", "yes", "2011"],
        ["High risk", "", "", "2014"],
    ]


def test_a_review_with_nothing_to_analyse_is_refused_with_what_it_holds():
    content = EXPORT + "1,1,0,Survival,IPD,HR,,,40,,,41,0.8,,100\n1,1,0,A,,,0,0,40,0,0,41,0.8,0.2,100"
    assert_refused(content, "no_usable_outcome", "hazard ratios", "“Survival”")


def test_a_dichotomous_outcome_keeps_its_zero_counts():
    text = EXPORT.replace("Weight", "Weight,Events 1,Events 2") + (
        "1,1,0,Deaths,DIC,RR,,,90,,,92,0.2,,100,0,3\n"
        "1,1,0,A,,,0,0,40,0,0,41,0.15,1.5,100,0,3\n1,1,0,B,,,0,0,50,0,0,51,0,0,0,0,0\n1,1,0,C,,,0,0,0,0,0,0,0,0,0,0,0"
    )
    found = lines(
        text, "study_id", "events_post_treatment", "n_treatment", "events_post_control", "n_control"
    )
    assert found == [["A", "0", "40", "3", "41"], ["B", "0", "50", "0", "51"]]


@pytest.mark.parametrize(("swap", "better"), [(b"NO", "lower"), (b"YES", "higher")])
def test_a_plot_of_non_events_runs_the_other_way(swap, better):
    labels = b"<GRAPH_LABEL_1>Treatment better</GRAPH_LABEL_1><GRAPH_LABEL_2>Control better</GRAPH_LABEL_2>"
    review = REVIEW.replace(b'"RR" NO="2">', b'"RR" NO="2" SWAP_EVENTS="' + swap + b'">' + labels)
    assert lines(review, "events_post_treatment", "direction")[3] == ["3", better]


def test_ratios_with_standard_errors_come_in_as_logarithms():
    export = EXPORT.replace("Weight", "Weight,CI Start,CI End")
    export += "1,1,0,Falls,INV,Rate Ratio,,,0,,,0,1,,100\n1,1,0,A,,,0,0,0,0,0,0,1.2214,0.1,100,1.004,1.4859"
    for content in (export, REVIEW.replace(b"Hazard Ratio", b"Rate Ratio")):
        parts = (check(part.data).studies[0].reported for part in split(opened(content).result.data))
        (ratio,) = (found for found in parts if found and found.scale == "rate_ratio")
        assert (ratio.effect, ratio.effect_se) == approx((0.2, 0.1), abs=1e-4)


@pytest.mark.parametrize("entity", [b'"lol"', b'SYSTEM "absent.txt"'])
def test_an_entity_is_never_expanded(entity):
    declared = REVIEW.replace(b"<!-- An", b"<!DOCTYPE COCHRANE_REVIEW [<!ENTITY a " + entity + b">]><!-- An")
    assert_refused(declared.replace(b">Pain<", b">&a;<"), "damaged_review")


def test_a_review_that_is_cut_short():
    assert_refused(REVIEW[:2_000], "damaged_review")


def test_an_export_with_decimal_commas_and_titles_that_look_like_totals():
    text = EXPORT + plot("Total", ("Overall", [LEVEL]), ("Yoga", ["25.125,5.2,20,28.3,6.0,21"]))
    found = imported(opened(text.replace(",", ";").replace(".", ","))).studies
    assert [(s.id, s.extras["subgroup"], s.treatment.post.mean) for s in found] == [
        ("S10", "Overall", 24.1),
        ("S20", "Yoga", 25.125),
    ]


def test_an_export_without_its_numbers_is_not_pooled_blindly():
    text = "\n".join(line.split(",", 3)[3] for line in (EXPORT + plot("Pain", ("", [LEVEL]))).splitlines())
    assert_refused(text, "incomplete_export")


def test_effects_with_standard_errors_in_an_export():
    text = EXPORT + "".join(
        f"1,{at},0,Effect {at},INV,{measure},,,0,,,0,1,,100\n1,{at},0,A,,,0,0,0,0,0,0,1.5,0.4,100\n"
        for at, measure in enumerate(["Mean Difference", "Rate Ratio", "L/min", "Risk Difference", "SMD"], 1)
    )
    assert lines(text, "outcome", "effect_scale") == [
        ["Effect 1", "absolute"],
        ["Effect 3", "absolute"],
        ["Effect 5", "smd"],
    ]


def test_a_study_under_several_subgroups():
    def twice(one, other, second="22.0,5.1,24,29.0,6.0,33"):
        return EXPORT + plot("Pain", (one, [LEVEL]), (other, [second])).replace("S20", "S10")

    assert lines(twice("Low dose", "High dose"), "arm") == [["Low dose"], ["High dose"]]
    assert lines(twice("6 weeks", "At 1 year"), "follow_up") == [["6"], ["52"]]
    assert lines(twice("Adults", "At home", LEVEL), "study_id") == [["S10"]]


def test_every_study_in_a_subgroup_that_is_a_time_has_that_follow_up():
    text = EXPORT + plot("Pain", ("3 months", [LEVEL, SMALL]), ("12 months", [SMALL, LEVEL]))
    found = lines(text.replace("S20", "S10"), "study_id", "follow_up")
    assert found == [["S10", "13"], ["S11", "13"], ["S10", "52"], ["S21", "52"]]


def test_columns_that_were_added_to_an_export_are_kept():
    text = ROWS.replace("\n", ",randomised,Dose\n") + "1,1,Pain,,,A,0,0," + LEVEL + ",-5.6,,yes,20"
    (study,) = imported(opened(text)).studies
    assert (study.randomised, study.extras["Dose"]) == (True, 20)


@pytest.mark.parametrize(
    ("outcome", "changes", "guessed"),
    [
        (plot("Pain", ("", [LEVEL, LEVEL])), [], []),
        (plot("Pain", ("Final values", [LEVEL]), ("Change from baseline", [SMALL])), ["S20"], []),
        (plot("Pain", ("Behaviour change", [LEVEL]), ("Drugs", [LEVEL])), [], []),
        (plot("Pain", ("", [LEVEL, NEGATIVE, LEVEL, SMALL, LEVEL])), [], [2, 4]),
        (plot("Pain", ("", [LEVEL, SMALL]), measure="SMD"), [], []),
        (plot("Change in pain", ("", [NEGATIVE, LEVEL])), [], [1]),
        (plot("Change in distance", ("", [LEVEL])), [], [1]),
        (plot("Pain change from baseline", ("", [NEGATIVE, LEVEL])), ["S10"], []),
    ],
)
def test_changes_are_told_from_final_values(outcome, changes, guessed):
    sheet = read_sheet(EXPORT + outcome)
    cells = sheet.cells.reindex(columns=["study_id", "mean_change_control", MAYBE_CHANGES], fill_value="")
    assert cells["study_id"][cells["mean_change_control"] != ""].tolist() == changes
    assert cells.index[cells[MAYBE_CHANGES] != ""].tolist() == guessed


@pytest.mark.parametrize(("reply", "design"), [("change", "did_change"), ("post", "rct")])
def test_a_guessed_change_is_confirmed(reply, design):
    work = opened(EXPORT + plot("Pain", ("", [LEVEL, NEGATIVE])))
    assert doubted(work) == [MAYBE_CHANGES]
    found = imported(mapped(work, values={MAYBE_CHANGES: {"Pain": reply}})).studies
    assert [study.design for study in found] == ["rct", design]


def test_with_nobody_to_ask_a_guessed_change_is_noted(tmp_path):
    (file := tmp_path / "export.csv").write_text(EXPORT + plot("Pain", ("", [LEVEL, NEGATIVE])))
    data = load_files([file])
    assert [study.design for study in check(data).studies] == ["rct", "rct"]
    assert "Some means of “Pain” may be changes from baseline" in said(data)


def test_a_package_counts_a_study_of_several_arms_once():
    rows = ROWS + "\n".join(
        [
            "1,1,Pain,Low,SUBGROUP_ONLY,A,,,25,5,20,30,6,40,-5,",
            "1,1,Pain,High,SUBGROUP_ONLY,A,,,23,5,20,30,6,40,-7,",
            "1,1,Pain,,OVERALL_ONLY,A,,,24,5.04,40,30,6,40,-6,",
            f"1,1,Pain,Low,SUBGROUP_AND_OVERALL,B,,,{NEGATIVE},-5.2,Change from baseline",
            "1,2,Relapse,,SUBGROUP_AND_OVERALL,A,-0.223144,0.1,,,,,,,0.8,",
            "1,3,Sleep,,SUBGROUP_AND_OVERALL,A,0.5,0.2,,,,,,,0.5,",
        ]
    )
    package = zipped(
        {
            "CD1-analysis-data/CD1-data-rows.csv": rows,
            "CD1-analysis-data/CD1-overall-estimates-and-settings.csv": "Analysis group,Analysis number,"
            "Analysis group name,Effect measure\n1,1,Drug,Mean Difference\n1,3,Drug,Std. Mean Difference",
            "CD1-study-data/CD1-risk-of-bias.csv": "Study,Domain (judgement): Blinding,Domain (support): Blinding"
            "\nA,Low risk,Sealed\nB,High risk,Open",
        }
    )
    columns = ("study_id", "n_treatment", "mean_change_control", "effect_scale", "Risk of bias: Blinding")
    assert lines(package, *columns) == [
        ["A", "40", "", "", "Low risk"],
        ["B", "20", "-0.9", "", "High risk"],
        ["A", "", "", "smd", "Low risk"],
    ]
    # The rows alone show a ratio, but not whether a difference is standardised.
    alone = read_sheet(rows)
    assert "effect_scale" not in alone.cells
    assert "unknown kind, which are not supported: 1.2 “Relapse”" in said(alone)


def test_a_packages_file_of_pooled_results_points_to_the_right_one():
    text = "Analysis group,Analysis number,Analysis name,Overall estimates,Mean\n1,1,Pain,true,-0.7"
    assert_refused(text, "wrong_cochrane_file", "data-rows.csv")
