"""Captions for the Compare charts, shared by the screen and the exported figures."""

from metadid_core.results.classical import ROW_CORRELATION
from metadid_core.results.fit import Fit
from metadid_core.results.study_estimates import REWEIGHTED
from metadid_core.studies.study import DESIGN_LABELS, by_study
from metadid_core.wording.corrections import (
    IMBALANCE,
    NAIVE_MODEL,
    OFFSETS,
    POOLED_MODEL,
    TIME_TREND,
    corrections,
)
from metadid_core.wording.units import joined, share
from pages.compare.comparison import MethodComparison

AVERAGED = (
    f"A study's rows are first averaged, assuming a correlation of {ROW_CORRELATION} between their errors."
)


def pooled(fit: Fit) -> str:
    """Define the pooled model, naming the corrections that it makes to these studies."""
    start = "The pooled model is the main analysis. It combines all the studies"
    if names := corrections(fit.model):
        return f"{start}, and allows for {joined(names)}."
    return f"{start}, and here makes no correction."


def methods(fit: Fit) -> str:
    """Return the caption that explains ordinary meta-analysis in the chart of methods."""
    regression = fit.model.regression
    ignores = " and ignores covariates" if regression.slopes or regression.multipliers else ""
    several = len(by_study(fit.model.studies)) < len(fit.model.studies)
    return (
        "Ordinary meta-analysis is the usual random-effects method (REML). It gives more weight to more precise "
        f"studies{ignores}, and its {fit.units.level_name} is a confidence interval.{f' {AVERAGED}' * several}"
    )


def gap(fit: Fit) -> str:
    """Return the caption for the chart that splits the gap between the naive and pooled estimates."""
    names = corrections(fit.model)
    sentences = ["Each bar shows how much the estimate changes when that correction is removed."]
    if OFFSETS in names and len(names) > 1:
        sentences.append("The allowance for differences between designs is removed first.")
    if TIME_TREND in names and IMBALANCE in names:
        sentences.append(
            "The sizes for time trend and baseline imbalance are averaged over both orders of removal."
        )
    return " ".join(sentences)


def weights(comparison: MethodComparison) -> str:
    """Say which design loses the most weight in going from the naive model to the pooled one."""
    own, naive = (comparison.design_weights[model] for model in (POOLED_MODEL, NAIVE_MODEL))
    if len(own) == 1:
        return "All the included studies have one design, so it has all the weight."
    design = max(own, key=lambda design: naive[design] - own[design])
    if naive[design] - own[design] < REWEIGHTED:
        return "The pooled and naive models give each design about the same weight."
    return (
        f"{DESIGN_LABELS[design]} studies have {share(naive[design])} of the weight in the naive model and "
        f"{share(own[design])} in the pooled one, which allows for {joined(corrections(comparison.pooled.model))}."
    )
