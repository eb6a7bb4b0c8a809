import numpy as np
import pytest
from arviz_stats.base import array_stats

from metadid_core.engines import psis


@pytest.mark.parametrize("count", [1, 3, 20])
def test_weights_that_are_nearly_all_zero_are_kept_and_distrusted(count):
    log_weights = np.r_[-np.arange(count), np.full(4000, -np.inf)]
    weights, k = psis.pareto_smoothed(log_weights)
    assert weights == pytest.approx(psis.normalised(log_weights))
    assert k > psis.MAX_PARETO_K


@pytest.mark.parametrize("count", [100, 1792])
@pytest.mark.parametrize("spread", [0.1, 1, 4])
def test_smoothing_is_that_of_arviz(count, spread):
    log_weights = spread * np.random.default_rng(count).standard_normal(count)
    weights, k = psis.pareto_smoothed(log_weights)
    expected, expected_k = array_stats.psislw(-log_weights)  # which negates its input
    assert weights == pytest.approx(np.exp(expected), rel=1e-9)
    assert k == pytest.approx(expected_k, rel=1e-9)
