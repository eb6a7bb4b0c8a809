"""The controls for everything in a mapping but its columns: the sheet, decisions, units, filters and corrections."""

from dataclasses import replace
from functools import partial
from typing import Any

import streamlit as st

from metadid_core.importing import CHOICES, LAYOUTS, ImportMapping, UnitConversion
from metadid_core.reading import files, spelling
from metadid_core.studies import DataError
from pages.data import formatting
from pages.data.importer import session
from pages.data.importer.draft import Draft
from pages.shared import state
from pages.shared.text import plain

_MOST_SHOWN = 20


def reading(draft: Draft) -> None:
    """Which sheet, in which encoding, and where its table lies."""
    file, mapping = draft.file, draft.mapping
    with st.container(horizontal=True, vertical_alignment="bottom"):
        if len(file.sheets) > 1:
            binding = session.bind("sheet", file.sheet.name, lambda draft, name: draft.read_again(sheet=name))
            st.selectbox(f"Sheet ({len(file.sheets)} in this file)", file.sheets, width=260, **binding)
        if file.has_encoding:
            encodings = {"": "Automatic", **files.ENCODINGS}
            chosen = mapping.encoding if mapping.encoding in encodings else ""
            binding = session.bind(
                "encoding", chosen, lambda draft, name: draft.read_again(encoding=name or None)
            )
            session.menu("If letters look wrong, choose the file's encoding", encodings, binding, width=330)
        if file.sheet.standard:
            return

        def region(name: str, *, gradual: bool = True) -> dict[str, Any]:
            """Return the widget arguments that edit one field of the sheet region to be read."""

            def edit(draft: Draft, value: Any) -> Draft:
                return draft.read_again(region=replace(draft.mapping.region, **{name: value}))

            return session.bind(name, getattr(mapping.region, name), edit, gradual=gradual)

        with st.popover("Where the table is", icon=":material/select_all:"):
            st.number_input("Row of the first heading", 1, placeholder="Automatic", **region("first_row"))
            if mapping.region.first_row:
                st.number_input("Number of heading rows", 0, 10, **region("heading_rows"))
            st.number_input("Last row of the table", 1, placeholder="Automatic", **region("last_row"))
            st.checkbox("Each study is a column, not a row", **region("transposed", gradual=False))


def layout(draft: Draft) -> None:
    """Show the control that asks what one row of the sheet represents."""
    st.segmented_control(
        "One row is",
        LAYOUTS,
        format_func=LAYOUTS.__getitem__,
        required=True,
        wrap=True,
        help="A comparison has treated and control groups side by side. A change here resets the columns below.",
        **session.bind("layout", draft.mapping.layout, Draft.with_layout),
    )


def decisions(draft: Draft) -> None:
    """Those that this sheet calls for. One that is open has the same look as an unconfirmed guess."""
    for name, finding in draft.result.findings.items():
        chosen, options = draft.mapping.choices.get(name) or None, CHOICES[name]
        with st.container(border=True, key=f"{'decided' if chosen else 'unconfirmed'}_{name}"):
            binding = session.bind(f"choice:{name}", chosen, partial(_with_choice, name=name))
            st.radio(plain(finding), options, index=None, format_func=options.__getitem__, **binding)


def _with_choice(draft: Draft, option: str, name: str) -> Draft:
    """Return a draft with `option` recorded as the answer to the import question `name`."""
    return draft.changed(choices={**draft.mapping.choices, name: option})


def conversions(draft: Draft, in_review: dict[str, str]) -> None:
    """For each outcome whose rows differ in unit, from one another or from the unit that it has `in_review`."""
    differing = {}
    for outcome, given in draft.result.units.items():
        if len(units := {spelling(unit): unit for unit in (in_review.get(outcome), *given) if unit}) > 1:
            differing[outcome] = units
    for at, (outcome, units) in enumerate(differing.items()):
        conversion = draft.mapping.units.get(outcome)
        to, factors = (
            (units.get(spelling(conversion.to), ""), conversion.factors) if conversion else (None, {})
        )
        others = [unit for unit in draft.result.units[outcome] if to and spelling(unit) != spelling(to)]
        settled = conversion and all(unit in factors for unit in others)
        with st.container(border=True, key=f"{'decided' if settled else 'unconfirmed'}_unit_{at}"):
            of = f" of “{plain(outcome)}”" if outcome else ""
            options = {unit: unit for unit in units.values()}
            options[""] = "Each its own, for a standardised or a percentage effect"
            binding = session.bind(f"unit:{outcome}", to, partial(_with_unit, outcome=outcome))
            session.menu(
                f"The results{of} differ in unit. Which should they be in?", options, binding, index=None
            )
            for unit in others:
                edit = partial(_with_factor, outcome=outcome, unit=unit)
                binding = session.bind(f"factor:{outcome}:{to}:{unit}", factors.get(unit), edit, gradual=True)
                st.number_input(plain(f"Multiply {unit} by this to give {to}"), 0.0, format="%g", **binding)
    if len(own := {name: UnitConversion() for name in differing if name not in draft.mapping.units}) > 1:
        label = f"Keep each row's own unit in these {len(own)} outcomes"
        session.button(label, "own units", lambda draft: draft.changed(units=own | draft.mapping.units))


