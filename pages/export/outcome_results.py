"""Write one outcome's results into the report and its supplement, with the tables of findings and studies."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial

import pandas as pd

from metadid_core.model import regression
from metadid_core.results import (
    Fit,
    compare_methods,
    funnel,
    model_i_squared,
    model_verdict,
    moderators,
    per_study,
    risk_of_bias,
)
from metadid_core.results.sensitivity.influence import leave_one_out
from metadid_core.results.sensitivity.overview import UNCOUNTED, overview
from metadid_core.results.sensitivity.refits import SensitivityResult, claim
from metadid_core.results.sensitivity.scenarios import fit_scenarios
from metadid_core.results.sensitivity.tipping import tipping_point
from metadid_core.studies import DESIGN_LABELS, Comparison, by_study, count_of
from metadid_core.wording import chance, departures, joined, uninformative_sentences
from pages.checks import convergence
from pages.checks.cross_validation_view import with_borrowing
from pages.compare.comparison_view import gap_sentence, ordinary_sentence, pooled_model_definition
from pages.export.document import (
    CERTAINTY,
    NO_REASON,
    Block,
    Heading,
    Paragraph,
    ReportFigure,
    ReportPart,
    ReportTable,
)
from pages.export.figures import NOT_DRAWN, TIPPING_KEYS, UNDRAWABLE, Section, figures, specification
from pages.export.subject import ExportedOutcome
from pages.findings.outcomes_table import OutcomeFinding
from pages.shared import fit_sentences

MOST_COLUMNS = 7  # on a page
_AFTER_ONLY = (
    "Participants are counted after treatment, so anyone who was measured only before it is not included."
)
CAPTION = (
    "Summary of findings. Heterogeneity is the SD of true effects between studies, and between the rows of a "
    "study that has several. It is in the unit of the effect or, for a ratio, on the log scale. "
    "“Conclusion” says whether the conclusion that was tested holds, and in how many of the sensitivity analyses."
)
# With more rows than these, the list of studies moves to the supplement, and then out of the report.
MOST_IN_MAIN, MOST_LISTED = 150, 600


def included(fit: Fit) -> pd.DataFrame:
    """Tabulate the characteristics of the included studies, with one row for each.

    If there are too many columns, the overall risk of bias and the covariates are kept first.
    """
    settings, studies = fit.settings, by_study(fit.analysis.studies)

    def column(read: Callable[[Comparison], object]) -> list[str]:
        """Return a table column that lists each study's distinct values of one attribute."""
        return [_distinct(map(read, rows)) for rows in studies.values()]

    columns = [
        ("Study", list(studies)),
        ("Design", [] if _common_design(fit) else column(_design)),
        ("People treated\N{NO-BREAK SPACE}/ control", [_people(rows) for rows in studies.values()]),
        ("Arms", column(lambda row: row.arm)),
        ("Measures", column(lambda row: row.measure)),
        ("Follow-up (weeks)", column(lambda row: row.follow_up)),
    ]
    judged = risk_of_bias.deciding_domains(risk_of_bias.domains(fit.analysis))
    overall = {domain.name: domain.cells for domain in judged if len(judged) == 1}
    own = [*settings.covariates, *settings.multiplicative_covariates, *fit.analysis.studies[0].extras]
    for name in dict.fromkeys(own):
        if name not in ("arm", "measure", "follow_up", *overall):
            columns.append((name, [_distinct(row.extras[name] for row in rows) for rows in studies.values()]))
    # The report states the unit with every result, so its column is needed only if it says something else.
    columns = [
        ("Unit" if name == "unit" else name, cells)
        for name, cells in columns
        if not set(cells) <= {"", settings.unit}
    ]
    columns = columns[: MOST_COLUMNS - len(overall)]
    for name, cells in overall.items():
        typed = dict(zip((row.id for row in fit.analysis.studies), cells, strict=True))
        columns.append((name, [_distinct(typed[row.id] for row in rows) for rows in studies.values()]))
    headings, texts = zip(*columns, strict=True)
    return pd.DataFrame(zip(*texts, strict=True), columns=list(headings))


def included_caption(fit: Fit) -> str:
    """Return the caption for the table of included studies."""
    design = _common_design(fit)
    caption = "The included studies." + f" Design: {design.lower()}." * bool(design)
    deciding = risk_of_bias.deciding_domains(risk_of_bias.domains(fit.analysis))
    if names := " or ".join(f"“{domain.name}”" for domain in deciding):
        caption += f" A study counts as at high risk of bias if it was so judged in {names}."
    return caption


