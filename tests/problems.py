"""Checks on problems by their codes and places, which outlast changes of wording."""

from contextlib import contextmanager

import pytest

from metadid_core import DataError


def codes(problems):
    return [problem.code for problem in problems]


@contextmanager
def refused(code, *quoted, **place):
    """Expect a problem with this code, at this `study` or `column`, whose message quotes these names and numbers."""
    with pytest.raises(DataError) as caught:
        yield caught
    assert any(
        problem.code == code
        and all(getattr(problem, name) == value for name, value in place.items())
        and all(part in str(problem) for part in quoted)
        for problem in caught.value.problems
    ), caught.value.problems
