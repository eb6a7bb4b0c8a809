"""Putting a chart on screen, in the form that the browser redraws fastest."""

from collections.abc import Mapping, Sequence
from typing import Any
from uuid import uuid4

import pyarrow as pa
import streamlit as st

from metadid_core.charts import style
from pages.shared.slider.live_view import LiveView

Spec = dict[str, Any]


def chart(figure: style.Chart | Spec, key: str, selection: Mapping[str, Any] | None = None) -> None:
    """Show a chart, at its own width if it has one and otherwise at the column's.

    `key` keeps the same element on screen while its data change. `selection` holds Streamlit's arguments for
    listening to clicks.
    """
    found = figure if isinstance(figure, dict) else spec(figure)
    with st.container(key=f"chart_{key}"):
        st.vega_lite_chart(found, width="content" if "width" in found else "stretch", **selection or {})


def moving_chart(picture: LiveView, key: str, *, phone_height: float | None = None) -> None:
    """Show a chart whose data slider.js replaces while a slider is dragged."""
    figure, tables = picture.outline(key), picture.tables(key)
    update = " + ".join(f"setdata('{name}', event.detail.{name})" for name in tables)
    signals: list[style.Row] = [
        {"name": "frame", "on": [{"events": f"window:frame_{key}", "update": update}]}
    ]
    if phone_height:
        signals.append({"name": "height", **style.on_phone(phone_height, figure.height).to_dict()})
    # Streamlit skips a table that it has drawn before, not knowing that a frame has since taken its place.
    stamp = {"run": uuid4().hex}
    datasets = {name: _table(rows).replace_schema_metadata(stamp) for name, rows in tables.items()}
    chart(spec(figure) | {"params": signals, "datasets": datasets}, key)


def spec(figure: style.Chart) -> Spec:
    """Convert a chart to the Vega-Lite specification that `chart` takes, which callers may cache."""
    found = figure.to_dict(validate=False)  # the tests validate; here it would cost more than the fit
    if "autosize" not in found:  # or it is laid out to a width of its own
        found.pop("width", None)
        found["autosize"] = {"type": "fit-x", "contains": "padding"}
    datasets = found.pop("datasets", {})
    # Altair names a table after its contents. With steady names the browser swaps the data, and keeps the chart.
    steady = {name: f"table_{number}" for number, name in enumerate(datasets)}
    tables = {steady[name]: _table(rows) for name, rows in datasets.items()}
    return _renamed(found, steady) | {"datasets": tables}


def _renamed(part: Any, names: Mapping[str, str]) -> Any:
    """Return part of a specification with its datasets renamed."""
    if isinstance(part, list):
        return [_renamed(item, names) for item in part]
    if not isinstance(part, dict):
        return part
    return {
        key: value | {"name": names.get(value["name"], value["name"])}
        if key == "data" and "name" in value
        else _renamed(value, names)
        for key, value in part.items()
    }


def _table(rows: Sequence[style.Row]) -> pa.Table:
    """Convert rows to an Arrow table, which spares Streamlit a conversion through pandas on every run."""
    names = dict.fromkeys(name for row in rows for name in row)
    return pa.table({name: [row.get(name) for row in rows] for name in names})
