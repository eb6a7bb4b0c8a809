"""The values that a slider offers, and those that can be typed beside it."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from metadid_core.studies import DISPLAYS, Display, numbers

_WORDS = re.compile(r"(?<![\d.,])[^\W\d]+|(?<=\d)(?![eE][-+]?\d)[^\W\d]+|[%×]")
# A typed value more than this multiple of the slider's end is taken to be a typing mistake.
FARTHEST = 1000


class Mistyped(ValueError):
    """A typed value cannot be used. The message says what to type instead."""


@dataclass(frozen=True)
class SliderRange:
    """A slider's stops, how its values are shown, and which values may be typed.

    A value is typed as it is shown, and then converted to the stored scale. `closed` refuses values beyond the
    ends, and `only` refuses any value that is not a stop. `unsigned` takes a ratio and its reciprocal as one size.
    """

    stops: Sequence[float]
    show: Callable[[float], str]
    display: Display = DISPLAYS["absolute"]
    closed: bool = False
    only: bool = False
    unsigned: bool = False

    def through(self, value: float) -> dict[float, str]:
        """Return the label of each stop in ascending order, with `value` added as a stop."""
        stops = {self.show(stop): stop for stop in (*self.stops, value)}
        return {stop: text for text, stop in sorted(stops.items(), key=lambda item: item[1])}

    def read(self, text: str) -> float:
        """Parse typed text as a stored value. Raises `Mistyped` if it is not a number or is not allowed."""
        text = text.strip().casefold()
        named = {self.show(stop).casefold(): stop for stop in self.stops}
        if text in named:
            return named[text]
        number = self._number(_WORDS.sub("", text).strip(" ()"))
        # Words must be those shown with the value, and may give its sign, as in "5% lower".
        for value in (number, -abs(number)):
            if set(_WORDS.findall(text)) <= set(_WORDS.findall(self.show(value).casefold())):
                return self._allowed(value)
        raise self._not_a_number()

    def _number(self, text: str) -> float:
        """Convert typed text from the display scale to a value; raise `Mistyped` if invalid or ambiguous."""
        number = numbers.parse(text)
        if isinstance(number, numbers.Ambiguous):
            if number.mark == ",":
                either, other = number.as_decimal, number.as_thousands
                raise Mistyped(f"Is that {either:g} or {other:g}? Type it without the comma.")
            number = number.as_decimal
        if number is None or not math.isfinite(value := self.display.inverse(number)):
            raise self._not_a_number()
        return float(f"{abs(value) if self.unsigned else value:.12g}") + 0.0

    def _allowed(self, value: float) -> float:
        """Return the value, as an int on a slider of whole numbers. Raises `Mistyped` if it is out of range."""
        low, high = min(self.stops), max(self.stops)
        whole = all(isinstance(stop, int) for stop in self.stops)
        if self.only and value not in self.stops:
            raise Mistyped(f"Type one of {', '.join(map(self.show, self.stops))}.")
        if self.closed and not (low <= value <= high and (value.is_integer() or not whole)):
            kind = "whole number" if whole else "number"
            raise Mistyped(f"Type a {kind} from {self.show(low)} to {self.show(high)}.")
        if abs(value) > FARTHEST * max(-low, high):
            raise Mistyped(f"That is far beyond the slider, which ends at {self.show(high)}.")
        return int(value) if whole and value.is_integer() else value

    def _not_a_number(self) -> Mistyped:
        """Return the error that asks for a number or ratio and gives an example."""
        example = self.display.effect(self.stops[2 * len(self.stops) // 3])
        return Mistyped(f"Type a {'ratio' if self.display.log_axis else 'number'}, such as {example:g}.")
