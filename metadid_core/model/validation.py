"""Everything that stands between an analysis and a fit, gathered so that it can be reported at once."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from metadid_core.model.analysis import Analysis
from metadid_core.model.divisors import scale_problems
from metadid_core.model.regression import covariate_problems
from metadid_core.model.settings import NAIVE, Settings, has_imbalance, has_trend
from metadid_core.studies.checks import check
from metadid_core.studies.problems import DataError, Fix, Problem
from metadid_core.studies.study import Study
from metadid_core.studies.tables import rows_called


def find_problems(analysis: Analysis) -> list[Problem]:
    checked, settings, studies = check(analysis.data), analysis.settings, analysis.studies
    faulty_rows = _row_problems(analysis)
    problems = [*faulty_rows, *_setting_problems(settings, checked.ids)]
    if not studies:
        return problems or [Problem("No study is included.", "Add a study, or include one that is left out.")]

    problems += scale_problems(studies, settings)
    if settings.design_effects and not _anchored(studies):
        problems.append(
            Problem(
                "Design offsets are measured from the controlled before-after (did) studies; there are none.",
                "Turn design effects off.",
                fixes=(Fix("Turn design effects off", (("design_effects", False),)),),
            )
        )
    else:
        problems += covariate_problems(studies, settings, checked.extra_columns)
    # A faulty row may be the very study that identifies the effect.
    if not faulty_rows and not settings.allow_no_did:
        problems += map(_not_identified, unidentified(studies, settings, checked.mixed_directions))
    return problems


def configured(analysis: Analysis, settings: Mapping[str, Any]) -> Analysis:
    """With a user's settings. Where they are faulty, the error also lists what is wrong with the rows."""
    if "exclude" in settings:
        typed = analysis.with_settings(exclude=settings["exclude"]).settings.exclude
        analysis = analysis.with_settings(exclude=rows_called(analysis.data.table, typed))
    try:
        return analysis.with_settings(**{**settings, "exclude": analysis.settings.exclude})
    except DataError as error:
        raise DataError([*_row_problems(analysis), *error.problems]) from None


def _row_problems(analysis: Analysis) -> tuple[Problem, ...]:
    return check(analysis.data).problems_without(analysis.settings.exclude)


def unidentified(studies: Sequence[Study], settings: Settings, by_direction: bool) -> list[str | None]:
    """The directions (None for the whole table) that need a trend or imbalance and have no did study."""
    groups: dict[str | None, list[Study]] = {}
    for study in studies:
        groups.setdefault(study.direction if by_direction else None, []).append(study)
    return [
        direction
        for direction, group in groups.items()
        if not _anchored(group) and any(has_trend(s, settings) or has_imbalance(s, settings) for s in group)
    ]


def _anchored(studies: Sequence[Study]) -> bool:
    return any(study.design in ("did", "did_change") for study in studies)


def _not_identified(direction: str | None) -> Problem:
    among = f" among those where {direction} is better" if direction else ""
    return Problem(
        f"There is no controlled before-after study (did or did_change){among}, so the effect cannot be "
        "told apart from a time trend or baseline imbalance.",
        "Add one; or trust randomisation and fix the trend at zero (time_trend and baseline_imbalance "
        "“fixed_zero”); or let the priors decide (allow_no_did).",
        fixes=(
            Fix("Trust randomisation and assume no trend", tuple(NAIVE.items())),
            Fix("Let the priors decide", (("allow_no_did", True),)),
        ),
    )


def _setting_problems(settings: Settings, ids: Sequence[str]) -> Iterator[Problem]:
    known = set(ids)
    for name in settings.exclude:
        if name not in known:
            yield Problem(f"No study is called “{name}”.", "Correct the name.", column="exclude")
    if settings.robust_heterogeneity and settings.correlated_effects:
        yield Problem(
            "Student-t effects (robust_heterogeneity) cannot be correlated with trends (correlated_effects).",
            "Turn one of the two off.",
            fixes=(Fix("Unlink effect and trend", (("correlated_effects", False),)),),
        )
