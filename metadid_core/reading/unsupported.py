"""Tables that no import could turn into means, named so that nobody is led through one in vain."""

import re

import pandas as pd

from metadid_core.reading.files import HEAD_ROWS, Grid
from metadid_core.reading.headers import analyse, is_individual, summary_name
from metadid_core.studies import DataError, Problem, listed, numbers, quote, squash

NEEDS_MEANS = (
    "This analysis needs an outcome measured on a scale, with each group's size, mean and SD. "
    "Pool event counts and ratios in RevMan, or with R's meta or metafor."
)
_EVENTS = re.compile(r"(non?)?(events?|ev|cases|responders|deaths)[ect]?|[abd]i|[tc](pos|neg)")
_RATIO = re.compile(
    r"(log|ln|a|adj|adjusted)?(or|rr|hr|irr|rom|(odds|risk|hazard|rate|response)ratio|relativerisk|ratioofmeans)"
    r"(95ci)?"
)
_UNCERTAINTY = re.compile(r"^ci|ci$|95|^(low|upp)|lower|upper|^[lu]c?[lb]$|limit|^se(log|ln|te|$)|error|^vi$")
_DERIVED = re.compile(rf"{_UNCERTAINTY.pattern}|weight|^p(val|$)|^yi$|risk|rate|ratio|[orh]r$")


def require_one_table(grid: Grid) -> None:
    labels = set(map(squash, grid.cells.iloc[: 10 * HEAD_ROWS, :2].to_numpy().ravel().tolist()))
    marks = {"agreed", "consensus", "reviewer1", "studyidentification", "sponsorshipsource"}
    if {"methods", "outcomes"} <= labels and marks & labels:
        cause = "This is Covidence's layout of one sheet for each study, which is not supported."
        remedy = (
            "Export the agreed data from Covidence to RevMan or as one CSV table, and import that. "
            "Or copy each study's results into the template workbook."
        )
        raise DataError.of("sheet_per_study", cause, remedy)


def columns_of(table: pd.DataFrame) -> dict[str, list[str]]:
    """The columns of event counts and of ratios, by kind, where some row has those in place of means."""
    if is_individual(list(table.columns)):
        return {}
    found = {"event counts": _events(table), "ratios without SDs": _ratios(table)}
    return {
        kind: columns
        for kind, columns in found.items()
        if columns and (_any_number(table, columns) & ~_may_have_means(table)).any()
    }


def refusal(table: pd.DataFrame) -> Problem | None:
    """Why the table cannot be analysed, if it has only event counts or ratios."""
    for kind, columns in columns_of(table).items():
        if not _may_have_means(table).any():
            where = listed(list(map(quote, columns)))
            return Problem(
                f"This table holds {kind}, under {where}, which are not supported.",
                NEEDS_MEANS,
                code="unsupported_statistics",
            )
    return None


def _events(table: pd.DataFrame) -> list[str]:
    """Events come with a total. Without one, they may be each person's."""
    found = [name for name in table.columns if _counts_events(name) and _has_counts(table[name])]
    totalled = any("n" in analyse(re.sub(r"\d+i?", " ", name)).statistics for name in table.columns)
    return found if totalled or len(found) > 1 else []


def _ratios(table: pd.DataFrame) -> list[str]:
    """A ratio comes with its uncertainty, unlike HR for heart rate."""
    found = [name for name in table.columns if _is_ratio(name) and _has_number(table[name]).any()]
    return found if any(map(_UNCERTAINTY.search, map(squash, table.columns))) else []


def _counts_events(heading: str) -> bool:
    parts = analyse(re.sub(r"\d+", " ", heading))
    return set(parts.statistics) <= {"n"} and any(map(_EVENTS.fullmatch, parts.rest))


def _is_ratio(heading: str) -> bool:
    return bool(_RATIO.fullmatch(squash(heading)))


def _has_number(column: "pd.Series[str]") -> "pd.Series[bool]":
    return column.str.contains(r"^\W*\d")


def _has_counts(column: "pd.Series[str]") -> bool:
    return bool(_has_number(column).any() and not column.str.fullmatch(r"\d*[.,]\d*[1-9]\d*").any())


def _any_number(table: pd.DataFrame, columns: list[str]) -> "pd.Series[bool]":
    return pd.DataFrame({name: _has_number(table[name]) for name in columns}, table.index).any(axis=1)


def _may_have_means(table: pd.DataFrame) -> "pd.Series[bool]":
    """Rows with a mean, an effect on a stated scale, or so many other decimals that means may be among them."""
    names = set(map(summary_name, table.columns))
    others = table[[name for name in table.columns if not (_counts_events(name) or _is_ratio(name))]]
    means = [
        name
        for name in others.columns
        if (
            {"mean", "sd"} & set(analyse(re.sub(r"\d+i?", " ", name)).statistics)
            and "age" not in analyse(name).rest
        )
        or (summary_name(name) == "effect" and "effect_scale" in names)
        or any(map(numbers.split_pair, others[name].head(HEAD_ROWS)))
    ]
    unknown = [name for name in others.columns if not _DERIVED.search(squash(name))]
    decimals = pd.DataFrame(
        {name: table[name].str.fullmatch(r"\W?\d*[.,]\d+") for name in unknown}, table.index
    )
    return _any_number(table, means) | (decimals.sum(axis=1) >= 3)
