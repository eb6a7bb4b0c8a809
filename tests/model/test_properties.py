"""Over random tables and settings: controls are honest about their effect, and sentences about their numbers."""

import re
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest

from metadid_core import DataError, simulate_ratios
from metadid_core.engines import stan
from metadid_core.importing import to_dataset
from metadid_core.model import (
    ASSUMPTION_CONTROLS,
    BASELINE_DIFFERENCE,
    PRESETS,
    SCALES,
    TREND,
    Analysis,
    Settings,
    build_model,
    disabled_reason,
    find_problems,
    label,
    preset_priors,
)
from metadid_core.results import live_fit
from pages.shared.fit_sentences import pooled_meaning, probability_of_benefit
from tests.export.paragraphs import model_methods
from tests.tables import adds_imbalance, literature

SEEDS, FIRST_RATIO_SEED = range(150), 120
OTHER_VALUES = {
    "time_trend": "fixed_zero",
    "baseline_imbalance": "fixed_zero",
    "pp_trend_shift": -0.05,
    "design_effects": True,
    "robust_heterogeneity": True,
    "correlated_effects": False,
    "pp_trend_discrepancy": 1.0,
    "trend_covariates": ("dose",),
    "follow_up_slopes": False,
    "measure_correlation": 0.3,
    "assumed_icc": 0.2,
    "standardiser": "post",
    "covariates": ("dose",),
    "center_covariates": False,
    "multiplicative_covariates": ("setting",),
    "hierarchical_rho": False,
    "assumed_rho": 0.2,
    "pp_likelihood": "bivariate",
    "allow_no_did": True,
    "match_r": True,
    "borrowed_sd_factor": 2.0,
    "regression_to_mean": 0.4,
    "treated_trend_shift": 0.03,
    "overdispersion": True,
}


def random_table(rng, scale):
    counts = rng.integers(1, 5, 4) * (rng.random(4) < 0.55)
    counts[rng.integers(4)] += not counts.any()
    table = literature(tuple(counts), seed=int(rng.integers(1000)), true_effect=rng.choice([-0.3, 0, 0.1]))
    size = len(table)

    def some(share):
        return rng.random(size) < rng.choice([0, share, 1], p=[0.4, 0.4, 0.2])

    table["rho"] = table["rho"].mask(some(0.5)) if "rho" in table else np.nan
    table["randomised"] = np.where(some(0.5), "yes", rng.choice(["no", ""]))
    table["dose"], table["setting"] = rng.random(size), rng.choice(["home", "clinic"], size)
    table.loc[table["design"].eq("did_change") & ~some(0.5), "mean_pre_control"] = 1.0
    table.loc[table["design"].eq("pp") & some(0.5), "sd_change_treatment"] = 0.2
    if rng.random() < 0.25:
        table["direction"] = rng.choice(["higher", "lower"], size)
    reported = some(0.3) & (rng.random() < 0.6)
    table.loc[reported, table.filter(regex="^(n_|mean_|sd_|rho)").columns] = np.nan
    with_trend = reported & table["design"].eq("did") & some(0.5)
    table["effect"] = np.where(reported, rng.normal(-0.1, 0.05, size), np.nan)
    table["effect_se"], table["effect_scale"] = (
        np.where(reported, 0.08, np.nan),
        np.where(reported, scale, ""),
    )
    table["trend"], table["trend_se"] = np.where(with_trend, [[-0.1], [0.05]], np.nan)
    table["follow_up"] = np.where(some(0.8), rng.choice([6, 12, 26], size), np.nan)
    table["clusters_treatment"] = np.where(some(0.5) & ~reported, 6, np.nan)
    table["sd_borrowed"] = np.where(
        (table["dose"] < 0.1) & table["design"].eq("rct"), "sd_post_treatment", ""
    )
    if rng.random() < 0.25:
        again = table[:2].assign(measure="Second")
        table = pd.concat([table.assign(measure="First"), again], ignore_index=True)
    return table


def random_ratio_table(rng, scale):
    counts = dict(zip(("did", "rct", "pp"), rng.integers([1, 0, 0], 5).tolist(), strict=True))
    table = simulate_ratios(counts, scale, baseline=rng.choice([0.02, 0.3]), seed=int(rng.integers(1000)))
    size = len(table)
    table["randomised"] = rng.choice(["yes", "no"], size)
    table["dose"], table["setting"] = rng.random(size), rng.choice(["home", "clinic"], size)
    table["rho"] = np.where(rng.random(size) < 0.2, 0.4, np.nan)
    table["follow_up"] = rng.choice([6, 12, 26], size)
    if rng.random() < 0.4:
        table = pd.concat([table, table[-2:].assign(follow_up=52)], ignore_index=True)
    return table.drop(columns="true_effect")


