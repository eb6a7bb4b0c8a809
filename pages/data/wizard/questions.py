"""What each step of the import wizard asks."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import streamlit as st

from metadid_core.reading import files
from metadid_core.reading.interview import Question
from metadid_core.studies.columns import TIME_LABELS, TIMES
from metadid_core.studies.hints import hints
from metadid_core.studies.study import Group
from pages.data import looks
from pages.data.wizard import converting, guess, stand_ins
from pages.data.wizard.open_import import current, keep
from pages.data.wizard.plan import (
    INDIVIDUAL,
    LAYOUTS,
    STATISTICS,
    Plan,
    Slot,
    Standing,
    filled,
    slots,
    spare,
    swapped,
    tally,
)
from pages.data.wizard.steps import Answers, Import
from pages.shared import state
from pages.shared.text import plain

T = TypeVar("T")

OPEN_SHOWN = 30
_PARTS = {
    "n": "n",
    "mean": "Mean",
    "sd": "SD",
    "se": "SE, used where there is no SD",
    "effect": "Effect",
    "effect_se": "Its standard error",
    "effect_variance": "Or its variance",
    "subject_id": "Person",
    "pre": "Value before",
    "post": "Value after",
    "value": "Value",
}


def source(work: Import) -> None:
    """Which sheet, or which encoding, where there is a choice."""
    if len(work.sheets) > 1:
        st.selectbox(
            "Which sheet holds the studies?",
            work.sheets,
            index=None,
            width=400,
            **_bound("sheet", work.sheet.name, lambda now, name: Import.of(now.content, Answers(sheet=name))),
        )
    if work.has_encoding:
        with st.container(horizontal=True, vertical_alignment="bottom"):
            st.selectbox(
                "If letters look wrong, choose the file's encoding",
                list(files.ENCODINGS),
                index=None,
                format_func=files.ENCODINGS.__getitem__,
                placeholder="Unicode or Western European",
                width=400,
                **_bound(
                    "encoding",
                    work.answers.encoding,
                    lambda now, name: Import.of(now.content, Answers(encoding=name)),
                ),
            )
            st.markdown(plain(", ".join(work.accented())))


def sheet(work: Import) -> None:
    source(work)
    if len(work.sheets) < 2:
        st.markdown("There is one table, shown below.")


def unsettled(work: Import) -> None:
    """What no guess could settle. An answered question stays, so that its answer can be changed."""
    waiting = work.interview.unanswered[OPEN_SHOWN:]
    for question in work.interview.asked.values():
        if question not in waiting:
            _question(question, work.interview.reply_to(question))
    if waiting:
        st.caption(f"{len(waiting):,} more will be asked as these are answered.")


def _question(question: Question, reply: str | None) -> None:
    def change(now: Import, new: str | None) -> Import:
        return now.replying(question.key, new)

    label, options, name = plain(question.text), question.options, f"reply:{question.key}"
    if not options:
        st.text_input(label, **_bound(name, reply or "", change, gradual=True))
    elif len(options) > 6:
        st.selectbox(
            label, list(options), index=None, format_func=options.__getitem__, **_bound(name, reply, change)
        )
    else:
        st.radio(
            label,
            list(options),
            index=None,
            format_func=lambda option: plain(options[option]),
            horizontal=True,
            **_bound(name, reply, change),
        )


def layout(work: Import) -> None:
    st.radio(
        "What is one row of the sheet?",
        list(LAYOUTS),
        format_func=lambda layout: LAYOUTS[layout][0],
        captions=[caption for _, caption in LAYOUTS.values()],
        **_bound("layout", work.plan.layout, Import.laid_out),
    )


def rows(work: Import) -> None:
    st.markdown("**Every row is kept,** unless you choose some here.")
    kept, drop = list(work.plan.keep.items()), work.plan.drop
    for at, (column, values) in enumerate(kept):
        _keep_rule(work, at, column, values)
    # A finished rule is followed by an empty one, to fill in if need be.
    if not kept or kept[-1][1]:
        _keep_rule(work, len(kept), None if kept else next(iter(work.outcomes), None), ())
    for at, (column, text) in enumerate(drop):
        _drop_rule(work, at, column, text)
    if not drop or drop[-1][1]:
        _drop_rule(work, len(drop), None, "")


def _keep_rule(work: Import, at: int, column: str | None, values: Sequence[str]) -> None:
    counts = tally(work.filled[column]) if column else {}
    counts |= {value: 0 for value in values if value not in counts}  # as in a corrected file
    left, right = st.columns([1, 2])
    with left:
        binding = _bound(f"keep:{at}", column, lambda now, new: now.keeping(at, new, ()))
        _column(work, "and where" if at else "Keep rows where", binding)
    right.multiselect(
        "is",
        list(counts),
        format_func=lambda value: f"{value} ({counts[value]:,} {'row' if counts[value] == 1 else 'rows'})",
        placeholder="Anything",
        select_all=False,
        **_bound(f"keep:{at}:values", list(values), lambda now, new: now.keeping(at, column, new)),
    )


def _drop_rule(work: Import, at: int, column: str | None, text: str) -> None:
    left, right = st.columns([1, 2])
    with left:
        binding = _bound(f"drop:{at}", column, lambda now, new: now.dropping(at, new, text))
        _column(work, "or where" if at else "Drop rows where", binding)
    binding = _bound(f"drop:{at}:text", text, lambda now, new: now.dropping(at, column, new), gradual=True)
    right.text_input("contains", disabled=not column, **binding)


def columns(work: Import) -> None:
    plan = work.plan
    st.markdown(
        f"These were guessed, taking a row to be **{LAYOUTS[plan.layout][0].lower()}**. Please check them."
    )
    study, label, outcome = st.columns(3)
    study.multiselect(
        "Study",
        work.sheet.cells.columns,
        format_func=work.first_values.__getitem__,
        help="Choose several, such as author and year, if one is not enough.",
        select_all=False,
        **_answer("study", list(plan.study), tuple),
    )
    with label:
        _column(work, "Study's name, if that is only a code", _answer("label", plan.label))
    with outcome:
        _column(work, "Outcome: each is analysed apart", _role(work, "outcome"))
    if plan.layout not in INDIVIDUAL:
        _rows_of_a_study(work)
    if plan.layout not in ("comparison", "effect"):
        _meanings(work, "group", plan.group, plan.groups, {"treatment": "treatment", "control": "control"})
    if plan.layout in ("time", "observation"):
        _meanings(
            work,
            "time",
            plan.time,
            plan.times,
            {time: TIME_LABELS[time] for time in TIMES[: 3 if plan.layout == "time" else 2]},
        )
    if plan.layout in ("comparison", "arm"):
        _cells(work)
    else:
        parts = [slot for slot in slots(plan.layout) if slot.statistic != "clusters"]
        for box, slot in zip(st.columns(len(parts)), parts, strict=True):
            with box:
                _column(work, _PARTS.get(slot.statistic, "Correlation"), _slot(plan, slot))
    if plan.layout not in (*INDIVIDUAL, "effect"):
        _stand_ins(work)
        _trial_kinds(work)


def _rows_of_a_study(work: Import) -> None:
    arm, measure, follow_up = st.columns(3)
    with arm:
        _column(work, "Arm, where a study has several", _answer("arm", work.plan.arm))
    with measure:
        _column(work, "Instrument: all are pooled as one outcome", _role(work, "measure"))
    with follow_up:
        _column(work, "Follow-up: time since baseline", _answer("follow_up", work.plan.follow_up))


def _trial_kinds(work: Import) -> None:
    plan = work.plan
    bindings = {
        f"{slot.group or ''} clusters".strip().capitalize(): _slot(plan, slot)
        for slot in reversed(slots(plan.layout))
        if slot.statistic == "clusters"
    }
    bindings["Intracluster correlation (ICC)"] = _answer("icc", plan.icc)
    bindings["Crossover (yes or no)"] = _answer("crossover", plan.crossover)
    with st.expander("Cluster and crossover trials", expanded=bool(plan.icc or plan.crossover)):
        for box, (label, binding) in zip(st.columns(len(bindings)), bindings.items(), strict=True):
            with box:
                _column(work, label, binding)


def _stand_ins(work: Import) -> None:
    plan = work.plan
    with st.expander("Confidence intervals, t or p in place of an SD", expanded=bool(plan.stand_ins)):
        st.caption("Used only where a row has no SD or SE. A t or p must be that of one group's own change.")
        for mean, slot in stand_ins.means(plan).items():
            title, *boxes = st.columns(1 + len(stand_ins.LABELS), vertical_alignment="bottom")
            title.markdown(f":small[**{plain(mean)}**]")
            for box, (kind, label) in zip(boxes, stand_ins.LABELS.items(), strict=True):

                def write(now: Import, new: str | None, mean: str = mean, kind: Standing = kind) -> Import:
                    return now.planned(stand_ins.with_column(now.plan, mean, kind, new))

                if kind not in ("t", "p") or stand_ins.tested(plan, slot):
                    column = next((part.column for part in plan.stand_ins if part[:2] == (mean, kind)), None)
                    with box:
                        _column(work, label, _bound(f"{kind}:{mean}", column, write))


def _meanings(
    work: Import, role: str, column: str | None, meanings: Mapping[str, str], labels: Mapping[str, str]
) -> None:
    """The column that gives a row's group or time, and which of its values mean what."""
    first, *boxes = st.columns(1 + len(labels))
    choose = guess.with_group if role == "group" else guess.with_time
    with first:
        _column(
            work,
            role.title(),
            _bound(role, column, lambda now, new: now.planned(choose(now.plan, now.sheet.cells, new))),
        )
    values = filled(work.sheet.cells[column]) if column else []
    for box, (meaning, label) in zip(boxes, labels.items(), strict=True):

        def write(now: Import, chosen: list[str], meaning: str = meaning) -> Import:
            others = {value: other for value, other in meanings.items() if other != meaning}
            return now.answered(**{f"{role}s": others | dict.fromkeys(chosen, meaning)})

        chosen = [value for value in values if meanings.get(value) == meaning]
        box.multiselect(
            f"Values that mean {label}",
            values,
            placeholder="None",
            select_all=False,
            **_bound(f"{role}:{meaning}", chosen, write),
        )


