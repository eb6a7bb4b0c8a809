"""An import run again. What the user has done since the last one is carried over wherever it still applies."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from metadid_core.reading import units
from metadid_core.reading.load import combine
from metadid_core.reading.unclear.rows import shown
from metadid_core.studies import tables
from metadid_core.studies.checks import check
from metadid_core.studies.columns import ESTIMATES, MEASURES, NUMERIC, describe
from metadid_core.studies.dataset import Dataset, Table
from metadid_core.studies.lists import listed
from metadid_core.studies.numbers import as_decimal, quote
from metadid_core.studies.renaming import renamed
from metadid_core.work import edits
from metadid_core.work.review import Review, told
from metadid_core.work.source import Imported, Source
from metadid_core.work.splitting import UNNAMED, Part, spelling, split
from metadid_core.work.work import Work
from pages.data.wizard.matching import Record, matched, means
from pages.data.wizard.rescaling import in_new_unit

_IN_UNITS = (*MEASURES, *ESTIMATES)


@dataclass(frozen=True)
class Reimported:
    """`lost` has a sentence for each edit that no longer applies."""

    review: Review
    lost: tuple[str, ...]


def remembering(review: Review, source: Source, data: Dataset, leave_out: Collection[str]) -> Review:
    """For a review that these data have just joined."""
    places = ((part, review.place_of(part.name)) for part in split(data))
    outcomes = (
        _imported(part, review.work if place is None else review.outcomes[place], leave_out)
        for part, place in places
    )
    return replace(review, source=replace(source, outcomes=tuple(outcomes)))


def reimported(review: Review, source: Source, data: Dataset, leave_out: Collection[str]) -> Reimported:
    """With these data in place of those of the review's last import. Raises `DataError` past a limit."""
    parts, earlier = split(data), review.source.outcomes if review.source else ()
    successors, in_view = _successors(earlier, parts), review.current
    outcomes, lost, emptied = [], list[str](), []
    for at, base in enumerate(earlier):
        part = parts[successors[at]] if at in successors else Part(base.name, Dataset(), {})
        place = next((place for place, own in enumerate(review.outcomes) if own.origin == base.origin), None)
        if place is None:  # The user has removed this outcome, and it stays removed.
            outcomes.append(replace(base, name=part.name, data=part.data))
            continue
        work, sentences = _merged(review.outcomes[place], base, part.data, part.among(leave_out))
        if part.name and work.settings.outcome == base.name:
            work = work.with_settings(outcome=part.name)
        name = review.names[place] or UNNAMED
        lost += (f"{name} · {sentence}" if review.several else sentence for sentence in sentences)
        review = review.with_work(work, place)
        if at in successors:
            outcomes.append(_imported(part, work, leave_out))
        elif not work.analysis.data.table.rows:
            emptied.append(place)
            lost.append(f"The outcome {quote(name)} is no longer in the import, and its settings go with it.")
    for at, part in enumerate(parts):
        if at not in successors.values():
            named = replace(part, name=part.name or told(part.data.table).get("outcome", UNNAMED))
            review = review.with_part(named, leave_out, engine=review.work.settings.engine)
            outcomes.append(_imported(part, review.work, leave_out))
    review = review.at(in_view).without(emptied).with_known_allocations()
    return Reimported(replace(review, source=replace(source, outcomes=tuple(outcomes))), tuple(lost))


def _imported(part: Part, work: Work, leave_out: Collection[str]) -> Imported:
    data = Dataset(part.data.table, notes=part.data.notes)
    return Imported(part.name, work.origin, data, tuple(part.among(leave_out)))


