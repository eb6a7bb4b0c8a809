"""A report as blocks, which `html` and `word` each lay out."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from typing import Literal

import pandas as pd

from pages.export.rendering import NOT_XML

# The spaces within "−3 to 5" and "p = 0.2", and after "Table".
_BINDING = re.compile(
    r"(?<=[\d%]) to (?=−?\d)|(?<=\b[ptz]) [=<] (?=−?\d)|(?:(?<=Table)|(?<=Figure)) (?=S?\d)"
)
CERTAINTY, NO_REASON = "[To be rated]", "[Reason to be given by the authors]"
#: The cells that are for the authors to fill in.
BLANK_CELLS = (CERTAINTY, NO_REASON)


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
    svg: str
    landscape: bool = False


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

    def __init__(self, prefix: str = "") -> None:
        self.prefix, self._tables, self._figures = prefix, count(1), count(1)
        self.blocks: list[Block] = []
        self.waiting: list[Block] = []

    def table(self, caption: str, cells: pd.DataFrame) -> ReportTable:
        """Give a table the next number, and keep it waiting."""
        self.waiting.append(table := ReportTable(f"Table {self.prefix}{next(self._tables)}", caption, cells))
        return table

    def picture(self, caption: str, svg: str, landscape: bool) -> ReportFigure:
        """Give a figure the next number, and keep it waiting."""
        figure = ReportFigure(f"Figure {self.prefix}{next(self._figures)}", caption, svg, landscape)
        self.waiting.append(figure)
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
