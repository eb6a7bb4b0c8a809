"""A computer with no Python on which to double-click a launcher: this Linux, or Windows under Wine."""

import io
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import zipfile
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.system.stand_ins import make_program

ROOT = Path(__file__).parents[2]


def _uv_program(version, platform):
    """The real one, out of its wheel."""
    with TemporaryDirectory() as folder:
        options = ["--quiet", "--no-deps", "--platform", platform, "--dest", folder]
        subprocess.run([sys.executable, "-m", "pip", "download", *options, f"uv=={version}"], check=True)
        with zipfile.ZipFile(next(Path(folder).iterdir())) as wheel:
            return wheel.read(next(name for name in wheel.namelist() if re.search(r"/uv(\.exe)?$", name)))


class System:
    script: str
    #: uv's and pip's names for the system, and the archive in which uv's makers release it.
    platform: dict[str, object]
    wheel_platform: str
    archive: str
    #: A real Python from conda-forge, to be served in place of uv's own build.
    python: Path

    def downloads(self):
        """What the launcher's first downloads fetch, by address."""
        version = re.search(r"uv_version=([\d.]+)", self.text())[1]
        address, uv = f"/{version}/{self.archive}", self.packed(_uv_program(version, self.wheel_platform))
        with tarfile.open(fileobj=(python := io.BytesIO()), mode="w:gz", compresslevel=1) as archive:
            unneeded = re.compile(r".*/(site-packages/|include|share|__pycache__|.*\.pdb$)")
            archive.add(
                self.python, "python", filter=lambda file: None if unneeded.match(file.name) else file
            )
        checksum = f"{sha256(uv).hexdigest()} *{self.archive}\n".encode()
        return {address: uv, f"{address}.sha256": checksum, "/python.tar.gz": python.getvalue()}

    def catalogue(self, url, archive):
        """uv's list of the Pythons that it can download."""
        numbers = dict(zip(("major", "minor", "patch"), map(int, self.version.split(".")), strict=True))
        entry = {"name": "cpython", "prerelease": "", "variant": None, **self.platform, **numbers}
        return json.dumps({"python": entry | {"url": url, "sha256": sha256(archive).hexdigest()}})

    @property
    def version(self):
        return next(self.python.glob("conda-meta/python-3*.json")).name.split("-")[1]

    def text(self):
        return (ROOT / self.script).read_bytes().decode("ascii")

    def copy_script(self, folder):
        """As it is, but for the last number of Python's version, which conda-forge may not have."""
        text = re.sub(r"(python_version=3\.\d+)\.\d+", rf"\1.{self.version.split('.')[2]}", self.text())
        (folder / self.script).write_bytes(text.encode())
        shutil.copymode(ROOT / self.script, folder / self.script)


class Linux(System):
    script = "Start on Mac or Linux.command"

    def __init__(self, folder):
        machine = os.uname().machine
        self.platform = {"os": "linux", "libc": "gnu", "arch": {"family": machine, "variant": None}}
        self.wheel_platform = "manylinux2014_x86_64" if machine == "x86_64" else f"manylinux_2_28_{machine}"
        self.archive = f"uv-{machine}-unknown-linux-gnu.tar.gz"
        self.python = folder / "python"
        version = re.search(r"python_version=(3\.\d+)", self.text())[1]
        subprocess.run(
            ["micromamba", "create", "-qy", "-p", self.python, "-c", "conda-forge", f"python={version}"],
            check=True,
        )
        (tools := folder / "tools").mkdir()
        for name in (
            "curl",
            "dirname",
            "grep",
            "gzip",
            "mkdir",
            "mktemp",
            "mv",
            "rm",
            "sha256sum",
            "tar",
            "uname",
        ):
            (tools / name).symlink_to(shutil.which(name))
        (tools / "browser").write_text('#!/bin/sh\necho "browser opens $1"\n')
        (tools / "browser").chmod(0o755)
        self.environment = {"PATH": str(tools), "BROWSER": "browser", "DISPLAY": "", "WAYLAND_DISPLAY": ""}
        self.with_python = {"PATH": f"{tools}:{self.python / 'bin'}"}

    def packed(self, program):
        entry = tarfile.TarInfo(f"{self.archive.removesuffix('.tar.gz')}/uv")
        entry.size, entry.mode = len(program), 0o755
        with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz", compresslevel=1) as archive:
            archive.addfile(entry, io.BytesIO(program))
        return packed.getvalue()

    def command(self, folder):
        return [folder / self.script]

    def path(self, path):
        return str(path)


class Wine(System):
    """In the folder that `.ci/windows` prepares."""

    script = "Start on Windows.bat"
    wheel_platform, archive = "win_amd64", "uv-x86_64-pc-windows-msvc.zip"

    def __init__(self, folder):
        self.platform = {"os": "windows", "libc": "none", "arch": {"family": "x86_64", "variant": None}}
        self.python = folder / "python"
        system = folder / "prefix/drive_c/windows/system32"
        tools = Path(__file__).with_name("windows_tools.py").read_text()
        browser = "import sys; print('browser opens', sys.argv[1])"
        for name, source in {"curl": tools, "certutil": tools, "browser": browser}.items():
            make_program(system / f"{name}.exe", source, self.path(self.python / "python.exe"))
        tar = self.path(folder / "tar/Library/bin")
        self.environment = {
            "WINEPREFIX": str(folder / "prefix"),
            "WINEDEBUG": "-all",
            "WINEDLLOVERRIDES": "ucrtbase=n,b;certutil.exe=n",
            "WINEPATH": tar,
            "BROWSER": "browser",
            "LC_ALL": "C.UTF-8",
        }
        self.with_python = {"WINEPATH": f"{tar};{self.path(self.python)}"}

    def packed(self, program):
        with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
            archive.writestr("uv.exe", program)
        return packed.getvalue()

    def command(self, folder):
        return ["/usr/lib/wine/wine64", "cmd", "/c", "call", self.path(folder / self.script)]

    def path(self, path):
        return "Z:" + str(path).replace("/", "\\")
