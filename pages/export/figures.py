"""Every figure of an analysis, with a title and a caption. A chart is not computed until it is drawn."""

import textwrap
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, Literal

from metadid_core.charts.density import Curve, Window, density_chart
from metadid_core.charts.pp_checks import pp_check_cdf, pp_check_effects
from metadid_core.charts.sensitivity import (
    overview_chart,
    refit_chart,
    scenario_chart,
    specification_chart,
    sweep_chart,
    tipping_chart,
)
from metadid_core.charts.style import Chart
from metadid_core.engines.posterior import POOLED, FitError
from metadid_core.model.extrapolation import trend_columns
from metadid_core.results import moderators, predictive
from metadid_core.results.cross_validation import cross_validate_trend
from metadid_core.results.fit import Fit
from metadid_core.results.funnel import funnel
from metadid_core.results.method_comparison import compare_methods
from metadid_core.results.model_verdict import design_checks
from metadid_core.results.moderators import control_changes
from metadid_core.results.sensitivity.influence import leave_one_out
from metadid_core.results.sensitivity.overview import overview
from metadid_core.results.sensitivity.refits import claim
from metadid_core.results.sensitivity.scenarios import fit_scenarios
from metadid_core.results.sensitivity.specifications import specification_curve
from metadid_core.results.sensitivity.sweeps import SweptSetting, knobs, sweep
from metadid_core.results.sensitivity.tipping import tipping_point, why_no_tipping
from metadid_core.results.study_results import study_results
from metadid_core.results.subgroups import subgroup_effects
from metadid_core.studies.problems import DataError
from metadid_core.studies.study import by_study
from metadid_core.wording.departures import corrections
from metadid_core.wording.units import on_effect_scale, parameter_label
from pages.checks import check_charts as check_captions
from pages.checks import cross_validation_view
from pages.checks.check_charts import agreement_chart, funnel_chart, trace_chart
from pages.compare import comparison_text as compare_captions
from pages.compare.comparison_charts import design_weight_chart, gap_chart, methods_chart, posteriors_chart
from pages.export.rendering import Format, convert, draw
from pages.export.subject import ExportedOutcome
from pages.results.charts import bubble_chart, difference_chart, subgroup_chart, trend_caption, trend_chart
from pages.results.forest.chart import forest_pages
from pages.shared import fit_sentences
from pages.shared.fit_sentences import probability_of_benefit, rows_caption

Section = Literal["results", "studies", "comparison", "sensitivity", "checks", "diagnostics"]
#: In the main report, in its supplement, in the ZIP alone, or too slow or numerous to make unasked.
Use = Literal["report", "supplement", "archive", "request"]
#: What a figure raises when it needs a further fit that these data cannot give.
UNDRAWABLE = (DataError, FitError)
FOREST_ROWS = 250  # in one file
UPRIGHT_ROWS, LANDSCAPE_ROWS = 36, 21  # on a printed page, at 7 pt
MANY_STUDIES, MOST_INFLUENTIAL = 150, 20
NARROW_PLOT_WIDTH, PLOT_WIDTH, WIDE_PLOT_WIDTH = 260, 400, 600
INK = "#1A1C20"


@dataclass(frozen=True, eq=False)
class Figure:
    """An exportable figure, whose chart is built on demand.

    `width` is that of the plot area. `use` says where the figure appears unasked; any can be downloaded
    singly.
    """

    key: str  # its file's name, so never the user's text
    section: Section
    title: str
    caption: str
    chart: Callable[[], Chart]
    width: int = WIDE_PLOT_WIDTH
    use: Use = "report"
    scaled: bool = True  # whether its axis is on the analysis's scale
    landscape: bool = False  # whether a report turns its page


def figures(subject: ExportedOutcome, *, printed: bool = False) -> list[Figure]:
    """List all of an outcome's figures. With `printed`, the forest plot is split to fit printed pages."""
    fit = subject.fit
    return [
        *_results(fit),
        *_covariates(fit),
        *_forest(subject, printed),
        *_comparison(fit),
        *_sensitivity(subject),
        *_checks(fit),
    ]


