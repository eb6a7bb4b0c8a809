"""The numbers of each prior that a user can change, the values offered for them, and priors that miss the data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from metadid_core.model.distributions import Z_95, Cauchy, Gamma, LogNormal, Normal, ScaledNormal
from metadid_core.model.estimates import Estimate, Marginal, estimate
from metadid_core.model.model import Model, prior_name
from metadid_core.model.priors import UNITLESS, default_priors, is_spread, prior_interval
from metadid_core.studies import DISPLAYS

_SLOPES = ("beta_cov", "trend_cov")
# The steps from one power of ten to the next: few for a sweep, and many for a slider.
_ROUND = [1, 1.5, 2, 3, 5, 7]
_FINE = [*np.arange(10, 20) / 10, *np.arange(10, 25) / 5, *np.arange(10, 20) / 2]
_FACTOR = "At a width of 2, the ratio is 95% likely to lie between half and twice the centre."


@dataclass(frozen=True)
class ParameterRange:
    """One number of a prior, and the values that a slider or a sweep offers for it."""

    field: str
    label: str
    values: tuple[float, ...]
    note: str = ""


def parameters_of(model: Model, name: str) -> list[str]:
    """The parameters that take the prior of this name."""
    return [parameter for parameter in model.priors if prior_name(parameter) == name]


def ranges_of(model: Model, name: str, *, fine: bool = False) -> list[ParameterRange]:
    """The adjustable numbers of the prior with this name. Widths are log-spaced, and `fine` gives a slider more
    steps.
    """
    spaced, count = partial(log_steps, steps=_FINE if fine else _ROUND), 200 if fine else 40
    parameter = parameters_of(model, name)[0]
    prior, unit = model.priors[parameter], model.unit
    if name in UNITLESS:
        unit = 0.5
    elif name in _SLOPES:
        regression = model.regression if name == "beta_cov" else model.trend
        unit /= regression.design[:, list(regression.coefficients).index(parameter)].std(ddof=1)
    default = default_priors(model.settings, model.unit)[name]

    def dial(field: str, label: str, values: list[float], note: str = "") -> ParameterRange:
        """Return the slider values for one parameter of the prior, including its current value."""
        # The default is a stop too, except for slopes, whose default is in other units.
        own = [getattr(default, field)] if default.family == prior.family and name not in _SLOPES else []
        shown = {f"{value:.3g}": value for value in (*values, *own, getattr(prior, field))}
        return ParameterRange(field, label, tuple(sorted(shown.values())), note)

    centres, widths = linear_steps(-4 * unit, 4 * unit, count), spaced(unit / 100, 100 * unit)
    match prior:
        case Normal() if is_spread(name):
            return [dial("sd", "Width", widths)]
        case Normal() if name in UNITLESS or not DISPLAYS[model.settings.scale].log_axis:
            return [dial("mean", "Centre", centres), dial("sd", "Width (SD)", widths)]
        case Normal():
            sds = (np.log([1.02, 1.05, 1.1, 1.2, 1.3, *spaced(1.5, 1000)]) / Z_95).tolist()
            return [dial("mean", "Centre (ratio)", centres), dial("sd", "Width (factor)", sds, _FACTOR)]
        case Cauchy():
            return [dial("scale", "Width", widths)]
        case LogNormal():
            center = dial("meanlog", "Centre (log scale)", linear_steps(-2, 2, count))
            return [center, dial("sdlog", "Width (log scale)", spaced(0.05, 3))]
        case Gamma():
            return [dial("shape", "Shape", spaced(1, 20)), dial("rate", "Rate", spaced(0.02, 2))]
        case _:
            return [
                dial("eta", "Pull towards zero", spaced(1, 50)),
                dial("lean", "Lean towards negative", linear_steps(0, 10, count // 4)),
            ]


def log_steps(low: float, high: float, steps: Sequence[float] = _ROUND) -> list[float]:
    """Round numbers from `low` to `high`, about evenly spaced in their logarithm."""
    every = np.outer(10.0 ** np.arange(-15, 16), steps).ravel()
    return [float(f"{step:.3g}") for step in every[(0.999 * low <= every) & (every <= 1.001 * high)]]


def linear_steps(low: float, high: float, count: int = 40) -> list[float]:
    """About `count` or more multiples of a round step, covering `low` to `high`."""
    size = (high - low) / count
    step = max(s for s in 10.0 ** np.floor(np.log10(size)) * np.array([1, 2, 5]) if s <= 1.001 * size)
    return [
        float(f"{i * step:.10g}")
        for i in range(int(np.floor(low / step + 1e-9)), int(np.ceil(high / step - 1e-9)) + 1)
    ]


def lower_bound(parameter: str) -> float:
    """Return the least value that a parameter can take."""
    bounds = {"nu": 2.0, "multiplier": 0.0, "lkj_eta": -1.0}
    return 0.0 if is_spread(parameter) else bounds.get(prior_name(parameter), -np.inf)


def prior_conflicts(
    model: Model, from_studies: Callable[[str], Marginal], level: float
) -> dict[str, tuple[Estimate, Estimate]]:
    """Return the prior's interval and the studies' for each parameter whose two intervals do not overlap.

    `from_studies` gives a parameter's posterior under the default priors, which hardly affect it.
    """
    found = {}
    for name, prior in model.priors.items():
        # The user cannot set an unused prior, and a scaled one's width is not in the parameter's units.
        if prior_name(name) not in model.priors_in_use or isinstance(prior, ScaledNormal):
            continue
        expected, given = prior_interval(prior, name, level), estimate(from_studies(name), level)
        # A wide prior on a spread leaves zero out of its central interval, but still allows values near it.
        allows_zero = is_spread(name) and not getattr(prior, "mean", 0) > 0
        if expected.upper < given.lower or (given.upper < expected.lower and not allows_zero):
            found[name] = expected, given
    return found
