"""Where the forest plot's columns and lines fall, in pixels, from the real widths of their text."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise, takewhile

from metadid_core.studies import RATIO_TICKS
from pages.results.forest.content import Forest, ForestColumn, Line
from pages.shared.typeface import width, wrapped

SIZE, LEADING = 12, 15  # of the type, and from one line of a wrapped cell to the next
ROW, GAP, MARGIN, INDENT = 21, 14, 4, 14
LIGHT = 18  # a column of traffic lights
MOST_NAME, MOST_TEXT, LEAST_LABELS = 215, 130, 200
# The plot takes what the columns leave of a page's width, within these limits. That width prints at 7 pt.
PAGE, LEAST_PLOT, MOST_PLOT = 796, 240, 400
PHONE_NAMES, PHONE_PLOT = 100, 130
BOLD = ("group", "subtotal", "pooled")
RISK_TITLE = "Risk of bias"
Span = tuple[float, float]


@dataclass(frozen=True, eq=False)
class WrappedLine:
    """A line of the plot with its text wrapped to fit the columns."""

    line: Line
    indent: float
    label: list[str]
    cells: dict[ForestColumn, list[str]]

    @property
    def space_above(self) -> float:
        """Return the extra space above a group heading or a pooled estimate."""
        return 8 * (self.line.kind in ("group", "pooled"))

    @property
    def height(self) -> float:
        lines = max(1, len(self.label), *map(len, self.cells.values()))
        return self.space_above + (ROW - 4 * (self.line.kind == "study")) + LEADING * (lines - 1)


@dataclass(frozen=True, eq=False)
class Layout:
    """The left and right edges, in pixels, of each part of the forest plot."""

    forest: Forest
    names: Span
    columns: dict[ForestColumn, Span]
    plot: Span
    lights: Span
    width: int

    @classmethod
    def of(cls, forest: Forest) -> "Layout":
        """Lay out a forest plot for a page or a wide screen."""
        widths = _column_widths(forest)
        before = [column for column in forest.columns if column.side == "before"]

        def room_for_label(line: Line) -> float:
            """Return the width that this line needs in the label column."""
            needed = _indent(line) + width(line.label, SIZE, bold=line.kind in BOLD)
            if line.kind in (
                "subtotal",
                "pooled",
            ):  # which may run on under the columns that they leave empty
                empty = takewhile(lambda column: not line.cells.get(column), before)
                return needed - sum(widths[column] + GAP for column in empty)
            return needed if line.kind in ("study", "row", "part") else 0

        least = LEAST_LABELS - sum(widths[column] + GAP for column in before)
        names = max(min(max(map(room_for_label, forest.lines)), MOST_NAME), least)
        lights = max(LIGHT * len(forest.risks), width(RISK_TITLE, SIZE, bold=True)) if forest.risks else 0
        taken = names + sum(each + GAP for each in widths.values()) + (lights and lights + GAP)
        plot = min(max(PAGE - taken - GAP - 2 * MARGIN, LEAST_PLOT), MOST_PLOT)
        edge = MARGIN + names

        def take(room: float) -> Span:
            """Allocate the next column of this width, and return its left and right edges."""
            nonlocal edge
            edge += GAP + room
            return edge - room, edge

        spans = {column: take(widths[column]) for column in before}
        plotted = take(plot)
        spans |= {column: take(widths[column]) for column in forest.columns if column.side == "after"}
        lit = take(lights) if lights else (edge, edge)
        return cls(forest, (MARGIN, MARGIN + names), spans, plotted, lit, math.ceil(edge + MARGIN))

    @classmethod
    def for_phone(cls, forest: Forest) -> "Layout":
        """Lay out a forest plot for a phone, with only the names, the plot and one column of estimates."""
        (estimates,) = forest.lines[-1].cells
        lines = [replace(line, cells={estimates: line.cells.get(estimates, "")}) for line in forest.lines]
        forest = replace(forest, lines=lines, columns=[estimates], risks={})
        names = MARGIN + PHONE_NAMES
        plot = names + GAP, names + GAP + PHONE_PLOT
        edge = plot[1] + GAP + _column_widths(forest)[estimates]
        columns: dict[ForestColumn, Span] = {estimates: (plot[1] + GAP, edge)}
        return cls(forest, (MARGIN, names), columns, plot, (edge, edge), math.ceil(edge + MARGIN))

    @property
    def wide(self) -> bool:
        """Whether the plot is too wide to be legible on a portrait page."""
        return self.width > PAGE + 1

    def set(self, line: Line) -> WrappedLine:
        """Wrap a line's label and cells to the room that they have."""
        filled = [left for column, (left, _) in self.columns.items() if line.cells.get(column)]
        room = min([*filled, self.plot[0]]) - GAP - MARGIN - _indent(line)
        room = min(room, self.names[1] - MARGIN - _indent(line)) if line.result else room
        cells = {
            column: wrapped(text, MOST_TEXT, SIZE) if column.is_text else [text]
            for column, text in line.cells.items()
            if text
        }
        label = wrapped(line.label, room + 0.01, SIZE, bold=line.kind in BOLD)
        return WrappedLine(line, _indent(line), label, cells)

    def pages(self, rows: float) -> list[list[WrappedLine]]:
        """Split the lines into pages of about `rows` rows. A subgroup that fits on a page is never split.

        A page that starts inside a subgroup or a study repeats its heading.
        """
        pages: list[list[WrappedLine]] = [[]]
        headings: dict[str, Line] = {}
        for block in _blocks(list(map(self.set, self.forest.lines)), rows * ROW):
            if pages[-1] and _height(pages[-1] + block) > rows * ROW:
                under = {"row": ["group"], "study": ["group"], "part": ["group", "study"]}
                repeated = (headings[kind] for kind in under.get(block[0].line.kind, []) if kind in headings)
                pages.append([self.set(replace(h, label=f"{h.label} (continued)")) for h in repeated])
            pages[-1] += block
            headings |= {line.line.kind: line.line for line in block}
        return pages


