"""Whether allowing for regression to the mean finds the truth, and how often it raises a false alarm.

python -m benchmarks.parallel_trends [LITERATURES] [coverage] [agreement] [alarms]
"""

import sys
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

from metadid_core import Fit, classical_meta_analysis, meta_did, simulate_meta_did
from metadid_core.model import Floats, simulation
from metadid_core.studies import DESIGNS

RHO, EFFECT, LOG_RATE_RATIO = 0.6, -0.2, -0.2
Table = Callable[[int], pd.DataFrame]


def fitted(table: pd.DataFrame, seed: int, **settings: Any) -> Fit:
    return meta_did(table, engine="live", baseline_imbalance="estimated", seed=seed, **settings)


def people(seed: int, counts: tuple[int, int, int, int] = (15, 0, 0, 0), **truth: Any) -> pd.DataFrame:
    """Studies of people whose SD is 1. `counts` are did, did_change, rct and pp."""
    usual = {"true_effect": EFFECT, "sigma_effect": 0.1, "true_trend": -0.2, "sigma_trend": 0.1}
    usual |= {"baseline_mean": 5, "within_sd": 1, "rho": RHO}
    everyone = simulate_meta_did(sum(counts), (30, 120), (30, 120), seed=seed, **usual | truth)
    return simulation.as_literature(everyone, dict(zip(DESIGNS, counts, strict=True)))


def above_a_cut_off(seed: int) -> pd.DataFrame:
    """Studies that treat the top third of those whom they screen, and take their controls from everyone."""
    rng, rows = np.random.default_rng([seed, 1]), []
    for study in range(15):
        n, trend, effect = int(rng.integers(30, 121)), rng.normal(-0.2, 0.1), rng.normal(EFFECT, 0.1)
        row: dict[str, object] = {"study_id": study}
        groups = {"control": rng.standard_normal(n), "treatment": np.sort(rng.standard_normal(3 * n))[-n:]}
        for group, pre in groups.items():
            post = RHO * pre + rng.normal(trend + effect * (group == "treatment"), np.sqrt(1 - RHO**2), n)
            row |= {f"n_{group}": n, f"sd_change_{group}": (post - pre).std(ddof=1)}
            for time, x in (("pre", pre), ("post", post)):
                row |= {f"mean_{time}_{group}": 5 + x.mean(), f"sd_{time}_{group}": x.std(ddof=1)}
        rows.append(row | {"design": "did"})
    return pd.DataFrame(rows)


def sites(rng: np.random.Generator, count: int, picked: bool = True) -> dict[str, tuple[Floats, Floats]]:
    """Each group's counts before and untreated rates after, at `count` sites.

    A site's log rate has a lasting part and a part for each period. If `picked`, the treated sites are the fifth
    with the most events before.
    """
    lasting = rng.normal(np.log(4), 0.4, 6 * count)
    before, after = np.exp(lasting + rng.normal(0, 0.3, (2, 6 * count)))
    events = rng.poisson(before).astype(float)
    treated = count + (np.argsort(events[count:], kind="stable")[-count:] if picked else np.arange(count))
    return {"control": (events[:count], after[:count]), "treatment": (events[treated], after[treated])}


@cache
def share_at_hot_spots() -> float:
    """The true share of the log rate ratio at baseline that disappears, from a million sites in each group."""
    (control, later), (treated, untreated) = sites(np.random.default_rng(0), 10**6).values()
    return float(1 - np.log(untreated.sum() / later.sum()) / np.log(treated.sum() / control.sum()))


def hot_spots(seed: int, picked: bool = True) -> pd.DataFrame:
    """Studies that count events at 10 to 40 treated sites and as many control sites."""
    rng, rows = np.random.default_rng([seed, 2]), []
    for study in range(15):
        trend, effect = rng.normal(-0.1, 0.1), rng.normal(LOG_RATE_RATIO, 0.1)
        row: dict[str, object] = {"study_id": study, "design": "did"}
        for group, (before, rates) in sites(rng, int(rng.integers(10, 41)), picked).items():
            after = rng.poisson(rates.sum() * np.exp(trend + effect * (group == "treatment")))
            row |= {f"events_pre_{group}": before.sum(), f"events_post_{group}": after}
        rows.append(row)
    return pd.DataFrame(rows)


