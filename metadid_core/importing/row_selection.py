"""The first step of applying a mapping: correct the sheet, select its rows, and say what each is about."""

from collections.abc import Sequence
from hashlib import sha256

import pandas as pd

from metadid_core.importing.mapping import LEAVE_OUT, ROLES, UNKNOWN, Assignment, ImportMapping, ImportResult
from metadid_core.studies import (
    OUTCOME,
    ROW_LABELS,
    STANDARD,
    UNITS,
    Problem,
    columns,
    listed,
    numbers,
    quote,
    tables,
)

#: Several columns with one of these roles make one name together. For other roles, the first that is filled counts.
_JOINED_BY = {"outcome": ": ", "arm": ", ", "measure": ", ", "cohort": ", "}
#: As with merged cells, one of these does not run on past a change in another to its left.
NESTED = ("cohort", "outcome", "measure", "group", "arm", "time", "follow_up", "person")
_NO_LABELS = ("ignored", "covariate", "include", "spread_type", "level")


def fingerprint(cells: Sequence[str]) -> str:
    """A short digest by which a row is known wherever it stands."""
    return sha256("\t".join(cells).encode()).hexdigest()[:12]


def corrected(cells: pd.DataFrame, result: ImportResult) -> pd.DataFrame:
    """The sheet with the corrections that still apply. The others become warnings."""
    if not (corrections := result.mapping.corrections):
        return cells
    original, cells = cells, cells.copy()
    for correction in corrections:
        row: int | None = correction.row if correction.row in original.index else None
        if correction.fingerprint and (
            row is None or fingerprint(original.loc[[row]].to_numpy()[0].tolist()) != correction.fingerprint
        ):
            digests = map(fingerprint, original.to_numpy().tolist())
            row = dict(zip(digests, original.index, strict=True)).get(correction.fingerprint)
        if row is None or correction.column not in cells:
            result.warnings.append(
                f"A correction under {quote(correction.column)} no longer applies, since its row has changed."
            )
            continue
        cells.at[row, correction.column] = correction.text.strip()
        result.notes.append(
            f"A participant's cell under {quote(correction.column)} was corrected."
            if result.mapping.layout == "person"
            else f"In row {row} of the sheet, {quote(correction.column)} was corrected to {shown(correction.text)}."
        )
    return cells


def filled_down(cells: pd.DataFrame, mapping: ImportMapping) -> pd.DataFrame:
    """The sheet with blanks continuing the cell above, in the columns where the mapping says that they do."""
    filling = {each.column: each.role for each in reversed(mapping.columns) if each.fill_down}
    if not filling:
        return cells
    cells = cells.copy()
    within = list(dict.fromkeys(each.column for each in mapping.having("study") if each.column))
    continues = (cells[within] == "").all(axis=1)
    for name in filter(filling.get, within):
        cells[name] = cells[name].mask(continues).ffill().fillna("")
    studies = list(within)
    for name in cells.columns:
        if name in filling and name not in studies:
            keys = [cells[key] for key in (within if filling[name] in NESTED else studies)]
            given = cells[name].mask(cells[name] == "")
            cells[name] = (given.groupby(keys) if keys else given).ffill().fillna("")
            within += [name] * (filling[name] in NESTED)
    return cells


def selected(cells: pd.DataFrame, result: ImportResult) -> pd.DataFrame:
    """The rows that pass the filters, and whose labels all have a meaning other than to be left out."""
    mapping = result.mapping

    def without(these: "pd.Series[bool]", column: str) -> pd.DataFrame:
        """Drop the flagged rows, and record which column excluded them."""
        if not these.any():
            return cells
        distinct = [shown(cell) for cell in cells[column][these].unique()]
        values = "one of " * (len(distinct) > 1) + listed(distinct)
        personal = mapping.layout == "person"
        reason = f"you chose so by {quote(column)}" if personal else f"{quote(column)} is {values}"
        result.leave_out(cells.index[these], reason)
        return cells[~these]

    for column, wanted in mapping.keep.items():
        cells = without(~cells[column].isin(wanted), column) if wanted else cells
    for column, unwanted in mapping.drop.items():
        cells = without(cells[column].isin(unwanted), column)
    for each in mapping.columns:
        if each.column and each.values:
            unwanted = tuple(cell for cell, meaning in each.values.items() if meaning == LEAVE_OUT)
            cells = without(cells[each.column].isin(unwanted), each.column)
    for each in mapping.columns:
        # The table's own columns are checked with the table, where each fault can be corrected.
        in_table = each.role in STANDARD and each.values is None and each.value != UNKNOWN
        if ROLES[each.role].meanings and not in_table:
            meanings = _meanings(cells, each)
            if unknown := [cell for cell, meaning in meanings.items() if not _is_meaning(meaning, each.role)]:
                result.problems.append(_uncovered(each, unknown))
                cells = cells[~cells[each.column].isin(unknown)] if each.column else cells.iloc[:0]
    return cells


