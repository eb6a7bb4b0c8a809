"""The changes to a table that would mend a problem, for a screen to offer as one click each."""

from collections.abc import Collection
from dataclasses import dataclass

from metadid_core.reading.sheets import distinct
from metadid_core.review.edits import Changes, deletion
from metadid_core.studies import numbers, percents, tables, words
from metadid_core.studies.checks import check
from metadid_core.studies.columns import ESTIMATES, NUMERIC, SDS, required
from metadid_core.studies.dataset import Dataset
from metadid_core.studies.numbers import Ambiguous
from metadid_core.studies.problems import Problem
from metadid_core.studies.rows import possible_designs
from metadid_core.studies.study import DESIGN_LABELS
from pages.data.lending import borrowed_sds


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


_SCALES = {"smd": "Standardised", "absolute": "Outcome's units", "relative": "Fraction of baseline"}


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
