"""The form for typing one study from its paper, laid out as groups by times."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import streamlit as st

from metadid_core.studies import (
    DESIGNS,
    TIME_LABELS,
    DataError,
    Dataset,
    Design,
    Entry,
    Given,
    Group,
    Time,
    TypedArm,
    TypedCell,
    check,
    columns,
)
from pages.data import actions, study_entry
from pages.data.formatting import design_label, heading, refusal
from pages.data.study_entry import FIELDS, KIND_LABELS, AdditionalRow, groups_of
from pages.shared import state
from pages.shared.text import plain

#: How the paper reports each time.
_Givens = dict[Time, Given]
MOST_ARMS = 8
LEVELS = (0.9, 0.95, 0.99)
# Pixels for each box of a cell, by their number. They wrap in a narrow window.
_WIDTHS = {2: 160, 3: 108, 5: 62}
_BLANK = Entry("", "did", ())
_PURPOSE = "form purpose:"
# The label, the example and the help of each box that distinguishes a study's rows.
_LABELS = {
    "arm": ("Arm", "such as High dose", "Name the treatment, if the study has several."),
    "measure": ("Measure", "such as PHQ-9", "Name the instrument, if several measure the outcome."),
    "follow_up": ("Follow-up", "such as 12 weeks", "Type weeks from baseline, or a time such as 6 months."),
}


@dataclass(frozen=True)
class _Form:
    """The form's state. `start` fills the boxes, and `about` identifies the row being corrected or extended."""

    start: Entry = _BLANK
    about: object = ""

    @cached_property
    def prefix(self) -> str:
        """The start of this form's draft keys. A half-typed new study is kept while another is corrected."""
        return f"form:{state.workspace().place if self.about else state.work().origin}:{self.about!r}:"

    def chosen(self, default: object, *name: object) -> dict[str, Any]:
        """Return the arguments that bind a widget to this form's draft called `name`."""
        return state.drafted(f"{self.prefix}{name}", default)

    def box(self, label: str, default: str, *name: object, **options: Any) -> str:
        """Show a text box and return its text. It reports while the user types, so a reload loses nothing."""
        draft = state.drafted(f"{self.prefix}{name}", default, gradual=True)
        return st.text_input(label, live="500ms", **draft, **options) or ""

    def yes_or_no(self, name: str, question: str) -> bool | None:
        """Ask the question for the entry's field `name`. Returns None if it is unanswered."""
        answers = {"Yes": True, "No": False}
        start = next((word for word, answer in answers.items() if answer is getattr(self.start, name)), None)
        return answers.get(st.segmented_control(question, list(answers), **self.chosen(start, name)) or "")


def show() -> None:
    """Show the form, and put its study in the table when the button is pressed."""
    data = state.analysis().data
    earlier, further = _purpose(data)
    if earlier:
        form = _Form(study_entry.up_to_date(data, earlier), earlier.study)
    else:
        form = _Form(further.start(), (further.source.id, further.kind)) if further else _Form()
    start = form.start
    design, counted = _kind(form, data)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        tip = "First author and year"
        name = form.box("Study name", start.study, "name", placeholder=tip, width=260, disabled=bool(further))
        labels: dict[str, Any] = {}
        for kind, (label, example, help_) in _LABELS.items():
            tip = example if further and further.kind == kind else "optional"
            labels[kind] = form.box(label, getattr(start, kind), kind, placeholder=tip, help=help_, width=170)
        source_label = ""
        if further and further.unlabelled:
            label = f"The {KIND_LABELS[further.kind]} already in the table"
            source_label = form.box(label, "", "source", placeholder="required", width=240)
    allocation = _allocation(form, design, counted)
    givens = _headings(form, design, counted)
    two_sizes = "same_people" in allocation
    arms = [arm for group in groups_of(design) for arm in _group(form, group, givens, two_sizes=two_sizes)]
    level = start.level
    if "ci" in givens.values():
        choice = form.chosen(level, "level")
        level = st.radio("Confidence level", LEVELS, format_func="{:.0%}".format, horizontal=True, **choice)
    if counted == "rate":
        st.caption(
            "Exposure is the time or amount at risk, such as patient-days. Leave it blank if it is always the same."
        )
    if givens.get("change") in ("t", "p"):
        st.caption(
            "Use the two-sided test of each group's own change, not the test that compares the groups."
        )
    if earlier and (beyond := study_entry.edits_beyond(data, earlier)):
        listed = "; ".join(f"{columns.describe(column)} {text or 'blank'}" for column, text in beyond.items())
        kept = "These edits are kept unless your correction changes the same numbers."
        st.caption(plain(f"Since edited in the table: {listed}. {kept}"))
    with st.container(horizontal=True, vertical_alignment="bottom"):
        what = KIND_LABELS[further.kind] if further else "study"
        pressed = st.button("Save the correction" if earlier else f"Add this {what}", type="primary")
        add = bool(earlier or further or actions.ask_whether_to_add("form", usually=True))
    # The second half of a double click finds the form empty.
    if pressed and (form.about or any(key.startswith(form.prefix) for key in state.drafts())):
        entry = Entry(name.strip(), design, tuple(arms), level, **labels, **allocation)
        # Read first: any later use of the session lets a second click stop this run before the form is cleared.
        drafts = state.drafts()
        try:
            if earlier:
                study_entry.require_new(data, entry, but=earlier.study)
                actions.take(study_entry.corrected(data, earlier, entry), f"correcting {entry.study}")
            elif further:
                actions.take(further.added(entry, source_label), f"adding to {entry.study}")
            else:
                study_entry.require_new(data if add else Dataset(), entry)
                actions.bring_in(study_entry.convert(entry), f"adding {entry.study}", add=add)
        except DataError as error:
            refusal(error.problems)
        else:
            for key in [key for key in drafts if key.startswith((form.prefix, _PURPOSE))]:
                del drafts[key]
            st.toast(f"{plain(entry.study)} is in the table.", icon=":material/check:")
            st.rerun()


