"""How often the 90% interval holds the truth, with real controlled trials as the population.

The truth is the fit of the whole table. Each draw takes 30 trials with replacement and hides the controls of 24.

python -m benchmarks.real_trials [DRAWS] [TABLE …]
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd

from metadid_core import meta_did, meta_did_naive, read_table

REAL = Path(__file__).parents[2] / "shared" / "real"
TABLES = ["metapsy_gad_rows", "metapsy_depression_rows"]
SEEN, HIDDEN, LONG = 6, 24, 10
SETTINGS = {"engine": "live", "interval": 0.9}


@cache
def table(name: str) -> pd.DataFrame:
    return read_table(REAL / f"{name}.csv")


def hiding(rows: pd.DataFrame, hidden: pd.Series) -> pd.DataFrame:
    rows = rows.assign(design=rows["design"].mask(hidden, "pp"))
    rows.loc[hidden, rows.columns.str.endswith("_control")] = np.nan
    return rows


def drawn(name: str, seed: int) -> tuple[pd.DataFrame, pd.Series]:
    """The rows of thirty trials, and which are to lose their controls."""
    trials = [rows for _, rows in table(name).groupby("study_id")]
    picks = np.random.default_rng(seed).integers(len(trials), size=SEEN + HIDDEN)
    rows = pd.concat([trials[pick].assign(study_id=i) for i, pick in enumerate(picks)], ignore_index=True)
    # A trial drawn twice stands for two trials, so its controls must not be taken for one group.
    rows["n_control"] += 1e-6 * rows["study_id"]
    return rows, rows["study_id"] >= SEEN


def one_draw(name: str, truth: float, seed: int) -> dict[str, float]:
    rows, hidden = drawn(name, seed)
    mixed = hiding(rows, hidden)
    default, naive, alone = (
        model(data, **SETTINGS).estimate()
        for model, data in ((meta_did, mixed), (meta_did_naive, mixed), (meta_did, rows[~hidden]))
    )
    held = {"default": default, "naive": naive, "alone": alone}
    widths = {"width": default.upper - default.lower, "width alone": alone.upper - alone.lower}
    return {model: e.lower <= truth <= e.upper for model, e in held.items()} | widths


def long_trials(name: str) -> None:
    rows = table(name)
    cases = {
        "all controls seen": (rows, {}),
        f"hidden beyond {LONG} weeks": (mixed := hiding(rows, rows["follow_up"] > LONG), {}),
        "the same, follow-up ignored": (mixed, {"follow_up_slopes": False}),
    }
    for case, (data, settings) in cases.items():
        fit = meta_did(data, engine="live", **settings)
        print(f"{name}, {case}: {fit.units.brief(fit.estimate())}; {fit.estimate().value:.4f}", flush=True)


def main() -> None:
    count, names = int(sys.argv[1]) if len(sys.argv) > 1 else 1000, sys.argv[2:] or TABLES
    print(
        f"{count} draws a table\n| Table | Default | Naive | The six alone | Width over theirs |\n|---|"
        + "--:|" * 4
    )
    with ProcessPoolExecutor() as pool:
        for name in names:
            truth = meta_did(table(name), **SETTINGS).estimate().value
            mean = pd.DataFrame(pool.map(partial(one_draw, name, truth), range(count), chunksize=20)).mean()
            held = " | ".join(f"{mean[model]:.1%}" for model in ("default", "naive", "alone"))
            print(f"| {name} | {held} | {mean['width'] / mean['width alone']:.2f} |", flush=True)
    for name in names:
        long_trials(name)


if __name__ == "__main__":
    main()
