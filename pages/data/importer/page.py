"""The one page of an import: the sheet, its mapping, and the studies that they give."""

from dataclasses import replace
from pathlib import PurePath

import pandas as pd
import streamlit as st

from metadid_core.importing import IN_THE_MAPPING, NO_RESULTS, ImportMapping, UnitConversion, why_no_results
from metadid_core.reading import Region, files, unit_columns
from metadid_core.review import replacing
from metadid_core.studies import DataError, Dataset, limits, listed, tables
from pages.data import actions, formatting
from pages.data.importer import column_controls, session, sheet_controls
from pages.data.importer.draft import Draft, File, sentence
from pages.data.importer.session import Progress
from pages.shared import state
from pages.shared.text import plain

PREVIEW_ROWS = 300
_MEGABYTES = limits.MAX_FILE_BYTES // 1_000_000
#: By a problem's code, what to do on this page, where the problem itself says what to write in a mapping file.
_REMEDIES = {"unmapped_value": "Choose one in the menus under that column, or set its role to “Not used”."}


def read(content: bytes | str, name: str, *, add: bool) -> None:
    """Open the page for this file, unless nothing that could be said on it would help."""
    with st.spinner("Reading…"):
        draft = Draft.of(content)
        file = draft.file
        hopeless = file.unreadable and File.read(content, ImportMapping(region=Region(1, 0))).unreadable
    if hopeless and len(file.sheets) < 2 and not file.has_encoding:
        formatting.refusal(file.unreadable)
        st.caption("Nothing was changed.")
        return
    # Rows in another unit than the outcome that they join must not be pooled with it unconverted.
    known = _units_in_review(draft) if add else {}
    foreign = {
        outcome: UnitConversion(to=known[outcome])
        for outcome, given in draft.result.units.items()
        if outcome in known
        and {unit_columns.spelling(unit) for unit in given} - {unit_columns.spelling(known[outcome])}
    }
    session.begin(draft.changed(units=foreign) if foreign else draft, name, add=add)
    st.rerun()


def _units_in_review(draft: Draft) -> dict[str, str]:
    """Return the unit that the review already uses for each imported outcome, where there is one."""
    review = state.review()
    places = {
        outcome: review.place_of(outcome) if outcome else review.current for outcome in draft.result.units
    }
    known = {
        name: unit_columns.shared(review.datasets[at].table) for name, at in places.items() if at is not None
    }
    return {name: unit for name, unit in known.items() if unit}


def show(progress: Progress) -> None:
    """Show the import screen, with the mapping controls, the result and a preview of the table."""
    with st.container(horizontal=True, vertical_alignment="center"):
        st.subheader(f"Importing {plain(progress.name)}", anchor=False, width="stretch")
        if has_file := session.has_file():
            sheet_controls.saving(session.current())
        st.button("Cancel", on_click=session.close, type="tertiary", icon=":material/close:")
    with st.container():
        if session.is_replacing(progress):
            _offer_corrected_file(progress, needed=not has_file)
        elif not has_file:
            _ask_again(progress)
    if not has_file:
        return
    draft = session.current()
    mapping, outcome = st.columns([5, 3], gap="medium")
    with mapping:
        _mapping(draft, progress)
    with outcome, st.container(key="import_result"):
        if not draft.file.unreadable:
            _result(draft, progress)
    if draft.result.data.table.rows:
        _studies(draft)


def _mapping(draft: Draft, progress: Progress) -> None:
    """Show a preview of the sheet and the controls that say how it is read."""
    if draft.file.unreadable:
        formatting.refusal(draft.file.unreadable)
        st.caption("If you can say where one table lies in the sheet, it can still be read.")
        sheet_controls.reading(draft)
        return
    cells = draft.file.sheet.cells.head(PREVIEW_ROWS)
    _table(cells, list(cells.columns), "sheet", rows=4)
    sheet_controls.reading(draft)
    sheet_controls.layout(draft)
    with st.container(key="import_questions"):
        column_controls.unconfirmed(draft)
        sheet_controls.decisions(draft)
        sheet_controls.conversions(draft, _units_in_review(draft) if progress.add else {})
        sheet_controls.faulty_cells(draft)
    with st.container(gap="xsmall"):
        column_controls.confirmed(draft)
    st.markdown("##### Rows", anchors=False)
    with st.container():
        sheet_controls.filters(draft)
    with st.expander("Correct a cell", icon=":material/edit:"):
        sheet_controls.corrections(draft)


