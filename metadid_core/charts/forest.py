"""The forest plot: each study at face value beside its corrected estimate, grouped by design."""

from collections.abc import Sequence
from itertools import groupby

import altair as alt

from metadid_core.charts.style import (
    DESIGN_COLOURS,
    DESIGN_SHAPES,
    GREY,
    INK,
    POOLED_COLOUR,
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
from metadid_core.results.studies import StudyResult
from metadid_core.studies.study import DESIGN_LABELS

ROW_HEIGHT = 24
FACE, CORRECTED = "At face value", "Corrected and shrunk by the model"
# Pixels to the right of the plot at which the numbers start, and the room that each character needs.
TEXT_GAP, CHARACTER = 14, 6.8


def forest_chart(fit: Fit, results: Sequence[StudyResult], name_width: float = 0) -> alt.LayerChart:
    """`results` may be one page of a long list. Names wider than `name_width` pixels are cut; 0 cuts none."""
    units = fit.units
    headings, studies, spans, place = [], [], [], 0.0
    for design, group in groupby(results, key=lambda result: result.study.design):
        style = {"colour": DESIGN_COLOURS[design], "shape": DESIGN_SHAPES[design]}
        name = f"{DESIGN_LABELS[design]} ({fit.design_counts[design]:,})"
        headings.append({"y": place, "name": name, "glyph": glyph_path(design), **style})
        for result in group:
            place += 1
            face, corrected = span(result.face_value, units), span(result.corrected, units)
            about = {"name": result.study.id, "face": face["text"], "text": corrected["text"]}
            about["weight"] = f"{round(result.weight, 3) + 0.0:.1%}".replace("-", "−")
            studies.append({"y": place, **about})
            spans.append({**face, **about, **style, "y": place - 0.2, "kind": FACE})
            spans.append({**corrected, **about, **style, "y": place + 0.2, "kind": CORRECTED})
        place += 1.4
    totals = [
        {"y": place, "name": f"Pooled effect, {fit.study_count}", **span(fit.estimate(), units)},
        {
            "y": place + 1,
            "name": "Effect in a new study",
            **span(fit.estimate("treatment_effect_new"), units),
        },
    ]
    domain = padded([0, *(row[end] for row in (*spans, totals[0]) for end in ("lower", "upper"))], 0.03)
    y = alt.Y("y:Q", scale=alt.Scale(domain=[place + 1.7, -0.7], nice=False, zero=False), axis=None)
    x = effect_axis("lower", f"{units.axis()}, with {units.level_name}s", domain)
    pooled = layer(totals).encode(y=y, tooltip=tooltips(name="Estimate", text=units.level_name))
    layers = [
        *_study_marks(spans, x, y),
        pooled.mark_rule(color=POOLED_COLOUR, strokeWidth=4, clip=True).encode(x=x, x2="upper:Q"),
        pooled.mark_point(color=POOLED_COLOUR, filled=True, opacity=1, shape="diamond", size=240).encode(
            x="value:Q"
        ),
        layer(totals[:1]).mark_rule(color=POOLED_COLOUR, strokeDash=[4, 4]).encode(x="value:Q"),
        *no_effect_line(domain),
        *_glyphs(headings, y),
        *_text(headings, studies, totals, y, name_width, f"Corrected ({units.level_name})"),
    ]
    return finish(layers, ROW_HEIGHT * (place + 2.4)).resolve_scale(fill="independent")


def _study_marks(spans: Sequence[Row], x: alt.X, y: alt.Y) -> list[alt.Chart]:
    colour, kinds = alt.Color("colour:N", scale=None), [FACE, CORRECTED]
    about = tooltips(name="Study", face=FACE, text="Corrected", weight="Weight")
    marks = layer(spans).encode(y=y, tooltip=about)
    # The marks take their colours from the designs, so an empty layer carries the key.
    key = alt.Fill(
        "kind:N",
        scale=alt.Scale(domain=kinds, range=["transparent", GREY]),
        legend=alt.Legend(title=None, symbolStrokeColor=GREY, symbolStrokeWidth=1.5),
    )
    return [
        marks.mark_rule().encode(
            x=x,
            x2="upper:Q",
            color=colour,
            strokeWidth=alt.StrokeWidth("kind:N", scale=alt.Scale(domain=kinds, range=[1, 2.5]), legend=None),
        ),
        marks.mark_point(size=50, opacity=1, strokeWidth=1.2).encode(
            x="value:Q",
            shape=alt.Shape("shape:N", scale=None),
            stroke=alt.Stroke("colour:N", scale=None),
            fill=alt.Fill("colour:N", scale=None),
            fillOpacity=alt.FillOpacity("kind:N", scale=alt.Scale(domain=kinds, range=[0, 1]), legend=None),
        ),
        layer([{"kind": FACE}]).mark_point(size=0).encode(fill=key),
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
    name_width: float,
    title: str,
) -> list[alt.Chart]:
    """Names at the left; estimates and weights at the right, under their own headings."""
    bold = [*totals, {"y": 0, "name": "", "text": title, "weight": "Weight"}]
    weight_at = TEXT_GAP + CHARACTER * max(len(row["text"]) for row in (*studies, *bold)) + 64

    def column(rows: Sequence[Row], field: str, **style: object) -> alt.Chart:
        cells = layer([{"y": row["y"], "cell": row[field]} for row in rows if field in row])
        return cells.mark_text(color=INK, **style).encode(y=y, text="cell:N")  # type: ignore[arg-type]

    layers = [column(headings, "name", x=-34, align="right", fontWeight="bold")]
    for rows, weight, limit in ((studies, "normal", name_width), (bold, "bold", 0)):
        layers += [
            column(rows, "name", x=-10, align="right", limit=limit, fontWeight=weight),
            column(rows, "text", x="width", dx=TEXT_GAP, align="left", fontWeight=weight),
            column(rows, "weight", x="width", dx=weight_at, align="right", fontWeight=weight),
        ]
    return layers
