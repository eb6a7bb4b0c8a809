"""Leave-one-out analysis, by importance sampling where that is reliable and otherwise by refitting."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd
from scipy.linalg import orth

from metadid_core.engines import POOLED, memo, psis
from metadid_core.model import (
    BETA,
    FOLLOW_UP_SLOPES,
    GAP,
    TREND,
    Analysis,
    Draws,
    Estimate,
    Flags,
    Floats,
    Model,
    Regression,
    correlations,
    grouping,
    likelihood,
    normalisation,
    tails,
)
from metadid_core.results.fit import Fit, cache_key, live_fit
from metadid_core.results.sensitivity.refits import (
    FitSummary,
    Progress,
    Refit,
    Result,
    SensitivityResult,
    Sentences,
    fit_with_changes,
    leaving_out,
    with_progress,
)
from metadid_core.studies import Comparison, by_study

# Stricter than the engine's limit, since the interval's ends need weights of finite variance; and the least
# share of the full fit's effective draws that must remain.
MAX_PARETO_K, MIN_KEPT = 0.5, 0.7
# A study is too big a part of its kind, or of a regression, to be taken out by weights alone.
FEW_ALIKE, MAX_LEVERAGE = 5, 0.25
# The most that it may move a divisor which other studies borrow, as a share of that divisor.
MAX_LENT_CHANGE = 0.002
# Rows × draws in one pass.
PASS = 50_000
# Up to this many studies, each matters enough, and a fit is quick enough, to refit them all.
ALWAYS_REFIT = 30
MOVES = ("Change in estimate", "Change in interval width", "Change in heterogeneity")


class Reweighter:
    """Approximates the posterior without one study by reweighting the draws of the full fit."""

    def __init__(self, fit: Fit) -> None:
        self.model, self.level = fit.model, fit.settings.interval
        self.full = FitSummary.of(fit.posterior, self.level)
        # The live engine resamples, so only the distinct draws need a log-likelihood, of shape (B, N).
        _, first, self.repeats = np.unique(fit.draws(), return_index=True, return_counts=True)
        self.draws = {name: fit.posterior.draws[name][first] for name in fit.model.priors}
        self.log_likelihood = log_likelihoods(fit.model, self.draws)
        equal = self.repeats / self.repeats.sum()
        self.unweighted = self._summary(self.draws[POOLED], equal, fit.model.grouping.weights)

    def without(self, name: str) -> FitSummary | None:
        """Summarise the posterior without the named study, or return None if the weights are unreliable.

        The study must not share a likelihood block with another.
        """
        block = self.model.grouping.block[[row.name for row in self.model.studies].index(name)]
        model, others = self.model, self.model.grouping.weights * (self.model.grouping.block != block)
        moved, log_ratios = self._recentered(others), -self.log_likelihood[block]
        if model.has_g_prior:  # which depends on the spread of the covariates among the studies
            explained = partial(model.regression.explained_variance, model.regression.slopes, self.draws)
            width = model.coefficients[POOLED].sd
            log_ratios = log_ratios + (explained(model.grouping.weights) - explained(others)) / (2 * width**2)
        for mean, values in moved.items():
            prior = self.model.coefficients[mean]
            log_ratios = log_ratios + prior.log_density(values) - prior.log_density(self.draws[mean])
        ratios, pareto_k = psis.pareto_smoothed(log_ratios)
        weights = ratios * self.repeats / (ratios @ self.repeats)
        # Kish's share of all the draws. Over the distinct ones it would turn on where the seed put its repeats.
        kept = (ratios @ self.repeats) ** 2 / (ratios**2 @ self.repeats) / self.repeats.sum()
        if pareto_k >= MAX_PARETO_K or kept < MIN_KEPT:
            return None
        # Only the change is taken from the draws, so that their own noise cancels.
        return self._summary(moved[POOLED], weights, others).rebased(self.unweighted, self.full)

    def _summary(self, effect: Floats, weights: Floats, rows: Floats) -> FitSummary:
        """Summarise the pooled effect and the heterogeneity among `rows` from importance-weighted draws."""
        level, spread = self.level, self.model.heterogeneity(self.draws, rows)
        return FitSummary(_weighted(effect, weights, level), _weighted(spread, weights, level))

    def _recentered(self, others: Floats) -> Draws:
        """Return draws of the pooled effect and mean trends at the other studies' average covariates."""
        model, pool_of = self.model, self.model.random_effects.trend_pool

        def move(regression: Regression, centered: bool, weights: Floats) -> Floats:
            """Return draws of the change in the intercept from recentring the covariates at their weighted means."""
            names = {*FOLLOW_UP_SLOPES.values(), *(regression.slopes if centered else ())}
            centers = zip(regression.coefficients, weights @ regression.design / weights.sum(), strict=True)
            return np.sum([self.draws[name] * center for name, center in centers if name in names], axis=0)

        shift = move(model.regression, model.settings.center_covariates, others)
        moved = {POOLED: self.draws[POOLED] + shift}
        for place, name in enumerate(model.random_effects.pools):
            if (members := pool_of == place).any():
                sign = model.signs[members][0]
                moved[name] = self.draws[name] + sign * move(model.trend, True, others * (pool_of >= 0))
        return moved


