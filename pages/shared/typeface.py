"""The one font in which figures are measured and drawn. An SVG carries the letters of it that it uses.

Liberation Sans has Arial's widths, so an editor that ignores the embedded letters still sets them in place.
"""

import html
import io
import re
import string
from base64 import b64encode
from functools import lru_cache
from pathlib import Path

from fontTools.subset import Options, Subsetter
from fontTools.ttLib import TTFont

FAMILY = "Liberation Sans"
FONT = f"'{FAMILY}', Arial, Helvetica, sans-serif"
FOLDER = Path(__file__).with_name("fonts")
_FILES = {"normal": "LiberationSans-Regular.ttf", "bold": "LiberationSans-Bold.ttf"}
# Always embedded, so that most figures share one subset.
_USUAL = frozenset(string.printable + "−×·²τρ–—‘’“”…")


def with_font(svg: str) -> str:
    """The same picture on a computer that lacks the font."""
    written = html.unescape("".join(re.findall(r">([^<]+)<", svg)))
    opening, _, rest = svg.partition(">")
    return f"{opening}><style>{font_faces(written)}</style>{rest}"


def font_faces(text: str) -> str:
    """The CSS that supplies the font for this text."""
    return "".join(_face(weight, _USUAL | set(text)) for weight in _FILES)


@lru_cache(maxsize=32)
def _face(weight: str, letters: frozenset[str]) -> str:
    font, file = TTFont(FOLDER / _FILES[weight], recalcTimestamp=False), io.BytesIO()
    subsetter = Subsetter(Options(hinting=False, drop_tables=[*Options().drop_tables, "FFTM"]))
    subsetter.populate(text="".join(letters))
    subsetter.subset(font)
    font.flavor = "woff"
    font.save(file)
    source = f"url(data:font/woff;base64,{b64encode(file.getvalue()).decode()})"
    return f"@font-face{{font-family:'{FAMILY}';font-weight:{weight};src:{source}}}"
