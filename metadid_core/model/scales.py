"""The scales on which effects are pooled. Code elsewhere asks a `Scale`, and never compares a scale's name."""

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from metadid_core.model.borrowing import Borrowing
from metadid_core.model.normalisation import (
    Standardiser,
    baseline,
    baseline_cell,
    baseline_loans,
    borrows_baseline,
    could_share_instrument,
    hedges_factor,
)
from metadid_core.studies import (
    DISPLAYS,
    Cell,
    Comparison,
    Display,
    Fix,
    Problem,
    ScaleName,
    by_study,
    count_of,
    named_measures,
)

if TYPE_CHECKING:
    from metadid_core.model.settings import Settings


#: The study, its column, the cause, and what the user could do to that row.
Fault = tuple[str, str, str, str]


class Scale:
    """What a scale decides. Unless a subclass says otherwise, cell means are used as they are."""

    label: str  # as an option
    phrase: str  # within a sentence, after "use" or "in"
    display: Display
    yardstick = ""  # what an effect is a multiple of, if anything
    divides_by_baseline = False
    standardises = False

    @property
    def has_unit(self) -> bool:
        """Whether effects are in the outcome's own unit."""
        return self.display.has_unit

    def cell_estimate(self, cell: Cell, n: float) -> tuple[float, float]:
        """The cell's value and its standard error, before any divisor. `n` allows for clusters."""
        return cell.mean, cell.sd / math.sqrt(n)

    def divisors(self, studies: Sequence[Comparison], settings: "Settings") -> list[float]:
        """What each row's cell estimates are divided by."""
        return [1.0] * len(studies)

    def yardsticks(
        self, studies: Sequence[Comparison], settings: "Settings"
    ) -> list[tuple[Comparison, float]]:
        """The rows that show what an effect of 1 comes to in the outcome's units, each with that amount."""
        return []

    def prior_unit(self, studies: Sequence[Comparison]) -> float:
        """The unit u of the default priors, so that a change of units only rescales the answer."""
        return 1.0

    def prior_widths(self, unit: float, match_r: bool) -> tuple[float, float, float, float]:
        """The default widths for the mean effect and trend, their SDs, the mean imbalance and its SD."""
        return 10 * unit, (5 if match_r else 0.5) * unit, 2 * unit, 0.4 * unit

    def faults(self, study: Comparison, settings: "Settings") -> Iterator[Fault]:
        """Why this row's cells cannot be put on the scale."""
        yield from ()

    def table_faults(self, studies: Sequence[Comparison], settings: "Settings") -> Iterator[Fault]:
        """Why rows cannot be put on the scale, where that depends on the other rows."""
        yield from ()

    def suits(self, studies: Sequence[Comparison], settings: "Settings") -> bool:
        """Whether to suggest this scale for a table that has no faults on it."""
        return True

    def methods(self, studies: Sequence[Comparison], settings: "Settings") -> Iterator[str]:
        """The sentences in a report's methods on how effects were worked out from the cells."""
        raise NotImplementedError


