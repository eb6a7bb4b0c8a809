"""Propose a mapping for a sheet. This and `headings` are the only places where an import guesses."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from metadid_core.importing import headings, row_selection
from metadid_core.importing.headings import (
    MEANS,
    SPREADS,
    Column,
    Guess,
    Sets,
    filled,
    given,
    has_pairs,
    is_numeric,
)
from metadid_core.importing.mapping import (
    EFFECTS,
    LEAVE_OUT,
    RESULTS,
    ROLES,
    TOTALS,
    UNKNOWN,
    Assignment,
    ImportMapping,
    Layout,
)
from metadid_core.importing.statistics import FRACTION, limits_in, named_number
from metadid_core.reading import MAYBE_CHANGES, SEQUENCE, Sheet, headers
from metadid_core.studies import (
    DISPLAYS,
    STANDARD,
    UNITS,
    Group,
    columns,
    listed,
    numbers,
    quote,
    squash,
    tables,
    words,
)

SAMPLE = 2_000
_FEW = 8
# A sheet may describe its studies in hundreds of columns. The rest can be kept by hand.
_MOST_COVARIATES = 30
_TIMELESS = (*TOTALS, "rho", "clusters")

_any_of = partial(re.compile, flags=re.IGNORECASE)
# These match a whole heading, without its spaces and punctuation.
_OUTCOME = _any_of(r"(outcomes?|endpoint)(name|label|variable|domain)?|analysisname")
_MAYBE_OUTCOME = _any_of(r"(outcomes?|endpoint)measures?|variable|parameter|section")
_ARM = _any_of(r"(treatment|intervention|condition|arm|group)(name|code|id|label|type|arm1?|group)?")
_COHORT = _any_of(r"(experiment|study|trial|sample|cohort)(code|id|no|number)|experiment|cohort")
_DURATION = _any_of(r"time(point)?((in)?(days|weeks?|wks?|months?|years))?|weeks?|months?")
_RANDOMISED = _any_of(r"(is)?(randomi[sz](ed|ation)|rct)")
# These match any part of a heading or of a cell.
_INCLUSION = _any_of(
    r"(?<![a-z])((in|ex)clu(ded?|sion)|eligible|keep|omit(ted)?|^use$|^drop$)(?![a-z ]*criteria)|\bin\b.*analysis"
)
_EXCLUSION = _any_of(r"exclu|omit|drop")
_DIRECTION = _any_of(
    r"revers|inver[ts]|flip|direction|polarity|recod|multipl[iy]|(?<![a-z])(sign|dir|rev)(?![a-z])"
)
_MAYBE_DIRECTION = _any_of(r"better|worse|good|improve|benefi|increase|decrease|favou?r")
_WAY = _any_of(
    r"better|worse|revers|invert|^(in|de)crease$|\b(high|low)(er)?\b.*(improv|good|bad|score|value)"
)
_OTHER_SPREAD = _any_of(r"(?<![a-z])(ci|iqr|range|variance)(?![a-z])|confidence|quartile")
_CONVERTED = _any_of(r"convert|calculat|comput|deriv|imput|estimat|from")
_CHANGE = _any_of(r"change|diff|delta|Δ|∆|gain")
_ABOUT_VALUES = _any_of(r"score|data|value|result|report|metric|measure|mean|type|kind")
_CONTROL = _any_of(
    r"[ck]ontr[oô]l|placebo|usual|wait|sham|standard|routine|compar|^no[nt]?\b|^none|^(wl|cau|soc)$"
)
_INSTRUMENT = _any_of(r"instrument|measure|scale|score|test|questionnaire|rater|rating")
_TELLS_APART = _any_of(rf"{_INSTRUMENT.pattern}|outcome|endpoint|variable|domain|time|follow|visit|week")
_FLAG = _any_of(r"[-+−]?[01](\.0)?|[^\w\s]|[xyn]")
_REVERSED = _any_of(r"[-−](1(\.0)?)?$|revers|rev(?![a-z])|invert")
_NOT_SD = _any_of(rf"\b(sem?s?|s\.e)\b|standard error|median|{_OTHER_SPREAD.pattern}")
_DESIGN = _any_of(r"design|(study|trial).?type")
_NEGATIVE = _any_of(r"[-−–] ?[.,]?\d")
_YEAR = _any_of(r"(19[4-9]|20[0-4])\d[a-z]?")
_TECHNICAL = _any_of(r"^\.|(?<![a-z])(id|code|yi|vi|sei)(?![a-z])")

#: The roles from which a missing SD can be derived, each with the key of its doubt.
_STAND_INS = {
    **dict.fromkeys(("t", "p"), "tests"),
    **dict.fromkeys(("lower", "upper", "interval"), "interval"),
    **dict.fromkeys(("median", "quartiles"), "medians"),
    **dict.fromkeys(("q1", "q3", "minimum", "maximum"), ""),
}
_NO_TIME = "Columns whose headings name no time were read as values after treatment."
_DOUBTS = {
    "one group": "These columns could be one group at two times, in either order, or two groups. They were read as "
    "one group, with the second before treatment. For two groups, give each column its group and time.",
    "outcomes": "Each set of these columns was read as an outcome of its own.",
    "final values": "These columns were read as values after treatment. If they are changes, set their time.",
    "negative": "Some of these means are negative, and their headings name no time. They were read as values "
    "after treatment. If they are changes, set their time.",
    "scale": "Check what kind of effect the sheet reports.",
    "design": "The sheet does not say which design these effects come from.",
    "unread words": "These headings may say which way a difference was taken. Check how each is read.",
    "tests": "These were read as two-sided paired t tests of one group's own change, to derive its SD. "
    "A test between groups cannot be used.",
    "no totals": "No column was recognised as the total or the exposure of these events. If there is one, give it "
    "that role. Otherwise the exposures are taken to be equal.",
    "exposure": "If one of these columns holds the time at risk, such as catheter-days, give it the role of "
    "exposure. Otherwise a rate ratio will count events for each person.",
    "effect's p": "This was read as the effect's exact two-sided p, to derive an SE where none is given.",
    "interval": "These were read as the limits of a 95% confidence interval of one group's mean.",
    "medians": "Means and SDs are estimated from these medians, with their quartiles or range.",
    "falls": "These means were read as falls, so that a positive number is a decrease.",
    "visits": "The first of these visits was read as before treatment, and the second as after.",
    "units": "These headings give different units. If the units do differ, convert them in the file.",
    "people": "Each row was read as one person, with their own values in these columns.",
    "no group": "No column says which group a row is, so all were read as treated, with no control.",
    "lone outcomes": "Each row names another outcome, and each will be analysed apart. To pool them, make "
    "this the instrument.",
    "flags": "These columns mark some of the rows. If one says which way is better, which rows to analyse, "
    "or which spreads are standard errors, give it that role.",
}
_FLAG_DOUBTS = {
    "spread_type": "may say whether each row's spreads are SDs or standard errors",
    "effect_scale": "may give some effects another scale than the one that is stated",
    "value_kind": "may say that some rows' means are changes",
    "level": "may give the level of each row's confidence interval",
    "include": "may say which rows are to be analysed",
    "direction": "may say which way is better",
    "randomised": "shows a random sequence where the risk of bias is low",
    "crossover": "calls some trials crossovers. Mark them so only if the sheet gives both periods",
}


def propose_mapping(
    sheet: Sheet, layout: Layout | None = None, *, by_convention: bool = False
) -> ImportMapping:
    """Guess the role of every column from its heading and its cells.

    Parameters
    ----------
    sheet
        The cells, from `read_sheet`.
    layout
        What one row is, if that is known.
    by_convention
        For a caller who cannot confirm anything. Under headings that are all understood, the documented
        conventions then stand with a note, such as that metafor's group 1 was treated.

    Returns
    -------
    ImportMapping
        A role for each column. Whatever is doubtful is marked as unconfirmed, with the reason.
    """
    proposal = _Proposal(sheet, by_convention)
    proposal.add_results(layout)
    proposal.add_study()
    proposal.add_group_and_time()
    proposal.add_named_labels()
    proposal.add_flags()
    proposal.add_separating_columns()
    proposal.add_unused_results()
    proposal.add_the_rest()
    return proposal.mapping()


def updated_mapping(mapping: ImportMapping, sheet: Sheet) -> ImportMapping:
    """Fit a saved mapping to another version of its sheet.

    Columns that the sheet lacks are dropped. New columns and new values are guessed, and left unconfirmed.
    """
    cells, known = sheet.cells, {each.column for each in mapping.columns}
    complete = any(ROLES[each.role].kind != "label" for each in mapping.columns)
    fresh = propose_mapping(sheet, mapping.layout if complete else None)
    columns = [each for each in mapping.columns if each.column is None or each.column in cells]
    for each in fresh.columns:
        if each.column not in known if each.column else not complete and not mapping.having(each.role):
            new = complete and each.role not in ("covariate", "ignored") and not each.unconfirmed
            reason = "These columns are not in the saved mapping, so their roles were guessed."
            columns.append(each.replace(unconfirmed=reason) if new else each)
    filters = {
        name: {column: values for column, values in getattr(mapping, name).items() if column in cells}
        for name in ("keep", "drop")
    }
    if lost := sorted({*mapping.keep, *mapping.drop} - set(cells.columns)):
        reason = f"The sheet has no column {listed(list(map(quote, lost)))}, so its rows are no longer filtered by it."
        columns.append(Assignment(role="ignored", unconfirmed=reason))
    order = {name: at for at, name in enumerate(cells.columns)}
    columns.sort(key=lambda each: -1 if each.role == "study" else order.get(each.column or "", len(order)))
    mapping = mapping.replace(
        layout=fresh.layout, columns=tuple(columns), choices=fresh.choices | mapping.choices, **filters
    )
    if not known:
        mapping = mapping.replace(sheet=mapping.sheet or fresh.sheet, columns=fresh.columns)
    return with_all_values(mapping, cells)


def with_all_values(mapping: ImportMapping, cells: pd.DataFrame) -> ImportMapping:
    """With a guess, left unconfirmed, for each value that a table of values does not cover."""
    columns, cells = [], row_selection.filled_down(cells, mapping)
    for each in mapping.columns:
        if each.column and each.values is not None and ROLES[each.role].meanings:
            guessed = guess_values(each.role, cells[each.column])
            if guessed.keys() - each.values.keys():
                reason = f"The column {quote(each.column)} has new values. Check what they mean."
                each = each.replace(values=guessed | each.values, unconfirmed=each.unconfirmed or reason)
        columns.append(each)
    return mapping.replace(columns=tuple(columns))


def guess_values(role: str, column: Column) -> dict[str, str]:
    """The likeliest meaning of each distinct cell, in a column with this role."""
    cells, heading = column.unique()[:SAMPLE].tolist(), str(column.name)
    if role == "group":
        plain = _plain_groups(cells)
        controls = [cell for cell in cells if _CONTROL.search(cell) or _is_yes(cell) is False]
        if not plain and all(numbers.parse(cell) is not None for cell in cells):
            controls = ["0" if "0" in cells else max(cells)]
        return {cell: plain.get(cell) or ("control" if cell in controls else "treatment") for cell in cells}
    if role == "time":
        known = {cell: _plain_time(cell) for cell in cells}
        first = None if "pre" in known.values() else min(filter(None, cells), key=_visit_order, default=None)
        unit = headers.time_unit(heading)
        ends = {cell: f"{cell} {unit}" if unit and numbers.as_decimal(cell) > 0 else "post" for cell in cells}
        return {cell: known[cell] or ("pre" if cell == first else ends[cell]) for cell in cells}
    if role == "direction":
        # Beside the rows that are marked as reversed, the others run the usual way. Nothing else is guessed.
        marked = [c for c in cells if _REVERSED.match(c) or (_is_yes(c) and _REVERSED.match(heading))]
        others = "higher" if marked else UNKNOWN
        return {c: "lower" if c in marked else words.DIRECTION_WORDS.get(squash(c), others) for c in cells}
    return {cell: _guess_value(role, heading, cell) for cell in cells}


def _guess_value(role: str, heading: str, cell: str) -> str:
    """The likeliest meaning of a cell that can be judged without the others in its column."""
    yes, word, parts = _is_yes(cell), squash(cell), headers.analyse(cell)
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
        if _OTHER_SPREAD.search(cell):
            return "variance" if "var" in word else "margin" if "ci" in word else LEAVE_OUT
        return "se" if "se" in _statistics_in(heading if yes else cell) else "sd"
    if role == "value_kind":
        if headers.FALL.search(cell):
            return "percent_fall" if parts.percent else "fall"
        return ("percent" if parts.percent else "change") if yes or _is_change(cell) else "post"
    if role == "effect_scale":
        scale = words.SCALE_WORDS.get(word) or ("percent" if _is_percent(cell) else "")
        return f"log_{scale}" if word in words.LOG_RATIO_WORDS else scale
    if role == "design":
        return words.DESIGN_WORDS.get(word, "")
    if role == "percent_sign":
        return "yes" if _is_percent(cell) else "no"
    if role == "crossover" and "crossover" in word:
        return "yes"
    if role == "randomised" and yes is None:
        if re.search(r"(?i)\b(non|not|quasi)|observational|cohort", cell):
            return "no"
        return "yes" if re.search(r"(?i)rct|random|^low", cell) else ""
    return "" if yes is None else "yes" if yes else "no"


def _statistics_in(cell: str) -> set[str]:
    """The statistics that a cell names, in any of the words that a heading may use for an SD or an SE."""
    return set(headers.analyse(cell).statistics) or {headings.read_heading(cell).role} & {"sd", "se"}


def _is_yes(cell: str) -> bool | None:
    """True for a yes or a tick, False for a no, and otherwise None."""
    if cell.startswith(("-", "−")):
        return None
    return True if cell in ("✓", "✔", "√", "☑", "*") else words.YES_NO.get(squash(cell))


def _is_flag(cell: str) -> bool:
    """Whether a cell is blank, a yes or a no, or a single mark."""
    return numbers.is_missing(cell) or _is_yes(cell) is not None or bool(_FLAG.fullmatch(cell))


def _is_percent(cell: str) -> bool:
    """Whether a cell says no more than "%" or "% from baseline"."""
    return headers.analyse(cell).percent and set(headers.analyse(cell).rest) <= {"from", "vs", "to", "since"}


def _is_change(cell: str) -> bool:
    """Whether a cell has a word for a change."""
    return headers.analyse(cell).time == "change" or bool(_CHANGE.search(cell))


def _visit_order(cell: str) -> float:
    """The first number in a cell. Cells without one come last."""
    return float(found[0]) if (found := re.search(r"\d+", cell)) else float("inf")


def _mostly(cells: Sequence[str], test: Callable[[str], object]) -> bool:
    """Whether more than half of the cells pass the test."""
    return 2 * sum(bool(test(cell)) for cell in cells) > len(cells)


def _plain_groups(cells: Sequence[str]) -> dict[str, Group]:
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


def _plain_time(cell: str) -> str | None:
    """The time or the length of follow-up that a cell names, if any."""
    guess = headings.read_heading(cell)
    return (guess.time == "post" and guess.follow_up) or words.TIME_WORDS.get(squash(cell), guess.time)


class _Proposal:
    """The assignments so far. Each step looks only at the columns that are still `spare`.

    The results are `understood` if their headings are all documented ones, and `standard` if they are our own.
    """

    def __init__(self, sheet: Sheet, by_convention: bool) -> None:
        self.sheet, self.by_convention = sheet, by_convention
        # Evenly through the sheet, a sample would break up its studies.
        head = sheet.cells.head(SAMPLE)
        self.sample = head.astype("str").fillna("") if any(head.dtypes == "float64") else head
        self.layout: Layout = "comparison"
        self.found: list[Assignment] = []
        self.conventions: set[str] = set()
        self.guesses = headings.result_columns(self.sample)
        self.understood = self.standard = False

    @property
    def spare(self) -> list[str]:
        """The columns that have no role yet, less those that are headed as covariates."""
        taken = {each.column for each in self.found}
        return [name for name in self.sample.columns if name not in taken and not columns.is_covariate(name)]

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
        """The finished proposal, in the order of the sheet's columns."""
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

    # Results

    def add_results(self, layout: Layout | None) -> None:
        """Choose the layout unless it is given, and give the columns of results their roles."""
        stacked = layout not in ("person", "effect") and self._add_statistic_rows()
        sets = {
            owner: own
            for owner, own in headings.by_owner(self.guesses).items()
            if any(each.role in RESULTS for each in own) and not own[0].describes_people
            if stacked or len(own) > 1 or not owner[1] or own[0].role != "mean"
        }
        effects, scale = headings.effect_columns(self.sample)
        self.layout = layout or self._likely_layout(sets, not effects.keys().isdisjoint(EFFECTS))
        if self.layout == "person":
            self._add_values()
            return
        if self.layout == "comparison":
            self._add_sides(sets)
        elif self.layout != "effect":
            self._add_outcome_sets(sets, None)
        if not (means := self.columns_for(*RESULTS)) or self.understood:
            self._add_effect(effects, scale, alone=not means)
        self.standard = self.understood and all(each.column in STANDARD for each in self.found if each.column)
        self.found = [self._checked(each) for each in self.found]

    def _add_statistic_rows(self) -> bool:
        """Find a column that says whether a row holds means, SDs or sizes. The numbers to its right are those."""
        if any(each.role in SPREADS for each in self.guesses):
            return False
        for at, name in enumerate(self.sample.columns):
            named = {_guess_value("statistic", name, cell) for cell in filled(self.sample[name], _FEW)}
            if "mean" in named and named & {"sd", "se"}:
                self.add_table(name, "statistic", f"The column {quote(name)} may say what each row holds.")
                numeric = (other for other in self.sample.columns[at + 1 :] if is_numeric(self.sample[other]))
                self.guesses = [
                    replace(guess, role=guess.role or "mean") for guess in map(headings.read_heading, numeric)
                ]
                return True
        return False

    def _likely_layout(self, sets: Sets, has_effect: bool) -> Layout:
        """What one row seems to be."""
        results = [each for own in sets.values() for each in own]
        sided = any(group for group, _ in sets)
        summaries = self.columns_for("statistic") or any(
            each.role not in ("mean", "median") or has_pairs(self.sample[each.column]) for each in results
        )
        # Without an n, a "mean difference" and its SE can only be an effect.
        if has_effect and not sided and not (summaries and any(each.role == "n" for each in self.guesses)):
            return "effect"
        if not (summaries or sided) and (
            headers.is_individual(list(self.sample.columns)) or self._value_columns()
        ):
            return "person"
        if not sets or sided or (len(sets) > 1 and not self._group_column(plainly=True)):
            return "comparison"
        timeless = not any(each.time for each in results if each.role in RESULTS)
        return "arm_time" if timeless and self._time_column() else "arm"

    def _add_sides(self, sets: Sets) -> None:
        """The treated and the control group's columns stand side by side."""
        paired = [wording for group, wording in sets if group == "control" and ("treatment", wording) in sets]
        named = [owner for owner in sets if owner[0] and owner[1] in (paired or [()])]
        if paired or (named and len(named) == len(sets)):
            for group in ("treatment", "control"):
                self._add_outcome_sets({owner: sets[owner] for owner in named if owner[0] == group}, group)
            self.understood = all(map(headers.summary_name, self.columns_for(*MEANS)))
        elif sets:
            self._add_unnamed_sides(sets)
        for guess in headings.by_owner(self.guesses).get((None, ()), ()):
            if guess.role == "rho" and guess.column in self.spare and not self.columns_for("rho")[2:]:
                self._add_correlation(guess)

    def _add_unnamed_sides(self, sets: Sets) -> None:
        """The headings do not all say which group they are of, so the likeliest control is proposed."""
        fullest = max(map(len, sets.values()))
        owners = [owner for owner, own in sets.items() if 2 * len(own) > fullest or owner[0]]
        means = {owner: next(each.column for each in sets[owner] if each.role in RESULTS) for owner in owners}
        numbered = len(owners) == 2 and all(
            (headers.numbered(name) and headers.summary_name(name)) or name in ("ai", "ci", "x1i", "x2i")
            for name in means.values()
        )
        if numbered:
            owners.sort(key=lambda owner: owner[1])
        likely = [o for o in owners if _CONTROL.search(" ".join(o[1])) or o[0] == "control" or o[1] == ("0",)]
        others = [owner for owner in owners if owner[0] != "treatment"] or owners
        plain = [owner for owner in owners if owner[0] == "control" and not owner[1]]
        control = next(iter(plain or likely), others[-1] if len(owners) > 1 else None)
        treated = [owner for owner in owners if owner != control]
        sizes = [each for each in self.guesses if each.role == "n"]
        shared = {each.role for each in self.guesses if not each.words and not each.group} & {"n", "rho"}
        one_n = len({tuple(self.sample[each.column]) for each in sizes}) < 2
        if numbered and shared and one_n and "ai" not in means.values():
            # With one n or a correlation, metafor's m1i and m2i are one group at two times.
            for owner, time in ((treated[0], "post"), (control or treated[0], "pre")):
                own = [replace(each, time=time) for each in sets[owner] if each.role != "n"]
                self._add_set(own + sizes[:1] * (time == "post"), "treatment", _DOUBTS["one group"])
            return
        self.understood = numbered and not any(each.group for each in self.guesses)
        examples = listed([quote(means[owner]) for owner in treated] or ["none"])
        doubt = self.convention(f"The columns like {examples} were read as the treated group's results.")
        sure = plain and len(treated) == 1 and treated[0][1][:1] not in (("1",), ("2",))
        for owner in owners:
            arm = " ".join(owner[1]) if len(treated) > 1 and owner != control else ""
            self._add_set(
                sets[owner], "control" if owner == control else "treatment", "" if sure else doubt, arm=arm
            )

    def _add_outcome_sets(self, sets: Sets, group: Group | None) -> None:
        """One group's columns. Where their headings have further words, each wording is taken for an outcome."""
        plain = headings.by_owner(self.guesses).get((group, ()), [])
        if (group, ()) not in sets and (sets or not group):
            plain = [each for each in plain if each.role in _TIMELESS]
            for (_, wording), own in sets.items():
                outcome = " ".join(wording) if len(sets) > 1 else ""
                timed = any(each.time or each.role == "events" for each in own)
                doubt = "outcomes" if outcome else "" if timed else "final values"
                self._add_set(own, group, _DOUBTS.get(doubt, ""), outcome=outcome)
        self._add_set(plain, group)

    def _add_set(self, guesses: Sequence[Guess], group: Group | None, doubt: str = "", **more: str) -> None:
        """One arm's columns, of which the first with each meaning counts."""
        means = [each for each in guesses if each.role in RESULTS]
        times = {each.time for each in means}
        only = means[0] if len(times) == 1 and times != {"pre"} and means[0].time else None
        taken: dict[object, Guess] = {}
        for guess in guesses:
            time, note = guess.time, ""
            if not time and guess.role not in _TIMELESS and self.layout != "arm_time":
                time = (
                    only.time
                    if only
                    else "change"
                    if guess.role in ("t", "p") and "change" in times
                    else "post"
                )
                note = _NO_TIME if guess.role in MEANS else ""
            follow_up = guess.follow_up or (only.follow_up if only and guess.role != "n" else "")
            role = "mean" if guess.role in MEANS[:3] else guess.role
            first = taken.setdefault((role, "change" if time == "fall" else time, follow_up), guess)
            if guess.role == "rho" and not guess.group and not guess.words:
                if first is guess and not group:
                    self._add_correlation(guess)
            elif first is guess or guess.column == f"{first.column} (2)":
                self.found.append(
                    guess.assignment(doubt, group=group, time=time, follow_up=follow_up, note=note, **more)
                )

    def _add_correlation(self, guess: Guess) -> None:
        """The first correlation that names no group serves both. A bare r is as often an effect or a reliability."""
        plain = re.search("(?i)rho|ri|pre|before", guess.column) or not filled(self.sample[guess.column])
        said = "" if plain else f"The column {guess.column} was read as the before-after correlation."
        bare = squash(headers.without_unit(guess.column)) == "r"
        if not any(each.role == "rho" and not each.group for each in self.found):
            self.found.append(guess.assignment(said) if bare else guess.assignment(note=said))

    def _add_effect(self, effects: Mapping[str, str], scale: str, *, alone: bool) -> None:
        """A reported effect. Beside means, only documented headings count."""
        known = {role: name for role, name in effects.items() if headers.summary_name(name)}
        self.understood |= alone and not known.keys().isdisjoint(EFFECTS)
        for role, name in (effects if alone else known).items():
            errors = (effects[other] for other in effects if other not in (*EFFECTS, "effect_p"))
            if role == "effect_p" and not (given(self.sample, [name]) & ~given(self.sample, errors)).any():
                continue
            time = "fall" if role == "effect" and headings.is_reversed(name) else None
            self.found.append(
                replace(headings.read_heading(name), role=role, time=time, group=None).assignment()
            )
        if effects.keys() & set(EFFECTS) and (alone or self.sheet.standard) and not self.trusting:
            if "effect_scale" not in map(headers.summary_name, self.sample.columns):
                # RR may be a ratio of risks, rates or means, and a hazard ratio has no scale of its own.
                unclear = not scale or re.search(r"(?i)(rr|hr)\b|hazard", " ".join(effects.values()))
                usual = "risk_ratio" if "effect_ratio" in effects else "smd"
                self.add(None, "effect_scale", _DOUBTS["scale"] if unclear else "", value=scale or usual)
            if alone and not self._design_column():
                self.add(None, "design", _DOUBTS["design"], value="rct")

    def _checked(self, each: Assignment) -> Assignment:
        """A result with any doubt about its heading. One that stands in for an SD is used only where that lacks."""
        name = each.column or ""
        if each.role in _STAND_INS and (self.trusting or not self._is_needed(each)):
            return Assignment(column=name, role="covariate" if self.trusting else "ignored")
        if each.role == "events" and not (self.standard or self._has_totals(name)):
            return each.replace(unconfirmed=f"{each.unconfirmed} {_DOUBTS['no totals']}".strip())
        doubt = self._doubt_about(each, name)
        return (
            each.replace(unconfirmed=doubt) if doubt and each.unconfirmed in ("", *self.conventions) else each
        )

    def _is_needed(self, stand_in: Assignment) -> bool:
        """Whether some row has this column filled, and a mean of the same group and time with no spread."""
        own = [
            each for each in self.found if (each.group, each.outcome) == (stand_in.group, stand_in.outcome)
        ]
        timed = any(each.role in MEANS and each.time == stand_in.time for each in own)
        own = [each for each in own if each.time == (stand_in.time if timed else "post")]
        means, spreads = (
            given(self.sample, [e.column for e in own if e.role in roles]) for roles in (MEANS, SPREADS)
        )
        return bool((given(self.sample, [stand_in.column]) & means & ~spreads).any())

    def _doubt_about(self, each: Assignment, name: str) -> str:
        """Why a column of results could mean something else, if it could."""
        if each.role in (*MEANS, "effect") and headings.has_unread_words(name):
            return _DOUBTS["unread words"]
        if each.role == "effect_p":
            return _DOUBTS["effect's p"]
        if each.role in _STAND_INS:
            return (
                ""
                if re.search("9[059]", name) and _STAND_INS[each.role] == "interval"
                else _DOUBTS.get(_STAND_INS[each.role], "")
            )
        if each.role in MEANS and each.time == "fall":
            return _DOUBTS["falls"]
        if each.role in MEANS and headings.read_heading(name).visit:
            return _DOUBTS["visits"]
        if each.role in ("sd", "mean_sd") and (
            remark := next(filter(_NOT_SD.search, self.sheet.remarks), "")
        ):
            return f"Outside its table, the sheet says {quote(remark)}. Check that these columns hold SDs."
        if (
            each.role in MEANS
            and each.time != "pre"
            and (remark := self._remark_on_changes(self.sheet.remarks))
        ):
            check = "Check whether these are final values, changes or falls."
            return f"Outside its table, the sheet says {quote(remark)}. {check}"
        units = {other: headings.unit_of(other) for other in self.columns_for("mean", "sd", "se")}
        return (
            _DOUBTS["units"]
            if units.get(name) and len({*units.values()} - {""}) > 1 and not each.outcome
            else ""
        )

    def _has_totals(self, events: str) -> bool:
        """Whether some column, or else the cells of this column of events, says what they are out of."""
        return bool(self.columns_for(*TOTALS, "non_events")) or any(
            map(FRACTION.search, filled(self.sample[events]))
        )

    def _remark_on_changes(self, remarks: Iterable[str]) -> str:
        """The first remark that speaks of falls, or of changes where no heading does."""
        headed = any(each.time in ("change", "fall") for each in self.found)
        for remark in remarks:
            changes = any(headers.analyse(word).time == "change" for word in remark.split())
            if headers.FALL.search(remark) or (changes and not headed):
                return remark
        return ""

    def _doubt_about_comments(self, name: str) -> str:
        """The words that cast doubt on the results in a footnote do so in a column's cells too."""
        if self.standard or columns.is_covariate(name) or not self.columns_for(*MEANS):
            return ""
        cells = [] if is_numeric(self.sample[name]) else filled(self.sample[name])
        spreads = filter(_NOT_SD.search, cells if self.columns_for("sd", "mean_sd") else ())
        said = [quote(cell) for cell in (self._remark_on_changes(cells), next(spreads, "")) if cell]
        check = "Check whether such rows hold changes, falls, or spreads other than SDs."
        return f"The column {quote(name)} says {listed(list(dict.fromkeys(said)))}. {check}" if said else ""

    def _doubt_about_exposure(self, name: str) -> str:
        """Beside events with no exposure, any unread numbers that differ between groups or times could be it."""
        guess, column = headings.read_heading(name), self.sample[name]
        if not self.columns_for("events") or self.columns_for("exposure") or columns.is_covariate(name):
            return ""
        by_row = self.columns_for("group", "time") and self._varies_within_studies(name)
        amounts = guess.role in ("", "n") and not guess.percent and is_numeric(column)
        return _DOUBTS["exposure"] if amounts and (guess.group or guess.time or by_row) else ""

    def _value_columns(self) -> list[Guess]:
        """The columns that could hold people's own values."""
        found = []
        for name in self.spare:
            known, guess = headers.individual_name(name), headings.read_heading(name)
            if not (name in ("value", "pre", "post") or is_numeric(self.sample[name])):
                continue
            if known in ("value", "pre", "post"):
                found.append(Guess(name, "value", None if known == "value" else known))
            elif guess.time and not (known or guess.role or guess.group or guess.describes_people):
                found.append(replace(guess, role="value"))
        return found

    def _add_values(self) -> None:
        """People's own values, in one column or in one for each time."""
        guesses = self._value_columns()
        long, wide = [each for each in guesses if not each.time], [each for each in guesses if each.time]
        long.sort(key=lambda each: headers.rank(each.column, "value"))
        guesses = long[:1] if long and (not wide or self._time_column()) else wide
        self.understood = bool(guesses) and all(headers.individual_name(each.column) for each in guesses)
        sets = headings.by_owner(guesses)
        if any(each.time == "post" for each in sets.get((None, ()), ())):
            sets = {(None, ()): sets[None, ()]}
        several = len(sets) > 1
        doubt = (
            ""
            if self.understood
            else _DOUBTS["people"] + " Each set of them is an outcome of its own." * several
        )
        for (_, wording), own in sets.items():
            if {each.time for each in own} & {"post", None}:
                own = [each for each in own if each.time in ("pre", "post", None)]
            self.found += (each.assignment(doubt, outcome=" ".join(wording) * several) for each in own)
        numeric = (
            n for n in reversed(self.spare) if not headers.individual_name(n) and is_numeric(self.sample[n])
        )
        if not guesses and (name := next(numeric, None)):
            self.add(name, "value", "This column was taken to hold each person's value.")

    # What each row is about

    def add_study(self) -> None:
        """The column that names the studies, with the year where a name alone may not tell them apart."""
        name_for = headers.individual_name if self.layout == "person" else headers.summary_name
        named = [name for name in self.spare if name_for(name) == "study_id"]
        named.sort(key=lambda name: headers.rank(name, "study_id"))
        worded = [n for n in named or self.spare if filled(self.sample[n]) and not is_numeric(self.sample[n])]
        if not named:
            worded = [n for n in worded if not name_for(n) and not _plain_groups(filled(self.sample[n]))]
            if self.layout == "person" or not worded:
                return
        name = "study_id" if "study_id" in named else (worded or named)[0]
        column, one_row_each = self.sample[name], self.layout in ("comparison", "effect")
        note = "" if named else f"The column {name} was taken to name the studies."
        doubt = "" if name == self.sample.columns[0] and (column.is_unique or not one_row_each) else note
        if name != "study_id" and (other := self._groups_counted_rows(column)):
            doubt = f"The column {quote(name)} may only count the rows. "
            doubt += f"Check whether another, such as {quote(other)}, names the studies."
        # In a table under our own names, a blank name is a fault and does not continue the study above.
        fill_down = name != "study_id" and bool((self.sheet.cells[name] == "").any())
        if fill_down and one_row_each:
            doubt = "Rows with a blank study name were read as more rows of the study above."
        self.add(name, "study", doubt, note=note, fill_down=fill_down)
        if name == "study_id" or column[column != ""].str.contains("[0-9]{4}").mean() >= 0.5:
            return
        years = (other for other in self.spare if _mostly(filled(self.sample[other]), _YEAR.fullmatch))
        year = max(years, key=lambda other: "year" in other.lower(), default=None)
        if year and (not self.understood or (self.sample.groupby(name)[year].nunique() > 1).any()):
            doubt = (
                ""
                if "year" in year.lower()
                else f"The column {quote(year)} was read as part of a study's name."
            )
            self.add(year, "study", doubt, fill_down=fill_down)
            self.add(year, "covariate", fill_down=fill_down)

    def _groups_counted_rows(self, column: Column) -> str | None:
        """If this column holds consecutive numbers, a spare one whose repeated values could group the rows."""
        if not pd.to_numeric(column, errors="coerce").diff().iloc[1:].eq(1).all():
            return None
        unknown = (n for n in self.spare if not (headers.summary_name(n) or headers.label_name(n)))
        return next(
            (n for n in unknown if given(self.sample, [n]).all() and not self.sample[n].is_unique), None
        )

    def _short_labels(self) -> Iterator[tuple[str, list[str]]]:
        """Each spare column whose cells are short enough to be labels, with those cells."""
        found = ((name, filled(self.sample[name], 60)) for name in self.spare)
        return ((name, cells) for name, cells in found if cells and max(map(len, cells)) <= 80)

    def _group_column(self, *, plainly: bool = False) -> str | None:
        """The column likeliest to say which rows are controls. `plainly`, a heading alone needs two values."""
        likely = {}
        for name, cells in self._short_labels():
            plain = _plain_groups(cells)
            controls = [c for c in cells if plain.get(c) == "control" or (_CONTROL.search(c) and len(c) > 4)]
            if 0 < len(controls) < len(cells) and self._varies_within_studies(name):
                likely[name] = (len(set(plain.values())) > 1, len(plain) / len(cells))
        ranked = sorted(likely, key=likely.__getitem__, reverse=True)
        headed = [n for n in self.spare if headers.individual_name(n) == "group" or _ARM.fullmatch(squash(n))]
        if plainly:
            return next(iter(ranked or [name for name in headed if self.sample[name].nunique() == 2]), None)
        sure = [name for name in ranked if likely[name][0] or name in headed]
        return next(iter(sure or headed or ranked), None)

    def _varies_within_studies(self, name: str) -> bool:
        """Whether some study has several values in this column, or that cannot be known."""
        headed = [other for other in self.sample.columns if headers.summary_name(other) == "study_id"]
        if not (studies := self.columns_for("study") or headed[:1]) or self.layout == "person":
            return True
        keys = [self.sample[key].mask(self.sample[key] == "").ffill() for key in studies]
        return bool((self.sample[name].mask(self.sample[name] == "").groupby(keys).nunique() > 1).any())

    def _time_column(self) -> str | None:
        """The column likeliest to say which rows are before treatment and which after."""
        shares = {}
        for name, cells in self._short_labels():
            known = {cell: time for cell in cells if len(cell) < 40 and (time := _plain_time(cell))}
            share = self.sample[name].isin(list(known)).sum() / (self.sample[name] != "").sum()
            if {"pre"} < set(known.values()) and share > 0.5:
                shares[name] = share
        headed = (
            name
            for name in self.spare
            if headers.individual_name(name) == "time" or _DURATION.fullmatch(squash(name))
            if self.layout == "person" or {"0", "T0", "T1", "t0", "t1"} & set(self.sample[name])
        )
        return max(shares, key=shares.__getitem__, default=None) or next(headed, None)

    def add_group_and_time(self) -> None:
        """The columns that give each row its person, time and group, where the headings of results do not."""
        results = [each for each in self.found if ROLES[each.role].kind == "statistic" and each.role != "rho"]
        blanks = self.layout != "person" and not self.standard
        timed = any(each.time == "pre" or headings.read_heading(each.column or "").time for each in results)
        ids = [name for name in self.spare if headers.individual_name(name) == "subject_id"]
        if self.layout == "person" and ids:
            self.add(min(ids, key=lambda name: headers.rank(name, "subject_id")), "person")
        if results and not (timed or self.standard) and (name := self._time_column()):
            self.found = [e.replace(time=None, note="") if e in results else e for e in self.found]
            cells = self.sheet.cells[name].unique()[:SAMPLE].tolist()
            sure = all(_plain_time(cell) for cell in cells if cell or not blanks)
            sure |= self.trusting and set(cells) == {"0", "1"}
            doubt = f"Check which values of {quote(name)} mean before treatment, and which after."
            self.add_table(name, "time", "" if sure else doubt, fill_down=blanks and "" in cells)
            if any(headers.analyse(cell).percent for cell in cells):
                self.add(
                    name,
                    "percent_sign",
                    values={c: "yes" if headers.analyse(c).percent else "no" for c in cells},
                )
            self.understood &= self.layout == "person"
        if self.layout in ("comparison", "effect") or any(each.group for each in results):
            return
        if name := self._group_column() or self._separating(
            n for n in self.spare if not _TELLS_APART.search(n)
        ):
            cells = self.sheet.cells[name].unique()[:SAMPLE].tolist()
            fill_down = blanks and "" in cells and bool(self.columns_for("time", "statistic"))
            sure = len(_plain_groups(cells)) == len(cells) - fill_down
            sure |= self.trusting and set(map(_is_yes, cells)) == {True, False}
            doubt = f"Check which values of {quote(name)} are treated groups, and which are controls."
            self.add_table(name, "group", "" if sure else doubt, fill_down=fill_down)
            if not self.columns_for("n") and _mostly(cells, lambda cell: named_number(cell, "n")):
                self.add(name, "n")
        elif results:
            self.add(None, "group", _DOUBTS["no group"], value="treatment")

    def _design_column(self) -> str | None:
        """A column called "design" may well mean parallel or crossover, so its words must be ours."""
        for name in (name for name in self.spare if headers.summary_name(name) == "design"):
            ours = not _mostly(filled(self.sample[name]), lambda cell: squash(cell) not in words.DESIGN_WORDS)
            if (name == "design" and self.standard) or (
                ours and (self.understood or self.layout == "effect")
            ):
                return name
        return None

    def add_named_labels(self) -> None:
        """Columns whose headings say what they are."""
        if name := self._design_column():
            self.add(name, "design")
        for name in sorted(self.spare, key=lambda name: not _OUTCOME.fullmatch(squash(name))):
            self._add_named_label(name, self.sample[name])

    def _add_named_label(self, name: str, column: Column) -> None:
        """Give one column the role that its heading names, if it names one that its cells bear out."""
        cells, word, label = filled(column), squash(name), headers.label_name(name)
        known = "randomised" if _RANDOMISED.fullmatch(word) else headers.summary_name(name)
        taken = {each.role for each in self.found if each.column}
        fill_down = not self.standard and self.layout != "person" and bool((column == "").any())
        add = partial(self.add, name, fill_down=fill_down)
        if known in ("icc", "change_unit", "values_confirmed", "sd_borrowed") and known not in taken:
            self.add(name, "covariate" if (self.layout, known) == ("person", "icc") else known)
        elif known in ("randomised", "crossover", "same_people", "effect_scale"):
            usual = words.SCALE_WORDS if known == "effect_scale" else words.CROSSOVER_WORDS | words.YES_NO
            if name == known or all(squash(cell) in usual for cell in cells):
                add(known)
            elif not self.trusting and len(cells) <= 30 and (known != "effect_scale" or taken & set(EFFECTS)):
                self.add_table(
                    name, known, f"Check what the values of {quote(name)} mean.", fill_down=fill_down
                )
        elif known == "direction" and (not cells or words.DIRECTION_WORDS.keys() & map(squash, cells)):
            add("direction")
        elif _OUTCOME.fullmatch(word) and cells and "outcome" not in taken and not is_numeric(column):
            lone = 1 < len(cells) == len(column) and not (self.sheet.standard or self.trusting)
            add("outcome", _DOUBTS["lone outcomes"] * lone)
        elif name in (label, "outcome"):
            add(name, fill_down=fill_down and name != "follow_up")
        elif UNITS.fullmatch(name) and not is_numeric(column) and "unit" not in taken and not self.trusting:
            add("unit")
        elif "follow_up" not in (*taken, *self.sample) and (
            label == "follow_up" or (_DURATION.fullmatch(word) and not self.trusting and self._repeats())
        ):
            self._add_follow_up(name)
        elif label in ("arm", "measure") and label not in (*taken, *self.sample) and self._repeats():
            doubt = f"The values of {quote(name)} were read as instruments of one outcome, and are pooled."
            add(label, self.convention(doubt) if label == "measure" and not self.standard else "")
        elif _MAYBE_OUTCOME.fullmatch(word) and len(cells) > 1 and not {"outcome", "measure"} & taken:
            doubt = f"The values of {quote(name)} were read as outcomes, to be analysed apart."
            add("outcome", f"{doubt} To pool them, make it the instrument.")

    def _add_follow_up(self, name: str, doubt: str = "") -> None:
        """Give a column the role of follow-up, in weeks unless its heading names a unit.

        Lengths in words get a table of values. Without a `doubt`, a column with no readable length is skipped.
        """
        cells, unit = filled(self.sample[name]), headers.time_unit(name)
        worded = {cell: headings.read_heading(cell).follow_up for cell in cells if tables.weeks(cell) is None}
        if not doubt and len(worded) == len(cells) and not any(worded.values()):
            return
        if not (doubt or unit) and any(numbers.parse(cell) is not None for cell in cells):
            doubt = self.convention(f"The column {name} names no unit, and was read as weeks.")
        self.add(name, "follow_up", doubt, values=worded if worded and not self.trusting else None)
        self.found[-1] = self.found[-1].replace(time_unit=unit or "weeks")

    def add_flags(self) -> None:
        """Columns with a few values that change what a row's numbers mean."""
        if MAYBE_CHANGES in self.spare and self.sheet.standard:
            values = dict.fromkeys(self.sheet.cells[MAYBE_CHANGES], "post")
            outcomes = listed([quote(outcome) for outcome in values if outcome])
            doubt = f"Some means of {outcomes} may be changes from baseline. They were read as final values."
            self.add(MAYBE_CHANGES, "value_kind", self.convention(doubt), values=values)
        changes = self.columns_for(*MEANS) and any(each.time == "change" for each in self.found)
        for name in [*self.spare, *self.columns_for("unit")]:
            cells = self.sample[name].unique().tolist()
            if len(cells) <= _FEW and (role := self._flag_role(name, cells)):
                self._add_flag(name, role, cells)
            elif (
                changes
                and not self.columns_for("percent_sign")
                and len(cells) <= 30
                and any(map(_is_percent, cells))
            ):
                self.add_table(name, "percent_sign")
                if name not in self.columns_for("unit"):
                    self.add(name, "covariate")
        paired = [name for name in self.columns_for("mean") if has_pairs(self.sample[name])]
        unnamed = self.columns_for("spread") or ([] if self.standard else paired)
        if unnamed and not self.columns_for("spread_type"):
            first = quote(min(unnamed, key=list(self.sample).index))
            doubt = f"The sheet does not say whether the spreads under {first} are SDs or standard errors."
            self.add(None, "spread_type", doubt, value="sd")
        untimed = (cell for e in self.found if e.note == _NO_TIME for cell in filled(self.sample[e.column]))
        if any(map(_NEGATIVE.match, untimed)) and not self.columns_for("value_kind"):
            doubt = self.convention(_DOUBTS["negative"])
            self.found = [
                each.replace(unconfirmed=each.unconfirmed or doubt) if each.time == "post" else each
                for each in self.found
            ]

    def _flag_role(self, name: str, cells: Sequence[str]) -> str | None:
        """The role that a column with these few values may have, if any."""
        if not (said := [cell for cell in cells if not numbers.is_missing(cell)]):
            return None
        taken, flags = {each.role for each in self.found}, all(map(_is_flag, cells))
        if taken & set(MEANS[:3]) and self._marks_spreads(name, said, flags):
            return "spread_type"
        if {"effect", "effect_scale"} <= taken and _mostly(said, partial(_guess_value, "effect_scale", name)):
            return "effect_scale" if self._contradicts_scale(name) else None
        if "value_kind" not in taken and self._marks_changes(name, said, flags):
            return "value_kind"
        levels = {_guess_value("level", name, cell) for cell in said}
        if levels & {"90", "99"} and UNKNOWN not in levels and self._has_intervals():
            return "level"
        excluded = {"exclude", "excluded"} & set(map(squash, said)) or _mostly(said, _INCLUSION.fullmatch)
        if len(cells) > 1 and (excluded or _INCLUSION.search(name.replace("_", " "))):
            return "include"
        ways = flags or _mostly(said, lambda cell: squash(cell) in words.DIRECTION_WORDS)
        headed = _DIRECTION.search(name) or _WAY.search(name) or (ways and _MAYBE_DIRECTION.search(name))
        worded = _mostly(said, lambda cell: len(cell) <= 50 and _WAY.search(cell))
        if len(cells) > 1 and "direction" not in taken and (headed or worded):
            return "direction"
        if "randomised" not in taken and SEQUENCE.search(name) and any(c.startswith("Low") for c in said):
            return "randomised" if self.sheet.standard or not self.trusting else None
        crossed = "crossover" not in taken and any("crossover" in squash(cell) for cell in said)
        return "crossover" if crossed and _DESIGN.search(name) and not self.trusting else None

    def _has_intervals(self) -> bool:
        """Whether confidence intervals are read, from columns of their own or from cells like "8 (7 to 9)"."""
        cells = (cell for name in self.columns_for("mean", *EFFECTS) for cell in filled(self.sample[name]))
        limits = any(each.role.endswith(("lower", "interval")) for each in self.found)
        return limits or any(map(limits_in, cells))

    def _marks_spreads(self, name: str, said: Sequence[str], flags: bool) -> bool:
        """Whether the column may call some rows' spreads another kind than their headings do."""
        if _CONVERTED.search(name):
            return False
        kinds = {c: {"other"} if _OTHER_SPREAD.search(c) else _statistics_in(c) - {"mean"} for c in said}
        if _mostly(said, lambda cell: kinds[cell] & {"sd", "se", "other"}) and not any(
            map(_CONVERTED.search, said)
        ):
            return any(not self.columns_for(kind) for own in kinds.values() for kind in own)
        headed = "se" in headers.analyse(name).statistics or headings.read_heading(name).role == "spread"
        return headed and (flags or not is_numeric(self.sample[name]))

    def _contradicts_scale(self, name: str) -> bool:
        """Whether the column gives some row's effect another scale than the one that is stated."""
        effect, stated = self.columns_for("effect")[0], self.columns_for("effect_scale")[:1]
        for cell, value, scale in self.sample[[name, effect, *stated]].to_numpy().tolist() if stated else ():
            kind, read_as = _guess_value("effect_scale", name, cell), words.SCALE_WORDS.get(squash(scale))
            # In the outcome's own units, a percentage is that unit, and g is grams.
            signed = kind == "percent" and read_as and (DISPLAYS[read_as].has_unit or "%" in value + effect)
            differs = value and read_as and kind.removeprefix("log_") not in ("", read_as)
            if differs and not signed and squash(cell) not in ("g", "raw"):
                return True
        return False

    def _marks_changes(self, name: str, said: Sequence[str], flags: bool) -> bool:
        """Whether the column calls some rows' means falls, or changes though they stand where final values do."""
        asks = (
            flags
            and headers.analyse(name).time == "change"
            and set(headers.analyse(name).rest) <= {"is", "as"}
        )
        marks = []
        for cell in said:
            rest = [word for word in headers.analyse(cell).rest if word != "from"]
            plain = headers.analyse(cell).time or rest in (["reduction"], ["improvement"])
            falls = plain and len(rest) == 1 and headers.FALL.search(rest[0])
            if (
                falls
                or (asks and _is_yes(cell))
                or (_is_change(cell) and (not rest or _ABOUT_VALUES.search(name)))
            ):
                marks.append(cell)
        if not marks:
            return False
        changes = [each.column for each in self.found if each.role in MEANS and each.time == "change"]
        finals = ~given(self.sample, [*changes, *self.columns_for("effect")])
        falls_ = self.sample[name].isin(list(filter(headers.FALL.search, said)))
        return bool(
            (
                self.sample[name].isin(marks)
                & given(self.sample, self.columns_for(*MEANS))
                & (finals | falls_)
            ).any()
        )

    def _add_flag(self, name: str, role: str, cells: Sequence[str]) -> None:
        """Give a flag its role. It is unconfirmed, unless it plainly says SD or SE of spreads that do not."""
        doubt = f"The column {quote(name)} {_FLAG_DOUBTS[role]}."
        if role == "spread_type":
            guess = headings.read_heading(name)
            plain = all(
                not headers.analyse(c).rest and len({"sd", "se"} & {*headers.analyse(c).statistics}) == 1
                for c in cells
            )
            sure = plain and not self.columns_for("sd", "se")
            self.add_table(name, role, "" if sure else doubt, group=guess.group, time=guess.time)
            return
        if role == "effect_scale":  # It overrules the stated scale.
            self.found = [each for each in self.found if each.role != role]
        self.add_table(name, role, self.convention(doubt) if role == "randomised" else doubt)
        if role in ("randomised", "crossover"):
            self.add(name, "covariate")

    def _labels(self) -> tuple[pd.DataFrame, list[str]]:
        """The sample with its blanks filled down, and the columns that tell its rows apart so far."""
        cells = row_selection.filled_down(self.sample, ImportMapping(columns=tuple(self.found)))
        return cells, list(dict.fromkeys(self.columns_for("study", "statistic", *row_selection.NESTED)))

    def _repeats(self) -> int:
        """How many rows have the same labels as an earlier one."""
        if not self.columns_for("person" if self.layout == "person" else "study"):
            return 0
        cells, key = self._labels()
        return int(cells.duplicated(key).sum())

    def _separating(self, candidates: Iterable[str]) -> str | None:
        """Of these columns, the one that best tells apart the rows with the same labels."""
        if not (repeats := self._repeats()):
            return None
        (cells, key), results, merits = self._labels(), {each.column for each in self.guesses}, {}
        cells = cells[cells.duplicated(key, keep=False)]
        for name in candidates:
            distinct = self.sample[name].nunique()
            if name in results or distinct > 300 or max(map(len, filled(cells[name])), default=0) > 100:
                continue
            explained, worded = (
                repeats - int(cells.duplicated([*key, name]).sum()),
                not is_numeric(cells[name]),
            )
            headed = bool(
                _TELLS_APART.search(name) or _ARM.fullmatch(squash(name)) or _COHORT.fullmatch(squash(name))
            )
            many = 4 * explained >= len(self.sample) and (worded or 2 * distinct <= len(self.sample))
            if explained and (headed or many or (worded and explained == repeats > 1)):
                merits[name] = (self._pairs_groups(name), headed and worded, explained, -distinct)
        return max(merits, key=merits.__getitem__, default=None)

    def _pairs_groups(self, name: str) -> bool:
        """Whether a treated arm's row and its control's mostly agree in this column."""
        if not (groups := self.columns_for("group")):
            return False
        cells, key = self._labels()
        others = [column for column in key if column not in (groups[0], *self.columns_for("arm"))]
        return bool((cells.groupby([*others, name])[groups[0]].nunique() > 1).mean() > 0.5)

    def add_separating_columns(self) -> None:
        """Up to four columns that tell apart the rows which still have the same labels."""
        for _ in range(0 if self.trusting else 4):
            if not (name := self._separating(self.spare)):
                break
            doubt = f"The column {quote(name)} tells a study's rows apart. Check that it has the right role."
            if (role := self._separating_role(name)) == "follow_up":
                self._add_follow_up(name, f"{doubt} Give each value its length of time.")
            else:
                self.add(name, role, "" if role == "arm" and _ARM.fullmatch(squash(name)) else doubt)

    def _separating_role(self, name: str) -> str:
        """What such a column names, going by its heading, or else by what its rows have in common."""
        cells, key = self._labels()

        def shared(columns: list[str]) -> bool:
            return bool(columns and cells.groupby(key)[columns].nunique().to_numpy().max() <= 1)

        if _COHORT.fullmatch(squash(name)):
            return "cohort"
        if not self._pairs_groups(name) if self.columns_for("group") else _ARM.fullmatch(squash(name)):
            return "arm"
        if _INSTRUMENT.search(name):
            return "measure"
        if re.search("(?i)time|follow|visit|week|month", name) and not self.columns_for("follow_up"):
            return "follow_up"
        if shared([e.column for e in self.found if e.column and e.role in MEANS and e.group == "control"]):
            return "arm"
        if _TELLS_APART.search(name) or shared(self.columns_for("n")) or self.layout in ("person", "effect"):
            return "measure" if is_numeric(cells[name]) else "outcome"
        return "cohort"

    # Whatever is left

    def add_unused_results(self) -> None:
        """Columns that look like results and have found no place are never passed over unsaid."""
        spare = [
            each for each in self.guesses if each.column in self.spare and filled(self.sample[each.column])
        ]
        whole: list[Guess] = []
        parts: list[Guess] = []
        for own in headings.by_owner(spare if self.layout != "person" else []).values():
            core = [each for each in own if each.role in (*RESULTS, *SPREADS, *TOTALS)]
            roles = {"mean" if each.role in MEANS else "n" if each.role in TOTALS else "sd" for each in core}
            placed = any(each.time or each.group for each in core) and roles - {"n"}
            if (placed or len(roles) > 1) and not own[0].describes_people:
                (whole if {"n", "sd"} <= roles else parts).extend(core)
        if not (whole or parts):
            return
        # One confirmation serves for them all. A program is stopped only by a set that could be a whole arm.
        names = listed([quote(each.column) for each in (*whole, *parts)], most=12)
        doubt = f"{names} look like results, such as one more arm, but are not used."
        for each in (*whole, *parts):
            role = "covariate" if self.understood else "ignored"
            self.add(each.column, role, doubt if whole else self.convention(doubt))

    def add_the_rest(self) -> None:
        """Keep or ignore each remaining column."""
        taken, summaries = {each.column for each in self.found}, self.layout != "person"
        studies = (
            self.columns_for("study")
            if summaries and (not self.standard or self.columns_for("outcome"))
            else []
        )
        later = self._labels()[0].duplicated(studies) if studies else None
        for name in (name for name in self.sample.columns if name not in taken):
            column, cells = self.sample[name], filled(self.sample[name])
            # Only the first row of each study is filled, in a sheet where studies have several.
            once = (
                later is not None
                and later.any()
                and (column[later] == "").all()
                and (column[~later] != "").mean() > 0.8
            )
            room = summaries and len(self.columns_for("covariate")) < _MOST_COVARIATES
            keep = (
                self.understood
                or columns.is_covariate(name)
                or once
                or (room and _suits_covariate(name, column))
            )
            # A flag in any language could turn a scale round or mark standard errors, and only the user can read it.
            flag = (
                cells
                and 1 < column.nunique() <= 3
                and all(map(_is_flag, cells))
                and not columns.is_covariate(name)
            )
            doubt = _DOUBTS["flags"] if flag and summaries and not (self.standard or self.trusting) else ""
            doubt = doubt or self._doubt_about_comments(name) or self._doubt_about_exposure(name)
            self.add(name, "covariate" if keep else "ignored", doubt, fill_down=bool(once))


def _suits_covariate(name: str, column: Column) -> bool:
    """Short, mostly filled, and not one more statistic; or else a mark on some of the rows."""
    cells, guess = filled(column, SAMPLE), headings.read_heading(name)
    technical = (guess.role and not guess.describes_people) or _TECHNICAL.search(name)
    if not cells or technical or max(map(len, cells)) > 60:
        return False
    return bool(column.isin(cells).mean() > 0.8 or (len(cells) < 3 and all(map(_is_flag, cells))))
