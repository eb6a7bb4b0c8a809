"""Each lesson shows what it says, in the sample that it opens on and in most others."""

from itertools import combinations, pairwise

import numpy as np
import pytest

from metadid_core.studies import OBSERVED_CELLS
from metadid_core.wording import departures
from pages.learn.lesson_charts import answers_chart, cells_chart, hormone_chart, rescue_chart
from pages.learn.lessons.guided_lessons import (
    COUNTS,
    DID_ALONE,
    EFFECT,
    HOURS,
    IMBALANCE,
    INVERSE_VARIANCE,
    PARTS,
    TREND,
    TRUE_POINTS,
    WEAK,
    Hormone,
    Rescue,
    Selection,
    TwoByTwo,
    Weights,
    apparent_values,
    growth,
    weigh,
)
from pages.learn.lessons.world import coverage, estimates, holds

C0, C1, T0, T1 = PARTS
SAMPLES = range(1, 21)


def width(interval):
    return interval.upper - interval.lower


@pytest.mark.parametrize(
    ("seen", "effect", "trend", "imbalance"),
    [
        (OBSERVED_CELLS["did"], [()], [()], [()]),
        (OBSERVED_CELLS["did_change"], [()], [()], []),
        (OBSERVED_CELLS["rct"], [(IMBALANCE,)], [], [(EFFECT,)]),
        (OBSERVED_CELLS["pp"], [(TREND,)], [(EFFECT,)], []),
        ([C1, T0, T1], [(TREND,), (IMBALANCE,)], [(EFFECT,), (IMBALANCE,)], [(EFFECT,), (TREND,)]),
        ([C0, C1, T0], [], [()], [()]),
        ([C0, T1], [(TREND, IMBALANCE)], [(EFFECT, IMBALANCE)], [(EFFECT, TREND)]),
        ([C1, T0], [], [(IMBALANCE,)], [(TREND,)]),
        ([T1], [], [], []),
        ([], [], [], []),
    ],
)
def test_what_each_quantity_is_mixed_with(seen, effect, trend, imbalance):
    for quantity, expected in ((EFFECT, effect), (TREND, trend), (IMBALANCE, imbalance)):
        assert [reading.mixed_with for reading in apparent_values(quantity, seen)] == expected


def test_a_reading_is_the_difference_of_the_means_in_view():
    assert [reading.value for reading in apparent_values(EFFECT, [T0, T1])] == [71 - 46]
    assert [reading.value for reading in apparent_values(EFFECT, [C1, T1])] == [71 - 50]
    assert [reading.value for reading in apparent_values(TREND, [C1, T0])] == [50 - 46]


def test_the_effect_needs_all_four_means():
    for seen in (list(some) for count in range(5) for some in combinations(PARTS, count)):
        assert any(not reading.mixed_with for reading in apparent_values(EFFECT, seen)) == (len(seen) == 4)
        cells_chart(seen).to_dict()
    assert TwoByTwo(control_pre=False).seen == [C1, T0, T1]


def test_the_wait_moves_the_naive_model_and_not_the_pooled_one():
    found = [estimates(Hormone(hours=hours).world) for hours in HOURS]
    assert all(a[departures.NAIVE_MODEL].value > b[departures.NAIVE_MODEL].value for a, b in pairwise(found))
    assert holds(found[0][departures.NAIVE_MODEL], 0)
    assert all(holds(one[departures.POOLED_MODEL], 0) for one in found)
    assert np.ptp([one[departures.POOLED_MODEL].value for one in found]) < 0.005
    hormone_chart(0).to_dict()


def test_defeat_gets_the_blame_in_other_samples_too():
    found = coverage([estimates(Hormone(sample=sample).world) for sample in SAMPLES], 0)
    assert found[departures.NAIVE_MODEL].held <= 1
    assert found[departures.POOLED_MODEL].held >= 17


@pytest.mark.parametrize("sample", range(1, 6))
@pytest.mark.parametrize("rho", [0, 0.3, 0.9])
def test_precision_favours_uncontrolled_studies(sample, rho):
    shares, _ = weigh(Weights(rho=rho, sample=sample).world)
    assert 1.5 < shares[INVERSE_VARIANCE]["pp"] / shares[INVERSE_VARIANCE]["did"] < 2.75
    assert shares[departures.POOLED_MODEL]["did"] > shares[INVERSE_VARIANCE]["did"]


@pytest.mark.parametrize("sample", range(1, 6))
def test_one_g_gives_answers_twofold_apart(sample):
    _, back = weigh(Weights(rho=0.9, sample=sample).world)
    answers = [one.value for one in back.by_sd.values()]
    assert max(answers) > 2 * min(answers)
    assert back.direct.value == pytest.approx(TRUE_POINTS, rel=0.25)
    answers_chart(back, TRUE_POINTS).to_dict()


def test_the_rescue_as_it_opens():
    found = growth(Rescue().sample)
    assert list(found[0]) == [departures.NAIVE_MODEL]
    for count in COUNTS[1:]:
        assert holds(found[count][departures.POOLED_MODEL], WEAK.effect)
        assert not holds(found[count][departures.NAIVE_MODEL], WEAK.effect)
        assert width(found[count][departures.POOLED_MODEL]) < width(found[count][DID_ALONE])
    assert width(found[COUNTS[-1]][departures.POOLED_MODEL]) < width(found[1][departures.POOLED_MODEL]) / 2
    rescue_chart(found, 4, WEAK.effect).to_dict()


def test_three_studies_rescue_other_samples_too():
    found = coverage([estimates(Rescue(did=3, sample=sample).world) for sample in SAMPLES], WEAK.effect)
    assert found[departures.POOLED_MODEL].held >= 17
    assert abs(found[departures.POOLED_MODEL].bias) < 0.02
    assert found[departures.NAIVE_MODEL].held == 0


def test_picked_patients_show_a_false_effect_until_the_true_share_is_assumed():
    found = {share: estimates(Selection(assumed=share).world) for share in (0, 50, 100)}
    none, half, whole = (each[departures.POOLED_MODEL] for each in found.values())
    assert none.upper < 0 < whole.lower and holds(half, 0)
    assert all(each[departures.NAIVE_MODEL] == none for each in found.values())
    assert Selection(assumed=50).average.untreated == Selection().average.treated
    others = coverage([estimates(Selection(assumed=50, sample=sample).world) for sample in SAMPLES], 0)
    assert others[departures.POOLED_MODEL].held >= 17 and others[departures.NAIVE_MODEL].held == 0
