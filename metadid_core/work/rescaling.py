"""Change an outcome's unit, so that no setting given in the old unit is read in the new one."""

from dataclasses import replace

from metadid_core.model.analysis import Analysis, Scenario
from metadid_core.model.scale_conversion import as_stated, without_amounts
from metadid_core.model.settings import Settings, label
from metadid_core.studies.dataset import Dataset
from metadid_core.studies.lists import listed
from metadid_core.studies.numbers import quote
from metadid_core.work.work import OutcomeAnalysis


def in_new_unit(work: OutcomeAnalysis, unit: str) -> tuple[OutcomeAnalysis, list[str]]:
    """Update an outcome whose data are now in `unit`. Also returns sentences on what its scenarios lost."""
    data, work = work.analysis.data, work.in_new_unit(unit)
    if work.forest.axis and work.forest.axis.scale == "absolute":
        work = replace(work, forest=replace(work.forest, axis=None))
    sentences, scenarios = [], []
    for scenario in work.scenarios:
        settings, lost = _cleared(scenario.settings, data)
        scenarios.append(Scenario(scenario.name, settings.replace(unit=unit)))
        if lost:
            sentences.append(
                f"The scenario {quote(scenario.name)} no longer sets {listed(lost)}, because the unit has changed."
            )
    return replace(work, scenarios=tuple(scenarios)), sentences


def _cleared(settings: Settings, data: Dataset) -> tuple[Settings, list[str]]:
    """Remove the settings that are in the outcome's own unit. Returns the new settings and the removed labels."""
    if settings.scale != "absolute":
        return settings, []
    lost = dict.fromkeys(label(each.setting).lower() for each in as_stated(settings))
    return without_amounts(Analysis(data, settings)).settings, [f"the {name}" for name in lost]