def coverage(count: int) -> None:
    mixed = partial(people, counts=(8, 4, 6, 6), selection=0.8)
    scenarios: dict[str, tuple[Table, str, float, float]] = {
        "Treated people start 0.8 SD higher": (partial(people, selection=0.8), "absolute", 1 - RHO, EFFECT),
        "The same, in all four designs": (mixed, "absolute", 1 - RHO, EFFECT),
        "The same, standardised": (mixed, "smd", 1 - RHO, EFFECT),
        "The same, as percentages": (mixed, "relative", 1 - RHO, EFFECT / 5),
        "The top third are treated": (above_a_cut_off, "absolute", 1 - RHO, EFFECT),
        "Hot spots": (hot_spots, "rate_ratio", share_at_hot_spots(), LOG_RATE_RATIO),
    }
    print("| Scenario | Scale | True share | With that share | With parallel trends |\n|---|---|--:|--:|--:|")
    for name, (table, scale, share, truth) in scenarios.items():
        held = np.zeros(2)
        for seed in range(count):
            fit = partial(fitted, table(seed), seed, scale=scale, interval=0.9)
            effects = (fit(regression_to_mean=assumed).estimate() for assumed in (share, 0))
            held += [effect.lower <= truth <= effect.upper for effect in effects]
        given, parallel = 100 * held / count
        print(f"| {name} | `{scale}` | {share:.2f} | {given:.1f} | {parallel:.1f} |", flush=True)


def with_adjusted_estimates(seed: int, share: float) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Studies with SDs of 1 and a known correlation, and their final differences adjusted for baseline."""
    table, slope = people(seed, selection=0.8).assign(rho=RHO), 1 - share
    table[table.filter(like="sd_").columns] = 1.0
    pre, post = (table[f"mean_{time}_treatment"] - table[f"mean_{time}_control"] for time in ("pre", "post"))
    variances = (1 - 2 * slope * RHO + slope**2) * (1 / table["n_control"] + 1 / table["n_treatment"])
    estimates = {"effect": post - slope * pre, "effect_se": variances**0.5, "effect_scale": "absolute"}
    return table, table[["study_id", "design"]].assign(**estimates)


def agreement(count: int) -> None:
    """Compare with REML on each study's adjusted difference. Differences are shares of its interval's width."""
    print(
        "| Share | Compared with | Mean difference | Largest difference | Ratio of widths |\n|---|---|--:|--:|--:|"
    )
    for share, name in ((1 - RHO, "ANCOVA estimates"), (1, "Final values")):
        found = []
        for seed in range(count):
            table, adjusted = with_adjusted_estimates(seed, share)
            classical = classical_meta_analysis(fitted(adjusted, seed, scale="absolute")).effect
            own = fitted(table, seed, scale="absolute", regression_to_mean=share).estimate()
            width = classical.upper - classical.lower
            found.append([(own.value - classical.value) / width, (own.upper - own.lower) / width])
        gaps, widths = np.transpose(found)
        cells = f"{abs(gaps).mean():.1%} | {abs(gaps).max():.1%} | {np.median(widths):.2f}"
        print(f"| {share:.1f} | {name} | {cells} |", flush=True)


def alarms(count: int) -> None:
    """The effects are borderline, so that a small correction often changes the conclusion."""
    borderline = partial(people, true_effect=-0.1)
    scenarios: dict[str, tuple[Table, str]] = {
        "No imbalance": (borderline, "smd"),
        "Imbalances go either way (SD 0.4)": (partial(borderline, sigma_imbalance=0.4), "smd"),
        "The same, in four studies": (partial(people, counts=(4, 0, 0, 0), sigma_imbalance=0.4), "smd"),
        "The same, in all four designs": (
            partial(borderline, counts=(8, 4, 6, 6), sigma_imbalance=0.4),
            "smd",
        ),
        "Sites chosen at random": (partial(hot_spots, picked=False), "rate_ratio"),
        "Picked groups, marked as randomised": (
            lambda seed: people(seed, true_effect=0, selection=0.8).assign(randomised="yes"),
            "smd",
        ),
        "Picked groups, and no true effect": (partial(people, true_effect=0, selection=0.8), "smd"),
    }
    print("| Scenario | Two results, % |\n|---|--:|")
    for name, (table, scale) in scenarios.items():
        shown = [bool(fitted(table(seed), seed, scale=scale).second_result) for seed in range(count)]
        print(f"| {name} | {100 * np.mean(shown):.1f} |", flush=True)


if __name__ == "__main__":
    literatures = next((int(word) for word in sys.argv[1:] if word.isdigit()), 400)
    parts = (coverage, agreement, alarms)
    for part in [part for part in parts if part.__name__ in sys.argv] or parts:
        part(literatures)
