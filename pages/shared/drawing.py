"""Putting a chart on screen, in the form that the browser redraws fastest."""

import json
import re
from collections.abc import Sequence
from typing import Any
from uuid import uuid4

import pyarrow as pa
import streamlit as st

from metadid_core.charts import style
from pages.shared.slider.live_view import LiveView

Spec = dict[str, Any]


def chart(figure: style.Chart | Spec, name: str, **selection: Any) -> None:
    """Show a chart, at its own width if it has one and otherwise at the column's.

    `name` keeps the same element on screen while its data change. `selection` holds Streamlit's arguments for
    listening to clicks.
    """
    found = figure if isinstance(figure, dict) else spec(figure)
    with st.container(key=f"chart_{name}"):
        st.vega_lite_chart(found, width="content" if "width" in found else "stretch", **selection)


def moving_chart(
    picture: LiveView, name: str, *, phone_height: float | None = None, **selection: Any
) -> None:
    """Show a chart whose data slider.js replaces while a slider is dragged. `selection` is as for `chart`."""
    figure, tables = picture.outline(name), picture.tables(name)
    # Each signal holds the rows that a frame last gave its table, so that Vega skips those that are unchanged.
    update = "event.detail.{0} === last_{0} || setdata('{0}', event.detail.{0}) ? event.detail.{0} : null"
    signals: list[style.Row] = [
        {"name": f"last_{table}", "on": [{"events": f"window:frame_{name}", "update": update.format(table)}]}
        for table in tables
    ]
    if phone_height:
        signals.append({"name": "height", **style.on_phone(phone_height, figure.height).to_dict()})
    # Streamlit skips a table that it has drawn before, not knowing that a frame has since taken its place.
    stamp = {"run": uuid4().hex}
    datasets = {table: _table(rows).replace_schema_metadata(stamp) for table, rows in tables.items()}
    found = spec(figure)
    found["autosize"]["resize"] = True  # or a label that grows during a drag would be cut off
    chart(found | {"params": found.get("params", []) + signals, "datasets": datasets}, name, **selection)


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
    text = re.sub(r"data-[0-9a-f]+", lambda name: steady.get(name[0], name[0]), json.dumps(found))
    return dict(json.loads(text), datasets=tables)


def _table(rows: Sequence[style.Row]) -> pa.Table:
    """Convert rows to an Arrow table, which spares Streamlit a conversion through pandas on every run."""
    names = dict.fromkeys(name for row in rows for name in row)
    return pa.table({name: [row.get(name) for row in rows] for name in names})
