"""The report's Methods section, which describes only the analyses that were run, and its references."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from metadid_core import __version__
from metadid_core.engines import toolchain
from metadid_core.model import (
    Methods,
    baseline_correlation,
    declared,
    differences_from_r,
    disabled_reason,
    estimate,
    expected_regression,
    grouping,
    prior_name,
)
from metadid_core.results import (
    LEVEL,
    ROW_CORRELATION,
    Fit,
    change_and_final,
    funnel,
    model_verdict,
    per_study,
)
from metadid_core.results.sensitivity.overview import TOPIC, overview
from metadid_core.results.sensitivity.refits import claim
from metadid_core.results.sensitivity.tipping import TIPPINGS
from metadid_core.studies import by_study, count_of
from metadid_core.wording import (
    correlation_sentences,
    departures,
    joined,
    quantity_label,
    rounded,
    structure_sentences,
    uninformative_sentences,
)
from pages.export.figures import TIPPING_KEYS
from pages.shared.fit_sentences import prior_text

#: Each work that the Methods may cite, by its citation in the text.
_REFERENCES = {
    "Carpenter et al., 2017": "Carpenter, B., Gelman, A., Hoffman, M., et al. (2017). Stan: A probabilistic "
    "programming language. Journal of Statistical Software. https://doi.org/10.18637/jss.v076.i01",
    "Hedges, 1981": "Hedges, L. V. (1981). Distribution theory for Glass's estimator of effect size and related "
    "estimators. Journal of Educational Statistics, 6(2), 107–128. https://doi.org/10.3102/10769986006002107",
    "Hedges et al., 1999": "Hedges, L. V., Gurevitch, J., & Curtis, P. S. (1999). The meta-analysis of response "
    "ratios in experimental ecology. Ecology, 80(4), 1150–1156.",
    "Higgins & Thompson, 2002": "Higgins, J. P. T., & Thompson, S. G. (2002). Quantifying heterogeneity in a "
    "meta-analysis. Statistics in Medicine, 21(11), 1539–1558. https://doi.org/10.1002/sim.1186",
    "Knapp & Hartung, 2003": "Knapp, G., & Hartung, J. (2003). Improved tests for a random effects meta-regression "
    "with a single covariate. Statistics in Medicine, 22(17), 2693–2710. https://doi.org/10.1002/sim.1482",
    "Lambert & Poore, n.d.": "Lambert, B., & Poore, J. (n.d.). metadid (Version 0.1.0) [R package].",
    "Minka, 2001": "Minka, T. P. (2001). Expectation propagation for approximate Bayesian inference. Proceedings of "
    "the 17th Conference on Uncertainty in Artificial Intelligence, 362–369.",
    "Peters et al., 2008": "Peters, J. L., Sutton, A. J., Jones, D. R., Abrams, K. R., & Rushton, L. (2008). "
    "Contour-enhanced meta-analysis funnel plots help distinguish publication bias from other causes of asymmetry. "
    "Journal of Clinical Epidemiology, 61(10), 991–996. https://doi.org/10.1016/j.jclinepi.2007.11.010",
    "Pustejovsky & Rodgers, 2019": "Pustejovsky, J. E., & Rodgers, M. A. (2019). Testing for funnel plot asymmetry "
    "of standardized mean differences. Research Synthesis Methods, 10(1), 57–71. https://doi.org/10.1002/jrsm.1332",
    "Stanley & Doucouliagos, 2014": "Stanley, T. D., & Doucouliagos, H. (2014). Meta-regression approximations to "
    "reduce publication selection bias. Research Synthesis Methods, 5(1), 60–78. https://doi.org/10.1002/jrsm.1095",
    "Sterne & Egger, 2005": "Sterne, J. A. C., & Egger, M. (2005). Regression methods to detect publication and "
    "other bias in meta-analysis. In H. R. Rothstein, A. J. Sutton, & M. Borenstein (Eds.), Publication bias in "
    "meta-analysis: Prevention, assessment and adjustments (pages 99–110). Wiley.",
    "Vehtari et al., 2021": "Vehtari, A., et al. (2021). Rank-normalization, folding, and localization: An improved "
    "R-hat for assessing convergence of MCMC. Bayesian Analysis, 16(2). https://doi.org/10.1214/20-BA1221",
    "Vehtari et al., 2024": "Vehtari, A., et al. (2024). Pareto smoothed importance sampling. Journal of Machine "
    "Learning Research, 25(72). https://jmlr.org/papers/v25/19-556.html",
    "Viechtbauer, 2005": "Viechtbauer, W. (2005). Bias and efficiency of meta-analytic variance estimators in the "
    "random-effects model. Journal of Educational and Behavioral Statistics, 30(3), 261–293. "
    "https://doi.org/10.3102/10769986030003261",
}


def references(text: str) -> list[str]:
    """Return the full reference of each work that the text cites."""
    return [reference for citation, reference in _REFERENCES.items() if citation in text]


def methods(fit: Fit, figures: Collection[str], subgroup_columns: Sequence[str] = ()) -> dict[str, list[str]]:
    """Return the sentences of the Methods, by heading.

    `figures` holds the keys of the report's figures, which show which sensitivity analyses were run.
    """
    return {
        "Effect measure": list(_data(fit)),
        "Model": list(_model(fit)),
        "Heterogeneity and subgroups": list(_heterogeneity(fit, subgroup_columns)),
        "Comparison with other methods": list(_other_methods(fit)),
        "Sensitivity analyses": list(_sensitivity(fit, figures)),
        "Small-study effects": list(_small_studies(fit)),
        "Technical details: priors": list(_priors(fit)),
        "Technical details: computation": list(_computation(fit)),
    }


def _all(names: list[str]) -> str:
    """Join names into a list without shortening it."""
    return joined(names, most=len(names))


def _data(fit: Fit) -> Iterator[str]:
    """Yield sentences on the effect measure and on how the studies' data were used."""
    studies, scale = fit.model.studies, fit.settings.analysis_scale
    if scale.has_unit or scale.display.log_axis or not all(study.reported for study in studies):
        yield from scale.methods(studies, fit.settings)
    else:
        yield f"Effects are in {fit.units.name}, as reported."
    if count := len(by_study(row for row in studies if row.individual)):
        yield f"For {count_of(count)}, individual data were reduced to each group's means, SDs and correlation."
    if count := len(by_study(row for row in studies if row.reported)):
        yield f"For {count_of(count)}, the reported effect and its standard error were used."
    if fit.mixed_directions:
        yield "Outcomes ran in both directions, and effects are stated with higher as better."
    yield from correlation_sentences(fit.model)
    yield from uninformative_sentences(fit.analysis)
    if found := fit.absolute_effect:
        yield (
            f"For the absolute effect, we applied the pooled {fit.units.name} "
            f"and the ends of its interval to one {'rate' if found.exposure else 'risk'} without treatment "
            f"({found.source}), which was taken as known."
        )


