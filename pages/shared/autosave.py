"""The browser keeps a copy of the work, so that a reload, a closed tab or a server restart loses nothing.

A new session asks for that copy once. After that the traffic is one way, and causes no rerun.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from uuid import uuid4

import streamlit as st

from metadid_core.examples import is_own
from metadid_core.export.packed import pack_data, pack_settings, unpack
from metadid_core.export.saved import SavedWork
from metadid_core.studies.dataset import Dataset
from metadid_core.studies.problems import DataError
from metadid_core.studies.tables import names
from pages.shared import state
from pages.shared.text import plain

_SCRIPT = Path(__file__).with_suffix(".js").read_text("utf-8")
_HTML = """<nav class="autosave"></nav>
<p class="autosave" role="alert" hidden>This browser cannot keep your latest work: its storage is full or
turned off. Save the analysis as a file on the Export screen before you close this tab.</p>"""


@dataclass
class _Keeping:
    """How this session stands with the browser's copy."""

    on: bool
    untouched: SavedWork | None  # the work on arrival, until it changes; only a change is worth writing
    fault: str = ""  # why the browser's copy could not be restored
    data: Dataset | None = None
    data_part: dict[str, Any] | None = None


def work() -> SavedWork:
    return SavedWork(state.analysis(), state.scenarios())


def restored() -> bool:
    """Whether the browser's copy, if it has one, is in place. Until then, nothing may be shown or changed."""
    if not state.peek("keeping"):
        with st.container(key="autosave"):
            _mount("restore", _restore, visitor=state.visitor())
        st.skeleton(height=320)
        return False
    return True


def keep() -> None:
    """Hand the current work to the browser."""
    keeping, now = state.peek("keeping"), work()
    if now != keeping.untouched:
        keeping.untouched = None
    with st.container(key="autosave"):
        _mount("watch")
        if not keeping.on:
            _mount("forget")
        elif not keeping.untouched:
            if keeping.data != now.analysis.data:
                keeping.data, keeping.data_part = now.analysis.data, _data_part(now.analysis.data)
            # Streamlit does not send a large element again while it stays the same.
            _mount("keepData", **keeping.data_part)
            _mount("keepSettings", text=pack_settings(now), revision=keeping.data_part["revision"])
        elif keeping.fault:
            _mount("setAside")
            st.warning(plain(f"The work kept in this browser could not be restored. {keeping.fault}"))


def controls() -> None:
    """The switch that forgets the browser's copies, and a way back to earlier ones."""
    keeping = state.peek("keeping")

    def switch(on: bool) -> None:
        keeping.on, keeping.untouched = on, None

    st.toggle("Keep my work in this browser", **state.bind("keep_work", keeping.on, switch))
    if keeping.on:
        st.caption("It comes back after a reload. On a shared computer, turn this off to erase it.")
        _mount("listEarlier", _reopen, shown=keeping.data_part and keeping.data_part["revision"])
    else:
        st.caption("Nothing is kept in this browser now, so a reload loses whatever is not in a file.")


def _mount(task: str, answered: Callable[[Any], None] = lambda _: None, **data: object) -> None:
    key = f"autosave-{task}"
    # Each Streamlit runtime has its own register of components, so this cannot be done on import.
    component = st.components.v2.component("autosave", html=_HTML, js=_SCRIPT, isolate_styles=False)

    def changed() -> None:
        # It is gone if a change of screen overtook it.
        if answer := getattr(state.peek(key), "answer", None):
            answered(answer)

    component(key=key, data={"task": task, **data}, on_answer_change=changed)


def _restore(answer: Any) -> None:
    if state.peek("keeping"):
        return
    fault = ""
    if record := answer["record"]:
        try:
            found = _unpack(record)
            state.remember("analysis", found.analysis)
            state.set_scenarios(found.scenarios)
        except DataError as error:
            fault = str(error.problems[0])
    state.remember("keeping", _Keeping(on=not answer["off"], untouched=work(), fault=fault))


def _reopen(answer: Any) -> None:
    try:
        found = _unpack(answer["record"])
        state.replace(found.analysis, "reopening earlier work", found.scenarios)
    except DataError as error:
        st.toast(plain(str(error.problems[0])), icon=":material/error:")


def _unpack(record: dict[str, Any]) -> SavedWork:
    return unpack(str(record.get("data")), str(record.get("settings")))


def _data_part(data: Dataset) -> dict[str, Any]:
    ids = names(data.table)
    title = f"{len(ids):,} studies ({ids[0][:30]}, …)" if len(ids) > 1 else "".join(ids) or "an empty table"
    return {"text": pack_data(data), "own": is_own(data), "title": title, "revision": uuid4().hex}
