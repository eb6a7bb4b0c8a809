"""Counts of events and reported ratios, in the layouts and under the headings that reviewers use. All invented."""

import math

import pytest
from pytest import approx

from metadid_core import read_table
from metadid_core.importing import ImportMapping
from metadid_core.studies import DataError
from pages.data.importer.draft import Draft
from tests.importing.sheets import doubted, imported, mapped, opened, outcomes
from tests.studies.samples import RCT, studies


def counts(study, time="post"):
    return [(arm.cell(time).events, arm.at_risk(time)) for arm in (study.treatment, study.control)]


@pytest.mark.parametrize(
    ("sheet", "doubts"),
    [
        ("study,event.e,n.e,event.c,n.c\nA,4,50,9,1200", []),
        ("study,event.e,time.e,event.c,time.c\nA,4,50,9,1200", []),
        ("trial,ai,n1i,ci,n2i,yi,vi\nA,4,50,9,1200,2.4,0.41", ["ai"]),
        ("trial,ai,bi,ci,di\nA,4,46,9,1191", ["ai"]),
        ("trial,x1i,t1i,x2i,t2i\nA,4,50,9,1200", ["x1i"]),
        ("trial,tpos,tneg,cpos,cneg\nA,4,46,9,1191", []),
        ("study,events1,n1,events2,n2\nA,4,50,9,1200", ["events1"]),
        (",Experimental,,Control,\nStudy or Subgroup,Events,Total,Events,Total\nA,4,50,9,1200", []),
        ('Study,Intervention n/N,Control n/N\nA,4/50 (8.0%),"9/1,200 (0.8%)"', None),
        ("Study,Treatment deaths,Treatment N,Placebo deaths,Placebo N,Mean age\nA,4,50,9,1200,61.5", []),
        ("Study,Group,Events,Total,Mean age\nA,Control,9,1200,61.5\nA,Treatment,4,50,60.2", []),
        ('Study,Group,N,"Responders, n (%)"\nA,Treatment,50,4 (8.0)\nA,Control,1200,9 (0.8%)', []),
        ("Study,Group,N,Events\nA,Treatment,50,4 (8.0)\nA,Control,1200,0.8% (9)", []),
        ("Study,Group,N,Events (%)\nA,Treatment,50,8\nA,Control,1200,0.75", ["Events (%)"]),
        ("Study,Group,N,No. of events\nA,Treatment,50,4\nA,Control,1200,9", []),
        ("Study,Group,N,Event rate\nA,Treatment,50,4\nA,Control,1200,9", ["Event rate"]),
        ("Study,Group,Cases,Person-years\nA,Treatment,4,50\nA,Control,9,1200", []),
        (
            "study_id,events_post_treatment,treatment PY,events_post_control,control PY\nA,4,50,9,1200",
            [],
        ),
    ],
)
def test_a_two_by_two_table(sheet, doubts):
    assert doubts is None or doubted(opened(sheet + "\n")) == doubts
    (study,) = imported(mapped(sheet + "\n", choices={"decimal_mark": "."})).studies
    assert (study.design, counts(study)) == ("rct", [(4, 50), (9, 1200)])


@pytest.mark.parametrize("sheet", ["study,event.e,n.e,event.c,n.c", "trial,ai,n1i,ci,n2i"])
def test_the_names_of_r_need_no_mapping(sheet):
    assert counts(studies(f"{sheet}\nA,4,50,0,50\nB,5,60,9,60")[0]) == [(4, 50), (0, 50)]


@pytest.mark.parametrize(
    "sheet",
    [
        "Study,Group,Period,Events,N\nA,Treatment,before,20,100\nA,Treatment,after,8,300\n"
        "A,Control,before,21,90\nA,Control,after,19,90\n",
        "Study,Group,Events before,Bed days before,Events after,Bed days after\n"
        "A,Treatment,20,100,8,300\nA,Control,21,90,19,90\n",
    ],
)
def test_events_before_and_after(sheet):
    (study,) = imported(opened(sheet)).studies
    assert study.design == "did"
    assert [counts(study, "pre"), counts(study)] == [[(20, 100), (21, 90)], [(8, 300), (19, 90)]]


