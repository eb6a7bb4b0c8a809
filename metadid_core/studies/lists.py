"""Names of studies in a sentence."""

from collections.abc import Sequence

from metadid_core.studies.numbers import quote


def listed(names: Sequence[str], most: int = 6) -> str:
    """As in "A, B and C". Names often hold commas, and then semicolons part them."""
    separator = "; " if any("," in name for name in names) else ", "
    *first, last = [*names[: most - 1], f"{len(names) - most + 1:,} more"] if len(names) > most else names
    return f"{separator.join(first)} and {last}" if first else last


def count_of(studies: int) -> str:
    return "1 study" if studies == 1 else f"{studies:,} studies"


def under(outcome: str) -> str:
    """How a note begins that is for this outcome alone."""
    return f"Under {quote(outcome)},"