def _cells(work: Import) -> None:
    """A line for each cell of the 2 × 2, and a box on it for each statistic."""
    plan, widths = work.plan, [1.1, 1.4, 1.4, 1.4, 1.4]
    groups: Sequence[Group | None] = ("treatment", "control") if plan.layout == "comparison" else (None,)
    with st.container(gap="xsmall", key="cell_columns"):
        # The headings stand in for the boxes' own labels, except on a phone, where the boxes are stacked.
        for box, statistic in zip(
            st.container(key="wide_only_statistics").columns(widths)[1:], STATISTICS, strict=True
        ):
            box.markdown(f":small[{_PARTS[statistic]}]")
        for group in groups:
            for time in TIMES:
                title, *boxes = st.columns(widths, vertical_alignment="center")
                line = f"{group or ''} {TIME_LABELS[time]}".strip().capitalize()
                title.container(key=f"wide_only_{group}_{time}").markdown(f":small[**{line}**]")
                for box, statistic in zip(boxes, STATISTICS, strict=True):
                    with box:
                        _column(
                            work,
                            f"{line}: {_PARTS[statistic]}",
                            _slot(plan, Slot(statistic, time, group)),
                        )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        for group in groups:
            _column(
                work,
                f"{group or ''} before-after correlation".strip().capitalize(),
                _slot(plan, Slot("rho", None, group)),
                width=300,
            )
        if plan.layout == "comparison":
            swap = "Swap treatment and control"
            st.button(
                swap,
                icon=":material/swap_vert:",
                on_click=lambda: keep(current().planned(replace(swapped(current().plan), sides_known=True))),
            )


