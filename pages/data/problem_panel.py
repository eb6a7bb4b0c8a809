"""The problems, study by study, each with its remedies.

One that is mended keeps its place, with a tick, so that the next box does not move or lose what is typed in it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice

import streamlit as st

from metadid_core.model.analysis import Analysis
from metadid_core.studies.checks import check
from metadid_core.studies.problems import Problem
from pages.data import actions, grid
from pages.data.formatting import heading
from pages.data.remedies import cell_of, remedies
from pages.shared import state
from pages.shared.text import plain

STUDIES_SHOWN = 10
CELLS_SHOWN = 4
# A row's problems by what they are about: a column, or else their cause.
_Card = dict[str, Problem]
MOST_SHOWN = 40


@dataclass
class _Listed:
    """What has been shown, by row (None for the table as a whole), while the rows stay where they are."""

    table: tuple[str, int]
    cards: dict[int | None, _Card] = field(default_factory=dict)
    mending: set[int] = field(default_factory=set)  # the rows that were faulty while unticked


def of_the_unticked(analysis: Analysis) -> list[Problem]:
    """What is wrong with the rows left out, which an import unticks unasked. Giving a reason puts one to rest."""
    checked, explained = check(analysis.data), dict(state.work().reasons)
    unticked = set(analysis.settings.exclude).difference(explained)
    problems = checked.problems_without(set(checked.ids) - unticked)
    return [problem for problem in problems if problem.study in unticked]


def awaits_a_tick() -> bool:
    """Whether a listed row has been mended, and is still left out."""
    work = state.work()
    checked, rows = check(work.analysis.data), _listed().mending
    mended = {checked.ids[row] for row in rows} & {study.id for study in checked.studies}
    return bool(mended.intersection(work.settings.exclude).difference(dict(work.reasons)))


def show(problems: Sequence[Problem], unticked: Sequence[Problem]) -> None:
    ids, listed = check(state.analysis().data).ids, _listed()
    open_ = _cards([*problems, *unticked], ids)
    listed.mending |= {p.row for p in unticked if p.row is not None and p.column != "study_id"}
    for row, card in islice(open_.items(), STUDIES_SHOWN):
        listed.cards.setdefault(row, {}).update(islice(card.items(), CELLS_SHOWN))
    with st.container(height=grid.HEIGHT, border=False, key="problems"):
        if count := len({problem.study for problem in unticked}):
            st.caption(
                f"{'1 unticked row has' if count == 1 else f'{count:,} unticked rows have'} problems. "
                "Mend them here, or give a reason for leaving out below the table."
            )
        for row, shown in listed.cards.items():
            with st.container(border=True, gap="xsmall"):
                _study(None if row is None else ids[row], shown, open_.get(row, {}))
        if more := len(open_.keys() - listed.cards.keys()):
            st.caption(f"{more:,} more studies will be listed as these are mended.")
    if len(faulty := actions.dispensable(problems)) > 1:
        st.button(f"Leave out these {len(faulty):,} studies", on_click=actions.leave_out, args=(faulty,))


def done() -> None:
    state.delete("listed problems")


def _listed() -> _Listed:
    table = (
        state.workspace().history.now.opening + state.workspace().place,
        len(state.analysis().data.table.rows),
    )
    listed: _Listed | None = state.get("listed problems")
    if not listed or listed.table != table:
        state.set("listed problems", listed := _Listed(table))
    return listed


def _cards(problems: Sequence[Problem], ids: Sequence[str]) -> dict[int | None, _Card]:
    rows, cards = {name: row for row, name in enumerate(ids)}, dict[int | None, _Card]()
    for problem in problems:
        row = rows.get(problem.study or "")
        about = problem.column if row is not None and problem.column else str(problem)
        cards.setdefault(row, {}).setdefault(about, replace(problem, row=row))
    return cards


def _study(name: str | None, shown: _Card, open_: _Card) -> None:
    left_out = name in state.analysis().settings.exclude
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(f"**{plain(name or 'The table as a whole')}**", width="stretch")
        if name and left_out and not open_:
            st.button("Use it", key=f"use:{name}", type="primary", on_click=actions.include, args=(name,))
        elif name:
            st.button(
                "Left out" if left_out else "Leave out",
                key=f"leave:{name}",
                disabled=left_out or not open_,
                on_click=actions.leave_out,
                args=([name],),
            )
    for at, (about, problem) in enumerate(shown.items()):
        _problem(open_.get(about, problem), f"{problem.row}:{at}", settled=about not in open_)
    if rest := [problem for about, problem in open_.items() if about not in shown]:
        st.caption(
            plain("Also: " + ", ".join(heading(problem.column or "the row") for problem in rest) + ".")
        )


def _problem(problem: Problem, key: str, *, settled: bool) -> None:
    data = state.analysis().data
    place = f"**{plain(heading(problem.column))}.** " if problem.column else ""
    text = f"{place}{plain(problem.cause)} {plain(problem.remedy)}"
    st.markdown(f":small[:gray[~~{text}~~]]" if settled else f":small[{text}]")
    with st.container(horizontal=True, gap="xsmall", vertical_alignment="center"):
        if problem.row is not None and problem.column:
            cell = (problem.row, problem.column)
            st.text_input(
                plain(f"{heading(problem.column)} of {problem.study}"),
                placeholder="Type it here",
                label_visibility="collapsed",
                width=140,
                **state.bind(
                    f"mend:{cell}",
                    cell_of(data, problem),
                    lambda text: actions.edit({cell: text}),
                    gradual=True,
                ),
            )
        if settled:
            st.markdown(":green[:material/check: Settled]")
            return
        for at, remedy in enumerate(remedies(data, problem, state.analysis().settings.exclude)):
            edit = partial(actions.edit, remedy.changes, f"“{remedy.label}”")
            st.button(plain(remedy.label), key=f"remedy:{key}:{at}", on_click=edit)
        for at, fix in enumerate(problem.fixes):
            st.button(plain(fix.label), key=f"fix:{key}:{at}", on_click=partial(actions.fix, fix))


def ask_for_reasons() -> None:
    work = state.work()
    if not (names := work.settings.exclude):
        return
    given = dict(work.reasons)
    # The title has no count, since a new title would close it after each reason.
    with st.expander("Reasons for leaving out", icon=":material/edit_note:"):
        st.caption("The report lists each unticked study with its reason.")
        if len(names) > 1:
            lacking = [name for name in names if name not in given]
            st.text_input(
                "One reason for all that have none",
                disabled=not lacking,
                **state.bind("reason for the rest", "", partial(_give, lacking)),
            )
        shown = names
        if len(names) > MOST_SHOWN:
            shown = (st.selectbox("Study", names),)
        for name in shown:
            st.text_input(
                plain(name), **state.bind(f"reason:{name}", given.get(name, ""), partial(_give, [name]))
            )


def _give(names: Sequence[str], reason: str) -> None:
    state.change(state.work().with_reason(names, reason), "giving a reason for leaving out")
