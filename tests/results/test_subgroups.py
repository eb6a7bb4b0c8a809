from dataclasses import astuple

import numpy as np
import pytest

from metadid_core import normal, read_table
from metadid_core.results import per_study, subgroup_effects, subgroups
from metadid_core.results.sensitivity.subsets import columns, subsets
from tests.tables import literature, live

# metafor 4.8, by REML with one τ.
METAFOR = {
    "cau": (-2.397, -3.046, -1.747),
    "other ctr": (-2.309, -3.396, -1.221),
    "wl": (-4.419, -5.157, -3.681),
}


@pytest.fixture(scope="module")
def table():
    table = literature((8, 0, 0, 8))
    return table.assign(
        setting=np.where(table["design"] == "pp", "home", "clinic"),
        region=["north", "south"] * 8,
        year=np.arange(2000, 2016),
        funder=["state", None, "firm", "state"] * 4,
    )


@pytest.fixture(scope="module")
def depression(shared):
    table = read_table(shared / "real" / "metapsy_depression_phq9.csv")
    return table[table["design"] == "did"]


def test_given_the_same_estimates_subgroups_are_those_of_metafor(depression):
    effects, errors = per_study.unadjusted_effects(live(depression, scale="absolute"))
    table = depression[["study_id", "design", "control_type"]].assign(effect=effects, effect_se=errors)
    found = subgroup_effects(live(table.assign(effect_scale="absolute"), scale="absolute"), "control_type")
    for group in found.groups:
        assert astuple(group.effect) == pytest.approx(METAFOR[group.name], abs=0.04)
    assert [d.name for d in found.differences] == [
        "other ctr minus cau",
        "wl minus cau",
        "wl minus other ctr",
    ]
    assert found.differences[1].effect.value == pytest.approx(-4.419 + 2.397, abs=0.02)


def test_with_all_four_cells_subgroups_lie_close_to_those_of_metafor(depression):
    """The model also learns from baselines and control arms' changes, which metafor never sees."""
    found = subgroup_effects(live(depression, scale="absolute"), "control_type")
    assert [group.name for group in found.groups] == list(METAFOR)
    for group in found.groups:
        _, lower, upper = expected = METAFOR[group.name]
        assert astuple(group.effect) == pytest.approx(expected, abs=(upper - lower) / 10)
    assert found.sentences()[-1] == "No subgroup needs a correction from other studies."


def test_a_column_gives_the_same_subgroups_whether_or_not_it_is_a_covariate(table):
    stated = live(table, covariates="region", trend_covariates="region")
    one, other = (subgroup_effects(fit, "region") for fit in (live(table), stated))
    assert one.table().equals(other.table())
    assert one.table().iloc[0].tolist()[3] == "Reference"


def test_each_subgroup_says_what_it_borrows_and_from_whom(table):
    clinic, home = subgroup_effects(live(table), "setting").groups
    assert (clinic.borrows, home.borrows) == ("", "every study takes the time trend from other subgroups")
    assert home.depends_on_others
    north, _ = subgroup_effects(live(table), "region").groups
    assert north.borrows.startswith("4 of 8 studies take the time trend") and not north.depends_on_others
    assert not subgroup_effects(live(table, time_trend="fixed_zero"), "setting").groups[1].borrows


def test_numbers_are_cut_in_two_and_blanks_are_a_category(table):
    fit = live(table, covariates=["year"])
    assert [g.name for g in subgroup_effects(fit, "year").groups] == ["below 2008", "2008 or more"]
    assert [g.count for g in subgroup_effects(fit, "year", 2003.0).groups] == ["3 studies", "13 studies"]
    assert [g.name for g in subgroup_effects(fit, "funder").groups] == ["firm", "state", "(blank)"]
    assert (
        subgroups.subgroup_rows(fit, "no such column") == {}
        and subgroup_effects(fit, "no such column") is None
    )


def test_designs_that_have_offsets_differ_by_them(table):
    fit = live(table, design_effects=True)
    (difference,) = subgroup_effects(fit, "design").differences
    assert astuple(difference.effect) == pytest.approx(astuple(fit.estimate("delta_pp")))


@pytest.mark.parametrize("setting", ["covariates", "multiplicative_covariates", "trend_covariates"])
def test_studies_can_be_filtered_by_a_covariate(table, setting):
    fit = live(table, **{setting: ["region"]})
    north, _ = subsets(fit, columns(fit)["region"], only=True).subsets
    alone = live(table[table["region"] == "north"]).estimate()
    assert astuple(north.effect) == pytest.approx(astuple(alone))
    assert north.changes[setting] == ()


def test_the_lowest_risk_of_bias_is_the_reference(table):
    fit = live(table.assign(rob=["high", "", "some concerns", "low"] * 4))
    assert list(subgroups.subgroup_rows(fit, "rob")) == ["low", "some concerns", "high", "(blank)"]


@pytest.mark.parametrize("settings", [{}, {"time_trend": "fixed_zero"}, {"scale": "smd"}])
def test_subgroups_with_control_arms_have_their_own_trends(table, settings):
    fit = live(table, **settings)
    assert subgroup_effects(fit, "region").own_trends and not subgroup_effects(fit, "setting").own_trends


@pytest.mark.parametrize("settings", [{"match_r": True}, {"trend_covariates": []}])
def test_they_share_one_trend_if_it_has_no_covariates_by_choice(table, settings):
    assert not subgroup_effects(live(table, **settings), "region").own_trends


def test_a_chosen_prior_is_mentioned(table):
    assert "Your prior" not in subgroup_effects(live(table), "region").model_sentence()
    narrow = live(table, priors={"treatment_effect_mean": normal(0, 0.04)})
    assert (
        "Your prior on the pooled effect applies to each subgroup"
        in subgroup_effects(narrow, "region").model_sentence()
    )
