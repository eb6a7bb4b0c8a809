"""The editable table.

Its cells are text, because numeric columns silently corrupt a pasted `0,45`. It has a fixed number of rows,
including spare blank ones, because Streamlit otherwise drops edits when the design icons change. Edits are
collected by position, and applied to the table as it was when the editor opened.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from threading import Lock
from typing import Any, Self
from uuid import uuid4

import pandas as pd
import streamlit as st

from metadid_core.review import edits
from metadid_core.studies import (
    CELL_COUNTS,
    MEASURES,
    NUMERIC,
    ROW_LABELS,
    STANDARD,
    Dataset,
    Problem,
    Table,
    check,
    columns,
    tables,
)
from pages.data import actions
from pages.data.formatting import GLYPH_HELP, alarm, glyph, heading, short_headings, shown_cells
from pages.shared import state
from pages.shared.persistence import autosave
from pages.shared.persistence.workspace import Workspace

SPARE_ROWS = 200
HEIGHT = 460
_KNOWN = (*ROW_LABELS, *STANDARD)
_WIDTHS = {"study_id": 130, "design": 170}
_SCRIPT = Path(__file__).with_suffix(".js").read_text("utf-8")


@dataclass(frozen=True)
class GridOrder:
    """The order on screen: a study's rows are adjacent, and its arm, measure and follow-up follow its name."""

    rows: tuple[int, ...]
    columns: tuple[str, ...]

    @classmethod
    def of(cls, table: Table, spare: int, added: Collection[str] = ()) -> Self:
        """Lay out a table, with `spare` blank rows at the end.

        The design comes last, which leaves room for both groups' numbers, since each row's icon shows it too.
        Columns for the n at each time are hidden while they are empty, unless the user has `added` them.
        In a table of events, that applies to the columns of means instead.
        """
        studies = defaultdict(list)
        for row, place in enumerate(tables.row_identities(table)):
            studies[place.part_of or place.id].append(row)
        filled = (row for rows in studies.values() for row in rows)
        first = [name for name in ("study_id", *ROW_LABELS) if name in table.columns]
        of_events = not set(table.columns).isdisjoint(columns.EVENTS)
        optional = (*MEASURES, "rho") if of_events else CELL_COUNTS
        hidden = {name for name in optional if name not in added and not any(tables.column(table, name))}
        ordered = dict.fromkeys([*first, *sorted(table.columns, key=lambda name: name == "design")])
        shown = tuple(name for name in ordered if name not in hidden)
        return cls((*filled, *range(len(table.rows), len(table.rows) + spare)), shown)


@dataclass
class _Editor:
    """`opened` is the table before any edit, `current` after all of them.

    Rows are numbered as in `opened`, whatever their place on the screen. `names` has each one's id now.
    """

    opened: Dataset
    current: Dataset
    names: Mapping[int, str]
    typed: dict[tuple[int, str], str] = field(default_factory=dict)
    followed: edits.Changes = field(default_factory=dict)  # copies of typed cells in other rows
    ticks: dict[int, bool] = field(default_factory=dict)
    place: str = field(default_factory=lambda: state.workspace().place)
    key: str = field(default_factory=lambda: f"grid_{uuid4().hex}")
    lock: Lock = field(default_factory=Lock)

    @cached_property
    def layout(self) -> GridOrder:
        """The order of the rows and columns, which is fixed while this editor is open."""
        return GridOrder.of(self.opened.table, SPARE_ROWS, state.get("added columns") or ())

    @property
    def full(self) -> bool:
        """Whether the last spare row has been filled."""
        return len(self.opened.table.rows) + SPARE_ROWS - 1 in self.names

    def news(self, report: Mapping[int, Mapping[str, Any]]) -> tuple[edits.Changes, dict[int, bool]]:
        """Return the new cells and ticks in Streamlit's report, which lists every edit since the editor opened."""
        rows, columns = self.layout.rows, self.layout.columns
        cells = {
            (rows[int(row)], at): value for row, values in report.items() for at, value in values.items()
        }
        typed = {(row, columns[int(at)]): value or "" for (row, at), value in cells.items() if at != "use"}
        ticks = {row: bool(value) for (row, at), value in cells.items() if at == "use"}
        return dict(typed.items() - self.typed.items()), dict(ticks.items() - self.ticks.items())

    def shows(self, workspace: Workspace) -> bool:
        """Return whether the editor still matches the analysis. If so it is kept, so no pending edit is lost."""
        with self.lock:
            excluded = set(workspace.work.settings.exclude)
            ticked = ((self.names[row], tick) for row, tick in self.ticks.items() if row in self.names)
            same_ticks = all(tick == (name not in excluded) for name, tick in ticked)
            same_data = self.current == workspace.work.analysis.data
            return self.place == workspace.place and same_data and same_ticks


