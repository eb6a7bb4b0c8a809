"""One outcome's result, conclusion and robustness, as the "All outcomes" table and the report give them."""

from dataclasses import dataclass
from functools import cached_property

from metadid_core.engines import FitError, is_kept, memo
from metadid_core.model import Analysis, Estimate
from metadid_core.results import Fit, per_study
from metadid_core.results.sensitivity.overview import naive_refit, overview
from metadid_core.results.sensitivity.refits import NotFitted, claim
from metadid_core.review import OutcomeAnalysis, Question
from metadid_core.studies import DataError, by_study, find_warnings
from metadid_core.wording import Claim, joined
from pages.shared.fit_sentences import second_result_sentence
from pages.shared.jobs import shown_fit

_QUESTIONS: dict[Question, str] = {
    "scale": "which effect measure to use",
    "benefit": "which way is better",
    "randomised": "which studies were randomised",
    "units": "what to do with settings that were made in other units",
}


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
        return len(by_study(self.work.analysis.studies))

    @cached_property
    def people(self) -> per_study.Participants:
        return per_study.count_participants(self.work.analysis.studies)

    @cached_property
    def pooled(self) -> Estimate | None:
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
        doubts = find_warnings(self.work.analysis.studies, self.work.settings.scale)
        kept = (str(hint) for hint in doubts if hint.key not in self.work.dismissed)
        return [*filter(None, [second_result_sentence(self.fit)]), *self.fit.caveats, *kept]

    def robustness(self) -> Robustness | None:
        """Test the conclusion in each alternative. This takes about a dozen fits, unless they are cached."""
        if not self.claim:
            return None
        verdicts = _alternatives(self._as_fitted)
        topics = dict.fromkeys(topic for topic, holds in verdicts if holds != self.claim.holds)
        return Robustness(sum(holds for _, holds in verdicts), len(verdicts), tuple(topics))

    @property
    def is_tested(self) -> bool:
        """Whether `robustness` can answer without further fits."""
        return not self.claim or is_kept(_alternatives, self._as_fitted)

    @property
    def _as_fitted(self) -> Analysis:
        return self.work.analysis.with_settings(engine=self.fit.posterior.engine if self.fit else "live")


@memo(512)
def _alternatives(analysis: Analysis) -> list[tuple[str, bool]]:
    """Return the topic of each alternative that can be fitted, and whether the conclusion holds in it."""
    fit = shown_fit(analysis)
    conclusion, topics = claim(fit), overview(fit).topics
    return [(topic, conclusion.holds_for(trial.effect)) for trial, topic in topics.items() if trial.effect]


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
