"""Where the project's own files are, and where it may write."""

import hashlib
import os
import sys
from pathlib import Path

import platformdirs

_PACKAGE = Path(__file__).resolve().parent


def bundle() -> Path:
    """Return the folder holding `app.py`, `pages/` and `stan/`: inside an installed wheel, or else the
    checkout.
    """
    packed = _PACKAGE / "_bundle"
    return packed if packed.is_dir() else _PACKAGE.parent


def cache() -> Path:
    """Return the user's folder for CmdStan and the compiled model. It may not exist yet."""
    if chosen := os.environ.get("METADID_CACHE"):
        return Path(chosen).expanduser().resolve()
    usual = platformdirs.user_cache_path("metadid", appauthor=False)
    return usual if suits_compiler(usual) else _outside_home(usual)


def reviews() -> Path:
    """Return the user's folder in which each review is saved automatically. It may not exist yet."""
    chosen = os.environ.get("METADID_REVIEWS")
    return (
        Path(chosen).expanduser().resolve()
        if chosen
        else platformdirs.user_documents_path() / "metadid reviews"
    )


def suits_compiler(folder: Path) -> bool:
    """Whether make and the C++ compiler can work in `folder`. A space or shell character in its path breaks
    them.
    """
    if sys.platform == "win32" and not str(folder).isascii():  # cmd and make disagree on the encoding
        return False
    return not any(character in " \t'\"`$%#&;()*?[]<>|=," for character in str(folder))


def _outside_home(usual: Path) -> Path:
    """Create a private cache folder for a user whose home folder, such as `Jo Smith`, does not suit the
    compiler.
    """
    name = f"metadid-{hashlib.sha256(bytes(usual)).hexdigest()[:8]}"
    folder = Path(os.environ.get("PROGRAMDATA", "/var/tmp")) / name
    folder.mkdir(mode=0o700, exist_ok=True)
    # Programs are run from it, and anyone can make a folder here.
    if sys.platform != "win32" and folder.lstat().st_uid != os.getuid():
        raise PermissionError(f"{folder} belongs to another user")
    return folder