def _meanings(cells: pd.DataFrame, each: Assignment) -> dict[str, str | None]:
    """Map each distinct label of an assignment to its meaning, or to None if it has been given none."""
    if each.column is None:
        return {each.value: each.value}
    distinct = cells[each.column].unique()
    return {cell: cell if each.values is None else each.values.get(cell) for cell in distinct}


def _is_meaning(meaning: str | None, role: str) -> bool:
    """A time may also be a length of follow-up, which means after treatment."""
    return meaning in ROLES[role].meanings or (role == "time" and (tables.weeks(meaning or "") or 0) > 0)


def _uncovered(each: Assignment, cells: Sequence[str]) -> Problem:
    """Build the problem that reports labels to which the mapping gives no meaning."""
    options = ", ".join(filter(None, [*ROLES[each.role].meanings, LEAVE_OUT]))
    if each.value == UNKNOWN:
        cause, remedy = "This has not been chosen yet.", "Choose its value, or remove it."
        return Problem(cause, remedy, column=ROLES[each.role].label, code="unchosen_value")
    return Problem(
        f"No meaning has been chosen for {listed(list(map(shown, cells)))}.",
        f"Give each a meaning under “values” for the role {each.role}: one of {options}.",
        column=each.column or ROLES[each.role].label,
        code="unmapped_value",
    )


def label_of(cells: pd.DataFrame, each: Assignment) -> "pd.Series[str]":
    """What one assignment says of each row."""
    if each.column is None:
        return pd.Series(each.value, index=cells.index, dtype="str")
    column = cells[each.column]
    if each.values is None and each.role != "follow_up":
        return column
    meanings = {cell: (each.values or {}).get(cell, cell) for cell in column.unique()}
    if each.role == "follow_up" and each.time_unit != "weeks":
        bare = (cell for cell, text in meanings.items() if numbers.as_decimal(text) >= 0)
        meanings |= {cell: f"{meanings[cell]} {each.time_unit}" for cell in bare}
    return column.map(meanings).astype("str")


def row_labels(cells: pd.DataFrame, mapping: ImportMapping) -> pd.DataFrame:
    """A column for each role of label that the mapping has. `group_name` has the group as the sheet words it."""
    found: dict[str, pd.Series[str]] = {}
    # Constants come last, since they only fill what the columns leave blank.
    for each in sorted(mapping.columns, key=lambda each: each.column is None):
        if ROLES[each.role].kind != "label" or each.role in _NO_LABELS:
            continue
        new = label_of(cells, each)
        if each.role in _JOINED_BY and len(mapping.having(each.role)) > 1:
            new = new.mask(new.isin([cell for cell in new.unique() if numbers.is_missing(cell)]), "")
        if (old := found.get(each.role)) is None:
            found[each.role] = new
        elif each.role == "study" and each.column:
            # Author and year make one name, unless the year is in it already.
            pairs = zip(old.tolist(), new.tolist(), strict=True)
            names = [a if len(b) > 3 and a.endswith(b) else f"{a} {b}".strip() for a, b in pairs]
            found[each.role] = pd.Series(names, index=cells.index, dtype="str")
        elif each.role in _JOINED_BY and each.column:
            found[each.role] = (old + _JOINED_BY[each.role] + new).where((old != "") & (new != ""), old + new)
        else:
            found[each.role] = old.where(old != "", new)
        if each.role == "group" and each.column:
            # Cells such as "Control SD" and "Control before" do not name arms of their own.
            mixed = any(other.column == each.column for other in mapping.having("statistic", "time"))
            found.setdefault("group_name", new if mixed else cells[each.column])
    about = pd.DataFrame(found, index=cells.index)
    if "time" in about:
        timed = ~about["time"].isin(list(ROLES["time"].meanings))
        about["follow_up"] = about["time"].where(timed, about.get("follow_up", ""))
        about["time"] = about["time"].mask(timed, "post")
    if "cohort" in about:
        about["study"] = _with_cohorts(about.get("study", about["cohort"].str[:0]), about.pop("cohort"))
    return about


def _with_cohorts(studies: "pd.Series[str]", cohorts: "pd.Series[str]") -> "pd.Series[str]":
    """Each cohort of a study that has several is a study of its own."""
    several = cohorts.groupby(studies).transform("nunique") > 1
    return studies.mask(several & (cohorts != ""), (studies + " (" + cohorts + ")").str.strip())


def kept_columns(mapping: ImportMapping) -> dict[str, str]:
    """The table's name for each of the sheet's own columns that is kept. None may pass for a standard column."""
    names = {}
    for each in mapping.having("covariate", "unit"):
        if each.role == "unit":
            names[each.column or ""] = each.column if each.column and UNITS.fullmatch(each.column) else "unit"
        elif each.column:
            clashes = each.column in (*STANDARD, *ROW_LABELS) or each.column.casefold() == OUTCOME
            names.setdefault(each.column, columns.as_covariate(each.column) if clashes else each.column)
    return names


def key_of(label: str) -> str:
    """Alike for labels that differ only in case or spaces."""
    return "".join(label.casefold().split())


def shown(cell: str) -> str:
    """Quote a cell for a message, or return "blank" if it is empty."""
    return quote(cell) if cell else "blank"