def _successors(earlier: Sequence[Imported], parts: Sequence[Part]) -> dict[int, int]:
    """The part that continues each outcome: that of its name, or else one with the same numbers in any unit.

    Settings must not pass to another outcome, above all which way is better.
    """
    by_name = {spelling(part.name): at for at, part in enumerate(parts) if part.name}
    found = {at: by_name[name] for at, base in enumerate(earlier) if (name := spelling(base.name)) in by_name}
    left = {at: _all_means(part.data) for at, part in enumerate(parts) if at not in found.values()}
    for at, base in enumerate(earlier):
        if at not in found and left:
            own = _all_means(base.data)
            shared = {other: len(own & theirs) for other, theirs in left.items()}
            if not any(shared.values()):
                shared = {other: _rescaled(base.data, parts[other].data) for other in left}
            if shared[best := max(shared, key=shared.__getitem__)]:
                found[at] = best
                del left[best]
    return found


def _rescaled(old: Dataset, new: Dataset) -> int:
    """How many rows are in another unit, with their results all multiplied by one factor."""
    was, now = _records(old), _records(new)
    pairs, count = matched(was, now), 0
    for row in _converted(old.table, new.table, pairs):
        cells = (
            (as_decimal(was[row].get(name, "")), as_decimal(now[pairs[row]].get(name, "")))
            for name in _IN_UNITS
        )
        factors = [after / before for before, after in cells if abs(before * after) > 0]
        count += len(factors) > 1 and math.isclose(min(factors), max(factors), rel_tol=0.01)
    return count


def _all_means(data: Dataset) -> set[tuple[str, ...]]:
    return set(filter(None, map(means, _records(data))))


def _records(data: Dataset) -> list[dict[str, str]]:
    return tables.records(tables.settled(data.table))


def _merged(work: Work, base: Imported, new: Dataset, leave_out: Collection[str]) -> tuple[Work, list[str]]:
    """Three ways: the table as it was imported, as the user has left it, and as it is imported now."""
    mine = work.analysis.data
    was, edited, now = map(_records, (base.data, mine, new))
    to_mine, to_new, names = matched(was, edited), matched(was, now), tables.names(mine.table)
    added = sorted(set(range(len(edited))) - set(to_mine.values()))
    converted = _converted(base.data.table, new.table, to_new)
    changes = dict(edits.deletion(new, (to_new[row] for row in to_new if row not in to_mine)))
    lost, rows = list[tuple[str, str]](), {}
    for row, own in to_mine.items():
        if row in to_new:
            kept, dropped = _cells(was[row], edited[own], now[to_new[row]], converted=row in converted)
            changes |= {(to_new[row], column): cell for column, cell in kept.items()}
            lost += ((names[own], sentence) for sentence in dropped)
            rows[own] = to_new[row]
        elif _edits(was[row], edited[own]).keys() - {"randomised", "direction"}:
            lost.append((names[own], "this row is no longer in the import, and your edits go with it."))
    # A row that was typed in may since have been added to the sheet.
    fresh = sorted(set(range(len(now))) - set(to_new.values()))
    both = matched([edited[own] for own in added], [now[row] for row in fresh])
    for at, own in enumerate(added):
        rows[own] = fresh[both[at]] if at in both else len(now) + at
        if at in both:
            lost.append((names[own], "the import now has this row, which replaces the one that you added."))
        else:
            changes |= {(rows[own], column): cell for column, cell in edited[own].items()}
    own_columns = (name for name in mine.table.columns if name not in base.data.table.columns)
    table = tables.from_records(now, (*new.table.columns, *own_columns))
    result = edits.edit(replace(new, table=table), changes)
    moved = {names[own]: result.names[row] for own, row in rows.items() if row in result.names}

    # What was typed into the form, or came from elsewhere, goes on with the rows whose numbers are still the user's.
    overruled = {*dict(lost), *(names[to_mine[row]] for row in converted if row in to_mine)}
    intact = {old: name for old, name in moved.items() if old not in overruled}
    stories = renamed(_beyond(mine, base.data, {names[own] for own in added}), intact)
    data = replace(combine([result.data, stories]), table=result.data.table)

    arriving = result.moved(tables.names(new.table))
    work = _ticked(
        work.with_data(data, moved),
        {moved[name] for name in base.left_out if name in moved},
        [arriving[name] for name in leave_out if name in arriving],
    )
    sentences = [f"{name}: {sentence}" for name, sentence in lost]
    before, unit = units.shared(base.data.table), units.shared(new.table)
    if not converted:
        return work.with_settings(unit=unit) if work.settings.unit == before else work, sentences
    work, unset = in_new_unit(work, unit)
    typed = [moved[names[own]] for at, own in enumerate(added) if at not in both and names[own] in moved]
    work, unticked = _set_aside(work, typed, before or "another unit")
    return work, [*sentences, *unticked, *unset]


