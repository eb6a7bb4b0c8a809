"""Why the naive estimate differs from the pooled one, in words."""

from collections.abc import Iterator

from metadid_core.model.settings import NAIVE, why_inert
from metadid_core.results.fit import Fit
from metadid_core.results.weights import study_weights
from metadid_core.wording.corrections import (
    IMBALANCE,
    NAIVE_MODEL,
    OFFSETS,
    TIME_TREND,
    Bias,
    biases,
    corrections,
)
from metadid_core.wording.printing import joined, share, steps_between
from metadid_core.wording.units import ways
from pages.compare.classical import ordinary_analysis
from pages.compare.comparison import (
    ORDINARY,
    Comparison,
)
from pages.shared.heterogeneity import i_squared, percent
from pages.shared.study_results import normal_interval
from pages.shared.variants import baseline_fit

# A gap below this share of the narrower interval is too small to explain.
NEGLIGIBLE = 0.1
# Two intervals differ in a way worth telling when one is this many times as wide.
WIDER = 1.5


def ordinary_sentence(fit: Fit) -> str:
    found, units = ordinary_analysis(fit.model), fit.units
    pooled = normal_interval(found.value, found.error, units.level)
    tau = units.for_spread().number(found.tau, pooled.upper - pooled.lower)
    spread = i_squared(fit.model, found.tau)
    own = "" if spread is None else f"; its own τ is {tau} and its I² {percent(spread)}"
    return f"Ordinary meta-analysis of the face values gives {units.full(pooled)}{own}."


def gap_sentence(comparison: Comparison) -> str:
    return " ".join(gap_sentences(comparison))


def gap_sentences(comparison: Comparison) -> list[str]:
    """How the naive estimate differs from the pooled one, and then what explains that."""
    return [
        *_gap(comparison),
        *_held_by_priors(comparison),
        *_unmeasured(comparison),
        *_final_values(comparison),
    ]


def _gap(comparison: Comparison) -> Iterator[str]:
    fit, gap, precision = comparison.pooled, comparison.printed_gap, comparison.precision
    units, ignored, total = fit.units, _ignored(fit), sum(gap.values())
    if not gap:
        reason = ignored or "no study here has to borrow a trend or an imbalance"
        yield f"The naive and pooled models are the same: {reason}."
        return

    numbers = {name: units.number(part, precision) for name, part in gap.items()}
    if abs(total) >= NEGLIGIBLE * precision:
        parts = [f"{numbers[name] if len(gap) > 1 else 'all of it'} is {_cause(fit, name)}" for name in gap]
        yield f"The naive model moves the estimate by {units.size(units.number(total, precision))}: {joined(parts)}."
    elif min(gap.values()) <= -NEGLIGIBLE * precision and max(gap.values()) >= NEGLIGIBLE * precision:
        parts = [f"{name} ({number})" for name, number in numbers.items()]
        yield f"The naive and pooled estimates agree by luck: {joined(parts)} all but cancel."
    else:
        moved = (
            f"moves it by only {units.size(units.number(total, precision))}" if total else "does not move it"
        )
        small = f"dropping the {joined(corrections(fit.model))} {moved}"
        yield f"The naive estimate agrees with the pooled one: {f'{ignored}, and ' if ignored else ''}{small}."
        yield from (_size(comparison, bias) for bias in biases(fit.model) if bias.measured)
        own, naive = fit.estimate(), comparison.naive.estimate()
        if own.upper - own.lower >= WIDER * (naive.upper - naive.lower):
            yield "The naive interval is much narrower, since it admits no doubt about the corrections."
        return
    if ignored:
        yield f"Like the naive model, {ignored}."


def _ignored(fit: Fit) -> str:
    """The biases that some study lacks and that the user has already set to none."""
    names = [
        name
        for name, setting in ((TIME_TREND, "time_trend"), (IMBALANCE, "baseline_imbalance"))
        if getattr(fit.settings, setting) == NAIVE[setting]
        and not why_inert(setting, fit.model.studies, fit.settings)
    ]
    return f"the assumptions allow no {' or '.join(names)} where it was not measured" if names else ""


def _cause(fit: Fit, name: str) -> str:
    if name == OFFSETS:
        return "what the design offsets take up"
    if name == TIME_TREND and fit.model.trend_shifts.any():
        return "time trend (with the extra trend)"
    # Without uncontrolled studies the trend only changes what a percentage is of.
    return "time trend booked as treatment" if name == TIME_TREND and fit.model.adds_trend.any() else name


def _size(comparison: Comparison, bias: Bias) -> str:
    """The two things that decide how much a bias matters."""
    fit = comparison.pooled
    sizes = [
        comparison.units.center(fit.estimate(mean))
        + (f" where {way[:-1]} is better" if (way := mean.partition("[")[2]) else "")
        for mean in bias.means
    ]
    shifted = ", before the extra trend" if bias.name == TIME_TREND and fit.model.trend_shifts.any() else ""
    weight = float(study_weights(comparison.naive)[bias.lacking].sum())
    return (
        f"The mean {bias.name} is {joined(sizes)}{shifted}, and the studies that lack it have "
        f"{share(weight)} of the naive model's weight."
    )


def _held_by_priors(comparison: Comparison) -> Iterator[str]:
    """The naive model keeps the user's priors, which can hold both models far from face value."""
    naive, ordinary = comparison.estimates[NAIVE_MODEL], comparison.estimates[ORDINARY]
    if comparison.naive.settings.priors.chosen() and not naive.lower <= ordinary.value <= naive.upper:
        free = baseline_fit(comparison.naive, ["priors"]).estimate()
        if free.lower <= ordinary.value <= free.upper:
            face = comparison.units.center(ordinary)
            yield f"Both models have the chosen priors, which keep the naive one from the face value of {face}."


def _unmeasured(comparison: Comparison) -> Iterator[str]:
    fit = comparison.pooled
    if names := [bias.name for bias in biases(fit.model) if not bias.measured]:
        which = "In at least one direction, no" if fit.mixed_directions else "No"
        yield f"{which} study measures the {' or the '.join(names)}, so correcting for it leans on the priors."


def _final_values(comparison: Comparison) -> Iterator[str]:
    if uneven := comparison.uneven_start:
        units, precision, start = comparison.units, comparison.precision, uneven.start.value
        changes, final = uneven.changes.value, uneven.final_values.value
        # Each way has weights of its own, so the three numbers need not add up.
        (apart,) = steps_between([changes, final], units, precision)
        because = (
            "because"
            if units.number(apart, precision) == units.number(start, precision)
            else "largely because"
        )
        down, up = ways(comparison.pooled.mixed_directions)
        studies = "the one study" if uneven.count == 1 else f"the {uneven.count:,} studies"
        yield (
            f"In {studies} with both arms' baselines, final values give {units.number(final, precision)} and "
            f"changes give {units.number(changes, precision)}, {because} the treated start "
            f"{units.size(units.number(abs(start), precision))} {down if start < 0 else up} than the controls."
        )
        if any(study.randomised and study.traits.has_all_cells for study in comparison.pooled.model.studies):
            yield "Where a study is marked as randomised, the models put such a start down to chance."
