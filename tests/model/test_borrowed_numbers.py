"""A number that is borrowed from a few studies must not rescale many."""

import numpy as np
import pandas as pd
import pytest

from metadid_core import meta_did, simulate_review
from metadid_core.model import normalisation
from metadid_core.results.sensitivity.overview import alternatives
from tests.problems import refused
from tests.tables import fault


def fitted(table, **settings):
    return meta_did(table, engine="live", **settings)


def effect(table, **settings):
    return fitted(table, **settings).estimate().value


@pytest.mark.parametrize(
    "name", ["smd_15_trials", "smd_15_trials_plus_pilot", "smd_15_trials_plus_did_pilot"]
)
def test_a_pilot_does_not_rescale_fifteen_trials(name):
    fit = fitted(fault(name), scale="smd")
    assert fit.estimate().value == pytest.approx(-0.49, abs=0.01)
    assert fit.units.name == "SDs"
    assert not any("Standardised" in option.label for option in alternatives(fit))


def test_a_chosen_standardiser_stands_and_names_the_studies_that_it_rests_on():
    table = fault("smd_15_trials_plus_pilot")
    fit = fitted(table, scale="smd", standardiser="baseline")
    assert fit.estimate().value == pytest.approx(-1.01, abs=0.02)
    (caution,) = (caveat for caveat in fit.caveats if "for standardising" in caveat)
    assert "15 studies" in caution and table["study_id"].iloc[-1] in caution


def trial(name, n=100, before=None, after=None, **cells):
    row = {"study_id": name, "randomised": "yes"}
    for group, change in (("control", -2), ("treatment", -6)):
        row[f"n_{group}"] = n
        if before:
            row |= {f"mean_pre_{group}": 50, f"sd_pre_{group}": before}
        if after:
            row |= {f"mean_post_{group}": 50 + change + len(name) / 100, f"sd_post_{group}": after}
        else:
            row |= {f"mean_change_{group}": change + len(name) / 100, f"sd_change_{group}": 6}
    return row | cells


def sds(rows, **settings):
    model = fitted(pd.DataFrame(rows), scale="smd", **settings).model
    df = [2 * row["n_control"] - 2 for row in rows]
    return model.contrasts.divisors * [normalisation.hedges_factor(each) for each in df]


def test_the_ratio_of_sds_is_weighted_by_degrees_of_freedom():
    rows = [trial("a", 101, 10, 12), trial("bb", 5, 10, 5), trial("ccc", 50, after=11)]
    ratio = np.exp((200 * np.log(1.2) + 8 * np.log(0.5)) / 208)
    assert sds(rows) == pytest.approx([10, 10, 11 / ratio])


def test_the_sd_after_serves_unless_more_than_half_report_one_before():
    assert sds([trial("a", 100, 10, 12), trial("bb", after=11)]) == pytest.approx([12, 11])


def test_a_change_score_takes_its_sd_from_the_nearest_source():
    rows = [
        trial("a", before=9, after=9, measure="BDI", rho=0.82),
        trial("bb", before=7, measure="BDI", rho=0.5),
        trial("ccc", measure="BDI", rho=0.875),
        trial("dddd", measure="bdi"),
        trial("eeeee", measure="HAM-D"),
    ]
    *own, of_measure, through_learned = sds(rows)
    assert own == pytest.approx([9, 7, 12])
    assert of_measure == pytest.approx(np.sqrt((81 + 49) / 2))
    learned = np.tanh(np.arctanh([0.82, 0.5, 0.875]).mean())
    assert through_learned == pytest.approx(6 / np.sqrt(2 * (1 - learned)))


def test_change_scores_alone_ask_for_the_correlation():
    table = fault("smd_change_scores")
    with refused("rho_needed", "assumed_rho=0.8"):
        fitted(table, scale="smd")
    assert effect(table, scale="smd", assumed_rho=0.8) == pytest.approx(-0.55, abs=0.015)
    assert effect(table, scale="smd", assumed_rho=0.5) == pytest.approx(-0.87, abs=0.015)
    assert effect(table, scale="smd", match_r=True) == pytest.approx(-0.87, abs=0.03)
    assert effect(table, scale="absolute") < 0


def test_up_to_a_fifth_of_the_studies_may_assume_it():
    rows = [trial("x" * i, after=10) for i in range(1, 5)]
    assert sds([*rows, trial("change")])[-1] == pytest.approx(6)
    with refused("rho_needed"):
        sds([*rows[1:], trial("change")])


def test_a_pilot_lends_neither_its_correlation_nor_its_sd():
    rows = [trial("x" * i, measure="BDI") for i in range(1, 16)]
    pilot = trial("the pilot of eight", 4, 3, 3, measure="BDI", rho=0.1)
    with refused("rho_needed"):
        sds([*rows, pilot])
    assert sds([*rows, pilot], assumed_rho=0.82)[:-1] == pytest.approx(10)


def test_a_baseline_is_not_lent_to_another_measure():
    with refused("no_baseline", "BDI-II", "scale='smd'", column="mean_pre_control") as error:
        fitted(fault("baseline_lent_across_measures"))
    assert {problem.study for problem in error.value.problems} == {f"BDI {i}" for i in range(1, 8)}


def test_a_baseline_is_lent_within_its_measure():
    fit = fitted(fault("baseline_lent_though_same_measure_has_one"))
    assert fit.estimate().value == pytest.approx(-0.20, abs=0.01)
    assert any("of BDI-II, 30, for: BDI 2" in note for note in fit.notes)


@pytest.mark.parametrize("scale", ["absolute", "smd"])
@pytest.mark.parametrize("seed", range(24))
def test_one_small_study_barely_moves_fifteen_randomised_trials(seed, scale):
    """Most of the trials have one design. The pilot has any, and SDs as erratic as those of eight people are."""
    rng = np.random.default_rng(seed)
    designs = rng.permutation(["did", "rct", "did_change"]).tolist()
    others = int(rng.integers(0, 5))
    trials = simulate_review({designs[0]: 15 - others, designs[1]: others}, (60, 150), seed=seed)
    pilot = simulate_review({str(rng.choice([*designs, "pp"])): 1}, 4, seed=seed + 100).assign(
        study_id="Pilot"
    )
    before = pilot.columns.str.startswith("sd_pre")
    pilot.loc[:, before] *= rng.choice([0.5, 2])
    settings = {"scale": scale, "assumed_rho": 0.5, "allow_no_did": True}
    alone, joined = (fitted(table, **settings).estimate() for table in (trials, pd.concat([trials, pilot])))
    assert joined.value == pytest.approx(alone.value, abs=0.15 * (alone.upper - alone.lower))


@pytest.mark.parametrize(("scale", "own"), [("smd", [5, 20]), ("relative", [30, 70])])
@pytest.mark.parametrize("measure", ["", "BDI"])
def test_a_change_score_takes_the_baseline_that_its_study_gives_on_another_row(scale, own, measure):
    rows = []
    for name, sd, mean in (("a", 5, 30), ("bb", 20, 70)):
        first = trial(name, 10**5, sd, sd, follow_up=12, mean_pre_control=mean, mean_pre_treatment=mean)
        rows += [first, trial(name, 10**5, follow_up=24)]
    model = fitted(pd.DataFrame(rows).assign(measure=measure), scale=scale).model
    assert model.contrasts.divisors == pytest.approx(np.repeat(own, 2), rel=1e-4)
