"""Priors: what is believed before any study."""