def _results(fit: Fit) -> Iterator[Figure]:
    """Yield the figures of the posterior and of the time trend."""
    units, boundary = fit.units, probability_of_benefit(fit).boundary
    yield Figure(
        "posterior",
        "results",
        "Posterior of the pooled effect",
        f"The higher the curve, the more probable that value of the effect. The {units.level_name} is shaded.",
        lambda: density_chart(
            [Curve("Pooled effect", fit.marginal())],
            units,
            Window.around(fit.marginal(), include=[0]),
            markers=[("Smallest effect that matters", boundary)] if boundary else [],
            height=200,
        ),
        use="supplement",
    )
    if changes := control_changes(fit):
        for number, column in enumerate(trend_columns(fit.model) or [None], 1):
            yield Figure(
                "time-trend" if number == 1 else f"time-trend-{number}",
                "results",
                "Change without treatment",
                trend_caption(fit, changes, column),
                partial(trend_chart, fit, changes, column),
                use="supplement",
            )


def _covariates(fit: Fit) -> Iterator[Figure]:
    """Yield a bubble plot for each numeric covariate, and subgroup charts for each categorical one."""
    units = fit.units

    def bubbles(covariate: moderators.Covariate) -> Chart:
        return bubble_chart(fit, covariate, study_results(fit))

    for number, covariate in enumerate(moderators.covariates(fit), 1):
        key, title = f"covariate-{number}", covariate.heading
        others = f"with {units.level_name}, and any other covariate at its average."
        if covariate.values:
            caption = f"{predictive.counted(fit).capitalize()} with more weight are drawn larger. "
            caption += f"The line is the mean effect, {others}"
            yield Figure(key, "results", title, caption, partial(bubbles, covariate))
        elif found := subgroup_effects(fit, covariate.column):
            caption = f"The mean effect of the studies in each category, with {units.level_name}."
            yield Figure(
                key, "results", title, caption, partial(subgroup_chart, found), PLOT_WIDTH, "supplement"
            )
            if found.differences:
                title, caption = (
                    f"Differences by {covariate.column}",
                    f"Each difference has its {units.level_name}.",
                )
                yield Figure(
                    f"{key}-differences",
                    "results",
                    title,
                    caption,
                    partial(difference_chart, found),
                    PLOT_WIDTH,
                    "archive",
                )


def _forest(subject: ExportedOutcome, printed: bool) -> Iterator[Figure]:
    """Yield the forest plot, in parts if it is too long."""
    paged = partial(forest_pages, subject.fit, subject.work.forest)
    wide = paged(FOREST_ROWS)[0].layout.wide
    pages = paged((LANDSCAPE_ROWS if wide else UPRIGHT_ROWS) if printed else FOREST_ROWS)
    for number, page in enumerate(pages, 1):
        key, part = (f"-{number:02}", f", part {number} of {len(pages)}") if len(pages) > 1 else ("", "")
        yield Figure(
            f"forest{key}",
            "studies",
            f"Forest plot{part}",
            page.caption,
            page.chart,
            page.layout.width,
            landscape=wide,
        )


