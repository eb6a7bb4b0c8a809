"""Edits that would fix a problem in the table, which a screen offers as buttons."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from metadid_core.reading import distinct
from metadid_core.review import edits
from metadid_core.studies import (
    DESIGN_LABELS,
    DISPLAYS,
    NUMERIC,
    Dataset,
    Problem,
    check,
    columns,
    numbers,
    percents,
    rows,
    tables,
    words,
)

_SCALES = {"smd": "Standardised", "absolute": "Outcome's units", "relative": "Fraction of baseline"}
_RATIOS = [display.name for display in DISPLAYS.values() if display.log_axis]
#: The values that can be offered for a column, each with its label.
_CHOICES: dict[str, Mapping[Any, str]] = {
    "design": DESIGN_LABELS,
    "effect_scale": _SCALES,
    "change_unit": percents.UNIT_LABELS,
    **{c: {"yes": "Yes", "no": "No"} for c in ("randomised", "crossover", "same_people", "values_confirmed")},
}


@dataclass(frozen=True)
class Remedy:
    """A button's label, and the edits that it makes."""

    label: str
    changes: edits.Changes


def cell_of(data: Dataset, problem: Problem) -> str:
    """Return the text of the cell that a problem is about."""
    return "" if problem.row is None else _record(data, problem.row).get(problem.column or "", "")


def remedies(
    data: Dataset, problem: Problem, left_out: Collection[str] = (), *, of_ratios: bool = False
) -> list[Remedy]:
    """Return the remedies for a problem. The rows that are `left_out` supply no SDs.

    `of_ratios` says that the outcome is pooled as ratios, for which a coefficient of variation can be borrowed.
    """
    if problem.row is None or problem.column is None:
        return []
    row, column, text = problem.row, problem.column, cell_of(data, problem)
    alike = [other.row for other in check(data).problems if other.column == column and other.row is not None]

    def fill(label: str, value: str) -> Remedy:
        """Give this value to every row with the same fault."""
        rows = [other for other in alike if _record(data, other).get(column, "") == text]
        where = f" in all {len(rows)} such rows" if len(rows) > 1 else ""
        return Remedy(label + where, {(other, column): value for other in rows})

    if column == "study_id" and (usual := _other_spelling(data, row)):
        return [Remedy(f"Yes, call it {usual}", {(row, column): usual})]
    if column == "study_id" and text:
        return [
            Remedy("Number the repeats", _numbered(data)),
            Remedy("Delete this row", edits.deletion(data, [row])),
        ]
    if column == "design" and text:
        return [fill("Infer the design from the cells", "")]
    if column == "effect_scale" and _record(data, row).get("effect_ratio"):
        return [fill(name.capitalize(), name) for name in _RATIOS]
    if problem.code == "ratio_or_logarithm":
        return [fill("It is the logarithm", f"log {DISPLAYS[words.SCALE_WORDS[words.squash(text)]].name}")]
    if column in _CHOICES:
        return [fill(label, value) for value, label in _CHOICES[column].items()]
    if column == "direction":
        ways = ("higher", "lower")
        single = [Remedy(f"{way.title()} is better", {(row, column): way}) for way in ways]
        return single + [remedy for way in ways if len((remedy := fill(way.title(), way)).changes) > 1]
    if column not in NUMERIC:
        return []
    if problem.code == "missing_value_code":
        return [
            Remedy("It means missing", {(row, column): ""}),
            Remedy("It is a real value", {(row, "values_confirmed"): "yes"}),
        ]
    if column in columns.ESTIMATES and "%" in problem.remedy and percents.add_percent_sign(text) != text:
        cells = {(at, name): cell for at in alike for name, cell in _record(data, at).items()}
        signed = {
            place: percents.add_percent_sign(cells[place]) for place in cells if place[1] in columns.ESTIMATES
        }
        return [Remedy("These are percentages", signed)]
    kinds = (True, False) if of_ratios else (False,)
    loans = (remedy for as_cv in kinds for remedy in _borrowing(data, row, column, left_out, as_cv=as_cv))
    return [*loans, *_for_number(data, row, column, text)]


