"""A form shaped like a design's 2 × 2, for typing one study from its paper."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import streamlit as st

from metadid_core.studies.checks import check
from metadid_core.studies.columns import CLUSTERING, TIME_LABELS, describe
from metadid_core.studies.dataset import Dataset, Entry, Given, TypedArm, TypedCell
from metadid_core.studies.problems import DataError
from metadid_core.studies.study import DESIGNS, Design, Group, Time
from pages.data import actions, formatting, study_entry
from pages.data.add_row import KIND_LABELS, Further, require_new
from pages.data.study_entry import FIELDS, GIVEN_LABELS, convert, givens_of, groups_of, times_of
from pages.shared import state
from pages.shared.text import plain

MOST_ARMS = 8
LEVELS = (0.9, 0.95, 0.99)
# Pixels for each box of a cell, by their number. They wrap in a narrow window.
_WIDTHS = {2: 160, 3: 108, 5: 62}
_BLANK = Entry("", "did", ())
_PURPOSE = "form purpose:"
# Each one's name, an example, and its help.
_LABELS = {
    "arm": ("Arm", "such as High dose", "Which treatment this is, if the study has several."),
    "measure": ("Measure", "such as PHQ-9", "Which instrument this is, if several measure the outcome."),
    "follow_up": ("Follow-up", "such as 12 weeks", "Weeks from baseline, or a time such as 6 months."),
}


@dataclass(frozen=True)
class _Form:
    """`start` fills the fields: a blank entry, or one made from the row that the form is `about`."""

    start: Entry = _BLANK
    about: object = ""

    @cached_property
    def prefix(self) -> str:
        """A half-typed new study waits under its own while another is corrected."""
        return f"form:{state.workspace().place if self.about else state.work().origin}:{self.about!r}:"

    def chosen(self, default: object, *name: object) -> dict[str, Any]:
        return state.drafted(f"{self.prefix}{name}", default)

    def typed(self, default: str, *name: object) -> dict[str, Any]:
        """Live, so that a reload keeps even the box that the cursor is in."""
        return state.drafted(f"{self.prefix}{name}", default, gradual=True) | {"live": "500ms"}

    def arms(self, group: Group) -> list[TypedArm]:
        return [arm for arm in self.start.arms if arm.group == group]


def show() -> None:
    data = state.analysis().data
    earlier, further = _purpose(data)
    if earlier:
        form = _Form(study_entry.up_to_date(data, earlier), earlier.study)
    else:
        form = _Form(further.start(), (further.source.id, further.kind)) if further else _Form()
    start = form.start
    design = st.segmented_control(
        "What did the study measure?",
        DESIGNS,
        required=True,
        format_func=formatting.design_label,
        **form.chosen(start.design, "design"),
    )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.text_input(
            "Study name",
            placeholder="First author and year",
            width=260,
            disabled=bool(further),
            **form.typed(start.study, "name"),
        )
        labels = _labels(form, further)
        source_label = _source_label(form, further) if further and further.unlabelled else ""
    allocation = _allocation(form, design)
    givens = _headings(form, design)
    two_sizes = "same_people" in allocation
    arms = [arm for group in groups_of(design) for arm in _group(form, group, givens, two_sizes=two_sizes)]
    level = start.level
    if "ci" in givens.values():
        shown = "{:.0%}".format
        level = st.radio(
            "Confidence level", LEVELS, format_func=shown, horizontal=True, **form.chosen(level, "level")
        )
    if givens.get("change") in ("t", "p"):
        st.caption("The test of each group's own change, two-sided. Not the one that compares the groups.")
    if earlier and (beyond := study_entry.edits_beyond(data, earlier)):
        listed = "; ".join(f"{describe(column)} {text or 'blank'}" for column, text in beyond.items())
        st.caption(
            plain(f"Since edited in the table: {listed}. That stays, unless your correction changes it.")
        )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        what = KIND_LABELS[further.kind] if further else "study"
        pressed = st.button("Save the correction" if earlier else f"Add this {what}", type="primary")
        add = bool(earlier or further or actions.ask_whether_to_add("form", usually=True))
    # The second half of a double click finds the form empty.
    if pressed and (form.about or any(key.startswith(form.prefix) for key in state.drafts())):
        entry = Entry(name.strip(), design, tuple(arms), level, **labels, **allocation)
        # Taken now, since a later use of the session would let another click stop this run with the form full.
        drafts = state.drafts()
        try:
            if earlier:
                require_new(data, entry, but=earlier.study)
                actions.take(study_entry.corrected(data, earlier, entry), f"correcting {entry.study}")
            elif further:
                actions.take(further.added(entry, source_label), f"adding to {entry.study}")
            else:
                require_new(data if add else Dataset(), entry)
                actions.bring_in(convert(entry), f"adding {entry.study}", add=add)
        except DataError as error:
            formatting.refusal(error.problems)
        else:
            _finish(form, entry.study, drafts)


def _purpose(data: Dataset) -> tuple[Entry | None, Further | None]:
    """The entry to correct, or the row to add to. With neither, the study is a new one."""
    entries = {entry.study: entry for entry in data.entries}
    rows = {row.id: row for row in check(data).studies if not row.reported}
    purposes = {"new": "A new study"}
    purposes |= {kind: f"Another {word}" for kind, word in KIND_LABELS.items() if rows}
    purposes |= {"correction": "A correction"} if entries else {}
    if len(purposes) == 1:
        return None, None
    with st.container(horizontal=True, vertical_alignment="bottom"):
        purpose = _choice(
            st.segmented_control, "What are you typing?", purposes, "new", required=True, wrap=True
        )
        if purpose == "new":
            return None, None
        names = list(entries if purpose == "correction" else rows)
        # The study that was typed last is the likeliest.
        label = "Study to correct" if purpose == "correction" else "Study to add to"
        name = _choice(st.selectbox, label, dict(zip(names, names, strict=True)), names[-1], width=340)
    if purpose == "correction":
        return entries[name], None
    return None, Further(data, rows[name], purpose)


def _choice(
    widget: Callable[..., Any], label: str, options: dict[str, str], default: str, **more: Any
) -> Any:
    """A draft that falls back on its default when the table no longer offers it."""
    key = f"{_PURPOSE}{label}"
    value = drafted if (drafted := state.drafts().get(key)) in options else default
    binding = state.bind(key, value, partial(state.drafts().__setitem__, key))
    return widget(label, list(options), format_func=options.__getitem__, **binding, **more)


def _labels(form: _Form, further: Further | None) -> dict[str, Any]:
    return {
        kind: st.text_input(
            label,
            placeholder=example if further and further.kind == kind else "optional",
            help=help_,
            width=170,
            **form.typed(getattr(form.start, kind), kind),
        )
        for kind, (label, example, help_) in _LABELS.items()
    }


def _source_label(form: _Form, further: Further) -> str:
    label = f"The {KIND_LABELS[further.kind]} already in the table"
    return st.text_input(label, placeholder="needed too", width=240, **form.typed("", "source")) or ""


def _allocation(form: _Form, design: Design) -> dict[str, Any]:
    start, given = form.start, dict[str, Any]()
    with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
        if design != "pp":
            given["randomised"] = _yes_or_no(form, "randomised", "Randomised?")
            given["crossover"] = st.checkbox(
                "Crossover",
                help="The same people had both the treatment and the control.",
                **form.chosen(start.crossover, "crossover"),
            )
        if st.checkbox(
            "In clusters",
            help="Whole schools, clinics or the like were allocated. Type n as the number of people.",
            **form.chosen(any(getattr(start, name) for name in CLUSTERING), "clustered"),
        ):
            for name in (*(f"clusters_{group}" for group in groups_of(design)), "icc"):
                given[name] = st.text_input(
                    formatting.heading(name),
                    placeholder="if reported" if name == "icc" else None,
                    width=150,
                    **form.typed(getattr(start, name), name),
                )
        if design in ("did", "pp") and st.checkbox(
            "Dropouts or fresh samples",
            help="A group's n differs before and after, or other people were measured each time, as in a survey.",
            **form.chosen(start.same_people is not None or any(arm.n_pre for arm in start.arms), "two sizes"),
        ):
            given["same_people"] = _yes_or_no(form, "same_people", "Same people both times?")
    return given


def _yes_or_no(form: _Form, name: str, question: str) -> bool | None:
    answers = {"Yes": True, "No": False}
    start = next((word for word, answer in answers.items() if answer is getattr(form.start, name)), None)
    return answers.get(st.segmented_control(question, list(answers), **form.chosen(start, name)) or "")


def _row(times: int) -> list[Any]:
    """Columns for the group's name, its n, each time, and the correlation."""
    return list(st.columns([2.2, 1.3, *[9 / times] * times, 1.7], vertical_alignment="bottom"))


