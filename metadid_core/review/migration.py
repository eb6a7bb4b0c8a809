"""Convert analyses saved in formats 1 and 2, and say which corrected defaults affect them."""

import math
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Annotated, Any

from pydantic import Field

from metadid_core.model import (
    USUAL_RHO,
    Analysis,
    Borrowing,
    Priors,
    Scenario,
    Settings,
    distributions,
    grouping,
    normalisation,
    options,
    scale_conversion,
)
from metadid_core.review import edits
from metadid_core.review.outcome import DESIGN, OutcomeAnalysis
from metadid_core.studies import (
    CELL_COUNTS,
    DISPLAYS,
    ROW_LABELS,
    Dataset,
    ScaleName,
    check,
    columns,
    dismissal_key,
    listed,
    named_measures,
    numbers,
    rows,
    tables,
    words,
)

#: What formats 1 and 2 wrote for settings that nobody had chosen, and whose defaults have since been corrected.
_OLD_DEFAULTS = {"standardiser": "baseline", "trend_covariates": [], "assumed_rho": USUAL_RHO}
#: Standard columns since format 3. In an older file, a column with such a name is one of the user's own.
_RATIO_COLUMNS = {*columns.EVENTS, *columns.EXPOSURES, *columns.RATIOS, "imbalance", "imbalance_se"}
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
        """Give a scenario the usual assumed pre-post correlation if it cannot be fitted without one."""
        studies = Analysis(work.analysis.data, scenario.settings).studies
        if not normalisation.Standardiser(studies, scenario.settings).must_ask_for_rho:
            return scenario
        return Scenario(scenario.name, scenario.settings.replace(assumed_rho=USUAL_RHO))

    return replace(work, scenarios=tuple(map(fittable, work.scenarios)))


def from_version_1(analysis: Analysis, scenarios: tuple[Scenario, ...]) -> OutcomeAnalysis:
    """Convert an analysis from format 1 to format 2, writing in the answers that blank cells implied."""
    reserved = (*ROW_LABELS, *columns.CLUSTERING, "crossover")
    work = _with_own_columns(OutcomeAnalysis.answered(analysis, scenarios), reserved)
    data = edits.taken_as_not_randomised(_with_one_direction(_with_designs(work.analysis.data)))
    return _revised(work, data, lambda own: own.replace(exclude=tables.rows_called(data.table, own.exclude)))


def from_version_2(work: OutcomeAnalysis) -> OutcomeAnalysis:
    """Convert an outcome from format 2 to format 3.

    A mean difference across measures counts as confirmed. A covariate is renamed if its name is now that of a
    standard column. Dismissed warnings are converted from sentences to keys.
    """
    every = (work.settings, *(scenario.settings for scenario in work.scenarios))
    covariates = {name for settings in every for names in settings.chosen_columns.values() for name in names}
    work = _with_own_columns(work, covariates & {*CELL_COUNTS, "same_people"} | _RATIO_COLUMNS)
    work = replace(work, dismissed=tuple(map(_as_dismissal_key, work.dismissed)))
    several = len(named_measures(check(work.analysis.data).studies)) > 1

    def updated(settings: Settings) -> Settings:
        """Record that measures share a unit if there are several and the analysis scale has a unit."""
        return settings.replace(measures_share_unit=several and settings.analysis_scale.has_unit)

    return _revised(work, work.analysis.data, updated)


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
    pp_trend_shift: distributions.Real
    threshold: Annotated[distributions.Real, Field(ge=0)] | None


