"""A visitor without a browser, who speaks Streamlit's websocket protocol as the real page does.

Thirty Chromiums would need more processor than the server that they are meant to measure.
"""

import asyncio
import json
import time
from typing import Any

from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from streamlit.proto.WidgetStates_pb2 import WidgetState
from websockets.asyncio.client import ClientConnection

from metadid_core.model.analysis import Analysis
from metadid_core.work.review import Review
from metadid_core.work.work import Work
from pages.shared.keeping.desk import Desk

PATIENCE = 60


class Visitor:
    def __init__(self, socket: ClientConnection, screen: str) -> None:
        self._socket, self._screen, self._page = socket, screen, ""
        self._states: dict[str, WidgetState] = {}
        self._finished = asyncio.Event()
        self._poll: tuple[str, float] | None = None
        self._busy = False
        self.elements: list[tuple[str, Any]] = []  # of the latest finished run, with their kinds
        self.errors: list[str] = []

    async def arrive(self, analysis: Analysis) -> None:
        """Open the screen, as a browser that has kept this analysis."""
        await self._rerun()
        desk = Desk.of()
        desk.begin(Review.of(Work.answered(analysis)), "A visitor's review", "arriving")
        answer = json.dumps({"answer": {"storage": "on", "tab": {"record": desk.record}}})
        await self.change(self.find("bidi_component"), json_value=answer)

    def find(self, kind: str, key: str = "") -> Any:
        return next(e for found, e in self.elements if found == kind and getattr(e, "id", "").endswith(key))

    async def change(self, widget: Any, **value: Any) -> float:
        """Set a widget, and return the seconds until the whole screen has arrived."""
        self._states[widget.id] = WidgetState(id=widget.id, **value)
        start = time.perf_counter()
        await self._rerun()
        return time.perf_counter() - start

    async def listen(self) -> None:
        arriving: list[tuple[str, Any]] = []
        async for data in self._socket:
            assert isinstance(data, bytes)
            message = ForwardMsg.FromString(data)
            kind = message.WhichOneof("type")
            if kind == "new_session" and not message.metadata.run.fragment_ids:
                arriving, self._poll, self._busy = [], None, True
            elif kind == "navigation":
                self._page = message.navigation.page_script_hash
            elif kind == "auto_rerun":
                self._poll = (message.auto_rerun.fragment_id, message.auto_rerun.interval)
            elif kind == "delta" and (name := message.delta.new_element.WhichOneof("type")):
                element = getattr(message.delta.new_element, name)
                arriving.append((name, element))
                if name == "exception" or (name == "alert" and element.format == element.ERROR):
                    self.errors.append(str(element))
            elif kind == "delta" and message.delta.add_block.HasField("tab_container"):
                arriving.append(("tab_container", message.delta.add_block.tab_container))
            elif kind == "script_finished" and message.script_finished == ForwardMsg.FINISHED_SUCCESSFULLY:
                self.elements, self._busy = arriving, False
                self._finished.set()

    async def poll(self) -> None:
        """Ask again about Stan whenever the page's timer would."""
        while True:
            await asyncio.sleep(self._poll[1] if self._poll else 0.5)
            if self._poll and not self._busy:
                await self._send(fragment_id=self._poll[0], is_auto_rerun=True)

    async def _rerun(self) -> None:
        async with asyncio.timeout(PATIENCE):
            while self._busy:  # a run that Stan's result started must not be taken for the answer
                await asyncio.sleep(0.005)
            self._finished.clear()
            self._busy = True
            await self._send()
            await self._finished.wait()

    async def _send(self, **options: Any) -> None:
        state = {"widgets": list(self._states.values())}
        request = {
            "page_name": self._screen,
            "page_script_hash": self._page,
            "widget_states": state,
            **options,
        }
        await self._socket.send(BackMsg(rerun_script=request).SerializeToString())
