"""Applies a caller's settings, and collects every problem that prevents a fit so that they are reported together."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import fmean, median
from typing import Any

import numpy as np

from metadid_core.model.analysis import Analysis
from metadid_core.model.borrowing import Borrowing, shows_imbalance
from metadid_core.model.grouping import rows_by_block
from metadid_core.model.normalisation import Standardiser, pooled_sd
from metadid_core.model.regression import covariate_problems
from metadid_core.model.scale_conversion import on_scale
from metadid_core.model.scales import scale_problems
from metadid_core.model.settings import NAIVE, Settings, label
from metadid_core.studies import (
    Comparison,
    DataError,
    Direction,
    Fix,
    Problem,
    by_study,
    check,
    limits,
    listed,
    named_measures,
    tables,
)

# A mean imbalance this many standard errors from zero is no accident of allocation.
CLEAR = 3
# In baseline SDs. Hundreds of studies can be sure of an imbalance that is too small to matter.
NEGLIGIBLE = 0.1


def find_problems(analysis: Analysis) -> list[Problem]:
    """List every problem of the included rows and of the settings. An empty list means that the analysis can be
    fitted.
    """
    checked, settings, studies = check(analysis.data), analysis.settings, analysis.studies
    faulty_rows = row_problems(analysis)
    problems = [*faulty_rows, *_setting_problems(settings, checked.ids)]
    if not studies and analysis.uninformative:
        cause = (
            "In each study either nobody had the event or everybody did, so there is no ratio to estimate."
        )
        return [*problems, Problem(cause, "Add a study in which some people had it.", code="no_events")]
    if not studies:
        return problems or [
            Problem(
                "No study is included.", "Add a study, or include one that is left out.", code="no_studies"
            )
        ]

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
                code="no_reference_design",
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
        code="unidentified",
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
        code="rho_needed",
    )


def _unlike_measures(studies: Sequence[Comparison], settings: Settings) -> Iterator[Problem]:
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
            code="units_unconfirmed",
        )


def _oversized(studies: Sequence[Comparison], settings: Settings) -> Iterator[Problem]:
    """Yield a problem where studies that share a control group together have too many rows."""
    for rows in rows_by_block(studies, settings) if len(studies) > limits.MAX_STUDY_ROWS else ():
        if max(map(len, by_study(rows).values())) <= limits.MAX_STUDY_ROWS < len(rows):
            yield limits.too_many_study_rows(
                rows[0].name, "rows in this study and those that share its control"
            )


def _setting_problems(settings: Settings, ids: Sequence[str]) -> Iterator[Problem]:
    """Yield a problem for each excluded name that is not in the table."""
    known = set(ids)
    for name in settings.exclude:
        if name not in known:
            yield Problem(
                f"No study is called “{name}”.", "Correct the name.", column="exclude", code="no_such_study"
            )


def randomisation_question(studies: Sequence[Comparison], settings: Settings) -> Problem | None:
    """Ask whether the unmarked post-only studies were randomised, if the answer could change the result.

    It could if no study measures baseline imbalance, or if those that do show a clear one.
    """
    borrowing, lenders = Borrowing(studies, settings), defaultdict(list)
    for study in filter(borrowing.measures_imbalance, studies):
        lenders[study.direction].append(study)
    level = {direction for direction, group in lenders.items() if not _clear_imbalance(group, settings)}
    post_only = (study for study in studies if study.traits.is_post_only)
    unmarked = [s for s in post_only if s.randomised is None and borrowing.borrows_imbalance(s)]
    if not (doubtful := [study for study in unmarked if study.direction not in level]):
        return None
    if any(map(borrowing.guesses_imbalance, doubtful)):
        stake = "If not, they count for nothing, since no study measures an imbalance to correct them by"
    else:
        stake = "If not, they are charged with the clear baseline imbalance of the controlled before-after studies"
    borrow: dict[str, object] = {"baseline_imbalance": "estimated"}
    if borrowing.unidentified:
        borrow["allow_no_did"] = True
    return Problem(
        f"Were the post-only studies randomised? It is not said for {listed([s.id for s in doubtful])}. {stake}.",
        "Type yes or no for each in the column randomised, or answer for them all.",
        column="randomised",
        fixes=(
            Fix("They were randomised", (("baseline_imbalance", "fixed_zero"),)),
            Fix("They may have started apart", tuple(borrow.items())),
        ),
        code="randomisation_unknown",
    )


def randomised_but_apart(studies: Sequence[Comparison], settings: Settings) -> bool:
    """Whether the studies that are marked as randomised show a clear baseline imbalance."""
    trials = defaultdict(list)
    for row in studies:
        if row.randomised and not row.crossover and shows_imbalance(row):
            trials[row.direction].append(row)
    return any(_clear_imbalance(rows, settings) for rows in trials.values())


def _clear_imbalance(studies: Sequence[Comparison], settings: Settings) -> bool:
    """Whether the studies' groups differ at baseline in one direction, by more than chance and by more than a
    trivial amount.
    """
    unit = settings.analysis_scale.prior_unit(studies) if any(s.reported for s in studies) else 1.0
    # A study counts once, since its follow-ups repeat one baseline.
    each = ([_baseline_gap(row, unit) for row in rows] for rows in by_study(studies).values())
    gaps, errors = np.array([list(map(fmean, zip(*own, strict=True))) for own in each]).T
    # The z-scores are capped, so that one huge study, or one typing error, cannot decide the answer.
    z_scores = np.clip(gaps / errors, -2 * CLEAR, 2 * CLEAR)
    return bool(abs(z_scores.sum()) > CLEAR * len(gaps) ** 0.5 and abs(median(gaps.tolist())) > NEGLIGIBLE)


def _baseline_gap(study: Comparison, unit: float) -> tuple[float, float]:
    """The treated group's lead at baseline, and its standard error.

    They are in baseline SDs, or a log ratio for events, so that they do not depend on the analysis's scale. A
    reported imbalance is divided by `unit`, the typical SD on its scale.
    """
    control, treated = study.control, study.treatment
    if study.reported:
        return study.reported.imbalance / unit, study.reported.imbalance_se / unit
    if study.has_events:
        c, t = control.pre.events + 0.5, treated.pre.events + 0.5
        return np.log(t / treated.at_risk("pre") * control.at_risk("pre") / c), np.sqrt(1 / t + 1 / c)
    gap = (treated.pre.mean - control.pre.mean) / pooled_sd(study, "pre")
    return gap, np.sqrt(1 / treated.size("pre") + 1 / control.size("pre"))


def with_requested_settings(analysis: Analysis, settings: Mapping[str, Any]) -> Analysis:
    """Apply the caller's settings. Raises a `DataError` with every problem and every question that is still open."""
    analysis = _configured(analysis, settings)
    answered = "baseline_imbalance" in settings or analysis.settings.match_r
    # A faulty row may be the very study that measures the imbalance.
    ask = not answered and not row_problems(analysis)
    if ask and (question := randomisation_question(analysis.studies, analysis.settings)):
        # Of the other problems, those that stand whatever the answer.
        problems = [question, *find_problems(analysis.with_settings(baseline_imbalance="fixed_zero"))]
    else:
        problems = find_problems(analysis)
    if problems:
        raise DataError(
            [*_with_settings_in_remedy(problems), *_unread_columns(problems, len(analysis.data.table.rows))]
        )
    return analysis


