"""Drawing the forest plot, for the screen and for every export."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from string import ascii_uppercase
from typing import Literal

import altair as alt

from metadid_core.charts import style
from metadid_core.engines import memo
from metadid_core.model import Estimate
from metadid_core.results import Fit, per_study, risk_of_bias
from metadid_core.review import ForestChoices
from metadid_core.studies import DESIGN_LABELS
from pages.results.forest import layout as geometry
from pages.results.forest.content import ForestColumn, forest
from pages.results.forest.layout import GAP, LEADING, MARGIN, ROW, SIZE, Layout, WrappedLine
from pages.shared.typeface import FONT, width, wrapped

Point = tuple[float, float]
Align = Literal["left", "center", "right"]
SCREEN_ROWS = 180  # on one page of the screen
FRAME = 295  # pixels that a page allows for the headings, axis, key and notes
LONG = 25  # lines, past which the axis is repeated at the top
FACE, CORRECTED = "At face value", "Model's estimate, sized by weight"
#: Each has a sign as well as a colour: the sign, the light, and the sign's colour.
LIGHTS: dict[risk_of_bias.Risk, tuple[str, str, str]] = {
    "low": ("+", "#007A59", "#FFFFFF"),
    "unclear": ("?", "#F0E442", "#000000"),
    "high": ("−", "#C2410C", "#FFFFFF"),
}
_Entry = tuple[Callable[[float, float], None], str]  # how to draw it at a point, and its label


@dataclass
class Canvas:
    """Collects text, lines and marks at pixel positions. Lines are drawn first, then marks, then text."""

    rules: list[style.Row] = field(default_factory=list)
    marks: list[style.Row] = field(default_factory=list)
    texts: list[style.Row] = field(default_factory=list)

    def text(
        self,
        x: float,
        y: float,
        text: str,
        align: Align = "left",
        *,
        bold: bool = False,
        colour: str = style.INK,
    ) -> None:
        """Add one line of text, vertically centred on `y`."""
        weight = "bold" if bold else "normal"
        self.texts.append(_at(x, y) | {"text": text, "align": align, "weight": weight, "colour": colour})

    def rule(
        self, start: Point, end: Point, colour: str = style.INK, width: float = 1, dash: float = 0
    ) -> None:
        """Add a straight line. `dash` is the length of its dashes, or 0 for a solid line."""
        ends = _at(*start) | {"x2": round(end[0], 2), "y2": round(end[1], 2)}
        self.rules.append(ends | {"colour": colour, "width": width, "dash": dash})

    def mark(self, x: float, y: float, shape: str, area: float, colour: str, fill: float = 1) -> None:
        """Add a symbol. `shape` is a Vega shape or a path two units wide, and `fill` is its opacity (0 for an
        outline).
        """
        look = {"shape": shape, "area": round(area, 1), "colour": colour, "fill": fill}
        self.marks.append(_at(x, y) | look | {"outline": float(fill == 0)})

    def chart(self, width: int, height: float) -> alt.LayerChart:
        """Return everything that was added as one Altair chart of a fixed size."""

        def marked(rows: Sequence[style.Row], kind: str, own: dict[str, str], **fixed: object) -> alt.Chart:
            """Return a layer whose marks take the properties in `own` from the named fields of their rows."""
            mark = {"type": kind, **fixed, **{name: {"expr": f"datum.{key}"} for name, key in own.items()}}
            x, y = alt.X("x:Q", scale=None), alt.Y("y:Q", scale=None)
            return style.layer(rows).properties(mark=mark).encode(x=x, y=y)

        own = {"stroke": "colour", "strokeWidth": "width"}
        dashes = {"expr": "datum.dash ? [datum.dash, datum.dash] : null"}
        rules = marked(self.rules, "rule", own, aria=False, strokeDash=dashes)
        own = {"fill": "colour", "stroke": "colour", "fillOpacity": "fill", "strokeWidth": "outline"}
        marks = marked(self.marks, "point", own | {"shape": "shape", "size": "area"}, aria=False, opacity=1)
        own = {
            "text": "text",
            "description": "text",
            "align": "align",
            "fontWeight": "weight",
            "fill": "colour",
        }
        texts = marked(self.texts, "text", own, font=FONT, fontSize=SIZE, baseline="middle")
        layers = [rules.encode(x2=alt.X2("x2:Q"), y2=alt.Y2("y2:Q")), marks, texts]
        config = {"view": {"stroke": None}}
        return alt.LayerChart(layer=layers, width=width, height=round(height), autosize="pad", config=config)


def _at(x: float, y: float) -> style.Row:
    """Return a chart row with these coordinates rounded to two decimal places."""
    return {"x": round(x, 2), "y": round(y, 2)}


@dataclass(frozen=True, eq=False)
class ForestPage:
    """One page of a forest plot. Every page has the headings, axis and key; the last has the totals and notes."""

    layout: Layout
    lines: Sequence[WrappedLine]

    @property
    def caption(self) -> str:
        """The text that explains the plot's marks."""
        forest = self.layout.forest
        glyphs = (
            " The small grid shows what each design measures: the top row is the control group, the bottom row "
            "the treatment group, and the columns are before and after."
        )
        rows = " A study's rows are named by their arm, measure and follow-up."
        return (
            "Open marks show each study's result at face value. Filled marks show the model's estimate for it, which "
            "is corrected if need be and then pulled towards similar studies. Weight is how much the study counts. "
            f"Lines and diamonds span {forest.units.level_name}s, and an arrow shows one that runs off the axis."
            f"{glyphs * any(line.design for line in forest.lines)}"
            f"{rows * any(line.kind == 'part' for line in forest.lines)}"
        )

    def chart(self) -> alt.LayerChart:
        """Draw this page as an Altair chart."""
        return _Painter(self).paint()


