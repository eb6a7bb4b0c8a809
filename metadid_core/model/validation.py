"""Collects every problem that prevents a fit, so that they can be reported together."""

from collections.abc import Iterator, Sequence

from metadid_core.model.analysis import Analysis
from metadid_core.model.borrowing import Borrowing
from metadid_core.model.regression import covariate_problems
from metadid_core.model.scales import scale_problems
from metadid_core.model.settings import NAIVE, Settings, label
from metadid_core.model.standardiser import Standardiser
from metadid_core.model.ties import joined_rows
from metadid_core.studies import limits
from metadid_core.studies.checks import check
from metadid_core.studies.lists import listed
from metadid_core.studies.problems import Fix, Problem
from metadid_core.studies.study import Direction, Study, by_study, named_measures


def find_problems(analysis: Analysis) -> list[Problem]:
    """List every problem of the included rows and of the settings. An empty list means that the analysis can be
    fitted.
    """
    checked, settings, studies = check(analysis.data), analysis.settings, analysis.studies
    faulty_rows = row_problems(analysis)
    problems = [*faulty_rows, *_setting_problems(settings, checked.ids)]
    if not studies:
        return problems or [Problem("No study is included.", "Add a study, or include one that is left out.")]

    problems += scale_problems(studies, settings)
    problems += _unlike_measures(studies, settings)
    problems += _oversized(studies, settings)
    if (standardiser := Standardiser(studies, settings)).must_ask_for_rho:
        problems.append(_correlation_question(standardiser))
    if settings.design_effects and not any(study.traits.has_control_change for study in studies):
        problems.append(
            Problem(
                "Design offsets are measured from the controlled before-after studies; there are none.",
                f"Turn off “{label('design_effects')}”.",
                fixes=(Fix("Let designs share one effect", (("design_effects", False),)),),
            )
        )
    else:
        problems += covariate_problems(studies, settings, checked.extra_columns)
    # A faulty row may be the very study that identifies the effect.
    if not faulty_rows and not settings.allow_no_did:
        borrowing = Borrowing(studies, settings)
        problems += (_not_identified(borrowing, d, checked.mixed_directions) for d in borrowing.unidentified)
    return problems


def row_problems(analysis: Analysis) -> tuple[Problem, ...]:
    """The problems of the included rows themselves, whatever the settings are."""
    return check(analysis.data).problems_without(analysis.settings.exclude)


def _not_identified(borrowing: Borrowing, direction: Direction | None, mixed: bool) -> Problem:
    """The problem that no study separates the effect from a bias, with remedies for the biases that these studies
    have.
    """
    studies = [study for study in borrowing.studies if study.direction == direction]
    biases = {}
    if any(map(borrowing.guesses_trend, studies)):
        biases["time_trend"] = ("a time trend", "nothing changes without treatment")
    if any(map(borrowing.guesses_imbalance, studies)):
        biases["baseline_imbalance"] = ("a baseline imbalance", "the arms started level")
    names, beliefs = zip(*biases.values(), strict=True)
    among, belief = f" among those where {direction} is better" if mixed else "", " and ".join(beliefs)
    return Problem(
        f"There is no controlled before-after study{among}, so the effect cannot be told apart from "
        f"{' or '.join(names)}.",
        f"Add one; or assume that {belief}; or let the priors decide.",
        fixes=(
            Fix(f"Assume that {belief}", tuple((name, NAIVE[name]) for name in biases)),
            Fix(label("allow_no_did"), (("allow_no_did", True),)),
        ),
    )


def _correlation_question(standardiser: Standardiser) -> Problem:
    """Ask for the pre-post correlation that standardised change scores depend on."""
    return Problem(
        "How closely does a person's score after treatment follow their score before? These studies give only "
        f"change scores: {listed(list(by_study(standardiser.through_rho)))}. Their standardised effects depend on "
        "that pre-post correlation: at 0.5 they are about 60% larger than at 0.8.",
        "Type their SDs before treatment or their correlation in the table, or assume a correlation. "
        "The test-retest reliability of the instrument over a similar time is a good guide.",
        fixes=tuple(Fix(f"Assume {rho}", (("assumed_rho", rho),)) for rho in (0.3, 0.5, 0.6, 0.7, 0.8, 0.9)),
    )


def _unlike_measures(studies: Sequence[Study], settings: Settings) -> Iterator[Problem]:
    """A point on one instrument is seldom a point on another."""
    confirmed = settings.measures_share_unit or settings.match_r
    if settings.analysis_scale.has_unit and not confirmed and len(measures := named_measures(studies)) > 1:
        yield Problem(
            f"Do {listed(measures)} have the same unit and range? A mean difference assumes that they do.",
            "If they do not, standardise the effects, or keep the rows of one measure.",
            column="measure",
            fixes=(
                Fix("No, use the standardised scale", (("scale", "smd"),)),
                Fix("Yes, they have the same unit", (("measures_share_unit", True),)),
            ),
        )


def _oversized(studies: Sequence[Study], settings: Settings) -> Iterator[Problem]:
    """Yield a problem where studies that share a control group together have too many rows."""
    for rows in joined_rows(studies, settings) if len(studies) > limits.MAX_STUDY_ROWS else ():
        if max(map(len, by_study(rows).values())) <= limits.MAX_STUDY_ROWS < len(rows):
            yield limits.too_many_joined(rows[0].name, "rows in this study and those that share its control")


def _setting_problems(settings: Settings, ids: Sequence[str]) -> Iterator[Problem]:
    """Yield a problem for each excluded name that is not in the table."""
    known = set(ids)
    for name in settings.exclude:
        if name not in known:
            yield Problem(f"No study is called “{name}”.", "Correct the name.", column="exclude")
