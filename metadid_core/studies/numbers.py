"""The one number parser, shared by files, the paste box, the grid and the form.

A cell such as `12,5` or `1,234.5` shows its own decimal mark. One such as `1,250` does not: it is read
as the rest of its table is written, and where the table does not say, it is put to the user.
"""

import math
import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Literal, TypeVar, cast

MISSING = frozenset(
    {"", "nr", "na", "nd", "nan", "null", "none", "missing", "unknown", "unclear", "-", "--", "---", "?"}
    | {"notreported", "notavailable", "notapplicable", "notstated", "notgiven", "notmeasured", "<na>", "\\n"}
)
_SIGNS = str.maketrans(
    dict.fromkeys("−–—‒‐‑﹣－", "-")
    | dict.fromkeys("\u00a0\u2007\u2009\u202f", " ")
    | dict.fromkeys("\u200b\u200e\u200f\u2060\ufeff", "")
    | {"’": "'", "·": ".", "．": ".", "，": ",", "٫": ".", "＋": "+"}
)
_NUMBER = re.compile(r"'?([+-]?) ?([\d.,][\d.,' ]*?)([eE][+-]?\d{1,3})? ?%?")
# As most cells are: digits, and any number of decimals but three, which might be thousands.
_PLAIN = re.compile(r"-?[0-9]{1,30}(?:\.(?:[0-9]{1,2}|[0-9]{4,30}))?")
_TWO_WAYS = re.compile(r"(?!0)\d{1,3}[.,]\d{3}")
_GROUPED = re.compile(r"(?!0)(?:\d{1,3}([.,' ])\d{3}(?:\1\d{3})*|\d{1,2}(?:,\d\d)+,\d{3})")
_PAIR = re.compile(r"(.+?)\s*(?:[(\[]\s*±?\s*([^()\[\]]+?)\s*[)\]]|(?:±|\+\s*/?\s*[-−–])\s*(.+))")
_LONG_TAIL = re.compile(r"-?[0-9]{1,5}\.[0-9]{7,30}")
_FILLER = re.compile(r"[\s./#]")
_LONGEST = 400
K = TypeVar("K", bound=Hashable)
#: Numbers of one kind can be compared with each other.
StatisticKind = Literal["level", "change", "effect", "sd", "se", "n"]
#: The lowest and the highest value of each kind.
_Ranges = dict[StatisticKind, tuple[float, float]]
_REPEATED = [float(digit * length) for digit in "789" for length in range(2, 8)]
_NINES = [99.9, 99.99, 999.9, 999.99, 9999.9, 9999.99, 997.0, 998.0, 9997.0, 9998.0]
MISSING_VALUE_CODES = frozenset({-9.0, *(sign * code for code in (*_REPEATED, *_NINES) for sign in (1, -1))})
MISSING_CODE_REMEDY = (
    "Leave it blank if nothing was reported. If it is a real value, type yes in a column "
    "called “Values confirmed”."
)


@dataclass(frozen=True)
class Ambiguous:
    """A cell whose one `mark` may separate decimals or thousands."""

    mark: str
    as_decimal: float
    as_thousands: float

    def given(self, decimal: str) -> float:
        """Return the cell's value if `decimal` is the decimal mark."""
        return self.as_decimal if decimal == self.mark else self.as_thousands


#: NaN for a missing value, and None for text that is not a number.
Reading = float | Ambiguous | None


@lru_cache(maxsize=1_000)
def is_missing(text: str) -> bool:
    """Return whether a cell is blank or says that nothing was reported, as "NA" does."""
    return not text or _FILLER.sub("", text.translate(_SIGNS)).casefold() in MISSING


def parse(text: str) -> Reading:
    """Parse one cell, without using the rest of its table.

    Returns a float (NaN if the value is missing), `Ambiguous` for text such as "1,250", or None for text that
    is not a number.
    """
    return _scan(text)[0]


def as_decimal(text: str) -> float:
    """Parse a cell, reading an ambiguous mark as the decimal mark. Returns NaN if there is no number."""
    reading = parse(text)
    return reading.as_decimal if isinstance(reading, Ambiguous) else math.nan if reading is None else reading


def split_pair(text: str) -> tuple[str, str] | None:
    """Split a cell such as `12.3 (4.5)` or `12.3 ± 4.5` into the text of its two numbers, or return None."""
    match = _PAIR.fullmatch(text) if len(text) <= _LONGEST else None
    if match is None:
        return None
    first, second = match[1], match[2] or match[3]
    return (first, second) if parse(first) is not None and parse(second) is not None else None


