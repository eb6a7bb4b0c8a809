"""A server's visitors share one interpreter, so whatever can wait gives way to those who are waiting for a screen."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

# Seconds for which a run has the right of way, which is also the longest wait; and of long work between waits.
PRECEDENCE, STRETCH = 1.0, 0.1

_change = threading.Condition()
_due: dict[int, float] = {}  # when each thread's precedence ends
_own = threading.local()


@contextmanager
def first() -> Iterator[None]:
    with _change:
        _due[threading.get_ident()] = _own.until = time.monotonic() + PRECEDENCE
    try:
        yield
    finally:
        with _change:
            del _due[threading.get_ident()]
            _change.notify_all()


def give_way() -> None:
    """Wait for the runs that are under way."""
    with _change:
        _change.wait_for(lambda: max(_due.values(), default=0) < time.monotonic(), PRECEDENCE)


def share() -> None:
    """For long work to call at each step. It gives way now and then, once any precedence of its own is over."""
    if time.monotonic() > getattr(_own, "until", 0):
        give_way()
        _own.until = time.monotonic() + STRETCH
