"""A second pair of eyes: things that are possible but often mistakes. None of them blocks a fit."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import median

from metadid_core.studies.columns import GROUPS, TIME_LABELS
from metadid_core.studies.study import OBSERVED_CELLS, Arm, Cell, Group, Scale, Study, Time


@dataclass(frozen=True)
class Hint:
    studies: tuple[str, ...]
    text: str

    def __str__(self) -> str:
        return f"{_listed(self.studies)}: {self.text}"


def hints(studies: Sequence[Study], scale: Scale) -> tuple[Hint, ...]:
    studies = [study for study in studies if study.reported is None]
    return (
        *_same_numbers(studies),
        *_sds_like_ses(studies),
        *(
            hint
            for study in studies
            for hint in (*_far_baselines(study), *_wrong_changes(study), *_tiny(study))
        ),
        *(_mixed_units(studies) if scale == "absolute" else ()),
    )


def _same_numbers(studies: Sequence[Study]) -> Iterator[Hint]:
    alike: dict[tuple[Group, str], list[Study]] = defaultdict(list)
    for study in studies:
        for group in GROUPS:
            if cells := [cell for at, _, cell in _cells(study) if at == group]:
                alike[group, repr(cells)].append(study)
    shared: dict[tuple[str, ...], list[Group]] = defaultdict(list)
    for (group, _), twins in alike.items():
        if len(twins) > 1:
            shared[tuple(study.id for study in twins)].append(group)
    sizes = {study.id: study.control.n for study in studies}
    for ids, groups in shared.items():
        if "treatment" in groups:
            what = "Both arms have" if len(groups) == 2 else "The treatment arms have"
            yield Hint(
                ids, f"{what} the same means and SDs. If this is one trial reported twice, leave one out."
            )
        elif len({sizes[name] for name in ids}) > 1:
            text = "The control arms have the same means and SDs but not the same n."
            yield Hint(
                ids, f"{text} If they are one group, give them its whole n, and it will be shared out."
            )


def _sds_like_ses(studies: Sequence[Study]) -> Iterator[Hint]:
    """An SD far below its peers, which √n brings back among them. Peers measure on a similar level."""
    levels = [level for study in studies if (level := _level(study)) > 0]
    usual = median(levels) if levels else math.nan
    peers = [study for study in studies if not _apart(_level(study), usual, 2)]
    typical = {}
    for change in (False, True):
        sds = [_spread(study) for study in peers if (study.design == "did_change") == change]
        typical[change] = median(sds) if len(sds) >= 4 else math.nan
    for study in studies:
        cells = _cells(study)
        others = math.nan if _apart(_level(study), usual, 2) else typical[study.design == "did_change"]
        # One low SD among four is common enough, so the yardstick is not the very largest.
        own = sorted(cell.sd for _, _, cell in cells)[len(cells) // 2]
        small = [
            f"{group} {TIME_LABELS[time]} ({cell.sd:.3g})"
            for group, time, cell in cells
            if any(
                cell.sd < sd / 4 and not _apart(cell.sd * math.sqrt(_arm(study, group).n), sd, 2)
                for sd in (own, others)
            )
        ]
        if small:
            text = f"An SD is as small as a standard error would be: {_listed(small)}."
            yield Hint((study.id,), f"{text} Check which the paper reports.")


def _far_baselines(study: Study) -> Iterator[Hint]:
    control, treatment = study.control, study.treatment
    gap = abs(treatment.pre.mean - control.pre.mean)
    sd = math.hypot(control.pre.sd, treatment.pre.sd) / math.sqrt(2)
    se = math.sqrt(control.pre.sd**2 / control.n + treatment.pre.sd**2 / treatment.n)
    if gap > 1.5 * sd and gap > 4 * se:
        text = (
            f"The arms start {gap / sd:.1f} SDs apart: {control.pre.mean:.4g} and {treatment.pre.mean:.4g}."
        )
        yield Hint((study.id,), f"{text} Check for a typo, or for values in the wrong columns.")


def _wrong_changes(study: Study) -> Iterator[Hint]:
    for group in GROUPS:
        arm = _arm(study, group)
        stated, actual = arm.change.mean, arm.post.mean - arm.pre.mean
        slack = max(sum(map(_rounding, (stated, arm.pre.mean, arm.post.mean))), 0.1 * _spread(study))
        if abs(stated - actual) > slack:
            text = f"The {group} change is {stated:.4g}, but after minus before is {actual:.4g}."
            cause = "The sign looks reversed." if abs(stated + actual) <= slack else "Check all three."
            yield Hint((study.id,), f"{text} {cause}")


def _tiny(study: Study) -> Iterator[Hint]:
    if sizes := [arm.n for arm in (study.control, study.treatment) if arm.n < 4]:
        yield Hint(
            (study.id,), f"An arm has only {min(sizes):g} people, so its SD says very little. Check the n."
        )


def _mixed_units(studies: Sequence[Study]) -> Iterator[Hint]:
    if len(studies) < 2:
        return
    levels = [level for study in studies if (level := _level(study)) > 0]
    level, spread = median(levels) if levels else math.nan, median(map(_spread, studies))
    odd = [
        study.id
        for study in studies
        if _apart(_spread(study), spread, 10)
        or (_apart(_level(study), level, 3) and _apart(_spread(study), spread, 3))
    ]
    if odd:
        text = "The values are of a very different size from the other studies'."
        yield Hint(tuple(odd), f"{text} If their units differ, convert them or choose another scale.")


def _arm(study: Study, group: Group) -> Arm:
    return study.control if group == "control" else study.treatment


def _cells(study: Study) -> list[tuple[Group, Time, Cell]]:
    return [(group, time, getattr(_arm(study, group), time)) for group, time in OBSERVED_CELLS[study.design]]


def _level(study: Study) -> float:
    """The size of the untreated outcome; NaN where the study gives only changes."""
    means = (study.control.pre.mean, study.treatment.pre.mean, study.control.post.mean)
    return next((abs(mean) for mean in means if not math.isnan(mean)), math.nan)


def _spread(study: Study) -> float:
    return median(cell.sd for _, _, cell in _cells(study))


def _apart(one: float, other: float, factor: float) -> bool:
    """False where either is unknown."""
    return one > factor * other or other > factor * one


def _rounding(value: float) -> float:
    """How far the value may lie from the one that was rounded to it."""
    return 0.5 / 10.0 ** len(f"{value:.6f}".rstrip("0").partition(".")[2])


def _listed(names: Sequence[str]) -> str:
    if len(names) > 6:
        return f"{'; '.join(names[:5])} and {len(names) - 5} more"
    separator = "; " if any("," in name for name in names) else ", "
    return names[0] if len(names) == 1 else f"{separator.join(names[:-1])} and {names[-1]}"
