"""Keeping a visitor's work: the history, the reviews, and the browser's copy. Only `autosave` knows Streamlit."""
