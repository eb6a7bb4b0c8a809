"""What a guess cannot settle is asked. The dashboard shows the questions; elsewhere each is a problem."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from metadid_core.studies import numbers
from metadid_core.studies.dataset import Note
from metadid_core.studies.problems import DataError, Problem


@dataclass(frozen=True)
class Question:
    """`options` has the wording of each reply; without any, the reply is typed.

    `remedy` says how the file itself can settle it, for a user who cannot be asked.
    """

    key: str
    text: str
    options: Mapping[str, str] = field(default_factory=dict)
    remedy: str = ""
    wants_factor: bool = False


@dataclass
class Interview:
    """The replies given so far, by key, and the questions and notes of one reading of a sheet."""

    replies: Mapping[str, str] = field(default_factory=dict)
    asked: dict[str, Question] = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)

    def ask(self, key: str, text: str, options: Mapping[str, str], remedy: str = "") -> str | None:
        """The reply, or None while there is none."""
        return self.reply_to(self.asked.setdefault(key, Question(key, text, options, remedy)))

    def ask_factor(self, key: str, text: str) -> float | None:
        """A number above zero. Any other reply leaves the question open."""
        question = Question(key, f"{text} Type a number above zero.", wants_factor=True)
        return _factor(self.reply_to(self.asked.setdefault(key, question)) or "")

    def reply_to(self, question: Question) -> str | None:
        reply = self.replies.get(question.key)
        if question.wants_factor and not _factor(reply or ""):
            return None
        return reply if reply and (reply in question.options or not question.options) else None

    def note(self, text: str) -> None:
        self.notes.append(Note(text))

    @property
    def unanswered(self) -> list[Question]:
        return [question for question in self.asked.values() if self.reply_to(question) is None]

    def require_replies(self) -> None:
        if self.unanswered:
            raise DataError(Problem(question.text, question.remedy) for question in self.unanswered)


def _factor(reply: str) -> float | None:
    value = numbers.as_decimal(reply)
    return value if value > 0 else None