def _comparison(fit: Fit) -> Iterator[Figure]:
    """Yield the figures that compare the pooled model with other methods."""
    comparison = cache(partial(compare_methods, fit))

    yield Figure(
        "methods",
        "comparison",
        "The pooled effect by each method",
        f"{compare_captions.pooled_model_definition(fit)} {fit_sentences.NAIVE} "
        + compare_captions.methods_caption(fit),
        lambda: methods_chart(comparison()),
        PLOT_WIDTH,
        "supplement",
    )
    yield Figure(
        "design-weights",
        "comparison",
        "Weight of each design",
        "The share of the total weight that each method gives to each design.",
        lambda: design_weight_chart(comparison()),
        use="archive",
        scaled=False,
    )
    if corrections(fit.model):
        yield Figure(
            "naive-posterior",
            "comparison",
            "Pooled and naive models",
            f"{compare_captions.pooled_model_definition(fit)} {fit_sentences.NAIVE}",
            lambda: posteriors_chart(comparison(), height=200),
            use="archive",
        )
        title = "From the pooled estimate to the naive one"
        yield Figure(
            "naive-gap",
            "comparison",
            title,
            compare_captions.gap_caption(fit),
            lambda: gap_chart(comparison()),
            use="archive",
        )


def _sensitivity(subject: ExportedOutcome) -> Iterator[Figure]:
    """Yield the figures of the sensitivity analyses."""
    fit, count = subject.fit, len(by_study(subject.fit.model.studies))
    # Each of these needs dozens of fits, which for a long table is too many to make unasked.
    use: Use = "supplement" if count <= MANY_STUDIES else "request"

    def figure(key: str, title: str, caption: str, chart: Callable[[], Chart], use: Use) -> Figure:
        caption += (
            f" The shaded area shows the effects that agree with the conclusion. {claim(fit).criterion}"
        )
        width = NARROW_PLOT_WIDTH if key in ("sensitivity", "leave-one-out") else WIDE_PLOT_WIDTH
        return Figure(key, "sensitivity", title, caption, chart, width, use)

    def influence() -> Chart:
        return refit_chart(fit, leave_one_out(fit).rows(MOST_INFLUENTIAL), zoom=True)

    def swept(knob: SweptSetting) -> Chart:
        return sweep_chart(sweep(fit, knob))

    title, caption = (
        "The conclusion under other choices",
        "Each row repeats the analysis with one choice changed.",
    )
    yield figure("sensitivity", title, caption, lambda: overview_chart(fit, overview(fit)), "report")
    if count > 1:
        yield figure(
            "leave-one-out", "Leaving one study out", rows_caption(fit, MOST_INFLUENTIAL), influence, use
        )
    if not why_no_tipping(fit):
        caption = (
            "The pooled effect if the time trend in uncontrolled studies differed from that in control groups. "
            f"{fit_sentences.TICKS}"
        )
        yield figure(
            "tipping-point", "Tipping point", caption, lambda: tipping_chart(tipping_point(fit)), use
        )
    if subject.scenarios:
        yield Figure(
            "scenarios",
            "sensitivity",
            "Scenarios",
            f"The pooled effect under each named set of settings, with its {fit.units.level_name} shaded.",
            lambda: scenario_chart(fit_scenarios(fit, subject.scenarios)),
            use="supplement",
        )
    yield figure(
        "specification-curve",
        "Specification curve",
        "Each column is one combination of analysis choices. The marks below it show which.",
        lambda: specification_chart(specification_curve(fit)),
        "request",
    )
    for number, knob in enumerate(knobs(fit).values(), 1):
        caption = "The pooled effect as this one number changes."
        yield figure(f"sweep-{number}", f"Sweep: {knob.label}", caption, partial(swept, knob), "request")


def _borrowing(fit: Fit) -> Iterator[Figure]:
    """Yield the figure of the time trend's cross-validation, if that can be run."""
    try:
        hidden = cross_validate_trend(fit)  # now, for the caption gives the verdict
    except UNDRAWABLE:
        return
    if hidden:
        _, verdict = cross_validation_view.borrowing_verdict(fit, hidden)
        caption = f"{cross_validation_view.borrowing_caption(fit)} {verdict}"
        chart = partial(cross_validation_view.borrowing_chart, fit, hidden)
        yield Figure("borrowing", "checks", cross_validation_view.TITLE, caption, chart, use="supplement")


