"""Each outcome's result, conclusion and robustness, and the "All outcomes" table that shows them.

The table's cells are text for the screen, and numbers for a spreadsheet.
"""

from collections.abc import Collection, Sequence
from dataclasses import astuple, dataclass
from functools import cached_property
from html import escape

import pandas as pd

from metadid_core.engines import FitError, is_kept, memo
from metadid_core.model import Analysis, Estimate
from metadid_core.results import Fit, per_study
from metadid_core.results.sensitivity.overview import naive_refit, overview
from metadid_core.results.sensitivity.refits import NotFitted, claim
from metadid_core.review import OutcomeAnalysis, Question
from metadid_core.studies import DataError, by_study
from metadid_core.wording import Claim, Units, joined
from pages.shared.fit_sentences import second_result_sentence, threshold_text
from pages.shared.jobs import shown_fit

_QUESTIONS: dict[Question, str] = {
    "scale": "which effect measure to use",
    "benefit": "which way is better",
    "randomised": "which studies were randomised",
    "units": "what to do with settings that were made in other units",
}
MEANING = (
    "A conclusion holds when the whole interval of the pooled effect is on the side of benefit (or the side that "
    "you chose), and beyond any smallest effect that matters. Alternatives are the other assumptions that the "
    "Sensitivity screen tries, one at a time. The naive effect takes every study at face value. "
    "Each person is counted once."
)
UNSTATED = "None stated"


@dataclass(frozen=True)
class Robustness:
    """How many alternatives of the sensitivity overview were fitted, and in how many the conclusion holds."""

    holding: int
    tried: int
    depends_on: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class OutcomeFinding:
    """The summary of one outcome. If it has no `fit`, `obstacle` says why."""

    work: OutcomeAnalysis
    fit: Fit | None = None
    obstacle: str = ""

    @property
    def name(self) -> str:
        return self.work.settings.outcome.strip() or "The outcome"

    @cached_property
    def studies(self) -> int:
        """Return the number of distinct studies in the analysis."""
        return len(by_study(self.work.analysis.studies))

    @cached_property
    def people(self) -> per_study.Participants:
        """Return the count of participants in the analysed studies."""
        return per_study.count_participants(self.work.analysis.studies)

    @cached_property
    def pooled(self) -> Estimate | None:
        """Return the pooled effect estimate, or None if there is no fit."""
        return self.fit.estimate() if self.fit else None

    @cached_property
    def naive(self) -> Estimate | None:
        """The naive estimate, which equals the pooled one if no study is corrected."""
        trial = self.fit and naive_refit(self.fit)
        return trial.effect if trial else self.pooled

    @cached_property
    def claim(self) -> Claim | None:
        """The conclusion, and whether it holds in the user's analysis. None until the user has stated it."""
        return claim(self.fit) if self.fit and (self.fit.settings.conclusion or self.fit.benefit) else None

    @cached_property
    def cautions(self) -> list[str]:
        """Any second result, and the warnings that the Results screen lists under its headline."""
        if not self.fit:
            return []
        doubts = map(str, self.work.data_warnings)
        return [*filter(None, [second_result_sentence(self.fit)]), *self.fit.caveats, *doubts]

    def robustness(self) -> Robustness | None:
        """Test the conclusion in each alternative. This takes about a dozen fits, unless they are cached."""
        return _robustness(self._as_fitted) if self.claim else None

    @property
    def is_tested(self) -> bool:
        """Whether `robustness` can answer without further fits."""
        return not self.claim or is_kept(_robustness, self._as_fitted)

    @property
    def _as_fitted(self) -> Analysis:
        """Return the analysis set to the engine that produced the fit, or to the live engine if unfitted."""
        return self.work.analysis.with_settings(engine=self.fit.posterior.engine if self.fit else "live")


@memo(512)
def _robustness(analysis: Analysis) -> Robustness:
    """Summarise the sensitivity overview of an analysis."""
    found = overview(shown_fit(analysis))
    tried = [refit.effect for refit in found.topics if refit.effect]
    return Robustness(sum(map(found.claim.holds_for, tried)), len(tried), tuple(found.depends_on))


def finding(work: OutcomeAnalysis) -> OutcomeFinding:
    """Fit and summarise one outcome. A failure is recorded, not raised, so that other outcomes still show."""
    if not work.analysis.data.table.rows:
        return OutcomeFinding(work, obstacle="It has no studies yet.")
    if work.analysis.studies and (questions := work.questions):
        return OutcomeFinding(work, obstacle=f"Please say: {joined([_QUESTIONS[q] for q in questions])}.")
    try:
        return OutcomeFinding(work, shown_fit(work.analysis))
    except (DataError, FitError) as error:
        return OutcomeFinding(work, obstacle=NotFitted.of(error).reason)


def verdict(found: OutcomeFinding) -> str:
    """Return whether an outcome's conclusion holds, in words."""
    if not found.claim:
        return UNSTATED
    return "Holds" if found.claim.holds else "Does not hold"


