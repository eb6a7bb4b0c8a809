"""Write one outcome's results into the main report and its supplement."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import pandas as pd

from metadid_core.results import moderators
from metadid_core.results.fit import Fit
from metadid_core.results.funnel import funnel
from metadid_core.results.method_comparison import compare_methods
from metadid_core.results.model_verdict import (
    adjusted_sentence,
    asymmetry_sentence,
    check_model,
    egger_sentence,
)
from metadid_core.results.risk_of_bias import deciding_domains, domains, high_risk
from metadid_core.results.sensitivity.influence import leave_one_out
from metadid_core.results.sensitivity.overview import UNCOUNTED, overview
from metadid_core.results.sensitivity.refits import SensitivityResult, claim
from metadid_core.results.sensitivity.scenarios import fit_scenarios
from metadid_core.results.sensitivity.tipping import tipping_point
from metadid_core.results.study_results import count_participants, model_i_squared, percent
from metadid_core.studies.checks import check
from metadid_core.studies.data_warnings import find_warnings
from metadid_core.studies.problems import count_of
from metadid_core.studies.study import DESIGN_LABELS, by_study
from metadid_core.wording.departures import converted_sentence
from metadid_core.wording.units import chance, joined
from pages.checks import convergence
from pages.compare.comparison_text import gap_sentence, ordinary_sentence
from pages.compare.comparison_text import pooled_model_definition as pooled_definition
from pages.export import report_tables
from pages.export.document import Block, Heading, Paragraph, ReportFigure, ReportPart, ReportTable
from pages.export.figures import UNDRAWABLE, Section, figures, to_svg
from pages.export.subject import ExportedOutcome
from pages.shared import fit_sentences
from pages.shared.fit_sentences import (
    extra_trend_sentence,
    parameter_table,
    pooled_meaning,
    probability_of_benefit,
)

# With more rows than these, the list of studies moves to the supplement, and then out of the report.
MOST_IN_MAIN, MOST_LISTED = 150, 600


class Placed(NamedTuple):
    """A figure, and the part of the report in which it belongs."""

    block: Block
    part: ReportPart


class OutcomeResults:
    """Writes one outcome's sections into `main` and `supplement`, with headings of the given `level`."""

    def __init__(
        self, subject: ExportedOutcome, main: ReportPart, supplement: ReportPart, level: int
    ) -> None:
        self.subject, self.fit, self.level = subject, subject.fit, level
        self.main, self.supplement = main, supplement
        self.figures = [f for f in figures(subject, printed=True) if f.use in ("report", "supplement")]
        self.drawn: set[str] = set()
        rows = len(self.fit.model.studies)
        self.lists = None if rows > MOST_LISTED else supplement if rows > MOST_IN_MAIN else main

    def write(self) -> None:
        """Write every section, dropping supplement headings that have nothing under them."""
        for title, section in (
            ("Studies", self.studies),
            ("Pooled effect", self.effect),
            ("Comparison with other methods", self.comparison),
            ("Sensitivity analyses", self.sensitivity),
            ("Small-study effects and model checks", self.checks),
        ):
            for part in (self.main, self.supplement):
                part.add(Heading(title, self.level))
            section()
            if isinstance(self.supplement.blocks[-1], Heading):
                self.supplement.blocks.pop()
        self.diagnostics()

    def studies(self) -> None:
        """Describe and tabulate the included and excluded studies."""
        fit, reasons = self.fit, dict(self.subject.work.reasons)
        studies, rows = by_study(fit.model.studies), len(fit.model.studies)
        caption = report_tables.included_caption(fit)
        table = self.lists.table(caption, report_tables.included(fit)) if self.lists else None
        counted = count_participants(fit.analysis.studies)
        size = count_of(len(studies)) + f" with {counted} participants" * bool(counted.count)
        left_out = report_tables.excluded(fit, reasons)
        part = self.main if len(left_out) <= MOST_IN_MAIN else self.supplement
        gone = (
            part.table("Studies left out of the analysis, with reasons.", left_out) if len(left_out) else None
        )
        self.main.say(
            _citing([f"We included {size}: {_designs(fit)}."], table),
            f"They give {rows:,} rows of data, one for each arm, measure and follow-up."
            * (rows > len(studies)),
            _risk_sentence(fit),
            f"We left out {_left_out(fit)} ({gone.label})." if gone else "",
            "The supplement's notes list the numbers that were converted, and any data that were not used."
            * bool(fit.analysis.data.notes),
            "The studies are too many to list here, and are in the exported tables and forest plots."
            * (not self.lists),
            self.subject.source and f"Data: {self.subject.source}",
        )
        if self.lists:
            self.lists.add(table)
        part.add(gone)
        dismissed = set(self.subject.work.dismissed)
        doubts = (
            hint
            for hint in find_warnings(fit.analysis.studies, fit.settings.scale)
            if hint.key not in dismissed
        )
        self.supplement.add(*(Paragraph(f"[For the authors to check. {hint}]", "blank") for hint in doubts))

    def effect(self) -> None:
        """Report the pooled effect, heterogeneity, forest plot, covariates and subgroups."""
        fit, units, benefit = self.fit, self.fit.units, probability_of_benefit(self.fit)
        forest = self.pictures("studies", self.lists) if self.lists else {}
        others, new = self.pictures("results"), fit.estimate("treatment_effect_new")
        parameters = self.supplement.table(
            "Posterior estimates of every quantity in the model, with its prior.", parameter_table(fit)
        )
        self.supplement.add(parameters)
        self.main.say(
            f"The pooled effect is {units.full(fit.estimate())}.",
            pooled_meaning(fit),
            f"The {benefit.label[0].lower()}{benefit.label[1:]} is {chance(benefit.probability)}.",
            f"Heterogeneity, the SD of true effects between studies, is {units.for_spread().full(fit.heterogeneity)}.",
            _i_squared_sentence(fit),
            f"The {100 * units.level:g}% prediction interval, for the true effect in a new, similar study, is "
            f"{units.range(new)} ({units.name}).",
            f"See {_labels([*_blocks(forest), parameters])}.",
        )
        self.main.say(*fit.caveats, extra_trend_sentence(fit))
        self.main.say(converted_sentence(self.subject.work.conversions, fit.settings))
        self.place(forest)
        self.main.say(*moderators.coefficient_sentences(fit))
        self.subgroups()
        self.place(others)

    def subgroups(self) -> None:
        """Report each subgroup analysis, with its table in the supplement."""
        for found in self.subject.subgroupings:
            table = self.supplement.table(
                f"Subgroups by {found.column}, in {found.units.name}.", found.table()
            )
            self.main.say(_citing(found.sentences(), table))
            self.supplement.add(table)

    def comparison(self) -> None:
        """Report ordinary meta-analysis and the gap to the naive model."""
        try:
            gap = f"{pooled_definition(self.fit)} {fit_sentences.NAIVE} {gap_sentence(compare_methods(self.fit))}"
        except UNDRAWABLE:
            gap = "The naive model could not be fitted to these data."
        pictures = self.pictures("comparison")
        self.main.say(_citing([ordinary_sentence(self.fit), gap], *_blocks(pictures)))
        self.place(pictures)

    def sensitivity(self) -> None:
        """Report the alternatives, leave-one-out analysis, tipping point and scenarios."""
        fit, alternatives, pictures = self.fit, overview(self.fit), self.pictures("sensitivity")
        caption = "The pooled effect with one choice changed at a time."
        table = self.supplement.table(caption, alternatives.table())
        self.supplement.add(table)
        self.supplement.say(*alternatives.definitions())
        uncounted = UNCOUNTED * (alternatives.adjusted in alternatives.contrasts)
        self.main.say(_citing(alternatives.sentences(), pictures["sensitivity"].block, table), uncounted)

        def tell(key: str, find: Callable[[], SensitivityResult]) -> None:
            if key in pictures and isinstance(picture := pictures[key].block, ReportFigure):
                answer, *details = find().sentences()
                answer = answer.replace(f"The conclusion that {claim(fit)}", "The conclusion")
                self.main.say(_citing([answer, *details], picture))

        tell("leave-one-out", partial(leave_one_out, fit))
        tell("tipping-point", partial(tipping_point, fit))
        if self.subject.scenarios:
            scenarios = fit_scenarios(fit, self.subject.scenarios)
            tell("scenarios", lambda: scenarios)
            self.supplement.add(
                self.supplement.table("The pooled effect in each scenario.", scenarios.table())
            )
            self.supplement.add(
                *(Paragraph(line, "bullet") for line in _differences(scenarios.differences()))
            )
        self.place(pictures)

    def checks(self) -> None:
        """Report the tests for small-study effects and the predictive checks."""
        fit, sizes = self.fit, funnel(self.fit)
        pictures = self.pictures("checks")
        drawn = pictures["funnel"].block
        self.main.say(
            _citing([asymmetry_sentence(sizes), adjusted_sentence(sizes), egger_sentence(sizes)], drawn)
        )
        _, verdict = check_model(fit)
        self.main.say(_citing([verdict], *(block for block in _blocks(pictures) if block is not drawn)))
        self.place(pictures)

    def diagnostics(self) -> None:
        """Add the sampler's diagnostics to the supplement."""
        fit = self.fit
        self.supplement.add(Heading("Technical details", self.level))
        self.supplement.say(convergence.convergence_sentence(fit))
        if fit.posterior.engine == "stan":
            self.supplement.add(
                self.supplement.table("Convergence of each parameter.", convergence.chain_table(fit))
            )
        self.place(self.pictures("diagnostics"))

    def pictures(self, section: Section, part: ReportPart | None = None) -> dict[str, Placed]:
        """Draw and number a section's figures, by key. Passing `part` puts them all in that part."""
        found = {}
        for figure in (figure for figure in self.figures if figure.section == section):
            home = part or (self.main if figure.use == "report" else self.supplement)
            try:
                svg = to_svg(self.subject, figure, titled=False)
            except UNDRAWABLE:
                block: Block = Paragraph(
                    f"{figure.title}: this figure could not be calculated from these data."
                )
            else:
                block = home.picture(
                    f"{figure.title}{'.' * (not figure.title.endswith('?'))} {figure.caption}",
                    svg,
                    landscape=figure.landscape,
                )
                self.drawn.add(figure.key)
            found[figure.key] = Placed(block, home)
        return found

    def place(self, pictures: dict[str, Placed]) -> None:
        """Add drawn figures to their parts of the report."""
        for block, part in pictures.values():
            part.add(block)


