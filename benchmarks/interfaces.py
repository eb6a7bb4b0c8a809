"""The command line and the API, in processor time, on a small and a large simulated table.

python -m benchmarks.interfaces [cli] [api]

Each command has a fresh process, so its time includes start-up. The API's calls follow one another in a fresh
process, as in a user's script, so each call's time includes whatever it is the first to import.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from metadid_core import as_individual_did, simulate_meta_did, simulate_review

ROOT = Path(__file__).parents[1]
# An installed package has its bytecode already.
ENVIRONMENT = os.environ | {
    "PYTHONPATH": str(ROOT),
    "PYTHONDONTWRITEBYTECODE": "",
    "OPENBLAS_NUM_THREADS": "1",
}
STUDIES = (12, 600)
COMMANDS = (
    "--help",
    "setup",
    "map studies.xlsx",
    "fit studies.csv --engine live",
    "fit studies.xlsx --engine live --json",
    "fit sheet.csv --engine live --details",
    "fit people.csv --engine live",
    "fit studies.csv --engine stan",
)
CALLS = (
    "from metadid_core import meta_did, read_table",
    "table = read_table('studies.csv')",
    "fit = meta_did(table, engine='live')",
    "str(fit)",
    "fit.details",
    "fit.summary()",
    "fit.to_dict()",
    "read_table('studies.xlsx')",
    "read_table('sheet.csv')",
    "meta_did(individual_data=read_table('people.csv'), engine='live')",
    "core.subgroup_effects(fit, 'setting')",
    "core.model_i_squared(fit)",
    "core.classical_meta_analysis(fit)",
    "core.compare_methods(fit)",
    "core.egger_test(fit).p",
    "core.check_model(fit)",
    "core.pp_check_cdf(fit).to_dict()",
    "core.pp_check_effects(fit).to_dict()",
    "sensitivity('overview').overview(fit).table()",
    "sensitivity('influence').leave_one_out(fit)",
    "sensitivity('tipping').tipping_point(fit)",
)
SCRIPT = """
import importlib, sys, time
import metadid_core as core

def sensitivity(name):
    return importlib.import_module("metadid_core.results.sensitivity." + name)

for call in sys.argv[1:]:
    start = time.process_time()
    exec(call)
    print(time.process_time() - start)
"""


def write_files(folder: Path, studies: int) -> None:
    """One table under the standard headings and under everyday ones, and 200 people's values for each study."""
    table = simulate_review({"did": studies // 2, "rct": studies // 4, "pp": studies // 4}, seed=studies)
    table = table.round(4).assign(setting=np.resize(["home", "clinic", "school"], len(table)))
    table.to_csv(folder / "studies.csv", index=False)
    table.to_excel(folder / "studies.xlsx", index=False)
    words = {"pre": "baseline", "post": "after", "treatment": "intervention"}
    sheet = table.rename(columns=lambda name: " ".join(words.get(w, w) for w in name.split("_")).title())
    sheet.to_csv(folder / "sheet.csv", index=False)
    people = as_individual_did(simulate_meta_did(studies, 100, 100, seed=studies))
    people.to_csv(folder / "people.csv", index=False)


def python(folder: Path, *arguments: str) -> str:
    return subprocess.check_output([sys.executable, *arguments], cwd=folder, env=ENVIRONMENT, text=True)


def command_seconds(folder: Path, command: str) -> float:
    start = sum(os.times()[2:4])
    python(folder, "-m", "metadid_core", *command.split())
    return sum(os.times()[2:4]) - start


def row(task: str, seconds: list[float]) -> None:
    print(f"| `{task}` |", *(f"{each:.2f} s |" for each in seconds), flush=True)


def main() -> None:
    parts = sys.argv[1:] or ["cli", "api"]
    print("| Task |", *(f"{count} studies |" for count in STUDIES), "\n|---|--:|--:|")
    with tempfile.TemporaryDirectory() as temporary:
        folders = [Path(temporary, str(count)) for count in STUDIES]
        for folder, count in zip(folders, STUDIES, strict=True):
            folder.mkdir()
            write_files(folder, count)
        command_seconds(folders[0], COMMANDS[-1])  # A first fit writes the bytecode, and may compile Stan.
        for command in COMMANDS if "cli" in parts else ():
            row(f"metadid {command}", [command_seconds(folder, command) for folder in folders])
        if "api" in parts:
            times = (map(float, python(folder, "-c", SCRIPT, *CALLS).split()) for folder in folders)
            for call, *seconds in zip(CALLS, *times, strict=True):
                row(call, seconds)


if __name__ == "__main__":
    main()
