"""How often the 90% interval holds the truth, over literatures simulated person by person.

python -m benchmarks.calibration [LITERATURES] [SCENARIO …]
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from metadid_core import simulate_meta_did
from metadid_core.model.analysis import Analysis
from metadid_core.model.estimate import tails
from metadid_core.model.generative import draw_study_values, thinned
from metadid_core.model.settings import NAIVE
from metadid_core.model.simulate import as_literature
from metadid_core.model.validation import find_problems
from metadid_core.reading.load import to_dataset
from metadid_core.results.fit import live_fit
from metadid_core.studies.study import DESIGNS

MODELS = {"default": {}, "naive": NAIVE, "match_r": {"match_r": True}}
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
]


def one_literature(number: int, seed: int) -> dict[str, float]:
    scenario, rng = SCENARIOS[number], np.random.default_rng([number, seed])
    count = sum(scenario.counts)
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
    table = as_literature(people, dict(zip(DESIGNS, scenario.counts, strict=True)))
    table.loc[rng.random(count) < scenario.unreported, "rho"] = np.nan

    unit = scenario.sd if scenario.settings.get("scale") == "smd" else 1
    effect, tau = np.divide(scenario.effect, unit)
    analysis = Analysis(to_dataset(table)).with_settings(**scenario.settings, interval=LEVEL, seed=seed)
    # A study whose baseline is too near zero is left out, as a user would be asked to do.
    analysis = analysis.with_settings(exclude=[problem.study for problem in find_problems(analysis)])
    fits = {name: live_fit(analysis.with_settings(**model)) for name, model in MODELS.items()}
    estimates, default = {name: fit.estimate() for name, fit in fits.items()}, fits["default"]
    effects = draw_study_values(default.model, thinned(default.posterior.draws, 400), rng)[..., 0]
    own = people.groupby("study_id")["true_effect"].first()[[study.id for study in analysis.studies]] / unit
    return {
        **{name: e.lower <= effect <= e.upper for name, e in estimates.items()},
        "studies": own.between(*np.quantile(effects, tails(LEVEL)[1:], axis=0)).mean(),
        "tau bias": default.estimate("treatment_effect_sd").value / tau - 1,
        "bias": (estimates["default"].value - effect) / default.draws().std(),
    }


def main() -> None:
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    print(
        f"{count} literatures a scenario; standard error {100 * (LEVEL * (1 - LEVEL) / count) ** 0.5:.1f} points"
    )
    print(
        "| Scenario | did / change / rct / pp | Default | Naive | `match_r` | Studies | Bias of τ | Bias / SD |"
    )
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    with ProcessPoolExecutor() as pool:
        for number in map(int, sys.argv[2:]) if sys.argv[2:] else range(len(SCENARIOS)):
            mean = pd.DataFrame(pool.map(partial(one_literature, number), range(count), chunksize=20)).mean()
            cells = [
                SCENARIOS[number].name,
                " / ".join(map(str, SCENARIOS[number].counts)),
                *(f"{100 * mean[name]:.1f}" for name in (*MODELS, "studies")),
                f"{mean['tau bias']:+.0%}",
                f"{mean['bias']:+.2f}",
            ]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
