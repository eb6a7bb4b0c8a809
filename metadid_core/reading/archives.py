"""The tables in a zip file, and in the zip files within it."""

import io
from collections.abc import Iterator
from pathlib import PurePosixPath
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

from metadid_core.reading import files
from metadid_core.studies import DataError, limits

_MOST_FILES = 200
_DEEPEST = 3
_UNPACK = "Unpack it, and use the file that holds the studies."


def is_archive(content: bytes) -> bool:
    """A workbook is a zip file too. A damaged one of either kind is left for that reader to refuse."""
    try:
        names = ZipFile(io.BytesIO(content)).namelist() if content.startswith(files.ZIP) else None
    except files.DAMAGE:
        return False
    return names is not None and not {"xl/workbook.xml", "content.xml"} & set(names)


def tables_in(content: bytes) -> dict[str, bytes]:
    """By path. The limits are on all that is unpacked, at any depth."""
    found: dict[str, bytes] = {}
    unpacked = 0
    try:
        for count, (path, size, member) in enumerate(_members(content, _DEEPEST)):
            limits.require_unpacked_size(unpacked := unpacked + size)
            if count > _MOST_FILES:
                raise DataError([limits.too_many("tables in this zip file", _MOST_FILES, _UNPACK)])
            if member:
                found[path] = member
    except DataError:
        raise
    except files.DAMAGE as error:
        cause = "This zip file is damaged, protected by a password, or packed in an unusual way."
        raise DataError.of("damaged_zip", cause, _UNPACK) from error
    if not found:
        cause = "This file is packed as a zip, and holds no table."
        raise DataError.of("empty_zip", cause, f"These kinds of file are read: {', '.join(files.SUFFIXES)}.")
    return found


def _members(content: bytes, depth: int) -> Iterator[tuple[str, int, bytes]]:
    """Each file's path, the room that it takes, and its content, which is empty for a further archive."""
    archive = ZipFile(io.BytesIO(content))
    for entry in archive.infolist():
        path = PurePosixPath(entry.filename)
        if path.suffix[1:].casefold() not in files.SUFFIXES or path.name.startswith((".", "~$")):
            continue
        if entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
            raise ValueError("Only these can be stopped at the size that they declare.")
        limits.require_file_size(entry.file_size)
        with archive.open(entry) as file:
            member = file.read(entry.file_size)
        if not is_archive(member):
            inner = ZipFile(io.BytesIO(member)).infolist() if member.startswith(files.ZIP) else []
            yield entry.filename, len(member) + sum(part.file_size for part in inner), member
        elif depth > 1:
            yield entry.filename, len(member), b""
            for name, size, nested in _members(member, depth - 1):
                yield f"{path}/{name}", size, nested
