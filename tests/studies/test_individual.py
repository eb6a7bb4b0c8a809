import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from metadid_core import read_table
from metadid_core.importing import load_files, to_dataset, to_frame
from metadid_core.importing.people import QUANTILES
from metadid_core.studies import DataError, check
from tests.problems import refused
from tests.studies.samples import CLEAN, checked, dataset, places, quick, refusal, said, same, studies


def people(count=12):
    """One row a person. Both arms number their people from 0."""
    pre, noise = np.random.default_rng(1).normal(50, 10, (2, 2 * count)).round(3)
    return pd.DataFrame(
        {
            "study_id": "A",
            "subject_id": [*range(count)] * 2,
            "group": np.repeat(["control", "treatment"], count),
            "pre": pre,
            "post": (0.6 * pre + 0.3 * noise).round(3),
        }
    )


def observations(wide):
    return wide.melt([name for name in wide if name not in ("pre", "post")], var_name="time")


def reduced(frame):
    return check(to_dataset(individual_data=frame))


def test_an_arm_is_its_size_means_sds_and_correlation():
    wide = people()
    (study,) = reduced(observations(wide).sample(frac=1, random_state=1)).studies
    arm, rows = study.treatment, wide[wide["group"] == "treatment"]
    assert (study.design, study.individual, arm.n) == ("did", True, 12)
    assert [arm.pre.mean, arm.pre.sd, arm.post.mean, arm.post.sd, arm.rho] == pytest.approx(
        [
            rows["pre"].mean(),
            rows["pre"].std(),
            rows["post"].mean(),
            rows["post"].std(),
            rows["pre"].corr(rows["post"]),
        ]
    )


@pytest.mark.parametrize(
    "saved",
    [
        people().to_csv(index=False),
        observations(people()).to_csv(index=False, sep=";", decimal=","),
        observations(people())
        .replace({"control": 0, "treatment": 1, "pre": "Baseline", "post": "Follow-up"})
        .to_csv(index=False),
        people().set_axis(["Trial", "ID", "Arm", "Before", "After"], axis=1).to_csv(index=False),
    ],
    ids=["a row a person", "decimal commas", "codes and everyday words", "everyday headings"],
)
def test_other_forms_give_the_same_study(saved, tmp_path):
    expected = reduced(observations(people())).studies
    (file := tmp_path / "people.csv").write_text(saved)
    assert same(check(load_files([file])).studies, expected)
    assert same(reduced(read_table(file)).studies, expected)


def test_people_without_both_values_are_left_out_and_counted():
    long = observations(people()).drop(0)
    long.loc[1, "value"] = np.nan
    result = reduced(long)
    assert result.studies[0].control.n == 10
    assert "2 people were left out" in said(result)


def test_post_only_data_need_no_subject_ids():
    (study,) = reduced(observations(people()).query("time == 'post'").drop(columns="subject_id")).studies
    assert (study.design, study.control.n) == ("rct", 12)


def test_values_that_the_stated_design_leaves_unused_are_noted():
    result = reduced(observations(people()).assign(design="pp"))
    assert result.studies[0].design == "pp"
    assert "control post, control pre" in said(result)


def test_covariates_are_the_columns_that_are_constant_within_a_study():
    result = reduced(observations(people().assign(dose=1.125, setting="home", age=range(24))))
    assert result.studies[0].extras == {"dose": 1.125, "setting": "home"}
    assert "set aside: age" in said(result)


def test_samples_are_thinned_evenly():
    wide = people(5_000)
    sample = to_dataset(individual_data=wide).samples[0]
    assert (sample.group, sample.time, len(sample.quantiles)) == ("control", "pre", QUANTILES)
    assert np.median(sample.quantiles) == pytest.approx(wide["pre"][:5_000].median(), abs=0.05)


def test_all_doubts_are_reported_together():
    text = (
        "study_id,subject_id,group,time,value\nA,1,drug,pre,1.5\nA,2,control,week 4,2\nA,3,control,post,high"
    )
    message = refusal(text)
    assert all(part in message for part in ("which are controls", "Row 4 has “high”"))


@pytest.mark.parametrize(
    ("frame", "code", "column"),
    [
        (pd.concat([observations(people())] * 2), "repeated_person", None),
        (pd.concat([people()] * 2), "repeated_person", None),
        (observations(people()).drop(columns="subject_id"), "no_pairs", None),
        (observations(people()).drop(columns="group"), "unconfirmed", None),
        (observations(people()).replace({"control": 1, "treatment": 2}), "unconfirmed", "group"),
        (observations(people()).assign(design=["did", "pp"] * 24), "differs_within_study", "design"),
        (people().head(0), "no_rows", None),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_reduced(frame, code, column):
    with refused(code, column=column):
        reduced(frame)


def test_a_value_in_doubt_is_not_guessed():
    assert "could mean" in refusal('study_id,group,pre,post\nA,treatment,"1,250",900\nA,treatment,800,950')


def test_summaries_and_individuals_go_together_but_no_study_may_be_in_both():
    summaries = to_frame(dataset(CLEAN))
    both = check(to_dataset(summaries, people()))
    assert [study.individual for study in both.studies] == [False] * 10 + [True]
    assert same(both.studies[:10], studies(CLEAN))
    assert places(check(to_dataset(summaries, people().assign(study_id="S01")))) == [
        ("S01", "study_id"),
        ("S01 (row 11)", "study_id"),
    ]


WORDS = st.sampled_from(
    ["A", "B", "", "1", "0", "control", "treatment", "pre", "post", "2.5", "1,250", "NA", "1e99", "pp"]
)


@quick
@given(
    st.lists(
        st.tuples(
            st.sampled_from("AB"),
            WORDS,
            WORDS,
            st.sampled_from(["control", "treatment", "1"]),
            st.sampled_from(["pre", "post"]),
            WORDS,
        ),
        max_size=8,
    )
)
def test_any_rows_give_studies_or_problems(rows):
    text = "\n".join(["study_id;design;subject_id;group;time;value", *map(";".join, rows)])
    try:
        result = checked(text)
    except DataError as error:
        result = error
    assert result.problems or len(result.studies) == len({row[0] for row in rows})
