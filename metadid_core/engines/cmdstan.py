"""The two slow steps of setting Stan up: downloading CmdStan, and compiling a program with it.

`toolchain` decides when each is needed, and runs it in a worker process.
"""

import asyncio
import subprocess
import sys
from pathlib import Path

import rattler
from rattler.shell import ActivationVariables, PathModificationBehavior, Shell, activate

WINDOWS = sys.platform == "win32"


def download(version: str, prefix: Path, scratch: Path) -> None:
    """Install CmdStan and its C++ compiler in `prefix`."""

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
    # By default the script would hold PATH twice, and cmd refuses a line of more than 8,191 characters.
    variables = ActivationVariables(path_modification_behavior=PathModificationBehavior.Replace)
    for folder in home.parents:
        if (folder / "conda-meta").is_dir():
            return activate(folder, variables, Shell.cmd_exe if WINDOWS else Shell.bash).script
    return ""
