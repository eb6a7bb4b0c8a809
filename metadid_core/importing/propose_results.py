"""Propose the layout of a sheet, and the roles of its columns of results."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from metadid_core.importing import headings
from metadid_core.importing.headings import MEANS, SPREADS, Guess, Sets, filled, given, has_pairs, is_numeric
from metadid_core.importing.mapping import EFFECTS, RESULTS, TOTALS, Assignment, Layout
from metadid_core.importing.proposal import CONTROL, FEW_VALUES, OTHER_SPREAD, Proposal, guess_value, pattern
from metadid_core.importing.propose_labels import design_column, group_column, time_column
from metadid_core.importing.statistics import FRACTION
from metadid_core.reading import headers
from metadid_core.studies import STANDARD, Group, listed, quote, squash

_TIMELESS = (*TOTALS, "rho", "clusters")
NOT_SD = pattern(rf"\b(sem?s?|s\.e)\b|standard error|median|{OTHER_SPREAD.pattern}")
#: The roles from which a missing SD can be derived, each with the key of its doubt.
_STAND_INS = {
    **dict.fromkeys(("t", "p"), "tests"),
    **dict.fromkeys(("lower", "upper", "interval"), "interval"),
    **dict.fromkeys(("median", "quartiles"), "medians"),
    **dict.fromkeys(("q1", "q3", "minimum", "maximum"), ""),
}
NO_TIME = "Columns whose headings name no time were read as values after treatment."
_DOUBTS = {
    "one group": "These columns could be one group at two times, in either order, or two groups. They were read as "
    "one group, with the second before treatment. For two groups, give each column its group and time.",
    "outcomes": "Each set of these columns was read as an outcome of its own.",
    "final values": "These columns were read as values after treatment. If they are changes, set their time.",
    "scale": "Check what kind of effect the sheet reports.",
    "design": "The sheet does not say which design these effects come from.",
    "only an effect": "Rows with no other result will use this reported effect, and need a design. Check that it "
    "compares the treated group with the control group, and not the reverse.",
    "unread words": "These headings may say which way a difference was taken. Check how each is read.",
    "tests": "These were read as two-sided paired t tests of one group's own change, to derive its SD. "
    "A test between groups cannot be used.",
    "no totals": "No column was recognised as the total or the exposure of these events. If there is one, give it "
    "that role. Otherwise the exposures are taken to be equal.",
    "effect's p": "This was read as the effect's exact two-sided p, to derive an SE where none is given.",
    "interval": "These were read as the limits of a 95% confidence interval of one group's mean.",
    "medians": "Means and SDs are estimated from these medians, with their quartiles or range.",
    "falls": "These means were read as falls, so that a positive number is a decrease.",
    "visits": "The first of these visits was read as before treatment, and the second as after.",
    "units": "These headings give different units. If the units do differ, convert them in the file.",
    "people": "Each row was read as one person, with their own values in these columns. If a row is a group or a "
    "study, choose another layout under “One row is”.",
}


def add_results(proposal: Proposal, layout: Layout | None) -> None:
    """Choose the layout unless it is given, and give the columns of results their roles."""
    stacked = layout not in ("person", "effect") and _add_statistic_rows(proposal)
    sets = {
        owner: own
        for owner, own in headings.by_owner(proposal.guesses).items()
        if any(each.role in RESULTS for each in own) and not own[0].describes_people
        if stacked or len(own) > 1 or not owner[1] or own[0].role != "mean"
    }
    effects, scale = headings.effect_columns(proposal.sample)
    proposal.layout = layout or _likely_layout(proposal, sets, not effects.keys().isdisjoint(EFFECTS))
    if proposal.layout == "person":
        _add_values(proposal)
        return
    if proposal.layout == "comparison":
        _add_sides(proposal, sets)
    elif proposal.layout != "effect":
        _add_outcome_sets(proposal, sets, None)
    _add_effect(proposal, effects, scale)
    proposal.standard = proposal.understood and all(
        each.column in STANDARD for each in proposal.found if each.column
    )
    proposal.found = [_checked(proposal, each) for each in proposal.found]


def _add_statistic_rows(proposal: Proposal) -> bool:
    """Find a column that says whether a row holds means, SDs or sizes. The numbers to its right are those."""
    if any(each.role in SPREADS for each in proposal.guesses):
        return False
    for at, name in enumerate(proposal.sample.columns):
        named = {guess_value("statistic", name, cell) for cell in filled(proposal.sample[name], FEW_VALUES)}
        if "mean" in named and named & {"sd", "se"}:
            proposal.add_table(name, "statistic", f"The column {quote(name)} may say what each row holds.")
            numeric = (
                other for other in proposal.sample.columns[at + 1 :] if is_numeric(proposal.sample[other])
            )
            proposal.guesses = [
                replace(guess, role=guess.role or "mean") for guess in map(headings.read_heading, numeric)
            ]
            return True
    return False


def _likely_layout(proposal: Proposal, sets: Sets, has_effect: bool) -> Layout:
    """What one row seems to be."""
    results = [each for own in sets.values() for each in own]
    sided = any(group for group, _ in sets)
    summaries = proposal.columns_for("statistic") or any(
        each.role not in ("mean", "median") or has_pairs(proposal.sample[each.column]) for each in results
    )
    # Without an n, a "mean difference" and its SE can only be an effect.
    if has_effect and not sided and not (summaries and any(each.role == "n" for each in proposal.guesses)):
        return "effect"
    if not (summaries or sided) and (
        headers.is_individual(list(proposal.sample.columns)) or _value_columns(proposal)
    ):
        return "person"
    if not sets or sided or (len(sets) > 1 and not group_column(proposal, plainly=True)):
        return "comparison"
    timeless = not any(each.time for each in results if each.role in RESULTS)
    return "arm_time" if timeless and time_column(proposal) else "arm"


def _add_sides(proposal: Proposal, sets: Sets) -> None:
    """The treated and the control group's columns stand side by side."""
    paired = [wording for group, wording in sets if group == "control" and ("treatment", wording) in sets]
    named = [owner for owner in sets if owner[0] and owner[1] in (paired or [()])]
    if paired or (named and len(named) == len(sets)):
        for group in ("treatment", "control"):
            _add_outcome_sets(proposal, {owner: sets[owner] for owner in named if owner[0] == group}, group)
        proposal.understood = all(map(headers.summary_name, proposal.columns_for(*MEANS)))
    elif sets:
        _add_unnamed_sides(proposal, sets)
    for guess in headings.by_owner(proposal.guesses).get((None, ()), ()):
        if guess.role == "rho" and guess.column in proposal.spare and not proposal.columns_for("rho")[2:]:
            _add_correlation(proposal, guess)


