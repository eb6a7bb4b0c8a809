"""A report as blocks, which `html` and `word` each lay out."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Literal

import pandas as pd

from pages.export.drawing import NOT_XML

# The spaces within "−3 to 5" and "p = 0.2", and after "Table".
_BINDING = re.compile(
    r"(?<=[\d%]) to (?=−?\d)|(?<=\b[ptz]) [=<] (?=−?\d)|(?:(?<=Table)|(?<=Figure)) (?=S?\d)"
)
CERTAINTY, NO_REASON = "[To be rated]", "[Reason to be given by the authors]"
#: The cells that are for the authors to fill in.
BLANK_CELLS = (CERTAINTY, NO_REASON)


@dataclass(frozen=True)
class Heading:
    text: str
    level: int = 1
    new_page: bool = False


@dataclass(frozen=True)
class Paragraph:
    """A `blank` is for the authors to fill in."""

    text: str
    style: Literal["plain", "lead", "blank", "bullet", "reference"] = "plain"


@dataclass(frozen=True, eq=False)
class ReportTable:
    label: str
    caption: str
    cells: pd.DataFrame  # of text

    @property
    def rows(self) -> list[list[str]]:
        """The headings first."""
        return [list(self.cells.columns), *self.cells.to_numpy().tolist()]

    @property
    def numeric(self) -> list[bool]:
        """The columns that are set to the right."""
        return [
            at > 0 and any(cells) and all(re.fullmatch(r"([−\d.,%()/ –]| to )*", cell) for cell in cells)
            for at, (_, *cells) in enumerate(zip(*self.rows, strict=True))
        ]


@dataclass(frozen=True)
class Picture:
    label: str
    caption: str
    svg: str
    landscape: bool = False


Block = Heading | Paragraph | ReportTable | Picture


@dataclass(frozen=True)
class Report:
    title: str
    subtitle: str
    blocks: Sequence[Block]


@dataclass
class Part:
    """The main report or its supplement. A table or figure is numbered before it is added, so that text can cite it."""

    prefix: str = ""
    blocks: list[Block] = field(default_factory=list)
    _tables: Iterator[int] = field(default_factory=lambda: count(1))
    _figures: Iterator[int] = field(default_factory=lambda: count(1))

    def table(self, caption: str, cells: pd.DataFrame) -> ReportTable:
        return ReportTable(f"Table {self.prefix}{next(self._tables)}", caption, cells)

    def picture(self, caption: str, svg: str, *, landscape: bool = False) -> Picture:
        return Picture(f"Figure {self.prefix}{next(self._figures)}", caption, svg, landscape)

    def add(self, *blocks: Block | None) -> None:
        self.blocks += filter(None, blocks)

    def say(self, *sentences: str | None) -> None:
        """A paragraph of those that are not empty."""
        if text := " ".join(filter(None, sentences)):
            self.add(Paragraph(text))


def typeset(text: str) -> str:
    """Without what XML cannot hold, and with spaces at which a line must not break."""
    return _BINDING.sub(lambda found: found[0].replace(" ", "\N{NO-BREAK SPACE}"), NOT_XML.sub(" ", text))
