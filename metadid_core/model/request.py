"""Applies a caller's settings, and distinguishes a setting that was passed from one left at its default."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from metadid_core.model.analysis import Analysis
from metadid_core.model.conversion import on_scale
from metadid_core.model.randomisation import randomisation_question
from metadid_core.model.validation import find_problems, row_problems
from metadid_core.studies.lists import listed
from metadid_core.studies.problems import DataError, Problem
from metadid_core.studies.tables import rows_called


def requested(analysis: Analysis, settings: Mapping[str, Any]) -> Analysis:
    """Apply the caller's settings. Raises a `DataError` with every problem and every question that is still open."""
    analysis = _configured(analysis, settings)
    answered = "baseline_imbalance" in settings or analysis.settings.match_r
    # A faulty row may be the very study that measures the imbalance.
    ask = not answered and not row_problems(analysis)
    if ask and (question := randomisation_question(analysis.studies, analysis.settings)):
        # Of the other problems, those that stand whatever the answer.
        problems = [question, *find_problems(analysis.with_settings(baseline_imbalance="fixed_zero"))]
    else:
        problems = find_problems(analysis)
    if problems:
        raise DataError(_with_code(problems))
    return analysis


def _configured(analysis: Analysis, settings: Mapping[str, Any]) -> Analysis:
    """Apply the settings. If one is not valid, the error also lists the problems of the rows."""
    if "exclude" in settings:
        typed = analysis.with_settings(exclude=settings["exclude"]).settings.exclude
        analysis = analysis.with_settings(exclude=rows_called(analysis.data.table, typed))
    try:
        if settings.get("scale", analysis.settings.scale) != analysis.settings.scale:
            analysis = _rescaled(analysis, settings)
        return analysis.with_settings(**{**settings, "exclude": analysis.settings.exclude})
    except DataError as error:
        raise DataError([*row_problems(analysis), *error.problems]) from None


def _rescaled(analysis: Analysis, settings: Mapping[str, Any]) -> Analysis:
    """Convert a saved analysis's priors, threshold and extra trend to the scale that the caller asks for."""
    moved, stated = on_scale(analysis, settings["scale"])
    if lost := sorted({each.setting for each in stated if each.converted is None} - settings.keys()):
        cause = f"These studies give no way to convert the saved {listed(lost)} to another scale."
        raise DataError([Problem(cause, "Give new values together with the scale.")])
    return moved


def _with_code(problems: Sequence[Problem]) -> list[Problem]:
    """Add to each remedy the settings that apply it, since a caller has no buttons to click."""

    def spelled(problem: Problem) -> Problem:
        ways = (
            f"{fix.label}: {', '.join(f'{name}={value!r}' for name, value in fix.settings)}."
            for fix in problem.fixes
        )
        return replace(problem, remedy=" ".join([problem.remedy, *ways]))

    return list(map(spelled, problems))
