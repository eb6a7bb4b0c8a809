"""On request, a missing SD is borrowed: it is the pooled SD of the studies with the same measure and unit."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable

from metadid_core.reading import units
from metadid_core.review.edits import Changes
from metadid_core.studies import numbers, percents, tables, words
from metadid_core.studies.checks import check
from metadid_core.studies.columns import BORROWED, GROUPS, SDS
from metadid_core.studies.dataset import Dataset
from metadid_core.studies.study import Comparison, Time

# The SD of a change is no guide to that of the values, but the values before and after vary much alike.
_LIKE: dict[str, tuple[Time, ...]] = {"pre": ("pre", "post"), "post": ("post", "pre"), "change": ("change",)}


def borrowed_sds(data: Dataset, left_out: Collection[str] = ()) -> Changes:
    """Every SD that one outcome's table lacks and its other studies can lend, with the marks that say so."""
    checked, records = check(data), tables.records(data.table)
    lacking = [
        (problem.row, problem.column)
        for problem in checked.faults
        if problem.row is not None and problem.column in SDS and problem.study not in left_out
    ]
    if not lacking:
        return {}
    unit = units.column_of(tables.by_column(data.table)) or ""
    kinds = [
        (words.squash(record.get("measure", "")), units.spelling(record.get(unit, ""))) for record in records
    ]
    kind_of, lenders = dict(zip(checked.ids, kinds, strict=True)), defaultdict(list)
    for study in checked.studies:
        if study.id not in left_out and not study.reported:
            lenders[kind_of[study.id]].append(study)
    changes: dict[tuple[int, str], str] = {}
    for row, column in lacking:
        record, mean = records[row], records[row].get("mean" + column[2:], "")
        relative = percents.UNIT_WORDS.get(words.squash(record.get("change_unit", "")))
        in_percent = column in percents.CHANGES and (
            relative != "outcome" if relative else percents.has_percent_sign(mean)
        )
        if in_percent or numbers.is_missing(mean) or not numbers.is_missing(record.get(column, "")):
            continue
        pooled = (_pooled(lenders[kinds[row]], time) for time in _LIKE[column.split("_")[1]])
        if sd := next(filter(None, pooled), None):
            changes[row, column] = numbers.write_unambiguously(float(f"{sd:.6g}"))
            marks = changes.get((row, BORROWED), record.get(BORROWED, "")).split()
            changes[row, BORROWED] = " ".join(dict.fromkeys([*marks, column]))
    return changes


def _pooled(studies: Iterable[Comparison], time: Time) -> float | None:
    """An arm that several rows share counts once, and an SD that was itself borrowed is not lent on."""
    arms = {
        (study.name, group, arm.size(time), sd)
        for study in studies
        for group, arm in zip(GROUPS, (study.control, study.treatment), strict=True)
        if (sd := getattr(arm, time).sd) > 0 and arm.n > 1 and f"sd_{time}_{group}" not in study.borrowed
    }
    freedom = math.fsum(n - 1 for *_, n, _ in arms)
    return math.sqrt(math.fsum((n - 1) * sd**2 for *_, n, sd in arms) / freedom) if arms else None
