"""Pieces of layout that several screens use."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from metadid_core.examples import example_of
from metadid_core.model.analysis import Analysis
from metadid_core.model.settings import ASSUMPTIONS
from metadid_core.results.estimate import Estimate
from metadid_core.results.fit import Fit
from metadid_core.results.wording import Units
from metadid_core.studies.checks import check
from metadid_core.studies.problems import Problem
from metadid_core.studies.simulate import is_simulated
from pages.shared import links, state
from pages.shared.data.looks import heading
from pages.shared.text import plain

PROBLEMS_SHOWN = 8
# A remedy names its setting in brackets for someone who writes code. On screen a button does that job.
_SETTING_ASIDE = re.compile(rf" \((?:{'|'.join(ASSUMPTIONS)})\b[^)]*\)")


def data_name(analysis: Analysis) -> str:
    if example := example_of(analysis.data):
        return f"{'Simulated example' if example.simulated else 'Example'}: {example.title}"
    simulated = [is_simulated(name) for name in check(analysis.data).ids]
    if any(simulated):
        return "Simulated sample" if all(simulated) else "Your data, with simulated studies"
    return "Your data"


def headline(fit: Fit) -> None:
    """The result in a sentence, and anything that limits how far it can be trusted."""
    st.subheader(plain(fit.sentence), anchor=False)
    for caveat in fit.caveats:
        st.warning(plain(caveat), icon=":material/warning:")


def no_result(problems: Sequence[Problem]) -> None:
    """Why there is no result, with the remedies that one click can give."""
    count = "one problem is" if len(problems) == 1 else f"{len(problems):,} problems are"
    with st.container(border=True):
        st.markdown(f"**There is no result until {count} mended.**")
        for problem in problems[:PROBLEMS_SHOWN]:
            st.markdown(f":material/error: {plain(_for_screen(problem))}")
        if len(problems) > PROBLEMS_SHOWN:
            st.caption(f"And {len(problems) - PROBLEMS_SHOWN:,} more, listed on the Data screen.")
        with st.container(horizontal=True, vertical_alignment="center"):
            for i, fix in enumerate(dict.fromkeys(fix for problem in problems for fix in problem.fixes)):
                st.button(
                    plain(fix.label), key=f"fix:{i}", on_click=partial(links.update, **dict(fix.settings))
                )
            if faulty := list(dict.fromkeys(problem.study for problem in problems if problem.study)):
                exclude = [*state.analysis().settings.exclude, *faulty]
                these = "this study" if len(faulty) == 1 else f"these {len(faulty):,} studies"
                st.button(
                    f"Leave out {these}", key="fix:exclude", on_click=partial(state.update, exclude=exclude)
                )
            st.page_link("pages/data.py", label="Open the table", icon=":material/table:")


def _for_screen(problem: Problem) -> str:
    remedy = _SETTING_ASIDE.sub("", problem.remedy) if problem.fixes else problem.remedy
    return str(replace(problem, column=problem.column and heading(problem.column), remedy=remedy))


def margin_and_body(key: str) -> Sequence[DeltaGenerator]:
    """A narrow column that always has room for a card or a control, and a wide one for a chart."""
    return st.container(key=f"margin_{key}").columns([1, 3], gap="large")


def card(title: str, value: str, detail: str, explanation: str | None = None) -> None:
    """One headline number. Put several in a horizontal container, and they wrap on a narrow window."""
    st.metric(
        plain(title),
        plain(value),
        plain(detail),
        delta_color="off",
        delta_arrow="off",
        help=explanation,
        border=True,
    )


def estimate_card(title: str, estimate: Estimate, units: Units, explanation: str | None = None) -> None:
    card(title, units.center(estimate), f"{units.level_name} {units.range(estimate)}", explanation)


def lazy_tabs(key: str, contents: Mapping[str, Callable[[], object]]) -> None:
    """Tabs of which only the open one is computed. The choice outlasts a visit to another screen."""
    titles, chosen = list(contents), f"open_tab:{key}"
    current = state.peek(chosen) if state.peek(chosen) in titles else titles[0]
    tabs = st.tabs(titles, **state.bind(f"tabs:{key}", current, partial(state.remember, chosen)))
    for tab, show in zip(tabs, contents.values(), strict=True):
        if tab.open:
            with tab:
                show()


def verdict(passed: bool, sentence: str) -> None:
    if passed:
        st.success(plain(sentence), icon=":material/check_circle:")
    else:
        st.warning(plain(sentence), icon=":material/warning:")
