"""How the server shares its time between visitors.

They all share one interpreter, so long work pauses while a screen is built. Stan runs in the background, one fit at a
time, and the live engine's result is shown until it has finished.
"""

import logging
import pickle
import threading
import time
from collections.abc import Callable, Hashable, Iterable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal

from cachetools import LRUCache

from metadid_core.engines import Worker, WorkerLost, bounded_cache, stan, toolchain
from metadid_core.model import Analysis
from metadid_core.results import Fit, cache_key, live_fit, model_of

# How long interactive work has priority, which is also the longest wait; and how long other work runs
# between waits.
PRIORITY_SECONDS, SECONDS_BETWEEN_PAUSES = 1.0, 0.1
_run_ended = threading.Condition()
_priority_ends: dict[int, float] = {}  # by thread, on the monotonic clock
_this_thread = threading.local()
_log = logging.getLogger(__name__)
_TICK = 0.05
Stage = Literal["absent", "installing", "sampling", "failed", "done"]
# In seconds. A browser gives up on a download that takes too long to begin.
LONGEST_WAIT = 60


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


class TookTooLong(RuntimeError):
    """A job ran past `Limits.duration`."""


@dataclass(frozen=True)
class Job:
    """The current state of a requested job, with its result or its error message."""

    state: Literal["waiting", "running", "done", "failed"]
    result: Any = None
    error: str = ""


@dataclass(frozen=True)
class Limits:
    """The runner's timeouts, in seconds, and the sizes of its queue and cache."""

    rest: float = 0.7  # before starting, so that a slider in mid-drag starts no job
    patience: float = 20  # without a poll, after which the owner is taken to have left
    duration: float = 600  # of one job, so that it cannot block other visitors for ever
    grace: float = 3  # for a dropped job to give up by itself, which saves starting a new worker
    retry: float = 5  # after a first failure, doubling with each further one
    owners: int = 100
    results: int = 100
    result_bytes: int = 150_000_000


@dataclass
class _Request:
    key: Hashable
    function: Callable[..., Any]
    args: tuple[object, ...]
    made: float
    polled: float


@dataclass(frozen=True)
class _Failure:
    error: str
    count: int
    retry_at: float


