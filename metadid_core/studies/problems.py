"""Problems with the input, warnings about possible mistakes in it, and the wording of lists in messages."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from metadid_core.studies.numbers import quote

_MOST_APART = 5


def listed(names: Sequence[str], most: int = 6) -> str:
    """Join names as in "A, B and C", with at most `most` items. Semicolons are used if a name has a comma."""
    separator = "; " if any("," in name for name in names) else ", "
    *first, last = [*names[: most - 1], f"{len(names) - most + 1:,} more"] if len(names) > most else names
    return f"{separator.join(first)} and {last}" if first else last


def count_of(studies: int) -> str:
    """Format a number of studies, as in "1 study" or "12 studies"."""
    return "1 study" if studies == 1 else f"{studies:,} studies"


def under(outcome: str) -> str:
    """Return the opening words that mark a note as applying to one outcome only."""
    return f"Under {quote(outcome)},"


@dataclass(frozen=True)
class Fix:
    """A change of settings that removes a problem, which a screen can offer as one click."""

    label: str
    settings: tuple[tuple[str, object], ...]


@dataclass(frozen=True)
class Problem:
    """One error in the input. `study`, `column` and `row` (a table index) are None where they do not apply."""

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

    @classmethod
    def of(cls, code: str, cause: str, remedy: str, column: str | None = None) -> "DataError":
        """Return the error for a single problem."""
        return cls([Problem(cause, remedy, column=column, code=code)])

    def __str__(self) -> str:
        count = len(self.problems)
        heading = "1 problem:" if count == 1 else f"{count:,} problems:"
        return "\n".join([heading, *(f"- {line}" for line in by_cause(self.problems))])


def by_cause(problems: Iterable[Problem]) -> list[str]:
    """Format problems as lines of text, merging those with a common cause if they affect many studies."""
    causes: dict[tuple[str, str], list[Problem]] = {}
    for problem in problems:
        # Causes that differ only in the cell or the number that they quote are of one kind.
        kind = re.sub(r"“.*?”|-?\d[\d.,]*", "", problem.cause)
        causes.setdefault((kind, problem.remedy), []).append(problem)
    lines: list[str] = []
    for first, *others in causes.values():
        studies = list(dict.fromkeys(problem.study for problem in (first, *others) if problem.study))
        if len(studies) <= _MOST_APART:
            lines += map(str, (first, *others))
            continue
        columns = list(dict.fromkeys(problem.column for problem in (first, *others) if problem.column))
        under = f", under {listed(columns, most=8)}" if columns else ""
        rows = f"{len(studies):,} rows ({listed(studies)}){under}"
        lines.append(f"{rows}. In the first: {first.cause} {first.remedy}")
    return lines


@dataclass(frozen=True)
class DataWarning:
    """A possible mistake in the data. `code` is a stable name for its kind, and `studies` has the rows' ids."""

    code: str
    studies: tuple[str, ...]
    text: str

    def __str__(self) -> str:
        return f"{listed(self.studies)}: {self.text}"

    @property
    def key(self) -> str:
        """The identifier under which the warning is saved when the user dismisses it."""
        return dismissal_key(self.code, listed(self.studies), self.text)


def dismissal_key(code: str, studies: str, text: str) -> str:
    """Identify a warning by its code, its studies, and the numbers and quoted labels in its text.

    A dismissed warning therefore returns when its numbers change, but not when it is reworded.
    """
    quoted = sorted(set(re.findall(r"“.*?”|-?\d+(?:[.,]\d+)*", text)))
    return " | ".join([code, studies, *quoted])
