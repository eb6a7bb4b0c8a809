"""The mean effect of each row, s · m · (μθ + δ + x·b), and the slopes of its mean trend."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from metadid_core.model.arrays import Draws, Flags, Floats
from metadid_core.model.borrowing import Borrowing
from metadid_core.model.distributions import Normal, Prior, ScaledNormal, normal
from metadid_core.model.grouping import RowGrouping
from metadid_core.model.settings import Settings
from metadid_core.studies import STANDARD, Comparison, Fix, Problem, rows

MAX_TERMS = 40
#: The prior SD of a difference in trend that no control arm measures, in units of the outcome's typical SD.
MODEST = 0.25
#: How far the uncontrolled studies' mean trend lies from that of the rest.
GAP = "pp_trend_gap"
FOLLOW_UP_SLOPES = {"covariates": "follow_up_slope[effect]", "trend_covariates": "follow_up_slope[trend]"}
AVERAGE = "the average of the control arms"
Value = float | str


@dataclass(frozen=True)
class Term:
    """A numeric column (`level` is None), or the indicator of one category."""

    column: str
    level: str | None = None
    against: str = ""  # what the category is compared with
    center: float = 0.0
    at_center: frozenset[str] = frozenset()  # categories that take the average of the others

    def __str__(self) -> str:
        return self.column if self.level is None else f"{self.column}={self.level}"

    def at(self, value: Value | None) -> float:
        """The term's centred value for a row that has this value in the column."""
        if self.level is None:
            return float(value or 0) - self.center
        return 0.0 if as_level(value) in self.at_center else (as_level(value) == self.level) - self.center


@dataclass(frozen=True, eq=False)
class Regression:
    """The design matrix, priors and multipliers of the mean effect or of the mean time trend."""

    coefficients: dict[str, Normal]  # name and prior of each column of `design`
    design: Floats  # (K, P)
    slopes: dict[str, Term]  # the coefficients that belong to covariates, with their centres
    multipliers: dict[str, Term]
    membership: Floats  # (K, Q): which multipliers each study takes

    def multiplier(self, draws: Draws) -> Floats:
        """Each row's multiplier of the mean effect: (K, N), or ones of shape (K, 1) if there are none."""
        if not self.multipliers:
            return np.ones((len(self.design), 1))
        return np.exp(self.membership @ np.log([draws[name] for name in self.multipliers]))

    def mean(self, draws: Draws) -> Floats:
        """Each row's expected effect, with higher as better in a table of both directions, (K, N)."""
        return self.multiplier(draws) * (self.design @ np.array([draws[name] for name in self.coefficients]))

    def explained_variance(self, names: Collection[str], draws: Draws, weights: Floats) -> Floats | float:
        """For each draw, the weighted variance over the rows of the terms that have these names."""
        if not (used := [name for name in self.coefficients if name in names]):
            return 0.0
        x = self.design[:, [name in names for name in self.coefficients]]
        b = np.array([draws[name] for name in used])
        return (b * (np.atleast_2d(np.cov(x.T, aweights=weights, ddof=0)) @ b)).sum(axis=0)


def as_level(value: Value | None) -> str:
    """A cell's value as the name of a category."""
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def as_text(value: Value | None) -> str:
    """A cell's value for display. A number has at most four significant figures, or two decimals if it is large."""
    if isinstance(value, float):
        value = round(value, 2) if abs(value) >= 100 else float(f"{value:.4g}")
    return as_level(value)


def levels(studies: Sequence[Comparison], column: str) -> list[str]:
    """A column's categories in sort order, numbers first; the first is the reference."""
    values = {value for study in studies if (value := study.extras[column]) is not None}
    return [as_level(value) for value in sorted(values, key=lambda v: (isinstance(v, str), v))]


def is_numeric(studies: Sequence[Comparison], column: str) -> bool:
    """Whether no included row has text in this column."""
    return not any(isinstance(study.extras[column], str) for study in studies)


def build_regression(borrowing: Borrowing, grouping: RowGrouping, priors: Mapping[str, Prior]) -> Regression:
    """Build the regression of the mean effect. Its first coefficient is the pooled effect."""
    studies, settings = borrowing.studies, borrowing.settings
    columns = {name: (x, priors[name]) for name, x in _fixed_columns(studies, settings).items()}
    slopes = {}
    for term in _terms(studies, settings.covariates, numbers=True):
        name, x = f"beta_cov[{term}]", _column(studies, term)
        center = float(grouping.weights @ x) if settings.center_covariates else 0.0
        slopes[name] = replace(term, center=center)
        columns[name] = (
            x - center,
            settings.priors.beta_cov or _per_sd(priors["beta_cov"], x, grouping.weights),
        )
    columns |= _follow_up_column("covariates", borrowing, grouping, priors)

    factors = _terms(studies, settings.multiplicative_covariates, numbers=False)
    return _regression(studies, columns, slopes, factors)