def show(problems: Sequence[Problem]) -> None:
    """Show the table, marking the rows that have `problems`."""
    analysis = state.analysis()
    editor: _Editor | None = state.get("editor")
    if editor and editor.full:
        cause = f"The table accepts {SPARE_ROWS} new rows at a time, so a longer paste was cut short."
        remedy = "Paste the remaining rows at the end of the table, or use the Paste button above it."
        st.toast(f"{cause} {remedy}", icon=":material/warning:", duration="infinite")
    if editor is None or editor.full or not editor.shows(state.workspace()):
        editor = _Editor(analysis.data, analysis.data, dict(enumerate(check(analysis.data).ids)))
        state.set("editor", editor)
    with st.container(key="grid_script"):
        st.components.v2.component("grid", js=_SCRIPT)(key="grid-script")
    st.container(key="grid").data_editor(
        _frame(editor, problems),
        key=editor.key,
        on_change=_apply,
        args=(editor,),
        height=HEIGHT,
        hide_index=True,
        placeholder="",
        disabled=("glyph",),
        column_config=_configuration(editor.layout.columns),
        alt="The studies, with a row for each arm, measure and follow-up",
    )


def tools() -> None:
    """Show the controls below the table, which add a column and tick or delete all the unticked rows."""
    analysis = state.analysis()
    shown = state.get("editor").layout.columns
    absent = [name for name in _KNOWN if name not in shown]
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption("Scroll right for more columns. Type or paste here, and scroll down to add new studies.")
        if count := len(analysis.settings.exclude):
            st.button("Tick all", on_click=actions.include_all, type="tertiary", icon=":material/done_all:")
            label = f"Delete the {count:,} unticked"
            st.button(label, on_click=actions.delete_left_out, type="tertiary", icon=":material/delete:")
        st.selectbox(
            "Add a column",
            absent,
            index=None,
            format_func=heading,
            accept_new_options=True,
            placeholder="Add a column",
            label_visibility="collapsed",
            width=230,
            **state.bind("new column", None, actions.add_column),
        )


def _frame(editor: _Editor, problems: Sequence[Problem]) -> pd.DataFrame:
    """Return the data frame that the editor shows."""
    data, excluded = editor.opened, set(state.analysis().settings.exclude)
    names = [editor.names.get(row) for row in editor.layout.rows]
    sound = {study.id: study for study in check(editor.current).studies}
    glyphs = {
        study.id: glyph(study.design, further=above is not None and above.name == study.name)
        for above, study in pairwise([None, *(sound.get(name or "") for name in names)])
        if study
    }
    glyphs |= {problem.study: alarm() for problem in problems if problem.study}
    cells = {name: [*column, *[""] * SPARE_ROWS] for name, column in shown_cells(data.table).items()}
    for (row, column), text in {**editor.followed, **editor.typed}.items():
        cells[column][row] = text
    ticks = pd.array([name not in excluded if name else None for name in names], dtype="boolean")
    rows, columns = editor.layout.rows, editor.layout.columns
    # Columns are keyed by position, because the editor gives some names a special meaning.
    texts = {str(at): [cells[name][row] for row in rows] for at, name in enumerate(columns)}
    return pd.DataFrame({"use": ticks, "glyph": [glyphs.get(name or "", "") for name in names], **texts})


def _configuration(columns: Sequence[str]) -> dict[Any, Any]:
    """Return each column's heading, width and type."""
    kinds = st.column_config
    fixed = {
        "use": kinds.CheckboxColumn("Use", width=62, pinned=True, help="Untick to leave a row out."),
        "glyph": kinds.ImageColumn("2×2", width=48, pinned=True, help=GLYPH_HELP),
    }
    # On a phone, the pinned columns must leave room for the numbers.
    phone = autosave.on_a_phone()
    pinned, widths = ("study_id", *ROW_LABELS * (not phone)), _WIDTHS | ({"study_id": 100} if phone else {})
    return fixed | {
        str(at): kinds.TextColumn(
            title,
            width=widths.get(name, max(90 if title == heading(name) else 72, 42 + 6 * len(title[:30]))),
            pinned=name in pinned,
            alignment="right" if name in NUMERIC else None,
        )
        for at, (name, title) in enumerate(zip(columns, short_headings(columns), strict=True))
    }


def apply_waiting_edits() -> None:
    """Apply any edits that arrived in the same run as a change of outcome, whose callback may be called first."""
    if (editor := state.get("editor")) and state.get(editor.key):
        _apply(editor)


def _apply(editor: _Editor) -> None:
    """Apply the editor's new edits and ticks to the analysis, as one undoable step."""
    # The run for the next edit can start before this one has ended, and stops it at its next use of the session.
    with editor.lock:
        workspace, report = state.workspace(), state.get(editor.key)["edited_rows"]
        if editor.place != workspace.place:  # another outcome has come into view
            return
        typed, ticked = editor.news(report)
        editor.typed |= typed
        editor.ticks |= ticked
        work, before, followed = workspace.work, editor.names, editor.followed
        if typed:
            edited = edits.edit_with_copies(editor.opened, editor.typed)
            editor.current, editor.names, editor.followed = edited.data, edited.names, edited.followed
            work = work.with_data(edited.data, edited.moved(before))
        ticks = {editor.names[row]: tick for row, tick in ticked.items() if row in editor.names}
        exclude = [name for name in (*work.settings.exclude, *ticks) if not ticks.get(name)]
        action = actions.edit_action(typed, before) if typed else _tick_action(ticks)
        workspace.change(work.with_settings(exclude=exclude), action)
        if typed:
            actions.say_what_followed(edited, dict(edited.followed.items() - followed.items()))


def _tick_action(ticks: Mapping[str, bool]) -> str:
    """Describe a change of ticks for the Undo button."""
    if len(ticks) != 1:
        return "changing which studies are included"
    ((name, tick),) = ticks.items()
    return f"{'including' if tick else 'leaving out'} {name}"
