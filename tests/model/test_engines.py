"""The engines against each other, in awkward corners, and when they cannot converge."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.stats import qmc

from metadid_core import FitError, cauchy, gamma, lkj, lognormal, normal, set_priors
from metadid_core.engines import live as live_engine
from metadid_core.engines import psis
from metadid_core.engines import stan as stan_engine
from metadid_core.engines.conditional import LeastSquares, evaluate
from tests.model.test_densities import everything
from tests.tables import (
    FULL_TRUST,
    assert_agrees,
    assert_same_posterior,
    borrowing,
    literature,
    live,
    median_and_width,
    reference,
)

COMBINATIONS = {
    "smd": {"scale": "smd", "covariates": ["dose", "setting"], "center_covariates": False},
    "bivariate": {"scale": "absolute", "pp_likelihood": "bivariate", "correlated_effects": True},
    "robust": {
        "scale": "absolute",
        "robust_heterogeneity": True,
        "design_effects": True,
        "covariates": ["dose"],
    },
    "shifted": {
        "pp_trend_shift": -0.1,
        "correlated_effects": True,
        "multiplicative_covariates": ["setting"],
        "priors": set_priors(lkj_eta=lkj(6), multiplier=lognormal(0, 0.3), time_trend_sd=normal(0, 0.05)),
    },
}


@pytest.mark.parametrize("name", COMBINATIONS)
def test_engines_agree_on_combined_options(name, stan):
    table = reference()
    assert_same_posterior(
        *(borrowing(table, engine=e, iter_sampling=1500, **COMBINATIONS[name]) for e in ("live", "stan"))
    )


def test_engines_agree_with_directions_randomisation_and_missing_correlations(stan):
    table = everything(reference())
    assert_same_posterior(*(borrowing(table, engine=e, iter_sampling=1500) for e in ("live", "stan")))


@pytest.mark.parametrize("counts", [(1, 0, 0, 0), (2, 0, 0, 0), (1, 0, 0, 1), (1, 0, 1, 1), (0, 1, 0, 0)])
def test_one_two_and_three_studies(counts, stan):
    table, scale = literature(counts), "relative" if counts[0] else "absolute"
    fit, reference_fit = live(table, scale=scale), borrowing(table, scale=scale, iter_sampling=4000)
    assert_agrees("treatment_effect_mean", fit.draws(), *median_and_width(reference_fit.draws()))
    assert any("fewer than five" in note for note in fit.notes)


def test_studies_with_no_heterogeneity_at_all(engine):
    one = literature((1, 0, 1, 1))
    table = pd.concat([one] * 6, ignore_index=True).assign(study_id=list("abcdefghijklmnopqr"))
    table["n_control"] += np.arange(len(table))  # or they would be taken to share a control group
    fit = borrowing(table, engine=engine)
    assert fit.estimate().lower < -0.2 + 0.05 and fit.estimate().upper > -0.2 - 0.05
    assert np.quantile(fit.draws("treatment_effect_sd"), 0.05) < 0.01


def test_without_did_studies_the_prior_sets_the_answer(engine):
    priors = set_priors(time_trend_mean=normal(-0.1, 0.2))
    fit = borrowing(literature((0, 0, 0, 12)), engine=engine, allow_no_did=True, priors=priors)
    assert fit.draws().std() == pytest.approx(0.2, rel=0.1)
    assert fit.estimate().value == pytest.approx(-0.2, abs=0.05)


def test_prior_families_are_honoured(engine):
    """With one study the data say nothing about a spread, so its posterior is its prior."""
    one = literature((1, 0, 0, 0))
    priors = set_priors(treatment_effect_sd=normal(0, 0.1), time_trend_sd=cauchy(0.01), nu=gamma(5, 0.5))
    fit = borrowing(one, engine=engine, priors=priors, robust_heterogeneity=True, iter_sampling=2000)
    p = [0.25, 0.5, 0.9]
    assert np.quantile(fit.draws("treatment_effect_sd"), p) == pytest.approx(
        stats.halfnorm.ppf(p, 0, 0.1), rel=0.12
    )
    assert np.quantile(fit.draws("time_trend_sd"), p) == pytest.approx(
        stats.halfcauchy.ppf(p, 0, 0.01), rel=0.15
    )
    assert np.quantile(fit.draws("nu"), p) == pytest.approx(stats.gamma.ppf(p, 5, 0, 2), rel=0.08)


def test_a_seed_fixes_the_result(engine):
    first, again, other = (
        borrowing(literature((3, 0, 0, 2)), engine=engine, seed=seed) for seed in (5, 5, 6)
    )
    assert first.to_dict() == again.to_dict()
    assert first.to_dict() != other.to_dict()


def test_short_chains_are_run_again_for_longer(stan):
    fit = borrowing(reference(), scale="absolute", iter_sampling=100)
    assert fit.posterior.diagnostics.attempts > 1
    assert fit.posterior.diagnostics.rhat <= stan_engine.MAX_RHAT


def test_stan_gives_no_result_from_chains_that_stay_too_short(stan):
    with pytest.raises(FitError, match="effective sample size"):
        borrowing(reference(), scale="absolute", chains=1, iter_sampling=20)


def test_the_live_engine_tries_again_and_then_gives_up(monkeypatch):
    model = live(reference()).model
    monkeypatch.setattr(live_engine, "FIRST_POINTS", 256)
    retried = live_engine.sample_posterior(model)
    assert retried.diagnostics.attempts > 1
    assert_agrees(
        "pooled", retried.draws["treatment_effect_mean"], *median_and_width(live(reference()).draws())
    )
    monkeypatch.setattr(live_engine, "MAX_POINTS", 256)
    with pytest.raises(FitError, match="did not converge"):
        live_engine.sample_posterior(model)


@pytest.mark.parametrize(
    ("counts", "shift"), [((25, 10, 25, 25), -0.25), ((25, 10, 25, 25), 0.25), ((3, 0, 1, 8), -0.3)]
)
def test_conflicting_designs_against_brute_force(counts, shift):
    """Either a wide spread of effects or one of trends explains the conflict, so the posterior has two peaks."""
    fit = live(literature(counts), scale="absolute", pp_trend_shift=shift, **FULL_TRUST)
    uniform = qmc.Sobol(6, rng=1).random(2**20).T
    low, high = np.array([[-2.5, -2.5, -3, -9, -4, -3.5], [2.5, 2.5, 3, 9, 4, 3.5]])[:, :, None]
    if sum(counts) > 50:
        low[:2], high[:2], low[2], high[2] = -0.5, 1.3, -3, 0.3
    draws, density = evaluate(LeastSquares(fit.model), low + (high - low) * uniform)
    weights = psis.normalised(density)
    assert psis.effective_size(weights) > 100
    for name in ("treatment_effect_mean", "treatment_effect_sd", "time_trend_sd"):
        q05, q95 = np.quantile(draws[name], [0.05, 0.95], weights=weights, method="inverted_cdf")
        assert abs(fit.draws(name).mean() - weights @ draws[name]) < 0.08 * (q95 - q05), name


def test_stan_gives_no_result_from_chains_that_neglect_a_peak(stan, monkeypatch):
    table = reference("readme_mixed")
    monkeypatch.setattr(stan_engine, "ATTEMPTS", stan_engine.ATTEMPTS[:1])
    # A narrow prior removes the second peak, which gives chains that pass every other test.
    trapped = borrowing(
        table, pp_trend_shift=-0.33, priors=set_priors(time_trend_sd=normal(0, 0.015)), **FULL_TRUST
    )
    data = stan_engine.stan_data(trapped.model)
    monkeypatch.setattr(stan_engine, "stan_data", lambda _: data)
    with pytest.raises(FitError, match=r"\(a peak was neglected\). The studies conflict"):
        borrowing(table, pp_trend_shift=-0.33, **FULL_TRUST)


@pytest.mark.parametrize(("scale", "centre"), [("relative", 1), ("smd", 4)])
def test_a_prior_far_from_the_data_is_explained_by_a_correlation(scale, centre):
    """Every effect is far below the mean. It costs least to put every trend as far above its mean, with r near −1."""
    fit = live(reference("readme_mixed"), scale=scale, priors={"treatment_effect_mean": normal(centre, 0.05)})
    assert fit.estimate().value == pytest.approx(centre, abs=0.15)
    assert np.median(fit.draws("effect_trend_correlation")) < -0.99


def test_a_prior_that_puts_the_mean_divisor_below_zero_is_fitted():
    fit = live(reference("readme_mixed"), priors={"treatment_effect_mean": normal(0.9, 0.01)})
    assert fit.estimate().value == pytest.approx(0.9, abs=0.01)
    assert fit.estimate("time_trend_mean").value < -1


def test_a_later_round_with_unreliable_weights_does_not_lose_the_fit(monkeypatch):
    usual, smoothed, shapes = live(reference()), live_engine.pareto_smoothed, iter([0.3])
    monkeypatch.setattr(live_engine, "MAX_POINTS", 6000)
    monkeypatch.setattr(live_engine, "FIRST_POINTS", 2048)
    monkeypatch.setattr(live_engine, "pareto_smoothed", lambda logs: (smoothed(logs)[0], next(shapes, 0.9)))
    posterior = live_engine.sample_posterior(usual.model, target_error=1e-9)
    assert (posterior.diagnostics.attempts, posterior.diagnostics.pareto_k) == (1, 0.3)
    assert posterior.pooled.mean == pytest.approx(usual.posterior.pooled.mean, abs=0.001)


def test_smoothed_weights_point_the_right_way():
    x = np.random.default_rng(1).standard_normal(4000)
    weights, k = psis.pareto_smoothed(0.5 * x)  # the log ratio of Normal(0.5, 1) to Normal(0, 1)
    assert weights @ x == pytest.approx(0.5, abs=0.06)
    assert k < 0.5
    assert psis.pareto_smoothed(3 * x**2)[1] > 0.7


def with_gross_outliers():
    """Twenty simulated trials of a mean difference, three of which have a final mean that is 100 times too large."""
    table = literature((20, 0, 0, 0))
    table.loc[:2, "mean_post_treatment"] *= 100
    return table


def test_a_student_t_sets_gross_outliers_aside():
    table = with_gross_outliers()
    robust = live(table, scale="absolute", robust_heterogeneity=True).estimate()
    clean = live(table[3:], scale="absolute").estimate()
    assert abs(robust.value - clean.value) < 0.25 * (clean.upper - clean.lower)


def test_a_point_has_the_same_density_whatever_is_evaluated_with_it():
    """Points need different numbers of Student-t steps, and weights are valid only if each point decides its own."""
    squares = LeastSquares(live(with_gross_outliers(), scale="absolute", robust_heterogeneity=True).model)
    size = len(squares.model.hyperparameters) + len(squares.model.coefficients)
    points = 1.5 * np.random.default_rng(1).standard_normal((size, 40))
    alone = [evaluate(squares, point[:, None])[1].item() for point in points.T]
    assert evaluate(squares, points)[1] == pytest.approx(alone, rel=1e-7)