def log_likelihoods(model: Model, draws: Draws) -> Floats:
    """Return the log-likelihood of each block at each draw, (B, N), computed in batches to limit memory use."""
    size = max(PASS // len(model.studies), 1)
    batches = ({n: x[i : i + size] for n, x in draws.items()} for i in range(0, len(draws[POOLED]), size))
    return np.hstack([likelihood.block_log_likelihood(model, batch) for batch in batches])


def leverages(model: Model, design: Floats) -> Floats:
    """Return each block's leverage, (B,), in a regression on `design`, (K, P), in which each block counts once."""
    sizes = np.abs(design).max(axis=0, initial=0)
    scaled = design[:, sizes > 0] / sizes[sizes > 0] * np.sqrt(model.grouping.weights)[:, None]
    basis, blocks = orth(scaled, rcond=1e-9), model.grouping.members
    return np.array([np.linalg.norm(basis[rows], 2) ** 2 if basis.size else 0 for rows in blocks])


def measured_trend_design(model: Model) -> Floats:
    """Return the design matrix of the measured time trends, (K, P), with zeros for rows that measure none."""
    return model.blocks.means[:, BETA] * model.contrasts.seen[:, TREND, None]


def needs_refit(fit: Fit) -> Flags:
    """Mark the studies that cannot be left out by reweighting the draws.

    They are of a rare kind, have high leverage, share a control group, or lend other studies a correlation or a
    divisor. Under `match_r`, so is any study with several rows.
    """
    model, studies = fit.model, by_study(fit.model.studies)
    kinds = [_kinds(model, rows) for rows in studies.values()]
    counts = Counter(kind for own in kinds for kind in own)
    leverage = leverages(model, np.hstack([model.regression.design, model.regression.membership]))
    if model.trend.coefficients.keys() - {GAP}:
        leverage = np.maximum(leverage, leverages(model, measured_trend_design(model)))
    named = {row.name for group in grouping.shared_control_groups(fit.analysis.studies) for row in group}
    named |= {model.studies[i].name for i in np.flatnonzero(leverage[model.grouping.block] > MAX_LEVERAGE)}
    if model.settings.match_r:  # each row is then a block
        named |= {name for name, rows in studies.items() if len(rows) > 1}
    named |= {row.name for row in model.standardiser.rho_lenders}
    rare = [min(counts[kind] for kind in own) < FEW_ALIKE for own in kinds]
    return (_borrowed_value_changes(model) > MAX_LENT_CHANGE) | rare | [name in named for name in studies]


def _kinds(model: Model, rows: Sequence[Comparison]) -> set[object]:
    """Return the categories to which a study belongs. Omitting a category's last study would remove a parameter."""
    kinds: set[object] = {"several rows"} if len(rows) > 1 else set()
    derive, bivariate = not model.settings.match_r, model.settings.pp_likelihood == "bivariate"
    for row in rows:
        kinds |= {
            (row.design, row.direction, bool(row.randomised), row.reported and row.reported.trend_se > 0),
            ("gives ρ", bool(correlations.pooled_rho(row, derive, bivariate))),
            ("lacks ρ", bool(correlations.lacking_rho([row], model.settings))),
        }
    return kinds


def _borrowed_value_changes(model: Model) -> Floats:
    """Estimate the relative change that omitting each study makes to the baselines and SDs that others borrow."""
    standardiser, changes = model.standardiser, dict.fromkeys(by_study(model.studies), 0.0)

    def add(lenders: Sequence[Comparison], values: list[float], weights: list[float], reach: float) -> None:
        """Add the relative change in the lenders' weighted mean, times `reach`, from omitting each study."""
        departures = (np.divide(values, np.average(values, weights=weights)) - 1) * weights
        names = np.array([row.name for row in lenders])
        for name in by_study(lenders):
            own = names == name
            rest = np.sum(weights, where=~own)
            changes[name] += reach * abs(departures[own].sum()) / rest if rest else np.inf

    for loan in normalisation.baseline_loans(model.studies, model.settings):
        add(loan.lenders, [normalisation.baseline(row) for row in loan.lenders], [1.0] * len(loan.lenders), 1)
    for rows in standardiser.measure_lenders.values():
        add(rows, [standardiser.own_sd(row) for row in rows], normalisation.row_weights(rows), 1)
    if rows := standardiser.ratio_lenders:
        share = len(standardiser.converted) / len(model.studies)
        add(rows, [normalisation.sd_ratio(row) for row in rows], normalisation.row_weights(rows), share)
    # Where the studies are evenly divided, the absence of one can decide which SD most of them report.
    return np.array(list(changes.values())) + standardiser.is_close_decision


def _weighted(values: Floats, weights: Floats, level: float) -> Estimate:
    """Return the median and central interval of weighted draws."""
    order = np.argsort(values)
    below = np.cumsum(weights[order]) - weights[order] / 2
    return Estimate(*np.interp(tails(level), below, values[order]).tolist())


@dataclass(frozen=True, eq=False)
class Influence(SensitivityResult):
    """The results of leaving out each study in turn."""

    live: FitSummary  # the live fit of all the studies
    without: list[Refit]  # named after the study left out: those that cannot be, then the most influential
    refitted: int
    heading = "Study left out"

    @cached_property
    def refits(self) -> list[Refit]:
        """The results, shifted by the difference between the two engines so that they compare with the main fit."""
        full = FitSummary.of(self.fit.posterior, self.fit.settings.interval)
        return [
            replace(refit, result=refit.result.rebased(self.live, full))
            if isinstance(refit.result, FitSummary)
            else refit
            for refit in self.without
        ]

    def sentences(self) -> Sentences:
        answer = self._answer("analysis that leaves out a study", "analyses that leave out one study")
        when = "without" if len(self.disagreeing) == 1 else "on leaving out any of these studies:"
        return answer, self._decisive(when), self._strongest() if self.estimates else "", *self._exceptions()

    def _strongest(self) -> str:
        """Name the study whose omission moves the estimate most."""
        before, *after = map(self.claim.number, [self.claim.own.value, *self.estimates])
        if after[0] != before:
            name = next(refit.label for refit in self.refits if refit.effect)
            change = f"without it {before} becomes {after[0]}"
            return f"Judged only by how far the estimate moves, “{name}” has the most influence: {change}."
        rounding = " by more than rounding" * (set(after) != {before})
        return f"No study moves the estimate from {before}{rounding}."

    def leading(self, count: int) -> list[Refit]:
        """Return the `count` most influential results, giving priority to those that change the conclusion."""
        kept = set(list(dict.fromkeys([*self.disagreeing, *self.refits]))[:count])
        return [refit for refit in self.refits if refit in kept]

    def rows(self, count: int) -> list[Refit]:
        """Return the rows for a chart: the main analysis, then the `count` most influential omissions."""
        shown = (replace(refit, label=f"Without {refit.label}") for refit in self.leading(count))
        return [replace(self.main, label=f"All {len(self.refits):,} studies"), *shown]

    def table(self) -> pd.DataFrame:
        """Return a table of every omission, with its changes as numbers so that they can be sorted."""
        changes = [_measures(refit.result) - _measures(self.main.result) for refit in self.refits]
        display = self.fit.units.display
        headings = [move + " (log scale)" * display.log_axis for move in MOVES]
        return super().table().join(pd.DataFrame(changes, columns=headings).map(display.spread))


def leave_one_out(fit: Fit, progress: Progress | None = None) -> Influence:
    """Estimate the pooled effect without each study in turn.

    Importance sampling replaces refitting where it is reliable. Raises `FitError` if the live engine cannot
    fit the main analysis.

    Parameters
    ----------
    fit : Fit
        The main analysis.
    progress : callable, optional
        Called with the number of fits done and their total. It cancels the work if it raises.

    Returns
    -------
    Influence
        Its `verdict` gives the answer in words, and its `table()` every estimate.
    """
    analysis, level, live = cache_key(fit.analysis), fit.settings.interval, live_fit(fit.analysis)
    full, reweighted = FitSummary.of(live.posterior, level), _reweighted(analysis, level)
    studies, refits = by_study(live.model.studies), []
    reweighter = Reweighter(live) if len(studies) > max(ALWAYS_REFIT, len(reweighted)) else None
    for name, structural in with_progress(list(zip(studies, needs_refit(live), strict=True)), progress):
        if reweighter and name not in reweighted:
            reweighted[name] = None if structural else reweighter.without(name)
        changes = leaving_out(analysis, [row.id for row in studies[name]])
        refits.append(Refit(name, changes, reweighted.get(name) or fit_with_changes(fit.analysis, changes)))
    refits.sort(key=lambda t: -abs(t.effect.value - full.effect.value) if t.effect else -float("inf"))
    return Influence(fit, full, refits, len(studies) - sum(map(bool, reweighted.values())))


@memo(16)
def _reweighted(analysis: Analysis, level: float) -> dict[str, FitSummary | None]:
    """Return a cached dictionary that the caller fills, so that interrupted work resumes. None means "refit"."""
    return {}


def _measures(result: Result) -> Floats:
    """Return the estimate, the interval's width and the heterogeneity, or NaNs for a refit that failed."""
    if not isinstance(result, FitSummary):
        return np.full(len(MOVES), np.nan)
    return np.array([result.effect.value, result.effect.upper - result.effect.lower, result.spread.value])
