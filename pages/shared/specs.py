"""A chart's specification, in the form that the browser redraws fastest."""

from collections.abc import Mapping
from typing import Any

from metadid_core.charts.style import Chart

Spec = dict[str, Any]


def spec(figure: Chart) -> Spec:
    """Ready for `drawing.chart`, and worth keeping when it is slow to build."""
    found = figure.to_dict(validate=False)  # the tests validate; here it would cost more than the fit
    if "autosize" not in found:  # or it is laid out to a width of its own
        found.pop("width", None)
        found["autosize"] = {"type": "fit-x", "contains": "padding"}
    datasets = found.pop("datasets")
    # Altair names a table after its contents. With steady names the browser swaps the data, and keeps the chart.
    steady = {name: f"table_{number}" for number, name in enumerate(datasets)}
    tables = {steady[name]: rows for name, rows in datasets.items()}
    return _renamed(found, steady) | {"datasets": tables}


def _renamed(part: Any, names: Mapping[str, str]) -> Any:
    """A part of a specification, referring to its tables by their new names."""
    if isinstance(part, list):
        return [_renamed(item, names) for item in part]
    if not isinstance(part, dict):
        return part
    return {
        key: value | {"name": names[value["name"]]}
        if key == "data" and "name" in value
        else _renamed(value, names)
        for key, value in part.items()
    }
