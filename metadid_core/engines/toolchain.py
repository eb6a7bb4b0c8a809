"""Getting the Stan program ready to run, once for each user and version of the program.

The cache folder holds
    cmdstan-<version>/   CmdStan and its compiler; the file `complete` marks a finished download, and
                         the file `proven` a successful compilation
    models/<key>/        a compiled program, moved there only when finished
    scratch/             work in progress, emptied before and after each attempt
so an attempt that is cut off leaves nothing that the next one trusts.
"""

import hashlib
import logging
import math
import os
import re
import shutil
import subprocess
import sys
import threading
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

from metadid_core import paths
from metadid_core.engines.worker import Worker

CMDSTAN_VERSION = "2.39.0"
PROGRAM = "metadid.stan"
# These make sampling faster. No index comes from the user, so Stan's loops need not check them, and by default
# GCC stops inlining long before the end of so large a program. Clang ignores the last two options.
CXX_FLAGS = "-DSTAN_NO_RANGE_CHECKS --param inline-unit-growth=100 --param large-function-growth=400"
RETRY_SECONDS = 300
BUILDS_KEPT = 8

WINDOWS = sys.platform == "win32"
_KILLED = 15 if WINDOWS else -9  # the exit status of a program that psutil has killed
_log = logging.getLogger(__name__)
_installing = threading.Lock()


class StanUnavailable(RuntimeError):
    """Stan cannot be run here just now. The message is a plain sentence for the user."""


@dataclass(frozen=True)
class Status:
    """Whether Stan can be used, with a sentence for the user."""

    state: Literal["ready", "installing", "unavailable"]
    message: str


def version() -> str:
    """Return the version of the CmdStan in use, which may be the user's own installation."""
    makefile = (_Build.wanted().home / "makefile").read_text("utf-8")
    return str(re.findall(r"CMDSTAN_VERSION :?= *(\S+)", makefile)[0])


def executable() -> Path:
    """Return the path of the compiled Stan program. The first call downloads CmdStan and compiles, for minutes."""
    try:
        build = _Build.wanted()
        if WINDOWS:
            _put_libraries_on_path(build.home)
        if not build.works():
            build.check_possible()
            _require_apples_tools()
            with _installing:
                build.make()
    except OSError as error:
        raise _cannot_write(error) from error
    return build.executable


def prepare_in_background() -> None:
    """Start setting Stan up, unless that is done, under way or has just failed. Cheap to call often."""
    _background.start()


def status() -> Status:
    """Report whether Stan is ready, being installed or unavailable. Cheap to call often."""
    running = _background.running or _installing.locked()
    try:
        build = _Build.wanted()
        if build.ready:
            return Status("ready", "Stan is ready.")
        build.check_possible()
    except OSError as error:
        return Status("unavailable", str(_cannot_write(error)))
    except StanUnavailable as error:
        return Status("unavailable", str(error))
    if running:
        return Status("installing", "Stan is being set up (a few minutes, once only).")
    return Status("unavailable", _background.failure or "Stan has not been set up yet.")


@cache
def _sources(folder: Path) -> dict[Path, bytes]:
    """Read every Stan file in the folder, keyed by its relative path."""
    return {file.relative_to(folder): file.read_bytes() for file in sorted(folder.rglob("*.stan"))}


