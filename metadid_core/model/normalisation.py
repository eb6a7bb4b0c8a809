"""What each study is divided by: its baseline for a percentage, or an SD for a standardised difference.

This is "Scales" in docs/model.md, including how a study that lacks its divisor borrows one.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from metadid_core.model.correlations import arms_of, fisher_z, paired_arms
from metadid_core.studies import Comparison, Group, Time, by_study

if TYPE_CHECKING:
    from metadid_core.model.settings import Settings


#: A number is borrowed only from studies that have at least this share of the participants whom it would rescale.
#: A guessed correlation may likewise rescale only this share of the studies.
FIFTH = 0.2
# Baselines further apart than this come from different instruments, so their mean stands for none.
MAX_BASELINE_SPAN = 3


def hedges_factor(df: float) -> float:
    """The small-sample factor J that makes a standardised difference unbiased."""
    return math.exp(math.lgamma(df / 2) - math.lgamma((df - 1) / 2)) / math.sqrt(df / 2)


def degrees_of_freedom(study: Comparison, time: Time = "post") -> float:
    """The degrees of freedom of the row's pooled SD at this time, and at least 2."""
    return max(sum(arm.size(time) - 1 for arm in arms_of(study)), 2)


def pooled_sd(study: Comparison, time: Time) -> float:
    """The SD pooled over the arms that report one at this time, or NaN if none does."""
    given = ((arm.size(time) - 1, arm.cell(time).sd) for arm in arms_of(study))
    known = [(df, sd) for df, sd in given if sd > 0 and df != 0]
    return (
        math.sqrt(sum(df * sd * sd for df, sd in known) / sum(df for df, _ in known)) if known else math.nan
    )


def row_weights(rows: Sequence[Comparison]) -> list[float]:
    """Each row's degrees of freedom, shared among the rows of its study because they are the same people."""
    studies = by_study(rows)
    return [degrees_of_freedom(row) / len(studies[row.name]) for row in rows]


def large_enough(lenders: Sequence[Comparison], borrowers: Sequence[Comparison]) -> bool:
    """Whether a number estimated from `lenders` rests on enough participants to rescale `borrowers`."""
    return bool(lenders) and sum(row_weights(lenders)) >= FIFTH * sum(row_weights(borrowers))


