"""The mixture behind the printed numbers: it is right, it holds from seed to seed, and every summary reads it."""

from itertools import count

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

from metadid_core import lkj, read_table
from metadid_core.charts.density import density
from metadid_core.model import Mixture
from metadid_core.results import fit_analysis
from metadid_core.results.sensitivity.refits import fit_with_changes
from tests.results.random_fits import random_fit
from tests.tables import borrowing, fault, literature, live, reference


def random_case(number):
    """A live fit of five or more studies, under random settings."""
    fits = (random_fit(1000 * (number + 1) + attempt) for attempt in count())
    return refitted(next(fit for fit in fits if len(fit.model.studies) >= 5))


def refitted(fit, **changes):
    return fit_analysis(fit.analysis.with_settings(interval=0.95, **changes))


def moves(one, other):
    """Of the interval's two ends, as shares of its width."""
    a, b = one.estimate(), other.estimate()
    return [abs(gap) / (a.upper - a.lower) for gap in (a.lower - b.lower, a.upper - b.upper)]


@pytest.mark.parametrize("number", range(4))
def test_neither_the_seed_nor_the_engine_moves_the_interval(number, engine):
    fit = random_case(number)
    assert 0 < max(moves(fit, refitted(fit, engine=engine, seed=2))) < 0.01


def test_an_end_on_a_faint_far_plateau_is_steady(shared):
    table = read_table(shared / "faults" / "files" / "unsteady.csv")
    linked = {"pp_trend_discrepancy": 0, "priors": {"lkj_eta": lkj(2)}}
    ends = [live(table, **linked, seed=seed).estimate().upper for seed in (1, 2)]
    # Integrating each ratio on a fine grid gives 1.40, on an interval 1.1 wide.
    assert ends == pytest.approx([1.4, 1.4], abs=0.035)


@pytest.mark.parametrize("seed", [1, 2])
def test_the_far_tail_of_a_trend_that_one_study_measures_is_reached(seed):
    # In this tail the post-only trials' divisor is several times its estimate. The 2.5% quantile of 48,000 draws
    # from Stan is −0.81, with a Monte Carlo error of about 0.02.
    assert live(fault("one_trend_for_eleven"), seed=seed).estimate().lower == pytest.approx(-0.81, abs=0.05)


def test_a_mixture_of_normals_can_be_a_student_t():
    precisions = stats.gamma.ppf((np.arange(20_000) + 0.5) / 20_000, 2, scale=1 / 2)
    mixture = Mixture(np.full(20_000, 3.0), precisions**-0.5, np.full(20_000, 1 / 20_000)).merged
    p, exact = [0.005, 0.025, 0.5, 0.9], stats.t(4, 3)
    assert len(mixture.weights) < 200
    assert mixture.quantiles(p) == pytest.approx(exact.ppf(p), abs=0.005)
    assert mixture.below(1) == pytest.approx(exact.cdf(1), abs=1e-4)
    assert mixture.density(np.arange(6.0)) == pytest.approx(exact.pdf(np.arange(6)), abs=1e-4)


def test_quantiles_are_found_across_a_gap():
    mixture = Mixture(np.array([0.0, 1e6]), np.array([1e-3, 1.0]), np.array([0.6, 0.4]))
    assert mixture.quantiles([0.3, 0.8]) == pytest.approx([0, 1e6], abs=1e-5)


@pytest.mark.parametrize("settings", [{}, {"robust_heterogeneity": True, "correlated_effects": True}])
def test_each_mixture_is_the_distribution_of_its_draws(settings, engine):
    fit = borrowing(reference("outliers"), engine=engine, design_effects=True, **settings)
    for name in (*fit.model.coefficients, "treatment_effect_new"):
        below = [np.mean(fit.draws(name) < x) for x in fit.marginal(name).quantiles([0.05, 0.5, 0.95])]
        assert below == pytest.approx([0.05, 0.5, 0.95], abs=0.045), name
        assert below[::2] == pytest.approx([0.05, 0.95], abs=0.02), name


def test_the_pooled_effect_has_one_value_and_one_smooth_curve():
    fit = live(literature((3, 0, 2, 2)))
    effect, row = fit.estimate(), fit.to_dict()["parameters"]["treatment_effect_mean"]
    assert [row["q50"], row["lower"], row["upper"]] == pytest.approx(
        [effect.value, effect.lower, effect.upper]
    )
    assert fit_with_changes(fit.analysis, {}).effect == effect
    x, y = density(fit.marginal(), -5, 5)
    assert integrate.trapezoid(y, x) == pytest.approx(1, abs=0.01)
    assert np.count_nonzero(np.diff(np.sign(np.diff(y)))) == 1


def test_a_posterior_far_from_its_guide_is_still_the_distribution_of_its_draws():
    """One tiny study measures the trend that all the post-only percentages are divided by."""
    tiny = literature((1, 0, 0, 0), n=4, within_sd=0.4, seed=1)
    fit = live(pd.concat([fault("post_only"), tiny]).assign(randomised="yes"))
    assert fit.draws("time_trend_mean").std() > 0.2
    for name in fit.model.coefficients:
        below = [np.mean(fit.draws(name) < x) for x in fit.marginal(name).quantiles([0.05, 0.5, 0.95])]
        assert below == pytest.approx([0.05, 0.5, 0.95], abs=0.02), name
