"""An outcome whose unit has changed. No number that was stated in the old one may pass for the new."""

from dataclasses import replace

from metadid_core.model.analysis import Analysis, Scenario
from metadid_core.model.conversion import as_stated, without_amounts
from metadid_core.model.settings import Settings, label
from metadid_core.studies.dataset import Dataset
from metadid_core.studies.lists import listed
from metadid_core.studies.numbers import quote
from metadid_core.work.work import Work


def in_new_unit(work: Work, unit: str) -> tuple[Work, list[str]]:
    """For work whose data are already in `unit`. The sentences say what its scenarios had to give up."""
    data, work = work.analysis.data, work.in_new_unit(unit)
    if work.forest.axis and work.forest.axis.scale == "absolute":
        work = replace(work, forest=replace(work.forest, axis=None))
    sentences, scenarios = [], []
    for scenario in work.scenarios:
        settings, lost = _cleared(scenario.settings, data)
        scenarios.append(Scenario(scenario.name, settings.replace(unit=unit)))
        if lost:
            sentences.append(
                f"The scenario {quote(scenario.name)} loses {listed(lost)}, set in the old unit."
            )
    return replace(work, scenarios=tuple(scenarios)), sentences


def _cleared(settings: Settings, data: Dataset) -> tuple[Settings, list[str]]:
    """Without what was stated in the outcome's own units, and the words for that."""
    if settings.scale != "absolute":
        return settings, []
    lost = dict.fromkeys(label(each.setting).lower() for each in as_stated(settings))
    return without_amounts(Analysis(data, settings)).settings, [f"the {name}" for name in lost]