def _purpose(data: Dataset) -> tuple[Entry | None, AdditionalRow | None]:
    """Ask what is being typed. Returns the entry to correct, the row to add, or neither for a new study."""
    entries = {entry.study: entry for entry in data.entries}
    rows = {row.id: row for row in check(data).studies if not row.reported}
    purposes = {"new": "A new study"}
    purposes |= {kind: f"Another {word}" for kind, word in KIND_LABELS.items() if rows}
    purposes |= {"correction": "A correction"} if entries else {}
    if len(purposes) == 1:
        return None, None
    with st.container(horizontal=True, vertical_alignment="bottom"):
        question = "What are you typing?"
        purpose = _choice(st.segmented_control, question, purposes, "new", required=True, wrap=True)
        if purpose == "new":
            return None, None
        names = list(entries if purpose == "correction" else rows)
        # The study that was typed last is the likeliest.
        label = "Study to correct" if purpose == "correction" else "Study to add to"
        name = _choice(st.selectbox, label, dict(zip(names, names, strict=True)), names[-1], width=340)
    if purpose == "correction":
        return entries[name], None
    return None, AdditionalRow(data, rows[name], purpose)


def _choice(widget: Callable[..., Any], label: str, names: dict[str, str], default: str, **more: Any) -> Any:
    """Show a choice among `names`, which returns to `default` if the chosen option disappears."""
    key = f"{_PURPOSE}{label}"
    value = drafted if (drafted := state.drafts().get(key)) in names else default
    binding = state.bind(key, value, partial(state.drafts().__setitem__, key))
    return widget(label, list(names), format_func=names.__getitem__, **binding, **more)


def _kind(form: _Form, data: Dataset) -> tuple[Design, Given | None]:
    """Ask for the design, and whether the paper reports means (None) or events."""
    scale, last = state.analysis().settings.analysis_scale, check(data).studies[-1:]
    by_scale: Given | None = "rate" if scale.uses_exposure else "risk" if scale.display.of_events else None
    usual = study_entry.count_given_of(last[0]) if last else by_scale
    start = study_entry.count_given(form.start) if any(arm.cells for arm in form.start.arms) else usual
    kinds: dict[Given, str] = {"sd": "Means", **study_entry.COUNT_LABELS}
    with st.container(horizontal=True, gap="medium"):
        choice = form.chosen(start or "sd", "kind")
        kind = st.segmented_control(
            "What does it report?", kinds, required=True, format_func=kinds.__getitem__, **choice
        )
        counted = None if kind == "sd" else kind
        designs = [design for design in DESIGNS if not (counted and DESIGNS[design].has_change_scores)]
        choice = form.chosen(
            form.start.design if form.start.design in designs else "did", "design", len(designs)
        )
        question = "What did the study measure?"
        design = st.segmented_control(question, designs, required=True, format_func=design_label, **choice)
    return design, counted


