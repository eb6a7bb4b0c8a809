"""A form shaped like a design's 2 × 2, for typing one study from its paper."""

from dataclasses import dataclass
from typing import Any

import streamlit as st

from metadid_core.studies import tables
from metadid_core.studies.columns import TIME_LABELS, describe
from metadid_core.studies.dataset import Entry, Given, TypedArm, TypedCell
from metadid_core.studies.problems import DataError, Problem
from metadid_core.studies.study import DESIGNS, Design, Group, Time
from pages.data import changes, correction, looks
from pages.data.entry import FIELDS, GIVEN_LABELS, convert, groups_of, times_of
from pages.shared import state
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

    @property
    def prefix(self) -> str:
        """A half-typed new study waits under its own while another is corrected."""
        return f"form:{state.desk().place if self.start.study else state.work().origin}:{self.start.study!r}:"

    def chosen(self, default: object, *name: object) -> dict[str, Any]:
        return state.drafted(f"{self.prefix}{name}", default)

    def typed(self, default: str, *name: object) -> dict[str, Any]:
        """Live, so that a reload keeps even the box that the cursor is in."""
        return state.drafted(f"{self.prefix}{name}", default, gradual=True) | {"live": "500ms"}

    def arms(self, group: Group) -> list[TypedArm]:
        return [arm for arm in self.start.arms if arm.group == group]


def show() -> None:
    data = state.analysis().data
    entries = {entry.study: entry for entry in data.entries}
    earlier = entries.get(state.drafts().get("correcting", ""))
    form = _Form(correction.up_to_date(data, earlier) if earlier else _BLANK)
    start = form.start
    design = st.segmented_control(
        "What did the study measure?",
        DESIGNS,
        required=True,
        format_func=looks.design_label,
        **form.chosen(start.design, "design"),
    )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.text_input(
            "Study name", placeholder="First author and year", width=320, **form.typed(start.study, "name")
        )
        randomised = None if design == "pp" else _randomised(form)
        _earlier(list(entries), start.study or None)
    givens = _headings(form, design)
    arms = [arm for group in groups_of(design) for arm in _group(form, group, givens)]
    level = start.level
    if "ci" in givens.values():
        shown = "{:.0%}".format
        level = st.radio(
            "Confidence level", LEVELS, format_func=shown, horizontal=True, **form.chosen(level, "level")
        )
    if earlier and (beyond := correction.edits_beyond(data, earlier)):
        listed = "; ".join(f"{describe(column)} {text or 'blank'}" for column, text in beyond.items())
        st.caption(
            plain(f"Since edited in the table: {listed}. That stays, unless your correction changes it.")
        )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        pressed = st.button("Save the correction" if earlier else "Add this study", type="primary")
        add = bool(earlier or changes.ask_whether_to_add("form", usually=True))
    # The second half of a double click finds the form empty.
    if pressed and (earlier or any(key.startswith(form.prefix) for key in state.drafts())):
        try:
            _save(form, Entry(name.strip(), design, tuple(arms), level, randomised), earlier, add=add)
        except DataError as error:
            looks.refusal(error.problems)
        else:
            st.rerun()


def _randomised(form: _Form) -> bool | None:
    answers = {"Yes": True, "No": False}
    start = next((word for word, answer in answers.items() if answer is form.start.randomised), None)
    return answers.get(
        st.segmented_control("Randomised?", list(answers), **form.chosen(start, "randomised")) or ""
    )


def _earlier(names: list[str], chosen: str | None) -> None:
    if names:
        st.space("stretch")
        st.selectbox(
            "Correct a study typed earlier",
            names,
            index=None,
            placeholder="None: this is a new study",
            width=280,
            **state.bind("correcting", chosen, lambda name: state.drafts().update(correcting=name)),
        )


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
            format_func=GIVEN_LABELS.__getitem__,
            help="A percentage needs at least the control group's mean before." if optional else None,
            **form.chosen(earlier.get(time, "sd"), "given", time),
        )
    return givens


def _group(form: _Form, group: Group, givens: dict[Time, Given]) -> list[TypedArm]:
    earlier, counter = form.arms(group), f"{form.prefix}arms:{group}"
    count = state.drafts().get(counter, max(len(earlier), 1))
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
                    on_click=state.drafts().__setitem__,
                    args=(counter, count + 1 if at == 0 else count - 1),
                    type="tertiary",
                )
    return arms


def _arm(form: _Form, start: TypedArm, at: int, givens: dict[Time, Given], columns: list[Any]) -> TypedArm:
    place = (start.group, at)
    n = columns[0].text_input("n", **form.typed(start.n, *place, "n"))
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
                width=_WIDTHS[len(FIELDS[given])],
                **form.typed(earlier.get((time, name), ""), *place, time, name),
            )
            for name in FIELDS[given]
        )
        cells.append(TypedCell(time, given, tuple(values)))
    rho = ""
    if {"pre", "post"} <= givens.keys():
        rho = columns[-1].text_input(
            "Correlation", placeholder="optional", **form.typed(start.rho, *place, "rho")
        )
    return TypedArm(start.group, n, tuple(cells), rho)


def _save(form: _Form, entry: Entry, earlier: Entry | None, *, add: bool) -> None:
    study, work, drafts = convert(entry), state.work(), state.drafts()
    names = tables.names(work.analysis.data.table)
    if add and entry.study in names and not (earlier and earlier.study == entry.study):
        raise DataError([Problem("The table already has a study of this name.", "Give this one another.")])
    if earlier:
        edited = correction.corrected(work.analysis.data, earlier, entry)
        state.change(work.with_data(edited.data, edited.moved(names)), f"correcting {entry.study}")
    else:
        changes.bring_in(study, f"adding {entry.study}", add=add)
    # Without the session, whose use would let another click stop this run with the form still full.
    for key in [key for key in drafts if key.startswith((form.prefix, "correcting"))]:
        del drafts[key]
    st.toast(f"{plain(entry.study)} is in the table.", icon=":material/check:")
