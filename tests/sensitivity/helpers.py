import pytest

from metadid_core import simulate_meta_did
from metadid_core.model import simulation
from metadid_core.results import live_fit


def reworded(fit, **settings):
    return live_fit(fit.analysis.with_settings(**settings))


def literature(did, rct, pp, seed=1, **truth):
    """Simulated with a baseline of 1, so that effects and trends are shares of it."""
    defaults = {"true_effect": -0.2, "sigma_effect": 0.04, "true_trend": -0.05, "sigma_trend": 0.02}
    people = simulate_meta_did(
        did + rct + pp, 60, 60, baseline_mean=1, within_sd=0.2, seed=seed, **defaults | truth
    )
    return simulation.as_literature(people, {"did": did, "rct": rct, "pp": pp})


def assert_same(estimate, direct, name="treatment_effect_mean"):
    """Within three Monte Carlo errors of a difference between two fits of 1,000 effective draws.

    Those are 0.056 posterior SDs for a median and 0.12 for the end of a 95% interval.
    """
    expected, sd = direct.estimate(name), direct.draws(name).std()
    assert estimate.value == pytest.approx(expected.value, abs=0.17 * sd)
    assert estimate.lower == pytest.approx(expected.lower, abs=0.36 * sd)
    assert estimate.upper == pytest.approx(expected.upper, abs=0.36 * sd)
