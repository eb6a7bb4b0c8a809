"""Which corrections a model applies to post-only and uncontrolled studies, and their names."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from metadid_core.model.arrays import Flags
from metadid_core.model.model import Model
from metadid_core.model.settings import NAIVE

#: The naive model, whatever the other settings are.
FACE_VALUE: dict[str, Any] = {**NAIVE, "pp_trend_shift": 0.0, "design_effects": False}
POOLED_MODEL, NAIVE_MODEL = "Pooled model", "Naive model"
TIME_TREND, IMBALANCE, OFFSETS = "time trend", "baseline imbalance", "design offsets"


@dataclass(frozen=True, eq=False)
class Bias:
    """Something that studies did not measure, and that the model corrects them for."""

    name: str
    setting: str
    lacking: Flags
    means: list[str]  # the parameters that those studies borrow
    measured: bool  # whether some study informs each of them directly


def biases(model: Model) -> list[Bias]:
    """Return the biases (time trend, baseline imbalance) for which the model corrects some study."""
    population, borrowing, found = model.random_effects, model.borrowing, []
    for name, setting, borrows, guesses, pool_of in (
        (TIME_TREND, "time_trend", borrowing.borrows_trend, borrowing.guesses_trend, population.trend_pool),
        (
            IMBALANCE,
            "baseline_imbalance",
            borrowing.borrows_imbalance,
            borrowing.guesses_imbalance,
            population.start_pool,
        ),
    ):
        if (lacking := np.array([borrows(study) for study in model.studies])).any():
            means = [list(population.pools)[place] for place in np.unique(pool_of[lacking])]
            found.append(Bias(name, setting, lacking, means, measured=not any(map(guesses, model.studies))))
    return found


def has_offsets(model: Model) -> bool:
    """Return whether the model allows the effect to differ by design."""
    return any(name.startswith("delta") for name in model.regression.coefficients)


def corrections(model: Model) -> list[str]:
    """Return the names of the corrections that the model makes. The naive model makes none."""
    return [OFFSETS] * has_offsets(model) + [bias.name for bias in biases(model)]
