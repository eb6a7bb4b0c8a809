"""Every figure of an analysis, with a title and a caption. A chart is not computed until it is drawn."""

import textwrap
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain
from typing import Any, Literal

from metadid_core.charts import pp_checks, style
from metadid_core.charts import sensitivity as plots
from metadid_core.engines import POOLED, FitError
from metadid_core.model import SHIFT_SETTINGS, extrapolation, label
from metadid_core.results import (
    Fit,
    compare_methods,
    cross_validate_trend,
    funnel,
    model_verdict,
    moderators,
    predictive,
    subgroup_effects,
)
from metadid_core.results.sensitivity.influence import leave_one_out
from metadid_core.results.sensitivity.overview import overview
from metadid_core.results.sensitivity.refits import claim
from metadid_core.results.sensitivity.scenarios import fit_scenarios
from metadid_core.results.sensitivity.specifications import specification_curve
from metadid_core.results.sensitivity.sweeps import SweptSetting, knobs, sweep
from metadid_core.results.sensitivity.tipping import TIPPINGS, tipping_point, tipping_settings
from metadid_core.studies import DataError, by_study
from metadid_core.wording import departures, on_effect_scale, parameter_label
from pages.checks import check_charts, cross_validation_view
from pages.compare import comparison_view
from pages.compare.comparison_view import design_weight_chart, gap_chart, methods_chart, posteriors_chart
from pages.export.rendering import Format, convert, draw
from pages.export.subject import ExportedOutcome
from pages.results import charts
from pages.results.forest.chart import forest_pages
from pages.shared import fit_sentences

Section = Literal["results", "studies", "comparison", "sensitivity", "checks", "diagnostics"]
#: In the main report, in its supplement, in the ZIP alone, or too slow or numerous to make unasked.
Use = Literal["report", "supplement", "archive", "request"]
#: What a figure raises when it needs a further fit that these data cannot give.
UNDRAWABLE = (DataError, FitError)
NOT_DRAWN = "this figure could not be calculated from these data."
FOREST_ROWS = 250  # in one file
UPRIGHT_ROWS, LANDSCAPE_ROWS = 36, 21  # on a printed page, at 7 pt
MANY_STUDIES, MOST_INFLUENTIAL = 150, 20
NARROW_PLOT_WIDTH, PLOT_WIDTH, WIDE_PLOT_WIDTH = 260, 400, 600
INK = "#1A1C20"
TIPPING_KEYS = dict(
    zip(TIPPINGS, ("tipping-point", "tipping-treated-trend", "tipping-regression"), strict=True)
)


@dataclass(frozen=True, eq=False)
class Figure:
    """An exportable figure, whose chart is built on demand.

    `width` is that of the plot area. `use` says where the figure appears unasked; any can be downloaded
    singly.
    """

    key: str  # its file's name, so never the user's text
    title: str
    caption: str
    chart: Callable[[], style.Chart]
    use: Use = "supplement"
    width: int = WIDE_PLOT_WIDTH
    scaled: bool = True  # whether its axis is on the analysis's scale
    landscape: bool = False  # whether a report turns its page


def figures(subject: ExportedOutcome, *sections: Section, printed: bool = False) -> list[Figure]:
    """List the figures of these sections, or of all. With `printed`, the forest plot is split to fit pages."""
    fit = subject.fit
    every: dict[Section, Iterable[Figure]] = {
        "results": chain(_results(fit), _covariates(fit)),
        "studies": _forest(subject, printed),
        "comparison": _comparison(fit),
        "sensitivity": _sensitivity(subject),
        "checks": _checks(fit),
        "diagnostics": _traces(fit),
    }
    return [figure for section in sections or every for figure in every[section]]


def _results(fit: Fit) -> Iterator[Figure]:
    """Yield the figures of the posterior and of the time trend."""
    level = fit.units.level_name
    caption = f"The higher the curve, the more probable that value of the effect. The {level} is shaded."
    chart = partial(charts.posterior_chart, fit, "Smallest effect that matters", height=200)
    yield Figure("posterior", "Posterior of the pooled effect", caption, chart)
    if changes := moderators.control_changes(fit):
        for number, column in enumerate(extrapolation.trend_columns(fit.model) or [None], 1):
            key = "time-trend" if number == 1 else f"time-trend-{number}"
            chart = partial(charts.trend_chart, fit, changes, column)
            yield Figure(key, "Change without treatment", charts.trend_caption(fit, changes, column), chart)


