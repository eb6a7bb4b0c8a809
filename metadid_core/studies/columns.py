"""The standard column names, which are R metadid's."""

from itertools import chain
from typing import cast

from metadid_core.studies.study import DESIGNS, OBSERVED_CELLS, Design, Group, Time

GROUPS: tuple[Group, ...] = ("control", "treatment")
TIMES: tuple[Time, ...] = ("pre", "post", "change")
TIME_LABELS: dict[Time, str] = {"pre": "before", "post": "after", "change": "change"}

COUNTS = ("n_control", "n_treatment")
#: For groups whose size differs between the two times. Where one is blank, the group's count stands in.
CELL_COUNTS = ("n_pre_control", "n_post_control", "n_pre_treatment", "n_post_treatment")
ALL_COUNTS = (*COUNTS, *CELL_COUNTS)
MEASURES = tuple(
    f"{stat}_{time}_{group}" for group in GROUPS for time in TIMES for stat in ("mean", "sd", "se")
)
MEANS = tuple(name for name in MEASURES if name.startswith("mean_"))
SDS = tuple(name for name in MEASURES if name.startswith("sd_"))
#: Lists those of a row's SDs that were borrowed from other studies.
BORROWED = "sd_borrowed"
#: A word in that list, which says that they were borrowed as a coefficient of variation.
AS_CV = "cv"
CORRELATIONS = ("rho", "rho_control", "rho_treatment")
EVENTS = tuple(name.replace("n_", "events_", 1) for name in CELL_COUNTS)
EXPOSURES = tuple(name.replace("n_", "exposure_", 1) for name in CELL_COUNTS)
#: A reported ratio, and the ends of its 95% confidence interval.
RATIOS = ("effect_ratio", "ratio_lower", "ratio_upper")
EFFECTS = ("effect", "effect_se", "effect_variance", *RATIOS)
BIASES = ("trend", "trend_se", "imbalance", "imbalance_se")
ESTIMATES = (*EFFECTS, *BIASES)
CLUSTERING = ("clusters_control", "clusters_treatment", "icc")
NUMERIC = (*ALL_COUNTS, *MEASURES, *EVENTS, *EXPOSURES, *CORRELATIONS, *ESTIMATES, *CLUSTERING)
_YES_OR_NO = ("randomised", "crossover", "same_people")
_READING_AIDS = ("direction", "values_confirmed", BORROWED)
STANDARD = ("study_id", "design", *NUMERIC, "effect_scale", "change_unit", *_YES_OR_NO, *_READING_AIDS)

#: These tell the rows of one study apart. Unlike the standard columns, they can also be covariates.
ROW_LABELS = ("arm", "measure", "follow_up")

#: Divides a table among a review's outcomes, whose own tables then do without it.
OUTCOME = "outcome"

#: The columns of a new, empty table.
USUAL = ("study_id", "design", *COUNTS, *(name for name in MEASURES if not name.startswith("se_")), "rho")

#: The same for people with an event, and for events over an exposure.
USUAL_RISKS = ("study_id", "design", *chain(*zip(EVENTS, CELL_COUNTS, strict=True)))
USUAL_RATES = ("study_id", "design", *chain(*zip(EVENTS, EXPOSURES, strict=True)))

_COVARIATE = " (covariate)"


def required(design: Design) -> tuple[str, ...]:
    """Return the columns that a row of this design must fill. An SE is accepted in place of an SD."""
    cells = OBSERVED_CELLS[design]
    counts = dict.fromkeys(f"n_{group}" for group, _ in cells)
    return (*counts, *(f"{stat}_{time}_{group}" for group, time in cells for stat in ("mean", "sd")))


def required_events(design: Design) -> tuple[str, ...]:
    """Return the columns of events that a row of this design must fill. Events have no change scores."""
    cells = OBSERVED_CELLS["did" if DESIGNS[design].has_change_scores else design]
    return tuple(f"events_{time}_{group}" for group, time in cells)


def as_covariate(heading: str) -> str:
    """Mark a heading as a covariate, so that it is never read as a standard column."""
    return heading + _COVARIATE


def is_covariate(heading: str) -> bool:
    """Return whether a heading has the mark that `as_covariate` adds."""
    return heading.casefold().endswith(_COVARIATE)


def describe(column: str) -> str:
    """Return the label of a standard column, such as "control after SD". Other names are returned unchanged."""
    if column in (*MEASURES, *CELL_COUNTS, *EVENTS, *EXPOSURES):
        stat, time, group = column.split("_")
        suffix = {"mean": "", "sd": " SD", "se": " SE"}.get(stat, f" {stat}")
        return f"{group} {TIME_LABELS[cast(Time, time)]}{suffix}"
    return _DESCRIPTIONS.get(column, column)


_DESCRIPTIONS = {
    "study_id": "study name",
    "n_control": "control n",
    "n_treatment": "treatment n",
    "rho": "before-after correlation",
    "rho_control": "control correlation",
    "rho_treatment": "treatment correlation",
    "clusters_control": "control clusters",
    "clusters_treatment": "treatment clusters",
    "icc": "ICC",
    "same_people": "same people",
    "effect_se": "SE of the effect",
    "effect_variance": "variance of the effect",
    "effect_scale": "scale of the effect",
    "change_unit": "change unit",
    "values_confirmed": "values confirmed",
    BORROWED: "borrowed SDs",
    "effect_ratio": "reported ratio",
    "ratio_lower": "lower 95% limit of the ratio",
    "ratio_upper": "upper 95% limit of the ratio",
    "imbalance": "baseline imbalance",
    "imbalance_se": "SE of the baseline imbalance",
    "trend": "control arm's change",
    "trend_se": "SE of the control arm's change",
}
