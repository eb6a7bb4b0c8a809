"""A column may say that some rows hold changes, or percent changes, where the others hold final values."""

import re
from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from metadid_core.reading import headers
from metadid_core.reading.headers import FALL, analyse
from metadid_core.reading.interview import Interview
from metadid_core.reading.unclear.rows import SAMPLE, Rows, is_flag, is_percent, shown
from metadid_core.studies import numbers, percents, words
from metadid_core.studies.columns import as_covariate
from metadid_core.studies.numbers import quote

SCORES = {
    "final": "Values after treatment",
    "change": "Changes (−5 is 5 lower)",
    "fall": "Falls (5 is 5 lower)",
    "percent": "Percent changes from baseline",
    "percent fall": "Percent falls from baseline",
}
_LIKE_A_CHANGE = re.compile(rf"change|diff|delta|Δ|∆|gain|{FALL.pattern}", re.IGNORECASE)


def settle(rows: Rows, own: Sequence[str], interview: Interview) -> Rows:
    for name in own:
        if name not in rows.names and rows.cells[name].nunique() <= 8:
            if _tells_score(rows.cells, name):
                rows = with_scores(rows, name, interview)
            rows = _with_percent_signs(rows, name)
    return rows


def _tells_score(cells: pd.DataFrame, name: str) -> bool:
    """Whether the column marks some rows as changes, although they fill no column for changes or effects."""
    heading, labels = analyse(name), {label: analyse(label) for label in cells[name].unique()}
    if any(parts.time == "pre" and not _LIKE_A_CHANGE.search(label) for label, parts in labels.items()):
        return False  # It gives each row's time.
    about_scores = re.search(r"score|data|value|result|report|metric|measure|mean", name, re.IGNORECASE)
    ticked = heading.time == "change" and not heading.statistics and all(map(is_flag, labels))
    ticks = [label for label in labels if ticked and words.YES_NO.get(words.squash(label))]
    marks = [
        label
        for label, parts in labels.items()
        if (label in ticks and (about_scores or all(len(word) < 4 for word in heading.rest)))
        or (parts.time == "change" and not parts.rest)
        or (about_scores and "change" in label.casefold())
        or _is_fall(label)
        # "Behaviour change" is a therapy, and so is "Change in medication", unless the numbers say otherwise.
        or ((label in ticks or _LIKE_A_CHANGE.search(label)) and _far_smaller(cells, cells[name] == label))
    ]
    return bool(marks) and bool((cells[name].isin(marks) & _in_doubt(cells, name)).any())


def _is_fall(label: str) -> bool:
    """As "Mean reduction from baseline" is, and "Stress reduction" and "Decrease" are not."""
    parts = analyse(label)
    rest = [word for word in parts.rest if word != "from"]
    named = len(rest) == 1 and bool(FALL.search(rest[0]))
    return named and (
        bool(parts.time or parts.statistics or parts.percent) or rest[0] in ("reduction", "improvement")
    )


def _in_doubt(cells: pd.DataFrame, name: str) -> "pd.Series[bool]":
    """Rows whose means may be changes, or whose changes may be falls."""
    return _lacks_changes(cells) | cells[name].map({label: _is_fall(label) for label in cells[name].unique()})


def _far_smaller(cells: pd.DataFrame, these: "pd.Series[bool]") -> bool:
    """Whether these rows' means after treatment are under half those of the rest."""
    parts = {name: analyse(headers.summary_name(name) or name) for name in cells.columns}
    finals = [
        name
        for name, part in parts.items()
        if "mean" in part.statistics and part.time in (None, "post") and not part.rest
    ]

    def typical(rows: pd.DataFrame) -> float:
        readings = (numbers.parse(str(cell)) for name in finals for cell in rows[name].head(SAMPLE))
        return float(
            pd.Series([cell for cell in readings if isinstance(cell, float)], dtype=float).dropna().median()
        )

    return typical(cells[these]) < typical(cells[~these]) / 2


def _with_percent_signs(rows: Rows, name: str) -> Rows:
    """A unit of % in a column of its own counts as if the row's changes were typed with the sign."""
    cells = rows.cells
    signed = cells[name].isin([label for label in cells[name].unique() if is_percent(label)])
    changes = [
        column
        for column in cells.columns
        if signed.any()
        and column != name
        and analyse(column).time == "change"
        and "n" not in analyse(column).statistics
    ]
    marked = {
        column: cells[column].mask(signed, cells[column].astype("str").fillna("").map(percents.mark))
        for column in changes
    }
    return replace(rows, cells=cells.assign(**marked))


def _lacks_changes(cells: pd.DataFrame) -> "pd.Series[bool]":
    lacking = pd.Series(True, index=cells.index)
    for name in cells.columns:
        parts = analyse(name)
        if (parts.time == "change" and "mean" in parts.statistics) or headers.summary_name(name) == "effect":
            lacking &= cells[name].astype("str").fillna("").map(numbers.is_missing)
    return lacking


def with_scores(rows: Rows, name: str, interview: Interview) -> Rows:
    cells = rows.cells
    remedy = (
        "Put changes in the columns for them, such as mean_change_control. "
        f"If there are none, rename the column {quote(as_covariate(name))}."
    )
    column = cells[name][_in_doubt(cells, name)]
    kinds = {
        label: interview.ask(
            f"score:{name}:{label}",
            f"Where {quote(name)} is {shown(label)}, what are the means?",
            SCORES,
            remedy,
        )
        for label in column.unique()
    }
    kind = column.map(kinds).reindex(cells.index).fillna("final").astype("str")
    if (in_percent := kind.str.startswith("percent")).any():
        units = cells.get("change_unit", pd.Series("", index=cells.index, dtype="str"))
        cells = cells.assign(change_unit=units.mask(in_percent, "percent"))
    for label, reply in kinds.items():
        if reply:
            interview.note(f"Where {name} is {shown(label)}, the means were read as {SCORES[reply].lower()}.")
    changes = rows.changes | frozenset(cells.index[(kind != "final") & _lacks_changes(rows.cells)])
    falls = rows.falls | frozenset(cells.index[kind.str.endswith("fall")])
    return replace(rows, cells=cells, changes=changes, falls=falls).naming(name, as_covariate(name))
