"""The effect in each category of a column, how they differ, and which of them borrow their correction.

All come from one model, with the column as a covariate, so the categories share τ.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import pandas as pd

from metadid_core.charts.style import POOLED_COLOUR, Chart
from metadid_core.engines.memo import memo
from metadid_core.engines.posterior import FitError
from metadid_core.model.analysis import Analysis
from metadid_core.model.arrays import Floats
from metadid_core.model.divisors import borrows_baseline
from metadid_core.model.estimate import Estimate, chance_below, estimate
from metadid_core.model.model import Model
from metadid_core.model.regression import as_level
from metadid_core.results.fit import POOLED, Fit, live_fit
from metadid_core.results.risk_of_bias import RISKS, domains
from metadid_core.results.sensitivity.subsets import columns
from metadid_core.studies import tables
from metadid_core.studies.checks import check
from metadid_core.studies.problems import DataError
from metadid_core.studies.study import DESIGN_LABELS, DESIGNS, Study, by_study
from metadid_core.wording.corrections import IMBALANCE, TIME_TREND
from metadid_core.wording.printing import joined
from metadid_core.wording.units import Units, chance, count_of
from metadid_core.work.forest import DESIGN, ForestChoices
from pages.results.moderators import contrast, covariates
from pages.shared.intervals import interval_chart

ALL_PAIRS = 4  # more categories than this are each compared with the reference alone
_OTHERS = "other subgroups"
#: The places of each category's rows among the included ones. The first is the reference.
Members = dict[str, list[int]]


@dataclass(frozen=True)
class Subgroup:
    """`borrows` says what its correction takes from other studies, if anything."""

    name: str
    count: str
    effect: Estimate
    borrows: str
    depends_on_others: bool  # none of its own studies measures what it borrows


@dataclass(frozen=True)
class Difference:
    of: str
    against: str
    effect: Estimate
    chance_lower: float

    @property
    def name(self) -> str:
        return f"{self.of} minus {self.against}"


@dataclass(frozen=True)
class Subgroups:
    column: str
    groups: tuple[Subgroup, ...]
    differences: tuple[Difference, ...]
    spread: Estimate  # τ within the categories
    units: Units
    adjusted_for: tuple[str, ...]
    own_trends: bool
    has_trend: bool  # a review of post-only studies has none
    own_prior: bool  # on the pooled effect

    @property
    def from_reference(self) -> list[Difference]:
        return [difference for difference in self.differences if difference.against == self.groups[0].name]

    def effect_chart(self) -> Chart:
        first = self.groups[0]
        effects = {f"{g.name} ({'reference; ' * (g is first)}{g.count})": g.effect for g in self.groups}
        return interval_chart(effects, self.units, dict.fromkeys(effects, POOLED_COLOUR))

    def difference_chart(self) -> Chart:
        return interval_chart({d.name: d.effect for d in self.differences}, self.units, quantity="Difference")

    def table(self) -> pd.DataFrame:
        units, reference = self.units, self.groups[0].name
        against = {d.of: units.brief(d.effect) for d in self.from_reference}
        against[reference] = "Reference"
        headings = ["Subgroup", "Size", f"Effect ({units.level_name})", f"Difference from {reference}"]
        rows = [
            [
                g.name,
                g.count,
                units.brief(g.effect),
                against.get(g.name, "None assumed"),
                g.borrows[:1].upper() + g.borrows[1:] or "Nothing",
            ]
            for g in self.groups
        ]
        return pd.DataFrame(rows, columns=[*headings, "What it borrows"])

    def sentences(self) -> list[str]:
        about = f"{self.units.name}, with {self.units.level_name}"
        each = [f"{self.units.brief(group.effect)} for {self.called(group.name)}" for group in self.groups]
        estimates = f"By {self.column}, the effect is {joined(each, len(each))}, in {about}."
        return [estimates, *self.difference_sentences(), self.model_sentence(), *self.borrowing_sentences()]

    def difference_sentences(self) -> list[str]:
        return [f"The reference is {self.called(self.groups[0].name)}."] + [
            f"For {self.called(d.of)} the effect differs from it by {self.units.brief(d.effect)}; "
            f"the chance that it is {'lower' if d.chance_lower > 0.5 else 'higher'} is "
            f"{chance(max(d.chance_lower, 1 - d.chance_lower))}."
            for d in self.from_reference
        ]

    def model_sentence(self) -> str:
        held = f", with {joined(self.adjusted_for)} at the average" if self.adjusted_for else ""
        trends = "Each has its own mean time trend." if self.own_trends else "They share the mean time trend."
        shared = f"The subgroups come from one model{held}, with one τ of {self.units.brief(self.spread)}."
        prior = "The chosen prior holds their average, which can push one of them away from its own studies."
        return " ".join([shared, *[trends] * self.has_trend, *[prior] * self.own_prior])

    def borrowing_sentences(self) -> list[str]:
        caution = ", so this estimate holds only if they are alike in that"
        return [
            f"For {self.called(group.name)}, {group.borrows}{caution * group.depends_on_others}."
            for group in self.groups
            if group.borrows
        ] or ["No subgroup borrows a correction."]

    def called(self, name: str) -> str:
        """A category within a sentence."""
        return f"the {name.lower()} design" if self.column == DESIGN else f"“{name}”"


def category_columns(fit: Fit) -> list[str]:
    """Those by which the included studies can be grouped, the design first."""
    return sorted(columns(fit), key=lambda name: name != DESIGN)


def grouping(fit: Fit, choices: ForestChoices) -> str | None:
    """The chosen column, or the design if that column is gone or no longer varies."""
    if choices.group_by is None:
        return None
    return next((name for name in (choices.group_by, DESIGN) if name in columns(fit)), None)


def cut_in_use(fit: Fit, column: str, cut: float | None) -> float | None:
    """Many numbers are cut in two, by default in the middle. Categories are not."""
    if not (cells := columns(fit)[column]).cuts or _levels(fit, column):
        return None
    return cut if cut in cells.cuts else cells.middle


def members(fit: Fit, column: str, cut: float | None = None) -> Members:
    """Empty if the studies do not differ in such a column."""
    studies = fit.model.studies
    if column == DESIGN:
        found = {DESIGN_LABELS[d]: np.flatnonzero(fit.model.of_design(d)).tolist() for d in DESIGNS}
        found = {name: places for name, places in found.items() if places}
    elif levels := _levels(fit, column):
        found = {level: [] for level in levels}
        for place, study in enumerate(studies):
            found[as_level(study.extras[column])].append(place)
    elif cells := columns(fit).get(column):
        found = cells.groups(cut_in_use(fit, column, cut))
    else:
        return {}
    for domain in (domain for domain in domains(fit.analysis) if domain.name == column):
        found = dict(sorted(found.items(), key=lambda group: (*RISKS, None).index(domain.risks[group[1][0]])))
    return found if len(found) > 1 else {}


@memo(32)
def subgroups(fit: Fit, column: str, cut: float | None = None) -> Subgroups | None:
    """None where there are no `members`. Raises `DataError` or `FitError` if it needs a fit that cannot be had."""
    if not (groups := members(fit, column, cut)):
        return None
    source, weights = _contrasts(fit, column, groups)
    level, names = fit.settings.interval, list(groups)
    own_trends = (
        column in fit.settings.trend_covariates
        or source.settings.trend_covariates != fit.settings.trend_covariates
    )
    effects = {name: estimate(source.posterior.of_sum(source.model, weights[name]), level) for name in names}
    found = tuple(_subgroup(fit.model, name, groups[name], effects[name], own_trends) for name in names)
    pairs = list(combinations(names, 2))
    differences = []
    for against, of in pairs if len(names) <= ALL_PAIRS else pairs[: len(names) - 1]:
        gap = {name: weights[of][name] - weights[against][name] for name in weights[of]}
        if any(weight.any() for weight in gap.values()):
            marginal = source.posterior.of_sum(source.model, gap)
            differences.append(Difference(of, against, estimate(marginal, level), chance_below(marginal, 0)))
    others = tuple(covariate.column for covariate in covariates(fit) if covariate.column != column)
    spread = source.estimate("treatment_effect_sd")
    has_trend = any(map(fit.model.borrowing.has_trend, fit.model.studies))
    own_prior = POOLED in fit.settings.priors.chosen()
    return Subgroups(
        column, found, tuple(differences), spread, column_units(fit), others, own_trends, has_trend, own_prior
    )


def every_subgrouping(fit: Fit, choices: ForestChoices) -> Iterator[Subgroups]:
    """Those of the forest plot's subtotals, and by each covariate of categories."""
    cuts: dict[str, float | None] = {
        covariate.column: None for covariate in covariates(fit) if covariate.levels
    }
    if choices.subtotals and (column := grouping(fit, choices)):
        cuts = {column: choices.cut} | cuts
    for column, cut in cuts.items():
        with suppress(DataError, FitError):  # the forest plot says so
            if found := subgroups(fit, column, cut):
                yield found


