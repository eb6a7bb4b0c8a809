"""The import that is open. Its answers are a draft, and its file goes with them unless it is too large."""

from contextlib import suppress
from dataclasses import dataclass, replace
from hashlib import sha256

from pydantic import TypeAdapter, ValidationError

from metadid_core.studies.problems import DataError
from metadid_core.work.source import Source
from pages.data.wizard.plan import INDIVIDUAL
from pages.data.wizard.steps import Answers, Import, Step
from pages.shared import state
from pages.shared.keeping.packed import pack, unpack

# What a browser is asked to keep, and the size above which no file would shrink to that.
MOST_KEPT, MOST_TRIED = 1_000_000, 10_000_000


@dataclass(frozen=True)
class Progress:
    """There is no `step` until the user opens the steps. An import run again is `of` a review."""

    name: str
    add: bool
    digest: str
    pasted: bool
    answers: Answers
    step: Step | None = None
    of: str = ""


_JSON, _ANSWERS = TypeAdapter(Progress), TypeAdapter(Answers)


def begin(work: Import, name: str, *, add: bool, of: str = "") -> None:
    content = work.content.encode() if isinstance(work.content, str) else work.content
    packed = pack(content) if len(content) <= MOST_TRIED and not _is_private(work) else ""
    state.remember("attachment", packed if len(packed) <= MOST_KEPT else "")
    state.remember("import", work)
    _note(
        Progress(name, add, sha256(content).hexdigest(), isinstance(work.content, str), work.answers, of=of)
    )


def reopen() -> None:
    """The review's last import, with its file if that was kept."""
    if not (source := state.review().source):
        return
    close()
    answers = Answers()
    with suppress(ValidationError):  # a release with other questions saved them
        answers = _ANSWERS.validate_json(source.answers)
    identity = state.desk().identity
    try:
        content = unpack(source.file)
        work = Import.corrected(content.decode(errors="replace") if source.pasted else content, answers)
    except DataError:
        _note(Progress(source.name, True, "", source.pasted, answers, of=identity))
    else:
        begin(work, source.name, add=True, of=identity)


def is_again(so_far: Progress) -> bool:
    return so_far.of == state.desk().identity and state.review().source is not None


def as_source(so_far: Progress) -> Source:
    """People's own values are never saved with a review."""
    work = current()
    file, answers = state.peek("attachment") or "", work.answers
    if _is_private(work):  # the key of a question about a cell has its text, which may be a remark
        replies = {key: reply for key, reply in answers.replies.items() if "word:" not in key}
        file, answers = "", replace(answers, replies=replies)
    return Source(so_far.name, file, so_far.pasted, _ANSWERS.dump_json(answers).decode())


def _is_private(work: Import) -> bool:
    return work.plan.layout in INDIVIDUAL or bool(work.draft.data.samples)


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
