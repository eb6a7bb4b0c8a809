"""Names of studies in a sentence."""

from collections.abc import Sequence

from metadid_core.studies.numbers import quote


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
