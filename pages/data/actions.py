"""The undoable changes that the Data screen makes to the review."""

from collections.abc import Collection, Iterable, Mapping, Sequence

import streamlit as st

from metadid_core.review import Review, Source, edits, replacing
from metadid_core.studies import Dataset, Fix, Problem, check, columns, listed
from pages.shared import state
from pages.shared.examples import is_own
from pages.shared.persistence.workspace import title_of
from pages.shared.text import plain


def ask_whether_to_add(key: str, usually: bool | None = None) -> bool | None:
    """Ask whether new studies join this review (True) or start another (False). None until answered.

    An example is replaced by default. `usually` is the default answer when the table holds the user's own
    studies.
    """
    data = state.analysis().data
    if not data.table.rows:
        return True
    places = {True: "Add them to this review", False: "Start a new review"}
    draft = state.drafted(f"add:{key}:{is_own(data)}", usually if is_own(data) else False)
    question = "Where should the studies go?"
    return st.radio(question, places, index=None, format_func=places.__getitem__, horizontal=True, **draft)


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
    """Add rows to the open review, or start a new review with them. Raises `DataError` past a limit.

    Added rows go to a new `outcome` if one is named. `source` records the file that they came from.
    """
    state.discard_drafts("add:")
    if add:
        review = state.review().with_outcome(outcome) if outcome else state.review()
        review = review.with_more(data, leave_out)
    else:
        # A new review must not inherit the old one's answers, especially the direction of benefit.
        review = Review.from_data(data, leave_out, engine=state.work().settings.engine)
    if source:
        review = replacing.with_source(review, source, data, leave_out)
    if add:
        state.revise(review, action)
    else:
        state.workspace().begin(review, title or title_of(data), action, listed=bool(data.table.rows))
        state.set("new outcomes", review.several)


def edit(changes: edits.Changes, action: str | None = None) -> None:
    """Change cells of the table, and the same numbers in other rows that share the edited group."""
    data = state.analysis().data
    action = action or edit_action(changes, dict(enumerate(check(data).ids)))
    take(edits.edit_with_copies(data, changes), action)


def take(edited: edits.Edited, action: str) -> None:
    """Make an edited dataset the current one."""
    work = state.work()
    state.change(work.with_data(edited.data, edited.moved(check(work.analysis.data).ids)), action)
    say_what_followed(edited, edited.followed)


def say_what_followed(edited: edits.Edited, cells: Iterable[tuple[int, str]]) -> None:
    """Tell the user which other rows changed because they share the edited group."""
    if names := list(dict.fromkeys(edited.names[row] for row, _ in cells)):
        text = f"The same group of people is in {listed(names)}, so the number was changed there too."
        st.toast(plain(text), icon=":material/link:", duration="long")


def edit_action(changes: edits.Changes, names: Mapping[int, str]) -> str:
    """Describe an edit for the Undo button. `names` has the row ids by row number."""
    if len(changes) != 1:
        return f"editing {len(changes):,} cells"
    ((row, column),) = changes
    return f"editing the {columns.describe(column)} of {names[row]}" if row in names else "starting a row"


def fix(remedy: Fix) -> None:
    """Apply a problem's change of settings. A new scale also becomes the outcome's effect measure."""
    settings = dict(remedy.settings)
    work = state.work().with_settings(**settings)
    state.change(work.with_measure(work.settings.scale) if "scale" in settings else work, f"“{remedy.label}”")


def dispensable(problems: Sequence[Problem]) -> list[str]:
    """Return the ids of the rows with problems, unless leaving them out would leave no study."""
    faulty = list(dict.fromkeys(problem.study for problem in problems if problem.study))
    return faulty if {study.id for study in state.analysis().studies} - set(faulty) else []


def leave_out(names: Sequence[str]) -> None:
    """Exclude the rows with these ids."""
    what = names[0] if len(names) == 1 else f"{len(names):,} studies"
    state.change(state.work().leaving_out(names), f"leaving out {what}")


def include(name: str) -> None:
    """Include an excluded row again."""
    work = state.work()
    others = [other for other in work.settings.exclude if other != name]
    state.change(work.with_settings(exclude=others), f"including {name}")


def include_all() -> None:
    """Include every row."""
    state.change(state.work().with_settings(exclude=()), "including all studies")


def delete_left_out() -> None:
    """Delete the excluded rows from the table."""
    analysis = state.analysis()
    excluded = set(analysis.settings.exclude)
    rows = [row for row, name in enumerate(check(analysis.data).ids) if name in excluded]
    edit(edits.deletion(analysis.data, rows), "deleting the unticked studies")


def add_column(name: str | None) -> None:
    """Add an empty column to the table, or show one that was hidden because it is empty."""
    if name and name.strip():
        # The table may have the column already, but empty and so not on the screen.
        state.set("added columns", {*(state.get("added columns") or ()), name})
        state.delete("editor")
        data = edits.with_column(state.analysis().data, name)
        state.change(state.work().with_data(data), "adding a column")
