"""Notes that accompany sweeps and scenarios."""

from collections.abc import Sequence

from metadid_core.wording.printing import joined

SLOPES_DIFFER = "The main analysis gives each slope a prior of its own. The sweep gives them all the same."
RHO_IS_LEARNED = (
    "The main analysis estimates missing correlations from reported ones. "
    "The sweep sets them to each value in turn."
)
DOUBT_RANGE = (
    "At 0, uncontrolled studies have the same average time trend as control groups. "
    "At the far right, only the controlled studies count."
)
NAMES_GONE = "It names a study or a column that the data no longer have."


def on_present_scale(scenarios: Sequence[str]) -> str:
    """Return a sentence saying that these scenarios were converted to the present scale, or "" if none was."""
    if not scenarios:
        return ""
    names, were = joined([f"“{name}”" for name in scenarios]), "were" if len(scenarios) > 1 else "was"
    return f"{names} {were} kept on another scale, and {were} converted to this one for the comparison."
