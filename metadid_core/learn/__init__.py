"""Simulated literatures with a known truth, and the lessons that they teach."""

from metadid_core.learn.cells import Cells
from metadid_core.learn.controls import Controls
from metadid_core.learn.hormone import Hormone
from metadid_core.learn.rescue import Rescue
from metadid_core.learn.simulator import Simulator
from metadid_core.learn.weights import Weights

__all__ = ["LESSONS", "Cells", "Hormone", "Rescue", "Simulator", "Weights"]

#: In the order of the screen, by their names in links.
LESSONS: dict[str, type[Controls]] = {
    "simulator": Simulator,
    "cells": Cells,
    "trend": Hormone,
    "weights": Weights,
    "rescue": Rescue,
}
