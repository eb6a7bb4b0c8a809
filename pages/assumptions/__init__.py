"""Assumptions: what the model believes."""
