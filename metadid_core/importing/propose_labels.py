"""Propose the columns that say what each row is about: its study, group, time, outcome and so on."""

import re
from collections.abc import Iterable, Iterator
from functools import partial

import pandas as pd

from metadid_core.importing import headings, row_selection
from metadid_core.importing.headings import MEANS, Column, filled, given, is_numeric, mostly
from metadid_core.importing.mapping import EFFECTS, ROLES, ImportMapping
from metadid_core.importing.proposal import (
    CONTROL,
    SAMPLE,
    Proposal,
    is_yes,
    pattern,
    plain_groups,
    plain_time,
)
from metadid_core.importing.statistics import named_number
from metadid_core.reading import headers
from metadid_core.studies import UNITS, numbers, quote, squash, tables, words

# These match a whole heading, without its spaces and punctuation.
_OUTCOME = pattern(r"(outcomes?|endpoint)(name|label|variable|domain)?|analysisname")
_MAYBE_OUTCOME = pattern(r"(outcomes?|endpoint)measures?|variable|parameter|section")
_ARM = pattern(r"(treatment|intervention|condition|arm|group)(name|code|id|label|type|arm1?|group)?")
_COHORT = pattern(r"(experiment|study|trial|sample|cohort)(code|id|no|number)|experiment|cohort")
_DURATION = pattern(r"time(point)?((in)?(days|weeks?|wks?|months?|years))?|weeks?|months?")
_RANDOMISED = pattern(r"(is)?(randomi[sz](ed|ation)|rct)")
# These match any part of a heading.
_INSTRUMENT = pattern(r"instrument|measure|scale|score|test|questionnaire|rater|rating")
_TELLS_APART = pattern(rf"{_INSTRUMENT.pattern}|outcome|endpoint|variable|domain|time|follow|visit|week")
_YEAR = pattern(r"(19[4-9]|20[0-4])\d[a-z]?")
_DOUBTS = {
    "no group": "No column says which group a row is, so all were read as treated, with no control.",
    "lone outcomes": "Each row names another outcome, and each will be analysed apart. To pool them, make "
    "this the instrument.",
}


def add_study(proposal: Proposal) -> None:
    """The column that names the studies, with the year where a name alone may not tell them apart."""
    name_for = headers.individual_name if proposal.layout == "person" else headers.summary_name
    named = [name for name in proposal.spare if name_for(name) == "study_id"]
    named.sort(key=lambda name: headers.rank(name, "study_id"))
    sample = proposal.sample
    worded = [n for n in named or proposal.spare if filled(sample[n]) and not is_numeric(sample[n])]
    if not named:
        worded = [n for n in worded if not name_for(n) and not plain_groups(filled(sample[n]))]
        if proposal.layout == "person" or not worded:
            return
    name = "study_id" if "study_id" in named else (worded or named)[0]
    column, one_row_each = sample[name], proposal.layout in ("comparison", "effect")
    note = "" if named else f"The column {name} was taken to name the studies."
    doubt = "" if name == sample.columns[0] and (column.is_unique or not one_row_each) else note
    if name != "study_id" and (other := _groups_counted_rows(proposal, column)):
        doubt = f"The column {quote(name)} may only count the rows. "
        doubt += f"Check whether another, such as {quote(other)}, names the studies."
    # In a table under our own names, a blank name is a fault and does not continue the study above.
    fill_down = name != "study_id" and bool((proposal.sheet.cells[name] == "").any())
    if fill_down and one_row_each:
        doubt = "Rows with a blank study name were read as more rows of the study above."
    proposal.add(name, "study", doubt, note=note, fill_down=fill_down)
    if name == "study_id" or column[column != ""].str.contains("[0-9]{4}").mean() >= 0.5:
        return
    years = (other for other in proposal.spare if mostly(filled(sample[other]), _YEAR.fullmatch))
    year = max(years, key=lambda other: "year" in other.lower(), default=None)
    if year and (not proposal.understood or (sample.groupby(name)[year].nunique() > 1).any()):
        doubt = f"The column {quote(year)} was read as part of a study's name."
        proposal.add(year, "study", "" if "year" in year.lower() else doubt, fill_down=fill_down)
        proposal.add(year, "covariate", fill_down=fill_down)


def _groups_counted_rows(proposal: Proposal, column: Column) -> str | None:
    """If this column holds consecutive numbers, a spare one whose repeated values could group the rows."""
    if not pd.to_numeric(column, errors="coerce").diff().iloc[1:].eq(1).all():
        return None
    unknown = (n for n in proposal.spare if not (headers.summary_name(n) or headers.label_name(n)))
    repeating = (name for name in unknown if not proposal.sample[name].is_unique)
    return next((name for name in repeating if given(proposal.sample, [name]).all()), None)


