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
from metadid_core.review import saved
from metadid_core.studies import DataError
from pages.shared import state
from pages.shared.persistence.workspace import TITLE_LENGTH, StoredReview, Workspace
from pages.shared.text import plain

Storage = Literal["on", "off", "full"]
THIS_COMPUTER = {"127.0.0.1", "::1", "localhost"}


@dataclass
class _BrowserState:
    """What this session knows about its browser, and any failure to open or save a review."""

    storage: Storage
    phone: bool
    fault: str = ""  # why a copy could not be opened
    folder_fault: str = ""  # why the folder of reviews could not be written
    heard: int = 0  # the count of the browser's reports, which tells it that one has arrived


def restored() -> bool:
    """Ask the browser for its stored work, and return whether it has answered. Until then, show and change
    nothing.
    """
    if state.get("browser"):
        return True
    with st.container(key="autosave"):
        _mount("restore", _on_restore, visitor=state.visitor())
    st.skeleton(height=320)
    return False


def keep() -> None:
    """Send the work and drafts to the browser's storage, and on a local server save the reviews as files too."""
    workspace, browser, parts = state.workspace(), state.get("browser"), dict[str, str]()

    def stored_separately(text: str) -> str:
        """Put a large text in `parts`, and return the key that refers to it."""
        parts[name := str(hash(text))] = text
        return name

    def without_data(record: StoredReview) -> dict[str, Any]:
        """Return the record with its data replaced by a key to the separately stored text."""
        return {**record, "data": stored_separately(record["data"])}

    tab = {"record": without_data(workspace.record), "listed": workspace.listed, "drafts": state.drafts()}
    tab["outcome"] = workspace.review.current
    tab["attachment"] = stored_separately(state.get("attachment") or "")
    writes = [{**write, "record": without_data(write["record"])} for write in workspace.writes]
    with st.container(key="autosave"):
        known = {"storage": browser.storage, "heard": browser.heard}
        _mount("keep", _on_storage_report, tab=tab, writes=writes, **known)
        # Streamlit does not send a large element again while it stays the same.
        _mount("hold", parts=dict(sorted(parts.items())))
    browser.folder_fault = ""
    if browser.storage != "off" and (folder := _reviews_folder()):
        try:
            workspace.write_files(folder)
        except OSError as error:
            browser.folder_fault = (
                f"Your reviews could not be saved in the folder {folder} ({error.strerror})."
            )


def warnings() -> None:
    """Show a warning for each failure to open, store or save a review."""
    browser: _BrowserState = state.get("browser")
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
    """Whether the visitor has turned off keeping work in this browser."""
    return bool(state.get("browser").storage == "off")


def on_a_phone() -> bool:
    """Whether the browser's window was as narrow as a phone's when the page loaded."""
    return bool(state.get("browser").phone)


def reviews() -> None:
    """Show the list "My reviews". The browser draws it, since only the browser knows what other tabs have
    stored.
    """
    slot, folder = state.workspace().record["slot"], str(_reviews_folder() or "")
    _mount("list", _on_list_action, open=slot, longest=TITLE_LENGTH, folder=folder)


def _reviews_folder() -> Path | None:
    """Return the folder in which to save reviews, or None on a hosted server.

    A hosted server behind a proxy also listens on localhost, so the page's address is checked too.
    """
    page = urlsplit(st.context.url or "").hostname
    hosts = {page, st.get_option("server.address"), *st.get_option("server.allowedHosts")}
    return paths.reviews() if hosts <= THIS_COMPUTER else None


@cache
def _source(name: str) -> str:
    """Return the text of a file in this module's folder."""
    return Path(__file__).with_name(name).read_text("utf-8")


def _mount(task: str, on_answer: Callable[[Any], None] = lambda _: None, **data: object) -> None:
    """Add the JavaScript component for `task` to the page, passing it `data` and calling `on_answer` with its
    replies.
    """
    key, name = f"autosave-{task}", "reviews" if task == "list" else "autosave"
    # Each Streamlit runtime has its own register of components, so this cannot be done on import.
    script = _source("storage.js") + _source(f"{name}.js")
    component = st.components.v2.component(name, js=script, isolate_styles=False)

    def changed() -> None:
        """Pass the browser's answer to `on_answer`, if one has arrived."""
        # The answer is missing if the visitor changed screen before it arrived.
        if answer := getattr(state.get(key), "answer", None):
            on_answer(answer)

    component(key=key, data={"task": task, **data}, on_answer_change=changed)


def _on_restore(answer: Any) -> None:
    """Start the session from the work that the browser has stored, or from the example if that is damaged."""
    if state.get("browser"):
        return
    browser, tab = _BrowserState(answer["storage"], bool(answer.get("phone"))), answer["tab"]
    try:
        workspace = Workspace.of(tab.get("record"), listed=tab.get("listed", True))
    except DataError as error:
        workspace, browser.fault = Workspace.of(), str(error.problems[0])
    workspace.turn_to(tab.get("outcome") or 0)
    if tab.get("unkept") and not browser.fault:
        workspace.write()
    state.set("workspace", workspace)
    state.set("drafts", tab.get("drafts") or {})
    state.set("attachment", tab.get("attachment"))
    state.set("browser", browser)


def _on_storage_report(answer: Any) -> None:
    """Handle the browser's report that its storage state changed, or that another tab renamed the review."""
    browser: _BrowserState = state.get("browser")
    if renamed := answer.get("renamed"):
        state.workspace().renamed(renamed["slot"], renamed["title"])
    if browser.storage == "off" != answer["storage"] and state.workspace().listed:
        state.workspace().write()
    browser.storage, browser.heard = answer["storage"], browser.heard + 1


def _on_list_action(answer: Any) -> None:
    """Rename, delete or reopen a review, as chosen in "My reviews"."""
    workspace = state.workspace()
    if answer["action"] == "rename":
        workspace.renamed(answer["slot"], answer["title"])
    elif answer["action"] == "delete":
        workspace.deleted(answer["slot"])
    else:
        state.renew("reviews")  # which closes the list
        try:
            workspace.reopen(answer["record"])
        except DataError as error:
            state.get("browser").fault = str(error.problems[0])
