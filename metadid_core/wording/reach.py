"""Warnings about uncontrolled studies whose covariates lie outside the range of the control groups."""

import numpy as np

from metadid_core.model.model import Model
from metadid_core.model.reach import FOLLOW_UP, beyond, column_values, is_category
from metadid_core.model.readings import TREND
from metadid_core.model.regression import FOLLOW_UP_SLOPES, as_level
from metadid_core.studies.lists import count_of, listed

WEEKS = "Follow-up (weeks)"


def column_title(column: str) -> str:
    """Return the heading to show for a covariate of the time trend."""
    return WEEKS if column == FOLLOW_UP else column


def beyond_sentence(model: Model, column: str) -> str:
    """Return a warning if uncontrolled studies lie outside the control groups' range of a column, else empty text."""
    if not len(rows := np.flatnonzero(beyond(model, column))):
        return ""
    values, count = column_values(model, column), len({model.studies[i].name for i in rows})
    subject = count_of(count).replace(" ", " uncontrolled ")
    their = "its" if count == 1 else "their"
    if is_category(model, column):
        levels = listed([f"“{level}”" for level in dict.fromkeys(as_level(values[i]) for i in rows)])
        return f"No control group has {column} {levels}, so the time trend of {subject} there was never measured."
    lenders = model.readings.seen[:, TREND] & np.isin(
        model.population.trend_pool, model.population.trend_pool[rows]
    )
    seen = [float(value) for value, lends in zip(values, lenders, strict=True) if lends and value is not None]
    span = " to ".join(dict.fromkeys(f"{end:g}".replace("-", "−") for end in (min(seen), max(seen))))
    what = f"follow-up ({span} weeks)" if column == FOLLOW_UP else f"{column} ({span})"
    slopes = {term.column for term in model.trend.slopes.values()}
    sloped = column in slopes or FOLLOW_UP_SLOPES["trend_covariates"] in model.trend.coefficients
    how = "is extrapolated" if sloped else "may differ from that of the control groups"
    return (
        f"{subject} {'lies' if count == 1 else 'lie'} beyond the control groups in {what}, "
        f"so {their} time trend {how}."
    )