def _converted(was: Table, now: Table, pairs: Mapping[int, int]) -> set[int]:
    """The earlier rows that are now in another unit."""
    old, new = ([*map(units.spelling, units.by_row(table))] for table in (was, now))
    return {row for row, to in pairs.items() if old[row] and new[to] and old[row] != new[to]}


def _set_aside(work: Work, added: Sequence[str], unit: str) -> tuple[Work, list[str]]:
    """The import converts only its own rows, so the others must not be pooled with them."""
    ticked = [name for name in added if name not in work.settings.exclude]
    unexplained = [name for name in added if name not in dict(work.reasons)]
    why = f"added while the outcome was in {unit}"
    work = work.with_settings(exclude=[*work.settings.exclude, *ticked])
    return work.with_reason(unexplained, f"It was {why}"), [
        f"{name}: this row was {why}, so it is unticked. Check its numbers before you tick it."
        for name in ticked
    ]


def _ticked(work: Work, were_faulty: set[str], are_faulty: Sequence[str]) -> Work:
    """A row that was unticked only for its problems comes back once it has none."""
    faulty = {problem.study for problem in check(work.analysis.data).problems}
    mended = were_faulty - faulty - dict(work.reasons).keys()
    unticked = [*work.settings.exclude, *(name for name in are_faulty if name in faulty)]
    return work.with_settings(exclude=[name for name in dict.fromkeys(unticked) if name not in mended])


def _edits(was: Record, edited: Record) -> dict[str, str]:
    cells = {column: edited.get(column, "") for column in {**was, **edited}}
    return {column: cell for column, cell in cells.items() if cell != was.get(column, "")}


def _cells(
    was: Record, edited: Record, now: Record, *, converted: bool
) -> tuple[Mapping[str, str], list[str]]:
    """The edits to one row that still apply, and why the others do not. The newer word is the import's."""
    numbers = [column for column in NUMERIC if was.get(column)]
    # After a swap of the groups, or in other units, a typed number would not mean what it did.
    alike = 2 * sum(was[column] == now.get(column) for column in numbers) >= len(numbers)
    kept, lost, stale = {}, [], []
    for column, cell in _edits(was, edited).items():
        if (theirs := now.get(column, "")) == cell:
            continue
        if theirs != was.get(column, ""):
            lost.append(
                f"its {describe(column)} is now {shown(theirs)}, where you had made it {shown(cell)}."
            )
        elif (column in NUMERIC and not alike) or (converted and column in _IN_UNITS):
            stale.append(describe(column))
        else:
            kept[column] = cell
    if stale:
        changed = "its unit has" if converted else "most of its numbers have"
        lost.append(f"{changed} changed, so what you typed as {listed(stale)} is not kept.")
    return kept, lost


def _beyond(mine: Dataset, base: Dataset, added: Collection[str]) -> Dataset:
    """The notes, entries and samples that did not come from the import."""
    told = set(base.notes)
    return replace(
        mine,
        table=Table(),
        notes=tuple(note for note in mine.notes if note not in told),
        samples=tuple(sample for sample in mine.samples if sample.study in added),
        reduced=tuple(name for name in mine.reduced if name in added),
    )
