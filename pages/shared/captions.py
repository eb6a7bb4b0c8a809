"""Captions that several screens and the reports have in common."""

NAIVE = "The naive model takes every study at face value: no time trend, imbalance or design offsets."
TICKS = (
    "The blue ticks show how far each control arm's change lies from the mean trend, sampling error included."
)
