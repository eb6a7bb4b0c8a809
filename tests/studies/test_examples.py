"""The bundled review with several rows a study."""

from pytest import approx

from metadid_core.results import compare_methods, live_fit
from metadid_core.studies import by_study
from metadid_core.wording import departures
from pages.shared.examples import EXAMPLES


def test_the_anxiety_trials_agree_with_metafors_multilevel_model():
    analysis = EXAMPLES["anxiety"].analysis
    assert (len(analysis.studies), len(by_study(analysis.studies))) == (120, 48)
    found = compare_methods(live_fit(analysis)).estimates[departures.POOLED_MODEL]
    # The models differ a little, so a third of the interval's width is allowed.
    assert (found.value, found.lower, found.upper) == approx((-0.219, -0.262, -0.176), abs=0.086 / 3)
