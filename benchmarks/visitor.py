"""A visitor without a browser, who speaks Streamlit's websocket protocol as the real page does.

Thirty Chromiums would need more processor than the server that they are meant to measure.
"""

import asyncio
import json
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from streamlit.proto.WidgetStates_pb2 import WidgetState
from websockets.asyncio.client import ClientConnection, connect

from metadid_core.model import Analysis
from metadid_core.review import OutcomeAnalysis, Review
from pages.shared.persistence.workspace import Workspace

PATIENCE, FRAME = 60, 1 / 60  # seconds


@dataclass
class Drag:
    seconds: float = 0  # from the release until the whole screen had arrived
    redraws: int = 0  # before the release
    frames: list[tuple[float, str]] = field(default_factory=list)  # each one's value and headline


class Visitor:
    def __init__(self, socket: ClientConnection, url: str, screen: str) -> None:
        self._socket, self._url, self._screen, self._page = socket, url, screen, ""
        self._moves = 0
        self._states: dict[str, WidgetState] = {}
        self._finished = asyncio.Event()
        self._poll: tuple[str, float] | None = None
        self._busy = False
        self.elements: list[tuple[str, Any]] = []  # of the latest finished run, with their kinds
        self.errors: list[str] = []

    async def arrive(self, analysis: Analysis, drafts: dict[str, Any]) -> None:
        """Open the screen, as a browser that has kept this analysis."""
        await self._rerun()
        workspace = Workspace.of()
        workspace.begin(Review.of(OutcomeAnalysis.answered(analysis)), "A visitor's review", "arriving")
        answer = json.dumps(
            {"answer": {"storage": "on", "tab": {"record": workspace.record, "drafts": drafts}}}
        )
        asking = self.find("bidi_component").id
        self._states[asking] = WidgetState(id=asking, json_value=answer)
        await self._rerun()

    def find(self, kind: str, key: str = "") -> Any:
        return next(e for found, e in self.elements if found == kind and getattr(e, "id", "").endswith(key))

    def slider(self, key: str) -> dict[str, Any]:
        return dict(json.loads(self.find("bidi_component", f"slider:{key}").json))

    async def drag(self, key: str, path: Sequence[float], seconds: float) -> Drag:
        """Move steadily along these stops and let go, as slider.js would report it."""
        drag, gesture = Drag(), self._moves + 1
        hand = asyncio.create_task(self._follow(key, path, seconds, gesture, drag))
        await asyncio.sleep(seconds)
        hand.cancel()
        start = time.perf_counter()
        await self._move(key, path[-1], gesture)
        drag.seconds = time.perf_counter() - start
        return drag

    async def _follow(
        self, key: str, path: Sequence[float], seconds: float, gesture: int, drag: Drag
    ) -> None:
        start = time.perf_counter()

        def thumb() -> float:
            return path[min(int(len(path) * (time.perf_counter() - start) / seconds), len(path) - 1)]

        async def send_positions(socket: ClientConnection) -> None:
            sent = None
            while True:
                if (value := thumb()) != sent:
                    await socket.send(str(sent := value))
                await asyncio.sleep(FRAME)

        while True:
            address = f"{self._url.replace('http', 'ws')}/{self.slider(key)['frames']}"
            async with connect(address, proxy=None) as socket, asyncio.TaskGroup() as tasks:
                hand, framed = tasks.create_task(send_positions(socket)), False
                async for message in socket:
                    value, frame = json.loads(message)
                    if not (frame or framed):
                        break
                    if framed := bool(frame):
                        drag.frames += [(value, text) for text in frame["paragraphs"].get("headline", [])[:1]]
                        drag.redraws += 1
                hand.cancel()
                await self._move(key, thumb(), gesture)  # as a browser does not wait for the socket to close
                drag.redraws += 1

    async def _move(self, key: str, value: float, gesture: int) -> None:
        """It cuts short any run that is under way, and returns when its own has been drawn."""
        self._moves += 1
        move = {"value": value, "gesture": gesture, "number": self._moves, "owner": self.slider(key)["owner"]}
        widget = self.find("bidi_component", f"slider:{key}")
        self._states[widget.id] = WidgetState(id=widget.id, json_value=json.dumps({"move": move}))
        self._busy = True
        await self._send()
        async with asyncio.timeout(PATIENCE):
            while self.slider(key)["heard"] < self._moves:
                self._finished.clear()
                await self._finished.wait()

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
