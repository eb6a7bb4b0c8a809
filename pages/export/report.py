"""What the report says, as blocks that `html` and `word` each lay out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Literal

import pandas as pd

from metadid_core.results import predictive
from metadid_core.results.fit import Fit
from metadid_core.results.sensitivity.overview import overview
from metadid_core.results.sensitivity.scenarios import fit_scenarios
from metadid_core.studies.study import DESIGN_LABELS
from metadid_core.wording.notes import NO_NOTES
from metadid_core.wording.units import chance
from pages.checks import convergence
from pages.checks.agreement import design_checks
from pages.checks.verdict import predictive_verdict
from pages.compare.comparison import compare
from pages.compare.sentences import gap_sentence
from pages.export.figures import UNDRAWABLE, Figure, Section, figures
from pages.export.methods import BLANKS, methods
from pages.export.paper import subtitle, to_svg
from pages.export.subject import Subject
from pages.results import moderators
from pages.results.forest import weight_text
from pages.results.headline import chance_of_benefit, pooled_meaning
from pages.results.parameters import parameter_table
from pages.shared.study_results import study_results

FOREST_ROWS = 38  # on one printed page
MOST_STUDIES_DRAWN = 600


@dataclass(frozen=True)
class SectionTitle:
    text: str


@dataclass(frozen=True)
class Paragraph:
    text: str
    style: Literal["plain", "lead", "warning", "bullet"] = "plain"


@dataclass(frozen=True, eq=False)
class ReportTable:
    label: str
    caption: str
    cells: pd.DataFrame  # of text


@dataclass(frozen=True)
class Picture:
    label: str
    caption: str
    svg: str


Block = SectionTitle | Paragraph | ReportTable | Picture


@dataclass(frozen=True)
class Report:
    title: str
    subtitle: str
    blocks: Sequence[Block]


def report(subject: Subject) -> Report:
    outcome = subject.fit.settings.outcome.strip()
    title = f"Meta-analysis across study designs{f': {outcome}' if outcome else ''}"
    return Report(title, subtitle(subject), list(_Writer(subject).blocks()))


class _Writer:
    """Numbers the tables and figures as it goes."""

    def __init__(self, subject: Subject) -> None:
        self.subject, self.fit = subject, subject.fit
        self.figures = [figure for figure in figures(subject, FOREST_ROWS) if figure.use == "report"]
        self.table_numbers, self.figure_numbers = count(1), count(1)
        self.drawn: set[str] = set()

    def blocks(self) -> Iterator[Block]:
        fit, alternatives = self.fit, overview(self.fit)
        yield Paragraph(fit.sentence, "lead")
        yield from (Paragraph(caveat, "warning") for caveat in fit.caveats)
        if fit.departures:
            yield Paragraph(fit.departures)
        if self.subject.source:
            yield Paragraph(f"Data: {self.subject.source}")

        yield SectionTitle("Results")
        yield Paragraph(_findings(fit))
        yield from map(Paragraph, moderators.coefficient_sentences(fit))
        yield self.table("Posterior estimates and their priors.", parameter_table(fit))
        yield from self.pictures("results")

        yield SectionTitle("Studies")
        if len(fit.model.studies) <= MOST_STUDIES_DRAWN:
            yield from self.pictures("studies")
        else:
            yield Paragraph("The forest plot is too long for a report, and is exported as separate figures.")
        yield self.table(f"Each study's effect, in {fit.units.name}.", _study_table(fit))

        yield SectionTitle("Comparison with other methods")
        try:
            yield Paragraph(gap_sentence(compare(fit)))
            yield from self.pictures("comparison")
        except UNDRAWABLE:
            yield Paragraph("The naive model could not be fitted to these data.")

        yield SectionTitle("Sensitivity")
        yield Paragraph(alternatives.verdict)
        yield self.table("The pooled effect with one choice changed at a time.", alternatives.table())
        yield from self.pictures("sensitivity")
        if self.subject.scenarios:
            scenarios = fit_scenarios(fit, self.subject.scenarios)
            yield self.table("The pooled effect in each scenario.", scenarios.table())
            yield from (Paragraph(line, "bullet") for line in _differences(scenarios.differences()))

        yield SectionTitle("Diagnostics")
        yield from self.diagnostics()
        yield from self.pictures("checks")

        yield SectionTitle("Methods")
        yield from map(Paragraph, methods(fit, alternatives, self.drawn))
        yield Paragraph(BLANKS, "warning")

        yield SectionTitle("Notes")
        notes = fit.notes or [NO_NOTES]
        yield from (Paragraph(note, "bullet") for note in notes)

    def table(self, caption: str, cells: pd.DataFrame) -> ReportTable:
        return ReportTable(f"Table {next(self.table_numbers)}", caption, cells)

    def pictures(self, section: Section) -> Iterator[Block]:
        return (self.picture(figure) for figure in self.figures if figure.section == section)

    def picture(self, figure: Figure) -> Block:
        try:
            svg = to_svg(self.subject, figure, titled=False)
        except UNDRAWABLE:
            return Paragraph(f"{figure.title}: this needs a fit that these data cannot give.")
        self.drawn.add(figure.key)
        return Picture(f"Figure {next(self.figure_numbers)}", f"{figure.title}. {figure.caption}", svg)

    def diagnostics(self) -> Iterator[Block]:
        fit, replicated = self.fit, predictive.replicated_effects(self.fit)
        yield Paragraph(convergence.convergence_sentence(fit))
        if fit.posterior.engine == "stan":
            yield self.table("Convergence of each parameter.", convergence.chain_table(fit))
        studies, designs = predictive.study_checks(fit, replicated), design_checks(fit, replicated)
        passes, verdict = predictive_verdict(fit, studies, designs)
        yield Paragraph(verdict, "plain" if passes else "warning")


def _findings(fit: Fit) -> str:
    units, benefit = fit.units, chance_of_benefit(fit)
    sentences = [
        f"Across {fit.study_count}, the pooled effect is {units.full(fit.estimate())}.",
        pooled_meaning(fit),
        f"The {benefit.label[0].lower()}{benefit.label[1:]} is {chance(benefit.probability)}.",
        f"The spread between studies is {units.full(fit.estimate('treatment_effect_sd'))},",
        f"and the predicted effect in a new study is {units.full(fit.estimate('treatment_effect_new'))}.",
        *fit.assumptions,
    ]
    return " ".join(filter(None, sentences))


def _differences(table: pd.DataFrame) -> Iterator[str]:
    """What each scenario changes. As a table it could be too wide for the page."""
    (_, *own), *scenarios = table.to_numpy().tolist()
    for name, *values in scenarios:
        cells = zip(table.columns[1:], values, own, strict=True)
        changes = [f"{setting}: {value}" for setting, value, present in cells if value != present]
        yield f"{name} — {'; '.join(changes) or 'the same settings'}."


def _study_table(fit: Fit) -> pd.DataFrame:
    units = fit.units
    return pd.DataFrame(
        {
            "Study": result.study.id,
            "Design": DESIGN_LABELS[result.study.design],
            f"Face value ({units.level_name})": units.brief(result.face_value),
            f"Corrected ({units.level_name})": units.brief(result.corrected),
            "Weight": weight_text(result.weight),
        }
        for result in study_results(fit)
    )
