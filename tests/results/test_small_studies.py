"""Small-study effects. The benchmark measures how often the test fires; these pin what it responds to."""

import numpy as np
import pytest

from metadid_core import read_table
from metadid_core.results import (
    classical_meta_analysis,
    egger_test,
    funnel,
    live_fit,
    model_verdict,
    ordinary_analysis,
)
from metadid_core.results.classical import StudyMeans
from metadid_core.results.sensitivity.overview import LABEL, overview
from metadid_core.results.sensitivity.refits import claim
from metadid_core.studies import Comparison
from metadid_core.wording import NOT_COUNTED
from pages.compare.comparison_view import ordinary_sentence
from pages.export.methods import methods, references
from pages.shared.examples import EXAMPLES
from tests.results.reading import numbers
from tests.tables import literature, live, published

PASSED = (True, "The model predicts these studies well.")


def test_the_classical_figures_match_metafor(shared):
    table = read_table(shared / "real" / "metapsy_depression_phq9.csv")
    fit = live(table[table["design"] == "did"], scale="absolute")
    pooled, test = classical_meta_analysis(fit), egger_test(fit)
    assert list(vars(pooled.effect).values()) == pytest.approx([-3.125, -3.618, -2.631], abs=0.001)
    assert list(vars(test.limit).values()) == pytest.approx([-2.673, -3.822, -1.524], abs=0.001)
    assert (pooled.tau, test.z, test.p) == pytest.approx((1.915, -0.854, 0.393), abs=0.001)
    assert pooled.i_squared == pytest.approx(0.870, abs=0.001)
    assert numbers(ordinary_sentence(fit))[-2:] == numbers("1.92 and 87%")
    assert "z = −0.85, p = 0.393" in model_verdict.egger_sentence(funnel(fit))


def test_selective_publication_fails_the_verdict_and_is_tried_among_the_alternatives():
    fit = live(published(-0.05, survival=0))
    studies = funnel(fit)
    passed, sentence = model_verdict.with_small_studies(PASSED, studies)
    assert not passed and sentence.startswith(
        "The funnel plot is asymmetric: small studies show larger effects"
    )
    adjusted = studies.adjusted
    assert fit.estimate().upper < -0.07 < adjusted.value < -0.02
    (row,) = overview(fit).table().query("Analysis == @LABEL").to_numpy()
    assert f"would find {row[1]} of baseline (95% interval {row[2]})" in model_verdict.adjusted_sentence(
        studies
    )
    assert row[-1] != NOT_COUNTED


def test_without_asymmetry_the_adjusted_estimate_is_shown_and_not_counted():
    found = overview(live_fit(EXAMPLES["recovery"].analysis))
    assert found.adjusted.effect.lower < 0 < found.adjusted.effect.upper
    assert found.table().set_index("Analysis").loc[LABEL, "Conclusion"] == NOT_COUNTED
    assert "small-study" not in found.verdict


def test_small_uncontrolled_studies_mislead_egger_but_not_the_check():
    table = published(-0.05, each=(30, 0, 30))
    large = table["n_treatment"].where(table["design"] == "did", 1000) > 80
    table = table[large & ((table["design"] == "did") | (table["n_treatment"] < 25))]
    fit = live(table, time_trend="fixed_zero")  # so that the uncontrolled studies are not even corrected
    assert egger_test(fit).p < 0.01
    assert model_verdict.with_small_studies(PASSED, funnel(fit))[0]


def test_the_measure_of_size_ignores_what_a_study_found():
    table = published(-0.05)
    changed = table.copy()
    changed.loc[0, ["mean_post_treatment", "sd_post_treatment", "mean_pre_control"]] = 0.2, 0.9, 0.7
    before, after = (funnel(live(each, scale="smd")).smallness[:16] for each in (table, changed))
    assert after / after.mean() == pytest.approx(before / before.mean())


@pytest.mark.parametrize(
    ("table", "why"),
    [(published(-0.05, 0, each=(5, 0, 4)), "fewer than 10"), (literature(n=(90, 110)), "alike in size")],
    ids=["few", "alike"],
)
def test_it_says_when_it_cannot_tell(table, why):
    fit = live(table)
    assert why in model_verdict.asymmetry_sentence(
        funnel(fit)
    ) and "cannot tell" in model_verdict.asymmetry_sentence(funnel(fit))
    assert not model_verdict.adjusted_sentence(funnel(fit)) and LABEL not in set(
        overview(fit).table()["Analysis"]
    )


def test_the_rows_of_a_study_count_once():
    table = published(-0.05, each=(18, 0, 0))
    paired = live(table.assign(study_id=[f"Trial {at // 2}" for at in range(18)], arm=["a", "b"] * 9))
    assert len(funnel(paired).values) == 9 and not funnel(paired).asymmetry
    weights = ordinary_analysis(paired.model).weights
    assert weights.sum() == pytest.approx(1) and weights[::2] == pytest.approx(weights[1::2])


def test_a_mean_of_rows_has_the_error_of_correlated_estimates():
    studies = StudyMeans(
        [Comparison("a1", "did", part_of="a"), Comparison("b", "did"), Comparison("a2", "did", part_of="a")]
    )
    assert studies.mean(np.array([1.0, 5, 2])) == pytest.approx([1.5, 5])
    assert studies.error(np.array([3.0, 7, 4])) == pytest.approx([(9 + 16 + 2 * 0.5 * 12) ** 0.5 / 2, 7])


def test_an_adjustment_that_enlarges_the_benefit_is_shown_and_not_counted():
    table = published(-0.05, survival=0)
    # Small studies exaggerate a fall, so they understate the rise that this turns it into.
    fit = live(table.assign(mean_post_treatment=table["mean_post_treatment"] + 0.14))
    found, sentence = overview(fit), model_verdict.asymmetry_sentence(funnel(fit))
    assert "show smaller effects" in sentence and "one possible cause" not in sentence
    assert found.adjusted.effect.value > 2 * fit.estimate().value
    assert found.table().set_index("Analysis").loc[LABEL, "Conclusion"] == NOT_COUNTED
    assert claim(fit).number(found.adjusted.effect.value) not in found.verdict


def test_the_test_that_is_computed_is_the_one_that_is_named_and_cited():
    fit = live(published(-0.05))
    assert "the mixed-effects version of Egger's test" in model_verdict.egger_sentence(funnel(fit))
    cited = references(" ".join(methods(fit, ())["Small-study effects"]))
    assert [work[:36] for work in cited if "Egger" in work] == ["Sterne, J. A. C., & Egger, M. (2005)"]
