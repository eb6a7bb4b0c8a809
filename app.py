"""The dashboard: `streamlit run app.py`, or `metadid` once installed."""

import streamlit as st

from pages.shell import server


def main() -> None:
    server.run()


# A callable, unlike a script, also runs for a deep link to a server that nobody has visited yet.
app = st.App(main, lifespan=server.lifespan, routes=server.ROUTES)
