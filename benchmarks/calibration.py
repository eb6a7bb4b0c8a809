"""How often the 90% interval holds the truth, over literatures simulated person by person.

python -m benchmarks.calibration [stan] [LITERATURES] [SCENARIO …]
python -m benchmarks.calibration borrowing [LITERATURES]
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import borrowing_scenarios
from metadid_core import DataError, FitError, simulate_meta_did, simulate_review
from metadid_core.importing import to_dataset
from metadid_core.model import NAIVE, Analysis, find_problems, posterior_predictive, simulation, tails
from metadid_core.results import fit_analysis, live_fit
from metadid_core.studies import DESIGNS, check

LEVEL = 0.9


@dataclass(frozen=True)
class Scenario:
    """Every baseline is 1, so effects and trends are shares of it. `counts` are did, did_change, rct and pp."""

    name: str
    counts: tuple[int, int, int, int] = (10, 0, 10, 10)
    effect: tuple[float, float] = (-0.25, 0.08)
    trend: tuple[float, float] = (-0.15, 0.05)
    sd: float = 0.35
    n: int | tuple[int, int] = (20, 120)
    truth: dict[str, Any] = field(default_factory=dict)  # further arguments of the simulator
    settings: dict[str, Any] = field(default_factory=dict)
    unreported: float = 0.0  # the share of correlations that go missing
    review: dict[str, Any] | None = None  # arguments of `simulate_review`, which then makes the table


NOISY = {"trend": (-0.15, 0.05), "sd": 0.5, "n": (12, 80)}
SCENARIOS = [
    Scenario("The 50-study example", (17, 0, 17, 16), (-0.333, 0.067), (-0.044, 0.022), 0.27, 80),
    Scenario("Mostly post-only", (10, 0, 20, 0), (-0.333, 0.067), (-0.09, 0.045), 0.27, 100),
    Scenario("Small noisy studies", (10, 0, 10, 10), (-0.25, 0.05), **NOISY),
    Scenario("Many small noisy studies", (40, 0, 40, 40), (-0.25, 0.05), **NOISY),
    Scenario("Small noisy DiD, no effect", (40, 0, 0, 0), (0, 0.05), **NOISY),
    Scenario("Wide heterogeneity", (15, 0, 15, 15), (-0.25, 0.15), (-0.2, 0.15), 0.35, (15, 150)),
    Scenario("Baseline imbalance", truth={"true_imbalance": 0.1, "sigma_imbalance": 0.05}),
    Scenario("Half the correlations missing", truth={"rho": 0.7}, unreported=0.5),
    Scenario("No correlations; 0.7 taken as 0.5", truth={"rho": 0.7}, unreported=1),
    Scenario("Change-only studies", (4, 14, 6, 6)),
    Scenario("Outliers, robust option", truth={"effect_df": 2.5}, settings={"robust_heterogeneity": True}),
    Scenario("A covariate", truth={"beta_cov": {"dose": -0.1}}, settings={"covariates": ["dose"]}),
    Scenario("Absolute scale", (8, 4, 9, 9), settings={"scale": "absolute"}),
    Scenario("Standardised scale", (8, 4, 9, 9), settings={"scale": "smd"}),
    Scenario(
        "Several arms, measures and follow-ups",
        (8, 2, 5, 10),
        review={"arms": 2, "measures": 3, "follow_ups": 2},
    ),
    Scenario(
        "Uncontrolled studies ran longer",
        (12, 0, 0, 18),
        review={"weeks": [4, 8, 16], "uncontrolled_weeks": [16, 32], "trend_per_doubling": -0.05},
    ),
    Scenario("Cluster trials", n=(60, 240), review={"cluster_size": 15, "icc": 0.1}),
    Scenario("Crossover trials", review={"crossover": True}),
]


def simulated(scenario: Scenario, rng: np.random.Generator) -> tuple[pd.DataFrame, pd.Series]:
    """A table, and each of its rows' true effect."""
    count, counts = sum(scenario.counts), dict(zip(DESIGNS, scenario.counts, strict=True))
    if scenario.review:
        table = simulate_review(counts, scenario.n, seed=int(rng.integers(2**31)), **scenario.review)
        return table.drop(columns="true_effect"), table["true_effect"]
    dose = rng.normal(size=count)
    people = simulate_meta_did(
        count,
        scenario.n,
        scenario.n,
        *scenario.effect,
        *scenario.trend,
        baseline_mean=1,
        within_sd=scenario.sd,
        covariates={"dose": dose - dose.mean()},
        seed=int(rng.integers(2**31)),
        **scenario.truth,
    )
    table = simulation.as_literature(people, counts)
    table.loc[rng.random(count) < scenario.unreported, "rho"] = np.nan
    return table, table["study_id"].map(people.groupby("study_id")["true_effect"].first())