def test_events_never_borrow_the_total_of_another_time():
    sheet = "Study,Group,Period,Events,N\nA,Treatment,before,20,100\nA,Treatment,after,8,\n"
    assert [(problem.code, problem.column) for problem in imported(opened(sheet)).problems] == [
        ("missing_value", "n_post_treatment")
    ]


def test_events_without_a_recognised_total_are_unconfirmed():
    sheet = (
        "Study,Crashes events before,Crashes events after,Traffic before,Traffic after\nA,20,8,1000,1500\n"
    )
    assert any("equal" in reason for reason in opened(sheet).mapping.unconfirmed)
    roles = {"Traffic before": "exposure", "Traffic after": "exposure"}
    arm = imported(mapped(sheet, roles=roles)).studies[0].treatment
    assert [(cell.events, cell.exposure) for cell in (arm.pre, arm.post)] == [(20, 1000), (8, 1500)]


@pytest.mark.parametrize(
    ("sheet", "exposures"),
    [
        (
            "Study,Treatment events,Treatment n,Treatment catheter days,Control events,Control n,"
            "Control catheter days\nA,4,50,900,9,48,400\n",
            ["Treatment catheter days", "Control catheter days"],
        ),
        (
            "study_id,events_post_treatment,n_treatment,km_treatment,events_post_control,n_control,km_control\n"
            "A,4,50,900,9,48,400\n",
            ["km_treatment", "km_control"],
        ),
        ("Study,Group,Events,N,Catheter days\nA,Treatment,4,50,900\nA,Control,9,48,400\n", ["Catheter days"]),
        ("Study,Group,Events,N,Total hours\nA,Treatment,4,50,900\nA,Control,9,48,400\n", ["Total hours"]),
    ],
)
def test_numbers_that_could_be_the_exposure_are_asked_about_although_there_is_an_n(sheet, exposures):
    assert doubted(opened(sheet)) == exposures[:1]
    with pytest.raises(DataError, match="time at risk"):
        studies(sheet)
    (study,) = imported(mapped(sheet, roles=dict.fromkeys(exposures, "exposure"))).studies
    assert (study.treatment.post.exposure, study.control.post.exposure) == (900, 400)


@pytest.mark.parametrize("words", ["/1000", " (rate)", " (per 1000)", " per 1000 patient-days"])
def test_events_that_may_be_rates_are_asked_about(words):
    sheet = f"Study,Control events{words},Control n,Treatment events{words},Treatment n\nA,4,5000,2,5100\n"
    assert doubted(opened(sheet)) == [f"Control events{words}"]
    with pytest.raises(DataError, match="not rates"):
        studies(sheet)


def test_a_count_that_disagrees_with_its_percentage_gets_a_warning():
    draft = opened("Study,Group,N,Events\nA,Treatment,100,5 (50%)\nA,Control,30,10 (33)\n")
    (warning,) = draft.result.warnings
    assert "row 2" in warning and "5 events, which is not 50% of 100 people" in warning


def test_numbers_that_both_groups_share_cannot_change_a_rate_ratio():
    assert opened("Study,Group,Events,N,Beds\nA,Treatment,4,50,30\nA,Control,9,48,30\n").ready


def test_proportions_become_counts_once_that_is_chosen():
    sheet = "Study,Group,N,Events\nA,Treatment,7,0.29\nA,Control,12,1\nB,Treatment,9,0\nB,Control,8,0.5\n"
    assert doubted(opened(sheet)) == ["proportions"]
    found = imported(mapped(sheet, choices={"proportions": "convert"})).studies
    assert list(map(counts, found)) == [[(2, 7), (12, 12)], [(0, 9), (4, 8)]]


def test_a_fraction_among_counts_is_a_fault_of_its_own_row():
    sheet = "Study,Group,N,Events\nA,Treatment,7,0.5\nA,Control,12,1\nB,Treatment,9,3\nB,Control,8,4\n"
    assert {problem.study for problem in imported(opened(sheet)).problems} == {"A"}


