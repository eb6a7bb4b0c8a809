"""The downloads that gather others: every table as one workbook, and everything as one ZIP."""

import io
import zipfile
from collections.abc import Iterator

import pandas as pd

from metadid_core.work import saved
from metadid_core.work.review import Review
from pages.export.datasheets import SHEETS
from pages.export.drawing import FORMATS, convert
from pages.export.figures import UNDRAWABLE, figures
from pages.export.html import to_html
from pages.export.paper import subtitle, to_svg
from pages.export.report import report
from pages.export.script import script
from pages.export.spreadsheets import to_csv, to_xlsx
from pages.export.subject import Subject
from pages.export.word import to_word


def workbook(subject: Subject) -> bytes:
    return to_xlsx(_tables(subject))


def archive(subject: Subject, review: Review | None = None) -> bytes:
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as folder:
        for name, content in _contents(subject, review):
            folder.writestr(name, content)
    return file.getvalue()


def _tables(subject: Subject) -> dict[str, pd.DataFrame]:
    return {name: sheet.make(subject.fit) for name, sheet in SHEETS.items()}


def _contents(subject: Subject, review: Review | None) -> Iterator[tuple[str, bytes]]:
    fit, written = subject.fit, report(subject, review)
    yield "analysis.json", saved.dumps(Review.of(subject.work))
    yield "analysis.py", script(fit).encode()
    yield "report.html", to_html(written)
    yield "report.docx", to_word(written)
    tables = _tables(subject)
    yield "tables.xlsx", to_xlsx(tables)
    for name, table in tables.items():
        yield f"tables/{name.lower()}.csv", to_csv(table)
    captions = [subtitle(subject)]
    for figure in figures(subject):
        if figure.use == "request":
            continue
        try:
            svg = to_svg(subject, figure)
        except UNDRAWABLE:
            captions.append(f"{figure.key}: not drawn, since it needs a fit that these data cannot give.")
            continue
        captions.append(f"{figure.key}: {figure.title}. {figure.caption}")
        for kind in FORMATS:
            yield f"figures/{figure.key}.{kind}", convert(svg, kind)
    yield "figures/captions.txt", "\n\n".join(captions).encode()
