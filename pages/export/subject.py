"""What is being exported."""

from dataclasses import dataclass, replace

from metadid_core.model.analysis import Scenario
from metadid_core.model.simulate import is_simulated
from metadid_core.results.fit import Fit
from metadid_core.work.review import Review
from metadid_core.work.work import Work
from pages.findings.finding import OutcomeFinding, finding
from pages.shared.examples import example_of
from pages.shared.shown import shown_fit, wait_for_stan


@dataclass(frozen=True, eq=False)
class Subject:
    """The fit on screen, and what is known about its data. `source` is empty for the user's own."""

    fit: Fit
    context: Work | None = None  # the work that the fit is of, if there is more to it than the analysis
    source: str = ""
    simulated: bool = False

    @property
    def scenarios(self) -> tuple[Scenario, ...]:
        return self.work.scenarios

    @property
    def work(self) -> Work:
        """Naming the engine that gave these numbers, so that reopening gives them again."""
        analysis = self.fit.analysis.with_settings(engine=self.fit.posterior.engine)
        return replace(self.context or Work.answered(analysis), analysis=analysis)


def findings_of(subject: Subject, review: Review) -> list[OutcomeFinding]:
    """The subject is the review's outcome in view. Any others have the fits that their screens show."""
    return [
        OutcomeFinding(subject.work, subject.fit) if at == review.current else finding(work)
        for at, work in enumerate(review.outcomes)
    ]


def subject_of(fit: Fit, work: Work) -> Subject:
    if example := example_of(fit.analysis.data):
        return Subject(fit, work, f"{example.title}. {example.source}", example.simulated)
    return Subject(fit, work, simulated=any(is_simulated(study.id) for study in fit.model.studies))


def settled(review: Review, visitor: str) -> Subject:
    """The outcome in view, once Stan has had the chance to finish every outcome."""
    wait_for_stan(visitor, (found.fit.analysis for found in map(finding, review.outcomes) if found.fit))
    return subject_of(shown_fit(review.work.analysis), review.work)