def column_units(fit: Fit) -> Units:
    """Rounding as for the pooled effect, so that a subgroup reads the same wherever it is printed."""
    return fit.units.for_column([fit.estimate()])


def size_of(rows: Sequence[Study]) -> str:
    """As in "7 studies", or "7 studies, 12 rows"."""
    studies = len(by_study(rows))
    return count_of(studies) + (f", {len(rows):,} rows" if len(rows) > studies else "")


def _levels(fit: Fit, column: str) -> tuple[str, ...]:
    """Its categories, if the fit has it as a covariate of categories."""
    return next((covariate.levels for covariate in covariates(fit) if covariate.column == column), ())


def _contrasts(fit: Fit, column: str, groups: Members) -> tuple[Fit, dict[str, Mapping[str, Floats]]]:
    """A fit that tells the categories apart, which is this one if it can, and each category's mean in it."""
    points = fit.posterior.points
    if _levels(fit, column):
        return fit, {name: contrast(fit, {column: name}, points) for name in groups}
    if column == DESIGN and (
        offsets := [n for n in fit.model.regression.coefficients if n.startswith("delta_")]
    ):
        mean = contrast(fit, {}, points)
        factor = next(iter(mean.values()))
        designs = {name: fit.model.studies[places[0]].design for name, places in groups.items()}
        return fit, {
            name: mean | {offset: factor * (offset == f"delta_{design}") for offset in offsets}
            for name, design in designs.items()
        }
    analysis, added, codes = _with_categories(fit, column, groups)
    source = live_fit(analysis)
    return source, {name: contrast(source, {added: codes[name]}, source.posterior.points) for name in groups}


