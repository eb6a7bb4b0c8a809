"""Simulated literatures with a known truth, and the lessons that they teach."""

from pages.learn.lessons.cells import Cells
from pages.learn.lessons.hormone import Hormone
from pages.learn.lessons.lesson import Controls
from pages.learn.lessons.rescue import Rescue
from pages.learn.lessons.simulator import Simulator
from pages.learn.lessons.weighting import Weights

__all__ = ["LESSONS", "Cells", "Hormone", "Rescue", "Simulator", "Weights"]

#: In the order of the screen, by their names in links.
LESSONS: dict[str, type[Controls]] = {
    "simulator": Simulator,
    "cells": Cells,
    "trend": Hormone,
    "weights": Weights,
    "rescue": Rescue,
}
