"""What the simulator and its views refuse."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from numbers import Real
from typing import Annotated

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pydantic import BeforeValidator, Field, PlainValidator, TypeAdapter

from metadid_core.studies.problems import DataError, Problem

_ENDS = TypeAdapter(Annotated[list[Annotated[int, Field(ge=2)]], Field(min_length=1, max_length=2)])


def _size_range(size: ArrayLike) -> tuple[int, int]:
    """Read a sample size, or a pair of them, as the smallest and the largest."""
    with suppress(ValueError):
        ends = _ENDS.validate_python(np.ravel(size).tolist())
        if ends[0] <= ends[-1]:
            return ends[0], ends[-1]
    raise ValueError("It must be a whole number of at least 2, or a pair of them (smallest, largest)")


Size = Annotated[int | tuple[int, int], PlainValidator(_size_range)]
# Pydantic would read a NumPy integer as a float, which changes a large one.
Seed = Annotated[int, Field(ge=0), BeforeValidator(lambda seed: np.asarray(seed).item())]
Correlation = Annotated[float, Field(ge=-1, le=1)]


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
        yield Problem(cause, "Give one row a study.", column="covariates")
    for name in x.columns.intersection(list(taken)):
        yield Problem(f"The simulated table has its own “{name}”.", "Rename it.", column="covariates")
    for name, slope in slopes.items():
        if name not in x:
            yield Problem(f"There is no covariate “{name}”.", "Add it to covariates.", column="beta_cov")
        elif not all(
            isinstance(value, Real) and math.isfinite(value) for value in (slope, *x[name].tolist())
        ):
            cause = f"The slope of “{name}” and all its values must be finite numbers."
            yield Problem(cause, "Fill any gaps, and code categories as 0 and 1.", column="beta_cov")


def view_problems(simulated: pd.DataFrame, columns: Collection[str]) -> Iterator[Problem]:
    """Yield a problem if this is not a simulated table, or if two simulated studies have one name."""
    if not isinstance(simulated, pd.DataFrame) or simulated.empty or not set(columns) <= set(simulated):
        yield Problem("This is not a table from simulate_meta_did.", "Give its result, or some of its rows.")
        return
    repeated = simulated.duplicated(["study_id", "subject_id", "group", "time"])
    for study in simulated.loc[repeated, "study_id"].unique():
        remedy = "Rename the studies of one simulation before joining it to another."
        yield Problem("Two simulated studies have this name.", remedy, study, "study_id")


def summary_problems(people: pd.DataFrame, groups: Collection[str]) -> Iterator[Problem]:
    """Yield a problem for each study with too few complete participants to give SDs and a correlation."""
    paired = people.duplicated(["study_id", "subject_id", "group"], keep=False)
    arms = paired.groupby([people["study_id"], people["group"]], observed=True).agg(["all", "size"])
    sound = set(arms.index[arms["all"] & (arms["size"] >= 4)])
    for study in people["study_id"].unique():
        if any((study, group) not in sound for group in groups):
            cause = "A summary needs at least two people an arm, each with both values."
            yield Problem(cause, "Keep or drop whole people, or use an as_individual view.", study)
