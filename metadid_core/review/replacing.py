"""Adding a source to a review, and replacing one source's rows with those of a corrected file."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from metadid_core.model import Analysis, Scenario, label, scale_conversion
from metadid_core.reading import distinct, unit_columns
from metadid_core.review import edits
from metadid_core.review.outcome import Imported, OutcomeAnalysis, Source, SourceRow
from metadid_core.review.review import UNNAMED, OutcomeRows, Review, outcome_key, split
from metadid_core.studies import (
    DISPLAYS,
    NUMERIC,
    Dataset,
    check,
    columns,
    listed,
    quote,
    rename_rows,
    tables,
)

Record = Mapping[str, str]


def _in_new_unit(work: OutcomeAnalysis, unit: str) -> tuple[OutcomeAnalysis, list[str]]:
    """Update an outcome whose data are now in `unit`. Also returns sentences on what its scenarios lost."""
    data, work = work.analysis.data, work.in_new_unit(unit)
    if work.forest.axis and DISPLAYS[work.forest.axis.scale].has_unit:
        work = replace(work, forest=replace(work.forest, axis=None))
    sentences, scenarios = [], []
    for scenario in work.scenarios:
        settings = scenario.settings
        if settings.analysis_scale.has_unit:
            if lost := dict.fromkeys(
                f"the {label(each.setting).lower()}" for each in scale_conversion.as_stated(settings)
            ):
                what = f"The scenario {quote(scenario.name)} no longer sets {listed(list(lost))}"
                sentences.append(f"{what}, because the unit has changed.")
            settings = scale_conversion.without_amounts(Analysis(data, settings)).settings
        scenarios.append(Scenario(scenario.name, settings.replace(unit=unit)))
    return replace(work, scenarios=tuple(scenarios)), sentences


@dataclass
class Replacement:
    """A review after a source was replaced, with sentences on the `changes` and on the user's `lost` edits."""

    review: Review
    changes: list[str] = field(default_factory=list)
    lost: list[str] = field(default_factory=list)


def with_source(review: Review, source: Source, data: Dataset, leave_out: Collection[str] = ()) -> Review:
    """Record the source of `data`, whose rows must just have been appended to the review."""
    taken = {other.name for other in review.sources}
    taken |= {each.source for work in review.outcomes for each in work.source_rows}
    name, outcomes = distinct([*taken, source.name])[-1], []
    for part in split(data):
        place = review.place_of(part.name)
        place = review.current if place is None else place
        review = review.with_work(_with_last_rows(review.outcomes[place], name, part), place)
        outcomes.append(_imported(part, review.outcomes[place], leave_out))
    source = replace(source, name=name, mapping=source.mapping.shareable(), outcomes=tuple(outcomes))
    return replace(review, sources=(*review.sources, source))


def replace_source(
    review: Review, source: Source, data: Dataset, leave_out: Collection[str] = ()
) -> Replacement:
    """Put these data in place of the rows of the review's source of the same name. Other rows are not touched.

    Raises `DataError` past a limit.
    """
    earlier = next(other for other in review.sources if other.name == source.name).outcomes
    parts, in_view = split(data), review.current
    result, outcomes, emptied = Replacement(review), [], []
    for base in earlier:
        lone = len(earlier) == len(parts) == 1 and not (base.name and parts[0].name)
        same = (part for part in parts if lone or outcome_key(part.name) == outcome_key(base.name))
        part = next(same, None)
        parts = [other for other in parts if other is not part]
        place = next((at for at, work in enumerate(review.outcomes) if work.origin == base.origin), None)
        if place is None or not _rows_of(review.outcomes[place], source.name):
            result.lost.append(
                f"The rows of {quote(base.name or source.name)} have since been removed, or pooled with another "
                "outcome's, and are not imported again."
            )
            outcomes.append(base)
            continue
        new = part or OutcomeRows(base.name, Dataset(), {})
        work, changes, lost = _with_new_rows(review.outcomes[place], source.name, base, new, leave_out)
        name = review.names[place] or UNNAMED
        prefix = f"{name} · " * review.several
        result.changes += (prefix + sentence for sentence in changes)
        result.lost += (prefix + sentence for sentence in lost)
        review = review.with_work(work, place)
        if part:
            outcomes.append(_imported(part, work, leave_out))
        elif not work.analysis.data.table.rows:
            emptied.append(place)
            result.lost.append(f"The outcome {quote(name)} is removed, along with its settings.")
    for part in parts:
        # Settings must not pass to another outcome, above all which way is better.
        if (place := review.place_of(part.name)) is None:
            named = replace(part, name=part.name or UNNAMED)
            review = review.with_part(named, leave_out, engine=review.work.settings.engine)
            place = review.current
        else:
            more = review.outcomes[place].with_more(part.data, part.among(leave_out))
            review = review.with_work(more, place)
        review = review.with_work(_with_last_rows(review.outcomes[place], source.name, part), place)
        outcomes.append(_imported(part, review.outcomes[place], leave_out))
        result.changes.append(f"{review.names[place]}: {len(part.ids):,} rows are new.")
    source = replace(source, mapping=source.mapping.shareable(), outcomes=tuple(outcomes))
    sources = tuple(source if other.name == source.name else other for other in review.sources)
    result.review = replace(review.at(in_view).without(emptied).with_known_allocations(), sources=sources)
    return result