def write(value: float) -> str:
    """Format a number as the shortest text that parses back to it. NaN becomes a blank."""
    return "" if math.isnan(value) else repr(float(value) + 0.0).removesuffix(".0")


def write_unambiguously(value: float) -> str:
    """Format a number so that its decimal point cannot be read as a thousands mark: 1.125 becomes 1.1250."""
    text = write(value)
    return text + "0" if isinstance(parse(text), Ambiguous) else text


def shortened(text: str) -> str:
    """Round a cell that has seven or more decimals to six significant figures, for display."""
    return write_unambiguously(float(f"{float(text):.6g}")) if _LONG_TAIL.fullmatch(text) else text


@dataclass(frozen=True)
class DecimalStyle:
    """The evidence for a table's decimal mark: how many cells clearly use a point, and how many a comma.

    `hundreds` is whether the table has values of 100 or more, among which `1.250` could well mean 1250.
    """

    points: int = 0
    commas: int = 0
    hundreds: bool = False

    @classmethod
    def of(cls, cells: Iterable[str]) -> "DecimalStyle":
        """Count the decimal marks in these cells."""
        scans = [_scan(cell) for cell in cells if cell]
        marks = [mark for _, mark in scans]
        hundreds = any(isinstance(value, float) and abs(value) >= 100 for value, _ in scans)
        return cls(marks.count("."), marks.count(","), hundreds)

    def __add__(self, other: "DecimalStyle") -> "DecimalStyle":
        hundreds = self.hundreds or other.hundreds
        return DecimalStyle(self.points + other.points, self.commas + other.commas, hundreds)

    def settle(self, cell: Ambiguous, *, count: bool = False, largest: float = math.inf) -> float | Ambiguous:
        """Return an ambiguous cell's value if this style determines it, and otherwise the cell unchanged.

        `count` says that the cell is a sample size. `largest` is the largest unambiguous value in its column.
        """
        same, other = (self.points, self.commas) if cell.mark == "." else (self.commas, self.points)
        if same > other and not (count and other):
            return cell.as_decimal
        if other and not same:
            # 44,809 pasted among values near 45 is more likely to have a decimal comma than to be 44809.
            return cell.as_thousands if count or abs(cell.as_thousands) <= 100 * largest else cell
        if cell.mark == "." and not (other or count or self.hundreds):
            return cell.as_decimal
        return cell


def read_column(cells: Sequence[str], style: DecimalStyle, *, count: bool = False) -> list[Reading]:
    """Parse a column, using `style` to resolve ambiguous cells. `count` says that it holds sample sizes."""
    readings = [_scan(cell)[0] for cell in cells]
    if not any(isinstance(reading, Ambiguous) for reading in readings):
        return readings
    sizes = [abs(reading) for reading in readings if isinstance(reading, float) and abs(reading) > 0]
    largest = max(sizes, default=math.inf)
    return [
        style.settle(reading, count=count, largest=largest) if isinstance(reading, Ambiguous) else reading
        for reading in readings
    ]


def style_of(columns: Mapping[str, Sequence[str]], counts: Iterable[str] = ()) -> DecimalStyle:
    """Return the combined `DecimalStyle` of these columns. `counts` names those that hold sample sizes."""
    counts = set(counts)
    total = DecimalStyle()
    for name, cells in columns.items():
        style = DecimalStyle.of(cells)
        total += DecimalStyle(style.points, style.commas) if name in counts else style
    return total


def explain(text: str, reading: Ambiguous | None) -> tuple[str, str]:
    """Return the cause and the remedy to show for a cell that could not be parsed."""
    shown = quote(text)
    if reading is not None:
        small, large = write_unambiguously(reading.as_decimal), write(reading.as_thousands)
        meanings = f"{write(reading.as_decimal)} or {large}"
        cause = f"{shown} could mean {meanings}, and the rest of the table does not show which."
        return cause, f"Type {small} or {large}."
    if split_pair(text):
        remedy = "Give each its own column; the dashboard's import can split them."
        return f"{shown} holds two numbers.", remedy
    if re.fullmatch(r"\d{1,4}([-/.])\w{1,3}\1\d{1,4}.*|\d\d?[-. ]+[A-Za-z]{3}|[A-Za-z]{3}[-. ]\d\d", text):
        return f"{shown} looks like a date.", "A spreadsheet may have converted it: type the number again."
    remedy = "Type the number alone, or leave the cell blank if it is not reported."
    return f"{shown} is not a number.", remedy


def quote(text: str) -> str:
    """Put a cell's text in quotation marks for a message, on one line and cut to 60 characters."""
    line = " ".join(text[:200].split())
    return f"“{line}”" if len(line) <= 60 else f"“{line[:57]}…”"


