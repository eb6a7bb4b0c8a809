"""The prior families, as small immutable values. Log densities leave out their constants."""

from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, Field

from metadid_core.model.arrays import Floats

Real = Annotated[float, Field(allow_inf_nan=False)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class Normal(BaseModel, frozen=True, extra="forbid"):
    """Truncated at zero when it is the prior of an SD."""

    family: Literal["normal"] = "normal"
    mean: Real = 0
    sd: Positive

    def log_density(self, x: Floats) -> Floats:
        return -0.5 * ((x - self.mean) / self.sd) ** 2

    def __str__(self) -> str:
        return f"Normal({self.mean:.3g}, {self.sd:.3g})"


class Cauchy(BaseModel, frozen=True, extra="forbid"):
    """The positive half of a Cauchy distribution centred on zero."""

    family: Literal["cauchy"] = "cauchy"
    scale: Positive

    def log_density(self, x: Floats) -> Floats:
        return -np.log1p((x / self.scale) ** 2)

    def __str__(self) -> str:
        return f"half-Cauchy({self.scale:.3g})"


class Gamma(BaseModel, frozen=True, extra="forbid"):
    family: Literal["gamma"] = "gamma"
    shape: Positive
    rate: Positive

    def log_density(self, x: Floats) -> Floats:
        return (self.shape - 1) * np.log(x) - self.rate * x

    def __str__(self) -> str:
        return f"Gamma(shape {self.shape:.3g}, rate {self.rate:.3g})"


class LogNormal(BaseModel, frozen=True, extra="forbid"):
    family: Literal["lognormal"] = "lognormal"
    meanlog: Real = 0
    sdlog: Positive

    def log_density(self, x: Floats) -> Floats:
        return -0.5 * ((np.log(x) - self.meanlog) / self.sdlog) ** 2 - np.log(x)

    def __str__(self) -> str:
        return f"LogNormal({self.meanlog:.3g}, {self.sdlog:.3g})"


class LKJ(BaseModel, frozen=True, extra="forbid"):
    """For one correlation: flat at eta = 1, and drawn towards zero above that."""

    family: Literal["lkj"] = "lkj"
    eta: Positive

    def log_density(self, x: Floats) -> Floats:
        return (self.eta - 1) * np.log1p(-(x**2))

    def __str__(self) -> str:
        return f"LKJ({self.eta:.3g})"


Prior = Normal | Cauchy | Gamma | LogNormal | LKJ


def normal(mean: float = 0, sd: float = 1) -> Normal:
    return Normal(mean=mean, sd=sd)


def cauchy(scale: float = 1) -> Cauchy:
    return Cauchy(scale=scale)


def gamma(shape: float = 2, rate: float = 0.1) -> Gamma:
    return Gamma(shape=shape, rate=rate)


def lognormal(meanlog: float = 0, sdlog: float = 1) -> LogNormal:
    return LogNormal(meanlog=meanlog, sdlog=sdlog)


def lkj(eta: float = 2) -> LKJ:
    return LKJ(eta=eta)
