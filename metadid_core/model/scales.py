"""Studies that cannot be put on the analysis's scale, and the scales that would do instead."""

import math
from collections.abc import Iterator, Sequence

from metadid_core.model.divisors import alike, baseline, baseline_cell, baseline_loans, borrows_baseline
from metadid_core.model.settings import Settings
from metadid_core.studies.problems import Fix, Problem
from metadid_core.studies.study import Scale, Study, named_measures

SCALES: dict[Scale, str] = {
    "relative": "% of baseline",
    "absolute": "own units",
    "smd": "the standardised scale",
}
#: The study, its column, the cause, and what the user could do to that row.
Fault = tuple[str, str, str, str]


def scale_problems(studies: Sequence[Study], settings: Settings) -> Iterator[Problem]:
    if not (faults := list(_faults(studies, settings))):
        return
    scales = [scale for scale in SCALES if _suits(studies, settings.replace(scale=scale))]
    ways = [f"use {SCALES[scale]}" for scale in scales]
    fixes = [Fix(f"Use {SCALES[scale]}", (("scale", scale),)) for scale in scales]
    if not any(_faults(studies, settings.replace(match_r=False))):
        ways.insert(0, "stop reproducing R metadid")
        fixes.insert(0, Fix("Stop reproducing R metadid", (("match_r", False),)))
    if len(faults) < len(studies):
        ways.append("leave the study out")
    for study, column, cause, mend in faults:
        remedy = ", or ".join([mend, *ways])
        yield Problem(cause, f"{remedy[0].upper()}{remedy[1:]}.", study, column, fixes=tuple(fixes))


def _suits(studies: Sequence[Study], settings: Settings) -> bool:
    """Whether every study can be put on this scale, and, in own units, they seem to share their units."""
    if settings.scale == "absolute" and len(named_measures(studies)) > 1 and not settings.measures_share_unit:
        return False
    if settings.scale == "absolute" and (levels := [baseline(s) for s in _with_sound_baseline(studies)]):
        return alike(levels) and not any(_faults(studies, settings))
    return not any(_faults(studies, settings))


def _faults(studies: Sequence[Study], settings: Settings) -> Iterator[Fault]:
    for study in studies:
        if study.reported:
            if (scale := study.reported.scale) != settings.scale:
                cause = (
                    f"The effect is given in {SCALES[scale]}, but the analysis uses {SCALES[settings.scale]}."
                )
                yield study.id, "effect_scale", cause, "give the study's means and SDs"
        elif settings.scale == "relative" and not borrows_baseline(study, settings):
            yield from filter(None, [_baseline_fault(study)])
    for loan in baseline_loans(studies, settings):
        # A baseline that is refused itself must not put the blame on the studies that would borrow it.
        levels = [baseline(row) for row in _with_sound_baseline(loan.lenders)]
        measure = "" if settings.match_r else loan.borrowers[0].measure
        no_loan = _why_no_loan(levels, measure, named=any(study.measure for study in studies))
        for study in loan.borrowers:
            if math.isnan(baseline(study)) and no_loan:
                cause = f"A percentage needs a baseline. This study gives none, and {no_loan}."
                yield study.id, "mean_pre_control", cause, f"type its {measure} baseline".replace("  ", " ")
            elif not levels:
                cause = (
                    "R metadid takes its baseline from controlled before-after studies, and there are none."
                )
                yield study.id, "mean_pre_control", cause, "add such a study"


def _why_no_loan(levels: Sequence[float], measure: str, named: bool) -> str | None:
    """`named` says whether any row of the table names its measure."""
    which = f" of {measure}" if measure else " without a named measure" * named
    if not levels:
        return f"there is no controlled study{which} to lend one"
    span = f"{min(levels):g} to {max(levels):g}"
    return (
        None
        if alike(levels)
        else f"those of the other studies{which} run from {span}, too far apart to lend one"
    )


def _with_sound_baseline(studies: Sequence[Study]) -> list[Study]:
    return [study for study in studies if baseline(study) > 0 and not _baseline_fault(study)]


def _baseline_fault(study: Study) -> Fault | None:
    group, time = baseline_cell(study)
    arm = getattr(study, group)
    cell = getattr(arm, time)
    if not (cell.mean <= 0 or cell.mean <= 2 * cell.sd / math.sqrt(arm.size(time))):
        return None
    what = "baseline" if time == "pre" else "control mean"
    fault = "is not positive" if cell.mean <= 0 else "is within two standard errors of zero"
    cause = f"The {what} {cell.mean:g} {fault}, so a percentage of it means nothing."
    return study.id, f"mean_{time}_{group}", cause, "correct it"
