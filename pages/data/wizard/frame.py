"""The import wizard's frame: what was understood, the steps that can change it, and the live preview."""

from collections.abc import Callable
from pathlib import PurePath

import pandas as pd
import streamlit as st

from metadid_core.studies.problems import DataError
from pages.data import changes, looks
from pages.data.wizard import again, open_import, questions
from pages.data.wizard.open_import import Progress
from pages.data.wizard.steps import STEPS, Import, Step
from pages.data.wizard.understood import examples, sentence, tally
from pages.shared import state
from pages.shared.text import plain

PREVIEW_ROWS = 300
_ASK: dict[Step, Callable[[Import], None]] = {
    "Sheet": questions.sheet,
    "Layout": questions.layout,
    "Filter": questions.rows,
    "Columns": questions.columns,
}


def read(content: bytes | str, name: str, *, add: bool) -> None:
    with st.spinner("Reading…"):
        work = Import.of(content)
        hopeless = work.problems and len(work.sheets) < 2 and not work.has_encoding
    if hopeless:
        looks.refusal(work.problems)
        st.caption("Nothing was changed.")
    else:
        open_import.begin(work, name, add=add)
        st.rerun()


def show(progress: Progress) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.subheader(f"Importing {plain(progress.name)}", anchor=False, width="stretch")
        st.button("Cancel", on_click=open_import.close, type="tertiary", icon=":material/close:")
    has_file = open_import.has_file()
    with st.container():
        if open_import.is_again(progress):
            again.offer_another_file(progress, needed=not has_file)
        elif not has_file:
            _ask_again(progress)
    if not has_file:
        return
    work = open_import.current()
    with st.container():
        if progress.step:
            _steps(work, progress, progress.step)
    with st.container(border=True):
        if progress.step in _ASK:
            _ASK[progress.step](work)
        else:
            _confirmation(work, progress)
    if work.problems:
        looks.refusal(work.problems)
    else:
        _preview(work, progress.step)


def _ask_again(progress: Progress) -> None:
    st.info("Your answers are kept, but this was too large for the browser to keep with them.")
    if progress.pasted:
        content = st.text_area("Paste the same cells again").encode()
    else:
        content = file.getvalue() if (file := st.file_uploader("Choose the same file again")) else b""
    if content and open_import.resume(content):
        st.rerun()
    elif content:
        st.error("That is not what the answers were about. Cancel, to import it afresh.")


def _steps(work: Import, progress: Progress, step: Step) -> None:
    """Back and Next pass over the steps that have nothing to ask."""
    at, worthwhile = STEPS.index(step), list(work.steps())
    earlier = [other for other in worthwhile if STEPS.index(other) < at]
    later = [other for other in worthwhile if STEPS.index(other) > at]
    with st.container(horizontal=True, vertical_alignment="center"):
        st.segmented_control(
            "Step",
            STEPS,
            format_func=lambda step: f"{STEPS.index(step) + 1}\\. {step}",
            required=True,
            wrap=True,
            disabled=bool(work.problems),
            label_visibility="collapsed",
            **state.bind("wizard step", step, open_import.go),
        )
        st.space("stretch")
        st.button("Back", disabled=not earlier, on_click=open_import.go, args=tuple(earlier[-1:]))
        if later:
            st.button(
                "Next",
                type="primary",
                disabled=bool(work.problems),
                on_click=open_import.go,
                args=(later[0],),
            )


def _confirmation(work: Import, progress: Progress) -> None:
    """The questions, then what was understood, and only then Import."""
    with st.container():
        questions.source(work)
    with st.container(key="import_questions"):
        questions.unsettled(work)
    with st.container(key="understood", gap="xsmall"):
        _understood(work)
    with st.container():
        if work.ready and open_import.is_again(progress):
            again.consequences(work, progress)
        outcome = _own_outcome(work, progress)
    with st.container(horizontal=True):
        pressed = st.button("Import", type="primary", disabled=not work.ready)
        if progress.step is None and not work.problems:
            st.button("Change how it is read", on_click=open_import.go, args=(next(work.steps()),))
    if progress.add and not open_import.is_again(progress) and state.analysis().data.table.rows:
        st.caption(plain(f"The studies will be added to “{state.desk().title}”."))
    if pressed:
        _import(work, progress, outcome)
    if work.ready:
        questions.review(work)


def _own_outcome(work: Import, progress: Progress) -> str:
    """The name of the new outcome, if rows of studies that are already there are to make one."""
    adding = work.ready and progress.add and not open_import.is_again(progress)
    if not (adding and (overlap := state.review().overlap(work.draft.data))):
        return ""
    name = work.sheet.name if len(work.sheets) > 1 else None
    name = name or ("New outcome" if progress.pasted else PurePath(progress.name).stem)
    apart = st.radio(
        "Some of these studies are already in the table. What are these rows?",
        (True, False),
        format_func=lambda own: (
            f"An outcome of their own, “{plain(name)}”" if own else "More rows of this outcome"
        ),
        **state.drafted(f"import:apart:{overlap}", overlap == "rows"),
    )
    return name if apart else ""


def _understood(work: Import) -> None:
    if count := len(work.interview.unanswered):
        st.markdown(
            f":material/help: **Answer {'the question' if count == 1 else f'the {count:,} open questions'} to go on.**"
        )
    elif work.ready:
        shown = examples(work.draft.studies)
        st.markdown(
            "**Is this what your sheet says?**" if shown else "**No study is complete as it was read.**"
        )
        for study in shown:
            st.markdown(f"![]({looks.glyph(study.design)}) &nbsp;{plain(sentence(study))}")


def _import(work: Import, progress: Progress, outcome: str) -> None:
    try:
        if open_import.is_again(progress):
            state.revise(again.result(work, progress).review, "importing again")
        else:
            changes.bring_in(
                work.draft.data,
                "the import",
                add=progress.add,
                leave_out=work.draft.unticked,
                title="" if progress.pasted else progress.name,
                source=open_import.as_source(progress),
                outcome=outcome,
            )
    except DataError as error:
        looks.refusal(error.problems)
        return
    open_import.close()
    state.discard_drafts("source")
    state.discard_drafts("paste")
    st.rerun()


def _preview(work: Import, step: Step | None) -> None:
    if step not in ("Sheet", "Filter"):
        for obstacle in work.draft.obstacles[:10]:
            st.warning(looks.in_words(obstacle), icon=":material/help:")
    if step == "Columns" and work.interview.unanswered:
        st.info("The studies will show once the questions under Review are answered.", icon=":material/help:")
    if step in ("Sheet", "Layout", "Filter") or not work.ready:
        st.markdown(f"**The sheet:** {len(work.rows):,} of {len(work.sheet.cells):,} rows")
        _table(work.rows.head(PREVIEW_ROWS), {name: name for name in work.rows.columns})
        return
    st.markdown(tally(work.draft))
    looks.design_counts(work.draft.studies)
    cells = pd.DataFrame(looks.shown_cells(work.draft.data.table)).head(PREVIEW_ROWS)
    cells.index += 1
    _table(cells, {name: looks.heading(name) for name in cells.columns})


def _table(cells: pd.DataFrame, headings: dict[str, str]) -> None:
    labels = {str(at): heading for at, heading in enumerate(headings.values())}
    # Under a new key the columns are measured afresh.
    with st.container(key=f"preview_{hash(tuple(headings))}"):
        st.dataframe(
            cells.set_axis(list(labels), axis=1),
            column_config=labels,
            height=330 if len(cells) > 8 else "content",
        )
