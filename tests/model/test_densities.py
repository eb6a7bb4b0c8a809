"""The likelihood, three ways: NumPy, Stan, and plain SciPy from the cell means."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, linalg, stats

from metadid_core import normal, set_priors
from metadid_core.engines.conditional import Conditional, LeastSquares
from metadid_core.engines.stan import NutsSettings, named_draws, sample, stan_data
from metadid_core.model import GAP, correlations, likelihood, posterior_predictive, random_effects
from tests.tables import literature, live, reference


def everything(table):
    """With mixed directions, some randomised studies and some missing correlations."""
    rows = np.arange(len(table))
    return table.assign(
        direction=np.where(rows % 2, "higher", "lower"),
        randomised=np.where(rows % 5 == 0, "yes", "no"),
        rho=table["rho"].where(rows % 3 > 0),
    )


def stan_draws(model, program, count=5):
    """Some draws, and Stan's log density of each without the Jacobian of its coordinates."""
    import cmdstanpy

    data = stan_data(model)
    output = sample(
        data, NutsSettings(chains=1, iter_warmup=50, iter_sampling=4 * count, seed=1, adapt_delta=0.8)
    )
    draws = {name: values[0, ::4] for name, values in named_draws(model, output).items()}
    points = ({"standard": point} for point in output["standard"][0, ::4])
    stan = cmdstanpy.CmdStanModel(exe_file=program)
    densities = [stan.log_prob(point, data, jacobian=False, sig_figs=14)["lp__"].item() for point in points]
    return draws, np.array(densities)


def log_prior(priors, draws):
    total = sum(prior.log_density(draws[name]) for name, prior in priors.items() if name != GAP)
    if GAP in priors:
        effect, trend, r = (
            draws.get(name, 0) for name in (*random_effects.SPREADS[:2], "effect_trend_correlation")
        )
        change_sd = np.sqrt(effect**2 + trend**2 + 2 * r * effect * trend)
        total += stats.norm.logpdf(draws[GAP], 0, priors[GAP].sd * change_sd)
    return total


def log_coefficient_prior(model, draws):
    """The slopes' default is a multivariate normal, whose precision is proportional to the covariates' covariance."""
    slopes = list(model.regression.slopes) if model.has_g_prior else []
    total = log_prior(
        {name: prior for name, prior in model.coefficients.items() if name not in slopes}, draws
    )
    if slopes:
        x = model.regression.design[:, [name in slopes for name in model.regression.coefficients]]
        precision = np.atleast_2d(np.cov(x.T, aweights=model.grouping.weights, ddof=0))
        covariance = np.linalg.inv(precision) * model.coefficients["treatment_effect_mean"].sd ** 2
        total += stats.multivariate_normal(cov=covariance).logpdf(
            np.transpose([draws[name] for name in slopes])
        )
    return total


def several_rows(table):
    """Each study again on another measure, and some with another arm or a later follow-up."""
    first = everything(table).assign(arm="a", measure="a", follow_up=8)
    other = first.assign(mean_post_treatment=first["mean_post_treatment"] * 1.05)
    return pd.concat(
        [
            first,
            other.assign(measure="b", direction="lower"),
            other[::2].assign(arm="b"),
            other[::3].assign(follow_up=20),
        ]
    )


