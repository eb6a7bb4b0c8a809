"""Where today's model of these studies differs from that of release 0.1, whose saved analyses keep theirs."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from metadid_core.model.borrowing import Borrowing
from metadid_core.model.correlations import learned_standardiser
from metadid_core.model.shared_controls import sharing
from metadid_core.studies.study import Study

if TYPE_CHECKING:
    from metadid_core.model.settings import Settings


def kept_rules(studies: Sequence[Study], settings: "Settings") -> Iterator[str]:
    """What `first_release_model` would change, each in a clause."""
    then, now = (settings.model_copy(update={"first_release_model": on}) for on in (True, False))
    borrowing = Borrowing(studies, now)
    if learned_standardiser(studies, now) is not None:
        yield "change scores are standardised through the assumed correlation"
    if settings.time_trend == "pooled" and any(map(borrowing.of_control_mean, studies)):
        yield "post-only percentages are divided by a trend that no study measures"
    elif settings.scale == "relative" and not borrowing.informative:
        yield "the priors on biases that no study measures are wide"
    if not settings.match_r and _ids(sharing(studies, then)) != _ids(sharing(studies, now)):
        yield "rows share a control group only if all its numbers are the same"
    if links_both_directions(Borrowing(studies, then)):
        yield "effect and trend are linked the opposite way where lower is better"


def links_both_directions(borrowing: Borrowing) -> bool:
    directions = {study.direction for study in borrowing.studies if borrowing.has_trend(study)}
    return borrowing.settings.correlated_effects and {"higher", "lower"} <= directions


def _ids(groups: Sequence[Sequence[Study]]) -> list[list[str]]:
    return [[study.id for study in group] for group in groups]
