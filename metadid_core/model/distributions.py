"""The prior families, as small immutable values. Log densities leave out their constants."""

import math
from collections.abc import Callable
from statistics import NormalDist
from typing import Annotated, Literal

import numpy as np
from pydantic import AfterValidator, BaseModel, Field

from metadid_core.model.argument_errors import validated, validated_call
from metadid_core.model.arrays import Floats
from metadid_core.studies import DataError

#: The distance from a normal distribution's centre to either end of its central 95%, in SDs.
Z_95 = NormalDist().inv_cdf(0.975)


def _squarable(value: float) -> float:
    """Refuse a width whose square or inverse square would overflow."""
    if not 1e-150 <= value <= 1e150:
        raise ValueError("Input should lie between 1e-150 and 1e150")
    return value


Real = Annotated[float, Field(allow_inf_nan=False)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False), AfterValidator(_squarable)]


class Family(BaseModel, frozen=True, extra="forbid"):
    """The base of the prior distributions."""

    def describe(self, show: Callable[[float], str]) -> str:
        """The usual notation, with each number as `show` writes it."""
        raise NotImplementedError

    def __str__(self) -> str:
        return self.describe("{:.3g}".format)


class Normal(Family, frozen=True):
    """Truncated at zero when it is the prior of an SD."""

    family: Literal["normal"] = "normal"
    mean: Real = 0
    sd: Positive

    def log_density(self, x: Floats) -> Floats:
        """The log density at `x`, up to a constant."""
        return -0.5 * ((x - self.mean) / self.sd) ** 2

    def describe(self, show: Callable[[float], str]) -> str:
        return f"Normal({show(self.mean)}, {show(self.sd)})"


class Cauchy(Family, frozen=True):
    """The positive half of a Cauchy distribution centred on zero."""

    family: Literal["cauchy"] = "cauchy"
    scale: Positive

    def log_density(self, x: Floats) -> Floats:
        """The log density at `x`, up to a constant."""
        return -np.log1p((x / self.scale) ** 2)

    def describe(self, show: Callable[[float], str]) -> str:
        return f"half-Cauchy({show(self.scale)})"


class Gamma(Family, frozen=True):
    family: Literal["gamma"] = "gamma"
    shape: Positive
    rate: Positive

    def log_density(self, x: Floats) -> Floats:
        """The log density at `x`, up to a constant."""
        return (self.shape - 1) * np.log(x) - self.rate * x

    def describe(self, show: Callable[[float], str]) -> str:
        return f"Gamma(shape {show(self.shape)}, rate {show(self.rate)})"


class LogNormal(Family, frozen=True):
    family: Literal["lognormal"] = "lognormal"
    meanlog: Real = 0
    sdlog: Positive

    def log_density(self, x: Floats) -> Floats:
        """The log density at `x`, up to a constant."""
        return -0.5 * ((np.log(x) - self.meanlog) / self.sdlog) ** 2 - np.log(x)

    def describe(self, show: Callable[[float], str]) -> str:
        return f"LogNormal({show(self.meanlog)}, {show(self.sdlog)})"


class LKJ(Family, frozen=True):
    """For one correlation: flat at eta = 1, and drawn towards zero above that. `lean` tilts it to the negative."""

    family: Literal["lkj"] = "lkj"
    eta: Positive
    lean: Annotated[Real, Field(ge=0)] = 0

    def log_density(self, x: Floats) -> Floats:
        """The log density at `x`, up to a constant."""
        return (self.eta - 1) * np.log1p(-(x**2)) + self.lean * np.log1p(-x)

    def describe(self, show: Callable[[float], str]) -> str:
        if self.lean:
            return f"Beta({show(self.eta)}, {show(self.eta + self.lean)}) stretched from −1 to 1"
        return f"LKJ({show(self.eta)})"


class Beta(Family, frozen=True):
    family: Literal["beta"] = "beta"
    a: Positive
    b: Positive

    def log_density(self, x: Floats) -> Floats:
        """The log density at `x`, up to a constant."""
        return (self.a - 1) * np.log(x) + (self.b - 1) * np.log1p(-x)

    def describe(self, show: Callable[[float], str]) -> str:
        return f"Beta({show(self.a)}, {show(self.b)})"


class ScaledNormal(Normal, frozen=True):
    """A normal prior whose `sd` is a multiple of the SD of θ + β, which is itself estimated."""

    def describe(self, show: Callable[[float], str]) -> str:
        return f"Normal(0, {self.sd:g} × the SD of effect plus trend)"


Prior = Normal | Cauchy | Gamma | LogNormal | LKJ | Beta


def normal(mean: float = 0, sd: float = 1) -> Normal:
    """A normal prior. For a between-study SD it is truncated at zero.

    Parameters
    ----------
    mean, sd : float
        Its centre and standard deviation, in the units of the analysis's scale.

    Returns
    -------
    Prior
        A prior for `set_priors`.
    """
    return validated(Normal, {"mean": mean, "sd": sd})


@validated_call
def ratio_prior(lower: Positive, upper: Positive) -> Normal:
    """A prior for an effect, a trend or an imbalance on a ratio scale, given as a range of ratios.

    Parameters
    ----------
    lower, upper : float
        The ratios between which the prior puts 95% of its probability, such as 0.5 and 2.

    Returns
    -------
    Prior
        The normal prior for the logarithm of the ratio, for `set_priors`.
    """
    if lower >= upper:
        raise DataError.of(
            "out_of_range", "The lower ratio must be below the upper one.", "Give 0.5, 2, say."
        )
    low, high = math.log(lower), math.log(upper)
    return normal((low + high) / 2, (high - low) / (2 * Z_95))


def cauchy(scale: float = 1) -> Cauchy:
    """A half-Cauchy prior, for a between-study SD.

    Parameters
    ----------
    scale : float
        Its median.

    Returns
    -------
    Prior
        A prior for `set_priors`.
    """
    return validated(Cauchy, {"scale": scale})


def gamma(shape: float = 2, rate: float = 0.1) -> Gamma:
    """A gamma prior, for the Student-t's degrees of freedom.

    Parameters
    ----------
    shape, rate : float
        Its mean is shape / rate.

    Returns
    -------
    Prior
        A prior for `set_priors`.
    """
    return validated(Gamma, {"shape": shape, "rate": rate})


def lognormal(meanlog: float = 0, sdlog: float = 1) -> LogNormal:
    """A lognormal prior, for a multiplier of the effect.

    Parameters
    ----------
    meanlog, sdlog : float
        The mean and SD of its logarithm.

    Returns
    -------
    Prior
        A prior for `set_priors`.
    """
    return validated(LogNormal, {"meanlog": meanlog, "sdlog": sdlog})


def lkj(eta: float = 2, lean: float = 0) -> LKJ:
    """An LKJ prior, for the correlation r of effect and trend.

    Parameters
    ----------
    eta : float
        1 is flat, and larger values favour correlations near zero.
    lean : float
        The density is multiplied by (1 − r) to this power, which favours negative correlations.

    Returns
    -------
    Prior
        A prior for `set_priors`.
    """
    return validated(LKJ, {"eta": eta, "lean": lean})