@dataclass(frozen=True, eq=False)
class Standardiser:
    """Chooses one SD for all designs, that before or that after treatment, and finds it for every row.

    A row uses the first of these that is available:

    1. its own SD at that time;
    2. its own SD at the other time, converted by `ratio`;
    3. its SD of the change and its own pre-post correlation;
    4. the SD of its named measure in other studies;
    5. its SD of the change and the correlation learned from other studies, or else the assumed one.

    On the other scales it has no rows, so that every list is empty.
    """

    studies: Sequence[Comparison]
    settings: "Settings"

    @cached_property
    def time(self) -> Time:
        """When the SD is taken. By default that is before treatment if most studies report it, and otherwise after."""
        if all(study.traits.is_post_only for study in self.studies):
            return "post"
        if self.settings.match_r or self.settings.standardiser == "baseline" or not self._reporting:
            return "pre"
        return "pre" if self._baseline_lead > 0 and self.settings.standardiser == "majority" else "post"

    @property
    def is_close_decision(self) -> bool:
        """Whether leaving out one study could change `time`."""
        by_majority = self.settings.standardiser == "majority" and not self.settings.match_r
        return by_majority and bool(self.with_both) and self._baseline_lead in (0, 1)

    @cached_property
    def converted(self) -> list[Comparison]:
        """The rows that report an SD only at the other time. Under `match_r` each design keeps its own SD."""
        if self.settings.match_r:
            return []
        return [row for row in self._reporting if math.isnan(pooled_sd(row, self.time))]

    @cached_property
    def with_both(self) -> list[Comparison]:
        """The rows that report an SD both before and after."""
        return [row for row in self._reporting if sd_ratio(row) > 0]

    @cached_property
    def ratio_lenders(self) -> list[Comparison]:
        """The rows that `ratio` is learned from. Too few are used only if the user chose the standardiser."""
        chosen = self.settings.standardiser != "majority"
        return self.with_both if self.converted and (chosen or self.enough_for_ratio) else []

    @property
    def enough_for_ratio(self) -> bool:
        """Whether the studies with both SDs have enough participants to convert the SDs of the others."""
        return large_enough(self.with_both, self.converted)

    @cached_property
    def ratio(self) -> float:
        """The SD after over the SD before, as a geometric mean weighted by degrees of freedom."""
        if not (rows := self.ratio_lenders):
            return 1.0
        return math.exp(fmean([math.log(sd_ratio(row)) for row in rows], row_weights(rows)))

    @cached_property
    def lacking(self) -> list[Comparison]:
        """The change-score rows that give neither an SD before or after, nor a correlation."""
        return [row for row in self._rows if math.isnan(self.own_sd(row))]

    @cached_property
    def measure_lenders(self) -> dict[str, list[Comparison]]:
        """For each named measure that some row lacks an SD of, the rows that lend one."""
        if self.settings.match_r:
            return {}
        lenders = by_measure(self._reporting)
        return {
            measure: lenders[measure]
            for measure, borrowers in by_measure(self.lacking).items()
            if measure and large_enough(lenders[measure], borrowers)
        }

    @cached_property
    def through_rho(self) -> list[Comparison]:
        """The rows whose SD depends on a correlation that they do not give."""
        return [row for row in self.lacking if row.measure.casefold() not in self.measure_lenders]

    @cached_property
    def rho_lenders(self) -> list[Comparison]:
        """The rows that this correlation is learned from. There are none if it is assumed."""
        if not self.through_rho or not self.settings.hierarchical_rho or self.settings.match_r:
            return []
        return self.rho_reporters if large_enough(self.rho_reporters, self.through_rho) else []

    @cached_property
    def rho_reporters(self) -> list[Comparison]:
        """The rows that report a pre-post correlation, or three SDs that imply one."""
        return [row for row in self._rows if _reported_z(row)]

    @cached_property
    def rho(self) -> float:
        """The random-effects mean of the lenders' correlations on Fisher's z scale, or else the assumed one."""
        if not self.rho_lenders:
            return self.settings.rho_in_use
        z, variances = np.array([_reported_z(row) for row in self.rho_lenders]).T
        between = max(z.var(ddof=1) - variances.mean(), 0) if len(z) > 1 else 0
        return math.tanh(np.average(z, weights=1 / (variances + between)))

    @property
    def assumes_rho(self) -> bool:
        """Whether some row is standardised through the assumed correlation."""
        return bool(self.through_rho) and not self.rho_lenders

    @property
    def must_ask_for_rho(self) -> bool:
        """Whether the pooled effect would be largely proportional to a correlation that nobody has given."""
        unanswered = self.settings.assumed_rho is None and not self.settings.match_r
        many = len(by_study(self.through_rho)) > FIFTH * len(by_study(self.studies))
        return unanswered and many and self.assumes_rho

    def own_sd(self, row: Comparison) -> float:
        """The SD from the row's own numbers (steps 1 to 3), or NaN if they do not give one."""
        time = self._time_for(row)
        if (sd := pooled_sd(row, time)) > 0:
            return sd
        if (other := pooled_sd(row, "pre" if time == "post" else "post")) > 0:
            return other * self.ratio if time == "post" else other / self.ratio
        own = [arm.rho for arm in (row.control, row.treatment) if abs(arm.rho) < 1]
        return _from_change(row, fmean(own)) if own else math.nan

    def df(self, row: Comparison) -> float:
        """The degrees of freedom at the time of the SD that the row uses."""
        wanted = self._time_for(row) == "pre" or math.isnan(pooled_sd(row, "post"))
        return degrees_of_freedom(row, "pre" if wanted and pooled_sd(row, "pre") > 0 else "post")

    def _time_for(self, row: Comparison) -> Time:
        """The time of the SD that this row should use. In R metadid a post-only study keeps its SD after."""
        return "post" if self.settings.match_r and row.traits.is_post_only else self.time

    def sd(self, row: Comparison) -> float:
        """The SD that the row is divided by, before Hedges' correction."""
        if (own := self.own_sd(row)) > 0:
            return own
        return self.measure_sds.get(row.measure.casefold()) or _from_change(row, self.rho)

    @cached_property
    def measure_sds(self) -> dict[str, float]:
        """For each measure in `measure_lenders`, the lenders' pooled SD."""
        return {
            measure: math.sqrt(fmean([self.own_sd(row) ** 2 for row in rows], row_weights(rows)))
            for measure, rows in self.measure_lenders.items()
        }

    @cached_property
    def _baseline_lead(self) -> int:
        """The number of studies that report an SD before treatment, less the number that report one only after."""
        with_baseline = by_study(row for row in self._reporting if pooled_sd(row, "pre") > 0)
        return 2 * len(with_baseline) - len(by_study(self._reporting))

    @cached_property
    def _rows(self) -> list[Comparison]:
        """Return the rows that report means, or no rows if the scale does not standardise."""
        return [row for row in self.studies if row.has_means and self.settings.analysis_scale.standardises]

    @cached_property
    def _reporting(self) -> list[Comparison]:
        """The rows that report an SD before or after treatment."""
        return [row for row in self._rows if pooled_sd(row, "pre") > 0 or pooled_sd(row, "post") > 0]


