"""A column may mark rows that the reviewer did not mean to analyse."""

import re
from collections.abc import Sequence

from metadid_core.reading.interview import Interview
from metadid_core.reading.unclear.rows import Rows, shown
from metadid_core.studies import words
from metadid_core.studies.columns import as_covariate
from metadid_core.studies.numbers import quote

_DECISION = re.compile(
    r"(to)?((in|ex)clu(ded?|sion)|eligible|keep|use|drop(ped)?|omit(ted)?)((in|from)(the)?\w*(analysis|ma|review))?"
)


def settle(rows: Rows, own: Sequence[str], interview: Interview) -> Rows:
    for name in own:
        labels = rows.cells[name].unique()
        headed = _DECISION.fullmatch(words.squash(name))
        stated = any(words.squash(label) in ("exclude", "excluded") for label in labels)
        if name in rows.names or not ((headed or stated) and 1 < len(labels) <= 8):
            continue
        remedy = f"Delete the rows that are not wanted, or rename the column {quote(as_covariate(name))}."
        for label in labels:
            question = f"Where {quote(name)} is {shown(label)}, should the rows be analysed?"
            choices = {"in": "Yes", "out": "No: leave them out"}
            if interview.ask(f"use:{name}:{label}", question, choices, remedy) == "out":
                rows = rows.without(name, label, interview)
        rows = rows.naming(name, as_covariate(name))
    return rows
