"""Vega-Lite specifications as SVG, PNG and PDF.

The converter holds Python's lock for seconds and keeps over 100 MB, so it runs in a child process, one
picture at a time for the whole server, and ends when it has been idle for a while.
"""

import math
import re
import threading
from collections.abc import Callable
from functools import partial
from typing import Any, Literal, TypeVar

import vl_convert

from metadid_core.engines import Worker
from pages.shared import typeface

R = TypeVar("R")
Format = Literal["svg", "png", "pdf"]
FORMATS: tuple[Format, ...] = ("svg", "png", "pdf")

PPI, MOST_PIXELS = 300, 40_000_000
IDLE_SECONDS = 60
#: Characters that XML cannot hold, though a pasted name can.
NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
# The `opacity` of an element that has no `fill-opacity` or `stroke-opacity`.
_OPACITY = re.compile(r'(<(?![^>]*-opacity=)[^>]*) opacity=("[^"]*")')


def draw(spec: dict[str, Any]) -> str:
    """Render a Vega-Lite specification as SVG, from which `convert` makes each kind of file."""
    spec = {**spec, "config": spec.get("config", {}) | {"font": typeface.FONT}}
    svg = _converter.run(partial(vl_convert.vegalite_to_svg, allowed_base_urls=[]), _printable(spec))
    # A PNG needs a separate layer of pixels for each element with an `opacity`, which is slow.
    return _OPACITY.sub(r"\1 fill-opacity=\2 stroke-opacity=\2", svg)


def convert(svg: str, kind: Format, ppi: float = PPI) -> bytes:
    """Convert an SVG to a file that needs no installed font. A PNG has at most `MOST_PIXELS`, whatever `ppi` is."""
    if kind == "svg":
        return typeface.with_font(svg).encode()
    if kind == "pdf":
        return _converter.run(vl_convert.svg_to_pdf, svg)
    ppi = min(ppi, 72 * math.sqrt(MOST_PIXELS / math.prod(size(svg))))
    return _converter.run(partial(vl_convert.svg_to_png, ppi=ppi), svg)


def size(svg: str) -> tuple[float, float]:
    """Return an SVG's width and height, in points."""
    width, height = re.findall(r'viewBox="0 0 (\S+) (\S+)"', svg[:500])[0]
    return float(width), float(height)


def _printable(part: Any) -> Any:
    """Remove from a specification the characters that XML forbids, and the limits on the length of labels.

    On paper, a figure can grow to fit its labels.
    """
    if isinstance(part, dict):
        return {
            key: 0 if key in ("limit", "labelLimit") else _printable(value) for key, value in part.items()
        }
    if isinstance(part, list):
        return list(map(_printable, part))
    return NOT_XML.sub(" ", part) if isinstance(part, str) else part


class _Converter:
    """A child process for rendering, which is started on demand and closed when idle."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._worker: Worker | None = None
        self._timer = threading.Timer(IDLE_SECONDS, self._rest)

    def run(self, function: Callable[..., R], *args: object) -> R:
        """Call a function in the child process and wait for its result."""
        with self._lock:
            self._timer.cancel()
            if not (self._worker and self._worker.alive):
                self._rest()
                self._worker = Worker(low_priority=False)
                self._worker.run(vl_convert.register_font_directory, str(typeface.FOLDER))
            try:
                return self._worker.run(function, *args)
            finally:
                self._timer = threading.Timer(IDLE_SECONDS, self._rest)
                self._timer.daemon = True
                self._timer.start()

    def _rest(self) -> None:
        """Close the child process, if there is one."""
        with self._lock:
            if self._worker:
                self._worker.close()
            self._worker = None


_converter = _Converter()
