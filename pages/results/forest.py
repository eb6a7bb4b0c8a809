"""The forest plot: each study at face value beside its corrected estimate, grouped by design."""

import unicodedata
from collections.abc import Sequence
from itertools import groupby
from typing import Any

import altair as alt
import numpy as np

from metadid_core.charts.style import (
    CHARACTER,
    DESIGN_COLOURS,
    DESIGN_SHAPES,
    GREY,
    INK,
    POOLED_COLOUR,
    TEXT_GAP,
    Row,
    effect_axis,
    finish,
    glyph_path,
    layer,
    no_effect_line,
    padded,
    span,
    tooltips,
)
from metadid_core.results.fit import Fit
from metadid_core.studies.study import DESIGN_LABELS
from pages.shared.study_results import StudyResult

ROW_HEIGHT = 24
LINE = 0.68  # of a row, for each further line of a name
NAME_WIDTH = 36  # in Latin letters
REACH = 0.75  # how far face values may stretch the axis, as a share of what most studies need
LONG = 25  # rows, past which the axis is repeated at the top
FACE, CORRECTED = "At face value", "Corrected and shrunk by the model"


def forest_chart(
    fit: Fit, results: Sequence[StudyResult], domain: tuple[float, float] | None = None
) -> alt.LayerChart:
    """`results` may be one page of a long list. The whole list's `forest_domain` gives its pages one axis."""
    units = fit.units.for_column(result.corrected for result in results)
    domain = domain or forest_domain(fit, results)
    headings, studies, spans, place = [], list[Row](), [], 0.0
    for design, group in groupby(results, key=lambda result: result.study.design):
        style = {"colour": DESIGN_COLOURS[design], "shape": DESIGN_SHAPES[design]}
        name = f"{DESIGN_LABELS[design]} ({fit.design_counts[design]:,})"
        headings.append({"y": place, "name": name, "glyph": glyph_path(design), **style})
        for result in group:
            lines = name_lines(result.study.id)
            overhang = LINE * (len(lines) - 1) / 2
            place += 1 + overhang
            face, corrected = span(result.face_value, units), span(result.corrected, units)
            about = {"name": result.study.id, "face": face["text"], "text": corrected["text"]}
            about["weight"] = weight_text(result.weight)
            studies.append({"y": place, "text": about["text"], "weight": about["weight"]})
            studies += ({"y": place - overhang + LINE * i, "name": line} for i, line in enumerate(lines))
            spans.append({**face, **about, **style, "y": place - 0.2, "kind": FACE})
            spans.append({**corrected, **about, **style, "y": place + 0.2, "kind": CORRECTED})
            place += overhang
        place += 1.4
    totals = [
        {"y": place, "name": f"Pooled effect, {fit.study_count}", **span(fit.estimate(), fit.units)},
        {
            "y": place + 1,
            "name": "Effect in a new study",
            **span(fit.estimate("treatment_effect_new"), fit.units),
        },
    ]
    y = alt.Y("y:Q", scale=alt.Scale(domain=[place + 1.7, -0.7], nice=False, zero=False), axis=None)
    x = effect_axis("lower", f"{units.axis()}, with {units.level_name}s", domain)
    pooled = layer(totals).encode(y=y, tooltip=tooltips(name="Estimate", text=units.level_name))
    layers = [
        *_study_marks(spans, x, y, domain),
        pooled.mark_rule(color=POOLED_COLOUR, strokeWidth=4, clip=True).encode(x=x, x2=alt.X2("upper:Q")),
        pooled.mark_point(color=POOLED_COLOUR, filled=True, opacity=1, shape="diamond", size=240).encode(
            x=alt.X("value:Q")
        ),
        layer(totals[:1]).mark_rule(color=POOLED_COLOUR, strokeDash=[4, 4]).encode(x=alt.X("value:Q")),
        *no_effect_line(domain),
        *_glyphs(headings, y),
        *_text(headings, studies, totals, y, f"Corrected ({units.level_name})"),
    ]
    plot = alt.LayerChart(layer=layers, resolve=alt.Resolve(scale={"fill": "independent"}))
    # Layers that share a scale share its axis, so the upper axis has a scale of its own.
    top = effect_axis("value", "", domain).axis(orient="top", tickCount=7, grid=False, title=None)
    upper = [layer([{"value": 0}]).mark_point(size=0).encode(x=top)] if place > LONG else []
    chart = finish([plot, *upper], ROW_HEIGHT * (place + 2.4))
    chart.resolve = alt.Resolve(scale={"x": "independent"})
    return chart


def forest_domain(fit: Fit, results: Sequence[StudyResult]) -> tuple[float, float]:
    """Every corrected interval, and face values near enough that one vague study cannot squeeze the rest."""
    needed = [fit.estimate(), fit.estimate("treatment_effect_new"), *(result.corrected for result in results)]
    ends = [0.0, *(end for estimate in needed for end in (estimate.lower, estimate.upper))]
    # A whole design can lie far off at face value, which is the very thing to show.
    ends += np.quantile(
        [result.face_value.value for result in results], [0.1, 0.9], method="nearest"
    ).tolist()
    low, high = padded(ends, REACH)
    faces = (result.face_value for result in results)
    ends += [x for face in faces for x in (face.lower, face.value, face.upper) if low <= x <= high]
    return padded((end * fit.units.factor for end in ends), 0.04)


