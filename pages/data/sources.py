"""The ways to add studies: a file, pasted cells, the form, an example, an empty table or the template."""

import io

import streamlit as st

from metadid_core.reading import files
from metadid_core.review.outcome import OutcomeAnalysis
from metadid_core.review.review import Review
from metadid_core.studies import limits
from metadid_core.studies.columns import CELL_COUNTS, CLUSTERING, ROW_LABELS, USUAL, required
from metadid_core.studies.dataset import Dataset, Table
from metadid_core.studies.study import DESIGN_LABELS, DESIGNS, Design
from pages.data import actions, form
from pages.data.importer import page, session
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
        st.button("Empty table", icon=":material/table:", type="tertiary", on_click=_empty)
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
    """Show the button that downloads the template."""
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


_OPTIONAL = ("randomised", *CLUSTERING, "crossover", *CELL_COUNTS, "same_people")
_COLUMNS = (*USUAL[:2], *ROW_LABELS, *USUAL[2:], *_OPTIONAL)
_ROWS_TO_FILL = 500
# In the order of `required`: the sizes, then a mean and an SD for each observed cell.
_EXAMPLES: dict[Design, tuple[float, ...]] = {
    "did": (40, 42, 50.2, 10.1, 47.5, 10.8, 49.6, 9.7, 38.9, 10.4),
    "did_change": (35, 36, -2.4, 9.5, -10.8, 9.9),
    "rct": (60, 58, 46.8, 11.2, 39.5, 10.6),
    "pp": (25, 51.3, 9.4, 40.2, 10.9),
}
_GUIDE = {
    "The sheet": "Use a row for each study, or for each arm, measure and follow-up. Replace the made-up rows.",
    "Grey cells": "The row's design does not need these cells.",
    "study_id": "The study's name, such as its first author and year. Use the same name in all its rows.",
    "arm, measure": "The treatment and the instrument, if the study has several. Repeat a shared control group.",
    "follow_up": "Weeks from baseline. Leave it blank if not reported.",
    **{f"design: {design}": label for design, label in DESIGN_LABELS.items()},
    "design left blank": "The design is worked out from the cells that you fill in.",
    "n_control, n_treatment": "The number of people analysed in each group.",
    "mean_…, sd_…": "pre is before treatment, post is after, and change is after minus before.",
    "Standard errors": "Add a column such as se_post_control, and leave that SD blank.",
    "rho": "The correlation between a person's values before and after. Leave it blank if not reported.",
    "randomised": "Type yes if people were allocated to the groups at random.",
    "clusters_…, icc": "If whole schools or clinics were allocated: how many, and the intraclass correlation.",
    "crossover": "Type yes if the same people had both the treatment and the control.",
    "n_pre_…, n_post_…": "A group's size before and after, if these differ. Otherwise leave them blank.",
    "same_people": "Type no if different people were measured each time, as in a survey. A blank means yes.",
    "Your own columns": "Add any, such as dose or risk of bias. They can serve as covariates or filters.",
}


def template() -> bytes:
    """Return an Excel workbook to fill in, with a made-up row for each design and a sheet of instructions."""
    import xlsxwriter  # type: ignore[import-untyped]

    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"in_memory": True}) as book:
        bold, text = book.add_format({"bold": True}), book.add_format({"num_format": "@"})
        unused = book.add_format({"bg_color": "#E7E7E7"})
        sheet = book.add_worksheet("Studies")
        sheet.write_row(0, 0, _COLUMNS, bold)
        sheet.freeze_panes(1, 2)
        sheet.set_column(0, 0, 36, text)
        sheet.data_validation(1, 1, _ROWS_TO_FILL, 1, {"validate": "list", "source": list(DESIGNS)})
        for at, column in enumerate(_COLUMNS[1:], 1):
            sheet.set_column(at, at, max(len(column) + 2, 11))
            idle = [design for design in DESIGNS if column not in required(design)]
            if 0 < len(idle) < len(DESIGNS):
                rule = ",".join(f'$B2="{design}"' for design in idle)
                greyed = {"type": "formula", "criteria": f"=OR({rule})", "format": unused}
                sheet.conditional_format(1, at, _ROWS_TO_FILL, at, greyed)
        for row, (design, values) in enumerate(_EXAMPLES.items(), 1):
            sheet.write_row(row, 0, (f"Made-up {DESIGN_LABELS[design].lower()} study", design))
            for column, value in zip(required(design), values, strict=True):
                sheet.write_number(row, _COLUMNS.index(column), value)

        guide = book.add_worksheet("How to fill it in")
        guide.set_column(0, 0, 24, bold)
        guide.set_column(1, 1, 110)
        for row, line in enumerate(_GUIDE.items()):
            guide.write_row(row, 0, line)
    return buffer.getvalue()
