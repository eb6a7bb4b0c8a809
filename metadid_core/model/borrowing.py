"""Which studies measure a time trend or a baseline imbalance, which must borrow one, and from whom."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from metadid_core.studies import Comparison, Direction

if TYPE_CHECKING:
    from metadid_core.model.settings import Settings


@dataclass(frozen=True, eq=False)
class Borrowing:
    """Classifies each row by whether it measures, borrows or lacks a time trend and a baseline imbalance.

    A study borrows only from studies with the same direction of benefit. If there is none, the prior alone
    supplies the bias.
    """

    studies: Sequence[Comparison]
    settings: "Settings"

    def measures_trend(self, study: Comparison) -> bool:
        """Whether the row reports its control group's change in a form that the model uses."""
        if not study.traits.has_control_change:
            return False
        if study.reported:
            return study.reported.trend_se > 0
        return study.traits.has_all_cells or not self.settings.match_r

    def measures_imbalance(self, study: Comparison) -> bool:
        """Whether the row reports both groups' baselines and was not randomised."""
        if study.traits.has_change_scores:
            return adds_baselines(study, self.settings)
        return can_show_regression(study)

    def of_control_mean(self, study: Comparison) -> bool:
        """Whether a post-only row's effect stays a percentage of the control mean, because no study measures a
        trend.
        """
        is_percentage = study.traits.is_post_only and self.settings.analysis_scale.divides_by_baseline
        return is_percentage and study.direction not in self._trend_lenders

    def lacks_trend(self, study: Comparison) -> bool:
        """Whether the row's effect depends on a time trend that it did not measure."""
        if study.traits.is_post_only:
            return self.settings.analysis_scale.divides_by_baseline and not self.of_control_mean(study)
        return not study.traits.has_control

    def regresses(self, study: Comparison) -> bool:
        """Whether part of the row's baseline imbalance is taken to disappear without treatment.

        That part is known only if some study of its direction measures an imbalance.
        """
        assumed = self.settings.regression_to_mean > 0 and not study.randomised
        return assumed and study.direction in self._imbalance_lenders

    def lacks_imbalance(self, study: Comparison) -> bool:
        """Whether the row's effect depends on a baseline imbalance that it did not measure."""
        if study.traits.is_post_only:
            return not study.randomised
        return self.regresses(study) and not self.measures_imbalance(study)

    def borrows_trend(self, study: Comparison) -> bool:
        """Whether the row lacks a time trend and the settings give it the shared one."""
        return self.settings.time_trend == "pooled" and self.lacks_trend(study)

    def borrows_imbalance(self, study: Comparison) -> bool:
        """Whether the row lacks a baseline imbalance and the settings give it the shared one."""
        return self.settings.baseline_imbalance == "estimated" and self.lacks_imbalance(study)

    def has_trend(self, study: Comparison) -> bool:
        """Whether the study's β enters its likelihood."""
        return self.measures_trend(study) or self.borrows_trend(study)

    def has_imbalance(self, study: Comparison) -> bool:
        """Whether the study's γ enters its likelihood."""
        return self.measures_imbalance(study) or self.borrows_imbalance(study)

    def guesses_trend(self, study: Comparison) -> bool:
        """Whether the row borrows a time trend that no study of its direction measured."""
        return study.direction not in self._trend_lenders and self.borrows_trend(study)

    def guesses_imbalance(self, study: Comparison) -> bool:
        """Whether the row borrows a baseline imbalance that no study of its direction measured."""
        return study.direction not in self._imbalance_lenders and self.borrows_imbalance(study)

    @cached_property
    def borrowers(self) -> list[Comparison]:
        """The rows that borrow a time trend from studies that measured one."""
        return [s for s in self.studies if self.borrows_trend(s) and not self.guesses_trend(s)]

    @cached_property
    def follow_up_matters(self) -> bool:
        """Whether a trend is borrowed among studies of different lengths."""
        return bool(self.borrowers) and len({study.follow_up for study in self.studies} - {None}) > 1

    @cached_property
    def informative(self) -> list[Comparison]:
        """The rows that give evidence about the effect whatever the priors on the biases are."""
        return [s for s in self.studies if not self.guesses_trend(s) and not self.guesses_imbalance(s)]

    @cached_property
    def unidentified(self) -> list[Direction | None]:
        """The directions of benefit that have no informative row. None stands for a table without directions."""
        identified = {study.direction for study in self.informative}
        return list(dict.fromkeys(s.direction for s in self.studies if s.direction not in identified))

    @cached_property
    def _trend_lenders(self) -> set[Direction | None]:
        """Return the directions of benefit in which some row measures a time trend."""
        return {study.direction for study in self.studies if self.measures_trend(study)}

    @cached_property
    def _imbalance_lenders(self) -> set[Direction | None]:
        """Return the directions of benefit in which some row measures a baseline imbalance."""
        return {study.direction for study in self.studies if self.measures_imbalance(study)}


def shows_imbalance(study: Comparison) -> bool:
    """Whether the row shows how far apart its groups started."""
    return (study.traits.has_all_cells and study.gives_baselines) or study.has_changes_and_baselines


def can_show_regression(study: Comparison) -> bool:
    """Whether the row was not randomised, and shows how far apart its groups started."""
    return not study.randomised and shows_imbalance(study)


def adds_baselines(study: Comparison, settings: "Settings") -> bool:
    """Whether a change-score row's baselines enter the likelihood. They do where its effect depends on them."""
    return settings.regression_to_mean > 0 and study.traits.has_change_scores and can_show_regression(study)


def shows_overdispersion(study: Comparison) -> bool:
    """Whether the row counts events in all four cells. Only such rows can tell overdispersion from heterogeneity."""
    return study.has_events and study.traits.has_all_cells