def build_trend(
    borrowing: Borrowing, grouping: RowGrouping, priors: Mapping[str, Prior], unit: float
) -> Regression:
    """Build the regression of the mean time trend about that of an average study.

    A slope that the control groups cannot estimate has a modest prior, because with a wide one the studies that
    borrow their trend would carry no information.
    """
    studies, settings = borrowing.studies, borrowing.settings
    has = np.array([borrowing.has_trend(study) for study in studies])
    measured = np.array([borrowing.measures_trend(study) for study in studies])
    trend, weights = grouping.trend[has], grouping.weights[has]
    trending = [study for study in studies if borrowing.has_trend(study)]
    columns, slopes = _follow_up_column("trend_covariates", borrowing, grouping, priors), {}
    # Each direction of benefit has its own mean trend, which the control arms must estimate first.
    estimable = [
        np.array([row.direction == way for row in studies], float) for way in ("higher", "lower", None)
    ]
    for term in _trend_terms(trending, borrowing) if trending else ():
        name, own = f"trend_cov[{term}]", _column(trending, term)
        if not np.ptp(own):
            continue
        if term.against != AVERAGE:
            counted = [as_level(row.extras[term.column]) not in term.at_center for row in trending]
            term = replace(term, center=float(np.average(own, weights=weights * counted)))
        # Arms that share a control have one trend, whatever their own values.
        x = np.zeros(len(studies))
        x[has] = np.bincount(trend, _column(trending, term))[trend] / np.bincount(trend)[trend]
        if _rank([*estimable, x / np.ptp(own)], measured) > _rank(estimable, measured):
            estimable.append(x / np.ptp(own))
            default = _per_sd(priors["trend_cov"], own, weights)
        else:
            default = normal(0, MODEST * unit / float(np.ptp(own)))
        slopes[name], columns[name] = term, (x, settings.priors.trend_cov or default)

    uncontrolled = {study.id for study in borrowing.borrowers if not study.traits.has_control}
    if uncontrolled and settings.pp_trend_discrepancy and not settings.design_effects:
        x = np.array([float(study.id in uncontrolled) for study in studies])
        columns[GAP] = x, ScaledNormal(sd=settings.pp_trend_discrepancy)
    return _regression(studies, columns, slopes, [])


def _trend_terms(trending: Sequence[Comparison], borrowing: Borrowing) -> Iterator[Term]:
    """Categories with a control arm are compared with the first of them, and the others with their average."""
    settings, measuring = borrowing.settings, list(filter(borrowing.measures_trend, trending))
    for column in settings.trend_columns:
        if is_numeric(trending, column) and column not in settings.multiplicative_covariates:
            yield Term(column)
            continue
        seen = levels(measuring, column)
        unseen = [level for level in levels(trending, column) if level not in seen]
        yield from (Term(column, level, seen[0], at_center=frozenset(unseen)) for level in seen[1:])
        yield from (Term(column, level, AVERAGE) for level in unseen)


def _rank(columns: Sequence[Floats], rows: Flags) -> int:
    """The rank of these columns over the chosen rows."""
    return int(np.linalg.matrix_rank(np.column_stack(columns)[rows], tol=1e-6)) if rows.any() else 0


def typical_follow_up(studies: Sequence[Comparison], grouping: RowGrouping) -> float:
    """The geometric mean follow-up, in weeks, of the studies that give one."""
    weeks = np.array([study.follow_up for study in studies], float)
    given = ~np.isnan(weeks)
    return float(np.exp(np.average(np.log(weeks[given]), weights=grouping.weights[given])))


def _follow_up_column(
    setting: str, borrowing: Borrowing, grouping: RowGrouping, priors: Mapping[str, Prior]
) -> dict[str, tuple[Floats, Prior]]:
    """The automatic column of log₂ follow-up with its prior, unless `setting` already names follow-up as a
    covariate.
    """
    studies, settings = borrowing.studies, borrowing.settings
    if not (settings.follow_up_slopes and borrowing.follow_up_matters) or "follow_up" in settings.in_use(
        setting
    ):
        return {}
    typical = typical_follow_up(studies, grouping)
    doublings = np.log2([(study.follow_up or typical) / typical for study in studies])
    return {FOLLOW_UP_SLOPES[setting]: (doublings, priors["follow_up_slope"])}


def _per_sd(prior: Prior, x: Floats, weights: Floats) -> Normal:
    """Convert a prior per SD of the covariate `x` to one per unit, so that its units only rescale the slope."""
    assert isinstance(prior, Normal)
    return normal(0, prior.sd / float(np.sqrt(np.cov(x, aweights=weights, ddof=0))))


def _regression(
    studies: Sequence[Comparison],
    columns: Mapping[str, tuple[Floats, Prior]],
    slopes: dict[str, Term],
    factors: Sequence[Term],
) -> Regression:
    """Assemble a `Regression` from named columns, their priors and the multiplicative terms."""

    def table(values: Sequence[Floats]) -> Floats:
        """Stack the columns into a matrix with one row for each comparison, even if there are no columns."""
        return np.reshape(values, (len(values), len(studies))).T

    return Regression(
        coefficients={name: prior for name, (_, prior) in columns.items() if isinstance(prior, Normal)},
        design=table([x for x, _ in columns.values()]),
        slopes=slopes,
        multipliers={f"effect_multiplier[{term}]": term for term in factors},
        membership=table([_column(studies, term) for term in factors]),
    )


