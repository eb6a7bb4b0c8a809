"""How long the sensitivity analyses take from cold.

python -m benchmarks.sensitivity
"""

import statistics
import time
from collections.abc import Callable
from itertools import count, pairwise
from pathlib import Path

from metadid_core.importing import load_files
from metadid_core.model import Analysis, find_problems
from metadid_core.results import Fit, live_fit
from metadid_core.results.sensitivity.influence import leave_one_out
from metadid_core.results.sensitivity.overview import overview
from metadid_core.results.sensitivity.specifications import specification_curve
from metadid_core.results.sensitivity.sweeps import knobs, sweep
from metadid_core.results.sensitivity.tipping import tipping_point

ROOT = Path(__file__).parents[1]
MIXED = ROOT / "tests" / "data" / "reference" / "readme_mixed.csv"
METAPSY = ROOT.parent / "shared" / "real" / "metapsy_depression_all.csv"
REPEATS, SEEDS = 3, count(2)
WIDTH = "Pooled effect: prior width (SD)"


def row(what: str, figure: str, target: str = "") -> None:
    print(f"| {what} | {figure} | {target} |", flush=True)


def seconds(analysis: Analysis, work: Callable[[Fit], object]) -> str:
    """The median over seeds. Each new seed makes sure that no fit has been kept."""
    times = []
    for _ in range(REPEATS):
        fit = live_fit(analysis.with_settings(seed=next(SEEDS)))
        start = time.perf_counter()
        work(fit)
        times.append(time.perf_counter() - start)
    return f"{statistics.median(times):.2f} s"


def mixed() -> None:
    analysis = Analysis(load_files([MIXED]))
    row("Overview, 50 studies", seconds(analysis, overview), "3 s")
    row("Leave one out, 50 studies", seconds(analysis, leave_one_out), "3 s")
    row("A sweep, 50 studies", seconds(analysis, lambda fit: sweep(fit, knobs(fit)[WIDTH])))
    row("Tipping point, 50 studies", seconds(analysis, tipping_point))
    row("Specification curve, 50 studies", seconds(analysis, specification_curve))


def metapsy() -> None:
    if not METAPSY.exists():
        row("Leave one out, Metapsy", "needs the published tables in ../shared")
        return
    for scale in ("smd", "relative"):
        analysis = Analysis(load_files([METAPSY])).with_settings(scale=scale)
        analysis = analysis.with_settings(exclude=[problem.study for problem in find_problems(analysis)])
        what = f"Leave one out, {len(analysis.studies)} Metapsy studies, {scale} scale"
        row(what, seconds(analysis, leave_one_out), "30 s")

        # Work can be cancelled at any report of progress.
        reports: list[float] = []
        found = leave_one_out(live_fit(analysis), lambda *_, at=reports: at.append(time.perf_counter()))
        row("… of which refitted", f"{found.refitted}")
        row("… longest wait to cancel", f"{max(b - a for a, b in pairwise(reports)):.2f} s")


if __name__ == "__main__":
    print("| Task | Measured | Target |\n|---|--:|--:|")
    mixed()
    metapsy()
