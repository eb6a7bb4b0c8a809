"""A category's coefficient means nothing until the category that it is measured against is named."""

from metadid_core.model.model import Model
from metadid_core.model.regression import levels
from metadid_core.wording.units import parameter_label


def reference(model: Model, column: str, *, of_trend: bool = False) -> str:
    """For the trend, it is the first among the studies that have one."""
    studies = list(filter(model.borrowing.has_trend, model.studies)) if of_trend else model.studies
    return levels(studies, column)[0]


def quantity_label(model: Model, parameter: str) -> str:
    """As in: Covariate slope: setting is home, against clinic."""
    term = (model.regression.slopes | model.regression.multipliers | model.trend.slopes).get(parameter)
    if term is None or term.level is None:
        return parameter_label(parameter)
    kind = parameter_label(parameter.partition("[")[0])
    first = reference(model, term.column, of_trend=parameter in model.trend.slopes)
    return f"{kind}: {term.column} is {term.level}, against {first}"
