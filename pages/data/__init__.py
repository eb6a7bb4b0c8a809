"""Data: the ways in, the table, and mending it."""