@dataclass(frozen=True)
class _Build:
    """One version of the Stan program, compiled with one CmdStan."""

    sources: dict[Path, bytes]
    cache: Path
    own_cmdstan: Path | None

    @classmethod
    def wanted(cls) -> "_Build":
        """Return the build that the current Stan files and environment variables call for."""
        sources, own = _sources(paths.bundle() / "stan"), os.environ.get("CMDSTAN")
        return cls(sources, paths.cache(), Path(own).expanduser().resolve() if own else None)

    @property
    def prefix(self) -> Path:
        """The conda environment into which CmdStan is downloaded."""
        return self.cache / f"cmdstan-{CMDSTAN_VERSION}"

    @property
    def home(self) -> Path:
        """The folder with CmdStan's makefile."""
        return self.own_cmdstan or self.prefix / ("Library/bin/cmdstan" if WINDOWS else "bin/cmdstan")

    @property
    def scratch(self) -> Path:
        """Return the folder for temporary files from downloading and compiling."""
        return self.cache / "scratch"

    @property
    def has_cmdstan(self) -> bool:
        return (self.home / "makefile").is_file() and bool(
            self.own_cmdstan or (self.prefix / "complete").is_file()
        )

    @property
    def may_download(self) -> bool:
        return not self.own_cmdstan and os.environ.get("METADID_DOWNLOAD_STAN") != "0"

    @property
    def executable(self) -> Path:
        """The path of the compiled program, in a folder named by a hash of everything that it depends on."""
        # The makefile states CmdStan's version, and the program loads libraries from CmdStan's folder.
        recipe = (self.sources, CXX_FLAGS, self.home, (self.home / "makefile").read_bytes())
        key = hashlib.sha256(repr(recipe).encode()).hexdigest()[:16]
        return self.cache / "models" / key / Path(PROGRAM).with_suffix(".exe" if WINDOWS else "")

    @property
    def ready(self) -> bool:
        """Return whether CmdStan is installed and the Stan program is compiled."""
        return self.has_cmdstan and self.executable.is_file()

    def works(self) -> bool:
        """Whether the compiled program exists and starts."""
        return self.ready and _starts(self.executable)

    def check_possible(self) -> None:
        """Raise `StanUnavailable` if a setting or the cache's path rules out building the program."""
        if self.own_cmdstan and not self.has_cmdstan:
            raise StanUnavailable("The CMDSTAN setting does not point to a CmdStan folder.")
        if not self.has_cmdstan and not self.may_download:
            raise StanUnavailable("Stan is not installed, and downloading it is turned off.")
        if not paths.suits_compiler(self.cache):
            raise StanUnavailable(
                "Stan cannot be compiled in a folder whose path has spaces, punctuation or, on Windows, accents. "
                "Set METADID_CACHE to a folder with a plain name."
            )

    def make(self) -> None:
        """Build the program under a lock shared between processes, and delete the oldest builds."""
        from filelock import FileLock  # slow to import, and every command imports this module

        self.cache.mkdir(parents=True, exist_ok=True)
        with FileLock(self.cache / "lock"):
            if self.works():  # another process held the lock and did the work
                return
            if self.ready:
                self.executable.unlink()
            shutil.rmtree(self.scratch, ignore_errors=True)
            self.scratch.mkdir(exist_ok=True)
            try:
                self._install()
            finally:
                shutil.rmtree(self.scratch, ignore_errors=True)
            builds = sorted((self.cache / "models").iterdir(), key=os.path.getmtime)
            for old in builds[:-BUILDS_KEPT]:
                shutil.rmtree(old, ignore_errors=True)

    def _install(self) -> None:
        """Download CmdStan if it is missing, and compile. If a proven CmdStan fails, download it once more."""
        proven = self.prefix / "proven"
        if not self.has_cmdstan:
            self._download()
        try:
            self._compile()
        except StanUnavailable:
            # A CmdStan that used to work may have lost files to a disk cleaner. Any other would only fail again.
            if not (self.may_download and proven.exists()):
                raise
            self._download()
            self._compile()
        if self.may_download:
            proven.touch()

    def _download(self) -> None:
        """Download CmdStan in a worker process, and raise `StanUnavailable` if that fails."""
        (self.prefix / "complete").unlink(missing_ok=True)
        shutil.rmtree(self.prefix, ignore_errors=True)
        try:
            with Worker(low_priority=True) as worker:
                worker.run(download, CMDSTAN_VERSION, self.prefix, self.scratch)
        except Exception as error:
            _log.warning("The download's report:\n%s", error)
            shutil.rmtree(self.prefix, ignore_errors=True)
            raise StanUnavailable(
                "Stan could not be downloaded. It needs an internet connection and 1.5 GB of free disk space."
            ) from error
        (self.prefix / "complete").touch()

    def _compile(self) -> None:
        """Compile the Stan program in a worker process, check that it starts, and move it into the cache."""
        folder = self.scratch / "stan"
        for name, content in self.sources.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
        compiled = folder / self.executable.name
        try:
            with Worker(low_priority=False) as worker:
                worker.run(compile_program, folder / PROGRAM, compiled, self.home)
        except Exception as error:
            _log.warning("The compiler's report:\n%s", error)
            raise StanUnavailable(
                "The Stan model could not be compiled. The compiler's report is printed in the window where "
                "metadid was started."
            ) from error
        if not _starts(compiled):
            raise StanUnavailable("The Stan model was compiled, but this computer will not run it.")
        self.executable.parent.mkdir(parents=True, exist_ok=True)
        compiled.replace(self.executable)