def _result(draft: Draft, progress: Progress) -> None:
    """Show a summary of the imported data, its problems and warnings, and the Import button."""
    result, replacing = draft.result, session.is_replacing(progress)
    top, body = st.container(), st.container(key="understood", gap="xsmall")
    with body:
        _obstacles(draft)
        if result.data.table.rows:
            st.markdown("  \n".join(draft.tally()))
            formatting.design_counts(draft.studies)
            for study in draft.examples():
                st.markdown(f"![]({formatting.glyph(study.design)}) &nbsp;{plain(sentence(study))}")
        _remarks("Left out, or worth a look", [*result.exclusions(), *result.warnings], ":material/info:")
    with st.container():
        unticked = _incomplete(draft)
        _remarks("Numbers that look odd", draft.hints, ":material/warning:")
    with top:
        replacement = _replacement(draft, progress, unticked) if replacing and draft.ready else None
        data, outcome = _destination(draft, progress) if progress.add and not replacing else (result.data, "")
        disabled = not draft.ready or (replacing and replacement is None)
        if st.button("Import", type="primary", disabled=disabled, width="stretch"):
            _import(progress, data, unticked, outcome, replacement)


def _obstacles(draft: Draft) -> None:
    """What stands before Import. A problem that has a control of its own on the page is only counted."""
    problems = draft.result.problems
    own = [problem for problem in problems if problem.remedy.startswith(IN_THE_MAPPING)]
    if count := len(draft.mapping.unconfirmed) + len(own):
        things = "1 highlighted choice" if count == 1 else f"{count:,} highlighted choices"
        st.markdown(f":orange[:material/help: **Settle {things} to go on.**]")
    if NO_RESULTS in problems and (hopeless := why_no_results(draft.file.sheet)):
        formatting.refusal([hopeless])
    elif others := [problem for problem in problems if problem not in own]:
        shown = (replace(each, remedy=_REMEDIES.get(each.code, each.remedy)) for each in others[:5])
        st.warning("\n\n".join(map(formatting.in_words, shown)), icon=":material/help:")


def _remarks(title: str, sentences: list[str], icon: str) -> None:
    """Show the sentences, if there are any, as a collapsible bulleted list."""
    if sentences:
        with st.expander(f"{title} ({len(sentences):,})", expanded=len(sentences) <= 4, icon=icon):
            formatting.bullets(sentences)


def _incomplete(draft: Draft) -> list[str]:
    """List the rows with problems, and give those that are to come in unticked."""
    if not draft.faulty:
        return []
    several = len(draft.parts) > 1
    lines = [
        f"{part.name} · " * several + line
        for part, checked in draft.parts
        for line in formatting.by_study(checked.problems)
    ]
    _remarks("Rows with problems", lines, ":material/error:")
    leave_out = st.checkbox(
        "Leave incomplete rows out for now",
        help="They come in unticked, and can be corrected in the table.",
        **state.drafted("import:leave out", not draft.is_standard),
    )
    return draft.faulty if leave_out else []


def _replacement(draft: Draft, progress: Progress, unticked: list[str]) -> replacing.Replacement | None:
    """Show and return the result of replacing a source's rows, or show the problems and return None."""
    try:
        found = replacing.replace_source(
            state.review(), session.as_source(progress), draft.result.data, unticked
        )
    except DataError as error:
        formatting.refusal(error.problems)
        return None
    st.caption(
        "Only this source's rows are replaced. Your ticks and settings stay."
        + " No row changes." * (not found.changes)
    )
    _remarks("What will change", found.changes, ":material/difference:")
    _remarks("Changes of yours that no longer apply", found.lost, ":material/edit_off:")
    return found


def _destination(draft: Draft, progress: Progress) -> tuple[Dataset, str]:
    """The rows to add, and the name of a new outcome if they are to make one that the sheet does not name."""
    review, data = state.review(), draft.result.data
    if not (data.table.rows and any(own.table.rows for own in review.datasets)):
        return data, ""
    names = set(tables.typed_names(data.table))
    for source in review.sources:
        if any(names & set(tables.typed_names(each.data.table)) for each in source.outcomes):
            st.button(
                f"This is a corrected version of {plain(source.name)}",
                icon=":material/replay:",
                on_click=session.reopen,
                args=(source, draft.file.content),
            )
    (part, _), *others = draft.parts
    unknown = part.name and not others and review.place_of(part.name) is None
    if repeated := review.repeated_studies(data):
        st.warning(plain(f"The review already has {listed(list(repeated))}. They will be added again."))
    if not (unknown or (repeated and not part.name)):
        st.caption(plain(f"The studies will be added to “{state.workspace().title}”."))
        return data, ""
    name = part.name or (draft.file.sheet.name if len(draft.file.sheets) > 1 else None)
    name = name or ("New outcome" if progress.pasted else PurePath(progress.name).stem)
    usually = any(repeated.values()) if repeated else bool(review.work.settings.outcome)
    apart = st.radio(
        "What are these rows?",
        (True, False),
        format_func=lambda own: (
            f"An outcome of their own, “{plain(name)}”" if own else "More rows of this outcome"
        ),
        **state.drafted(f"import:apart:{usually}", usually),
    )
    return part.data, name if apart else ""


