"""The prior, as it is drawn behind a posterior."""

import numpy as np
import pytest

from metadid_core import lognormal, normal
from metadid_core.charts import Curve, Window, density_chart
from metadid_core.charts.density import PRIOR_LABEL
from metadid_core.model import Mixture
from metadid_core.wording import Units
from tests.results.reading import Drawn

POSTERIOR = Curve("Posterior", Mixture(np.array([0.5]), np.array([0.1]), np.ones(1)))


def drawn(prior):
    chart = density_chart([POSTERIOR], Units("absolute"), Window(0, 1, 5), prior=prior)
    rows = [row for table in chart.to_dict()["datasets"].values() for row in table]
    heights = {row["x"]: row["y"] / 0.6 for row in rows if row.get("label") == PRIOR_LABEL}
    return heights, [text for text in Drawn(chart).texts() if "peaks" in text]


@pytest.mark.parametrize(
    ("prior", "edge", "height", "words"),
    [
        (normal(2, 1), 1, np.exp(-0.5), "The prior peaks at 2 →"),
        (normal(-3, 1), 0, np.exp(-4.5), "← The prior peaks at −3"),
        (lognormal(2, 1), 1, np.exp(-0.5), "The prior peaks at 2.72 →"),
    ],
)
def test_a_prior_that_peaks_out_of_view_is_drawn_as_its_tail(prior, edge, height, words):
    heights, notes = drawn(prior)
    assert heights[edge] == pytest.approx(height) == max(heights.values())
    assert notes == [words]


def test_a_very_narrow_prior_is_drawn_where_it_is():
    heights, notes = drawn(normal(0.3003, 0.0002))
    assert max(heights, key=heights.get) == 0.3003
    assert (heights[0.3003], notes) == (1, [])
