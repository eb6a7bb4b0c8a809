"""How rows, clusters, crossovers, follow-ups and standardisers were allowed for, each in a sentence."""

from collections.abc import Iterator

from metadid_core.model.model import Model
from metadid_core.model.regression import FOLLOW_UP_SLOPES, typical_follow_up
from metadid_core.model.settings import lacks_icc, why_inert
from metadid_core.studies.lists import count_of, listed
from metadid_core.studies.study import by_study


def structure_sentences(model: Model) -> Iterator[str]:
    """Yield sentences on how the model handles several rows, clusters, crossovers, follow-up and standardising."""
    for part in (_several_rows, _sizes, _clusters, _crossovers, _follow_up, _standardiser):
        yield from part(model)


def _several_rows(model: Model) -> Iterator[str]:
    settings = model.settings
    if not (count := sum(len(rows) > 1 for rows in by_study(model.studies).values())):
        return
    if settings.match_r:
        yield "As in R metadid, each row counts as a study of its own, although some are the same people."
        return
    yield (
        f"In the {count_of(count)} with several rows, a shared control group or baseline counts once, "
        "and the rows share part of their true effect and of their trend."
    )
    if not why_inert("measure_correlation", model.studies, settings):
        yield (
            "A person's scores on two measures are assumed to have a correlation of "
            f"{settings.measure_correlation:g}."
        )


def _sizes(model: Model) -> Iterator[str]:
    paired = [study for study in model.studies if study.traits.has_baseline and not study.reported]
    if uneven := by_study(study for study in paired if study.control.n_pre > 0 or study.treatment.n_pre > 0):
        yield f"The means before and after each have their own sample size in: {listed(list(uneven))}."
    if fresh := by_study(study for study in paired if not study.same_people):
        yield f"Different people were measured before and after in: {listed(list(fresh))}. Their correlation is 0."


def _clusters(model: Model) -> Iterator[str]:
    settings = model.settings
    clustered = [s for s in model.studies if s.control.clusters > 0 or s.treatment.clusters > 0]
    if not clustered or settings.match_r:
        return
    yield (
        "To allow for clustering, group sizes are divided by the design effect for: "
        f"{listed(list(by_study(clustered)))}."
    )
    if lacking := by_study(study for study in clustered if lacks_icc(study, settings)):
        yield f"The intracluster correlation is assumed to be {settings.assumed_icc:g} for: {listed(list(lacking))}."


def _crossovers(model: Model) -> Iterator[str]:
    crossed = by_study(study for study in model.studies if study.crosses_arms)
    if crossed and not model.settings.match_r:
        yield (
            "In these crossover trials both groups are the same people, so their scores are assumed to be as "
            f"closely correlated as scores before and after treatment: {listed(list(crossed))}."
        )


def _follow_up(model: Model) -> Iterator[str]:
    effect, trend = (name in model.locations for name in FOLLOW_UP_SLOPES.values())
    if not (effect or trend):
        return
    weeks = f"{typical_follow_up(model.studies, model.ties):.3g} weeks"
    if effect:
        subject = "The effect and the time trend" if trend else "The effect"
        yield f"{subject} may change with each doubling of follow-up. The pooled effect is that at {weeks}."
        yield "Heterogeneity and the prediction for a new study include that variation with follow-up."
    else:
        yield "The time trend may change with each doubling of follow-up."
    if unknown := by_study(study for study in model.studies if study.follow_up is None):
        yield f"A follow-up that is not given is taken as the typical one, {weeks}: {listed(list(unknown))}."


def _standardiser(model: Model) -> Iterator[str]:
    standardiser = model.standardiser
    wanted, own = ("after", "before") if standardiser.time == "post" else ("before", "after")
    if standardiser.with_both and standardiser.time == "post" and model.settings.standardiser == "majority":
        yield "Effects are standardised by the SD after, since at most half of the studies give one before."
    if not (lacking := by_study(standardiser.converted)):
        return
    if standardiser.ratio_lenders:
        how = f"is converted: in the studies with both, the SD after is {standardiser.ratio:.2f} times that before"
    else:
        how = "is taken to be the same, since too few participants are in studies that report both"
    yield f"For {count_of(len(lacking))} without an SD {wanted}, the SD {own} {how}."
