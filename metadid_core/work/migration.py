"""Convert analyses saved in formats 1 and 2, so that they keep their meaning."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any

from pydantic import Field

from metadid_core.model.analysis import Analysis, Scenario
from metadid_core.model.distributions import Real
from metadid_core.model.normalisation import Standardiser
from metadid_core.model.priors import Priors
from metadid_core.model.scale_conversion import Stated, as_stated, with_converted
from metadid_core.model.settings import USUAL_RHO, Settings, options
from metadid_core.studies import numbers, tables, words
from metadid_core.studies.checks import check
from metadid_core.studies.columns import CELL_COUNTS, CLUSTERING, ROW_LABELS, as_covariate
from metadid_core.studies.dataset import Dataset
from metadid_core.studies.hints.hint import dismissal_key
from metadid_core.studies.rows import inferred_design, possible_designs
from metadid_core.studies.study import ScaleName, named_measures
from metadid_core.work import answers, edits
from metadid_core.work.work import OutcomeAnalysis

#: What formats 1 and 2 wrote for settings that nobody had chosen, and whose defaults have since been corrected.
_OLD_DEFAULTS = {"standardiser": "baseline", "trend_covariates": [], "assumed_rho": USUAL_RHO}
#: Format 2 saved a dismissed warning as "studies: text". These patterns match the start of each text.
_OLD_WARNINGS = {
    "sd_like_se": "An SD is as small",
    "mixed_units": "The values are of",
    "ratios": "The relative effects all",
    "outlying_effect": "Its effect,",
    "outlying_se": "Its standard error,",
    "zero_means": "The means for",
    "outlying_mean": "The mean for",
    "outlying_sd": "The SD for",
    "baseline_gap": "The arms start",
    "change_mismatch": "The (control|treatment) change is",
    "impossible_sds": "The (control|treatment) arm's SDs",
    "tiny_group": "An arm has only",
    "unequal_groups": "The control arm has",
    "total_row": "It has as many",
    "repeated_results": "(Both arms|The treatment arms) have",
    "control_sizes_differ": "The control arms have",
    "same_baseline": "The treatment arms start",
    "repeated_effect": "The effects and their",
    "two_kinds": "Where “",
}


def drop_old_defaults(document: dict[str, Any]) -> list[bool]:
    """Remove the old defaults from a document of format 1 or 2, in place, so that today's apply.

    Returns, for each outcome, whether it or one of its scenarios used the model of the first release.
    """
    first_model = []
    for outcome in [document, *_objects(document.get("more_outcomes"))]:
        holders = [outcome, *_objects(outcome.get("scenarios"))]
        used = document["version"] == 1
        for settings in _objects([holder.get("settings") for holder in holders]):
            used |= settings.pop("first_release_model", False) is True
            for name, old in _OLD_DEFAULTS.items():
                if settings.get(name) == old:
                    del settings[name]
        first_model.append(used)
    return first_model


def _objects(values: object) -> list[dict[str, Any]]:
    """Return the JSON objects in a list. Anything else is left for validation to refuse."""
    return [value for value in values if isinstance(value, dict)] if isinstance(values, list) else []


def with_fittable_scenarios(work: OutcomeAnalysis) -> OutcomeAnalysis:
    """Give the old default correlation to scenarios that would otherwise have to ask for one."""

    def fittable(scenario: Scenario) -> Scenario:
        studies = Analysis(work.analysis.data, scenario.settings).studies
        if not Standardiser(studies, scenario.settings).must_ask_for_rho:
            return scenario
        return Scenario(scenario.name, scenario.settings.replace(assumed_rho=USUAL_RHO))

    return replace(work, scenarios=tuple(map(fittable, work.scenarios)))


def from_version_1(analysis: Analysis, scenarios: tuple[Scenario, ...]) -> OutcomeAnalysis:
    """Convert an analysis from format 1 to format 2, writing in the answers that blank cells implied."""
    work = _with_own_columns(
        OutcomeAnalysis.answered(analysis, scenarios), (*ROW_LABELS, *CLUSTERING, "crossover")
    )
    data = answers.taken_as_not_randomised(_with_one_direction(_with_designs(work.analysis.data)))
    return _revised(work, data, lambda own: own.replace(exclude=tables.rows_called(data.table, own.exclude)))


def from_version_2(work: OutcomeAnalysis) -> OutcomeAnalysis:
    """Convert an outcome from format 2 to format 3.

    A mean difference across measures counts as confirmed. A covariate is renamed if its name is now that of a
    standard column. Dismissed warnings are converted from sentences to keys.
    """
    every = (work.settings, *(scenario.settings for scenario in work.scenarios))
    covariates = {name for settings in every for names in settings.chosen_columns.values() for name in names}
    work = _with_own_columns(work, covariates & {*CELL_COUNTS, "same_people"})
    work = replace(work, dismissed=tuple(map(_as_dismissal_key, work.dismissed)))
    several = len(named_measures(check(work.analysis.data).studies)) > 1
    return _revised(
        work,
        work.analysis.data,
        lambda own: own.replace(measures_share_unit=several and own.scale == "absolute"),
    )


def _as_dismissal_key(sentence: str) -> str:
    """Convert a dismissed warning from the sentence that format 2 saved to its `key`."""
    for code, opening in _OLD_WARNINGS.items():
        if match := re.search(f": (?={opening})", sentence):
            return dismissal_key(code, sentence[: match.start()], sentence[match.end() :])
    return sentence


def _revised(work: OutcomeAnalysis, data: Dataset, revise: Callable[[Settings], Settings]) -> OutcomeAnalysis:
    """Replace an outcome's data, and apply `revise` to its settings and to those of every scenario."""
    scenarios = tuple(Scenario(scenario.name, revise(scenario.settings)) for scenario in work.scenarios)
    return replace(work, analysis=Analysis(data, revise(work.settings)), scenarios=scenarios)


