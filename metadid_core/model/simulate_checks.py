"""What the simulator and its views refuse."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from numbers import Real

import numpy as np
import pandas as pd

from metadid_core.studies.problems import DataError, Problem


def require_none(problems: Iterable[Problem]) -> None:
    if found := list(problems):
        raise DataError(found)


def argument_problems(arguments: Mapping[str, object]) -> Iterator[Problem]:
    """Of the arguments that are numbers, by name."""
    for name, value in arguments.items():
        if need := _unmet_need(name, value):
            yield Problem(f"It must be {need}, not {value!r}.", "Correct it.", column=name)


def _unmet_need(name: str, value: object) -> str | None:
    if name in ("n_control", "n_treatment"):
        ends = [_number(end) for end in np.ravel(np.array(value, dtype=object))]
        sound = len(ends) in (1, 2) and all(end % 1 == 0 for end in ends) and 2 <= ends[0] <= ends[-1]
        return None if sound else "a whole number of at least 2, or a pair of them (smallest, largest)"
    x = _number(value)
    if name in ("n_studies", "seed"):
        least = int(name == "n_studies")
        sound, need = x % 1 == 0 and x >= least, f"a whole number of at least {least}"
    elif name.startswith("rho"):
        sound, need = abs(x) <= 1, "between −1 and 1"
    elif name in ("within_sd", "effect_df"):
        sound, need = x > 0, "a positive number"
    elif name.startswith("sigma") or name == "baseline_sd":
        sound, need = x >= 0, "zero or a positive number"
    else:
        sound, need = not np.isnan(x), "a finite number"
    return None if sound else need


def _number(value: object) -> float:
    """NaN, which fails every comparison, for all but a finite number."""
    return float(value) if isinstance(value, Real) and np.isfinite(float(value)) else np.nan


def covariate_problems(
    x: pd.DataFrame, slopes: Mapping[str, float], n_studies: int, taken: Collection[str]
) -> Iterator[Problem]:
    if len(x.columns) and len(x) != n_studies:
        cause = f"There are {len(x)} rows for {n_studies} studies."
        yield Problem(cause, "Give one row a study.", column="covariates")
    for name in x.columns.intersection(list(taken)):
        yield Problem(f"The simulated table has its own “{name}”.", "Rename it.", column="covariates")
    for name, slope in slopes.items():
        if name not in x:
            yield Problem(f"There is no covariate “{name}”.", "Add it to covariates.", column="beta_cov")
        elif np.isnan([_number(value) for value in (slope, *x[name].tolist())]).any():
            cause = f"The slope of “{name}” and all its values must be finite numbers."
            yield Problem(cause, "Fill any gaps, and code categories as 0 and 1.", column="beta_cov")


def view_problems(simulated: pd.DataFrame, columns: Collection[str]) -> Iterator[Problem]:
    if not isinstance(simulated, pd.DataFrame) or simulated.empty or not set(columns) <= set(simulated):
        yield Problem("This is not a table from simulate_meta_did.", "Give its result, or some of its rows.")
        return
    repeated = simulated.duplicated(["study_id", "subject_id", "group", "time"])
    for study in simulated.loc[repeated, "study_id"].unique():
        remedy = "Rename the studies of one simulation before joining it to another."
        yield Problem("Two simulated studies have this name.", remedy, study, "study_id")


def summary_problems(people: pd.DataFrame, groups: Collection[str]) -> Iterator[Problem]:
    """Studies that were cut down so far that an arm's SDs or correlation cannot be worked out."""
    paired = people.duplicated(["study_id", "subject_id", "group"], keep=False)
    arms = paired.groupby([people["study_id"], people["group"]], observed=True).agg(["all", "size"])
    sound = set(arms.index[arms["all"] & (arms["size"] >= 4)])
    for study in people["study_id"].unique():
        if any((study, group) not in sound for group in groups):
            cause = "A summary needs at least two people an arm, each with both values."
            yield Problem(cause, "Keep or drop whole people, or use an as_individual view.", study)
