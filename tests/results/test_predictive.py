import numpy as np
import pytest

from metadid_core import meta_did, pp_check_cdf, pp_check_effects, simulate_meta_did
from metadid_core.model.settings import NAIVE
from metadid_core.results import predictive
from metadid_core.studies.simulate import as_individual_did
from tests.tables import literature, live, reference


def judge(fit):
    """The verdict, and the least share of any design's distribution function that lies in its band."""
    replicated = predictive.replicated_effects(fit)
    checks = predictive.study_checks(fit, replicated), predictive.design_checks(fit, replicated)
    return predictive.predictive_verdict(fit, *checks)[0], min(
        map(share_inside, predictive.effect_cdfs(fit, replicated).values())
    )


def share_inside(check):
    return np.mean((check.band[1] - 0.01 <= check.observed) & (check.observed <= check.band[2] + 0.01))


@pytest.mark.parametrize("seed", range(5))
def test_with_a_large_trend_the_model_passes_and_the_naive_one_fails(seed):
    table = literature((12, 0, 12, 12), true_trend=-0.3, seed=seed)
    passed, inside = judge(live(table))
    assert passed and inside > 0.9
    passed, inside = judge(live(table, **NAIVE))
    assert not passed and inside < 0.85


def test_replicates_follow_the_covariates():
    table = literature(covariates={"dose": np.linspace(-1, 1, 28)}, beta_cov=0.3)
    fit = live(table, covariates=["dose"])
    assert np.corrcoef(predictive.replicated_effects(fit).mean(axis=0), table["dose"])[0, 1] > 0.9


def test_individual_values_fit_unless_they_are_skewed():
    people = as_individual_did(simulate_meta_did(4, 300, 300, seed=1))
    shares = [
        [
            share_inside(check)
            for check in predictive.cell_cdfs(meta_did(individual_data=data, engine="live"), "study_1")
        ]
        for data in (people, people.assign(value=np.exp(8 * people["value"])))
    ]
    assert len(shares[0]) == 4
    assert min(shares[0]) > 0.85 > max(shares[1])


def test_the_public_charts():
    fit = meta_did(individual_data=reference("individual"), engine="live")
    assert len(pp_check_cdf(fit).to_dict()["concat"]) == 3
    assert len(pp_check_cdf(fit, type="individual", study_id="S01").to_dict()["concat"]) == 2
    names = {row.get("name") for rows in pp_check_effects(fit).to_dict()["datasets"].values() for row in rows}
    assert names == {study.id for study in fit.model.studies}
    with pytest.raises(ValueError, match="none"):
        pp_check_cdf(live(reference()), type="individual")
