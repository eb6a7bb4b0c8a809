"""Numbers that sit badly with the rest of their own study."""

import math
from collections.abc import Callable, Iterator, Mapping

from metadid_core.studies.columns import GROUPS, TIME_LABELS
from metadid_core.studies.hints.hint import Hint, apart, arm_of, cells_of, rounding, spread
from metadid_core.studies.lists import listed
from metadid_core.studies.study import Cell, Study

# A slipped decimal point is a factor of ten, less what the true values differ by.
SLIP = 5


def zero_means(study: Study) -> Iterator[Hint]:
    """Several means of exactly 0, where the study has no other or its others are far from it."""
    means = {name: cell.mean for name, cell in _named(study).items() if not study.traits.has_change_scores}
    zeros = [name for name, mean in means.items() if mean == 0]
    if len(zeros) > 1 and all(abs(mean) > 1.5 * spread(study) for mean in means.values() if mean):
        text = f"The means for {listed(zeros)} are exactly 0."
        yield Hint((study.id,), f"{text} If they were not reported, leave them blank.")


def stray_means(study: Study) -> Iterator[Hint]:
    """A mean of quite another size or sign than the study's others, and more SDs away than chance allows."""
    means = {name: cell.mean for name, cell in _named(study).items() if not study.traits.has_change_scores}
    sd = spread(study)

    def far(mean: float, other: float) -> bool:
        # Means near zero can be any multiple of each other. A slip towards zero has less room than one away.
        gap = abs(mean - other) > (1.5 if 0 < mean < other else 2.5) * sd
        return gap and (mean * other < 0 or apart(abs(mean), abs(other), SLIP))

    yield from _stray(study, "mean", means, far)


def stray_sds(study: Study) -> Iterator[Hint]:
    sds = {name: cell.sd for name, cell in _named(study).items()}
    yield from _stray(study, "SD", sds, lambda a, b: apart(a, b, SLIP))


def disagreements(study: Study) -> Iterator[Hint]:
    for check in (_far_baselines, _wrong_changes, _impossible_sds, _odd_sizes):
        yield from check(study)


def _named(study: Study) -> dict[str, Cell]:
    return {f"{group} {TIME_LABELS[time]}": cell for group, time, cell in cells_of(study)}


def _stray(
    study: Study, what: str, values: Mapping[str, float], far: Callable[[float, float], bool]
) -> Iterator[Hint]:
    """The value that is far from all the others. Of two, either could be the wrong one."""
    for name, value in values.items():
        others = {other: x for other, x in values.items() if other != name}
        if others and all(far(value, x) for x in others.values()):
            beside = listed([f"{x:.4g} for {other}" for other, x in others.items()])
            text = f"The {what} for {name} is {value:.4g}, beside {beside}."
            yield Hint((study.id,), f"{text} Check for a slipped decimal point or a typo.")
            return


def _far_baselines(study: Study) -> Iterator[Hint]:
    control, treatment = study.control, study.treatment
    gap = abs(treatment.pre.mean - control.pre.mean)
    sd = math.hypot(control.pre.sd, treatment.pre.sd) / math.sqrt(2)
    se = math.sqrt(control.pre.sd**2 / control.size("pre") + treatment.pre.sd**2 / treatment.size("pre"))
    if gap > 1.5 * sd and gap > 4 * se:
        text = (
            f"The arms start {gap / sd:.1f} SDs apart: {control.pre.mean:.4g} and {treatment.pre.mean:.4g}."
        )
        yield Hint((study.id,), f"{text} Check for a typo, or for values in the wrong columns.")


def _wrong_changes(study: Study) -> Iterator[Hint]:
    for group in GROUPS:
        arm = arm_of(study, group)
        stated, actual = arm.change.mean, arm.post.mean - arm.pre.mean
        slack = max(sum(map(rounding, (stated, arm.pre.mean, arm.post.mean))), 0.1 * spread(study))
        if abs(stated - actual) > slack:
            text = f"The {group} change is {stated:.4g}, but after minus before is {actual:.4g}."
            cause = "The sign looks reversed." if abs(stated + actual) <= slack else "Check all three."
            yield Hint((study.id,), f"{text} {cause}")


def _impossible_sds(study: Study) -> Iterator[Hint]:
    """The SD of a change lies between the difference and the sum of the SDs before and after."""
    for group in GROUPS:
        arm = arm_of(study, group)
        pre, post, change, root_n = arm.pre.sd, arm.post.sd, arm.change.sd, math.sqrt(arm.n)
        low, high = abs(pre - post), pre + post
        if not (change < low or change > high):
            continue
        if low < change * root_n < high:
            likely = f"If {change:.3g} is a standard error, the SD is {change * root_n:.3g}."
        elif low * root_n < change < high * root_n:
            likely = (
                f"If those two are standard errors, the SDs are {pre * root_n:.3g} and {post * root_n:.3g}."
            )
        else:
            likely = "Check whether one is a standard error, or a typo."
        yield Hint(
            (study.id,),
            f"The {group} arm's SDs cannot all hold, so no correlation is derived from them. That of the change "
            f"is {change:.3g}, but {pre:.3g} before and {post:.3g} after allow only {low:.3g} to {high:.3g}. {likely}",
        )


def _odd_sizes(study: Study) -> Iterator[Hint]:
    control, treatment = study.control.n, study.treatment.n
    if sizes := [n for n in (control, treatment) if n < 4]:
        yield Hint(
            (study.id,), f"An arm has only {min(sizes):g} people, so its SD says very little. Check the n."
        )
    elif apart(control, treatment, 8):
        yield Hint(
            (study.id,),
            f"The control arm has {control:g} people and the treatment arm {treatment:g}. Check both.",
        )
