"""Validate a whole table, giving its valid comparisons and every problem with the other rows."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from metadid_core.studies import limits, numbers, percents, tables, words
from metadid_core.studies.columns import NUMERIC, STANDARD, describe
from metadid_core.studies.dataset import Dataset, Note
from metadid_core.studies.numbers import Ambiguous, Reading, quote
from metadid_core.studies.problems import Problem, listed
from metadid_core.studies.rows import RowParser
from metadid_core.studies.study import Comparison
from metadid_core.studies.study_wide import with_blanks_filled, with_labels_filled, with_study_design
from metadid_core.studies.tables import RowLabel


@dataclass(frozen=True)
class CheckedTable:
    """The result of validating a table.

    `studies` has the rows without problems, in table order. `ids` names every row, valid or not.
    """

    studies: tuple[Comparison, ...] = ()
    faults: tuple[Problem, ...] = ()
    namesakes: tuple[tuple[int, ...], ...] = ()  # sets of rows with one name, arm, measure and follow-up
    notes: tuple[Note, ...] = ()
    ids: tuple[str, ...] = ()
    extra_columns: tuple[str, ...] = ()
    mixed_directions: bool = False
    # The text of each column, with a study's blanks filled from its other rows.
    cells: Mapping[str, Sequence[str]] = field(default_factory=dict, repr=False, compare=False)
    spellings: tuple[tuple[int, ...], ...] = ()  # sets of rows whose study's name is written in several ways

    @property
    def problems(self) -> tuple[Problem, ...]:
        """Every problem in the table, in row order."""
        return self.problems_without(())

    def problems_without(self, left_out: Iterable[str]) -> tuple[Problem, ...]:
        """Return the problems that remain when the rows with these ids are left out.

        A repeated name is a problem only while more than one of its rows is included.
        """
        left_out = set(left_out)
        found = [fault for fault in self.faults if fault.study not in left_out]
        remedy = (
            "If they belong to one study, add a column called Arm, Measure or Follow-up to show how they differ. "
            "Otherwise give each row its own name, or delete the repeated row."
        )
        for rows in self.namesakes:
            if len(used := [row for row in rows if self.ids[row] not in left_out]) > 1:
                cause = f"{len(used)} rows have this name, and nothing tells them apart."
                found += (self._name_problem(row, "repeated_name", cause, remedy) for row in used)
        for rows in self.spellings:
            found += self._misspelt([row for row in rows if self.ids[row] not in left_out])
        sizes = Counter(study.name for study in self.studies if study.id not in left_out)
        large = (name for name, size in sizes.items() if size > limits.MAX_STUDY_ROWS)
        found += (limits.too_many_study_rows(name, "rows in this study") for name in large)
        return tuple(sorted(found, key=lambda problem: problem.row or 0))

    def _misspelt(self, rows: Sequence[int]) -> list[Problem]:
        """Report the rows that spell a study's name differently from the first of `rows`.

        If they were treated as separate studies, the same participants would be counted twice.
        """
        names = [tables.canonical(self.cells["study_id"][row]) for row in rows]
        remedy = "If so, spell both names the same way. If not, give it a clearly different name."
        return [
            self._name_problem(row, "similar_name", f"Is this the same study as {quote(names[0])}?", remedy)
            for row, name in zip(rows, names, strict=True)
            if name != names[0]
        ]

    def _name_problem(self, row: int, code: str, cause: str, remedy: str) -> Problem:
        """Return a problem with the study name in this row."""
        return Problem(cause, remedy, self.ids[row], "study_id", row, code=code)


@lru_cache(maxsize=16)
def check(data: Dataset) -> CheckedTable:
    """Validate every row of a dataset. Bad input is reported in the result's `problems` and never raised."""
    typed, ids = tables.by_column(data.table), tables.names(data.table)
    if len(ids) > limits.MAX_STUDIES:
        return CheckedTable(faults=(limits.TOO_MANY_STUDIES,), ids=ids, cells=typed)

    labelled, places = with_labels_filled(typed, tables.row_identities(data.table))
    columns = with_blanks_filled(labelled, places)
    readings = tables.read_numbers(columns)
    extras = {c: _parse_extra_column(columns[c], readings[c]) for c in columns if c not in STANDARD}
    numeric = {name: column for name, column in readings.items() if name in NUMERIC}
    directions = {words.DIRECTION_WORDS.get(words.squash(cell)) for cell in set(columns.get("direction", ()))}
    named: dict[tuple[str, RowLabel], list[int]] = defaultdict(list)
    individual = set(data.reduced)
    levels, suspects = percents.OutcomeLevels.of(columns, numeric), _suspected_codes(numeric)
    sharing = _control_sharing(numeric, places)

    rows, studies = [], []
    for index, place in enumerate(places):
        text = {column: cells[index] for column, cells in columns.items() if cells[index]}
        if not text:
            continue
        cells = {column: numeric[column][index] for column in text if column in numeric}
        given = {column: reading for column, reading in cells.items() if not tables.is_blank(reading)}
        row = RowParser(index, place, text, given, levels, suspects[index], sharing.get(index, 1))
        rows.append(row)
        study = row.study({c: values[index] for c, values in extras.items()}, individual=row.id in individual)
        if "study_id" not in text:
            remedy = "Type one, such as its first author and year."
            row.add_problem("missing_name", "study_id", "This study has no name.", remedy)
        else:
            named[tables.canonical(text["study_id"]), place.label].append(index)
        if any(directions) and numbers.is_missing(text.get("direction", "")):
            cause = "Other studies say whether higher or lower values are better, but this one does not."
            row.add_problem("missing_direction", "direction", cause, "Type higher or lower.")
        if study is not None and not row.problems:
            studies.append(study)

    return CheckedTable(
        studies=with_study_design(studies),
        faults=tuple(problem for row in rows for problem in row.problems),
        namesakes=tuple(tuple(rows) for rows in named.values() if len(rows) > 1),
        notes=(
            *data.notes,
            *_notes([row for row in rows if not row.problems], studies),
            *thousands_note(columns, readings),
            *_filled_blanks_note([name for name in columns if columns[name] != typed[name]]),
        ),
        ids=ids,
        extra_columns=tuple(extras),
        mixed_directions={"higher", "lower"} <= directions,
        cells=columns,
        spellings=_similar_names(columns.get("study_id", ())),
    )


