"""A review of one or more outcomes: splitting a table among them, choosing one, pooling them and copying settings."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any, Self

from metadid_core.model import (
    ASSUMPTION_CONTROLS,
    COLUMN_SETTINGS,
    SHIFT_SETTINGS,
    Analysis,
    SamplerSettings,
    Settings,
    exchanged,
    preset_of,
)
from metadid_core.reading import unit_columns
from metadid_core.review import edits
from metadid_core.review.outcome import OutcomeAnalysis, Source
from metadid_core.studies import (
    OUTCOME,
    USUAL,
    DataError,
    Dataset,
    Note,
    Table,
    check,
    limits,
    listed,
    numbers,
    quote,
    rename_rows,
    tables,
    under,
)

UNNAMED = "Unnamed outcome"
MAX_OUTCOMES = 300
CORRECTED = "An earlier version saved this analysis. These corrections affect it or one of its scenarios:"
TO_POOL = "If they all measure one thing, rename their column “measure”."
TOO_MANY_OUTCOMES = limits.too_many("outcomes", MAX_OUTCOMES, f"Split the review in two. {TO_POOL}")
# The right share of regression to the mean depends on each outcome's own pre-post correlation.
_ASSUMPTIONS = [name for name in ASSUMPTION_CONTROLS if name not in (*SHIFT_SETTINGS, "regression_to_mean")]
_COPIED = [*_ASSUMPTIONS, *SamplerSettings.model_fields, "interval"]


@dataclass(frozen=True)
class OutcomeRows:
    """One outcome's rows from a larger table.

    `name` is empty if the table names no outcome. `ids` maps row ids in the whole table to those in `data`.
    """

    name: str
    data: Dataset
    ids: dict[str, str]

    def among(self, ids: Collection[str]) -> list[str]:
        """Translate row ids of the whole table into this part's ids, omitting the rows of other outcomes."""
        return [own for whole, own in self.ids.items() if whole in ids]


def outcome_key(name: str) -> str:
    """Normalise an outcome's name, so that names which differ only in case or spaces are equal."""
    return "".join(tables.canonical(name).casefold().split())


def rows_by_outcome(table: Table) -> dict[str, list[int]]:
    """Return the row numbers of each outcome, under the first spelling of its name.

    Rows without an outcome join the only named outcome. If several are named, those rows form another.
    """
    cells = tables.by_column(table).get(OUTCOME, ())
    names: dict[str, str] = {}
    rows: dict[str, list[int]] = {}
    for row, cell in enumerate(cells):
        if any(map(str.strip, table.rows[row])):
            name = UNNAMED if numbers.is_missing(cell) else tables.canonical(cell)
            rows.setdefault(names.setdefault(outcome_key(name), name), []).append(row)
    if len(named := [name for name in rows if name != UNNAMED]) < 2:
        return {name: list(range(len(cells))) for name in named}
    return rows


def split(data: Dataset) -> list[OutcomeRows]:
    """Split a dataset by its outcome column into one or more parts.

    Notes, samples and entries go with their rows. A note about the whole sheet goes to every part.
    """
    ids = tables.names(data.table)
    if not (outcomes := rows_by_outcome(data.table)):
        return [OutcomeRows("", data, dict(zip(ids, ids, strict=True)))]
    settled, parts = tables.with_unambiguous_numbers(data.table), []
    for name, rows in outcomes.items():
        typed, plain = _rows(data.table, rows), _rows(settled, rows)
        # "1,250" may have had its meaning from another outcome's rows.
        table = typed if tables.with_unambiguous_numbers(typed) == plain else plain
        own = dict(zip((ids[row] for row in rows), tables.names(table), strict=True))
        kept, others = rename_rows(data, own), tuple(set(map(under, outcomes)) - {under(name)})
        notes = tuple(note for note in kept.notes if not note.text.startswith(others))
        parts.append(OutcomeRows(name, replace(kept, table=table, notes=notes), own))
    return parts


def _rows(table: Table, rows: Sequence[int]) -> Table:
    """Select rows, dropping the outcome column and the optional columns that only other rows fill."""
    columns = tables.by_column(Table(table.columns, tuple(table.rows[row] for row in rows)))
    whole = len(rows) == len(table.rows)
    kept = (name for name in columns if name != OUTCOME and (whole or name in USUAL or any(columns[name])))
    return tables.from_columns({name: columns[name] for name in kept})