def _with_categories(fit: Fit, column: str, groups: Members) -> tuple[Analysis, str, dict[str, str]]:
    """The analysis with the categories as a further covariate, that column's name, and their codes in it."""
    data, table = fit.analysis.data, tables.by_column(fit.analysis.data.table)
    codes = {name: f"subgroup {number:03}" for number, name in enumerate(groups)}
    coded = {fit.model.studies[place].id: codes[name] for name, places in groups.items() for place in places}
    added = f"{column} subgroups"
    while added in table:
        added += "'"
    table[added] = [coded.get(name, "") for name in check(data).ids]
    changes = {"covariates": [*(name for name in fit.settings.covariates if name != column), added]}
    # A subgroup's trend is evidence of its effect, so one mean trend would draw their effects together.
    measures, trending = fit.model.borrowing.measures_trend, fit.settings.trend_covariates
    measured = all(any(measures(fit.model.studies[place]) for place in places) for places in groups.values())
    if measured and column not in trending:
        changes["trend_covariates"] = [*trending, added]
    analysis = Analysis(replace(data, table=tables.from_columns(table)), fit.settings)
    return analysis.with_settings(**changes), added, codes


def _subgroup(model: Model, name: str, places: Sequence[int], effect: Estimate, own_trend: bool) -> Subgroup:
    rows, rules = [model.studies[place] for place in places], model.borrowing
    loans: dict[tuple[int, str], list[str]] = {}  # by how many studies borrow, and from whom
    for what, borrows, measures, guesses in (
        (TIME_TREND, rules.borrows_trend, rules.measures_trend, rules.guesses_trend),
        (IMBALANCE, rules.borrows_imbalance, rules.measures_imbalance, rules.guesses_imbalance),
    ):
        if borrowers := list(filter(borrows, rows)):
            lenders = "its own control arms" if own_trend and what == TIME_TREND else "all controlled studies"
            lenders = lenders if any(map(measures, rows)) else _OTHERS
            lenders = "the prior" if all(map(guesses, borrowers)) else lenders
            loans.setdefault((len(by_study(borrowers)), lenders), []).append(what)
    if borrowers := [row for row in rows if borrows_baseline(row, model.settings)]:
        loans[len(by_study(borrowers)), "the controlled before-after studies"] = ["baseline mean"]
    total = len(by_study(rows))
    texts = (
        f"{_who(count, total)} the {joined(taken)} from {lenders}"
        for (count, lenders), taken in loans.items()
    )
    return Subgroup(
        name, size_of(rows), effect, "; ".join(texts), any(lenders == _OTHERS for _, lenders in loans)
    )


def _who(count: int, total: int) -> str:
    if count == total:
        return "every study takes" if total > 1 else "the one study takes"
    return f"{count:,} of {total:,} studies take{'s' * (count == 1)}"
