"""Warnings about a user-defined column that divides the studies into kinds which should not be pooled.

A true moderator makes an effect larger or smaller. It seldom reverses the effect or multiplies the outcome.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean, median, variance

from metadid_core.studies.columns import is_covariate
from metadid_core.studies.data_warnings import outliers
from metadid_core.studies.data_warnings.outliers import differ_by_factor, rough_effect, screening_scale
from metadid_core.studies.display import DISPLAYS
from metadid_core.studies.numbers import quote, write
from metadid_core.studies.problems import DataWarning
from metadid_core.studies.study import Comparison, ScaleName
from metadid_core.studies.words import squash

MOST_LABELS = 8
# In standard errors: how far from zero each kind's average effect must lie.
CLEAR = 2.5
UNITS = re.compile(r"(outcome.?|measurement.?)?units?(.?of.?measure(ment)?)?", re.IGNORECASE)
_PAPER = re.compile(r".*?\D(19|20)\d\d(?!\d)|.*?(?=\s*\([^()]*\)$)|.*", re.DOTALL)


@dataclass(frozen=True)
class _Row:
    """A row with the summaries that the tests compare. Each is worked out once, however many columns there are."""

    study: Comparison

    @cached_property
    def benefit(self) -> tuple[float, float] | None:
        """The rough effect and its standard error, with the sign reversed if lower values are better."""
        found = rough_effect(self.study, screening_scale(self.study))
        return (-found[0], found[1]) if found and self.study.direction == "lower" else found

    @cached_property
    def mean(self) -> float:
        """The mean without treatment."""
        return outliers.untreated_mean(self.study) if self.study.has_means else math.nan

    @cached_property
    def sd(self) -> float:
        """The median SD."""
        return outliers.median_sd(self.study) if self.study.has_means else math.nan


Groups = Mapping[str, Sequence[_Row]]


@dataclass(frozen=True)
class ColumnSplit:
    """A column that divides the studies into two kinds, with a sentence (`finding`) that says how they differ.

    `of_units` means that only the unit differs, which is harmless on a scale without units.
    """

    column: str
    studies: tuple[str, ...]
    finding: str
    of_units: bool = False


def find_splits(studies: Sequence[Comparison]) -> Iterator[ColumnSplit]:
    """Yield at most one `ColumnSplit` for each user-defined column."""
    rows = list(map(_Row, studies))
    for column in studies[0].extras if studies else ():
        if groups := _groups(rows, column):
            tests = _TESTS.get(column, (_same_papers, _opposite, _other_sizes, _named_units))
            if split := next(filter(None, (test(column, groups) for test in tests)), None):
                yield split


def split_warnings(studies: Sequence[Comparison], scale: ScaleName) -> Iterator[DataWarning]:
    """Warn about each column that divides the studies in a way that matters on `scale`."""
    for split in find_splits(studies):
        if not split.of_units:
            advice = (
                "If that column marks a different outcome, type of statistic or direction of benefit, "
                "these studies should not be pooled as they are."
            )
            yield DataWarning("two_kinds", split.studies, f"{split.finding} {advice}")
        elif DISPLAYS[scale].has_unit:
            yield DataWarning("two_kinds", split.studies, f"{split.finding} {outliers.CONVERT_UNITS}")


def _groups(rows: Sequence[_Row], column: str) -> Groups:
    """Group the rows by their value in a column. Empty unless the column is categorical with few levels."""
    groups = defaultdict(list)
    for row in () if is_covariate(column) else rows:
        groups[row.study.extras.get(column)].append(row)
        if len(groups) > MOST_LABELS:
            return {}
    if len(groups) < 2 or sum(isinstance(label, float) for label in groups) > 2:
        return {}
    return {write(label) if isinstance(label, float) else label or "": of for label, of in groups.items()}


def _opposite(column: str, groups: Groups) -> ColumnSplit | None:
    """Find categories whose effects are clearly opposite in sign to the others, and similar in size."""
    effects = {label: [row.benefit for row in of if row.benefit] for label, of in groups.items()}
    rising = [label for label, of in effects.items() if sum(effect for effect, _ in of) > 0]
    ups = [found for label in rising for found in effects[label]]
    downs = [(-effect, error) for label in effects if label not in rising for effect, error in effects[label]]
    if not (_enough_rows(groups) and _clearly_positive(ups) and _clearly_positive(downs)):
        return None
    if differ_by_factor(fmean(effect for effect, _ in ups), fmean(effect for effect, _ in downs), 3):
        return None
    what = "the effects are in the opposite direction to those of the other studies"
    return _split(column, groups, rising, what)


def _clearly_positive(found: Sequence[tuple[float, float]]) -> bool:
    """Return whether these (effect, standard error) pairs are mostly positive, with a mean well above 0."""
    effects = [effect for effect, _ in found]
    if len(effects) < 2 or sum(effect < 0 for effect in effects) > len(effects) / 5:
        return False
    scatter = max(variance(effects), fmean(error**2 for _, error in found))
    return fmean(effects) > CLEAR * math.sqrt(scatter / len(effects))


def _same_papers(column: str, groups: Groups) -> ColumnSplit | None:
    """Find categories that repeat the same papers, as with "Abara 2005" and "Abara 2005 (2)"."""
    papers = {
        label: {_paper(row.study) for row in of if not row.study.part_of} for label, of in groups.items()
    }
    uses = Counter(paper for of in papers.values() for paper in of)
    shared = sum(count > 1 for count in uses.values())
    if not _enough_rows(groups) or shared < 2 or 2 * shared <= len(uses):
        return None
    what = "the rows seem to come from the same papers as the other rows"
    return _split(column, groups, list(groups)[1:], what)


def _paper(study: Comparison) -> str:
    """Return a row's id without whatever follows the year, or without a final part in brackets."""
    return next(_PAPER.finditer(study.id))[0]