def _add_unnamed_sides(proposal: Proposal, sets: Sets) -> None:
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
    likely = [o for o in owners if CONTROL.search(" ".join(o[1])) or o[0] == "control" or o[1] == ("0",)]
    others = [owner for owner in owners if owner[0] != "treatment"] or owners
    plain = [owner for owner in owners if owner[0] == "control" and not owner[1]]
    control = next(iter(plain or likely), others[-1] if len(owners) > 1 else None)
    treated = [owner for owner in owners if owner != control]
    sizes = [each for each in proposal.guesses if each.role == "n"]
    shared = {each.role for each in proposal.guesses if not each.words and not each.group} & {"n", "rho"}
    one_n = len({tuple(proposal.sample[each.column]) for each in sizes}) < 2
    if numbered and shared and one_n and "ai" not in means.values():
        # With one n or a correlation, metafor's m1i and m2i are one group at two times.
        for owner, time in ((treated[0], "post"), (control or treated[0], "pre")):
            own = [replace(each, time=time) for each in sets[owner] if each.role != "n"]
            _add_set(proposal, own + sizes[:1] * (time == "post"), "treatment", _DOUBTS["one group"])
        return
    proposal.understood = numbered and not any(each.group for each in proposal.guesses)
    examples = listed([quote(means[owner]) for owner in treated] or ["none"])
    doubt = proposal.convention(f"The columns like {examples} were read as the treated group's results.")
    sure = plain and len(treated) == 1 and treated[0][1][:1] not in (("1",), ("2",))
    for owner in owners:
        arm = " ".join(owner[1]) if len(treated) > 1 and owner != control else ""
        group: Group = "control" if owner == control else "treatment"
        _add_set(proposal, sets[owner], group, "" if sure else doubt, arm=arm)


def _add_outcome_sets(proposal: Proposal, sets: Sets, group: Group | None) -> None:
    """One group's columns. Where their headings have further words, each wording is taken for an outcome."""
    plain = headings.by_owner(proposal.guesses).get((group, ()), [])
    if (group, ()) not in sets and (sets or not group):
        plain = [each for each in plain if each.role in _TIMELESS]
        for (_, wording), own in sets.items():
            outcome = " ".join(wording) if len(sets) > 1 else ""
            timed = any(each.time or each.role == "events" for each in own)
            doubt = "outcomes" if outcome else "" if timed else "final values"
            _add_set(proposal, own, group, _DOUBTS.get(doubt, ""), outcome=outcome)
    _add_set(proposal, plain, group)


