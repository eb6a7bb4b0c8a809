"""Propose a mapping for a sheet. This and `headings` are the only places where an import guesses."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from metadid_core.importing import headings, row_selection
from metadid_core.importing.headings import MEANS, SPREADS, Guess, filled, is_numeric
from metadid_core.importing.mapping import LEAVE_OUT, ROLES, Assignment, ImportMapping, Layout
from metadid_core.reading import headers, unsupported
from metadid_core.reading.headers import analyse
from metadid_core.reading.reviews.review_table import MAYBE_CHANGES, SEQUENCE
from metadid_core.reading.sheets import Sheet
from metadid_core.studies import numbers, tables, words
from metadid_core.studies.columns import STANDARD, is_covariate
from metadid_core.studies.data_warnings.column_splits import UNITS
from metadid_core.studies.numbers import quote
from metadid_core.studies.problems import listed
from metadid_core.studies.study import Group
from metadid_core.studies.words import squash

SAMPLE = 2_000
_FEW = 8
# A sheet may describe its studies in hundreds of columns. The rest can be kept by hand.
_MOST_COVARIATES = 30


def _any_of(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE)


# These match a whole heading, without its spaces and punctuation.
_OUTCOME = _any_of(r"(outcomes?|endpoint)(name|label|variable|domain)?|analysisname")
_MAYBE_OUTCOME = _any_of(r"(outcomes?|endpoint)measures?|variable|parameter")
_ARM = _any_of(r"(treatment|intervention|condition|arm|group)(name|code|id|label|type|arm1?|group)?")
_COHORT = _any_of(r"(experiment|study|trial|sample|cohort)(code|id|no|number)|experiment|cohort")
_DURATION = _any_of(r"time(point)?((in)?(days|weeks?|wks?|months?|years))?|weeks?|months?")
_RANDOMISED = _any_of(r"(is)?(randomi[sz](ed|ation)|rct)")
# These match any part of a heading or of a cell.
_INCLUSION = _any_of(
    r"(?<![a-z])((in|ex)clu(ded?|sion)|eligible|keep|omit(ted)?|^use$|^drop$)(?![a-z ]*criteria)|\bin\b.*analysis"
)
_DIRECTION = _any_of(
    r"revers|inver[ts]|flip|direction|polarity|recod|multipl[iy]|(?<![a-z])(sign|dir|rev)(?![a-z])"
)
_MAYBE_DIRECTION = _any_of(r"better|worse|good|improve|benefi|increase|decrease|favou?r")
_WAY = _any_of(
    r"better|worse|revers|invert|^(in|de)crease$|\b(high|low)(er)?\b.*(improv|good|bad|score|value)"
)
_OTHER_SPREAD = _any_of(r"(?<![a-z])(ci|iqr|range|variance)(?![a-z])|confidence|quartile")
_ALREADY_CONVERTED = _any_of(r"convert|calculat|comput|deriv|imput|estimat|from")
_CHANGE = _any_of(r"change|diff|delta|Δ|∆|gain")
_ABOUT_VALUES = _any_of(r"score|data|value|result|report|metric|measure|mean|type|kind")
_CONTROL = _any_of(
    r"[ck]ontr[oô]l|placebo|usual|wait|sham|standard|routine|compar|^no[nt]?\b|^none|^(wl|cau|soc)$"
)
_INSTRUMENT = _any_of(r"instrument|measure|scale|score|test|questionnaire|rater|rating")
_TELLS_APART = _any_of(rf"{_INSTRUMENT.pattern}|outcome|endpoint|variable|domain|time|follow|visit|week")
_FLAG = _any_of(r"[-+−]?[01](\.0)?|[^\w\s]|[xyn]")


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
                reason = (
                    each.unconfirmed
                    or f"The column {quote(each.column)} has new values. Check what they mean."
                )
                each = each.replace(values=guessed | each.values, unconfirmed=reason)
        columns.append(each)
    return mapping.replace(columns=tuple(columns))


def guess_values(role: str, column: "pd.Series[str]") -> dict[str, str]:
    """The likeliest meaning of each distinct cell, in a column with this role."""
    cells, heading = column.unique()[:SAMPLE].tolist(), str(column.name)
    if role == "group":
        plain = _plain_groups(cells)
        if not plain and all(numbers.parse(cell) is not None for cell in cells):
            control = "0" if "0" in cells else max(cells)
            return {cell: "control" if cell == control else "treatment" for cell in cells}
        negative = {cell for cell in cells if _CONTROL.search(cell) or _is_yes(cell) is False}
        return {cell: plain.get(cell) or ("control" if cell in negative else "treatment") for cell in cells}
    if role == "time":
        known = {cell: _plain_time(cell) for cell in cells}
        first = None if "pre" in known.values() else min(filter(None, cells), key=_visit_order, default=None)
        unit = headers.time_unit(heading)
        lengths = {cell: f"{cell} {unit}" for cell in cells if unit and numbers.as_decimal(cell) > 0}
        return {
            cell: known[cell] or ("pre" if cell == first else lengths.get(cell, "post")) for cell in cells
        }
    return {cell: _guess_value(role, heading, cell) for cell in cells}


def _guess_value(role: str, heading: str, cell: str) -> str:
    yes, word = _is_yes(cell), squash(cell)
    if role == "include":
        excluding = bool(re.search("(?i)exclu|omit|drop", heading))
        out = word.startswith("exclu") or (bool(yes) if excluding else yes is False)
        return LEAVE_OUT if out else "include"
    if role == "direction":
        lower = re.search(r"(?i)^-|^−|low|decreas|^(revers|invert)|neg|bad|↓", cell)
        flagged = (
            yes
            and (cell != "1" or "revers" in heading.lower())
            and not re.search("(?i)high|increas", heading)
        )
        return words.DIRECTION_WORDS.get(word) or ("lower" if lower or flagged else "higher")
    if role == "spread_type":
        if _OTHER_SPREAD.search(cell):
            return "variance" if "var" in word else "margin" if "ci" in word else LEAVE_OUT
        named_se = "se" in analyse(heading).statistics
        return "se" if "se" in analyse(cell).statistics or (yes and named_se) else "sd"
    if role == "value_kind":
        kind = "fall" if headers.FALL.search(cell) else "change" if yes or _is_change(cell) else "post"
        return (
            {"change": "percent", "fall": "percent_fall"}.get(kind, kind) if analyse(cell).percent else kind
        )
    if role == "effect_scale":
        if re.search(r"(?i)\bratio\b|^(ln|log)? ?(rom|rr)$", cell):
            return "log_ratio" if re.search("(?i)ln|log", cell) else "ratio"
        return words.SCALE_WORDS.get(word) or ("percent" if _is_percent(cell) else "")
    if role == "design":
        return words.DESIGN_WORDS.get(word, "")
    if role == "percent_sign":
        return "yes" if _is_percent(cell) else "no"
    if role == "crossover" and yes is None:
        return "yes" if "crossover" in word else ""
    if role == "randomised" and yes is None:
        if re.search(r"(?i)\b(non|not|quasi)|observational|cohort", cell):
            return "no"
        return "yes" if re.search(r"(?i)rct|random|^low", cell) else ""
    return "" if yes is None else "yes" if yes else "no"


def _is_yes(cell: str) -> bool | None:
    if cell.startswith(("-", "−")):
        return None
    return True if cell in ("✓", "✔", "√", "☑", "*") else words.YES_NO.get(squash(cell))


def _is_flag(cell: str) -> bool:
    return numbers.is_missing(cell) or _is_yes(cell) is not None or bool(_FLAG.fullmatch(cell))


def _is_percent(cell: str) -> bool:
    return analyse(cell).percent and set(analyse(cell).rest) <= {"from", "vs", "to", "since"}


def _is_change(cell: str) -> bool:
    return analyse(cell).time == "change" or bool(_CHANGE.search(cell))


def _visit_order(cell: str) -> float:
    return float(found[0]) if (found := re.search(r"\d+", cell)) else float("inf")


def _plain_groups(cells: Sequence[str]) -> dict[str, Group]:
    """The labels that say nothing but their group, unlike "No treatment" or "Active control"."""
    known = {}
    for cell in cells:
        parts = analyse(cell)
        numbered = all(re.fullmatch("[1-9ab]", word) for word in parts.rest)
        if group := words.GROUP_WORDS.get(squash(cell)) or (parts.group if numbered else None):
            known[cell] = group
    # Among arms A, B and C, the C is only a letter.
    lettered = any(len(squash(cell)) == 1 for cell in cells if cell not in known)
    return {cell: group for cell, group in known.items() if not lettered or len(cell) > 1}


def _plain_time(cell: str) -> str | None:
    guess = headings.read_heading(cell)
    return (
        guess.follow_up
        if guess.time == "post" and guess.follow_up
        else words.TIME_WORDS.get(squash(cell), guess.time)
    )


class _Proposal:
    """The assignments so far. Each step looks only at the columns that are still `spare`."""

    def __init__(self, sheet: Sheet, by_convention: bool) -> None:
        self.sheet, self.by_convention = sheet, by_convention
        # Evenly through the sheet, a sample would break up its studies.
        head = sheet.cells.head(SAMPLE)
        self.sample = head.astype("str").fillna("") if any(head.dtypes == "float64") else head
        self.layout: Layout = "comparison"
        self.found: list[Assignment] = []
        self.guesses = headings.result_columns(self.sample)
        self.understood = self.standard = False

    @property
    def spare(self) -> list[str]:
        taken = {each.column for each in self.found}
        return [name for name in self.sample.columns if name not in taken and not is_covariate(name)]

    def columns_for(self, *roles: str) -> list[str]:
        return [each.column for each in self.found if each.role in roles and each.column]

    def add(self, column: str | None, role: str, **more: Any) -> None:
        self.found.append(Assignment(column=column, role=role, **more))

    def add_table(self, column: str, role: str, **more: Any) -> None:
        """A role with a table of its values, from all the rows."""
        cells = self.sheet.cells[list(dict.fromkeys([*self.columns_for("study"), column]))]
        assignment = Assignment(column=column, role=role, **more)
        studies = [each for each in self.found if each.role == "study"]
        cells = row_selection.filled_down(cells, ImportMapping(columns=(*studies, assignment)))
        self.found.append(assignment.replace(values=guess_values(role, cells[column])))

    @property
    def trusting(self) -> bool:
        return self.by_convention and self.understood

    def convention(self, sentence: str) -> dict[str, str]:
        """A reading that the documentation promises to a program, and that a person is asked to confirm."""
        return {"note" if self.trusting else "unconfirmed": sentence}

    def mapping(self) -> ImportMapping:
        order = {name: at for at, name in enumerate(self.sample.columns)}
        studies = iter(each for each in self.found if each.role == "study")
        columns = sorted(self.found, key=lambda each: order.get(each.column or "", len(order)))
        later = ("repeated_rows", "decimal_mark", *["percent_changes"] * self.trusting)
        return ImportMapping(
            sheet=self.sheet.name if self.sheet.rivalled and not self.by_convention else None,
            layout=self.layout,
            # A study's name keeps the order of author and year.
            columns=tuple(next(studies) if each.role == "study" else each for each in columns),
            choices=dict.fromkeys(
                later if self.layout != "person" and (self.trusting or self.standard) else (), "later"
            ),
        )

    # Results

    def add_results(self, layout: Layout | None) -> None:
        sets = {
            owner: own
            for owner, own in headings.by_owner(self.guesses).items()
            if any(each.role in MEANS for each in own) and not own[0].describes_people
        }
        sets = {
            owner: own for owner, own in sets.items() if len(own) > 1 or not owner[1] or own[0].role != "mean"
        }
        effects, scale = headings.effect_columns(self.sample)
        if not layout and unsupported.refusal(self.sample):
            return None
        self.layout = layout or self._likely_layout(sets, "effect" in effects)
        if self.layout == "person":
            return self._add_values()
        if self.layout == "comparison":
            self._add_sides(sets)
        elif self.layout != "effect":
            self._add_outcome_sets(sets, None)
        means = self.columns_for(*MEANS)
        if not means or self.understood:
            self._add_effect(effects, scale, alone=not means)
        results = [each.column or "" for each in self.found if each.column]
        self.standard = self.understood and all(name in STANDARD for name in results)
        self._doubt_conversions()
        for columns in unsupported.columns_of(self.sample).values():
            self.found += (
                Assignment(column=name, role="unsupported") for name in columns if name in self.spare
            )
        return None

    def _likely_layout(
        self, sets: Mapping[tuple[Group | None, Any], list[Guess]], has_effect: bool
    ) -> Layout:
        roles = {each.role for own in sets.values() for each in own}
        summaries = bool(roles - {"mean", "median"}) or any(
            headings.has_pairs(self.sample[each.column]) for own in sets.values() for each in own
        )
        if not summaries and not any(group for group, _ in sets):
            if has_effect:
                return "effect"
            if headers.is_individual(list(self.sample.columns)) or self._value_columns():
                return "person"
        groups = self._group_column(plainly=True)
        if not sets or any(group for group, _ in sets) or (len(sets) > 1 and not groups):
            return "comparison"
        timeless = not any(each.time for own in sets.values() for each in own if each.role in MEANS)
        return "arm_time" if timeless and self._time_column() else "arm"

    def _add_sides(self, sets: Mapping[tuple[Group | None, tuple[str, ...]], list[Guess]]) -> None:
        """The treated and the control group's columns stand side by side."""
        everything = headings.by_owner(self.guesses)
        paired = [words for group, words in sets if group == "control" and ("treatment", words) in sets]
        named = {owner: own for owner, own in sets.items() if owner[0] and owner[1] in (paired or [()])}
        if paired or (named and len(named) == len(sets)):
            for group in ("treatment", "control"):
                own = {owner: guesses for owner, guesses in everything.items() if owner[0] == group}
                chosen = {owner: own[owner] for owner in named if owner in own}
                self._add_outcome_sets(chosen or {owner: own[owner] for owner in own if not owner[1]}, group)
            self.understood = all(headers.summary_name(name) for name in self.columns_for(*MEANS))
        elif sets:
            self._add_unnamed_sides(sets)
        for guess in everything.get((None, ()), ()):
            if guess.role == "rho" and guess.column in self.spare and not self.columns_for("rho")[2:]:
                self._add_correlation(guess)

    def _add_unnamed_sides(self, sets: Mapping[tuple[Group | None, tuple[str, ...]], list[Guess]]) -> None:
        fullest = max(map(len, sets.values()))
        owners = [owner for owner, own in sets.items() if 2 * len(own) > fullest or owner[0]]
        means = [each.column for owner in owners for each in sets[owner] if each.role in MEANS]
        numbered = len(owners) == 2 and all(
            headers.numbered(name) and headers.summary_name(name) for name in means
        )
        plain: list[Any] = [owner for owner in owners if owner == ("control", ())]
        likely = [o for o in owners if _CONTROL.search(" ".join(o[1])) or o[0] == "control" or o[1] == ("0",)]
        by_number = sorted(owners, key=lambda owner: owner[1]) if numbered else owners
        others = [owner for owner in by_number if owner[0] != "treatment"] or owners
        control = next(iter(plain or likely), others[-1] if len(owners) > 1 else None)
        treated = [owner for owner in by_number if owner != control]
        examples = listed(
            [quote(next(g.column for g in sets[owner] if g.role in MEANS)) for owner in treated] or ["none"]
        )
        sentence = f"The columns like {examples} were read as the treated group's results."
        sizes = [self.sample[each.column] for each in self.guesses if each.role == "n"]
        timeless = {each.role for each in self.guesses if not each.words and not each.group}
        if numbered and timeless & {"n", "rho"} and all(size.equals(sizes[0]) for size in sizes):
            return self._add_one_group(sets[treated[0]], sets[control or treated[0]])
        self.understood = numbered and not any(each.group for each in self.guesses)
        sure = bool(plain) and len(treated) == 1 and treated[0][1][:1] not in (("1",), ("2",))
        for owner in owners:
            arm = " ".join(owner[1]) if len(treated) > 1 and owner != control else ""
            group = "control" if owner == control else "treatment"
            self._add_set(sets[owner], group=group, arm=arm, **({} if sure else self.convention(sentence)))
        return None

    def _add_one_group(self, after: list[Guess], before: list[Guess]) -> None:
        """With one n or a correlation, metafor's m1i and m2i are one group at two times."""
        reason = (
            "These columns could be one group at two times, in either order, or two groups. They were read as one "
            "group, with the second before treatment. For two groups, give each column its group and time."
        )
        size = next((each for each in self.guesses if each.role == "n"), None)
        for guesses, time in ((after, "post"), (before, "pre")):
            own = [replace(each, time=time) for each in guesses if each.role != "n"]
            self._add_set(
                own + ([size] if size and time == "post" else []), group="treatment", unconfirmed=reason
            )

    def _add_outcome_sets(
        self, sets: Mapping[tuple[Group | None, tuple[str, ...]], list[Guess]], group: Group | None
    ) -> None:
        """One group's columns. Where their headings have further words, each wording is taken for an outcome."""
        plain = headings.by_owner(self.guesses).get((group, ()), [])
        if (group, ()) in sets:
            return self._add_set(plain, group=group)
        for (_, wording), own in sets.items():
            outcome = " ".join(wording) if len(sets) > 1 else ""
            reason = "Each set of these columns was read as an outcome of its own." if outcome else ""
            if not outcome and not any(each.time for each in own):
                reason = (
                    "These columns were read as values after treatment. If they are changes, set their time."
                )
            self._add_set(own, group=group, outcome=outcome, unconfirmed=reason)
        return self._add_set([each for each in plain if each.role in ("n", "rho", "clusters")], group=group)

    def _add_set(self, guesses: Sequence[Guess], **more: Any) -> None:
        """One arm's columns, of which the first with each meaning counts."""
        times = {each.time for each in guesses if each.role in MEANS}
        only = next(iter(times)) if len(times) == 1 and times != {"pre"} else None
        taken: dict[object, Guess] = {}
        for guess in guesses:
            time, said = guess.time, dict(more)
            if not time and guess.role not in ("n", "rho", "clusters") and self.layout != "arm_time":
                time = only or ("change" if guess.role in ("t", "p") and "change" in times else "post")
                if guess.role in MEANS and not said.get("note"):
                    said["note"] = "Columns whose headings name no time were read as values after treatment."
            follow_up = guess.follow_up or next(
                (each.follow_up for each in guesses if only and each.role in MEANS and guess.role != "n"), ""
            )
            kind = "change" if time == "fall" else time
            first = taken.setdefault(
                ("mean" if guess.role in MEANS[:3] else guess.role, kind, follow_up), guess
            )
            if guess.role == "rho" and not guess.group and not guess.words:
                self._add_correlation(guess) if first is guess and not more.get("group") else None
            elif first is guess or guess.column == f"{first.column} (2)":
                self.found.append(guess.assignment(time=time, follow_up=follow_up, **said))

    def _add_correlation(self, guess: Guess) -> None:
        sentence = f"The column {guess.column} was read as the before-after correlation."
        plain = re.search("(?i)rho|ri|pre|before", guess.column) or not filled(self.sample[guess.column])
        # A bare r is as often an effect size or a reliability.
        doubt = "unconfirmed" if squash(headers.without_unit(guess.column)) == "r" else "note"
        if not any(each.role == "rho" and not each.group for each in self.found):
            self.found.append(guess.assignment(**({} if plain else {doubt: sentence})))

    def _add_effect(self, effects: Mapping[str, str], scale: str, *, alone: bool) -> None:
        known = {role: name for role, name in effects.items() if headers.summary_name(name)}
        self.understood |= alone and "effect" in known
        for role, name in (effects if alone else known).items():
            self.found.append(
                replace(headings.read_heading(name), role=role, time=None, group=None).assignment()
            )
        stated = set(map(headers.summary_name, self.sample.columns))
        reported = "effect" in effects and (alone or self.sheet.standard)
        if reported and not self.trusting and "effect_scale" not in stated:
            reason = "" if scale else "The sheet does not say what kind of effect it reports."
            self.add(None, "effect_scale", value=scale or "smd", unconfirmed=reason)
        if alone and reported and not self.trusting and not self._design_column():
            reason = "The sheet does not say which design these effects come from."
            self.add(None, "design", value="rct", unconfirmed=reason)

    def _doubt_conversions(self) -> None:
        """Whatever is derived from a heading that could mean something else."""
        lacking = {
            (each.group, each.time, each.outcome): self._lacks_spread(each)
            for each in self.found
            if each.role in MEANS
        }
        brackets = {
            squash(unit): name
            for name in self.columns_for("mean", "sd", "se")
            if analyse(unit := name[len(headers.without_unit(name)) :]).rest and not re.search(r"\d|%", unit)
        }
        for at, each in enumerate(self.found):
            name, reason = each.column or "", ""
            if each.role in (
                "lower",
                "upper",
                "interval",
                "t",
                "p",
                "median",
                "quartiles",
                "q1",
                "q3",
                "minimum",
                "maximum",
            ):
                needed = lacking.get(
                    (each.group, each.time, each.outcome), lacking.get((each.group, "post", each.outcome))
                )
                if (
                    self.trusting
                    or needed is None
                    or not (needed & ~self.sample[name].map(numbers.is_missing)).any()
                ):
                    self.found[at] = each.replace(
                        role="covariate" if self.trusting else "ignored",
                        group=None,
                        time=None,
                        note="",
                        unconfirmed="",
                    )
                    continue
            if each.role in ("t", "p"):
                reason = (
                    "These were read as two-sided paired t tests of one group's own change, to derive its "
                    "SD. A test between groups cannot be used."
                )
            elif each.role in ("lower", "upper", "interval") and not re.search("9[059]", name):
                reason = "These were read as the limits of a 95% confidence interval of one group's mean."
            elif each.role in ("median", "quartiles"):
                reason = "Means and SDs are estimated from these medians, with their quartiles or range."
            elif each.role in MEANS and each.time == "fall":
                reason = "These means were read as falls, so that a positive number is a decrease."
            elif each.role in MEANS and headings.read_heading(name).visit:
                reason = "The first of these visits was read as before treatment, and the second as after."
            elif len(brackets) > 1 and name in brackets.values() and not each.outcome:
                reason = (
                    "These headings give different units. If the units do differ, convert them in the file."
                )
            if reason and not each.unconfirmed:
                self.found[at] = each.replace(unconfirmed=reason)

    def _lacks_spread(self, mean: Assignment) -> "pd.Series[bool]":
        own = [
            each.column
            for each in self.found
            if each.role in SPREADS
            and (each.group, each.time, each.outcome) == (mean.group, mean.time, mean.outcome)
        ]
        given = ~self.sample[mean.column or ""].map(numbers.is_missing)
        return given & self.sample[own].map(numbers.is_missing).all(axis=1)

    def _value_columns(self) -> list[Guess]:
        """The columns that could hold people's own values."""
        found = []
        for name in self.spare:
            known, guess = headers.individual_name(name), headings.read_heading(name)
            numeric = is_numeric(self.sample[name]) or name in ("value", "pre", "post")
            if known in ("value", "pre", "post") and numeric:
                found.append(Guess(name, "value", None if known == "value" else known))
            elif (
                numeric and guess.time and not (known or guess.role or guess.group or guess.describes_people)
            ):
                found.append(replace(guess, role="value"))
        return found

    def _add_values(self) -> None:
        guesses = self._value_columns()
        long = [each for each in guesses if not each.time]
        if long and (self._time_column() or len(long) == len(guesses)):
            guesses = sorted(long, key=lambda each: headers.rank(each.column, "value"))[:1]
        else:
            guesses = [each for each in guesses if each.time]
        self.understood = bool(guesses) and all(headers.individual_name(each.column) for each in guesses)
        sets = headings.by_owner(guesses)
        if (None, ()) in sets and self.understood | any(each.time == "post" for each in sets[None, ()]):
            sets = {(None, ()): sets[None, ()]}
        several = len({wording for _, wording in sets}) > 1
        for (_, wording), own in sets.items():
            reason = "Each row was read as one person, with their own values in these columns."
            reason = (
                "" if self.understood else reason + " Each set of them is an outcome of its own." * several
            )
            ends = {each.time for each in own} & {"post", None}
            own = [each for each in own if each.time in ("pre", "post", None) or not ends]
            self.found += (
                each.assignment(outcome=" ".join(wording) * several, unconfirmed=reason) for each in own
            )
        numeric = [
            name for name in self.spare if is_numeric(self.sample[name]) and not headers.individual_name(name)
        ]
        if not guesses and numeric:
            self.add(numeric[-1], "value", unconfirmed="This column was taken to hold each person's value.")

    # What each row is about

    def add_study(self) -> None:
        name_for = headers.individual_name if self.layout == "person" else headers.summary_name
        named = sorted(
            (n for n in self.spare if name_for(n) == "study_id"), key=lambda n: headers.rank(n, "study_id")
        )
        worded = [
            name
            for name in (named or self.spare)
            if filled(self.sample[name]) and not is_numeric(self.sample[name])
        ]
        more: dict[str, Any] = {}
        if not named:
            worded = [
                name for name in worded if not name_for(name) and not _plain_groups(filled(self.sample[name]))
            ]
            first = worded[:1] == [self.sample.columns[0]]
            if (
                self.layout == "person"
                or not worded
                or (self.trusting and not (first and self.sample[worded[0]].is_unique))
            ):
                return
            more = {
                "note" if first else "unconfirmed": f"The column {worded[0]} was taken to name the studies."
            }
        name = "study_id" if "study_id" in named else next(iter(worded or named))
        # In a table under our own names, a blank name is a fault and does not continue the study above.
        fill_down = name != "study_id" and not self.trusting and bool((self.sheet.cells[name] == "").any())
        if fill_down and self.layout in ("comparison", "effect"):
            more = {"unconfirmed": "Rows with a blank study name were read as more rows of the study above."}
        self.add(name, "study", fill_down=fill_down, **more)
        years = [other for other in self.spare if re.fullmatch("(pub|publication)?year", squash(other))]
        dated = self.sample[name][self.sample[name] != ""].str.contains("[0-9]{4}").mean() >= 0.5
        repeats = years and (self.sample.groupby(name)[years[0]].nunique() > 1).any()
        if (
            years
            and not dated
            and name != "study_id"
            and (not self.understood or (repeats and not self.trusting))
        ):
            self.add(years[0], "study", fill_down=fill_down)
            self.add(years[0], "covariate", fill_down=fill_down)

    def _labelled(self, meaning: Any) -> dict[str, float]:
        """For each spare column with two different meanings among its cells, the share of its rows that have one."""
        shares = {}
        for name in self.spare:
            cells = filled(self.sample[name], 60)
            known = meaning(cells) if max(map(len, cells), default=0) <= 80 else {}
            if len(set(known.values())) > 1:
                shares[name] = self.sample[name].isin(list(known)).sum() / (self.sample[name] != "").sum()
        return shares

    def _group_column(self, *, plainly: bool = False) -> str | None:
        def meanings(cells: list[str]) -> dict[str, str]:
            plain = _plain_groups(cells)
            if "control" not in plain.values() and not any(_CONTROL.search(c) and len(c) > 4 for c in cells):
                return {}
            return {cell: plain.get(cell) or ("control" if _CONTROL.search(cell) else "") for cell in cells}

        likely = [name for name in self._labelled(meanings) if self._varies_within_studies(name)]
        likely.sort(
            key=lambda n: -len(_plain_groups(filled(self.sample[str(n)]))) / len(filled(self.sample[str(n)]))
        )
        headed = [n for n in self.spare if headers.individual_name(n) == "group" or _ARM.fullmatch(squash(n))]
        both = [name for name in likely if name in headed]
        if plainly:
            return next(iter(likely), None) or next(
                (n for n in headed if self.sample[n].nunique() == 2), None
            )
        plain = [name for name in likely if len(set(_plain_groups(filled(self.sample[name])).values())) > 1]
        return next(iter(plain or both or headed or likely), None)

    def _varies_within_studies(self, name: str) -> bool:
        studies = (
            self.columns_for("study") or [n for n in self.sample if headers.summary_name(n) == "study_id"][:1]
        )
        if not studies or self.layout == "person":
            return True
        keys = [self.sample[key].mask(self.sample[key] == "").ffill() for key in studies]
        return bool((self.sample[name].mask(self.sample[name] == "").groupby(keys).nunique() > 1).any())

    def _time_column(self) -> str | None:
        def meanings(cells: list[str]) -> dict[str, str]:
            known = {cell: time for cell in cells if (time := _plain_time(cell)) and len(cell) < 40}
            return known if "pre" in known.values() else {}

        shares = {name: share for name, share in self._labelled(meanings).items() if share > 0.5}
        headed = [
            name
            for name in self.spare
            if (headers.individual_name(name) == "time" or _DURATION.fullmatch(squash(name)))
            and (self.layout == "person" or {"0", "T0", "T1", "t0", "t1"} & set(self.sample[name]))
        ]
        return max(shares, key=shares.__getitem__, default=None) or next(iter(headed), None)

    def add_group_and_time(self) -> None:
        results = [each for each in self.found if ROLES[each.role].kind == "statistic" and each.role != "rho"]
        blanks = self.layout != "person" and not self.standard
        timeless = results and not any(
            each.time == "pre" or headings.read_heading(each.column or "").time for each in results
        )
        if self.layout == "person" and (
            ids := [n for n in self.spare if headers.individual_name(n) == "subject_id"]
        ):
            self.add(min(ids, key=lambda name: headers.rank(name, "subject_id")), "person")
        if timeless and not self.standard and (name := self._time_column()):
            self.found = [
                each.replace(time=None, note="") if each in results else each for each in self.found
            ]
            cells = self.sheet.cells[name].unique()[:SAMPLE].tolist()
            sure = all(_plain_time(cell) for cell in cells if cell or not blanks)
            sentence = f"Check which values of {quote(name)} mean before treatment, and which after."
            doubt = {} if sure or (self.trusting and set(cells) == {"0", "1"}) else {"unconfirmed": sentence}
            self.add_table(name, "time", fill_down=blanks and "" in cells, **doubt)
            if any(analyse(cell).percent for cell in cells):
                self.add(
                    name, "percent_sign", values={c: "yes" if analyse(c).percent else "no" for c in cells}
                )
            self.understood &= self.layout == "person"
        if self.layout in ("comparison", "effect") or any(each.group for each in results):
            return
        if name := self._group_column() or self._separating(lambda name: not _TELLS_APART.search(name)):
            cells = self.sheet.cells[name].unique()[:SAMPLE].tolist()
            fill_down = blanks and "" in cells and bool(self.columns_for("time"))
            sure = len(_plain_groups(cells)) == len(cells) - fill_down
            coded = self.trusting and {_is_yes(cell) for cell in cells} == {True, False}
            sentence = f"Check which values of {quote(name)} are treated groups, and which are controls."
            self.add_table(
                name, "group", fill_down=fill_down, **({} if sure or coded else {"unconfirmed": sentence})
            )
        elif results:
            reason = "No column says which group a row is, so all were read as treated, with no control."
            self.add(None, "group", value="treatment", unconfirmed=reason)

    def _design_column(self) -> str | None:
        """A column called "design" may well mean parallel or crossover, so its words must be ours."""
        for name in self.spare:
            known = [squash(cell) in words.DESIGN_WORDS for cell in filled(self.sample[name])]
            ours, own_table = 2 * sum(known) >= len(known), name == "design" and self.standard
            if headers.summary_name(name) == "design" and (
                own_table or (ours and (self.understood or self.layout == "effect"))
            ):
                return name
        return None

    def add_named_labels(self) -> None:
        """Columns whose headings say what they are."""
        if name := self._design_column():
            self.add(name, "design")
        for name in sorted(self.spare, key=lambda name: not _OUTCOME.fullmatch(squash(name))):
            column, known = self.sample[name], headers.summary_name(name)
            cells, word = filled(column), squash(name)
            label, taken = headers.label_name(name), {each.role for each in self.found if each.column}
            fill = {"fill_down": not self.standard and self.layout != "person" and bool((column == "").any())}
            if known in ("icc", "change_unit", "values_confirmed", "sd_borrowed") and known not in taken:
                self.add(name, known if self.layout != "person" or known != "icc" else "covariate")
            elif known in ("randomised", "crossover", "same_people", "effect_scale") or _RANDOMISED.fullmatch(
                word
            ):
                role = known or "randomised"
                vocabulary = (
                    words.SCALE_WORDS if role == "effect_scale" else words.CROSSOVER_WORDS | words.YES_NO
                )
                if name == role or all(squash(cell) in vocabulary for cell in cells):
                    self.add(name, role, **fill)
                elif (
                    not self.trusting
                    and len(cells) <= 30
                    and (role != "effect_scale" or self.columns_for("effect"))
                ):
                    self.add_table(
                        name, role, unconfirmed=f"Check what the values of {quote(name)} mean.", **fill
                    )
            elif known == "direction" and (
                not cells or any(squash(cell) in words.DIRECTION_WORDS for cell in cells)
            ):
                self.add(name, "direction", **fill)
            elif _OUTCOME.fullmatch(word) and cells and "outcome" not in taken and not is_numeric(column):
                lone = (
                    len(cells) > 1
                    and len(cells) == len(column)
                    and not (self.sheet.standard or self.trusting)
                )
                reason = (
                    "Each row names another outcome, and each will be analysed apart. To pool them, make "
                    "this the instrument."
                )
                self.add(name, "outcome", unconfirmed=reason * lone, **fill)
            elif name == label or name == "outcome":
                self.add(name, name, **fill if name != "follow_up" else {})
            elif (
                UNITS.fullmatch(name) and not is_numeric(column) and "unit" not in taken and not self.trusting
            ):
                self.add(name, "unit", **fill)
            elif "follow_up" not in (*taken, *self.sample) and (
                label == "follow_up" or (_DURATION.fullmatch(word) and not self.trusting and self._repeats())
            ):
                self._add_follow_up(name)
            elif label in ("arm", "measure") and label not in (*taken, *self.sample) and self._repeats():
                sentence = (
                    f"The values of {quote(name)} were read as instruments of one outcome, and are pooled."
                )
                self.add(
                    name,
                    label,
                    **fill,
                    **(
                        self.convention(sentence)
                        if label == "measure" and not (self.trusting or self.standard)
                        else {}
                    ),
                )
            elif _MAYBE_OUTCOME.fullmatch(word) and len(cells) > 1 and not {"outcome", "measure"} & taken:
                reason = (
                    f"The values of {quote(name)} were read as outcomes, to be analysed apart. To pool "
                    "them, make it the instrument."
                )
                self.add(name, "outcome", unconfirmed=reason, **fill)

    def _add_follow_up(self, name: str, **more: Any) -> None:
        cells, unit = filled(self.sample[name]), headers.time_unit(name)
        lengths = {
            cell: headings.read_heading(cell).follow_up for cell in cells if tables.weeks(cell) is None
        }
        if not more and len(lengths) == len(cells) and not any(lengths.values()):
            return
        if not unit and any(numbers.parse(cell) is not None for cell in cells):
            more = more or self.convention(f"The column {name} names no unit, and was read as weeks.")
        if lengths and not self.trusting:
            more["values"] = lengths
        self.found.append(
            Assignment(column=name, role="follow_up", **more).replace(time_unit=unit or "weeks")
        )

    def add_flags(self) -> None:
        """Columns with a few values that change what a row's numbers mean."""
        if MAYBE_CHANGES in self.spare and self.sheet.standard:
            values = dict.fromkeys(self.sheet.cells[MAYBE_CHANGES], "post")
            outcomes = listed([quote(outcome) for outcome in values if outcome])
            sentence = (
                f"Some means of {outcomes} may be changes from baseline. They were read as final values."
            )
            self.add(MAYBE_CHANGES, "value_kind", values=values, **self.convention(sentence))
        for name in [*self.spare, *self.columns_for("unit")]:
            cells = self.sample[name].unique().tolist()
            if len(cells) <= _FEW and (role := self._flag_role(name, cells)):
                self._add_flag(name, role, cells)
            elif self.columns_for(*MEANS) and "percent_sign" not in {each.role for each in self.found}:
                changes = any(each.time == "change" for each in self.found)
                if changes and len(cells) <= 30 and any(map(_is_percent, cells)):
                    self.add_table(name, "percent_sign")
                    self.found += [Assignment(column=name, role="covariate")] * (
                        name not in self.columns_for("unit")
                    )
        paired = [name for name in self.columns_for("mean") if headings.has_pairs(self.sample[name])]
        unnamed = [name for name in self.sample if name in (*self.columns_for("spread"), *paired)]
        if unnamed and not (
            self.columns_for("spread_type") or (self.standard and not self.columns_for("spread"))
        ):
            reason = f"The sheet does not say whether the spreads under {quote(unnamed[0])} are SDs or standard errors."
            self.add(None, "spread_type", value="sd", unconfirmed=reason)

    def _flag_role(self, name: str, cells: Sequence[str]) -> str | None:
        said, heading = [cell for cell in cells if not numbers.is_missing(cell)], analyse(name)
        taken, flags = {each.role for each in self.found}, all(map(_is_flag, cells))

        def mostly(test: Any) -> bool:
            return 2 * sum(bool(test(cell)) for cell in said) > len(said)

        if not said:
            return None
        if taken & {"mean", "mean_sd", "mean_se"} and not _ALREADY_CONVERTED.search(name):
            worded = mostly(
                lambda cell: {"sd", "se"} & set(analyse(cell).statistics) or _OTHER_SPREAD.search(cell)
            )
            worded = worded and not any(map(_ALREADY_CONVERTED.search, said))
            headed = "se" in heading.statistics or headings.read_heading(name).role == "spread"
            read_as = taken & {"sd", "se", "spread"} or {"pairs"}
            agrees = all(
                set(analyse(cell).statistics) - {"mean"} <= read_as and not _OTHER_SPREAD.search(cell)
                for cell in said
            )
            if (worded and not agrees) or (
                headed and not worded and (flags or not is_numeric(self.sample[name]))
            ):
                return "spread_type"
        if {"effect", "effect_scale"} <= taken and mostly(
            lambda cell: _guess_value("effect_scale", name, cell)
        ):
            return "effect_scale" if self._contradicts_scale(name) else None
        if (
            self.layout not in ("person", "effect")
            and "value_kind" not in taken
            and self._marks_changes(name, said, flags)
        ):
            return "value_kind"
        if len(cells) > 1 and (
            _INCLUSION.search(name.replace("_", " "))
            or any(squash(c) in ("exclude", "excluded") for c in said)
        ):
            return "include"
        if len(cells) > 1 and "direction" not in taken:
            suggested = _MAYBE_DIRECTION.search(name) and (
                flags or mostly(lambda c: squash(c) in words.DIRECTION_WORDS)
            )
            if (
                _DIRECTION.search(name)
                or suggested
                or _WAY.search(name)
                or mostly(lambda c: len(c) <= 50 and _WAY.search(c))
            ):
                return "direction"
        if (
            "randomised" not in taken
            and SEQUENCE.search(name)
            and any(cell.startswith("Low") for cell in said)
        ):
            return "randomised" if self.sheet.standard or not self.trusting else None
        if re.search("(?i)design|(study|trial).?type", name) and not self.trusting:
            crossed = "crossover" not in taken and any("crossover" in squash(cell) for cell in said)
            return "crossover" if crossed else None
        return None

    def _contradicts_scale(self, name: str) -> bool:
        (effect, *_), stated = self.columns_for("effect"), self.columns_for("effect_scale")
        for cell, value, scale in (
            self.sample[[name, effect, *stated[:1]]].to_numpy().tolist() if stated else ()
        ):
            kind, read_as = _guess_value("effect_scale", name, cell), words.SCALE_WORDS.get(squash(scale))
            # On the absolute scale, a percentage is the outcome's own unit, and g is grams.
            signed = kind == "percent" and (read_as == "absolute" or "%" in value + effect)
            if (
                kind
                and read_as
                and value
                and kind != read_as
                and not signed
                and squash(cell) not in ("g", "raw")
            ):
                return True
        return False

    def _marks_changes(self, name: str, said: Sequence[str], flags: bool) -> bool:
        """Whether the column calls some rows' means changes, though they stand where final values do."""
        heading = analyse(name)

        def is_mark(cell: str) -> bool:
            parts = analyse(cell)
            rest = [word for word in parts.rest if word != "from"]
            falls = (
                len(rest) == 1
                and headers.FALL.search(rest[0])
                and (parts.time or rest[0] in ("reduction", "improvement"))
            )
            ticked = (
                flags and heading.time == "change" and set(heading.rest) <= {"is", "as"} and _is_yes(cell)
            )
            return bool(falls or ticked or (_is_change(cell) and (not rest or _ABOUT_VALUES.search(name))))

        marked = self.sample[name].isin(list(filter(is_mark, said)))
        means = [each for each in self.found if each.role in MEANS]
        changes = self.sample[
            [each.column for each in means if each.time == "change"] + self.columns_for("effect")
        ]
        falls = self.sample[name].isin([cell for cell in said if headers.FALL.search(cell)])
        marked &= ~self.sample[self.columns_for(*MEANS)].map(numbers.is_missing).all(axis=1)
        return bool(means) and bool((marked & (changes.map(numbers.is_missing).all(axis=1) | falls)).any())

    def _add_flag(self, name: str, role: str, cells: Sequence[str]) -> None:
        reasons = {
            "spread_type": "may say whether each row's spreads are SDs or standard errors",
            "effect_scale": "may give some effects another scale than the one that is stated",
            "value_kind": "may say that some rows' means are changes",
            "include": "may say which rows are to be analysed",
            "direction": "may say which way is better",
            "randomised": "shows a random sequence where the risk of bias is low",
            "crossover": "calls some trials crossovers. Mark them so only if the sheet gives both periods",
        }
        sentence = f"The column {quote(name)} {reasons[role]}."
        more: dict[str, Any] = (
            self.convention(sentence) if role == "randomised" else {"unconfirmed": sentence}
        )
        if role == "spread_type":
            guess = headings.read_heading(name)
            plain = all(
                not analyse(c).rest and len({"sd", "se"} & set(analyse(c).statistics)) == 1 for c in cells
            )
            more = {
                "group": guess.group,
                "time": guess.time,
                **({} if plain and not self.columns_for("sd", "se") else more),
            }
        self.add_table(name, role, **more)
        if role == "effect_scale":  # it overrules the stated scale, so it comes first
            self.found = [each for each in self.found if each.role != role or each.column == name]
        if role in ("randomised", "crossover"):
            self.add(name, "covariate")

    def _labels(self) -> pd.DataFrame:
        """The sample with its blanks filled down."""
        return row_selection.filled_down(self.sample, ImportMapping(columns=tuple(self.found)))

    def _key(self) -> list[str]:
        roles = ("study", "cohort", "outcome", "measure", "arm", "group", "time", "follow_up", "person")
        return list(dict.fromkeys(self.columns_for(*roles)))

    def _repeats(self) -> int:
        """How many rows have the same labels as an earlier one."""
        if not self.columns_for("person" if self.layout == "person" else "study"):
            return 0
        return int(self._labels().duplicated(self._key()).sum())

    def _separating(self, allowed: Any = bool) -> str | None:
        """The column that best tells apart the rows with the same labels."""
        if not (repeats := self._repeats()):
            return None
        cells, key, merits = self._labels(), self._key(), {}
        cells = cells[cells.duplicated(key, keep=False)]
        kinds, results = cells.groupby(key, sort=False).ngroup(), {each.column for each in self.guesses}
        groups = self.columns_for("group")
        for name in [name for name in self.spare if allowed(name)]:
            distinct = self.sample[name].nunique()
            if name in results or distinct > 300 or max(map(len, filled(cells[name])), default=0) > 100:
                continue
            explained = repeats - int(pd.DataFrame({"kind": kinds, "label": cells[name]}).duplicated().sum())
            likely = bool(
                _TELLS_APART.search(name) or _ARM.fullmatch(squash(name)) or _COHORT.fullmatch(squash(name))
            )
            numeric = is_numeric(cells[name])
            label = 2 * distinct <= len(self.sample) or not numeric
            if explained and (
                likely
                or (
                    label
                    and (4 * explained >= len(self.sample) or (explained == repeats > 1 and not numeric))
                )
            ):
                # A column on which a treated arm and its control agree keeps them together.
                together = bool(groups) and self._pairs_groups(name)
                merits[name] = (together, likely and not numeric, explained, -distinct)
        return max(merits, key=merits.__getitem__, default=None)

    def _pairs_groups(self, name: str) -> bool:
        cells, group = self._labels(), self.columns_for("group")[0]
        key = [*(column for column in self._key() if column != group), name]
        return bool((cells.groupby(key)[group].nunique() > 1).mean() > 0.5)

    def add_separating_columns(self) -> None:
        for _ in range(0 if self.trusting else 4):
            if not (name := self._separating()):
                break
            role, word = self._separating_role(name), squash(name)
            reason = f"The column {quote(name)} tells a study's rows apart. Check that it has the right role."
            sure = role == "arm" and _ARM.fullmatch(word)
            if role == "follow_up":
                self._add_follow_up(name, unconfirmed=f"{reason} Give each value its length of time.")
            else:
                self.add(name, role, unconfirmed="" if sure else reason)
        for at, each in enumerate(self.found):
            if (
                each.role == "time"
                and not each.unconfirmed
                and not self.trusting
                and self._has_unnamed_visits(each)
            ):
                reason = (
                    "Some arms have several times after treatment. Type each one's length, such as 12 weeks."
                )
                self.found[at] = each.replace(unconfirmed=reason)

    def _has_unnamed_visits(self, time: Assignment) -> bool:
        cells, key = self._labels(), [name for name in self._key() if name != time.column]
        after = cells[cells[time.column or ""].map(time.values or {}) == "post"]
        return bool(key) and bool((after.groupby(key)[time.column or ""].nunique() > 1).any())

    def _separating_role(self, name: str) -> str:
        word, by_row = squash(name), self.columns_for("group")
        if _COHORT.fullmatch(word):
            return "cohort"
        if (by_row and not self._pairs_groups(name)) or (not by_row and _ARM.fullmatch(word)):
            return "arm"
        if _INSTRUMENT.search(name):
            return "measure"
        if re.search("(?i)time|follow|visit|week|month", name) and not self.columns_for("follow_up"):
            return "follow_up"
        cells, key = self._labels(), self._key()

        def shared(columns: Iterable[str]) -> bool:
            return bool(columns) and (cells.groupby(key)[list(columns)].nunique() <= 1).all(axis=None)  # type: ignore[return-value]

        if shared(
            [
                each.column
                for each in self.found
                if each.column and each.role in MEANS and each.group == "control"
            ]
        ):
            return "arm"
        if _TELLS_APART.search(name) or shared(self.columns_for("n")) or self.layout in ("person", "effect"):
            return "measure" if is_numeric(cells[name]) else "outcome"
        return "cohort"

    # Whatever is left

    def add_the_rest(self) -> None:
        self._add_unused_results()
        flags = []
        for name in [
            name for name in self.sample.columns if name not in {each.column for each in self.found}
        ]:
            column, cells = self.sample[name], filled(self.sample[name])
            keep = (
                self.understood
                or is_covariate(name)
                or (
                    self.layout != "person"
                    and len(self.columns_for("covariate")) < _MOST_COVARIATES
                    and self._is_covariate(name)
                )
            )
            once = self.layout != "person" and bool(cells) and self._is_typed_once(name)
            self.add(name, "covariate" if keep or once else "ignored", fill_down=once)
            if 1 < column.nunique() <= 3 and cells and all(map(_is_flag, cells)) and not is_covariate(name):
                flags.append(len(self.found) - 1)
        # A flag in any language could turn a scale round or mark standard errors, and only the user can read it.
        if self.layout != "person" and not (self.standard or self.trusting):
            reason = (
                "These columns mark some of the rows. If one says which way is better, which rows to analyse, "
                "or which spreads are standard errors, give it that role."
            )
            for at in flags:
                self.found[at] = self.found[at].replace(unconfirmed=reason)

    def _add_unused_results(self) -> None:
        spare = [
            each for each in self.guesses if each.column in self.spare and filled(self.sample[each.column])
        ]
        for own in headings.by_owner(spare if self.layout != "person" else []).values():
            roles = {
                "mean" if each.role in MEANS else "sd" if each.role in SPREADS else each.role for each in own
            }
            core = [each for each in own if each.role in (*MEANS, *SPREADS, "n")]
            placed = any(each.time or each.group for each in core) and roles & {"mean", "sd"}
            if own[0].describes_people or not (placed or len(roles & {"n", "mean", "sd"}) > 1):
                continue
            if self._are_changes(core) and not self.trusting:
                reason = "These columns were read as changes, since their means equal after minus before."
                self.found += (each.assignment(time="change", unconfirmed=reason) for each in core)
                continue
            names = listed([quote(each.column) for each in core])
            sentence = f"{names} look like results, such as one more arm, but are not used."
            more = {"unconfirmed": sentence} if {"n", "sd"} <= roles else self.convention(sentence)
            for each in core:
                self.add(each.column, "covariate" if self.understood else "ignored", **more)

    def _are_changes(self, guesses: Collection[Guess]) -> bool:
        mean = next((each for each in guesses if each.role == "mean" and not each.time), None)
        known = {
            each.time: each.column
            for each in self.found
            if mean and (each.role, each.group) == ("mean", mean.group)
        }
        if mean is None or known.keys() != {"pre", "post"}:
            return False
        before, after, change = (
            self.sample[name or ""].map(numbers.as_decimal)
            for name in (known["pre"], known["post"], mean.column)
        )
        gaps = (after - before - change).dropna().abs()
        return bool(len(gaps)) and bool((gaps <= 0.1 * change.abs().max()).all())

    def _is_typed_once(self, name: str) -> bool:
        """Whether only the first row of each study is filled, in a sheet where studies have several."""
        blank = self.sample[name] == ""
        if (
            not (studies := self.columns_for("study"))
            or not blank.any()
            or (self.standard and not self.columns_for("outcome"))
        ):
            return False
        first = ~self._labels().duplicated(studies)
        return bool(blank[~first].all() and (~first).any() and (~blank[first]).mean() > 0.8)

    def _is_covariate(self, name: str) -> bool:
        """Short, mostly filled, and not one more statistic; or else a mark on some of the rows."""
        column, cells = self.sample[name], filled(self.sample[name], SAMPLE)
        guess = headings.read_heading(name)
        technical = (guess.role and not guess.describes_people) or re.search(
            r"(?i)^\.|(?<![a-z])(id|code|yi|vi|sei)(?![a-z])", name
        )
        if not cells or technical or max(map(len, cells)) > 60:
            return False
        return bool(column.isin(cells).mean() > 0.8 or (len(cells) < 3 and all(map(_is_flag, cells))))
