"""Columns of up to millions of cells. Plain decimals are converted in bulk, and the rest go to `numbers.parse`."""

import math

import numpy as np
import pandas as pd

from metadid_core.model import Flags, Floats
from metadid_core.studies import numbers, rows


def read_values(column: "pd.Series[str]", style: numbers.DecimalStyle) -> tuple[Floats, Flags]:
    """A long column of text as numbers, and which cells could not be read."""
    comma = style.commas > style.points
    plain = column.str.fullmatch(
        _plain("," if comma else ".", unless_two_ways=not (comma or style.points > style.commas))
    )
    values = np.full(len(column), np.nan)
    values[plain.to_numpy()] = column[plain].str.replace(",", ".").astype("float64[pyarrow]")
    codes, cells = pd.factorize(column[~plain])
    largest = float(np.nanmax(np.abs(values), initial=0)) or math.inf
    alone = map(numbers.parse, cells)
    readings = [style.settle(r, largest=largest) if isinstance(r, numbers.Ambiguous) else r for r in alone]
    values[~plain.to_numpy()] = np.array([r if isinstance(r, float) else np.inf for r in readings])[codes]
    unread = np.abs(values) > rows.LARGEST
    return np.where(unread, np.nan, values), unread


def bulk_style(column: "pd.Series[str]") -> numbers.DecimalStyle:
    """As `Style.of`, with the plainest cells counted in bulk."""
    two_ways = column.str.fullmatch(r"-?[1-9][0-9]{0,2}[.,][0-9]{3}")
    points = column.str.fullmatch(r"-?[0-9]+\.[0-9]+") & ~two_ways
    commas = column.str.fullmatch(r"-?[0-9]+,[0-9]+") & ~two_ways
    others = column[~(two_ways | points | commas)]
    return numbers.DecimalStyle(int(points.sum()), int(commas.sum())) + numbers.DecimalStyle.of(
        others.unique()
    )


def _plain(mark: str, *, unless_two_ways: bool) -> str:
    decimals = "(?:[0-9]{1,2}|[0-9]{4,40})" if unless_two_ways else "[0-9]{1,40}"
    return f"-?[0-9]{{1,40}}(?:[{mark}]{decimals})?"
