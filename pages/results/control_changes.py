"""The changes observed in control groups, and the mean time trend estimated from them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from metadid_core.model.estimate import Estimate, estimate
from metadid_core.model.reach import FOLLOW_UP, control_rows, is_category
from metadid_core.model.readings import TREND
from metadid_core.model.regression import FOLLOW_UP_SLOPES, GAP, Value, typical_follow_up
from metadid_core.results.face_values import reading_values
from metadid_core.results.fit import Fit
from metadid_core.studies.study import Study
from metadid_core.wording.units import parameter_label, ways
from pages.shared.study_results import normal_interval

_PER_DOUBLING = FOLLOW_UP_SLOPES["trend_covariates"]


@dataclass(frozen=True)
class ControlChange:
    """One control group's observed change, with its row's index in the model."""

    study: Study
    row: int
    change: Estimate
    pool: str  # the mean trend that it informs


def control_changes(fit: Fit) -> list[ControlChange]:
    """Return each control group's change, lowest first. A shared control group is listed once."""
    model, (values, errors) = fit.model, reading_values(fit, TREND)
    pools = list(model.population.pools)
    changes = [
        ControlChange(
            model.studies[i],
            i,
            normal_interval(values[i], errors[i], fit.settings.interval),
            pools[model.population.trend_pool[i]],
        )
        for i in control_rows(model).tolist()
    ]
    return sorted(changes, key=lambda row: row.change.value)


def trend_at(fit: Fit, pool: str, column: str, value: Value) -> Estimate:
    """Estimate the mean time trend at one value of a column, with other covariates at their averages.

    The estimate comes from the draws, which are precise enough for drawing a line.
    """
    model, draws = fit.model, fit.posterior.draws
    weights = {name: term.at(value) for name, term in model.trend.slopes.items() if term.column == column}
    if column == FOLLOW_UP and _PER_DOUBLING in model.trend.coefficients:
        weights[_PER_DOUBLING] = float(np.log2(float(value) / typical_follow_up(model.studies, model.ties)))
    sign = model.signs[model.population.trend_pool == list(model.population.pools).index(pool)][0]
    moved = sum(sign * weight * draws[name] for name, weight in weights.items())
    return estimate(draws[pool] + moved, fit.settings.interval)


def trend_sentences(fit: Fit) -> Iterator[tuple[str, str]]:
    """Yield a label and an estimate in words for each mean time trend and each of its slopes."""
    model = fit.model
    turned = f"; above {fit.units.null_name} is {ways(True)[1]}" if fit.mixed_directions else ""

    def size(name: str) -> str:
        return fit.units.full(fit.estimate(name))

    sloped = model.trend.coefficients.keys() - {GAP}
    for name in model.population.pools:
        if name.startswith("time_trend_mean"):
            yield parameter_label(name), size(name) + ", in an average study" * bool(sloped)
    if _PER_DOUBLING in sloped:
        yield "With each doubling of follow-up", size(_PER_DOUBLING) + turned
    for name, term in model.trend.slopes.items():
        if is_category(model, term.column):
            yield f"Where {term.column} is {term.level}, against {term.against}", size(name) + turned
        else:
            yield f"With each extra unit of {term.column}", size(name) + turned
    if GAP in model.locations:
        yield "Extra time trend estimated for uncontrolled studies", size(GAP) + turned