def _designs(fit: Fit) -> str:
    """Count the studies of each design, in words."""
    counts = {DESIGN_LABELS[design].lower(): count for design, count in fit.design_counts.items() if count}
    if len(counts) == 1 and max(counts.values()) > 1:
        return f"all {next(iter(counts))}"
    return joined([f"{count:,} {design}" for design, count in counts.items()])


def _left_out(fit: Fit) -> str:
    """Count, in words, the whole studies left out and the rows left out of included studies."""
    used = by_study(fit.model.studies)
    parts = {row.id for row in check(fit.analysis.data).studies if row.name in used}
    rows = sum(name in parts for name in fit.analysis.left_out)
    whole = len(fit.analysis.left_out) - rows
    some = "1 row of an included study" if rows == 1 else f"{rows:,} rows of included studies"
    return joined([count_of(whole)] * bool(whole) + [some] * bool(rows))


def _risk_sentence(fit: Fit) -> str:
    """Count the studies at high risk of bias, or return an empty string if none was judged."""
    if not (judged := deciding_domains(domains(fit.analysis))):
        return ""
    risky = set(high_risk(fit.analysis))
    count = len(by_study(row for row in fit.model.studies if row.id in risky))
    where = " in at least one domain" * (len(judged) > 1)
    return f"We judged {count_of(count) if count else 'no study'} to be at high risk of bias{where}."