def _scan(text: str) -> tuple[Reading, str]:
    """Return a cell's parsed value, and its decimal mark if the cell shows that unambiguously."""
    return _scan_short(text) if len(text) <= _LONGEST else (None, "")


@lru_cache(maxsize=20_000)
def _scan_short(text: str) -> tuple[Reading, str]:
    """Parse a short cell, returning its value and its decimal mark if the cell shows that unambiguously."""
    if _PLAIN.fullmatch(text):
        return float(text), "." if "." in text else ""
    match = _NUMBER.fullmatch(text.translate(_SIGNS).strip())
    if match is None or not any(map(str.isdecimal, match[2])):
        return (math.nan if is_missing(text) else None), ""
    sign, digits, exponent = match[1], match[2], match[3] or ""
    if _TWO_WAYS.fullmatch(digits) and not exponent:
        mark = digits[-4]
        small, large = (float(sign + digits.replace(mark, point)) for point in (".", ""))
        return Ambiguous(mark, small, large), ""

    last = max(digits.rfind("."), digits.rfind(","))
    if last >= 0 and digits.count(digits[last]) == 1:
        whole, mark, fraction = digits.rpartition(digits[last])
    else:
        whole, fraction = digits, ""
        mark = "" if last < 0 else "," if digits[last] == "." else "."
    if whole and not (whole.isdecimal() or _GROUPED.fullmatch(whole)):
        return None, ""
    if fraction and not fraction.isdecimal():
        return None, ""
    value = float(f"{sign}{''.join(filter(str.isdecimal, whole)) or 0}.{fraction}{exponent}")
    return (value, mark) if math.isfinite(value) else (None, "")


def statistic_kind(column: str) -> StatisticKind | None:
    """Return the kind of statistic in a standard column, or None if the column is not checked for codes."""
    parts = column.split("_")
    if parts[0] == "mean":
        return "change" if "change" in parts else "level"
    if parts[0] in ("sd", "se", "n"):
        return cast(StatisticKind, parts[0])
    return "se" if parts[-1] in ("se", "variance") else "effect" if parts[-1] in ("effect", "trend") else None


def stands_out(value: float, low: float, high: float, spread: float, *, floor: bool) -> bool:
    """Return whether `value` lies far outside the range from `low` to `high`, in units of `spread`.

    With `floor`, a smaller distance is enough for a negative value among non-negative ones.
    """
    gap = max(low - value, value - high)
    return gap > 0.4 * abs(value) and gap > spread * (1 if floor and value < 0 <= low else 4)


def suspected_codes(studies: Sequence[Mapping[K, tuple[StatisticKind, float]]]) -> Iterator[tuple[int, K]]:
    """Yield the row number and key of each value that is probably a missing-value code.

    A value is compared with the others of its kind in its own row or, if there are none, in the whole table.
    """

    def others(among: Sequence[Mapping[K, tuple[StatisticKind, float]]], code: float) -> _Ranges:
        """Return the range of each kind of statistic, ignoring values whose magnitude equals the suspected code."""
        found = defaultdict(list)
        for study in among:
            for kind, value in study.values():
                if abs(value) != code:
                    found[kind].append(value)
        return {kind: (min(values), max(values)) for kind, values in found.items()}

    everywhere = cache(lambda code: others(studies, code))
    for at, study in enumerate(studies):
        for key, (kind, value) in study.items():
            # A group of 88 or 99 is ordinary beside groups of any size, and so is a change of −9.
            ordinary = (kind == "n" and value < 100) or (kind != "level" and value == -9)
            if value in MISSING_VALUE_CODES and not ordinary:
                own = {} if kind == "n" else others([study], abs(value))
                ranges = everywhere(abs(value)) | own
                floor = kind == "level" and value < -9
                if kind in ranges and stands_out(
                    value, *ranges[kind], _spread(kind, ranges, own), floor=floor
                ):
                    yield at, key


def _spread(kind: StatisticKind, ranges: _Ranges, own: _Ranges) -> float:
    """Estimate how much values of this kind vary: an SD for means, and otherwise 75% of the largest value."""
    if kind in ("level", "change"):
        if "sd" in own or ("sd" in ranges and "se" not in own):
            return ranges["sd"][1]
        if "se" in ranges and "n" in ranges:
            return ranges["se"][1] * math.sqrt(abs(ranges["n"][1]))
    return 0.75 * max(map(abs, ranges[kind]))


def code_message(text: str) -> str:
    """Return the sentence which tells the user that `text` may be a missing-value code."""
    return f"{text} looks like a code for a missing value: it is very different from the numbers around it."
