"""Each study's effect and weight, the number of participants, and the heterogeneity between studies."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from functools import partial

import numpy as np
from scipy.special import ndtri

from metadid_core.model import (
    BETA,
    EFFECT,
    FOLLOW_UP_SLOPES,
    THETA,
    Draws,
    Estimate,
    EventScale,
    Floats,
    Model,
    Settings,
    compute_contrasts,
    estimate,
    grouping,
    likelihood,
    packed_matrices,
    posterior_predictive,
    random_effects,
    tails,
)
from metadid_core.results.classical import StudyMeans, i_squared
from metadid_core.results.fit import Fit
from metadid_core.studies import DESIGNS, GROUPS, Comparison, Design, Group, Time, by_study

# A change in a design's share of the weight is reported if it is at least this large.
REWEIGHTED = 0.05


def unadjusted_effects(fit: Fit) -> tuple[Floats, Floats]:
    """Return each row's unadjusted effect and its standard error in the model, both (K,).

    The effects follow the sign convention of the pooled effect.
    """
    values, errors = observed_contrast(fit, EFFECT)
    return fit.model.signs * values, errors


def independent_estimates(fit: Fit) -> tuple[Floats, Floats]:
    """Return each row's unadjusted effect with a standard error computed from that row alone, both (K,)."""
    model = fit.model
    readings = compute_contrasts(model.studies, model.settings, model.grouping, alone=True)
    return unadjusted_effects(fit)[0], np.sqrt(readings.covariance(model.blocks.rho)[:, EFFECT, EFFECT])


def observed_contrast(fit: Fit, reading: int) -> tuple[Floats, Floats]:
    """Return one observed contrast (such as the effect or trend) of each row and its standard error, both (K,)."""
    blocks = fit.model.blocks
    return blocks.observed[:, reading], np.sqrt(blocks.S[:, reading, reading])


def study_weights(fit: Fit) -> Floats:
    """Return each row's share of the weight in the pooled effect, (K,), summing to 1.

    A weight is the derivative of the pooled effect with respect to the row's effect, in the generalised
    least squares fit of all regression coefficients, with the other parameters at their medians.
    """
    model, median = fit.model, fit.medians
    hyper = likelihood.Hyperparameters(model, median)
    coefficients = np.array([median[name] for name in model.coefficients])
    multiplier = model.regression.multiplier(median)[:, 0]
    information, pulls = hyper.prior_precision.copy(), np.zeros((len(model.studies), len(coefficients)))
    for batch in model.blocks.batches:
        density, rows = likelihood.BlockDensity.at(batch, hyper, coefficients), batch.rows.T
        V, effect = density.V[packed_matrices.places(len(batch.y)), :, 0].T, batch.Z[..., THETA].T
        if hyper.tails:  # under a Student-t an outlier has a wider spread of its own
            extra = density.tails.extra_variance(density.tails.weigh(density.residual(coefficients))[1])
            V = V + extra[..., None] * effect[:, :, None] * effect[:, None, :]
        X = batch.X.swapaxes(0, 1).copy()
        X[..., : len(model.regression.coefficients)] *= multiplier[rows, None]
        weighted = np.linalg.solve(V, X)
        information += (weighted.mT @ X).sum(axis=0)
        np.add.at(pulls, rows, weighted * (np.abs(effect) * (model.signs * multiplier)[rows])[..., None])
    weights = pulls @ np.linalg.inv(information)[0]
    return weights / weights.sum()


@dataclass(frozen=True)
class StudyResult:
    """One row's face-value estimate, corrected estimate and weight in the pooled effect."""

    study: Comparison
    face_value: Estimate
    corrected: Estimate
    weight: float


def face_values_less_bias(fit: Fit) -> Floats:
    """Return each row's effect at face value less any bias that the model corrects, without shrinkage. Shape (K,)."""
    return fit.model.signs * posterior_predictive.effect_evidence(fit.model, fit.medians)[0]


def normal_interval(value: float, error: float, level: float) -> Estimate:
    """Return an estimate with the normal interval for this standard error and level."""
    return Estimate(*(value + error * ndtri(tails(level))).tolist())


def corrected_effects(fit: Fit) -> list[Estimate]:
    """Return each row's posterior effect, corrected for time trend and imbalance and shrunk towards the mean."""
    points = np.quantile(fit.study_draws(), tails(fit.settings.interval), axis=1)
    return [Estimate(*row) for row in points.T.tolist()]


def study_results(fit: Fit) -> list[StudyResult]:
    """Return the result of each included row, in the table's order."""
    faces = map(partial(normal_interval, level=fit.settings.interval), *independent_estimates(fit))
    weights = study_weights(fit).tolist()
    return list(map(StudyResult, fit.analysis.studies, faces, corrected_effects(fit), weights))


def design_totals(fit: Fit, weights: Floats) -> dict[Design, float]:
    """Return the total weight of each design that is present, given the rows' weights."""
    return {d: float(weights[fit.model.of_design(d)].sum()) for d in DESIGNS if fit.design_counts[d]}