def download(version: str, prefix: Path, scratch: Path) -> None:
    """Install CmdStan and its C++ compiler in `prefix`."""
    # These are slow to import, and only the worker that installs Stan needs them.
    import asyncio

    import rattler

    async def install() -> None:
        packages = await rattler.solve(
            ["conda-forge"],
            [f"cmdstan =={version}"],
            gateway=rattler.Gateway(cache_dir=scratch / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(packages, prefix, cache_dir=scratch / "packages", show_progress=False)

    asyncio.run(install())


def compile_program(source: Path, target: Path, home: Path) -> None:
    """Compile the Stan file `source` to `target`, beside it, with the CmdStan in `home`."""
    flags = f'"STANCFLAGS=--O1 --include-paths={source.parent.as_posix()}" "CXXFLAGS_PROGRAM={CXX_FLAGS}"'
    script = source.with_name("compile.bat" if WINDOWS else "compile.sh")
    script.write_text(f"{_activation(home)}\nmake {flags} {target.as_posix()}\n", "utf-8")
    command = ["cmd", "/c", str(script)] if WINDOWS else ["bash", str(script)]
    made = subprocess.run(
        command, cwd=home, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
    )
    if made.returncode:
        raise RuntimeError(made.stderr)


def _activation(home: Path) -> str:
    """Return the shell lines that activate the conda environment holding this CmdStan, if there is one."""
    from rattler.shell import ActivationVariables, PathModificationBehavior, Shell, activate

    # By default the script would hold PATH twice, and cmd refuses a line of more than 8,191 characters.
    variables = ActivationVariables(path_modification_behavior=PathModificationBehavior.Replace)
    for folder in home.parents:
        if (folder / "conda-meta").is_dir():
            return activate(folder, variables, Shell.cmd_exe if WINDOWS else Shell.bash).script
    return ""


def _put_libraries_on_path(home: Path) -> None:
    """Put the program's DLLs first on PATH, ahead of others of the same name, such as Anaconda's."""
    ours = [str(home / "stan/lib/stan_math/lib/tbb"), str(home.parent)]  # a CmdStan's own, and conda-forge's
    others = [folder for folder in os.environ["PATH"].split(os.pathsep) if folder not in ours]
    os.environ["PATH"] = os.pathsep.join(ours + others)
    # Otherwise cmdstanpy, finding no tbb.dll, looks for a CmdStan that it installed itself, and fails.
    os.environ["STAN_TBB"] = ours[0]


def _require_apples_tools() -> None:
    """Raise `StanUnavailable` on a Mac that lacks the Command Line Tools.

    Without them, downloading and compiling fail, and each attempt opens Apple's installation dialog.
    """
    if sys.platform == "darwin" and subprocess.run(["xcode-select", "-p"], capture_output=True).returncode:
        raise StanUnavailable(
            "Stan cannot be set up, because Apple's Command Line Tools are missing. "
            "To get them, open Terminal and enter `xcode-select --install`."
        )


def _starts(program: Path) -> bool:
    """Whether this computer can run the compiled program."""
    try:
        code = subprocess.run([program, "info"], stdin=subprocess.DEVNULL, capture_output=True).returncode
    except OSError:
        return False
    return code in (0, _KILLED)  # cancelling a job kills its programs, which is no fault of this one


def _cannot_write(error: OSError) -> StanUnavailable:
    """Return the error to raise when Stan's cache folder cannot be written to."""
    return StanUnavailable(
        f"Stan's folder cannot be used ({(error.strerror or 'not allowed').lower()}). "
        "Make room there, or set METADID_CACHE to another folder."
    )


class _BackgroundSetup:
    """Sets Stan up in a thread, one attempt at a time, and remembers why the last attempt failed."""

    def __init__(self) -> None:
        self.running = False
        self.failure = ""
        self._retry_at = -math.inf
        self._lock = threading.Lock()

    def start(self) -> None:
        """Start the setup in a thread, unless it is running, has failed recently or is not needed."""
        with self._lock:
            if self.running or time.monotonic() < self._retry_at or status().state == "ready":
                return
            self.running = True
            threading.Thread(target=self._attempt, name="stan-setup", daemon=True).start()

    def _attempt(self) -> None:
        """Try once to set Stan up, and on failure record the reason and the time of the next allowed attempt."""
        try:
            executable()
            self.failure = ""
        except StanUnavailable as error:
            self.failure = str(error)
            self._retry_at = time.monotonic() + RETRY_SECONDS
            _log.warning("%s", error)
        finally:
            self.running = False


_background = _BackgroundSetup()
