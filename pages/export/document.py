"""A report as blocks, which `html` and `word` each lay out."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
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


@dataclass
class ReportPart:
    """The main report or its supplement. A table or figure is numbered before it is added, so that text can cite it."""

    prefix: str = ""
    blocks: list[Block] = field(default_factory=list)
    _tables: Iterator[int] = field(default_factory=lambda: count(1))
    _figures: Iterator[int] = field(default_factory=lambda: count(1))

    def table(self, caption: str, cells: pd.DataFrame) -> ReportTable:
        """Give a table the next number, without adding it yet."""
        return ReportTable(f"Table {self.prefix}{next(self._tables)}", caption, cells)

    def picture(self, caption: str, svg: str, *, landscape: bool = False) -> ReportFigure:
        """Give a figure the next number, without adding it yet."""
        return ReportFigure(f"Figure {self.prefix}{next(self._figures)}", caption, svg, landscape)

    def add(self, *blocks: Block | None) -> None:
        """Append blocks, skipping any that is None."""
        self.blocks += filter(None, blocks)

    def say(self, *sentences: str | None) -> None:
        """Append a paragraph made of the non-empty sentences, if there are any."""
        if text := " ".join(filter(None, sentences)):
            self.add(Paragraph(text))


def typeset(text: str) -> str:
    """Remove characters that XML forbids, and make the spaces within intervals and labels non-breaking."""
    return _BINDING.sub(lambda found: found[0].replace(" ", "\N{NO-BREAK SPACE}"), NOT_XML.sub(" ", text))
