"""Finds the uncontrolled studies whose trend is extrapolated beyond the control groups' covariates."""

import numpy as np

from metadid_core.model.arrays import Flags, Indices
from metadid_core.model.contrasts import TREND
from metadid_core.model.model import Model
from metadid_core.model.regression import Value, as_level

FOLLOW_UP = "follow_up"


def control_rows(model: Model) -> Indices:
    """The index of one row for each observed change in a control group, however many arms share that group."""
    measured = np.flatnonzero(model.contrasts.seen[:, TREND])
    return np.sort(measured[np.unique(model.grouping.trend[measured], return_index=True)[1]])


def trend_columns(model: Model) -> list[str]:
    """The covariates of the trend, followed by follow-up if its length differs between studies."""
    weeks = {row.follow_up for row in model.studies if model.borrowing.has_trend(row)} - {None}
    return list(
        dict.fromkeys([term.column for term in model.trend.slopes.values()] + [FOLLOW_UP] * (len(weeks) > 1))
    )


def column_values(model: Model, column: str) -> list[Value | None]:
    """Each row's value in this column."""
    return [row.follow_up if column == FOLLOW_UP else row.extras[column] for row in model.studies]


def is_category(model: Model, column: str) -> bool:
    """Whether the trend treats this column as categories."""
    return any(term.column == column and term.level for term in model.trend.slopes.values())


def extrapolated_rows(model: Model, column: str) -> Flags:
    """Mark the uncontrolled rows whose value in this column is outside the range or categories of the control
    groups.
    """
    values, pool = column_values(model, column), model.random_effects.trend_pool
    given, outside = np.array([value is not None for value in values]), np.zeros(len(values), bool)
    for place in np.unique(pool[model.adds_trend]):
        own = given & (pool == place)
        seen = [values[i] for i in np.flatnonzero(own & model.contrasts.seen[:, TREND])]
        if not seen:
            continue
        rows = np.flatnonzero(own & model.adds_trend)
        if is_category(model, column):
            outside[rows] = ~np.isin([as_level(values[i]) for i in rows], list(map(as_level, seen)))
        else:
            x, known = np.array([values[i] for i in rows], float), np.array(seen, float)
            outside[rows] = (x < known.min()) | (x > known.max())
    return outside
