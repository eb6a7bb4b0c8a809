"""Sentences, captions and charts that compare the pooled model with the naive model and ordinary meta-analysis."""

from collections.abc import Iterator, Mapping
from itertools import pairwise

import altair as alt

from metadid_core.charts import Curve, density_chart, interval_chart, style
from metadid_core.model import half_is_added
from metadid_core.results import (
    ORDINARY,
    ROW_CORRELATION,
    Fit,
    MethodComparison,
    baseline_fit,
    classical_meta_analysis,
    per_study,
)
from metadid_core.studies import DESIGN_LABELS, Design
from metadid_core.wording import NEGLIGIBLE, departures, joined, share

GAP_CAPTION = "Each bar shows how far the estimate moves as the corrections are ignored, one after another."
_PULLED = (
    "It adds 0.5 to the counts of studies in which nobody or everybody in a group had the event, "
    "which tends to pull it towards 1."
)
AVERAGED = f"A study's rows are first averaged, as related results (correlation {ROW_CORRELATION})."
# Two intervals differ in a way worth telling when one is this many times as wide.
WIDER = 1.5
METHOD_COLOURS = {departures.POOLED_MODEL: style.POOLED_COLOUR, departures.NAIVE_MODEL: style.NAIVE_COLOUR}
_ROW_AXIS = alt.Axis(title=None, labelLimit=0, ticks=False, domain=False)


def pooled_model_definition(fit: Fit) -> str:
    """Define the pooled model, naming the corrections that it makes to these studies."""
    start = "The pooled model is the main analysis. It combines all the studies"
    if names := departures.corrections(fit.model):
        return f"{start}, and allows for {joined(names)}."
    return f"{start}, and here needs no correction for bias."


def methods_caption(fit: Fit) -> str:
    """Return the caption that explains ordinary meta-analysis in the chart of methods."""
    regression = fit.model.regression
    ignores = " and ignores covariates" if regression.slopes or regression.multipliers else ""
    several = per_study.has_several_rows(fit)
    return (
        "Ordinary meta-analysis is the usual random-effects method (REML). It gives more weight to more precise "
        f"studies{ignores}, and its {fit.units.level_name} is a confidence interval.{f' {AVERAGED}' * several}"
    )


def weights_caption(comparison: MethodComparison) -> str:
    """Say which design loses the most weight in going from the naive model to the pooled one."""
    own = comparison.design_weights[departures.POOLED_MODEL]
    naive = comparison.design_weights[departures.NAIVE_MODEL]
    if len(own) == 1:
        return "All the included studies have one design, so it has all the weight."
    design = max(own, key=lambda design: naive[design] - own[design])
    if naive[design] - own[design] < per_study.REWEIGHTED:
        return "The pooled and naive models give each design about the same weight."
    allowed = joined(departures.corrections(comparison.pooled.model))
    return (
        f"{DESIGN_LABELS[design]} studies have {share(naive[design])} of the weight in the naive model and "
        f"{share(own[design])} in the pooled one, which allows for {allowed}."
    )


def ordinary_sentence(fit: Fit) -> str:
    """State the effect and heterogeneity that ordinary meta-analysis finds."""
    found, units = classical_meta_analysis(fit), fit.units
    sentence = f"Ordinary meta-analysis, which makes no correction, gives {units.full(found.effect)}."
    if half_is_added(fit.model.studies, fit.settings):
        sentence += f" {_PULLED}"
    if found.i_squared is None:
        return sentence
    sd = units.for_spread().amount(found.tau, found.effect.upper - found.effect.lower)
    i_squared = per_study.percent(found.i_squared)
    sentence += f" Its heterogeneity (SD between studies) is {sd}, and its I² is {i_squared}."
    averaged = (
        " That SD can be smaller than the pooled model's, because ordinary meta-analysis averages each study's "
        "rows first, while the pooled model also counts the differences between the rows of one study."
    )
    return sentence + averaged * (per_study.has_several_rows(fit) and found.tau < fit.heterogeneity.value)


def gap_sentence(comparison: MethodComparison) -> str:
    """Return the explanation of the naive gap as one paragraph."""
    return " ".join(gap_sentences(comparison))


def gap_sentences(comparison: MethodComparison) -> list[str]:
    """Return a sentence on how the naive and pooled estimates differ, followed by the reasons."""
    parts = (_gap, _prior_influence, _unmeasured, _final_values)
    return [sentence for part in parts for sentence in part(comparison)]


