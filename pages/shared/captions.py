"""Captions that several screens and the reports have in common."""

from metadid_core.results.fit import Fit
from metadid_core.studies.study import by_study

NAIVE = "The naive model takes every study at face value: no time trend, imbalance or design offsets."
TICKS = "The blue ticks show how far each control arm's change lies from its expected trend, sampling error included."


def rows_caption(fit: Fit, count: int) -> str:
    """For a chart of `Influence.rows(count)`."""
    studies = len(by_study(fit.model.studies))
    whole = " and all its arms, measures and follow-ups" * (studies < len(fit.model.studies))
    caption = f"Each row is the pooled effect without that study{whole}, from the most influential down."
    if studies <= count:
        return caption
    return f"{caption} Only {count} are drawn, and those that change the verdict are chosen first."
