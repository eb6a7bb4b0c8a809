"""Gives interactive work priority. All visitors share one interpreter, so long work pauses while a screen is
built.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

# How long interactive work has priority, which is also the longest wait; and how long other work runs
# between waits.
PRIORITY_SECONDS, SECONDS_BETWEEN_PAUSES = 1.0, 0.1

_run_ended = threading.Condition()
_priority_ends: dict[int, float] = {}  # by thread, on the monotonic clock
_this_thread = threading.local()


@contextmanager
def interactive() -> Iterator[None]:
    """Mark the enclosed work as interactive, so that other work waits for it for up to `PRIORITY_SECONDS`."""
    with _run_ended:
        _priority_ends[threading.get_ident()] = _this_thread.until = time.monotonic() + PRIORITY_SECONDS
    try:
        yield
    finally:
        with _run_ended:
            del _priority_ends[threading.get_ident()]
            _run_ended.notify_all()


def wait_for_interactive() -> None:
    """Block until no interactive work has priority, but for at most `PRIORITY_SECONDS`."""
    with _run_ended:
        _run_ended.wait_for(
            lambda: max(_priority_ends.values(), default=0) < time.monotonic(), PRIORITY_SECONDS
        )


def pause_if_due() -> None:
    """Wait for interactive work, unless this thread has priority or has just waited. Long work calls it each
    step.
    """
    if time.monotonic() > getattr(_this_thread, "until", 0):
        wait_for_interactive()
        _this_thread.until = time.monotonic() + SECONDS_BETWEEN_PAUSES
