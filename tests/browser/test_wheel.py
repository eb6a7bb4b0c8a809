"""The wheel, installed with nothing but its declared dependencies and run far from the checkout."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.browser import harness
from tests.browser.test_export import download

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run([sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", folder, ROOT], check=True)
    subprocess.run([sys.executable, "-m", "venv", folder / "env"], check=True)
    subprocess.run(
        [folder / "env/bin/pip", "install", "-q", "--no-compile", *folder.glob("*.whl")], check=True
    )
    yield folder / "env"
    shutil.rmtree(folder)


@pytest.fixture(autouse=True)
def no_way_back_to_the_checkout(monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)


@pytest.mark.parametrize("engine", ["live", "stan"])
def test_fits(installed, engine, stan):
    command = [
        installed / "bin/metadid",
        "fit",
        ROOT / "tests/system/studies.csv",
        "--json",
        "--engine",
        engine,
    ]
    result = json.loads(subprocess.check_output(command, cwd=installed))
    assert result["engine"] == engine
    assert -0.3 < result["parameters"]["treatment_effect_mean"]["mean"] < -0.15


def test_opens_the_dashboard_with_its_settings_and_writes_nothing_in_the_package(
    installed, page, start_server, stan
):
    def files():
        package = next(installed.glob("lib/*/site-packages/metadid_core"))
        return {file for file in package.rglob("*") if "__pycache__" not in file.parts}

    before = files()
    server = start_server(command=[str(installed / "bin/metadid")])
    harness.open_screen(page, server)
    page.get_by_test_id("stVegaLiteChart").first.wait_for()
    assert f"URL: {server.url}" in server.log(), "the bundled configuration names this address"
    harness.open_screen(page, server, "export")
    assert b"<svg" in download(page, "SVG"), "the worker that draws it must find the bundled screens"
    assert files() == before
