"""The methods text: what was done to these data, and nothing that was not."""

import math
from collections.abc import Collection, Iterator
from dataclasses import replace

from metadid_core import __version__
from metadid_core.engines import toolchain
from metadid_core.model.declarations import Methods
from metadid_core.model.estimate import estimate
from metadid_core.model.model import prior_name
from metadid_core.model.r_package import differences
from metadid_core.model.settings import declared, why_inert
from metadid_core.model.shared_controls import sharing
from metadid_core.results.classical import ROW_CORRELATION
from metadid_core.results.fit import Fit
from metadid_core.results.funnel import LEVEL, funnel
from metadid_core.results.sensitivity.conclusion import claim
from metadid_core.results.sensitivity.overview import overview
from metadid_core.results.sensitivity.small_studies import TOPIC
from metadid_core.studies.lists import count_of
from metadid_core.studies.study import by_study
from metadid_core.wording.assumptions import correlation_sentences
from metadid_core.wording.categories import quantity_label
from metadid_core.wording.joining import structure_sentences
from metadid_core.wording.printing import joined
from metadid_core.wording.units import rounded
from pages.checks.small_studies import egger_sentence
from pages.export.references import Cited
from pages.results.parameters import prior_text


def methods(fit: Fit, figures: Collection[str]) -> dict[str, list[str]]:
    """The sentences under each heading. `figures` are the keys of those in the report, which say what was done."""
    return {
        "Effect measure": list(_data(fit)),
        "Model": list(_model(fit)),
        "Priors": list(_priors(fit)),
        "Computation": list(_computation(fit)),
        "Other analyses": [*_classical(fit), *_sensitivity(fit, figures)],
        "Small-study effects": list(_small_studies(fit)),
    }


def _all(names: list[str]) -> str:
    return joined(names, most=len(names))


def _data(fit: Fit) -> Iterator[str]:
    studies = fit.model.studies
    yield from _scale(fit)
    if count := len(by_study(row for row in studies if row.individual)):
        yield f"For {count_of(count)}, individual data were reduced to each arm's means, SDs and correlation."
    if count := len(by_study(row for row in studies if row.reported)):
        yield f"For {count_of(count)}, the reported effect and its standard error were used."
    if fit.mixed_directions:
        yield "Outcomes ran in both directions, and effects are stated with higher as better."
    yield from correlation_sentences(fit.model)


def _scale(fit: Fit) -> Iterator[str]:
    scale = fit.settings.analysis_scale
    if scale.has_unit or not all(study.reported for study in fit.model.studies):
        yield from scale.methods(fit.model.studies, fit.settings)
    else:
        yield f"Effects are in {fit.units.name}, as reported."


def _model(fit: Fit) -> Iterator[str]:
    settings, model = fit.settings, fit.model
    yield "We pooled the studies with a Bayesian hierarchical model; this is the main analysis."
    if not all(study.traits.is_post_only for study in model.studies):
        yield (
            "Each study was treated as a 2 × 2 experiment (control and treatment, before and after), "
            "fully or partly observed."
        )
    yield from fit.assumptions
    yield from structure_sentences(model)
    if not settings.match_r and sharing(model.studies):
        yield "Studies that share a control group were analysed as arms of one study, so that it counts once."
    for name, said in declared(Methods).items():
        value = getattr(settings, name)
        if value in said.sentences and not why_inert(name, model.studies, settings):
            yield said.sentences[value]
    if settings.covariates:
        centring = "centred" if settings.center_covariates else "not centred"
        yield f"The effect was regressed on {_all(list(settings.covariates))} ({centring})."
    if settings.multiplicative_covariates:
        columns = _all(list(settings.multiplicative_covariates))
        yield f"The effect was multiplied by a factor for each category of {columns}."


def _priors(fit: Fit) -> Iterator[str]:
    names = [name for name in fit.parameters if name in fit.model.priors]
    chosen = fit.settings.priors.chosen()

    def described(name: str) -> str:
        label = quantity_label(fit.model, name)
        return f"{label[0].lower()}{label[1:]}, {prior_text(fit, name)}"

    for origin, own in (("The priors that we chose were", True), ("The default priors were", False)):
        if these := [described(name) for name in names if (prior_name(name) in chosen) == own]:
            yield f"{origin}: {'; '.join(these)}."
    if not fit.settings.analysis_scale.divides_by_baseline:
        yield f"Priors on effects, trends and imbalances are in {fit.units.for_spread().name}."