def _borrowing(
    data: Dataset, row: int, column: str, left_out: Collection[str], *, as_cv: bool
) -> list[Remedy]:
    """Offer to borrow a missing SD, for this row or for every row that lacks one.

    A coefficient of variation is also the remedy for a group of one, which can have no SD of its own.
    """
    is_single = (
        as_cv and column in columns.ALL_COUNTS and numbers.parse(_record(data, row).get(column, "")) == 1
    )
    if column not in columns.SDS and not is_single:
        return []
    every = edits.borrowed_sds(data, set(left_out) - {check(data).ids[row]}, as_cv=as_cv)
    if (row, columns.BORROWED if is_single else column) not in every:
        return []
    own = {place: text for place, text in every.items() if place[0] == row}
    count, what = (
        len({other for other, _ in every}),
        "the coefficient of variation (CV)" if as_cv else "from similar studies",
    )
    more = [Remedy(f"Borrow {'the CV ' * as_cv}in all {count} such rows", every)] if count > 1 else []
    return [Remedy(f"Borrow {what}", own), *more]


def _for_number(data: Dataset, row: int, column: str, text: str) -> list[Remedy]:
    """Return the remedies for a number that is ambiguous, paired with another, invalid or missing."""
    record = _record(data, row)
    if isinstance(reading := numbers.parse(text), numbers.Ambiguous) and (
        doubts := _doubts(data, reading.mark)
    ):
        more = ", and the same for similar numbers" if len(doubts) > 1 else ""
        signs = {at: "%" * percents.has_percent_sign(_record(data, at[0])[at[1]]) for at in doubts}
        offers = []
        for way in ("as_decimal", "as_thousands"):
            cells = {at: numbers.write_unambiguously(getattr(doubts[at], way)) + signs[at] for at in doubts}
            offers.append(Remedy(f"It means {numbers.write(getattr(reading, way))}{more}", cells))
        return offers
    if (pair := numbers.split_pair(text)) and column.startswith("mean_"):
        mean, spread = pair
        return [
            Remedy(f"{spread} is the {kind.upper()}", {(row, column): mean, (row, kind + column[4:]): spread})
            for kind in ("sd", "se")
        ]
    design = words.DESIGN_WORDS.get(words.squash(record.get("design", "")))
    if design is None or column not in columns.required(design):
        return [] if numbers.is_missing(text) else [Remedy("Leave it blank", {(row, column): ""})]
    given = {name for name, cell in record.items() if name != column and not numbers.is_missing(cell)}
    return [
        Remedy(f"Use it as {DESIGN_LABELS[other].lower()}", {(row, "design"): other, (row, column): ""})
        for other in rows.possible_designs(frozenset(given))
        if other != design and numbers.is_missing(text)
    ]


def _record(data: Dataset, row: int) -> dict[str, str]:
    """Return a row's cells by column, without surrounding spaces."""
    return dict(zip(data.table.columns, map(str.strip, data.table.rows[row]), strict=False))


def _doubts(data: Dataset, mark: str) -> dict[tuple[int, str], numbers.Ambiguous]:
    """Return the cells in which `mark` could be a decimal mark or a thousands separator."""
    readings = tables.read_numbers(tables.by_column(data.table))
    return {
        (row, column): reading
        for column in NUMERIC
        for row, reading in enumerate(readings.get(column, ()))
        if isinstance(reading, numbers.Ambiguous) and reading.mark == mark
    }


def _other_spelling(data: Dataset, row: int) -> str:
    """Return the first spelling of this row's study name, or a blank if it is the same."""
    names = [tables.canonical(name) for name in tables.typed_names(data.table)]
    first = next((names[rows[0]] for rows in check(data).spellings if row in rows), "")
    return "" if first == names[row] else first


def _numbered(data: Dataset) -> edits.Changes:
    """Return the edits that add a number to each repeated study name."""
    names = tables.typed_names(data.table)
    numbered = distinct([tables.canonical(name) for name in names])
    return {(row, "study_id"): numbered[row] for _, *repeats in check(data).namesakes for row in repeats}
