"""Both engines against oracle.stan, which samples each study's own values instead of integrating them out."""

import hashlib
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from metadid_core import paths
from metadid_core.engines import toolchain
from metadid_core.model import GAP, random_effects
from tests.model.test_densities import everything
from tests.model.test_rows import review
from tests.tables import assert_agrees, borrowing, literature, live, median_and_width

SOURCE = Path(__file__).with_name("oracle.stan")
MEANS = {"time_trend_mean": 0, "baseline_difference_mean": 2, "pp_baseline_mean": 4}
SPREADS = ["treatment_effect_sd", "time_trend_sd", "baseline_difference_sd", "pp_baseline_sd"]
# The counts of did, did_change, rct and pp; whether to add directions, randomisation and missing ρ; the settings.
CASES = {
    "did": ((10, 0, 0, 0), False, {}),
    "change scores": ((0, 10, 0, 0), False, {"scale": "absolute"}),
    "post-only": ((6, 0, 8, 0), False, {}),
    "uncontrolled": ((6, 0, 0, 8), False, {"pp_trend_shift": 0.05}),
    "naive": ((6, 0, 4, 4), False, {"time_trend": "fixed_zero", "baseline_imbalance": "fixed_zero"}),
    "regression": ((8, 2, 4, 4), False, {"scale": "smd", "design_effects": True, "covariates": ["dose"]}),
    "multiplier": ((8, 2, 4, 4), False, {"multiplicative_covariates": ["setting"], "match_r": True}),
    "bivariate": ((6, 0, 2, 8), False, {"scale": "absolute", "pp_likelihood": "bivariate"}),
    "robust": ((8, 2, 4, 4), False, {"robust_heterogeneity": True}),
    "not linked": ((8, 2, 4, 4), False, {"correlated_effects": False}),
    "both directions": ((12, 2, 4, 4), True, {"pp_trend_shift": 0.05}),
    "not parallel": ((12, 2, 4, 4), True, {"regression_to_mean": 0.6, "treated_trend_shift": 0.05}),
    "full trust": ((12, 2, 4, 4), True, {"pp_trend_discrepancy": 0}),
}
SEVERAL_ROWS = {
    "mixed": ({"did": 6, "did_change": 2, "pp": 5}, {"trend_covariates": "age"}),
    "post-only": ({"did": 5, "rct": 8}, {}),
    "not parallel": ({"did": 6, "did_change": 2, "pp": 3}, {"regression_to_mean": 0.6}),
    "robust": ({"did": 6, "rct": 3, "pp": 3}, {"robust_heterogeneity": True}),
}


@pytest.fixture(scope="module")
def oracle(stan):
    """Compiled once for each version of its source."""
    import cmdstanpy

    program = paths.cache() / "oracle" / hashlib.sha256(SOURCE.read_bytes()).hexdigest()[:16] / "oracle"
    program = program.with_suffix(stan.suffix)
    if not program.exists():
        program.parent.mkdir(parents=True, exist_ok=True)
        source = Path(shutil.copy(SOURCE, program.parent))
        toolchain.compile_program(source, program, toolchain._Build.wanted().home)
    return cmdstanpy.CmdStanModel(exe_file=program)


def place_of_mean(model, name):
    coefficients = list(model.regression.coefficients)
    if name in coefficients:
        return coefficients.index(name)
    return len(coefficients) + MEANS[name.partition("[")[0]] + name.endswith("[lower]")


def distinct(model, rows):
    return model.contrasts.distinct(rows.tolist())


