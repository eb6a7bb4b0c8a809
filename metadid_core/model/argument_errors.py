"""Checks arguments with pydantic, and reports every fault in one `DataError`."""

from collections.abc import Callable, Mapping
from functools import wraps
from inspect import signature
from typing import Any, ParamSpec, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, validate_call

from metadid_core.studies import DataError, Problem

M = TypeVar("M", bound=BaseModel)
P = ParamSpec("P")
R = TypeVar("R")

#: What to write here for each argument of R metadid that is spelt differently or does not exist.
R_ARGUMENTS = {
    "normalise_by_baseline": 'Write scale="relative" for TRUE, or scale="absolute" for FALSE.',
    "multiplicative_covariate": "Write multiplicative_covariates.",
    "prob": "Write interval.",
    "method": 'Write engine="stan", or engine="live" for a quick result.',
    "adapt_delta": "Remove it. Stan takes smaller steps by itself when it needs to.",
    "sigma": "Remove it. The SDs within studies are taken as reported.",
}


def validated(kind: type[M], values: Mapping[str, Any]) -> M:
    """Build a pydantic model from these values, or raise a `DataError` that lists their faults."""
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        raise _data_error(error) from None


def validated_call(function: Callable[P, R]) -> Callable[P, R]:
    """Check a function's arguments against its annotations. Numbers must be finite."""
    config = ConfigDict(allow_inf_nan=False, arbitrary_types_allowed=True)
    checked: Callable[..., R] = validate_call(config=config)(function)

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        """Call the function with validated arguments, and raise `DataError` if one is invalid."""
        try:
            # By name, or pydantic would report a faulty argument by its position.
            return checked(**signature(function).bind(*args, **kwargs).arguments)
        except ValidationError as error:
            raise _data_error(error) from None

    return call


def _data_error(error: ValidationError) -> DataError:
    """Turn pydantic's errors into problems, naming our spelling for an argument of R metadid."""
    return DataError(
        Problem(
            "There is no such setting."
            if e["type"] == "extra_forbidden"
            else f"{e['msg'].removeprefix('Value error, ')}.",
            R_ARGUMENTS.get(
                str(e["loc"][-1]) if e["loc"] else "", "Correct it, or remove it to use the default."
            ),
            column=".".join(map(str, e["loc"])),
            code="invalid_setting",
        )
        for e in error.errors()
    )
