"""Pydantic's checks, reported as the one error that bad input raises."""

from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from metadid_core.studies.problems import DataError, Problem

M = TypeVar("M", bound=BaseModel)


def validated(kind: type[M], values: Mapping[str, Any]) -> M:
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        raise DataError(
            Problem(
                "There is no such setting."
                if e["type"] == "extra_forbidden"
                else f"{e['msg'].removeprefix('Value error, ')}.",
                "Correct it, or remove it to use the default.",
                column=".".join(map(str, e["loc"])),
            )
            for e in error.errors()
        ) from None
