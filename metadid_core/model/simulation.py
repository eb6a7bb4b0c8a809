"""Simulated literatures with a known truth, and what each design would have reported."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import product
from numbers import Real
from typing import Annotated

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PlainValidator,
    PositiveFloat,
    PositiveInt,
    SkipValidation,
    TypeAdapter,
)

from metadid_core.model.argument_errors import validated_call
from metadid_core.model.arrays import Floats
from metadid_core.model.correlations import correlation
from metadid_core.studies import DESIGNS, OBSERVED_CELLS, DataError, Design, Problem

_ENDS = TypeAdapter(Annotated[list[Annotated[int, Field(ge=2)]], Field(min_length=1, max_length=2)])
# Pydantic would read a NumPy integer as a float, which changes a large one.
Seed = Annotated[int, Field(ge=0), BeforeValidator(lambda seed: np.asarray(seed).item())]
Correlation = Annotated[float, Field(ge=-1, le=1)]
Covariates = pd.DataFrame | Mapping[str, Sequence[float]]
Slopes = Mapping[str, float] | Sequence[float] | float
#: How the Learn screen's studies are named, so that they say what they are in every table and figure.
SIMULATED_STUDY = "Simulated study"
_OBSERVATION = ["study_id", "subject_id", "group", "time", "value"]
_TRUTH = ["true_effect", "true_trend", "true_imbalance", "true_baseline"]
Share = Annotated[float, Field(ge=0, le=1)]
Weeks = Annotated[Sequence[PositiveFloat], Field(min_length=1)]
#: The follow-up at which the true effect and trend are as given.
REFERENCE_WEEKS = 12


def _size_range(size: ArrayLike) -> tuple[int, int]:
    """Read a sample size, or a pair of them, as the smallest and the largest."""
    with suppress(ValueError):
        ends = _ENDS.validate_python(np.ravel(size).tolist())
        if ends[0] <= ends[-1]:
            return ends[0], ends[-1]
    raise ValueError("It must be a whole number of at least 2, or a pair of them (smallest, largest)")


Size = Annotated[int | tuple[int, int], PlainValidator(_size_range)]


def require_none(problems: Iterable[Problem]) -> None:
    """Raise a `DataError` if there are any problems."""
    if found := list(problems):
        raise DataError(found)


def covariate_problems(
    x: pd.DataFrame, slopes: Mapping[str, float], n_studies: int, taken: Collection[str]
) -> Iterator[Problem]:
    """Yield the problems of a simulation's covariates and their slopes."""
    if len(x.columns) and len(x) != n_studies:
        cause = f"There are {len(x)} rows for {n_studies} studies."
        yield Problem(cause, "Give one row a study.", column="covariates", code="wrong_length")
    for name in x.columns.intersection(list(taken)):
        yield Problem(
            f"The simulated table has its own “{name}”.",
            "Rename it.",
            column="covariates",
            code="reserved_name",
        )
    for name, slope in slopes.items():
        if name not in x:
            yield Problem(
                f"There is no covariate “{name}”.",
                "Add it to covariates.",
                column="beta_cov",
                code="no_such_covariate",
            )
        elif not all(
            isinstance(value, Real) and math.isfinite(value) for value in (slope, *x[name].tolist())
        ):
            cause = f"The slope of “{name}” and all its values must be finite numbers."
            yield Problem(
                cause, "Fill any gaps, and code categories as 0 and 1.", column="beta_cov", code="not_finite"
            )


def view_problems(simulated: pd.DataFrame, columns: Collection[str]) -> Iterator[Problem]:
    """Yield a problem if this is not a simulated table, or if two simulated studies have one name."""
    if not isinstance(simulated, pd.DataFrame) or simulated.empty or not set(columns) <= set(simulated):
        yield Problem(
            "This is not a table from simulate_meta_did.",
            "Give its result, or some of its rows.",
            code="not_simulated",
        )
        return
    repeated = simulated.duplicated(["study_id", "subject_id", "group", "time"])
    for study in simulated.loc[repeated, "study_id"].unique():
        remedy = "Rename the studies of one simulation before joining it to another."
        yield Problem(
            "Two simulated studies have this name.", remedy, study, "study_id", code="duplicate_name"
        )


