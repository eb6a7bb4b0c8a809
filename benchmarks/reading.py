"""Time reading, checking and reducing, on simulated tables: `python -m benchmarks.reading`."""

import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd

from metadid_core.studies.checks import check
from metadid_core.studies.columns import required
from metadid_core.studies.hints import hints
from metadid_core.studies.load import load_files, to_dataset

REDUCTION_TARGET = 3.0  # seconds, for a million individual rows
RNG = np.random.default_rng(1)


def summaries(studies: int) -> pd.DataFrame:
    cells = {name: RNG.uniform(10, 40, studies).round(0 if name[0] == "n" else 2) for name in required("did")}
    return pd.DataFrame({"study_id": [f"S{at}" for at in range(studies)], "design": "did", **cells})


def individuals(rows: int, studies: int = 100) -> pd.DataFrame:
    person = np.arange(rows) // 2
    return pd.DataFrame(
        {
            "study_id": np.char.add("S", (person * studies * 2 // rows).astype(str)),
            "design": "did",
            "subject_id": np.char.add("p", person.astype(str)),
            "group": np.where(person % 2, "treatment", "control"),
            "time": np.where(np.arange(rows) % 2, "post", "pre"),
            "value": RNG.normal(50, 10, rows),
        }
    )


def report(name: str, work: Callable[[], object], repeats: int = 3) -> float:
    wall, processor = [], []
    for _ in range(repeats):
        start, used = time.perf_counter(), time.process_time()
        work()
        wall.append(time.perf_counter() - start)
        processor.append(time.process_time() - used)
    print(
        f"{name:<42}{1000 * median(wall):>9,.1f} ms ({1000 * median(processor):,.1f} ms of CPU)", flush=True
    )
    return median(wall)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "table.csv"
        for count in (50, 500, 5_000):
            summaries(count).to_csv(file, index=False)
            data = load_files([file])
            report(f"Read {count:,} studies from CSV", partial(load_files, [file]))
            report(f"Check {count:,} studies", partial(check.__wrapped__, data), 9)
            report(f"Hints for {count:,} studies", partial(hints, check(data).studies, "absolute"))
        people = individuals(1_000_000)
        people.to_csv(file, index=False)
        report("Read and reduce 1,000,000 rows from CSV", partial(load_files, [file]))
        took = report("Reduce 1,000,000 rows from a DataFrame", partial(to_dataset, None, people))
    if took > REDUCTION_TARGET:
        sys.exit(f"The reduction missed its target of {REDUCTION_TARGET:g} s.")


if __name__ == "__main__":
    main()