def match_rows(old: Sequence[Record], new: Sequence[Record]) -> dict[int, int]:
    """Map old row numbers to new ones, matching rows by their labels, or else by their ids."""
    old_labels, new_labels = list(map(tables.labels_of, old)), list(map(tables.labels_of, new))
    places: dict[tuple[str, ...], list[int]] = {}
    for at, labels in enumerate(new_labels):
        places.setdefault(labels, []).append(at)
    pairs = {at: same.pop(0) for at, labels in enumerate(old_labels) if (same := places.get(labels))}
    old_ids, new_ids = (tables.names(tables.from_records(records)) for records in (old, new))
    taken = set(pairs.values())
    free = {name: at for at, name in enumerate(new_ids) if at not in taken}
    return {at: free[name] for at, name in enumerate(old_ids) if name in free} | pairs


def _imported(part: OutcomeRows, work: OutcomeAnalysis, leave_out: Collection[str]) -> Imported:
    """Return the record of one outcome's imported rows, against which a later import is compared."""
    data = Dataset(part.data.table, notes=tuple(note for note in part.data.notes if note.study is None))
    return Imported(part.name, work.origin, data, tuple(part.among(leave_out)))


def _with_last_rows(work: OutcomeAnalysis, source: str, part: OutcomeRows) -> OutcomeAnalysis:
    """Link an outcome's last rows, which are those of `part`, to their source."""
    names = tables.names(work.analysis.data.table)
    last = names[len(names) - len(part.data.table.rows) :]
    added = (SourceRow(name, source, position) for position, name in enumerate(last))
    return replace(work, source_rows=(*work.source_rows, *added))


def _rows_of(work: OutcomeAnalysis, source: str) -> dict[int, int]:
    """Map each position in a source to the number of its row in the outcome's table."""
    rows = {name: row for row, name in enumerate(tables.names(work.analysis.data.table))}
    links = (each for each in work.source_rows if each.source == source)
    return {each.position: rows[each.row] for each in links if each.row in rows}


