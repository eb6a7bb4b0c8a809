"""Text, lines and marks at given pixels, gathered into one chart of a fixed size."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import altair as alt

from metadid_core.charts.style import INK, Row, layer
from pages.shared.typeface import FONT

Point = tuple[float, float]
Align = Literal["left", "center", "right"]


@dataclass
class Canvas:
    """Collects text, lines and marks at pixel positions. Lines are drawn first, then marks, then text."""

    size: float  # of the type
    rules: list[Row] = field(default_factory=list)
    marks: list[Row] = field(default_factory=list)
    texts: list[Row] = field(default_factory=list)

    def text(
        self, x: float, y: float, text: str, align: Align = "left", *, bold: bool = False, colour: str = INK
    ) -> None:
        """Add one line of text, vertically centred on `y`."""
        weight = "bold" if bold else "normal"
        self.texts.append(_at(x, y) | {"text": text, "align": align, "weight": weight, "colour": colour})

    def rule(self, start: Point, end: Point, colour: str = INK, width: float = 1, dash: float = 0) -> None:
        """Add a straight line. `dash` is the length of its dashes, or 0 for a solid line."""
        ends = _at(*start) | {"x2": round(end[0], 2), "y2": round(end[1], 2)}
        self.rules.append(ends | {"colour": colour, "width": width, "dash": dash})

    def mark(self, x: float, y: float, shape: str, area: float, colour: str, fill: float = 1) -> None:
        """Add a symbol. `shape` is a Vega shape or a path two units wide, and `fill` is its opacity (0 for an
        outline).
        """
        style = {"shape": shape, "area": round(area, 1), "colour": colour, "fill": fill}
        self.marks.append(_at(x, y) | style | {"outline": float(fill == 0)})

    def polygon(self, corners: Sequence[Point], colour: str) -> None:
        """Add a filled polygon."""
        (x, y), *_ = corners
        path = "L".join(f"{across - x:.2f},{down - y:.2f}" for across, down in corners)
        self.mark(x, y, f"M{path}Z", 4, colour)  # at this area a path's unit is a pixel

    def chart(self, width: int, height: float) -> alt.LayerChart:
        """Return everything that was added as one Altair chart of a fixed size."""

        def own(**fields: str) -> Row:
            return {name: {"expr": f"datum.{field}"} for name, field in fields.items()}

        def marked(rows: Sequence[Row], kind: str, **style: object) -> alt.Chart:
            x, y = alt.X("x:Q", scale=None), alt.Y("y:Q", scale=None)
            return layer(rows).properties(mark={"type": kind, **style}).encode(x=x, y=y)

        dashes = {"expr": "datum.dash ? [datum.dash, datum.dash] : null"}
        rules = marked(
            self.rules, "rule", aria=False, strokeDash=dashes, **own(stroke="colour", strokeWidth="width")
        )
        paint = own(fill="colour", stroke="colour", fillOpacity="fill", strokeWidth="outline")
        marks = marked(self.marks, "point", aria=False, opacity=1, **own(shape="shape", size="area"), **paint)
        words = own(text="text", align="align", fontWeight="weight", fill="colour")
        texts = marked(
            self.texts,
            "text",
            description={"expr": "datum.text"},
            font=FONT,
            fontSize=self.size,
            baseline="middle",
            **words,
        )
        layers = [rules.encode(x2=alt.X2("x2:Q"), y2=alt.Y2("y2:Q")), marks, texts]
        config = {"view": {"stroke": None}}
        return alt.LayerChart(layer=layers, width=width, height=round(height), autosize="pad", config=config)


def _at(x: float, y: float) -> Row:
    return {"x": round(x, 2), "y": round(y, 2)}
