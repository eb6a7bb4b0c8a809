"""What stands under the charts of the checks, on screen and in a file alike."""

from metadid_core.results.fit import Fit
from metadid_core.results.funnel import Funnel
from metadid_core.results.predictive import counted
from metadid_core.wording.corrections import corrections
from metadid_core.wording.printing import joined


def distributions(fit: Fit) -> str:
    return (
        "New studies are simulated from the model. If it is right, each point on the line of observed effects "
        f"has about a {100 * fit.units.level:g}% chance, or more, of lying within the band."
    )


def each_study(fit: Fit) -> str:
    one = "study" if counted(fit) == "studies" else "row"
    return (
        f"Each bar is the {fit.units.level_name} in which the model expects such a {one}. If it is right, "
        f"about {100 * (1 - fit.units.level):g}% or fewer lie outside."
    )


def cells(fit: Fit) -> str:
    return (
        "If the values are roughly normal around the model's cell means, each point on a line has about a "
        f"{100 * fit.units.level:g}% chance of lying within its band."
    )


def agreement(fit: Fit) -> str:
    return (
        "How far each design's studies lie from the rest, after any corrections that the assumptions allow. "
        f"A design lies apart when its {fit.units.level_name} excludes {fit.units.null_name}. "
        "This is not a comparison of one subtotal with another."
    )


def funnel(found: Funnel) -> str:
    model, points = found.fit.model, "at face value"
    if found.corrected:
        removed = corrections(model) + ["covariates"] * bool(
            model.regression.slopes or model.regression.multipliers
        )
        points = f"corrected for {joined(removed or ['chance differences between arms'])}, but not shrunk"
    averaged = " A study's rows are averaged." * (len(found.values) < len(model.studies))
    return (
        f"Points are the studies' effects, {points}.{averaged} About {100 * found.fit.units.level:g}% should lie "
        "between the dashed lines, evenly about the pooled effect. From dark to light, the shades are where a "
        "study's p is above 0.1, 0.05 and 0.01."
    )
