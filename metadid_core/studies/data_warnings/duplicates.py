"""Warnings about rows that may count one trial, or one control group, twice."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations, pairwise

from metadid_core.studies.columns import GROUPS, describe
from metadid_core.studies.data_warnings.outliers import cells_of, rounding_error
from metadid_core.studies.problems import DataWarning
from metadid_core.studies.study import Cell, Comparison, Group, by_study

# Two trials often agree in so few digits as those of “−0.9 (2.8)”.
COINCIDENCE = 4
_TWICE = "If this is one trial reported twice, leave out one of the rows."


def duplicate_rows(studies: Sequence[Comparison]) -> Iterator[DataWarning]:
    """Yield every warning about rows that may duplicate other rows."""
    with_cells = [study for study in studies if study.has_means]
    yield from _same_arms(with_cells)
    yield from _rescaled(with_cells)
    yield from _nearly_shared_controls(with_cells)
    yield from _same_counts([study for study in studies if study.has_events])
    yield from _same_baselines(studies)
    yield from _same_effects(studies)
    yield from total_rows(studies)
    yield from total_rows(studies[::-1], "below")


def total_rows(studies: Sequence[Comparison], where: str = "above") -> Iterator[DataWarning]:
    """Warn about a row that seems to be the total of all earlier rows, or of those since the previous total.

    `where` says in the warning where those rows are, so that the table can also be searched in reverse.
    """
    parts: list[Comparison] = []
    start, people, lately = 0, 0.0, 0.0
    for study in studies:
        n = study.treatment.n
        if (n == people and _sums_up(study, parts)) or (n == lately and _sums_up(study, parts[start:])):
            text = f"This row has as many people as the rows {where} it put together, and similar means."
            yield DataWarning("total_row", (study.id,), f"{text} If it is their total, leave it out.")
            start, lately = len(parts), 0.0
        else:
            parts.append(study)
            people, lately = people + n, lately + n


def _sums_up(study: Comparison, parts: Sequence[Comparison]) -> bool:
    """Return whether a row's sample sizes are the sums of those of `parts`, and its means lie among theirs."""
    if len(by_study(parts)) < len(parts):  # one study's rows count the same people again
        return False
    for group, time, cell in cells_of(study):
        arms = [arm for part in parts if not math.isnan((arm := part.group(group)).n)]
        means = [mean for arm in arms if not math.isnan(mean := getattr(arm, time).mean)]
        if len(means) < 3 or sum(arm.n for arm in arms) != study.group(group).n:
            return False
        if not min(means) <= cell.mean <= max(means):
            return False
    return True


def _same_arms(studies: Sequence[Comparison]) -> Iterator[DataWarning]:
    """Warn about rows with identical treatment groups, or with control groups that differ only in size."""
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
            what = "Both groups have" if len(groups) == 2 else "The treatment groups have"
            yield DataWarning(
                "repeated_results", ids, f"{what} the same means and SDs in these rows. {_TWICE}"
            )
        elif len({sizes[name] for name in ids}) > 1:
            text = "The control groups have the same means and SDs but different numbers of people."
            advice = "If they are one group, type its full size in each row. It will be counted once."
            yield DataWarning("control_sizes_differ", ids, f"{text} {advice}")


def _rescaled(studies: Sequence[Comparison]) -> Iterator[DataWarning]:
    """Warn about rows that hold the same scores on two scales, such as a total and its conversion to 0–100."""
    alike: dict[object, list[Comparison]] = defaultdict(list)
    for study in studies:
        sizes = (study.design, repr(study.control.n), study.treatment.n)
        alike[study.name, sizes].append(study)
        if study.traits.has_all_cells:  # between studies, two cells would too often fit by chance
            alike[None, sizes].append(study)
    for rows in alike.values():
        for one, other in pairwise(sorted(rows, key=_gap_in_sds)):
            if _is_rescaled(one, other):
                text = "One row looks like the other row converted to another scale."
                advice = "If these are the same scores, leave one out."
                yield DataWarning("rescaled_copy", (one.id, other.id), f"{text} {advice}")


def _gap_in_sds(study: Comparison) -> float:
    """Return a sort key that rescaling does not change, so that rescaled copies become neighbours."""
    cells = [cell for _, _, cell in cells_of(study)]
    return abs(cells[-1].mean - cells[0].mean) / sum(cell.sd for cell in cells)