def _filled_blanks_note(columns: Sequence[str]) -> list[Note]:
    """Return a note that names the columns whose blanks were filled from other rows of the same study."""
    if not columns:
        return []
    labels = listed([quote(describe(column)) for column in columns])
    text = f"Blank cells under {labels} were filled in from another row of the same study."
    return [Note(f"{text} A cell that says NA is left as it is.")]


def _similar_names(names: Sequence[str]) -> tuple[tuple[int, ...], ...]:
    """Group the rows whose study names differ only in capitals, spaces, commas, full stops or brackets."""
    alike = defaultdict(list)
    for row, name in enumerate(names):
        alike[tuple(re.findall(r"\d+|[^\s.,()]", tables.canonical(name).casefold()))].append(row)
    groups = (tuple(rows) for parts, rows in alike.items() if parts)
    return tuple(rows for rows in groups if len({names[row] for row in rows}) > 1)


def thousands_note(
    columns: Mapping[str, Sequence[str]], readings: Mapping[str, Sequence[Reading]]
) -> list[Note]:
    """Return a note if an ambiguous number such as 1,250 was read with a thousands separator."""
    for name, column in readings.items():
        for cell, reading in zip(columns[name], column, strict=True):
            large = isinstance(reading, float) and abs(reading) >= 1000
            if large and isinstance(alone := numbers.parse(cell), Ambiguous):
                what = f"Numbers such as {cell} under {quote(describe(name))}"
                why = "because the rest of the table writes decimals with a different mark"
                return [Note(f"{what} were read as {numbers.write(alone.as_thousands)}, {why}.")]
    return []


def _suspected_codes(numeric: Mapping[str, Sequence[Reading]]) -> dict[int, set[str]]:
    """Return, by row number, the columns that seem to hold a missing-value code such as 999."""
    found: dict[int, set[str]] = defaultdict(set)
    if all(map(numbers.MISSING_VALUE_CODES.isdisjoint, numeric.values())):
        return found
    kinds = {name: kind for name in numeric if (kind := numbers.statistic_kind(name))}
    rows = (zip(kinds, row, strict=True) for row in zip(*map(numeric.__getitem__, kinds), strict=True))
    studies = [
        {name: (kinds[name], x) for name, x in row if isinstance(x, float) and not tables.is_blank(x)}
        for row in rows
    ]
    for row, name in numbers.suspected_codes(studies):
        found[row].add(name)
    return found


def _control_sharing(
    numeric: Mapping[str, Sequence[Reading]], places: Sequence[tables.RowIdentity]
) -> dict[int, int]:
    """Count, for each row, the studies whose control group has the same size and change score."""
    if "mean_change_control" not in numeric:
        return {}
    names = ("n_control", "n_post_control", "mean_change_control", "sd_change_control", "se_change_control")
    controls = list(map(repr, zip(*(numeric[name] for name in names if name in numeric), strict=True)))
    users = defaultdict(set)
    for control, place in zip(controls, places, strict=True):
        users[control].add(place.part_of or place.id)
    return {row: len(users[control]) for row, control in enumerate(controls)}


def _parse_extra_column(cells: Sequence[str], readings: Sequence[Reading]) -> list[float | str | None]:
    """Parse a user-defined column into numbers, text, and None for missing values."""
    # In a text column, "none" or "unclear" is a category. In a numeric column it is a missing value.
    worded = None in readings
    return [
        (cell if worded and cell.casefold() in ("none", "unclear", "unknown") else None)
        if tables.is_blank(reading)
        else (reading if isinstance(reading, float) else cell)
        for cell, reading in zip(cells, readings, strict=True)
    ]


def _notes(rows: Sequence[RowParser], studies: Sequence[Comparison]) -> list[Note]:
    """Collect the rows' notes. A conversion that applies to every row gets a single note."""
    notes = [note for row in rows for note in row.notes]
    converted = "errors were turned into SDs, as SE × √n."
    inferred = "was worked out from the results that it gives."
    if len(rows) > 1 and all(row.from_se for row in rows):
        notes.append(Note(f"Standard {converted}"))
    else:
        notes += (Note(f"{row.id}: standard {converted}", row.id) for row in rows if row.from_se)
    if len(rows) > 1 and all(row.inferred for row in rows):
        notes.append(Note(f"Each study's design {inferred}"))
    else:
        designs = {study.id: study.traits.label.lower() for study in studies}
        notes += (Note(f"{r.id}: the design, {designs[r.id]}, {inferred}", r.id) for r in rows if r.inferred)
    return notes
