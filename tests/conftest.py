import os
import shutil
from pathlib import Path

import pytest

from metadid_core.engines import toolchain
from tests.browser import harness

# What a contributor's machine may lack, CI must have.
give_up = pytest.fail if os.environ.get("CI") else pytest.skip


def pytest_addoption(parser):
    parser.addoption("--wine", metavar="FOLDER", help="the Windows that .ci/windows has prepared")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark each test with what it needs, for `-m` to select by."""
    for item in items:
        needs = set(item.fixturenames)
        if hasattr(item, "callspec"):
            needs.add(item.callspec.params.get("engine"))
        for need in needs & {"browser", "stan"}:
            item.add_marker(need)


@pytest.fixture(scope="session", autouse=True)
def no_reviews_in_the_users_folder(tmp_path_factory):
    os.environ["METADID_REVIEWS"] = str(tmp_path_factory.mktemp("reviews"))


@pytest.fixture(scope="session")
def browser():
    if not shutil.which("chromium"):
        give_up("needs chromium on PATH (on Debian: apt-get install chromium)")
    with harness.chromium() as browser:
        yield browser


@pytest.fixture(scope="session")
def stan() -> Path:
    """The compiled Stan program, downloaded and compiled first if need be."""
    return toolchain.executable()


@pytest.fixture(scope="session")
def shared() -> Path:
    """The folder of published tables that may not be copied into the project."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        give_up("needs the published tables in ../shared, beside the checkout")
    return folder
