"""A report as blocks, and their layout as a self-contained HTML file or as a Word document in Word's own styles."""

import io
import re
from base64 import b64encode
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any, Literal

import docx
import numpy as np
import pandas as pd
from docx.document import Document
from docx.enum.section import WD_ORIENT
from docx.enum.text import WD_ALIGN_PARAGRAPH, WD_COLOR_INDEX
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.section import Section
from docx.shared import Mm, Pt, RGBColor
from jinja2 import Environment, StrictUndefined

from pages.export.rendering import NOT_XML, PPI, convert, draw, size
from pages.shared import typeface
from pages.shared.typeface import FONT, font_faces

# The spaces within "−3 to 5" and "p = 0.2", and after "Table".
_BINDING = re.compile(
    r"(?<=[\d%]) to (?=−?\d)|(?<=\b[ptz]) [=<] (?=−?\d)|(?:(?<=Table)|(?<=Figure)) (?=S?\d)"
)
CERTAINTY, NO_REASON = "[To be rated]", "[Reason to be given by the authors]"
#: The cells that are for the authors to fill in.
BLANK_CELLS = (CERTAINTY, NO_REASON)
_TEMPLATE = Path(__file__).with_name("report.html")
MARGIN = Mm(20)
WIDTH, PICTURE_HEIGHT = Mm(170), Mm(222)
LANDSCAPE_MARGIN, LANDSCAPE_WIDTH, LANDSCAPE_HEIGHT = Mm(12), Mm(273), Mm(160)
PICTURE_SCALE = 0.62  # points on the page for each of the figure's, which makes its type 8 pt
HEADINGS = {"Title": 18, "Subtitle": 11, "Heading 1": 14, "Heading 2": 12, "Heading 3": 10}
STYLES = {"bullet": "List Bullet", "reference": "Bibliography"}
TABLE_POINTS, CELL_MARGINS = 8, 13
STAND_IN = 1.22  # how much wider the font may be that stands in for Arial
# Figures are drawn, in order, while the models for the next ones are fitted.
_background = ThreadPoolExecutor(1)


@dataclass(frozen=True)
class Heading:
    """A heading of the report."""

    text: str
    level: int = 1
    new_page: bool = False


@dataclass(frozen=True)
class Paragraph:
    """A paragraph of the report. One in the style `blank` is for the authors to fill in."""

    text: str
    style: Literal["plain", "lead", "blank", "bullet", "reference"] = "plain"


@dataclass(frozen=True, eq=False)
class ReportTable:
    """A numbered table with its caption."""

    label: str
    caption: str
    cells: pd.DataFrame  # of text

    @property
    def rows(self) -> list[list[str]]:
        """The table's rows of text, with the headings first."""
        return [list(self.cells.columns), *self.cells.to_numpy().tolist()]

    @property
    def numeric(self) -> list[bool]:
        """For each column, whether it holds only numbers and so is aligned right."""
        return [
            at > 0 and any(cells) and all(re.fullmatch(r"([−\d.,%()/ –]| to )*", cell) for cell in cells)
            for at, (_, *cells) in enumerate(zip(*self.rows, strict=True))
        ]


@dataclass(frozen=True)
class ReportFigure:
    """A numbered figure with its caption."""

    label: str
    caption: str
    drawing: Future[str] = field(repr=False)
    landscape: bool = False

    @property
    def svg(self) -> str:
        """The figure as SVG, once it has been drawn."""
        return self.drawing.result()

    @property
    def scale(self) -> float:
        """The points on a Word page for each of the figure's, so that it fits the page."""
        width, height = size(self.svg)
        across, down = (LANDSCAPE_WIDTH, LANDSCAPE_HEIGHT) if self.landscape else (WIDTH, PICTURE_HEIGHT)
        return min(PICTURE_SCALE, across.pt / width, down.pt / height)

    @cached_property
    def png(self) -> Future[bytes]:
        """The figure as a PNG that has `PPI` on a Word page. The first use starts making it."""
        return _background.submit(lambda: convert(self.svg, "png", PPI * self.scale))


Block = Heading | Paragraph | ReportTable | ReportFigure


@dataclass(frozen=True)
class Report:
    """A whole report, independent of its file format."""

    title: str
    subtitle: str
    blocks: Sequence[Block]


