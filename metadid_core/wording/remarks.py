"""Why a sweep does not pass through the user's analysis, and why a scenario is not drawn."""

from metadid_core.model.settings import options
from metadid_core.studies.study import Scale

SLOPES_DIFFER = "The main analysis gives each slope a prior of its own. The sweep gives them all the same."
RHO_IS_LEARNED = "The main analysis learns missing correlations from reported ones. The sweep fixes them."
DOUBT_RANGE = "At 0 the borrowed trend is fully trusted. At the right, only the controlled studies count."
NAMES_GONE = "It names a study or a column that the data no longer have."


def on_another_scale(scale: Scale) -> str:
    return f"It is on another scale ({options('scale')[scale]})."
