"""How far the studies of each design lie from where the model puts them."""

from dataclasses import dataclass

import numpy as np

from metadid_core.model.arrays import Flags, Floats
from metadid_core.model.estimate import Estimate, estimate
from metadid_core.results.face_values import face_values
from metadid_core.results.fit import Fit
from metadid_core.studies.study import DESIGNS, Design


@dataclass(frozen=True)
class DesignCheck:
    """How far a design's studies lie from where the other designs put them."""

    design: Design
    miss: Estimate

    @property
    def agrees(self) -> bool:
        return self.miss.lower <= 0 <= self.miss.upper


def design_checks(fit: Fit, replicated: Floats) -> list[DesignCheck]:
    """Whether the designs agree, once the model has allowed for what it believes of them."""
    # Doubt about the pooled effect moves all designs together, so it cancels from each difference.
    return [
        DesignCheck(
            design,
            estimate(
                mean_miss(fit, replicated, own) - mean_miss(fit, replicated, ~own), fit.settings.interval
            ),
        )
        for design in DESIGNS
        if (own := fit.model.of_design(design)).any() and not own.all()
    ]


def mean_miss(fit: Fit, replicated: Floats, chosen: Flags) -> Floats:
    """How far these studies lie from each replicate, on average. Long tails do not upset quartiles as weights."""
    own = replicated[:, chosen]
    weights = fit.model.ties.weights[chosen] * np.ptp(np.quantile(own, [0.25, 0.75], axis=0), axis=0) ** -2.0
    return np.asarray(np.average(face_values(fit)[0][chosen] - own, axis=1, weights=weights))