def _covariates(fit: Fit) -> Iterator[Figure]:
    """Yield a bubble plot for each numeric covariate, and subgroup charts for each categorical one."""
    level = fit.units.level_name
    for number, covariate in enumerate(moderators.covariates(fit), 1):
        key, title = f"covariate-{number}", covariate.heading
        if covariate.values:
            chart = partial(charts.bubble_chart, fit, covariate)
            yield Figure(key, title, charts.bubble_caption(fit), chart, "report")
        elif found := subgroup_effects(fit, covariate.column):
            caption = f"The mean effect of the studies in each category, with {level}."
            yield Figure(key, title, caption, partial(charts.subgroup_chart, found), width=PLOT_WIDTH)
            if found.differences:
                title, caption = f"Differences by {covariate.column}", f"Each difference has its {level}."
                chart = partial(charts.difference_chart, found)
                yield Figure(f"{key}-differences", title, caption, chart, "archive", PLOT_WIDTH)


def _forest(subject: ExportedOutcome, printed: bool) -> Iterator[Figure]:
    """Yield the forest plot, in parts if it is too long."""
    paged = partial(forest_pages, subject.fit, subject.work.forest)
    wide = paged(FOREST_ROWS)[0].layout.wide
    pages = paged((LANDSCAPE_ROWS if wide else UPRIGHT_ROWS) if printed else FOREST_ROWS)
    for number, page in enumerate(pages, 1):
        key, title = "forest", "Forest plot"
        if len(pages) > 1:
            key, title = f"{key}-{number:02}", f"{title}, part {number} of {len(pages)}"
        yield Figure(key, title, page.caption, page.chart, "report", page.layout.width, landscape=wide)


def _comparison(fit: Fit) -> Iterator[Figure]:
    """Yield the figures that compare the pooled model with other methods."""
    comparison = cache(partial(compare_methods, fit))
    models = f"{comparison_view.pooled_model_definition(fit)} {fit_sentences.NAIVE}"
    title, caption = "The pooled effect by each method", f"{models} {comparison_view.methods_caption(fit)}"
    yield Figure("methods", title, caption, lambda: methods_chart(comparison()), width=PLOT_WIDTH)

    archived = partial(Figure, use="archive")
    title = "Weight of each design"
    caption = "The share of the total weight that each method gives to each design."
    yield archived("design-weights", title, caption, lambda: design_weight_chart(comparison()), scaled=False)
    if departures.corrections(fit.model):
        title = "Pooled and naive models"
        yield archived("naive-posterior", title, models, lambda: posteriors_chart(comparison(), height=200))
        title = "From the pooled estimate to the naive one"
        yield archived("naive-gap", title, comparison_view.GAP_CAPTION, lambda: gap_chart(comparison()))


def _sensitivity(subject: ExportedOutcome) -> Iterator[Figure]:
    """Yield the figures of the sensitivity analyses."""
    fit, count = subject.fit, len(by_study(subject.fit.model.studies))
    # Each of these needs dozens of fits, which for a long table is too many to make unasked.
    use: Use = "supplement" if count <= MANY_STUDIES else "request"
    shading = f"The shaded area shows the effects that agree with the conclusion. {claim(fit).criterion}"

    def influence() -> style.Chart:
        """Draw the leave-one-out estimates for the most influential studies."""
        return plots.refit_chart(fit, leave_one_out(fit).rows(MOST_INFLUENTIAL), zoom=True)

    def specifications() -> style.Chart:
        return plots.specification_chart(specification_curve(fit))

    def swept(knob: SweptSetting) -> style.Chart:
        """Draw the pooled effect across the values of one setting."""
        return plots.sweep_chart(sweep(fit, knob))

    def tipped(setting: str) -> style.Chart:
        """Draw the tipping-point analysis for one setting."""
        return plots.tipping_chart(tipping_point(fit, setting=setting))

    title = "The conclusion under other choices"
    caption = f"Each row repeats the analysis with one choice changed. {shading}"
    narrow = partial(Figure, width=NARROW_PLOT_WIDTH)
    yield narrow("sensitivity", title, caption, lambda: plots.overview_chart(fit, overview(fit)), "report")
    if count > 1:
        caption = f"{fit_sentences.rows_caption(fit, MOST_INFLUENTIAL)} {shading}"
        yield narrow("leave-one-out", "Leaving one study out", caption, influence, use)
    for setting in tipping_settings(fit):
        has_ticks = setting in SHIFT_SETTINGS and moderators.control_changes(fit)
        caption = f"The pooled effect under other assumptions about {TIPPINGS[setting].topic}. "
        caption += f"{fit_sentences.TICKS} {shading}" if has_ticks else shading
        title = f"Tipping point: {label(setting).lower()}"
        yield Figure(TIPPING_KEYS[setting], title, caption, partial(tipped, setting), use)
    if scenarios := subject.work.scenarios:
        caption = (
            f"The pooled effect under each named set of settings, with its {fit.units.level_name} shaded."
        )
        yield Figure(
            "scenarios", "Scenarios", caption, lambda: plots.scenario_chart(fit_scenarios(fit, scenarios))
        )
    caption = f"Each column is one combination of analysis choices. The marks below it show which. {shading}"
    yield Figure("specification-curve", "Specification curve", caption, specifications, "request")
    caption = f"The pooled effect as this one number changes. {shading}"
    for number, knob in enumerate(knobs(fit).values(), 1):
        yield Figure(f"sweep-{number}", f"Sweep: {knob.label}", caption, partial(swept, knob), "request")


