"""A saved file of each review in the user's own folder, because a browser may erase what it keeps.

The dashboard only writes these files. It never lists them or sends them to a browser.
"""

import hashlib
import re
import threading
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from metadid_core.work.review import Review
from metadid_core.work.saved import dumps

# File systems allow 255 bytes, and a letter can take four.
NAME_LENGTH = 50

_writing = threading.Lock()  # two tabs may have the same review open


@dataclass(frozen=True)
class ReviewFile:
    """What one tab last wrote for one review."""

    title: str
    review: Review
    path: Path
    digest: bytes


def write_file(
    folder: Path, identity: str, title: str, review: Review, last: ReviewFile | None
) -> ReviewFile:
    """Write the review in place of `last`. Raises `OSError`.

    A file that another tab or the user has changed meanwhile is left alone, and this version gets a number.
    """
    if last and (last.title, last.review) == (title, review):
        return last
    content = dumps(review)
    digest = hashlib.sha256(content).digest()
    replaceable = (None, digest, last.digest if last else None)
    name = _file_name(identity, title)
    candidates = (folder / (f"{name} ({n}).json" if n > 1 else f"{name}.json") for n in count(1))
    with _writing:
        folder.mkdir(parents=True, exist_ok=True)
        path = next(path for path in candidates if _digest(path) in replaceable)
        # A write that fails halfway must not damage the version that is there.
        partial = path.with_suffix(".partial")
        try:
            partial.write_bytes(content)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
        if last and last.path != path and _digest(last.path) == last.digest:
            last.path.unlink()
    return ReviewFile(title, review, path, digest)


def _file_name(identity: str, title: str) -> str:
    """Return a safe file name: the title's words, and a code that tells apart reviews with the same title."""
    words = " ".join(re.findall(r"\w+", title))[:NAME_LENGTH].strip() or "Review"
    return f"{words} {hashlib.sha256(identity.encode()).hexdigest()[:6]}"


def _digest(path: Path) -> bytes | None:
    """Return the SHA-256 digest of the file, or None if it does not exist."""
    return hashlib.sha256(path.read_bytes()).digest() if path.exists() else None
