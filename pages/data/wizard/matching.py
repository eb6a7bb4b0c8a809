"""Which rows of two versions of a table are the same rows."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence

from metadid_core.studies.columns import MEANS
from metadid_core.studies.tables import canonical, labels_of

Record = Mapping[str, str]


def matched(old: Sequence[Record], new: Sequence[Record]) -> dict[int, int]:
    """The new row by the old. A row is known by its name and labels, or after a renaming by its means."""
    pairs: dict[int, int] = {}
    for key in (lambda record: (labels_of(record), means(record)), labels_of, means):
        taken = set(pairs.values())
        before = _by(key, old, (row for row in range(len(old)) if row not in pairs))
        after = _by(key, new, (row for row in range(len(new)) if row not in taken))
        for value, rows in before.items():
            if value:
                pairs.update(zip(rows, after.get(value, ()), strict=False))
    # A study's only row stays its row, whatever else changed.
    before, after = (_by(_study, records, range(len(records))) for records in (old, new))
    taken = set(pairs.values())
    for study, (row, *others) in before.items():
        if (
            not others
            and row not in pairs
            and len(found := after.get(study, [])) == 1
            and found[0] not in taken
        ):
            pairs[row] = found[0]
    return pairs


def means(record: Record) -> tuple[str, ...]:
    """In no particular column, so that they outlast a swap of the groups."""
    return tuple(sorted(filter(None, map(record.get, (*MEANS, "effect")))))


def _study(record: Record) -> str:
    return canonical(record.get("study_id", ""))


def _by(
    key: Callable[[Record], Hashable], records: Sequence[Record], rows: Iterable[int]
) -> dict[Hashable, list[int]]:
    found = defaultdict(list)
    for row in rows:
        found[key(records[row])].append(row)
    return found
