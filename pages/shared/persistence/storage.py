"""The two stored forms of a review: a file in the user's folder, and compressed text for the browser.

The file exists because a browser may erase its storage. The dashboard never lists these files or sends them to
a browser. The text has two parts, data and settings, because the data seldom change.
"""

import hashlib
import re
import threading
import zlib
from base64 import b64decode, b64encode
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from metadid_core.model import Analysis, Settings
from metadid_core.review import OutcomeAnalysis, Review, saved
from metadid_core.studies import DataError, Dataset, limits

# File systems allow 255 bytes, and a letter can take four.
NAME_LENGTH = 50

_writing = threading.Lock()  # two tabs may have the same review open


@dataclass(frozen=True)
class ReviewFile:
    """What one tab last wrote for one review."""

    review: Review
    path: Path
    digest: bytes


def write_file(folder: Path, identity: str, review: Review, last: ReviewFile | None) -> ReviewFile:
    """Write the review in place of `last`. Raises `OSError`.

    A file that another tab or the user has changed meanwhile is left alone, and this version gets a number.
    """
    if last and (last.review.title, last.review) == (review.title, review):
        return last
    content = saved.dumps(review)
    digest = hashlib.sha256(content).digest()
    replaceable = (None, digest, last.digest if last else None)
    name = _file_name(identity, review.title)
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
    return ReviewFile(review, path, digest)


def _file_name(identity: str, title: str) -> str:
    """Return a safe file name: the title's words, and a code that tells apart reviews with the same title."""
    words = " ".join(re.findall(r"\w+", title))[:NAME_LENGTH].strip() or "Review"
    return f"{words} {hashlib.sha256(identity.encode()).hexdigest()[:6]}"


def _digest(path: Path) -> bytes | None:
    """Return the SHA-256 digest of the file, or None if it does not exist."""
    return hashlib.sha256(path.read_bytes()).digest() if path.exists() else None


def pack_data(review: Review) -> str:
    """Compress the review's tables and imported file, without its settings, to text."""
    bare = (
        OutcomeAnalysis(Analysis(data, Settings(outcome=str(at))), origin=str(at))
        for at, data in enumerate(review.datasets)
    )
    return pack(saved.dumps(Review(tuple(bare), sources=review.sources), with_imported_file=True))


def pack_settings(review: Review) -> str:
    """Compress everything in the review except its tables and imported file to text."""
    works = (replace(work, analysis=Analysis(Dataset(), work.settings)) for work in review.outcomes)
    return pack(saved.dumps(Review(tuple(works))))


def unpack_review(data: str, settings: str) -> Review:
    """Rebuild a review from the results of `pack_data` and `pack_settings`. Raises `DataError` if one is
    damaged.
    """
    return saved.loads(unpack(settings), data_from=unpack(data))


def pack(content: bytes) -> str:
    """Compress bytes to base64 text."""
    return b64encode(zlib.compress(content)).decode()


def unpack(text: str) -> bytes:
    """Decompress the result of `pack`. Raises `DataError` if the text is damaged or expands beyond the file
    limit.
    """
    stream = zlib.decompressobj()
    try:
        content = stream.decompress(b64decode(text), limits.MAX_FILE_BYTES)
    except (ValueError, zlib.error):
        content = b""
    if not (stream.eof and content):  # the checksum is at the end
        raise DataError.of(
            "damaged_analysis", "The copy is damaged.", "Open a saved file on the Export screen instead."
        )
    return content