def _add_set(
    proposal: Proposal, guesses: Sequence[Guess], group: Group | None, doubt: str = "", **more: str
) -> None:
    """One arm's columns, of which the first with each meaning counts."""
    means = [each for each in guesses if each.role in RESULTS]
    times = {each.time for each in means}
    only = means[0] if len(times) == 1 and times != {"pre"} and means[0].time else None
    taken: dict[object, Guess] = {}
    for guess in guesses:
        time, note = guess.time, ""
        if not time and guess.role not in _TIMELESS and proposal.layout != "arm_time":
            time = (
                only.time if only else "change" if guess.role in ("t", "p") and "change" in times else "post"
            )
            note = NO_TIME if guess.role in MEANS else ""
        follow_up = guess.follow_up or (only.follow_up if only and guess.role != "n" else "")
        role = "mean" if guess.role in MEANS[:3] else guess.role
        first = taken.setdefault((role, "change" if time == "fall" else time, follow_up), guess)
        if guess.role == "rho" and not guess.group and not guess.words:
            if first is guess and not group:
                _add_correlation(proposal, guess)
        elif first is guess or guess.column == f"{first.column} (2)":
            proposal.found.append(
                guess.assignment(doubt, group=group, time=time, follow_up=follow_up, note=note, **more)
            )


def _add_correlation(proposal: Proposal, guess: Guess) -> None:
    """The first correlation that names no group serves both. A bare r is as often an effect or a reliability."""
    plain = re.search("(?i)rho|ri|pre|before", guess.column) or not filled(proposal.sample[guess.column])
    said = "" if plain else f"The column {guess.column} was read as the before-after correlation."
    bare = squash(headers.without_unit(guess.column)) == "r"
    if not any(each.role == "rho" and not each.group for each in proposal.found):
        proposal.found.append(guess.assignment(said) if bare else guess.assignment(note=said))


def _add_effect(proposal: Proposal, effects: Mapping[str, str], scale: str) -> None:
    """A reported effect. Beside means, it needs documented headings, or else a row that has no other result."""
    sample, means = proposal.sample, proposal.columns_for(*RESULTS)
    known = {role: name for role, name in effects.items() if headers.summary_name(name)}
    documented = not known.keys().isdisjoint(EFFECTS)
    proposal.understood |= documented and not means
    only_documented = proposal.understood and documented
    alone = given(sample, map(effects.get, EFFECTS)) & ~given(sample, means)
    needed = not means or (alone.any() and proposal.layout == "comparison" and not only_documented)
    for role, name in (effects if needed else known if proposal.understood else {}).items():
        errors = (effects[other] for other in effects if other not in (*EFFECTS, "effect_p"))
        if role == "effect_p" and not (given(sample, [name]) & ~given(sample, errors)).any():
            continue
        time = "fall" if role == "effect" and headings.is_reversed(name) else None
        guess = replace(headings.read_heading(name), role=role, time=time, group=None)
        proposal.found.append(guess.assignment(_DOUBTS["only an effect"] if means and needed else ""))
    if effects.keys() & set(EFFECTS) and (needed or proposal.sheet.standard) and not proposal.trusting:
        if "effect_scale" not in map(headers.summary_name, proposal.sample.columns):
            # RR may be a ratio of risks, rates or means, and a hazard ratio has no scale of its own.
            unclear = not scale or re.search(r"(?i)(rr|hr)\b|hazard", " ".join(effects.values()))
            usual = "risk_ratio" if "effect_ratio" in effects else "smd"
            proposal.add(None, "effect_scale", _DOUBTS["scale"] if unclear else "", value=scale or usual)
        if not (means or design_column(proposal)):
            proposal.add(None, "design", _DOUBTS["design"], value="rct")


def _checked(proposal: Proposal, each: Assignment) -> Assignment:
    """A result with any doubt about its heading. One that stands in for an SD is used only where that lacks."""
    name = each.column or ""
    if each.role in _STAND_INS and (proposal.trusting or not _is_needed(proposal, each)):
        return Assignment(column=name, role="covariate" if proposal.trusting else "ignored")
    if each.role == "events" and not (proposal.standard or _has_totals(proposal, name)):
        return each.replace(unconfirmed=f"{each.unconfirmed} {_DOUBTS['no totals']}".strip())
    doubt = _doubt_about(proposal, each, name)
    return (
        each.replace(unconfirmed=doubt) if doubt and each.unconfirmed in ("", *proposal.conventions) else each
    )


