from dataclasses import replace

import numpy as np
import pytest

from metadid_core import (
    as_individual_did,
    cauchy,
    meta_did,
    normal,
    pp_check_cdf,
    pp_check_effects,
    read_table,
    simulate_meta_did,
)
from metadid_core.engines import POOLED
from metadid_core.model import NAIVE, preset_priors
from metadid_core.results import fit_analysis as fitted
from metadid_core.results import funnel, live_fit, model_verdict, predictive
from pages.checks import check_charts
from pages.checks.convergence import engine_verdict
from pages.shared.examples import EXAMPLES
from tests.tables import FULL_TRUST, fault, literature, live, reference


def verdict(fit):
    replicated = predictive.replicated_effects(fit)
    checks = predictive.study_checks(fit, replicated), model_verdict.design_checks(fit, replicated)
    return model_verdict.predictive_verdict(fit, *checks)


def example(key, **settings):
    return live_fit(EXAMPLES[key].analysis.with_settings(**settings))


def judge(fit):
    """The verdict, and the least share of any design's distribution function that lies in its band."""
    bands = predictive.effect_cdfs(fit, predictive.replicated_effects(fit))
    return verdict(fit)[0], min(map(share_inside, bands.values()))


def share_inside(check):
    return np.mean((check.band[1] - 0.01 <= check.observed) & (check.observed <= check.band[2] + 0.01))


@pytest.mark.parametrize("seed", range(5))
def test_with_a_large_trend_the_model_passes_and_the_naive_one_fails(seed):
    table = literature((12, 0, 12, 12), true_trend=-0.3, seed=seed)
    passed, inside = judge(live(table))
    assert passed and inside > 0.9
    passed, inside = judge(live(table, **NAIVE))
    assert not passed and inside < 0.85


@pytest.mark.parametrize("engine", ["live", "stan"])
@pytest.mark.parametrize("key", ["mixed", "recovery", "covariates"])
def test_on_each_example_with_a_trend_to_borrow_only_the_naive_model_fails(key, engine, request):
    if engine == "stan":
        request.getfixturevalue("stan")
    analysis = EXAMPLES[key].analysis.with_settings(engine=engine)
    passed, sentence = verdict(fitted(analysis))
    assert passed and sentence.endswith("no design clearly differs from the rest.")
    passed, sentence = verdict(fitted(analysis.with_settings(**NAIVE)))
    assert not passed and "uncontrolled before-after studies differ from the rest by −" in sentence.lower()


def test_a_prior_that_holds_the_effect_back_is_named():
    fit = example("mixed", priors={"treatment_effect_mean": normal(0, 0.015)}, **FULL_TRUST)
    passed, sentence = verdict(fit)
    assert fit.estimate().value == pytest.approx(-0.038, abs=0.005)
    assert not passed
    assert "conflicts with the data. For “Pooled effect” the prior expects −2.9% to 2.9%" in sentence
    assert "the studies give −35" in sentence


@pytest.mark.parametrize(
    ("priors", "named"),
    [
        ({"time_trend_mean": normal(0.2, 0.01)}, "“Time trend”"),
        ({"treatment_effect_sd": normal(0, 0.005)}, "“Heterogeneity of effects”"),
    ],
)
def test_so_is_any_other_prior_that_the_studies_contradict(priors, named):
    passed, sentence = verdict(example("mixed", priors=priors))
    assert not passed and named in sentence


@pytest.mark.parametrize("key", EXAMPLES)
def test_wide_priors_conflict_with_nothing(key):
    unit = example(key).model.unit
    for priors in (preset_priors("vague", unit), {"treatment_effect_sd": cauchy(100 * unit)}):
        assert verdict(example(key, priors=priors))[0]


def test_priors_that_conflict_only_together_fail_too():
    tight = dict.fromkeys(["treatment_effect_mean", "time_trend_mean"], normal(0, 0.015))
    passed, sentence = verdict(live(literature((0, 0, 0, 12)), allow_no_did=True, priors=tight))
    assert not passed and "together may conflict" in sentence


