"""The editable table.

Its cells are text, because numeric columns silently corrupt a pasted `0,45`. It has a fixed number of
rows, with blank ones to spare, because only then do edits survive a change in the glyphs.
Edits are gathered by their place in the editor, and applied to the table as it was when that opened.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from uuid import uuid4

import pandas as pd
import streamlit as st

from metadid_core.model.analysis import Analysis
from metadid_core.studies import edits, tables
from metadid_core.studies.checks import check
from metadid_core.studies.columns import NUMERIC, STANDARD
from metadid_core.studies.dataset import Dataset
from metadid_core.studies.problems import Problem
from pages.shared import state
from pages.shared.data import changes
from pages.shared.data.looks import GLYPH_HELP, alarm, glyph, heading

SPARE_ROWS = 200
HEIGHT = 460

_Contents = tuple[Dataset, tuple[str, ...]]


@dataclass
class _Editor:
    """`opened` is the table and its exclusions before any edit, `current` after all of them.

    `names` has the study now on each of the editor's rows.
    """

    opened: _Contents
    current: _Contents
    names: Mapping[int, str]
    typed: dict[tuple[int, str], str] = field(default_factory=dict)
    ticks: dict[int, bool] = field(default_factory=dict)
    key: str = field(default_factory=lambda: f"grid_{uuid4().hex}")
    full: bool = False


def show(problems: Sequence[Problem]) -> None:
    analysis = state.analysis()
    editor: _Editor | None = state.peek("editor")
    if editor and editor.full:
        cause = f"The table takes {SPARE_ROWS} new rows at a time, so a longer paste was cut short."
        st.toast(
            f"{cause} Paste the rest below, or use Paste above.",
            icon=":material/warning:",
            duration="infinite",
        )
    if editor is None or editor.full or editor.current != _contents(analysis):
        editor = _Editor(_contents(analysis), _contents(analysis), dict(enumerate(check(analysis.data).ids)))
        state.remember("editor", editor)
    columns = editor.opened[0].table.columns
    st.data_editor(
        _frame(editor, problems),
        key=editor.key,
        on_change=_apply,
        args=(editor,),
        height=HEIGHT,
        hide_index=True,
        placeholder="",
        disabled=("glyph",),
        column_config=_configuration(columns),
        alt="The studies, one to a row",
    )


def tools() -> None:
    analysis = state.analysis()
    absent = [name for name in STANDARD if name not in analysis.data.table.columns]
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption("Type or paste straight into the table. New studies go in the blank rows at its end.")
        if count := len(analysis.settings.exclude):
            st.button("Tick all", on_click=changes.include_all, type="tertiary", icon=":material/done_all:")
            label = f"Delete the {count:,} unticked"
            st.button(label, on_click=changes.delete_left_out, type="tertiary", icon=":material/delete:")
        st.selectbox(
            "Add a column",
            absent,
            index=None,
            format_func=heading,
            accept_new_options=True,
            placeholder="Add a column",
            label_visibility="collapsed",
            width=230,
            **changes.bind("new column", None, changes.add_column),
        )


def _contents(analysis: Analysis) -> _Contents:
    return analysis.data, analysis.settings.exclude


def _frame(editor: _Editor, problems: Sequence[Problem]) -> pd.DataFrame:
    data, excluded = editor.opened[0], set(editor.current[1])
    glyphs = {study.id: glyph(study.design) for study in check(editor.current[0]).studies}
    glyphs |= {problem.study: alarm() for problem in problems if problem.study}
    cells = {name: [*column, *[""] * SPARE_ROWS] for name, column in tables.for_display(data.table).items()}
    for (row, column), text in editor.typed.items():
        cells[column][row] = text
    names = [editor.names.get(row) for row in range(len(data.table.rows) + SPARE_ROWS)]
    return pd.DataFrame(
        {
            "use": pd.array([name not in excluded if name else None for name in names], dtype="boolean"),
            "glyph": [glyphs.get(name or "", "") for name in names],
            # The user's headings are only ever labels, since some would mean something to the editor.
            **{str(at): column for at, column in enumerate(cells.values())},
        }
    )


def _configuration(columns: Sequence[str]) -> dict[Any, Any]:
    kinds = st.column_config
    fixed = {
        "use": kinds.CheckboxColumn("Use", width=62, pinned=True, help="Untick to leave a study out."),
        "glyph": kinds.ImageColumn("2×2", width=48, pinned=True, help=GLYPH_HELP),
    }
    return fixed | {
        str(at): kinds.TextColumn(
            heading(name),
            width=160 if name == "study_id" else max(96, 36 + 7 * len(heading(name)[:30])),
            pinned=name == "study_id",
            help=f"`{name}` in a file" if name in STANDARD else None,
            alignment="right" if name in NUMERIC else None,
        )
        for at, name in enumerate(columns)
    }


def _apply(editor: _Editor) -> None:
    data, excluded = editor.opened
    for row, cells in state.peek(editor.key)["edited_rows"].items():
        for at, value in cells.items():
            if at == "use":
                editor.ticks[int(row)] = bool(value)
            else:
                editor.typed[int(row), data.table.columns[int(at)]] = value or ""
    edited = edits.edit(data, editor.typed)

    included = dict.fromkeys(edited.follow(data, excluded), False)
    included |= {edited.names[row]: tick for row, tick in editor.ticks.items() if row in edited.names}
    exclude = [name for name, tick in included.items() if not tick]
    new = state.analysis().with_data(edited.data).with_settings(exclude=exclude)
    state.replace(new, "the last edit")
    editor.current, editor.names = _contents(new), edited.names
    editor.full = len(data.table.rows) + SPARE_ROWS - 1 in edited.names
