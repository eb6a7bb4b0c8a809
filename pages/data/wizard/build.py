"""Carry out a plan on a sheet."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import pandas as pd

from metadid_core.reading import individual
from metadid_core.reading.doubts import settle_doubts
from metadid_core.reading.headers import individual_name, summary_name
from metadid_core.reading.interview import Interview
from metadid_core.reading.load import from_rows, holds_people, unread_results
from metadid_core.reading.sheets import Sheet
from metadid_core.reading.unclear import settle_rows
from metadid_core.reading.unclear.rows import Rows
from metadid_core.studies import limits, numbers, percents, tables
from metadid_core.studies.checks import check
from metadid_core.studies.columns import MEANS, STANDARD
from metadid_core.studies.dataset import Dataset, Note
from metadid_core.studies.lists import listed
from metadid_core.studies.problems import DataError, Problem
from pages.data.wizard import converting, corrections, groups
from pages.data.wizard.arms import Assembly, Line, Repeat, assemble
from pages.data.wizard.guess import hides_cells, require_results
from pages.data.wizard.plan import INDIVIDUAL, Plan, filled_down, filtered, key, spare
from pages.data.wizard.results import Results, read_described, read_results


@dataclass(frozen=True)
class Draft:
    """What a plan gives. It is `as_typed` if the sheet needed none, having one row a study under known headings."""

    data: Dataset = field(default_factory=Dataset)
    obstacles: tuple[Problem, ...] = ()
    warnings: tuple[str, ...] = ()
    repeats: tuple[Repeat, ...] = ()
    with_arms: tuple[str, ...] = ()
    as_typed: bool = False


def build(sheet: Sheet, plan: Plan, interview: Interview, *, guessed: bool) -> Draft:
    """A plan that is only `guessed` gives way to known headings. Raises DataError if no plan could help."""
    cells = filled_down(sheet.cells, plan)
    kept = filtered(cells, plan)
    if kept.empty:
        return Draft(obstacles=(Problem("The filter leaves no rows.", "Loosen it."),))
    if sheet.standard and guessed:
        data = from_rows(Rows(sheet.cells.loc[kept.index]), interview, people=False)
        return _noted(Draft(data, as_typed=True), sheet, plan, interview)
    own = [
        name
        for name in spare(cells, plan)
        if name != plan.arm and summary_name(name) in (None, "direction", "design")
    ]
    rows = settle_rows(kept, key(plan), own, interview)
    # In a table of one row a study, a blank name is a fault and does not continue the study above.
    names = {name: sheet.cells[name] for name in (*plan.study, plan.label) if name}
    draft = (
        _as_typed(replace(rows, cells=rows.cells.assign(**names)), interview)
        if guessed and not hides_cells(kept, plan)
        else None
    )
    if draft is None:
        require_results(sheet.cells)
        if interview.unanswered:
            return Draft()
        try:
            draft = _by_plan(cells, rows, groups.with_sides(plan, interview), interview)
        except DataError as error:
            return Draft(obstacles=error.problems)
    data = _with_change_unit(draft.data, interview)
    if not (interview.unanswered or draft.obstacles):
        data = settle_doubts(converting.with_units(data, interview), interview)
    return _noted(replace(draft, data=data), sheet, plan, interview)


def _noted(draft: Draft, sheet: Sheet, plan: Plan, interview: Interview) -> Draft:
    data = draft.data
    notes = dict.fromkeys([*sheet.notes, *_filter_notes(plan), *interview.notes, *data.notes])
    warnings = (*(note.text for note in sheet.notes), *draft.warnings)
    return replace(draft, data=replace(data, notes=tuple(notes)), warnings=warnings)


def _as_typed(rows: Rows, interview: Interview) -> Draft | None:
    """The sheet's studies, faulty cells and all; None if its layout needs a plan."""
    try:
        data = from_rows(rows, interview, people=holds_people(rows.cells))
    except DataError as error:
        if _past_the_wizards_help(rows.cells, error):
            raise
        return None
    checked, columns = check(data), tables.by_column(data.table)
    repeats = sum(len(rows) - 1 for rows in checked.namesakes)
    # Under our own headings, what is wrong is in the cells, and those are mended on the Data screen.
    ours = "effect" in columns or all(summary_name(name) in (name, None) for name in rows.cells.columns)
    repeated = 4 * repeats >= len(checked.ids) and not (ours and repeats == 1)
    paired = sum(bool(numbers.split_pair(cell)) for name in MEANS for cell in columns.get(name, ()))
    if repeated or 2 * paired > len(checked.ids):
        return None
    faulty = {problem.study for problem in checked.faults if problem.column != "change_unit"}
    sound = 2 * len(faulty) <= len(checked.ids) and not unread_results(columns)
    return Draft(data, as_typed=True) if ours or sound else None


