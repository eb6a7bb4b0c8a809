"""Numbers that sit badly with the rest of their own study."""

import math
from collections.abc import Callable, Iterator, Mapping

from metadid_core.studies.columns import GROUPS, TIME_LABELS
from metadid_core.studies.hints.hint import (
    DataWarning,
    arm_of,
    cells_of,
    differ_by_factor,
    median_sd,
    rounding_error,
)
from metadid_core.studies.lists import listed
from metadid_core.studies.study import Cell, Comparison

# A misplaced decimal point gives a factor of ten. Half of that allows for real differences between values.
DECIMAL_ERROR_FACTOR = 5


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
            yield DataWarning(
                f"outlying_{what.lower()}",
                (study.id,),
                f"{text} Check for a misplaced decimal point or a typing error.",
            )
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
        yield DataWarning(
            "baseline_gap",
            (study.id,),
            f"{text} Check for a typing error, or for values in the wrong columns.",
        )


def _wrong_changes(study: Comparison) -> Iterator[DataWarning]:
    """Warn if a group's stated change is not its mean after minus its mean before."""
    for group in GROUPS:
        arm = arm_of(study, group)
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
        arm = arm_of(study, group)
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
        yield DataWarning(
            "impossible_sds",
            (study.id,),
            f"The {group} group's SDs cannot all be right. With SDs of {pre:.3g} before and {post:.3g} after, "
            f"the SD of the change must be between {low:.3g} and {high:.3g}, but it is {change:.3g}. {likely} "
            "These SDs are not used to work out the before-after correlation.",
        )


def _odd_sizes(study: Comparison) -> Iterator[DataWarning]:
    """Warn if a group has fewer than 4 people, or over 8 times as many as the other group."""
    control, treatment = study.control.n, study.treatment.n
    if sizes := [n for n in (control, treatment) if n < 4]:
        yield DataWarning(
            "tiny_group",
            (study.id,),
            f"One group has only {min(sizes):g} people, so its SD is unreliable. Check the group's size.",
        )
    elif differ_by_factor(control, treatment, 8):
        yield DataWarning(
            "unequal_groups",
            (study.id,),
            f"The control group has {control:g} people and the treatment group has {treatment:g}. Check both numbers.",
        )
