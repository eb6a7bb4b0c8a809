"""The rows of a sheet as the replies leave them, and what the questions about them share."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import pandas as pd

from metadid_core.studies import numbers, words
from metadid_core.studies.numbers import quote

SAMPLE = 2_000
_FLAG = re.compile(r"[-+−]?\d?(\.0)?|[a-z]|pos\w*|neg\w*|normal|↑|↓", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Rows:
    """The rows to analyse. In those that are `changes`, what stands as "after" is a change.

    `names` has the table's name for each column that was asked about.
    """

    cells: pd.DataFrame
    changes: frozenset[int] = frozenset()
    names: Mapping[str, str] = field(default_factory=dict)

    def naming(self, column: str, name: str) -> "Rows":
        return replace(self, names={**self.names, column: name})


def is_flag(label: str) -> bool:
    return numbers.is_missing(label) or words.squash(label) in words.YES_NO or bool(_FLAG.fullmatch(label))


def shown(label: str) -> str:
    return quote(label) if label else "blank"
