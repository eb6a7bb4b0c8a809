"""Validate a whole table, giving its valid comparisons and every problem with the other rows.

What describes a whole study is often typed on only one of its rows, so it is first copied to the others.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

from metadid_core.studies import limits, numbers, percents, tables, words
from metadid_core.studies.columns import (
    CORRELATIONS,
    GROUPS,
    NUMERIC,
    OUTCOME,
    ROW_LABELS,
    STANDARD,
    TIMES,
    describe,
)
from metadid_core.studies.dataset import Dataset, Note
from metadid_core.studies.numbers import Ambiguous, Reading, is_missing, parse, quote
from metadid_core.studies.problems import Problem, listed
from metadid_core.studies.rows import RowParser
from metadid_core.studies.study import Arm, Comparison, Group, by_study
from metadid_core.studies.tables import RowIdentity, RowLabel

Columns = Mapping[str, list[str]]
#: These belong to one row. Clusters and crossing, which belong to an arm, are left to `with_study_design`.
_OF_ONE_ROW = frozenset({*STANDARD, *ROW_LABELS, OUTCOME}) - {"randomised", "direction", "same_people"}


def with_labels_filled(
    columns: Columns, places: Sequence[RowIdentity]
) -> tuple[dict[str, list[str]], list[RowIdentity]]:
    """Copy a measure or follow-up that is typed once for a study to its blank rows.

    A study is left as it is if two of its rows would then have the same labels. Returns the new columns and
    places. Row ids do not change, because saved exclusions refer to them.
    """
    filled, located = {name: list(cells) for name, cells in columns.items()}, list(places)
    for rows in _rows_by(places, lambda row: ()):
        sources = {
            name: given[0]
            for name in columns.keys() & {"measure", "follow_up"}
            if len(given := [row for row in rows if columns[name][row]]) == 1
        }
        shared = {name: getattr(places[source].label, name) for name, source in sources.items()}
        labels = {row: places[row].label._replace(**shared) for row in rows}
        if len(set(labels.values())) == len(rows):
            for row, label in labels.items():
                located[row] = places[row]._replace(label=label)
                for name, source in sources.items():
                    filled[name][row] = columns[name][source]
    return filled, located


def with_blanks_filled(columns: Columns, places: Sequence[RowIdentity]) -> dict[str, list[str]]:
    """Fill each blank study-level cell from the one value that is typed for its study, arm or measure.

    A cell stays blank if those values disagree, or if a value is typed on several rows, which suggests that
    the blank is deliberate. "NA" is never replaced. The direction of benefit and correlations are shared only
    within a measure, and a sample size before treatment only among rows with the same baseline.
    """
    arms = _rows_by(places, lambda row: places[row].label.arm)
    measures = _rows_by(places, lambda row: places[row].label.measure)
    studies = _rows_by(places, lambda row: ())
    filled = dict(columns)
    for name in columns.keys() - _OF_ONE_ROW:
        filled[name] = _fill(columns[name], measures if name == "direction" else [*arms, *measures, *studies])
    for name in columns.keys() & CORRELATIONS:
        filled[name] = _fill_correlation(name, columns, places)
    for group in GROUPS:
        if f"n_pre_{group}" in columns and f"mean_pre_{group}" in columns:
            filled[f"n_pre_{group}"] = _fill_baseline_size(group, columns, places)
    return filled


def _rows_by(places: Sequence[RowIdentity], key: Callable[[int], Hashable]) -> list[list[int]]:
    """Group the row numbers within each study by `key`. Studies with a single row are omitted."""
    groups = defaultdict(list)
    for row, place in enumerate(places):
        if place.part_of:
            groups[place.part_of, key(row)].append(row)
    return list(groups.values())


def _fill(cells: Sequence[str], groups: Iterable[Sequence[int]], *, repeats: bool = False) -> list[str]:
    """Fill each blank with the value typed once in a group of its row, unless its groups offer several.

    With `repeats`, the value may be typed on more than one row of the group.
    """
    offered = defaultdict(set)
    for rows in groups:
        given = [cells[row] for row in rows if cells[row]]
        if repeats or len(given) == 1:
            for row in rows:
                offered[row].update(given)
    return [
        offered[row].pop() if not cell and len(offered[row]) == 1 else cell for row, cell in enumerate(cells)
    ]


def _fill_correlation(name: str, columns: Columns, places: Sequence[RowIdentity]) -> list[str]:
    """Fill a correlation column within each measure, except in rows that give or imply their own correlation."""

    def has(row: int, *names: str) -> bool:
        """Return whether the row has a value in any of the named columns."""
        return any(not is_missing(columns[each][row]) for each in names if each in columns)

    def has_own(row: int, group: Group) -> bool:
        """Return whether the row gives the group's correlation, or implies it by pre, post and change SDs or SEs."""
        spreads = (has(row, f"sd_{time}_{group}", f"se_{time}_{group}") for time in TIMES)
        return has(row, "rho", f"rho_{group}") or all(spreads)

    groups = [group for group in GROUPS if name in ("rho", f"rho_{group}")]
    alike = _rows_by(
        places, lambda row: (places[row].label.measure, name == "rho_treatment" and places[row].label.arm)
    )
    return [
        columns[name][row] if cell != columns[name][row] and any(has_own(row, g) for g in groups) else cell
        for row, cell in enumerate(_fill(columns[name], alike))
    ]