def summary_problems(people: pd.DataFrame, groups: Collection[str]) -> Iterator[Problem]:
    """Yield a problem for each study with too few complete participants to give SDs and a correlation."""
    paired = people.duplicated(["study_id", "subject_id", "group"], keep=False)
    arms = paired.groupby([people["study_id"], people["group"]], observed=True).agg(["all", "size"])
    sound = set(arms.index[arms["all"] & (arms["size"] >= 4)])
    for study in people["study_id"].unique():
        if any((study, group) not in sound for group in groups):
            cause = "A summary needs at least two people an arm, each with both values."
            yield Problem(
                cause,
                "Keep or drop whole people, or use an as_individual view.",
                study,
                code="too_few_people",
            )


@validated_call
def simulate_meta_did(
    n_studies: PositiveInt = 20,
    n_control: Size = 100,
    n_treatment: Size = 100,
    true_effect: float = -0.15,
    sigma_effect: NonNegativeFloat = 0.03,
    true_trend: float = -0.02,
    sigma_trend: NonNegativeFloat = 0.0,
    baseline_mean: float = 0.45,
    baseline_sd: NonNegativeFloat = 0.0,
    within_sd: PositiveFloat = 0.12,
    rho: Correlation = 0.5,
    rho_effect_trend: Correlation = 0.0,
    covariates: SkipValidation[Covariates | None] = None,
    beta_cov: SkipValidation[Slopes | None] = None,
    seed: Seed | None = None,
    true_imbalance: float = 0.0,
    sigma_imbalance: NonNegativeFloat = 0.0,
    effect_df: PositiveFloat | None = None,
    selection: float = 0.0,
) -> pd.DataFrame:
    """Simulate every participant's values before and after in complete 2 × 2 experiments, in raw units.

    Parameters
    ----------
    n_studies : int
        The number of studies.
    n_control, n_treatment : int or (int, int)
        Each group's size, or its smallest and largest. Equal ranges give equal groups.
    true_effect, sigma_effect : float
        The mean and between-study SD of the treatment effect.
    true_trend, sigma_trend : float
        The mean and between-study SD of the change without treatment.
    baseline_mean, baseline_sd : float
        The mean and between-study SD of the control group's baseline.
    within_sd : float
        The SD between participants.
    rho : float
        The correlation of a participant's two values.
    rho_effect_trend : float
        The correlation of a study's effect and trend.
    covariates : DataFrame or mapping, optional
        One row for each study.
    beta_cov : mapping or sequence, optional
        The covariates' slopes, by name or in column order.
    seed : int, optional
        The random seed.
    true_imbalance, sigma_imbalance : float
        The mean and between-study SD of the treated group's lead at baseline.
    effect_df : float, optional
        If given, effects follow a Student-t with these degrees of freedom.
    selection : float
        How much higher the treated people's baseline values are because they were picked for them. A share
        1 − `rho` of this disappears without treatment (regression to the mean), whereas `true_imbalance` lasts.

    Returns
    -------
    DataFrame
        One row for each observation, with its study's true effect, trend, imbalance and baseline.
    """
    x, slopes = _covariates(covariates, beta_cov)
    require_none(covariate_problems(x, slopes, n_studies, [*_OBSERVATION, *_TRUTH, "design"]))

    rng = np.random.default_rng(seed)
    z = rng.standard_normal((4, n_studies))
    tails = np.sqrt(effect_df / rng.chisquare(effect_df, n_studies)) if effect_df else 1.0
    explained = sum(slope * x[name].to_numpy(float) for name, slope in slopes.items())

    effect = true_effect + explained + sigma_effect * z[0] * tails
    trend = true_trend + sigma_trend * (rho_effect_trend * z[0] + np.sqrt(1 - rho_effect_trend**2) * z[1])
    imbalance = true_imbalance + sigma_imbalance * z[2]
    baseline = baseline_mean + baseline_sd * z[3]

    share = rng.random(n_studies)
    ranges = [np.broadcast_to(size, 2) for size in (n_control, n_treatment)]
    sizes = np.column_stack([low + (share * (high - low + 1)).astype(int) for low, high in ranges]).ravel()
    study, treated = np.divmod(np.repeat(np.arange(2 * n_studies), sizes), 2)  # one element a person
    first, second = rng.standard_normal((2, len(study)))
    # Picking people with a chance that grows exponentially with their baseline shifts its normal distribution.
    first += treated * selection / within_sd
    start = baseline[study] + treated * imbalance[study]
    pre = start + within_sd * first
    post = (
        start
        + trend[study]
        + treated * effect[study]
        + within_sd * (rho * first + np.sqrt(1 - rho**2) * second)
    )

    rows = np.repeat(study, 2)
    people = pd.DataFrame(
        {
            "study_id": pd.array([f"study_{i + 1}" for i in range(n_studies)])[rows],
            "subject_id": np.repeat(np.arange(len(study)) - np.searchsorted(study, study) + 1, 2),
            "group": pd.array(["control", "treatment"])[np.repeat(treated, 2)],
            "time": pd.array(["pre", "post"])[np.tile([0, 1], len(study))],
            "value": np.column_stack([pre, post]).ravel(),
        }
    )
    truth = pd.DataFrame(dict(zip(_TRUTH, (effect, trend, imbalance, baseline), strict=True))).join(x)
    return people.join(truth.iloc[rows].reset_index(drop=True))