def _gap(comparison: MethodComparison) -> Iterator[str]:
    """Yield the size of the naive gap and its parts, or the reason why the two models agree."""
    fit, gap, precision = comparison.pooled, comparison.printed_gap, comparison.precision
    units, ignored, total = fit.units, _ignored(fit), sum(gap.values())
    if not gap:
        reason = ignored or "no study here needs a correction for time trend or baseline imbalance"
        yield f"The naive and pooled models are the same, because {reason}."
        return

    size = units.size(units.number(abs(total), precision))
    parts = [(units.number(part, precision), _cause(fit, name)) for name, part in gap.items()]
    made_up = f"The difference is made up of {joined([f'{part} from {cause}' for part, cause in parts])}."
    if units.display.log_axis:
        made_up = " ".join(f"{why.capitalize()} multiplies the {units.name} by {by}." for by, why in parts)
    if abs(total) >= NEGLIGIBLE * precision:
        start, *_, end = comparison.partial_estimates
        kind = "a larger effect than" if abs(end) > abs(start) else "a smaller effect than"
        kind = "the opposite effect to" if start * end < 0 else kind
        apart = f"The two estimates are {size} apart"
        if units.display.log_axis:
            apart = f"Its {units.name} is {units.number(end, precision)} instead of {units.number(start, precision)}"
        yield f"The naive model finds {kind} the pooled one. {apart}."
        yield made_up if len(gap) > 1 else f"All of the difference comes from {_cause(fit, *gap)}."
    elif min(gap.values()) <= -NEGLIGIBLE * precision and max(gap.values()) >= NEGLIGIBLE * precision:
        yield "The naive and pooled estimates agree only because the corrections nearly cancel out."
        yield made_up
    else:
        apart = f": they differ by only {size}" * bool(units.as_printed(total, precision))
        yield f"The naive estimate agrees with the pooled one{apart}."
        yield from (_bias_size(comparison, bias) for bias in departures.biases(fit.model) if bias.measured)
        own, naive = fit.estimate(), comparison.naive.estimate()
        if own.upper - own.lower >= WIDER * (naive.upper - naive.lower):
            yield "The naive interval is much narrower, because it leaves out the uncertainty in the corrections."
    if ignored:
        yield f"In both models, {ignored}."


def _ignored(fit: Fit) -> str:
    """Return a clause naming the biases that the user's assumptions set to zero, or an empty string."""
    names = [name for name, zero in departures.lacked_biases(fit.model.studies, fit.settings).items() if zero]
    return f"the assumptions allow no {' or '.join(names)} where it was not measured" if names else ""


def _cause(fit: Fit, name: str) -> str:
    """Describe what the naive model does instead of making the named correction."""
    if name == departures.OFFSETS:
        return "assuming that all designs have the same effect"
    if name == departures.TIME_TREND and fit.model.trend_shifts.any():
        return "ignoring the time trend (including the extra trend)"
    # Without uncontrolled studies the trend only changes what a percentage is of.
    if name == departures.TIME_TREND and fit.model.adds_trend.any():
        return "counting the time trend (change that would have happened anyway) as an effect of treatment"
    return f"ignoring {'the ' * (name != departures.REGRESSION)}{name}"


def _bias_size(comparison: MethodComparison, bias: departures.Bias) -> str:
    """State a bias's average size, and the weight of the studies that did not measure it."""
    fit = comparison.pooled
    sizes = [
        comparison.units.size(comparison.units.center(fit.estimate(mean)), named=False)
        + (f" where {way[:-1]} is better" if (way := mean.partition("[")[2]) else "")
        for mean in bias.means
    ]
    is_shifted = bias.name == departures.TIME_TREND and fit.model.trend_shifts.any()
    shifted = ", before the extra trend" if is_shifted else ""
    weight = float(per_study.study_weights(comparison.naive)[bias.lacking].sum())
    return (
        f"The average {bias.name} is {joined(sizes)}{shifted}, and the studies that did not measure it have "
        f"{share(weight)} of the naive model's weight."
    )


def _prior_influence(comparison: MethodComparison) -> Iterator[str]:
    """Yield a sentence if the user's priors pull the naive model away from ordinary meta-analysis."""
    naive, ordinary = comparison.estimates[departures.NAIVE_MODEL], comparison.estimates[ORDINARY]
    if comparison.naive.settings.priors.chosen() and not naive.lower <= ordinary.value <= naive.upper:
        free = baseline_fit(comparison.naive, ["priors"]).estimate()
        if free.lower <= ordinary.value <= free.upper:
            face = comparison.units.center(ordinary)
            yield f"The chosen priors pull the naive model away from the ordinary estimate of {face}."


def _unmeasured(comparison: MethodComparison) -> Iterator[str]:
    """Yield a sentence if the model corrects for a bias that no study measures."""
    fit = comparison.pooled
    if names := [bias.name for bias in departures.biases(fit.model) if not bias.measured]:
        which = "In at least one direction, no" if fit.mixed_directions else "No"
        yield f"{which} study measures the {' or the '.join(names)}, so the correction depends on the priors."