def _with_unit(draft: Draft, unit: str | None, outcome: str) -> Draft:
    """Return a draft that converts an outcome to this unit, or does not convert it if `unit` is None."""
    others = {name: conversion for name, conversion in draft.mapping.units.items() if name != outcome}
    return draft.changed(units=others if unit is None else {**others, outcome: UnitConversion(to=unit)})


def _with_factor(draft: Draft, factor: float | None, outcome: str, unit: str) -> Draft:
    """Return a draft with the conversion factor for one unit of an outcome set or cleared."""
    old = draft.mapping.units[outcome]
    factors = {name: value for name, value in {**old.factors, unit: factor}.items() if value}
    return draft.changed(units={**draft.mapping.units, outcome: old.replace(factors=factors)})


def faulty_cells(draft: Draft) -> None:
    """Show inputs for correcting the first few cells that have problems."""
    if not (faulty := list(draft.result.faulty_cells.items())):
        return
    with st.container(border=True, key="unconfirmed_cells"):
        st.markdown(
            ":orange[:material/edit:] **Correct these cells in the sheet's own units, or blank them.**"
        )
        for (row, column), cause in faulty[:_MOST_SHOWN]:
            if column in draft.cells:
                _cell(draft, row, column, f"Row {row}, {column}: {cause}")
        if len(faulty) > _MOST_SHOWN:
            st.caption(f"{len(faulty) - _MOST_SHOWN:,} more will follow.")


def _cell(draft: Draft, row: int, column: str, label: str) -> None:
    """A box that corrects one cell of the sheet."""

    def edit(draft: Draft, text: str) -> Draft:
        return draft.with_correction(row, column, text)

    binding = session.bind(f"cell:{label}", str(draft.cells.at[row, column]), edit, gradual=True)
    st.text_input(plain(label), **binding)


def filters(draft: Draft) -> None:
    """Show the controls that keep or exclude rows according to a column's values."""
    for name, verb in (("keep", "Keep only the rows where"), ("drop", "Leave out the rows where")):
        rules: dict[str, tuple[str, ...]] = getattr(draft.mapping, name)
        for column, values in rules.items():
            with st.container(horizontal=True, vertical_alignment="bottom"):
                edit = partial(_with_filter, name=name, column=column)
                st.multiselect(
                    f"{verb} {plain(column)} is",
                    list(dict.fromkeys([*values, *draft.cells[column].unique()[:5_000]])),
                    format_func=lambda cell: cell or "(blank)",
                    **session.bind(f"{name}:{column}", list(values), edit),
                )
                session.button("Remove", f"un{name}:{column}", partial(edit, values=None))
    with st.container(horizontal=True):
        for name, verb in (("keep", "Keep only"), ("drop", "Leave out")):
            unused = [column for column in draft.cells.columns if column not in getattr(draft.mapping, name)]
            binding = session.bind(f"new {name}", None, partial(_with_new_filter, name=name))
            st.selectbox(
                f"{verb} some rows, by a column", unused, None, placeholder="Choose a column", **binding
            )


def _with_new_filter(draft: Draft, column: str | None, name: str) -> Draft:
    """Return a draft with an empty keep or drop filter on this column, if a column was chosen."""
    return _with_filter(draft, [], name, column) if column else draft


def _with_filter(draft: Draft, values: list[str] | None, name: str, column: str) -> Draft:
    """Return a draft with a column's keep or drop filter set to `values`, or removed if `values` is None."""
    rules = {**getattr(draft.mapping, name), column: values}
    return draft.changed(**{name: {key: tuple(cells) for key, cells in rules.items() if cells is not None}})


def corrections(draft: Draft) -> None:
    """Show the controls for correcting any cell and for undoing earlier corrections."""
    with st.container(horizontal=True, vertical_alignment="bottom"):
        row = st.number_input("Row", 1, value=None, width=130, key="import:cell row")
        column = st.selectbox("Column", draft.cells.columns, index=None, width=240, key="import:cell column")
        if row and row in draft.cells.index and column:
            _cell(draft, row, column, f"Row {row}, {column}")
    for at, each in enumerate(made := draft.mapping.corrections):
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown(plain(f"Row {each.row}, {each.column}, is read as “{each.text}”."))
            undo = partial(Draft.changed, corrections=(*made[:at], *made[at + 1 :]))
            session.button("Take back", f"uncorrect:{at}", undo, type="tertiary")


def saving(draft: Draft) -> None:
    """Show the controls for saving the mapping as JSON and loading a saved mapping."""
    with st.popover("Save or load the mapping", icon=":material/save:"):
        st.caption("A saved mapping reads the same sheet again, here or with `metadid fit FILE --mapping`.")
        st.download_button(
            "Save the mapping", draft.mapping.to_json, "mapping.json", "application/json", on_click="ignore"
        )
        file = st.file_uploader(
            "Load a mapping", type="json", max_upload_size=5, key=state.current_key("mapping file")
        )
        if file is None:
            return
        try:
            mapping = ImportMapping.from_json(file.getvalue())
        except DataError as error:
            formatting.refusal(error.problems)
            return
    session.change(lambda draft: Draft.of(draft.file.content, mapping))
    state.renew("mapping file")
    st.rerun()