class Runner:
    """A queue of jobs that run one at a time in a worker process, with a cache of their results."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._lock = threading.Lock()
        self._requests: dict[str, _Request] = {}  # by owner, oldest first
        self._running: _Request | None = None
        self._results = bounded_cache(limits.results, self._size_in_bytes, limits.result_bytes)
        self._failures: LRUCache[Hashable, _Failure] = LRUCache(limits.results)
        self._thread: threading.Thread | None = None
        self._worker: Worker | None = None

    def request(self, owner: str, key: Hashable, function: Callable[..., Any], *args: object) -> Job:
        """Ask for `function(*args)`, known as `key`, in place of whatever `owner` asked for before.

        Never blocks: call it again every so often until the job is done or has failed.
        The function must be importable, and its arguments and result picklable.
        """
        now = time.monotonic()
        with self._lock:
            if owner in self._requests and self._requests[owner].key != key:
                del self._requests[owner]
            if key in self._results:
                return Job("done", self._results[key])
            failure = self._failures.get(key)
            if failure and now < failure.retry_at:
                return Job("failed", error=failure.error)
            if owner in self._requests:
                self._requests[owner].polled = now
            elif len(self._requests) < self._limits.owners:  # otherwise a later poll gets the place
                self._requests[owner] = _Request(key, function, args, made=now, polled=now)
            if self._thread is None:
                self._thread = threading.Thread(target=self._serve, name="stan-jobs", daemon=True)
                self._thread.start()
            return Job("running" if self._running and self._running.key == key else "waiting")

    @property
    def waiting(self) -> int:
        """The number of owners who are waiting for a job."""
        return len(self._requests)

    def finished(self, key: Hashable) -> Any | None:
        """Return the cached result for `key`, or None, without requesting any work."""
        with self._lock:
            return self._results.get(key)

    def close(self) -> None:
        """Drop every request and end the worker. Finished results stay."""
        with self._lock:
            self._requests.clear()
            thread = self._thread
        self._end_worker()
        if thread:
            thread.join()
        self._end_worker()

    def _serve(self) -> None:
        """Run the requests, oldest first, once each has waited for `Limits.rest`, until none remain."""
        while True:
            with self._lock:
                now = time.monotonic()
                requests = self._active_requests()
                if not requests:
                    self._thread = None
                    return
                due = (request for request in requests if now - request.made >= self._limits.rest)
                self._running = request = next(due, None)
            if request is None:
                time.sleep(_TICK)
                continue
            try:
                self._run(request)
            except Exception as error:
                if self._is_wanted(request.key):
                    self._fail(request.key, error)
            self._running = None

    def _run(self, request: _Request) -> None:
        """Run one job and cache its result, unless it times out or nobody wants it any longer."""
        if self._worker is None or not self._worker.alive:
            self._end_worker()
            self._worker = Worker(low_priority=True)
        worker = self._worker
        outcome = worker.submit(request.function, *request.args)
        deadline = time.monotonic() + self._limits.duration
        while not wait([outcome], _TICK).done:
            if not self._is_wanted(request.key):
                self._abandon(worker, outcome)
                return
            if time.monotonic() > deadline:
                self._abandon(worker, outcome)
                raise TookTooLong("Stan took too long on these data, and was stopped.")
        if isinstance(outcome.exception(), WorkerLost):
            self._end_worker()  # its chains and files are still there
        result = outcome.result()
        with self._lock:
            self._results[request.key] = result
            self._failures.pop(request.key, None)
            self._drop_requests(request.key)

    def _abandon(self, worker: Worker, outcome: Future[Any]) -> None:
        """Stop the running job by killing its programs, and end the worker too if the job does not return in
        time.
        """
        self._running = None
        deadline = time.monotonic() + self._limits.grace
        while not outcome.done() and time.monotonic() < deadline:
            worker.end_programs()  # repeatedly, since a queued chain starts when another ends
            wait([outcome], _TICK)
        if not outcome.done():
            self._end_worker()

    def _fail(self, key: Hashable, error: Exception) -> None:
        """Record a job's failure, with a message for users and a delay before it may be tried again."""
        _log.warning("A background job failed.", exc_info=error)
        # The project's own exceptions are worded for users. Any other may hold paths or jargon.
        ours = type(error).__module__.startswith(("metadid_core.", "pages."))
        message = str(error) if ours else "Stan could not finish this fit."
        with self._lock:
            count = self._failures[key].count + 1 if key in self._failures else 1
            delay = self._limits.retry * 2 ** min(count - 1, 6)
            self._failures[key] = _Failure(message, count, time.monotonic() + delay)
            self._drop_requests(key)

    def _is_wanted(self, key: Hashable) -> bool:
        """Return whether any active request is for the job with this key."""
        with self._lock:
            return any(request.key == key for request in self._active_requests())

    def _active_requests(self) -> list[_Request]:
        """Drop the requests of owners who have stopped polling, and return the rest, oldest first."""
        since = time.monotonic() - self._limits.patience
        self._requests = {owner: asked for owner, asked in self._requests.items() if asked.polled >= since}
        return list(self._requests.values())

    def _drop_requests(self, key: Hashable) -> None:
        """Remove all requests for the job with this key."""
        self._requests = {owner: asked for owner, asked in self._requests.items() if asked.key != key}

    def _end_worker(self) -> None:
        with self._lock:
            worker, self._worker = self._worker, None
        if worker:
            worker.close()

    def _size_in_bytes(self, result: object) -> int:
        """Return a result's pickled size, capped at the limit for stored results."""
        # A result above the limit displaces all the others; refusing it would mean computing it for ever.
        return min(len(pickle.dumps(result)), self._limits.result_bytes)


runner = Runner(Limits())


@dataclass(frozen=True)
class StanProgress:
    """The stage of Stan's background fit of an analysis, with a message for the user."""

    stage: Stage
    message: str = ""

    @property
    def may_change(self) -> bool:
        """Whether the screen should keep polling. It does so after a failure, since only a request retries a
        fit.
        """
        return self.stage not in ("absent", "done")


def shown_fit(analysis: Analysis) -> Fit:
    """Return Stan's fit if it has finished, and otherwise the live engine's. Raises `DataError` or `FitError`."""
    if analysis.settings.engine == "stan" and (posterior := runner.finished(cache_key(analysis))):
        return Fit(analysis, model_of(analysis), posterior)
    return live_fit(analysis)


def ask_stan(visitor: str, analysis: Analysis) -> StanProgress:
    """Request Stan's fit in place of this visitor's previous request, and return its progress without blocking."""
    if analysis.settings.engine == "live":
        return StanProgress("absent", "Stan is turned off")
    status = toolchain.status()
    if status.state == "installing":
        return StanProgress("installing", status.message)
    if status.state == "unavailable":
        return StanProgress("absent", status.message)
    job = runner.request(visitor, cache_key(analysis), stan.sample_posterior, model_of(analysis))
    if job.state == "done":
        return StanProgress("done")
    if job.state == "failed":
        return StanProgress("failed", job.error)
    return StanProgress("sampling", "Stan is repeating the calculation")


def wait_for_stan(visitor: str, analyses: Iterable[Analysis]) -> None:
    """Wait up to `LONGEST_WAIT` for Stan to fit the analyses, so that a download has the screens' final
    numbers.
    """
    deadline = time.monotonic() + LONGEST_WAIT
    for analysis in analyses:
        while time.monotonic() < deadline and ask_stan(f"{visitor}:download", analysis).stage == "sampling":
            time.sleep(0.1)
