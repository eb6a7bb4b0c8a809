"""A word where a person's value should be mostly says why there is none."""

import pandas as pd

from metadid_core.model.arrays import Flags
from metadid_core.reading.interview import Interview
from metadid_core.studies.numbers import quote

_MOST_WORDS = 12


def excused(column: "pd.Series[str]", unread: Flags, interview: Interview) -> Flags:
    """The cells, of those that are `unread`, that hold a word which is asked about or said to mean missing."""
    cells = column[unread]
    words = cells[cells.str.contains(r"^[^\d\s<>≤≥]{2}")].unique().tolist()
    missing = []
    for word in words if len(words) <= _MOST_WORDS else ():
        reply = interview.ask(
            f"word:{word}",
            f"Row {cells.index[cells == word][0]} has {quote(word)} where a person's value should be. "
            "What does it mean, wherever it stands?",
            {"missing": "The value is missing", "other": "Something else"},
            "Blank these cells if the values are missing, or type each number alone.",
        )
        if reply == "missing":
            # Notes reach the report, and the words may be a remark about one participant.
            interview.note("Words in place of a person's value were read as a missing value.")
        if reply != "other":
            missing.append(word)
    return unread & column.isin(missing).to_numpy()
