"""The ways in: a file, pasted cells, the form, an example or an empty table."""

import streamlit as st

from metadid_core.reading import files
from metadid_core.review.outcome import OutcomeAnalysis
from metadid_core.review.review import Review
from metadid_core.studies import limits
from metadid_core.studies.columns import USUAL
from metadid_core.studies.dataset import Dataset, Table
from pages.data import actions, form
from pages.data.importer import page, session
from pages.data.template import template
from pages.shared import state
from pages.shared.examples import EXAMPLES, Example
from pages.shared.text import plain

UPLOAD, CHOOSE_EXAMPLE = ":material/upload_file: Upload a file", ":material/library_books: Examples"
_WORKBOOK = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


def show() -> None:
    panels = {
        UPLOAD: _upload,
        ":material/content_paste: Paste": _paste,
        ":material/edit_note: Type a study": form.show,
        CHOOSE_EXAMPLE: _examples,
    }
    with st.container(horizontal=True, vertical_alignment="center"):
        chosen = st.segmented_control(
            "Bring in studies",
            list(panels),
            label_visibility="collapsed",
            wrap=True,
            **state.drafted("source", None),
        )
        st.button("Empty table", icon=":material/table:", type="tertiary", on_click=_empty)
        template_button()
        _imported_files()
    with st.container():
        if chosen:
            with st.container(border=True):
                panels[chosen]()


def _imported_files() -> None:
    if not (sources := state.review().sources):
        return
    with st.popover(f"Imported files ({len(sources)})", icon=":material/replay:", type="tertiary"):
        st.caption(
            "Reopen one to change how it is read, or to give a corrected file. The others stay as they are."
        )
        for source in sources:
            st.button(
                f"Reopen {plain(source.name)}",
                key=f"reopen:{source.name}",
                on_click=session.reopen,
                args=(source,),
            )


def go_to(way: str) -> None:
    """From another screen, with this way in open."""
    state.drafts()["source"] = way
    st.switch_page("pages/data/screen.py")


def template_button() -> None:
    st.download_button(
        "Template",
        template,
        "studies.xlsx",
        _WORKBOOK,
        on_click="ignore",
        icon=":material/download:",
        type="tertiary",
        help="An Excel workbook to fill in, with a row for each design.",
    )


def _upload() -> None:
    if (add := actions.ask_whether_to_add("upload")) is None:
        return
    file = st.file_uploader(
        "Your own extraction sheet will do, whatever its columns are called. So will each person's values, "
        "a Cochrane data package, or a file from RevMan, Stata or SPSS.",
        type=files.SUFFIXES,
        max_upload_size=limits.MAX_FILE_BYTES // 1_000_000,
        key="upload",
    )
    if file is not None:
        page.read(file.getvalue(), file.name, add=add)


def _paste() -> None:
    add = actions.ask_whether_to_add("paste")
    text = st.text_area(
        "Copy the cells from your spreadsheet, headings included, and paste them here.",
        height=160,
        **state.drafted("paste", "", gradual=True),
    )
    if st.button("Read these cells", type="primary", disabled=add is None):
        page.read(text, "Pasted cells", add=bool(add))


def _examples() -> None:
    for example in EXAMPLES.values():
        row = st.container(horizontal=True, vertical_alignment="center", wrap=False)
        row.button("Open", key=f"example:{example.key}", on_click=_open, args=(example,))
        kind = ":gray-badge[Simulated]" if example.simulated else ":gray-badge[Published]"
        row.markdown(
            f"**{plain(example.title)}** {kind}  \n:small[{plain(example.description)}]", width="stretch"
        )


def _open(example: Example) -> None:
    engine = state.analysis().settings.engine
    work = OutcomeAnalysis.answered(example.analysis.with_settings(engine=engine))
    state.workspace().begin(Review.of(work), example.title, "opening the example", listed=False)
    state.discard_drafts("source")


def _empty() -> None:
    actions.bring_in(Dataset(Table(USUAL)), "starting an empty table", add=False)
    state.discard_drafts("source")
