"""The functions that a Python user calls."""

from collections.abc import Callable
from inspect import Parameter, formatannotation, getdoc, signature
from textwrap import fill, indent
from typing import Any, TypeVar

import pandas as pd
from pydantic import BaseModel

from metadid_core.importing import to_dataset
from metadid_core.model import NAIVE, Prior, Priors, Settings, validated, with_requested_settings
from metadid_core.results import Fit, fit_analysis
from metadid_core.review import chosen_outcome, with_borrowed_sds, without_incomplete
from metadid_core.studies import DataError, Problem

F = TypeVar("F", bound=Callable[..., Any])


def _takes_fields_of(fields: type[BaseModel]) -> Callable[[F], F]:
    """Show a pydantic model's fields in place of a function's `**` parameter, in its signature and its docstring.

    Each setting is thus declared only once, and `help` still lists them all.
    """

    def decorate(function: F) -> F:
        own, declared = signature(function), fields.model_fields.items()
        named = [
            parameter for parameter in own.parameters.values() if parameter.kind != Parameter.VAR_KEYWORD
        ]
        added = [Parameter(name, Parameter.KEYWORD_ONLY, default=field.default) for name, field in declared]
        entries = (
            f"{name} : {formatannotation(field.annotation)}\n"
            + indent(fill(f"{field.title}. {field.description or ''}", 100), "    ")
            for name, field in declared
        )
        function.__signature__ = own.replace(parameters=[*named, *added])  # type: ignore[attr-defined]
        function.__doc__ = (getdoc(function) or "").replace("{fields}", "\n".join(entries))
        return function

    return decorate


@_takes_fields_of(Settings)
def meta_did(
    summary_data: pd.DataFrame | None = None,
    individual_data: pd.DataFrame | None = None,
    *,
    borrow_sds: bool = False,
    leave_out_incomplete: bool = False,
    **settings: Any,
) -> Fit:
    """Pool studies of mixed designs, correcting for time trends and baseline imbalance.

    On a ratio scale, `threshold`, the extra trends and the priors are natural logarithms. For a ratio of 0.8, give
    ``threshold=abs(log(0.8))``.

    Parameters
    ----------
    summary_data : DataFrame, optional
        One row for each study, or for each of its arms, measures and follow-ups. See docs/data.md.
    individual_data : DataFrame, optional
        One row for each observation of a participant.
    borrow_sds : bool
        Whether to borrow each missing SD from similar studies, and name those rows in the notes. For a ratio of
        means, the coefficient of variation is borrowed, and a group may then have an n of 1.
    leave_out_incomplete : bool
        Whether to leave out the rows that have problems, and name them in the notes.
    {fields}

    Returns
    -------
    Fit
        The posterior, with its summaries and notes.

    Raises
    ------
    DataError
        With every problem of the data and the settings.
    FitError
        If sampling does not converge.
    StanUnavailable
        If Stan cannot be installed. ``engine="live"`` needs no Stan.
    """
    chosen = chosen_outcome(to_dataset(summary_data, individual_data), settings)
    chosen = with_borrowed_sds(*chosen) if borrow_sds else chosen
    return fit_analysis(
        with_requested_settings(*(without_incomplete(*chosen) if leave_out_incomplete else chosen))
    )


def meta_did_naive(
    summary_data: pd.DataFrame | None = None, individual_data: pd.DataFrame | None = None, **settings: Any
) -> Fit:
    """Pool studies without correcting the post-only and uncontrolled ones, as ordinary meta-analysis does.

    Parameters
    ----------
    summary_data, individual_data : DataFrame, optional
        As for `meta_did`.
    settings : optional
        Any other argument of `meta_did`, except that `time_trend` and `baseline_imbalance` are fixed at zero.

    Returns
    -------
    Fit
        The posterior, with its summaries and notes.
    """
    if clashes := [name for name, value in NAIVE.items() if settings.get(name, value) != value]:
        remedy = "Remove the setting, or use meta_did."
        raise DataError(
            Problem("The naive model fixes this at zero.", remedy, column=n, code="fixed_by_naive_model")
            for n in clashes
        )
    return meta_did(summary_data, individual_data, **settings | NAIVE)


@_takes_fields_of(Priors)
def set_priors(**priors: Prior) -> Priors:
    """Choose priors by name, in the units of the analysis's scale. The rest keep their defaults.

    Parameters
    ----------
    {fields}

    Returns
    -------
    Priors
        The value for the `priors` of `meta_did`.
    """
    return validated(Priors, priors)
