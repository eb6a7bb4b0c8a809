"""The two slow steps of setting Stan up: downloading CmdStan, and compiling a program with it.

`toolchain` decides when each is needed, and runs it in a worker process.
"""

import asyncio
import subprocess
import sys
from pathlib import Path

import rattler
from rattler.install import InstallerReporter
from rattler.shell import ActivationVariables, Shell, activate

WINDOWS = sys.platform == "win32"


def download(version: str, prefix: Path, scratch: Path, progress: Path) -> None:
    """Install CmdStan and its C++ compiler in `prefix`, writing the share done so far to `progress`."""

    async def install() -> None:
        packages = await rattler.solve(
            ["conda-forge"],
            [f"cmdstan =={version}"],
            gateway=rattler.Gateway(cache_dir=scratch / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        total_bytes = sum(package.size or 0 for package in packages)
        reporter = _Reporter(total_bytes, progress)  # type: ignore[abstract]  # the other hooks do nothing
        await rattler.install(
            packages, prefix, cache_dir=scratch / "packages", show_progress=False, reporter=reporter
        )

    asyncio.run(install())


def compile_program(source: Path, target: Path, home: Path) -> None:
    """Compile the Stan file `source` to `target`, beside it, with the CmdStan in `home`."""
    flags = f"--O1 --include-paths={source.parent.as_posix()}"
    script = source.with_name("compile.bat" if WINDOWS else "compile.sh")
    script.write_text(f'{_activation(home)}\nmake "STANCFLAGS={flags}" {target.as_posix()}\n', "utf-8")
    command = ["cmd", "/c", str(script)] if WINDOWS else ["bash", str(script)]
    made = subprocess.run(
        command, cwd=home, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
    )
    if made.returncode:
        raise RuntimeError(made.stderr)


def _activation(home: Path) -> str:
    """Shell lines that select the compiler of the conda environment holding this CmdStan, if it is in one."""
    for folder in home.parents:
        if (folder / "conda-meta").is_dir():
            return activate(folder, ActivationVariables(), Shell.cmd_exe if WINDOWS else Shell.bash).script
    return ""


class _Reporter(InstallerReporter):
    def __init__(self, total_bytes: int, progress: Path) -> None:
        self._total_bytes = total_bytes
        self._progress = progress
        self._received: dict[int, int] = {}
        self._percent = 0

    def on_populate_cache_start(self, operation: int, package_name: str) -> int:
        return operation

    def on_download_start(self, cache_entry: int) -> int:
        return cache_entry

    def on_download_progress(self, download_idx: int, progress: int, total: int | None) -> None:
        self._received[download_idx] = progress
        percent = 100 * sum(self._received.values()) // self._total_bytes
        if percent > self._percent:
            self._percent = percent
            # One byte for each percent: a file's size is never read half written.
            self._progress.write_bytes(b"." * percent)
