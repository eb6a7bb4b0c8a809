"""The launchers install what the project is tested with."""

import re
import tomllib

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.launcher.systems import ROOT, Linux, Wine


def pins(file):
    return set(re.findall(r"^([\w-]+)==(\S+)", (ROOT / file).read_text("utf-8"), re.MULTILINE))


def test_the_libraries_are_the_projects_in_their_tested_versions():
    installed = pins("launcher/requirements.txt")
    assert installed <= pins("constraints.txt")
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["dependencies"]
    assert {canonicalize_name(Requirement(line).name) for line in declared} <= dict(installed).keys()


def test_both_launchers_fetch_the_same_uv_and_python():
    linux, windows = (
        re.findall(r"\w+_version=[\d.]+", (ROOT / system.script).read_text("ascii"))
        for system in (Linux, Wine)
    )
    assert linux == windows
    assert len(linux) == 2


def test_each_launcher_has_the_line_ends_that_its_shell_needs():
    assert b"\r" not in (ROOT / Linux.script).read_bytes()
    assert not re.search(rb"[^\r]\n", (ROOT / Wine.script).read_bytes())
