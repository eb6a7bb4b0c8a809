"""Vega-Lite specifications as SVG, PNG and PDF.

The converter holds Python's lock for seconds and keeps over 100 MB, so it runs in a child process, one
picture at a time for the whole server, and ends when it has been idle for a while.
"""

import math
import re
import threading
from collections.abc import Callable
from functools import cache
from types import ModuleType
from typing import Any, Literal, TypeVar

from metadid_core.engines import Worker
from pages.shared import typeface

R = TypeVar("R")
Format = Literal["svg", "png", "pdf"]
FORMATS: tuple[Format, ...] = ("svg", "png", "pdf")

PPI, MOST_PIXELS = 300, 40_000_000
IDLE_SECONDS = 60
#: Characters that XML cannot hold, though a pasted name can.
NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def draw(spec: dict[str, Any]) -> str:
    """Render a Vega-Lite specification as SVG with its font embedded."""
    spec = {**spec, "config": spec.get("config", {}) | {"font": typeface.FONT}}
    return typeface.with_font(_converter.run(_to_svg, _printable(spec)))


def convert(svg: str, kind: Format, ppi: float = PPI) -> bytes:
    """Convert an SVG to the given format. A PNG that would exceed `MOST_PIXELS` gets a lower resolution."""
    if kind == "svg":
        return svg.encode()
    if kind == "pdf":
        return _converter.run(_to_pdf, svg)
    return _converter.run(_to_png, svg, min(ppi, 72 * math.sqrt(MOST_PIXELS / math.prod(size(svg)))))


def size(svg: str) -> tuple[float, float]:
    """Return an SVG's width and height, in points."""
    width, height = re.findall(r'viewBox="0 0 (\S+) (\S+)"', svg[:500])[0]
    return float(width), float(height)


def _printable(part: Any) -> Any:
    """Replace the characters that XML forbids throughout a specification."""
    if isinstance(part, dict):
        return {key: _printable(value) for key, value in part.items()}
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
            try:
                return self._worker.submit(function, *args).result()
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


@cache
def _library() -> ModuleType:
    """Import the renderer and register the bundled font with it."""
    import vl_convert

    vl_convert.register_font_directory(str(typeface.FOLDER))
    return vl_convert


def _to_svg(spec: dict[str, Any]) -> str:
    return _library().vegalite_to_svg(spec, allowed_base_urls=[])


def _to_png(svg: str, ppi: float) -> bytes:
    return _library().svg_to_png(svg, ppi=ppi)


def _to_pdf(svg: str) -> bytes:
    return _library().svg_to_pdf(svg)
