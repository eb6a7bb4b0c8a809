from itertools import islice, product

import pytest

from metadid_core.charts import Window
from metadid_core.model import Estimate
from metadid_core.results import live_fit
from metadid_core.wording import departures
from pages.learn.lesson_charts import coverage_chart, truth_chart
from pages.learn.lessons.guided_lessons import Simulator
from pages.learn.lessons.world import (
    MODELS,
    REPEATS,
    Simulation,
    both_models,
    coverage,
    holds,
    repeats,
    simulate_studies,
)

WORLD = Simulator().world
ENDS = {name: (stops.values[0], stops.values[-1]) for name, stops in Simulator.stops().items()}


def test_the_first_sample_is_typical_of_a_hundred():
    first, samples = both_models(WORLD).estimates, list(repeats(WORLD))
    assert holds(first[departures.POOLED_MODEL], WORLD.effect)
    assert not holds(first[departures.NAIVE_MODEL], WORLD.effect)
    found = coverage(samples, WORLD.effect)
    assert (
        len({sample[departures.POOLED_MODEL] for sample in samples})
        == found[departures.POOLED_MODEL].fitted
        == REPEATS
    )
    assert found[departures.POOLED_MODEL].held >= 88
    assert abs(found[departures.POOLED_MODEL].bias) < 0.01
    assert found[departures.NAIVE_MODEL].held < 25
    coverage_chart(samples, WORLD.effect, 300).to_dict()


def test_stopped_repeats_are_the_first_of_the_hundred_and_go_with_their_settings():
    assert list(repeats(WORLD, 3)) == list(islice(repeats(WORLD), 3))
    assert Simulator().replace(repeats=3).repeats == 3
    assert Simulator(repeats=3).replace(trend=0).repeats == 0


def test_coverage_counts_only_the_samples_that_a_model_fitted():
    hit, miss = Estimate(1, -1, 3), Estimate(3, 2, 4)
    found = coverage([{departures.NAIVE_MODEL: hit}, {departures.NAIVE_MODEL: miss}, {}], truth=0)
    assert list(found) == [departures.NAIVE_MODEL]
    assert vars(found[departures.NAIVE_MODEL]) == {"held": 1, "fitted": 2, "bias": 2}


def test_the_dashboard_gives_the_sample_the_same_answer():
    assert (
        live_fit(simulate_studies(WORLD)).estimate() == both_models(WORLD).estimates[departures.POOLED_MODEL]
    )


@pytest.mark.parametrize("counts", list(product((0, 1), repeat=4)), ids=str)
@pytest.mark.parametrize("end", [0, 1])
def test_corners_give_a_result_unless_the_studies_cannot(counts, end):
    ends = {name: both[end] for name, both in ENDS.items()}
    counts = {
        d: n * (20 if end else 1) for d, n in zip(("did", "did_change", "rct", "pp"), counts, strict=True)
    }
    world = Simulator(**ends | counts).world
    sample = both_models(world)
    if not any(counts.values()):
        assert sample.refusals == dict.fromkeys(MODELS, "There are no studies. Add some.")
        return
    if counts["did"] or counts["did_change"]:
        assert set(sample.effects) == set(MODELS)
    else:
        assert list(sample.effects) == [departures.NAIVE_MODEL]
        assert "Add a controlled before-after study" in sample.refusals[departures.POOLED_MODEL]
    truth_chart(world, Window(-0.5, 0.4, 32), 300).to_dict()


def test_a_baseline_near_zero_is_explained():
    refusal = both_models(Simulation(trend=-1, did=1, rct=2)).refusals[departures.POOLED_MODEL]
    assert refusal.startswith("Simulated study")
    assert refusal.endswith("Draw a new sample, or larger studies.")
