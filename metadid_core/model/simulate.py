"""Simulated literatures with a known truth, and what each design would have reported of them."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt, SkipValidation

from metadid_core.model import simulate_checks as checks
from metadid_core.model.correlations import correlation
from metadid_core.model.field_errors import validated_call
from metadid_core.model.simulate_checks import Correlation, Seed, Size
from metadid_core.studies.problems import DataError, Problem
from metadid_core.studies.study import DESIGNS, OBSERVED_CELLS, Design

Covariates = pd.DataFrame | Mapping[str, Sequence[float]]
Slopes = Mapping[str, float] | Sequence[float] | float

#: How the Learn screen's studies are named, so that they say what they are in every table and figure.
SIMULATED_STUDY = "Simulated study"

_OBSERVATION = ["study_id", "subject_id", "group", "time", "value"]
_TRUTH = ["true_effect", "true_trend", "true_imbalance", "true_baseline"]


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

    Returns
    -------
    DataFrame
        One row for each observation, with its study's true effect, trend, imbalance and baseline.
    """
    x, slopes = _covariates(covariates, beta_cov)
    checks.require_none(checks.covariate_problems(x, slopes, n_studies, [*_OBSERVATION, *_TRUTH, "design"]))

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
        raise DataError([Problem(cause, "Give each a value for every study.", column="covariates")]) from None
    if beta_cov is None or isinstance(beta_cov, Mapping | pd.Series):
        return x, {} if beta_cov is None else dict(beta_cov)
    if len(slopes := np.ravel(beta_cov)) != len(x.columns):
        cause = f"The slopes number {len(slopes)} and the covariates {len(x.columns)}."
        raise DataError([Problem(cause, "Give one for each, or give them by name.", column="beta_cov")])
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
    checks.require_none(checks.summary_problems(data, dict(OBSERVED_CELLS[design])))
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
    """Keep the observations that this design makes."""
    data = _without_truth(simulated, design)
    groups, times = zip(*OBSERVED_CELLS[design], strict=True)
    data = data[data["group"].isin(groups) & data["time"].isin(times)].reset_index(drop=True)
    data.insert(1, "design", design)
    return data


def _without_truth(simulated: pd.DataFrame, design: Design) -> pd.DataFrame:
    """Drop the columns of true values, and remove the imbalance from a study without a control group."""
    checks.require_none(checks.view_problems(simulated, [*_OBSERVATION, *_TRUTH]))
    data = simulated.drop(columns=_TRUTH)
    if not DESIGNS[design].has_control:  # its own baseline is then its level, and it has no imbalance
        data["value"] -= simulated["true_imbalance"]
    return data
