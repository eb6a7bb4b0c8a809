"""Propose a mapping for a sheet, and point out the remaining columns that could change what its results mean.

An import guesses only here and in `headings`, `proposal`, `propose_results` and `propose_labels`.
"""

from collections.abc import Sequence
from functools import partial

import pandas as pd

from metadid_core.importing import headings, row_selection
from metadid_core.importing.headings import (
    MEANS,
    SPREADS,
    Column,
    Guess,
    filled,
    given,
    has_pairs,
    is_numeric,
    mostly,
)
from metadid_core.importing.mapping import (
    EFFECTS,
    RESULTS,
    ROLES,
    TOTALS,
    UNKNOWN,
    Assignment,
    ImportMapping,
    Layout,
)
from metadid_core.importing.proposal import (
    FEW_VALUES,
    OTHER_SPREAD,
    SAMPLE,
    Proposal,
    guess_value,
    guess_values,
    is_change,
    is_flag,
    is_percent,
    is_yes,
    pattern,
    statistics_in,
)
from metadid_core.importing.propose_labels import (
    add_group_and_time,
    add_named_labels,
    add_separating_columns,
    add_study,
    labels_so_far,
    varies_within_studies,
)
from metadid_core.importing.propose_results import NO_TIME, NOT_SD, add_results, remark_on_changes
from metadid_core.importing.statistics import limits_in
from metadid_core.reading import MAYBE_CHANGES, SEQUENCE, Sheet, headers
from metadid_core.studies import DISPLAYS, columns, listed, numbers, quote, squash, words