@pytest.mark.parametrize(
    "prepare", [lambda table: table, everything, several_rows], ids=["plain", "everything", "rows"]
)
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"match_r": True, "pp_likelihood": "bivariate"},
        {"time_trend": "fixed_zero", "baseline_imbalance": "fixed_zero", "hierarchical_rho": False},
        {"robust_heterogeneity": True, "design_effects": True, "covariates": ["dose", "setting"]},
        {"trend_covariates": ["dose"], "multiplicative_covariates": ["setting"], "pp_trend_shift": 0.05},
        {"correlated_effects": True, "robust_heterogeneity": True},
        {"covariates": ["dose", "setting"], "priors": set_priors(treatment_effect_mean=normal(0, 0.1))},
        {"scale": "absolute", "pp_likelihood": "bivariate", "correlated_effects": False},
        {
            "scale": "smd",
            "priors": set_priors(treatment_effect_sd=normal(0.3, 0.1), time_trend_mean=normal(-1, 1)),
        },
    ],
    ids=lambda settings: "-".join(settings) or "default",
)
@pytest.mark.essential
def test_stan_and_numpy_have_one_log_density(settings, prepare, stan):
    model = live(prepare(reference()), measures_share_unit=True, **settings).model
    draws, by_stan = stan_draws(model, stan)
    by_stan -= log_prior(model.hyperparameters, draws)
    by_study = likelihood.block_log_likelihood(model, draws).sum(axis=0) + log_coefficient_prior(model, draws)
    coefficients = np.array([draws[name] for name in model.coefficients])
    assert np.ptp(by_stan) > 1
    assert np.ptp(by_stan - by_study) < 1e-6
    assert np.ptp(by_stan - Conditional(LeastSquares(model), draws).log_density(coefficients)) < 1e-6


def from_cell_means(table, p):
    """Each study's cell means as one multivariate normal, with a flat prior on its level integrated out."""
    effects = np.array([[0, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 1]])  # c0, c1, t0, t1 on θ, β, γ
    mean = [p["treatment_effect_mean"], p["time_trend_mean"], p["baseline_difference_mean"]]
    sds = np.array([p["treatment_effect_sd"], p["time_trend_sd"], p["baseline_difference_sd"]])
    between = np.diag(sds**2)
    between[0, 1] = between[1, 0] = p.get("effect_trend_correlation", 0) * sds[0] * sds[1]
    total = 0
    for _, row in table.iterrows():
        arms = ("control", "treatment")
        if row.design == "did_change":
            loads = effects[[1, 3]] - effects[[0, 2]]
            errors = np.diag([row[f"sd_change_{arm}"] ** 2 / row[f"n_{arm}"] for arm in arms])
            changes = [row[f"mean_change_{arm}"] for arm in arms]
            total += stats.multivariate_normal.logpdf(
                changes, loads @ mean, loads @ between @ loads.T + errors
            )
            continue
        cells = [(time, arm) for arm in arms for time in ("pre", "post")]
        y = np.array([row[f"mean_{time}_{arm}"] for time, arm in cells])
        se = np.array([row[f"sd_{time}_{arm}"] / row[f"n_{arm}"] ** 0.5 for time, arm in cells])
        within = np.outer(se, se) * linalg.block_diag(*2 * [[[1, row.rho], [row.rho, 1]]])
        seen = ~np.isnan(y)
        density = stats.multivariate_normal(
            (effects @ mean)[seen], (effects @ between @ effects.T + within)[seen][:, seen]
        )
        levels = np.linspace(-60, 160, 2201)
        total += np.log(integrate.trapezoid(density.pdf(y[seen] - levels[:, None]), levels))
    return total


@pytest.mark.parametrize("correlated", [False, True])
@pytest.mark.essential
def test_absolute_scale_equals_the_cell_means_with_the_level_integrated_out(correlated, stan):
    table = reference()
    model = live(table, scale="absolute", correlated_effects=correlated, pp_trend_discrepancy=0).model
    draws, by_stan = stan_draws(model, stan, 8)
    by_stan -= log_prior(model.priors, draws)
    by_scipy = np.array([from_cell_means(table, {n: x[i] for n, x in draws.items()}) for i in range(8)])
    assert np.ptp(by_scipy) > 1
    assert np.ptp(by_scipy - by_stan) < 1e-6
    assert np.ptp(by_scipy - likelihood.block_log_likelihood(model, draws).sum(axis=0)) < 1e-6