@memo(16)
def forest_pages(fit: Fit, choices: ForestChoices, rows: int, phone: bool = False) -> list[ForestPage]:
    """Lay out the forest plot and split it into pages of about `rows` rows each."""
    layout = (Layout.for_phone if phone else Layout.of)(forest(fit, choices))
    pages = layout.pages(rows)
    if len(pages) == 2:  # with few notes, the whole plot may fit after all
        whole = ForestPage(layout, list(map(layout.set, layout.forest.lines)))
        if whole.chart().height <= rows * ROW + FRAME:
            return [whole]
    return [ForestPage(layout, lines) for lines in pages]


class _Painter:
    """Draws one page from top to bottom. `y` is the top of whatever is drawn next."""

    def __init__(self, page: ForestPage) -> None:
        self.lines, self.layout, self.forest = page.lines, page.layout, page.layout.forest
        self.canvas, self.y = Canvas(), float(MARGIN)
        self.left, self.right = self.layout.plot
        log_axis, domain = self.forest.units.display.log_axis, self.forest.domain
        room = self.right - self.left
        self.ticks = (geometry.ratio_ticks if log_axis else geometry.ticks)(*domain, room)

    def paint(self) -> alt.LayerChart:
        """Draw the whole page and return the chart."""
        self.headings()
        top = self.y
        self.y += 3
        for line in self.lines:
            self.line(line)
        self.y += 3
        for value, colour, dash in ((0, style.GREY, 0), (self.forest.pooled.value, style.POOLED_COLOUR, 3)):
            if self.left <= (x := self.place(value)) <= self.right:
                self.canvas.rule((x, top), (x, self.y), colour, dash=dash)
        self.axis()
        self.key(self.key_to_marks())
        self.key(self.key_to_lights())
        self.notes()
        return self.canvas.chart(self.layout.width, self.y + MARGIN)

    def place(self, value: float) -> float:
        """Return the x position, in pixels, of an effect on the model's scale."""
        return self.tick_place(self.forest.units.display.position(value))

    def tick_place(self, shown: float) -> float:
        """Return the x position, in pixels, of a value on the axis's scale."""
        low, high = self.forest.domain
        return self.left + (shown - low) / (high - low) * (self.right - self.left)

    def clipped(self, x: float) -> float:
        """Move an x position inside the plotting area."""
        return min(max(x, self.left), self.right)

    def write(
        self, x: float, y: float, lines: Sequence[str], align: Align = "left", *, bold: bool = False
    ) -> None:
        """Write several lines of text, the first centred on `y`."""
        for at, text in enumerate(lines):
            self.canvas.text(x, y + LEADING * at, text, align, bold=bold)

    def anchor(self, column: ForestColumn) -> tuple[float, Align]:
        """Return where a column's text is aligned: words at its left edge, and numbers at its right."""
        left, right = self.layout.columns[column]
        return (left, "left") if column.is_text else (right, "right")

    def headings(self) -> None:
        """Draw the columns' headings and the rule below them."""
        layout, titles = self.layout, {column: geometry.title_lines(column) for column in self.layout.columns}
        depth = max(len(lines) + bool(column.over) for column, lines in titles.items())
        last = self.y + LEADING * (depth - 0.5)

        def title(x: float, lines: Sequence[str], align: Align) -> None:
            """Write a bold column heading whose last line aligns with those of the other headings."""
            self.write(x, last - LEADING * (len(lines) - 1), lines, align, bold=True)

        title(MARGIN, ["Study"], "left")
        for column, lines in titles.items():
            x, align = self.anchor(column)
            title(x, lines, align)
        for over, neighbours in groupby(layout.columns, key=lambda column: column.over):
            spans = [layout.columns[column] for column in neighbours]
            if over:
                self.canvas.text((spans[0][0] + spans[-1][1]) / 2, last - LEADING, over, "center", bold=True)
        if count := len(self.forest.risks):
            y = last - LEADING * (count > 1)
            self.canvas.text(sum(layout.lights) / 2, y, geometry.RISK_TITLE, "center", bold=True)
            for at in range(count if count > 1 else 0):
                self.canvas.text(self.light_place(at), last, _letter(at), "center", bold=True)
        self.y = last + LEADING / 2 + 5
        self.canvas.rule((MARGIN, self.y), (layout.width - MARGIN, self.y))
        if len(self.lines) > LONG:
            self.tick_marks(-1)

    def line(self, set_line: WrappedLine) -> None:
        """Draw one line of the plot: its label, its cells and its estimate."""
        line, bold = set_line.line, set_line.line.kind in geometry.BOLD
        y = self.y + set_line.space_above + ROW / 2
        self.y += set_line.height
        self.write(MARGIN + set_line.indent, y, set_line.label, bold=bold)
        for column, texts in set_line.cells.items():
            x, align = self.anchor(column)
            self.write(x, y, texts, align, bold=bold)
        if line.design:
            colour = style.DESIGN_COLOURS[line.design]
            for design, fill in ((None, 0.2), (line.design, 1)):
                self.canvas.mark(MARGIN + 8, y - 1, style.glyph_path(design), 200, colour, fill)
        if line.result:
            self.study(line.result, y)
        elif line.estimate and line.kind == "prediction":
            self.interval(line.estimate, y, style.POOLED_COLOUR, 4)
        elif line.estimate:
            self.diamond(line.estimate, y, style.POOLED_COLOUR if line.kind == "pooled" else style.GREY)

    def study(self, result: per_study.StudyResult, y: float) -> None:
        """Draw one row's face-value and corrected estimates, and its risk-of-bias symbols."""
        colour, shape = style.DESIGN_COLOURS[result.study.design], style.DESIGN_SHAPES[result.study.design]
        area = max(80 * result.weight / self.forest.heaviest, 26)
        for estimate, at, thickness, size, fill in (
            (result.face_value, y - 4.5, 1, 30, 0),
            (result.corrected, y + 3, 1.8, area, 1),
        ):
            self.interval(estimate, at, colour, thickness)
            if self.left <= (x := self.place(estimate.value)) <= self.right:
                self.canvas.mark(x, at, shape, size, colour, fill)
        for at, risks in enumerate(self.forest.risks.values()):
            self.light(risks[result.study.id], self.light_place(at), y)

    def interval(self, estimate: Estimate, y: float, colour: str, thickness: float) -> None:
        """Draw an interval as a horizontal line."""
        start, end = (self.clipped(self.place(value)) for value in (estimate.lower, estimate.upper))
        self.canvas.rule((start, y), (end, y), colour, thickness)
        self.arrows(estimate, y, colour)

    def diamond(self, estimate: Estimate, y: float, colour: str) -> None:
        """Draw a total as a diamond, cut off square where it passes the end of the axis."""
        start, middle, end = (self.place(value) for value in (estimate.lower, estimate.value, estimate.upper))
        if end > self.left and start < self.right:
            xs = [self.clipped(x) for x in (start, middle, end)]
            upper = [(x, y - 7 * min((x - start) / (middle - start), (end - x) / (end - middle))) for x in xs]
            corners, (x0, y0) = [*upper, *((x, 2 * y - top) for x, top in reversed(upper))], upper[0]
            path = "L".join(f"{across - x0:.2f},{down - y0:.2f}" for across, down in corners)
            self.canvas.mark(x0, y0, f"M{path}Z", 4, colour)  # at this area a path's unit is a pixel
        self.arrows(estimate, y, colour)

    def arrows(self, estimate: Estimate, y: float, colour: str) -> None:
        """Draw an arrowhead at each end of the axis that an interval passes."""
        if self.place(estimate.lower) < self.left:
            self.canvas.mark(self.left - 2, y, "triangle-left", 45, colour)
        if self.place(estimate.upper) > self.right:
            self.canvas.mark(self.right + 2, y, "triangle-right", 45, colour)

    def light_place(self, at: int) -> float:
        """Return the x position of the risk-of-bias column with this index."""
        return sum(self.layout.lights) / 2 + geometry.LIGHT * (at - (len(self.forest.risks) - 1) / 2)

    def light(self, risk: risk_of_bias.Risk | None, x: float, y: float) -> None:
        """Draw one risk-of-bias symbol, or an empty ring if the risk was not judged."""
        if not risk:
            self.canvas.mark(x, y - 0.5, "circle", 150, style.GREY, 0)
            return
        sign, colour, ink = LIGHTS[risk]
        self.canvas.mark(x, y - 0.5, "circle", 225, colour)
        self.canvas.text(x, y, sign, "center", bold=True, colour=ink)

    def tick_marks(self, way: int) -> None:
        """Draw the axis's ticks and labels below (`way` = 1) or above (`way` = −1) the current line."""
        for value, label in self.ticks.items():
            x = self.tick_place(value)
            self.canvas.rule((x, self.y), (x, self.y + 4 * way))
            if way > 0 or min(x - self.left, self.right - x) > width(label, SIZE) / 2:
                self.canvas.text(x, self.y + 12 * way, label, "center")

    def axis(self) -> None:
        """Draw the axis, the labels on each side of no effect, and the axis's title."""
        self.canvas.rule((self.left, self.y), (self.right, self.y))
        self.tick_marks(1)
        self.y += 29
        zero, (left, right), lines = self.place(0), self.forest.sides, 0
        start = self.clipped(zero)
        sides: list[tuple[bool, str, float, float, Align]] = [
            (zero > self.left, f"← {left}", start - 7, start - 7 - MARGIN, "right"),
            (zero < self.right, f"{right} →", start + 7, self.layout.width - MARGIN - start - 7, "left"),
        ]
        for in_view, text, x, room, align in sides:
            if in_view:
                self.write(x, self.y, label := wrapped(text, room, SIZE), align)
                lines = max(lines, len(label))
        self.y += LEADING * lines + 3
        title = wrapped(self.forest.units.axis(), self.right - self.left + 200, SIZE, bold=True)
        self.write((self.left + self.right) / 2, self.y, title, "center", bold=True)
        self.y += LEADING * len(title) + 2

    def key_to_marks(self) -> Iterator[_Entry]:
        """Yield the legend's entries for the estimates and designs."""

        def mark(shape: str, colour: str, fill: float) -> Callable[[float, float], None]:
            """Return a function that draws this marker at given coordinates."""
            return lambda x, y: self.canvas.mark(x, y, shape, 55, colour, fill)

        yield mark("square", style.GREY, 0), FACE
        yield mark("square", style.GREY, 1), CORRECTED
        yield (
            (lambda x, y: self.canvas.rule((x, y - 7), (x, y + 8), style.POOLED_COLOUR, dash=3)),
            "Pooled effect",
        )
        for design in self.forest.designs:
            yield mark(style.DESIGN_SHAPES[design], style.DESIGN_COLOURS[design], 1), DESIGN_LABELS[design]

    def key_to_lights(self) -> Iterator[_Entry]:
        """Yield the legend's entries for risk of bias."""
        for risk, label in risk_of_bias.RISK_LABELS.items() if self.forest.risks else ():
            yield partial(self.light, risk), label.capitalize()
        if any(None in risks.values() for risks in self.forest.risks.values()):
            yield partial(self.light, None), "Not judged"

    def key(self, entries: Iterator[_Entry]) -> None:
        """Draw a legend, wrapping its entries to the page's width."""
        x = float(self.layout.width)
        for draw, label in entries:
            if x + (room := 20 + width(label, SIZE)) > self.layout.width - MARGIN:
                x, self.y = MARGIN, self.y + LEADING + 4
            draw(x + 8, self.y - LEADING / 2)
            self.canvas.text(x + 20, self.y - LEADING / 2, label)
            x += room + GAP

    def notes(self) -> None:
        """Write the footnotes. Those on the model go on the last page only."""
        notes = self.forest.notes if self.lines[-1].line.kind == "prediction" else []
        if len(names := self.forest.risks) > 1:
            notes = ["; ".join(f"{_letter(at)}: {name}" for at, name in enumerate(names)) + ".", *notes]
        self.y += 4
        for note in notes:
            lines = wrapped(note, self.layout.width - 2 * MARGIN, SIZE)
            self.write(MARGIN, self.y + LEADING / 2, lines)
            self.y += LEADING * len(lines) + 2


def _letter(at: int) -> str:
    """Return the letter for a zero-based index, or its one-based number beyond Z."""
    return ascii_uppercase[at] if at < len(ascii_uppercase) else str(at + 1)
