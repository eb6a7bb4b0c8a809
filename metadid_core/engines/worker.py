"""A child process that runs functions for us, and leaves no process or temporary file behind.

The child watches its standard input. That closes however the parent ends, even if it is killed,
and the child then clears up by itself. This file is also the child's script.
The process pools of loky and pebble do not do that: their workers, and Stan's chains, outlive a killed parent.
"""

import ctypes
import os
import pickle
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import Any, Self, TypeVar

import psutil

R = TypeVar("R")

if sys.platform == "win32":
    from ctypes import wintypes

    _LOW_PRIORITY = psutil.BELOW_NORMAL_PRIORITY_CLASS
    _OWN_GROUP = subprocess.CREATE_NEW_PROCESS_GROUP  # so that Ctrl+C leaves it time to clear up
    # A virtual environment's python.exe only starts the real one as its child. Go round it, as multiprocessing does.
    _PYTHON, _VENV = vars(sys)["_base_executable"], {"__PYVENV_LAUNCHER__": sys.executable}
    # Windows has no process group to kill, so a job object ties a worker's programs to the worker.
    _EXTENDED_LIMITS, _KILL_ON_CLOSE = 9, 0x2000

    class _JobLimits(ctypes.Structure):
        """JOBOBJECT_EXTENDED_LIMIT_INFORMATION of 64-bit Windows, of which only the flags are needed."""

        _fields_ = (("times", ctypes.c_int64 * 2), ("flags", wintypes.DWORD), ("others", ctypes.c_int64 * 15))

    def _end_children_with_this_process() -> None:
        """Put this process in a Windows job object, which kills its children however the process ends."""
        kernel = ctypes.WinDLL("kernel32")
        kernel.CreateJobObjectW.restype = kernel.GetCurrentProcess.restype = wintypes.HANDLE
        job, limits = wintypes.HANDLE(kernel.CreateJobObjectW(None, None)), _JobLimits(flags=_KILL_ON_CLOSE)
        # A refusal is no reason not to work: the programs are still ended unless the worker itself is killed.
        if kernel.SetInformationJobObject(job, _EXTENDED_LIMITS, ctypes.byref(limits), ctypes.sizeof(limits)):
            kernel.AssignProcessToJobObject(job, wintypes.HANDLE(kernel.GetCurrentProcess()))

else:
    _LOW_PRIORITY, _OWN_GROUP = 19, 0
    _PYTHON, _VENV = sys.executable, dict[str, str]()


class WorkerLost(RuntimeError):
    """The child process ended before it answered."""


class Worker:
    """A child process that runs one importable function at a time. Arguments, results and exceptions are
    pickled.
    """

    def __init__(self, *, low_priority: bool) -> None:
        self._folder = tempfile.mkdtemp(prefix="metadid-")
        self._process = subprocess.Popen(
            [_PYTHON, "-P", __file__, self._folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | _VENV | {"TMPDIR": self._folder, "PYTHONPATH": os.pathsep.join(sys.path)},
            start_new_session=True,
            creationflags=_OWN_GROUP,
        )
        if low_priority:
            psutil.Process(self._process.pid).nice(_LOW_PRIORITY)
        if low_priority and sys.platform == "linux":
            # Linux shares the processor between sessions first, so priority alone would not yield to a
            # browser.
            with suppress(OSError):
                Path(f"/proc/{self._process.pid}/autogroup").write_text(str(_LOW_PRIORITY))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def alive(self) -> bool:
        """Whether the child process is still running."""
        if sys.platform == "win32":
            return self._process.poll() is None
        # Not `poll`, which would free the process's number for reuse before `close` has signalled it.
        try:
            return psutil.Process(self._process.pid).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    def submit(self, function: Callable[..., R], *args: object) -> Future[R]:
        """Start `function(*args)`. Wait for its outcome before submitting another."""
        outcome: Future[R] = Future()
        threading.Thread(target=self._exchange, args=(outcome, function, args), daemon=True).start()
        return outcome

    def run(self, function: Callable[..., R], *args: object) -> R:
        """Call `function(*args)` in the worker and wait for its result."""
        outcome = self.submit(function, *args)
        while not outcome.done():
            wait([outcome], timeout=0.2)  # on Windows, Ctrl+C cannot interrupt a wait without a timeout
        return outcome.result()

    def end_programs(self) -> None:
        """End the programs that the function has started, such as Stan's chains, but keep the worker."""
        if self._process.returncode is None:
            _kill_descendants(self._process.pid)

    def close(self) -> None:
        """End the worker and all that it started, and remove its temporary files."""
        if self._process.returncode is None:
            _kill_tree(self._process.pid)
            self._process.wait()
        for pipe in filter(None, (self._process.stdin, self._process.stdout)):
            with suppress(OSError):
                pipe.close()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _exchange(self, outcome: Future[R], function: Callable[..., R], args: tuple[object, ...]) -> None:
        """Send one call to the child, and put its result or exception in `outcome`."""
        try:
            returned, value = pickle.loads(self._send(pickle.dumps((function, args))))
        except Exception as error:
            returned, value = False, error
        if returned:
            outcome.set_result(value)
        else:
            outcome.set_exception(value)

    def _send(self, request: bytes) -> Any:
        """Send a request to the worker process and return its reply, or raise `WorkerLost` if it has stopped."""
        assert self._process.stdin and self._process.stdout
        try:
            pickle.dump(request, self._process.stdin)
            self._process.stdin.flush()
            return pickle.load(self._process.stdout)
        except (EOFError, OSError, ValueError, pickle.UnpicklingError) as error:
            raise WorkerLost("The background process was stopped before it finished.") from error


def _kill_descendants(pid: int) -> None:
    with suppress(psutil.Error):
        for child in psutil.Process(pid).children(recursive=True):
            with suppress(psutil.Error):
                child.kill()
                if sys.platform == "win32":
                    child.wait(5)  # until it has gone, its files cannot be removed


def _kill_tree(pid: int) -> None:
    """Kill a worker process and every program that it started."""
    with suppress(OSError):
        if sys.platform == "win32":
            _kill_descendants(pid)
            os.kill(pid, signal.SIGTERM)
        else:
            os.killpg(pid, signal.SIGKILL)


def _serve(folder: Path) -> None:
    """Run in the child: queue the parent's requests until its pipe closes, then clean up and exit."""
    if sys.platform == "win32":
        _end_children_with_this_process()
    # Keep the real standard output for answers, so that a stray print cannot corrupt one.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    # On Windows, SciPy inspects standard input as it loads, and would hang while another thread reads it.
    parent = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    requests: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_answer, args=(requests, answers), daemon=True).start()
    try:
        while True:
            requests.put(pickle.load(parent))
    finally:
        # The function is still running, and may start another chain or file until its folder has gone.
        # Windows also keeps a file until the function has noticed the end of its chain, and closed it.
        for _ in range(200):
            _kill_descendants(os.getpid())
            shutil.rmtree(folder, ignore_errors=True)
            if not folder.exists():
                break
            time.sleep(0.05)
        _kill_tree(os.getpid())


def _answer(requests: SimpleQueue[bytes], answers: Any) -> None:
    """Run in the child: call each requested function, and send its result or exception to the parent."""
    while True:
        try:
            function, args = pickle.loads(requests.get())
            answer = pickle.dumps((True, function(*args)))
        except Exception as error:
            error.add_note(traceback.format_exc())
            answer = pickle.dumps((False, error))
        with suppress(OSError):  # the parent has gone
            pickle.dump(answer, answers)
            answers.flush()


if __name__ == "__main__":
    _serve(Path(sys.argv[1]))