def _import(
    progress: Progress,
    data: Dataset,
    unticked: list[str],
    outcome: str,
    replacement: replacing.Replacement | None,
) -> None:
    """Put the imported data in the review and close the importer, or show why the data were refused."""
    try:
        if replacement:
            state.revise(replacement.review, f"importing {progress.name} again")
        else:
            actions.bring_in(
                data,
                "the import",
                add=progress.add,
                leave_out=unticked,
                title="" if progress.pasted else progress.name,
                source=session.as_source(progress),
                outcome=outcome,
            )
    except DataError as error:
        formatting.refusal(error.problems)
        return
    session.close()
    state.discard_drafts("source")
    state.discard_drafts("paste")
    st.rerun()


def _studies(draft: Draft) -> None:
    """Show the first rows of the table to be imported, with their source rows and conversion notes."""
    st.markdown("##### The table that will be imported", anchors=False)
    table = pd.DataFrame(formatting.shown_cells(draft.result.data.table)).head(PREVIEW_ROWS)
    titles = list(map(formatting.heading, table.columns))
    origins = draft.result.origins[:PREVIEW_ROWS]
    marks = {
        "Rows of the sheet": [listed(list(map(str, rows))) if rows else "" for rows, _ in origins],
        "What was done": [" ".join(note[0].upper() + note[1:] for note in notes) for _, notes in origins],
    }
    for title, cells in reversed(marks.items()):
        if any(cells):
            table.insert(1, title, cells, allow_duplicates=True)
            titles.insert(1, title)
    table.index += 1
    _table(table, titles, "studies", rows=9)
    if len(draft.result.origins) > PREVIEW_ROWS:
        st.caption(f"The first {PREVIEW_ROWS} of {len(draft.result.origins):,} rows are shown.")


def _table(cells: pd.DataFrame, titles: list[str], key: str, rows: int) -> None:
    """Show the cells under these column titles, scrolling if there are more than `rows` rows."""
    labels = {str(at): title for at, title in enumerate(titles)}
    # Under a new key the columns are measured afresh.
    with st.container(key=f"preview_{key}_{hash(tuple(titles))}"):
        height = 35 * (rows + 1) + 3 if len(cells) > rows else "content"
        st.dataframe(cells.set_axis(list(labels), axis=1), column_config=labels, height=height)  # type: ignore[arg-type]


def _offer_corrected_file(progress: Progress, *, needed: bool) -> None:
    """Offer to read a corrected file or pasted cells with the existing mapping."""
    if needed:
        st.info("The mapping was kept, but the file was not. Give the file again, or a corrected one.")
    with st.expander("Use a corrected file", expanded=needed, icon=":material/upload_file:"):
        key = state.current_key("corrected")
        file = st.file_uploader(
            "It is read with the same mapping.", type=files.SUFFIXES, max_upload_size=_MEGABYTES, key=key
        )
        text = progress.pasted and st.text_area("Or paste the cells", key=f"{key} cells")
    if content := file.getvalue() if file else text:
        mapping = session.current().mapping if session.current() else progress.mapping
        session.begin(Draft.of(content, mapping), progress.name, add=True, of=progress.of)
        state.renew("corrected")
        st.rerun()


def _ask_again(progress: Progress) -> None:
    """Ask for the original file or pasted cells again, and resume the import if the content matches."""
    st.info("The mapping was kept, but the file was not, since it is large or may hold people's own values.")
    if progress.pasted:
        content = st.text_area("Paste the same cells again").encode()
    else:
        content = file.getvalue() if (file := st.file_uploader("Choose the same file again")) else b""
    if content and session.resume(content):
        st.rerun()
    elif content:
        st.error("That is not the file that was being imported. Cancel, to import it afresh.")