def _covariates(
    covariates: Covariates | None, beta_cov: Slopes | None
) -> tuple[pd.DataFrame, Mapping[str, float]]:
    """The covariates as a table, and their slopes by name."""
    try:
        x = pd.DataFrame(covariates if covariates is not None else {}).reset_index(drop=True)
    except ValueError as error:
        cause = f"These do not form a table ({error})."
        raise DataError.of(
            "not_a_table", cause, "Give each a value for every study.", column="covariates"
        ) from None
    if beta_cov is None or isinstance(beta_cov, Mapping | pd.Series):
        return x, {} if beta_cov is None else dict(beta_cov)
    if len(slopes := np.ravel(beta_cov)) != len(x.columns):
        cause = f"The slopes number {len(slopes)} and the covariates {len(x.columns)}."
        raise DataError.of(
            "wrong_length", cause, "Give one for each, or give them by name.", column="beta_cov"
        )
    return x, dict(zip(x.columns, slopes, strict=True))


def is_simulated(study: str) -> bool:
    """Whether a study's name marks it as simulated."""
    return study.startswith(SIMULATED_STUDY)


def as_individual_did(simulated: pd.DataFrame) -> pd.DataFrame:
    """Keep the observations that controlled before-after studies would have made.

    Parameters
    ----------
    simulated : DataFrame
        The result of `simulate_meta_did`, or some of its studies or participants.

    Returns
    -------
    DataFrame
        One row for each observation, for the `individual_data` of `meta_did`.
    """
    return _observed(simulated, "did")


def as_individual_rct(simulated: pd.DataFrame) -> pd.DataFrame:
    """Keep the observations that post-only studies would have made.

    Parameters
    ----------
    simulated : DataFrame
        The result of `simulate_meta_did`, or some of its studies or participants.

    Returns
    -------
    DataFrame
        One row for each observation, for the `individual_data` of `meta_did`.
    """
    return _observed(simulated, "rct")


def as_individual_pp(simulated: pd.DataFrame) -> pd.DataFrame:
    """Keep the observations that uncontrolled before-after studies would have made.

    Parameters
    ----------
    simulated : DataFrame
        The result of `simulate_meta_did`, or some of its studies or participants.

    Returns
    -------
    DataFrame
        One row for each observation, for the `individual_data` of `meta_did`.
    """
    return _observed(simulated, "pp")


def as_summary_did(simulated: pd.DataFrame) -> pd.DataFrame:
    """Summarise simulated studies as controlled before-after studies would report them.

    Parameters
    ----------
    simulated : DataFrame
        The result of `simulate_meta_did`, or some of its studies or participants.

    Returns
    -------
    DataFrame
        One row for each study, for the `summary_data` of `meta_did`.
    """
    return as_summary(simulated, "did")


def as_summary_did_change(simulated: pd.DataFrame) -> pd.DataFrame:
    """Summarise simulated studies as change-score studies would report them.

    Parameters
    ----------
    simulated : DataFrame
        The result of `simulate_meta_did`, or some of its studies or participants.

    Returns
    -------
    DataFrame
        One row for each study, for the `summary_data` of `meta_did`.
    """
    return as_summary(simulated, "did_change")


def as_summary_rct(simulated: pd.DataFrame) -> pd.DataFrame:
    """Summarise simulated studies as post-only studies would report them.

    Parameters
    ----------
    simulated : DataFrame
        The result of `simulate_meta_did`, or some of its studies or participants.

    Returns
    -------
    DataFrame
        One row for each study, for the `summary_data` of `meta_did`.
    """
    return as_summary(simulated, "rct")


def as_summary_pp(simulated: pd.DataFrame) -> pd.DataFrame:
    """Summarise simulated studies as uncontrolled before-after studies would report them.

    Parameters
    ----------
    simulated : DataFrame
        The result of `simulate_meta_did`, or some of its studies or participants.

    Returns
    -------
    DataFrame
        One row for each study, for the `summary_data` of `meta_did`.
    """
    return as_summary(simulated, "pp")


