"""The report of a review: a paper's methods, results and references, and then its supplement."""

from collections.abc import Iterator, Sequence

from metadid_core.review import Review
from pages.export.document import Block, Heading, Paragraph, Report, ReportPart
from pages.export.methods import methods, references
from pages.export.outcome_results import CAPTION, OutcomeResults, findings_table
from pages.export.subject import ExportedOutcome, exported_outcomes, findings_of

SEARCH = "[To be completed by the authors: how studies were found and chosen, and how their risk of bias was judged.]"


def report(subject: ExportedOutcome, review: Review | None = None, *, for_word: bool = False) -> Report:
    """Build the report of a whole review. `subject` is the outcome in view.

    With `for_word`, each figure's PNG is made while the rest of the report is being computed.
    """
    review = review or Review.of(subject.work)
    findings = findings_of(subject, review)
    subjects = list(exported_outcomes(subject, review).values())
    names, several = [f.name for f in findings if f.fit], review.several

    results, supplement, done = ReportPart("", for_word), ReportPart("S", for_word), []
    results.place(Heading("Results"))
    results.table(CAPTION, findings_table(findings))
    missing = (f"[{f.name} was not analysed. {f.obstacle}]" for f in findings if not f.fit)
    results.place(*(Paragraph(text, "blank") for text in missing))
    supplement.place(Heading("Supplement", new_page=True))
    for name, own in zip(names, subjects, strict=True):
        if several:
            for part in (results, supplement):
                part.place(Heading(name, 2))
        outcome = OutcomeResults(own, results, supplement, 2 + several)
        outcome.write()
        done.append(methods(own.fit, outcome.drawn, [found.column for found in own.subgroupings]))
        said = {sentence for sentences in done[-1].values() for sentence in sentences} | {*own.fit.doubts}
        if notes := [Paragraph(note, "bullet") for note in own.fit.notes if note not in said]:
            supplement.place(Heading("Notes", 2 + several), *notes)

    method = list(_methods(names, done))
    cited = references(" ".join(block.text for block in method if isinstance(block, Paragraph)))
    blocks = [
        *(
            Paragraph(text, "plain" if i else "lead")
            for own in subjects
            for i, text in enumerate(own.fit.headline)
        ),
        *method,
        *results.blocks,
        Heading("References"),
        *(Paragraph(work, "reference") for work in cited),
        *supplement.blocks,
    ]
    outcome_name = "" if several else subject.fit.settings.outcome.strip()
    title = f"Meta-analysis across study designs{f': {outcome_name}' if outcome_name else ''}"
    simulated = any(own.simulated for own in subjects)
    return Report(title, f"Methods and results{' · Simulated data' * simulated}", blocks)


def _methods(names: Sequence[str], each: Sequence[dict[str, list[str]]]) -> Iterator[Block]:
    """Yield the Methods section, stating once whatever applies to every outcome."""
    yield Heading("Methods")
    yield Paragraph(SEARCH, "blank")
    for heading, first in each[0].items():
        yield Heading(heading, 2)
        common = [sentence for sentence in first if all(sentence in own[heading] for own in each)]
        if common:
            yield Paragraph(" ".join(common))
        for name, own in zip(names, each, strict=True):
            if rest := [sentence for sentence in own[heading] if sentence not in common]:
                yield Paragraph(f"For {name}: {' '.join(rest)}")
