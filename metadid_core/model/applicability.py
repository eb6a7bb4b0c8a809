"""When each setting can affect the result, and the reason to show beside its control when it cannot."""

from collections.abc import Callable, Sequence
from functools import partial

from metadid_core.model.borrowing import Borrowing, can_show_regression, shows_overdispersion
from metadid_core.model.correlations import lacking_rho, learns_rho
from metadid_core.model.grouping import rows_by_block
from metadid_core.model.normalisation import Standardiser
from metadid_core.model.r_differences import undone_by_match_r
from metadid_core.model.settings import Settings
from metadid_core.studies import Comparison, named_measures

Test = Callable[[Sequence[Comparison], Settings], bool]


def _some(test: Callable[[Comparison, Settings], bool]) -> Test:
    """Return a test that passes if any study satisfies `test`."""
    return lambda studies, settings: any(test(study, settings) for study in studies)


def _some_study(role: Callable[[Borrowing, Comparison], bool]) -> Test:
    """Return a test that passes if a `Borrowing` method is true of any study."""
    return lambda studies, settings: any(map(partial(role, Borrowing(studies, settings)), studies))


def _misses_rho(studies: Sequence[Comparison], settings: Settings) -> bool:
    """Return whether a variance or a standardising SD needs a correlation that the studies do not give."""
    return bool(lacking_rho(studies, settings) or Standardiser(studies, settings).through_rho)


def _can_learn_rho(studies: Sequence[Comparison], settings: Settings) -> bool:
    """Return whether a missing correlation could be estimated from the studies that report one."""
    learning = settings.model_copy(update={"hierarchical_rho": True})
    return learns_rho(studies, learning) or bool(Standardiser(studies, learning).rho_lenders)


def _assumes_rho(studies: Sequence[Comparison], settings: Settings) -> bool:
    """Return whether a variance or a standardising SD uses the assumed correlation."""
    in_variances = bool(lacking_rho(studies, settings)) and not learns_rho(studies, settings)
    return in_variances or Standardiser(studies, settings).assumes_rho


def _baselines_matter(studies: Sequence[Comparison], settings: Settings) -> bool:
    """Return whether modelling the baselines of uncontrolled studies could change the result."""
    if settings.analysis_scale.has_unit or (settings.match_r and settings.analysis_scale.divides_by_baseline):
        return True
    bivariate = settings.model_copy(update={"pp_likelihood": "bivariate"})
    return any(not study.traits.has_control and study.individual for study in studies) and learns_rho(
        studies, bivariate
    )


def _trends_can_differ(studies: Sequence[Comparison], settings: Settings) -> bool:
    """Return whether the rows that have a time trend differ in any candidate covariate."""
    trending = list(filter(Borrowing(studies, settings).has_trend, studies))
    return any(study.extras != trending[0].extras for study in trending)


def _has_several_measures(studies: Sequence[Comparison], settings: Settings) -> bool:
    """Return whether any block of rows has more than one outcome measure."""
    return any(len({row.measure for row in rows}) > 1 for rows in rows_by_block(studies, settings))


def lacks_icc(study: Comparison, settings: Settings) -> bool:
    """Return whether a study is clustered and needs the assumed intracluster correlation."""
    clustered = any(arm.clusters < arm.n for arm in (study.control, study.treatment))
    return clustered and study.icc is None and not settings.match_r


