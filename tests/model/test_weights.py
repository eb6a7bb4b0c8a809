import numpy as np
import pytest

from metadid_core.engines.weights import MAX_PARETO_K, normalised, smoothed


@pytest.mark.parametrize("count", [1, 3, 20])
def test_weights_that_are_nearly_all_zero_are_kept_and_distrusted(count):
    log_weights = np.r_[-np.arange(count), np.full(4000, -np.inf)]
    weights, k = smoothed(log_weights)
    assert weights == pytest.approx(normalised(log_weights))
    assert k > MAX_PARETO_K
