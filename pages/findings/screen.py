"""The "All outcomes" view of Results, with the tabs that set up and edit a review's outcomes."""

from pages.findings import managing, questions, rows
from pages.shared import panels, state, toolbar

toolbar.results_views()
tabs = {"Questions": questions.show, "Edit outcomes": managing.outcomes}
if state.review().several:
    tabs = {"Summary": rows.show, **tabs, "Copy settings": managing.copying}
panels.lazy_tabs("findings", tabs)
