"""The controls for each column's role, and for what its values mean."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import streamlit as st

from metadid_core.importing import GROUPS, LEAVE_OUT, ROLES, TIMES, UNKNOWN, Assignment, guess_values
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
_SWAPS = {
    "Swap treated and control": ("group", "treatment", "control"),
    "Swap before and after": ("time", "pre", "post"),
}


def unconfirmed(draft: Draft) -> None:
    """Each doubtful guess with its reason, and the controls that correct it."""
    for number, reason in enumerate(draft.mapping.unconfirmed):
        places = [at for at, each in enumerate(draft.mapping.columns) if each.unconfirmed == reason]
        with st.container(border=True, key=f"unconfirmed_{number}"):
            st.markdown(f":orange[:material/help:] **{plain(reason)}**")
            _lines(draft, places, f"doubt:{reason}")
            with st.container(horizontal=True):
                confirm = partial(Draft.confirmed, reason=reason)
                session.button("Confirm", f"confirm:{reason}", confirm, icon=":material/check:")
                _swaps([draft.mapping.columns[at] for at in places], reason)


def confirmed(draft: Draft) -> None:
    """All the other columns. Those without a role that could still matter are shown together."""
    settled = {at: each.column for at, each in enumerate(draft.mapping.columns) if not each.unconfirmed}
    spare = {at: draft.file.is_notable(name) for at, name in settled.items() if name and name in draft.spare}
    if notable := [at for at in spare if spare[at]]:
        st.markdown("##### Other columns that could matter", anchors=False)
        st.caption(
            "These have two or three values, or look like results. If one says which way is better, which rows "
            "to analyse, or whether a spread is an SD or a standard error, give it that role."
        )
        _lines(draft, notable, "notable")
    st.markdown("##### Columns in use", anchors=False)
    _lines(draft, [at for at in settled if at not in spare], "used")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        session.menu(
            "Add a detail that is the same in every row",
            {role: ROLES[role].label for role in _CONSTANTS},
            session.bind("constant", None, lambda draft, role: draft.with_constant(role) if role else draft),
            index=None,
            placeholder="Choose what the sheet does not say",
            width=320,
        )
        _swaps([draft.mapping.columns[at] for at in settled], "used")
    if rest := [at for at in spare if not spare[at]]:
        st.markdown("##### Remaining columns", anchors=False)
        _lines(draft, rest, "rest")


def _swaps(assignments: Sequence[Assignment], key: str) -> None:
    """A button to exchange the groups, and one for the times, where these columns have both."""
    for label, (field, one, other) in _SWAPS.items():
        if {one, other} <= {getattr(each, field) for each in assignments}:
            swap = partial(Draft.swapped, field=field, one=one, other=other)
            session.button(label, f"{label}:{key}", swap, icon=":material/swap_horiz:", type="tertiary")


def _lines(draft: Draft, places: Sequence[int], key: str) -> None:
    """The assignments at these places. Only one page is drawn, which keeps hundreds of columns quick."""
    if len(places) > _PER_PAGE + 5:
        names = [(draft.mapping.columns[at].column or "")[:30] for at in places]
        starts, key = range(0, len(places), _PER_PAGE), f"import:page:{key}"
        pages = {at: f"{names[at]} … {names[at : at + _PER_PAGE][-1]}" for at in starts}
        chosen = state.drafts().get(key)
        binding = state.bind(key, chosen if chosen in starts else 0, partial(state.drafts().__setitem__, key))
        start = session.menu(f"{len(places):,} columns, {_PER_PAGE} at a time", pages, binding)
        places = places[start : start + _PER_PAGE]
    for at in places:
        _Line(draft, at).show()


def _menu(label: str, options: Mapping[str, str], binding: dict[str, Any]) -> None:
    """A menu whose label is only for screen readers."""
    session.menu(label, options, binding, label_visibility="collapsed")


class _Line:
    """The controls of one assignment. `repeat` counts the earlier ones of the same column."""

    def __init__(self, draft: Draft, at: int) -> None:
        self.draft, self.at, self.each = draft, at, draft.mapping.columns[at]
        self.role = ROLES[self.each.role]
        self.repeat = sum(other.column == self.each.column for other in draft.mapping.columns[:at])
        self.key = f"{self.each.column}:{self.repeat}"
        self.expanded = state.drafts().get("import:expanded") == self.key

    def field(self, name: str, *, gradual: bool = False) -> dict[str, Any]:
        """Arguments for a widget that shows and changes one field of the assignment."""
        value = getattr(self.each, name)

        def edit(draft: Draft, new: Any) -> Draft:
            return draft.with_assignment(
                self.at, **{name: (new or None) if name in ("group", "time") else new}
            )

        shown = value or "" if name in ("group", "time") else value
        return session.bind(f"{name}:{self.key}", shown, edit, gradual=gradual)

    def show(self) -> None:
        """Draw the line, and below it the table of values and whatever else has been said or is asked for."""
        each = self.each
        with st.container(
            horizontal=True, vertical_alignment="center", gap="xsmall", key=f"mapped_{self.at}"
        ):
            if each.column is None:
                self.constant()
                return
            self.column(each.column)
        if each.values is not None:
            with st.container(horizontal=True, gap="xsmall", key=f"values_{self.at}"):
                self.values(each.values)
        stated = each.arm or each.outcome or each.follow_up or each.position or each.percent
        if self.expanded or stated or each.role == "follow_up":
            with st.container(horizontal=True, vertical_alignment="bottom", key=f"details_{self.at}"):
                self.details(each.column)

    def constant(self) -> None:
        """A value that holds for every row."""
        label = plain(self.role.label)
        st.markdown(f"**{label}**  \n:small[:gray[The same for every row]]")
        if self.role.meanings:
            unchosen = {UNKNOWN: "Choose one"} if self.each.value == UNKNOWN else {}
            _menu(label, {**unchosen, **self.role.meanings}, self.field("value"))
        elif self.each.role not in UNUSED:
            st.text_input(label, label_visibility="collapsed", **self.field("value", gradual=True))
        st.button(
            "Remove this",
            key=f"icon_only:Remove this:{self.key}",
            help="Remove this",
            icon=":material/close:",
            type="tertiary",
            on_click=session.change,
            args=(partial(Draft.without, at=self.at),),
        )

    def column(self, name: str) -> None:
        """A column's first cells, and the menus for its role, group and time."""
        each, mapping = self.each, self.draft.mapping
        label = plain(name) + (f" ({self.repeat + 1})" if self.repeat else "")
        first = " · ".join(cell[:18] or "blank" for cell in self.draft.file.distinct[name][:3])
        st.markdown(f"**{plain(name)}**  \n:small[:gray[{plain(first)}]]")
        roles = {
            role: about.label
            for role, about in ROLES.items()
            if role == each.role
            or (role in ("value", "person")) == (mapping.layout == "person")
            or (about.kind == "label" and role != "person")
        }
        binding = session.bind(
            f"role:{self.key}", each.role, lambda draft, role: draft.with_role(self.at, role)
        )
        _menu(f"Role of {label}", roles, binding)
        if self.role.kind == "statistic":
            by_row = any(other.column for other in mapping.having("group"))
            if not by_row or each.group:
                groups = {"": "Its row's group" if by_row else "Any group", **GROUPS}
                _menu(f"Group of {label}", groups, self.field("group"))
            untimed = (
                "Any time" if each.role in ("n", "exposure", "rho", "clusters") else "After (not stated)"
            )
            times = {"": "Its row's time" if mapping.having("time") else untimed, **TIMES}
            _menu(f"Time of {label}", times, self.field("time"))
        elif each.role == "effect":
            signs = {"": "Treated − control", "fall": "Control − treated"}
            _menu(f"Sign of {label}", signs, self.field("time"))
        st.button(
            f"More about {label}",
            key=f"icon_only:more:{self.key}",
            help=f"More about {label}",
            icon=":material/expand_less:" if self.expanded else ":material/more_horiz:",
            type="tertiary",
            on_click=state.drafts().__setitem__,
            args=("import:expanded", "" if self.expanded else self.key),
        )

    def details(self, name: str) -> None:
        """The fields that few columns need. One that is blank is shown only once the line is expanded."""
        each = self.each
        if self.role.kind != "label":
            for field, title in (("arm", "Arm"), ("outcome", "Outcome"), ("follow_up", "Follow-up")):
                if self.expanded or getattr(each, field):
                    st.text_input(title, width=150, **self.field(field, gradual=True))
            if self.expanded or each.position:
                why = (
                    "If a cell holds several numbers, type 1 to read the first, 2 for the second, and so on."
                )
                binding = self.field("position", gradual=True)
                st.number_input("Number in the cell", 1, placeholder="All", help=why, width=150, **binding)
            if self.expanded or each.percent:
                st.checkbox("In %", **self.field("percent"))
            if self.expanded:
                levels = {level: f"{level}%" for level in (90, 95, 99)}
                session.menu("Level of an interval", levels, self.field("level"), width=130)
        elif each.role == "follow_up":
            units = ("hours", "days", "weeks", "months", "years")
            st.selectbox("Its numbers count", units, width=150, **self.field("time_unit"))
        if not self.expanded:
            return
        st.checkbox("A blank cell continues the one above", **self.field("fill_down"))
        if each.values is None and (self.role.meanings or each.role == "follow_up"):
            cells = self.draft.cells[name]
            values = guess_values(each.role, cells) if self.role.meanings else {c: c for c in cells.unique()}
            edit = partial(Draft.with_assignment, at=self.at, values=values)
            session.button("Say what each value means", f"values:{self.key}", edit)
        label = "Remove this role" if self.repeat else "Give it a second role"
        edit = partial(Draft.without if self.repeat else Draft.with_another, at=self.at)
        session.button(label, f"another:{self.key}", edit)

    def values(self, values: Mapping[str, str]) -> None:
        """A menu of meanings for each value or, where there are many, a list of values for each meaning."""
        role = self.each.role
        meanings = {"": "Not stated"} if role == "follow_up" else dict(self.role.meanings)
        meanings[LEAVE_OUT] = "Leave these rows out"
        for own in values.values():
            length = f"After: {own}" if role == "time" and tables.weeks(own) else own
            meanings.setdefault(own, "Choose a meaning" if own == UNKNOWN else length)
        # A time or a follow-up can also be typed, as a length.
        typed = role in ("time", "follow_up")
        if len(values) <= (_FEW_VALUES * 4 if typed else _FEW_VALUES):
            for cell, meaning in values.items():
                edit = partial(_with_meaning, at=self.at, cell=cell)
                binding = session.bind(f"value:{self.key}:{cell}", meaning, edit)
                label = plain(cell[:60]) or "A blank cell"
                session.menu(label, meanings, binding, accept_new_options=typed, width=205)
            if typed:
                st.caption("To give a length of follow-up, type it into the box, as in 12 weeks.")
            return
        for meaning, wording in meanings.items():
            otherwise = next(other for other in meanings if other != meaning)
            edit = partial(_with_cells, at=self.at, meaning=meaning, otherwise=otherwise)
            st.multiselect(
                plain(wording),
                list(values),
                format_func=lambda cell: cell or "(blank)",
                placeholder="Choose values to move here",
                **session.bind(
                    f"values:{self.key}:{meaning}", [c for c in values if values[c] == meaning], edit
                ),
            )


def _with_meaning(draft: Draft, meaning: str, at: int, cell: str) -> Draft:
    """With one value given this meaning."""
    return draft.with_meanings(at, {cell: meaning})


def _with_cells(draft: Draft, cells: Sequence[str], at: int, meaning: str, otherwise: str) -> Draft:
    """With just these values given this meaning. One that is taken away goes to the first of the others."""
    had = (cell for cell, own in (draft.mapping.columns[at].values or {}).items() if own == meaning)
    return draft.with_meanings(at, dict.fromkeys(had, otherwise) | dict.fromkeys(cells, meaning))
