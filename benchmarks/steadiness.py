"""How far the ends of the pooled 95% interval move between two seeds, over random tables of five or more studies.

python -m benchmarks.steadiness [LIVE_TABLES STAN_TABLES]
"""

import sys
from pathlib import Path

import numpy as np

from metadid_core import FitError, read_table
from tests.model.test_steadiness import moves, random_case, refitted
from tests.tables import borrowing

UNSTEADY = Path(__file__).parents[2] / "shared" / "faults" / "files" / "unsteady.csv"


def row(engine: str, count: int) -> str:
    shares, same, unchanged, refined, failed = [], [], [], [], 0
    for number in range(count):
        live = random_case(number)
        try:
            one, other = (refitted(live, engine=engine, seed=seed) for seed in (1, 2))
        except FitError:
            failed += 1
            continue
        shares += moves(one, other)
        same.append(one.sentence == other.sentence)
        unchanged.append(one.sentence == live.sentence)
        refined += [bool(fit.posterior.diagnostics.refined) for fit in (one, other)]
    cells = [
        f"{count} ({failed} not fitted)",
        f"{np.mean(np.less(shares, 0.01)):.1%}",
        *(f"{share:.2%}" for share in np.quantile(shares, [0.5, 0.95, 1])),
        *(f"{np.mean(flags):.0%}" for flags in (same, unchanged, refined)),
    ]
    return f"| {engine} | {' | '.join(cells)} |"


def main() -> None:
    counts = list(map(int, sys.argv[1:])) or [200, 40]
    print(
        "| Engine | Tables | Ends under 1% | Median | 95% | Largest | Same headline | Same as live | Refined |"
    )
    print("|---|" + "--:|" * 8)
    for engine, count in zip(("live", "stan"), counts, strict=True):
        if count:
            print(row(engine, count), flush=True)
    for engine, count in zip(("live", "stan"), counts, strict=True):
        for seed in range(1, 5) if count and UNSTEADY.exists() else ():
            try:
                fit = borrowing(read_table(UNSTEADY), engine=engine, seed=seed)
                print(f"Conflicting designs, {engine}, seed {seed}: {fit.estimate()}", flush=True)
            except FitError as error:
                print(f"Conflicting designs, {engine}, seed {seed}: {error}", flush=True)


if __name__ == "__main__":
    main()
