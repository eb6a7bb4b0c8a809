"""A sheet's rows of summaries become the table's rows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import pandas as pd

from metadid_core.reading.interview import Interview
from metadid_core.reading.unclear.rows import Rows
from metadid_core.studies import numbers, tables
from metadid_core.studies.checks import check
from metadid_core.studies.columns import OUTCOME, STANDARD
from metadid_core.studies.dataset import Dataset, Note
from metadid_core.studies.renaming import renamed
from metadid_core.work.splitting import split
from pages.data.wizard import follow_up
from pages.data.wizard.arms import Assembly, assemble
from pages.data.wizard.pairing import Line, comparisons
from pages.data.wizard.plan import Plan
from pages.data.wizard.results import Results

_FIRST = ("study_id", OUTCOME, "arm", "measure", "follow_up", "design", *STANDARD)


def assembled(
    rows: Rows, about: pd.DataFrame, results: Results, plan: Plan, interview: Interview
) -> list[Assembly]:
    """`about` has each row's study and outcome, and its measure, group and time where the sheet has them."""
    blank = pd.Series("", index=about.index)
    arms, whens = (rows.cells[name] if name else blank for name in (plan.arm, plan.follow_up or plan.time))
    weeks = _weeks(whens[about.get("time", blank) != "pre"], plan, interview)
    lines: dict[tuple[str, str], list[Line]] = {}
    for row, arm, when, said in zip(about.index, arms, whens, about.to_dict("records"), strict=True):
        line = Line(
            row,
            results.rows[row],
            "" if numbers.is_missing(arm) else arm,
            said["measure"],
            when,
            weeks.get(when),
            said.get("group"),
            said.get("time"),
            row in rows.changes,
            row in rows.falls,
        )
        lines.setdefault((said["study_id"], said[OUTCOME]), []).append(line)
    found = []
    for (name, outcome), own in lines.items():
        compared = list(comparisons(name, own, interview))
        # "Treatment" names no arm, unless there is another.
        named = plan.arm != plan.group or len({comparison.arm for comparison in compared}) > 1
        for comparison in compared:
            found.append(study := assemble(name, comparison if named else replace(comparison, arm=""), plan))
            study.record[OUTCOME] = outcome
    return found


def _weeks(labels: "pd.Series[str]", plan: Plan, interview: Interview) -> dict[str, float]:
    # Times numbered 0 and 1 are before and after, and no length of time.
    if not plan.follow_up and set(labels) == {"1"}:
        return {}
    return follow_up.in_weeks(labels.unique(), plan.follow_up or plan.time or "", interview)


def described(study: Assembly, cells: Mapping[int, Mapping[str, str]]) -> dict[str, str]:
    """A covariate is the treated arm's, or else the control's. Under our own headings, a conflict must show."""
    said: dict[str, dict[str, Line]] = {}
    for line in sorted(study.lines, key=lambda line: (line.group == "control", line.time == "pre")):
        for name, cell in cells.get(line.row, {}).items():
            if not numbers.is_missing(cell) or cell.casefold() == "none":
                said.setdefault(name, {}).setdefault(cell, line)
    return {name: _agreed(given, every=name in STANDARD) for name, given in said.items()}


def _agreed(given: Mapping[str, Line], *, every: bool) -> str:
    first = next(iter(given.values()))
    own = (
        cell for cell, line in given.items() if every or (line.group, line.time) == (first.group, first.time)
    )
    return " / ".join(sorted(own))


def dataset(records: Sequence[Mapping[str, str]], studies: Sequence[Assembly]) -> Dataset:
    """The table, with each sound row's inferred design written into it."""
    first = [name for name in _FIRST if name == "design" or any(record.get(name) for record in records)]
    table = tables.from_records(records, first)
    ids, designs, inferred = tables.names(table), dict[str, str](), list[Note]()
    for part in split(Dataset(table)):
        found, whole = check(part.data), {own: name for name, own in part.ids.items()}
        designs |= {whole[study.id]: study.design for study in found.studies}
        inferred += renamed(Dataset(notes=found.notes), whole).notes
    records = [
        {**record, "design": designs.get(name, record.get("design", ""))}
        for name, record in zip(ids, records, strict=True)
    ]
    notes = [
        Note(f"{name}: {text}", name)
        for name, study in zip(ids, studies, strict=True)
        for text in dict.fromkeys(study.notes + study.warnings)
    ]
    # A note on one row is made afresh whenever the table is checked, and must not be said twice.
    table = tables.from_records(records, first)
    afresh = set(check(Dataset(table)).notes)
    return Dataset(table, notes=(*notes, *(note for note in inferred if note not in afresh)))