#: For each setting, the tests that must pass for it to affect the result, each under the reason to show if it fails.
CONDITIONS: dict[str, dict[str, Test]] = {
    "measures_share_unit": {
        "No mean difference is pooled across measures.": lambda studies, s: (
            s.analysis_scale.has_unit and len(named_measures(studies)) > 1
        )
    },
    "time_trend": {"No study needs a time trend from other studies.": _some_study(Borrowing.lacks_trend)},
    "baseline_imbalance": {
        "There is no post-only study, or every one is randomised.": _some_study(Borrowing.lacks_imbalance)
    },
    "pp_trend_shift": {
        "No uncontrolled study takes its time trend from control groups.": _some(
            lambda study, s: not study.traits.has_control and s.time_trend == "pooled"
        )
    },
    "pp_trend_discrepancy": {
        "No uncontrolled study takes a measured time trend from control groups.": lambda studies, s: any(
            not study.traits.has_control for study in Borrowing(studies, s).borrowers
        ),
        "Uncontrolled studies are already allowed a different effect.": lambda _, s: not s.design_effects,
    },
    "regression_to_mean": {
        "It needs a study that was not randomised and that reports both groups' baselines.": lambda studies, _: (
            any(map(can_show_regression, studies))
        )
    },
    "treated_trend_shift": {"Every study is randomised.": _some(lambda study, _: not study.randomised)},
    "selection_ruled_out": {
        "The analysis allows for regression to the mean.": lambda _, s: not s.regression_to_mean
    },
    "correlated_effects": {
        "The model has no time trend for these studies.": _some_study(Borrowing.has_trend)
    },
    "design_effects": {
        "There is no post-only or uncontrolled study.": _some(
            lambda study, _: not study.traits.has_control_change
        ),
        "There is no controlled before-after study.": _some(lambda study, _: study.traits.has_control_change),
    },
    "center_covariates": {"No covariate adds to the effect.": lambda _, s: bool(s.covariates)},
    "trend_covariates": {
        "The model has no time trend for these studies.": _some_study(Borrowing.has_trend),
        "No further column differs between the studies that have a trend.": _trends_can_differ,
    },
    "follow_up_slopes": {
        "No study takes a measured time trend from other studies.": lambda studies, s: bool(
            Borrowing(studies, s).borrowers
        ),
        "The table gives no follow-ups that differ.": lambda studies, s: (
            Borrowing(studies, s).follow_up_matters
        ),
    },
    "hierarchical_rho": {
        "No study lacks a pre-post correlation.": _misses_rho,
        "No study reports a pre-post correlation from which to estimate the others.": _can_learn_rho,
    },
    "assumed_rho": {
        "No study lacks a pre-post correlation.": _misses_rho,
        "Missing correlations are estimated from the reported ones.": _assumes_rho,
    },
    "measure_correlation": {"No study has several measures.": _has_several_measures},
    "assumed_icc": {
        "Either no study allocated whole clinics or schools, or each that did gives its own value.": _some(
            lacks_icc
        )
    },
    "borrowed_sd_factor": {"No study has a borrowed SD.": _some(lambda study, _: bool(study.borrowed))},
    "overdispersion": {
        "The studies do not count events.": _some(lambda study, _: study.has_events),
        "Without a controlled before-after study, heterogeneity already allows for this.": _some(
            lambda study, _: shows_overdispersion(study)
        ),
    },
    "standardiser": {
        "The scale is not the standardised one.": lambda _, s: s.analysis_scale.standardises,
        "When R metadid is reproduced, each design uses its own SD.": lambda _, s: not s.match_r,
        "No study gives its SD both before and after.": lambda studies, s: bool(
            Standardiser(studies, s).with_both
        ),
    },
    "pp_likelihood": {
        "No uncontrolled study gives its means.": _some(
            lambda study, _: not study.traits.has_control and study.has_means
        ),
        "On this scale, both choices give the same result.": _baselines_matter,
    },
    "allow_no_did": {
        "The studies can separate the effect from the time trend and baseline imbalance.": lambda studies, s: (
            bool(Borrowing(studies, s).unidentified)
        )
    },
    "match_r": {
        "With these studies and priors, it would change nothing.": lambda studies, s: any(
            undone_by_match_r(studies, s)
        )
    },
}


def disabled_reason(name: str, studies: Sequence[Comparison], settings: Settings) -> str | None:
    """Return the reason why a setting cannot affect the result for these studies, or None if it can."""
    conditions = CONDITIONS.get(name, {})
    return next((reason for reason, test in conditions.items() if not test(studies, settings)), None)
