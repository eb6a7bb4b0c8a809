"""The saved file as short text for a browser's storage, in two parts, since the data seldom change."""

import zlib
from base64 import b64decode, b64encode

from metadid_core.export.saved import SavedWork, dumps, loads
from metadid_core.model.analysis import Analysis
from metadid_core.studies.dataset import Dataset
from metadid_core.studies.limits import MAX_FILE_BYTES
from metadid_core.studies.problems import DataError, Problem


def pack_data(data: Dataset) -> str:
    return _pack(SavedWork(Analysis(data)))


def pack_settings(work: SavedWork) -> str:
    """The settings and the scenarios."""
    return _pack(SavedWork(Analysis(Dataset(), work.analysis.settings), work.scenarios))


def unpack(data: str, settings: str) -> SavedWork:
    """Raises `DataError` if either part is damaged."""
    rest = _unpack(settings)
    return SavedWork(Analysis(_unpack(data).analysis.data, rest.analysis.settings), rest.scenarios)


def _pack(work: SavedWork) -> str:
    return b64encode(zlib.compress(dumps(work))).decode()


def _unpack(text: str) -> SavedWork:
    stream = zlib.decompressobj()
    try:
        content = stream.decompress(b64decode(text), MAX_FILE_BYTES)
    except (ValueError, zlib.error):
        content = b""
    if not stream.eof:  # the checksum is at the end
        raise DataError([Problem("The copy is damaged.", "Open a saved file on the Export screen instead.")])
    return loads(content)
