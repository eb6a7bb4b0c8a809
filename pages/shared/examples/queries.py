"""Encodes an example and its settings as the query string of a link.

A link holds no data or text from the user. The example's name comes last, so that a truncated link is detected.
"""

import json
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel

from metadid_core.model.analysis import Analysis
from metadid_core.studies.checks import check
from pages.shared.examples import example_of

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
    return {k: v if isinstance(v, str) else json.dumps(v, separators=(",", ":")) for k, v in values.items()}
