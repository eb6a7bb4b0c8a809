"""Warnings about data that are possible but are often mistakes. A warning never blocks a fit."""

from collections import defaultdict
from collections.abc import Sequence

from metadid_core.studies.data_warnings import column_splits, duplicates, outliers
from metadid_core.studies.display import DISPLAYS
from metadid_core.studies.problems import DataWarning
from metadid_core.studies.study import Comparison, ScaleName


def find_warnings(studies: Sequence[Comparison], scale: ScaleName) -> tuple[DataWarning, ...]:
    """Return every warning about these comparisons when they are analysed on `scale`."""
    with_cells = [study for study in studies if study.has_means]
    # An outlying mean would trigger the other checks too, so its row gets only that warning.
    strays = [w for row in with_cells for w in [*outliers.zero_means(row)] or outliers.outlying_means(row)]
    sound = _without(with_cells, strays)
    small_sds = list(outliers.sds_like_ses(sound))
    kinds = list(column_splits.split_warnings(studies, scale))
    found = [
        *kinds,
        *strays,
        *outliers.effects_like_ratios(studies),
        *outliers.off_centre_ratios(studies),
        *small_sds,
        *(warning for study in _without(sound, small_sds) for warning in outliers.outlying_sds(study)),
        *(warning for study in sound for warning in outliers.inconsistencies(study)),
        *(outliers.mixed_units(sound) if DISPLAYS[scale].has_unit and not kinds else ()),
    ]
    # An outlying effect does not point to a cause, so it is reported only for rows with no other warning.
    outlying = [*outliers.outlying_effects(studies), *outliers.outlying_ses(studies)]
    explained = {name for warning in found for name in warning.studies}
    unexplained = (warning for warning in outlying if warning.studies[0] not in explained)
    return _merge_by_study([*duplicates.duplicate_rows(studies), *found, *unexplained], studies)


def _merge_by_study(found: Sequence[DataWarning], studies: Sequence[Comparison]) -> tuple[DataWarning, ...]:
    """Merge identical warnings about several rows of one study into a single warning."""
    names = {study.id: study.name for study in studies}
    rows: dict[tuple[frozenset[str], str, str], dict[str, None]] = defaultdict(dict)
    for warning in found:
        concerned = frozenset(names[row] for row in warning.studies)
        rows[concerned, warning.code, warning.text] |= dict.fromkeys(warning.studies)
    return tuple(DataWarning(code, tuple(ids), text) for (_, code, text), ids in rows.items())


def _without(studies: Sequence[Comparison], found: Sequence[DataWarning]) -> list[Comparison]:
    """Return the comparisons that none of the warnings in `found` mentions."""
    warned = {name for warning in found for name in warning.studies}
    return [study for study in studies if study.id not in warned]