def _short_labels(proposal: Proposal) -> Iterator[tuple[str, list[str]]]:
    """Each spare column whose cells are short enough to be labels, with those cells."""
    found = ((name, filled(proposal.sample[name], 60)) for name in proposal.spare)
    return ((name, cells) for name, cells in found if cells and max(map(len, cells)) <= 80)


def group_column(proposal: Proposal, *, plainly: bool = False) -> str | None:
    """The column likeliest to say which rows are controls. `plainly`, a heading alone needs two values."""
    likely = {}
    for name, cells in _short_labels(proposal):
        plain = plain_groups(cells)
        controls = [c for c in cells if plain.get(c) == "control" or (CONTROL.search(c) and len(c) > 4)]
        if 0 < len(controls) < len(cells) and varies_within_studies(proposal, name):
            likely[name] = (len(set(plain.values())) > 1, len(plain) / len(cells))
    ranked = sorted(likely, key=likely.__getitem__, reverse=True)
    headed = [n for n in proposal.spare if headers.individual_name(n) == "group" or _ARM.fullmatch(squash(n))]
    if plainly:
        return next(iter(ranked or [name for name in headed if proposal.sample[name].nunique() == 2]), None)
    sure = [name for name in ranked if likely[name][0] or name in headed]
    return next(iter(sure or headed or ranked), None)


def varies_within_studies(proposal: Proposal, name: str) -> bool:
    """Whether some study has several values in this column, or that cannot be known."""
    headed = [other for other in proposal.sample.columns if headers.summary_name(other) == "study_id"]
    if not (studies := proposal.columns_for("study") or headed[:1]) or proposal.layout == "person":
        return True
    keys = [proposal.sample[key].mask(proposal.sample[key] == "").ffill() for key in studies]
    return bool((proposal.sample[name].mask(proposal.sample[name] == "").groupby(keys).nunique() > 1).any())


def time_column(proposal: Proposal) -> str | None:
    """The column likeliest to say which rows are before treatment and which after."""
    shares = {}
    for name, cells in _short_labels(proposal):
        known = {cell: time for cell in cells if len(cell) < 40 and (time := plain_time(cell))}
        share = proposal.sample[name].isin(list(known)).sum() / (proposal.sample[name] != "").sum()
        if {"pre"} < set(known.values()) and share > 0.5:
            shares[name] = share
    headed = (
        name
        for name in proposal.spare
        if headers.individual_name(name) == "time" or _DURATION.fullmatch(squash(name))
        if proposal.layout == "person" or {"0", "T0", "T1", "t0", "t1"} & set(proposal.sample[name])
    )
    return max(shares, key=shares.__getitem__, default=None) or next(headed, None)


def add_group_and_time(proposal: Proposal) -> None:
    """The columns that give each row its person, time and group, where the headings of results do not."""
    results = [each for each in proposal.found if ROLES[each.role].kind == "statistic" and each.role != "rho"]
    blanks = proposal.layout != "person" and not proposal.standard
    timed = any(each.time == "pre" or headings.read_heading(each.column or "").time for each in results)
    ids = [name for name in proposal.spare if headers.individual_name(name) == "subject_id"]
    if proposal.layout == "person" and ids:
        proposal.add(min(ids, key=lambda name: headers.rank(name, "subject_id")), "person")
    if results and not (timed or proposal.standard) and (name := time_column(proposal)):
        proposal.found = [e.replace(time=None, note="") if e in results else e for e in proposal.found]
        cells = proposal.sheet.cells[name].unique()[:SAMPLE].tolist()
        sure = all(plain_time(cell) for cell in cells if cell or not blanks)
        sure |= proposal.trusting and set(cells) == {"0", "1"}
        doubt = f"Check which values of {quote(name)} mean before treatment, and which after."
        proposal.add_table(name, "time", "" if sure else doubt, fill_down=blanks and "" in cells)
        signs = {cell: "yes" if headers.analyse(cell).percent else "no" for cell in cells}
        if "yes" in signs.values():
            proposal.add(name, "percent_sign", values=signs)
        proposal.understood &= proposal.layout == "person"
    if proposal.layout in ("comparison", "effect") or any(each.group for each in results):
        return
    others = (name for name in proposal.spare if not _TELLS_APART.search(name))
    if name := group_column(proposal) or _separating(proposal, others):
        cells = proposal.sheet.cells[name].unique()[:SAMPLE].tolist()
        fill_down = blanks and "" in cells and bool(proposal.columns_for("time", "statistic"))
        sure = len(plain_groups(cells)) == len(cells) - fill_down
        sure |= proposal.trusting and set(map(is_yes, cells)) == {True, False}
        doubt = f"Check which values of {quote(name)} are treated groups, and which are controls."
        proposal.add_table(name, "group", "" if sure else doubt, fill_down=fill_down)
        if not proposal.columns_for("n") and mostly(cells, lambda cell: named_number(cell, "n")):
            proposal.add(name, "n")
    elif results:
        proposal.add(None, "group", _DOUBTS["no group"], value="treatment")


