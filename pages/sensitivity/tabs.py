"""The tabs of the Sensitivity screen, apart from Scenarios."""

from functools import partial

import streamlit as st

from metadid_core.charts.sensitivity.curves import sweep_chart, tipping_chart
from metadid_core.charts.sensitivity.specifications import specification_chart
from metadid_core.charts.sensitivity.trial_rows import overview_chart, trial_chart
from metadid_core.engines.posterior import FitError
from metadid_core.model.regression import as_level
from metadid_core.results.fit import Fit
from metadid_core.results.sensitivity.influence import leave_one_out
from metadid_core.results.sensitivity.overview import overview
from metadid_core.results.sensitivity.small_studies import UNCOUNTED
from metadid_core.results.sensitivity.specifications import MOST_COMBINATIONS, specification_curve
from metadid_core.results.sensitivity.subsets import columns, subsets
from metadid_core.results.sensitivity.sweeps import knobs, sweep
from metadid_core.results.sensitivity.tipping import tipping_point, why_no_tipping
from metadid_core.studies.study import by_study
from metadid_core.wording.notes import UNRELIABLE
from pages.sensitivity import findings, waiting
from pages.shared import captions, glossary, view_choices
from pages.shared.captions import rows_caption
from pages.shared.text import plain

STUDIES_SHOWN = 15


def one_at_a_time(fit: Fit) -> None:
    """Show the Overview tab."""
    st.caption(
        f"Each row shows the {glossary.link('pooled effect')} with one choice made differently. "
        "A design is left out only if the remaining studies can be analysed without it."
    )
    if found := waiting.finding("overview", fit, partial(overview, fit), "Try the alternatives"):
        findings.verdict(found)
        findings.choosable_chart(overview_chart(fit, found), found.trials, "overview")
        findings.reasons(found.trials)
        if found.naive:
            st.caption(
                f"{captions.NAIVE} It is shown for comparison, and never counts for or against the conclusion."
            )
        if found.adjusted:
            st.caption(UNCOUNTED)
        findings.numbers(found.table, "overview")


def crossed(fit: Fit) -> None:
    """Show the Combinations tab."""
    st.caption(
        "This specification curve changes several choices at once. Each column is one combination, and the "
        f"marks under it show what was changed. If there are over {MOST_COMBINATIONS} combinations, that many "
        "are picked at random."
    )
    job = partial(specification_curve, fit)
    if found := waiting.finding("curve", fit, job, "Fit the combinations", slow=True):
        findings.verdict(found)
        findings.choosable_chart(specification_chart(found), found.ranked, "curve")
        findings.numbers(found.table, "curve")


def each_study(fit: Fit) -> None:
    """Show the Leave one out tab."""
    if len(by_study(fit.model.studies)) == 1:
        st.info("There is only one study, so none can be left out.")
        return
    st.caption(rows_caption(fit, STUDIES_SHOWN))
    try:
        found = waiting.finding("influence", fit, partial(leave_one_out, fit), "Leave out each study in turn")
    except FitError:
        st.info(f"{UNRELIABLE} Try a simpler model.")
        return
    if found:
        findings.verdict(found)
        trials = found.rows(STUDIES_SHOWN)
        findings.choosable_chart(trial_chart(fit, trials, zoom=True), trials, "influence")
        findings.reasons(trials)
        findings.numbers(found.table, "influence", f"All {len(found.trials):,} as a table")


def filtered(fit: Fit) -> None:
    """Show the Filter studies tab."""
    if not (found_columns := columns(fit)):
        st.info(
            "There is nothing to filter by. Add a column in which the studies differ, such as risk of bias, "
            "on the Data screen."
        )
        return
    with st.container(horizontal=True, gap="large"):
        names = list(found_columns)
        name = st.selectbox("Column", names, width=260, **view_choices.bind("column", names, names[0]))
        column, cut = found_columns[name], None
        if column.cuts:
            bound = view_choices.bind("cut", column.cuts, column.middle)
            cut = st.select_slider("Cut in two at", column.cuts, format_func=as_level, width=320, **bound)
        only = st.radio(
            "Fit",
            [False, True],
            format_func=lambda only: "Each group alone" if only else "Without each group",
            horizontal=True,
            **view_choices.bind("alone", [False, True], False),
        )
    job = partial(subsets, fit, column, cut, only)
    if found := waiting.finding("subsets", fit, job, "Fit the subsets", choices=(name, cut, only)):
        findings.verdict(found)
        findings.choosable_chart(trial_chart(fit, found.trials), found.trials, "subsets")
        findings.reasons(found.trials)
        if only:
            st.caption(
                "A group that is fitted alone must estimate its own heterogeneity and biases. The forest "
                "plot's subtotals use all the studies for these, so their intervals are usually narrower."
            )
        st.caption("To filter by several columns, load one subset and then choose the next column.")
        findings.numbers(found.table, "subsets")


def swept(fit: Fit) -> None:
    """Show the Sweeps tab."""
    st.caption("A sweep repeats the analysis for a range of values of one prior or assumption.")
    choices = knobs(fit)
    labels = list(choices)
    # The width of the effect's prior is the first thing that a sceptic asks about.
    name = st.selectbox("Sweep", labels, width=440, **view_choices.bind("sweep", labels, labels[1]))
    if found := waiting.finding(
        "sweep", fit, partial(sweep, fit, choices[name]), "Run the sweep", choices=name
    ):
        findings.verdict(found)
        findings.choosable_chart(sweep_chart(found), found.trials, "sweep", "the sweep’s ")
        if found.knob.note:
            st.caption(found.knob.note)
        findings.reasons(found.trials)
        findings.numbers(found.table, "sweep")


def tipping(fit: Fit) -> None:
    """Show the Tipping point tab."""
    if reason := why_no_tipping(fit):
        st.info(plain(reason))
        return
    st.caption(
        f"Uncontrolled studies are assumed to have roughly the same {glossary.link('time trend')} as the "
        "control groups. The tipping point is how different it would have to be to change the conclusion."
    )
    if found := waiting.finding("tipping", fit, partial(tipping_point, fit), "Look for the tipping point"):
        findings.verdict(found)
        findings.choosable_chart(tipping_chart(found), list(found.shifts), "tipping", "the extra trend ")
        if (shift := found.first_past()) is not None:
            st.button(
                f"Load a value just past it: {fit.units.shift(shift, fit.mixed_directions)}",
                on_click=partial(findings.load, {"pp_trend_shift": shift}, "a value past the tipping point"),
            )
        st.caption(captions.TICKS)
