"""The controls for each column's role, and for what its values mean."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import streamlit as st

from metadid_core.importing.mapping import GROUPS, LEAVE_OUT, ROLES, TIMES, Assignment
from metadid_core.importing.propose import guess_values
from metadid_core.studies import tables
from pages.data.importer import session
from pages.data.importer.draft import UNUSED, Draft
from pages.shared import state
from pages.shared.text import plain

#: A page of columns has this many, and a table of more values than this is filled in by meaning.
_PER_PAGE, _FEW_VALUES = 20, 12
_CONSTANTS = (
    *("study", "outcome", "group", "follow_up", "n", "unit", "spread_type", "value_kind"),
    *("direction", "randomised", "same_people", "design", "effect_scale"),
)


def unconfirmed(draft: Draft) -> None:
    """Each doubtful guess with its reason, and the controls that correct it."""
    for number, reason in enumerate(draft.mapping.unconfirmed):
        places = [at for at, each in enumerate(draft.mapping.columns) if each.unconfirmed == reason]
        with st.container(border=True, key=f"unconfirmed_{number}"):
            st.markdown(f":orange[:material/help:] **{plain(reason)}**")
            _lines(draft, places, f"doubt:{reason}")
            with st.container(horizontal=True):
                st.button(
                    "Confirm",
                    key=f"import:confirm:{reason}",
                    icon=":material/check:",
                    on_click=session.change,
                    args=(partial(_confirmed, reason=reason),),
                )
                _swaps([draft.mapping.columns[at] for at in places], reason)


def _confirmed(draft: Draft, reason: str) -> Draft:
    return draft.changed(columns=draft.mapping.confirmed(reason).columns)


def confirmed(draft: Draft) -> None:
    """All the other columns. Those without a role that could still matter are shown together."""
    sections: dict[str, list[int]] = {"used": [], "notable": [], "rest": []}
    for at, each in enumerate(draft.mapping.columns):
        if not each.unconfirmed:
            spare = each.column is not None and each.column in draft.spare
            sections[
                "used" if not spare else "notable" if draft.file.is_notable(each.column or "") else "rest"
            ].append(at)
    if sections["notable"]:
        st.markdown("##### Other columns that could matter", anchors=False)
        st.caption(
            "These have two or three values, or look like results. If one says which way is better, which rows "
            "to analyse, or whether a spread is an SD or a standard error, give it that role."
        )
        _lines(draft, sections["notable"], "notable")
    st.markdown("##### Columns in use", anchors=False)
    _lines(draft, sections["used"], "used")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.selectbox(
            "Say something that holds for every row",
            _CONSTANTS,
            index=None,
            format_func=lambda role: ROLES[role].label,
            placeholder="Choose what the sheet does not say",
            width=320,
            **session.bind(
                "constant", None, lambda draft, role: draft.with_constant(role) if role else draft
            ),
        )
        _swaps([each for each in draft.mapping.columns if not each.unconfirmed], "used")
    if sections["rest"]:
        st.markdown("##### Remaining columns", anchors=False)
        _lines(draft, sections["rest"], "rest")


def _swaps(assignments: Sequence[Assignment], key: str) -> None:
    for label, field, pair in (
        ("Swap treated and control", "group", ("treatment", "control")),
        ("Swap before and after", "time", ("pre", "post")),
    ):
        if set(pair) <= {getattr(each, field) for each in assignments}:
            swap = partial(Draft.swapped, field=field, one=pair[0], other=pair[1])
            st.button(
                label,
                key=f"import:{label}:{key}",
                icon=":material/swap_horiz:",
                type="tertiary",
                on_click=session.change,
                args=(swap,),
            )


def _lines(draft: Draft, places: Sequence[int], key: str) -> None:
    """Only one page of them is drawn, which keeps a sheet of hundreds of columns quick."""
    start = 0
    if len(places) > _PER_PAGE + 5:
        starts = range(0, len(places), _PER_PAGE)
        names = [draft.mapping.columns[at].column or "" for at in places]
        chosen = state.drafts().get(f"import:page:{key}")
        start = st.selectbox(
            f"{len(places):,} columns, {_PER_PAGE} at a time",
            starts,
            format_func=lambda at: f"{names[at][:30]} … {names[at : at + _PER_PAGE][-1][:30]}",
            **state.bind(
                f"import:page:{key}",
                chosen if chosen in starts else 0,
                partial(state.drafts().__setitem__, f"import:page:{key}"),
            ),
        )
        places = places[start : start + _PER_PAGE]
    for at in places:
        _line(draft, at)


def _line(draft: Draft, at: int) -> None:
    each = draft.mapping.columns[at]
    repeat = sum(other.column == each.column for other in draft.mapping.columns[:at])
    name = each.column or ROLES[each.role].label
    key, label = (
        f"{each.column}:{repeat}",
        plain(name) + (f" ({repeat + 1})" if repeat and each.column else ""),
    )

    def field(attribute: str, *, gradual: bool = False) -> dict[str, Any]:
        value = getattr(each, attribute)
        shown = "" if value is None else value
        return session.bind(
            f"{attribute}:{key}",
            shown,
            lambda draft, new: draft.with_assignment(
                at, **{attribute: (new or None) if attribute in ("group", "time") else new}
            ),
            gradual=gradual,
        )

    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", key=f"mapped_{at}"):
        if each.column is None:
            st.markdown(f"**{label}**  \n:small[:gray[The same for every row]]")
            if meanings := ROLES[each.role].meanings:
                st.selectbox(
                    label,
                    meanings,
                    format_func=meanings.__getitem__,
                    label_visibility="collapsed",
                    **field("value"),
                )
            elif each.role not in UNUSED:
                st.text_input(label, label_visibility="collapsed", **field("value", gradual=True))
            _icon_button("Remove this", ":material/close:", key, partial(Draft.without, at=at))
            return
        first = " · ".join(cell[:18] or "blank" for cell in draft.file.distinct[each.column][:3])
        st.markdown(f"**{plain(name)}**  \n:small[:gray[{plain(first)}]]")
        person = draft.mapping.layout == "person"
        roles = [
            role
            for role, about in ROLES.items()
            if role == each.role
            or ((role in ("value", "person")) == person or (about.kind == "label" and role != "person"))
        ]
        st.selectbox(
            f"Role of {label}",
            roles,
            format_func=lambda role: ROLES[role].label,
            label_visibility="collapsed",
            **session.bind(f"role:{key}", each.role, lambda draft, role: draft.with_role(at, role)),
        )
        if ROLES[each.role].kind == "statistic":
            by_row = any(other.column for other in draft.mapping.having("group"))
            groups = {"": "Its row's group" if by_row else "Any group", **GROUPS}
            timed = (
                "Its row's time"
                if draft.mapping.having("time")
                else "Any time"
                if each.role in ("n", "rho", "clusters")
                else "After (not stated)"
            )
            times = {"": timed, **TIMES}
            if not by_row or each.group:
                st.selectbox(
                    f"Group of {label}",
                    groups,
                    format_func=groups.__getitem__,
                    label_visibility="collapsed",
                    **field("group"),
                )
            st.selectbox(
                f"Time of {label}",
                times,
                format_func=times.__getitem__,
                label_visibility="collapsed",
                **field("time"),
            )
        expanded = state.drafts().get("import:expanded") == key
        st.button(
            f"More about {label}",
            key=f"icon_only:more:{key}",
            help=f"More about {label}",
            icon=":material/expand_less:" if expanded else ":material/more_horiz:",
            type="tertiary",
            on_click=state.drafts().__setitem__,
            args=("import:expanded", "" if expanded else key),
        )
    if each.values is not None:
        _values(each, at, key)
    if expanded or each.arm or each.outcome or each.follow_up or each.percent or each.role == "follow_up":
        with st.container(horizontal=True, vertical_alignment="bottom", key=f"details_{at}"):
            if ROLES[each.role].kind != "label":
                for attribute, title in (("arm", "Arm"), ("outcome", "Outcome"), ("follow_up", "Follow-up")):
                    if expanded or getattr(each, attribute):
                        st.text_input(title, width=150, **field(attribute, gradual=True))
                if expanded or each.percent:
                    st.checkbox("In %", **field("percent"))
                if expanded:
                    st.selectbox(
                        "Level of an interval",
                        (90, 95, 99),
                        format_func="{}%".format,
                        width=130,
                        **field("level"),
                    )
            elif each.role == "follow_up":
                st.selectbox(
                    "Its numbers count",
                    ("hours", "days", "weeks", "months", "years"),
                    width=150,
                    **field("time_unit"),
                )
            if expanded:
                _more(draft, at, key, field("fill_down"), removable=repeat > 0)


def _more(draft: Draft, at: int, key: str, fill_down: dict[str, Any], *, removable: bool) -> None:
    each = draft.mapping.columns[at]
    st.checkbox("A blank cell continues the one above", **fill_down)
    if each.values is None and each.column and (ROLES[each.role].meanings or each.role == "follow_up"):
        cells = draft.cells[each.column]
        values = (
            guess_values(each.role, cells)
            if each.role != "follow_up"
            else {cell: cell for cell in cells.unique()}
        )
        edit = partial(Draft.with_assignment, at=at, values=values)
        st.button(
            "Say what each value means", key=f"import:values:{key}", on_click=session.change, args=(edit,)
        )
    label, edit_ = (
        ("Remove this role", Draft.without) if removable else ("Give it a second role", Draft.with_another)
    )
    st.button(label, key=f"import:another:{key}", on_click=session.change, args=(partial(edit_, at=at),))


def _icon_button(label: str, icon: str, key: str, edit: partial[Draft]) -> None:
    st.button(
        label,
        key=f"icon_only:{label}:{key}",
        help=label,
        icon=icon,
        type="tertiary",
        on_click=session.change,
        args=(edit,),
    )


def _values(each: Assignment, at: int, key: str) -> None:
    values = each.values or {}
    meanings = {**ROLES[each.role].meanings, LEAVE_OUT: "Leave these rows out"}
    # A time or a follow-up can also be typed, as a length.
    typed = each.role in ("time", "follow_up")
    if each.role == "follow_up":
        meanings = {"": "Not stated"} | meanings
    meanings |= {meaning: meaning for meaning in values.values() if meaning not in meanings}

    def wording(meaning: str) -> str:
        return (
            f"After: {meaning}"
            if each.role == "time" and tables.weeks(meaning)
            else meanings.get(meaning, meaning)
        )

    with st.container(horizontal=True, gap="xsmall", key=f"values_{at}"):
        if len(values) <= (_FEW_VALUES * 4 if typed else _FEW_VALUES):
            for cell, meaning in values.items():
                st.selectbox(
                    plain(cell[:60]) if cell else "A blank cell",
                    meanings,
                    format_func=wording,
                    accept_new_options=typed,
                    width=205,
                    **session.bind(f"value:{key}:{cell}", meaning, partial(_with_meaning, at=at, cell=cell)),
                )
            if typed:
                st.caption("To give a length of follow-up, type it into the box, as in 12 weeks.")
            return
        for meaning in meanings:
            st.multiselect(
                plain(wording(meaning)),
                list(values),
                format_func=lambda cell: cell or "(blank)",
                placeholder="Choose values to move here",
                **session.bind(
                    f"values:{key}:{meaning}",
                    [cell for cell in values if values[cell] == meaning],
                    partial(
                        _with_cells,
                        at=at,
                        meaning=meaning,
                        otherwise=next(m for m in meanings if m != meaning),
                    ),
                ),
            )


def _with_meaning(draft: Draft, meaning: str, at: int, cell: str) -> Draft:
    return draft.with_meanings(at, {cell: meaning})


def _with_cells(draft: Draft, cells: Sequence[str], at: int, meaning: str, otherwise: str) -> Draft:
    """A value that is taken away from one meaning goes to the first of the others."""
    had = (cell for cell, own in (draft.mapping.columns[at].values or {}).items() if own == meaning)
    return draft.with_meanings(at, dict.fromkeys(had, otherwise) | dict.fromkeys(cells, meaning))
