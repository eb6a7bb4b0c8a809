"""The funnel plot's studies, and the region in which the model expects them."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from metadid_core.model.arrays import Floats
from metadid_core.model.estimate import Estimate, tails
from metadid_core.model.generative import effect_evidence
from metadid_core.results.face_values import face_values
from metadid_core.results.fit import POOLED, Fit
from pages.shared.study_results import face_values_less_bias


@dataclass(frozen=True, eq=False)
class Funnel:
    """Each study less all that the model explains, so that a design or a covariate cannot pass for asymmetry."""

    fit: Fit
    values: Floats
    errors: Floats  # with the doubt about any trend or imbalance that was borrowed

    @property
    def corrected(self) -> bool:
        return not np.allclose(self.values, face_values(self.fit)[0], atol=0)

    def expected(self, error: float) -> Estimate:
        """Where a study with this standard error should lie."""
        medians, upper = self.fit.medians, tails(self.fit.settings.interval)[-1]
        between = medians["treatment_effect_sd"] * stats.t.ppf(upper, medians.get("nu", np.inf))
        center, reach = medians[POOLED].item(), np.hypot(error * stats.norm.ppf(upper), between).item()
        return Estimate(center, center - reach, center + reach)


def funnel(fit: Fit) -> Funnel:
    medians = fit.medians
    explained = fit.model.regression.mean(medians)[:, 0] - medians[POOLED]
    # The spread of effects between studies is no part of one study's error.
    _, (information,) = effect_evidence(fit.model, medians | {"treatment_effect_sd": np.zeros(1)})
    return Funnel(fit, face_values_less_bias(fit) - explained, information**-0.5)