def _by_plan(cells: pd.DataFrame, rows: Rows, plan: Plan, interview: Interview) -> Draft:
    if obstacles := _obstacles(plan):
        return Draft(obstacles=obstacles)
    kept = rows.cells
    timed = kept[kept[plan.time].isin(list(plan.times))] if plan.time else kept
    about = pd.DataFrame({"study_id": _names(timed, plan)})
    if plan.layout not in ("comparison", "effect"):
        about["group"] = groups.of_rows(timed, about["study_id"], plan, interview)
        about = about[about["group"] != ""]
        if interview.unanswered:
            return Draft()
        if not (about["group"] == "treatment").any():
            return Draft(obstacles=(Problem("No rows are marked as treated.", "Say which arms are."),))
    if plan.time:
        about["time"] = timed[plan.time].map(dict(plan.times))
    rows = replace(rows, cells=kept.loc[about.index])
    if plan.layout in INDIVIDUAL:
        draft = _people(rows, about, plan, interview)
    else:
        draft = _summaries(cells, rows, about, plan, interview)
    if skipped := len(kept) - len(about):
        warning = f"{skipped:,} of {len(kept):,} rows belong to no chosen group or time, and were left out."
        interview.note(warning)
        return replace(draft, warnings=(warning, *draft.warnings))
    return draft


def _with_change_unit(data: Dataset, interview: Interview) -> Dataset:
    """Ask once for all the rows whose changes in % could mean either thing."""
    unclear = {problem.row: problem for problem in check(data).faults if problem.column == "change_unit"}
    if not unclear:
        return data
    cause = next(iter(unclear.values())).cause
    unit = interview.ask("change_unit", f"{cause} Which is it?", dict(percents.UNIT_LABELS.items()))
    records = [
        record | {"change_unit": unit} if unit and row in unclear else record
        for row, record in enumerate(tables.records(data.table))
    ]
    return replace(data, table=tables.from_records(records, data.table.columns))


def _past_the_wizards_help(cells: pd.DataFrame, error: DataError) -> bool:
    """Whether the columns were understood, and the fault lies in people's values or the number of studies."""
    if "study_id" not in cells.columns:
        return False
    if limits.TOO_MANY_STUDIES in error.problems:
        return cells["study_id"].nunique() > limits.MAX_STUDIES
    return all(problem.column == "value" for problem in error.problems)


def _obstacles(plan: Plan) -> tuple[Problem, ...]:
    mapped = {slot.statistic for slot in plan.columns}
    needs = {"effect": "effect", "person": "post", "observation": "value"}.get(plan.layout, "mean")
    checks = (
        (not plan.study and plan.layout not in INDIVIDUAL, "No column names the study.", "Choose one."),
        (needs not in mapped, "No column holds the results.", "Choose the columns that do."),
        (
            plan.layout in ("time", "observation") and {"post", "change"}.isdisjoint(plan.times.values()),
            "No rows are marked as after treatment.",
            "Choose the column that gives the time, and which of its values means after.",
        ),
    )
    return tuple(Problem(cause, remedy) for failed, cause, remedy in checks if failed)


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