def with_other_scales(work: OutcomeAnalysis, others: Sequence[ScaleChoices]) -> OutcomeAnalysis:
    """Turn format 2's settings for unused scales into scenarios, and convert an unanswered threshold."""
    scenarios = {scenario.name: scenario for scenario in work.scenarios}
    for left in others:
        settings = work.settings.replace(**vars(left) | {"threshold": left.threshold or 0})
        if any(each.name != "threshold" for each in scale_conversion.as_stated(settings)):
            name = f"As set on “{options('scale')[left.scale]}”"
            scenarios.setdefault(name, Scenario(name, settings))
    awaited = others if "threshold" in map(str, work.unanswered) else ()
    sizes = [
        scale_conversion.Stated("threshold", x.threshold, x.scale, work.settings.unit)
        for x in awaited
        if x.threshold
    ]
    stated = tuple(size.converted_for(work.analysis) for size in sizes[-1:])
    return replace(
        work,
        analysis=scale_conversion.with_converted(work.analysis, stated),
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
            name = columns.as_covariate(name.strip())
        names[column] = name

    def renamed(settings: Settings) -> Settings:
        """Update the column names that the settings refer to."""
        columns = settings.chosen_columns.items()
        return settings.replace(**{key: [names.get(c, c) for c in chosen] for key, chosen in columns})

    return _revised(work, replace(data, table=replace(data.table, columns=tuple(names.values()))), renamed)


def _with_designs(data: Dataset) -> Dataset:
    """Write in the design that format 1 inferred, wherever today's inference would differ."""
    changes: dict[tuple[int, str], str] = {}
    for row, record in enumerate(tables.records(data.table)):
        given = {name for name, cell in record.items() if not numbers.is_missing(cell)}
        possible = rows.possible_designs(frozenset(given))
        if "design" not in given and possible and possible[0] != rows.inferred_design(frozenset(given)):
            changes[row, "design"] = possible[0]
    return edits.edit(data, changes).data if changes else data


def _with_one_direction(data: Dataset) -> Dataset:
    """Fill blank directions of benefit if all the stated ones agree, as format 1 assumed."""
    cells = tables.by_column(data.table).get("direction", ())
    given = {way for cell in cells if (way := words.DIRECTION_WORDS.get(words.squash(cell)))}
    return edits.with_blanks_as(data, "direction", *given) if len(given) == 1 else data


def corrected_defaults(work: OutcomeAnalysis, version: int, first_release_model: bool) -> list[str]:
    """Return a sentence for each corrected default that affects an outcome or one of its scenarios.

    `version` is the saved file's format. `first_release_model` says that it used the first release's model.
    """
    found: list[str] = []
    for settings in (work.settings, *(scenario.settings for scenario in work.scenarios)):
        analysis = Analysis(work.analysis.data, settings)
        if analysis.studies:
            found += _since_version_1(analysis) if version == 1 else ()
            found += _since_first_model(analysis) if first_release_model else ()
            found += _since_version_2(analysis)
    designs, forest = {study.design for study in work.analysis.studies}, work.forest
    grouped = forest.group_by and (forest.group_by != DESIGN or len(designs) > 1)
    if version > 1 and forest.subtotals and grouped:
        found.append(
            "In the forest plot, a subtotal is now the mean effect of its own studies, and the rows above it come "
            "from the same model. This does not change the pooled effect."
        )
    return list(dict.fromkeys([*found, *_in_the_table(work.analysis.data)]))


def _in_the_table(data: Dataset) -> Iterator[str]:
    """Yield a sentence for each change in how tables are read that affects this dataset."""
    checked = check(data)
    if checked.cells != tables.by_column(data.table):
        yield (
            "A value that is typed on one row of a study now also fills that study's blank rows. This "
            "can change its subgroup."
        )
    if checked.spellings:
        yield "Names that differ only in capitals or punctuation may be one study, so you are now asked about them."
    rows = checked.studies
    if any(row.control.n_pre > 0 or row.treatment.n_pre > 0 or not row.same_people for row in rows):
        yield (
            "The sample sizes before and after treatment, and whether the same people were measured "
            "both times, are now used in the analysis."
        )
    personal = [row.extras for row in rows if row.individual]
    if kept := [name for name in checked.extra_columns if any(row[name] is not None for row in personal)]:
        yield (
            "A column of a file of participants is now kept only if everyone in each study shares its value. "
            f"Before you share this analysis, check that these hold nothing about one person: {listed(kept)}."
        )


def second_thresholds(others: Sequence[ScaleChoices]) -> list[str]:
    """Return a sentence for each of format 2's thresholds on an unused scale, which the one in use now replaces."""
    return [
        "The smallest effect that matters is now converted when the scale changes. That replaces the value of "
        f"{left.threshold:{'.1%' if DISPLAYS[left.scale].is_percent else 'g'}} which you had set on "
        f"“{options('scale')[left.scale]}”."
        for left in others
        if left.threshold
    ]


def _since_version_2(analysis: Analysis) -> Iterator[str]:
    """Yield a sentence for each change to the model since format 2 that affects this analysis."""
    studies, settings = analysis.studies, analysis.settings
    borrowing, standardiser = Borrowing(studies, settings), normalisation.Standardiser(studies, settings)
    if borrowing.follow_up_matters and settings.follow_up_slopes and "follow_up" not in settings.covariates:
        yield "Heterogeneity and the prediction for a new study now include the variation with length of follow-up."
    if settings.robust_heterogeneity:
        yield "Heterogeneity and I² now include the outlying studies, so they are larger. The effect is unchanged."
    if settings.match_r:
        return
    typed = {row.id: row for row in check(analysis.data).studies}
    if any(
        (row.control, row.treatment) != (typed[row.id].control, typed[row.id].treatment) for row in studies
    ):
        yield "A change score now uses the baseline that its study gives for the same measure on another row."
    now_after = standardiser.time == "post" and settings.standardiser == "majority"
    if now_after and standardiser.with_both and any(not study.traits.is_post_only for study in studies):
        yield "Effects are now standardised by the SD after treatment, unless most studies report the SD before."
    elif standardiser.with_both and (
        standardiser.converted or (standardiser.lacking and standardiser.time == "post")
    ):
        yield "When an SD is converted between before and after, small studies now count for less in the conversion."
    if standardiser.must_ask_for_rho:
        yield "Standardised change scores no longer assume a pre-post correlation of 0.5, so you are asked for one."
    elif _standardises_changes_anew(standardiser):
        yield (
            "A change score is now standardised by an SD of the same study or measure if there is one, "
            "and never through a correlation from a few participants."
        )
    earlier = fmean(
        [normalisation.baseline(s) for s in studies if s.traits.has_all_cells and not s.reported]
        or [math.nan]
    )
    loans = normalisation.baseline_loans(studies, settings)
    if any(not (loan.lenders and math.isclose(loan.value, earlier)) for loan in loans):
        yield "A missing baseline is now borrowed from the controlled studies of the same measure, and only from them."
    trending = list(filter(borrowing.has_trend, studies))
    if settings.trend_covariates is None and settings.effect_columns and trending:
        yield "Covariates of the effect are now also allowed to affect the time trend."
    elif settings.trend_covariates and not all(map(borrowing.measures_trend, trending)):
        yield "A subgroup in which no study has a control group now uses the average time trend."
    if settings.covariates and settings.priors.treatment_effect_mean and not settings.priors.beta_cov:
        yield "Your prior on the pooled effect now applies to each subgroup, and not only to their average."


def _standardises_changes_anew(standardiser: normalisation.Standardiser) -> bool:
    """Return whether any change score is standardised differently than under format 2."""
    any_lender = standardiser.rho_reporters and standardiser.settings.hierarchical_rho
    only_after = any(
        row.traits.has_change_scores and math.isnan(normalisation.pooled_sd(row, "pre"))
        for row in standardiser.converted
    )
    return bool(standardiser.measure_lenders or only_after or (standardiser.assumes_rho and any_lender))


def _since_version_1(analysis: Analysis) -> Iterator[str]:
    """Yield a sentence for each change between formats 1 and 2 that affects this analysis."""
    settings = analysis.settings
    uncontrolled = any(not row.traits.has_control for row in Borrowing(analysis.studies, settings).borrowers)
    if settings.pp_trend_discrepancy and not settings.design_effects and uncontrolled:
        yield "The time trend of uncontrolled studies may now differ a little from that of the control groups."


def _since_first_model(analysis: Analysis) -> Iterator[str]:
    """Yield a sentence for each difference from the first release's model that affects this analysis."""
    studies, settings = analysis.studies, analysis.settings
    borrowing, standardiser = Borrowing(studies, settings), normalisation.Standardiser(studies, settings)
    trending = list(filter(borrowing.has_trend, studies))
    if standardiser.rho_lenders:
        yield "Change scores are now standardised through the correlation that other studies report."
    if settings.time_trend == "pooled" and any(map(borrowing.of_control_mean, studies)):
        yield "Where no study measures a time trend, a post-only effect is now a percentage of the control mean."
    elif settings.analysis_scale.divides_by_baseline and not borrowing.informative:
        yield "The default priors on biases that no study measures are now narrower."
    if settings.correlated_effects and {"higher", "lower"} <= {study.direction for study in trending}:
        yield "The correlation of effect and trend now has the same sign whether higher or lower values are better."
    if settings.match_r:
        return
    if grouping.shared_control_groups(studies):
        yield "Studies that share a control group are now analysed together, instead of splitting its participants."
    if standardiser.ratio_lenders:
        yield "All designs are now standardised by the SD of the same time, before or after treatment."
    if settings.correlated_effects and trending and not settings.priors.lkj_eta:
        yield "The default prior on the correlation of effect and trend now favours negative values."