@dataclass(frozen=True)
class Review:
    """One or more outcomes, which are saved and undone together. Each has a unique name, its setting `outcome`."""

    outcomes: tuple[OutcomeAnalysis, ...]
    current: int = field(default=0, compare=False)  # the one in view: looking at another changes nothing
    sources: tuple[Source, ...] = ()
    # The corrected defaults that change its results, if it was just opened from an older file. They are not saved.
    corrections: tuple[str, ...] = field(default=(), compare=False)
    title: str = field(default="", compare=False)  # renaming is not a step of Undo

    @classmethod
    def of(cls, work: OutcomeAnalysis) -> Self:
        """Return a review that has only this outcome."""
        return cls((work,))

    @classmethod
    def from_data(cls, data: Dataset, leave_out: Collection[str] = (), **settings: Any) -> Self:
        """Start a review of new data, with an outcome for each one they name. Raises `DataError` past the limit."""
        review = cls(())
        for part in split(data):
            review = review.with_part(part, leave_out, **settings)
        return review.at(0).with_known_allocations()

    @property
    def work(self) -> OutcomeAnalysis:
        """The outcome that is currently shown."""
        return self.outcomes[self.current]

    @property
    def several(self) -> bool:
        """Whether the review has more than one outcome."""
        return len(self.outcomes) > 1

    @property
    def names(self) -> list[str]:
        """The outcomes' names, in order."""
        return [work.settings.outcome for work in self.outcomes]

    @property
    def datasets(self) -> tuple[Dataset, ...]:
        """The outcomes' datasets, in order."""
        return tuple(work.analysis.data for work in self.outcomes)

    def at(self, place: int) -> Self:
        """Return the review with the outcome at index `place` shown. The index is clamped to the valid range."""
        return replace(self, current=min(max(place, 0), len(self.outcomes) - 1))

    def place_of(self, name: str) -> int | None:
        """Return the index of the outcome with this current or original name, or None."""
        known = [*self.names, *(work.origin for work in self.outcomes)]
        places = (at for at, own in enumerate(known) if outcome_key(own) == outcome_key(name))
        return next((at % len(self.outcomes) for at in places), None) if name.strip() else None

    def with_work(self, work: OutcomeAnalysis, place: int | None = None) -> Self:
        """Replace the outcome at index `place`, or by default the one shown, keeping the names unique."""
        place = self.current if place is None else place
        before, old, after = self.outcomes[:place], self.outcomes[place], self.outcomes[place + 1 :]
        if self.several and work.settings.outcome != old.settings.outcome:
            others = [other.settings.outcome for other in (*before, *after)]
            work = work.with_settings(outcome=_unique_name(work.settings.outcome, others))
        return replace(self, outcomes=(*before, replace(work, origin=old.origin), *after))

    def with_outcome(self, name: str) -> Self:
        """Add an outcome with an empty table, and show it."""
        empty = OutcomeRows(name.strip() or UNNAMED, Dataset(Table(USUAL)), {})
        return self.with_part(empty, (), engine=self.work.settings.engine)

    def without(self, places: Collection[int]) -> Self:
        """Remove the outcomes at these indices, unless that would leave none."""
        kept = tuple(work for at, work in enumerate(self.outcomes) if at not in places)
        place = self.current - sum(at < self.current for at in places)
        return replace(self, outcomes=kept).at(place) if kept else self

    def with_more(self, data: Dataset, leave_out: Collection[str] = ()) -> Self:
        """Append rows to the outcomes that they name, which may be new, or else to the outcome shown.

        Raises `DataError` past a limit.
        """
        review, engine, parts = self, self.work.settings.engine, split(data)
        if parts[0].name and not (self.several or self.names[0] or self.datasets[0].table.rows):
            return self.from_data(data, leave_out, engine=engine)
        for part in parts:
            place = review.place_of(part.name) if part.name else self.current
            if place is None:
                review = review.with_part(part, leave_out, engine=engine)
            else:
                more = review.outcomes[place].with_more(part.data, part.among(leave_out))
                if not review.datasets[place].table.rows:
                    words = settings_from_table(part.data.table)
                    blank = [name for name in words if not getattr(more.settings, name)]
                    more = more.with_settings(**{name: words[name] for name in blank})
                review = review.with_work(more, place).at(place)
        return (review if len(parts) == 1 else review.at(self.current)).with_known_allocations()

    def repeated_studies(self, data: Dataset) -> dict[str, bool]:
        """Return the studies that `with_more` would add to an outcome again, and whether each repeats a row."""
        found: dict[str, bool] = {}
        for part in split(data):
            if (place := self.place_of(part.name) if part.name else self.current) is not None:
                old = set(map(tables.labels_of, tables.records(self.datasets[place].table)))
                studies = {study for study, *_ in old}
                for row in map(tables.labels_of, tables.records(part.data.table)):
                    if row[0] in studies:
                        found[row[0]] = found.get(row[0]) or row in old
        return found

    def with_allocations(self, randomised: Mapping[str, str]) -> Self:
        """Record "yes" or "no" under randomised for the named studies, in every outcome."""
        pairs = ((work, edits.with_allocations(work.analysis.data, randomised)) for work in self.outcomes)
        works = (work if data is work.analysis.data else work.with_data(data) for work, data in pairs)
        return replace(self, outcomes=tuple(works))

    def with_known_allocations(self) -> Self:
        """Fill blanks under randomised from what the other outcomes say about the same study."""
        return self.with_allocations(edits.stated_allocations(self.datasets)) if self.several else self

    def with_part(self, part: OutcomeRows, leave_out: Collection[str], **settings: Any) -> Self:
        """Add one part of a split table as a new outcome, and show it. Raises `DataError` past the limit."""
        if len(self.outcomes) >= MAX_OUTCOMES:
            raise DataError([TOO_MANY_OUTCOMES])
        named = [w if w.settings.outcome.strip() else w.with_settings(outcome=UNNAMED) for w in self.outcomes]
        name = part.name and _unique_name(part.name, [work.settings.outcome for work in named])
        words = settings_from_table(part.data.table) | ({"outcome": name} if name else {})
        work = OutcomeAnalysis.from_data(part.data, **settings | words, exclude=part.among(leave_out))
        origin = name and _unique_name(name, [work.origin for work in named])
        return replace(self, outcomes=(*named, replace(work, origin=origin)), current=len(named))