def _fixed_columns(studies: Sequence[Comparison], settings: Settings) -> dict[str, Floats]:
    """The intercept, and the designs' offsets if they are in use."""
    columns: dict[str, Floats] = {"treatment_effect_mean": np.ones(len(studies))}
    if settings.design_effects:
        offsets = {f"delta_{d}": np.array([float(s.design == d) for s in studies]) for d in ("rct", "pp")}
        columns |= {name: x for name, x in offsets.items() if x.any()}
    return columns


def _terms(studies: Sequence[Comparison], columns: Sequence[str], numbers: bool) -> list[Term]:
    """One term for each numeric column if `numbers` is true, and otherwise one for each category after the first."""
    terms = []
    for column in columns:
        if numbers and is_numeric(studies, column):
            terms.append(Term(column))
        else:
            first, *others = levels(studies, column)
            terms += [Term(column, level, first) for level in others]
    return terms


def _column(studies: Sequence[Comparison], term: Term) -> Floats:
    """The term's value for each row."""
    return np.array([term.at(study.extras[term.column]) for study in studies])


def covariate_problems(
    studies: Sequence[Comparison], settings: Settings, available: Sequence[str]
) -> Iterator[Problem]:
    """Yield a problem for each covariate that is absent, incomplete, constant or collinear with those before it."""
    accepted, trend_terms = list(_fixed_columns(studies, settings).values()), 0
    for setting, chosen in settings.chosen_columns.items():
        numbers = setting != "multiplicative_covariates"
        if setting == "trend_covariates":  # another regression, of the studies that have a trend
            studies = list(filter(Borrowing(studies, settings).has_trend, studies))
            chosen = chosen if studies else ()
        for column in chosen:
            drop = (Fix("Drop this covariate", ((setting, tuple(c for c in chosen if c != column)),)),)
            if column not in available:
                remedy = f"Choose from: {', '.join(available)}." if available else "Add it to the table."
                absent = "The table has no such covariate."
                if column in STANDARD:
                    absent = "A standard column cannot be a covariate."
                    remedy = "Copy it under another name."
                yield Problem(absent, remedy, column=column, fixes=drop, code="no_such_covariate")
            elif faults := list(_cell_problems(studies, column, drop, numbers)):
                yield from faults
            elif setting == "trend_covariates":  # what the control arms cannot estimate has a modest prior
                if (trend_terms := trend_terms + len(_terms(studies, [column], numbers))) > MAX_TERMS:
                    yield Problem(
                        _too_many(trend_terms), "Drop it.", column=column, fixes=drop, code="over_limit"
                    )
            else:
                terms = _terms(studies, [column], numbers)
                if cause := _redundancy(studies, terms, accepted):
                    yield Problem(
                        cause,
                        "Drop it, or include other studies.",
                        column=column,
                        fixes=drop,
                        code="redundant_covariate",
                    )
                else:
                    accepted += [_column(studies, term) for term in terms]


def _cell_problems(
    studies: Sequence[Comparison], column: str, drop: tuple[Fix, ...], numbers: bool
) -> Iterator[Problem]:
    """Yield a problem for each row whose value of the covariate is missing or unusable."""
    # One stray word must not turn a column of doses into dozens of categories.
    mostly_numbers = numbers and 2 * sum(isinstance(s.extras[column], float) for s in studies) > len(studies)
    for study in studies:
        value = study.extras[column]
        if value is None:
            code, cause = "missing_covariate", "The covariate is missing for this study."
        elif mostly_numbers and isinstance(value, str):
            code = "not_a_number"
            cause = f"“{value}” is not a plain number, though most values of this covariate are."
        elif (
            numbers and isinstance(value, float) and value and not rows.SMALLEST <= abs(value) <= rows.LARGEST
        ):
            code = "covariate_out_of_range"
            cause = f"{value:g} is too far from 1 to compute with; the covariate needs other units."
        else:
            continue
        remedy = "Type its value, leave the study out, or drop the covariate."
        yield Problem(cause, remedy, study.id, column, fixes=drop, code=code)


def _too_many(count: int) -> str:
    """The sentence that refuses a model with too many coefficients."""
    return f"With this covariate the model would have {count} coefficients; the limit is {MAX_TERMS}."


def _redundancy(
    studies: Sequence[Comparison], terms: Sequence[Term], accepted: Sequence[Floats]
) -> str | None:
    """Say why these terms cannot be added to the accepted columns, or return None if they can."""
    if not terms or np.ptp(_column(studies, terms[0])) == 0:
        return "The covariate is constant: every included study has the same value."
    count = len(accepted) + len(terms)
    if count > MAX_TERMS:
        return _too_many(count)
    if count > len(studies):
        return f"With this covariate the model would have {count} coefficients for {len(studies)} studies."
    x = np.column_stack([*accepted[1:], *(_column(studies, term) for term in terms)])
    if np.linalg.matrix_rank((x - x.mean(axis=0)) / x.std(axis=0), tol=1e-6) < x.shape[1]:
        return "The covariate is collinear with the other covariates or the design offsets."
    return None
