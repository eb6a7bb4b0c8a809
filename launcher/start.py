"""What a double click does once there is a Python: install the libraries, start the dashboard and open it.

    python start.py ENVIRONMENT [Streamlit's flags]

It runs before any library is installed, so it imports none. `UV` names the installer. The project itself is run
from its folder, which can therefore be moved or replaced without a download.
"""

import argparse
import os
import shutil
import socket
import subprocess
import sys
import time
import webbrowser
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import IO

PROJECT = Path(__file__).resolve().parents[1]
REQUIREMENTS = PROJECT / "launcher" / "requirements.txt"


class Stop(Exception):
    """The launch cannot continue. The message tells the user what went wrong and what to do."""


def main() -> None:
    """Parse the command line and launch the dashboard, reporting any failure without a traceback."""
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("environment", type=Path)
    # Never pick another port automatically: the browser stores My reviews by address, so they would seem
    # lost.
    parser.add_argument("--server.port", dest="port", type=int, default=8501)
    parser.add_argument("--server.address", dest="host", default="127.0.0.1")
    options, flags = parser.parse_known_args()
    try:
        launch(options.environment.absolute(), options.host, options.port, flags)
    except Stop as stop:
        sys.exit(f"\n{stop}")
    except OSError as error:
        sys.exit(f"\nmetadid could not be set up: {error}\nCheck that the disk has room, then try again.")
    except KeyboardInterrupt:
        pass


def launch(environment: Path, host: str, port: int, flags: Sequence[str]) -> None:
    """Open the dashboard in the browser. Unless it is already running, install and start it, and wait until it
    ends.
    """
    url = f"http://{host}:{port}"
    with launch_lock(environment.parent):
        if is_dashboard(host, port):
            say(f"metadid is already running, at {url}")
            webbrowser.open(url)
            return
        require_port(host, port)
        python = installed(environment)
        say("Starting metadid...")
        address = [f"--server.address={host}", f"--server.port={port}"]
        quiet = ["--server.headless=true", "--logger.hideWelcomeMessage=true"]
        server = subprocess.Popen([python, "-m", "metadid_core", *address, *quiet, *flags], cwd=PROJECT)
        while not is_dashboard(host, port):
            if server.poll() is not None:
                raise Stop(
                    "metadid could not start; the reason is above.\n"
                    f"To install it afresh, delete this folder and try again: {environment}"
                )
            time.sleep(0.2)
    with server:
        say(f"\nmetadid is open in your browser, at {url}\nKeep this window open. Closing it stops metadid.")
        webbrowser.open(url)
    if server.returncode:
        raise Stop("metadid has stopped. Start it again: your browser has kept your work.")


def installed(environment: Path) -> Path:
    """Create or update the virtual environment to match requirements.txt exactly, and return its Python."""
    python = environment / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
    # Written last, so that an interrupted installation is done again.
    record, wanted = environment / REQUIREMENTS.name, REQUIREMENTS.read_bytes()
    if not succeeds(python, "-c", "import sys; assert sys.prefix != sys.base_prefix"):
        shutil.rmtree(environment, ignore_errors=True)
        uv("venv", "--quiet", "--no-project", "--allow-existing", "--python", sys.executable, environment)
    if not record.is_file() or record.read_bytes() != wanted:
        say("Downloading and installing the libraries...")
        record.unlink(missing_ok=True)
        checked = ("--require-hashes", "--only-binary=:all:")
        # By its bare name, since uv splits the path of a requirements file at spaces.
        uv("pip", "sync", "--reinstall", *checked, "--python", python, REQUIREMENTS.name)
        record.write_bytes(wanted)
    return python


def uv(*arguments: str | Path) -> None:
    """Run the installer uv with these arguments. Raises `Stop` if it fails."""
    if subprocess.run([os.environ["UV"], *arguments], cwd=REQUIREMENTS.parent).returncode:
        raise Stop(
            "The libraries could not be installed.\n"
            "Check the internet connection and that 2 GB of disk space is free, then try again."
        )


def succeeds(*command: str | Path) -> bool:
    """Whether the command runs and exits with status 0."""
    try:
        return subprocess.run(command, capture_output=True).returncode == 0
    except OSError:
        return False


def is_dashboard(host: str, port: int) -> bool:
    """Whether a metadid dashboard is answering at this address."""
    with suppress(OSError, HTTPException), closing(HTTPConnection(host, port, timeout=10)) as connection:
        connection.request("GET", "/launch")
        return connection.getresponse().read(100).startswith(b"metadid ")
    return False


def require_port(host: str, port: int) -> None:
    """Raise `Stop` if another program is using the port, or the system has reserved it."""
    busy = Stop(
        f"metadid cannot start, because another program is using its address (port {port}).\n"
        "Close that program, or restart the computer, then try again."
    )
    # Windows and macOS would let the dashboard take the port from a program that listens on every address.
    with suppress(OSError), socket.create_connection((host, port), timeout=10):
        raise busy
    try:
        socket.create_server((host, port)).close()
    except PermissionError as error:
        # Windows reserves blocks of a hundred ports for Hyper-V, WSL and Docker, and may move them at a restart.
        raise Stop(
            f"metadid cannot start, because the system has reserved its address (port {port}).\n"
            "Restarting the computer may free it. Otherwise, drag the Start file into a terminal window,\n"
            "add a space and another port, such as --server.port 18501, and press Enter."
        ) from error
    except OSError as error:
        raise busy from error


@contextmanager
def launch_lock(home: Path) -> Iterator[None]:
    """Hold a file lock, so that one launch runs at a time. The system frees it if the holder's window is
    closed.
    """
    home.mkdir(parents=True, exist_ok=True)
    with (home / "lock").open("ab") as file:
        if not try_lock(file):
            say("metadid is being started in another window. Waiting for that...")
            while not try_lock(file):
                time.sleep(0.2)
        yield


def try_lock(file: IO[bytes]) -> bool:
    """Try to lock the file without waiting, and return whether that succeeded."""
    with suppress(BlockingIOError, PermissionError):
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    return False


def say(message: str) -> None:
    print(message, flush=True)


if __name__ == "__main__":
    main()