def _described(rows: Rows, plan: Plan) -> dict[str, str]:
    """The table's name for each study-level column that is kept."""
    name_for = individual_name if plan.layout in INDIVIDUAL else summary_name
    roles = (
        "change_unit",
        "values_confirmed",
        *(("design", "effect_scale") if plan.layout == "effect" else ()),
    )
    standard = {role: name for name in rows.cells.columns if (role := summary_name(name) or "") in roles}
    standard |= {role: name for name, role in rows.names.items() if role == "direction"}
    standard |= {role: name for role in ("direction", "randomised") if (name := getattr(plan, role))}
    # A column called "design" may well mean parallel or cross-over, so it must not pass for ours.
    own = {
        rows.names.get(name) or (f"{name} (sheet)" if name_for(name) else name): name
        for name in plan.extras
        if name not in standard.values()
    }
    return standard | own


def _people(rows: Rows, about: pd.DataFrame, plan: Plan, interview: Interview) -> Draft:
    parts = {slot.statistic: name for slot, name in plan.columns.items()} | _described(rows, plan)
    return Draft(
        individual.reduce(about.assign(**{part: rows.cells[name] for part, name in parts.items()}), interview)
    )


def _summaries(
    cells: pd.DataFrame, rows: Rows, about: pd.DataFrame, plan: Plan, interview: Interview
) -> Draft:
    if len(cells) > limits.MAX_SUMMARY_ROWS:
        remedy = "If each row is one person, choose that layout."
        raise DataError([limits.too_many("rows of summaries", limits.MAX_SUMMARY_ROWS, remedy)])
    cells = cells.copy()
    cells.update(rows.cells)
    results = read_results(cells, rows, plan, interview)
    if interview.unanswered:
        return Draft()
    studies = _assembled(rows, about, results, plan)
    if (mended := corrections.corrected(cells, studies, results.rows, plan, interview)) is not cells:
        results = read_results(mended, rows, plan, interview)
        studies = _assembled(rows, about, results, plan)
    repeats = tuple(repeat for study in studies for repeat in study.repeats)
    if repeats and plan.merge and not plan.chosen and "all" not in interview.replies.values():
        names = listed(list(dict.fromkeys(repeat.study for repeat in repeats)))
        interview.ask(
            "repeats",
            f"In {names}, several rows seem to be of one arm. "
            "If they are different arms, change how the sheet is read.",
            {"first": "They are of one arm: use the first row"},
        )
    faulty = [] if interview.unanswered else corrections.still_faulty(studies, results.rows)

    own = tables.from_columns(
        {
            role: read_described(rows.cells[name].to_list(), results.style, interview)
            for role, name in _described(rows, plan).items()
        }
    )
    described = dict(zip(about.index, tables.records(own), strict=False))
    records = [{"study_id": s.name, **s.record, **_about(s, described)} for s in studies]
    return Draft(
        _with_designs(records, studies),
        tuple(Problem(cause, "Type the cell again.") for cause in faulty),
        warnings=tuple(f"{s.name}: {warning}" for s in studies for warning in dict.fromkeys(s.warnings)),
        repeats=repeats,
        with_arms=tuple(s.name for s in studies if s.has_arms),
    )


def _assembled(rows: Rows, about: pd.DataFrame, results: Results, plan: Plan) -> list[Assembly]:
    arms = rows.cells[plan.arm].to_list() if plan.arm else [""] * len(about)
    lines: dict[str, list[Line]] = {}
    for row, arm, said in zip(about.index, arms, about.to_dict("records"), strict=True):
        line = Line(
            row,
            arm,
            said.get("group"),
            said.get("time"),
            results.rows[row],
            row in rows.changes,
            row in rows.falls,
        )
        lines.setdefault(said["study_id"], []).append(line)
    return [assemble(name, found, plan) for name, found in lines.items()]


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
    # A note on one row is made afresh whenever the table is checked, and must not be said twice.
    table = tables.from_records(records, first)
    afresh = check(Dataset(table)).notes
    return Dataset(table, notes=(*notes, *(note for note in found.notes if note not in afresh)))
