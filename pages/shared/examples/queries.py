"""Encode and decode the query string of a link to a lesson, or to an example with its settings.

A link holds no data or text from the user. The name of the lesson or example comes last, so that a
truncated link is detected. Unrelated parameters, such as those added for tracking, are ignored.
"""

import json
from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any

from pydantic import BaseModel

from metadid_core.model.analysis import Analysis
from metadid_core.model.settings import Settings
from metadid_core.studies.checks import check
from pages.learn.lessons import LESSONS
from pages.learn.lessons.controls import Controls
from pages.shared.examples import EXAMPLES, Example, example_of

Query = Mapping[str, str]

TAB = "tab"

_TYPED = {"outcome", "unit", "risk_of_bias", "low_risk", "unclear_risk", "high_risk"}
_FIELDS = {*Settings.model_fields, *(name for kind in LESSONS.values() for name in kind.model_fields)}
_NAMES = {"lesson", "example", TAB, *_FIELDS}


class DamagedLink(ValueError):
    """A link that cannot be read. The message never quotes the link, because anyone may have written it."""


def lesson_query(controls: Controls) -> Query:
    """Return the query that opens a lesson with these values of its controls."""
    name = next(name for name, kind in LESSONS.items() if isinstance(controls, kind))
    return _encoded(_differences(controls, type(controls)()) | {"lesson": name})


def example_query(analysis: Analysis, tab: str = "") -> Query | None:
    """Return the query that opens this example with its settings, or None if the data are not an example's."""
    if not (example := example_of(analysis.data)):
        return None
    implied = example.settings.replace(match_r=analysis.settings.match_r)  # which moves other defaults
    changes = _differences(analysis.settings, implied) | _differences(analysis.settings, example.settings)
    changes = {name: value for name, value in changes.items() if name not in _TYPED}
    checked = check(analysis.data)
    if "exclude" in changes:
        changes["exclude"] = [row for row, name in enumerate(checked.ids, 1) if name in changes["exclude"]]
    for name in changes.keys() & analysis.settings.chosen_columns:
        changes[name] = [column for column in changes[name] if column in checked.extra_columns]
    return _encoded(({TAB: tab} if tab else {}) | changes | {"example": example.key})


def is_link(query: Query) -> bool:
    """Return whether any parameter of the query is meant for the dashboard."""
    return not query.keys().isdisjoint(_NAMES)


def read_link(query: Query) -> Controls | Analysis:
    """Return the lesson controls or the analysis that a query describes. Raises `DamagedLink`."""
    rest = {name: text for name, text in query.items() if name != TAB and _is_ours(name)}
    kind = "lesson" if "lesson" in rest else "example"
    name = rest.pop(kind, None)
    if name is None:
        raise DamagedLink("Its end is missing.")
    if name not in (LESSONS if kind == "lesson" else EXAMPLES):
        raise DamagedLink(f"This dashboard has no such {kind}.")
    try:
        values = {key: _decoded(text) for key, text in rest.items()}
        return LESSONS[name].model_validate(values) if kind == "lesson" else _analysis(EXAMPLES[name], values)
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        raise DamagedLink("One of its settings is unknown or out of range.") from error


def _is_ours(name: str) -> bool:
    """Return whether a parameter is ours or a misspelling of one, since ignoring that would change the result."""
    return bool(get_close_matches(name, _NAMES, 1, cutoff=0.85))


def _analysis(example: Example, values: dict[str, Any]) -> Analysis:
    """Apply a link's settings to an example, refusing free text and unknown columns."""
    checked = check(example.analysis.data)
    names = dict(enumerate(checked.ids, 1))
    values["exclude"] = [names[row] for row in values.get("exclude", ())]
    analysis = example.analysis.with_settings(**values)
    columns = {*analysis.settings.effect_columns, *analysis.settings.trend_columns}
    if values.keys() & _TYPED or not columns <= set(checked.extra_columns):
        raise ValueError("The link has words of its own.")
    return analysis


def _differences(new: BaseModel, old: BaseModel) -> dict[str, Any]:
    """Return the fields of `new` that differ from `old`, as JSON values."""
    values = new.model_dump(mode="json", exclude_none=True)
    return {name: values.get(name) for name, value in new if value != getattr(old, name)}


def _encoded(values: Mapping[str, Any]) -> Query:
    return {k: v if isinstance(v, str) else json.dumps(v, separators=(",", ":")) for k, v in values.items()}


def _decoded(text: str) -> Any:
    """Decode a parameter: a bare word is a string, and anything else is JSON."""
    return text if text.isidentifier() and text not in ("true", "false", "null") else json.loads(text)
