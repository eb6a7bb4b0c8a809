"""What is wrong with the input, said so that the user can mend it."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Fix:
    """A change of settings that removes a problem, which a screen can offer as one click."""

    label: str
    settings: tuple[tuple[str, object], ...]


@dataclass(frozen=True)
class Problem:
    """One fault. `study`, `column` and `row` (its index in the table) are None where it has no such place."""

    cause: str
    remedy: str
    study: str | None = None
    column: str | None = None
    row: int | None = None
    fixes: tuple[Fix, ...] = ()
    code: str = ""  # a stable name for the kind of problem, which outlasts changes of wording

    def __str__(self) -> str:
        place = ", ".join(part for part in (self.study, self.column) if part)
        return f"{place}: {self.cause} {self.remedy}" if place else f"{self.cause} {self.remedy}"


class DataError(ValueError):
    """Bad input, with every problem that was found."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = tuple(problems)
        super().__init__(self.problems)

    def __str__(self) -> str:
        count = len(self.problems)
        heading = "1 problem:" if count == 1 else f"{count} problems:"
        return "\n".join([heading, *(f"- {problem}" for problem in self.problems)])
