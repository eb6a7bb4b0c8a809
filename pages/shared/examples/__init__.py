"""The bundled study tables, each with its source and the answers that a user would give about it.

A link to an example encodes its name and settings as a query string, and holds no data or text from the user.
The name comes last, so that a truncated link is detected.
"""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from metadid_core.importing import load_files
from metadid_core.model import Analysis, Settings, simulation
from metadid_core.review import edits
from metadid_core.studies import Dataset, check, tables


@dataclass(frozen=True)
class Example:
    """A bundled table of studies, with its description, source and settings."""

    key: str  # its file's name, and its name in links
    title: str
    description: str
    source: str
    simulated: bool
    settings: Settings

    @cached_property
    def analysis(self) -> Analysis:
        """The example's data and settings. As in R metadid, studies not marked as randomised count as not
        randomised.
        """
        data = load_files([Path(__file__).with_name(f"{self.key}.csv")])
        return Analysis(edits.taken_as_not_randomised(data), self.settings)


_ALL = (
    Example(
        "recovery",
        "Back pain that gets better by itself",
        "Pain falls by a quarter without treatment, and the treatment takes off only 5% more. Most of the "
        "twelve studies are uncontrolled, so ordinary pooling mistakes natural recovery for an effect of treatment.",
        "Simulated.",
        True,
        Settings(benefit="lower", outcome="pain", unit="points"),
    ),
    Example(
        "mixed",
        "A literature of three designs",
        "A third are controlled before-after studies, a third post-only and a third uncontrolled. "
        "The true effect is a fall of 33.3%.",
        "Simulated. The worked example of the R package metadid (Ben Lambert and Joseph Poore, MIT licence).",
        True,
        Settings(benefit="lower"),
    ),
    Example(
        "covariates",
        "Four designs, with dose and setting",
        "Every design, a time trend, baseline imbalance and two covariates to try.",
        "Simulated.",
        True,
        Settings(benefit="lower"),
    ),
    Example(
        "infections",
        "Hospital infections that were already falling",
        "Rates of infection in 20 hospitals that began a prevention programme. Rates fall by 25% without it, and "
        "the programme lowers them by 20% more. Half of the studies are uncontrolled, so ordinary pooling "
        "overstates the benefit.",
        "Simulated.",
        True,
        Settings(scale="rate_ratio", benefit="lower", outcome="infection", unit="patient-days"),
    ),
    Example(
        "bcg",
        "BCG vaccine against tuberculosis (Colditz 1994)",
        "Thirteen trials that count cases in a vaccinated group and a control group, so effects are risk ratios. "
        "All are marked as randomised here, although six allocated people alternately or systematically. "
        "Use it to learn the method, not to choose a vaccine.",
        "Colditz et al. (1994), JAMA 271:698–702, as dat.bcg in the R package metadat. "
        "Not checked against the primary papers.",
        False,
        Settings(scale="risk_ratio", benefit="lower", outcome="tuberculosis"),
    ),
    Example(
        "ptsd",
        "Digital treatments for post-traumatic stress in young people (Schulte 2024)",
        "A real review with mixed designs: three controlled studies and two without control data. It is small, "
        "and its time trend rests mostly on one trial. One study that counts as uncontrolled is a trial whose "
        "control group is not in the table. Use it to learn the method, not to choose a treatment.",
        "Results of five studies, as tabulated by Schulte et al. (2024), doi:10.1038/s41746-024-01042-7. "
        "Not checked against the primary papers.",
        False,
        Settings(benefit="lower", outcome="post-traumatic stress"),
    ),
    Example(
        "training",
        "Training programmes (Morris 2008)",
        "Five controlled before-after studies with different instruments, so effects are standardised.",
        "Morris (2008), Organizational Research Methods 11:364, as tabulated in metafor's example. "
        "Not checked against the primary papers.",
        False,
        Settings(scale="smd", benefit="higher", outcome="performance"),
    ),
    Example(
        "parkinson",
        "Add-on drugs in Parkinson's disease (Stowe 2010)",
        "Twenty-nine randomised trials that report only changes in off-time, so effects stay in hours.",
        "Stowe et al. (2010), Cochrane review, as dat.stowe2010 in the R package metadat. "
        "Not checked against the primary papers.",
        False,
        Settings(scale="absolute", benefit="lower", outcome="off-time", unit="hours a day"),
    ),
    Example(
        "anxiety",
        "Psychotherapy for generalised anxiety (Metapsy)",
        "Forty-eight trials in 120 rows, since many have several arms or instruments. "
        "A control group that several rows share counts once.",
        "Contains data from Metapsy's database of psychotherapy for generalised anxiety disorder "
        "(doi:10.5281/zenodo.10185216), under the Open Data Commons Attribution License 1.0. It keeps one "
        "control group a trial, and the complete rows. Not checked against the primary papers.",
        False,
        Settings(benefit="lower", outcome="anxiety"),
    ),
)
EXAMPLES = {example.key: example for example in _ALL}
#: What a new visitor sees. A workshop or a benchmark can name another example's key in the environment.
DEFAULT_EXAMPLE = EXAMPLES[os.environ.get("METADID_EXAMPLE") or "recovery"]


def example_of(data: Dataset) -> Example | None:
    """Return the example that has exactly these data, or None."""
    return next((example for example in _ALL if example.analysis.data == data), None)


def is_own(data: Dataset) -> bool:
    """Return whether the data include the user's own studies, rather than only bundled or simulated ones."""
    return not example_of(data) and not all(map(simulation.is_simulated, tables.names(data.table)))


Query = Mapping[str, str]

TAB = "tab"

TYPED_SETTINGS = {"outcome", "unit", "risk_of_bias", "low_risk", "unclear_risk", "high_risk"}


def example_query(analysis: Analysis, tab: str = "") -> Query | None:
    """Return the query that opens this example with its settings, or None if the data are not an example's."""
    if not (example := example_of(analysis.data)):
        return None
    implied = example.settings.replace(match_r=analysis.settings.match_r)  # which moves other defaults
    changes = changed_fields(analysis.settings, implied) | changed_fields(analysis.settings, example.settings)
    changes = {name: value for name, value in changes.items() if name not in TYPED_SETTINGS}
    checked = check(analysis.data)
    if "exclude" in changes:
        changes["exclude"] = [row for row, name in enumerate(checked.ids, 1) if name in changes["exclude"]]
    for name in changes.keys() & analysis.settings.chosen_columns:
        changes[name] = [column for column in changes[name] if column in checked.extra_columns]
    return encode_query(({TAB: tab} if tab else {}) | changes | {"example": example.key})


def changed_fields(new: BaseModel, old: BaseModel) -> dict[str, Any]:
    """Return the fields of `new` that differ from `old`, as JSON values."""
    values = new.model_dump(mode="json", exclude_none=True)
    return {name: values.get(name) for name, value in new if value != getattr(old, name)}


def encode_query(values: Mapping[str, Any]) -> Query:
    """Return values as a link's parameters: text as it is, and anything else as JSON."""
    return {k: v if isinstance(v, str) else json.dumps(v, separators=(",", ":")) for k, v in values.items()}
