"""The comparison of the two engines on the Checks screen."""

from dataclasses import replace

import numpy as np
import pytest

from metadid_core.engines import POOLED, stan
from pages.checks.convergence import engine_table, engine_verdict
from tests.results.reading import numbers
from tests.tables import live, reference


def test_a_refined_fit_shows_each_engines_own_interval():
    by_live = live(reference())
    # These stand in for Stan's draws. They are close enough to confirm the live engine's, but less steady.
    draws = {**by_live.posterior.draws, POOLED: 1.2 * by_live.draws() - 0.2 * by_live.estimate().value}
    own = replace(by_live.posterior, engine="stan", draws=draws, interval_error=1.0)
    by_stan = replace(by_live, posterior=stan._more_precise(own, by_live.posterior))
    assert by_stan.posterior.diagnostics.refined
    assert by_stan.estimate() == by_live.estimate()

    _, stan_cell, live_cell = engine_table(by_stan, by_live).iloc[by_stan.parameters.index(POOLED)]
    expected = 100 * np.quantile(draws[POOLED], [0.5, 0.025, 0.975])
    assert [float(number) for number in numbers(stan_cell)] == pytest.approx(expected, abs=0.051)
    assert live_cell == by_live.units.brief(by_live.estimate()) != stan_cell
    _, sentence = engine_verdict(by_stan, by_live)
    assert f"Stan gives {stan_cell} and the live engine {live_cell}" in sentence
    assert "The results show the live engine's interval" in sentence