def one_literature(engine: str, number: int, seed: int) -> dict[str, float]:
    scenario, rng = SCENARIOS[number], np.random.default_rng([number, seed])
    table, own = simulated(scenario, rng)
    unit = scenario.sd if scenario.settings.get("scale") == "smd" else 1
    effect, tau = np.divide(scenario.effect, unit)
    analysis = Analysis(to_dataset(table)).with_settings(
        **scenario.settings, interval=LEVEL, seed=seed, engine=engine
    )
    # A study whose baseline is too near zero is left out, as a user would be asked to do.
    analysis = analysis.with_settings(exclude=[problem.study for problem in find_problems(analysis)])
    try:
        default = fit_analysis(analysis)
    except FitError:
        return {"failed": 1}
    models = {
        "default": default,
        "live": live_fit(analysis),
        "naive": live_fit(analysis.with_settings(**NAIVE)),
    }
    estimates = {name: model.estimate() for name, model in models.items()}
    effects = posterior_predictive.draw_study_values(
        default.model, posterior_predictive.thinned(default.posterior.draws, 400), rng
    )[..., 0]
    own = own.set_axis(check(analysis.data).ids)[[study.id for study in analysis.studies]] / unit
    return {
        **{name: e.lower <= effect <= e.upper for name, e in estimates.items()},
        "studies": own.between(*np.quantile(effects, tails(LEVEL)[1:], axis=0)).mean(),
        "tau bias": default.estimate("treatment_effect_sd").value / tau - 1,
        "bias": (estimates["default"].value - effect) / default.draws().std(),
        "failed": 0,
    }


def one_borrowing_literature(number: int, seed: int) -> dict[str, float]:
    scenario = list(borrowing_scenarios.SCENARIOS.values())[number]
    try:
        found, truth = scenario(np.random.default_rng([number, seed, 1]))
    except DataError:
        return {"asks": 1, "holds": np.nan}
    return {"asks": 0, "holds": found.lower <= truth <= found.upper}


def borrowing(count: int) -> None:
    print("| Scenario | Holds the truth | Asks instead |\n|---|--:|--:|")
    with ProcessPoolExecutor() as pool:
        for number, name in enumerate(borrowing_scenarios.SCENARIOS):
            results = pool.map(partial(one_borrowing_literature, number), range(count), chunksize=10)
            mean = 100 * pd.DataFrame(results, dtype=float).mean()
            holds = "" if mean.isna()["holds"] else f"{mean['holds']:.1f}"
            print(f"| {name} | {holds} | {mean['asks']:.0f} |", flush=True)


def pooled_effects(engine: str, count: int, chosen: list[int]) -> None:
    print(f"{count} literatures a scenario, on the {engine} engine")
    print("| Scenario | did / change / rct / pp | Default | Naive | Studies | Bias of τ | Bias / SD |")
    print("|---|---|--:|--:|--:|--:|--:|")
    every = []
    with ProcessPoolExecutor() as pool:
        for number in chosen or range(len(SCENARIOS)):
            results = pool.map(partial(one_literature, engine, number), range(count), chunksize=10)
            every.append(pd.DataFrame(results, dtype=float))
            mean = every[-1].mean()
            cells = [
                SCENARIOS[number].name,
                " / ".join(map(str, SCENARIOS[number].counts)),
                *(f"{100 * mean[name]:.1f}" for name in ("default", "naive", "studies")),
                f"{mean['tau bias']:+.0%}",
                f"{mean['bias']:+.2f}",
            ]
            print(f"| {' | '.join(cells)} |", flush=True)
    total = pd.concat(every)
    print(
        f"In all: {total['default'].mean():.1%} of {len(total):,}, against {total['live'].mean():.1%} on the live "
        f"engine; {total['failed'].sum():.0f} not fitted"
    )


def main() -> None:
    count, *chosen = [int(word) for word in sys.argv[1:] if word.isdigit()] or [1000]
    if "borrowing" not in sys.argv:
        pooled_effects("stan" if "stan" in sys.argv else "live", count, chosen)
    if not chosen and "stan" not in sys.argv:
        borrowing(count)


if __name__ == "__main__":
    main()