def as_one_table(review: Review) -> Table:
    """Combine all outcomes into one table with an outcome column. This is the inverse of `split`."""
    parts = []
    for name, data in zip(review.names, review.datasets, strict=True):
        records = [record | {OUTCOME: name} for record in tables.records(data.table)]
        parts.append(tables.from_records(records, ("study_id", OUTCOME, *data.table.columns)))
    return tables.join(parts)


def _unique_name(name: str, taken: Iterable[str]) -> str:
    """Return `name`, with a number added if it is already taken."""
    name, used = tables.canonical(name) or UNNAMED, set(map(outcome_key, taken))
    tries = (f"{name} ({number})" if number > 1 else name for number in count(1))
    return next(free for free in tries if outcome_key(free) not in used)


def settings_from_table(table: Table) -> dict[str, str]:
    """Return the settings `outcome` and `unit`, for those on which all of a table's rows agree."""
    columns = {name.casefold(): cells for name, cells in tables.by_column(table).items()}
    names = {outcome_key(cell): cell for cell in columns.get(OUTCOME, ()) if not numbers.is_missing(cell)}
    words = {"outcome": names.popitem()[1] if len(names) == 1 else "", "unit": unit_columns.shared(table)}
    return {setting: word for setting, word in words.items() if word}


def chosen_outcome(
    source: Dataset | Review, settings: Mapping[str, Any], how: str = 'Choose one, as in outcome="…".'
) -> tuple[Analysis, Mapping[str, Any]]:
    """Return the analysis of the outcome that `settings` names, and the settings still to be applied.

    If there is only one outcome, the setting `outcome` is just its label. If there are several and none
    matches, raises `DataError` with `how` as the remedy.
    """
    if isinstance(source, Dataset):
        if OUTCOME not in source.table.columns or _is_covariate(settings):
            return Analysis(source), settings
        source, how = Review.from_data(source), f"{how} {TO_POOL}"
    if not source.several:
        return source.work.analysis, settings
    name = str(settings.get(OUTCOME, ""))
    if (place := source.place_of(name)) is None:
        names = listed([f"“{name}”" for name in source.names], most=MAX_OUTCOMES)
        lacking = f"No outcome is called {quote(name)}. " if name else ""
        raise DataError.of(
            "choose_outcome", f"{lacking}There are {len(source.names)} outcomes: {names}.", how
        )
    return source.outcomes[place].analysis, {key: value for key, value in settings.items() if key != OUTCOME}


def with_borrowed_sds(analysis: Analysis, settings: Mapping[str, Any]) -> tuple[Analysis, Mapping[str, Any]]:
    """Fill each missing SD from the included studies: for a ratio of means, as a coefficient of variation."""
    stated = analysis.with_settings(
        **{name: settings[name] for name in ("exclude", "scale") if name in settings}
    ).settings
    left_out = tables.rows_called(analysis.data.table, stated.exclude)
    changes = edits.borrowed_sds(analysis.data, left_out, as_cv=stated.analysis_scale.display.log_axis)
    return Analysis(edits.edit(analysis.data, changes).data, analysis.settings), settings


def without_incomplete(analysis: Analysis, settings: Mapping[str, Any]) -> tuple[Analysis, Mapping[str, Any]]:
    """Add the rows that have problems to those that are left out, with a note that says so."""
    stated = analysis.with_settings(exclude=settings.get("exclude", analysis.settings.exclude)).settings
    left_out, data = tables.rows_called(analysis.data.table, stated.exclude), analysis.data
    problems = check(data).problems_without(left_out)
    if not (faulty := list(dict.fromkeys(problem.study for problem in problems if problem.study))):
        return analysis, settings
    count = "1 incomplete row was" if len(faulty) == 1 else f"{len(faulty):,} incomplete rows were"
    note = Note(f"{count} left out, of {len(data.table.rows):,}: {listed(faulty)}.")
    noted = Analysis(replace(data, notes=(note, *data.notes)), analysis.settings)
    return noted, {**settings, "exclude": [*left_out, *faulty]}


def _is_covariate(settings: Mapping[str, Any]) -> bool:
    """Return whether the outcome column is used as a covariate, which means that outcomes are pooled."""
    named = Settings().replace(**{name: settings[name] for name in COLUMN_SETTINGS if name in settings})
    return any(OUTCOME in columns for columns in named.chosen_columns.values())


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
    studies, reasons = tables.study_names(source.analysis.data.table), dict(source.reasons)
    used = {study for row, study in studies.items() if row not in source.settings.exclude}
    gone = {study: reasons.get(row, "") for row, study in studies.items() if study not in used}
    for row, study in tables.study_names(target.analysis.data.table).items():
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
