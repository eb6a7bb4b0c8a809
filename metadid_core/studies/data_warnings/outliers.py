"""Warnings about numbers that are inconsistent with the rest of their row, or with the other studies."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from statistics import median

from metadid_core.studies.columns import GROUPS, TIME_LABELS
from metadid_core.studies.display import DISPLAYS
from metadid_core.studies.problems import DataWarning, listed
from metadid_core.studies.study import Cell, Comparison, Group, ScaleName, Time

CONVERT_UNITS = (
    "If the studies use different units, convert them to one unit or choose another effect measure."
)
# A misplaced decimal point gives a factor of ten. Half of that allows for real differences between values.
DECIMAL_ERROR_FACTOR = 5
FEWEST_PEERS = 3
# In robust SDs of the effects. Even heavy-tailed true effects rarely lie this far out.
OUTLYING = 5
# In SDs. Real effects smaller than this are too common to doubt, however alike the others are.
LARGE_EFFECT = 3
# In standard errors. Rounding and exact intervals move a ratio off the middle of its interval, but seldom so far.
OFF_CENTRE = 0.8


def cells_of(study: Comparison) -> list[tuple[Group, Time, Cell]]:
    """Return the group, the time, and the mean and SD of each cell that a comparison's design observes."""
    return [(group, time, getattr(study.group(group), time)) for group, time in study.traits.cells]


def untreated_mean(study: Comparison) -> float:
    """Return the absolute value of a comparison's untreated mean, or NaN if it gives only change scores."""
    means = (study.control.pre.mean, study.treatment.pre.mean, study.control.post.mean)
    return next((abs(mean) for mean in means if not math.isnan(mean)), math.nan)


def median_sd(study: Comparison) -> float:
    """Return the median of a comparison's SDs."""
    return median(cell.sd for _, _, cell in cells_of(study))


def differ_by_factor(one: float, other: float, factor: float) -> bool:
    """Return whether either value is more than `factor` times the other. False if either is NaN."""
    return one > factor * other or other > factor * one


def rounding_error(value: float) -> float:
    """Return the largest possible rounding error of a value, judged from its number of decimals."""
    return 0.5 / 10.0 ** len(f"{value:.6f}".rstrip("0").partition(".")[2])


def zero_means(study: Comparison) -> Iterator[DataWarning]:
    """Warn about several means of exactly 0 in one row, unless its other means are also near 0."""
    means = {name: cell.mean for name, cell in _named(study).items() if not study.traits.has_change_scores}
    zeros = [name for name, mean in means.items() if mean == 0]
    if len(zeros) > 1 and all(abs(mean) > 1.5 * median_sd(study) for mean in means.values() if mean):
        text = f"The means for {listed(zeros)} are exactly 0."
        yield DataWarning("zero_means", (study.id,), f"{text} If they were not reported, leave them blank.")


def outlying_means(study: Comparison) -> Iterator[DataWarning]:
    """Warn about a mean that differs from the row's other means in size or sign, and by several SDs."""
    means = {name: cell.mean for name, cell in _named(study).items() if not study.traits.has_change_scores}
    sd = median_sd(study)

    def far(mean: float, other: float) -> bool:
        """Return whether two means are far apart in SDs, and also differ in sign or by a large factor."""
        # Means near zero can be any multiple of each other. An error towards zero leaves a smaller gap.
        gap = abs(mean - other) > (1.5 if 0 < mean < other else 2.5) * sd
        return gap and (mean * other < 0 or differ_by_factor(abs(mean), abs(other), DECIMAL_ERROR_FACTOR))

    yield from _outlier(study, "mean", means, far)


def outlying_sds(study: Comparison) -> Iterator[DataWarning]:
    """Warn about an SD that is many times larger or smaller than all of the row's other SDs."""
    sds = {name: cell.sd for name, cell in _named(study).items()}
    yield from _outlier(study, "SD", sds, lambda a, b: differ_by_factor(a, b, DECIMAL_ERROR_FACTOR))


def inconsistencies(study: Comparison) -> Iterator[DataWarning]:
    """Warn about a row's unequal baselines, inconsistent changes or SDs, and unusual group sizes."""
    for check in (_far_baselines, _wrong_changes, _impossible_sds, _odd_sizes):
        yield from check(study)


def _named(study: Comparison) -> dict[str, Cell]:
    """Return a row's observed cells by label, such as "control before"."""
    return {f"{group} {TIME_LABELS[time]}": cell for group, time, cell in cells_of(study)}


