"""Posterior predictive check of whether the designs agree with one another."""

from dataclasses import dataclass

import numpy as np

from metadid_core.model.arrays import Flags, Floats
from metadid_core.model.estimate import Estimate, estimate
from metadid_core.results.fit import Fit
from metadid_core.results.study_estimates import unadjusted_effects
from metadid_core.studies.study import DESIGNS, Design


@dataclass(frozen=True)
class DesignCheck:
    """The mean residual of one design's studies minus the mean residual of all the others."""

    design: Design
    residual: Estimate

    @property
    def agrees(self) -> bool:
        """Whether the residual's interval includes zero."""
        return self.residual.lower <= 0 <= self.residual.upper


def design_checks(fit: Fit, replicated: Floats) -> list[DesignCheck]:
    """Compare each design with the others, after the model's corrections. Empty if there is one design.

    `replicated` holds simulated study effects, with shape (draws, rows).
    """
    # Doubt about the pooled effect moves all designs together, so it cancels from each difference.
    return [
        DesignCheck(
            design,
            estimate(
                mean_residual(fit, replicated, own) - mean_residual(fit, replicated, ~own),
                fit.settings.interval,
            ),
        )
        for design in DESIGNS
        if (own := fit.model.of_design(design)).any() and not own.all()
    ]


def mean_residual(fit: Fit, replicated: Floats, chosen: Flags) -> Floats:
    """Return the chosen rows' weighted mean of observed minus replicated effects, with shape (draws,).

    Weights come from interquartile ranges, which heavy tails do not distort.
    """
    own = replicated[:, chosen]
    weights = fit.model.ties.weights[chosen] * np.ptp(np.quantile(own, [0.25, 0.75], axis=0), axis=0) ** -2.0
    return np.asarray(np.average(unadjusted_effects(fit)[0][chosen] - own, axis=1, weights=weights))
