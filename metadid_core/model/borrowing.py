"""Which studies measure a time trend or a baseline imbalance, which must borrow one, and from whom."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from metadid_core.studies.study import Direction, Study

if TYPE_CHECKING:
    from metadid_core.model.settings import Settings


@dataclass(frozen=True, eq=False)
class Borrowing:
    """Studies lend only to those of their own direction. With no lender, a bias is guessed from its prior."""

    studies: Sequence[Study]
    settings: "Settings"

    def measures_trend(self, study: Study) -> bool:
        if not study.traits.has_control_change:
            return False
        if study.reported:
            return study.reported.trend_se > 0
        return study.traits.has_all_cells or not self.settings.match_r

    def measures_imbalance(self, study: Study) -> bool:
        return study.traits.has_all_cells and not study.randomised and not study.reported

    def of_control_mean(self, study: Study) -> bool:
        """A post-only percentage becomes one of baseline only through a measured trend. A guess could be any."""
        is_percentage = study.traits.is_post_only and self.settings.analysis_scale.divides_by_baseline
        return is_percentage and study.direction not in self._trend_lenders

    def lacks_trend(self, study: Study) -> bool:
        """Whether its effect depends on a trend that it did not measure."""
        if study.traits.is_post_only:
            return self.settings.analysis_scale.divides_by_baseline and not self.of_control_mean(study)
        return not study.traits.has_control

    def lacks_imbalance(self, study: Study) -> bool:
        return study.traits.is_post_only and not study.randomised

    def borrows_trend(self, study: Study) -> bool:
        return self.settings.time_trend == "pooled" and self.lacks_trend(study)

    def borrows_imbalance(self, study: Study) -> bool:
        return self.settings.baseline_imbalance == "estimated" and self.lacks_imbalance(study)

    def has_trend(self, study: Study) -> bool:
        """Whether the study's β enters its likelihood."""
        return self.measures_trend(study) or self.borrows_trend(study)

    def has_imbalance(self, study: Study) -> bool:
        """Whether the study's γ enters its likelihood."""
        return self.measures_imbalance(study) or self.borrows_imbalance(study)

    def guesses_trend(self, study: Study) -> bool:
        return self.borrows_trend(study) and study.direction not in self._trend_lenders

    def guesses_imbalance(self, study: Study) -> bool:
        return self.borrows_imbalance(study) and study.direction not in self._imbalance_lenders

    @cached_property
    def borrowers(self) -> list[Study]:
        """The studies that take a trend from others that measured one."""
        return [s for s in self.studies if self.borrows_trend(s) and not self.guesses_trend(s)]

    @cached_property
    def follow_up_matters(self) -> bool:
        """Whether a trend is borrowed among studies of different lengths."""
        return bool(self.borrowers) and len({study.follow_up for study in self.studies} - {None}) > 1

    @cached_property
    def informative(self) -> list[Study]:
        """The studies that say something of the effect whatever the priors."""
        return [s for s in self.studies if not self.guesses_trend(s) and not self.guesses_imbalance(s)]

    @cached_property
    def unidentified(self) -> list[Direction | None]:
        """The directions (None in a table without any) that have no such study."""
        identified = {study.direction for study in self.informative}
        return list(dict.fromkeys(s.direction for s in self.studies if s.direction not in identified))

    @cached_property
    def _trend_lenders(self) -> set[Direction | None]:
        return {study.direction for study in self.studies if self.measures_trend(study)}

    @cached_property
    def _imbalance_lenders(self) -> set[Direction | None]:
        return {study.direction for study in self.studies if self.measures_imbalance(study)}