def _outlier(
    study: Comparison, what: str, values: Mapping[str, float], far: Callable[[float, float], bool]
) -> Iterator[DataWarning]:
    """Warn about the first of `values` that is `far` from all the others. `what` is "mean" or "SD"."""
    for name, value in values.items():
        others = {other: x for other, x in values.items() if other != name}
        if others and all(far(value, x) for x in others.values()):
            beside = listed([f"{x:.4g} for {other}" for other, x in others.items()])
            text = f"The {what} for {name} is {value:.4g}, compared with {beside}."
            advice = "Check for a misplaced decimal point or a typing error."
            yield DataWarning(f"outlying_{what.lower()}", (study.id,), f"{text} {advice}")
            return


def _far_baselines(study: Comparison) -> Iterator[DataWarning]:
    """Warn if the groups' baseline means differ by over 1.5 SDs and over 4 standard errors."""
    control, treatment = study.control, study.treatment
    gap = abs(treatment.pre.mean - control.pre.mean)
    sd = math.hypot(control.pre.sd, treatment.pre.sd) / math.sqrt(2)
    se = math.sqrt(control.pre.sd**2 / control.size("pre") + treatment.pre.sd**2 / treatment.size("pre"))
    if gap > 1.5 * sd and gap > 4 * se:
        text = (
            f"The groups' means before treatment, {control.pre.mean:.4g} and {treatment.pre.mean:.4g}, "
            f"are {gap / sd:.1f} SDs apart."
        )
        advice = "Check for a typing error, or for values in the wrong columns."
        yield DataWarning("baseline_gap", (study.id,), f"{text} {advice}")


def _wrong_changes(study: Comparison) -> Iterator[DataWarning]:
    """Warn if a group's stated change is not its mean after minus its mean before."""
    for group in GROUPS:
        arm = study.group(group)
        stated, actual = arm.change.mean, arm.post.mean - arm.pre.mean
        slack = max(sum(map(rounding_error, (stated, arm.pre.mean, arm.post.mean))), 0.1 * median_sd(study))
        if abs(stated - actual) > slack:
            text = (
                f"The {group} group's change is {stated:.4g}, but its mean after minus its mean before is "
                f"{actual:.4g}."
            )
            cause = (
                "The sign may be reversed." if abs(stated + actual) <= slack else "Check all three numbers."
            )
            yield DataWarning("change_mismatch", (study.id,), f"{text} {cause}")


def _impossible_sds(study: Comparison) -> Iterator[DataWarning]:
    """Warn if the SD of a change is not between the difference and the sum of the SDs before and after."""
    for group in GROUPS:
        arm = study.group(group)
        pre, post, change, root_n = arm.pre.sd, arm.post.sd, arm.change.sd, math.sqrt(arm.n)
        low, high = abs(pre - post), pre + post
        if not (change < low or change > high):
            continue
        if low < change * root_n < high:
            likely = f"If {change:.3g} is a standard error, the SD is {change * root_n:.3g}."
        elif low * root_n < change < high * root_n:
            likely = f"If the first two are standard errors, the SDs are {pre * root_n:.3g} and {post * root_n:.3g}."
        else:
            likely = "Check whether one of them is a standard error or a typing error."
        text = (
            f"The {group} group's SDs cannot all be right. With SDs of {pre:.3g} before and {post:.3g} after, "
            f"the SD of the change must be between {low:.3g} and {high:.3g}, but it is {change:.3g}. {likely} "
            "These SDs are not used to work out the before-after correlation."
        )
        yield DataWarning("impossible_sds", (study.id,), text)


def _odd_sizes(study: Comparison) -> Iterator[DataWarning]:
    """Warn if a group has fewer than 4 people, or over 8 times as many as the other group."""
    control, treatment = study.control.n, study.treatment.n
    if sizes := [n for n in (control, treatment) if 1 < n < 4]:  # a group of one has a borrowed SD
        text = f"The smallest group has only {min(sizes):g} people, so its SD is unreliable. Check its size."
        yield DataWarning("tiny_group", (study.id,), text)
    elif differ_by_factor(control, treatment, 8):
        text = f"The control group has {control:g} people and the treatment group has {treatment:g}."
        yield DataWarning("unequal_groups", (study.id,), f"{text} Check both numbers.")