def _model(fit: Fit) -> Iterator[str]:
    """Yield sentences on the model and its assumptions."""
    settings, model = fit.settings, fit.model
    yield "We combined the studies in a Bayesian random-effects model (the pooled model), which is the main analysis."
    yield (
        f"We report each estimate as a median with a {100 * fit.units.level:g}% credible interval, which has that "
        "probability of containing the true value, given the studies and the assumptions."
    )
    if not all(study.traits.is_post_only for study in model.studies):
        cells = "counts" if fit.units.display.of_events else "means"
        yield (
            f"A controlled before-after study has four {cells}: those of a treatment group and a control group, before "
            f"and after treatment. The model treats other designs as such studies with some of those {cells} missing. "
            "The time trend is the change that would have happened without treatment, and baseline imbalance is a "
            "difference between the groups before treatment."
        )
    yield from fit.assumptions
    yield from structure_sentences(model)
    if not settings.match_r and grouping.shared_control_groups(model.studies):
        yield "Studies that share a control group were analysed as arms of one study, so that it counts once."
    for name, said in declared(Methods).items():
        value = settings.in_use(name)
        if value in said.sentences and not disabled_reason(name, model.studies, settings):
            yield said.sentences[value]
    if settings.covariates:
        centring = "centred" if settings.center_covariates else "not centred"
        yield f"The effect was allowed to depend on {_all(list(settings.covariates))} (meta-regression, {centring})."
    if settings.multiplicative_covariates:
        columns = _all(list(settings.multiplicative_covariates))
        yield f"The effect was multiplied by a factor for each category of {columns}."


