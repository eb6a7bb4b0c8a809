"""Where today's model of these studies differs from that of release 0.1, whose saved analyses keep theirs."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from metadid_core.model.borrowing import Borrowing
from metadid_core.model.correlations import learned_standardiser
from metadid_core.model.divisors import sd_ratio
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
    if not settings.match_r and (sharing(studies, then) or sharing(studies, now)):
        yield "studies with the very same control group split its people between them"
    if not settings.match_r and settings.scale == "smd" and sd_ratio(studies, now) != 1:
        yield "post-only studies are standardised by their SD after, and the others by their SD before"
    linked = settings.correlated_effects and any(map(Borrowing(studies, then).has_trend, studies))
    if linked and not settings.match_r and not settings.priors.lkj_eta:
        yield "the prior on the correlation of effect and trend is centred on zero"
    if links_both_directions(Borrowing(studies, then)):
        yield "effect and trend are linked the opposite way where lower is better"


def links_both_directions(borrowing: Borrowing) -> bool:
    directions = {study.direction for study in borrowing.studies if borrowing.has_trend(study)}
    return borrowing.settings.correlated_effects and {"higher", "lower"} <= directions


def split_shared_controls(studies: Sequence[Study], settings: "Settings") -> tuple[Study, ...]:
    """That release divided a shared control's n among its rows."""
    groups = sharing(studies, settings) if settings.first_release_model and not settings.match_r else []
    share = {study.id: max(study.control.n / len(group), 2) for group in groups for study in group}
    return tuple(
        replace(study, control=replace(study.control, n=share[study.id])) if study.id in share else study
        for study in studies
    )
