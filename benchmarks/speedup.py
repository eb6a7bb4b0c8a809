"""This checkout against an earlier commit, taking turns, in processor time from a DataFrame to the estimate.

python -m benchmarks.speedup [CASE …]

`lopsided` and `tiano` need the tables in ../shared, and memory is read from Linux.
`tiano` and `one_study` take half a minute a turn on the old code.
"""

import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from metadid_core import read_table, simulate_review
from tests.tables import literature, reference, renamed

ROOT, EARLIER = Path(__file__).parents[1], "6c97af9"
SHARED = ROOT.parent / "shared"
# Fits each table that it is sent. It answers with the processor's seconds, Stan's included, the effective draws, the
# interval's ends, and the most memory that it has held.
WORKER = """
import os, pickle, re, sys, time
from metadid_core import meta_did
from metadid_core.results.sensitivity.specifications import specification_curve

def clock():
    return time.process_time() + sum(os.times()[2:4])

while sys.stdin.buffer.peek():
    table, settings, with_curve = pickle.load(sys.stdin.buffer)
    start = clock()
    fit = meta_did(table, **settings)
    effect = fit.estimate()
    if with_curve:
        specification_curve(fit)
    seconds = clock() - start
    megabytes = int(re.search("VmHWM:(.*)kB", open("/proc/self/status").read())[1]) / 1024
    print(seconds, fit.posterior.diagnostics.ess, effect.lower, effect.upper, megabytes, flush=True)
"""


def fifty() -> pd.DataFrame:
    return reference("readme_mixed")


def one_study() -> pd.DataFrame:
    """A simulated study of 5 arms, 6 measures and 5 follow-ups, beside 10 of one row."""
    large = (
        simulate_review({"did": 1}, arms=5, measures=6, follow_ups=5, seed=seed) for seed in range(10_000)
    )
    table = next(table for table in large if len(table) == 150).assign(study_id="Large")
    return pd.concat([table, simulate_review({"did": 6, "pp": 4}, seed=1)], ignore_index=True)


def tiano() -> pd.DataFrame:
    table = read_table(SHARED / "real" / "reviews" / "tiano2024_chla_complete_rows.csv")
    return table.query("study_id != 'article 184' or arm != 'comparison 6'").assign(same_people="yes")


#: Each case's table, its settings and its number of turns
CASES: dict[str, tuple[Callable[[], pd.DataFrame], dict[str, Any], int]] = {
    "usual": (fifty, {}, 40),
    "student_t": (fifty, {"robust_heterogeneity": True}, 20),
    "multiplier": (
        lambda: fifty().assign(kind=np.resize(list("abc"), 50)),
        {"multiplicative_covariates": ["kind"]},
        9,
    ),
    "large": (lambda: literature((800, 400, 400, 400), n=(20, 80)), {}, 3),
    "lopsided": (lambda: read_table(SHARED / "faults" / "files" / "slow_live.csv"), {}, 20),
    "stan": (fifty, {"engine": "stan"}, 5),
    "curve": (fifty, {}, 1),
    "tiano": (
        tiano,
        {"assumed_rho": 0, "baseline_imbalance": "estimated"},
        3,
    ),
    "one_study": (one_study, {}, 1),
}


def worker(folder: Path) -> subprocess.Popen[bytes]:
    """A program given with -c imports from its working folder first."""
    command, environment = [sys.executable, "-c", WORKER], os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    return subprocess.Popen(
        command, cwd=folder, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )


def turn(process: subprocess.Popen[bytes], *request: object) -> list[float]:
    assert process.stdin and process.stdout
    process.stdin.write(pickle.dumps(request))
    process.stdin.flush()
    return list(map(float, process.stdout.readline().split()))


@contextmanager
def earlier_checkout() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["git", "clone", "--quiet", "--no-checkout", ROOT, folder], check=True)
        subprocess.run(["git", "-C", folder, "checkout", "--quiet", EARLIER], check=True)
        yield Path(folder)


def compared(name: str, folder: Path) -> str:
    """Return a case's row of the table. Each pair of figures is the earlier commit's and then this checkout's."""
    make, settings, count = CASES[name]
    table, settings = make(), {"engine": "live"} | settings
    with worker(folder) as then, worker(ROOT) as now:
        for process in (then, now):  # A first fit loads the libraries, and may compile.
            turn(process, fifty(), {"engine": settings["engine"]}, False)
        # The usual fit keeps its seed, as it does while a slider moves.
        seeds = [{} if name == "usual" else {"seed": i + 1} for i in range(count)]
        requests = ((renamed(table, i), settings | seed, name == "curve") for i, seed in enumerate(seeds))
        turns = np.array([(turn(then, *request), turn(now, *request)) for request in requests])
    seconds, draws, lower, upper, megabytes = np.moveaxis(turns, -1, 0)
    old, new = np.median(seconds, axis=0)
    old_rate, new_rate = draws.sum(axis=0) / seconds.sum(axis=0)
    moves = np.maximum(lower.std(axis=0), upper.std(axis=0)) / (upper - lower).mean(axis=0)
    cells = [
        f"{1000 * old:,.1f}, {1000 * new:,.1f} ms",
        f"{old / new:.1f}",
        f"{new_rate / old_rate:.1f}",
        "{:.2%}, {:.2%}".format(*moves) if name != "usual" and count > 1 else "",
        "{:.0f}, {:.0f} MB".format(*megabytes[-1]),
    ]
    return f"| {name} | {' | '.join(cells)} |"


def main() -> None:
    print(f"Each pair is {EARLIER} and then this checkout.")
    print(
        "| Case | Time | Times as fast | In effective draws a second | SD of an end between seeds | Memory |"
    )
    print("|---|--:|--:|--:|--:|--:|")
    with earlier_checkout() as folder:
        for name in sys.argv[1:] or CASES:
            print(compared(name, folder), flush=True)


if __name__ == "__main__":
    main()
