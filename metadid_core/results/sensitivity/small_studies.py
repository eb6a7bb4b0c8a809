"""The pooled effect as it would be if small studies found what very large ones do."""

import numpy as np
from scipy import stats

from metadid_core.model.estimate import Estimate, tails
from metadid_core.results.funnel import Funnel
from metadid_core.results.sensitivity.refit import Summary
from metadid_core.results.sensitivity.trials import Trial
from metadid_core.results.weights import study_weights

TOPIC, LABEL = "small-study effects", "Adjusted for small-study effects"
UNCOUNTED = (
    "The adjustment for small-study effects predicts what a very large study would find, so its interval is wide. "
    "It counts only where small studies clearly favour the conclusion more than large ones do."
)


def adjusted_effect(studies: Funnel) -> Estimate | None:
    """Return the pooled effect minus the part due to funnel asymmetry, or None if that cannot be estimated.

    The slope is estimated within designs, so its error is nearly independent of that of the pooled effect.
    """
    if not (line := studies.asymmetry):
        return None
    fit, own = studies.fit, studies.fit.estimate()
    smallness = study_weights(fit) @ studies.smallness[studies.studies.owners]
    value = own.value - line.slope * smallness
    doubt = stats.t.ppf(tails(fit.settings.interval)[-1], line.df) * line.error * smallness
    below, above = np.hypot([own.value - own.lower, own.upper - own.value], doubt)
    return Estimate(float(value), float(value - below), float(value + above))


def adjusted_trial(studies: Funnel) -> Trial | None:
    """Return the adjusted effect as a row for the overview. No setting produces it, so it cannot be loaded."""
    effect = adjusted_effect(studies)
    return Trial(LABEL, {}, Summary(effect, studies.fit.heterogeneity)) if effect else None
