"""Subgroup analysis: the mean effect in each category of a column, and the differences between categories.

All come from one model, with the column as a covariate of the effect and the trend, so they share τ.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import pandas as pd

from metadid_core.engines import POOLED, FitError, memo
from metadid_core.model import (
    Analysis,
    Estimate,
    Floats,
    Model,
    estimate,
    normalisation,
    probability_below,
    random_effects,
    regression,
)
from metadid_core.results.fit import Fit, live_fit
from metadid_core.results.moderators import covariates
from metadid_core.results.risk_of_bias import RISKS, domains
from metadid_core.results.sensitivity.subsets import columns
from metadid_core.review import DESIGN, ForestChoices
from metadid_core.studies import (
    DESIGN_LABELS,
    DESIGNS,
    Comparison,
    DataError,
    by_study,
    check,
    count_of,
    tables,
)
from metadid_core.wording import Units, chance, departures, joined

ALL_PAIRS = 4  # more categories than this are each compared with the reference alone
_OTHERS = "other subgroups"
#: The places of each category's rows among the included ones. The first is the reference.
Members = dict[str, list[int]]


@dataclass(frozen=True)
class Subgroup:
    """One subgroup's mean effect. `borrows` says in words which corrections it takes from other studies."""

    name: str
    count: str
    effect: Estimate
    borrows: str
    depends_on_others: bool  # none of its own studies measures what it borrows


@dataclass(frozen=True)
class Difference:
    """The effect in subgroup `of` minus that in subgroup `against`, and the probability that it is negative."""

    of: str
    against: str
    effect: Estimate
    chance_lower: float
    minus: str = "minus"  # or "divided by", for ratios

    @property
    def name(self) -> str:
        return f"{self.of} {self.minus} {self.against}"


@dataclass(frozen=True)
class Subgroups:
    """A subgroup analysis by one column. The first of `groups` is the reference."""

    column: str
    groups: tuple[Subgroup, ...]
    differences: tuple[Difference, ...]
    spread: Estimate  # τ within the categories
    units: Units
    singles: tuple[str, ...]  # the categories with only one study, which get no estimate
    fit: Fit  # the model in which the categories differ
    own_trends: bool

    @property
    def from_reference(self) -> list[Difference]:
        """The differences between each other subgroup and the reference."""
        return [difference for difference in self.differences if difference.against == self.groups[0].name]

    def table(self) -> pd.DataFrame:
        """Return a table of each subgroup's size, effect, difference from the reference and corrections, as text."""
        units, reference = self.units, self.groups[0].name
        gaps = {d.of: units.brief(d.effect) for d in self.from_reference} | {reference: "Reference"}
        headings = ["Subgroup", "Size", f"Effect ({units.level_name})", units.contrast_with(reference)]
        rows = []
        for g in self.groups:
            borrows = g.borrows[:1].upper() + g.borrows[1:] or "Nothing"
            rows.append([g.name, g.count, units.brief(g.effect), gaps.get(g.name, "None assumed"), borrows])
        return pd.DataFrame(rows, columns=[*headings, "What it borrows"])

    def sentences(self) -> list[str]:
        """Return the whole subgroup analysis in sentences, for a report."""
        about = f"{self.units.stated_in}, with {self.units.level_name}"
        each = [f"{self.units.brief(group.effect)} for {self.called(group.name)}" for group in self.groups]
        estimates = f"By {self.column}, the effect is {joined(each, len(each))}, {about}."
        model = self.model_sentence(for_readers=True)
        return [estimates, *self.difference_sentences(), model, *self.borrowing_sentences()]

    def difference_sentences(self) -> list[str]:
        """Return sentences that compare each subgroup with the reference."""
        lead = f"Subgroups are compared with {self.called(self.groups[0].name)}, the reference."
        how = "effect differs from the reference"
        if self.units.display.log_axis:
            how = f"{self.units.name} is that of the reference multiplied"
        return [lead] * (len(self.groups) > 1) + [
            f"For {self.called(d.of)}, the {how} by {self.units.full_change(d.effect)}. "
            f"The probability that treatment {self._does('lower' if d.chance_lower > 0.5 else 'higher')} there "
            f"than in the reference is {chance(max(d.chance_lower, 1 - d.chance_lower))}."
            for d in self.from_reference
        ]

    def _does(self, direction: str) -> str:
        """Say what a lower or a higher effect means, in terms of benefit if its direction is known."""
        if not self.fit.benefit:
            return f"leaves the outcome {direction}"
        return "does better" if direction == self.fit.benefit else "does worse"

    def model_sentence(self, *, for_readers: bool = False) -> str:
        """Return a paragraph on the subgroups' model and remaining heterogeneity, for the user or for readers."""
        sentences = [
            "Each subgroup's effect is the average for its own studies, after correction. The heterogeneity that "
            f"remains within subgroups is an SD of {self.units.for_spread().full(self.spread)}."
        ]
        if self.own_trends:
            sentences.append("Each subgroup with control groups has its own mean time trend.")
        elif any(map(self.fit.model.borrowing.has_trend, self.fit.model.studies)):
            sentences.append("One average time trend is estimated for all the subgroups together.")
        if POOLED in self.fit.settings.priors.chosen():
            whose = "The chosen" if for_readers else "Your"
            sentences.append(f"{whose} prior on the pooled effect applies to each subgroup.")
        if self.singles:
            names = joined([self.called(name) for name in self.singles])
            sentences.append(f"There is no subtotal where there is only one study: {names}.")
        return " ".join(sentences)

    def borrowing_sentences(self) -> list[str]:
        """Return a sentence for each subgroup that is corrected with what other studies measured."""
        caution = ". If these studies really differ from the others in that respect, this subgroup's effect is biased"
        return [
            f"For {self.called(group.name)}, {group.borrows}{caution * group.depends_on_others}."
            for group in self.groups
            if group.borrows
        ] or ["No subgroup needs a correction from other studies."]

    def called(self, name: str) -> str:
        """Return a subgroup's name as it is written within a sentence."""
        return f"the {name.lower()} design" if self.column == DESIGN else f"“{name}”"