def _is_rescaled(one: Comparison, other: Comparison) -> bool:
    """Return whether `other` is a linear transformation of `one`, up to rounding. False for equal rows."""
    old, new = ([cell for _, _, cell in cells_of(row)] for row in (one, other))
    pairs = list(zip(old, new, strict=True))
    factor = sum(cell.sd for cell in new) / sum(cell.sd for cell in old)
    shifts = ([y.mean - sign * factor * x.mean for x, y in pairs] for sign in (1, -1))
    misfit = max(min(max(a) - min(a) for a in shifts), *(abs(y.sd - factor * x.sd) for x, y in pairs))
    # Coarse numbers would agree by chance, so a fiftieth of an SD is the most that rounding may explain.
    if old == new or misfit > new[0].sd / 50:
        return False
    last_digits = [
        min(rounding_error(x) for cell in cells for x in (cell.mean, cell.sd)) for cells in (old, new)
    ]
    return misfit <= 2 * (factor * last_digits[0] + last_digits[1])


def _nearly_shared_controls(studies: Sequence[Comparison]) -> Iterator[DataWarning]:
    """Warn if two of a study's control groups differ in one number, which may be a typing error."""
    alike: dict[object, dict[frozenset[tuple[str, float]], str]] = defaultdict(dict)
    for study in studies:
        if study.part_of and study.traits.has_control and not study.borrowed:
            control = frozenset(
                (f"{statistic}_{time}_{group}", value)
                for group, time, cell in cells_of(study)
                for statistic, value in vars(cell).items()
                if group == "control"
            )
            kind = (study.name, study.measure, study.follow_up, study.design, study.control.n)
            alike[kind].setdefault(control, study.id)
    for controls in alike.values():
        for one, other in combinations(controls, 2):
            differing = [column for column, _ in one - other]
            if len(differing) == 1:
                text = f"The control groups differ only in “{describe(differing[0])}”, so they count as two groups."
                advice = "If they are the same group, make the numbers equal."
                yield DataWarning("nearly_same_control", (controls[one], controls[other]), f"{text} {advice}")


def _same_counts(studies: Sequence[Comparison]) -> Iterator[DataWarning]:
    """Warn about different studies that have the same counts of events, in every group or in the control group.

    Counts agree by chance far more often than means do, so such studies are not joined automatically.
    """
    warned: set[str] = set()
    shared = "If this is one control group, give the rows one study name and add a column called Arm."
    for code, groups, text in (
        ("repeated_results", GROUPS, f"These rows have the same numbers of events in every group. {_TWICE}"),
        ("same_control_events", ("control",), f"The control groups have the same size and events. {shared}"),
    ):
        alike = defaultdict(list)
        for study in studies:
            cells = [(group, time, cell) for group, time, cell in cells_of(study) if group in groups]
            counts = tuple((cell.events, study.group(group).at_risk(time)) for group, time, cell in cells)
            if (
                study.id not in warned
                and sum(_digits(number) for pair in counts for number in pair) >= COINCIDENCE
            ):
                alike[counts].append(study)
        for same in alike.values():
            if len(by_study(same)) > 1:
                warned.update(study.id for study in same)
                yield DataWarning(code, tuple(study.id for study in same), text)


def _same_baselines(studies: Sequence[Comparison]) -> Iterator[DataWarning]:
    """Warn about studies whose treatment groups have the same baseline but different results."""
    alike = defaultdict(list)
    for study in studies:
        if (arm := study.treatment).pre.sd > 0 and _digits(arm.pre.mean) + _digits(arm.pre.sd) >= COINCIDENCE:
            alike[arm.size("pre"), arm.pre].append(study)
    for same in alike.values():
        ends = {repr((study.treatment.post, study.treatment.change)) for study in same}
        if len(ends) > 1 and len(by_study(same)) > 1:
            text = "The treatment groups have the same size, mean and SD before treatment."
            remedy = (
                "If these are follow-ups of one trial, give the rows the same study name and fill in each "
                "follow-up time."
            )
            yield DataWarning("same_baseline", tuple(s.id for s in same), f"{text} {remedy}")


def _digits(value: float) -> int:
    """Count a value's significant digits."""
    return len(f"{abs(value):f}".replace(".", "").strip("0"))


def _same_effects(studies: Sequence[Comparison]) -> Iterator[DataWarning]:
    """Warn about different studies that report the same effect and standard error."""
    alike = defaultdict(list)
    for study in studies:
        if study.reported:
            alike[study.reported.effect, study.reported.effect_se].append(study)
    for same in alike.values():
        if len(by_study(same)) > 1:
            text = f"These rows have the same effect and standard error. {_TWICE}"
            yield DataWarning("repeated_effect", tuple(study.id for study in same), text)