class Relative(Scale):
    """Differences in means as a fraction of the baseline."""

    label = phrase = "% of baseline"
    display = DISPLAYS["relative"]
    yardstick = "baseline"
    divides_by_baseline = True

    def divisors(self, studies: Sequence[Comparison], settings: "Settings") -> list[float]:
        """Each row's own baseline, or the one that it borrows."""
        lent: dict[str, float] = {}
        for loan in baseline_loans(studies, settings):
            lent |= dict.fromkeys((row.id for row in loan.borrowers), loan.value)
        return [1.0 if study.reported else lent.get(study.id, baseline(study)) for study in studies]

    def yardsticks(
        self, studies: Sequence[Comparison], settings: "Settings"
    ) -> list[tuple[Comparison, float]]:
        """The rows that give a positive baseline, each with that baseline."""
        borrowing = Borrowing(studies, settings)
        rows = (study for study in borrowing.informative or studies if not study.reported)
        # A control mean after treatment counts only where the effect is a percentage of it.
        measured = (row for row in rows if not row.traits.is_post_only or borrowing.of_control_mean(row))
        return [(row, baseline(row)) for row in measured if baseline(row) > 0]

    def prior_unit(self, studies: Sequence[Comparison]) -> float:
        return 0.25  # an SD of a quarter of the baseline, which is typical

    def prior_widths(self, unit: float, match_r: bool) -> tuple[float, float, float, float]:
        return 10.0, 5.0 if match_r else 0.25, 0.5, 0.1

    def faults(self, study: Comparison, settings: "Settings") -> Iterator[Fault]:
        """Refuse a baseline that is not clearly above zero."""
        if not borrows_baseline(study, settings) and (fault := _baseline_fault(study)):
            yield fault

    def table_faults(self, studies: Sequence[Comparison], settings: "Settings") -> Iterator[Fault]:
        """Refuse a change-score row that has no baseline and cannot borrow one."""
        for loan in baseline_loans(studies, settings):
            # A baseline that is refused itself must not cause a second problem in the studies that would borrow it.
            levels = [baseline(row) for row in _with_sound_baseline(loan.lenders)]
            measure = "" if settings.match_r else loan.borrowers[0].measure
            no_loan = _why_no_loan(levels, measure, named=any(study.measure for study in studies))
            for study in loan.borrowers:
                if math.isnan(baseline(study)) and no_loan:
                    cause = f"A percentage needs a baseline. This study gives none, and {no_loan}."
                    yield (
                        study.id,
                        "mean_pre_control",
                        cause,
                        f"type its {measure} baseline".replace("  ", " "),
                    )
                elif not levels:
                    cause = "R metadid takes its baseline from controlled before-after studies, and there are none."
                    yield study.id, "mean_pre_control", cause, "add such a study"

    def methods(self, studies: Sequence[Comparison], settings: "Settings") -> Iterator[str]:
        designs = [study.traits for study in studies if not study.reported]
        post_only, changes = [d.is_post_only for d in designs], [d.has_change_scores for d in designs]
        mean = "control mean" if all(post_only) else "baseline mean"
        borrowers = by_study(row for row in studies if borrows_baseline(row, settings))
        yield f"Each study's effect was divided by {'a' if borrowers else 'its'} {mean}."
        if borrowers:
            yield (
                f"For {count_of(len(borrowers))} of change scores, that was borrowed: the mean baseline "
                "of the controlled studies that used the same measure and reported one."
            )
        if any(post_only) and not all(post_only):
            yield "Post-only studies have no baseline, so the control mean after treatment was used instead."
        if settings.match_r or all(changes):
            yield "That mean was taken as exact."
        else:
            but = ", except in change-score studies" if any(changes) else ""
            yield f"We allowed for the sampling error of that mean (delta method){but}."


class Absolute(Scale):
    """Differences in means, in the outcome's own unit."""

    label, phrase = "Own units", "own units"
    display = DISPLAYS["absolute"]

    def prior_unit(self, studies: Sequence[Comparison]) -> float:
        """The median reported SD, or the typical size of the reported effects if there is none."""
        arms = [arm for study in studies for arm in (study.control, study.treatment)]
        sds = [cell.sd for arm in arms for cell in (arm.pre, arm.post, arm.change) if cell.sd > 0]
        return float(np.median(sds or [abs(r.effect) + r.effect_se for s in studies if (r := s.reported)]))

    def suits(self, studies: Sequence[Comparison], settings: "Settings") -> bool:
        """Whether the studies seem to share their unit."""
        if len(named_measures(studies)) > 1 and not settings.measures_share_unit:
            return False
        levels = [baseline(study) for study in _with_sound_baseline(studies)]
        return not levels or could_share_instrument(levels)

    def methods(self, studies: Sequence[Comparison], settings: "Settings") -> Iterator[str]:
        yield f"Effects are differences in means, in {settings.unit.strip() or 'the units of the outcome'}."


