"""Captions that several screens and the reports have in common."""

from metadid_core.results.fit import Fit

NAIVE = "The naive model takes every study at face value: no time trend, imbalance or design offsets."
TICKS = (
    "The blue ticks show how far each control arm's change lies from the mean trend, sampling error included."
)


def rows_caption(fit: Fit, count: int) -> str:
    """For a chart of `Influence.rows(count)`."""
    caption = "Each row is the pooled effect without that study, from the most influential down."
    if len(fit.model.studies) <= count:
        return caption
    return f"{caption} Only {count} are drawn, and those that change the verdict are chosen first."
