"""The "All outcomes" view of Results, with the tabs that set up and edit a review's outcomes."""

from pages.findings import findings_view, managing, questions
from pages.shared import panels, state

panels.results_views()
tabs = {"Questions": questions.show, "Edit outcomes": managing.outcomes}
if state.review().several:
    tabs = {"Summary": findings_view.show, **tabs, "Copy settings": managing.copying}
panels.lazy_tabs("findings", tabs)