def _checks(fit: Fit) -> Iterator[Figure]:
    """Yield the predictive checks, the funnel plot and, if it can be run, the time trend's cross-validation."""

    def agreement() -> style.Chart:
        """Draw each study design's residual difference from the other designs."""
        checks = model_verdict.design_checks(fit, predictive.replicated_effects(fit))
        return check_charts.agreement_chart(fit, checks)

    caption = check_charts.distributions_caption(fit)
    yield Figure("predictive-check", "Predictive check", caption, partial(pp_checks.pp_check_cdf, fit))
    title, caption = "Each study against its prediction", check_charts.each_study_caption(fit)
    yield Figure("predicted-studies", title, caption, partial(pp_checks.pp_check_effects, fit), "archive")
    studies = funnel(fit)
    caption, chart = check_charts.funnel_caption(studies), partial(check_charts.funnel_chart, studies)
    yield Figure("funnel", "Funnel plot", caption, chart, "supplement" if studies.too_few else "report")
    if sum(map(bool, fit.design_counts.values())) > 1:
        caption = check_charts.agreement_caption(fit)
        yield Figure("design-agreement", "Agreement of the designs", caption, agreement, width=PLOT_WIDTH)
    with suppress(*UNDRAWABLE):
        if hidden := cross_validate_trend(fit):  # run now, because the caption gives the verdict
            _, verdict = cross_validation_view.borrowing_verdict(fit, hidden)
            caption = f"{cross_validation_view.borrowing_caption(fit)} {verdict}"
            chart = partial(cross_validation_view.borrowing_chart, fit, hidden)
            yield Figure("borrowing", cross_validation_view.TITLE, caption, chart)


def _traces(fit: Fit) -> Iterator[Figure]:
    """Yield a trace plot of each parameter, if Stan made the fit."""
    caption = "Stan's chains after warm-up. Chains that have converged overlap."
    for number, name in enumerate(fit.model.priors if fit.posterior.engine == "stan" else (), 1):
        title, chart = f"Trace: {parameter_label(name)}", partial(check_charts.trace_chart, fit, name)
        use: Use = "supplement" if name == POOLED else "archive"
        yield Figure(f"trace-{number}", title, caption, chart, use, scaled=on_effect_scale(name))


def specification(subject: ExportedOutcome, figure: Figure, *, titled: bool = True) -> dict[str, Any]:
    """Return a figure's Vega-Lite specification, dark on white. With `titled`, add a title and subtitle."""
    spec = figure.chart().to_dict(validate=False)
    config = spec.setdefault("config", {})
    config["axis"] = config.get("axis", {}) | {"gridColor": "#E8E9EC"}
    config |= {"aria": False, "background": "white", "padding": 14}
    if "width" in spec:
        spec["width"] = figure.width
    if titled:
        outcome = subject.fit.settings.outcome.strip()
        about = " · ".join(filter(None, [outcome, subtitle(subject, figure.scaled)]))
        spec["title"] = {"text": textwrap.wrap(figure.title, 70), "subtitle": textwrap.wrap(about, 100)}
        spec["title"] |= {"anchor": "start", "frame": "bounds", "offset": 16, "color": INK, "fontSize": 17}
        spec["title"] |= {"subtitleFontSize": 13, "subtitlePadding": 6, "subtitleColor": "#50545C"}
    return spec


def to_file(subject: ExportedOutcome, figure: Figure, kind: Format) -> bytes:
    """Render a figure, with its title, as an SVG, PNG or PDF file."""
    return convert(draw(specification(subject, figure)), kind)


def subtitle(subject: ExportedOutcome, scaled: bool = True) -> str:
    """Return a figure's subtitle: the scale, interval level, number of studies, and whether they are simulated."""
    fit, units = subject.fit, subject.fit.units
    scale = f"Standardised, in {units.name}" if units.display.is_standardised else f"Scale: {units.name}"
    parts = [scale * scaled, f"{units.level_name}s", fit.study_count]
    return " · ".join(filter(None, [*parts, "Simulated data" if subject.simulated else ""]))
