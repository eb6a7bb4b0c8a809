"""Open a sheet as the page does, correct the proposed mapping as a user would, and look at the studies."""

import numpy as np
from scipy.optimize import minimize_scalar

from metadid_core.importing import UnitConversion, conversions
from metadid_core.studies import check
from pages.data.importer.draft import Draft
from tests.studies.samples import FAULTS


def opened(content):
    """A file in tests/data/faults by its name, or any text, bytes or DataFrame."""
    if hasattr(content, "to_csv"):
        content = content.to_csv(index=False)
    named = isinstance(content, str) and "\n" not in content
    return Draft.of((FAULTS / content).read_bytes() if named else content)


def place(draft, column):
    return next(at for at, each in enumerate(draft.mapping.columns) if each.column == column)


def mapped(content, roles=(), values=(), fields=(), constants=(), swap=False, units=(), choices=(), **more):
    """The proposal with these corrections, and then confirmed."""
    draft = content if isinstance(content, Draft) else opened(content)
    for column, role in dict(roles).items():
        draft = draft.with_role(place(draft, column), role)
    for column, meanings in dict(values).items():
        tables = (
            at for at, each in enumerate(draft.mapping.columns) if each.column == column and each.values
        )
        draft = draft.with_meanings(next(tables), meanings)
    for column, changes in dict(fields).items():
        draft = draft.with_assignment(place(draft, column), **changes)
    for role, value in dict(constants).items():
        known = [
            at for at, each in enumerate(draft.mapping.columns) if (each.column, each.role) == (None, role)
        ]
        draft = draft if known else draft.with_constant(role)
        draft = draft.with_assignment(known[0] if known else -1, value=value)
    draft = draft.swapped("group", "treatment", "control") if swap else draft
    return draft.changed(
        columns=draft.mapping.confirmed().columns,
        choices=draft.mapping.choices | dict(choices),
        units={outcome: UnitConversion(**conversion) for outcome, conversion in dict(units).items()},
        **more,
    )


def doubted(draft):
    """For each reason for doubt, its first column or its constant's role; then each open decision."""
    firsts = {each.unconfirmed: each.column or each.role for each in reversed(draft.mapping.columns)}
    open_ = [name for name in draft.result.findings if not draft.mapping.choices.get(name)]
    return [*(firsts[reason] for reason in draft.mapping.unconfirmed), *open_]


def imported(draft):
    assert draft.ready, (draft.mapping.unconfirmed, draft.result.problems)
    return check(draft.result.data)


def outcomes(draft):
    assert draft.ready, (draft.mapping.unconfirmed, draft.result.problems)
    return {part.name: checked for part, checked in draft.parts}


def contrast(study):
    """A study's mean difference and its variance at face value, with ρ = 0.5 where none is given."""
    effect = variance = 0
    for sign, arm in [(1, study.treatment), (-1, study.control)][: 1 if study.design == "pp" else 2]:
        cell = arm.change if study.design == "did_change" else arm.post
        mean, sd = cell.mean, cell.sd
        if study.design in ("did", "pp"):
            mean, sd = (
                mean - arm.pre.mean,
                conversions.change_sd(arm.pre.sd, sd, 0.5 if np.isnan(arm.rho) else arm.rho),
            )
        effect, variance = effect + sign * mean, variance + sd**2 / arm.n
    return -effect if study.direction == "lower" else effect, variance


def pooled(found):
    """By restricted maximum likelihood."""
    effects, variances = np.array([contrast(study) for study in found]).T

    def deviance(tau2):
        weights = 1 / (variances + tau2)
        residuals = effects - np.average(effects, weights=weights)
        return weights @ residuals**2 - np.log(weights).sum() + np.log(weights.sum())

    return np.average(effects, weights=1 / (variances + minimize_scalar(deviance, bounds=(0, 50)).x))
