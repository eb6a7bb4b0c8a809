"""Each study as up to three readings: contrasts of its cell means from which its own level cancels.

reading   did                did_change              rct       pp
EFFECT    (t1−t0)−(c1−c0)    difference of changes   t1−c1     t1−t0
TREND     c1−c0              control change
START     t0−c0                                                t0, under the bivariate likelihood
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from metadid_core.model.arrays import Flags, Floats
from metadid_core.model.correlations import arm_rho
from metadid_core.model.divisors import degrees_of_freedom, divisors
from metadid_core.model.settings import Settings
from metadid_core.studies.study import OBSERVED_CELLS, Design, Study

EFFECT, TREND, START = range(3)
C0, C1, T0, T1 = range(4)

_NONE = (0, 0, 0, 0)
_DID = ((1, -1, -1, 1), (-1, 1, 0, 0), (-1, 0, 1, 0))
_DIVISOR_CELL: dict[Design, int] = {"did": C0, "rct": C1, "pp": T0}


@dataclass(frozen=True, eq=False)
class Readings:
    """A reading that a study lacks is 0, with variance 1 and no covariance, so all studies have one shape."""

    values: Floats  # (K, 3)
    seen: Flags  # (K, 3)
    covariance_terms: Floats  # (3, K, 3, 3): coefficients of 1, ρ and ρ², for the ρ that is missing
    divisors: Floats  # (K,)

    def covariance(self, rho: float) -> Floats:
        """The sampling covariances, (K, 3, 3), if every missing correlation is `rho`."""
        return np.tensordot([1, rho, rho**2], self.covariance_terms, axes=1)


def keeps_baseline(study: Study, settings: Settings) -> bool:
    """Whether an uncontrolled study's baseline is a reading of its own."""
    bivariate = settings.pp_likelihood == "bivariate" and settings.scale == "absolute"
    return bivariate and study.design == "pp" and not study.reported


def take_readings(studies: Sequence[Study], settings: Settings) -> Readings:
    divisor = np.array(divisors(studies, settings))
    cells = np.array([_cells(study) for study in studies]) / divisor[:, None, None]
    means, errors = cells[..., 0], cells[..., 1]
    contrasts = np.array([_contrasts(study, settings) for study in studies], dtype=float)
    values = np.einsum("krc,kc->kr", contrasts, means)
    seen = np.asarray(contrasts.any(axis=2))

    # The divisor is an estimate too; the delta method carries its error.
    typical = _typical_readings(studies, values, errors)
    jacobian, extra = contrasts, np.zeros((len(studies), 3, 3))
    if settings.scale == "relative" and not settings.match_r:
        picks = np.array([[_DIVISOR_CELL.get(s.design) == cell for cell in range(4)] for s in studies])
        jacobian = contrasts - typical[:, :, None] * picks[:, None, :]
    elif settings.scale == "smd":
        df = np.array([np.inf if study.reported else degrees_of_freedom(study) for study in studies])
        extra = typical[:, :, None] * typical[:, None, :] / (2 * df[:, None, None])

    terms = jacobian @ _cell_covariance(studies, errors, settings) @ jacobian.swapaxes(1, 2)
    terms[0] += extra + np.eye(3) * ~seen[:, None, :]
    return Readings(values, seen, terms, divisor)


def _cells(study: Study) -> list[tuple[float, float]]:
    """Mean and SE of c0, c1, t0 and t1. A change stands in its arm's "after", with an exact 0 before."""
    cells = [(0.0, 0.0)] * 4
    if reported := study.reported:
        # The two arms' changes that give this effect, this trend and cov(effect, trend) = −trend_se².
        trend, trend_se = (reported.trend, reported.trend_se) if _gives_trend(study) else (0.0, 0.0)
        cells[C1] = (trend, trend_se)
        cells[T1] = (reported.effect + trend, (reported.effect_se**2 - trend_se**2) ** 0.5)
        return cells
    for group, time in OBSERVED_CELLS[study.design]:
        arm = getattr(study, group)
        cell = getattr(arm, time)
        cells[2 * (group == "treatment") + (time != "pre")] = (cell.mean, cell.sd / arm.n**0.5)
    return cells


def _gives_trend(study: Study) -> bool:
    return study.design.startswith("did") and study.reported is not None and study.reported.trend_se > 0


def _contrasts(study: Study, settings: Settings) -> tuple[tuple[int, ...], ...]:
    """Cells that a design lacks are exact zeros, so the effect is the same contrast for every design."""
    if study.reported:
        return _DID[EFFECT], _DID[TREND] if _gives_trend(study) else _NONE, _NONE
    if study.design == "did":
        return _DID
    if study.design == "did_change":
        return _DID[EFFECT], _NONE if settings.match_r else _DID[TREND], _NONE
    return _DID[EFFECT], _NONE, (0, 0, 1, 0) if keeps_baseline(study, settings) else _NONE


def _typical_readings(studies: Sequence[Study], values: Floats, errors: Floats) -> Floats:
    """The mean reading of each study's design and direction. Its own would tie its weight to its error."""
    mixed = {"higher", "lower"} <= {study.direction for study in studies}  # else a blank is like the rest
    kinds = np.array(["" if s.reported else f"{s.design} {s.direction if mixed else ''}" for s in studies])
    weights = 1 / (errors**2).sum(axis=1)
    typical = np.zeros_like(values)
    for kind in set(kinds) - {""}:
        alike = kinds == kind
        typical[alike] = np.average(values[alike], axis=0, weights=weights[alike])
    return typical


def _cell_covariance(studies: Sequence[Study], errors: Floats, settings: Settings) -> Floats:
    """Covariance of the four cell means as a polynomial in the missing ρ, (3, K, 4, 4)."""
    terms = np.zeros((3, len(studies), 4, 4))
    terms[0] = errors[:, :, None] ** 2 * np.eye(4)
    designs = np.array(["" if study.reported else study.design for study in studies])
    exact_divisor = settings.match_r and settings.scale == "relative"
    if exact_divisor:
        terms[0, designs == "rct", C1, C1] = 0

    for group, pre, post, divides in (("control", C0, C1, "did"), ("treatment", T0, T1, "pp")):
        rho = np.array([arm_rho(getattr(study, group), derive=not settings.match_r) for study in studies])
        missing, rho = np.isnan(rho), np.nan_to_num(rho)
        product = errors[:, pre] * errors[:, post]
        terms[:2, :, pre, post] = terms[:2, :, post, pre] = rho * product, missing * product
        if exact_divisor and (divides == "did" or settings.pp_likelihood == "bivariate"):
            # R conditions on the baseline, which leaves the after mean a variance of se²(1 − ρ²).
            given = designs == divides
            terms[:, given, pre, :] = terms[:, given, :, pre] = 0
            terms[0, given, post, post] *= 1 - rho[given] ** 2
            terms[2, given, post, post] = -(missing * errors[:, post] ** 2)[given]
    return terms
