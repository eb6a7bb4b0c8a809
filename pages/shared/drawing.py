"""Putting a chart on screen, in the form that the browser redraws fastest."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa
import streamlit as st

from metadid_core.charts.style import Chart, Row

Spec = dict[str, Any]


def chart(figure: Chart | Spec, key: str, selection: Mapping[str, Any] | None = None) -> None:
    """Draw at the column's width. `key` keeps the same element on screen while its data change.

    `selection` holds the arguments with which Streamlit listens for clicks.
    """
    with st.container(key=f"chart_{key}"):
        st.vega_lite_chart(
            figure if isinstance(figure, dict) else spec(figure), width="stretch", **selection or {}
        )


def spec(figure: Chart) -> Spec:
    """A chart ready for `chart`, in a form that is worth keeping when it is slow to build."""
    found = figure.to_dict(validate=False)  # the tests validate; here it would cost more than the fit
    found.pop("width", None)
    datasets, tables = found.pop("datasets"), {}
    # Altair names a table after its contents. With steady names the browser swaps the data, and keeps the chart.
    text = json.dumps(found)
    for number, (name, rows) in enumerate(datasets.items()):
        text, tables[f"table_{number}"] = text.replace(name, f"table_{number}"), _arrow(rows)
    return json.loads(text) | {"datasets": tables, "autosize": {"type": "fit-x", "contains": "padding"}}


def _arrow(rows: Sequence[Row]) -> bytes:
    """Streamlit would pass the rows through pandas, on every run. Vega cannot read a list in an Arrow cell."""
    names = dict.fromkeys(name for row in rows for name in row)
    table, sink = pa.table({name: [row.get(name) for row in rows] for name in names}), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue().to_pybytes()
