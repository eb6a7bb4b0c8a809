"""The mean effect of each study: s · m · (μθ + δ + x·b)."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from metadid_core.model.arrays import Draws, Floats
from metadid_core.model.distributions import Normal, Prior, normal
from metadid_core.model.settings import Settings
from metadid_core.studies.columns import STANDARD
from metadid_core.studies.problems import Fix, Problem
from metadid_core.studies.rows import LARGEST, SMALLEST
from metadid_core.studies.study import Study

MAX_TERMS = 40
Value = float | str


@dataclass(frozen=True)
class Term:
    """A numeric column (`level` is None), or the indicator of one category."""

    column: str
    level: str | None = None
    center: float = 0.0

    def __str__(self) -> str:
        return self.column if self.level is None else f"{self.column}={self.level}"

    def at(self, value: Value | None) -> float:
        raw = float(value or 0) if self.level is None else float(as_level(value) == self.level)
        return raw - self.center


@dataclass(frozen=True, eq=False)
class Regression:
    coefficients: dict[str, Normal]  # name and prior of each column of `design`, the pooled effect first
    design: Floats  # (K, P)
    slopes: dict[str, Term]  # the coefficients that belong to covariates, with their centres
    multipliers: dict[str, Term]
    membership: Floats  # (K, Q): which multipliers each study takes

    def multiplier(self, draws: Draws) -> Floats:
        """Each study's m: (K, N), or (K, 1) when there are none."""
        if not self.multipliers:
            return np.ones((len(self.design), 1))
        return np.exp(self.membership @ np.log([draws[name] for name in self.multipliers]))

    def mean(self, draws: Draws) -> Floats:
        """Each study's expected effect before its sign, (K, N)."""
        return self.multiplier(draws) * (self.design @ np.array([draws[name] for name in self.coefficients]))


def as_level(value: Value | None) -> str:
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def levels(studies: Sequence[Study], column: str) -> list[str]:
    """A column's categories in sort order, numbers first; the first is the reference."""
    values = {value for study in studies if (value := study.extras[column]) is not None}
    return [as_level(value) for value in sorted(values, key=lambda v: (isinstance(v, str), v))]


def is_numeric(studies: Sequence[Study], column: str) -> bool:
    return not any(isinstance(study.extras[column], str) for study in studies)


def build_regression(studies: Sequence[Study], settings: Settings, priors: Mapping[str, Prior]) -> Regression:
    columns = _fixed_columns(studies, settings)
    coefficients = {name: prior for name in columns if isinstance(prior := priors[name], Normal)}
    slope_prior, slopes = priors["beta_cov"], {}
    assert isinstance(slope_prior, Normal)
    for term in _terms(studies, settings.covariates, numbers=True):
        name, x = f"beta_cov[{term}]", _column(studies, term)
        center = float(x.mean()) if settings.center_covariates else 0.0
        slopes[name], columns[name] = Term(term.column, term.level, center), x - center
        # The default is per SD of the covariate, so that its units only rescale the slope.
        coefficients[name] = settings.priors.beta_cov or normal(0, slope_prior.sd / x.std(ddof=1))

    factors = _terms(studies, settings.multiplicative_covariates, numbers=False)
    membership = np.array([_column(studies, term) for term in factors]).reshape(len(factors), len(studies)).T
    multipliers = {f"effect_multiplier[{term}]": term for term in factors}
    return Regression(coefficients, np.column_stack(list(columns.values())), slopes, multipliers, membership)


def _fixed_columns(studies: Sequence[Study], settings: Settings) -> dict[str, Floats]:
    columns: dict[str, Floats] = {"treatment_effect_mean": np.ones(len(studies))}
    if settings.design_effects:
        offsets = {f"delta_{d}": np.array([float(s.design == d) for s in studies]) for d in ("rct", "pp")}
        columns |= {name: x for name, x in offsets.items() if x.any()}
    return columns


def _terms(studies: Sequence[Study], columns: Sequence[str], numbers: bool) -> list[Term]:
    terms = []
    for column in columns:
        if numbers and is_numeric(studies, column):
            terms.append(Term(column))
        else:
            terms += [Term(column, level) for level in levels(studies, column)[1:]]
    return terms


def _column(studies: Sequence[Study], term: Term) -> Floats:
    return np.array([term.at(study.extras[term.column]) for study in studies])


def covariate_problems(
    studies: Sequence[Study], settings: Settings, available: Sequence[str]
) -> Iterator[Problem]:
    """Covariates that are absent, incomplete, constant, or say nothing beyond those before them."""
    accepted = list(_fixed_columns(studies, settings).values())
    for setting in ("covariates", "multiplicative_covariates"):
        chosen = getattr(settings, setting)
        for column in chosen:
            drop = (Fix("Drop this covariate", ((setting, tuple(c for c in chosen if c != column)),)),)
            if column not in available:
                remedy = f"Choose from: {', '.join(available)}." if available else "Add it to the table."
                absent = "The table has no such covariate."
                if column in STANDARD:
                    absent = "A standard column cannot be a covariate."
                    remedy = "Copy it under another name."
                yield Problem(absent, remedy, column=column, fixes=drop)
            elif faults := list(_cell_problems(studies, column, drop, setting == "covariates")):
                yield from faults
            else:
                terms = _terms(studies, [column], numbers=setting == "covariates")
                if cause := _redundancy(studies, terms, accepted):
                    yield Problem(cause, "Drop it, or include other studies.", column=column, fixes=drop)
                else:
                    accepted += [_column(studies, term) for term in terms]


def _cell_problems(
    studies: Sequence[Study], column: str, drop: tuple[Fix, ...], numbers: bool
) -> Iterator[Problem]:
    # One stray word must not turn a column of doses into dozens of categories.
    mostly_numbers = numbers and 2 * sum(isinstance(s.extras[column], float) for s in studies) > len(studies)
    for study in studies:
        value = study.extras[column]
        if value is None:
            cause = "The covariate is missing for this study."
        elif mostly_numbers and isinstance(value, str):
            cause = f"“{value}” is not a plain number, though most values of this covariate are."
        elif numbers and isinstance(value, float) and value and not SMALLEST <= abs(value) <= LARGEST:
            cause = f"{value:g} is too far from 1 to compute with; the covariate needs other units."
        else:
            continue
        remedy = "Type its value, leave the study out, or drop the covariate."
        yield Problem(cause, remedy, study.id, column, fixes=drop)


def _redundancy(studies: Sequence[Study], terms: Sequence[Term], accepted: Sequence[Floats]) -> str | None:
    if not terms or np.ptp(_column(studies, terms[0])) == 0:
        return "The covariate is constant: every included study has the same value."
    count = len(accepted) + len(terms)
    if count > MAX_TERMS:
        return f"With this covariate the model would have {count} coefficients; the limit is {MAX_TERMS}."
    if count > len(studies):
        return f"With this covariate the model would have {count} coefficients for {len(studies)} studies."
    x = np.column_stack([*accepted[1:], *(_column(studies, term) for term in terms)])
    if np.linalg.matrix_rank((x - x.mean(axis=0)) / x.std(axis=0), tol=1e-6) < x.shape[1]:
        return "The covariate is collinear with the other covariates or the design offsets."
    return None