class ReportPart:
    """The main report or its supplement.

    A table or figure is numbered first, so that text can cite it, and waits until `place` adds it after that text.
    """

    def __init__(self, prefix: str, for_word: bool) -> None:
        self.prefix, self.for_word, self._tables, self._figures = prefix, for_word, count(1), count(1)
        self.blocks: list[Block] = []
        self.waiting: list[Block] = []

    def table(self, caption: str, cells: pd.DataFrame) -> ReportTable:
        """Give a table the next number, and keep it waiting."""
        self.waiting.append(table := ReportTable(f"Table {self.prefix}{next(self._tables)}", caption, cells))
        return table

    def picture(self, caption: str, spec: dict[str, Any], landscape: bool) -> ReportFigure:
        """Start drawing a Vega-Lite specification, give it the next number, and keep it waiting."""
        label = f"Figure {self.prefix}{next(self._figures)}"
        self.waiting.append(figure := ReportFigure(label, caption, _background.submit(draw, spec), landscape))
        if self.for_word:
            _ = figure.png
        return figure

    def place(self, *then: Block) -> None:
        """Append the waiting tables and figures, and then these blocks."""
        self.blocks += [*self.waiting, *then]
        self.waiting = []

    def say(self, *sentences: str | None) -> None:
        """Append a paragraph made of the non-empty sentences, if there are any, ahead of whatever is waiting."""
        if text := " ".join(filter(None, sentences)):
            self.blocks.append(Paragraph(text))


def typeset(text: str) -> str:
    """Remove characters that XML forbids, and make the spaces within intervals and labels non-breaking."""
    return _BINDING.sub(lambda found: found[0].replace(" ", "\N{NO-BREAK SPACE}"), NOT_XML.sub(" ", text))


def to_html(report: Report) -> bytes:
    """Render a report as a self-contained HTML file."""
    environment = Environment(autoescape=True, undefined=StrictUndefined)
    environment.trim_blocks = environment.lstrip_blocks = True
    # As images, the figures cannot clash over the ids of their clipping paths.
    environment.filters["base64"] = lambda svg: b64encode(convert(svg, "svg")).decode()
    environment.filters["kind"] = lambda block: type(block).__name__
    environment.filters["typeset"] = typeset
    environment.globals["blank_cells"] = BLANK_CELLS
    page = environment.from_string(_TEMPLATE.read_text("utf-8")).render(report=report, font=FONT)
    return page.replace("<style>", f"<style>\n{font_faces(page)}", 1).encode()


def to_word(report: Report) -> bytes:
    """Render a report as a Word file."""
    document = _blank(report)
    document.add_paragraph(typeset(report.title), "Title")
    document.add_paragraph(typeset(report.subtitle), "Subtitle")
    turned = False
    for block in report.blocks:
        landscape = isinstance(block, ReportFigure) and block.landscape
        if landscape != turned:
            _set_page(document.add_section(), landscape=landscape)
            turned = landscape
        match block:
            case Heading():
                heading = document.add_heading(typeset(block.text), block.level)
                heading.paragraph_format.page_break_before = block.new_page
            case Paragraph():
                run = document.add_paragraph(style=STYLES.get(block.style)).add_run(typeset(block.text))
                run.bold = block.style == "lead" or None
                if block.style == "blank":
                    run.font.highlight_color = WD_COLOR_INDEX.YELLOW
            case ReportFigure():
                _picture(document, block)
            case ReportTable():
                _table(document, block)
    file = io.BytesIO()
    document.save(file)
    return file.getvalue()


def _blank(report: Report) -> Document:
    """Create an empty document with the report's styles, properties and page numbers."""
    document = docx.Document()
    about = document.core_properties
    about.title, about.author, about.comments = typeset(report.title)[:255], "", ""
    about.created = about.modified = datetime.now(UTC)
    page = document.sections[0]
    _set_page(page, landscape=False)
    styles = document.styles
    styles["Normal"].font.name = "Arial"
    # Word picks a font by script. Unless all four are named, some letters fall back to the theme's fonts.
    for script in ("w:eastAsia", "w:cs"):
        styles["Normal"].element.rPr.rFonts.set(qn(script), "Arial")
    styles["Normal"].font.size = Pt(10)
    styles["Normal"].paragraph_format.space_after = Pt(7)
    for name, points in HEADINGS.items():
        font = styles[name].font
        font.size, font.color.rgb, font.italic = Pt(points), RGBColor(0x1A, 0x1C, 0x20), False
        styles[name].element.rPr.rFonts.attrib.clear()  # the theme's font would win over the body's
    reference = styles.add_style("Bibliography", styles["Normal"].type)
    reference.base_style = styles["Normal"]
    reference.paragraph_format.left_indent, reference.paragraph_format.first_line_indent = Mm(8), Mm(-8)
    footer = page.footer.paragraphs[0]
    footer.alignment = WD_ALIGN_PARAGRAPH.CENTER
    footer._p.append(OxmlElement("w:fldSimple", {qn("w:instr"): "PAGE"}))
    caption = styles["Caption"]
    caption.font.bold, caption.font.color.rgb = False, RGBColor(0x3C, 0x40, 0x48)
    caption.paragraph_format.space_before = Pt(8)
    cell = styles.add_style("Table Text", styles["Normal"].type)
    cell.base_style, cell.font.size = styles["Normal"], Pt(TABLE_POINTS)
    cell.paragraph_format.space_before = cell.paragraph_format.space_after = Pt(1)
    cell.paragraph_format.line_spacing = 1
    return document