def _final_values(comparison: MethodComparison) -> Iterator[str]:
    """Yield an explanation if baseline differences can make the methods disagree."""
    if found := comparison.change_and_final:
        units, precision, start = comparison.units, comparison.precision, found.start.value
        changes, final = found.changes.value, found.final_values.value
        # Each way has weights of its own, so the three numbers need not add up.
        apart = units.as_printed(final, precision) - units.as_printed(changes, precision)
        because = "largely " * (units.number(apart, precision) != units.number(start, precision)) + "because"
        studies = "the one study" if found.count == 1 else f"the {found.count:,} studies"
        yield (
            f"In {studies} with baseline data for both groups, final values give {units.number(final, precision)} and "
            f"change scores give {units.number(changes, precision)}, {because} the treated groups began "
            f"{units.difference(start, comparison.pooled.mixed_directions)} than the control groups."
        )
    if any(study.randomised and study.traits.has_all_cells for study in comparison.pooled.model.studies):
        yield (
            "Both models adjust randomised studies for chance differences between the groups at baseline. Ordinary "
            "meta-analysis does not, so it can differ from both."
        )


def gap_chart(comparison: MethodComparison) -> alt.LayerChart:
    """Draw a waterfall chart from the pooled estimate to the naive one, with a bar for each correction."""
    units, points, pooled = comparison.units, comparison.partial_estimates, comparison.pooled.estimate()
    parts = zip(comparison.printed_gap.items(), pairwise(points), strict=True)
    steps = [
        (departures.POOLED_MODEL, points[0], points[0], points[0]),
        *((f"Ignoring {name}", first, last, amount) for (name, amount), (first, last) in parts),
        (departures.NAIVE_MODEL, points[-1], points[-1], points[-1]),
    ]
    position = units.display.position
    rows: list[style.Row] = []
    for label, first, last, amount in steps:
        bar = {
            "start": position(first),
            "end": position(last),
            "colour": METHOD_COLOURS.get(label, style.GREY),
        }
        times = "× " * (units.display.log_axis and label not in METHOD_COLOURS)
        rows.append({"label": label, "text": times + units.number(amount, comparison.precision), **bar})
    # The interval sets the least range, so that a trivial gap looks trivial.
    domain = style.padded(map(position, (*points, pooled.lower, pooled.upper)))
    y = alt.Y("label:N", scale=alt.Scale(domain=[row["label"] for row in rows]), axis=_ROW_AXIS)
    x = style.effect_axis("start", units.axis(), domain, units)
    common = {"y": y, "color": style.OWN_COLOUR, "tooltip": style.tooltips(label="Step", text="Size")}
    layers = [
        style.layer(rows[1:-1], x=x, x2="end", **common).mark_bar(height=16),
        style.layer([rows[0], rows[-1]], x="end", **common).mark_point(filled=True, opacity=1, size=160),
        style.layer(rows, y=y, text="text").mark_text(align="left", x="width", dx=12),
    ]
    return style.finish(layers, alt.Step(34))


def methods_chart(comparison: MethodComparison) -> alt.LayerChart:
    """Draw each method's estimate and interval."""
    return interval_chart(comparison.estimates, comparison.units, METHOD_COLOURS)


def posteriors_chart(comparison: MethodComparison, height: float = 260) -> alt.LayerChart:
    """Draw the posterior densities of the effect under the pooled and naive models."""
    units = comparison.units
    naive = Curve(departures.NAIVE_MODEL, comparison.naive.marginal(), style.NAIVE_COLOUR)
    title = f"{units.axis()}, with the {units.level_name} shaded"
    curves = [Curve(departures.POOLED_MODEL, comparison.pooled.marginal()), naive]
    return density_chart(curves, units, title=title, height=height)


def design_weight_chart(comparison: MethodComparison) -> alt.LayerChart:
    """Draw the share of the weight that each compared method gives to each design."""
    return share_chart(comparison.design_weights)


def share_chart(shares: Mapping[str, Mapping[Design, float]]) -> alt.LayerChart:
    """Draw a stacked bar for each method, divided by the designs' shares of the weight."""
    rows: list[style.Row] = []
    for place, (method, weights) in enumerate(shares.items()):
        start = 0.0
        for design, weight in weights.items():
            end = start + 100 * max(weight, 0)
            bar = {"place": place, "start": start, "middle": (start + end) / 2, "end": end}
            rows.append({"method": method, "design": DESIGN_LABELS[design], "text": share(weight), **bar})
            start = end
    y = style.row_places(len(shares))
    x = style.effect_axis(
        "start", "Share of the weight (%)", (0, round(max(row["end"] for row in rows), 6)), None
    )
    colour = style.by_design(design for weights in shares.values() for design in weights)["color"]
    about = style.tooltips(method="Method", design="Design", text="Weight")
    wide = [row for row in rows if row["end"] - row["start"] > 5]
    layers = [
        style.layer(rows, x=x, x2="end", y=y, color=colour, tooltip=about).mark_bar(
            height=style.on_phone(16, 24)
        ),
        style.layer(wide, x="middle", y=y, text="text").mark_text(color="black", fontWeight="bold"),
        style.label_backing(len(shares), y),
        style.row_names([{"place": place, "label": method} for place, method in enumerate(shares)], y),
    ]
    return style.finish(layers, alt.Step(38))
