"""The fit and saved choices from which one outcome's exports are made."""

from dataclasses import dataclass, replace

from metadid_core.model import simulation
from metadid_core.results import Fit, Subgroups, every_subgrouping
from metadid_core.review import OutcomeAnalysis, Review
from pages.findings.outcomes_table import OutcomeFinding, finding
from pages.shared.examples import example_of
from pages.shared.jobs import shown_fit, wait_for_stan


@dataclass(frozen=True, eq=False)
class ExportedOutcome:
    """One outcome to export: its fit, the user's choices, and the source of its data if it is an example."""

    fit: Fit
    context: OutcomeAnalysis | None = None  # the user's choices beyond the analysis itself
    source: str = ""
    simulated: bool = False

    @property
    def subgroupings(self) -> list[Subgroups]:
        """The subgroup analyses that the report states."""
        return list(every_subgrouping(self.fit, self.work.forest))

    @property
    def work(self) -> OutcomeAnalysis:
        """The outcome's saved state, naming the engine that gave this fit so that reopening reproduces it."""
        analysis = self.fit.analysis.with_settings(engine=self.fit.posterior.engine)
        return replace(self.context or OutcomeAnalysis.answered(analysis), analysis=analysis)


def findings_of(subject: ExportedOutcome, review: Review) -> list[OutcomeFinding]:
    """Return each outcome's finding, using the subject's fit for the outcome in view."""
    return [
        OutcomeFinding(subject.work, subject.fit) if at == review.current else finding(work)
        for at, work in enumerate(review.outcomes)
    ]


def exported_outcome(fit: Fit, work: OutcomeAnalysis) -> ExportedOutcome:
    """Wrap a fit for export, noting whether its data are an example or simulated."""
    if example := example_of(fit.analysis.data):
        return ExportedOutcome(fit, work, f"example “{example.title}”. {example.source}", example.simulated)
    simulated = any(simulation.is_simulated(study.id) for study in fit.model.studies)
    return ExportedOutcome(fit, work, simulated=simulated)


def final_outcome(review: Review, visitor: str) -> ExportedOutcome:
    """Wait for Stan to finish every outcome, up to a time limit, and return the outcome in view."""
    wait_for_stan(visitor, (found.fit.analysis for found in map(finding, review.outcomes) if found.fit))
    return exported_outcome(shown_fit(review.work.analysis), review.work)


def exported_outcomes(subject: ExportedOutcome, review: Review) -> dict[int, ExportedOutcome]:
    """Return a subject for each outcome that has a result, by its position in the review."""
    return {
        at: subject if at == review.current else exported_outcome(found.fit, found.work)
        for at, found in enumerate(findings_of(subject, review))
        if found.fit
    }
