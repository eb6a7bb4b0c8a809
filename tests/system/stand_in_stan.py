"""A program that answers as CmdStan's make and as a compiled Stan model do, but computes nothing."""

import json
import os
import shutil
import sys
import time
from pathlib import Path

#: A chain with this seed runs until it is killed.
ENDLESS = 999


def make(flags, target):
    """Compile by copying this program, noting each time that it does. It refuses a file that says `broken`."""
    with Path("compiled.log").open("a") as log:
        print(flags.removeprefix("STANCFLAGS="), file=log)
    if Path(target).with_suffix(".stan").read_bytes() == b"broken":
        sys.exit("The source is broken.")
    if not Path("library").exists():
        sys.exit("The library is missing.")
    time.sleep(0.3)
    shutil.copy(next(Path().glob("program*")), target)


def info():
    if os.environ.get("STAND_IN_SLOW_INFO"):
        run_until_killed()
    print("stan_version_major = 2\nstan_version_minor = 39\nstan_version_patch = 0\nSTAN_THREADS=false")


def sample(*arguments):
    """Every draw of `x` is the chain's number."""
    given = dict(argument.split("=", 1) for argument in arguments if "=" in argument)
    if int(given["seed"]) == ENDLESS:
        run_until_killed()
    output, draws = Path(given["file"]), int(given["num_samples"])
    header, rows = "lp__,accept_stat__,divergent__,treedepth__,x", [f"0,1,0,1,{given['id']}"] * draws
    output.write_text("\n".join([header, "# Adaptation terminated", *rows, "#", "#  Elapsed Time"]))
    engine = {"value": "nuts", "nuts": {"max_depth": 10}}
    algorithm = {"value": "hmc", "hmc": {"engine": engine, "metric": {"value": "dense_e"}}}
    method = {"num_samples": draws, "num_warmup": 0, "save_warmup": False, "thin": 1, "algorithm": algorithm}
    config = {
        **{"stan_major_version": "2", "stan_minor_version": "39", "stan_patch_version": "0"},
        **{"model_name": "metadid_model", "id": int(given["id"]), "output": {"sig_figs": 12}},
        "method": {"value": "sample", "sample": method},
    }
    output.with_name(f"{output.stem}_config.json").write_text(json.dumps(config))


def run_until_killed():
    Path(os.environ["STAND_IN_RUNNING"], str(os.getpid())).touch()
    time.sleep(600)


if __name__ == "__main__":
    if sys.argv[1] == "make":
        make(sys.argv[2], sys.argv[-1])  # On Windows the C++ flags come between these.
    elif sys.argv[1] == "info":
        info()
    else:
        sample(*sys.argv[1:])