@pytest.mark.parametrize("events", ["0.25", "25%"])
def test_a_share_with_no_n_is_never_read_as_a_count(events):
    sheet = f"Study,Group,N,Events\nA,Treatment,,{events}\nA,Control,,{events}\nB,Treatment,8,0.5\nB,Control,8,1\n"
    checked = imported(mapped(sheet, choices={"proportions": "convert"}))
    assert {problem.study for problem in checked.problems} == {"A"}


def test_control_arms_are_merged_by_adding_them():
    sheet = "Study,Group,Events,Total\nA,Drug,4,50\nA,Placebo,5,20\nA,Usual care,4,28\n"
    (study,) = imported(mapped(sheet, choices={"several_controls": "merge"})).studies
    assert counts(study) == [(4, 50), (9, 48)]


def test_kinds_of_event_are_outcomes():
    sheet = "Study,Group,N,Deaths,Cases\nA,Treatment,50,1,4\nA,Control,48,2,9\n"
    found = {name: counts(own.studies[0]) for name, own in outcomes(mapped(sheet)).items()}
    assert found == {"death": [(1, 50), (2, 48)], "case": [(4, 50), (9, 48)]}


def test_one_sheet_may_hold_outcomes_of_means_and_of_events():
    sheet = (
        f"{RCT},outcome,Control events,Treatment events\nA,20,10.5,2,21,8.5,3,Pain,,\nA,20,,,21,,,Falls,4,2\n"
    )
    found = outcomes(mapped(sheet))
    assert (found["Pain"].studies[0].control.post.mean, counts(found["Falls"].studies[0])) == (
        10.5,
        [(2, 21), (4, 20)],
    )


def test_events_beside_the_means_of_one_outcome_are_a_covariate():
    checked = imported(opened(f"{RCT},Control events\nA,20,10.5,2,21,8.5,3,4\nB,20,,,21,,,5\n"))
    assert [study.extras for study in checked.studies] == [{"Control events": 4}]
    assert {problem.study for problem in checked.problems} == {"B"}


def test_cases_that_have_a_mean_are_a_group():
    draft = opened("Study,n cases,mean cases,sd cases,n control,mean control,sd control\nA,20,8,2,21,9,3\n")
    assert imported(mapped(draft)).studies[0].treatment.n == 20


SE = math.log(2) / 1.959964


@pytest.mark.parametrize(
    ("sheet", "scale"),
    [
        ("Study,OR (95% CI),N\nA,0.5 (0.25 to 1.0),200", "odds_ratio"),
        ("Study,Risk ratio,Lower 95% CI,Upper 95% CI\nA,0.5,0.25,1", "risk_ratio"),
        ("Study,IRR,90% CI\nA,0.5,0.27947 to 0.89454", "rate_ratio"),
        ("Study,OR,p\nA,0.5,0.05", "odds_ratio"),
        (f"Study,log OR,SE\nA,-0.693147,{SE}", "odds_ratio"),
        (f"Study,lnRR,Variance\nA,-0.693147,{SE**2}", "ratio_of_means"),
        ("Study,Effect,95% CI,Effect measure\nA,0.5,0.25 to 1,Odds ratio (adjusted)", None),
    ],
)
def test_a_reported_ratio(sheet, scale):
    draft = mapped(
        sheet + "\n", values={} if scale else {"Effect measure": {"Odds ratio (adjusted)": "odds_ratio"}}
    )
    reported = imported(draft).studies[0].reported
    assert reported.scale == (scale or "odds_ratio")
    assert (reported.effect, reported.effect_se) == approx((math.log(0.5), SE), rel=1e-3)


@pytest.mark.parametrize("heading", ["RR", "Hazard ratio"])
def test_a_ratio_of_unclear_kind_is_unconfirmed(heading):
    assert "effect_scale" in doubted(opened(f"Study,{heading},Lower,Upper\nA,0.5,0.25,1\n"))


def test_a_heart_rate_is_no_hazard_ratio():
    assert not opened("id,group,time,HR,events\n1,control,pre,71,0\n1,control,post,68,1\n").mapping.having(
        "effect_ratio", "events"
    )


