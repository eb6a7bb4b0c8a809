"""The saved file as short text for a browser's storage, in two parts, since the data seldom change."""

import zlib
from base64 import b64decode, b64encode
from dataclasses import replace

from metadid_core.model.analysis import Analysis
from metadid_core.model.settings import Settings
from metadid_core.studies.dataset import Dataset
from metadid_core.studies.limits import MAX_FILE_BYTES
from metadid_core.studies.problems import DataError, Problem
from metadid_core.work.review import Review
from metadid_core.work.saved import dumps, loads
from metadid_core.work.work import Work


def pack_data(review: Review) -> str:
    """Compress the review's tables and imported file, without its settings, to text."""
    bare = (
        Work(Analysis(data, Settings(outcome=str(at))), origin=str(at))
        for at, data in enumerate(review.datasets)
    )
    return pack(dumps(Review(tuple(bare), sources=review.sources), with_imported_file=True))


def pack_settings(review: Review) -> str:
    """Compress everything in the review except its tables and imported file to text."""
    works = (replace(work, analysis=Analysis(Dataset(), work.settings)) for work in review.outcomes)
    return pack(dumps(Review(tuple(works))))


def unpack_review(data: str, settings: str) -> Review:
    """Rebuild a review from the results of `pack_data` and `pack_settings`. Raises `DataError` if one is
    damaged.
    """
    return loads(unpack(settings), data_from=unpack(data))


def pack(content: bytes) -> str:
    """Compress bytes to base64 text."""
    return b64encode(zlib.compress(content)).decode()


def unpack(text: str) -> bytes:
    """Decompress the result of `pack`. Raises `DataError` if the text is damaged or expands beyond the file
    limit.
    """
    stream = zlib.decompressobj()
    try:
        content = stream.decompress(b64decode(text), MAX_FILE_BYTES)
    except (ValueError, zlib.error):
        content = b""
    if not (stream.eof and content):  # the checksum is at the end
        raise DataError([Problem("The copy is damaged.", "Open a saved file on the Export screen instead.")])
    return content
