"""Whether the model passes its predictive checks, and why, in words."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.stats import binom

from metadid_core.model.estimate import estimate
from metadid_core.model.settings import label, why_inert
from metadid_core.results.classical import StudyMeans
from metadid_core.results.fit import Fit
from metadid_core.results.funnel import Funnel
from metadid_core.results.predictive import StudyCheck, replicated_effects
from metadid_core.studies.lists import count_of
from metadid_core.studies.study import DESIGN_LABELS, by_study
from metadid_core.wording.categories import quantity_label
from metadid_core.wording.caveats import FEW_STUDIES
from metadid_core.wording.corrections import TIME_TREND, biases, has_offsets
from metadid_core.wording.printing import brief_beside, joined
from pages.checks.agreement import DesignCheck, mean_miss
from pages.checks.measured_biases import measured_biases
from pages.checks.prior_conflict import Conflict, prior_conflicts
from pages.checks.small_studies import asymmetry_sentence

# Too few studies lie within their intervals when chance would leave so few less often than this.
SURPRISING = 0.05
# Fewer studies than this cannot show how much a trend or an imbalance varies, so any other study would fit.
FEWEST_MEASURING = 3


class _Advice(str):
    """A sentence for the analyst, which has no place in a paper."""


def design_misses(fit: Fit, designs: Sequence[DesignCheck]) -> dict[str, str]:
    """Each design's miss in print, for the chart and the verdict alike."""
    units = fit.units.for_column(check.miss for check in designs)
    return {DESIGN_LABELS[check.design]: brief_beside(check.miss, 0, units) for check in designs}


def predictive_verdict(
    fit: Fit, studies: Sequence[StudyCheck], designs: Sequence[DesignCheck], *, advise: bool = True
) -> tuple[bool | None, str]:
    """Whether the model passes, and why. It is None if there are too few studies to tell."""
    faults = [
        *_bias_faults(fit),
        *_overall_faults(fit),
        *_design_faults(fit, designs),
        *_study_faults(fit, studies),
    ]
    if faults:
        return False, " ".join(fault for fault in faults if advise or not isinstance(fault, _Advice))
    if len(by_study(fit.model.studies)) == 1:
        return None, "One study cannot test the model, which is fitted to that study alone."
    found = f"{_count(fit, studies)}{_agreement(fit, designs)}."
    if reasons := list(_too_few(fit)):
        return None, f"These studies cannot show whether the model fits, because {joined(reasons)}. {found}"
    return True, f"The model predicts these studies well: {found}"


def with_small_studies(verdict: tuple[bool | None, str], sizes: Funnel) -> tuple[bool | None, str]:
    """A model can predict the published studies well and still miss the others, so asymmetry fails it."""
    passed, sentence = verdict
    if sizes.asymmetric:
        return False, f"{asymmetry_sentence(sizes)} {sentence}"
    return passed, f"{sentence} {asymmetry_sentence(sizes)}"


def _too_few(fit: Fit) -> Iterator[str]:
    if (count := len(by_study(fit.model.studies))) < FEW_STUDIES:
        yield f"there are only {count}"
        return
    for bias in measured_biases(fit):
        if (count := len(bias.values)) < FEWEST_MEASURING:
            which = {0: "no study measures", 1: "only one study measures"}.get(
                count, f"only {count} studies measure"
            )
            yield f"{which} the {bias.name}{bias.where}"


def _bias_faults(fit: Fit) -> Iterator[str]:
    """A bias that is wrongly left out widens the spread of effects until every study fits, so it is tested directly."""
    for bias in measured_biases(fit):
        if bias.contradicts_zero(fit.settings.interval):
            ends = (bias.values.min(), bias.values.max())
            span = " to ".join(dict.fromkeys(fit.units.number(end, 4 * bias.errors.min()) for end in ends))
            found = (
                "the control groups changed" if bias.name == TIME_TREND else "the groups differed at baseline"
            )
            yield (
                f"The studies contradict the assumption of no {bias.name}{bias.where}. In the "
                f"{count_of(len(bias.values))} that measured it, {found} by {span} {fit.units.suffix}, "
                "which is more than chance explains."
            )
            yield _Advice(f"On the Assumptions screen, let the {bias.name} be shared across designs.")


