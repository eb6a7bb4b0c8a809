"""The report of a review: a paper's methods, results and references, and then its supplement."""

from collections.abc import Iterator, Sequence

from pages.export.document import Block, Heading, Paragraph, Part, Report
from pages.export.methods import methods
from pages.export.outcome_results import OutcomeResults
from pages.export.references import references
from pages.export.subject import Subject

SEARCH = "[To be completed by the authors: how studies were found and chosen, and how their risk of bias was judged.]"


def report(*subjects: Subject) -> Report:
    """Each subject is one of the review's outcomes."""
    several = len(subjects) > 1
    names = [
        subject.fit.settings.outcome.strip() or f"outcome {at}" for at, subject in enumerate(subjects, 1)
    ]
    results, supplement, done = Part(), Part("S"), []
    results.add(Heading("Results"))
    supplement.add(Heading("Supplement", new_page=True))
    for name, subject in zip(names, subjects, strict=True):
        if several:
            for part in (results, supplement):
                part.add(Heading(name[0].upper() + name[1:], 2))
        outcome = OutcomeResults(subject, results, supplement, 2 + several)
        outcome.write()
        if notes := subject.fit.notes:
            supplement.add(Heading("Notes", 2 + several), *(Paragraph(note, "bullet") for note in notes))
        done.append(methods(subject.fit, outcome.drawn))

    method = list(_methods(names, done))
    cited = references(" ".join(block.text for block in method if isinstance(block, Paragraph)))
    blocks = [
        *(Paragraph(subject.fit.sentence, "lead") for subject in subjects),
        *method,
        *results.blocks,
        Heading("References"),
        *(Paragraph(work, "reference") for work in cited),
        *supplement.blocks,
    ]
    outcome_name = "" if several else subjects[0].fit.settings.outcome.strip()
    title = f"Meta-analysis across study designs{f': {outcome_name}' if outcome_name else ''}"
    simulated = any(subject.simulated for subject in subjects)
    return Report(title, f"Methods and results{' · Simulated data' * simulated}", blocks)


def _methods(names: Sequence[str], each: Sequence[dict[str, list[str]]]) -> Iterator[Block]:
    """What holds for every outcome is said once."""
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
