import re
from collections import defaultdict
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

from metadid_core import simulate_review
from metadid_core.model import NAIVE, Estimate, preset_priors
from metadid_core.results import live_fit
from metadid_core.results.sensitivity import specifications
from metadid_core.results.sensitivity.overview import overview
from metadid_core.results.sensitivity.refits import claim, main_analysis
from metadid_core.results.sensitivity.specifications import specification_curve
from metadid_core.review import saved
from metadid_core.wording import Claim, Units
from pages.shared.examples import DEFAULT_EXAMPLE, EXAMPLES
from tests.results.reading import numbers
from tests.sensitivity.helpers import assert_same, literature, reworded
from tests.tables import DATA, live, reference

TRAINING = EXAMPLES["training"].analysis


def labels(found):
    return [refit.label for refit in found.refits]


def test_a_conclusion_needs_the_whole_interval_beyond_its_threshold():
    fall = Estimate(-0.2, -0.3, -0.1)
    lowers = Claim("lower", -0.05, fall, "pain", False, Units("relative"))
    assert lowers.holds
    assert not replace(lowers, boundary=-0.15).holds
    assert not replace(lowers, direction="higher", boundary=0).holds


def test_its_direction_is_the_stated_one_then_that_of_benefit_then_the_estimates():
    fit = live(literature(5, 0, 0))
    assert claim(fit).direction == "lower"
    assert claim(reworded(fit, benefit="higher")).direction == "higher"
    stated = reworded(fit, benefit="higher", conclusion="lower", threshold=0.05, outcome="pain")
    assert str(claim(stated)) == "treatment lowers pain by more than 5% of baseline"
    assert stated.posterior is fit.posterior


def test_each_row_equals_a_direct_fit():
    frame = reference("missing_rho")
    named = {design: list(rows["study_id"]) for design, rows in frame.groupby("design")}
    expected = {
        "Main analysis": {},
        "No correction for the time trend": {"time_trend": "fixed_zero"},
        "Regression to the mean removes 39% of the baseline imbalance": {"regression_to_mean": 0.39},
        "No correction for baseline imbalance": {"baseline_imbalance": "fixed_zero"},
        "Uncontrolled studies have the control groups' time trend": {"pp_trend_discrepancy": 0},
        "Time trend of uncontrolled studies may differ a lot": {"pp_trend_discrepancy": 1},
        "Outlying studies given less weight": {"robust_heterogeneity": True},
        "Effect assumed unrelated to the time trend": {"correlated_effects": False},
        "Designs may differ in effect": {"design_effects": True},
        "Missing pre-post correlations set to 0.2": {"hierarchical_rho": False, "assumed_rho": 0.2},
        "Missing pre-post correlations set to 0.5": {"hierarchical_rho": False},
        "Missing pre-post correlations set to 0.8": {"hierarchical_rho": False, "assumed_rho": 0.8},
        "Vague priors, which are very wide": {"priors": preset_priors("vague", 0.25)},
        "Weakly informative priors, with no huge effects": {
            "priors": preset_priors("weakly informative", 0.25)
        },
        "Sceptical priors, which expect little effect": {"priors": preset_priors("sceptical", 0.25)},
        "Without change scores": {"exclude": named["did_change"]},
        "Without post-only": {"exclude": named["rct"]},
        "Without uncontrolled before-after": {"exclude": named["pp"]},
        "Naive model": NAIVE,
    }
    effects = {t.label.partition(" (")[0]: t.effect for t in overview(live(frame)).refits if t.effect}
    del effects["Adjusted for small-study effects"]  # which no setting gives
    assert list(effects) == list(expected)
    for label, settings in expected.items():
        assert_same(effects[label], live(frame, seed=2, **settings))


def test_only_alternatives_that_can_matter_are_tried():
    assert labels(overview(live_fit(TRAINING)))[1:] == [
        "Regression to the mean removes 36% of the baseline imbalance",
        "Outlying studies given less weight",
        "Effect assumed unrelated to the time trend",
        "Standardised by the SD after",
        "Vague priors, which are very wide",
        "Weakly informative priors, with no huge effects",
        "Sceptical priors, which expect little effect",
    ]


def test_the_defaults_are_alternatives_to_other_settings():
    fit = live(literature(5, 3, 3), design_effects=True, priors=preset_priors("vague", 0.25), **NAIVE)
    found = overview(fit)
    assert {"Default priors", "Unmeasured time trends taken from control groups"} <= set(labels(found))
    assert "Vague priors, which are very wide" not in labels(found)
    # Without its offsets this analysis is the naive model, which is drawn once, as the contrast.
    assert "All designs assumed to have the same effect" not in labels(found)
    assert found.naive.effect == reworded(fit, design_effects=False).estimate()
    assert overview(reworded(fit, design_effects=False)).naive is None
    assert "All designs assumed to have the same effect" in labels(
        overview(reworded(fit, time_trend="pooled"))
    )


def test_the_verdict_names_what_the_conclusion_depends_on():
    verdict = overview(live_fit(TRAINING)).verdict
    assert (
        "holds in the main analysis, but not in 1 of 7 alternatives. The conclusion depends on the priors."
        in verdict
    )
    opposite = overview(live_fit(TRAINING.with_settings(conclusion="lower"))).verdict
    assert "does not hold in the main analysis, and fails in all 7 alternatives too" in opposite


def test_the_naive_model_does_not_count_under_any_name():
    # A rising trend hides the fall from uncontrolled studies, and "no trend" is then the naive model.
    found = overview(live(literature(5, 0, 15, true_trend=0.4)))
    assert found.naive.effect.lower > 0
    assert "No correction for the time trend" not in labels(found)
    assert "holds in the main analysis and in all" in found.verdict
    assert "The naive model would not support it" in found.verdict
    assert found.table().iloc[-1]["Conclusion"] == "Not counted"


