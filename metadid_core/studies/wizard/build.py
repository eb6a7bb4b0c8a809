"""Carry out a plan on a sheet."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import pandas as pd

from metadid_core.studies import individual, limits, numbers, tables
from metadid_core.studies.checks import check
from metadid_core.studies.columns import MEANS, STANDARD
from metadid_core.studies.dataset import Dataset, Note
from metadid_core.studies.headers import individual_name, summary_name
from metadid_core.studies.load import from_sheet, unread_results
from metadid_core.studies.problems import DataError, Problem
from metadid_core.studies.sheets import Sheet
from metadid_core.studies.wizard.arms import Assembly, Line, Repeat, assemble
from metadid_core.studies.wizard.plan import INDIVIDUAL, Plan, filtered
from metadid_core.studies.wizard.results import read_described, read_results

MAX_SUMMARY_ROWS = 20 * limits.MAX_STUDIES


@dataclass(frozen=True)
class Draft:
    """What a plan gives. It cannot be imported while `obstacles` has any.

    `pair` and `doubt` are examples of cells that call for the plan's `spread` and `decimal`.
    """

    data: Dataset = field(default_factory=Dataset)
    obstacles: tuple[Problem, ...] = ()
    warnings: tuple[str, ...] = ()
    repeats: tuple[Repeat, ...] = ()
    with_arms: tuple[str, ...] = ()
    pair: str | None = None
    doubt: str | None = None


def as_it_stands(sheet: Sheet) -> Dataset | None:
    """The sheet's studies, faulty cells and all; None if its layout needs the wizard."""
    try:
        data = from_sheet(sheet)
    except DataError as error:
        if _past_the_wizards_help(sheet, error):
            raise
        return None
    checked, columns = check(data), tables.by_column(data.table)
    repeated = 4 * sum(len(rows) - 1 for rows in checked.namesakes) >= len(checked.ids)
    paired = sum(bool(numbers.split_pair(cell)) for name in MEANS for cell in columns.get(name, ()))
    if repeated or 2 * paired > len(checked.ids):
        return None
    # Under our own headings, what is wrong is in the cells, and those are mended on the Data screen.
    if "effect" in columns or all(summary_name(name) in (name, None) for name in sheet.cells.columns):
        return data
    return data if 2 * len(checked.studies) >= len(checked.ids) and not unread_results(columns) else None


def build(sheet: Sheet, plan: Plan) -> Draft:
    cells = _with_names_filled_down(sheet.cells, plan)
    kept = filtered(cells, plan)
    rows = kept
    for column, meanings in ((plan.group, plan.groups), (plan.time, plan.times)):
        if column is not None:
            rows = rows[rows[column].isin(list(meanings))]
    if obstacles := _obstacles(plan, kept, rows):
        return Draft(obstacles=obstacles)

    notes = [*sheet.notes, *_filter_notes(plan)]
    warnings = [note.text for note in sheet.notes]
    if skipped := len(kept) - len(rows):
        warnings.append(
            f"{skipped:,} of {len(kept):,} rows belong to no chosen group or time, and were left out."
        )
        notes.append(Note(warnings[-1]))
    try:
        draft = _people(rows, plan) if plan.layout in INDIVIDUAL else _summaries(cells, rows, plan)
    except DataError as error:
        return Draft(obstacles=error.problems)
    data = replace(draft.data, notes=(*notes, *draft.data.notes))
    return replace(draft, data=data, warnings=(*warnings, *draft.warnings))


def _past_the_wizards_help(sheet: Sheet, error: DataError) -> bool:
    """Whether the columns were understood, and the fault lies in people's values or the number of studies."""
    if "study_id" not in sheet.cells.columns:
        return False
    if limits.TOO_MANY_STUDIES in error.problems:
        return sheet.cells["study_id"].nunique() > limits.MAX_STUDIES
    return all(problem.column == "value" for problem in error.problems)


