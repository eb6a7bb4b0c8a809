"""Live fits of random simulated tables, with the default and with random options, and a list of the slowest.

python -m benchmarks.slowest [TABLES [FIRST]]

Times are processor time from a table in memory to the estimate, as multiples of the usual fit of 50 studies.
"""

import statistics
import sys
import time
from typing import Any, NamedTuple, get_args

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from metadid_core import DataError, FitError, meta_did, normal, simulate_ratios, simulate_review
from metadid_core.studies import DESIGNS, ScaleName
from tests.tables import reference, renamed

# Percentages are drawn most often, since their ratios make the hardest posteriors.
SCALES = ("relative", "relative", *get_args(ScaleName))
EVENT_SCALES = ("odds_ratio", "risk_ratio", "rate_ratio")
SMALL_ROWS, LISTED = 200, 8
# These only answer the questions that a table can raise.
ANSWERS = {"baseline_imbalance": "estimated", "measures_share_unit": True, "assumed_rho": 0.5}
OPTIONS: list[dict[str, Any]] = [
    {"robust_heterogeneity": True},
    {"design_effects": True},
    {"correlated_effects": False},
    {"covariates": ["dose"]},
    {"multiplicative_covariates": ["setting"]},
    {"pp_trend_shift": 0.2},
    {"pp_trend_discrepancy": 0},
    {"priors": {"treatment_effect_mean": normal(1, 0.05)}},
    {"priors": {"time_trend_mean": normal(0.5, 0.05)}},
]


class Timing(NamedTuple):
    seconds: float
    rows: int
    failed: bool
    description: str


def random_table(rng: np.random.Generator, scale: Any) -> pd.DataFrame:
    """From 2 to 2,000 studies, most often few, in a lopsided mix. Some have several rows a study."""
    studies = round(2 * 1000 ** (rng.random() ** 2))
    designs = [design for design in DESIGNS if design != "did_change" or scale not in EVENT_SCALES]
    drawn = rng.multinomial(studies - 1, rng.dirichlet(np.full(len(designs), 0.4)))
    drawn[0] += 1  # a controlled before-after study, from which the others can borrow
    counts, n = dict(zip(designs, drawn.tolist(), strict=True)), (10, int(rng.choice([30, 120, 500])))
    truth: dict[str, Any] = {
        "true_effect": rng.choice([-0.25, 0, 0.1]),
        "sigma_effect": rng.choice([0, 0.03, 0.1]),
        "true_trend": rng.choice([-0.3, 0, 0.1]),
        "sigma_trend": rng.choice([0, 0.03, 0.1]),
        "seed": int(rng.integers(10**6)),
    }
    if scale in EVENT_SCALES:
        table = simulate_ratios(counts, scale, n, baseline=rng.choice([0.02, 0.2]), **truth)
    else:
        arms, measures, follow_ups = (
            rng.integers(1, 6 if studies < 20 else 3, 3) if rng.random() < 1 / 3 else (1, 1, 1)
        )
        table = simulate_review(
            counts,
            n,
            arms=int(arms),
            measures=int(measures),
            follow_ups=int(follow_ups),
            within_sd=0.25,
            **truth,
        )
    study = pd.factorize(table["study_id"])[0]
    table["dose"], table["setting"] = rng.normal(size=studies)[study], rng.choice(["a", "b"], studies)[study]
    table["randomised"] = np.where((rng.random(studies) < rng.choice([0, 0.5, 1]))[study], "yes", "no")
    table.loc[table["design"] == "pp", "randomised"] = "no"
    return table


def random_case(number: int) -> tuple[pd.DataFrame, dict[str, Any], dict[str, Any]]:
    """A table, the settings of its default fit, and one or more options."""
    rng = np.random.default_rng(number)
    table, settings = random_table(rng, scale := str(rng.choice(SCALES))), ANSWERS | {"scale": scale}
    chosen = rng.permutation(len(OPTIONS))[: rng.integers(1, 4)]
    return table, settings, {name: value for i in chosen for name, value in OPTIONS[i].items()}


def timed(table: pd.DataFrame, settings: dict[str, Any], name: str) -> Timing:
    start, failed = time.process_time(), False
    try:
        meta_did(table, engine="live", **settings).estimate()
    except FitError:
        failed = True
    seconds = time.process_time() - start
    counts = table.drop_duplicates("study_id")["design"].value_counts()
    designs = "/".join(str(counts.get(design, 0)) for design in DESIGNS)
    options = ", ".join(
        str(value) if key in ("scale", "priors") else key
        for key, value in settings.items()
        if key not in ANSWERS
    )
    return Timing(seconds, len(table), failed, f"{name} | {designs} | {len(table)} | {options}")


def report(title: str, timings: list[Timing], usual: float) -> None:
    small = [timing.seconds / usual for timing in timings if timing.rows <= SMALL_ROWS]
    median, high = np.quantile(small, [0.5, 0.99])
    print(f"\n{title}: {sum(timing.failed for timing in timings)} of {len(timings)} failed.")
    print(
        f"The {len(small)} of up to {SMALL_ROWS} rows: median {median:.1f}, 99th percentile {high:.1f} times.\n"
    )
    print("| Table | did/change/rct/pp | Rows | Settings | Times the usual fit |\n|--:|---|--:|---|--:|")
    for timing in sorted(timings, key=lambda timing: (timing.failed, timing.seconds), reverse=True)[:LISTED]:
        print(f"| {timing.description} | {timing.seconds / usual:.0f}{', failed' * timing.failed} |")


def main(count: int = 200, first: int = 0) -> None:
    threadpool_limits(1)
    usual, defaults, others, refused = [], [], [], 0
    for number in range(first, first + count):
        table, settings, options = random_case(number)
        usual.append(timed(renamed(reference("readme_mixed"), number), {}, "").seconds)
        try:
            defaults.append(timed(table, settings, str(number)))
            others.append(timed(renamed(table, "again"), settings | options, str(number)))
        except DataError:
            refused += 1
    print(
        f"The usual fit takes {1000 * statistics.median(usual):.1f} ms. {refused} tables or options were refused."
    )
    report("Default fits", defaults, statistics.median(usual))
    report("Fits with options", others, statistics.median(usual))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
