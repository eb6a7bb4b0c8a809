"""Persistence of a visitor's work: undo history, browser storage and saved files. Only `autosave` uses
Streamlit.
"""
