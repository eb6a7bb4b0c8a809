"""How studies and their faults appear on the Data screen."""

from base64 import b64encode
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache

import streamlit as st

from metadid_core.charts.style import DESIGN_COLOURS, GREY, glyph_path
from metadid_core.studies import tables, words
from metadid_core.studies.columns import ROW_LABELS, STANDARD, describe
from metadid_core.studies.dataset import Table
from metadid_core.studies.problems import Problem
from metadid_core.studies.study import DESIGN_LABELS, DESIGNS, Comparison, Design
from pages.shared.text import plain

GLYPH_HELP = (
    "What the study measured: control above treatment, before left of after. A bar is a change. "
    "An indented one is a further row of the study above."
)
_LINES_SHOWN = 30
_SHORT = {"study_id": "Study", "rho": "Correlation", "follow_up": "Follow-up"}


@cache
def glyph(design: Design, *, further: bool = False) -> str:
    """The design's 2 × 2. That of a study's `further` rows hangs from its first."""
    unobserved = f'<path d="{glyph_path(None)}" fill="{GREY}" opacity="0.25"/>'
    shapes = f'{unobserved}<path d="{glyph_path(design)}" fill="{DESIGN_COLOURS[design]}"/>'
    elbow = f'<path d="M-1.1,-1.3V0H-.4" fill="none" stroke="{GREY}" stroke-width=".16"/>'
    return _image(f'{elbow}<g transform="translate(.55) scale(.65)">{shapes}</g>' if further else shapes)


@cache
def alarm() -> str:
    """What stands in for the glyph of a study with a problem."""
    mark = '<path d="M0,-.65v.8M0,.35v.3" stroke="#FFF" stroke-width=".3"/>'
    return _image(f'<circle r="1.05" fill="#D33"/>{mark}')


def _image(shapes: str) -> str:
    frame = 'xmlns="http://www.w3.org/2000/svg" width="20" height="20" viewBox="-1.3 -1.3 2.6 2.6"'
    svg = f"<svg {frame}>{shapes}</svg>"
    return f"data:image/svg+xml;base64,{b64encode(svg.encode()).decode()}"


def design_label(design: Design) -> str:
    """Markdown for the design's glyph and name."""
    return f"![]({glyph(design)}) {DESIGN_LABELS[design]}"


def design_counts(studies: Iterable[Comparison]) -> None:
    """Doubles as the key to the glyphs. A study counts once for each design that its rows have."""
    counts = Counter(design for _, design in {(study.name, study.design) for study in studies})
    with st.container(horizontal=True, key="design_counts"):
        for design in filter(counts.get, DESIGNS):
            st.caption(f"{design_label(design)}: {counts[design]:,}", width="content")


def heading(column: str) -> str:
    """A standard column's name as the table shows it. The user's own columns keep theirs."""
    text = _SHORT.get(column, describe(column))
    return text[0].upper() + text[1:] if column in (*STANDARD, *ROW_LABELS) else column


def shown_cells(table: Table) -> dict[str, list[str]]:
    """The columns as they are shown, with each design in words that read back as it."""
    columns = tables.for_display(table)
    for row, cell in enumerate(columns.get("design", ())):
        if design := words.DESIGN_WORDS.get(words.squash(cell)):
            columns["design"][row] = DESIGN_LABELS[design]
    return columns


def in_use(table: Table, used: Sequence[Comparison]) -> str:
    """Markdown that counts studies, and rows too where a study has several."""
    studies, rows = (
        len({place.part_of or place.id for place in tables.row_identities(table)}),
        len(table.rows),
    )
    text = f"**{len({study.name for study in used}):,} of {studies:,} studies** in use"
    return f"{text}, with {len(used):,} of {rows:,} rows" if rows > studies else text


def by_study(problems: Iterable[Problem]) -> list[str]:
    """A line for each study, with the cells that share a cause named together."""
    found: dict[str, dict[str, list[str]]] = {}
    for problem in problems:
        found.setdefault(problem.study or "", {}).setdefault(problem.cause, []).append(
            describe(problem.column or "row")
        )
    return [
        f"{study}: " + " ".join(f"{', '.join(cells)}. {cause}" for cause, cells in causes.items())
        for study, causes in found.items()
    ]


def in_words(problem: Problem) -> str:
    """Markdown for a problem, with its column as the table heads it."""
    return plain(str(replace(problem, column=problem.column and heading(problem.column))))


def refusal(problems: Sequence[Problem]) -> None:
    lines = [in_words(problem) for problem in problems[:_LINES_SHOWN]]
    st.error("\n\n".join(lines), icon=":material/error:")


def bullets(lines: Sequence[str]) -> None:
    """A list of sentences that hold the user's words. A long one scrolls, as plain text."""
    if len(lines) <= _LINES_SHOWN:
        st.markdown("\n".join(f"- {plain(line)}" for line in lines))
    else:
        with st.container(height=300, border=False):
            st.text("\n".join(lines))