def category_columns(fit: Fit) -> list[str]:
    """Return the columns by which the included studies can be grouped, with the design first."""
    return sorted(columns(fit), key=lambda name: name != DESIGN)


def grouping_column(fit: Fit, choices: ForestChoices) -> str | None:
    """Return the column to group by: the chosen one, or the design if that is gone or no longer varies."""
    if choices.group_by is None:
        return None
    return next((name for name in (choices.group_by, DESIGN) if name in columns(fit)), None)


def cut_in_use(fit: Fit, column: str, cut: float | None) -> float | None:
    """Return the value at which a numeric column is split (by default its median), or None for categories."""
    if not (cells := columns(fit)[column]).cuts or _levels(fit, column):
        return None
    return cut if cut in cells.cuts else cells.middle


def subgroup_rows(fit: Fit, column: str, cut: float | None = None) -> Members:
    """Return the indices of each subgroup's rows, by name. The result is empty if the column does not vary."""
    studies = fit.model.studies
    if column == DESIGN:
        found = {DESIGN_LABELS[d]: np.flatnonzero(fit.model.of_design(d)).tolist() for d in DESIGNS}
        found = {name: places for name, places in found.items() if places}
    elif levels := _levels(fit, column):
        found = {level: [] for level in levels}
        for place, study in enumerate(studies):
            found[regression.as_level(study.extras[column])].append(place)
    elif cells := columns(fit).get(column):
        found = cells.groups(cut_in_use(fit, column, cut))
    else:
        return {}
    for domain in (domain for domain in domains(fit.analysis) if domain.name == column):
        found = dict(sorted(found.items(), key=lambda group: (*RISKS, None).index(domain.risks[group[1][0]])))
    return found if len(found) > 1 else {}


@memo(32)
def subgroup_effects(fit: Fit, column: str, cut: float | None = None) -> Subgroups | None:
    """Estimate the mean effect in each subgroup, and the differences between subgroups.

    Parameters
    ----------
    fit : Fit
        The main analysis.
    column : str
        "design", or another column in which the included studies differ.
    cut : float, optional
        One of the values of a numeric column, at which to split it in two. The default is its median.

    Returns
    -------
    Subgroups or None
        None if no subgroup has at least two studies.

    Raises
    ------
    DataError, FitError
        If the model with the column as a covariate cannot be fitted.
    """
    every, rows = subgroup_rows(fit, column, cut), fit.model.studies
    groups = {name: places for name, places in every.items() if len({rows[i].name for i in places}) > 1}
    if not groups:
        return None
    source, trend_column = _separating(fit, column, every)
    level, names = fit.settings.interval, list(groups)
    slopes = source.model.trend.slopes.values()
    own_trends = any(term.column == trend_column and term.against != regression.AVERAGE for term in slopes)
    weights = {name: _mean_effect(source, places) for name, places in groups.items()}
    effects = {name: estimate(source.posterior.of_sum(source.model, weights[name]), level) for name in names}
    pairs = list(combinations(names, 2))
    differences = []
    for against, of in pairs if len(names) <= ALL_PAIRS else pairs[: len(names) - 1]:
        gap = {name: weights[of][name] - weights[against][name] for name in weights[of]}
        if not np.allclose(list(gap.values()), 0):
            marginal = source.posterior.of_sum(source.model, gap)
            below = probability_below(marginal, 0)
            differences.append(Difference(of, against, estimate(marginal, level), below, fit.units.minus))
    found = tuple(_subgroup(fit.model, name, groups[name], effects[name], own_trends) for name in names)
    singles, units = tuple(name for name in every if name not in groups), fit.common_units
    spread = estimate(np.sqrt(random_effects.residual_variance(source.posterior.draws)), level)
    return Subgroups(column, found, tuple(differences), spread, units, singles, source, own_trends)


def every_subgrouping(fit: Fit, choices: ForestChoices) -> Iterator[Subgroups]:
    """Yield the subgroup analyses that a report covers: the forest plot's, and each categorical covariate's."""
    cuts: dict[str, float | None] = {each.column: None for each in covariates(fit) if each.levels}
    if choices.subtotals and (column := grouping_column(fit, choices)):
        cuts = {column: choices.cut} | cuts
    for column, cut in cuts.items():
        with suppress(DataError, FitError):  # the forest plot says so
            if found := subgroup_effects(fit, column, cut):
                yield found