def _computation(fit: Fit) -> Iterator[str]:
    diagnostics, draws = fit.posterior.diagnostics, len(fit.draws())
    own = differences(fit.model.studies, fit.settings)
    source = f"the R package metadid 0.1.0 ({Cited.METADID})"
    yield (
        f"The model follows {source}, with these differences: {'; '.join(own)}."
        if own
        else f"The model is that of {source}."
    )
    yield f"It was fitted with metadid-dashboard {__version__} and random seed {fit.settings.seed}."
    if fit.posterior.engine == "stan":
        yield (
            f"We sampled with the No-U-Turn sampler of Stan (CmdStan {toolchain.version()}; {Cited.STAN}), and "
            f"judged convergence by R-hat ({Cited.R_HAT})."
        )
        yield (
            f"It gave {draws:,} draws after warm-up (chains: {diagnostics.chains}; largest R-hat "
            f"{diagnostics.rhat:.3f}; divergent transitions: {diagnostics.divergences})."
        )
        if diagnostics.refined:
            yield "The intervals of the means come from adaptive importance sampling, which those draws confirmed."
    else:
        yield (
            "The posterior came from its live engine, an adaptive importance sampler and not MCMC, whose "
            f"reliability was judged by Pareto k ({Cited.PARETO})."
        )
        yield f"It gave {draws:,} resampled draws, with a Pareto k of {rounded(diagnostics.pareto_k or 0, 0.1)}."
    ends = estimate(fit.marginal(), 0.95)
    error = replace(fit.units, coarsest=math.inf).amount(
        fit.posterior.interval_error * (ends.upper - ends.lower)
    )
    yield (
        f"The pooled effect had an effective sample size of {diagnostics.ess:,.0f}, and the ends of its 95% "
        f"interval a Monte Carlo standard error of about {error}."
    )
    yield f"We report posterior medians with central {100 * fit.units.level:g}% credible intervals."


def _classical(fit: Fit) -> Iterator[str]:
    if len(by_study(fit.model.studies)) > 1:
        yield (
            "I² is τ² / (τ² + v), where τ is the SD of true effects and v the typical sampling variance of a study "
            f"({Cited.I_SQUARED})."
        )
    yield (
        "For contrast, each study's uncorrected estimate (its face value) was pooled by ordinary random-effects "
        f"meta-analysis, with restricted maximum likelihood (REML; {Cited.REML})."
    )
    if len(by_study(fit.model.studies)) < len(fit.model.studies):
        yield (
            "There, in I² and in the funnel, a study with several rows counted once, by their mean, with their "
            f"errors taken to correlate by {ROW_CORRELATION}."
        )
    yield "The model was checked against studies replicated from its posterior."


def _sensitivity(fit: Fit, figures: Collection[str]) -> Iterator[str]:
    yield f"We tested the conclusion that {claim(fit)}. {claim(fit).criterion}"
    topics = _all([topic for topic in dict.fromkeys(overview(fit).topics.values()) if topic != TOPIC])
    yield f"We refitted the model by importance sampling with one choice changed at a time, concerning {topics}."
    if "leave-one-out" in figures:
        yield "Each study was left out in turn."
    if "tipping-point" in figures:
        yield "The time trend of uncontrolled studies was shifted to look for a tipping point."


def _small_studies(fit: Fit) -> Iterator[str]:
    sizes = funnel(fit)
    points = "corrected, unshrunk estimates" if sizes.corrected else "estimates at face value"
    yield f"We drew the {points} in a contour-enhanced funnel plot ({Cited.CONTOURS})."
    if sizes.asymmetry:
        yield (
            f"We tested its asymmetry, at the {LEVEL:.0%} level, by random-effects meta-regression "
            f"({Cited.KNAPP_HARTUNG}) with an intercept for each design, so that design could not pass for size. "
            "The predictor was the standard error typical of a study's design and sample size, which does not "
            f"depend on its result ({Cited.SIZE}). The adjusted estimate follows that slope to a standard error "
            f"of zero ({Cited.LIMIT})."
        )
        if any(math.isnan(row.treatment.n) for row in fit.model.studies):
            yield "Where an effect was reported without its sample size, its own standard error stood in."
    if egger_sentence(sizes):
        yield f"We also applied the mixed-effects version of Egger's test to the face values ({Cited.EGGER})."
