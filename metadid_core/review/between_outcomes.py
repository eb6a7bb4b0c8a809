"""Operations on several outcomes: copying settings, pooling outcomes and splitting one."""

from collections.abc import Collection
from dataclasses import replace

from metadid_core.model import ASSUMPTION_CONTROLS, SHIFT_SETTINGS, SamplerSettings, exchanged, preset_of
from metadid_core.review import edits
from metadid_core.review.outcome import OutcomeAnalysis
from metadid_core.review.review import Review
from metadid_core.studies import tables

_ASSUMPTIONS = [name for name in ASSUMPTION_CONTROLS if name not in SHIFT_SETTINGS]
_COPIED = [*_ASSUMPTIONS, *SamplerSettings.model_fields, "interval"]


def with_copied_settings(review: Review, places: Collection[int], *, ticks: bool = False) -> Review:
    """Copy the current outcome's settings to the outcomes at `places`. With `ticks`, also copy its exclusions."""
    source = review.work
    for place in places:
        target = _copied(source, review.outcomes[place])
        review = review.with_work(_leaving_out_the_same(source, target) if ticks else target, place)
    return review


def _copied(source: OutcomeAnalysis, target: OutcomeAnalysis) -> OutcomeAnalysis:
    """Return `target` with those settings of `source` that mean the same for it."""
    given = source.settings
    target = target.with_settings(**{name: getattr(given, name) for name in _COPIED})
    # A number means the same in both outcomes only if they share an effect measure that has no unit.
    answered = bool(source.measure and target.measure) and "units" not in source.questions
    same_units = answered and given.scale == target.settings.scale and not given.analysis_scale.has_unit
    # A signed number must also point the same way.
    signed = same_units and source.better == target.better is not None
    priors = given.priors if signed else exchanged(given.priors, target.settings.priors)
    analysis = target.analysis.with_settings(priors=priors).with_data(target.analysis.data)
    preset = preset_of(given.priors)
    target = replace(target, analysis=analysis.with_preset(preset) if preset else analysis)
    shifts = {name: getattr(given, name) for name in SHIFT_SETTINGS}
    target = target.with_settings(**{name: shift for name, shift in shifts.items() if signed or not shift})
    if same_units:
        target = target.with_settings(threshold=given.threshold)
    return target


def _leaving_out_the_same(source: OutcomeAnalysis, target: OutcomeAnalysis) -> OutcomeAnalysis:
    """Return `target` without the studies that `source` leaves out entirely."""
    studies, reasons = edits.study_names(source.analysis.data), dict(source.reasons)
    used = {study for row, study in studies.items() if row not in source.settings.exclude}
    gone = {study: reasons.get(row, "") for row, study in studies.items() if study not in used}
    for row, study in edits.study_names(target.analysis.data).items():
        if study in gone and row not in target.settings.exclude:
            target = target.leaving_out([row]).with_reason([row], gone[study])
    return target


def pool_outcomes(review: Review, places: Collection[int], name: str) -> Review:
    """Merge the outcomes at `places` into one, with each as a measure. Raises `DataError` past the row limit.

    The new outcome's effect measure is left unanswered.
    """
    first, *rest = places = sorted(places)
    works = [review.outcomes[place] for place in places]
    ways = {work.better for work in works}
    # Unless they agree, each row says which way is better, and one that nobody has answered for is left to be.
    agreed = len(ways) == 1 and not any(study.direction for work in works for study in work.analysis.studies)
    whole, *others = (_as_measure(work, with_direction=not agreed) for work in works)
    settings = {"exclude": whole.settings.exclude, "engine": whole.settings.engine, "outcome": name}
    whole = replace(OutcomeAnalysis.from_data(whole.analysis.data, **settings), reasons=whole.reasons)
    for work in others:
        left_out, known = work.settings.exclude, len(whole.settings.exclude)
        whole = whole.with_more(work.analysis.data, left_out)
        for old, new in zip(left_out, whole.settings.exclude[known:], strict=True):
            whole = whole.with_reason([new], dict(work.reasons).get(old, ""))
    if agreed and (way := ways.pop()):
        whole = whole.with_better(way)
    return review.at(first).without(rest).with_work(whole)


def split_outcome(review: Review) -> Review:
    """Split the current outcome by its own column of outcomes. Raises `DataError` past a limit."""
    data, settings = review.work.analysis.data, review.work.settings
    if review.several:
        return review.without([review.current]).with_more(data, settings.exclude)
    return Review.from_data(data, settings.exclude, engine=settings.engine)


def _as_measure(work: OutcomeAnalysis, *, with_direction: bool) -> OutcomeAnalysis:
    """Write an outcome's name, and optionally its direction of benefit, into each of its rows."""
    data, name = work.analysis.data, work.settings.outcome
    changes = {}
    for row, record in enumerate(tables.records(data.table)):
        changes[row, "measure"] = ": ".join(filter(None, (name, record.get("measure"))))
        if with_direction and work.better in ("higher", "lower"):
            changes[row, "direction"] = work.better
    edited = edits.edit(data, changes)
    return work.with_data(edited.data, edited.moved(tables.names(data.table)))
