"""Captions for the Checks charts, shared by the screen and the exported figures."""

from metadid_core.results.fit import Fit
from metadid_core.results.funnel import Funnel
from metadid_core.results.predictive import counted
from metadid_core.wording.corrections import corrections
from metadid_core.wording.units import joined


def distributions(fit: Fit) -> str:
    """Return the caption for the observed and predicted distributions of study effects."""
    return (
        "The line shows the share of studies with an effect at or below each value, and the band shows what the "
        "model expects. If the model fits, each point on the line lies within the band with a probability of "
        f"about {100 * fit.units.level:g}% or more."
    )


def each_study(fit: Fit) -> str:
    """Return the caption for the chart of each study against its predictive interval."""
    one = "study" if counted(fit) == "studies" else "row"
    return (
        f"Each bar is the {fit.units.level_name} in which the model expects the result of such a {one}. If the "
        f"model fits, about {100 * (1 - fit.units.level):g}% or fewer of the observed results lie outside their bars."
    )


def cells(fit: Fit) -> str:
    """Return the caption for the distributions of individual participants' values."""
    return (
        "Each line shows the share of people at or below each value. If the values follow a normal distribution, "
        f"as the model assumes, each point lies within its band with a probability of about {100 * fit.units.level:g}%."
    )


def agreement(fit: Fit) -> str:
    """Return the caption for the chart of agreement between designs."""
    return (
        "Each row shows how much one design's results differ from all the other studies, after the model's "
        f"corrections. A design disagrees if its {fit.units.level_name} excludes {fit.units.null_name}. "
        "These are not differences between the subtotals of the forest plot."
    )


def funnel(found: Funnel) -> str:
    """Return the funnel plot's caption, naming the corrections applied to its points."""
    model, points = found.fit.model, "without any correction"
    if found.corrected:
        removed = corrections(model) + ["covariates"] * bool(
            model.regression.slopes or model.regression.multipliers
        )
        points = f"corrected for {joined(removed or ['random differences between groups at baseline'])}"
    averaged = " A study's rows are averaged." * (len(found.values) < len(model.studies))
    return (
        f"Each point is one study's own effect, {points}.{averaged} More precise studies are higher up. About "
        f"{100 * found.fit.units.level:g}% should lie between the dashed lines, spread evenly around the pooled "
        "effect. From dark to light, the shading shows where a study's p value is above 0.1, 0.05 and 0.01."
    )