def _with_names_filled_down(cells: pd.DataFrame, plan: Plan) -> pd.DataFrame:
    """People write a study's name, or an arm's, once for all of its rows."""
    if not plan.study:
        return cells
    continues = (cells[list(plan.study)] == "").all(axis=1)
    columns = {
        name: cells[name].mask(continues & (cells[name] == "")) for name in (*plan.study, plan.label) if name
    }
    if plan.layout == "time":
        columns |= {
            name: cells[name].mask(continues & (cells[name] == "")) for name in (plan.group, plan.arm) if name
        }
    return cells.assign(**{name: column.ffill().fillna("") for name, column in columns.items()})


def _obstacles(plan: Plan, kept: pd.DataFrame, rows: pd.DataFrame) -> tuple[Problem, ...]:
    mapped = {slot.statistic for slot in plan.columns}
    needs = {"effect": "effect", "person": "post", "observation": "value"}.get(plan.layout, "mean")
    checks = (
        (kept.empty, "The filter leaves no rows.", "Loosen it."),
        (not plan.study and plan.layout not in INDIVIDUAL, "No column names the study.", "Choose one."),
        (needs not in mapped, "No column holds the results.", "Choose the columns that do."),
        (
            plan.layout in ("time", "observation")
            and "post" not in plan.times.values()
            and "change" not in plan.times.values(),
            "No rows are marked as after treatment.",
            "Choose the column that gives the time, and which of its values means after.",
        ),
        (
            plan.group is not None and "treatment" not in plan.groups.values(),
            "No rows are marked as treated.",
            "Choose which values of the group column mean treatment.",
        ),
    )
    found = tuple(Problem(cause, remedy) for failed, cause, remedy in checks if failed)
    return found or (
        (Problem("No row has a chosen group and time.", "Choose others."),) if rows.empty else ()
    )


def _filter_notes(plan: Plan) -> list[Note]:
    quote = numbers.quote
    kept = [f"{name} is {' or '.join(map(quote, values))}" for name, values in plan.keep.items() if values]
    return [
        *(Note(f"Only the sheet's rows where {rule} were imported.") for rule in kept),
        *(
            Note(f"The sheet's rows where {name} contains {quote(text)} were dropped.")
            for name, text in plan.drop
            if text
        ),
    ]


def _names(rows: pd.DataFrame, plan: Plan) -> "pd.Series[str]":
    """Each row's study. Different studies get different names, even where their labels agree."""
    if not plan.study:
        return pd.Series("Study 1", index=rows.index)
    study = rows.groupby(list(plan.study), sort=False).ngroup()
    firsts = rows[~study.duplicated()]
    if len(firsts) > limits.MAX_STUDIES:
        raise DataError([limits.TOO_MANY_STUDIES])
    keys = [_joined(parts) for parts in firsts[list(plan.study)].to_numpy().tolist()]
    labels = (
        [label or key for label, key in zip(firsts[plan.label], keys, strict=True)] if plan.label else keys
    )
    uses = Counter(labels)
    names = [
        label if uses[label] == 1 or label == key else f"{label} ({key})"
        for label, key in zip(labels, keys, strict=True)
    ]
    return study.map(dict(enumerate(names)))


def _joined(parts: Sequence[str]) -> str:
    """Author and year make one name, unless the year is in it already."""
    name = ""
    for part in parts:
        name = name if len(part) > 3 and name.endswith(part) else f"{name} {part}"
    return " ".join(name.split())


def _described(plan: Plan) -> dict[str, str]:
    """The table's name for each study-level column that is kept."""
    name_for = individual_name if plan.layout in INDIVIDUAL else summary_name
    standard = {"direction": plan.direction, "randomised": plan.randomised}
    if plan.layout == "effect":
        standard |= {
            role: name
            for name in plan.extras
            if (role := summary_name(name) or "") in ("design", "effect_scale")
        }
    # A column called "design" may well mean parallel or cross-over, so it must not pass for ours.
    own = {
        f"{name} (sheet)" if name_for(name) else name: name
        for name in plan.extras
        if name not in standard.values()
    }
    return {role: name for role, name in standard.items() if name} | own


