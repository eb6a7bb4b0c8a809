"""The ways to add studies: a file, pasted cells, the form, an example, an empty table or the template."""

from functools import partial

import streamlit as st

from metadid_core.reading import files
from metadid_core.review import OutcomeAnalysis, Review
from metadid_core.studies import USUAL, Dataset, Table, limits
from pages.data import actions, form
from pages.data.importer import page, session
from pages.data.template import TEMPLATES, template
from pages.shared import state
from pages.shared.examples import EXAMPLES, Example
from pages.shared.text import plain

UPLOAD, CHOOSE_EXAMPLE = ":material/upload_file: Upload a file", ":material/library_books: Examples"
_WORKBOOK = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


def show() -> None:
    """Show the choice of ways to add studies, and the panel of the chosen one."""
    panels = {
        UPLOAD: _upload,
        ":material/content_paste: Paste": _paste,
        ":material/edit_note: Type a study": form.show,
        CHOOSE_EXAMPLE: _examples,
    }
    with st.container(horizontal=True, vertical_alignment="center"):
        label, draft = "Bring in studies", state.drafted("source", None)
        chosen = st.segmented_control(label, list(panels), label_visibility="collapsed", wrap=True, **draft)
        st.button("Start a blank table", icon=":material/table:", type="tertiary", on_click=_empty)
        _template_button()
        _imported_files()
    with st.container():
        if chosen:
            with st.container(border=True):
                panels[chosen]()


def _imported_files() -> None:
    """List the review's imported files, each with a button that reopens it."""
    if not (sources := state.review().sources):
        return
    with st.popover(f"Imported files ({len(sources)})", icon=":material/replay:", type="tertiary"):
        st.caption("Reopen a file to change how it is read, or to replace it with a corrected version.")
        for source in sources:
            label = f"Reopen {plain(source.name)}"
            st.button(label, key=f"reopen:{source.name}", on_click=session.reopen, args=(source,))


def go_to(way: str) -> None:
    """Switch to the Data screen, with the panel `way` open."""
    state.drafts()["source"] = way
    st.switch_page("pages/data/screen.py")


def _template_button() -> None:
    """Offer a template for each kind of result."""
    with st.popover("Template", icon=":material/download:", type="tertiary"):
        st.caption("Download an Excel workbook to fill in. What do your studies report?")
        for kind in TEMPLATES:
            content = partial(template, kind)
            st.download_button(kind, content, "studies.xlsx", _WORKBOOK, on_click="ignore", width="stretch")


def _upload() -> None:
    """Show the uploader, and start importing its file."""
    if (add := actions.ask_whether_to_add("upload")) is None:
        return
    file = st.file_uploader(
        "Upload your own extraction sheet, with any column names. You can also upload participants' data, "
        "a Cochrane data package, or a file from RevMan, Stata or SPSS.",
        type=files.SUFFIXES,
        max_upload_size=limits.MAX_FILE_BYTES // 1_000_000,
        key="upload",
    )
    if file is not None:
        page.read(file.getvalue(), file.name, add=add)


def _paste() -> None:
    """Show the box for pasted cells, and start importing them."""
    add = actions.ask_whether_to_add("paste")
    label = "Copy the cells from your spreadsheet, headings included, and paste them here."
    text = st.text_area(label, height=160, **state.drafted("paste", "", gradual=True))
    if st.button("Read these cells", type="primary", disabled=add is None):
        page.read(text, "Pasted cells", add=bool(add))


def _examples() -> None:
    """List the examples, each with a button that opens it."""
    for example in EXAMPLES.values():
        row = st.container(horizontal=True, vertical_alignment="center", wrap=False)
        row.button("Open", key=f"example:{example.key}", on_click=_open, args=(example,))
        kind = ":gray-badge[Simulated]" if example.simulated else ":gray-badge[Published]"
        text = f"**{plain(example.title)}** {kind}  \n:small[{plain(example.description)}]"
        row.markdown(text, width="stretch")


def _open(example: Example) -> None:
    """Open an example as a new review."""
    engine = state.analysis().settings.engine
    work = OutcomeAnalysis.answered(example.analysis.with_settings(engine=engine))
    state.workspace().begin(Review.of(work), example.title, "opening the example", listed=False)
    state.discard_drafts("source")


def _empty() -> None:
    """Start a new review with an empty table."""
    actions.bring_in(Dataset(Table(USUAL)), "starting an empty table", add=False)
    state.discard_drafts("source")