def _priors(fit: Fit) -> Iterator[str]:
    """Yield sentences that list the chosen and default priors."""
    names = [name for name in fit.parameters if name in fit.model.priors]
    chosen = fit.settings.priors.chosen()

    def described(name: str) -> str:
        """Return a parameter's label followed by a description of its prior."""
        label = quantity_label(fit.model, name)
        return f"{label[0].lower()}{label[1:]}, {prior_text(fit, name)}"

    yield "A prior states what is assumed about a quantity before seeing the studies."
    for origin, own in (("The priors that we chose were", True), ("The default priors were", False)):
        if these := [described(name) for name in names if (prior_name(name) in chosen) == own]:
            yield f"{origin}: {'; '.join(these)}."
    if not (fit.units.display.is_percent or fit.units.display.log_axis):
        yield f"Priors on effects, trends and imbalances are in {fit.units.name}."


def _computation(fit: Fit) -> Iterator[str]:
    """Yield sentences on the software, the sampler and its diagnostics."""
    diagnostics, draws = fit.posterior.diagnostics, len(fit.draws())
    own = differences_from_r(fit.model.studies, fit.settings)
    source = "the R package metadid 0.1.0 (Lambert & Poore, n.d.)"
    if own:
        yield f"The model follows {source}, with these differences: {'; '.join(own)}."
    else:
        yield f"The model is that of {source}."
    yield f"It was fitted with metadid-dashboard {__version__} and random seed {fit.settings.seed}."
    if fit.posterior.engine == "stan":
        yield (
            f"We sampled with the No-U-Turn sampler of Stan (CmdStan {toolchain.version()}; Carpenter et al., 2017), "
            "and judged convergence by R-hat (Vehtari et al., 2021)."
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
            "reliability was judged by Pareto k (Vehtari et al., 2024)."
        )
        yield f"It gave {draws:,} resampled draws, with a Pareto k of {rounded(diagnostics.pareto_k or 0, 0.1)}."
    ends = estimate(fit.marginal(), 0.95)
    unrounded = replace(fit.units.for_spread(), coarsest=math.inf)
    error = unrounded.amount(fit.posterior.interval_error * (ends.upper - ends.lower))
    yield (
        f"The pooled effect had an effective sample size of {diagnostics.ess:,.0f}, and the ends of its 95% "
        f"interval a Monte Carlo standard error of about {error}."
    )


def _other_methods(fit: Fit) -> Iterator[str]:
    """Yield sentences on ordinary meta-analysis, the naive model and the model checks."""
    yield (
        "For comparison, we pooled each study's uncorrected result (its face value) by ordinary random-effects "
        "meta-analysis, with restricted maximum likelihood (REML; Viechtbauer, 2005)."
    )
    if per_study.has_several_rows(fit):
        yield (
            "In that analysis, in I² and in the funnel plot, a study with several rows counted once, by their mean, "
            f"and its rows were treated as related (correlation {ROW_CORRELATION})."
        )
    if change_and_final(fit):
        yield "Studies with baselines for both groups were also pooled by final values and by change scores."
    if names := departures.corrections(fit.model):
        yield f"We also fitted a naive model, which is the pooled model with no allowance for {joined(names)}."
    if len(names) > 1:
        yield "We removed each correction in turn, to see how much of the difference between the models it explains."
    yield "We checked the pooled model by comparing the real studies with studies simulated from it."


