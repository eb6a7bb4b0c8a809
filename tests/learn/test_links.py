from urllib.parse import parse_qsl, urlencode

import pytest
from hypothesis import given
from hypothesis import strategies as st

from metadid_core import cauchy, normal
from metadid_core.model import Settings
from metadid_core.review import edits
from metadid_core.studies import check
from pages.learn.lesson_tabs import lesson_query
from pages.learn.lessons import LESSONS
from pages.learn.lessons.guided_lessons import Hormone, Simulator, TwoByTwo, Weights
from pages.shared.examples import EXAMPLES, example_query
from pages.shell.navigation import DamagedLink, is_link, read_link

EXAMPLE = EXAMPLES["covariates"].analysis
CHECKED = check(EXAMPLE.data)
CHANGED = EXAMPLE.with_settings(
    scale="absolute",
    robust_heterogeneity=True,
    assumed_rho=0.25,
    benefit=None,
    covariates=CHECKED.extra_columns[:1],
    exclude=CHECKED.ids[1:3],
    priors={"treatment_effect_mean": normal(0.1, 0.2), "time_trend_sd": cauchy(0.3)},
)


def opened(query):
    return read_link(dict(parse_qsl(urlencode(query))))


@pytest.mark.parametrize(
    "controls",
    [
        *(kind() for kind in LESSONS.values()),
        Simulator(effect=-3, did=0, size=200, sample=7, repeats=100),
        TwoByTwo(control_pre=False),
        Hormone(hours=0.5),
        Weights(rho=0.85),
    ],
)
def test_a_lesson_comes_back(controls):
    assert opened(lesson_query(controls)) == controls


@pytest.mark.parametrize("analysis", [CHANGED, *(example.analysis for example in EXAMPLES.values())])
def test_an_example_comes_back(analysis):
    assert opened(example_query(analysis)) == analysis


def test_a_link_holds_no_name_or_typed_text():
    link = urlencode(example_query(CHANGED.with_settings(outcome="secret", unit="secret")))
    assert "secret" not in link
    assert not any(name in link for name in CHECKED.ids)


def test_an_edited_example_is_the_users_own():
    assert example_query(EXAMPLE.with_data(edits.edit(EXAMPLE.data, {(0, "study_id"): "Mine"}).data)) is None


def test_a_link_cut_anywhere_after_its_first_name_is_damaged():
    link = urlencode(example_query(CHANGED, "notes"))
    for end in range(link.index("="), len(link)):
        query = dict(parse_qsl(link[:end], keep_blank_values=True))
        assert is_link(query)
        with pytest.raises(DamagedLink):
            read_link(query)


@pytest.mark.parametrize(
    "link",
    [
        "lesson=WORDS",
        "example=WORDS",
        "lesson=trend&hours=7",
        "lesson=trend&hours=NaN",
        "lesson=simulator&did=100000",
        "lesson=simulator&sample=0",
        "lesson=trend&example=mixed",
        "example=mixed&intervl=WORDS",
        "example=mixed&outcome=WORDS",
        "example=mixed&covariates=WORDS",
        "example=mixed&exclude=[0]",
        "example=mixed&exclude=3",
        "example=mixed&priors={",
        "example=mixed&hours=1",
        "example=mixed&priors=" + "[" * 5000,
    ],
    ids=lambda link: link[:40],
)
def test_a_damaged_link_is_refused_without_quoting_it(link):
    with pytest.raises(DamagedLink) as refusal:
        read_link(dict(parse_qsl(link)))
    assert "WORDS" not in str(refusal.value)


@pytest.mark.parametrize(
    "name",
    ["utm_source", "fbclid", "gclid", "msclkid", "mc_eid", "_hsenc", "ref", "si", "id", "source", "self"],
)
def test_other_peoples_parameters_are_no_link_and_damage_none(name):
    added = {name: "IwAR-0{x"}
    assert not is_link(added)
    assert opened(example_query(CHANGED, "notes") | added) == CHANGED
    assert opened(added | lesson_query(Weights(rho=0.85))) == Weights(rho=0.85)


@given(
    st.sampled_from(list(Settings.model_fields)),
    st.text() | st.sampled_from(["null", "true", "1e999", "[]", "[[]]", "{}", "[null]", '""', "-1"]),
)
def test_any_value_gives_the_example_or_a_refusal(name, text):
    try:
        found = read_link({name: text, "example": "covariates"})
    except DamagedLink:
        return
    assert (found.data, found.settings.outcome) == (EXAMPLE.data, "")
