"""Knowing when the dashboard has finished answering.

The page does not show that a rerun has been asked for until the server begins it, which on a busy machine can take
any time. So this listens to the conversation between the two.
"""

import time
from weakref import WeakKeyDictionary

from playwright.sync_api import BrowserContext, Page, WebSocket
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg

# Widgets report after a pause of up to 400 ms. `settled` waits for the pauses that are under way, if there are any.
_TIMERS = """{
    const [start, stop, pauses] = [setTimeout, clearTimeout, new Set()];
    window.setTimeout = (action, delay = 0, ...args) => {
        const id = start(() => { pauses.delete(id); action(...args); }, delay);
        if (delay <= 400) pauses.add(id);
        return id;
    };
    window.clearTimeout = id => { pauses.delete(id); stop(id); };
    const frame = () => new Promise(resolve => requestAnimationFrame(() => start(resolve)));
    window.settled = async () => {
        await frame();
        const begun = [...pauses];
        while (begun.some(id => pauses.has(id))) await frame();
        await frame();
    };
}"""

_DRAWN = """() =>
    document.querySelector(
        '[data-testid=stApp][data-test-connection-state=CONNECTED][data-test-script-state=notRunning]'
    ) && !document.querySelector('[data-stale=true], [data-testid=stSkeleton], [data-testid=stAppSkeleton]')
    && !document.querySelector('.st-key-autosave-restore')
"""
_PATIENCE = 60  # seconds


class _Conversation:
    """Between one page and its server."""

    def __init__(self, page: Page) -> None:
        self.requests = 0
        self.unanswered = self.running = False
        page.on("websocket", self._connected)

    def _connected(self, socket: WebSocket) -> None:
        if "/frames/" in socket.url:
            return
        self.unanswered = self.running = False
        socket.on("framesent", lambda frame: self._sent(BackMsg.FromString(frame)))
        socket.on("framereceived", lambda frame: self._received(ForwardMsg.FromString(frame)))

    def _sent(self, message: BackMsg) -> None:
        if message.HasField("rerun_script") and not message.rerun_script.is_auto_rerun:
            self.requests += 1
            self.unanswered = True

    def _received(self, message: ForwardMsg) -> None:
        if message.HasField("new_session"):  # which begins every run
            self.unanswered, self.running = False, True
        elif message.HasField("script_finished"):
            self.running = message.script_finished == ForwardMsg.FINISHED_EARLY_FOR_RERUN


_conversations: WeakKeyDictionary[Page, _Conversation] = WeakKeyDictionary()


def watch(context: BrowserContext) -> None:
    """Prepare the pages that this context will open for `wait_until_idle`."""
    context.add_init_script(_TIMERS)
    context.on("page", lambda page: _conversations.setdefault(page, _Conversation(page)))


def wait_until_idle(page: Page) -> None:
    """Wait until the rerun that the last action started, and any that it leads to, have been drawn."""
    talk, deadline = _conversations[page], time.monotonic() + _PATIENCE
    answered = None
    while True:
        page.evaluate("settled()")
        if not (talk.unanswered or talk.running):
            if answered == talk.requests:
                return
            answered = talk.requests
            page.wait_for_function(_DRAWN, timeout=1000 * _PATIENCE)
        assert time.monotonic() < deadline, "the dashboard did not come to rest"
