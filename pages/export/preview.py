"""A datasheet as the screen shows it. The file keeps the names by which a program reads it back."""

import pandas as pd
import streamlit as st

from metadid_core.results.fit import Fit
from metadid_core.wording.units import quantity_label
from pages.data import formatting


def show(name: str, table: pd.DataFrame, fit: Fit) -> None:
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
