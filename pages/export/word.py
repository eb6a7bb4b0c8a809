"""The report as a Word document on A4, in Word's own styles so that a co-author can restyle it."""

import io
from datetime import UTC, datetime

import docx
from docx.document import Document
from docx.enum.text import WD_ALIGN_PARAGRAPH, WD_COLOR_INDEX
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Emu, Mm, Pt, RGBColor

from pages.export.drawing import NOT_XML, convert, size
from pages.export.report import Paragraph, Picture, Report, ReportTable, SectionTitle

MARGIN = Mm(20)
WIDTH, PICTURE_HEIGHT = Mm(170), Mm(222)
PICTURE_SCALE = 0.62  # points on the page for each of the figure's, which makes its type 8 pt
PICTURE_PPI = 200  # before that reduction, so over 300 on the page


def to_word(report: Report) -> bytes:
    document = _blank(report)
    document.add_paragraph(_text(report.title), "Title")
    document.add_paragraph(_text(report.subtitle), "Subtitle")
    for block in report.blocks:
        match block:
            case SectionTitle():
                document.add_heading(block.text)
            case Paragraph():
                _paragraph(document, block)
            case Picture():
                _picture(document, block)
            case ReportTable():
                _table(document, block)
    file = io.BytesIO()
    document.save(file)
    return file.getvalue()


def _blank(report: Report) -> Document:
    document = docx.Document()
    about = document.core_properties
    about.title, about.author, about.comments = _text(report.title)[:255], "", ""
    about.created = about.modified = datetime.now(UTC)
    page = document.sections[0]
    page.page_width, page.page_height = Mm(210), Mm(297)
    page.left_margin = page.right_margin = page.top_margin = page.bottom_margin = MARGIN
    styles = document.styles
    styles["Normal"].font.name = "Arial"
    styles["Normal"].font.size = Pt(10)
    styles["Normal"].paragraph_format.space_after = Pt(7)
    styles["Title"].font.size = Pt(18)
    caption = styles["Caption"]
    caption.font.bold, caption.font.color.rgb = False, RGBColor(0x3C, 0x40, 0x48)
    caption.paragraph_format.space_before = Pt(8)
    cell = styles.add_style("Table Text", styles["Normal"].type)
    cell.base_style, cell.font.size = styles["Normal"], Pt(8)
    cell.paragraph_format.space_before = cell.paragraph_format.space_after = Pt(1)
    cell.paragraph_format.line_spacing = 1
    return document


def _paragraph(document: Document, block: Paragraph) -> None:
    run = document.add_paragraph(style="List Bullet" if block.style == "bullet" else None).add_run(
        _text(block.text)
    )
    if block.style == "lead":
        run.bold, run.font.size = True, Pt(13)
    elif block.style == "warning":
        run.font.highlight_color = WD_COLOR_INDEX.YELLOW


def _picture(document: Document, block: Picture) -> None:
    width, height = size(block.svg)
    scale = min(PICTURE_SCALE, WIDTH.pt / width, PICTURE_HEIGHT.pt / height)
    paragraph = document.add_paragraph()
    paragraph.alignment, paragraph.paragraph_format.keep_with_next = WD_ALIGN_PARAGRAPH.CENTER, True
    paragraph.paragraph_format.space_before, paragraph.paragraph_format.space_after = Pt(10), Pt(0)
    paragraph.add_run().add_picture(io.BytesIO(convert(block.svg, "png", PICTURE_PPI)), Pt(width * scale))
    _caption(document, block)


def _table(document: Document, block: ReportTable) -> None:
    _caption(document, block)
    rows = [list(block.cells.columns), *block.cells.to_numpy().tolist()]
    table = document.add_table(0, len(rows[0]), "Light Shading")
    table.autofit = False
    look = table._tbl.tblPr.find(qn("w:tblLook"))  # rules above and below, and no stripes
    look.set(qn("w:noHBand"), "1")
    look.set(qn("w:val"), "06A0")
    needs = [_room(column) for column in zip(*rows, strict=True)]
    for column, need in zip(table.columns, needs, strict=True):
        column.width = Emu(WIDTH * need // sum(needs))
    # Looked up once: by name, each cell would search all the styles.
    style = document.styles["Table Text"].style_id
    for at, texts in enumerate(rows):
        row = table.add_row()
        # python-docx has no property for rows that stay whole, or for a header that repeats.
        row._tr.get_or_add_trPr().extend(map(OxmlElement, ["w:cantSplit", *([] if at else ["w:tblHeader"])]))
        for cell, text in zip(row.cells, texts, strict=True):
            paragraph = cell.paragraphs[0]
            paragraph._p.style = style
            paragraph.add_run(_text(text)).bold = not at
            if at < min(len(rows) - 1, 12):
                paragraph.paragraph_format.keep_with_next = True


def _room(column: tuple[str, ...]) -> int:
    """In characters. A heading may wrap between words, and so may a very long cell."""
    heading, *cells = column
    return 8 + min(max(map(len, [*heading.split(), *cells])), 28)


def _caption(document: Document, block: Picture | ReportTable) -> None:
    paragraph = document.add_paragraph(style="Caption")
    paragraph.add_run(f"{block.label}. ").bold = True
    paragraph.add_run(_text(block.caption))
    paragraph.paragraph_format.keep_with_next = isinstance(block, ReportTable)


def _text(text: str) -> str:
    return NOT_XML.sub(" ", text)