def _set_page(page: Section, *, landscape: bool) -> None:
    """Set a section's A4 orientation and margins."""
    page.orientation = WD_ORIENT.LANDSCAPE if landscape else WD_ORIENT.PORTRAIT
    page.page_width, page.page_height = sorted([Mm(210), Mm(297)], reverse=landscape)
    margin = LANDSCAPE_MARGIN if landscape else MARGIN
    page.left_margin = page.right_margin = page.top_margin = page.bottom_margin = margin
    page.footer_distance = Mm(5 if landscape else 9)


def _picture(document: Document, block: ReportFigure) -> None:
    """Append a figure, scaled to fit the page, and its caption."""
    paragraph = document.add_paragraph()
    paragraph.alignment, paragraph.paragraph_format.keep_with_next = WD_ALIGN_PARAGRAPH.CENTER, True
    paragraph.paragraph_format.space_before, paragraph.paragraph_format.space_after = Pt(10), Pt(0)
    paragraph.add_run().add_picture(io.BytesIO(block.png.result()), Pt(size(block.svg)[0] * block.scale))
    _caption(document, block)


def _table(document: Document, block: ReportTable) -> None:
    """Append a captioned table whose heading row repeats on each page."""
    _caption(document, block)
    rows = [list(map(typeset, row)) for row in block.rows]
    table = document.add_table(0, len(rows[0]), "Light Shading")
    table.autofit = False
    look = table._tbl.tblPr.find(qn("w:tblLook"))  # rules above and below, and no stripes
    look.set(qn("w:noHBand"), "1")
    look.set(qn("w:val"), "06A0")
    for column, width in zip(table.columns, _widths(rows), strict=True):
        column.width = Pt(width)
    # Looked up once: by name, each cell would search all the styles.
    style = document.styles["Table Text"].style_id
    numeric = block.numeric
    for at, texts in enumerate(rows):
        row = table.add_row()
        # python-docx has no property for rows that stay whole, or for a header that repeats.
        row._tr.get_or_add_trPr().extend(map(OxmlElement, ["w:cantSplit", *([] if at else ["w:tblHeader"])]))
        for cell, text, right in zip(row.cells, texts, numeric, strict=True):
            paragraph = cell.paragraphs[0]
            paragraph._p.style = style
            run = paragraph.add_run(text)
            run.bold = not at
            if text in BLANK_CELLS:
                run.font.highlight_color = WD_COLOR_INDEX.YELLOW
            if right:
                paragraph.alignment = WD_ALIGN_PARAGRAPH.RIGHT
            if at < min(len(rows) - 1, 12):
                paragraph.paragraph_format.keep_with_next = True
    document.add_paragraph(style="Table Text")  # or the next paragraph would touch the rule


def _widths(rows: list[list[str]]) -> list[float]:
    """Return column widths in points: room for each column's longest word, and the rest where cells would wrap."""
    least, usual = [], []
    for heading, *cells in zip(*rows, strict=True):
        words = [_room(word, bold=True) for word in heading.split(" ")]
        words += [_room(word) for word in {word for cell in cells for word in cell.split(" ")}]
        least.append(min(max(words), WIDTH.pt / 4))
        rooms = [_room(cell) for cell in cells]
        # A rare long cell may wrap.
        usual.append(max(np.quantile(rooms, 0.9, method="nearest"), max(rooms) / 4))
    wanted = np.maximum(np.subtract(usual, least), 0)
    widths = least + wanted * np.clip((WIDTH.pt - sum(least)) / max(wanted.sum(), 1), 0, 1)
    return list(widths * WIDTH.pt / widths.sum())


def _room(text: str, *, bold: bool = False) -> float:
    """Return the width in points that a table cell needs for this text."""
    return CELL_MARGINS + STAND_IN * typeface.width(text, TABLE_POINTS, bold=bold)


def _caption(document: Document, block: ReportFigure | ReportTable) -> None:
    """Append the label and caption of a table or figure."""
    paragraph = document.add_paragraph(style="Caption")
    paragraph.add_run(f"{block.label}. ").bold = True
    paragraph.add_run(typeset(block.caption))
    paragraph.paragraph_format.keep_with_next = isinstance(block, ReportTable)
