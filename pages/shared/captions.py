"""Captions that several screens and the reports have in common."""

from metadid_core.results.fit import Fit
from metadid_core.studies.study import by_study

NAIVE = (
    "The naive model takes every study at face value, with no correction for time trend, baseline imbalance "
    "or design."
)
TICKS = "Each blue tick shows how far one control group's change was from the change expected for it."


def rows_caption(fit: Fit, count: int) -> str:
    """Return the caption of a leave-one-out chart that draws at most `count` studies."""
    studies = len(by_study(fit.model.studies))
    whole = " and all its arms, measures and follow-ups" * (studies < len(fit.model.studies))
    caption = f"Each row is the pooled effect without that study{whole}, from the most influential down."
    if studies <= count:
        return caption
    return f"{caption} Only {count} are drawn, and those that change the conclusion are chosen first."
