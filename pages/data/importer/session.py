"""The import that is open. The browser keeps its mapping for a reload, and its file unless that is large or private."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from hashlib import sha256
from typing import Any

import streamlit as st
from pydantic import TypeAdapter, ValidationError

from metadid_core.importing import ImportMapping
from metadid_core.review import Source
from metadid_core.studies import DataError
from pages.data.importer.draft import Draft
from pages.shared import state
from pages.shared.persistence.storage import pack, unpack

# What a browser is asked to keep, and the size above which no file would shrink to that.
MOST_KEPT, MOST_TRIED = 1_000_000, 10_000_000


@dataclass(frozen=True)
class Progress:
    """An import that replaces a source has that source's name, and is `of` its review."""

    name: str
    add: bool
    digest: str
    pasted: bool
    mapping: ImportMapping
    of: str = ""


_JSON = TypeAdapter(Progress)


def begin(draft: Draft, name: str, *, add: bool, of: str = "") -> None:
    """Start an import of this draft, closing any import that is open."""
    close()
    content = draft.file.content
    raw = content.encode() if isinstance(content, str) else content
    packed = pack(raw) if len(raw) <= MOST_TRIED else ""
    state.set("packed file", packed if len(packed) <= MOST_KEPT else "")
    _note(Progress(name, add, sha256(raw).hexdigest(), isinstance(content, str), draft.mapping, of))
    _keep(draft)


def reopen(source: Source, content: bytes | str | None = None) -> None:
    """One of the review's sources, with this corrected file or else with its own, if that was kept."""
    identity = state.workspace().identity
    if content is None and source.file:
        content = unpack(source.file).decode(errors="replace") if source.pasted else unpack(source.file)
    if content is None:
        close()
        _note(Progress(source.name, True, "", source.pasted, source.mapping, identity))
    else:
        begin(Draft.of(content, source.mapping), source.name, add=True, of=identity)


def is_replacing(so_far: Progress) -> bool:
    """Return whether the import replaces an existing source of the current review."""
    return so_far.of == state.workspace().identity and any(
        each.name == so_far.name for each in state.review().sources
    )


def as_source(so_far: Progress) -> Source:
    """Return the open import as a `Source`, with its mapping and its file if that was kept."""
    return Source(so_far.name, current().mapping, state.get("attachment") or "", so_far.pasted)


def progress() -> Progress | None:
    """Return the saved progress of the open import, or None if there is no valid record."""
    try:
        return _JSON.validate_json(state.drafts().get("import", ""))
    except ValidationError:  # there is none, or an earlier release left it
        return None


def has_file() -> bool:
    """Whether an import is open. After a reload, it is first restored from the browser's copy of the file."""
    try:
        return bool(state.get("import")) or resume(unpack(state.get("attachment") or ""))
    except DataError:
        return False


def resume(content: bytes) -> bool:
    """False for any file but the one that the mapping is of."""
    if not (so_far := progress()) or sha256(content).hexdigest() != so_far.digest:
        return False
    draft = Draft.of(content.decode() if so_far.pasted else content, so_far.mapping)
    begin(draft, so_far.name, add=so_far.add, of=so_far.of)
    return True


def current() -> Draft:
    """Return the draft of the open import."""
    draft: Draft = state.get("import")
    return draft


def change(edit: Callable[[Draft], Draft]) -> None:
    """Apply an edit to the draft of the open import, if there is one."""
    if current():  # a widget can report a change after its import has closed
        _keep(edit(current()))


def bind(
    key: str, value: Any, edit: Callable[[Draft, Any], Draft], *, gradual: bool = False
) -> dict[str, Any]:
    """Arguments for a widget that shows `value` and changes the open import."""
    key = f"import:{key}"
    return state.bind(key, value, lambda new: change(lambda draft: edit(draft, new)), gradual=gradual)


def button(label: str, key: str, edit: Callable[[Draft], Draft], **more: Any) -> None:
    """A button that changes the open import."""
    st.button(label, key=f"import:{key}", on_click=change, args=(edit,), **more)


def menu(label: str, options: Mapping[Any, str], binding: Mapping[str, Any], **more: Any) -> Any:
    """A menu of these options under their wordings, with the arguments from `bind`."""
    return st.selectbox(
        label, list(options), format_func=lambda key: options.get(key, key), **binding, **more
    )


def close() -> None:
    """Discard the open import, with its saved progress and its file."""
    state.discard_drafts("import")
    for name in ("import", "attachment", "packed file"):
        state.delete(name)


def _keep(draft: Draft) -> None:
    """People's own values never reach the browser's storage. Until a file is understood, it may hold them."""
    state.set("import", draft)
    summaries = draft.mapping.layout != "person" and draft.mapping.having(
        "sd", "se", "n", "events", "effect", "effect_ratio"
    )
    state.set("attachment", state.get("packed file") if summaries else "")
    if so_far := progress():
        _note(replace(so_far, mapping=draft.mapping.shareable()))


def _note(so_far: Progress) -> None:
    """Save the import's progress as JSON among the session's drafts."""
    state.drafts()["import"] = _JSON.dump_json(so_far, exclude_defaults=True).decode()
