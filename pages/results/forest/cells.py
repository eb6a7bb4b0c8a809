"""The forest plot's columns of text."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

from metadid_core.model.analysis import Analysis
from metadid_core.model.estimates import Estimate
from metadid_core.model.regression import as_level
from metadid_core.results.study_results import StudyResult, count_participants
from metadid_core.review.outcome import DESIGN, ForestChoices
from metadid_core.studies.checks import check
from metadid_core.studies.columns import TIME_LABELS, TIMES
from metadid_core.studies.study import Cell, Comparison, Group, Time
from metadid_core.wording.units import Units, decimals, rounded

ARMS: tuple[Group, ...] = ("treatment", "control")


@dataclass(frozen=True)
class Total:
    """A subtotal or the pooled effect, with the rows that it summarises."""

    results: Sequence[StudyResult]
    effect: Estimate


@dataclass(frozen=True, eq=False)
class ForestColumn:
    """A text column of the forest plot, with the functions that fill its cells for rows and for totals."""

    title: tuple[str, ...]  # its lines
    of_row: Callable[[StudyResult], str]
    of_total: Callable[[Total], str] = lambda _: ""
    over: str = ""  # a heading that it shares with its neighbours
    side: Literal["before", "after"] = "before"  # of the plot
    is_text: bool = False  # set to the left, and wrapped


def columns(analysis: Analysis, choices: ForestChoices, units: Units) -> Iterator[ForestColumn]:
    """Yield the columns that the user chose, except for the corrected effect and the weight."""
    for name in choices.own_columns:
        if cells := own_cells(analysis, name):
            yield ForestColumn(("Design" if name == DESIGN else name,), partial(_cell, cells), is_text=True)
    places = _places(analysis.studies) if "means" in choices.shown else 0
    for arm in ARMS:
        over = arm.capitalize()
        if "n" in choices.shown:
            yield ForestColumn(("n",), partial(_row_size, arm), partial(_total_size, arm), over)
        for time in TIMES if "means" in choices.shown else ():
            title = (f"{TIME_LABELS[time].capitalize()} (SD)",)
            yield ForestColumn(title, partial(_mean_and_sd, arm, time, places), over=over)
    if "face_value" in choices.shown:
        yield ForestColumn(
            _titled("At face value", units), lambda r: estimate_text(r.face_value, units), side="after"
        )


def corrected_column(units: Units, *, of_rows: bool) -> ForestColumn:
    """Return the column of corrected effects. It always has the totals, and has the rows if `of_rows`."""
    return ForestColumn(
        _titled("Corrected" if of_rows else "Pooled", units),
        lambda result: estimate_text(result.corrected, units) * of_rows,
        lambda total: estimate_text(total.effect, units),
        side="after",
    )


WEIGHT = ForestColumn(
    ("Weight",),
    lambda result: _weight_text(result.weight),
    lambda total: _weight_text(sum(result.weight for result in total.results)),
    side="after",
)


def own_cells(analysis: Analysis, name: str) -> dict[str, str]:
    """Return the cells of one of the user's columns by row id, or nothing if the table lacks it."""
    checked = check(analysis.data)
    if name == DESIGN:
        return {study.id: study.traits.label for study in checked.studies}
    if name not in checked.extra_columns:
        return {}
    return dict(zip(checked.ids, checked.cells[name], strict=True))


def estimate_text(estimate: Estimate, units: Units) -> str:
    """Format an estimate and its interval without per cent signs, which the column's heading has."""
    return units.brief(estimate).replace("%", "")


def row_details(row: Comparison) -> str:
    """Return the arm, measure and follow-up that tell a row from its study's other rows."""
    weeks = "" if row.follow_up is None else f"{as_level(row.follow_up)}\N{NO-BREAK SPACE}wk"
    # An import can leave the study's name in the arm's, or the other way round.
    parts = (part.removeprefix(f"{row.name} ").lstrip("-–:, ") for part in (row.arm, row.measure, weeks))
    return ", ".join(part for part in parts if part and part != row.name and f"({part})" not in row.name)


def _titled(name: str, units: Units) -> tuple[str, str]:
    return name, f"{'% ' * units.display.is_percent}({units.level_name})"


def _cell(cells: dict[str, str], result: StudyResult) -> str:
    return cells[result.study.id]


def _weight_text(weight: float) -> str:
    return f"{rounded(100 * weight, 1)}%"


def _row_size(arm: Group, result: StudyResult) -> str:
    return _size(getattr(result.study, arm).n) if arm in dict(result.study.traits.cells) else ""


def _total_size(arm: Group, total: Total) -> str:
    """Return the number of people in one group of a total, or "" if some study gives no size."""
    found = count_participants([result.study for result in total.results])
    return _size(found.treated if arm == "treatment" else found.controls) * found.complete


def _size(count: float) -> str:
    return f"{count:,.0f}" if count > 0 else ""


def _mean_and_sd(arm: Group, time: Time, places: int, result: StudyResult) -> str:
    cell = _observed(result.study).get((arm, time))
    return f"{cell.mean:,.{places}f} ({cell.sd:,.{places}f})".replace("-", "−") if cell else ""


def _observed(row: Comparison) -> dict[tuple[Group, Time], Cell]:
    """Return the mean and SD of each group at each time that a row reports."""
    seen = () if row.reported else row.traits.cells
    return {(arm, time): getattr(getattr(row, arm), time) for arm, time in seen}


def _places(rows: Sequence[Comparison]) -> int:
    """Return the decimals for means and SDs: as many as were typed, up to three figures of the smallest SD."""
    given = [cell for row in rows for cell in _observed(row).values()]
    most = decimals(min((cell.sd for cell in given), default=0) / 10)
    values = {value for cell in given for value in (cell.mean, cell.sd)}
    return next((n for n in range(most) if all(round(value, n) == value for value in values)), most)
