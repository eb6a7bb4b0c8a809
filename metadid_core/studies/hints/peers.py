"""Studies that sit badly with the rest of the table."""

import math
from collections.abc import Iterator, Sequence
from statistics import median

from metadid_core.studies.columns import TIME_LABELS
from metadid_core.studies.display import DISPLAYS
from metadid_core.studies.hints.hint import (
    CONVERT_UNITS,
    DataWarning,
    arm_of,
    cells_of,
    differ_by_factor,
    median_sd,
    untreated_mean,
)
from metadid_core.studies.lists import listed
from metadid_core.studies.study import Comparison, ScaleName

FEWEST_PEERS = 3
# In robust SDs of the effects. Even heavy-tailed true effects rarely lie this far out.
OUTLYING = 5
# In SDs. Real effects smaller than this are too common to doubt, however alike the others are.
LARGE_EFFECT = 3


def sds_like_ses(studies: Sequence[Comparison]) -> Iterator[DataWarning]:
    """Warn about SDs that may be standard errors: far smaller than comparable SDs, but similar once × √n.

    An SD is compared with the row's other SDs, and with those of studies that have a similar mean.
    """
    levels = [size for study in studies if (size := untreated_mean(study)) > 0]
    usual = median(levels) if levels else math.nan
    peers = [study for study in studies if not differ_by_factor(untreated_mean(study), usual, 2)]
    typical = {}
    for change in (False, True):
        sds = [median_sd(study) for study in peers if (study.traits.has_change_scores) == change]
        typical[change] = median(sds) if len(sds) >= 4 else math.nan
    for study in studies:
        cells = cells_of(study)
        others = (
            math.nan
            if differ_by_factor(untreated_mean(study), usual, 2)
            else typical[study.traits.has_change_scores]
        )
        # One low SD among four is common enough, so the row's median SD is used rather than its largest.
        own = sorted(cell.sd for _, _, cell in cells)[len(cells) // 2]
        small = [
            f"{group} {TIME_LABELS[time]} ({cell.sd:.3g})"
            for group, time, cell in cells
            if any(
                cell.sd < sd / 4 and not differ_by_factor(cell.sd * math.sqrt(arm_of(study, group).n), sd, 2)
                for sd in (own, others)
            )
        ]
        if small:
            text = f"The SD for {listed(small)} is so small that it may be a standard error."
            yield DataWarning("sd_like_se", (study.id,), f"{text} Check which of the two the paper reports.")


def mixed_units(studies: Sequence[Comparison]) -> Iterator[DataWarning]:
    """Warn about rows whose means and SDs are so unlike the table's medians that their unit may differ."""
    if len(studies) < 2:
        return
    levels = [size for study in studies if (size := untreated_mean(study)) > 0]
    usual_level, usual_spread = median(levels) if levels else math.nan, median(map(median_sd, studies))
    odd = [
        study.id
        for study in studies
        if differ_by_factor(median_sd(study), usual_spread, 10)
        or (
            differ_by_factor(untreated_mean(study), usual_level, 3)
            and differ_by_factor(median_sd(study), usual_spread, 3)
        )
    ]
    if odd:
        text = "The results are much larger or smaller than those of the other studies."
        yield DataWarning("mixed_units", tuple(odd), f"{text} {CONVERT_UNITS}")


def effects_like_ratios(studies: Sequence[Comparison]) -> Iterator[DataWarning]:
    """Warn if the reported relative effects cluster around 1, which suggests that they are ratios."""
    effects = {
        s.id: s.reported.effect for s in studies if s.reported and DISPLAYS[s.reported.scale].is_percent
    }
    if len(effects) >= FEWEST_PEERS and min(effects.values()) > 0.4 and 0.6 < median(effects.values()) < 1.5:
        text = (
            "The relative effects are all close to 1, and a relative effect of 1 means an increase of 100%."
        )
        yield DataWarning("ratios", tuple(effects), f"{text} If they are ratios, subtract 1 from each.")


def outlying_effects(studies: Sequence[Comparison]) -> Iterator[DataWarning]:
    """Warn about effects that are far from the table's median.

    Effects computed from group means are compared in SDs, and reported effects on their own scale.
    """
    for scale in dict.fromkeys(map(screening_scale, studies)):
        display = DISPLAYS[scale]
        known = [(study, found) for study in studies if (found := rough_effect(study, scale))]
        turned = [-effect if study.direction == "lower" else effect for study, (effect, _) in known]
        # With few studies the median is unreliable, so only implausibly large effects are reported.
        if len(known) > FEWEST_PEERS:
            middle = median(turned)
            usual = max(1.48 * median(abs(effect - middle) for effect in turned), abs(middle) / 3)
        else:
            middle, usual = 0, math.inf if display.has_unit else 1.5 if display.is_standardised else 0.5
        for (study, (effect, error)), own in zip(known, turned, strict=True):
            least = max(OUTLYING * math.hypot(usual, error), 0 if study.reported else LARGE_EFFECT)
            if screening_scale(study) == scale and abs(own - middle) > least:
                size = f"{effect:.0%}" if display.is_percent else f"{display.effect(effect):.3g}"
                size += " SDs" * display.is_standardised
                yield DataWarning(
                    "outlying_effect",
                    (study.id,),
                    f"Its effect, {size}, is unusual. Check for a misplaced decimal point, a "
                    "wrong sign or unit, or standard errors entered as SDs.",
                )


def outlying_ses(studies: Sequence[Comparison]) -> Iterator[DataWarning]:
    """Warn about reported standard errors that differ from the table's median by a factor of over 7."""
    for scale in dict.fromkeys(study.reported.scale for study in studies if study.reported):
        errors = [found[1] for study in studies if (found := rough_effect(study, scale))]
        usual = median(errors) if len(errors) > FEWEST_PEERS else math.nan
        for study in studies:
            if (own := study.reported) and own.scale == scale and differ_by_factor(own.effect_se, usual, 7):
                text = (
                    f"Its standard error, {own.effect_se:.3g}, is very different from the typical one in this "
                    f"table, {usual:.2g}."
                )
                yield DataWarning(
                    "outlying_se",
                    (study.id,),
                    f"{text} Check its units, and that it is not a variance or an SD.",
                )


def screening_scale(study: Comparison) -> ScaleName:
    """Return the scale on which a row is screened: that of its reported effect, or else the standardised one."""
    return study.reported.scale if study.reported else "smd"


def rough_effect(study: Comparison, scale: ScaleName) -> tuple[float, float] | None:
    """Return a rough unadjusted effect and standard error on `scale`, or None if they cannot be computed."""
    if study.reported:
        return (study.reported.effect, study.reported.effect_se) if study.reported.scale == scale else None
    display = DISPLAYS[scale]
    divisor = (
        1.0 if display.has_unit else median_sd(study) if display.is_standardised else untreated_mean(study)
    )
    if not divisor > 0:
        return None
    cells = cells_of(study)
    effect = sum(
        cell.mean * (1 if (group == "treatment") == (time != "pre") else -1) for group, time, cell in cells
    )
    error = math.hypot(*(cell.sd / math.sqrt(arm_of(study, group).size(time)) for group, time, cell in cells))
    return effect / divisor, error / divisor