def design_column(proposal: Proposal) -> str | None:
    """A column called "design" may well mean parallel or crossover, so its words must be ours."""
    for name in (name for name in proposal.spare if headers.summary_name(name) == "design"):
        ours = not mostly(filled(proposal.sample[name]), lambda cell: squash(cell) not in words.DESIGN_WORDS)
        expected = proposal.understood or proposal.layout == "effect"
        if (name == "design" and proposal.standard) or (ours and expected):
            return name
    return None


def add_named_labels(proposal: Proposal) -> None:
    """Columns whose headings say what they are."""
    if name := design_column(proposal):
        proposal.add(name, "design")
    for name in sorted(proposal.spare, key=lambda name: not _OUTCOME.fullmatch(squash(name))):
        _add_named_label(proposal, name, proposal.sample[name])


def _add_named_label(proposal: Proposal, name: str, column: Column) -> None:
    """Give one column the role that its heading names, if it names one that its cells bear out."""
    cells, word, label = filled(column), squash(name), headers.label_name(name)
    known = "randomised" if _RANDOMISED.fullmatch(word) else headers.summary_name(name)
    taken = {each.role for each in proposal.found if each.column}
    fill_down = not proposal.standard and proposal.layout != "person" and bool((column == "").any())
    add = partial(proposal.add, name, fill_down=fill_down)
    if known in ("icc", "change_unit", "values_confirmed", "sd_borrowed") and known not in taken:
        proposal.add(name, "covariate" if (proposal.layout, known) == ("person", "icc") else known)
    elif known in ("randomised", "crossover", "same_people", "effect_scale"):
        usual = words.SCALE_WORDS if known == "effect_scale" else words.CROSSOVER_WORDS | words.YES_NO
        if name == known or all(squash(cell) in usual for cell in cells):
            add(known)
        elif not proposal.trusting and len(cells) <= 30 and (known != "effect_scale" or taken & set(EFFECTS)):
            doubt = f"Check what the values of {quote(name)} mean."
            proposal.add_table(name, known, doubt, fill_down=fill_down)
    elif known == "direction" and (not cells or words.DIRECTION_WORDS.keys() & map(squash, cells)):
        add("direction")
    elif _OUTCOME.fullmatch(word) and cells and "outcome" not in taken and not is_numeric(column):
        lone = 1 < len(cells) == len(column) and not (proposal.sheet.standard or proposal.trusting)
        add("outcome", _DOUBTS["lone outcomes"] * lone)
    elif name in (label, "outcome"):
        add(name, fill_down=fill_down and name != "follow_up")
    elif UNITS.fullmatch(name) and not is_numeric(column) and "unit" not in taken and not proposal.trusting:
        add("unit")
    elif "follow_up" not in (*taken, *proposal.sample) and (
        label == "follow_up" or (_DURATION.fullmatch(word) and not proposal.trusting and _repeats(proposal))
    ):
        _add_follow_up(proposal, name)
    elif label in ("arm", "measure") and label not in (*taken, *proposal.sample) and _repeats(proposal):
        doubt = f"The values of {quote(name)} were read as instruments of one outcome, and are pooled."
        add(label, proposal.convention(doubt) if label == "measure" and not proposal.standard else "")
    elif _MAYBE_OUTCOME.fullmatch(word) and len(cells) > 1 and not {"outcome", "measure"} & taken:
        doubt = f"The values of {quote(name)} were read as outcomes, to be analysed apart."
        add("outcome", f"{doubt} To pool them, make it the instrument.")