def test_ignoring_the_trend_is_no_support_if_it_gives_the_naive_estimate():
    found = overview(live_fit(DEFAULT_EXAMPLE.analysis))
    assert "No correction for baseline imbalance" in labels(found)
    assert "No correction for the time trend" not in labels(found)


def test_a_design_on_which_the_others_depend_is_not_left_out():
    found = overview(live_fit(EXAMPLES["recovery"].analysis))
    omissions = [row.label for row in found.topics if "exclude" in row.changes]
    assert omissions and not any(
        "controlled before-after" in label.replace("uncontrolled", "") for label in omissions
    )


def test_the_curve_crosses_the_alternatives_and_each_point_equals_a_direct_fit():
    curve = specification_curve(live_fit(TRAINING))
    assert len(curve.ranked) == 2 * 2 * 2 * 2 * 4
    assert not curve.sampled
    values = [refit.effect.value for refit in curve.ranked]
    assert values == sorted(values)
    for refit in curve.ranked:
        settings = {
            "regression_to_mean": 0.36 * ("Regression" in refit.label),
            "robust_heterogeneity": "Outlying" in refit.label,
            "correlated_effects": "unrelated" not in refit.label,
            "standardiser": "post" if "SD after" in refit.label else "baseline",
        }
        for preset, words in {
            "vague": "wide",
            "weakly informative": "huge",
            "sceptical": "Sceptical",
        }.items():
            if words in refit.label:
                settings["priors"] = preset_priors(preset, 1)
        # Five studies give heavy tails, in which two seeds differ by more than a normal's error.
        assert refit.effect == live_fit(TRAINING.with_settings(**settings)).estimate()
    assert (
        "the priors (48 of 96 pairs), and least often if it concerns regression to the mean (0 of 32"
        in curve.verdict
    )


@pytest.mark.slow
def test_what_it_depends_on_most_comes_from_combinations_that_differ_in_one_choice():
    fit = live_fit(saved.loads((DATA / "faults" / "back_pain.json").read_bytes()).work.analysis)
    fit = live_fit(fit.analysis.with_settings(risk_of_bias=[]))
    curve, conclusion = specification_curve(fit), claim(fit)
    pairs = defaultdict(list)
    for one, other in combinations(curve.ranked, 2):
        differing = {*curve.combinations.get(one, ())} ^ {*curve.combinations.get(other, ())}
        if len(topics := {option.topic for option in differing}) == 1:
            pairs[topics.pop()].append(one.status(conclusion) != other.status(conclusion))
    assert curve.flips() == {topic: (sum(flips), len(flips)) for topic, flips in pairs.items()}
    shares = {topic: np.mean(flips) for topic, flips in pairs.items()}
    most, least = re.search(
        r"most often if it concerns (.*?) \(.*\), and least often if it concerns (.*?) \(", curve.verdict
    ).groups()
    assert (shares[most], shares[least]) == (max(shares.values()), min(shares.values()))


def test_a_large_grid_is_sampled_without_repeats_or_the_naive_model(monkeypatch):
    monkeypatch.setattr(specifications, "MOST_COMBINATIONS", 40)
    curve = specification_curve(live_fit(EXAMPLES["recovery"].analysis))
    names = [refit.label for refit in curve.combinations]
    assert curve.sampled
    assert "drawn at random" in curve.verdict
    assert len(set(names)) == 40
    for name in names:
        assert not (
            "No correction for the time trend" in name
            and ("No correction for baseline imbalance" in name or "Without post-only" in name)
        )
        if "Regression to the mean" not in name:  # with which other designs borrow an imbalance too
            assert not ("No correction for baseline imbalance" in name and "Without post-only" in name)


def test_progress_counts_the_fits_and_can_cancel():
    fit, steps = live_fit(TRAINING), []
    overview(fit, lambda done, total: steps.append((done, total)))
    assert steps == [(done, 7) for done in range(7)]
    with pytest.raises(ZeroDivisionError):
        overview(fit, lambda done, _: 1 / (2 - done))


def test_an_interval_that_barely_clears_the_threshold_is_printed_as_clearing_it():
    fit = live(literature(5, 0, 0))
    threshold = -fit.estimate().upper - 1e-6
    _, _, interval, _, status = overview(reworded(fit, threshold=threshold)).table().iloc[0]
    assert status == "Holds"
    assert numbers(interval)[1] < -100 * threshold


def test_a_sample_of_a_large_grid_has_pairs_for_every_topic(monkeypatch):
    frame = simulate_review({"did": 5, "rct": 3, "pp": 5}, measures=2, weeks=(6, 12), cluster_size=5, seed=1)
    fit = live(frame.drop(columns=["icc", "randomised"]), baseline_imbalance="estimated")
    # Which combinations are drawn does not depend on their fits.
    monkeypatch.setattr(
        "metadid_core.results.sensitivity.refits.fit_with_changes", lambda *_: main_analysis(fit).result
    )
    curve = specifications.specification_curve(fit)
    assert curve.sampled and len(set(curve.combinations.values())) == specifications.MOST_COMBINATIONS
    pairs = {topic: count for topic, (_, count) in curve.flips().items()}
    assert len(pairs) == len({option.topic for option in curve.options}) >= 10
    assert min(pairs.values()) >= 10


@pytest.mark.parametrize("key", EXAMPLES)
def test_every_alternative_of_a_bundled_example_can_be_fitted(key):
    found = overview(live_fit(EXAMPLES[key].analysis))
    assert found.topics and all(row.effect for row in found.refits)
