"""What only the numbers make doubtful. An import asks about it; with nobody to ask, it stays a hint."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

import pandas as pd

from metadid_core.reading import units
from metadid_core.reading.interview import Interview
from metadid_core.reading.unclear import directions, effects, outcomes, scores, spreads
from metadid_core.reading.unclear.rows import Rows
from metadid_core.studies import tables
from metadid_core.studies.checks import check
from metadid_core.studies.columns import OUTCOME, ROW_LABELS, as_covariate
from metadid_core.studies.dataset import Dataset
from metadid_core.studies.hints.repeats import totals
from metadid_core.studies.hints.splits import Split, splits
from metadid_core.studies.numbers import quote
from metadid_core.studies.study import Study


def settle_doubts(data: Dataset, interview: Interview) -> Dataset:
    """One at a time, since a reply may well explain the next."""
    for (name,) in (hint.studies for hint in totals(check(data).studies)):
        text = f"{quote(name)} has as many people as the rows above it together. What is it?"
        if interview.ask(f"total:{name}", text, {"total": "Their total", "study": "A study"}) == "total":
            interview.note(f"The row {quote(name)} is a total, and was not read as a study.")
            cells = _cells(data)
            data = _with_rows(data, Rows(cells[[other != name for other in check(data).ids]]))
    seen = {OUTCOME, *ROW_LABELS, units.settled_column(data)}
    while not interview.unanswered:
        split = next((split for split in _within_outcomes(data) if split.column not in seen), None)
        if split is None:
            break
        seen.add(split.column)
        data = _explained(data, split, interview)
    return data


def _within_outcomes(data: Dataset) -> Iterator[Split]:
    """Outcomes are meant to differ, and so are the columns that go with them."""
    parts: dict[object, list[Study]] = {}
    for study in check(data).studies:
        parts.setdefault(study.extras.get(OUTCOME), []).append(study)
    for studies in parts.values():
        yield from splits(studies)


def _explained(data: Dataset, split: Split, interview: Interview) -> Dataset:
    name, studies = split.column, check(data).studies
    roles = {"direction": "Which way is better", "outcome": "Which outcome was measured"}
    if data.samples:  # Each person's values are not rewritten, and a mean difference keeps its hint.
        roles["own units"] = "The unit: the effect will be standardised, or a percentage"
    else:
        roles["unit"] = "The unit"
        if not all(study.reported for study in studies):
            roles |= {
                "score": "Whether the means are changes",
                "spread": "Whether the SDs are standard errors",
            }
        if "effect_scale" in data.table.columns:
            roles["scale"] = "The kind of effect"
    role = interview.ask(
        f"split:{name}",
        f"{split.finding} What does this column tell?",
        roles | {"covariate": "None of these: it only describes the studies"},
    )
    if role is None:
        return data
    rows = _ROLES[role](Rows(_cells(data)), name, interview)
    return data if interview.unanswered else _with_rows(data, rows)


def _with_units(rows: Rows, name: str, interview: Interview) -> Rows:
    """A column that still differs keeps its name, so that a mean difference gets its hint."""
    return replace(rows, cells=units.in_one_unit(rows.cells, name, interview))


_ROLES: Mapping[str, Callable[[Rows, str, Interview], Rows]] = {
    "direction": directions.with_directions,
    "outcome": outcomes.explained,
    "unit": _with_units,
    "own units": lambda rows, *_: rows,
    "score": scores.with_scores,
    "spread": spreads.with_spreads,
    "scale": effects.with_scales,
    "covariate": lambda rows, name, _: rows.naming(name, as_covariate(name)),
}


def _cells(data: Dataset) -> pd.DataFrame:
    return pd.DataFrame(tables.by_column(tables.settled(data.table)), dtype="str")


def _with_rows(data: Dataset, rows: Rows) -> Dataset:
    cells = rows.cells.drop(columns=list(rows.names.values()), errors="ignore").rename(columns=rows.names)
    cells = rows.placed(cells)
    gone = set(check(data).ids) - {check(data).ids[at] for at in cells.index}
    return replace(
        data,
        table=tables.from_columns({name: cells[name].to_list() for name in cells.columns}),
        samples=tuple(sample for sample in data.samples if sample.study not in gone),
        notes=tuple(note for note in data.notes if note.study not in gone),
    )
