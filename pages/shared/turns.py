"""Visitors share one interpreter, so whatever can wait gives way to those who are waiting for a screen."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

# Seconds for which a run has the right of way, and for which anything gives way at a stretch.
PRECEDENCE = 1.0

_change = threading.Condition()
_due: dict[int, float] = {}  # when each thread's precedence ends


@contextmanager
def first() -> Iterator[None]:
    with _change:
        _due[threading.get_ident()] = time.monotonic() + PRECEDENCE
    try:
        yield
    finally:
        _step_aside()


def give_way() -> None:
    """Wait for the runs that are under way. A run that calls this has proved long, and loses its own precedence."""
    _step_aside()
    with _change:
        _change.wait_for(lambda: max(_due.values(), default=0) < time.monotonic(), PRECEDENCE)


def _step_aside() -> None:
    with _change:
        if _due.pop(threading.get_ident(), None):
            _change.notify_all()
