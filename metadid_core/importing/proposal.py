"""The state of a proposal while it is being made, and the likeliest meaning of the cells in a column of labels."""

import re
from collections.abc import Sequence
from functools import partial
from typing import Any

from metadid_core.importing import headings, row_selection
from metadid_core.importing.headings import Column
from metadid_core.importing.mapping import LEAVE_OUT, ROLES, UNKNOWN, Assignment, ImportMapping, Layout
from metadid_core.reading import Sheet, headers
from metadid_core.studies import Group, columns, numbers, squash, words

SAMPLE = 2_000
FEW_VALUES = 8
pattern = partial(re.compile, flags=re.IGNORECASE)
_EXCLUSION = pattern(r"exclu|omit|drop")
OTHER_SPREAD = pattern(r"(?<![a-z])(ci|iqr|range|variance)(?![a-z])|confidence|quartile")
_SPREAD_TYPES = {"ci": "margin", "confidence": "margin", "iqr": "quartiles", "quartile": "quartiles"}
_CHANGE = pattern(r"change|diff|delta|Δ|∆|gain")
CONTROL = pattern(
    r"[ck]ontr[oô]l|placebo|usual|wait|sham|standard|routine|compar|^no[nt]?\b|^none|^(wl|cau|soc)$"
)
_FLAG = pattern(r"[-+−]?[01](\.0)?|[^\w\s]|[xyn]")
_REVERSED = pattern(r"[-−](1(\.0)?)?$|revers|rev(?![a-z])|invert")


class Proposal:
    """The assignments so far. Each step looks only at the columns that are still `spare`.

    The results are `understood` if their headings are all documented ones, and `standard` if they are our own.
    """

    def __init__(self, sheet: Sheet, by_convention: bool) -> None:
        self.sheet, self.by_convention = sheet, by_convention
        # Evenly through the sheet, a sample would break up its studies.
        head = sheet.cells.head(SAMPLE)
        self.sample = head.astype("str").fillna("") if any(head.dtypes == "float64") else head
        self._plain_headings = [name for name in head.columns if not columns.is_covariate(name)]
        self.layout: Layout = "comparison"
        self.found: list[Assignment] = []
        self.conventions: set[str] = set()
        self.guesses = headings.result_columns(self.sample)
        self.understood = self.standard = False

    @property
    def spare(self) -> list[str]:
        """The columns that have no role yet, less those that are headed as covariates."""
        taken = {each.column for each in self.found}
        return [name for name in self._plain_headings if name not in taken]

    @property
    def trusting(self) -> bool:
        """Whether the documented conventions stand without being confirmed."""
        return self.by_convention and self.understood

    def columns_for(self, *roles: str) -> list[str]:
        """The columns that have any of these roles so far."""
        return [each.column for each in self.found if each.role in roles and each.column]

    def add(self, column: str | None, role: str, doubt: str = "", **more: Any) -> None:
        """Give a column a role, which is unconfirmed if there is a `doubt`."""
        self.found.append(Assignment(column=column, role=role, unconfirmed=doubt, **more))

    def add_table(self, column: str, role: str, doubt: str = "", **more: Any) -> None:
        """Give a column a role, with a table of its values from all the rows."""
        self.add(column, role, doubt, **more)
        own = ImportMapping(columns=(*(each for each in self.found if each.role == "study"), self.found[-1]))
        cells = row_selection.filled_down(self.sheet.cells, own)
        self.found[-1] = self.found[-1].replace(values=guess_values(role, cells[column]))

    def convention(self, sentence: str) -> str:
        """Mark a doubt as a reading that the documentation promises to a program, which gets it as a note."""
        self.conventions.add(sentence)
        return sentence

    def mapping(self) -> ImportMapping:
        """Return the proposed role of each column, in the sheet's order.

        If the documented conventions are trusted, doubts about them become notes. In that case, or if the headings
        are the standard ones, doubtful cells of summary data are left for the user to correct in the table.
        """
        order = {name: at for at, name in enumerate(self.sample.columns)}
        # A study's name keeps the order of author and year.
        studies = (each for each in self.found if each.role == "study")
        columns = []
        for each in sorted(self.found, key=lambda each: order.get(each.column or "", len(order))):
            each = next(studies) if each.role == "study" else each
            stands = self.trusting and each.unconfirmed in self.conventions
            columns.append(each.replace(note=each.unconfirmed, unconfirmed="") if stands else each)
        later = ["repeated_rows", "decimal_mark", "proportions", *["percent_changes"] * self.trusting]
        deferring = self.layout != "person" and (self.trusting or self.standard)
        return ImportMapping(
            sheet=self.sheet.name if self.sheet.rivalled and not self.by_convention else None,
            layout=self.layout,
            columns=tuple(columns),
            choices=dict.fromkeys(later if deferring else (), "later"),
        )