@cache
def random_analysis(seed):
    """It may have problems."""
    rng = np.random.default_rng(seed)
    if seed < FIRST_RATIO_SEED:
        scale = str(rng.choice(["relative", "relative", "absolute", "smd"]))
        table = random_table(rng, scale)
    else:
        scale = str(rng.choice([name for name, each in SCALES.items() if each.display.log_axis]))
        table = random_ratio_table(rng, scale)
    # As a file of people's values arrives, once it is reduced.
    people = table["study_id"][table["rho"].notna() & (rng.random() < 0.4)]
    analysis = Analysis(replace(to_dataset(table), reduced=tuple(people)))
    preset = rng.choice(list(PRESETS), p=[0.7, 0.1, 0.1, 0.1])
    return analysis.with_settings(
        **{name: value for name, value in OTHER_VALUES.items() if rng.random() < 0.15},
        scale=scale,
        priors=preset_priors(preset, SCALES[scale].prior_unit(analysis.studies)),
        benefit=rng.choice([None, "higher", "lower"]),
        threshold=rng.choice([0, 0.05]),
        interval=rng.choice([0.8, 0.95]),
        exclude=table["study_id"][1:2] if rng.random() < 0.2 else [],
    )


def mended(analysis):
    """After the last remedy that each problem offers; None if one has no such remedy."""
    while problems := find_problems(analysis):
        if not problems[0].fixes:
            return None
        analysis = analysis.with_settings(**dict(problems[0].fixes[-1].settings))
    return analysis


FITTING = [seed for seed in SEEDS if mended(random_analysis(seed))]


def what_is_fitted(analysis):
    """All that an engine is given, or None if the analysis is refused."""
    try:
        model = build_model(analysis)
    except DataError:
        return None
    data = stan.stan_data(model)
    del data["point_center"], data["point_root"]  # Stan's coordinates, which do not affect the posterior
    return {name: [f"{x + 0.0:.10g}" for x in np.ravel(values)] for name, values in data.items()}


def test_the_random_analyses_reach_every_setting():
    assert set(OTHER_VALUES) == set(ASSUMPTION_CONTROLS) and len(FITTING) > 100
    analyses = [mended(random_analysis(seed)) for seed in FITTING]
    for name in set(ASSUMPTION_CONTROLS) - {
        "covariates",
        "multiplicative_covariates",
        "robust_heterogeneity",
    }:
        assert {disabled_reason(name, a.studies, a.settings) is None for a in analyses} == {True, False}, name


@pytest.mark.parametrize("seed", FITTING)
def test_a_control_is_idle_exactly_when_it_changes_nothing(seed):
    analysis = mended(random_analysis(seed))
    fitted = what_is_fitted(analysis)
    for name, other in OTHER_VALUES.items():
        value = Settings.model_fields[name].default if getattr(analysis.settings, name) == other else other
        if name == "trend_covariates":  # these two have defaults that depend on the rest
            trending = list(filter(build_model(analysis).borrowing.has_trend, analysis.studies))
            varying = [c for c in ("dose", "measure") if len({row.extras.get(c) for row in trending}) > 1][:1]
            value = () if set(varying) <= set(analysis.settings.trend_columns) else varying
        elif name == "overdispersion":
            value = not analysis.settings.allows_overdispersion
        elif name == "standardiser":
            value = "baseline" if build_model(analysis).base == "after" else other
        changed = what_is_fitted(analysis.with_settings(**{name: value}))
        if not disabled_reason(name, analysis.studies, analysis.settings):
            assert changed != fitted, name
        elif changed or name != "design_effects":
            assert changed == fitted, name  # that one is also disabled where it would be refused


def test_every_remedy_removes_its_problem_and_names_no_code():
    problems = [(a, problem) for a in map(random_analysis, SEEDS) for problem in find_problems(a)]
    assert len(problems) > 30
    for analysis, problem in problems:
        assert not re.search(r"[a-z]_[a-z]|\bdid\b", f"{problem.cause} {problem.remedy}")
        for fix in problem.fixes:
            left = find_problems(analysis.with_settings(**dict(fix.settings)))
            assert (problem.cause, problem.study, problem.column) not in {
                (p.cause, p.study, p.column) for p in left
            }


def numbers(text):
    return [float(x.replace(",", "").replace("−", "-")) for x in re.findall(r"−?\d[\d,]*(?:\.\d+)?", text)]