def _unread_columns(problems: Sequence[Problem], rows: int) -> list[Problem]:
    """A value that most rows lack is more likely under a heading that was not understood."""
    missing = Counter(each.column for each in problems if each.code == "missing_value")
    cause = "Most rows lack the same value, so its column may not have been recognised."
    remedy = "Run `metadid map FILE` to see how each column was read, and to correct that."
    most = max(missing.values(), default=0) > max(rows / 2, 1)
    return [Problem(cause, remedy, code="unread_column")] if most else []


def _configured(analysis: Analysis, settings: Mapping[str, Any]) -> Analysis:
    """Apply the settings. If one is not valid, the error also lists the problems of the rows."""
    if "exclude" in settings:
        typed = analysis.with_settings(exclude=settings["exclude"]).settings.exclude
        analysis = analysis.with_settings(exclude=tables.rows_called(analysis.data.table, typed))
    try:
        if settings.get("scale", analysis.settings.scale) != analysis.settings.scale:
            analysis = _rescaled(analysis, settings)
        return analysis.with_settings(**{**settings, "exclude": analysis.settings.exclude})
    except DataError as error:
        raise DataError([*row_problems(analysis), *error.problems]) from None


def _rescaled(analysis: Analysis, settings: Mapping[str, Any]) -> Analysis:
    """Convert a saved analysis's priors, threshold and extra trend to the scale that the caller asks for."""
    moved, stated = on_scale(analysis, settings["scale"])
    if lost := sorted({each.setting for each in stated if each.converted is None} - settings.keys()):
        cause = f"These studies give no way to convert the saved {listed(lost)} to another scale."
        raise DataError.of("cannot_convert", cause, "Give new values together with the scale.")
    return moved


def _with_settings_in_remedy(problems: Sequence[Problem]) -> list[Problem]:
    """Add to each remedy the settings that apply it, since a caller has no buttons to click."""

    def spelled(problem: Problem) -> Problem:
        """Return the problem with each fix written into its remedy as keyword arguments."""
        ways = (
            f"{fix.label}: {', '.join(f'{name}={value!r}' for name, value in fix.settings)}."
            for fix in problem.fixes
        )
        return replace(problem, remedy=" ".join([problem.remedy, *ways]))

    return list(map(spelled, problems))
