"""The import that is open. Its answers are a draft, and its file goes with them unless it is too large."""

from dataclasses import dataclass, replace
from hashlib import sha256

from pydantic import TypeAdapter, ValidationError

from metadid_core.studies.problems import DataError
from pages.data.wizard.steps import Answers, Import, Step
from pages.shared import state
from pages.shared.keeping.packed import pack, unpack

# What a browser is asked to keep, and the size above which no file would shrink to that.
MOST_KEPT, MOST_TRIED = 1_000_000, 10_000_000


@dataclass(frozen=True)
class Progress:
    """There is no `step` until the user opens the steps."""

    name: str
    add: bool
    digest: str
    pasted: bool
    answers: Answers
    step: Step | None = None


_JSON = TypeAdapter(Progress)


def begin(work: Import, name: str, *, add: bool) -> None:
    content = work.content.encode() if isinstance(work.content, str) else work.content
    packed = pack(content) if len(content) <= MOST_TRIED else ""
    state.remember("attachment", packed if len(packed) <= MOST_KEPT else "")
    state.remember("import", work)
    _note(Progress(name, add, sha256(content).hexdigest(), isinstance(work.content, str), work.answers))


def progress() -> Progress | None:
    try:
        return _JSON.validate_json(state.drafts().get("import", ""))
    except ValidationError:  # there is none, or a release with other questions left it
        return None


def has_file() -> bool:
    """After a reload, the import is made again from the browser's copy of the file."""
    try:
        return bool(state.peek("import")) or resume(unpack(state.peek("attachment") or ""))
    except DataError:
        return False


def resume(content: bytes) -> bool:
    """False for any file but the one that the answers are about."""
    if not (so_far := progress()) or sha256(content).hexdigest() != so_far.digest:
        return False
    state.remember("import", Import.of(content.decode() if so_far.pasted else content, so_far.answers))
    return True


def current() -> Import:
    work: Import = state.peek("import")
    return work


def keep(work: Import) -> None:
    state.remember("import", work)
    if so_far := progress():
        _note(replace(so_far, answers=work.answers))


def go(step: Step) -> None:
    if so_far := progress():
        _note(replace(so_far, step=step))


def close() -> None:
    state.discard_drafts("import")
    state.forget("import")
    state.forget("attachment")


def _note(so_far: Progress) -> None:
    state.drafts()["import"] = _JSON.dump_json(so_far).decode()