def _people(rows: pd.DataFrame, plan: Plan) -> Draft:
    columns = {slot.statistic: rows[name] for slot, name in plan.columns.items()}
    columns["study_id"] = _names(rows, plan)
    columns["group"] = (
        rows[plan.group].map(dict(plan.groups)) if plan.group else pd.Series("treatment", index=rows.index)
    )
    if plan.time:
        columns["time"] = rows[plan.time].map(dict(plan.times))
    columns |= {role: rows[name] for role, name in _described(plan).items()}
    return Draft(individual.reduce(pd.DataFrame(columns)))


def _summaries(cells: pd.DataFrame, rows: pd.DataFrame, plan: Plan) -> Draft:
    if len(cells) > MAX_SUMMARY_ROWS:
        remedy = "If each row is one person, choose that layout."
        raise DataError([limits.too_many("rows of summaries", MAX_SUMMARY_ROWS, remedy)])
    results = read_results(cells, rows.index, plan)
    described = _described(plan)
    used = [name for name in (plan.arm, plan.group, plan.time) if name]
    text = {name: dict(zip(rows.index, rows[name].to_list(), strict=True)) for name in used}

    lines: dict[str, list[Line]] = {}
    for row, name in zip(rows.index, _names(rows, plan), strict=True):
        group = (
            plan.groups[text[plan.group][row]]
            if plan.group
            else None
            if plan.layout == "comparison"
            else "treatment"
        )
        time = plan.times[text[plan.time][row]] if plan.time else None
        arm = text[plan.arm][row] if plan.arm else ""
        lines.setdefault(name, []).append(Line(row, arm, group, time, results.rows[row]))
    studies = [assemble(name, found, plan) for name, found in lines.items()]
    own = tables.from_columns(
        {role: read_described(rows[name].to_list(), results.style, plan) for role, name in described.items()}
    )
    about = dict(zip(rows.index, tables.records(own), strict=False))

    records = [{"study_id": s.name, **s.record, **_about(s, about)} for s in studies]
    data = _with_designs(records, studies)
    if results.pair and plan.spread:
        said = (
            f"Cells such as {numbers.quote(results.pair)} were read as a mean and its {plan.spread.upper()}."
        )
        data = replace(data, notes=(Note(said), *data.notes))
    obstacles = []
    if results.pair and plan.spread is None:
        obstacles.append(
            Problem(
                f"Cells such as {numbers.quote(results.pair)} hold two numbers.", "Say what the second is."
            )
        )
    if results.doubt and plan.decimal is None:
        obstacles.append(
            Problem(f"{numbers.quote(results.doubt)} can be read in two ways.", "Say which is right.")
        )
    return Draft(
        data,
        tuple(obstacles),
        warnings=tuple(f"{s.name}: {warning}" for s in studies for warning in dict.fromkeys(s.warnings)),
        repeats=tuple(repeat for s in studies for repeat in s.repeats),
        with_arms=tuple(s.name for s in studies if s.has_arms),
        pair=results.pair,
        doubt=results.doubt,
    )


def _about(study: Assembly, about: dict[int, dict[str, str]]) -> dict[str, str]:
    """The study-level cells. Where a study's rows disagree, all that they say is kept."""
    said: dict[str, dict[str, None]] = {}
    for row in study.rows:
        for name, cell in about.get(row, {}).items():
            said.setdefault(name, {}).update(
                {} if numbers.is_missing(cell) and cell.casefold() != "none" else {cell: None}
            )
    return {name: " / ".join(cells) for name, cells in said.items()}


def _with_designs(records: list[dict[str, str]], studies: Sequence[Assembly]) -> Dataset:
    """The table, with each sound row's inferred design written into it."""
    first = [
        "study_id",
        "design",
        *(name for name in STANDARD if any(record.get(name) for record in records)),
    ]
    found = check(Dataset(tables.from_records(records, first)))
    designs = {study.id: study.design for study in found.studies}
    records = [
        {**record, "design": designs.get(record["study_id"], record.get("design", ""))} for record in records
    ]
    notes = [
        Note(f"{s.name}: {text}", s.name) for s in studies for text in dict.fromkeys(s.notes + s.warnings)
    ]
    return Dataset(tables.from_records(records, first), notes=(*notes, *found.notes))
