"""Every change that the Data screen makes to the work."""

from collections.abc import Collection, Iterable, Mapping, Sequence

import streamlit as st

from metadid_core.review import edits
from metadid_core.review.outcome import Source
from metadid_core.review.replacing import with_source
from metadid_core.review.review import Review
from metadid_core.studies.checks import check
from metadid_core.studies.columns import describe
from metadid_core.studies.dataset import Dataset
from metadid_core.studies.problems import Fix, Problem, listed
from pages.shared import state
from pages.shared.examples import is_own
from pages.shared.persistence.workspace import title_of
from pages.shared.text import plain


def ask_whether_to_add(key: str, usually: bool | None = None) -> bool | None:
    """True to add new studies to this review, False to start another; None until the user says.

    An example gives way unless it is kept. `usually` is the answer that stands over the user's own studies.
    """
    data = state.analysis().data
    if not data.table.rows:
        return True
    add: bool | None = st.radio(
        "Where should the studies go?",
        (True, False),
        index=None,
        format_func=lambda add: "Add them to this review" if add else "Start a new review",
        horizontal=True,
        **state.drafted(f"add:{key}:{is_own(data)}", usually if is_own(data) else False),
    )
    return add


def bring_in(
    data: Dataset,
    action: str,
    *,
    add: bool,
    leave_out: Collection[str] = (),
    title: str = "",
    source: Source | None = None,
    outcome: str = "",
) -> None:
    """Added rows go to a new `outcome` if one is named. Raises DataError if the table would grow past its limit."""
    state.discard_drafts("add:")
    if add:
        review = state.review().with_outcome(outcome) if outcome else state.review()
        review = review.with_more(data, leave_out)
    else:
        # The answers about the old outcome, above all which way is better, must not pass for the new one's.
        review = Review.from_data(data, leave_out, engine=state.work().settings.engine)
    if source:
        review = with_source(review, source, data, leave_out)
    if add:
        state.revise(review, action)
    else:
        state.workspace().begin(review, title or title_of(data), action, listed=bool(data.table.rows))
        state.set("new outcomes", review.several)


def edit(changes: edits.Changes, action: str | None = None) -> None:
    data = state.analysis().data
    take(
        edits.edit_with_copies(data, changes),
        action or edit_action(changes, dict(enumerate(check(data).ids))),
    )


def take(edited: edits.Edited, action: str) -> None:
    work = state.work()
    state.change(work.with_data(edited.data, edited.moved(check(work.analysis.data).ids)), action)
    say_what_followed(edited, edited.followed)


def say_what_followed(edited: edits.Edited, cells: Iterable[tuple[int, str]]) -> None:
    if names := list(dict.fromkeys(edited.names[row] for row, _ in cells)):
        text = f"The same group of people is in {listed(names)}, so the number was changed there too."
        st.toast(plain(text), icon=":material/link:", duration="long")


def edit_action(changes: edits.Changes, names: Mapping[int, str]) -> str:
    if len(changes) != 1:
        return f"editing {len(changes):,} cells"
    ((row, column),) = changes
    return f"editing the {describe(column)} of {names[row]}" if row in names else "starting a row"


def fix(remedy: Fix) -> None:
    """A scale that the data force is their effect measure from then on."""
    settings = dict(remedy.settings)
    work = state.work().with_settings(**settings)
    state.change(work.with_measure(work.settings.scale) if "scale" in settings else work, f"“{remedy.label}”")


def dispensable(problems: Sequence[Problem]) -> list[str]:
    """The studies with problems, unless leaving them out would leave none."""
    faulty = list(dict.fromkeys(problem.study for problem in problems if problem.study))
    return faulty if {study.id for study in state.analysis().studies} - set(faulty) else []


def leave_out(studies: Iterable[str]) -> None:
    work, names = state.work(), list(studies)
    action = f"leaving out {names[0] if len(names) == 1 else f'{len(names):,} studies'}"
    state.change(work.with_settings(exclude=[*work.settings.exclude, *names]), action)


def include(name: str) -> None:
    work = state.work()
    others = [other for other in work.settings.exclude if other != name]
    state.change(work.with_settings(exclude=others), f"including {name}")


def include_all() -> None:
    state.change(state.work().with_settings(exclude=()), "ticking all")


def delete_left_out() -> None:
    analysis = state.analysis()
    excluded = set(analysis.settings.exclude)
    rows = [row for row, name in enumerate(check(analysis.data).ids) if name in excluded]
    edit(edits.deletion(analysis.data, rows), "deleting the unticked studies")


def add_column(name: str | None) -> None:
    if name and name.strip():
        # The table may have the column already, but empty and so not on the screen.
        state.set("added columns", {*(state.get("added columns") or ()), name})
        state.delete("editor")
        state.change(
            state.work().with_data(edits.with_column(state.analysis().data, name)), "adding a column"
        )
