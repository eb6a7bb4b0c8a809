"""An outcome whose unit has changed. No number that was stated in the old one may pass for the new."""

from dataclasses import replace

from metadid_core.model.analysis import Analysis, Scenario
from metadid_core.model.presets import exchanged, preset_of
from metadid_core.model.priors import Priors
from metadid_core.model.settings import Settings
from metadid_core.studies.dataset import Dataset
from metadid_core.studies.lists import listed
from metadid_core.studies.numbers import quote
from metadid_core.work.work import Work


def in_new_unit(work: Work, unit: str) -> tuple[Work, list[str]]:
    """For work whose data are already in `unit`. The sentences say which settings were given up."""
    data, home = work.analysis.data, work.with_scale("absolute")
    settings, lost = _cleared(home.settings, data)
    cleared = replace(home, analysis=Analysis(data, settings))
    if home.settings.threshold:  # A conclusion that has a size must not lose it, so the size is asked again.
        cleared = replace(cleared, unanswered=(*home.unanswered, "threshold"))
    if work.settings.scale == "absolute":
        work = replace(cleared, measure=work.measure)
    else:
        work = replace(work, other_scales=cleared.with_scale(work.settings.scale).other_scales)
    if work.forest.axis and work.forest.axis.scale == "absolute":
        work = replace(work, forest=replace(work.forest, axis=None))
    sentences = [f"Set {listed(lost)} again, in the new unit."] if lost else []
    scenarios = []
    for scenario in work.scenarios:
        settings, lost = _cleared(scenario.settings, data)
        scenarios.append(Scenario(scenario.name, settings.replace(unit=unit)))
        if lost:
            sentences.append(
                f"The scenario {quote(scenario.name)} loses {listed(lost)}, set in the old unit."
            )
    return replace(work.with_settings(unit=unit), scenarios=tuple(scenarios)), sentences


def _cleared(settings: Settings, data: Dataset) -> tuple[Settings, list[str]]:
    """Without what was stated in the outcome's own units, and the words for that."""
    if settings.scale != "absolute":
        return settings, []
    preset, free = preset_of(settings.priors), exchanged(settings.priors, Priors())
    stated = {
        "the threshold": settings.threshold,
        "the extra trend in uncontrolled studies": settings.pp_trend_shift,
        "your own priors": not preset and free != settings.priors,
    }
    analysis = Analysis(data, settings.replace(threshold=0, pp_trend_shift=0, priors=free))
    return (analysis.with_preset(preset) if preset else analysis).settings, [*filter(stated.get, stated)]
