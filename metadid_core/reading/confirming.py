"""What is read by a convention or a guess. An import has it confirmed; with nobody to ask, it stands."""

import re
from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from metadid_core.reading.interview import Interview
from metadid_core.reading.sheets import Sheet, renamed
from metadid_core.reading.unclear import numbered
from metadid_core.reading.unclear.headings import settle_headings
from metadid_core.reading.unclear.outcomes import under
from metadid_core.studies.dataset import Note
from metadid_core.studies.lists import listed
from metadid_core.studies.numbers import quote

_KINDS = {"change": "Changes from baseline", "final": "Values after treatment"}


def confirmed(sheet: Sheet, interview: Interview) -> pd.DataFrame:
    """The sheet's cells, under the headings and in the columns that the replies give them."""
    cells = settle_headings(_with_changes(sheet, interview), interview)
    asked = interview.asked.keys() & {"paired", "numbered"}
    return cells if asked else renamed(cells, numbered.by_custom(cells, interview))


def unconfirmed(sheet: Sheet) -> Sheet:
    """For a reader who cannot be asked, with a note on each guess."""
    notes = (
        Note(
            f"{under(outcome)} the means of {_studies(sheet, rows)} look like changes from baseline, and were read so."
        )
        for outcome, rows in _guessed(sheet).items()
    )
    return replace(sheet, notes=(*sheet.notes, *notes), likely_changes=())


def _guessed(sheet: Sheet) -> dict[str, list[int]]:
    """The rows that are guessed to hold changes, by outcome."""
    rows: dict[str, list[int]] = {}
    for row in sheet.likely_changes:
        rows.setdefault(str(sheet.cells.at[row, "outcome"]), []).append(row)
    return rows


def _studies(sheet: Sheet, rows: Sequence[int]) -> str:
    return listed(sheet.cells.loc[list(rows), "study_id"].unique().tolist())


def _which(sheet: Sheet, outcome: str, rows: Sequence[int]) -> str:
    whole = (sheet.cells["outcome"] == outcome).sum() == len(rows)
    return quote(outcome) if whole else f"{_studies(sheet, rows)} under {quote(outcome)}"


def _with_changes(sheet: Sheet, interview: Interview) -> pd.DataFrame:
    guessed, cells = _guessed(sheet), sheet.cells
    places = {outcome: _which(sheet, outcome, rows) for outcome, rows in guessed.items()}
    for_all: str | None = "each"
    if len(guessed) > 2:
        text = f"These means look like changes from baseline: {'; '.join(places.values())}. What are they?"
        for_all = interview.ask("changes", text, _KINDS | {"each": "It differs: ask for each outcome"})
    for outcome, rows in guessed.items():
        text = f"The means of {places[outcome]} look like changes from baseline. What are they?"
        reply = interview.ask(f"changes:{outcome}", text, _KINDS) if for_all == "each" else for_all
        if reply:
            interview.note(
                f"{under(outcome)} the means of {_studies(sheet, rows)} were read as {_KINDS[reply].lower()}."
            )
        if reply == "final":
            cells = _as_final(cells, rows)
    return cells


def _as_final(cells: pd.DataFrame, rows: Sequence[int]) -> pd.DataFrame:
    these, cells = cells.index.isin(rows), cells.copy()
    for name in [name for name in cells.columns if re.match("(mean|sd)_change_", name)]:
        final = name.replace("_change_", "_post_")
        cells[final] = cells[name].where(these, cells.get(final, ""))
        cells[name] = cells[name].mask(these, "")
    return cells.loc[:, (cells != "").any()]
