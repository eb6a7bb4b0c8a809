"""The headline for a conclusion that depends on regression to the mean."""

from metadid_core.model import Settings

UNSETTLED = "There are two possible results, and the data cannot choose between them."
_IN_USE = "The rest of the analysis uses this result."
_PARALLEL = "the treated groups would have changed {} the control groups (parallel trends)"
_PICKED = (
    "the treated groups were picked for high or low baseline values, and would have moved back towards the "
    "average anyway (regression to the mean)"
)


def double_headline(own: str, other: str, settings: Settings) -> list[str]:
    """Return a heading and two paragraphs, given the sentences of the main analysis and of the other result.

    Neither result leads until the user has said how the groups were chosen.
    """
    parallel = _PARALLEL.format(
        "by the same ratio as" if settings.analysis_scale.display.log_axis else "like"
    )
    assumed, instead = (_PICKED, parallel) if settings.regression_to_mean else (parallel, _PICKED)
    second = f"Suppose instead that {instead}. {_then(other)}"
    if settings.regression_to_mean or settings.selection_ruled_out:
        return [own, f"This assumes that {assumed}.", f"{second} The data cannot choose between the two."]
    return [UNSETTLED, f"Suppose that {assumed}. {_then(own)} {_IN_USE}", second]


def _then(sentence: str) -> str:
    return f"Then {sentence[0].lower()}{sentence[1:]}"
