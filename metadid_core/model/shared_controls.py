"""Studies that go by different names, but have one control group."""

from collections import defaultdict
from collections.abc import Sequence

from metadid_core.studies.columns import TIMES
from metadid_core.studies.study import Cell, Study, Time


def sharing(studies: Sequence[Study]) -> list[list[Study]]:
    """Find sets of differently named studies that report the same control group, even if some report more of it."""
    rows = [study for study in studies if study.traits.has_control and not study.reported]
    cells = [
        (s.control.n, cell.mean) for s in rows for cell in (s.control.post, s.control.change) if cell.sd > 0
    ]
    if len(set(cells)) == len(cells):  # as is usual, and quick to see
        return []
    first_of: dict[str, str] = {}
    giving: dict[tuple[float, Cell], list[Study]] = defaultdict(list)
    for study in sorted(rows, key=lambda study: -len(_given(study))):
        fuller = giving[study.control.n, _used(study).popitem()[1]]
        first = next((other for other in fuller if _repeats(study, other)), study)
        first_of[study.id] = first.id
        if first is study:
            for cell in _given(study).values():
                giving[study.control.n, cell].append(study)
    groups = defaultdict(list)
    for study in rows:
        groups[first_of[study.id]].append(study)
    return [group for group in groups.values() if len({study.name for study in group}) > 1]


def _repeats(study: Study, fuller: Study) -> bool:
    """Whether `fuller` has every control cell that `study` uses, and no control mean that contradicts it."""
    gaps = (getattr(study.control, time).mean - getattr(fuller.control, time).mean for time in TIMES)
    return _used(study).items() <= _given(fuller).items() and not any(abs(gap) > 0 for gap in gaps)


def _given(study: Study) -> dict[Time, Cell]:
    """The control cells for which the row gives an SD."""
    return {time: cell for time in TIMES if (cell := getattr(study.control, time)).sd > 0}


def _used(study: Study) -> dict[Time, Cell]:
    """The control cells that the row's design uses."""
    observed = study.traits.cells
    return {time: cell for time, cell in _given(study).items() if ("control", time) in observed}