def _i_squared_sentence(fit: Fit) -> str:
    """State I² with its interval, or return an empty string for a single study."""
    if not (share := model_i_squared(fit)):
        return ""
    ends = f"{percent(share.lower)} to {percent(share.upper)}"
    return f"I² is {percent(share.value)} ({fit.units.level_name} {ends})."


def _blocks(pictures: dict[str, Placed]) -> list[Block]:
    return [picture.block for picture in pictures.values()]


def _citing(sentences: Sequence[str | None], *blocks: Block | None) -> str:
    """Join sentences, adding a reference to the given tables and figures to the first."""
    first, *rest = filter(None, sentences)
    if cited := _labels(blocks):
        first = f"{first[:-2]}; {cited})." if first.endswith(").") else f"{first[:-1]} ({cited})."
    return " ".join([first, *rest])


def _labels(blocks: Sequence[Block | None]) -> str:
    """List the labels of tables and figures, as in "Figure 1 to Figure 4 and Table S1"."""
    drawn = [block.label for block in blocks if isinstance(block, ReportFigure)]
    labels = [f"{drawn[0]} to {drawn[-1]}"] if len(drawn) > 2 else drawn
    labels += [block.label for block in blocks if isinstance(block, ReportTable)]
    return joined(labels) if labels else ""


def _differences(table: pd.DataFrame) -> Iterator[str]:
    """Yield a line of changed settings for each scenario, since a table could be too wide for the page."""
    (_, *own), *scenarios = table.to_numpy().tolist()
    for name, *values in scenarios:
        cells = zip(table.columns[1:], values, own, strict=True)
        changes = [f"{setting}: {value}" for setting, value, present in cells if value != present]
        yield f"{name} — {'; '.join(changes) or 'the same settings'}."
