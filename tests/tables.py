"""Study tables that several test modules use. All are simulated."""

from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd

from metadid_core import meta_did, read_table, simulate_meta_did
from metadid_core.model import EFFECT, random_effects, simulation
from metadid_core.review import Review, edits
from metadid_core.studies import DESIGNS

DATA = Path(__file__).parent / "data"


@cache
def _reference(name):
    return read_table(DATA / "reference" / f"{name}.csv")


def reference(name="four_designs"):
    return _reference(name).copy()


def renamed(table, label):
    """The same studies under other names, so that no cache can answer for them."""
    return table.assign(study_id=table["study_id"] + f" {label}")


def fault(name):
    """A table of invented studies that once gave a wrong number or sentence."""
    return read_table(DATA / "faults" / f"{name}.csv")


def literature(counts=(8, 4, 8, 8), n=(60, 200), seed=1, **truth):
    """Studies with a baseline of 1 and an effect of −0.2. `counts` are did, did_change, rct and pp."""
    usual = {"true_effect": -0.2, "sigma_effect": 0.04, "true_trend": -0.1, "sigma_trend": 0.03}
    usual |= {"baseline_mean": 1, "within_sd": 0.25}
    people = simulate_meta_did(sum(counts), n, n, seed=seed, **usual | truth)
    return simulation.as_literature(people, dict(zip(DESIGNS, counts, strict=True)))


def review_table(outcomes=3, counts=(4, 0, 2, 2), seed=1):
    """The same studies under "Outcome 1" and so on. The effect shrinks from −0.2 in the first to none in the last."""
    effects = enumerate(np.linspace(-0.2, 0, outcomes), 1)
    tables = (
        literature(counts, seed=seed + at, true_effect=effect).assign(outcome=f"Outcome {at}")
        for at, effect in effects
    )
    return pd.concat(tables, ignore_index=True)


def answered_review(review):
    """Percentages, of which lower is better, from studies that were not randomised."""
    studies = edits.allocations_by_study(review.datasets)
    works = review.with_allocations(dict.fromkeys(studies, "no")).outcomes
    return Review(tuple(work.with_measure("relative").with_better("lower") for work in works))


def published(effect, survival=1.0, seed=1, each=(16, 8, 16)):
    """So many did, rct and (smaller) pp studies. The baseline is 1, its SD 0.3 and the trend −0.1.

    A study that shows no significant fall at face value is published with the chance `survival`.
    """
    rng, tables, tried, sd = np.random.default_rng(seed), [], 4000, 0.3
    sizes = {"did": (15, 300), "rct": (15, 300), "pp": (8, 60)}
    for (design, limits), count in zip(sizes.items(), each, strict=True):
        n = np.exp(rng.uniform(*np.log(limits), tried)).round()
        trend, table = rng.normal(-0.1, 0.03, tried), {"design": design, "rho": 0.5}
        for group, change in (("control", trend), ("treatment", trend + rng.normal(effect, 0.03, tried))):
            shared, table[f"n_{group}"] = rng.standard_normal(tried), n
            for time, mean in (("pre", 1), ("post", 1 + change)):
                table[f"mean_{time}_{group}"] = mean + sd * (shared + rng.standard_normal(tried)) / np.sqrt(
                    2 * n
                )
                table[f"sd_{time}_{group}"] = sd * np.sqrt(rng.chisquare(n - 1) / (n - 1))
        table = pd.DataFrame(table)
        treated, control = (
            table[f"mean_post_{g}"] - table[f"mean_pre_{g}"] for g in ("treatment", "control")
        )
        final = table.mean_post_treatment - table.mean_post_control
        face = {"did": (treated - control) / 2**0.5, "rct": final / 2**0.5, "pp": treated}[design]
        kept = (face * np.sqrt(n) / sd < -1.96) | (rng.random(tried) < survival)
        unseen = table.filter(regex={"did": "^$", "rct": "_pre_|rho", "pp": "control"}[design]).columns
        tables.append(
            table[kept][:count].drop(columns=unseen).assign(randomised="" if design == "pp" else "yes")
        )
    return pd.concat(tables, ignore_index=True).assign(study_id=[f"Study {i + 1}" for i in range(sum(each))])


# These tables' post-only studies share the others' imbalance, so whether they were randomised is answered.
borrowing = partial(meta_did, baseline_imbalance="estimated")
live = partial(borrowing, engine="live")
# The defaults of release 0.1, under which the reference results and some right answers were worked out
FULL_TRUST = {"correlated_effects": False, "pp_trend_discrepancy": 0, "trend_covariates": []}


def adds_imbalance(model):
    """Mark the rows whose effect contrast includes the baseline imbalance γ."""
    return model.blocks.loadings[:, EFFECT, random_effects.GAMMA] != 0


def median_and_width(draws):
    low, median, high = np.quantile(draws, [0.05, 0.5, 0.95])
    return median, high - low


def allowance(name):
    """The reference results allow twice as much for the parameters that are estimated less well."""
    loose = name.endswith("_sd") or name.startswith("effect_") or name in ("nu", "rho_mean")
    return 2 if loose else 1


def assert_agrees(name, draws, median, width):
    """The rule of the reference results: the median within 0.08 of the 90% width, and that within 15%."""
    found, found_width = median_and_width(draws)
    assert abs(found - median) <= 0.08 * allowance(name) * width, f"median of {name}"
    assert abs(found_width / width - 1) <= 0.15 * allowance(name), f"width of {name}"


def assert_same_posterior(one, other):
    assert set(one.parameters) == set(other.parameters)
    for name in one.parameters:
        assert_agrees(name, one.draws(name), *median_and_width(other.draws(name)))