class Standardised(Scale):
    """Differences in means over a pooled SD, with Hedges' small-sample correction."""

    label, phrase = "Standardised", "the standardised scale"
    display = DISPLAYS["smd"]
    yardstick = "SD"
    standardises = True

    def divisors(self, studies: Sequence[Comparison], settings: "Settings") -> list[float]:
        """Each row's standardising SD, divided by Hedges' factor."""
        standardiser = Standardiser(studies, settings)
        return [
            1.0 if s.reported else standardiser.sd(s) / hedges_factor(standardiser.df(s)) for s in studies
        ]

    def yardsticks(
        self, studies: Sequence[Comparison], settings: "Settings"
    ) -> list[tuple[Comparison, float]]:
        """The rows that give cells, each with its standardising SD."""
        standardiser = Standardiser(studies, settings)
        return [(study, standardiser.sd(study)) for study in studies if not study.reported]

    def methods(self, studies: Sequence[Comparison], settings: "Settings") -> Iterator[str]:
        standardiser = Standardiser(studies, settings)
        after = standardiser.time == "post"
        sd = "SD after treatment" if after else "baseline SD"
        yield f"Effects are standardised by the pooled {sd}, with a small-sample correction (Hedges, 1981)."
        post_only = any(study.traits.is_post_only and not study.reported for study in studies)
        if post_only and not after and not standardiser.converted:
            yield "Post-only studies were standardised by their pooled SD after treatment."


SCALES: dict[ScaleName, Scale] = {"relative": Relative(), "absolute": Absolute(), "smd": Standardised()}


def scale_problems(studies: Sequence[Comparison], settings: "Settings") -> Iterator[Problem]:
    """Studies that cannot be put on the analysis's scale, with the scales that would do instead."""
    if not (faults := list(_faults(studies, settings))):
        return
    usable = {
        name: scale.phrase
        for name, scale in SCALES.items()
        if scale.suits(studies, settings) and not any(_faults(studies, settings.replace(scale=name)))
    }
    ways = [f"use {phrase}" for phrase in usable.values()]
    fixes = [Fix(f"Use {phrase}", (("scale", name),)) for name, phrase in usable.items()]
    if not any(_faults(studies, settings.replace(match_r=False))):
        ways.insert(0, "stop reproducing R metadid")
        fixes.insert(0, Fix("Stop reproducing R metadid", (("match_r", False),)))
    if len(faults) < len(studies):
        ways.append("leave the study out")
    for study, column, cause, mend in faults:
        remedy = ", or ".join([mend, *ways])
        yield Problem(
            cause,
            f"{remedy[0].upper()}{remedy[1:]}.",
            study,
            column,
            fixes=tuple(fixes),
            code="unsuitable_scale",
        )


def _faults(studies: Sequence[Comparison], settings: "Settings") -> Iterator[Fault]:
    """Yield every reason why a row cannot be put on the analysis's scale."""
    scale = settings.analysis_scale
    for study in studies:
        if not study.reported:
            yield from scale.faults(study, settings)
        elif (given := SCALES[study.reported.scale]) is not scale:
            cause = f"The effect is given in {given.phrase}, but the analysis uses {scale.phrase}."
            yield study.id, "effect_scale", cause, "give the study's means and SDs"
    yield from scale.table_faults(studies, settings)


def _why_no_loan(levels: Sequence[float], measure: str, named: bool) -> str | None:
    """`named` says whether any row of the table names its measure."""
    which = f" of {measure}" if measure else " without a named measure" * named
    if not levels:
        return f"there is no controlled study{which} to lend one"
    span = f"{min(levels):g} to {max(levels):g}"
    return (
        None
        if could_share_instrument(levels)
        else f"those of the other studies{which} run from {span}, too far apart to lend one"
    )


def _with_sound_baseline(studies: Sequence[Comparison]) -> list[Comparison]:
    """The rows whose baseline is clearly above zero."""
    return [study for study in studies if baseline(study) > 0 and not _baseline_fault(study)]


def _baseline_fault(study: Comparison) -> Fault | None:
    """The fault of a baseline that is not positive or is within two standard errors of zero, or None."""
    group, time = baseline_cell(study)
    arm = getattr(study, group)
    cell = getattr(arm, time)
    if not (cell.mean <= 0 or cell.mean <= 2 * cell.sd / math.sqrt(arm.size(time))):
        return None
    what = "baseline" if time == "pre" else "control mean"
    fault = "is not positive" if cell.mean <= 0 else "is within two standard errors of zero"
    cause = f"The {what} {cell.mean:g} {fault}, so a percentage of it means nothing."
    return study.id, f"mean_{time}_{group}", cause, "correct it"