def as_literature(simulated: pd.DataFrame, counts: Mapping[Design, int]) -> pd.DataFrame:
    """Summarise simulated studies in one table, giving each design in turn the number of studies in `counts`."""
    designs = np.repeat(list(counts), list(counts.values()))[pd.factorize(simulated["study_id"])[0]]
    parts = [as_summary(simulated[designs == design], design) for design, count in counts.items() if count]
    return pd.concat(parts, ignore_index=True)


def as_summary(simulated: pd.DataFrame, design: Design) -> pd.DataFrame:
    """The summary table that studies of this design would publish."""
    data = _without_truth(simulated, design)
    require_none(summary_problems(data, dict(OBSERVED_CELLS[design])))
    study, names = pd.factorize(data["study_id"])
    order = np.lexsort((data["subject_id"], study))  # so that each person's two values line up
    treated, post = (
        (data["group"] == "treatment").to_numpy()[order],
        (data["time"] == "post").to_numpy()[order],
    )
    values, study = data["value"].to_numpy()[order], study[order]

    table: dict[str, object] = {"study_id": names, "design": design}
    correlations = []
    for group in dict(OBSERVED_CELLS[design]):
        arm = treated == (group == "treatment")
        owner, before, after = study[arm & post], values[arm & ~post], values[arm & post]
        n = table[f"n_{group}"] = np.bincount(owner)
        sds = {}
        for time, x in (("pre", before), ("post", after), ("change", after - before)):
            mean = np.bincount(owner, x) / n
            sds[time] = np.sqrt(np.bincount(owner, (x - mean[owner]) ** 2) / (n - 1))
            if (group, time) in OBSERVED_CELLS[design]:
                table |= {f"mean_{time}_{group}": mean, f"sd_{time}_{group}": sds[time]}
        correlations.append(correlation(*sds.values()))
    if DESIGNS[design].has_baseline:
        table["rho"] = np.mean(correlations, axis=0)
    firsts = np.unique(pd.factorize(data["study_id"])[0], return_index=True)[1]
    return pd.DataFrame(table).join(data.drop(columns=_OBSERVATION).iloc[firsts].reset_index(drop=True))


def _observed(simulated: pd.DataFrame, design: Design) -> pd.DataFrame:
    """Return the observations that this design makes, labelled with it and without the true values.

    An uncontrolled study also has its imbalance subtracted.
    """
    data = _without_truth(simulated, design)
    groups, times = zip(*OBSERVED_CELLS[design], strict=True)
    data = data[data["group"].isin(groups) & data["time"].isin(times)].reset_index(drop=True)
    data.insert(1, "design", design)
    return data


def _without_truth(simulated: pd.DataFrame, design: Design) -> pd.DataFrame:
    """Drop the columns of true values, and remove the imbalance from a study without a control group."""
    require_none(view_problems(simulated, [*_OBSERVATION, *_TRUTH]))
    data = simulated.drop(columns=_TRUTH)
    if not DESIGNS[design].has_control:  # its own baseline is then its level, and it has no imbalance
        data["value"] -= simulated["true_imbalance"]
    return data


