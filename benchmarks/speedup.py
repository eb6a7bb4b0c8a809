"""This checkout against release 0.1, taking turns: from a DataFrame to the estimate, on the 50-study example.

python -m benchmarks.speedup [live] [stan]
"""

import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT, RELEASE = Path(__file__).parents[1], "6389b67"
REPEATS = {"live": 60, "stan": 7}
# Fits once for each line that it is sent, and answers with the seconds on the clock and of the processor.
WORKER = """
import os, sys, time
from metadid_core import meta_did, read_table

def clocks():
    return time.perf_counter(), time.process_time() + sum(os.times()[2:4])

table = read_table("tests/data/reference/readme_mixed.csv")
for turn, line in enumerate(sys.stdin):
    fresh = table.assign(study_id=table["study_id"] + f" {turn}")  # so that no cache can answer
    start = clocks()
    meta_did(fresh, engine=line.strip()).estimate()
    print(*(end - begin for begin, end in zip(start, clocks())), flush=True)
"""


def worker(folder: Path) -> subprocess.Popen[str]:
    """A program given with -c imports from its working folder first."""
    command = [sys.executable, "-c", WORKER]
    return subprocess.Popen(command, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def turn(process: subprocess.Popen[str], engine: str) -> list[float]:
    print(engine, file=process.stdin, flush=True)
    return list(map(float, process.stdout.readline().split()))


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["git", "clone", "--quiet", "--no-checkout", ROOT, folder], check=True)
        subprocess.run(["git", "-C", folder, "checkout", "--quiet", RELEASE], check=True)
        print("| Engine | Time | Release 0.1 | Now | Ratio |\n|---|---|--:|--:|--:|")
        with worker(Path(folder)) as then, worker(ROOT) as now:
            for engine in sys.argv[1:] or REPEATS:
                # The first turn loads the libraries, and may compile.
                _, *turns = [(turn(then, engine), turn(now, engine)) for _ in range(REPEATS[engine] + 1)]
                for i, clock in enumerate(("elapsed", "processor")):
                    old, new = (statistics.median(pair[side][i] for pair in turns) for side in (0, 1))
                    print(
                        f"| {engine} | {clock} | {1000 * old:,.1f} ms | {1000 * new:,.1f} ms | {new / old:.2f} |"
                    )


if __name__ == "__main__":
    main()
