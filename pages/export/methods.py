"""The methods text: what was done to these data, and nothing that was not."""

from collections.abc import Collection, Iterator
from importlib.metadata import version

from metadid_core.model.declarations import Methods
from metadid_core.model.estimate import estimate
from metadid_core.model.model import prior_name
from metadid_core.model.r_package import differences
from metadid_core.model.settings import declared, why_inert
from metadid_core.results.fit import Fit
from metadid_core.results.sensitivity.conclusion import claim
from metadid_core.results.sensitivity.overview import Overview
from metadid_core.studies.study import DESIGN_LABELS
from metadid_core.wording.assumptions import correlation_sentences
from metadid_core.wording.printing import joined
from metadid_core.wording.units import count_of, parameter_label, rounded
from pages.results.parameters import prior_text

#: What a review must also report, and only its authors can judge.
BLANKS = (
    "[To be completed by the authors: how studies were found and chosen; their risk of bias; bias from "
    "missing results; and the certainty of the evidence.]"
)
_ALSO_DONE = {
    "leave-one-out": "Each study was left out in turn.",
    "tipping-point": "The time trend of uncontrolled studies was shifted to look for a tipping point.",
    "predictive-check": "The model was checked against studies replicated from its posterior.",
    "methods": "For contrast, face values were also pooled by ordinary random-effects meta-analysis (REML).",
}


def methods(fit: Fit, overview: Overview, figures: Collection[str]) -> list[str]:
    """Paragraphs on the data, the model, the priors, the computation and the sensitivity analysis.

    `figures` are the keys of those in the report, which say what else was done.
    """
    return [*model_methods(fit), " ".join(_sensitivity(fit, overview, figures))]


def model_methods(fit: Fit) -> list[str]:
    """The paragraphs that need no further fits."""
    return [" ".join(part(fit)) for part in (_data, _model, _priors, _computation)]


def _all(names: list[str]) -> str:
    return joined(names, most=len(names))


def _data(fit: Fit) -> Iterator[str]:
    settings, studies = fit.settings, fit.model.studies
    counts = "; ".join(f"{DESIGN_LABELS[d].lower()}: {n:,}" for d, n in fit.design_counts.items() if n)
    yield f"We analysed {fit.study_count} ({counts}) with a Bayesian hierarchical model."
    if settings.exclude:
        yield f"We left out {count_of(len(settings.exclude))}, named in the notes."
    if count := sum(study.individual for study in studies):
        yield f"For {count_of(count)}, individual data were reduced to each arm's means, SDs and correlation."
    if count := sum(bool(study.reported) for study in studies):
        yield f"For {count_of(count)}, the reported effect and its standard error were used."
    yield from _scale(fit)
    if fit.mixed_directions:
        yield "Outcomes ran in both directions, and effects are stated with higher as better."
    yield from correlation_sentences(fit.model)
    if fit.notes:
        yield "The notes list each conversion and assumption."


def _scale(fit: Fit) -> Iterator[str]:
    settings = fit.settings
    designs = {study.design for study in fit.model.studies if not study.reported}
    if settings.scale == "absolute":
        yield f"Effects are differences in means, in {settings.unit.strip() or 'the units of the outcome'}."
    elif not designs:
        yield f"Effects are in {fit.units.name}, as reported."
    elif settings.scale == "smd":
        sd = "SD after treatment" if designs == {"rct"} else "baseline SD"
        yield f"Effects are standardised by the pooled {sd}, with Hedges' small-sample correction."
        if designs > {"rct"}:
            yield "Post-only studies were standardised by their pooled SD after treatment."
    else:
        mean = "control mean" if designs == {"rct"} else "baseline mean"
        yield f"Each study's effect was divided by its {mean}."
        if designs > {"rct"}:
            yield "For post-only studies, that was the control mean after treatment."
        if settings.match_r or designs == {"did_change"}:
            yield "The divisor was taken as exact."
        else:
            but = ", except in change-score studies" if "did_change" in designs else ""
            yield f"The divisor's sampling error was carried by the delta method{but}."


def _model(fit: Fit) -> Iterator[str]:
    settings, model = fit.settings, fit.model
    if not model.of_design("rct").all():
        yield (
            "Each study was treated as a 2 × 2 experiment (control and treatment, before and after), "
            "fully or partly observed."
        )
    yield from fit.assumptions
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
        label = parameter_label(name)
        return f"{label[0].lower()}{label[1:]}, {prior_text(fit, name)}"

    for origin, own in (("The priors that we chose were", True), ("The default priors were", False)):
        if these := [described(name) for name in names if (prior_name(name) in chosen) == own]:
            yield f"{origin}: {'; '.join(these)}."
    if fit.settings.scale != "relative":
        yield f"Priors on effects, trends and imbalances are in {fit.units.name}."


def _computation(fit: Fit) -> Iterator[str]:
    diagnostics, draws = fit.posterior.diagnostics, len(fit.draws())
    own = differences(fit.model.studies, fit.settings)
    source = "the R package metadid 0.1.0 (Lambert and Poore)"
    yield (
        f"The model follows {source}, with these differences: {'; '.join(own)}."
        if own
        else f"The model is that of {source}."
    )
    yield f"It was fitted with metadid-dashboard {version('metadid-dashboard')} and random seed {fit.settings.seed}."
    if fit.posterior.engine == "stan":
        yield (
            f"Stan's No-U-Turn sampler gave {draws:,} draws after warm-up (chains: {diagnostics.chains}; "
            f"largest R-hat {diagnostics.rhat:.3f}; divergent transitions: {diagnostics.divergences})."
        )
        if diagnostics.refined:
            yield "The intervals of the means come from adaptive importance sampling, which those draws confirmed."
    else:
        yield (
            f"Its live engine, an adaptive importance sampler and not MCMC, gave {draws:,} resampled draws "
            f"(Pareto k {rounded(diagnostics.pareto_k or 0, 0.1)})."
        )
    ends = estimate(fit.marginal(), 0.95)
    error = fit.units.amount(fit.posterior.interval_error * (ends.upper - ends.lower))
    yield (
        f"The pooled effect had an effective sample size of {diagnostics.ess:,.0f}, and the ends of its 95% "
        f"interval a Monte Carlo standard error of about {error}. We report posterior medians with central "
        f"{100 * fit.units.level:g}% credible intervals."
    )


def _sensitivity(fit: Fit, overview: Overview, figures: Collection[str]) -> Iterator[str]:
    yield f"We tested the conclusion that {claim(fit)}. {claim(fit).criterion}"
    topics = _all(list(dict.fromkeys(overview.topics.values())))
    yield f"The live engine refitted the model with one choice changed at a time, concerning {topics}."
    yield from (sentence for key, sentence in _ALSO_DONE.items() if key in figures)
