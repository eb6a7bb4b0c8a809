"""Each row as up to three contrasts of its cell means, from which the study's own level cancels.

contrast  did                did_change              rct       pp
EFFECT    (t1−t0)−(c1−c0)    difference of changes   t1−c1     t1−t0
TREND     c1−c0              control change
START     t0−c0                                                t0, under the bivariate likelihood
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from metadid_core.model.arrays import Flags, Floats, Indices
from metadid_core.model.cells import C0, C1, GROUP_OF, IS_AFTER, T0, Cells, gives_trend, take_cells
from metadid_core.model.settings import Settings
from metadid_core.model.standardiser import Standardiser
from metadid_core.model.ties import Ties
from metadid_core.studies.study import NO_WEIGHTS, Design, Direction, Study, Weights

EFFECT, TREND, START = range(3)


@dataclass(frozen=True, eq=False)
class Readings:
    """Every row's contrasts and their sampling errors.

    A contrast that a row lacks is 0, with variance 1 and no covariance, so that all rows have one shape.
    """

    values: Floats  # (K, 3)
    seen: Flags  # (K, 3)
    divisors: Floats  # (K,)
    cells: Cells
    contrasts: Floats  # (K, 3, 4)
    slopes: Floats  # (K, 3, 4): how each reading moves with each cell, also through a mean that divides it
    sd_errors: Floats  # (K, 3): the error that it takes from an SD that divides it

    def covariance(self, rho: float) -> Floats:
        """Each row's own sampling covariance, (K, 3, 3), if every missing correlation is `rho`."""
        return self.joint_covariance(np.arange(len(self.values))[:, None], rho)

    @property
    def rough_variances(self) -> Floats:
        """The contrasts' approximate variances, (K, 3), taking every pre-post correlation to be 0.5."""
        terms = self.slopes * self.cells.errors[:, None]
        return (terms**2).sum(axis=2) + np.vecdot(terms[..., ::2], terms[..., 1::2])

    def joint_covariance(self, rows: Indices, rho: float) -> Floats:
        """The sampling covariance, (k, 3m, 3m), of all the contrasts of each block's `rows`, (k, m)."""
        (k, m), slopes = rows.shape, self.slopes[rows]
        cells = self.cells.covariance(rows, rho).reshape(k, m, 4, m, 4).swapaxes(2, 3)
        pairs = slopes[:, :, None] @ cells @ slopes[:, None].mT

        # Two SDs correlate as the square of their measures' correlation.
        measure, errors = self.cells.ties.measure[rows], self.sd_errors[rows]
        alike = np.where(measure[:, :, None] == measure[:, None], 1, self.cells.measure_correlation**2)
        pairs += alike[..., None, None] * errors[:, :, None, :, None] * errors[:, None, :, None, :]
        unseen = np.eye(3 * m) * ~self.seen[rows].reshape(k, 1, -1)
        return pairs.swapaxes(2, 3).reshape(k, 3 * m, 3 * m) + unseen

    def distinct(self, rows: Sequence[int]) -> Flags:
        """Mark the contrasts of one block's rows, (m, 3), that are not linear combinations of its other contrasts.

        Two arms that share a control group, for example, repeat that group's change.
        """
        if len(rows) == 1:
            return self.seen[rows]
        ties = self.cells.ties
        when = np.where(IS_AFTER, ties.time[rows, None], -1)
        names = np.broadcast_arrays(ties.people[rows][:, GROUP_OF], ties.measure[rows, None], when)
        first: dict[tuple[int, ...], int] = {}
        cells = [first.setdefault(name, len(first)) for name in zip(*(x.flat for x in names), strict=True)]
        return _independent(tuple(cells), self.contrasts[rows].tobytes())


def keeps_baseline(study: Study, settings: Settings) -> bool:
    """Whether an uncontrolled study's baseline enters the likelihood, as it does under the bivariate option."""
    bivariate = settings.pp_likelihood == "bivariate" and settings.analysis_scale.has_unit
    return bivariate and not study.traits.has_control and not study.reported


