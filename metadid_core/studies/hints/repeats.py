"""Rows that may be one trial, or one control group, counted twice."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

from metadid_core.studies.columns import GROUPS
from metadid_core.studies.hints.hint import Hint, arm_of, cells_of
from metadid_core.studies.study import Cell, Group, Study, by_study

# Two trials often agree in so few digits as those of “−0.9 (2.8)”.
COINCIDENCE = 4
_TWICE = "If this is one trial reported twice, leave one out."


def repeats(studies: Sequence[Study]) -> Iterator[Hint]:
    yield from _same_arms([study for study in studies if not study.reported])
    yield from _same_baselines(studies)
    yield from _same_effects(studies)
    yield from totals(studies)
    yield from totals(studies[::-1], "below")


def totals(studies: Sequence[Study], where: str = "above") -> Iterator[Hint]:
    """A row that sums up all those above it, or those since the last such row."""
    parts: list[Study] = []
    start, people, lately = 0, 0.0, 0.0
    for study in studies:
        n = study.treatment.n
        if (n == people and _sums_up(study, parts)) or (n == lately and _sums_up(study, parts[start:])):
            text = f"It has as many people as the rows {where} it together, and their average."
            yield Hint((study.id,), f"{text} If it is their total, leave it out.")
            start, lately = len(parts), 0.0
        else:
            parts.append(study)
            people, lately = people + n, lately + n


def _sums_up(study: Study, parts: Sequence[Study]) -> bool:
    if len(by_study(parts)) < len(parts):  # one study's rows count the same people again
        return False
    for group, time, cell in cells_of(study):
        arms = [arm for part in parts if not math.isnan((arm := arm_of(part, group)).n)]
        means = [mean for arm in arms if not math.isnan(mean := getattr(arm, time).mean)]
        if len(means) < 3 or sum(arm.n for arm in arms) != arm_of(study, group).n:
            return False
        if not min(means) <= cell.mean <= max(means):
            return False
    return True


def _same_arms(studies: Sequence[Study]) -> Iterator[Hint]:
    alike: dict[tuple[Group, tuple[Cell, ...]], list[str]] = defaultdict(list)
    for study in studies:
        for group in GROUPS:
            if cells := tuple(cell for at, _, cell in cells_of(study) if at == group):
                alike[group, cells].append(study.id)
    shared: dict[tuple[str, ...], list[tuple[Group, Cell]]] = defaultdict(list)
    for (group, cells), twins in alike.items():
        if len(twins) > 1:
            shared[tuple(twins)] += ((group, cell) for cell in cells)
    sizes = {study.id: study.control.n for study in studies}
    names = {study.id: study.name for study in studies}
    for ids, same in shared.items():
        groups = {group for group, _ in same}
        if len(same) == 1 and sum(_digits(cell.mean) + _digits(cell.sd) for _, cell in same) <= COINCIDENCE:
            continue
        if groups == {"treatment"} and len({names[name] for name in ids}) == 1:
            continue  # one arm, set against several controls
        if "treatment" in groups:
            what = "Both arms have" if len(groups) == 2 else "The treatment arms have"
            yield Hint(ids, f"{what} the same means and SDs. {_TWICE}")
        elif len({sizes[name] for name in ids}) > 1:
            text = "The control arms have the same means and SDs but not the same n."
            yield Hint(ids, f"{text} If they are one group, give them its whole n, and it will count once.")


def _same_baselines(studies: Sequence[Study]) -> Iterator[Hint]:
    """One treated group, as at two follow-ups. Rows that also end alike have their own hint."""
    alike = defaultdict(list)
    for study in studies:
        if (arm := study.treatment).pre.sd > 0 and _digits(arm.pre.mean) + _digits(arm.pre.sd) >= COINCIDENCE:
            alike[arm.n, arm.pre].append(study)
    for same in alike.values():
        ends = {repr((study.treatment.post, study.treatment.change)) for study in same}
        if len(ends) > 1 and len(by_study(same)) > 1:
            text = "The treatment arms start with the same n, mean and SD."
            remedy = "If these are one trial's follow-ups, give them one name and each its follow-up."
            yield Hint(tuple(s.id for s in same), f"{text} {remedy}")


def _digits(value: float) -> int:
    return len(f"{abs(value):f}".replace(".", "").strip("0"))


def _same_effects(studies: Sequence[Study]) -> Iterator[Hint]:
    alike = defaultdict(list)
    for study in studies:
        if study.reported:
            alike[study.reported.effect, study.reported.effect_se].append(study)
    for same in alike.values():
        if len(by_study(same)) > 1:
            yield Hint(
                tuple(study.id for study in same),
                f"The effects and their standard errors are the same. {_TWICE}",
            )
