"""The changes to a table that would mend a problem, for a screen to offer as one click each."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from metadid_core.reading import unit_columns
from metadid_core.reading.sheets import distinct
from metadid_core.review.edits import Changes, deletion
from metadid_core.studies import numbers, percents, tables, words
from metadid_core.studies.checks import check
from metadid_core.studies.columns import BORROWED, ESTIMATES, GROUPS, NUMERIC, SDS, required
from metadid_core.studies.dataset import Dataset
from metadid_core.studies.numbers import Ambiguous
from metadid_core.studies.problems import Problem
from metadid_core.studies.rows import possible_designs
from metadid_core.studies.study import DESIGN_LABELS, Comparison, Time

# The SD of a change is no guide to that of the values, but the values before and after vary much alike.
_LIKE: dict[str, tuple[Time, ...]] = {"pre": ("pre", "post"), "post": ("post", "pre"), "change": ("change",)}
_SCALES = {"smd": "Standardised", "absolute": "Outcome's units", "relative": "Fraction of baseline"}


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
    unit = unit_columns.column_of(tables.by_column(data.table)) or ""
    kinds = [
        (words.squash(record.get("measure", "")), unit_columns.spelling(record.get(unit, "")))
        for record in records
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


@dataclass(frozen=True)
class Remedy:
    label: str
    changes: Changes


def cell_of(data: Dataset, problem: Problem) -> str:
    """The text of the cell that the problem is about."""
    return "" if problem.row is None else _record(data, problem.row).get(problem.column or "", "")


def remedies(data: Dataset, problem: Problem, left_out: Collection[str] = ()) -> list[Remedy]:
    if problem.row is None or problem.column is None:
        return []
    row, column, text = problem.row, problem.column, cell_of(data, problem)
    alike = [other.row for other in check(data).problems if other.column == column and other.row is not None]

    def fill(label: str, value: str) -> Remedy:
        """Give this value to every row with the same fault."""
        rows = [other for other in alike if _record(data, other).get(column, "") == text]
        return Remedy(
            label + (f" in all {len(rows)} such rows" if len(rows) > 1 else ""),
            {(r, column): value for r in rows},
        )

    if column == "study_id" and (usual := _other_spelling(data, row)):
        return [Remedy(f"Yes, call it {usual}", {(row, column): usual})]
    if column == "study_id" and text:
        return [
            Remedy("Number the repeats", _numbered(data)),
            Remedy("Delete this row", deletion(data, [row])),
        ]
    if column == "design" and text:
        return [fill("Infer the design from the cells", "")]
    if column == "design":
        return [fill(label, design) for design, label in DESIGN_LABELS.items()]
    if column == "effect_scale":
        return [fill(label, scale) for scale, label in _SCALES.items()]
    if column == "change_unit":
        return [fill(label, unit) for unit, label in percents.UNIT_LABELS.items()]
    if column == "direction":
        ways = ("higher", "lower")
        single = [Remedy(f"{way.title()} is better", {(row, column): way}) for way in ways]
        return single + [remedy for way in ways if len((remedy := fill(way.title(), way)).changes) > 1]
    if column in ("randomised", "crossover", "same_people", "values_confirmed"):
        return [fill("Yes", "yes"), fill("No", "no")]
    if column not in NUMERIC:
        return []
    if problem.code == "missing_value_code":
        return [
            Remedy("It means missing", {(row, column): ""}),
            Remedy("It is a real value", {(row, "values_confirmed"): "yes"}),
        ]
    if column in ESTIMATES and "%" in problem.remedy and percents.add_percent_sign(text) != text:
        return [Remedy("These are percentages", _with_percent_signs(data, alike))]
    return [*_borrowing(data, row, column, left_out), *_for_number(data, row, column, text)]


def _borrowing(data: Dataset, row: int, column: str, left_out: Collection[str]) -> list[Remedy]:
    every = borrowed_sds(data, set(left_out) - {check(data).ids[row]}) if column in SDS else {}
    if (row, column) not in every:
        return []
    own = {place: text for place, text in every.items() if place[0] == row}
    count = len({other for other, _ in every})
    more = [Remedy(f"Borrow in all {count} such rows", every)] if count > 1 else []
    return [Remedy("Borrow from similar studies", own), *more]


def _for_number(data: Dataset, row: int, column: str, text: str) -> list[Remedy]:
    record = _record(data, row)
    if isinstance(reading := numbers.parse(text), Ambiguous) and (doubts := _doubts(data, reading.mark)):
        more = ", and likewise throughout" if len(doubts) > 1 else ""
        return [
            Remedy(
                f"It means {numbers.write(getattr(reading, way))}{more}",
                {
                    place: numbers.write_unambiguously(getattr(doubt, way))
                    + "%" * percents.has_percent_sign(_record(data, place[0])[place[1]])
                    for place, doubt in doubts.items()
                },
            )
            for way in ("as_decimal", "as_thousands")
        ]
    if (pair := numbers.split_pair(text)) and column.startswith("mean_"):
        return [
            Remedy(
                f"{pair[1]} is the {spread.upper()}",
                {(row, column): pair[0], (row, spread + column[4:]): pair[1]},
            )
            for spread in ("sd", "se")
        ]
    design = words.DESIGN_WORDS.get(words.squash(record.get("design", "")))
    if design is None or column not in required(design):
        return [] if numbers.is_missing(text) else [Remedy("Leave it blank", {(row, column): ""})]
    given = {name for name, cell in record.items() if name != column and not numbers.is_missing(cell)}
    return [
        Remedy(f"Use it as {DESIGN_LABELS[other].lower()}", {(row, "design"): other, (row, column): ""})
        for other in possible_designs(given)
        if other != design and numbers.is_missing(text)
    ]


def _with_percent_signs(data: Dataset, rows: list[int]) -> Changes:
    cells = ((row, name, cell) for row in rows for name, cell in _record(data, row).items())
    return {(row, name): percents.add_percent_sign(cell) for row, name, cell in cells if name in ESTIMATES}


def _record(data: Dataset, row: int) -> dict[str, str]:
    return dict(zip(data.table.columns, map(str.strip, data.table.rows[row]), strict=False))


def _doubts(data: Dataset, mark: str) -> dict[tuple[int, str], Ambiguous]:
    readings = tables.read_numbers(tables.by_column(data.table))
    return {
        (row, column): reading
        for column in NUMERIC
        for row, reading in enumerate(readings.get(column, ()))
        if isinstance(reading, Ambiguous) and reading.mark == mark
    }


def _other_spelling(data: Dataset, row: int) -> str:
    """The first row's way of writing this row's name, if that differs."""
    names = [tables.canonical(name) for name in tables.typed_names(data.table)]
    first = next((names[rows[0]] for rows in check(data).spellings if row in rows), "")
    return "" if first == names[row] else first


def _numbered(data: Dataset) -> Changes:
    names = tables.typed_names(data.table)
    numbered = distinct([tables.canonical(name) for name in names])
    return {(row, "study_id"): numbered[row] for _, *repeats in check(data).namesakes for row in repeats}