def review(work: Import) -> None:
    problems, doubts = list[str](), work.warnings()
    for part, checked in work.draft.parts:
        under = f"{part.name} · " if len(work.draft.parts) > 1 else ""
        problems += (under + line for line in looks.by_study(checked.problems))
        doubts += (f"{under}{hint}" for hint in hints(checked.studies, "absolute"))
    if problems:
        how = "after the import" if work.draft.as_typed else "in the table. They come in unticked"
        st.markdown(f":material/block: **Some studies have problems,** for you to mend {how}.")
        looks.bullets(problems)
    _borrowing(work)
    if doubts:
        st.markdown(":material/lightbulb: **Worth a second look**")
        looks.bullets(doubts)
    if not work.draft.as_typed:
        _other_columns(work)
    if notes := work.draft.data.notes:
        with st.expander(f"What was done ({len(notes):,})"):
            looks.bullets([note.text for note in notes])


def _borrowing(work: Import) -> None:
    asked = bool(work.answers.replies.get(converting.BORROW))
    if asked or converting.borrowable(work.draft.data):
        st.checkbox(
            "Borrow the missing SDs from similar studies",
            help="Each is the pooled SD of the studies with the same outcome, measure and unit. "
            "Sensitivity then leaves these rows out, and varies their SDs.",
            **_bound("borrow", asked, lambda now, new: now.replying(converting.BORROW, "yes" * new)),
        )


def _other_columns(work: Import) -> None:
    plan = work.plan
    with st.expander(f"Other columns to keep ({len(plan.extras)})"):
        direction, randomised = st.columns(2)
        with direction:
            _column(work, "Which way is better (higher or lower)", _answer("direction", plan.direction))
        with randomised:
            _column(work, "Randomised (yes or no)", _answer("randomised", plan.randomised))
        others = dict.fromkeys([*spare(work.sheet.cells, plan), *plan.extras])
        st.multiselect(
            "As covariates or filters", list(others), **_answer("extras", list(plan.extras), tuple)
        )


def _column(work: Import, label: str, binding: Mapping[str, Any], **options: Any) -> None:
    st.selectbox(
        label,
        work.sheet.cells.columns,
        index=None,
        format_func=work.first_values.__getitem__,
        placeholder="None",
        **options,
        **binding,
    )


def _bound(name: str, value: T, change: Callable[..., Import], *, gradual: bool = False) -> dict[str, Any]:
    """Arguments for a widget that shows `value`. `change` takes the import and the new value."""
    return state.bind(f"import:{name}", value, lambda new: keep(change(current(), new)), gradual=gradual)


def _answer(name: str, value: object, convert: Callable[[Any], object] = lambda new: new) -> dict[str, Any]:
    return _bound(name, value, lambda now, new: now.answered(**{name: convert(new)}))


def _role(work: Import, role: str) -> dict[str, Any]:
    return _bound(role, work.column_for(role), lambda now, new: now.with_column_for(role, new))


def _slot(plan: Plan, slot: Slot) -> dict[str, Any]:
    def change(now: Import, column: str | None) -> Import:
        columns = {**now.plan.columns, slot: column}
        return now.answered(columns={part: name for part, name in columns.items() if name})

    return _bound(str(slot), plan.columns.get(slot), change)