def test_it_claims_no_agreement_that_it_could_not_have_refuted():
    assert "design offsets could hide a difference" in verdict(example("recovery", design_effects=True))[1]
    assert "One study cannot test the model" in verdict(live(literature((1, 0, 0, 0))))[1]


def test_the_funnel_allows_for_covariates_and_for_a_borrowed_trend():
    dose = {"dose": np.linspace(-1, 1, 60)}
    table = literature((20, 0, 0, 40), covariates=dose, beta_cov=0.3, sigma_effect=0.01, sigma_trend=0.1)
    found = funnel(live(table, covariates=["dose"]))
    bounds = map(found.expected, found.errors)
    inside = [bound.lower <= value <= bound.upper for value, bound in zip(found.values, bounds, strict=True)]
    assert np.mean(inside) > 0.88
    assert "corrected for time trend and covariates" in check_charts.funnel_caption(found)


def test_engines_with_one_median_but_other_intervals_do_not_agree():
    fit = example("mixed")
    widened = {**fit.posterior.draws, POOLED: 2 * fit.draws() - fit.estimate().value}
    assert engine_verdict(fit, example("mixed", seed=2))[0]
    assert not engine_verdict(fit, replace(fit, posterior=replace(fit.posterior, draws=widened)))[0]


def test_replicates_follow_the_covariates():
    table = literature(covariates={"dose": np.linspace(-1, 1, 28)}, beta_cov=0.3)
    fit = live(table, covariates=["dose"])
    assert np.corrcoef(predictive.replicated_effects(fit).mean(axis=0), table["dose"])[0, 1] > 0.9


def test_individual_values_fit_unless_they_are_skewed():
    people = as_individual_did(simulate_meta_did(4, 300, 300, seed=1))
    shares = [
        [
            share_inside(check)
            for check in predictive.cell_cdfs(
                meta_did(individual_data=data, engine="live"), "study_1"
            ).values()
        ]
        for data in (people, people.assign(value=np.exp(8 * people["value"])))
    ]
    assert len(shares[0]) == 4
    assert min(shares[0]) > 0.85 > max(shares[1])


def test_the_public_charts():
    fit = live(individual_data=reference("individual"))
    assert len(pp_check_cdf(fit).to_dict()["concat"]) == 3
    assert len(pp_check_cdf(fit, type="individual", study_id="S01").to_dict()["concat"]) == 2
    names = {row.get("name") for rows in pp_check_effects(fit).to_dict()["datasets"].values() for row in rows}
    assert names == {study.id for study in fit.model.studies}
    with pytest.raises(ValueError, match="none"):
        pp_check_cdf(live(reference()), type="individual")


def test_the_verdict_tells_rows_from_studies(shared):
    _, sentence = verdict(live(read_table(shared / "real" / "metapsy_gad_rows.csv")))
    assert "of 120 rows, from 48 studies, lie within" in sentence


@pytest.mark.parametrize("name", ["huge_trend_2_3", "small_trend"])
def test_control_groups_that_changed_contradict_no_trend_and_two_are_too_few_to_pass(name):
    passed, sentence = verdict(live(fault(name), scale="absolute", time_trend="fixed_zero"))
    assert passed is False and sentence.startswith("The studies contradict the assumption of no time trend.")
    passed, sentence = verdict(live(fault(name), scale="absolute"))
    assert passed is None and "because only 2 studies measure the time trend" in sentence


def test_groups_that_started_apart_contradict_no_imbalance():
    table = literature((3, 0, 3, 0))
    table[["mean_pre_treatment", "mean_post_treatment"]] += 0.3
    passed, sentence = verdict(live(table, baseline_imbalance="fixed_zero"))
    assert passed is False and "contradict the assumption of no baseline imbalance" in sentence


@pytest.mark.parametrize("counts", [(1, 0, 0, 0), (4, 0, 0, 0), (0, 0, 0, 8)])
def test_too_few_studies_neither_pass_nor_fail(counts):
    assert verdict(live(literature(counts), **NAIVE))[0] is None