def oracle_data(fit):
    """From the studies and the settings, not from the blocks' X and Z."""
    model, settings, studies = fit.model, fit.settings, fit.model.studies
    designs, x = np.array([study.design for study in studies]), model.regression.design
    lower = np.array([study.direction == "lower" for study in studies])
    signs = np.where(lower, -1, 1)
    location, scale, unit = np.zeros(x.shape[1] + 5), np.ones(x.shape[1] + 5), np.ones(x.shape[1] + 5)
    for name, prior in (model.regression.coefficients | model.random_effects.pools).items():
        place = place_of_mean(model, name)
        location[place], scale[place], unit[place] = prior.mean, prior.sd, 3 * fit.draws(name).std()
    rows = pd.DataFrame([{**vars(study), "name": study.name} for study in studies]).fillna({"follow_up": 0})
    kept = np.flatnonzero(
        np.vstack([distinct(model, own) for own in rows.groupby("name", sort=False).indices.values()])
    )
    study, slopes = (
        rows.groupby("name", sort=False).ngroup().to_numpy(),
        [n for n in model.trend.coefficients if n != GAP],
    )

    def first_alike(*columns):
        return 1 + rows.reset_index().groupby(["name", *columns])["index"].transform("first").to_numpy()

    return {
        "K": len(studies),
        "B": study.max() + 1,
        "study": study + 1,
        "same_trend": first_alike("measure", "follow_up"),
        "same_start": first_alike("measure", "arm"),
        "several": int(study.max() + 1 < len(studies)),
        "N": len(kept),
        "kept": kept + 1,
        "starts": 1 + np.searchsorted(study[kept // 3], np.arange(study.max() + 2)),
        "uncontrolled": (designs == "pp") * int(not settings.design_effects),
        "discrepancy": settings.pp_trend_discrepancy,
        "lean": model.named_priors["lkj_eta"].lean,
        "C": len(slopes),
        "trend_x": model.trend.design[:, : len(slopes)],
        "trend_slope_scale": [model.priors[name].sd for name in slopes],
        "design": 1 + (designs == "rct") + 2 * (designs == "pp"),
        "y": model.contrasts.values.ravel(),
        "S": model.contrasts.joint_covariance(np.arange(len(studies))[None], model.blocks.rho)[0][
            np.ix_(kept, kept)
        ],
        "relative": int(settings.scale == "relative"),
        "has_trend": [int(model.borrowing.has_trend(study)) for study in studies],
        "has_imbalance": [int(model.borrowing.has_imbalance(study)) for study in studies],
        "has_baseline": (designs == "pp") * int(settings.pp_likelihood == "bivariate"),
        "signs": signs,
        "trend_shift": settings.pp_trend_shift * signs * (designs == "pp"),
        "regression": [settings.regression_to_mean * (not study.randomised) for study in studies],
        "treated_shift": settings.treated_trend_shift * signs * [not study.randomised for study in studies],
        "direction": 1 + lower,
        "P": x.shape[1],
        "Q": len(model.regression.multipliers),
        "x": x,
        "membership": model.regression.membership,
        "robust": int(settings.robust_heterogeneity),
        "correlated": int(settings.correlated_effects),
        "mean_location": location,
        "mean_scale": scale,
        "mean_unit": unit,
        "spread_scale": [model.priors[name].scale if name in model.priors else 1 for name in SPREADS],
    }


@pytest.mark.parametrize("case", CASES)
def test_both_engines_agree_with_the_oracle(case, oracle, tmp_path):
    counts, mixed, settings = CASES[case]
    truth = {"sigma_effect": 0.08, "sigma_trend": 0.06, "rho_effect_trend": -0.7, "sigma_imbalance": 0.04}
    table = literature(counts, n=(20, 60), true_imbalance=0.05, baseline_sd=0.1, **truth)
    table = table.assign(dose=np.arange(len(table)) % 5, setting=np.arange(len(table)) % 2)
    if mixed:  # where higher is better, the treatment raises the outcome
        table = everything(table)
        for column in table.columns.intersection(["mean_post_treatment", "mean_change_treatment"]):
            table.loc[table["direction"] == "higher", column] += 0.4
    assert_agreement(table, settings, oracle, tmp_path)


@pytest.mark.parametrize("case", SEVERAL_ROWS)
def test_they_also_agree_where_studies_have_several_rows(case, oracle, tmp_path):
    counts, settings = SEVERAL_ROWS[case]
    table = review(counts, n=(20, 60), sigma_trend=0.1, weeks=[6, 12]).assign(randomised="no")
    table["age"] = pd.factorize(table["study_id"])[0] % 3
    assert_agreement(table, settings, oracle, tmp_path)


def assert_agreement(table, settings, oracle, tmp_path):
    fit = live(table, **settings)
    model, options = fit.model, {"chains": 2, "iter_warmup": 300, "iter_sampling": 1500, "seed": 1}
    found = oracle.sample(
        oracle_data(fit), **options, inits=0.1, adapt_delta=0.9, output_dir=tmp_path, show_progress=False
    ).stan_variables()

    expected = {
        name: found["mu"][:, place_of_mean(model, name)]
        for name in model.coefficients
        if name not in model.trend.coefficients
    }
    expected |= dict(
        zip(model.trend.coefficients, found.get("trend_slope", np.empty((0, 0))).T, strict=False)
    )
    expected |= {GAP: found["gap"], **dict(zip(random_effects.SHARES, found["share"].T, strict=True))}
    expected |= dict(zip(SPREADS, found["tau"].T, strict=True))
    expected |= {name: found["m"][:, i] for i, name in enumerate(model.regression.multipliers)}
    expected |= {"nu": found["nu"], "effect_trend_correlation": found["r"]}
    for own in (fit, borrowing(table, **settings)):
        for name in (*model.coefficients, *model.hyperparameters):
            assert_agrees(name, own.draws(name), *median_and_width(expected[name]))
    for draws, theta in zip(fit.study_draws(), (model.signs * found["theta"]).T, strict=True):
        assert_agrees("a study's effect", draws, *median_and_width(theta))
