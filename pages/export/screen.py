"""Export: the saved file, the report, figures, tables and a script. A file is made when it is asked for."""

from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from metadid_core.model import label
from metadid_core.results import Fit
from metadid_core.review import Review, saved
from metadid_core.studies import DataError
from metadid_core.wording import quantity_label
from pages.data import formatting
from pages.data.fitting import current_fit
from pages.export import bundles
from pages.export.datasheets import SHEETS
from pages.export.document import Report, to_html, to_word
from pages.export.figures import NOT_DRAWN, UNDRAWABLE, figures, to_file
from pages.export.rendering import FORMATS, PPI
from pages.export.report import report
from pages.export.script import script
from pages.export.subject import ExportedOutcome, exported_outcome, exported_outcomes, final_outcome
from pages.shared import drawing, panels, state
from pages.shared.persistence.workspace import title_of
from pages.shared.spreadsheets import to_csv
from pages.shared.text import plain

SCRIPT_LINES_SHOWN = 200


def download(title: str, name: str, make: Callable[[], bytes | str], **look: Any) -> None:
    """Show a download button whose file is made only when it is clicked."""
    icon = ":material/download:"
    st.download_button(title, make, name, key=f"download:{name}", on_click="ignore", icon=icon, **look)


def reopen(key: str) -> None:
    """Open the uploaded saved analysis, or remember the error if it cannot be read."""
    if not (file := state.get(key)):
        return
    try:
        review = saved.loads(file.getvalue())
    except DataError as error:
        state.set("unopened", error)
    else:
        imported = (source.name for source in review.sources if not source.pasted)
        title = review.title or next(imported, title_of(review.work.analysis.data))
        state.workspace().begin(review, title, "opening a saved analysis")
    state.renew("saved_file")


def your_work(review: Review) -> None:
    """Show the controls that save the analysis and open a saved one."""
    st.markdown("#### Your work")
    download("Save the analysis", "analysis.json", partial(saved.dumps, review))
    whose = "every outcome's" if review.several else "the"
    st.caption(
        f"One file with {whose} data, settings and scenarios. Opening it later gives the same results."
    )
    if review.several:
        download("All data as CSV", "review.csv", partial(bundles.all_data, review))
    key = state.current_key("saved_file")
    st.file_uploader("Open a saved analysis", key=key, on_change=partial(reopen, key))
    if error := state.get("unopened"):
        st.error(plain(f"{error.problems[0]} Your current work is unchanged."))
        state.delete("unopened")
    st.caption("The file opens as a separate review. Your current one stays under **My reviews**, above.")


def random_seed() -> None:
    """Show the control for the random seed."""
    seed = state.analysis().settings.seed
    bound = state.bind("seed", seed, lambda new: state.update(seed=new), gradual=True)
    st.number_input(label("seed"), 0, 2**31 - 1, **bound)
    st.caption("You can leave this. It makes the calculation repeatable, and may change a last digit.")


def downloads(subject: ExportedOutcome) -> None:
    """Show the report downloads, and the tabs for figures, tables and the script."""
    review = state.review()
    final = partial(final_outcome, review, state.visitor())

    def written(*, for_word: bool) -> Report:
        return report(final(), review, for_word=for_word)

    with st.container(border=True):
        st.markdown("#### Report")
        st.caption(
            "Methods, results, references and a supplement for the whole review, written for a paper. The ZIP adds the "
            "figures and tables as files, the saved analysis and the script. Allow up to a minute for each outcome."
        )
        with st.container(horizontal=True):
            download("Word report", "report.docx", lambda: to_word(written(for_word=True)), type="primary")
            download("HTML report", "report.html", lambda: to_html(written(for_word=False)))
            download("Everything as a ZIP", "analysis.zip", lambda: bundles.archive(final(), review))
    if review.several:
        st.caption(plain(f"The figures and tables below are those of “{subject.work.settings.outcome}”."))
    tabs = {"Figures": figure_tab, "Tables": table_tab, "Python script": script_tab}
    panels.lazy_tabs("export", {title: partial(tab, subject) for title, tab in tabs.items()})


def figure_tab(subject: ExportedOutcome) -> None:
    """Let the user choose, preview and download a figure."""
    offered = {figure.key: figure for figure in figures(subject)}
    row = st.container(horizontal=True, vertical_alignment="bottom")
    titles = {key: figure.title for key, figure in offered.items()}
    key = row.selectbox(
        "Figure", titles, format_func=titles.__getitem__, key="figure", persist_state="session"
    )
    figure = offered[key]
    try:
        with st.spinner("Fitting the models for this figure"):
            chart = None if figure.use == "request" else figure.chart()
    except UNDRAWABLE:
        st.info(NOT_DRAWN.capitalize())
        return
    with row:
        for kind in FORMATS:
            download(kind.upper(), f"{key}.{kind}", partial(to_file, subject, figure, kind))
    st.caption(plain(f"{figure.caption} The file has a title and a white background; a PNG has {PPI} dpi."))
    if chart:
        drawing.chart(chart, "forest" if key.startswith("forest") else "figure")
    else:
        st.info(
            "This figure is made only when you download it, and is not in the ZIP. "
            "The download is quicker if you first view the figure on the Sensitivity screen."
        )


def table_tab(subject: ExportedOutcome) -> None:
    """Let the user choose, preview and download a table."""
    row = st.container(horizontal=True, vertical_alignment="bottom")
    titles = {name: sheet.title or name for name, sheet in SHEETS.items()}
    name = row.selectbox(
        "Table", titles, format_func=titles.__getitem__, key="table", persist_state="session"
    )
    with st.spinner("Fitting the models for this table"):
        table = SHEETS[name].make(subject)
    with row:
        download("CSV", f"{name.lower()}.csv", partial(to_csv, table))
        download("All tables as xlsx", "tables.xlsx", partial(bundles.workbook, subject))
    st.caption(SHEETS[name].description)
    preview(name, table, subject.fit)


def preview(name: str, table: pd.DataFrame, fit: Fit) -> None:
    """Show an exportable table on screen, with readable headings in place of the file's column names."""
    if name == "Data":
        table = pd.DataFrame(formatting.shown_cells(fit.analysis.data.table))
        headings = {column: formatting.heading(column) for column in table.columns}
    elif name == "Draws":
        headings = {column: quantity_label(fit.model, column) for column in table.columns}
    else:
        table, headings = table.drop(columns="Parameter", errors="ignore"), {}
    # Under a new key the columns are measured afresh.
    st.container(key=f"preview_{name}").dataframe(table, hide_index=True, column_config=headings)


def script_tab(subject: ExportedOutcome) -> None:
    """Preview the Python script and offer it for download."""
    review, visitor = state.review(), state.visitor()

    def written(subject: ExportedOutcome) -> str:
        """Return the script that reproduces the exported outcomes."""
        return script(*exported_outcomes(subject, review).values())

    text = written(subject)
    download("Python script", "analysis.py", lambda: written(final_outcome(review, visitor)))
    st.caption(
        "For a statistician: this script contains the data and settings, and reproduces the report's results."
    )
    if text.count("\n") <= SCRIPT_LINES_SHOWN:
        st.code(text, height=420)


fit = current_fit()
subject = fit and exported_outcome(fit, state.work())
if fit:
    panels.headline(fit)
left, right = st.columns([1, 2.6], gap="large")
with left:
    your_work(state.review().with_work(subject.work) if subject else state.review())
    random_seed()
if subject:
    with right:
        downloads(subject)
elif state.review().several:
    right.info("For the review's report and ZIP, choose an outcome that has a result, at the top.")
