"""The problems, study by study, each with its remedies."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import streamlit as st

from metadid_core.studies.checks import check
from metadid_core.studies.problems import Problem
from metadid_core.studies.remedies import cell_of, remedies
from pages.shared import links, state
from pages.shared.data import changes, grid
from pages.shared.data.looks import heading
from pages.shared.text import plain

STUDIES_SHOWN = 10
CELLS_SHOWN = 4


def show(problems: Sequence[Problem]) -> None:
    by_study: dict[str | None, list[Problem]] = {}
    for problem in problems:
        by_study.setdefault(problem.study, []).append(problem)
    faulty = [name for name in by_study if name]
    with st.container(height=grid.HEIGHT, border=False, key="problems"):
        if len(faulty) > 1:
            st.button(
                f"Leave out these {len(faulty):,} studies",
                on_click=changes.leave_out,
                args=(faulty,),
            )
        for name in list(by_study)[:STUDIES_SHOWN]:
            with st.container(border=True, gap="xsmall"):
                _study(name, by_study[name])
        if len(by_study) > STUDIES_SHOWN:
            st.caption(f"{len(by_study) - STUDIES_SHOWN:,} more studies will be listed as these are mended.")


def _study(name: str | None, problems: Sequence[Problem]) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(f"**{plain(name or 'The table as a whole')}**", width="stretch")
        if name:
            st.button("Leave out", key=f"leave:{name}", on_click=changes.leave_out, args=([name],))
    for at, problem in enumerate(problems[:CELLS_SHOWN]):
        _problem(problem, f"{name}:{at}")
    if rest := problems[CELLS_SHOWN:]:
        st.caption(
            plain("Also: " + ", ".join(heading(problem.column or "the row") for problem in rest) + ".")
        )


def _problem(problem: Problem, key: str) -> None:
    data = state.analysis().data
    if problem.study and problem.row is None:
        problem = replace(problem, row=check(data).ids.index(problem.study))
    place = f"**{plain(heading(problem.column))}.** " if problem.column else ""
    st.markdown(f":small[{place}{plain(problem.cause)} {plain(problem.remedy)}]")
    with st.container(horizontal=True, gap="xsmall"):
        if problem.row is not None and problem.column:
            cell = (problem.row, problem.column)
            st.text_input(
                plain(f"{heading(problem.column)} of {problem.study}"),
                placeholder="Type it here",
                label_visibility="collapsed",
                width=140,
                **state.bind(
                    f"mend:{key}:{cell}",
                    cell_of(data, problem),
                    lambda text: changes.edit({cell: text}, "the last edit"),
                    gradual=True,
                ),
            )
        for at, remedy in enumerate(remedies(data, problem)):
            st.button(
                plain(remedy.label),
                key=f"remedy:{key}:{at}",
                on_click=changes.edit,
                args=(remedy.changes, "the remedy"),
            )
        for at, fix in enumerate(problem.fixes):
            st.button(
                plain(fix.label), key=f"fix:{key}:{at}", on_click=partial(links.update, **dict(fix.settings))
            )
