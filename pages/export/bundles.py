"""Write tables as CSV and xlsx, in which no cell can become a formula, and everything as one ZIP."""

import io
import re
import zipfile
from collections.abc import Iterator
from dataclasses import replace

from metadid_core.importing import to_frame
from metadid_core.review import Review, as_one_table, saved
from metadid_core.studies import Dataset
from pages.export.datasheets import SHEETS
from pages.export.document import to_html, to_word
from pages.export.figures import NOT_DRAWN, UNDRAWABLE, figures, specification, subtitle
from pages.export.rendering import FORMATS, convert, draw
from pages.export.report import report
from pages.export.script import script
from pages.export.subject import ExportedOutcome, exported_outcomes, findings_of
from pages.findings.outcomes_table import in_numbers
from pages.shared.spreadsheets import to_csv, to_xlsx


def workbook(subject: ExportedOutcome) -> bytes:
    """Return an xlsx file with one sheet for each of an outcome's tables."""
    return to_xlsx({name: sheet.make(subject) for name, sheet in SHEETS.items()})


def archive(subject: ExportedOutcome, review: Review | None = None) -> bytes:
    """Return a ZIP of the saved analysis, script, reports, tables and figures."""
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as folder:
        for name, content in _contents(subject, review):
            folder.writestr(name, content)
    return file.getvalue()


def _contents(subject: ExportedOutcome, review: Review | None) -> Iterator[tuple[str, bytes]]:
    """Yield the name and content of each file in the ZIP. With several outcomes, each has a folder."""
    review = review or Review.of(subject.work)
    findings, written = findings_of(subject, review), report(subject, review, for_word=True)
    subjects = exported_outcomes(subject, review)
    for at, own in subjects.items():
        review = review.with_work(own.work, at)
    # A bundle is for others, who have no import to reopen and need not learn the name of its file.
    title = "" if any(source.name.startswith(review.title) for source in review.sources) else review.title
    yield "analysis.json", saved.dumps(replace(review, sources=(), title=title))
    yield "analysis.py", script(*subjects.values()).encode()
    yield "report.html", to_html(written)
    yield "report.docx", to_word(written)
    yield "findings.csv", to_csv(in_numbers(findings))
    if review.several:
        yield "data.csv", all_data(review)
    for at, own in subjects.items():
        words = re.findall(r"[^\W_]+", review.names[at])  # which every system allows in a folder's name
        folder = f"{at + 1:02}-{'-'.join(words)[:40]}/" if review.several else ""
        yield from ((folder + name, content) for name, content in _outcome_contents(own))


def all_data(review: Review) -> bytes:
    """Return every outcome's data as one CSV file, which imports back as the same outcomes."""
    # Named afresh, so that a name stays text even if it looks like a number.
    names = [name for name, data in zip(review.names, review.datasets, strict=True) for _ in data.table.rows]
    return to_csv(to_frame(Dataset(as_one_table(review))).assign(outcome=names))


def _outcome_contents(subject: ExportedOutcome) -> Iterator[tuple[str, bytes]]:
    """Yield the name and content of each table and figure file of one outcome."""
    tables = {name: sheet.make(subject) for name, sheet in SHEETS.items()}
    yield "tables.xlsx", to_xlsx(tables)
    for name, table in tables.items():
        yield f"tables/{name.lower()}.csv", to_csv(table)
    captions = [subtitle(subject)]
    for figure in figures(subject):
        if figure.use == "request":
            continue
        try:
            svg = draw(specification(subject, figure))
        except UNDRAWABLE:
            captions.append(f"{figure.key}: {NOT_DRAWN}")
            continue
        captions.append(f"{figure.key}: {figure.title}. {figure.caption}")
        for kind in FORMATS:
            yield f"figures/{figure.key}.{kind}", convert(svg, kind)
    yield "figures/captions.txt", "\n\n".join(captions).encode()
