"""Lesson 2: a hormone falls through the day, and losing a contest gets the blame.

Losers are the treated arm and winners the controls. Losing does nothing.
"""

from typing import Annotated

from pydantic import Field

from pages.learn.lessons.lesson import Controls, SampleNumber, Stops
from pages.learn.lessons.world import World

FALL_AN_HOUR = 0.04
BOTH_SIDES, LOSERS_ONLY = 6, 14
HOURS = [tenths / 10 for tenths in range(61)]


class Hormone(Controls, frozen=True):
    """The controls of lesson 2."""

    hours: Annotated[float, Stops(HOURS, " h")] = Field(3.0, title="Hours between the two measurements")
    sample: SampleNumber = 1

    @property
    def world(self) -> World:
        """The simulation settings for these controls."""
        return World(trend=change_after(self.hours), did=BOTH_SIDES, pp=LOSERS_ONLY, seed=self.sample)


def change_after(hours: float) -> float:
    """Return the hormone's change after this many hours, as a fraction of the first measurement."""
    return float((1 - FALL_AN_HOUR) ** hours - 1)