def sds_like_ses(studies: Sequence[Comparison]) -> Iterator[DataWarning]:
    """Warn about SDs that may be standard errors: far smaller than comparable SDs, but similar once × √n.

    An SD is compared with the row's other SDs, and with those of studies that have a similar mean.
    """
    usual = _usual_level(studies)
    peers = {row.id: row for row in studies if not differ_by_factor(untreated_mean(row), usual, 2)}
    typical = {}
    for change in (False, True):
        sds = [median_sd(row) for row in peers.values() if row.traits.has_change_scores == change]
        typical[change] = median(sds) if len(sds) >= 4 else math.nan
    for study in studies:
        cells = cells_of(study)
        others = typical[study.traits.has_change_scores] if study.id in peers else math.nan
        # One low SD among four is common enough, so the row's median SD is used rather than its largest.
        own = sorted(cell.sd for _, _, cell in cells)[len(cells) // 2]
        small = [
            f"{group} {TIME_LABELS[time]} ({cell.sd:.3g})"
            for group, time, cell in cells
            if any(
                cell.sd < sd / 4 and not differ_by_factor(cell.sd * math.sqrt(study.group(group).n), sd, 2)
                for sd in (own, others)
            )
        ]
        if small:
            text = f"The SD for {listed(small)} is so small that it may be a standard error."
            yield DataWarning("sd_like_se", (study.id,), f"{text} Check which of the two the paper reports.")


def _usual_level(studies: Sequence[Comparison]) -> float:
    """Return the median of the rows' untreated means, or NaN if none has one."""
    return median([size for study in studies if (size := untreated_mean(study)) > 0] or [math.nan])


def mixed_units(studies: Sequence[Comparison]) -> Iterator[DataWarning]:
    """Warn about rows whose means and SDs are so unlike the table's medians that their unit may differ."""
    if len(studies) < 2:
        return
    level, spread = _usual_level(studies), median(map(median_sd, studies))
    odd = []
    for study in studies:
        # A smaller difference in the SDs is enough if the mean differs too.
        factor = 3 if differ_by_factor(untreated_mean(study), level, 3) else 10
        if differ_by_factor(median_sd(study), spread, factor):
            odd.append(study.id)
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


def off_centre_ratios(studies: Sequence[Comparison]) -> Iterator[DataWarning]:
    """Warn about a reported ratio that is far from the middle of its interval on the log scale."""
    text = (
        "The ratio is far from the middle of its interval on the log scale, so the standard error that was "
        "worked out from the interval may be wrong. Check the ratio and both limits."
    )
    for study in studies:
        if study.reported and study.reported.off_centre > OFF_CENTRE:
            yield DataWarning("off_centre_ratio", (study.id,), text)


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
            middle, usual = 0, math.inf if display.has_unit else 0.5 if display.is_percent else 1.5
        for (study, (effect, error)), own in zip(known, turned, strict=True):
            least = max(OUTLYING * math.hypot(usual, error), 0 if study.reported else LARGE_EFFECT)
            if screening_scale(study) == scale and abs(own - middle) > least:
                number = f"{effect:.0%}" if display.is_percent else f"{display.effect(effect):.3g}"
                size = "a ratio of " * display.log_axis + number + " SDs" * display.is_standardised
                slips = "a misplaced decimal point, a wrong sign or unit, or standard errors entered as SDs"
                # A rough effect is not the one in the forest plot, so the text says how it was worked out.
                if study.has_events:
                    size = f"a risk or rate ratio of {number} if a half is added to each count"
                    slips = "swapped groups, a wrong total, or people without the event counted as events"
                elif not study.reported:
                    size = f"{number} times the median of its SDs"
                text = f"Its effect, {size}, is unusual. Check for {slips}."
                yield DataWarning("outlying_effect", (study.id,), text)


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
                advice = "Check its units, and that it is not a variance or an SD."
                yield DataWarning("outlying_se", (study.id,), f"{text} {advice}")


def screening_scale(study: Comparison) -> ScaleName:
    """Return the scale on which a row is screened: that of its reported effect, or else one that suits its cells."""
    return study.reported.scale if study.reported else "rate_ratio" if study.has_events else "smd"


def rough_effect(study: Comparison, scale: ScaleName) -> tuple[float, float] | None:
    """Return a rough unadjusted effect and standard error on `scale`, or None if they cannot be computed."""
    if study.reported:
        return (study.reported.effect, study.reported.effect_se) if study.reported.scale == scale else None
    display, cells = DISPLAYS[scale], cells_of(study)
    signs = [1 if (group == "treatment") == (time != "pre") else -1 for group, time, _ in cells]
    if study.has_events and display.of_events:
        logs = [
            math.log((cell.events + 0.5) / study.group(group).at_risk(time)) for group, time, cell in cells
        ]
        effect = sum(sign * log for sign, log in zip(signs, logs, strict=True))
        return effect, math.sqrt(sum(1 / (cell.events + 0.5) for *_, cell in cells))
    if study.has_events or display.log_axis:
        return None
    yardstick = median_sd if display.is_standardised else untreated_mean
    divisor = 1.0 if display.has_unit else yardstick(study)
    if not divisor > 0:
        return None
    effect = sum(sign * cell.mean for sign, (*_, cell) in zip(signs, cells, strict=True))
    error = math.hypot(*(cell.sd / math.sqrt(study.group(group).size(time)) for group, time, cell in cells))
    return effect / divisor, error / divisor
