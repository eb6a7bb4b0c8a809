"""An analysis as tables of unrounded numbers, for a spreadsheet. Effects are in the units on screen."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import astuple, dataclass
from typing import Any

import pandas as pd

from metadid_core.importing import to_frame
from metadid_core.model import SHIFT_SETTINGS, Estimate, label
from metadid_core.results import (
    ORDINARY,
    Fit,
    absolute_effects,
    classical_meta_analysis,
    compare_methods,
    egger_test,
    every_subgrouping,
    funnel,
    model_i_squared,
    per_study,
    study_results,
)
from metadid_core.results.sensitivity.influence import leave_one_out
from metadid_core.results.sensitivity.overview import overview
from metadid_core.results.sensitivity.refits import claim
from metadid_core.results.sensitivity.scenarios import fit_scenarios
from metadid_core.results.sensitivity.tipping import tipping_point, tipping_settings
from metadid_core.studies import DESIGN_LABELS, by_study
from metadid_core.wording import NOT_COUNTED, Units, on_effect_scale, quantity_label
from pages.export.figures import MANY_STUDIES, UNDRAWABLE
from pages.export.subject import ExportedOutcome
from pages.shared.fit_sentences import prior_text


@dataclass(frozen=True)
class Datasheet:
    """An exportable table: its description, and the function that builds it."""

    description: str
    make: Callable[[ExportedOutcome], pd.DataFrame]
    title: str = ""  # on the screen, where the name in the files would be jargon


def estimates(subject: ExportedOutcome) -> pd.DataFrame:
    """Tabulate each parameter's median, interval and prior."""
    fit = subject.fit
    return pd.DataFrame(
        {
            "Quantity": quantity_label(fit.model, name),
            "Parameter": name,
            **_numbers("Median", fit.estimate(name), fit.units.for_parameter(name)),
            "Unit": fit.units.for_parameter(name).name if on_effect_scale(name) else "",
            "Prior": prior_text(fit, name) if name in fit.model.priors else "",
        }
        for name in fit.parameters
    )


def studies(subject: ExportedOutcome) -> pd.DataFrame:
    """Tabulate each row's uncorrected effect, corrected effect and weight.

    If the forest plot shrinks rows towards their subgroups, further columns give those effects too.
    """
    fit, choices = subject.fit, subject.work.forest
    table = pd.DataFrame(
        {
            "Study": result.study.id,
            "Design": result.study.traits.label,
            **_numbers("Face value", result.face_value, fit.units),
            **_numbers("Corrected", result.corrected, fit.units),
            "Unit": fit.units.name,
            "Weight (%)": 100 * result.weight,
        }
        for result in study_results(fit)
    )
    found = next(every_subgrouping(fit, choices), None) if choices.subtotals else None
    if not found or found.fit is fit:
        return table
    name, within = "Corrected within its subgroup", per_study.corrected_effects(found.fit)
    return table.join(pd.DataFrame(_numbers(name, row, fit.units) for row in within))


def sensitivity(subject: ExportedOutcome) -> pd.DataFrame:
    """Tabulate the pooled effect under each alternative and scenario, and without each study."""
    fit = subject.fit
    found, conclusion = overview(fit), claim(fit)
    trials = [(trial.label, trial) for trial in found.refits]
    if subject.work.scenarios:
        trials += [(f"Scenario: {t.label}", t) for t in fit_scenarios(fit, subject.work.scenarios).refits]
    if 1 < len(by_study(fit.model.studies)) <= MANY_STUDIES:
        trials += [(f"Without {t.label}", t) for t in leave_one_out(fit).without]
    return pd.DataFrame(
        {
            "Analysis": name,
            **(_numbers("Median", trial.effect, fit.units) if trial.effect else {}),
            "Unit": fit.units.name,
            "Conclusion": NOT_COUNTED if trial in found.contrasts else trial.status(conclusion),
        }
        for name, trial in trials
    )


def subgroups(subject: ExportedOutcome) -> pd.DataFrame:
    """Tabulate each subgroup's effect, and its difference from the reference subgroup."""
    rows = []
    for found in subject.subgroupings:
        units, differences = found.units, {each.of: each.effect for each in found.from_reference}
        for group in found.groups:
            row = {
                "Grouped by": found.column,
                "Subgroup": group.name,
                "Size": group.count,
                "Unit": units.name,
            }
            rows.append(row | _numbers("Median", group.effect, units))
            if group.name in differences:
                rows[-1] |= _numbers(units.contrast, differences[group.name], units)
    return pd.DataFrame(rows or {"Subgroup": []})


def statistics(subject: ExportedOutcome) -> pd.DataFrame:
    """Tabulate the report's remaining results: I², the other methods, the naive gap and the tests."""
    rows = _statistics(subject.fit)
    return pd.DataFrame({"Quantity": name, "Unit": unit} | cells for name, unit, cells in rows)