def _overall_faults(fit: Fit) -> Iterator[str]:
    """A prior that holds the effect back widens the spread until every study fits, so counts cannot show it."""
    conflicts, units = prior_conflicts(fit), fit.units
    everyone = np.ones(len(fit.model.studies), bool)
    miss = estimate(mean_miss(fit, replicated_effects(fit), everyone), fit.settings.interval)
    if conflicts:
        yield "The prior conflicts with the data."
        yield from (_conflict(fit, conflict) for conflict in conflicts)
    if not miss.lower <= 0 <= miss.upper:
        off = f"{brief_beside(miss, 0, units)} from them ({units.name}, {units.level_name})"
        yield f"The model's predictions are off: on average the studies lie {off}."
        if fit.settings.priors.chosen() and not conflicts:
            yield _Advice("Look again at your priors, which together may conflict with the data.")
        elif not conflicts and any(
            study.randomised and study.traits.has_all_cells for study in fit.model.studies
        ):
            yield _Advice("See whether the arms of the studies marked as randomised really started level.")


def _conflict(fit: Fit, conflict: Conflict) -> str:
    units = replace(fit.units.for_parameter(conflict.parameter), level=conflict.level)
    return (
        f"For “{quantity_label(fit.model, conflict.parameter)}” the prior expects {units.range(conflict.prior)}, "
        f"but the studies give {units.range(conflict.studies)} ({units.level_name}s)."
    )


def _design_faults(fit: Fit, designs: Sequence[DesignCheck]) -> Iterator[str]:
    if not (apart := [DESIGN_LABELS[check.design] for check in designs if not check.agrees]):
        return
    texts, units = design_misses(fit, designs), fit.units
    named = apart[-1:] if len(designs) == 2 else apart  # with two designs, each row mirrors the other
    lie = joined([f"{name.lower()} studies lie {texts[name]}" for name in named])
    yield f"The designs disagree. {lie[0].upper()}{lie[1:]} from the rest ({units.name}, {units.level_name}s)."
    if units.level < 0.95:
        yield f"At this level, chance alone puts up to {1 - units.level:.0%} of designs apart."
    beliefs = [
        belief
        for belief, setting in (
            ("the time trend", "time_trend"),
            ("baseline imbalance", "baseline_imbalance"),
        )
        if not why_inert(setting, fit.model.studies, fit.settings)
    ]
    if beliefs:
        yield _Advice(f"Look again at what you assume about {joined(beliefs)}.")
    yield from _suggestion(fit, "design_effects")


def _study_faults(fit: Fit, studies: Sequence[StudyCheck]) -> Iterator[str]:
    # The rows of one study tend to miss together, so each study counts once, by its share of rows inside.
    shares = StudyMeans([check.study for check in studies]).mean(
        np.array([check.inside for check in studies])
    )
    if not shares.any() or binom.cdf(round(shares.sum()), len(shares), fit.settings.interval) < SURPRISING:
        yield f"Only {_count(fit, studies)}."
        yield from _suggestion(fit, "robust_heterogeneity")


def _suggestion(fit: Fit, switch: str) -> Iterator[str]:
    if not getattr(fit.settings, switch) and not why_inert(switch, fit.model.studies, fit.settings):
        yield _Advice(f"You could try “{label(switch)}”.")


def _count(fit: Fit, studies: Sequence[StudyCheck]) -> str:
    inside = sum(check.inside for check in studies)
    lie = "lies within its" if inside == 1 else "lie within their"
    count = len(by_study(fit.model.studies))
    total = count_of(count) if count == len(studies) else f"{len(studies):,} rows, from {count_of(count)},"
    return f"{inside:,} of {total} {lie} {100 * fit.settings.interval:g}% predictive interval"


def _agreement(fit: Fit, designs: Sequence[DesignCheck]) -> str:
    """Designs cannot be seen to disagree where a free parameter takes up their difference."""
    if not designs:
        return ""
    free = ["design offsets"] * has_offsets(fit.model)
    free += [f"unmeasured {bias.name}" for bias in biases(fit.model) if not bias.measured]
    if free:
        return f". No design lies apart, but the {joined(free)} could hide a difference"
    return ", and no design lies clearly apart from all the others taken together"