def forest_pages(results: Sequence[StudyResult], rows: float) -> list[list[StudyResult]]:
    """Pages of about equal height, none much above `rows` studies with one-line names."""
    heights = np.array([1 + LINE * (len(name_lines(result.study.id)) - 1) for result in results])
    middles, total = heights.cumsum() - heights / 2, heights.sum()
    numbers = (middles / total * np.ceil(total / rows)).astype(int)
    pages = groupby(zip(numbers, results, strict=True), key=lambda pair: pair[0])
    return [[result for _, result in page] for _, page in pages]


def weight_text(weight: float) -> str:
    return f"{round(weight, 3) + 0.0:.1%}".replace("-", "−")


def name_lines(name: str) -> list[str]:
    """A name broken at spaces, or where it has none, into lines of at most `NAME_WIDTH`."""
    lines = [""]
    for word in name.split():
        if lines[-1] and _width(word) <= NAME_WIDTH < _width(f"{lines[-1]} {word}"):
            lines.append("")
        for character in f" {word}":
            if _width(lines[-1] + character) > NAME_WIDTH + 1:
                lines.append("")
            lines[-1] += character
    return [line.strip() for line in lines]


def _width(text: str) -> int:
    """In Latin letters: an ideograph takes two, and an accent or vowel sign none."""
    visible = (character for character in text if not unicodedata.category(character).startswith("M"))
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in visible)


def _study_marks(spans: Sequence[Row], x: alt.X, y: alt.Y, domain: tuple[float, float]) -> list[alt.Chart]:
    colour, kinds = alt.Color("colour:N", scale=None), [FACE, CORRECTED]
    about = tooltips(name="Study", face=FACE, text="Corrected", weight="Weight")
    low, high = domain
    lines = [row | {end: min(max(row[end], low), high) for end in ("lower", "upper")} for row in spans]
    points = [row for row in spans if low <= row["value"] <= high]
    arrows = [row | {"value": low, "shape": "triangle-left"} for row in spans if row["lower"] < low]
    arrows += [row | {"value": high, "shape": "triangle-right"} for row in spans if row["upper"] > high]
    shape = alt.Shape("shape:N", scale=None)
    # The marks take their colours from the designs, so an empty layer carries the key.
    key = alt.Fill(
        "kind:N",
        scale=alt.Scale(domain=kinds, range=["transparent", GREY]),
        legend=alt.Legend(title=None, symbolStrokeColor=GREY, symbolStrokeWidth=1.5),
    )
    return [
        layer(lines)
        .mark_rule()
        .encode(
            x=x,
            y=y,
            tooltip=about,
            x2=alt.X2("upper:Q"),
            color=colour,
            strokeWidth=alt.StrokeWidth("kind:N", scale=alt.Scale(domain=kinds, range=[1, 2.5]), legend=None),
        ),
        layer(arrows)
        .mark_point(size=40, opacity=1, filled=True)
        .encode(x=alt.X("value:Q"), y=y, shape=shape, color=colour),
        layer(points)
        .mark_point(size=50, opacity=1, strokeWidth=1.2)
        .encode(
            x=alt.X("value:Q"),
            y=y,
            tooltip=about,
            shape=shape,
            stroke=alt.Stroke("colour:N", scale=None),
            fill=alt.Fill("colour:N", scale=None),
            fillOpacity=alt.FillOpacity("kind:N", scale=alt.Scale(domain=kinds, range=[0, 1]), legend=None),
        ),
        layer([{"kind": FACE}]).mark_point(size=0, strokeWidth=0).encode(fill=key),
    ]


def _glyphs(headings: Sequence[Row], y: alt.Y) -> list[alt.Chart]:
    cells = layer(headings).encode(y=y, color=alt.Color("colour:N", scale=None))
    return [
        cells.mark_point(x=-18, size=260, filled=True, opacity=0.2, shape=glyph_path(None)),
        cells.mark_point(x=-18, size=260, filled=True, opacity=1).encode(
            shape=alt.Shape("glyph:N", scale=None)
        ),
    ]


def _text(
    headings: Sequence[Row],
    studies: Sequence[Row],
    totals: Sequence[Row],
    y: alt.Y,
    title: str,
) -> list[alt.Chart]:
    """Names at the left; estimates and weights at the right, under their own headings."""
    bold = [*totals, {"y": 0, "name": "", "text": title, "weight": "Weight"}]
    weight_at = (
        TEXT_GAP + CHARACTER * max(len(row["text"]) for row in (*studies, *bold) if "text" in row) + 64
    )

    def column(rows: Sequence[Row], field: str, **style: Any) -> alt.Chart:
        cells = layer([{"y": row["y"], "cell": row[field]} for row in rows if field in row])
        chart: alt.Chart = cells.mark_text(color=INK, **style).encode(y=y, text=alt.Text("cell:N"))
        return chart

    layers = [column(headings, "name", x=-34, align="right", fontWeight="bold")]
    for rows, weight in ((studies, "normal"), (bold, "bold")):
        layers += [
            column(rows, "name", x=-10, align="right", fontWeight=weight),
            column(rows, "text", x="width", dx=TEXT_GAP, align="left", fontWeight=weight),
            column(rows, "weight", x="width", dx=weight_at, align="right", fontWeight=weight),
        ]
    return layers
