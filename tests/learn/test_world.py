from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import ks_2samp

from metadid_core import simulate_meta_did
from metadid_core.importing import to_frame
from metadid_core.model import simulation
from metadid_core.studies import DESIGNS, check
from pages.learn.lessons.world import (
    BASELINE,
    IMBALANCE_SPREAD,
    SD,
    TREND_SPREAD,
    Simulation,
    simulate_studies,
)

WORLD = Simulation(effect=-0.2, trend=0.1, imbalance=0.15, heterogeneity=0.1, size=6, rho=0.7)
MIXED = replace(WORLD, did=3, did_change=3, rct=3, pp=3)


def table(world):
    return to_frame(simulate_studies(world).data)


def simulated_people(count):
    return simulate_meta_did(
        count,
        WORLD.size,
        WORLD.size,
        true_effect=BASELINE * WORLD.effect,
        sigma_effect=BASELINE * WORLD.heterogeneity,
        true_trend=BASELINE * WORLD.trend,
        sigma_trend=BASELINE * TREND_SPREAD,
        true_imbalance=BASELINE * WORLD.imbalance,
        sigma_imbalance=BASELINE * IMBALANCE_SPREAD,
        baseline_mean=BASELINE,
        within_sd=SD,
        rho=WORLD.rho,
        seed=1,
    )


@pytest.mark.parametrize("design", DESIGNS)
def test_summaries_are_distributed_as_those_of_simulated_people(design):
    ours, theirs = (
        table(replace(WORLD, **{design: 1500})),
        simulation.as_summary(simulated_people(1500), design),
    )
    columns = [name for name in theirs if name.startswith(("mean_", "sd_"))]
    assert len(columns) >= 4
    for name in columns:
        assert ks_2samp(ours[name], theirs[name]).pvalue > 0.001, name
    assert np.allclose(ours[columns].corr(), theirs[columns].corr(), atol=0.12)


def test_the_table_is_sound_and_says_that_it_is_simulated():
    checked = check(simulate_studies(MIXED).data)
    assert not checked.problems
    assert [study.design for study in checked.studies] == [d for d in DESIGNS for _ in range(3)]
    assert all(map(simulation.is_simulated, checked.ids))
    assert "true effect of −20%" in checked.notes[0].text


def test_a_further_study_leaves_the_others_as_they_were():
    before, after = (table(world).drop(columns="study_id") for world in (MIXED, replace(MIXED, did=4)))
    assert before.equals(after.drop(index=3).reset_index(drop=True))


def test_the_truth_shifts_the_means_and_the_size_scales_their_errors():
    world = Simulation(did=5, size=10)
    small, large, treated = table(world), table(replace(world, size=40)), table(replace(world, effect=0.1))
    errors = [one["mean_pre_control"] - BASELINE for one in (small, large)]
    assert np.allclose(errors[0], 2 * errors[1], atol=0.02)
    assert np.allclose(treated["mean_post_treatment"] - small["mean_post_treatment"], 10, atol=0.02)


def test_further_measures_add_correlated_rows_and_leave_the_first_as_it_was():
    world = replace(WORLD, did=2000, size=40)
    one, three = table(world), table(replace(world, measures=3))
    assert three["study_id"][::3].tolist() == three["study_id"][2::3].tolist() == one["study_id"].tolist()
    means = three["mean_post_treatment"].to_numpy(float).reshape(-1, 3)
    assert means[:, 0].tolist() == one["mean_post_treatment"].astype(float).tolist()
    assert np.corrcoef(means.T)[np.triu_indices(3, 1)] == pytest.approx(0.6, abs=0.04)
    assert means.std(axis=0) == pytest.approx(means[:, 0].std(), rel=0.05)


def test_uncontrolled_studies_that_run_longer_drift_further():
    frame = table(replace(WORLD, did=500, pp=500, size=200, longer=4, heterogeneity=0))
    weeks = np.log2(frame["follow_up"].astype(float)).groupby(frame["design"]).mean()
    change = frame["mean_post_treatment"].astype(float) - frame["mean_pre_treatment"].astype(float)
    assert weeks["pp"] - weeks["did"] == pytest.approx(2, abs=0.1)
    assert change.groupby(frame["design"]).mean().tolist() == pytest.approx([-10, 0], abs=0.5)
