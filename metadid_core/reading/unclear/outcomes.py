"""Which column names the outcome. `Rows.names` then calls it `outcome`, and a review splits the table by it."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

import pandas as pd

from metadid_core.reading.interview import Interview
from metadid_core.reading.unclear.rows import SAMPLE, Rows, shown
from metadid_core.studies import numbers, words
from metadid_core.studies.columns import OUTCOME, as_covariate, is_covariate
from metadid_core.studies.numbers import quote

_OUTCOME = re.compile(r"(outcomes?|endpoint)(name|label|variable|domain)?|analysisname")
_OUTCOME_OR_INSTRUMENT = re.compile(rf"{_OUTCOME.pattern}|(outcomes?|endpoint)measures?")
_INSTRUMENT = re.compile(r"instrument|measure|scale|test|questionnaire|rater|rating", re.IGNORECASE)
_MEASURE = "measure"
_TELLS_APART = re.compile(
    r"outcome|endpoint|analysis.?name|instrument|measure|scale|score|test|rater|rating|variable|domain"
    r"|time|follow|visit|week",
    re.IGNORECASE,
)


def plain_column(cells: pd.DataFrame, own: Sequence[str]) -> str | None:
    """The one that names the outcome beyond doubt, and so needs no question."""
    headed = (name for name in own if _OUTCOME.fullmatch(words.squash(name)))
    return next((name for name in headed if _count(cells[name])), None)


def settle(rows: Rows, key: Sequence[str], own: Sequence[str], interview: Interview) -> Rows:
    """Each of these columns that may name outcomes is asked about, once."""
    asked = set(rows.names)
    while True:
        left = [name for name in own if name not in asked]
        told = [name for name, part in rows.names.items() if part in (OUTCOME, _MEASURE)]
        apart = separating(rows.cells, [*key, *told] if key else (), left)
        headed = (name for name in left if not told and _may_name_outcomes(rows.cells[name]))
        if not (name := next(iter(apart), None) or next(headed, None)):
            return rows
        rows = explained(rows, name, interview)
        if is_covariate(rows.names.get(name, "")):
            return rows
        asked.add(name)


def as_outcomes(rows: Rows, name: str) -> Rows:
    """Each label is an outcome, or a part of each that another column names, as in "Pain: 6 months"."""
    first = next((column for column, part in rows.names.items() if part == OUTCOME), OUTCOME)
    if first == name or first not in rows.cells:
        return rows.naming(name, OUTCOME)
    labels = [": ".join(filter(None, pair)) for pair in zip(rows.cells[first], rows.cells[name], strict=True)]
    return replace(rows, cells=rows.cells.assign(**{first: labels}))


def explained(rows: Rows, name: str, interview: Interview) -> Rows:
    """Until there is a reply, the column is a covariate."""
    cells = rows.cells
    labels = cells[name].map(words.one_spelling(cells[name].unique()))
    instruments = bool(_INSTRUMENT.search(name)) and _MEASURE not in (*rows.names.values(), *cells.columns)
    options = {
        "each": "Each is an outcome, to be analysed apart",
        "all": "They measure the same thing: pool them",
        **{
            f"only {label}": f"Use only {shown(str(label))} ({count:,} of {len(cells):,} rows)"
            for label, count in labels.value_counts(sort=False).items()
        },
    }
    reply = interview.ask(
        f"outcome:{name}",
        f"The rows differ in {quote(name)}. Are these several outcomes, or one?",
        options,
        f"If they are several, rename the column {quote(OUTCOME)}. "
        f"If they all measure one thing, rename it {quote(_MEASURE if instruments else as_covariate(name))}.",
    )
    if reply == "each":
        return as_outcomes(rows, name)
    if reply is None or reply == "all":
        return rows.naming(name, _MEASURE if reply and instruments else as_covariate(name))
    label = reply.removeprefix("only ")
    interview.note(f"Only the sheet's rows where {name} is {shown(label)} were imported.")
    return replace(rows, cells=cells[labels == label])


def under(outcome: str) -> str:
    """How a note begins that is for this outcome alone."""
    return f"Under {quote(outcome)},"


def describes_rows(heading: str) -> bool:
    """Whether it may well head the outcome, the rater or the time of a row."""
    return bool(_TELLS_APART.search(heading))


def separating(cells: pd.DataFrame, key: Sequence[str], own: Collection[str]) -> list[str]:
    """Columns that tell apart rows with one key, as outcomes, raters or follow-ups do. The likeliest is first."""
    if not (key and own):
        return []
    sample = cells.head(SAMPLE)
    repeats = int(sample.duplicated(list(key)).sum())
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


def _may_name_outcomes(column: "pd.Series[str]") -> bool:
    headed = bool(_OUTCOME_OR_INSTRUMENT.fullmatch(words.squash(str(column.name))))
    return headed and _count(column) > 1


def _count(column: "pd.Series[str]") -> int:
    return len(
        {words.squash(cell) for cell in column.dropna().astype(str).unique() if not numbers.is_missing(cell)}
    )
