"""The outcome that a program or the command line asks for."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from metadid_core.model.analysis import Analysis
from metadid_core.model.settings import COLUMN_SETTINGS, Settings
from metadid_core.studies.checks import check
from metadid_core.studies.columns import OUTCOME
from metadid_core.studies.dataset import Dataset, Note
from metadid_core.studies.lists import listed
from metadid_core.studies.numbers import quote
from metadid_core.studies.problems import DataError, Problem
from metadid_core.studies.tables import rows_called
from metadid_core.work.review import MAX_OUTCOMES, TO_POOL, Review


def chosen_outcome(
    source: Dataset | Review, settings: Mapping[str, Any], how: str = 'Choose one, as in outcome="…".'
) -> tuple[Analysis, Mapping[str, Any]]:
    """Return the analysis of the outcome that `settings` names, and the settings still to be applied.

    If there is only one outcome, the setting `outcome` is just its label. If there are several and none
    matches, raises `DataError` with `how` as the remedy.
    """
    if isinstance(source, Dataset):
        if OUTCOME not in source.table.columns or _is_covariate(settings):
            return Analysis(source), settings
        source, how = Review.from_data(source), f"{how} {TO_POOL}"
    if not source.several:
        return source.work.analysis, settings
    name = str(settings.get(OUTCOME, ""))
    if (place := source.place_of(name)) is None:
        names = listed([f"“{name}”" for name in source.names], most=MAX_OUTCOMES)
        lacking = f"No outcome is called {quote(name)}. " if name else ""
        raise DataError([Problem(f"{lacking}There are {len(source.names)} outcomes: {names}.", how)])
    return source.outcomes[place].analysis, {key: value for key, value in settings.items() if key != OUTCOME}


def without_incomplete(analysis: Analysis, settings: Mapping[str, Any]) -> tuple[Analysis, Mapping[str, Any]]:
    """With the rows that have problems added to those that are left out, and a note that says so."""
    stated = analysis.with_settings(
        exclude=settings.get("exclude", analysis.settings.exclude)
    ).settings.exclude
    left_out, data = rows_called(analysis.data.table, stated), analysis.data
    problems = check(data).problems_without(left_out)
    if not (faulty := list(dict.fromkeys(problem.study for problem in problems if problem.study))):
        return analysis, settings
    count = "1 incomplete row was" if len(faulty) == 1 else f"{len(faulty):,} incomplete rows were"
    note = Note(f"{count} left out, of {len(data.table.rows):,}: {listed(faulty)}.")
    noted = Analysis(replace(data, notes=(note, *data.notes)), analysis.settings)
    return noted, {**settings, "exclude": [*left_out, *faulty]}


def _is_covariate(settings: Mapping[str, Any]) -> bool:
    """Return whether the outcome column is used as a covariate, which means that outcomes are pooled."""
    named = Settings().replace(**{name: settings[name] for name in COLUMN_SETTINGS if name in settings})
    return any(OUTCOME in columns for columns in named.chosen_columns.values())
