"""Processor time to fit, from a table in memory to the estimate, with nothing cached.

python -m benchmarks.fits [live] [stan] [growth]
"""

import os
import statistics
import sys
import time
import tracemalloc
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from metadid_core import meta_did, read_table, simulate_ratios
from metadid_core.importing import to_dataset
from metadid_core.model import Analysis, find_problems
from tests.tables import literature, reference, renamed

METAPSY = Path(__file__).parents[2] / "shared" / "real" / "metapsy_depression_all.csv"
REPEATS = {"live": 5, "stan": 1}
OPTIONS: dict[str, dict[str, Any]] = {
    "default": {},
    "Student-t effects": {"robust_heterogeneity": True},
    "design effects": {"design_effects": True},
    "effect and trend not linked": {"correlated_effects": False},
    "two covariates": {"covariates": ["year", "country"]},
    "a multiplier": {"multiplicative_covariates": ["country"]},
    "standardised scale": {"scale": "smd"},
}
SMALL_ONLY: dict[str, dict[str, Any]] = {
    "bivariate, absolute scale": {"scale": "absolute", "pp_likelihood": "bivariate"},
    "`match_r`": {"match_r": True},
}


def cases() -> Iterator[tuple[str, pd.DataFrame, dict[str, Any]]]:
    mixed, rows = reference("readme_mixed"), np.arange(50)
    wider = mixed.assign(year=2000 + rows * 7 % 20, country=np.array(list("abc"))[rows % 3])
    for name, settings in (OPTIONS | SMALL_ONLY).items():
        yield f"50 studies, {name}", wider if settings else mixed, settings
    yield "50 studies, missing correlations", mixed.assign(rho=mixed["rho"].where(rows % 2 == 0)), {}
    yield "50 studies, both directions", mixed.assign(direction=np.where(rows % 2, "higher", "lower")), {}
    for scale in ("odds_ratio", "risk_ratio", "rate_ratio"):  # The target is four times the default's time.
        events = simulate_ratios({"did": 17, "rct": 17, "pp": 16}, scale, seed=1).drop(columns="true_effect")
        yield f"50 studies, `{scale}`", events, {"scale": scale}
    if METAPSY.exists():
        table = read_table(METAPSY)
        exclude = [problem.study for problem in find_problems(Analysis(to_dataset(table)))]
        for name, settings in OPTIONS.items():
            yield f"Metapsy, {name}", table[~table["study_id"].isin(exclude)], settings
        for name in ("metapsy_gad_rows", "metapsy_depression_rows"):
            yield name, read_table(METAPSY.with_stem(name)), {}


def processor_time() -> float:
    """With that of Stan's chains. Unlike the clock, it hardly depends on what else the machine is doing."""
    return time.process_time() + os.times().children_user + os.times().children_system


def timed(table: pd.DataFrame, settings: dict[str, Any], engine: str, repeats: int) -> str:
    """Each repeat has its own seed and study names, so that no cache can answer."""
    seconds, sizes = [], []
    for repeat in range(repeats):
        fresh = renamed(table, repeat)
        start = processor_time()
        fit = meta_did(fresh, engine=engine, seed=repeat, **settings)
        fit.estimate()
        seconds.append(processor_time() - start)
        sizes.append(fit.posterior.diagnostics.ess)
    return f"{1000 * statistics.median(seconds):,.0f} ms | {min(sizes):,.0f}"


def growth() -> None:
    print("| Studies | Live engine | Least ESS | Peak memory |\n|--:|--:|--:|--:|")
    for count in (500, 1000, 2000, 5000):
        table = literature((2 * count // 5, count // 5, count // 5, count // 5), n=(20, 80))
        speed = timed(table, {}, "live", 3)
        tracemalloc.start()
        meta_did(table, engine="live")
        print(f"| {count:,} | {speed} | {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB |", flush=True)
        tracemalloc.stop()


def main() -> None:
    asked = sys.argv[1:] or [*REPEATS, "growth"]
    if engines := [engine for engine in REPEATS if engine in asked]:
        if "stan" in engines:
            meta_did(reference("readme_mixed"))  # which compiles, and loads the libraries
        print("| Fit | " + " | ".join(f"{engine} | Least ESS" for engine in engines) + " |")
        print("|---|" + "--:|--:|" * len(engines))
        for name, table, settings in cases():
            cells = (timed(table, settings, engine, REPEATS[engine]) for engine in engines)
            print(f"| {name} | {' | '.join(cells)} |", flush=True)
    if "growth" in asked:
        growth()


if __name__ == "__main__":
    main()
