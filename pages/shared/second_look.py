"""The hints that are still open, beside the result that they put in doubt."""

import streamlit as st

from metadid_core.model.analysis import Analysis
from metadid_core.studies.hints import hints
from pages.shared.text import plain


def show(analysis: Analysis) -> None:
    for hint in hints(analysis.studies, analysis.settings.scale):
        st.warning(plain(str(hint)), icon=":material/lightbulb:")
