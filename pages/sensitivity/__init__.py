"""Sensitivity: whether a conclusion survives other choices."""
