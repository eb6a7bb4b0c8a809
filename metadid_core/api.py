"""The functions that a Python user calls."""

from typing import Any

import pandas as pd

from metadid_core.importing.load import to_dataset
from metadid_core.model.argument_errors import validated
from metadid_core.model.distributions import Prior
from metadid_core.model.priors import Priors
from metadid_core.model.settings import NAIVE
from metadid_core.model.validation import with_requested_settings
from metadid_core.results.fit import Fit, fit
from metadid_core.review.review import chosen_outcome, without_incomplete
from metadid_core.studies.problems import DataError, Problem


def meta_did(
    summary_data: pd.DataFrame | None = None,
    individual_data: pd.DataFrame | None = None,
    *,
    leave_out_incomplete: bool = False,
    **settings: Any,
) -> Fit:
    """Pool studies of mixed designs. `settings` are the fields of `metadid_core.model.settings.Settings`.

    Where the column `outcome` names several, the setting `outcome` chooses one. With
    `leave_out_incomplete`, rows that have problems are left out and named in the notes.
    Raises `DataError` with every problem in the input, `FitError` if sampling does not converge, and
    `StanUnavailable` if Stan cannot be installed; `engine="live"` needs no Stan.
    """
    chosen = chosen_outcome(to_dataset(summary_data, individual_data), settings)
    return fit(with_requested_settings(*(without_incomplete(*chosen) if leave_out_incomplete else chosen)))


def meta_did_naive(
    summary_data: pd.DataFrame | None = None, individual_data: pd.DataFrame | None = None, **settings: Any
) -> Fit:
    """Like `meta_did`, but takes post-only and uncontrolled studies at face value."""
    if clashes := [name for name, value in NAIVE.items() if settings.get(name, value) != value]:
        remedy = "Remove the setting, or use meta_did."
        raise DataError(Problem("The naive model fixes this at zero.", remedy, column=n) for n in clashes)
    return meta_did(summary_data, individual_data, **settings | NAIVE)


def set_priors(**priors: Prior) -> Priors:
    """Priors by name, taken literally in the scale's units. The rest keep their defaults."""
    return validated(Priors, priors)
