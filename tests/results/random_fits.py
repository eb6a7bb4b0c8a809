"""Simulated tables and settings of every kind, each fixed by its seed."""

from contextlib import suppress
from functools import cache

import numpy as np

from metadid_core import DataError, FitError, normal
from metadid_core.model import PRESETS, preset_priors
from tests.tables import literature, live


@cache
def random_fit(seed):
    """The first that can be fitted."""
    rng = np.random.default_rng(seed)
    while True:
        table = _table(rng)
        with suppress(DataError, FitError):
            return live(table, **_settings(rng))


def _table(rng):
    counts = rng.choice([0, 0, 1, 2, 4, 7], 4)
    counts[rng.integers(4)] += not counts.any()
    total = int(counts.sum())
    table = literature(
        tuple(counts.tolist()),
        n=(15, 120),
        seed=int(rng.integers(10**6)),
        true_effect=rng.choice([-0.2, -0.06, 0, 0.1]),
        true_trend=rng.choice([-0.25, 0, 0.1]),
        true_imbalance=rng.choice([0, 0, 0.15]),
        covariates={"dose": rng.normal(size=total)},
        beta_cov=rng.choice([0, 0.08]),
    )
    table["risk"] = rng.choice(["low", "high"], total)
    table["randomised"] = rng.choice([["yes"], ["no"], ["yes", "no"]][rng.integers(3)], total)
    table.loc[table["design"] == "pp", "randomised"] = "no"
    if "rho" in table:
        table["rho"] = table["rho"].where(rng.random(total) < 0.7)
    if rng.random() < 0.2:
        table["direction"] = rng.choice(["higher", "lower"], total)
    return table


def _settings(rng):
    scale = str(rng.choice(["relative", "absolute", "smd"]))
    unit = 1 if scale == "smd" else 0.25
    departures = [
        {"time_trend": "fixed_zero"},
        {"baseline_imbalance": "fixed_zero"},
        {"design_effects": True},
        {"pp_trend_shift": 0.4 * unit},
        {"robust_heterogeneity": True},
        {"correlated_effects": False},
        {"covariates": ["dose"]},
        {"allow_no_did": True},
        {"priors": preset_priors(rng.choice(list(PRESETS)), unit)},
        {"priors": {"treatment_effect_mean": normal(0, 0.06 * unit)}},
        {"threshold": 0.2 * unit},
        {"conclusion": str(rng.choice(["higher", "lower"]))},
    ]
    settings = {"scale": scale, "baseline_imbalance": "estimated"}
    settings["interval"] = float(rng.choice([0.8, 0.9, 0.95, 0.95, 0.99]))
    for departure in departures:
        settings |= departure if rng.random() < 0.2 else {}
    return settings
