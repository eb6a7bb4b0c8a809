"""Warnings about data that are possible but are often mistakes. A warning never blocks a fit."""

from collections import defaultdict
from collections.abc import Sequence

from metadid_core.studies.display import DISPLAYS
from metadid_core.studies.hints import peers, repeats, splits, within
from metadid_core.studies.hints.hint import Hint
from metadid_core.studies.study import Scale, Study

__all__ = ["Hint", "hints"]


def hints(studies: Sequence[Study], scale: Scale) -> tuple[Hint, ...]:
    """Return every warning about these comparisons when they are analysed on `scale`."""
    with_cells = [study for study in studies if study.reported is None]
    # An outlying mean would trigger the other checks too, so its row gets only that warning.
    strays = [
        hint for study in with_cells for hint in [*within.zero_means(study)] or within.stray_means(study)
    ]
    sound = _without(with_cells, strays)
    small_sds = list(peers.sds_like_ses(sound))
    kinds = list(splits.unlike_kinds(studies, scale))
    found = [
        *kinds,
        *strays,
        *peers.ratios(studies),
        *small_sds,
        *(hint for study in _without(sound, small_sds) for hint in within.stray_sds(study)),
        *(hint for study in sound for hint in within.disagreements(study)),
        *(peers.mixed_units(sound) if DISPLAYS[scale].has_unit and not kinds else ()),
    ]
    # An outlying effect does not point to a cause, so it is reported only for rows with no other warning.
    outlying = [*peers.outlying_effects(studies), *peers.outlying_errors(studies)]
    explained = {name for hint in found for name in hint.studies}
    unexplained = (hint for hint in outlying if hint.studies[0] not in explained)
    return _once_a_study([*repeats.repeats(studies), *found, *unexplained], studies)


def _once_a_study(found: Sequence[Hint], studies: Sequence[Study]) -> tuple[Hint, ...]:
    """Merge identical warnings about several rows of one study into a single warning."""
    names = {study.id: study.name for study in studies}
    rows: dict[tuple[frozenset[str], str, str], dict[str, None]] = defaultdict(dict)
    for hint in found:
        rows[frozenset(names[row] for row in hint.studies), hint.code, hint.text] |= dict.fromkeys(
            hint.studies
        )
    return tuple(Hint(code, tuple(ids), text) for (_, code, text), ids in rows.items())


def _without(studies: Sequence[Study], found: Sequence[Hint]) -> list[Study]:
    """Return the comparisons that none of the warnings in `found` mentions."""
    hinted = {name for hint in found for name in hint.studies}
    return [study for study in studies if study.id not in hinted]
