"""The data files of Stata and SPSS."""

import re
from collections.abc import Mapping
from subprocess import SubprocessError
from typing import Any

import numpy as np
import pandas as pd

from metadid_core.reading import files, readstat
from metadid_core.reading.headers import analyse, individual_name, is_individual, numbered, summary_name
from metadid_core.studies import DataError, limits

_STATA = re.compile(rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01")
_SPSS = re.compile(rb"\$FL[23]")
_EXPORT = "Save it again, or export the table as CSV."


def is_data_file(content: bytes) -> bool:
    """Return whether the content is a Stata or SPSS data file."""
    return bool(_STATA.match(content) or _SPSS.match(content))


def read(content: bytes, encoding: str | None = None) -> files.Grid:
    """The values that the file declares as missing come out blank."""
    program, reader = ("SPSS", "read_sav") if _SPSS.match(content) else ("Stata", "read_dta")
    try:
        _, about = readstat.read(reader, content, metadataonly=True, encoding=encoding)
        most = _most_rows(about.number_rows, about.variable_storage_width, len(content))
        columns, _ = readstat.read(reader, content, encoding=encoding, row_limit=most + 1)
    except SubprocessError as error:
        cause = f"This {program} file is damaged, or its text is in an unusual encoding."
        raise DataError.of("damaged_data_file", cause, _EXPORT) from error
    headings = [_heading(name or "", about.column_names_to_labels.get(name) or "") for name in columns]
    people, cells = is_individual(headings), []
    for heading, (name, values) in zip(headings, columns.items(), strict=True):
        _most_rows(len(values), about.variable_storage_width, len(content))
        if about.readstat_variable_types[name] == "float":  # Stata's 5.7 is 5.699999809 as a double.
            # A date is stored as a float too, and has already been read as a date.
            values = [float(str(np.float32(cell))) if isinstance(cell, float) else cell for cell in values]
        labels = {} if _holds_results(heading, people=people) else about.variable_value_labels.get(name)
        cells.append(_labelled(heading, list(values), labels) if labels else list(values))
    return files.grid_of([headings, *zip(*cells, strict=True)], headed=True)


def _most_rows(rows: int | None, widths: Mapping[str, int], size: int) -> int:
    """How many rows are within the limits. A file need not declare its number, and may be compressed."""
    # Stata's long texts have no width, and every row may point to one as long as the file.
    width = max(sum(width or size for width in widths.values()), 1)
    limits.require_shape(rows or 0, len(widths))
    if (rows or 0) * width > limits.MAX_UNPACKED_BYTES:
        cause = f"This file could unpack to more than {limits.MAX_UNPACKED_BYTES / 1e6:.0f} MB, which is the limit."
        raise DataError.of(
            "over_limit", cause, "Drop its variables of long text, or export the table as CSV."
        )
    by_cells = limits.MAX_CELLS // max(len(widths), 1)
    return min(limits.MAX_INDIVIDUAL_ROWS, by_cells, limits.MAX_UNPACKED_BYTES // width)


def _heading(name: str, label: str) -> str:
    """A variable's label stands in for a name such as v12, which says nothing, or sd1, which names no group."""
    if (number := numbered(name)) and not summary_name(label) and (parts := analyse(label)).group:
        said = (parts.group, parts.time, *(parts.statistics or number[:1]))
        return " ".join(filter(None, said)).capitalize() + " (%)" * parts.percent
    known = not number and (summary_name(name) or individual_name(name))
    nameless = re.fullmatch(r"(v|var|x)\d+|[a-z]", name, re.IGNORECASE)
    understood = summary_name(label) or (not number and individual_name(label))
    return label if label and not known and (nameless or understood) else name


def _holds_results(heading: str, *, people: bool) -> bool:
    """These stay numbers, though their points be labelled "none" or "severe"."""
    role, parts = individual_name(heading), analyse(heading)
    return people and role in ("value", "pre", "post") if role else bool(parts.statistics or parts.time)


def _labelled(heading: str, values: list[Any], labels: Mapping[Any, str]) -> list[Any]:
    """A column with only some of its values labelled is mostly a quantity."""
    present = set(pd.Series(values).dropna()) - {""}
    is_code = present <= labels.keys() or individual_name(heading) in ("study_id", "group", "time")
    return [labels.get(value, value) for value in values] if is_code else values