@validated_call
def simulate_review(
    counts: Mapping[Design, NonNegativeInt],
    n: Size = (20, 120),
    *,
    arms: PositiveInt = 1,
    measures: PositiveInt = 1,
    follow_ups: PositiveInt = 1,
    weeks: Weeks = (REFERENCE_WEEKS,),
    uncontrolled_weeks: Weeks | None = None,
    true_effect: float = -0.25,
    sigma_effect: NonNegativeFloat = 0.08,
    true_trend: float = -0.15,
    sigma_trend: NonNegativeFloat = 0.05,
    rho_effect_trend: Correlation = 0.0,
    effect_per_doubling: float = 0.0,
    trend_per_doubling: float = 0.0,
    study_share: Share = 0.5,
    baseline_mean: float = 1.0,
    within_sd: PositiveFloat = 0.35,
    rho: Share = 0.5,
    measure_correlation: Share = 0.6,
    cluster_size: PositiveInt = 1,
    icc: Share = 0.0,
    crossover: bool = False,
    seed: Seed | None = None,
) -> pd.DataFrame:
    """Simulate the summary table of a review of randomised studies, participant by participant, in raw units.

    Parameters
    ----------
    counts : mapping
        The number of studies of each design, as in ``{"did": 8, "pp": 12}``.
    n : int or (int, int)
        Each group's size, or its smallest and largest.
    arms, measures, follow_ups : int
        The most of each that a study has.
    weeks, uncontrolled_weeks : sequence of float
        A study's first follow-up is drawn from these, and each further one is twice the last.
    true_effect, sigma_effect, true_trend, sigma_trend : float
        The mean and between-study SD of the effect and of the time trend, at 12 weeks.
    rho_effect_trend : float
        The correlation of a study's effect and trend.
    effect_per_doubling, trend_per_doubling : float
        The change in each mean with every doubling of follow-up.
    study_share : float
        The share of their variance that is common to a study's rows.
    baseline_mean, within_sd : float
        The participants' mean and SD at baseline.
    rho, measure_correlation : float
        The correlation of a participant's values at two times, and on two measures.
    cluster_size : int
        The number of participants in each cluster.
    icc : float
        The intracluster correlation.
    crossover : bool
        Whether both groups of a controlled study are the same participants.
    seed : int, optional
        The random seed.

    Returns
    -------
    DataFrame
        One row for each arm, measure and follow-up, with that row's `true_effect`.
    """
    rng, (fewest, most) = np.random.default_rng(seed), np.broadcast_to(n, 2)

    def alike(shape: tuple[int, ...], axis: int, share: float) -> Floats:
        """Standard normals that correlate by `share` along one axis."""
        common = rng.standard_normal(shape).take([0], axis)
        return np.sqrt(share) * common + np.sqrt(1 - share) * rng.standard_normal(shape)

    def errors(shape: tuple[int, ...], crossed: bool) -> Floats:
        """(groups, units, measures, times)."""
        noise = rng.standard_normal(shape)
        for axis, share in ((0, rho * crossed), (2, measure_correlation), (3, rho)):
            noise = np.moveaxis(np.moveaxis(noise, axis, -1) @ _root(shape[axis], share), -1, axis)
        return noise

    def rows(name: str, design: Design) -> Iterator[dict[str, object]]:
        """Simulate one study's participants, and yield a summary row for each arm, measure and follow-up."""
        A, M, T = (int(rng.integers(1, count + 1)) for count in (arms, measures, follow_ups))
        lengths = rng.choice(
            uncontrolled_weeks if not DESIGNS[design].has_control and uncontrolled_weeks else weeks
        )
        lengths = lengths * 2.0 ** np.arange(T)
        doublings = np.log2(lengths / REFERENCE_WEEKS)
        drift = alike((M * T,), 0, study_share).reshape(M, T)
        rest = alike((A * M * T,), 0, study_share).reshape(A, M, T)
        trend = true_trend + trend_per_doubling * doublings + sigma_trend * drift
        effect = true_effect + effect_per_doubling * doublings
        effect = effect + sigma_effect * (rho_effect_trend * drift + np.sqrt(1 - rho_effect_trend**2) * rest)

        clusters = max(int(rng.integers(fewest, most + 1)) // cluster_size, 2)
        size, crossed = clusters * cluster_size, crossover and DESIGNS[design].has_control
        values = np.sqrt(icc) * errors((A + 1, clusters, M, T + 1), crossed).repeat(cluster_size, axis=1)
        values = baseline_mean + within_sd * (values + np.sqrt(1 - icc) * errors(values.shape, crossed))
        values[..., 1:] += trend
        values[1:, ..., 1:] += effect[:, None]

        for a, m, t in product(range(A), range(M), range(T)):
            row: dict[str, object] = {"study_id": name, "arm": f"Arm {a + 1}", "measure": f"Measure {m + 1}"}
            row |= {"follow_up": lengths[t], "design": design, "randomised": "yes"}
            for group, time in OBSERVED_CELLS[design]:
                before, after = values[(a + 1) * (group == "treatment"), :, m, [0, t + 1]]
                x = {"pre": before, "post": after, "change": after - before}[time]
                row |= {
                    f"n_{group}": size,
                    f"mean_{time}_{group}": x.mean(),
                    f"sd_{time}_{group}": x.std(ddof=1),
                }
                row |= {f"clusters_{group}": clusters, "icc": icc} if cluster_size > 1 else {}
            yield row | ({"crossover": "yes"} if crossed else {}) | {"true_effect": effect[a, m, t]}

    designs = [design for design, count in counts.items() for _ in range(count)]
    return pd.DataFrame(
        row for i, design in enumerate(designs, 1) for row in rows(f"{SIMULATED_STUDY} {i}", design)
    )


def _root(size: int, correlation: float) -> Floats:
    """The symmetric square root of a matrix with one correlation throughout."""
    mean = np.full((size, size), 1 / size)
    return np.sqrt(1 + (size - 1) * correlation) * mean + np.sqrt(1 - correlation) * (np.eye(size) - mean)
