"""The question that settles which result leads, when regression to the mean could change the conclusion."""

import streamlit as st

from metadid_core.model import average_study, baseline_correlation
from metadid_core.results import Fit
from metadid_core.wording import departures
from pages.shared import glossary, state
from pages.shared.text import plain

YES, NO, UNKNOWN = "Yes", "No", "I do not know"


def ask(fit: Fit, other: Fit) -> None:
    """Ask whether the treated groups were picked for their baseline values. `other` is the fit's second result."""
    settings = fit.settings
    share = settings.regression_to_mean or other.settings.regression_to_mean

    def answer(choice: str) -> None:
        """Set the regression-to-the-mean settings from the answer about selection on baseline values."""
        changes = {"regression_to_mean": share * (choice == YES), "selection_ruled_out": choice == NO}
        state.change(state.work().with_settings(**changes), "saying how the treated groups were chosen")

    given = YES if settings.regression_to_mean else NO if settings.selection_ruled_out else UNKNOWN
    gap = fit.units.difference(average_study(fit.model, fit.medians).imbalance, fit.mixed_directions)
    basis = " The studies give nothing to base that share on." * (baseline_correlation(fit.model) is None)
    with st.container(border=True, key="selection", gap="xsmall"):
        st.radio(
            "**Were the treated groups picked because of their baseline values?** For example, they may have "
            "been the sickest patients, or the places with the most accidents.",
            [YES, NO, UNKNOWN],
            horizontal=True,
            **state.bind("picked", given, answer),
        )
        st.caption(
            f"In the studies that were not randomised, the treated groups began {plain(gap)} than the control "
            f"groups, on average. The result that allows for {glossary.link('regression to the mean')} assumes "
            f"that {departures.closing(share)}.{basis} You can change it on Assumptions, under Parallel trends."
        )