def take_readings(
    studies: Sequence[Study], settings: Settings, ties: Ties, *, alone: bool = False
) -> Readings:
    """Compute every row's contrasts, and carry the error of its divisor by the delta method.

    With `alone`, the derivative is taken at the row's own estimate, as it is when a study is reported by itself.
    """
    divisor = np.array(settings.analysis_scale.divisors(studies, settings))
    cells = take_cells(studies, settings, ties, divisor)
    contrasts = np.array([_contrasts(study, settings) for study in studies], dtype=float)
    values = np.matvec(contrasts, cells.means)

    # The divisor is an estimate too; the delta method carries its error.
    typical = values if alone else _typical_readings(studies, values, cells.errors)
    slopes, sd_errors = contrasts, np.zeros_like(values)
    if settings.analysis_scale.divides_by_baseline and not settings.match_r:
        picks = np.array([[_divisor_cell(s) == cell for cell in range(4)] for s in studies])
        slopes = contrasts - typical[:, :, None] * picks[:, None, :]
    elif settings.analysis_scale.standardises:
        standardiser = Standardiser(studies, settings)
        df = np.array([np.inf if study.reported else standardiser.df(study) for study in studies])
        sd_errors = typical / np.sqrt(2 * df[:, None])
    return Readings(values, np.asarray(contrasts.any(axis=2)), divisor, cells, contrasts, slopes, sd_errors)


def _contrasts(study: Study, settings: Settings) -> list[Weights]:
    """The weights of the cells in the row's three contrasts. They are zero for a contrast that is not used."""
    traits = study.traits
    uses_trend = gives_trend(study) if study.reported else traits.has_all_cells or not settings.match_r
    uses_start = not study.reported if traits.has_control else keeps_baseline(study, settings)
    used = zip(traits.contrasts, (True, uses_trend, uses_start), strict=True)
    return [weights if is_used else NO_WEIGHTS for weights, is_used in used]


def _divisor_cell(study: Study) -> int | None:
    """The cell whose mean divides the others on the relative scale. A change-score study's counts as exact."""
    if study.traits.has_change_scores:
        return None
    return C1 if study.traits.is_post_only else C0 if study.traits.has_control else T0


def _typical_readings(studies: Sequence[Study], values: Floats, errors: Floats) -> Floats:
    """The weighted mean contrasts of the studies of each row's design and direction.

    The delta method uses these. A study's own estimate would correlate weights with errors and bias the pooled
    effect.
    """
    mixed = {"higher", "lower"} <= {study.direction for study in studies}  # else a blank is like the rest
    kinds: dict[tuple[Design, Direction | None], list[int]] = {}
    for row, study in enumerate(studies):
        if not study.reported:
            kinds.setdefault((study.design, study.direction if mixed else None), []).append(row)
    weights, typical = 1 / (errors**2).sum(axis=1), np.zeros_like(values)
    for alike in map(np.array, kinds.values()):
        typical[alike] = weights[alike] @ values[alike] / weights[alike].sum()
    return typical


@lru_cache(maxsize=256)
def _independent(cells: tuple[int, ...], contrasts: bytes) -> Flags:
    """Mark a linearly independent set of contrasts, by Gram-Schmidt with the effects first.

    The result is cached because most studies have one of a few patterns.
    """
    own = np.frombuffer(contrasts).reshape(-1, 3, 4)
    rest = (own @ np.eye(max(cells) + 1)[np.reshape(cells, (-1, 4))]).swapaxes(0, 1).reshape(3 * len(own), -1)
    kept = np.zeros(len(rest), bool)
    for i, contrast in enumerate(rest):
        if (size := contrast @ contrast) > 1e-9:
            kept[i] = True
            rest[i + 1 :] -= np.outer(rest[i + 1 :] @ contrast / size, contrast)
    return kept.reshape(3, -1).T
