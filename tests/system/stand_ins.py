"""Quick substitutes for downloads, compilers and fits. Worker processes import them from here."""

import io
import os
import subprocess
import sys
import tempfile
import time
import zipfile
from importlib import resources
from pathlib import Path

import psutil

WINDOWS = sys.platform == "win32"
#: Where CmdStan lies in a conda environment.
CMDSTAN = "Library/bin/cmdstan" if WINDOWS else "bin/cmdstan"


def make_program(file, source, python=sys._base_executable):
    """Make a program of a Python script that needs no library. An .exe is made as pip makes its own."""
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as contents:
        contents.writestr("__main__.py", source)
    starter = (resources.files("pip._vendor.distlib") / "t64.exe").read_bytes() if file.suffix else b""
    file.write_bytes(starter + f"#!{python} -IS\n".encode() + archive.getvalue())
    file.chmod(0o755)


def make_cmdstan(home):
    home.mkdir(parents=True)
    source = Path(__file__).with_name("stand_in_stan.py").read_bytes()
    make_program(home / ("program.exe" if WINDOWS else "program"), source)
    (home / "makefile").write_text("%: %.stan\n\t./program make '$(STANCFLAGS)' $@\n")
    (home / "make.bat").write_text("@program.exe make %*\n")  # cmd looks in the current folder first
    (home / "library").touch()


def download(version, prefix, scratch):
    make_cmdstan(prefix / CMDSTAN)


def download_without_network(version, prefix, scratch):
    make_cmdstan(prefix / CMDSTAN)
    raise ConnectionError("no route to host")


def download_until_released(version, prefix, scratch):
    make_cmdstan(prefix / CMDSTAN)
    until((prefix.parent / "release").exists)


def note(log, value):
    """Return `value`, leaving a line in `log` for each call."""
    with log.open("a") as file:
        print(value, file=file)
    return value


def chains(pid_file, count=3, error=RuntimeError):
    """Behave like a long fit: write a temporary file, and run one slow program after another.

    Nothing is imported after a program is killed, because the runner gives a dropped job little time to return.
    """
    os.close(tempfile.mkstemp()[0])
    codes = []
    for _ in range(count):
        chain = subprocess.Popen([sys._base_executable, "-ISc", "import time; time.sleep(600)"])
        with pid_file.open("a") as file:
            print(chain.pid, file=file)
        codes.append(chain.wait())
    if any(codes):
        raise error("Stan was stopped before it finished.")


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
