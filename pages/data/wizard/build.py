"""Carry out a plan on a sheet."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import pandas as pd

from metadid_core.reading.headers import individual_name, summary_name
from metadid_core.reading.interview import Interview
from metadid_core.reading.load import from_rows, holds_people, unread_results
from metadid_core.reading.sheets import Sheet
from metadid_core.reading.unclear import settle_rows
from metadid_core.reading.unclear.outcomes import plain_column
from metadid_core.reading.unclear.rows import Rows
from metadid_core.studies import limits, numbers, percents, tables
from metadid_core.studies.checks import Checked, check
from metadid_core.studies.columns import BORROWED, ESTIMATES, MEANS, OUTCOME, as_covariate
from metadid_core.studies.dataset import Dataset, Note
from metadid_core.studies.lists import listed
from metadid_core.studies.problems import DataError, Problem
from metadid_core.studies.study import DESIGNS, Study
from metadid_core.studies.words import one_spelling
from metadid_core.work.splitting import Part, split
from pages.data.wizard import converting, corrections, follow_up, groups, stand_ins, summaries
from pages.data.wizard.doubts import settle_doubts
from pages.data.wizard.guess import hides_cells, require_results
from pages.data.wizard.plan import INDIVIDUAL, Plan, filled_down, filtered, key, spare
from pages.data.wizard.results import read_described

_CHOSEN = ("direction", "randomised", "icc", "crossover")


@dataclass(frozen=True)
class Draft:
    """What a plan gives. It is `as_typed` if the sheet needed none, being a table under known headings."""

    data: Dataset = field(default_factory=Dataset)
    obstacles: tuple[Problem, ...] = ()
    warnings: tuple[str, ...] = ()
    as_typed: bool = False

    @cached_property
    def parts(self) -> list[tuple[Part, Checked]]:
        """Each outcome is checked apart, as it will be analysed."""
        return [(part, check(part.data)) for part in split(self.data)]

    @property
    def studies(self) -> list[Study]:
        return [study for _, checked in self.parts for study in checked.studies]

    @property
    def faulty(self) -> list[str]:
        """The rows with problems, by their names in the whole table."""
        found = [(part, {problem.study for problem in checked.problems}) for part, checked in self.parts]
        return [name for part, studies in found for name, own in part.ids.items() if own in studies]

    @property
    def unticked(self) -> list[str]:
        """In a table of our own, problems are there to be mended."""
        return [] if self.as_typed else self.faulty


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
    rows = settle_rows(kept, key(plan), own, interview, outcome=plan.outcome)
    # In a table of one row a study, a blank name is a fault and does not continue the study above.
    names = {name: sheet.cells[name] for name in (*plan.study, plan.label) if name}
    draft = (
        _as_typed(replace(rows, cells=rows.cells.assign(**names)), plan, interview)
        if guessed and not (plan.stand_ins or hides_cells(kept, plan))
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
    data = _with_change_unit(_with_only_outcome(draft.data, kept), interview)
    if not (interview.unanswered or draft.obstacles):
        data = converting.with_units(converting.with_crossovers(data, interview), interview)
        data = settle_doubts(data, interview)
    return _noted(replace(draft, data=data), sheet, plan, interview)


def _with_only_outcome(data: Dataset, cells: pd.DataFrame) -> Dataset:
    """A column with one value tells no rows apart, but it may be all that names the outcome."""
    columns, name = tables.by_column(data.table), plain_column(cells, list(cells.columns))
    if not name or OUTCOME in map(str.casefold, columns) or name in columns:
        return data
    spellings = one_spelling(cells[name].fillna("").unique())
    labels = [label for label in set(spellings.values()) if not numbers.is_missing(label)]
    if len(labels) != 1 or not data.table.rows:
        return data
    return replace(data, table=tables.from_columns({**columns, "Outcome": labels * len(data.table.rows)}))


def _noted(draft: Draft, sheet: Sheet, plan: Plan, interview: Interview) -> Draft:
    data = converting.with_borrowed(draft.data, interview)
    notes = dict.fromkeys([*sheet.notes, *_filter_notes(plan), *interview.notes, *data.notes])
    warnings = (*(note.text for note in sheet.notes), *draft.warnings)
    return replace(draft, data=replace(data, notes=tuple(notes)), warnings=warnings)


def _as_typed(rows: Rows, plan: Plan, interview: Interview) -> Draft | None:
    """The sheet's studies, faulty cells and all; None if its layout needs a plan."""
    named = follow_up.named(rows, plan.follow_up, interview)
    try:
        data = from_rows(
            named.naming(plan.measure, "measure") if plan.measure else named,
            interview,
            people=holds_people(rows.cells),
        )
    except DataError as error:
        if _past_the_wizards_help(rows.cells, error):
            raise
        return None
    draft, columns, count = Draft(data, as_typed=True), tables.by_column(data.table), len(data.table.rows)
    repeats = sum(len(rows) - 1 for _, checked in draft.parts for rows in checked.namesakes)
    # Under our own headings, what is wrong is in the cells, and those are mended on the Data screen.
    ours = "effect" in columns or all(summary_name(name) in (name, None) for name in rows.cells.columns)
    apart = [*key(plan), *(name for name in rows.names if name in rows.cells)]
    explained = bool(repeats and apart) and rows.cells.duplicated(apart).sum() < repeats
    repeated = explained or (4 * repeats >= count and not (ours and repeats == 1))
    paired = sum(bool(numbers.split_pair(cell)) for name in MEANS for cell in columns.get(name, ()))
    if repeated or 2 * paired > count:
        return None
    faulty = sum(
        len({problem.study for problem in checked.faults if problem.column != "change_unit"})
        for _, checked in draft.parts
    )
    sound = 2 * faulty <= count and not unread_results(columns)
    return draft if ours or sound else None


