"""Simulated literatures with a known truth, and the lessons that they teach."""

from pages.learn.lessons.guided_lessons import Hormone, Rescue, Selection, Simulator, TwoByTwo, Weights
from pages.learn.lessons.world import Controls

#: In the order of the screen, by their names in links.
LESSONS: dict[str, type[Controls]] = {
    "simulator": Simulator,
    "cells": TwoByTwo,
    "trend": Hormone,
    "weights": Weights,
    "rescue": Rescue,
    "selection": Selection,
}
