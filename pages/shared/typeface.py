"""Measuring, wrapping and embedding text in the one font that figures use.

Liberation Sans has Arial's widths, so an editor that ignores the embedded font still lays a figure out
correctly.
"""

import html
import io
import re
import string
import unicodedata
from base64 import b64encode
from functools import cache, lru_cache
from pathlib import Path

from fontTools.subset import Options, Subsetter
from fontTools.ttLib import TTFont

FAMILY = "Liberation Sans"
FONT = f"'{FAMILY}', Arial, Helvetica, sans-serif"
FOLDER = Path(__file__).with_name("fonts")
_FILES = {"normal": "LiberationSans-Regular.ttf", "bold": "LiberationSans-Bold.ttf"}
# Always embedded, so that most figures share one subset.
_USUAL = frozenset(string.printable + "−×·²τρ–—‘’“”…†‡←→\N{NO-BREAK SPACE}")


def with_font(svg: str) -> str:
    """Embed the glyphs that an SVG uses in it, so that it looks the same on a computer without the font."""
    written = html.unescape("".join(re.findall(r">([^<]+)<", svg)))
    opening, _, rest = svg.partition(">")
    return f"{opening}><style>{font_faces(written)}</style>{rest}"


def font_faces(text: str) -> str:
    """Return CSS @font-face rules that embed the regular and bold glyphs needed for this text."""
    return "".join(_face(weight, _USUAL | set(text)) for weight in _FILES)


@lru_cache(maxsize=32)
def _face(weight: str, letters: frozenset[str]) -> str:
    """Return the @font-face rule for one weight of the font, subset to these letters."""
    font, file = TTFont(FOLDER / _FILES[weight], recalcTimestamp=False), io.BytesIO()
    subsetter = Subsetter(Options(hinting=False, drop_tables=[*Options().drop_tables, "FFTM"]))
    subsetter.populate(text="".join(letters))
    subsetter.subset(font)
    font.flavor = "woff"
    font.save(file)
    source = f"url(data:font/woff;base64,{b64encode(file.getvalue()).decode()})"
    return f"@font-face{{font-family:'{FAMILY}';font-weight:{weight};src:{source}}}"


def width(text: str, size: float, *, bold: bool = False) -> float:
    """Return the width of one line of text, in the units of `size`. Kerning, which nearly always narrows, is
    ignored.
    """
    known = _widths("bold" if bold else "normal")
    letters = [ord(letter) for letter in text if not unicodedata.category(letter).startswith("M")]
    if all(letter in known for letter in letters):
        return size * sum(known[letter] for letter in letters)
    # The browser will substitute another font, perhaps for the whole line, so allow for a wide one.
    return size * 1.2 * sum(known.get(letter, 1.0) for letter in letters)


def wrapped(text: str, room: float, size: float, *, bold: bool = False) -> list[str]:
    """Break text into lines no wider than `room`: at spaces, or within a word that is too long for one line."""

    def fits(line: str) -> bool:
        return width(line, size, bold=bold) <= room

    lines: list[str] = []
    for word in text.split():
        if lines and fits(longer := f"{lines[-1]} {word}"):
            lines[-1] = longer
        elif fits(word):
            lines.append(word)
        else:
            lines.append(word[0])
            for letter in word[1:]:
                if fits(lines[-1] + letter):
                    lines[-1] += letter
                else:
                    lines.append(letter)
    return lines


@cache
def _widths(weight: str) -> dict[int, float]:
    """Return the width of each glyph, by code point, as a fraction of the font size."""
    with TTFont(FOLDER / _FILES[weight]) as font:
        em = font["head"].unitsPerEm
        return {code: font["hmtx"][glyph][0] / em for code, glyph in font.getBestCmap().items()}
