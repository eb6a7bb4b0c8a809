"""Checks: the model's fit, and the computation."""