def _sensitivity(fit: Fit, figures: Collection[str]) -> Iterator[str]:
    """Yield sentences on the conclusion tested and on each sensitivity analysis."""
    source = "" if fit.settings.conclusion or fit.benefit else ", which we chose after seeing the result"
    yield f"We tested the conclusion that {claim(fit)}{source}. {claim(fit).criterion}"
    topics = _all([topic for topic in dict.fromkeys(overview(fit).topics.values()) if topic != TOPIC])
    yield f"We repeated the analysis with one choice changed at a time. The choices concerned {topics}."
    if not disabled_reason("regression_to_mean", fit.model.studies, fit.settings):
        yield (
            "Groups that are picked for high or low values tend to move back towards the average (regression to the "
            "mean), so their trends are not parallel."
        )
        basis = (
            "an assumption, because the studies give nothing to base it on"
            if baseline_correlation(fit.model) is None
            else "one minus the pre-post correlation, as reported or else assumed, which is close to adjusting for "
            "baseline by analysis of covariance"
        )
        # These are yielded together, because a report of several outcomes moves common sentences to the front.
        yield (
            "For studies that were not randomised, we compared the result with no regression to the mean and the "
            f"result if {departures.closing(expected_regression(fit.model))}. That share is {basis}."
        )
    if "leave-one-out" in figures:
        yield "Each study was left out in turn."
    if varied := [TIPPINGS[setting].topic for setting, key in TIPPING_KEYS.items() if key in figures]:
        yield f"We varied {_all(varied)} to find where the conclusion changes (tipping point)."
    if "scenarios" in figures:
        yield "We also fitted named scenarios, whose settings are listed in the supplement."


def _small_studies(fit: Fit) -> Iterator[str]:
    """Yield sentences on the funnel plot and the tests of its asymmetry."""
    sizes = funnel(fit)
    points = "corrected results" if sizes.corrected_for else "uncorrected results"
    yield (
        "Small studies may find different effects from large ones, for example through publication bias. To look "
        f"for this, we drew the studies' {points} in a contour-enhanced funnel plot (Peters et al., 2008)."
    )
    if sizes.asymmetry:
        yield (
            f"We tested its asymmetry, at the {LEVEL:.0%} significance level, by random-effects meta-regression "
            "(Knapp & Hartung, 2003) that compared small and large studies of the same design. "
            "We measured a study's size by the standard error expected for its design and "
            f"{'exposure' if fit.settings.analysis_scale.uses_exposure else 'number of participants'} "
            "(Pustejovsky & Rodgers, 2019). The adjusted estimate extrapolates to a very large study, "
            "with a standard error of zero (Stanley & Doucouliagos, 2014)."
        )
        if not all(row.treatment.n > 0 or row.treatment.post.exposure > 0 for row in fit.model.studies):
            yield "Where an effect was reported without its sample size, its own standard error was used."
    if model_verdict.egger_sentence(sizes):
        test = "the mixed-effects version of Egger's test"
        yield f"We also applied {test} to the uncorrected results (Sterne & Egger, 2005)."


def _heterogeneity(fit: Fit, columns: Sequence[str]) -> Iterator[str]:
    """Yield the definitions of heterogeneity, the prediction interval and I², and any subgroups by `columns`."""
    yield (
        f"Heterogeneity is given as the standard deviation (SD) of the true effects {per_study.between(fit)}"
        f"{' on the log scale' * fit.units.display.log_axis}, also called tau. "
        "The prediction interval is the range in which the true effect of a new, similar study would probably lie."
    )
    if len(by_study(fit.model.studies)) > 1:
        yield (
            "I² is the percentage of the variation between the studies' results that is due to heterogeneity "
            "rather than sampling error (Higgins & Thompson, 2002)."
        )
    if columns:
        yield (
            f"We compared subgroups by {_all(list(columns))}. For each comparison, one model estimated the average "
            "effect in every subgroup of two or more studies, and the differences between the subgroups, assuming "
            "the same heterogeneity within each."
        )