def size_text(rows: Sequence[Comparison]) -> str:
    """Return the size of a set of rows in words, such as "7 studies" or "7 studies, 12 rows"."""
    studies = len(by_study(rows))
    return count_of(studies) + (f", {len(rows):,} rows" if len(rows) > studies else "")


def _levels(fit: Fit, column: str) -> tuple[str, ...]:
    """Return a column's categories if it is a categorical covariate of the fit, and otherwise none."""
    return next((covariate.levels for covariate in covariates(fit) if covariate.column == column), ())


def _mean_effect(fit: Fit, places: Sequence[int]) -> dict[str, Floats]:
    """The weight of each coefficient, at each sampled point, in the mean effect of these rows.

    Each study counts once, at its own covariates and follow-up.
    """
    regression, points = fit.model.regression, fit.posterior.points
    blocks = fit.model.grouping.block[places]
    shares = 1 / np.bincount(blocks)[blocks] / len(np.unique(blocks))
    factors = np.broadcast_to(regression.multiplier(points)[places], (len(places), len(points[POOLED])))
    weights = (regression.design[places].T * shares) @ factors
    return dict(zip(regression.coefficients, weights, strict=True))


def _separating(fit: Fit, column: str, groups: Members) -> tuple[Fit, str]:
    """A fit in which the categories differ, and the name under which they may act on its trend.

    It is the main fit if that has the column as a covariate, and otherwise one with the categories added.
    """
    settings, data = fit.settings, fit.analysis.data
    if _levels(fit, column) or (column == DESIGN and settings.design_effects):
        return fit, column
    table, ids = tables.by_column(data.table), check(data).ids

    def added(values: Sequence[str]) -> str:
        """Add a column with one value for each category, and return its name."""
        rows = zip(groups.values(), values, strict=True)
        cells = {fit.model.studies[place].id: value for places, value in rows for place in places}
        name = f"{column} subgroups"
        while name in table:
            name += "'"
        table[name] = [cells.get(row, "") for row in ids]
        return name

    of_effect = of_trend = added([f"subgroup {number:03}" for number in range(len(groups))])
    if column == DESIGN:
        of_trend = added(_design_trends(fit, groups))
    acts_on_trend = settings.trend_covariates != () and column not in (settings.trend_covariates or ())
    trends = [name for name in settings.trend_columns if name != column or not acts_on_trend]
    changes = {
        "covariates": [*(name for name in settings.covariates if name != column), of_effect],
        "trend_covariates": [*trends, *[of_trend] * acts_on_trend],
    }
    analysis = Analysis(replace(data, table=tables.from_columns(table)), settings)
    return live_fit(analysis.with_settings(**changes)), of_trend if acts_on_trend else column


def _design_trends(fit: Fit, groups: Members) -> list[str]:
    """A numeric covariate that gives the two designs with control groups their own trends.

    The other designs lie at the average, since the model's doubt about what they borrow already covers them.
    """
    designs = [fit.model.studies[places[0]].design for places in groups.values()]
    before_after, change = fit.design_counts["did"], fit.design_counts["did_change"]
    average = change / max(before_after + change, 1)
    return [str({"did": 0, "did_change": 1}.get(design, average)) for design in designs]


def _subgroup(model: Model, name: str, places: Sequence[int], effect: Estimate, own_trend: bool) -> Subgroup:
    """Build a subgroup, working out which corrections its rows take from which other studies."""
    rows, rules = [model.studies[place] for place in places], model.borrowing
    borrowed: dict[tuple[int, str], list[str]] = {}  # by how many studies borrow, and from whom
    for what, borrows, measures, guesses in (
        (departures.TIME_TREND, rules.borrows_trend, rules.measures_trend, rules.guesses_trend),
        (departures.IMBALANCE, rules.borrows_imbalance, rules.measures_imbalance, rules.guesses_imbalance),
    ):
        if borrowers := list(filter(borrows, rows)):
            own = own_trend and what == departures.TIME_TREND
            source = "the subgroup's own control groups" if own else "all controlled studies"
            source = source if any(map(measures, rows)) else _OTHERS
            source = "the prior" if all(map(guesses, borrowers)) else source
            borrowed.setdefault((len(by_study(borrowers)), source), []).append(what)
    if borrowers := [row for row in rows if normalisation.borrows_baseline(row, model.settings)]:
        borrowed[len(by_study(borrowers)), "the controlled before-after studies"] = ["baseline mean"]
    total, texts = len(by_study(rows)), []
    for (count, source), taken in borrowed.items():
        every = "every study takes" if total > 1 else "the one study takes"
        who = every if count == total else f"{count:,} of {total:,} studies take{'s' * (count == 1)}"
        texts.append(f"{who} the {joined(taken)} from {source}")
    depends = any(source == _OTHERS for _, source in borrowed)
    return Subgroup(name, size_text(rows), effect, "; ".join(texts), depends)
