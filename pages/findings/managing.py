"""Naming, adding, removing and pooling outcomes, and copying one's settings to others."""

from functools import partial

import streamlit as st

from metadid_core.review import pool_outcomes, with_copied_settings
from metadid_core.studies import DataError, by_study, count_of
from pages.data import formatting
from pages.shared import state
from pages.shared.text import plain


def outcomes() -> None:
    """Show the tab for renaming, removing, adding and pooling outcomes."""
    left, right = st.columns([3, 2], gap="large")
    with left, st.container(gap="xsmall"):
        for place in range(len(state.review().outcomes)):
            _outcome(place)
    with right:
        try:
            _adding()
            if state.review().several:
                _pooling()
        except DataError as error:
            formatting.refusal(error.problems)


def copying() -> None:
    """Show the tab for copying the current outcome's settings to other outcomes."""
    review = state.review()
    st.markdown(f"#### Copy the settings of “{plain(review.work.settings.outcome)}”", anchors=False)
    others = [name for place, name in enumerate(review.names) if place != review.current]
    places = _choose_outcomes("To these outcomes", "copy", others, others)
    ticks = st.checkbox("Also leave out the same studies", **state.drafted("copy:ticks", False))
    copied = with_copied_settings(review, places, ticks=ticks)
    with st.container(horizontal=True, vertical_alignment="center"):
        copy = partial(state.revise, copied, "copying the settings")
        st.button("Copy the settings", type="primary", disabled=copied == review, on_click=copy)
        if places and copied == review:
            st.markdown(
                ":green[:material/check:] These outcomes already have every setting that can be copied."
            )
    st.markdown(
        "- **Copied:** the assumptions, a preset of priors, the interval, how it is computed, and the covariates that "
        "the other outcome has too.\n"
        "- **Copied only between percentages, or between standardised effects:** the smallest effect that matters "
        "and, if the same way is better, your own priors and an extra trend.\n"
        "- **Never copied:** the effect measure, which way is better, the conclusion and the scenarios."
    )


def _outcome(place: int) -> None:
    """Show one outcome's name, unit and Remove button."""
    review = state.review()
    work = review.outcomes[place]
    with st.container(horizontal=True, vertical_alignment="center", key=f"naming_{place}"):
        for name, width in (("outcome", 320), ("unit", 120)):
            title, rename = name.capitalize(), partial(_rename, place, name)
            bound = state.bind(f"{name} of:{work.origin}", getattr(work.settings, name), rename, gradual=True)
            label = f"{title} {place + 1}"
            st.text_input(label, label_visibility="collapsed", placeholder=title, width=width, **bound)
        st.caption(count_of(len(by_study(work.analysis.studies))), width=80)
        st.button(
            "Remove",
            key=f"remove:{work.origin}",
            type="tertiary",
            icon=":material/delete:",
            disabled=not review.several,
            on_click=partial(_remove, work.origin),
        )


def _rename(place: int, name: str, text: str) -> None:
    """Set an outcome's name or unit."""
    review = state.review()
    reworded = review.with_work(review.outcomes[place].with_settings(**{name: text}), place)
    state.revise(reworded, f"naming the {name}")


def _remove(origin: str) -> None:
    """Remove an outcome by its identity, since a second click would find the next outcome at its index."""
    review = state.review()
    for place, work in enumerate(review.outcomes):
        if work.origin == origin:
            state.revise(review.without([place]), f"taking out the outcome “{work.settings.outcome}”")


def _adding() -> None:
    with st.form("new outcome", clear_on_submit=True):
        st.markdown("**Add an outcome**")
        name = st.text_input("Name of the new outcome", placeholder="such as sleep")
        st.caption("It starts with an empty table. If a file lists several outcomes, importing it adds them.")
        if st.form_submit_button("Add it"):
            state.revise(state.review().with_outcome(name), "adding an outcome")
            st.switch_page("pages/data/screen.py")


def _pooling() -> None:
    review = state.review()
    with st.container(border=True):
        st.markdown("**Pool instruments of one outcome**")
        places = _choose_outcomes("These measure the same thing", "pool", review.names, [])
        name = st.text_input("What they measure", placeholder="such as depression", key="pool:name")
        st.caption(
            "Each row keeps the name of its instrument. A study that used several instruments counts once."
        )
        if st.button("Pool them", disabled=len(places) < 2):
            pooled = pool_outcomes(review, places, name.strip() or review.names[places[0]])
            state.revise(pooled, "pooling outcomes")
            state.discard_drafts("pool")
            st.rerun()


def _choose_outcomes(label: str, key: str, names: list[str], default: list[str]) -> list[int]:
    """Show a choice of several outcomes, and return the indices of those chosen."""
    key = f"{key}:{state.workspace().place}"
    if key in state.drafts():
        state.drafts()[key] = [name for name in state.drafts()[key] if name in names]
    chosen = st.multiselect(label, names, **state.drafted(key, default))
    return [place for place, name in enumerate(state.review().names) if name in chosen]
