"""Putting a chart on screen."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal
from uuid import uuid4

import pyarrow as pa
import streamlit as st

from metadid_core.charts.style import Chart, Row, on_phone
from pages.shared.specs import Spec, spec


def chart(figure: Chart | Spec, key: str, selection: Mapping[str, Any] | None = None) -> None:
    """Draw at the column's width, or its own. `key` keeps the same element on screen while its data change.

    `selection` holds the arguments with which Streamlit listens for clicks.
    """
    found = figure if isinstance(figure, dict) else spec(figure)
    _draw(found, key, {name: _table(rows) for name, rows in found["datasets"].items()}, selection or {})


def moving_chart(found: Spec, key: str) -> None:
    """A chart whose rows slider.js replaces during a drag."""
    update = " + ".join(f"setdata('{name}', event.detail.{name})" for name in found["datasets"])
    listener = {"name": "frame", "on": [{"events": f"window:frame_{key}", "update": update}]}
    # Streamlit skips a table that it has drawn before, not knowing that a frame has since taken its place.
    stamp = {"run": uuid4().hex}
    tables = {name: _table(rows).replace_schema_metadata(stamp) for name, rows in found["datasets"].items()}
    # On a phone it shares the screen with its slider.
    height = {"name": "height", **on_phone(130, found["height"]).to_dict()}
    _draw(found | {"params": [listener, height]}, key, tables, {})


def _draw(found: Spec, key: str, tables: Mapping[str, pa.Table], selection: Mapping[str, Any]) -> None:
    width: Literal["content", "stretch"] = "content" if "width" in found else "stretch"
    with st.container(key=f"chart_{key}"):
        st.vega_lite_chart(found | {"datasets": tables}, width=width, **selection)


def _table(rows: Sequence[Row]) -> pa.Table:
    """Streamlit would pass plain rows through pandas, on every run. Vega cannot read a list in a cell."""
    names = dict.fromkeys(name for row in rows for name in row)
    return pa.table({name: [row.get(name) for row in rows] for name in names})