def _fill_baseline_size(group: Group, columns: Columns, places: Sequence[RowIdentity]) -> list[str]:
    """Fill a group's sample size before treatment among the rows that have its measure and baseline mean."""
    means = columns[f"mean_pre_{group}"]

    def baseline(row: int) -> Hashable:
        """Return a key that is equal for rows with the same measure and baseline mean, and arm if treated."""
        label = places[row].label
        arm = group == "treatment" and label.arm
        return row if is_missing(means[row]) else (label.measure, arm, parse(means[row]))

    return _fill(columns[f"n_pre_{group}"], _rows_by(places, baseline), repeats=True)


def with_study_design(rows: Sequence[Comparison]) -> tuple[Comparison, ...]:
    """Copy cluster and crossover details to the rows of a study that lack them.

    If the study's rows disagree, the fewest clusters and the largest ICC are used, which is conservative.
    """
    studies = by_study(rows)
    return tuple(_with_design_of(row, studies[row.name]) if row.part_of else row for row in rows)


def _with_design_of(row: Comparison, others: Sequence[Comparison]) -> Comparison:
    """Return `row` with its missing cluster and crossover details taken from `others`, the rows of its study."""
    same_arm = [other for other in others if other.arm.casefold() == row.arm.casefold()]
    icc = max((other.icc for other in others if other.icc is not None), default=None)
    crossover = row.crossover or (row.traits.has_control and any(other.crossover for other in same_arm))
    return replace(
        row,
        control=_clustered(row.control, (other.control for other in others)),
        treatment=_clustered(row.treatment, (other.treatment for other in same_arm)),
        icc=icc if row.icc is None else row.icc,
        crossover=crossover,
        randomised=True if crossover and row.randomised is None else row.randomised,
    )


def _clustered(arm: Arm, others: Iterable[Arm]) -> Arm:
    """Give an arm that has no number of clusters the smallest number among `others`."""
    given = [other.clusters for other in others if other.clusters > 0]
    return replace(arm, clusters=min(given)) if given and arm.n > 0 and not arm.clusters > 0 else arm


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

    given: list[dict[str, Reading]] = [{} for _ in places]
    for name, column in numeric.items():
        for own, reading in zip(given, column, strict=True):
            if not tables.is_blank(reading):
                own[name] = reading

    rows, studies = [], []
    for index, place in enumerate(places):
        text = {column: cells[index] for column, cells in columns.items() if cells[index]}
        if not text:
            continue
        row = RowParser(index, place, text, given[index], levels, suspects[index], sharing.get(index, 1))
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
            *_notes([row for row in rows if not row.problems]),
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


def _notes(rows: Sequence[RowParser]) -> list[Note]:
    """Collect the rows' notes. A conversion that applies to every row gets a single note."""
    notes = [note for row in rows for note in row.notes]
    converted = "errors were turned into SDs, as SE × √n."
    if len(rows) > 1 and all(row.from_se for row in rows):
        notes.append(Note(f"Standard {converted}"))
    else:
        notes += (Note(f"{row.id}: standard {converted}", row.id) for row in rows if row.from_se)
    if any(row.inferred for row in rows):
        notes.append(
            Note("Where a study's design is not stated, it was worked out from the results that it gives.")
        )
    return notes
