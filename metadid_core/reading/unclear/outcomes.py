"""An analysis is of one outcome, and a sheet may hold several."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

import pandas as pd

from metadid_core.reading.interview import Interview
from metadid_core.reading.unclear.rows import SAMPLE, Rows, shown
from metadid_core.studies import numbers, words
from metadid_core.studies.columns import as_covariate
from metadid_core.studies.numbers import quote

_OUTCOME = re.compile(r"(outcomes?|endpoint)(name|label|measure|variable|domain)?|analysisname")
_TELLS_APART = re.compile(
    r"outcome|endpoint|analysis.?name|instrument|measure|scale|score|test|rater|rating|variable|domain"
    r"|time|follow|visit|week",
    re.IGNORECASE,
)


def settle(rows: Rows, key: Sequence[str], own: Sequence[str], interview: Interview) -> Rows:
    """Ask until one outcome is left, or the user takes them all."""
    while True:
        cells = rows.cells
        headed = (name for name in own if _names_few_outcomes(cells[name]))
        name = next(iter(separating(cells, key, own)), None) or next(headed, None)
        if name is None:
            return rows
        rows, own = with_one_outcome(rows, name, interview), [other for other in own if other != name]
        if name in rows.names:
            return rows


def with_one_outcome(rows: Rows, name: str, interview: Interview) -> Rows:
    """The rows of the outcome that is chosen. Until one is, or if all are, the column is a covariate."""
    cells = rows.cells
    labels = _one_spelling(cells[name])
    counts = labels.value_counts(sort=False)
    options = {
        f"only {label}": f"{shown(str(label))} ({count:,} of {len(cells):,} rows)"
        for label, count in counts.items()
    }
    reply = interview.ask(
        f"outcome:{name}",
        f"The rows differ in {quote(name)}, and an analysis is of one outcome. Which rows should be used?",
        options | {"all": "All: they measure the same thing"},
        "Keep the rows of one outcome. "
        f"If they all measure one thing, rename the column {quote(as_covariate(name))}.",
    )
    if reply is None or reply == "all":
        return rows.naming(name, as_covariate(name))
    label = reply.removeprefix("only ")
    interview.note(f"Only the sheet's rows where {name} is {shown(label)} were imported.")
    return replace(rows, cells=cells[labels == label])


def describes_rows(heading: str) -> bool:
    """Whether it may well head the outcome, the rater or the time of a row."""
    return bool(_TELLS_APART.search(heading))


def separating(cells: pd.DataFrame, key: Sequence[str], own: Collection[str]) -> list[str]:
    """Columns that tell apart rows with one key, as outcomes, raters or follow-ups do. The likeliest is first."""
    sample = cells.head(SAMPLE)
    repeats = int(sample.duplicated(list(key)).sum()) if key else 0
    merits = {}
    for name in own if repeats else ():
        explained = repeats - int(sample.duplicated([*key, name]).sum())
        likely = describes_rows(name)
        # Under any other heading, it must be a label that much of the sheet turns on.
        if explained and (likely or (4 * explained >= len(sample) and _is_label(sample[name]))):
            merits[name] = (likely, explained, sample[name].nunique())
    return sorted(merits, key=merits.__getitem__, reverse=True)


def _is_label(column: "pd.Series[str]") -> bool:
    labels = column.unique()
    return 2 * len(labels) <= len(column) and all(
        numbers.parse(cell) is None and len(cell) <= 80 for cell in labels
    )


def _names_few_outcomes(column: "pd.Series[str]") -> bool:
    """Where most of many studies have an outcome of their own, the review is plainly of them all."""
    outcomes = {words.squash(cell) for cell in column.unique() if not numbers.is_missing(cell)}
    headed = bool(_OUTCOME.fullmatch(words.squash(str(column.name))))
    return headed and 1 < len(outcomes) <= max(len(column) / 2, 10)


def _one_spelling(column: "pd.Series[str]") -> "pd.Series[str]":
    first: dict[str, str] = {}
    return column.map(
        {cell: first.setdefault(" ".join(cell.casefold().split()), cell) for cell in column.unique()}
    )
