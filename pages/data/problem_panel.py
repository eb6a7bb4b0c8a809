"""The panel that lists the table's problems by study, with their remedies.

A fixed problem stays in the list, so that the next box does not move or lose what is being typed in it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice

import streamlit as st

from metadid_core.model import Analysis
from metadid_core.studies import Problem, check
from pages.data import actions, grid
from pages.data.formatting import heading
from pages.data.remedies import cell_of, remedies
from pages.shared import state
from pages.shared.text import plain

STUDIES_SHOWN = 10
CELLS_SHOWN = 4
# One row's problems, by their column or, if they have none, by their text.
_Card = dict[str, Problem]
MOST_SHOWN = 40


@dataclass
class _Listed:
    """The problems shown so far, by row (None for the whole table). It is reset if rows are added or removed."""

    table: tuple[str, int]
    cards: dict[int | None, _Card] = field(default_factory=dict)
    unticked: set[int] = field(default_factory=set)  # the rows that were faulty while unticked


def of_the_unticked(analysis: Analysis) -> list[Problem]:
    """Return the problems of the excluded rows, except those for which the user has given a reason."""
    checked, explained = check(analysis.data), dict(state.work().reasons)
    unticked = set(analysis.settings.exclude).difference(explained)
    problems = checked.problems_without(set(checked.ids) - unticked)
    return [problem for problem in problems if problem.study in unticked]


def awaits_a_tick() -> bool:
    """Return whether a listed row has been fixed but is still excluded."""
    work = state.work()
    checked, rows = check(work.analysis.data), _listed().unticked
    fixed = {checked.ids[row] for row in rows} & {study.id for study in checked.studies}
    return bool(fixed.intersection(work.settings.exclude).difference(dict(work.reasons)))


def show(problems: Sequence[Problem], unticked: Sequence[Problem]) -> None:
    """Show one card for each row that has problems, whether it is included or `unticked` (left out)."""
    ids, listed = check(state.analysis().data).ids, _listed()
    open_ = _cards([*problems, *unticked], ids)
    listed.unticked |= {p.row for p in unticked if p.row is not None and p.column != "study_id"}
    for row, card in islice(open_.items(), STUDIES_SHOWN):
        listed.cards.setdefault(row, {}).update(islice(card.items(), CELLS_SHOWN))
    with st.container(height=grid.HEIGHT, border=False, key="problems"):
        if count := len({problem.study for problem in unticked}):
            rows = "1 unticked row has" if count == 1 else f"{count:,} unticked rows have"
            st.caption(
                f"{rows} problems. Fix them here, or give a reason for leaving them out below the table."
            )
        for row, shown in listed.cards.items():
            with st.container(border=True, gap="xsmall"):
                _study(None if row is None else ids[row], shown, open_.get(row, {}))
        if more := len(open_.keys() - listed.cards.keys()):
            st.caption(f"{more:,} more studies will be listed as you fix these.")
    if len(faulty := actions.dispensable(problems)) > 1:
        st.button(f"Leave out these {len(faulty):,} studies", on_click=actions.leave_out, args=(faulty,))


def done() -> None:
    """Forget the listed problems."""
    state.delete("listed problems")


def _listed() -> _Listed:
    """Return the session's record of the problems shown for this table."""
    workspace = state.workspace()
    table = (workspace.history.now.opening + workspace.place, len(state.analysis().data.table.rows))
    listed: _Listed | None = state.get("listed problems")
    if not listed or listed.table != table:
        state.set("listed problems", listed := _Listed(table))
    return listed


def _cards(problems: Sequence[Problem], ids: Sequence[str]) -> dict[int | None, _Card]:
    """Group problems by row number."""
    rows, cards = {name: row for row, name in enumerate(ids)}, dict[int | None, _Card]()
    for problem in problems:
        row = rows.get(problem.study or "")
        about = problem.column if row is not None and problem.column else str(problem)
        cards.setdefault(row, {}).setdefault(about, replace(problem, row=row))
    return cards


def _study(name: str | None, shown: _Card, open_: _Card) -> None:
    """Show one row's card. `shown` has its listed problems, and `open_` those that are not yet fixed."""
    left_out = name in state.analysis().settings.exclude
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(f"**{plain(name or 'The table as a whole')}**", width="stretch")
        if name and left_out and not open_:
            st.button("Use it", key=f"use:{name}", type="primary", on_click=actions.include, args=(name,))
        elif name:
            label, idle = "Left out" if left_out else "Leave out", left_out or not open_
            st.button(label, key=f"leave:{name}", disabled=idle, on_click=actions.leave_out, args=([name],))
    for at, (about, problem) in enumerate(shown.items()):
        _problem(open_.get(about, problem), f"{problem.row}:{at}", settled=about not in open_)
    if rest := [heading(each.column or "the row") for about, each in open_.items() if about not in shown]:
        st.caption(plain(f"There are also problems with: {', '.join(rest)}."))


def _problem(problem: Problem, key: str, *, settled: bool) -> None:
    """Show a problem, with a box for its cell and a button for each remedy."""
    data = state.analysis().data
    place = f"**{plain(heading(problem.column))}.** " if problem.column else ""
    text = f"{place}{plain(problem.cause)} {plain(problem.remedy)}"
    st.markdown(f":small[:gray[~~{text}~~]]" if settled else f":small[{text}]")
    with st.container(horizontal=True, gap="xsmall", vertical_alignment="center"):
        if problem.row is not None and problem.column:
            cell = (problem.row, problem.column)
            label, text = plain(f"{heading(problem.column)} of {problem.study}"), cell_of(data, problem)
            box = state.bind(f"mend:{cell}", text, lambda new: actions.edit({cell: new}), gradual=True)
            st.text_input(label, placeholder="Type it here", label_visibility="collapsed", width=140, **box)
        if settled:
            st.markdown(":green[:material/check: Fixed]")
            return
        settings = state.analysis().settings
        offers = remedies(data, problem, settings.exclude, of_ratios=settings.analysis_scale.display.log_axis)
        for at, remedy in enumerate(offers):
            edit = partial(actions.edit, remedy.changes, f"“{remedy.label}”")
            st.button(plain(remedy.label), key=f"remedy:{key}:{at}", on_click=edit)
        for at, fix in enumerate(problem.fixes):
            st.button(plain(fix.label), key=f"fix:{key}:{at}", on_click=partial(actions.fix, fix))


def ask_for_reasons() -> None:
    """Ask why each excluded row was left out."""
    work = state.work()
    if not (names := work.settings.exclude):
        return
    given = dict(work.reasons)
    # The title has no count, since a new title would close it after each reason.
    with st.expander("Reasons for leaving out", icon=":material/edit_note:"):
        st.caption("The report lists each unticked study with its reason.")
        if len(names) > 1:
            lacking = [name for name in names if name not in given]
            box = state.bind("reason for the rest", "", partial(_give, lacking))
            st.text_input("Reason for all studies that have none yet", disabled=not lacking, **box)
        for name in names if len(names) <= MOST_SHOWN else [st.selectbox("Study", names)]:
            box = state.bind(f"reason:{name}", given.get(name, ""), partial(_give, [name]))
            st.text_input(plain(name), **box)


def _give(names: Sequence[str], reason: str) -> None:
    """Record the reason for leaving out these rows."""
    state.change(state.work().with_reason(names, reason), "giving a reason for leaving out")
