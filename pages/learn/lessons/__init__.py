"""Simulated literatures with a known truth, and the lessons that they teach."""

from pages.learn.lessons.cells import Cells
from pages.learn.lessons.controls import Controls
from pages.learn.lessons.guided_lessons import Hormone, Rescue, Weights
from pages.learn.lessons.simulator import Simulator

__all__ = ["LESSONS", "Cells", "Hormone", "Rescue", "Simulator", "Weights"]

#: In the order of the screen, by their names in links.
LESSONS: dict[str, type[Controls]] = {
    "simulator": Simulator,
    "cells": Cells,
    "trend": Hormone,
    "weights": Weights,
    "rescue": Rescue,
}