def _allocation(form: _Form, design: Design, counted: Given | None) -> dict[str, Any]:
    """Ask about randomisation, crossover, clusters and dropouts. Returns those fields of the entry."""
    start, given = form.start, dict[str, Any]()
    with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
        if DESIGNS[design].has_control:
            given["randomised"] = form.yes_or_no("randomised", "Randomised?")
            why = "The same people had both the treatment and the control."
            choice = form.chosen(start.crossover, "crossover")
            given["crossover"] = st.checkbox("Crossover", help=why, **choice)
        why = "Whole schools, clinics or similar groups were allocated. Type the number of people as n."
        clustered = any(getattr(start, name) for name in columns.CLUSTERING)
        if st.checkbox("In clusters", help=why, **form.chosen(clustered, "clustered")):
            for name in (*(f"clusters_{group}" for group in groups_of(design)), "icc"):
                tip = "if reported" if name == "icc" else None
                given[name] = form.box(heading(name), getattr(start, name), name, placeholder=tip, width=150)
        why = "A group's n differs before and after, or different people were measured each time, as in a survey."
        two_sizes = start.same_people is not None or any(arm.n_pre for arm in start.arms)
        if (
            DESIGNS[design].has_baseline
            and not counted
            and st.checkbox("Dropouts or new people", help=why, **form.chosen(two_sizes, "two sizes"))
        ):
            given["same_people"] = form.yes_or_no("same_people", "Same people both times?")
    return given


def _row(times: int) -> list[Any]:
    """Return columns for the group's name, its n, each time, and the correlation."""
    return list(st.columns([2.2, 1.3, *[9 / times] * times, 1.7], vertical_alignment="bottom"))


def _headings(form: _Form, design: Design, counted: Given | None) -> _Givens:
    """Ask how the paper reports each time, unless it has `counted` events."""
    earlier = {cell.time: cell.given for arm in form.start.arms for cell in arm.cells}
    earlier = {time: given for time, given in earlier.items() if given not in study_entry.COUNT_LABELS}
    times = study_entry.times_of(design)
    givens = {}
    for column, time in zip(_row(len(times))[2:-1], times, strict=True):
        if counted:
            column.markdown(f"**{TIME_LABELS[time].title()}**")
            givens[time] = counted
            continue
        optional = study_entry.is_optional(design, time)
        givens[time] = column.selectbox(
            f"{TIME_LABELS[time].title()}{' (optional)' if optional else ''}, reported as",
            study_entry.givens_of(time),
            format_func=study_entry.GIVEN_LABELS.__getitem__,
            help="A percentage change needs the control group's mean before." if optional else None,
            **form.chosen(earlier.get(time, "sd"), "given", time),
        )
    return givens


def _group(form: _Form, group: Group, givens: _Givens, *, two_sizes: bool) -> list[TypedArm]:
    """Show a group's arms, with buttons to add or remove one, and return what was typed."""
    earlier = [arm for arm in form.start.arms if arm.group == group]
    counter = f"{form.prefix}arms:{group}"
    count = state.drafts().get(counter, max(len(earlier), 1))
    arms = []
    for at in range(count):
        start = earlier[at] if at < len(earlier) else TypedArm(group, "", ())
        with st.container(key=f"arm_{group}_{at + 1}"):
            title, *columns = _row(len(givens))
            arms.append(_arm(form, start, at, givens, columns, two_sizes))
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
    form: _Form, start: TypedArm, at: int, givens: _Givens, columns: list[Any], two_sizes: bool
) -> TypedArm:
    """Show the boxes of a group's arm number `at`. With `two_sizes`, n is asked before and after."""
    place, n, n_pre, rho = (start.group, at), "", "", ""
    has_means = study_entry.COUNT_LABELS.keys().isdisjoint(givens.values())
    with columns[0]:
        if two_sizes:
            n_pre = form.box("n before", start.n_pre, *place, "n_pre")
        if has_means:
            n = form.box("n after" if two_sizes else "n", start.n, *place, "n")
    earlier = {cell.time: dict(zip(FIELDS[cell.given], cell.values, strict=True)) for cell in start.cells}
    cells = []
    for column, (time, given) in zip(columns[1:-1], givens.items(), strict=True):
        title = column.container(key=f"phone_only_{start.group}_{at}_{time}")
        title.markdown(f":small[**{TIME_LABELS[time].capitalize()}**]")
        names, typed = FIELDS[given], earlier.get(time, {})
        with column.container(key=f"cell_{start.group}_{at + 1}_{time}", horizontal=True, gap="xsmall"):
            width = _WIDTHS[len(names)]
            values = [form.box(name, typed.get(name, ""), *place, time, name, width=width) for name in names]
        cells.append(TypedCell(time, given, tuple(values)))
    if has_means and {"pre", "post"} <= givens.keys():
        with columns[-1]:
            rho = form.box("Correlation", start.rho, *place, "rho", placeholder="optional")
    return TypedArm(start.group, n, tuple(cells), rho, n_pre)