@pytest.mark.parametrize(
    ("y", "error", "effect_sd", "trend", "trend_sd", "slope"),
    [
        (-0.3, 0.04, 0.07, -0.1, 0.1, 0),
        (-0.5, 0.001, 0.005, -0.1, 0.2, 0),  # a huge study, which pins its own trend
        (0.1, 0.1, 0.1, -0.2, 0.15, 0.5),
        (-0.3, 0.04, 0.07, -0.1, 1e-5, 0),
    ],
)
def test_a_ratio_matches_adaptive_integration(y, error, effect_sd, trend, trend_sd, slope):
    def integrand(beta):
        mean = (-0.35 + slope * (beta - trend)) / (1 + beta)
        return stats.norm.pdf(y, mean, np.hypot(effect_sd / (1 + beta), error)) * stats.norm.pdf(
            beta, trend, trend_sd
        )

    betas = np.linspace(max(-0.999, trend - 8 * trend_sd), trend + 8 * trend_sd, 20_001)
    exact = np.log(integrate.trapezoid(integrand(betas), betas))
    table = literature((1, 0, 1, 0)).assign(randomised="yes")
    cells = {"mean_post_control": 1, "mean_post_treatment": 1 + y, "n_treatment": 100}
    table.loc[1, [*cells, "sd_post_treatment"]] = [*cells.values(), 10 * error]
    model = live(table, match_r=True, correlated_effects=True).model
    total_sd = np.hypot(effect_sd, slope * trend_sd)
    draws = {"treatment_effect_mean": -0.35, "treatment_effect_sd": total_sd, "time_trend_mean": trend}
    draws |= {"time_trend_sd": trend_sd, "effect_trend_correlation": slope * trend_sd / total_sd}
    found = likelihood.block_log_likelihood(model, {name: np.array([value]) for name, value in draws.items()})
    assert found[1].item() == pytest.approx(exact, abs=0.005)


@pytest.mark.parametrize("nu", [2.0, 4.0, 15.0, 80.0])
@pytest.mark.parametrize("residual", [0.0, 2.0, 5.0])
def test_the_normal_mixture_is_a_student_t(nu, residual):
    thetas = np.linspace(-12, 18, 6001)
    exact = np.log(
        integrate.trapezoid(stats.t.pdf(thetas, nu) * stats.norm.pdf(residual, thetas, 0.7), thetas)
    )
    inflation, log_weights = likelihood.student_mixture(np.array([nu]))
    mixture = np.logaddexp.reduce(log_weights + stats.norm.logpdf(residual, 0, np.sqrt(inflation + 0.49)))
    assert mixture.item() == pytest.approx(exact, abs=0.005)


def test_the_population_of_correlations_matches_a_plain_grid():
    z, variances = np.array([0.3, 0.9, 0.5, 1.2]), np.array([0.01, 0.05, 0.02, 0.1])
    mean, sd = np.meshgrid(np.linspace(-3, 4, 701), np.arange(0.0025, 3, 0.005))
    mass = stats.norm.pdf(z, mean[..., None], np.sqrt(variances + sd[..., None] ** 2)).prod(axis=2)
    mass *= stats.norm.pdf(mean, 0.2, 1) * stats.norm.pdf(sd, 0, 0.5)
    new = np.mean([np.tanh(mean + sd * x) for x in stats.norm.ppf((np.arange(50) + 0.5) / 50)], axis=0)

    learned = correlations.learn_rho(zip(z, variances, strict=True), normal(0.2, 1), normal(0, 0.5))
    assert learned.expected == pytest.approx(np.average(new, weights=mass), abs=1e-3)
    draws = learned.draws(100_000, np.random.default_rng(1))
    for name, values in (("rho_mean", mean), ("rho_sd", sd)):
        moments = [np.average(values**power, weights=mass) for power in (1, 2)]
        assert [draws[name].mean(), (draws[name] ** 2).mean()] == pytest.approx(moments, rel=0.01)


def test_thinning_keeps_parameters_together():
    draws = posterior_predictive.thinned(
        {"treatment_effect_mean": np.arange(100.0), "nu": -np.arange(100.0)}, 10
    )
    assert len(draws["nu"]) == 10
    assert (draws["nu"] == -draws["treatment_effect_mean"]).all()
