"""Quick substitutes for downloads, compilers and fits. Worker processes import them from here."""

import os
import subprocess
import tempfile
import time
from pathlib import Path

import psutil

from metadid_core.engines.stan.sampler import SamplerError

# "Compiles" a Stan file to a script, noting each time that it does. It refuses a file that says `broken`.
MAKEFILE = """\
%: %.stan
\techo '$(STANCFLAGS)' >> compiled.log
\t! grep broken $< >&2
\ttest -e library
\tsleep 0.3
\tprintf '#!/bin/sh\\n' > $@
\tchmod +x $@
"""


def make_cmdstan(home):
    home.mkdir(parents=True)
    (home / "makefile").write_text(MAKEFILE)
    (home / "library").touch()


def download(version, prefix, scratch):
    make_cmdstan(prefix / "bin" / "cmdstan")


def download_without_network(version, prefix, scratch):
    make_cmdstan(prefix / "bin" / "cmdstan")
    raise ConnectionError("no route to host")


def download_until_released(version, prefix, scratch):
    make_cmdstan(prefix / "bin" / "cmdstan")
    until((prefix.parent / "release").exists)


def note(log, value):
    """Return `value`, leaving a line in `log` for each call."""
    with log.open("a") as file:
        print(value, file=file)
    return value


def chains(pid_file, count=3):
    """Behave like a long fit: write a temporary file, and run one slow program after another."""
    tempfile.mkstemp()
    codes = []
    for _ in range(count):
        chain = subprocess.Popen(["sleep", "60"])
        with pid_file.open("a") as file:
            print(chain.pid, file=file)
        codes.append(chain.wait())
    if any(codes):
        raise SamplerError("Stan was stopped before it finished.")


def fail_once(flag):
    if not flag.exists():
        flag.touch()
        raise KeyError(f"{flag} is not for users to read")
    return "mended"


def lines(file):
    return file.read_text().splitlines() if file.exists() else []


def is_running(pid):
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def until(condition, seconds=120):
    """The first true value of `condition()`. The limit is generous, since workers give way to everything."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return value


def environment(**changes):
    """This process's environment, for a child that may import the tests."""
    return os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])} | changes