def _headings(form: _Form, design: Design) -> dict[Time, Given]:
    earlier = {cell.time: cell.given for arm in form.start.arms for cell in arm.cells}
    times = times_of(design)
    givens = {}
    for column, time in zip(_row(len(times))[2:-1], times, strict=True):
        optional = design == "did_change" and time == "pre"
        givens[time] = column.selectbox(
            f"{TIME_LABELS[time].title()}{' (optional)' if optional else ''}, reported as",
            givens_of(time),
            format_func=GIVEN_LABELS.__getitem__,
            help="A percentage needs at least the control group's mean before." if optional else None,
            **form.chosen(earlier.get(time, "sd"), "given", time),
        )
    return givens


def _group(form: _Form, group: Group, givens: dict[Time, Given], *, two_sizes: bool) -> list[TypedArm]:
    earlier, counter = form.arms(group), f"{form.prefix}arms:{group}"
    count = state.drafts().get(counter, max(len(earlier), 1))
    arms = []
    for at in range(count):
        start = earlier[at] if at < len(earlier) else TypedArm(group, "", ())
        with st.container(key=f"arm_{group}_{at + 1}"):
            title, *columns = _row(len(givens))
            arms.append(_arm(form, start, at, givens, columns, two_sizes=two_sizes))
        with title.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
            st.markdown(f"**{group.title()}**" if at == 0 else f"and arm {at + 1}", width="stretch")
            if at == 0 or at == count - 1:
                st.button(
                    ":material/add:" if at == 0 else ":material/close:",
                    key=f"{counter}:{at}",
                    help=f"Merge another {group} arm with this one" if at == 0 else "Remove this arm",
                    disabled=at == 0 and count >= MOST_ARMS,
                    on_click=state.drafts().__setitem__,
                    args=(counter, count + 1 if at == 0 else count - 1),
                    type="tertiary",
                )
    return arms


def _arm(
    form: _Form, start: TypedArm, at: int, givens: dict[Time, Given], columns: list[Any], *, two_sizes: bool
) -> TypedArm:
    place = (start.group, at)
    n_pre = columns[0].text_input("n before", **form.typed(start.n_pre, *place, "n_pre")) if two_sizes else ""
    n = columns[0].text_input("n after" if two_sizes else "n", **form.typed(start.n, *place, "n"))
    earlier = {
        (c.time, name): text
        for c in start.cells
        for name, text in zip(FIELDS[c.given], c.values, strict=True)
    }
    cells = []
    for column, (time, given) in zip(columns[1:-1], givens.items(), strict=True):
        column.container(key=f"phone_only_{start.group}_{at}_{time}").markdown(
            f":small[**{TIME_LABELS[time].capitalize()}**]"
        )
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
    return TypedArm(start.group, n, tuple(cells), rho, n_pre)


def _finish(form: _Form, name: str, drafts: dict[str, Any]) -> None:
    for key in [key for key in drafts if key.startswith((form.prefix, _PURPOSE))]:
        del drafts[key]
    st.toast(f"{plain(name)} is in the table.", icon=":material/check:")
    st.rerun()
