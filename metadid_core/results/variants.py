"""Fits with some settings changed, for comparison with the main fit."""

from collections.abc import Iterable
from typing import Any

from metadid_core.engines.posterior import FitError
from metadid_core.model.analysis import Analysis
from metadid_core.model.settings import disabled_reason
from metadid_core.results.fit import Fit, live_fit
from metadid_core.studies.problems import DataError


def variant(fit: Fit, **changes: Any) -> Fit:
    """Return the live fit with these settings changed, or `fit` itself if no change can affect the result."""
    matter = {
        name: value
        for name, value in changes.items()
        if getattr(fit.settings, name) != value and not disabled_reason(name, fit.model.studies, fit.settings)
    }
    return live_fit(fit.analysis.with_settings(**matter)) if matter else fit


def baseline_fit(fit: Fit, names: Iterable[str]) -> Fit:
    """Return the live fit with the named settings at their defaults, or `fit` itself if that fit fails."""
    try:
        return live_fit(Analysis(fit.analysis.data, fit.settings.reset(names)))
    except (DataError, FitError):
        return fit