def excluded(fit: Fit, reasons: Mapping[str, str]) -> pd.DataFrame:
    """Tabulate the excluded studies and the user's reasons, in the order of the data."""
    names = list(fit.analysis.left_out_rows)
    return pd.DataFrame({"Study": names, "Reason": [reasons.get(name, NO_REASON) for name in names]})


def _common_design(fit: Fit) -> str:
    """Return the description of the design if all studies share it, or else an empty string."""
    designs = set(map(_design, fit.model.studies))
    return designs.pop() if len(designs) == 1 else ""


def _design(row: Comparison) -> str:
    """Describe a row's design, including whether it is randomised, clustered or a crossover."""
    traits = {
        "randomised": row.randomised and row.traits.has_control,
        "clustered": row.treatment.clusters > 0 or row.control.clusters > 0,
        "crossover": row.crossover,
    }
    return ", ".join([row.traits.label, *(name for name, has in traits.items() if has)])


def _has_separate_baseline(row: Comparison) -> bool:
    """Whether the row's values before treatment are taken to be of other people than those after."""
    return row.traits.has_baseline and not row.same_people and not row.reported


def _people(rows: Sequence[Comparison]) -> str:
    """Format a study's numbers of treated and control participants, as in "32/30"."""
    counted = per_study.count_participants(rows)
    return "/".join(f"{n:,}" if n else "–" for n in (counted.treated, counted.controls)) * bool(counted.count)


def _distinct(values: Iterable[object]) -> str:
    """Join the distinct, non-empty values with semicolons."""
    texts = (regression.as_text(value) for value in values if isinstance(value, float | str) and value != "")
    return "; ".join(dict.fromkeys(texts))


def findings_table(findings: Sequence[OutcomeFinding]) -> pd.DataFrame:
    """Build the report's summary of findings, with one row for each outcome."""
    levels = {finding.fit.units.level_name for finding in findings if finding.fit}
    interval = levels.pop() if len(levels) == 1 else ""
    rows = [
        [f"{f.studies:,}" + f" ({f.people})" * bool(f.people.count), *_results(f, name_level=not interval)]
        for f in findings
    ]
    headings = ["Studies (people)", f"Effect ({interval or 'interval'})", "Heterogeneity", "I²", "Conclusion"]
    table = pd.DataFrame(rows, columns=headings)
    table.insert(0, "Outcome", [f.name + (f" ({f.fit.units.name})" if f.fit else "") for f in findings])
    return table.assign(Certainty=[CERTAINTY if finding.fit else "" for finding in findings])


def _results(finding: OutcomeFinding, name_level: bool) -> list[str]:
    """Return an outcome's cells for the effect, heterogeneity, I² and conclusion."""
    if not (fit := finding.fit):
        return ["–", "–", "–", "Not analysed"]
    units, share = fit.units, model_i_squared(fit)
    tau = units.for_spread().center(fit.heterogeneity)
    effect = units.brief(fit.estimate()) + f", {units.level_name}" * name_level
    if found := fit.absolute_effect:
        (change, changes), per = found.change_text(), f"per 1,000 {found.exposure or 'people'}"
        effect += f". From {found.control_text} {per} without treatment: {change} ({changes})"
    if other := fit.second_result:
        way = "With" if other.settings.regression_to_mean else "Without"
        effect += f". {way} regression to the mean: {units.brief(other.estimate())}"
    return [effect, tau, per_study.percent(share.value) if share else "–", _conclusion(finding)]


def _conclusion(finding: OutcomeFinding) -> str:
    """Say whether the stated conclusion holds in the main analysis, and in how many alternatives."""
    if not (finding.claim and (found := finding.robustness())):
        return "None stated beforehand"
    some = f"in {found.holding:,} of {found.tried:,} alternatives"
    return f"{'Holds' if finding.claim.holds else 'Does not hold'} in the main analysis; holds {some}"


