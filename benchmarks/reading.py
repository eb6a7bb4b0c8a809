"""Time reading, checking and reducing, on simulated tables: `python -m benchmarks.reading`."""

import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd
import xlsxwriter

from metadid_core.importing import load_files, to_dataset
from metadid_core.studies import check, columns, find_warnings, limits
from pages.data.importer.draft import Draft

REDUCTION_TARGET = 3.0  # seconds, for a million individual rows
STRAY_TARGET = (3.0, 500)  # seconds and megabytes, to read or refuse a workbook with a stray cell
RNG = np.random.default_rng(1)


def summaries(studies: int) -> pd.DataFrame:
    cells = {
        name: RNG.uniform(10, 40, studies).round(0 if name[0] == "n" else 2)
        for name in columns.required("did")
    }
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


_READ_ALONE = """
import sys, time
from pages.data.importer.draft import Draft
start = time.perf_counter()
work = Draft.of(open(sys.argv[1], "rb").read())
print(time.perf_counter() - start, "refused" if work.result.problems else "read")
"""


def stray_cell(file: Path, row: int, column: int) -> bool:
    """Whether a small table with one far cell meets its target, in a process of its own."""
    table = summaries(10)
    with xlsxwriter.Workbook(file) as book:
        sheet = book.add_worksheet()
        for at, cells in enumerate([table.columns, *table.to_numpy().tolist()]):
            sheet.write_row(at, 0, cells)
        sheet.write(row - 1, column - 1, 1)
    took, outcome = subprocess.check_output([sys.executable, "-c", _READ_ALONE, file], text=True).split()
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1000  # the largest so far, on Linux
    name = f"Stray cell at row {row:,}, column {column}"
    print(f"{name:<42}{1000 * float(took):>9,.1f} ms ({outcome}; {peak:,.0f} MB at most)", flush=True)
    return float(took) <= STRAY_TARGET[0] and peak <= STRAY_TARGET[1]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        places = ((1_048_576, 47), (limits.MAX_EMPTY_CELLS // 47, 47), (limits.MAX_EMPTY_CELLS // 12, 12))
        missed = [place for place in places if not stray_cell(Path(folder) / "stray.xlsx", *place)]
        file = Path(folder) / "table.csv"
        for count in (50, 500, 5_000):
            summaries(count).to_csv(file, index=False)
            data = load_files([file])
            report(f"Read {count:,} studies from CSV", partial(load_files, [file]))
            report(f"Check {count:,} studies", partial(check.__wrapped__, data), 9)
            report(f"Hints for {count:,} studies", partial(find_warnings, check(data).studies, "absolute"))
        extra = np.random.default_rng(1).choice(list("pqrs"), (2_000, 200 - summaries(1).shape[1]))
        wide = (
            summaries(2_000)
            .rename(columns=lambda name: name.replace("control", "arm 2"))
            .join(pd.DataFrame(extra).add_prefix("item "))
        )
        text = wide.to_csv(index=False)
        report("Open 2,000 rows of 200 columns", partial(Draft.of, text))
        draft = Draft.of(text)
        assert len(draft.studies) == len(wide)
        report("Change one of their roles", lambda: draft.with_role(30, "ignored").hints)
        people = individuals(1_000_000)
        people.to_csv(file, index=False)
        report("Read and reduce 1,000,000 rows from CSV", partial(load_files, [file]))
        took = report("Reduce 1,000,000 rows from a DataFrame", partial(to_dataset, None, people))
    if missed:
        sys.exit(f"A stray cell at {missed[0]} missed its target.")
    if took > REDUCTION_TARGET:
        sys.exit(f"The reduction missed its target of {REDUCTION_TARGET:g} s.")


if __name__ == "__main__":
    main()