def test_a_reported_imbalance_comes_in():
    sheet = "study,design,effect,effect_se,effect_scale,imbalance,imbalance_se\nA,did,-4,2,absolute,1.5,1\n"
    reported = imported(opened(sheet)).studies[0].reported
    assert (reported.imbalance, reported.imbalance_se) == (1.5, 1)


def test_a_mapping_that_marked_events_as_unsupported_still_opens():
    saved = '{"columns": [{"column": "Deaths", "role": "unsupported"}]}'
    assert ImportMapping.from_json(saved).columns[0].role == "ignored"


def test_the_kind_of_a_ratio_that_is_mapped_by_hand_must_be_chosen():
    roles = {"Design": "design", "p1": "effect_ratio", "p2": "ratio_lower", "p3": "ratio_upper"}
    sheet = opened("Study,Design,p1,p2,p3\nA,rct,0.8,0.64,1\n").with_layout("comparison")
    draft = mapped(sheet, roles)
    assert not draft.ready and [problem.code for problem in draft.result.problems] == ["unchosen_value"]
    (study,) = imported(draft.with_assignment(-1, value="odds_ratio")).studies
    assert (study.reported.scale, study.reported.effect) == ("odds_ratio", approx(math.log(0.8)))


def test_a_difference_that_is_made_a_ratio_loses_its_kind():
    draft = mapped("Study,SMD,SE\nA,0.8,0.1\nB,0.7,0.2\n")
    assert [each.value for each in draft.mapping.having("effect_scale")] == ["smd"]
    draft = mapped(draft, {"SMD": "effect_ratio"})
    assert not draft.ready and [each.value for each in draft.mapping.having("effect_scale")] == ["?"]


def test_events_under_unknown_headings_can_be_mapped_mapped():
    draft = Draft.of(
        "Study,Group,N,Falls before,Falls after\n"
        "Ames,Control,100,40,38\nAmes,Exercise,102,41,25\nBell,Control,80,30,31\nBell,Exercise,82,31,20"
    )
    assert any("“One row is”" in reason for reason in draft.mapping.unconfirmed)
    draft = mapped(draft.with_layout("arm"), {"Falls before": "events", "Falls after": "events"})
    arms = draft.studies[0].control, draft.studies[0].treatment
    assert [(arm.n, arm.pre.events, arm.post.events) for arm in arms] == [(100, 40, 38), (102, 41, 25)]


@pytest.mark.parametrize("ratio", ["effect_ratio", "effect"])
@pytest.mark.parametrize("limit", ["ratio", "effect"])
def test_a_ratio_that_is_mapped_by_hand_cannot_be_imported_without_its_kind_and_design(ratio, limit):
    draft = Draft.of("Study,OR,CI.l,CI.u\nAmes,0.5,0.25,1.0\nBell,0.8,0.5,1.28")
    draft = mapped(draft, {"OR": ratio, "CI.l": f"{limit}_lower", "CI.u": f"{limit}_upper"})
    assert not draft.ready and [each.role for each in draft.mapping.columns[4:]] == ["effect_scale", "design"]
    draft = draft.with_assignment(4, value="odds_ratio").with_assignment(5, value="rct")
    found = draft.studies[0].reported
    assert draft.ready and found.scale == "odds_ratio"
    assert (found.effect, found.effect_se) == approx((math.log(0.5), math.log(2) / 1.959964))


def test_a_program_is_asked_about_a_ratio_that_is_a_rows_only_result(tmp_path):
    heading = "study,design,events_post_treatment,n_treatment,events_post_control,n_control,OR (95% CI)\n"
    both, alone = "A,rct,4,50,9,50,0.4 (0.11 to 1.38)\n", "B,rct,,,,,0.62 (0.41 to 0.94)\n"
    (file := tmp_path / "events.csv").write_text(heading + both + alone)
    with pytest.raises(DataError) as raised:
        read_table(file)
    assert ("unconfirmed", "OR (95% CI)") in [(each.code, each.column) for each in raised.value.problems]
    for text in (heading + both, heading.replace("CI)", "CI) (covariate)") + both + alone):
        file.write_text(text)
        assert read_table(file)["events_post_control"][0] == 9