def guess_values(role: str, column: Column) -> dict[str, str]:
    """The likeliest meaning of each distinct cell, in a column with this role."""
    cells, heading = column.unique()[:SAMPLE].tolist(), str(column.name)
    if role == "group":
        plain = plain_groups(cells)
        controls = [cell for cell in cells if CONTROL.search(cell) or is_yes(cell) is False]
        if not plain and all(numbers.parse(cell) is not None for cell in cells):
            controls = ["0" if "0" in cells else max(cells)]
        return {cell: plain.get(cell) or ("control" if cell in controls else "treatment") for cell in cells}
    if role == "time":
        known = {cell: plain_time(cell) for cell in cells}
        first = None if "pre" in known.values() else min(filter(None, cells), key=_visit_order, default=None)
        unit = headers.time_unit(heading)
        ends = {cell: f"{cell} {unit}" if unit and numbers.as_decimal(cell) > 0 else "post" for cell in cells}
        return {cell: known[cell] or ("pre" if cell == first else ends[cell]) for cell in cells}
    if role == "direction":
        # Beside the rows that are marked as reversed, the others run the usual way. Nothing else is guessed.
        marked = [c for c in cells if _REVERSED.match(c) or (is_yes(c) and _REVERSED.match(heading))]
        others = "higher" if marked else UNKNOWN
        return {c: "lower" if c in marked else words.DIRECTION_WORDS.get(squash(c), others) for c in cells}
    return {cell: guess_value(role, heading, cell) for cell in cells}


def guess_value(role: str, heading: str, cell: str) -> str:
    """The likeliest meaning of a cell that can be judged without the others in its column."""
    yes, word, parts = is_yes(cell), squash(cell), headers.analyse(cell)
    if role == "include":
        out = bool(yes) if _EXCLUSION.search(heading) else yes is False
        return LEAVE_OUT if out or _EXCLUSION.match(word) else "include"
    if role == "level":
        level = re.fullmatch(r"(?:0?[.,])?(9[059]?)(?:[.,]?0+)? ?%?(?: ?CI)?", cell)
        return (
            level[1].ljust(2, "0") if level and cell != "9" else "" if numbers.is_missing(cell) else UNKNOWN
        )
    if role == "statistic":
        guess = headings.read_heading(cell)
        plain = not (guess.words or guess.time or guess.group)
        return guess.role if plain and guess.role in ROLES[role].meanings else UNKNOWN
    if role == "spread_type":
        if other := OTHER_SPREAD.search(cell):
            return _SPREAD_TYPES.get(other[0].lower(), other[0].lower())
        return "se" if "se" in statistics_in(heading if yes else cell) else "sd"
    if role == "value_kind":
        if headers.FALL.search(cell):
            return "percent_fall" if parts.percent else "fall"
        return ("percent" if parts.percent else "change") if yes or is_change(cell) else "post"
    if role == "effect_scale":
        scale = words.SCALE_WORDS.get(word) or ("percent" if is_percent(cell) else "")
        return f"log_{scale}" if word in words.LOG_RATIO_WORDS else scale
    if role == "design":
        return words.DESIGN_WORDS.get(word, "")
    if role == "percent_sign":
        return "yes" if is_percent(cell) else "no"
    if role == "crossover" and "crossover" in word:
        return "yes"
    if role == "randomised" and yes is None:
        if re.search(r"(?i)\b(non|not|quasi)|observational|cohort", cell):
            return "no"
        return "yes" if re.search(r"(?i)rct|random|^low", cell) else ""
    return "" if yes is None else "yes" if yes else "no"


def statistics_in(cell: str) -> set[str]:
    """The statistics that a cell names, in any of the words that a heading may use for an SD or an SE."""
    return set(headers.analyse(cell).statistics) or {headings.read_heading(cell).role} & {"sd", "se"}


def is_yes(cell: str) -> bool | None:
    """True for a yes or a tick, False for a no, and otherwise None."""
    if cell.startswith(("-", "−")):
        return None
    return True if cell in ("✓", "✔", "√", "☑", "*") else words.YES_NO.get(squash(cell))


def is_flag(cell: str) -> bool:
    """Whether a cell is blank, a yes or a no, or a single mark."""
    return numbers.is_missing(cell) or is_yes(cell) is not None or bool(_FLAG.fullmatch(cell))


def is_percent(cell: str) -> bool:
    """Whether a cell says no more than "%" or "% from baseline"."""
    return headers.analyse(cell).percent and set(headers.analyse(cell).rest) <= {"from", "vs", "to", "since"}


def is_change(cell: str) -> bool:
    """Whether a cell has a word for a change."""
    return headers.analyse(cell).time == "change" or bool(_CHANGE.search(cell))


def _visit_order(cell: str) -> float:
    """The first number in a cell. Cells without one come last."""
    return float(found[0]) if (found := re.search(r"\d+", cell)) else float("inf")


def plain_groups(cells: Sequence[str]) -> dict[str, Group]:
    """The labels that say nothing but their group, unlike "No treatment" or "Active control"."""
    known = {}
    for cell in cells:
        parts = headers.analyse(cell)
        numbered = all(re.fullmatch("[1-9ab]", word) for word in parts.rest)
        if group := words.GROUP_WORDS.get(squash(cell)) or (parts.group if numbered else None):
            known[cell] = group
    # Among arms A, B and C, the C is only a letter.
    lettered = any(len(squash(cell)) == 1 for cell in cells if cell not in known)
    return {cell: group for cell, group in known.items() if not lettered or len(cell) > 1}


def plain_time(cell: str) -> str | None:
    """The time or the length of follow-up that a cell names, if any."""
    guess = headings.read_heading(cell)
    return (guess.time == "post" and guess.follow_up) or words.TIME_WORDS.get(squash(cell), guess.time)