class OutcomeResults:
    """Writes one outcome's sections into `main` and `supplement`, with headings of the given `level`."""

    def __init__(self, subject: ExportedOutcome, main: ReportPart, supplement: ReportPart, level: int):
        self.subject, self.fit, self.level = subject, subject.fit, level
        self.main, self.supplement = main, supplement
        self.drawn: dict[str, ReportFigure] = {}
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
            self.main.place(heading := Heading(title, self.level))
            self.supplement.place(heading)
            section()
            self.main.place()
            self.supplement.place()
            if self.supplement.blocks[-1] is heading:
                self.supplement.blocks.pop()
        self.diagnostics()

    def studies(self) -> None:
        """Describe and tabulate the included and excluded studies."""
        fit, work = self.fit, self.subject.work
        studies, rows = len(by_study(fit.model.studies)), len(fit.model.studies)
        caption = included_caption(fit)
        table = self.lists.table(caption, included(fit)) if self.lists else None
        counted = per_study.count_participants(fit.analysis.studies)
        size = count_of(studies) + f" with {counted} participants" * bool(counted.count)
        gone = None
        if len(left_out := excluded(fit, dict(work.reasons))):
            part = self.main if len(left_out) <= MOST_IN_MAIN else self.supplement
            gone = part.table("Studies left out of the analysis, with reasons.", left_out)
        self.main.say(
            _citing([f"We included {size}: {_designs(fit)}."], table),
            f"They give {rows:,} rows of data, one for each arm, measure and follow-up." * (rows > studies),
            _AFTER_ONLY * (bool(counted.count) and any(map(_has_separate_baseline, fit.model.studies))),
            _risk_sentence(fit),
            f"We left out {_left_out(fit)} ({gone.label})." if gone else "",
            *uninformative_sentences(fit.analysis),
            "The supplement's notes list the numbers that were converted, and any data that were not used."
            * bool(fit.analysis.data.notes),
            "The studies are too many to list here, and are in the exported tables and forest plots."
            * (not self.lists),
            self.subject.source and f"Source of the data: {self.subject.source}",
        )
        for hint in work.data_warnings:
            self.supplement.place(Paragraph(f"[For the authors to check. {hint}]", "blank"))

    def effect(self) -> None:
        """Report the pooled effect, heterogeneity, forest plot, covariates and subgroups."""
        fit, units, benefit = self.fit, self.fit.units, fit_sentences.probability_of_benefit(self.fit)
        caption = "Posterior estimates of every quantity in the model, with its prior."
        parameters = self.supplement.table(caption, fit_sentences.parameter_table(fit))
        forest = self.pictures("studies", self.lists) if self.lists else []
        self.main.say(
            f"The pooled effect is {units.full(fit.estimate())}.",
            fit_sentences.pooled_meaning(fit),
            fit_sentences.second_result_sentence(fit),
            f"The {benefit.label[0].lower()}{benefit.label[1:]} is {chance(benefit.probability)}.",
            f"Heterogeneity, the SD of true effects {per_study.between(fit)}, is "
            f"{units.for_spread().full(fit.heterogeneity)}.",
            _i_squared_sentence(fit),
            f"The {100 * units.level:g}% prediction interval, for the true effect in a new, similar study, is "
            f"{fit.common_units.range(fit.estimate('treatment_effect_new'))} ({units.name}).",
            f"See {_labels([*forest, parameters])}.",
        )
        self.main.say(*fit.absolute_sentences)
        self.main.say(*fit.caveats, fit_sentences.extra_trend_sentence(fit))
        self.main.say(departures.converted_sentence(self.subject.work.conversions, fit.settings))
        self.main.place()
        self.main.say(*moderators.coefficient_sentences(fit))
        for found in self.subject.subgroupings:
            caption = f"Subgroups by {found.column}, {found.units.stated_in}."
            self.main.say(_citing(found.sentences(), self.supplement.table(caption, found.table())))
        self.pictures("results")

    def comparison(self) -> None:
        """Report ordinary meta-analysis and the gap to the naive model."""
        fit = self.fit
        try:
            gap = f"{pooled_model_definition(fit)} {fit_sentences.NAIVE} {gap_sentence(compare_methods(fit))}"
        except UNDRAWABLE:
            gap = "The naive model could not be fitted to these data."
        self.main.say(_citing([ordinary_sentence(fit), gap], *self.pictures("comparison")))

    def sensitivity(self) -> None:
        """Report the alternatives, leave-one-out analysis, tipping point and scenarios."""
        fit, supplement, alternatives = self.fit, self.supplement, overview(self.fit)
        table = supplement.table("The pooled effect with one choice changed at a time.", alternatives.table())
        supplement.place()
        supplement.say(*alternatives.definitions())
        if self.subject.work.scenarios:
            scenarios = fit_scenarios(fit, self.subject.work.scenarios)
            supplement.table("The pooled effect in each scenario.", scenarios.table())
            supplement.place(*(Paragraph(line, "bullet") for line in _differences(scenarios.differences())))
        self.pictures("sensitivity")
        uncounted = UNCOUNTED * (alternatives.adjusted in alternatives.contrasts)
        self.main.say(_citing(alternatives.sentences(), self.drawn.get("sensitivity"), table), uncounted)

        def tell(key: str, find: Callable[[Fit], SensitivityResult]) -> None:
            """Add a sensitivity analysis's findings to the main text, citing its figure, if that was drawn."""
            if key in self.drawn:
                answer, *details = find(fit).sentences()
                answer = answer.replace(f"The conclusion that {claim(fit)}", "The conclusion")
                self.main.say(_citing([answer, *details], self.drawn[key]))

        tell("leave-one-out", leave_one_out)
        for setting, key in TIPPING_KEYS.items():
            tell(key, partial(tipping_point, setting=setting))
        tell("scenarios", lambda _: scenarios)

    def checks(self) -> None:
        """Report the tests for small-study effects and the predictive checks."""
        sizes, pictures, plot = funnel(self.fit), self.pictures("checks"), self.drawn.get("funnel")
        tests = [model_verdict.asymmetry_sentence(sizes), model_verdict.adjusted_sentence(sizes)]
        self.main.say(_citing([*tests, model_verdict.egger_sentence(sizes)], plot))
        _, verdict = with_borrowing(model_verdict.check_model(self.fit), self.fit)
        self.main.say(_citing([verdict], *(picture for picture in pictures if picture is not plot)))

    def diagnostics(self) -> None:
        """Add the sampler's diagnostics to the supplement."""
        self.supplement.place(Heading("Technical details", self.level))
        self.supplement.say(convergence.convergence_sentence(self.fit))
        if self.fit.posterior.engine == "stan":
            self.supplement.table("Convergence of each parameter.", convergence.chain_table(self.fit))
        self.pictures("diagnostics")
        self.supplement.place()

    def pictures(self, section: Section, part: ReportPart | None = None) -> list[ReportFigure]:
        """Draw and number a section's figures, and return those drawn. Passing `part` puts them all in that part."""
        chosen = [
            f for f in figures(self.subject, section, printed=True) if f.use in ("report", "supplement")
        ]
        for figure in chosen:
            home, title = part or (self.main if figure.use == "report" else self.supplement), figure.title
            try:
                spec = specification(self.subject, figure, titled=False)
            except UNDRAWABLE:
                home.waiting.append(Paragraph(f"{title}: {NOT_DRAWN}"))
            else:
                caption = f"{title}{'' if title.endswith('?') else '.'} {figure.caption}"
                self.drawn[figure.key] = home.picture(caption, spec, figure.landscape)
        return [self.drawn[figure.key] for figure in chosen if figure.key in self.drawn]