def _is_needed(proposal: Proposal, stand_in: Assignment) -> bool:
    """Whether some row has this column filled, and a mean of the same group and time with no spread."""
    own = [
        each for each in proposal.found if (each.group, each.outcome) == (stand_in.group, stand_in.outcome)
    ]
    timed = any(each.role in MEANS and each.time == stand_in.time for each in own)
    own = [each for each in own if each.time == (stand_in.time if timed else "post")]
    means, spreads = (
        given(proposal.sample, [e.column for e in own if e.role in roles]) for roles in (MEANS, SPREADS)
    )
    return bool((given(proposal.sample, [stand_in.column]) & means & ~spreads).any())


def _doubt_about(proposal: Proposal, each: Assignment, name: str) -> str:
    """Why a column of results could mean something else, if it could."""
    if each.role in (*MEANS, "effect") and headings.has_unread_words(name):
        return _DOUBTS["unread words"]
    if each.role == "effect_p":
        return _DOUBTS["effect's p"]
    if each.role in _STAND_INS:
        stated = _STAND_INS[each.role] == "interval" and re.search("9[059]", name)
        return "" if stated else _DOUBTS.get(_STAND_INS[each.role], "")
    if each.role in MEANS and each.time == "fall":
        return _DOUBTS["falls"]
    if each.role in MEANS and headings.read_heading(name).visit:
        return _DOUBTS["visits"]
    if each.role in ("sd", "mean_sd") and (remark := next(filter(NOT_SD.search, proposal.sheet.remarks), "")):
        return f"Outside its table, the sheet says {quote(remark)}. Check that these columns hold SDs."
    remark = remark_on_changes(proposal, proposal.sheet.remarks)
    if remark and each.role in MEANS and each.time != "pre":
        check = "Check whether these are final values, changes or falls."
        return f"Outside its table, the sheet says {quote(remark)}. {check}"
    units = {other: headings.unit_of(other) for other in proposal.columns_for("mean", "sd", "se")}
    return (
        _DOUBTS["units"] if units.get(name) and len({*units.values()} - {""}) > 1 and not each.outcome else ""
    )


def _has_totals(proposal: Proposal, events: str) -> bool:
    """Whether some column, or else the cells of this column of events, says what they are out of."""
    return bool(proposal.columns_for(*TOTALS, "non_events")) or any(
        map(FRACTION.search, filled(proposal.sample[events]))
    )


def remark_on_changes(proposal: Proposal, remarks: Iterable[str]) -> str:
    """The first remark that speaks of falls, or of changes where no heading does."""
    headed = any(each.time in ("change", "fall") for each in proposal.found)
    for remark in remarks:
        changes = any(headers.analyse(word).time == "change" for word in remark.split())
        if headers.FALL.search(remark) or (changes and not headed):
            return remark
    return ""


def _value_columns(proposal: Proposal) -> list[Guess]:
    """The columns that could hold people's own values."""
    found = []
    for name in proposal.spare:
        known, guess = headers.individual_name(name), headings.read_heading(name)
        if not (name in ("value", "pre", "post") or is_numeric(proposal.sample[name])):
            continue
        if known in ("value", "pre", "post"):
            found.append(Guess(name, "value", None if known == "value" else known))
        elif guess.time and not (known or guess.role or guess.group or guess.describes_people):
            found.append(replace(guess, role="value"))
    return found


def _add_values(proposal: Proposal) -> None:
    """People's own values, in one column or in one for each time."""
    guesses = _value_columns(proposal)
    long, wide = [each for each in guesses if not each.time], [each for each in guesses if each.time]
    long.sort(key=lambda each: headers.rank(each.column, "value"))
    guesses = long[:1] if long and (not wide or time_column(proposal)) else wide
    proposal.understood = bool(guesses) and all(headers.individual_name(each.column) for each in guesses)
    sets = headings.by_owner(guesses)
    if any(each.time == "post" for each in sets.get((None, ()), ())):
        sets = {(None, ()): sets[None, ()]}
    several = len(sets) > 1
    doubt = _DOUBTS["people"] + " Each set of them is an outcome of its own." * several
    doubt = "" if proposal.understood else doubt
    for (_, wording), own in sets.items():
        if {each.time for each in own} & {"post", None}:
            own = [each for each in own if each.time in ("pre", "post", None)]
        proposal.found += (each.assignment(doubt, outcome=" ".join(wording) * several) for each in own)
    unknown = (name for name in reversed(proposal.spare) if not headers.individual_name(name))
    numeric = (name for name in unknown if is_numeric(proposal.sample[name]))
    if not guesses and (name := next(numeric, None)):
        proposal.add(name, "value", "This column was taken to hold each person's value.")