def _by_plan(cells: pd.DataFrame, rows: Rows, plan: Plan, interview: Interview) -> Draft:
    if obstacles := _obstacles(plan):
        return Draft(obstacles=obstacles)
    kept = rows.cells
    times = groups.times_of_rows(kept[plan.time], plan, interview) if plan.time else None
    timed = kept if times is None else kept[times != ""]
    about = pd.DataFrame({"study_id": _names(timed, plan)})
    if plan.layout not in ("comparison", "effect"):
        about["group"] = groups.of_rows(timed, about["study_id"], plan, interview)
        about = about[about["group"] != ""]
        if interview.unanswered:
            return Draft()
        if not (about["group"] == "treatment").any():
            return Draft(obstacles=(Problem("No rows are marked as treated.", "Say which arms are."),))
    if times is not None:
        about["time"] = times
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
        BORROWED,
        *(("design", "effect_scale") if plan.layout == "effect" else ()),
    )
    standard = {role: name for name in rows.cells.columns if (role := summary_name(name) or "") in roles}
    # In a table of our own, some rows may give an effect where others give means.
    if plan.layout == "comparison" and "study_id" in rows.cells:
        standard |= {name: name for name in (*ESTIMATES, "effect_scale") if name in rows.cells}
        if "design" in rows.cells and rows.cells["design"].isin([*DESIGNS, ""]).all():
            standard["design"] = "design"
    standard |= {role: name for name, role in rows.names.items() if role == "direction"}
    standard |= {role: name for role in _CHOSEN if (name := getattr(plan, role))}
    # A column called "design" may well mean parallel or cross-over, so it must not pass for ours.
    own = {
        rows.names.get(name) or (f"{name} (sheet)" if name_for(name) else _own_name(rows, name)): name
        for name in plan.extras
        if name not in (*standard.values(), *key(plan)) and rows.names.get(name) not in (OUTCOME, "measure")
    }
    return standard | own


def _own_name(rows: Rows, name: str) -> str:
    """A column such as "Outcome domain" must not split the table when that is exported and read again."""
    splits = rows.cells[name].nunique() > 1 and plain_column(rows.cells, [name])
    return as_covariate(name) if splits else name


def _people(rows: Rows, about: pd.DataFrame, plan: Plan, interview: Interview) -> Draft:
    parts = {slot.statistic: name for slot, name in plan.columns.items()} | _described(rows, plan)
    parts |= {part: name for name, part in rows.names.items() if part == OUTCOME}
    cells = about.assign(**{part: rows.cells[name] for part, name in parts.items()})
    names = {OUTCOME: OUTCOME} if OUTCOME in parts else {}
    return Draft(from_rows(Rows(cells, names=names), interview, people=True))


def _labels(rows: Rows, columns: Sequence[str]) -> "pd.Series[str]":
    cells = rows.cells[list(columns)].to_numpy().tolist()
    labels = [", ".join(cell for cell in row if not numbers.is_missing(cell)) for row in cells]
    return pd.Series(list(map(one_spelling(labels).get, labels)), index=rows.cells.index, dtype="str")


def _summaries(
    cells: pd.DataFrame, rows: Rows, about: pd.DataFrame, plan: Plan, interview: Interview
) -> Draft:
    if len(cells) > limits.MAX_SUMMARY_ROWS:
        remedy = "If each row is one person, choose that layout."
        raise DataError([limits.too_many("rows of summaries", limits.MAX_SUMMARY_ROWS, remedy)])
    cells = cells.copy()
    cells.update(rows.cells)
    results = stand_ins.read_with_sds(cells, rows, plan, interview)
    if interview.unanswered:
        return Draft()
    pooled = [
        name
        for name, part in rows.names.items()
        if part == "measure" or interview.replies.get(f"outcome:{name}") == "all"
    ]
    measures = [*filter(None, [plan.measure]), *pooled]
    outcomes = [name for name, part in rows.names.items() if part == OUTCOME]
    about = about.assign(outcome=_labels(rows, outcomes), measure=_labels(rows, measures))
    studies = summaries.assembled(rows, about, results, plan, interview)
    if (mended := corrections.corrected(cells, studies, results.rows, plan, interview)) is not cells:
        results = stand_ins.read_with_sds(mended, rows, plan, interview)
        studies = summaries.assembled(rows, about, results, plan, interview)
    if interview.unanswered:
        return Draft()
    for study in studies:
        study.notes += (text for row in study.rows for text in results.notes.get(row, ()))
        study.warnings += (text for row in study.rows for text in results.warnings.get(row, ()))
    own = tables.from_columns(
        {
            role: read_described(rows.cells[name].to_list(), results.style, interview)
            for role, name in _described(rows, plan).items()
        }
    )
    described = dict(zip(about.index, tables.records(own), strict=False))
    records = [summaries.described(study, described) | study.record for study in studies]
    warnings = [f"{study.name}: {warning}" for study in studies for warning in study.warnings]
    if unused := sorted(set(about.index).difference(*(study.rows for study in studies))):
        which = listed(list(map(str, unused)))
        warnings.append(f"These rows have no treated arm to be compared with, and were left out: {which}.")
        interview.note(warnings[-1])
    faulty = dict.fromkeys(corrections.still_faulty(studies, results.rows))
    return Draft(
        summaries.dataset(records, studies),
        tuple(Problem(cause, "Type the cell again.") for cause in faulty),
        tuple(dict.fromkeys(warnings)),
    )