def title_lines(column: ForestColumn) -> list[str]:
    """Return a column's heading, wrapped into lines."""
    return [part for line in column.title for part in wrapped(line, MOST_TEXT, SIZE, bold=True)]


def ratio_ticks(low: float, high: float, room: float) -> dict[float, str]:
    """Return the positions and labels of round ratios between two logarithms, for an axis of `room` pixels.

    Working outwards from 1, a ratio is left out if its label would touch another's.
    """
    ratios = next(ratios for least, ratios in RATIO_TICKS.items() if high - low >= least)
    found: dict[float, str] = {}
    for place in sorted(map(math.log, ratios), key=abs):
        label = f"{math.exp(place):,.6g}"
        gaps = (
            room * abs(place - other) / (high - low) - (width(label, SIZE) + width(text, SIZE)) / 2
            for other, text in found.items()
        )
        if low <= place <= high and min(gaps, default=room) > 6:
            found[place] = label
    return dict(sorted(found.items()))


def ticks(low: float, high: float, room: float) -> dict[float, str]:
    """Return the positions and labels of as many round values as fit in `room` pixels."""
    power = math.floor(math.log10((high - low) / 8))
    for step in (multiple * 10.0**power for multiple in (1, 2, 5, 10, 20, 50)):
        places = max(-math.floor(math.log10(step) + 1e-9), 0)
        values = (n * step for n in range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1))
        found = {value: f"{value:,.{places}f}".replace("-", "−") for value in values}
        if room * step / (high - low) > 16 + max((width(label, SIZE) for label in found.values()), default=0):
            break
    return found


def _column_widths(forest: Forest) -> dict[ForestColumn, float]:
    """Return the width that each column needs for its cells and headings."""
    widths = {}
    for column in forest.columns:
        texts = {(line.cells.get(column, ""), line.kind in BOLD) for line in forest.lines}
        if column.is_text:
            texts = {(part, bold) for text, bold in texts for part in wrapped(text, MOST_TEXT, SIZE)}
        texts |= {(line, True) for line in title_lines(column)}
        widths[column] = max(width(text, SIZE, bold=bold) for text, bold in texts)
    for over, neighbours in groupby(forest.columns, key=lambda column: column.over):
        first, *rest = neighbours
        widths[first] = max(widths[first], width(over, SIZE, bold=True) - sum(widths[c] + GAP for c in rest))
    return widths


def _indent(line: Line) -> float:
    return 22 if line.design else INDENT * (line.kind in ("part", "difference"))


def _height(lines: Sequence[WrappedLine]) -> float:
    return sum(line.height for line in lines)


def _blocks(lines: Sequence[WrappedLine], page_height: float) -> Iterator[list[WrappedLine]]:
    """Yield the runs of lines that must stay on one page: whole subgroups where they fit, and otherwise studies.

    The pooled effect and the prediction stay with the last run.
    """
    starts = [at for at, line in enumerate(lines) if at == 0 or line.line.kind == "group"]
    for start, end in pairwise([*starts, len(lines)]):
        subgroup = list(lines[start:end])
        own = [line for line in subgroup if line.line.kind not in ("pooled", "prediction")]
        if _height(own) <= page_height:
            yield subgroup
        else:
            yield from _study_blocks(subgroup, page_height / 3)


def _study_blocks(lines: Sequence[WrappedLine], most: float) -> Iterator[list[WrappedLine]]:
    """Yield each study's lines, with any heading before and totals after. A study taller than `most` is split."""
    block: list[WrappedLine] = []
    for line in lines:
        if block and block[-1].line.kind not in ("group", "study"):
            too_long = line.line.kind == "part" and _height(block) > most
            if too_long or line.line.kind in ("group", "study", "row"):
                yield block
                block = []
        block.append(line)
    yield block
