"""The methods text: what was done to these data, and nothing that was not."""

from collections.abc import Collection, Iterator
from importlib.metadata import version

from metadid_core.model.correlations import lacks_rho
from metadid_core.model.model import prior_name
from metadid_core.model.settings import has_trend, why_inert
from metadid_core.results.fit import Fit
from metadid_core.results.sensitivity.conclusion import claim, criterion
from metadid_core.results.sensitivity.overview import Overview
from metadid_core.results.sensitivity.trials import listed
from metadid_core.results.tables import prior_text
from metadid_core.results.wording import parameter_label, rounded
from metadid_core.studies.study import DESIGN_LABELS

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
    parts = (_data(fit), _model(fit), _priors(fit), _computation(fit), _sensitivity(fit, overview, figures))
    return [" ".join(sentences) for sentences in parts]


def _all(names: list[str]) -> str:
    return listed(names, most=len(names))


def _count(number: int) -> str:
    return "1 study" if number == 1 else f"{number:,} studies"


def _data(fit: Fit) -> Iterator[str]:
    settings, studies = fit.settings, fit.model.studies
    counts = "; ".join(f"{DESIGN_LABELS[d].lower()}: {n:,}" for d, n in fit.design_counts.items() if n)
    yield f"We analysed {fit.study_count} ({counts}) with a Bayesian hierarchical model."
    if settings.exclude:
        yield f"We left out {_count(len(settings.exclude))}, named in the notes."
    if count := sum(study.individual for study in studies):
        yield f"For {_count(count)}, individual data were reduced to each arm's means, SDs and correlation."
    if count := sum(bool(study.reported) for study in studies):
        yield f"For {_count(count)}, the reported effect and its standard error were used."
    if settings.scale == "absolute":
        yield f"Effects are differences in means, in {settings.unit.strip() or 'the units of the outcome'}."
    elif settings.scale == "smd":
        yield "Effects are standardised by the pooled baseline SD, with Hedges' small-sample correction."
        if fit.design_counts["rct"]:
            yield "Post-only studies were standardised by their pooled SD after treatment."
    else:
        yield "Effects are percentages of each study's baseline mean."
        if fit.design_counts["rct"]:
            yield "Post-only studies were divided by their control mean."
        if settings.match_r:
            yield "The divisor was taken as exact, as in R metadid 0.1.0."
        else:
            yield "The divisor's sampling error was carried by the delta method."
    if fit.mixed_directions:
        yield "Outcomes ran in both directions, and effects are stated with higher as better."
    if count := sum(lacks_rho(study, derive=not settings.match_r) for study in studies):
        learned = "rho_mean" in fit.model.priors
        how = "learned from the other studies" if learned else f"assumed to be {settings.assumed_rho:g}"
        yield f"The pre-post correlation was missing for {_count(count)}, and was {how}."
    if fit.notes:
        yield "The notes list each conversion and assumption."


def _model(fit: Fit) -> Iterator[str]:
    settings, model = fit.settings, fit.model

    def matters(name: str) -> bool:
        return not why_inert(name, model.studies, settings)

    yield (
        "Each study was treated as a 2 × 2 experiment (control and treatment, before and after), fully or "
        "partly observed, in which both arms would have changed alike without treatment (parallel trends)."
    )
    family = "Student-t" if settings.robust_heterogeneity else "normal"
    yield f"True effects were taken to follow a {family} distribution across studies."
    if "effect_trend_correlation" in model.priors:
        yield "A study's effect was allowed to be correlated with its time trend."
    if matters("time_trend"):
        if settings.time_trend == "fixed_zero":
            yield "Studies that did not measure a time trend were assumed to have none."
        elif any(has_trend(s, settings) for s in model.studies if s.design in ("did", "did_change")):
            yield "Time trends that were not measured were drawn from the distribution of those that were."
        else:
            yield "No study measured the time trend, so it rests on its prior."
    if model.trend_shifts.any():
        shift = fit.units.exact(settings.pp_trend_shift)
        yield f"Uncontrolled studies had an extra trend of {shift} {fit.units.name.removeprefix('% ')}."
    if matters("baseline_imbalance"):
        if settings.baseline_imbalance == "fixed_zero":
            yield "The arms of post-only studies were assumed to have started level."
        else:
            yield "Baseline imbalance in post-only studies came from a distribution shared across designs."
    if any(study.randomised and study.design in ("did", "rct") for study in model.studies):
        yield "Studies marked as randomised were assumed to have no true baseline imbalance."
    if any(name.startswith("delta") for name in model.priors):
        yield "Designs could differ in effect, so the pooled one is that of controlled before-after studies."
    if settings.pp_likelihood == "bivariate" and matters("pp_likelihood"):
        yield "Uncontrolled studies contributed their before and after means jointly."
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
    yield (
        f"The model is that of the R package metadid (Lambert and Poore), and was fitted with "
        f"metadid-dashboard {version('metadid-dashboard')} and random seed {fit.settings.seed}."
    )
    if fit.posterior.engine == "stan":
        yield (
            f"Stan's No-U-Turn sampler gave {draws:,} draws after warm-up (chains: {diagnostics.chains}; "
            f"largest R-hat {diagnostics.rhat:.3f}; divergent transitions: {diagnostics.divergences})."
        )
    else:
        yield (
            f"Its live engine, an adaptive importance sampler and not MCMC, gave {draws:,} resampled draws "
            f"(Pareto k {rounded(diagnostics.pareto_k or 0, 0.1)})."
        )
    error = fit.units.amount(float(fit.draws().std() / diagnostics.ess**0.5))
    yield (
        f"The pooled effect had an effective sample size of {diagnostics.ess:,.0f}, and its mean a "
        f"Monte Carlo standard error of about {error}. We report posterior medians with central "
        f"{100 * fit.units.level:g}% credible intervals."
    )


def _sensitivity(fit: Fit, overview: Overview, figures: Collection[str]) -> Iterator[str]:
    yield f"We tested the conclusion that {claim(fit)}. {criterion(fit)}"
    topics = _all(list(dict.fromkeys(overview.topics.values())))
    yield f"The live engine refitted the model with one choice changed at a time, concerning {topics}."
    yield from (sentence for key, sentence in _ALSO_DONE.items() if key in figures)
