"""Labels for parameters, which name the reference category of a categorical covariate."""

from metadid_core.model.model import Model
from metadid_core.wording.units import parameter_label


def quantity_label(model: Model, parameter: str) -> str:
    """Return a parameter's label, such as "Covariate slope: setting is home, against clinic"."""
    term = (model.regression.slopes | model.regression.multipliers | model.trend.slopes).get(parameter)
    if term is None or term.level is None:
        return parameter_label(parameter)
    kind = parameter_label(parameter.partition("[")[0])
    return f"{kind}: {term.column} is {term.level}, against {term.against}"
