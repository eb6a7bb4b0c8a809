"""The import wizard's frame: its steps, its buttons and the live preview."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

import pandas as pd
import streamlit as st

from metadid_core.studies import tables
from metadid_core.studies.checks import check
from metadid_core.studies.dataset import Dataset
from metadid_core.studies.problems import DataError
from metadid_core.studies.wizard.steps import STEPS, Import, Step
from pages.shared import state
from pages.shared.data import changes, looks, questions
from pages.shared.text import plain

PREVIEW_ROWS = 300
_ASK: dict[Step, Callable[[Import], None]] = {
    "Sheet": questions.sheet,
    "Layout": questions.layout,
    "Filter": questions.rows,
    "Columns": questions.columns,
    "Repeats": questions.repeats,
    "Review": questions.review,
}


@dataclass
class _Progress:
    name: str
    add: bool
    step: Step

    def go(self, step: Step) -> None:
        self.step = step


def read(content: bytes | str, name: str, *, add: bool) -> None:
    with st.spinner("Reading…"):
        work = Import.of(content)
    try:
        if work.problems and len(work.sheets) < 2:
            raise DataError(work.problems)
        if work.ready and not work.sheet.rivalled:
            finish(work.ready, add=add)
        else:
            _begin(work, name, add=add)
    except DataError as error:
        looks.refusal(error.problems)
        st.caption("Nothing was changed.")
    else:
        st.rerun()


def _begin(work: Import, name: str, *, add: bool) -> None:
    questions.keep(work)
    state.remember("wizard", _Progress(name, add, next(work.questions())))


def is_open() -> bool:
    return state.peek("wizard") is not None


def finish(data: Dataset, *, add: bool, leave_out: Collection[str] = ()) -> None:
    changes.bring_in(data, "the import", add=add, leave_out=leave_out)
    _close()
    state.forget("source")
    state.remember("pastes", state.recall("pastes", int) + 1)  # A new key empties the paste box.


def show() -> None:
    progress: _Progress = state.peek("wizard")
    work = questions.current()
    with st.container(horizontal=True, vertical_alignment="center"):
        st.subheader(f"Importing {plain(progress.name)}", anchor=False, width="stretch")
        st.button("Cancel", on_click=_close, type="tertiary", icon=":material/close:")
    with st.container(horizontal=True, vertical_alignment="center"):
        st.segmented_control(
            "Step",
            STEPS,
            format_func=lambda step: f"{STEPS.index(step) + 1}\\. {step}",
            required=True,
            disabled=bool(work.problems),
            label_visibility="collapsed",
            **state.bind("wizard step", progress.step, progress.go),
        )
        st.space("stretch")
        pressed = _buttons(work, progress)
    if pressed:
        _import(work, progress)
    with st.container(border=True):
        _ASK[progress.step](work)
    if not work.problems:
        _preview(work, progress.step)


def _buttons(work: Import, progress: _Progress) -> bool:
    """Back and Next pass over the steps that have nothing to ask. True once Import is pressed."""
    at, worthwhile = STEPS.index(progress.step), list(work.questions())
    earlier = [step for step in worthwhile if STEPS.index(step) < at]
    later = [step for step in worthwhile if STEPS.index(step) > at]
    st.button("Back", disabled=not earlier, on_click=progress.go, args=tuple(earlier[-1:]))
    if progress.step == "Sheet" and work.ready:
        return st.button("Import this sheet", type="primary")
    if later:
        st.button(
            "Next", type="primary", disabled=bool(work.problems), on_click=progress.go, args=(later[0],)
        )
        return False
    return st.button("Import", type="primary", disabled=bool(work.draft.obstacles))


def _import(work: Import, progress: _Progress) -> None:
    try:
        if progress.step == "Sheet" and work.ready:
            finish(work.ready, add=progress.add)
        else:
            faulty = [problem.study for problem in check(work.draft.data).problems if problem.study]
            finish(work.draft.data, add=progress.add, leave_out=faulty)
    except DataError as error:
        looks.refusal(error.problems)
    else:
        st.rerun()


def _close() -> None:
    state.forget("wizard")
    questions.keep(None)


def _preview(work: Import, step: Step) -> None:
    if step not in ("Sheet", "Filter"):
        for obstacle in work.draft.obstacles[:10]:
            st.warning(plain(str(obstacle)), icon=":material/help:")
    if step in ("Sheet", "Layout", "Filter") or work.draft.obstacles:
        st.markdown(f"**The sheet:** {len(work.rows):,} of {len(work.sheet.cells):,} rows")
        _table(work.rows.head(PREVIEW_ROWS), {name: name for name in work.rows.columns})
        return
    checked = check(work.draft.data)
    st.markdown(f"**Complete studies:** {len(checked.studies):,} of {len(checked.ids):,}")
    looks.design_counts(checked.studies)
    cells = pd.DataFrame(tables.for_display(work.draft.data.table)).head(PREVIEW_ROWS)
    cells.index += 1
    _table(cells, {name: looks.heading(name) for name in cells.columns})


def _table(cells: pd.DataFrame, headings: dict[str, str]) -> None:
    labels = {str(at): heading for at, heading in enumerate(headings.values())}
    # Under a new key the columns are measured afresh.
    with st.container(key=f"preview_{hash(tuple(headings))}"):
        st.dataframe(cells.set_axis(list(labels), axis=1), column_config=labels, height=330)
