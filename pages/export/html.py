"""The report as one HTML file that loads nothing and runs nothing."""

from base64 import b64encode
from functools import partial
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from pages.export.document import BLANK_CELLS, Report, typeset
from pages.shared.typeface import FONT, font_faces

_TEMPLATE = Path(__file__).with_name("report.html")


def to_html(report: Report) -> bytes:
    """Render a report as a self-contained HTML file."""
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    # As images, the figures cannot clash over the ids of their clipping paths.
    environment.filters["base64"] = lambda svg: b64encode(svg.encode()).decode()
    environment.filters["kind"] = lambda block: type(block).__name__
    environment.filters["typeset"] = typeset
    environment.globals["blank_cells"] = BLANK_CELLS
    render = partial(environment.from_string(_TEMPLATE.read_text("utf-8")).render, report=report, font=FONT)
    return render(font_faces=font_faces(render(font_faces=""))).encode()
