"""What describes a whole study is often typed on only one of its rows, and then holds for the others."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace

from metadid_core.studies.columns import CORRELATIONS, GROUPS, OUTCOME, ROW_LABELS, STANDARD, TIMES
from metadid_core.studies.numbers import is_missing, parse
from metadid_core.studies.study import Arm, Comparison, Group, by_study
from metadid_core.studies.tables import RowIdentity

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
        return any(not is_missing(columns[each][row]) for each in names if each in columns)

    def has_own(row: int, group: Group) -> bool:
        spreads = (has(row, f"sd_{time}_{group}", f"se_{time}_{group}") for time in TIMES)
        return has(row, "rho", f"rho_{group}") or all(spreads)

    groups = [group for group in GROUPS if name in ("rho", f"rho_{group}")]
    alike = _rows_by(
        places, lambda row: (places[row].label.measure, name == "rho_treatment" and places[row].label.arm)
    )
    return [
        columns[name][row] if any(has_own(row, group) for group in groups) else cell
        for row, cell in enumerate(_fill(columns[name], alike))
    ]


def _fill_baseline_size(group: Group, columns: Columns, places: Sequence[RowIdentity]) -> list[str]:
    """Fill a group's sample size before treatment among the rows that have its measure and baseline mean."""
    means = columns[f"mean_pre_{group}"]

    def baseline(row: int) -> Hashable:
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