def _add_follow_up(proposal: Proposal, name: str, doubt: str = "") -> None:
    """Give a column the role of follow-up, in weeks unless its heading names a unit.

    Lengths in words get a table of values. Without a `doubt`, a column with no readable length is skipped.
    """
    cells, unit = filled(proposal.sample[name]), headers.time_unit(name)
    worded = {cell: headings.read_heading(cell).follow_up for cell in cells if tables.weeks(cell) is None}
    if not doubt and len(worded) == len(cells) and not any(worded.values()):
        return
    if not (doubt or unit) and any(numbers.parse(cell) is not None for cell in cells):
        doubt = proposal.convention(f"The column {name} names no unit, and was read as weeks.")
    proposal.add(name, "follow_up", doubt, values=worded if worded and not proposal.trusting else None)
    proposal.found[-1] = proposal.found[-1].replace(time_unit=unit or "weeks")


def add_separating_columns(proposal: Proposal) -> None:
    """Up to four columns that tell apart the rows which still have the same labels."""
    for _ in range(0 if proposal.trusting else 4):
        if not (name := _separating(proposal, proposal.spare)):
            break
        doubt = f"The column {quote(name)} tells a study's rows apart. Check that it has the right role."
        if (role := _separating_role(proposal, name)) == "follow_up":
            _add_follow_up(proposal, name, f"{doubt} Give each value its length of time.")
        else:
            proposal.add(name, role, "" if role == "arm" and _ARM.fullmatch(squash(name)) else doubt)


def labels_so_far(proposal: Proposal) -> tuple[pd.DataFrame, list[str]]:
    """The sample with its blanks filled down, and the columns that tell its rows apart so far."""
    cells = row_selection.filled_down(proposal.sample, ImportMapping(columns=tuple(proposal.found)))
    return cells, list(dict.fromkeys(proposal.columns_for("study", "statistic", *row_selection.NESTED)))


def _repeats(proposal: Proposal) -> int:
    """How many rows have the same labels as an earlier one."""
    if not proposal.columns_for("person" if proposal.layout == "person" else "study"):
        return 0
    cells, key = labels_so_far(proposal)
    return int(cells.duplicated(key).sum())


def _separating(proposal: Proposal, candidates: Iterable[str]) -> str | None:
    """Of these columns, the one that best tells apart the rows with the same labels."""
    if not (repeats := _repeats(proposal)):
        return None
    (cells, key), results, merits = labels_so_far(proposal), {each.column for each in proposal.guesses}, {}
    cells = cells[cells.duplicated(key, keep=False)]
    for name in candidates:
        distinct = proposal.sample[name].nunique()
        if name in results or distinct > 300 or max(map(len, filled(cells[name])), default=0) > 100:
            continue
        explained, worded = repeats - int(cells.duplicated([*key, name]).sum()), not is_numeric(cells[name])
        word = squash(name)
        headed = bool(_TELLS_APART.search(name) or _ARM.fullmatch(word) or _COHORT.fullmatch(word))
        many = 4 * explained >= len(proposal.sample) and (worded or 2 * distinct <= len(proposal.sample))
        if explained and (headed or many or (worded and explained == repeats > 1)):
            merits[name] = (_pairs_groups(proposal, name), headed and worded, explained, -distinct)
    return max(merits, key=merits.__getitem__, default=None)


def _pairs_groups(proposal: Proposal, name: str) -> bool:
    """Whether a treated arm's row and its control's mostly agree in this column."""
    if not (groups := proposal.columns_for("group")):
        return False
    cells, key = labels_so_far(proposal)
    others = [column for column in key if column not in (groups[0], *proposal.columns_for("arm"))]
    return bool((cells.groupby([*others, name])[groups[0]].nunique() > 1).mean() > 0.5)


def _separating_role(proposal: Proposal, name: str) -> str:
    """What such a column names, going by its heading, or else by what its rows have in common."""
    cells, key = labels_so_far(proposal)

    def shared(columns: list[str]) -> bool:
        """Return whether these columns are constant within each set of rows that have the same labels."""
        return bool(columns and cells.groupby(key)[columns].nunique().to_numpy().max() <= 1)

    if _COHORT.fullmatch(squash(name)):
        return "cohort"
    if not _pairs_groups(proposal, name) if proposal.columns_for("group") else _ARM.fullmatch(squash(name)):
        return "arm"
    if _INSTRUMENT.search(name):
        return "measure"
    if re.search("(?i)time|follow|visit|week|month", name) and not proposal.columns_for("follow_up"):
        return "follow_up"
    if shared([e.column for e in proposal.found if e.column and e.role in MEANS and e.group == "control"]):
        return "arm"
    same_people = proposal.layout in ("person", "effect") or shared(proposal.columns_for("n"))
    if same_people or _TELLS_APART.search(name):
        return "measure" if is_numeric(cells[name]) else "outcome"
    return "cohort"
