"""Icons, headings and messages for studies and their problems."""

from base64 import b64encode
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import pairwise

import streamlit as st

from metadid_core.charts import style
from metadid_core.studies import (
    DESIGN_LABELS,
    DESIGNS,
    ROW_LABELS,
    STANDARD,
    Comparison,
    Design,
    Problem,
    Table,
    columns,
    tables,
    words,
)
from pages.shared.text import plain

GLYPH_HELP = (
    "The icon shows what the study measured. The control group is on top, and before is on the left. "
    "A bar means a change score. An indented icon marks another row of the study above."
)
_LINES_SHOWN = 30
_SHORT = {"study_id": "Study", "rho": "Correlation", "follow_up": "Follow-up"}


@cache
def glyph(design: Design, *, further: bool = False) -> str:
    """Return a design's 2 × 2 icon as a data URL. It is indented for a study's `further` rows."""
    unobserved = f'<path d="{style.glyph_path(None)}" fill="{style.GREY}" opacity="0.25"/>'
    shapes = f'{unobserved}<path d="{style.glyph_path(design)}" fill="{style.DESIGN_COLOURS[design]}"/>'
    elbow = f'<path d="M-1.1,-1.3V0H-.4" fill="none" stroke="{style.GREY}" stroke-width=".16"/>'
    return _image(f'{elbow}<g transform="translate(.55) scale(.65)">{shapes}</g>' if further else shapes)


@cache
def alarm() -> str:
    """Return the icon of a row that has a problem."""
    mark = '<path d="M0,-.65v.8M0,.35v.3" stroke="#FFF" stroke-width=".3"/>'
    return _image(f'<circle r="1.05" fill="#D33"/>{mark}')


def _image(shapes: str) -> str:
    """Wrap SVG shapes in a data URL."""
    frame = 'xmlns="http://www.w3.org/2000/svg" width="20" height="20" viewBox="-1.3 -1.3 2.6 2.6"'
    svg = f"<svg {frame}>{shapes}</svg>"
    return f"data:image/svg+xml;base64,{b64encode(svg.encode()).decode()}"


def design_label(design: Design) -> str:
    """Return Markdown for a design's icon and name."""
    return f"![]({glyph(design)}) {DESIGN_LABELS[design]}"


def design_counts(studies: Iterable[Comparison]) -> None:
    """Show the number of studies of each design, beside its icon. A study may have several designs."""
    counts = Counter(design for _, design in {(study.name, study.design) for study in studies})
    with st.container(horizontal=True, key="design_counts"):
        for design in filter(counts.get, DESIGNS):
            st.caption(f"{design_label(design)}: {counts[design]:,}", width="content")


def heading(column: str) -> str:
    """Return a column's heading in the table. The user's own columns keep their names."""
    text = _SHORT.get(column, columns.describe(column))
    return text[0].upper() + text[1:] if column in (*STANDARD, *ROW_LABELS) else column


def short_headings(names: Sequence[str]) -> Iterator[str]:
    """Yield the columns' headings. An SD, SE, n or exposure beside its own mean or events is called only that."""
    for before, name in pairwise(["", *names]):
        statistic, _, cell = name.partition("_")
        beside = name in STANDARD and statistic != "mean" and before in (f"mean_{cell}", f"events_{cell}")
        yield heading(name).split()[-1] if beside else heading(name)


def shown_cells(table: Table) -> dict[str, list[str]]:
    """Return the table's text by column, with long decimals rounded and designs named in full."""
    columns = tables.for_display(table)
    for row, cell in enumerate(columns.get("design", ())):
        if design := words.DESIGN_WORDS.get(words.squash(cell)):
            columns["design"][row] = DESIGN_LABELS[design]
    return columns


def in_use(table: Table, used: Sequence[Comparison]) -> str:
    """Return Markdown that counts the studies in use, and the rows if any study has several."""
    studies, rows = len(set(map(tables.canonical, tables.typed_names(table)))), len(table.rows)
    text = f"**{len({study.name for study in used}):,} of {studies:,} studies** in use"
    return f"{text}, with {len(used):,} of {rows:,} rows" if rows > studies else text


def by_study(problems: Iterable[Problem]) -> list[str]:
    """Return a line of problems for each study, listing together the cells that share a cause."""
    found: dict[str, dict[str, list[str]]] = {}
    for problem in problems:
        causes = found.setdefault(problem.study or "", {})
        causes.setdefault(problem.cause, []).extend([heading(problem.column)] if problem.column else [])
    return [
        f"{study}: " + " ".join(f"{', '.join(at)}. " * bool(at) + cause for cause, at in causes.items())
        for study, causes in found.items()
    ]


def in_words(problem: Problem) -> str:
    """Return Markdown for a problem, naming its column by the table's heading."""
    return plain(str(replace(problem, column=problem.column and heading(problem.column))))


def refusal(problems: Sequence[Problem]) -> None:
    """Show problems as an error message."""
    lines = [in_words(problem) for problem in problems[:_LINES_SHOWN]]
    st.error("\n\n".join(lines), icon=":material/error:")


def bullets(lines: Sequence[str]) -> None:
    """Show sentences as a list, without interpreting Markdown in them. A long list scrolls."""
    if len(lines) <= _LINES_SHOWN:
        st.markdown("\n".join(f"- {plain(line)}" for line in lines))
    else:
        with st.container(height=300, border=False):
            st.text("\n".join(lines))