def sd_ratio(row: Comparison) -> float:
    """The row's SD after over its SD before, or NaN if it lacks one of them."""
    return pooled_sd(row, "post") / pooled_sd(row, "pre")


def by_measure(rows: Iterable[Comparison]) -> dict[str, list[Comparison]]:
    """The rows grouped by the name of their measure, whatever its case. Rows that name none form a group too."""
    groups = defaultdict(list)
    for row in rows:
        groups[row.measure.casefold()].append(row)
    return groups


def _from_change(row: Comparison, rho: float) -> float:
    """The SD of the scores implied by the SD of their change: SD(change) / √(2(1 − ρ)).

    The formula takes the SDs before and after to be equal, so its result serves for either time.
    """
    return pooled_sd(row, "change") / math.sqrt(2 * (1 - rho))


def _reported_z(row: Comparison) -> tuple[float, float] | None:
    """The row's pre-post correlation as Fisher's z with its variance, or None if it gives none."""
    arms = (row.control, row.treatment) if row.traits.has_change_scores else paired_arms(row)
    return fisher_z(arms, derive=True) if row.same_people else None


def baseline_cell(study: Comparison) -> tuple[Group, Time]:
    """The group and time of the mean that a percentage is taken of."""
    if study.traits.is_post_only:
        return "control", "post"
    no_control = not study.traits.has_control or math.isnan(study.control.pre.mean)
    return "treatment" if no_control else "control", "pre"


def baseline(study: Comparison) -> float:
    """The mean that the row's percentage is taken of, or NaN if the row does not give it."""
    group, time = baseline_cell(study)
    return float(getattr(getattr(study, group), time).mean)


def with_study_baselines(rows: Sequence[Comparison]) -> Sequence[Comparison]:
    """Give each change-score row that has no baseline the one that its study reports for the same measure.

    The baseline must be of the same arm, because another arm may have had another control group.
    """
    several = [row for row in rows if row.part_of and row.traits.has_control_change and not row.reported]
    sources = {_arm_and_measure(row): row for row in several if not math.isnan(baseline(row))}

    def filled(row: Comparison) -> Comparison:
        """Return the row with its study's baseline, if it has change scores and lacks a baseline."""
        source = sources.get(_arm_and_measure(row))
        if not (source and row.traits.has_change_scores and math.isnan(baseline(row))) or row.reported:
            return row
        control, treated = (
            replace(row.control, pre=source.control.pre),
            replace(row.treatment, pre=source.treatment.pre),
        )
        return replace(row, control=control, treatment=treated)

    return [filled(row) for row in rows] if sources else rows


def _arm_and_measure(row: Comparison) -> tuple[str, str, str]:
    """Return a key that identifies the row's study, arm and measure."""
    return row.name, row.arm.casefold(), row.measure.casefold()


def borrows_baseline(study: Comparison, settings: "Settings") -> bool:
    """Whether a change-score row is divided by other studies' baseline on the percentage scale."""
    needs_one = (
        study.traits.has_change_scores and settings.analysis_scale.divides_by_baseline and not study.reported
    )
    return needs_one and (settings.match_r or math.isnan(baseline(study)))


class BaselineLoan(NamedTuple):
    """Change-score rows without a baseline, and the rows whose mean baseline they are divided by."""

    borrowers: list[Comparison]
    lenders: list[Comparison]

    @property
    def value(self) -> float:
        """The mean of the lenders' baselines."""
        return fmean(map(baseline, self.lenders))


def baseline_loans(studies: Sequence[Comparison], settings: "Settings") -> list[BaselineLoan]:
    """For each measure, pair the rows that lack a baseline with the controlled studies that give one.

    R metadid has no measures, and borrows from all the controlled before-after studies.
    """
    if not (borrowers := [row for row in studies if borrows_baseline(row, settings)]):
        return []
    controlled = [row for row in studies if row.traits.has_control_change and not row.reported]
    if settings.match_r:
        return [BaselineLoan(borrowers, [row for row in controlled if row.traits.has_all_cells])]
    lenders = by_measure(row for row in controlled if not math.isnan(baseline(row)))
    return [BaselineLoan(rows, lenders[measure]) for measure, rows in by_measure(borrowers).items()]


def could_share_instrument(sizes: Sequence[float]) -> bool:
    """Whether these baselines, or baseline SDs, are close enough to come from one instrument."""
    return max(sizes) <= MAX_BASELINE_SPAN * min(sizes)


def with_scaled_sds(study: Comparison, factor: float) -> Comparison:
    """Return the row with each of its borrowed SDs multiplied by `factor`."""
    for column in study.borrowed:
        _, time, group = column.split("_")
        arm = getattr(study, group)
        cell = getattr(arm, time)
        study = replace(study, **{group: replace(arm, **{time: replace(cell, sd=cell.sd * factor)})})
    return study