def _designs(fit: Fit) -> str:
    """Count the studies of each design, in words."""
    counts = {DESIGN_LABELS[design].lower(): count for design, count in fit.design_counts.items() if count}
    if len(counts) == 1 and max(counts.values()) > 1:
        return f"all {next(iter(counts))}"
    return joined([f"{count:,} {design}" for design, count in counts.items()])


def _left_out(fit: Fit) -> str:
    """Count, in words, the whole studies left out and the rows left out of included studies."""
    studies = list(fit.analysis.left_out_rows.values())
    whole, rows = len(set(studies) - {None}), studies.count(None)
    some = "1 row of an included study" if rows == 1 else f"{rows:,} rows of included studies"
    return joined([count_of(whole)] * bool(whole) + [some] * bool(rows))


def _risk_sentence(fit: Fit) -> str:
    """Count the studies at high risk of bias, or return an empty string if none was judged."""
    if not (judged := risk_of_bias.deciding_domains(risk_of_bias.domains(fit.analysis))):
        return ""
    risky = set(risk_of_bias.high_risk(fit.analysis))
    count = len(by_study(row for row in fit.model.studies if row.id in risky))
    where = " in at least one domain" * (len(judged) > 1)
    return f"We judged {count_of(count) if count else 'no study'} to be at high risk of bias{where}."


def _i_squared_sentence(fit: Fit) -> str:
    """State I² with its interval, or return an empty string for a single study."""
    if not (share := model_i_squared(fit)):
        return ""
    ends = f"{per_study.percent(share.lower)} to {per_study.percent(share.upper)}"
    return f"I² is {per_study.percent(share.value)} ({fit.units.level_name} {ends})."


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