def _checks(fit: Fit) -> Iterator[Figure]:
    """Yield the predictive checks, the funnel plot and any trace plots."""
    caption, cdfs = check_captions.distributions_caption(fit), partial(pp_check_cdf, fit)
    yield Figure("predictive-check", "checks", "Predictive check", caption, cdfs, use="supplement")
    caption, chart = check_captions.each_study_caption(fit), partial(pp_check_effects, fit)
    yield Figure(
        "predicted-studies", "checks", "Each study against its prediction", caption, chart, use="archive"
    )
    studies = funnel(fit)
    caption = check_captions.funnel_caption(studies)
    use: Use = "supplement" if studies.too_few else "report"
    yield Figure("funnel", "checks", "Funnel plot", caption, partial(funnel_chart, studies), use=use)

    def agreement() -> Chart:
        return agreement_chart(fit, design_checks(fit, predictive.replicated_effects(fit)))

    if sum(map(bool, fit.design_counts.values())) > 1:
        caption = check_captions.agreement_caption(fit)
        yield Figure(
            "design-agreement",
            "checks",
            "Agreement of the designs",
            caption,
            agreement,
            PLOT_WIDTH,
            "supplement",
        )
    yield from _borrowing(fit)
    for number, name in enumerate(fit.model.priors if fit.posterior.engine == "stan" else (), 1):
        yield Figure(
            f"trace-{number}",
            "diagnostics",
            f"Trace: {parameter_label(name)}",
            "Stan's chains after warm-up. Chains that have converged overlap.",
            partial(trace_chart, fit, name),
            use="supplement" if name == POOLED else "archive",
            scaled=on_effect_scale(name),
        )


def to_svg(subject: ExportedOutcome, figure: Figure, *, titled: bool = True) -> str:
    """Render a figure as SVG in the print style."""
    return draw(print_spec(subject, figure, titled=titled))


def to_file(subject: ExportedOutcome, figure: Figure, kind: Format) -> bytes:
    """Render a figure, with its title, as an SVG, PNG or PDF file."""
    return convert(to_svg(subject, figure), kind)


def print_spec(subject: ExportedOutcome, figure: Figure, *, titled: bool = True) -> dict[str, Any]:
    """Return a figure's Vega-Lite specification, dark on white. With `titled`, add a title and subtitle."""
    spec: dict[str, Any] = _uncut(figure.chart().to_dict(validate=False))
    config = spec.setdefault("config", {})
    config["axis"] = config.get("axis", {}) | {"gridColor": "#E8E9EC"}
    config |= {"aria": False, "background": "white", "padding": 14}
    if "width" in spec:
        spec["width"] = figure.width
    if titled:
        outcome = subject.fit.settings.outcome.strip()
        spec["title"] = {
            "text": textwrap.wrap(figure.title, 70),
            "subtitle": textwrap.wrap(
                " · ".join(filter(None, [outcome, subtitle(subject, figure.scaled)])), 100
            ),
            **{"anchor": "start", "frame": "bounds", "offset": 16, "color": INK, "fontSize": 17},
            **{"subtitleFontSize": 13, "subtitlePadding": 6, "subtitleColor": "#50545C"},
        }
    return spec


def subtitle(subject: ExportedOutcome, scaled: bool = True) -> str:
    """Return a figure's subtitle: the scale, interval level, number of studies, and whether they are simulated."""
    fit, units = subject.fit, subject.fit.units
    scale = f"Standardised, in {units.name}" if units.display.is_standardised else f"Scale: {units.name}"
    parts = [scale * scaled, f"{units.level_name}s", fit.study_count]
    return " · ".join(filter(None, [*parts, "Simulated data" if subject.simulated else ""]))


def _uncut(part: Any) -> Any:
    """Remove the limits on label length from a specification, since on paper the figure can grow instead."""
    if isinstance(part, list):
        return list(map(_uncut, part))
    if isinstance(part, dict):
        return {key: 0 if key in ("limit", "labelLimit") else _uncut(value) for key, value in part.items()}
    return part
