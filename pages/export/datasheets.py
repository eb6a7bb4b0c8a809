"""An analysis as tables of unrounded numbers, for a spreadsheet. Effects are in the units on screen."""

from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd

from metadid_core.importing.load import to_frame
from metadid_core.model.estimate import Estimate
from metadid_core.results.sensitivity.conclusion import Conclusion
from metadid_core.results.sensitivity.overview import overview
from metadid_core.studies.study import DESIGN_LABELS
from metadid_core.wording.categories import quantity_label
from metadid_core.wording.trial_tables import NOT_COUNTED
from metadid_core.wording.units import Units, on_effect_scale
from pages.export.subject import Subject
from pages.results.parameters import prior_text
from pages.results.subgroups import every_subgrouping
from pages.shared.study_results import corrected_effects, study_results


@dataclass(frozen=True)
class Datasheet:
    description: str
    make: Callable[[Subject], pd.DataFrame]
    title: str = ""  # on the screen, where the name in the files would be jargon


def estimates(subject: Subject) -> pd.DataFrame:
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


def studies(subject: Subject) -> pd.DataFrame:
    """Where the forest plot shrinks its rows towards their subgroups, the last columns have those rows."""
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
    within = (
        _numbers("Corrected within its subgroup", row, fit.units) for row in corrected_effects(found.fit)
    )
    return table.join(pd.DataFrame(within))


def sensitivity(subject: Subject) -> pd.DataFrame:
    fit = subject.fit
    found, conclusion = overview(fit), Conclusion.of(fit)
    return pd.DataFrame(
        {
            "Analysis": trial.label,
            **(_numbers("Median", trial.effect, fit.units) if trial.effect else {}),
            "Unit": fit.units.name,
            "Conclusion": NOT_COUNTED if trial in found.contrasts else trial.status(conclusion),
        }
        for trial in found.trials
    )


def draws(subject: Subject) -> pd.DataFrame:
    """As `Fit.draws` gives them, so a percentage is a fraction here."""
    fit = subject.fit
    return pd.DataFrame({name: fit.draws(name) for name in fit.parameters})


def data(subject: Subject) -> pd.DataFrame:
    fit = subject.fit
    return to_frame(fit.analysis.data)


def notes(subject: Subject) -> pd.DataFrame:
    fit = subject.fit
    counts = ", ".join(f"{n} {DESIGN_LABELS[design].lower()}" for design, n in fit.design_counts.items() if n)
    lines = [
        f"{fit.study_count}: {counts}",
        fit.sentence,
        f"Effect in a new study: {fit.units.full(fit.estimate('treatment_effect_new'))}",
        *(f"Caution: {caution}" for caution in (*fit.doubts, *fit.caveats)),
        *(note for note in (*fit.notes, *fit.assumptions) if note not in (*fit.doubts, *fit.caveats)),
    ]
    return pd.DataFrame({"Note": list(dict.fromkeys(lines))})


def _numbers(name: str, estimate: Estimate, units: Units) -> dict[str, float]:
    prefix = "" if name == "Median" else f"{name}: "
    return {
        name: units.display.effect(estimate.value),
        f"{prefix}{units.level_name}, lower": units.display.effect(estimate.lower),
        f"{prefix}{units.level_name}, upper": units.display.effect(estimate.upper),
    }


SHEETS = {
    "Estimates": Datasheet("The pooled effect and every other parameter, with its prior.", estimates),
    "Studies": Datasheet("Each study at face value and corrected, with its weight.", studies),
    "Sensitivity": Datasheet("The pooled effect under each alternative.", sensitivity),
    "Draws": Datasheet(
        "Equally likely values from the posterior. A percentage is a fraction here.", draws, "Posterior"
    ),
    "Data": Datasheet("The table of studies, with any that are left out.", data),
    "Notes": Datasheet("The result in words, and each conversion, assumption and exclusion.", notes),
}
