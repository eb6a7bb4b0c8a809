"""A Word report of simulated studies in this checkout and in an earlier commit, taking turns.

python -m benchmarks.report [STUDIES …]

Each report is the first of a new process, and is timed from a finished fit. Processor time and memory include the
process that draws the figures.
"""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.speedup import EARLIER, ROOT, earlier_checkout
from tests.tables import literature

# With the most studies that are each left out, the most that are listed, and the most that are allowed.
COUNTS, TURNS = (12, 150, 600, 5000), 3
THEN = """
from pages.export.subject import Subject
from pages.export.word import to_word
options = {}
"""
NOW = """
from pages.export.document import to_word
from pages.export.subject import ExportedOutcome as Subject
options = {"for_word": True}
"""
PROGRAM = """
import pickle, sys, time, psutil
from altair.utils.schemapi import disable_debug_mode
from metadid_core import meta_did
from pages.export.report import report

disable_debug_mode()  # as in the dashboard
subject = Subject(meta_did(pickle.load(sys.stdin.buffer), engine="live", baseline_imbalance="estimated"))
clock, processor = time.perf_counter(), time.process_time()
to_word(report(subject, **options))
clock, processes = time.perf_counter() - clock, [psutil.Process(), *psutil.Process().children()]
processor = sum(sum(each.cpu_times()[:2]) for each in processes) - processor
print(clock, processor, sum(each.memory_info().rss for each in processes) / 1e6)
"""


def measured(folder: Path, imports: str, table: pd.DataFrame) -> list[float]:
    """Return one report's seconds on the clock and of processor time, and the megabytes in use at its end."""
    command, environment = (
        [sys.executable, "-c", imports + PROGRAM],
        os.environ | {"OPENBLAS_NUM_THREADS": "1"},
    )
    answer = subprocess.check_output(command, input=pickle.dumps(table), cwd=folder, env=environment)
    return list(map(float, answer.split()))


def main() -> None:
    print(f"Each cell gives {EARLIER}, now, and their ratio.\n")
    print("| Studies | On the clock (s) | Processor (s) | Memory (MB) |\n|--:|--:|--:|--:|")
    with earlier_checkout() as earlier:
        for count in map(int, sys.argv[1:] or COUNTS):
            table = literature((count - 2 * (count // 3), 0, count // 3, count // 3), n=(20, 80))
            turns = [(measured(earlier, THEN, table), measured(ROOT, NOW, table)) for _ in range(TURNS)]
            cells = (f"{old:.1f}, {new:.1f}, {old / new:.1f}" for old, new in np.median(turns, axis=0).T)
            print(f"| {count:,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