def in_numbers(findings: Sequence[OutcomeFinding]) -> pd.DataFrame:
    """Return a table with one row for each outcome, unrounded and in the units on screen."""

    def numbers(name: str, effect: Estimate | None, units: Units | None) -> dict[str, float | None]:
        """Return an estimate and its interval limits as three named columns on the display scale."""
        values = map(units.display.effect, astuple(effect)) if units and effect else [None] * 3
        return dict(zip([name, f"{name}, lower", f"{name}, upper"], values, strict=True))

    def row(found: OutcomeFinding) -> dict[str, object]:
        """Return one outcome's row of the numeric summary table."""
        units, tested = found.fit.units if found.fit else None, found.robustness()
        return {
            "Outcome": found.name,
            "Studies": found.studies,
            "People": found.people.count if found.people.complete else str(found.people),
            **numbers("Pooled", found.pooled, units),
            **numbers("Naive", found.naive, units),
            "Unit": units and units.name,
            "Interval": units and units.level_name,
            "Conclusion": str(found.claim or ""),
            "In the main analysis": verdict(found) if found.fit else f"No result. {found.obstacle}",
            "Alternatives in which it holds": tested and tested.holding,
            "Alternatives tried": tested and tested.tried,
            "It depends on": tested and "; ".join(tested.depends_on),
            "Cautions": " ".join(found.cautions),
        }

    return pd.DataFrame(map(row, findings))


def heading(levels: Collection[float]) -> str:
    """Return the table's heading row. It names the interval level only if all outcomes have the same."""
    interval = f"{100 * min(levels):g}% interval" if len(levels) == 1 else "interval"
    key = '<span class="key pooled">pooled</span> <span class="key naive">naive</span>'
    cells = (
        _cell("Studies", "people"),
        _cell("Pooled effect", interval),
        _cell("Naive effect", interval),
        f"<div>{key}<small>green side is benefit</small></div>",
        _cell("Conclusion", "in the main analysis"),
        _cell("Alternatives", "as on Sensitivity"),
    )
    return f'<div class="finding heading">{"".join(cells)}</div>'


def row(found: OutcomeFinding, instead: str = "", *, name_level: bool = False) -> str:
    """Return one outcome's row. If `instead` is given, it replaces the alternatives, which are then not fitted."""
    cells = [_cell(f"{found.studies:,}", str(found.people))]
    if found.fit and found.pooled:
        units = found.fit.common_units  # so that both estimates are rounded alike
        unit = "" if found.fit.settings.analysis_scale.has_unit and not units.unit else units.suffix
        interval = units.range(found.pooled) + f" ({units.level_name})" * name_level
        pooled = units.center(found.pooled), interval
        naive = "–", "cannot be fitted"
        if found.naive:
            naive = units.center(found.naive), units.range(found.naive)
        cells += [_cell(*pooled, "pooled", unit), _cell(*naive), _intervals(found), _conclusion(found)]
        cells.append(_cell("", instead) if instead and found.claim else _alternatives(found))
    else:
        cells.append(_cell("No result yet", found.obstacle, "obstacle"))
    return f'<div class="finding">{"".join(cells)}</div>'


def _cell(text: str, detail: str, kind: str = "", unit: str = "") -> str:
    """Return the HTML of a table cell, with its text, unit and smaller detail text."""
    words = f"<span>{escape(text)}</span> {escape(unit)}"
    return f'<div class="{kind}">{words}<small>{escape(detail)}</small></div>'


def _conclusion(found: OutcomeFinding) -> str:
    """Return the HTML cell that gives an outcome's stated conclusion and whether it holds."""
    if not (claim := found.claim):
        return _cell(UNSTATED, "state one on Sensitivity")
    size = f" by over {threshold_text(found.fit, claim.boundary)}" if claim.boundary and found.fit else ""
    detail = f"“Treatment {claim.verbs[claim.direction]} it{size}”"
    return _cell(verdict(found), detail, f"verdict {'holds' if claim.holds else 'fails'}")


def _alternatives(found: OutcomeFinding) -> str:
    """Return the cell that says in how many alternatives the conclusion holds, and what it depends on."""
    if not ((tested := found.robustness()) and tested.tried):
        return _cell("–", "")
    share = "all" if tested.holding == tested.tried > 1 else f"{tested.holding or 'none'} of"
    detail = f"depends on {joined(tested.depends_on, most=2)}" if tested.depends_on else ""
    return _cell(f"Holds in {share} {tested.tried}", detail, "fragile" if detail else "")


def _intervals(found: OutcomeFinding) -> str:
    """Return a small plot of the pooled and naive intervals, on an axis of its own centred on no effect."""
    effects = {kind: effect for kind, effect in (("pooled", found.pooled), ("naive", found.naive)) if effect}
    reach = 1.08 * max(max(-effect.lower, effect.upper) for effect in effects.values())

    def bar(kind: str, effect: Estimate) -> str:
        """Return the HTML that draws a point estimate and its interval."""
        left, middle, right = (50 + 50 * end / reach for end in (effect.lower, effect.value, effect.upper))
        place = f"left:{left:.1f}%;width:{right - left:.1f}%"
        return f'<i class="{kind}" style="{place}"></i><b class="{kind}" style="left:{middle:.1f}%"></b>'

    better = (found.fit and found.fit.benefit) or ""
    return f'<div class="intervals {better}" aria-hidden="true">{"".join(map(bar, effects, effects.values()))}</div>'
