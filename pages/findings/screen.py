"""Findings: every outcome of the review in one table, and what is done to them together."""

from pages.findings import managing, questions, rows
from pages.shared import panels, state

tabs = {"Findings": rows.show, "Questions": questions.show, "Outcomes": managing.outcomes}
if state.review().several:
    tabs["Copy settings"] = managing.copying
panels.lazy_tabs("findings", tabs)
