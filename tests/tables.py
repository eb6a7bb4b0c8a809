"""Study tables that several test modules use. All are simulated."""

from functools import cache, partial
from pathlib import Path

import numpy as np

from metadid_core import meta_did, read_table, simulate_meta_did
from metadid_core.model.simulate import as_literature
from metadid_core.studies.study import DESIGNS

DATA = Path(__file__).parent / "data"


@cache
def _reference(name):
    return read_table(DATA / "reference" / f"{name}.csv")


def reference(name="four_designs"):
    return _reference(name).copy()


def fault(name):
    """A table of invented studies that once gave a wrong number or sentence."""
    return read_table(DATA / "faults" / f"{name}.csv")


def literature(counts=(8, 4, 8, 8), n=(60, 200), seed=1, **truth):
    """Studies with a baseline of 1 and an effect of −0.2. `counts` are did, did_change, rct and pp."""
    usual = {"true_effect": -0.2, "sigma_effect": 0.04, "true_trend": -0.1, "sigma_trend": 0.03}
    usual |= {"baseline_mean": 1, "within_sd": 0.25}
    people = simulate_meta_did(sum(counts), n, n, seed=seed, **usual | truth)
    return as_literature(people, dict(zip(DESIGNS, counts, strict=True)))


# These tables' post-only studies share the others' imbalance, so whether they were randomised is answered.
borrowing = partial(meta_did, baseline_imbalance="estimated")
live = partial(borrowing, engine="live")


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
