"""Glossary: every term in alphabetical order, below the one that a link asked for."""

import streamlit as st

from pages.shared import glossary

with st.container(width=760):
    st.subheader("Glossary", anchor=False)
    if (term := st.query_params.get("term", "")) in glossary.TERMS:
        st.info(glossary.define(term), icon=":material/menu_book:")
    st.markdown(glossary.define(*glossary.TERMS))
