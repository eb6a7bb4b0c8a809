"""Every change that the Data screen makes to the analysis. Each can be undone."""

from collections.abc import Collection, Iterable

import streamlit as st

from metadid_core.examples import is_own
from metadid_core.model.analysis import Analysis
from metadid_core.model.settings import Settings
from metadid_core.studies import edits
from metadid_core.studies.checks import check
from metadid_core.studies.dataset import Dataset
from metadid_core.studies.load import combine
from pages.shared import state


def ask_whether_to_add(key: str, *, usually: bool) -> bool:
    """True to add new studies to the table, False to start a new one. An example gives way unless kept."""
    data = state.analysis().data
    if not data.table.rows:
        return False
    return st.radio(
        "Where the studies go",
        (False, True),
        index=int(usually and is_own(data)),
        format_func=lambda add: "Add to the present table" if add else "Start a new table",
        horizontal=True,
        label_visibility="collapsed",
        key=f"add:{key}:{is_own(data)}",
    )


def bring_in(data: Dataset, action: str, *, add: bool, leave_out: Collection[str] = ()) -> None:
    """Raises DataError if the table would grow past its limit."""
    analysis = state.analysis()
    if add:
        grown = analysis.with_data(combine([analysis.data, data]))
        state.replace(grown.with_settings(exclude=[*grown.settings.exclude, *leave_out]), action)
    else:
        # The answers about the old outcome, above all which way is better, must not pass for the new one's.
        settings = Settings.model_validate({"engine": analysis.settings.engine, "exclude": leave_out})
        state.replace(Analysis(data, settings), action, kept=())


def edit(changes: edits.Changes, action: str) -> None:
    analysis = state.analysis()
    edited = edits.edit(analysis.data, changes)
    exclude = edited.follow(analysis.data, analysis.settings.exclude)
    state.replace(analysis.with_data(edited.data).with_settings(exclude=exclude), action)


def leave_out(studies: Iterable[str]) -> None:
    analysis = state.analysis()
    state.replace(analysis.with_settings(exclude=[*analysis.settings.exclude, *studies]), "leaving out")


def include_all() -> None:
    state.replace(state.analysis().with_settings(exclude=()), "including all")


def delete_left_out() -> None:
    analysis = state.analysis()
    excluded = set(analysis.settings.exclude)
    rows = [row for row, name in enumerate(check(analysis.data).ids) if name in excluded]
    edit(edits.deletion(analysis.data, rows), "deleting studies")


def add_column(name: str | None) -> None:
    if name and name.strip():
        analysis = state.analysis()
        state.replace(analysis.with_data(edits.with_column(analysis.data, name)), "adding a column")
