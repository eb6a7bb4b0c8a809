"""What stands under the charts of the comparison, on screen and in a file alike."""

from metadid_core.results.classical import ROW_CORRELATION
from metadid_core.results.fit import Fit
from metadid_core.results.weights import REWEIGHTED
from metadid_core.studies.study import DESIGN_LABELS, by_study
from metadid_core.wording.corrections import (
    IMBALANCE,
    NAIVE_MODEL,
    OFFSETS,
    POOLED_MODEL,
    TIME_TREND,
    corrections,
)
from metadid_core.wording.printing import joined, share
from pages.compare.comparison import Comparison

AVERAGED = f"A study's rows are first averaged, taking their errors to correlate by {ROW_CORRELATION}."


def pooled(fit: Fit) -> str:
    if names := corrections(fit.model):
        return f"The main analysis. It allows for {joined(names)}."
    return "The main analysis. It has no correction that the naive model lacks."


def methods(fit: Fit) -> str:
    regression = fit.model.regression
    ignores = ", without covariates" if regression.slopes or regression.multipliers else ""
    several = len(by_study(fit.model.studies)) < len(fit.model.studies)
    return (
        f"Ordinary meta-analysis (REML) pools face values by inverse variance{ignores}, and its "
        f"{fit.units.level_name} is a confidence interval.{f' {AVERAGED}' * several}"
    )


def gap(fit: Fit) -> str:
    names = corrections(fit.model)
    sentences = [
        "Each bar is how far the estimate moves towards the naive one when that correction is dropped."
    ]
    if OFFSETS in names and len(names) > 1:
        sentences.append("Offsets are dropped first.")
    if TIME_TREND in names and IMBALANCE in names:
        sentences.append("Where trend and imbalance have a bar each, it is the mean over both orders.")
    return " ".join(sentences)


def weights(comparison: Comparison) -> str:
    own, naive = (comparison.design_weights[model] for model in (POOLED_MODEL, NAIVE_MODEL))
    if len(own) == 1:
        return "All the included studies have one design, so it has all the weight."
    design = max(own, key=lambda design: naive[design] - own[design])
    if naive[design] - own[design] < REWEIGHTED:
        return "The pooled and naive models weigh the designs much alike."
    return (
        f"{DESIGN_LABELS[design]} studies have {share(naive[design])} of the weight in the naive model and "
        f"{share(own[design])} in the pooled one, which allows for {joined(corrections(comparison.pooled.model))}."
    )
