"""Classical random-effects meta-analysis and meta-regression, which take one estimate from each study."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize_scalar

from metadid_core.model import Floats, Indices
from metadid_core.studies import Comparison

#: The correlation between the errors of a study's rows. It is exact for equal arms that share a control group.
ROW_CORRELATION = 0.5


class StudyMeans:
    """Averages the rows of each study, so that it counts once. Studies are in the order of their first rows."""

    def __init__(self, rows: Sequence[Comparison]) -> None:
        places: dict[str, int] = {}
        self.owners = np.array([places.setdefault(row.name, len(places)) for row in rows], int)
        self.names, self.counts = list(places), np.bincount(self.owners)

    def mean(self, values: Floats) -> Floats:
        """Average values over each study's rows, from shape (rows,) to (studies,)."""
        return np.bincount(self.owners, values) / self.counts

    def error(self, errors: Floats) -> Floats:
        """Return the standard error of each study's mean, given those of its correlated rows."""
        shared, own = self.mean(errors) ** 2, self.mean(errors**2) / self.counts
        return np.sqrt(ROW_CORRELATION * shared + (1 - ROW_CORRELATION) * own)

    def alike(self, labels: Indices) -> float:
        """Return the chance that two rows, drawn with replacement from a random study, have the same label."""
        _, kinds, sizes = np.unique([self.owners, labels], axis=1, return_inverse=True, return_counts=True)
        return float(np.mean(self.mean(sizes[kinds].astype(float)) / self.counts))

    def shared_out(self, weights: Floats) -> Floats:
        """Divide each study's weight equally among its rows."""
        return (weights / self.counts)[self.owners]


@dataclass(frozen=True, eq=False)
class ClassicalEstimate:
    """A classical pooled estimate, with its standard error, between-study SD, study weights and I²."""

    value: float
    error: float
    tau: float
    weights: Floats  # total 1
    i_squared: float | None


@dataclass(frozen=True, eq=False)
class MetaRegression:
    """The result of a random-effects meta-regression."""

    coefficients: Floats
    errors: Floats
    tau: float
    weights: Floats  # inverse variances
    misfit: float  # the weighted sum of squared residuals


def reml(values: Floats, errors: Floats) -> ClassicalEstimate:
    """Pool estimates by inverse variance, with the between-study SD from restricted maximum likelihood."""
    found = meta_regression(values, errors, np.ones((len(values), 1)))
    shares = found.weights / found.weights.sum()
    share = i_squared(found.tau, errors) if len(values) > 1 else None
    return ClassicalEstimate(found.coefficients.item(), found.errors.item(), found.tau, shares, share)


def i_squared(tau: float, errors: Floats) -> float:
    """Return Higgins and Thompson's I² = τ² / (τ² + v), where v is the typical variance of two or more studies."""
    weights = errors**-2
    typical = (len(weights) - 1) * weights.sum() / (weights.sum() ** 2 - weights @ weights)
    return float(tau**2 / (tau**2 + typical))


def meta_regression(values: Floats, errors: Floats, X: Floats) -> MetaRegression:
    """Regress K estimates on the linearly independent columns of X, (K, P), with the between-study SD by REML."""

    def fitted(tau: float) -> tuple[float, MetaRegression]:
        """Return the REML deviance and the weighted least squares fit at the between-study SD `tau`."""
        weights = 1 / (errors**2 + tau**2)
        covariance = np.linalg.inv((X.T * weights) @ X)
        coefficients = covariance @ (X.T @ (weights * values))
        misfit = float(weights @ (values - X @ coefficients) ** 2)
        deviance = misfit - np.log(weights).sum() - np.linalg.slogdet(covariance).logabsdet
        return deviance, MetaRegression(coefficients, np.sqrt(np.diag(covariance)), tau, weights, misfit)

    if not (span := float(np.ptp(values))):
        return fitted(0.0)[1]
    # The deviance can have two local minima, so a grid finds the lower before it is refined.
    grid = span * np.append(0, np.geomspace(1e-5, 2, 60))
    best = int(np.argmin([fitted(candidate)[0] for candidate in grid]))
    bounds = (grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)])
    found = minimize_scalar(lambda tau: fitted(tau)[0], bounds=bounds, options={"xatol": 1e-8 * span})
    return fitted(float(found.x))[1]