def _statistics(fit: Fit) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """Yield the name, unit and numeric cells of each row of the Statistics table."""
    units, ordinary, sizes = fit.units, classical_meta_analysis(fit), funnel(fit)
    if found := fit.absolute_effect:
        per, headings = found.exposure or "people", _headings("Value", units)
        yield "Events without treatment", f"per 1,000 {per}", {"Value": absolute_effects.PER * found.control}
        yield "Absolute effect", f"per 1,000 {per}", dict(zip(headings, astuple(found.per_1000), strict=True))
        needed = dict(zip(headings, found.to_dict()["number_needed"].values(), strict=True))
        yield "Number needed to treat (negative for one event fewer)", per, needed
    yield ORDINARY, units.name, _numbers("Value", ordinary.effect, units)
    if (share := model_i_squared(fit)) and ordinary.i_squared is not None:
        spread = units.for_spread()
        yield f"{ORDINARY}: heterogeneity", spread.name, {"Value": spread.display.effect(ordinary.tau)}
        yield f"{ORDINARY}: I²", "%", {"Value": 100 * ordinary.i_squared}
        yield "I²", "%", dict(zip(_headings("Value", units), (100 * x for x in astuple(share)), strict=True))
    with suppress(*UNDRAWABLE):
        comparison = compare_methods(fit)
        for method, effect in comparison.estimates.items():
            if method != ORDINARY:
                yield method, units.name, _numbers("Value", effect, units)
        for name, part in comparison.gap.items():
            yield f"Naive {units.minus} pooled: {name}", units.name, {"Value": units.display.effect(part)}
    for setting in tipping_settings(fit) if len(by_study(fit.model.studies)) <= MANY_STUDIES else ():
        with suppress(*UNDRAWABLE):
            if (point := (tipping := tipping_point(fit, setting=setting)).point) is not None:
                name, unit = label(setting).lower(), units.name if setting in SHIFT_SETTINGS else "%"
                yield f"Tipping point: {name}", unit, {"Value": tipping.units.display.effect(point)}
    if line := sizes.asymmetry:
        yield f"Funnel asymmetry: t on {line.df} degrees of freedom", "", {"Value": line.t, "p": line.p}
    if not sizes.too_few and (test := egger_test(fit)):
        yield "Egger's test: z", "", {"Value": test.z, "p": test.p}
        yield "Egger's test: limit estimate", units.name, _numbers("Value", test.limit, units)


def draws(subject: ExportedOutcome) -> pd.DataFrame:
    """Tabulate the posterior draws as `Fit.draws` gives them: percentages as fractions, ratios as logarithms."""
    fit = subject.fit
    return pd.DataFrame({name: fit.draws(name) for name in fit.parameters})


def data(subject: ExportedOutcome) -> pd.DataFrame:
    """Return the table of studies, including any that are left out."""
    return to_frame(subject.fit.analysis.data)


def notes(subject: ExportedOutcome) -> pd.DataFrame:
    """Tabulate the result in words, with its cautions, conversions and assumptions."""
    fit = subject.fit
    counts = ", ".join(f"{n} {DESIGN_LABELS[design].lower()}" for design, n in fit.design_counts.items() if n)
    lines = [
        f"{fit.study_count}: {counts}",
        *fit.headline,
        f"Effect in a new study: {fit.common_units.full(fit.estimate('treatment_effect_new'))}",
        *fit.absolute_sentences,
        *(f"Caution: {caution}" for caution in (*fit.doubts, *fit.caveats)),
        *(note for note in (*fit.notes, *fit.assumptions) if note not in (*fit.doubts, *fit.caveats)),
    ]
    return pd.DataFrame({"Note": list(dict.fromkeys(lines))})


def _numbers(name: str, estimate: Estimate, units: Units) -> dict[str, float]:
    """Return an estimate and its interval as cells in the displayed units, keyed by column heading."""
    return dict(zip(_headings(name, units), map(units.display.effect, astuple(estimate)), strict=True))


def _headings(name: str, units: Units) -> list[str]:
    """Return the column headings for an estimate and the two ends of its interval."""
    prefix = "" if name in ("Median", "Value") else f"{name}: "
    return [name, f"{prefix}{units.level_name}, lower", f"{prefix}{units.level_name}, upper"]


SHEETS = {
    "Estimates": Datasheet("The pooled effect and every other parameter, with its prior.", estimates),
    "Studies": Datasheet("Each study's face value, model's estimate (“Corrected”) and weight.", studies),
    "Sensitivity": Datasheet("The pooled effect in each sensitivity analysis.", sensitivity),
    "Subgroups": Datasheet("The effect in each subgroup. It is empty if you have not chosen any.", subgroups),
    "Statistics": Datasheet(
        "I², the comparison with other methods, and the tests of small-study effects.", statistics
    ),
    "Draws": Datasheet(
        "Simulated values of each quantity, for a statistician. Here −0.33 means −33%, and a ratio is given as "
        "its logarithm.",
        draws,
        "Posterior",
    ),
    "Data": Datasheet("The table of studies, with any that are left out.", data),
    "Notes": Datasheet("The result in words, and each conversion, assumption and exclusion.", notes),
}
