"""Studies said back in a line each, so that a misreading can be seen before it is imported."""

from collections.abc import Sequence

from metadid_core.studies import tables
from metadid_core.studies.study import Arm, Design, Reported, Study, by_study
from pages.data.wizard.build import Draft


def tally(draft: Draft) -> str:
    """How much of the table is complete."""
    sound, table = draft.studies, draft.data.table
    names, outcomes = set(tables.typed_names(table)), len(draft.parts)
    if len(names) == len(table.rows):
        said = f"**Complete studies:** {len(sound):,} of {len(table.rows):,}"
    else:
        count = len(by_study(sound))
        studies = "1 study" if count == 1 else f"{count:,} studies"
        said = f"**Complete rows:** {len(sound):,} of {len(table.rows):,}, from {studies}"
    return said + (f", in {outcomes:,} outcomes" if outcomes > 1 else "")


def examples(studies: Sequence[Study]) -> list[Study]:
    """The first study of each kind."""
    kinds: dict[object, Study] = {}
    for study in studies:
        kinds.setdefault((study.design, study.reported and study.reported.scale, study.direction), study)
    return list(kinds.values())[:4]


def sentence(study: Study) -> str:
    if study.reported:
        said = _reported(study.reported)
    else:
        control = (
            "no control group" if study.design == "pp" else f"control {_arm(study.control, study.design)}"
        )
        said = f"treated {_arm(study.treatment, study.design)}, {control}"
    return f"{study.id}: {said}" + (f"; {study.direction} is better" if study.direction else "")


def _arm(arm: Arm, design: Design) -> str:
    if design == "did_change":
        return f"changed by {_number(arm.change.mean, '+')}"
    if design == "rct":
        return f"ended at {_number(arm.post.mean)}"
    return f"{_number(arm.pre.mean)} → {_number(arm.post.mean)}"


def _reported(reported: Reported) -> str:
    effect, trend, se = reported.effect, reported.trend, reported.effect_se
    if reported.scale != "relative":
        unit = "SDs" if reported.scale == "smd" else "in the outcome's units"
        return f"an effect of {_number(effect, '+')} {unit} (SE {_number(se)})"
    if reported.trend_se > 0:
        treated, control = (_number(100 * change, "+") for change in (effect + trend, trend))
        return f"treated changed by {treated}% of baseline, control by {control}%"
    return f"an effect of {_number(100 * effect, '+')}% of baseline (SE {_number(100 * se)}%)"


def _number(value: float, sign: str = "") -> str:
    return (f"{value:{sign},.0f}" if abs(value) >= 1e4 else f"{value:{sign}.5g}").replace("-", "−")