@dataclass(frozen=True)
class Participants:
    """The numbers of participants in a set of rows."""

    count: int
    complete: bool  # a published estimate may come without its numbers of people
    treated: int
    controls: int  # those of a crossover trial are among the treated too

    def __str__(self) -> str:
        if not self.count:
            return "–"
        return f"{self.count:,}" if self.complete else f"at least {self.count:,}"


def count_participants(rows: Sequence[Comparison]) -> Participants:
    """Count the participants in these rows. A group counts once, at its largest size after treatment."""
    treated, controls = defaultdict[int, float](float), defaultdict[int, float](float)
    crossing = set[int]()
    for row, (control, own) in zip(rows, grouping.group_rows(rows, Settings()).people.tolist(), strict=True):
        treated[own] = max(treated[own], row.treatment.n)  # NaN is never the larger
        if row.traits.has_control:
            controls[control] = max(controls[control], row.control.n)
        if row.crossover:  # the treated are their own controls
            crossing.add(own)
    sizes = [*(n for group, n in treated.items() if group not in crossing), *controls.values()]
    totals = (round(sum(arm.values())) for arm in (treated, controls))
    return Participants(round(sum(sizes)), all(sizes), *totals)


def count_events(
    rows: Sequence[Comparison], group: Group, time: Time, scale: EventScale
) -> tuple[float, float] | None:
    """Add up the events and the people or exposure of one cell. A control group that rows share counts once.

    The second number is NaN if a row lacks it, or if some rows give exposure and others people. There is no
    total if no row has the cell, if a row gives only a ratio, or if the same people have several counts.
    """
    if not all(row.has_events for row in rows):
        return None
    counts, kinds = defaultdict[int, set[tuple[float, float]]](set), set[tuple[bool, bool]]()
    for row, people in zip(rows, grouping.group_rows(rows, Settings()).people.tolist(), strict=True):
        if (group, time) in row.traits.cells:
            arm = row.group(group)
            counts[people[GROUPS.index(group)]].add((arm.cell(time).events, scale.total(arm, time)))
            exposed = scale.uses_exposure and arm.cell(time).exposure > 0
            kinds.add((exposed, exposed or arm.size(time) > 0))
    if not counts or any(len(own) > 1 for own in counts.values()):
        return None
    events, total = np.sum([own.pop() for own in counts.values()], axis=0).tolist()
    return events, total if len(kinds) == 1 and any(kinds.pop()) else np.nan


def study_variance(model: Model, draws: Draws) -> Floats:
    """Return the variance of a study's true effect when its rows are averaged, for a typical study and each draw.

    The part of τ² that a study's rows do not have in common is reduced by averaging them. Heavy tails are not included.
    """
    hyper, studies = likelihood.Hyperparameters(model, draws), StudyMeans(model.studies)
    # Part of the effect goes with the time trend, which arms with one control group share.
    alike = {THETA: studies.alike(np.arange(len(model.studies))), BETA: studies.alike(model.grouping.trend)}
    parts = (hyper.root[THETA, at] ** 2 * (1 - (1 - hyper.shares[at]) * (1 - alike[at])) for at in alike)
    return np.add(*parts)


def model_i_squared(fit: Fit) -> Estimate | None:
    """Return the fit's I² with its interval. A study with several rows counts once, by their mean.

    Parameters
    ----------
    fit : Fit
        The main analysis.

    Returns
    -------
    Estimate or None
        The median and interval as fractions, or None if there is only one study.
    """
    model, draws, studies = fit.model, fit.posterior.draws, StudyMeans(fit.model.studies)
    if len(studies.names) < 2:
        return None
    variance = study_variance(model, draws) + random_effects.tail_variance(draws)
    if (slope := FOLLOW_UP_SLOPES["covariates"]) in model.regression.coefficients:
        lengths = model.regression.design[:, list(model.regression.coefficients).index(slope)]
        variance += draws[slope] ** 2 * studies.mean(lengths).var()
    sampling = model.contrasts.covariance(model.settings.rho_in_use)[:, EFFECT, EFFECT]
    # I² rises with the SD, so the SD's quantiles give those of I².
    sds, errors = estimate(np.sqrt(variance), fit.settings.interval), studies.error(np.sqrt(sampling))
    return Estimate(*(i_squared(sd, errors) for sd in astuple(sds)))


def percent(share: float) -> str:
    """Format a proportion as a whole percentage that never rounds up to 100%."""
    return f"{share:.0%}" if share < 0.995 else "over 99%"


def between(fit: Fit) -> str:
    """Say which effects τ is the SD of. It is that of all rows, so it includes differences within a study."""
    return "within and between studies" if has_several_rows(fit) else "between studies"


def has_several_rows(fit: Fit) -> bool:
    """Return whether any included study has more than one row."""
    return len(by_study(fit.model.studies)) < len(fit.model.studies)


def heterogeneity_text(fit: Fit) -> str:
    """Return τ and I² with their intervals, as text. With covariates, both are the residual values."""
    text = f"SD {between(fit)} (tau) = {fit.units.for_spread().brief(fit.heterogeneity)}"
    text += " on the log scale" * fit.units.display.log_axis
    if share := model_i_squared(fit):
        text += f"; I² = {percent(share.value)} ({percent(share.lower)} to {percent(share.upper)})"
    return text
