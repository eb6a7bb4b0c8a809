"""What tells the rows of one study apart: the arm, the measure and the follow-up."""

import math
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from metadid_core.studies import numbers
from metadid_core.studies.words import one_spelling, vocabulary

#: The unit of time that each word means.
TIME_UNITS: dict[str, str] = vocabulary(
    {
        "hours": "h, hr, hrs, hour, hours",
        "days": "d, day, days",
        "weeks": "w, wk, wks, week, weeks",
        "months": "m, mo, mos, mth, mths, month, months",
        "years": "y, yr, yrs, year, years",
    }
)
# So that 3 months are 13 weeks, and 12 months a year.
_WEEKS = {"hours": 1 / 168, "days": 1 / 7, "weeks": 1, "months": 52 / 12, "years": 52}
_DURATION = re.compile(r"(?P<count>[-−]?[\d.,]+)[ -]?(?P<unit>[a-z]+)\.?")
_OCCASION = re.compile(r"(?P<unit>[a-z]{2,}) ?(?P<count>[\d.,]+)")


class RowLabel(NamedTuple):
    """A row's arm, measure and follow-up as they are displayed. A part that is not given is blank."""

    arm: str = ""
    measure: str = ""
    follow_up: str = ""


_UNSTATED = RowLabel("arm not stated", "measure not stated", "follow-up not stated")


@lru_cache(maxsize=4_000)
def weeks(cell: str) -> float | None:
    """Parse a follow-up time such as "12", "6 months" or "Week 8" into weeks.

    Returns NaN for a blank cell, and None for text that is not a length of time.
    """
    text = " ".join(cell[:100].casefold().split())
    if not (found := _DURATION.fullmatch(text) or _OCCASION.fullmatch(text)):
        return None if numbers.parse(cell) is None or "%" in cell else numbers.as_decimal(cell)
    if found["unit"] not in TIME_UNITS or numbers.parse(found["count"]) is None:
        return None
    return round(numbers.as_decimal(found["count"]) * _WEEKS[TIME_UNITS[found["unit"]]], 6)


def normalise_labels(column: str, cells: Sequence[str]) -> list[str]:
    """Normalise an arm, measure or follow-up column, so that cells with one meaning have the same text."""
    if column == "follow_up":
        labels = {cell: _time(cell) for cell in set(cells)}
    else:  # Sorted, so that the spelling that stands does not depend on the order of the rows.
        given = (cell for cell in set(cells) if cell.casefold() == "none" or not numbers.is_missing(cell))
        labels = {cell: " ".join(word.split()) for cell, word in one_spelling(sorted(given)).items()}
    return [labels.get(cell, "") for cell in cells]


def distinguishing_labels(labels: Sequence[RowLabel]) -> list[str]:
    """Describe each row of one study by the label parts that vary between its rows, as in "CBT, 12 weeks"."""
    varying = [at for at, part in enumerate(zip(*labels, strict=True)) if len(set(part)) > 1]
    return [", ".join(label[at] or _UNSTATED[at] for at in varying) for label in labels]


def _time(cell: str) -> str:
    """Format a follow-up time in weeks. Text that is not a length of time is returned unchanged."""
    if (length := weeks(cell)) is None:
        return cell
    return "" if math.isnan(length) else f"{length:.4g} week{'s' * (length != 1)}"
