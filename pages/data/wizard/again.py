"""What the wizard adds when an import is run again: another file, and what becomes of the user's edits."""

import streamlit as st

from metadid_core.reading import files
from metadid_core.studies import limits
from metadid_core.studies.problems import DataError
from pages.data import looks
from pages.data.wizard import open_import
from pages.data.wizard.open_import import Progress
from pages.data.wizard.reimport import Reimported, reimported
from pages.data.wizard.steps import Import
from pages.shared import state


def offer_another_file(progress: Progress, *, needed: bool) -> None:
    if needed:
        st.info("Your answers are kept, but the file is not, since it is large or holds people's own values.")
    with st.expander("Use a corrected file", expanded=needed, icon=":material/upload_file:"):
        # Under a new key, the box is empty again once its file has been taken.
        turn = state.peek("corrections") or 0
        file = st.file_uploader(
            "It is read with the same answers.",
            type=files.SUFFIXES,
            max_upload_size=limits.MAX_FILE_BYTES // 1_000_000,
            key=f"corrected:{turn}",
        )
        text = progress.pasted and st.text_area("Or paste the cells", key=f"corrected cells:{turn}")
    if content := file.getvalue() if file else text:
        work = Import.corrected(content, progress.answers)
        if work.problems and len(work.sheets) < 2:
            looks.refusal(work.problems)
            return
        if progress.answers.plan and not work.answers.plan:
            st.toast(
                "This file lacks columns that you had chosen, so all were guessed afresh.",
                duration="infinite",
            )
        state.remember("corrections", turn + 1)
        open_import.begin(work, file.name if file else progress.name, add=True, of=progress.of)
        st.rerun()


def result(work: Import, progress: Progress) -> Reimported:
    """Raises `DataError` past a limit."""
    return reimported(state.review(), open_import.as_source(progress), work.draft.data, work.draft.unticked)


def consequences(work: Import, progress: Progress) -> None:
    try:
        lost = result(work, progress).lost
    except DataError as error:
        looks.refusal(error.problems)
        return
    if lost:
        st.markdown(
            ":orange[:material/edit_off: **These changes of yours no longer apply.**] The rest are kept."
        )
        looks.bullets(lost)
    else:
        st.markdown(
            ":material/check: This replaces the earlier import. Your edits, ticks and settings are kept."
        )
