"""Data in, Altair chart out. Field names are fixed; the user's text is only ever a value or a title."""
