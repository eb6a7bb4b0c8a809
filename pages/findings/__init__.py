"""Findings: every outcome of the review, one to a row."""
