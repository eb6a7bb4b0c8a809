"""The posteriors of named scenarios, overlaid."""

from itertools import cycle

import altair as alt

from metadid_core.charts.density import Curve, Window, density_chart
from metadid_core.results.fit import Fit
from metadid_core.results.sensitivity.conclusion import Conclusion
from metadid_core.results.sensitivity.scenarios import ScenarioFits
from metadid_core.wording.trial_tables import OWN

COLOURS = ("#E69F00", "#009E73", "#0B7FC2", "#CC79A7", "#D55E00", "#56B4E9", "#8A8F98", "#B5A800")


def scenario_chart(scenarios: ScenarioFits) -> alt.LayerChart:
    """Overlay the posteriors of the scenarios. One that equals the main analysis is dashed, so both can be seen."""
    own = scenarios.fit
    curves = [Curve(OWN, own.marginal())]
    for (scenario, fit), colour in zip(scenarios.fits.items(), cycle(COLOURS)):
        if isinstance(fit, Fit):
            curves.append(Curve(f"“{scenario.name}”", fit.marginal(), colour, ghost=fit is own))
    boundary = Conclusion.of(own).boundary
    markers = [("Smallest effect that matters", boundary)] if boundary else []
    return density_chart(curves, own.units, Window.around(*(c.marginal for c in curves)), markers=markers)