def _with_new_rows(
    work: OutcomeAnalysis, source: str, base: Imported, part: OutcomeRows, leave_out: Collection[str]
) -> tuple[OutcomeAnalysis, list[str], list[str]]:
    """Merge a corrected file's rows into an outcome, given `base`, the rows of the earlier import.

    A row that is unchanged in the file keeps the user's edits. A row whose numbers changed takes the file's.
    Returns the outcome, sentences on what changed, and sentences on the edits that were lost.
    """
    mine = replace(work.analysis.data, table=tables.with_unambiguous_numbers(work.analysis.data.table))
    was, edited, now = (
        tables.records(tables.with_unambiguous_numbers(data.table)) for data in (base.data, mine, part.data)
    )
    rows, pairs, names = _rows_of(work, source), match_rows(was, now), tables.names(mine.table)
    cells: dict[tuple[int, str], str] = {}
    changes, lost, places, own_numbers = [], [], {}, set()
    for position, old in enumerate(was):
        if position not in rows:
            if position in pairs and _differences(old, now[pairs[position]]):
                lost.append(
                    f"{old['study_id']}: you deleted this row, so its changes in the file are not imported."
                )
            continue
        row = rows[position]
        if position not in pairs:
            cells |= edits.deletion(mine, [row])
            changes.append(f"{names[row]} is removed.")
            continue
        new, places[pairs[position]] = now[pairs[position]], row
        theirs, typed = _differences(old, new), _differences(old, edited[row])
        # After a swap of the groups, or in another unit, a typed number would not mean what it did.
        new_numbers = not set(theirs).isdisjoint(NUMERIC)
        overruled = [name for name in typed if name in theirs or (new_numbers and name in NUMERIC)]
        cells |= {(row, name): new.get(name, "") for name in (*theirs, *overruled)}
        own_numbers |= {pairs[position]} if (set(typed) - set(overruled)) & set(NUMERIC) else set()
        if theirs:
            each = [
                f"{columns.describe(n)} from {old.get(n) or 'blank'} to {new.get(n) or 'blank'}"
                for n in theirs
            ]
            changes.append(f"{names[row]}: {listed(each, most=4)}.")
        if dropped := [name for name in overruled if name in _differences(edited[row], new)]:
            what = listed(
                [f"{columns.describe(name)} ({edited[row].get(name) or 'blank'})" for name in dropped]
            )
            lost.append(
                f"{names[row]}: the file has changed this row, so what you typed as {what} is not kept."
            )
    arriving = tables.names(part.data.table)
    for row, position in enumerate(sorted(set(range(len(now))) - set(pairs.values())), len(edited)):
        cells |= {(row, name): cell for name, cell in now[position].items()}
        places[position] = row
        changes.append(f"{arriving[position]} is new.")

    # The source's notes and samples give way to the new ones, except in rows whose numbers are still the user's.
    fresh = {position: row for position, row in places.items() if position not in own_numbers}
    others = {name: name for row, name in enumerate(names) if row not in set(fresh.values())}
    kept = rename_rows(mine, others)
    result = edits.edit(replace(kept, notes=tuple(n for n in kept.notes if n not in base.data.notes)), cells)
    story = rename_rows(part.data, {arriving[position]: result.names[row] for position, row in fresh.items()})
    data = replace(
        result.data,
        notes=tuple(dict.fromkeys((*story.notes, *result.data.notes))),
        samples=(*result.data.samples, *story.samples),
        reduced=(*result.data.reduced, *story.reduced),
    )
    work = work.with_data(data, result.moved(names))
    tracked = (SourceRow(result.names[row], source, position) for position, row in places.items())
    untouched = (each for each in work.source_rows if each.source != source)
    work = replace(work, source_rows=(*untouched, *tracked))
    were_faulty = [at for at, name in enumerate(tables.names(base.data.table)) if name in base.left_out]
    left_out = part.among(leave_out)
    were = {result.names[places[pairs[at]]] for at in were_faulty if pairs.get(at) in places}
    are = [result.names[row] for position, row in places.items() if arriving[position] in left_out]
    before, unit = unit_columns.shared(base.data.table), unit_columns.shared(part.data.table)
    work, unset = _in_unit(_update_exclusions(work, were, are), source, before, unit)
    return work, changes, [*lost, *unset]


def _differences(old: Record, new: Record) -> list[str]:
    """Return the columns in which two rows differ."""
    return [name for name in {**old, **new} if old.get(name, "") != new.get(name, "")]


def _update_exclusions(
    work: OutcomeAnalysis, were_faulty: set[str], are_faulty: Sequence[str]
) -> OutcomeAnalysis:
    """Exclude the newly faulty rows, and include again those that were excluded only for problems now fixed."""
    faulty = {problem.study for problem in check(work.analysis.data).problems}
    fixed = were_faulty - faulty - dict(work.reasons).keys()
    unticked = [*work.settings.exclude, *(name for name in are_faulty if name in faulty)]
    return work.with_settings(exclude=[name for name in dict.fromkeys(unticked) if name not in fixed])


def _in_unit(work: OutcomeAnalysis, source: str, before: str, unit: str) -> tuple[OutcomeAnalysis, list[str]]:
    """Handle a change of a source's unit, by excluding rows and clearing settings that are in the old unit."""
    if not (before and unit) or unit_columns.spelling(before) == unit_columns.spelling(unit):
        return work.with_settings(unit=unit) if work.settings.unit == before else work, []
    work, sentences = _in_new_unit(work, unit)
    table, own = work.analysis.data.table, set(_rows_of(work, source).values())
    units = map(unit_columns.spelling, unit_columns.by_row(table))
    stale = (at for at, given in enumerate(units) if at not in own and given != unit_columns.spelling(unit))
    others = [name for row in stale if (name := tables.names(table)[row]) not in work.settings.exclude]
    why = f"was added while the outcome was in {before}"
    unticked = [f"{name}: it {why}, so it is unticked." for name in others]
    return work.leaving_out(others).with_reason(others, f"It {why}"), [*unticked, *sentences]
