from pathlib import Path

import pytest

from metadid_core.engines import toolchain


@pytest.fixture(scope="session")
def stan() -> Path:
    """The compiled Stan program, downloaded and compiled first if need be."""
    return toolchain.executable()


@pytest.fixture(scope="session")
def shared() -> Path:
    """The folder of published tables that may not be copied into the project."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("needs the published tables in ../shared, beside the checkout")
    return folder
