"""A form shaped like a design's 2 × 2, for typing one study from its paper."""

from dataclasses import dataclass, field
from typing import Any
from uuid import uuid4

import streamlit as st

from metadid_core.studies import edits, tables
from metadid_core.studies.columns import TIME_LABELS
from metadid_core.studies.dataset import Entry, Given, TypedArm, TypedCell
from metadid_core.studies.entry import FIELDS, GIVEN_LABELS, convert, groups_of, times_of
from metadid_core.studies.problems import DataError, Problem
from metadid_core.studies.study import DESIGNS, Design, Group, Time
from pages.shared import state
from pages.shared.data import changes, looks
from pages.shared.text import plain

MOST_ARMS = 8
LEVELS = (0.9, 0.95, 0.99)
# Pixels for each box of a cell, by their number. They wrap in a narrow window.
_WIDTHS = {2: 160, 3: 108, 5: 62}
_BLANK = Entry("", "did", ())


@dataclass(frozen=True)
class _Form:
    """`start` fills the fields: a blank entry, or one typed earlier that is being corrected."""

    start: Entry = _BLANK
    id: str = field(default_factory=lambda: uuid4().hex)

    def kept(self, *name: object) -> dict[str, Any]:
        """Arguments for a field that keeps its text while another design or screen is shown."""
        return {"key": f"form:{self.id}:{name}", "persist_state": "session"}

    def arms(self, group: Group) -> list[TypedArm]:
        return [arm for arm in self.start.arms if arm.group == group]


def show() -> None:
    form = state.recall("form", _Form)
    start = form.start
    design = st.segmented_control(
        "What did the study measure?",
        DESIGNS,
        default=start.design,
        required=True,
        format_func=looks.design_label,
        **form.kept("design"),
    )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.text_input(
            "Study name", start.study, placeholder="First author and year", width=320, **form.kept("name")
        )
        randomised = design != "pp" and st.checkbox("Randomised", start.randomised, **form.kept("randomised"))
        _earlier(form)

    givens = _headings(form, design)
    arms = [arm for group in groups_of(design) for arm in _group(form, group, givens)]
    level = start.level
    if "ci" in givens.values():
        shown = "{:.0%}".format
        level = st.radio(
            "Confidence level", LEVELS, LEVELS.index(level), shown, horizontal=True, **form.kept("level")
        )

    with st.container(horizontal=True, vertical_alignment="center"):
        pressed = st.button("Save the correction" if start.study else "Add this study", type="primary")
        add = bool(start.study) or changes.ask_whether_to_add("form", usually=True)
    if pressed:
        try:
            _save(Entry(name.strip(), design, tuple(arms), level, randomised), start.study or None, add=add)
        except DataError as error:
            looks.refusal(error.problems)
        else:
            st.rerun()


def _earlier(form: _Form) -> None:
    entries = {entry.study: entry for entry in state.analysis().data.entries}
    if entries:
        st.space("stretch")
        st.selectbox(
            "Correct a study typed earlier",
            list(entries),
            index=None,
            placeholder="None: this is a new study",
            width=280,
            **state.bind(
                "form:earlier",
                form.start.study if form.start.study in entries else None,
                lambda name: _switch(entries.get(name or "")),
            ),
        )


def _switch(entry: Entry | None) -> None:
    """A half-typed new study waits while another is corrected."""
    if not state.peek("form").start.study:
        state.remember("new form", state.peek("form"))
    state.remember("form", _Form(entry) if entry else state.recall("new form", _Form))


def _row(times: int) -> list[Any]:
    """Columns for the group's name, its n, each time, and the correlation."""
    return list(st.columns([2.2, 1.3, *[9 / times] * times, 1.7], vertical_alignment="bottom"))


def _headings(form: _Form, design: Design) -> dict[Time, Given]:
    earlier = {cell.time: cell.given for arm in form.start.arms for cell in arm.cells}
    times, choices = times_of(design), list(GIVEN_LABELS)
    givens = {}
    for column, time in zip(_row(len(times))[2:-1], times, strict=True):
        optional = design == "did_change" and time == "pre"
        givens[time] = column.selectbox(
            f"{TIME_LABELS[time].title()}{' (optional)' if optional else ''}, reported as",
            choices,
            choices.index(earlier.get(time, "sd")),
            GIVEN_LABELS.__getitem__,
            help="A percentage needs at least the control group's mean before." if optional else None,
            **form.kept("given", time),
        )
    return givens


def _group(form: _Form, group: Group, givens: dict[Time, Given]) -> list[TypedArm]:
    earlier, counter = form.arms(group), f"form:{form.id}:arms:{group}"
    count = state.recall(counter, lambda: max(len(earlier), 1))
    arms = []
    for at in range(count):
        start = earlier[at] if at < len(earlier) else TypedArm(group, "", ())
        with st.container(key=f"arm_{group}_{at + 1}"):
            title, *columns = _row(len(givens))
            arms.append(_arm(form, start, at, givens, columns))
        with title.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
            st.markdown(f"**{group.title()}**" if at == 0 else f"and arm {at + 1}", width="stretch")
            if at == 0 or at == count - 1:
                st.button(
                    ":material/add:" if at == 0 else ":material/close:",
                    key=f"{counter}:{at}",
                    help=f"Add another {group} arm, to be merged with this one"
                    if at == 0
                    else "Remove this arm",
                    disabled=at == 0 and count >= MOST_ARMS,
                    on_click=state.remember,
                    args=(counter, count + 1 if at == 0 else count - 1),
                    type="tertiary",
                )
    return arms


def _arm(form: _Form, start: TypedArm, at: int, givens: dict[Time, Given], columns: list[Any]) -> TypedArm:
    place = (start.group, at)
    n = columns[0].text_input("n", start.n, **form.kept(*place, "n"))
    earlier = {
        (c.time, name): text
        for c in start.cells
        for name, text in zip(FIELDS[c.given], c.values, strict=True)
    }
    cells = []
    for column, (time, given) in zip(columns[1:-1], givens.items(), strict=True):
        boxes = column.container(key=f"cell_{start.group}_{at + 1}_{time}", horizontal=True, gap="xsmall")
        values = (
            boxes.text_input(
                name,
                earlier.get((time, name), ""),
                width=_WIDTHS[len(FIELDS[given])],
                **form.kept(*place, time, name),
            )
            for name in FIELDS[given]
        )
        cells.append(TypedCell(time, given, tuple(values)))
    rho = ""
    if {"pre", "post"} <= givens.keys():
        rho = columns[-1].text_input(
            "Correlation", start.rho, placeholder="optional", **form.kept(*place, "rho")
        )
    return TypedArm(start.group, n, tuple(cells), rho)


def _save(entry: Entry, instead_of: str | None, *, add: bool) -> None:
    study, analysis = convert(entry), state.analysis()
    if add and entry.study != instead_of and entry.study in tables.names(analysis.data.table):
        raise DataError([Problem("The table already has a study of this name.", "Give this one another.")])
    if add:
        data = edits.with_study(analysis.data, study, instead_of)
        state.replace(analysis.with_data(data), "the correction" if instead_of else "adding the study")
    else:
        changes.bring_in(study, "adding the study", add=False)
    state.remember("form", state.recall("new form", _Form) if instead_of else _Form())
    state.forget("new form")
    st.toast(f"{plain(entry.study)} is in the table.", icon=":material/check:")