@pytest.mark.parametrize("seed", FITTING)
def test_no_sentence_contradicts_the_numbers_or_the_model(seed):
    fit = live_fit(mended(random_analysis(seed)))
    if not fit.units.display.log_axis:
        check_headline(fit)
    check_chance(fit)
    check_model(fit)


def check_headline(fit):
    effect, sentence = fit.estimate(), fit.sentence
    crosses = effect.lower < 0 < effect.upper
    if "no clear difference" in sentence:
        assert crosses
        size, level, *ends = 0, *numbers(sentence)
    else:
        assert bool(re.search("[Tt]reatment (lowered|worsened)", sentence)) == (effect.value < 0)
        assert sentence.startswith("The result is unclear.") == crosses
        size, level, *ends = numbers(sentence)
    truth = np.abs([effect.lower, effect.upper])
    expected = [abs(effect.value), *(truth if crosses else sorted(truth))]
    rounding = 0.05 * (effect.upper - effect.lower)
    assert fit.units.display.inverse(np.array([size, *ends])) == pytest.approx(expected, abs=rounding)
    assert level == 100 * fit.settings.interval
    if fit.settings.scale == "relative":
        assert effect.value > -1
        assert (
            fit.mixed_directions or effect.lower > -1 or any("fall of 100%" in text for text in fit.caveats)
        )


def check_chance(fit):
    chance, effect, tail = probability_of_benefit(fit), fit.estimate(), (1 - fit.settings.interval) / 2
    upwards = "a rise" in chance.label or ("benefit" in chance.label and fit.benefit == "higher")
    assert ("benefit" in chance.label) == bool(fit.benefit)
    worst, best = (effect.lower, effect.upper) if upwards else (-effect.upper, -effect.lower)
    assert (chance.probability > 1 - tail) == (worst > fit.settings.threshold)
    assert (chance.probability < tail) == (best < fit.settings.threshold)


def check_model(fit):
    """Each claim against the arrays that the engines are given."""
    model, settings, population = fit.model, fit.settings, fit.model.random_effects
    said = " ".join([str(fit), fit.details, pooled_meaning(fit) or "", *model_methods(fit)])
    rct, pp = model.of_design("rct"), model.of_design("pp")

    def lent(borrowers, pool_of, contrast):
        return np.isin(pool_of[borrowers], pool_of[model.contrasts.seen[:, contrast]])

    trends = lent(model.adds_trend | model.is_ratio, population.trend_pool, TREND)
    post_only = adds_imbalance(model) & rct
    imbalances = lent(post_only, population.start_pool, BASELINE_DIFFERENCE)
    blind = np.zeros(len(model.studies), bool)
    blind[model.adds_trend | model.is_ratio] |= ~trends
    blind[post_only] |= ~imbalances
    guessed = blind.sum()
    claims = {
        "assumes parallel trends": not (rct | pp).all(),
        "it is assumed that 40% of the difference": (adds_imbalance(model) & ~rct).any(),
        "without treatment than parallel trends": model.blocks.offsets.any(),
        "one like that of the control groups": trends.any(),
        "its prior decides how much": not trends.all(),
        "as in the studies that measured it": imbalances.any(),
        "measures baseline imbalance, so its prior": not imbalances.all(),
        "the priors drive the answer": guessed == len(model.studies),
        "on the prior for that bias": 0 < guessed < len(model.studies),
        "uncontrolled studies are assumed to end": model.trend_shifts.any(),
        "and is estimated from": "rho_mean" in model.priors,
        "Student-t": "nu" in model.priors,
        "correlated with its time trend": "effect_trend_correlation" in model.priors,
        "a controlled before-after design": any(name.startswith("delta") for name in model.priors),
        "fewer than five": len({study.name for study in model.studies}) < 5,
    }
    for words, true in claims.items():
        assert (words in said) == true, words
    assert "assumed to have none" not in said or not (model.adds_trend | model.is_ratio).any()
    assert (
        "The model is that of" not in said
        or disabled_reason("match_r", model.studies, settings)
        or settings.match_r
    )
    assert "of the control mean;" not in fit.sentence or (
        rct.any() and not model.is_ratio[~adds_imbalance(model)].any()
    )
    assert "% of baseline;" not in fit.sentence or not rct.all()
    for name in (*ASSUMPTION_CONTROLS, "exclude"):
        changed = getattr(settings, name) != settings.default(name)
        assert (f"{label(name)}: " in (fit.departures or "")) == changed, name
    assert ("Priors, " in (fit.departures or "")) == bool(settings.priors.chosen())
