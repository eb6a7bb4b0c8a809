"""The browser keeps the reviews and this tab's drafts, so that a reload or a server restart loses nothing.

A new session asks for its copy once. After that the traffic is one way, and causes no rerun.
A server that answers only this computer also writes each review to a folder.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

import streamlit as st

from metadid_core import paths
from metadid_core.studies.problems import DataError
from metadid_core.work import saved
from pages.shared import state
from pages.shared.keeping.desk import TITLE_LENGTH, Desk, Record
from pages.shared.text import plain

Storage = Literal["on", "off", "full"]
THIS_COMPUTER = {"127.0.0.1", "::1", "localhost"}


@dataclass
class _Browser:
    storage: Storage
    phone: bool  # its window was as narrow as one when the page loaded
    fault: str = ""  # why a copy could not be opened
    folder_fault: str = ""  # why the folder of reviews could not be written
    heard: int = 0  # its messages, so that it can tell when one has arrived


def restored() -> bool:
    """Whether the browser's copy, if it has one, is in place. Until then, nothing may be shown or changed."""
    if state.peek("browser"):
        return True
    with st.container(key="autosave"):
        _mount("restore", _restore, visitor=state.visitor())
    st.skeleton(height=320)
    return False


def keep() -> None:
    """Hand the work and the drafts to the browser."""
    desk, browser, parts = state.desk(), state.peek("browser"), dict[str, str]()

    def apart(text: str) -> str:
        parts[name := str(hash(text))] = text
        return name

    def slim(record: Record) -> dict[str, Any]:
        return {**record, "data": apart(record["data"])}

    tab = {"record": slim(desk.record), "listed": desk.listed, "drafts": state.drafts()}
    tab["outcome"] = desk.review.current
    tab["attachment"] = apart(state.peek("attachment") or "")
    writes = [{**write, "record": slim(write["record"])} for write in desk.writes]
    with st.container(key="autosave"):
        _mount("keep", _report, tab=tab, writes=writes, storage=browser.storage, heard=browser.heard)
        # Streamlit does not send a large element again while it stays the same.
        _mount("hold", parts=dict(sorted(parts.items())))
    browser.folder_fault = ""
    if browser.storage != "off" and (folder := _folder()):
        try:
            desk.write_files(folder)
        except OSError as error:
            browser.folder_fault = (
                f"Your reviews could not be saved in the folder {folder} ({error.strerror})."
            )


def warnings() -> None:
    browser: _Browser = state.peek("browser")
    if browser.fault:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.warning(plain(f"A review kept in this browser could not be opened. {browser.fault}"))
            st.button("Dismiss", key="fault:dismiss", on_click=partial(setattr, browser, "fault", ""))
    if browser.folder_fault:
        st.warning(plain(f"{browser.folder_fault} Save the analysis as a file on the Export screen."))
    if browser.storage == "full":
        with st.container(horizontal=True, vertical_alignment="center"):
            st.warning(
                "This browser cannot keep your latest work: its storage is full or forbidden. Save the "
                "analysis as a file, or make room by deleting one of My reviews."
            )
            file = partial(saved.dumps, state.review())
            st.download_button("Save as a file", file, "analysis.json", on_click="ignore", type="primary")


def is_off() -> bool:
    return bool(state.peek("browser").storage == "off")


def on_a_phone() -> bool:
    return bool(state.peek("browser").phone)


def reviews() -> None:
    """The list is drawn by the browser, which alone knows what other tabs have kept."""
    _mount("list", _act, open=state.desk().record["slot"], longest=TITLE_LENGTH, folder=str(_folder() or ""))


def _folder() -> Path | None:
    """None on a hosted server. Behind a proxy it too listens on this computer, so the page's address counts."""
    page = urlsplit(st.context.url or "").hostname
    hosts = {page, st.get_option("server.address"), *st.get_option("server.allowedHosts")}
    return paths.reviews() if hosts <= THIS_COMPUTER else None


@cache
def _source(name: str) -> str:
    return Path(__file__).with_name(name).read_text("utf-8")


def _mount(task: str, answered: Callable[[Any], None] = lambda _: None, **data: object) -> None:
    key, name = f"autosave-{task}", "reviews" if task == "list" else "autosave"
    # Each Streamlit runtime has its own register of components, so this cannot be done on import.
    script = _source("storage.js") + _source(f"{name}.js")
    component = st.components.v2.component(name, js=script, isolate_styles=False)

    def changed() -> None:
        # It is gone if a change of screen overtook it.
        if answer := getattr(state.peek(key), "answer", None):
            answered(answer)

    component(key=key, data={"task": task, **data}, on_answer_change=changed)


def _restore(answer: Any) -> None:
    if state.peek("browser"):
        return
    browser, tab = _Browser(answer["storage"], bool(answer.get("phone"))), answer["tab"]
    try:
        desk = Desk.of(tab.get("record"), listed=tab.get("listed", True))
    except DataError as error:
        desk, browser.fault = Desk.of(), str(error.problems[0])
    desk.turn_to(tab.get("outcome") or 0)
    if tab.get("unkept") and not browser.fault:
        desk.write()
    state.remember("desk", desk)
    state.remember("drafts", tab.get("drafts") or {})
    state.remember("attachment", tab.get("attachment"))
    state.remember("browser", browser)


def _report(answer: Any) -> None:
    browser: _Browser = state.peek("browser")
    if renamed := answer.get("renamed"):
        state.desk().renamed(renamed["slot"], renamed["title"])
    if browser.storage == "off" != answer["storage"] and state.desk().listed:
        state.desk().write()
    browser.storage, browser.heard = answer["storage"], browser.heard + 1


def _act(answer: Any) -> None:
    desk = state.desk()
    if answer["action"] == "rename":
        desk.renamed(answer["slot"], answer["title"])
    elif answer["action"] == "delete":
        desk.deleted(answer["slot"])
    else:
        state.renew("reviews")  # which closes the list
        try:
            desk.reopen(answer["record"])
        except DataError as error:
            state.peek("browser").fault = str(error.problems[0])