# A sheet may describe its studies in hundreds of columns. The rest can be kept by hand.
_MOST_COVARIATES = 30
_INCLUSION = pattern(
    r"(?<![a-z])((in|ex)clu(ded?|sion)|eligible|keep|omit(ted)?|^use$|^drop$)(?![a-z ]*criteria)|\bin\b.*analysis"
)
_DIRECTION = pattern(
    r"revers|inver[ts]|flip|direction|polarity|recod|multipl[iy]|(?<![a-z])(sign|dir|rev)(?![a-z])"
)
_MAYBE_DIRECTION = pattern(r"better|worse|good|improve|benefi|increase|decrease|favou?r")
_WAY = pattern(
    r"better|worse|revers|invert|^(in|de)crease$|\b(high|low)(er)?\b.*(improv|good|bad|score|value)"
)
_CONVERTED = pattern(r"convert|calculat|comput|deriv|imput|estimat|from")
_ABOUT_VALUES = pattern(r"score|data|value|result|report|metric|measure|mean|type|kind")
_DESIGN = pattern(r"design|(study|trial).?type")
_NEGATIVE = pattern(r"[-−–] ?[.,]?\d")
_TECHNICAL = pattern(r"^\.|(?<![a-z])(id|code|yi|vi|sei)(?![a-z])")
_FLAG_DOUBTS = {
    "spread_type": "may say what each row reports, such as SDs, standard errors, or medians with quartiles",
    "effect_scale": "may give some effects another scale than the one that is stated",
    "value_kind": "may say that some rows' means are changes",
    "level": "may give the level of each row's confidence interval",
    "include": "may say which rows are to be analysed",
    "direction": "may say which way is better",
    "randomised": "shows a random sequence where the risk of bias is low",
    "crossover": "calls some trials crossovers. Mark them so only if the sheet gives both periods",
}
_DOUBTS = {
    "negative": "Some of these means are negative, and their headings name no time. They were read as values "
    "after treatment. If they are changes, set their time.",
    "exposure": "If one of these columns holds the time at risk, such as catheter-days, give it the role of "
    "exposure. Otherwise a rate ratio will count events for each person.",
    "flags": "These columns mark some of the rows. If one says which way is better, which rows to analyse, "
    "or which spreads are standard errors, give it that role.",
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
    proposal = Proposal(sheet, by_convention)
    add_results(proposal, layout)
    add_study(proposal)
    add_group_and_time(proposal)
    add_named_labels(proposal)
    add_flags(proposal)
    add_separating_columns(proposal)
    add_unused_results(proposal)
    add_the_rest(proposal)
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


def add_flags(proposal: Proposal) -> None:
    """Columns with a few values that change what a row's numbers mean."""
    if MAYBE_CHANGES in proposal.spare and proposal.sheet.standard:
        values = dict.fromkeys(proposal.sheet.cells[MAYBE_CHANGES], "post")
        outcomes = listed([quote(outcome) for outcome in values if outcome])
        doubt = f"Some means of {outcomes} may be changes from baseline. They were read as final values."
        proposal.add(MAYBE_CHANGES, "value_kind", proposal.convention(doubt), values=values)
    changes = proposal.columns_for(*MEANS) and any(each.time == "change" for each in proposal.found)
    for name in [*proposal.spare, *proposal.columns_for("unit")]:
        cells = proposal.sample[name].unique().tolist()
        signs = len(cells) <= 30 and any(map(is_percent, cells))
        if len(cells) <= FEW_VALUES and (role := _flag_role(proposal, name, cells)):
            _add_flag(proposal, name, role, cells)
        elif changes and signs and not proposal.columns_for("percent_sign"):
            proposal.add_table(name, "percent_sign")
            if name not in proposal.columns_for("unit"):
                proposal.add(name, "covariate")
    _add_spread_type(proposal)
    _doubt_negative_means(proposal)


def _add_spread_type(proposal: Proposal) -> None:
    """Spreads that neither a heading nor a column calls SDs or SEs are proposed as SDs."""
    paired = [name for name in proposal.columns_for("mean") if has_pairs(proposal.sample[name])]
    unnamed = proposal.columns_for("spread") or ([] if proposal.standard else paired)
    if unnamed and not proposal.columns_for("spread_type"):
        first = quote(min(unnamed, key=list(proposal.sample).index))
        doubt = f"The sheet does not say whether the spreads under {first} are SDs, standard errors or another kind."
        proposal.add(None, "spread_type", doubt, value="sd")


def _doubt_negative_means(proposal: Proposal) -> None:
    """A negative mean under a heading that names no time may be a change."""
    names = (each.column for each in proposal.found if each.note == NO_TIME)
    untimed = (cell for name in names for cell in filled(proposal.sample[name]))
    if any(map(_NEGATIVE.match, untimed)) and not proposal.columns_for("value_kind"):
        doubt = proposal.convention(_DOUBTS["negative"])
        proposal.found = [
            each.replace(unconfirmed=each.unconfirmed or doubt) if each.time == "post" else each
            for each in proposal.found
        ]


def _flag_role(proposal: Proposal, name: str, cells: Sequence[str]) -> str | None:
    """The role that a column with these few values may have, if any."""
    if not (said := [cell for cell in cells if not numbers.is_missing(cell)]):
        return None
    taken, flags = {each.role for each in proposal.found}, all(map(is_flag, cells))
    if taken & set(MEANS[:3]) and _marks_spreads(proposal, name, said, flags):
        return "spread_type"
    if {"effect", "effect_scale"} <= taken and mostly(said, partial(guess_value, "effect_scale", name)):
        return "effect_scale" if _contradicts_scale(proposal, name) else None
    if "value_kind" not in taken and _marks_changes(proposal, name, said, flags):
        return "value_kind"
    levels = {guess_value("level", name, cell) for cell in said}
    if levels & {"90", "99"} and UNKNOWN not in levels and _has_intervals(proposal):
        return "level"
    excluded = {"exclude", "excluded"} & set(map(squash, said)) or mostly(said, _INCLUSION.fullmatch)
    if len(cells) > 1 and (excluded or _INCLUSION.search(name.replace("_", " "))):
        return "include"
    ways = flags or mostly(said, lambda cell: squash(cell) in words.DIRECTION_WORDS)
    headed = _DIRECTION.search(name) or _WAY.search(name) or (ways and _MAYBE_DIRECTION.search(name))
    worded = mostly(said, lambda cell: len(cell) <= 50 and _WAY.search(cell))
    if len(cells) > 1 and "direction" not in taken and (headed or worded):
        return "direction"
    if "randomised" not in taken and SEQUENCE.search(name) and any(c.startswith("Low") for c in said):
        return "randomised" if proposal.sheet.standard or not proposal.trusting else None
    crossed = "crossover" not in taken and any("crossover" in squash(cell) for cell in said)
    return "crossover" if crossed and _DESIGN.search(name) and not proposal.trusting else None


def _has_intervals(proposal: Proposal) -> bool:
    """Whether confidence intervals are read, from columns of their own or from cells like "8 (7 to 9)"."""
    cells = (
        cell for name in proposal.columns_for("mean", *EFFECTS) for cell in filled(proposal.sample[name])
    )
    limits = any(each.role.endswith(("lower", "interval")) for each in proposal.found)
    return limits or any(map(limits_in, cells))


def _marks_spreads(proposal: Proposal, name: str, said: Sequence[str], flags: bool) -> bool:
    """Whether the column may call some rows' spreads another kind than their headings do."""
    if _CONVERTED.search(name):
        return False
    kinds = {cell: _roles_of_spread(cell) for cell in said}
    named = mostly(said, lambda cell: kinds[cell] & {"sd", "se", "lower", "other"})
    if named and not any(map(_CONVERTED.search, said)):
        return any(not proposal.columns_for(kind) for own in kinds.values() for kind in own)
    headed = "se" in headers.analyse(name).statistics or headings.read_heading(name).role == "spread"
    return headed and (flags or not is_numeric(proposal.sample[name]))


def _roles_of_spread(cell: str) -> set[str]:
    """The roles of the columns that would hold the kind of spread which a cell names."""
    if found := OTHER_SPREAD.search(cell):
        return {"lower" if found[0].lower() in ("ci", "confidence") else "other"}
    return statistics_in(cell) - {"mean"}


def _contradicts_scale(proposal: Proposal, name: str) -> bool:
    """Whether the column gives some row's effect another scale than the one that is stated."""
    effect, stated = proposal.columns_for("effect")[0], proposal.columns_for("effect_scale")[:1]
    for cell, value, scale in proposal.sample[[name, effect, *stated]].to_numpy().tolist() if stated else ():
        kind, read_as = guess_value("effect_scale", name, cell), words.SCALE_WORDS.get(squash(scale))
        # In the outcome's own units, a percentage is that unit, and g is grams.
        signed = kind == "percent" and read_as and (DISPLAYS[read_as].has_unit or "%" in value + effect)
        differs = value and read_as and kind.removeprefix("log_") not in ("", read_as)
        if differs and not signed and squash(cell) not in ("g", "raw"):
            return True
    return False


def _marks_changes(proposal: Proposal, name: str, said: Sequence[str], flags: bool) -> bool:
    """Whether the column calls some rows' means falls, or changes though they stand where final values do."""
    asks = (
        flags and headers.analyse(name).time == "change" and set(headers.analyse(name).rest) <= {"is", "as"}
    )
    marks = []
    for cell in said:
        rest = [word for word in headers.analyse(cell).rest if word != "from"]
        plain = headers.analyse(cell).time or rest in (["reduction"], ["improvement"])
        falls = plain and len(rest) == 1 and headers.FALL.search(rest[0])
        if falls or (asks and is_yes(cell)) or (is_change(cell) and (not rest or _ABOUT_VALUES.search(name))):
            marks.append(cell)
    if not marks:
        return False
    changes = [each.column for each in proposal.found if each.role in MEANS and each.time == "change"]
    finals = ~given(proposal.sample, [*changes, *proposal.columns_for("effect")])
    falling = proposal.sample[name].isin(list(filter(headers.FALL.search, said)))
    marked = proposal.sample[name].isin(marks) & given(proposal.sample, proposal.columns_for(*MEANS))
    return bool((marked & (finals | falling)).any())


def _add_flag(proposal: Proposal, name: str, role: str, cells: Sequence[str]) -> None:
    """Give a flag its role. It is unconfirmed, unless it plainly says SD or SE of spreads that do not."""
    doubt = f"The column {quote(name)} {_FLAG_DOUBTS[role]}."
    if role == "spread_type":
        guess = headings.read_heading(name)
        plain = all(
            not headers.analyse(c).rest and len({"sd", "se"} & {*headers.analyse(c).statistics}) == 1
            for c in cells
        )
        sure = plain and not proposal.columns_for("sd", "se")
        proposal.add_table(name, role, "" if sure else doubt, group=guess.group, time=guess.time)
        return
    if role == "effect_scale":  # It overrules the stated scale.
        proposal.found = [each for each in proposal.found if each.role != role]
    proposal.add_table(name, role, proposal.convention(doubt) if role == "randomised" else doubt)
    if role in ("randomised", "crossover"):
        proposal.add(name, "covariate")


def add_unused_results(proposal: Proposal) -> None:
    """Columns that look like results and have found no place are never passed over unsaid."""
    spare = [e for e in proposal.guesses if e.column in proposal.spare and filled(proposal.sample[e.column])]
    whole: list[Guess] = []
    parts: list[Guess] = []
    for own in headings.by_owner(spare if proposal.layout != "person" else []).values():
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
        role = "covariate" if proposal.understood else "ignored"
        proposal.add(each.column, role, doubt if whole else proposal.convention(doubt))


def add_the_rest(proposal: Proposal) -> None:
    """Keep or ignore each remaining column."""
    taken, summaries = {each.column for each in proposal.found}, proposal.layout != "person"
    studies = proposal.columns_for("study")
    filling = studies and summaries and (not proposal.standard or proposal.columns_for("outcome"))
    later = labels_so_far(proposal)[0].duplicated(studies) if filling else None
    for name in (name for name in proposal.sample.columns if name not in taken):
        column = proposal.sample[name]
        once = later is not None and _is_given_once(column, later)
        if columns.is_covariate(name):
            proposal.add(name, "covariate", fill_down=once)
            continue
        room = summaries and len(proposal.columns_for("covariate")) < _MOST_COVARIATES
        keep = proposal.understood or once or (room and _suits_covariate(name, column))
        doubts = (_doubt_about_flags, _doubt_about_comments, _doubt_about_exposure)
        doubt = next(filter(None, (about(proposal, name) for about in doubts)), "")
        proposal.add(name, "covariate" if keep else "ignored", doubt, fill_down=once)


def _is_given_once(column: Column, later: "pd.Series[bool]") -> bool:
    """Whether only the first row of each study is filled, in a sheet where studies also have `later` rows."""
    return bool(later.any() and (column[later] == "").all() and (column[~later] != "").mean() > 0.8)


def _doubt_about_flags(proposal: Proposal, name: str) -> str:
    """A flag in any language could reverse a scale or mark standard errors, and only the user can read it."""
    if proposal.layout == "person" or proposal.standard or proposal.trusting:
        return ""
    column, cells = proposal.sample[name], filled(proposal.sample[name])
    return _DOUBTS["flags"] if cells and 1 < column.nunique() <= 3 and all(map(is_flag, cells)) else ""


def _doubt_about_comments(proposal: Proposal, name: str) -> str:
    """The words that cast doubt on the results in a footnote do so in a column's cells too."""
    if proposal.standard or not proposal.columns_for(*MEANS):
        return ""
    cells = [] if is_numeric(proposal.sample[name]) else filled(proposal.sample[name])
    spreads = filter(NOT_SD.search, cells if proposal.columns_for("sd", "mean_sd") else ())
    said = [quote(cell) for cell in (remark_on_changes(proposal, cells), next(spreads, "")) if cell]
    check = "Check whether such rows hold changes, falls, or spreads other than SDs."
    return f"The column {quote(name)} says {listed(list(dict.fromkeys(said)))}. {check}" if said else ""


def _doubt_about_exposure(proposal: Proposal, name: str) -> str:
    """Beside events with no exposure, any unread numbers that differ between groups or times could be it."""
    guess, column = headings.read_heading(name), proposal.sample[name]
    if not proposal.columns_for("events") or proposal.columns_for("exposure"):
        return ""
    by_row = proposal.columns_for("group", "time") and varies_within_studies(proposal, name)
    amounts = guess.role in ("", "n") and not guess.percent and is_numeric(column)
    return _DOUBTS["exposure"] if amounts and (guess.group or guess.time or by_row) else ""


def _suits_covariate(name: str, column: Column) -> bool:
    """Short, mostly filled, and not one more statistic; or else a mark on some of the rows."""
    cells, guess = filled(column, SAMPLE), headings.read_heading(name)
    technical = (guess.role and not guess.describes_people) or _TECHNICAL.search(name)
    if not cells or technical or max(map(len, cells)) > 60:
        return False
    return bool(column.isin(cells).mean() > 0.8 or (len(cells) < 3 and all(map(is_flag, cells))))
