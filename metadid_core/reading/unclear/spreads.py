"""A column may say, row by row, whether the number beside a mean is an SD or a standard error."""

import re
from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from metadid_core.reading.headers import analyse, summary_name
from metadid_core.reading.interview import Interview
from metadid_core.reading.unclear.rows import LEAVE_OUT, Rows, is_flag, shown
from metadid_core.studies import numbers, words
from metadid_core.studies.columns import as_covariate
from metadid_core.studies.numbers import quote

SPREADS = {"sd": "Standard deviations", "se": "Standard errors"}
_OTHER = re.compile(r"(?<![a-z])(ci|iqr|range|variance)(?![a-z])|confidence|quartile", re.IGNORECASE)
_CONVERTED = re.compile(r"convert|calculat|comput|deriv|imput|estimat|from", re.IGNORECASE)


def settle(rows: Rows, own: Sequence[str], interview: Interview) -> Rows:
    headed = (
        analyse(summary_name(name) or name).statistics for name in rows.cells.columns if name not in own
    )
    read_as = {statistic for statistics in headed for statistic in statistics}
    for name in own:
        if name in rows.names or not (labels := _contradicting(rows.cells[name], read_as)):
            continue
        # Under headings that are not understood, only a column with both kinds is surely a flag.
        if "mean" in read_as or SPREADS.keys() <= set(map(plainly, labels)):
            rows = with_spreads(rows, name, interview, labels, trust=read_as.isdisjoint(SPREADS))
    return rows


def _contradicting(column: "pd.Series[str]", read_as: set[str]) -> list[str]:
    """The labels that name another spread than the headings do. Among countries, SE is only Sweden."""
    labels = [label for label in column.unique() if not numbers.is_missing(label)]
    if "se" in analyse(str(column.name)).statistics and all(map(is_flag, labels)):
        said = {label: {"se"} for label in labels if words.YES_NO.get(words.squash(label))}
    else:
        said = {label: spread for label in labels if (spread := named(label))}
        said = said if 2 * len(said) > len(labels) else {}
    return [
        label
        for label, spread in said.items()
        if not spread <= read_as and not _CONVERTED.search(f"{column.name} {label}")
    ]


def plainly(label: str) -> str | None:
    """The spread of a label that names one and says nothing else."""
    return next((kind for kind in SPREADS if named(label) == {kind} and not analyse(label).rest), None)


def named(label: str) -> set[str]:
    return {"other"} if _OTHER.search(label) else set(analyse(label).statistics) & SPREADS.keys()


def with_spreads(
    rows: Rows, name: str, interview: Interview, labels: Sequence[str] = (), *, trust: bool = False
) -> Rows:
    """Ask about these labels, or about all. Where no heading contradicts them, plain ones are taken on `trust`."""
    column, spreads = rows.cells[name], dict(rows.spreads)
    remedy = (
        "Put standard errors in the columns for them, such as se_post_control, and SDs in theirs. "
        f"If they are there already, rename the column {quote(as_covariate(name))}."
    )
    for label in labels or column.unique():
        text = f"Where {quote(name)} is {shown(label)}, what are the numbers beside the means?"
        reply = (plainly(label) if trust else None) or interview.ask(
            f"spread:{name}:{label}", text, SPREADS | LEAVE_OUT, remedy
        )
        if reply in LEAVE_OUT:
            rows = rows.without(name, label, interview)
        elif reply:
            interview.note(
                f"Where {name} is {shown(label)}, the spreads were read as {SPREADS[reply].lower()}."
            )
            spreads |= dict.fromkeys(column.index[column == label], reply)
    return replace(rows, spreads=spreads).naming(name, as_covariate(name))
