"""A server's visitors share one interpreter, so whatever can wait gives way to those who are waiting for a screen."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

# Seconds for which a run has the right of way, which is also the longest wait; and of long work between waits.
PRIORITY_SECONDS, SECONDS_BETWEEN_PAUSES = 1.0, 0.1

_run_ended = threading.Condition()
_priority_ends: dict[int, float] = {}  # when each thread's precedence ends
_this_thread = threading.local()


@contextmanager
def interactive() -> Iterator[None]:
    with _run_ended:
        _priority_ends[threading.get_ident()] = _this_thread.until = time.monotonic() + PRIORITY_SECONDS
    try:
        yield
    finally:
        with _run_ended:
            del _priority_ends[threading.get_ident()]
            _run_ended.notify_all()


def wait_for_interactive() -> None:
    """Wait for the runs that are under way."""
    with _run_ended:
        _run_ended.wait_for(
            lambda: max(_priority_ends.values(), default=0) < time.monotonic(), PRIORITY_SECONDS
        )


def pause_if_due() -> None:
    """For long work to call at each step. It gives way now and then, once any precedence of its own is over."""
    if time.monotonic() > getattr(_this_thread, "until", 0):
        wait_for_interactive()
        _this_thread.until = time.monotonic() + SECONDS_BETWEEN_PAUSES