@dataclass(frozen=True)
class ScaleChoices:
    """The settings that format 2 stored for a scale that was not in use."""

    scale: ScaleName
    priors: Priors
    pp_trend_shift: Real
    threshold: Annotated[Real, Field(ge=0)] | None


def with_other_scales(work: OutcomeAnalysis, others: Sequence[ScaleChoices]) -> OutcomeAnalysis:
    """Turn format 2's settings for unused scales into scenarios, and convert an unanswered threshold."""
    scenarios = {scenario.name: scenario for scenario in work.scenarios}
    for left in others:
        settings = work.settings.replace(**vars(left) | {"threshold": left.threshold or 0})
        if any(each.name != "threshold" for each in as_stated(settings)):
            name = f"As set on “{options('scale')[left.scale]}”"
            scenarios.setdefault(name, Scenario(name, settings))
    awaited = [name for name in map(str, work.unanswered) if name == "threshold"]
    sizes = [
        Stated(name, x.threshold, x.scale, work.settings.unit)
        for name in awaited
        for x in others
        if x.threshold
    ]
    stated = tuple(size.converted_for(work.analysis) for size in sizes[-1:])
    return replace(
        work,
        analysis=with_converted(work.analysis, stated),
        scenarios=tuple(scenarios.values()),
        unanswered=tuple(name for name in work.unanswered if name == "benefit"),
        stated=work.stated + stated,
    )


def _with_own_columns(work: OutcomeAnalysis, taken: Collection[str]) -> OutcomeAnalysis:
    """Mark the user's columns as covariates if their names are among the reserved names in `taken`."""
    data, names = work.analysis.data, dict[str, str]()
    for column in data.table.columns:
        name = column
        while name.strip() in taken or (name != column and name in data.table.columns):
            name = as_covariate(name.strip())
        names[column] = name

    def renamed(settings: Settings) -> Settings:
        columns = settings.chosen_columns.items()
        return settings.replace(
            **{key: [names.get(name, name) for name in chosen] for key, chosen in columns}
        )

    return _revised(work, replace(data, table=replace(data.table, columns=tuple(names.values()))), renamed)


def _with_designs(data: Dataset) -> Dataset:
    """Write in the design that format 1 inferred, wherever today's inference would differ."""
    changes: dict[tuple[int, str], str] = {}
    for row, record in enumerate(tables.records(data.table)):
        given = {name for name, cell in record.items() if not numbers.is_missing(cell)}
        possible = possible_designs(given)
        if "design" not in given and possible and possible[0] != inferred_design(given):
            changes[row, "design"] = possible[0]
    return edits.edit(data, changes).data if changes else data


def _with_one_direction(data: Dataset) -> Dataset:
    """Fill blank directions of benefit if all the stated ones agree, as format 1 assumed."""
    cells = tables.by_column(data.table).get("direction", ())
    given = {way for cell in cells if (way := words.DIRECTION_WORDS.get(words.squash(cell)))}
    return answers.with_blanks_as(data, "direction", *given) if len(given) == 1 else data