def _other_sizes(column: str, groups: Groups) -> ColumnSplit | None:
    """Find categories whose means, SDs or standard errors are several times those of the others.

    If the means and the SDs differ by the same factor, the difference is attributed to units.
    """
    if not _enough_rows(groups):
        return None
    means = _gap(groups, lambda row: row.mean, 1.9)
    sds = _gap(groups, lambda row: row.sd, 1.9)
    if means and sds and means[0] == sds[0] and not differ_by_factor(means[1], sds[1], 1.5):
        what = f"the means and SDs are about {means[1]:.2g} times those of the other studies"
        return _split(column, groups, means[0], what, of_units=True)
    errors = _gap(groups, lambda row: row.study.reported.effect_se if row.study.reported else math.nan, 4)
    # The SD of a change may well be half that of the values, and less of one outcome goes with a lower SD.
    for what, gap, least in (("means", means, 2), ("SDs", sds, 3), ("standard errors", errors, 4)):
        if gap and gap[1] >= least:
            what = f"the {what} are about {gap[1]:,.0f} times those of the other studies"
            return _split(column, groups, gap[0], what)
    return None


def _other_instruments(column: str, groups: Groups) -> ColumnSplit | None:
    """Apply `_other_sizes` to the measure column, where any difference in size is one of units."""
    split = _other_sizes(column, groups)
    return split and replace(split, of_units=True)


def _gap(groups: Groups, size: Callable[[_Row], float], factor: float) -> tuple[list[str], float] | None:
    """Return the categories whose `size` is well above that of all other rows, and the ratio, or else None."""
    sizes = {label: known for label, of in groups.items() if (known := [x for x in map(size, of) if x > 0])}
    labels = sorted(sizes, key=lambda label: median(sizes[label]))
    for cut in range(1, len(labels)):
        low, high = ([x for label in side for x in sizes[label]] for side in (labels[:cut], labels[cut:]))
        ratio = median(high) / median(low)
        if min(len(low), len(high)) > 1 and min(high) > 1.25 * max(low) and ratio >= factor:
            return sorted(labels[cut:]), ratio
    return None


def _named_units(column: str, groups: Groups) -> ColumnSplit | None:
    """Find a column that is headed as the outcome's unit and names more than one unit."""
    named = {label: of for label, of in groups.items() if label}
    if not UNITS.fullmatch(column) or len({squash(label).removesuffix("s") for label in named}) < 2:
        return None
    what = "the unit differs from that of the other studies"
    return _split(column, named, list(named)[1:], what, of_units=True)


def _enough_rows(groups: Groups) -> bool:
    """Return whether the categories average at least two rows. Smaller ones would differ by chance."""
    return 2 * len(groups) <= sum(map(len, groups.values()))


def _split(
    column: str, groups: Groups, labels: Sequence[str], what: str, *, of_units: bool = False
) -> ColumnSplit:
    """Build the `ColumnSplit` for the rows in these categories. `what` says how they differ from the rest."""
    where = " or ".join(quote(label) if label else "blank" for label in labels)
    names = tuple(row.study.id for label in labels for row in groups[label])
    return ColumnSplit(column, names, f"Where {quote(column)} is {where}, {what}.", of_units)


#: Arms and follow-ups are meant to differ. Measures may too, but not in direction.
_TESTS: Mapping[str, Sequence[Callable[[str, Groups], ColumnSplit | None]]] = {
    "arm": (),
    "follow_up": (),
    "measure": (_opposite, _other_instruments),
}
