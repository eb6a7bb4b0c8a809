"""A room of thirty on one server, on loopback: each drags a slider about every ten seconds.

python -m benchmarks.room [SECONDS] [busy] [compare]

Everyone has their own seed and outcome name, so no fit is shared and a mixed-up result would show.
With `busy`, one more person asks for a specification curve, a report and a large upload, again and again.
With `compare`, an earlier commit and this checkout each hold the room twice, taking turns.
"""

import asyncio
import os
import random
import re
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np
import psutil
from websockets.asyncio.client import connect

from benchmarks.heavy_user import keep_busy
from benchmarks.speedup import EARLIER, ROOT, earlier_checkout
from benchmarks.visitor import Visitor
from metadid_core import normal
from metadid_core.engines import POOLED, toolchain
from metadid_core.model import Analysis
from metadid_core.results import live_fit
from pages.learn.lessons.guided_lessons import Simulator
from pages.learn.lessons.world import MODELS, UNITS, both_models
from pages.shared.examples import EXAMPLES
from tests.browser import harness

USERS, PAUSE, DRAG = 30, 10, 1.5  # the last two in seconds
CONFIRMED = "· double\\-checked"  # as Markdown has it
BY_STAN, IN_PASSING = 0.3, 0.1  # how far these may be from a direct live fit, in posterior SDs
# The screen, the slider, and the values between which a hand moves it.
HABITS = [
    ("assumptions", "setting:pp_trend_shift", (-0.2, 0.2)),
    ("priors", f"prior:{POOLED}:sd", (0.02, 2)),
    ("learn", "learn:Simulator:effect", (-30, 30)),
]
# The earlier visitors on Learn stopped at their first frame, because it has no headline; and memory is counted as here.
MENDS = [
    (
        "benchmarks/visitor.py",
        'drag.frames.append((value, frame["paragraphs"]["headline"][0]))',
        'drag.frames += [(value, text) for text in frame["paragraphs"].get("headline", [])[:1]]',
    ),
    (
        "benchmarks/room.py",
        "p.memory_info().rss for p in (parent, *parent.children(recursive=True))",
        "{str(p.cmdline()): p.memory_info().rss for p in (parent, *parent.children(recursive=True))}.values()",
    ),
]


@dataclass(frozen=True)
class Update:
    """What a visitor saw after a release, and just before it."""

    at: float
    seconds: float
    redraws: int
    right: Callable[[], bool]  # asked afterwards, since it takes a fit


def is_right(screen: str, start: Analysis, value: float, shown: str, within: float) -> bool:
    """`within` is in posterior SDs. At zero, the sentence must be that of a direct fit, to the letter."""
    if screen == "learn":
        sample = both_models(Simulator(effect=value, sample=start.settings.seed).world)
        return shown == UNITS.center(sample.estimates[MODELS[0]])
    change = {"priors": {POOLED: normal(0, value)}} if screen == "priors" else {"pp_trend_shift": value}
    fit = live_fit(start.with_settings(**change))
    if not within:
        return shown == fit.sentence
    found = re.search(rf"lowered {fit.settings.outcome} by ([\d.]+)%", shown)
    return bool(found and abs(float(found[1]) / 100 + fit.estimate().value) < within * fit.draws().std())


async def attend(server: harness.Server, number: int, until: float) -> tuple[list[Update], list[str]]:
    rng, updates, (screen, key, (low, high)) = random.Random(number), [], HABITS[number % len(HABITS)]
    analysis = EXAMPLES["mixed"].analysis.with_settings(seed=100 + number, outcome=f"outcome {number}")
    await asyncio.sleep(rng.uniform(0, PAUSE))
    async with connect(
        f"ws://{server.address}:{server.port}/_stcore/stream", max_size=None, proxy=None
    ) as socket:
        visitor = Visitor(socket, server.url, screen)
        tasks = [asyncio.create_task(visitor.listen()), asyncio.create_task(visitor.poll())]
        await visitor.arrive(analysis, {"lesson:simulator": {"sample": analysis.settings.seed}})
        stops = [stop for stop in visitor.slider(key)["stops"] if low <= stop <= high]
        while time.monotonic() + 1.3 * PAUSE < until:
            await asyncio.sleep(PAUSE * rng.uniform(0.7, 1.3) - DRAG)
            first, last = rng.sample(range(len(stops)), 2)
            path = stops[first : last + 1] or stops[last : first + 1][::-1]
            drag = await visitor.drag(key, path, DRAG)
            by_stan = any(kind == "markdown" and CONFIRMED in text.body for kind, text in visitor.elements)
            shown = visitor.find("metric" if screen == "learn" else "heading").body.replace("\\", "")
            seen = [(path[-1], shown, BY_STAN * by_stan)]
            seen += [(value, text, IN_PASSING) for value, text in drag.frames[-1:]]
            right = partial(lambda seen: all(is_right(screen, analysis, *each) for each in seen), seen)
            updates.append(Update(time.monotonic(), drag.seconds, drag.redraws, right))
        for task in tasks:
            task.cancel()
    return updates, visitor.errors


async def watch_memory(server: harness.Server, until: float) -> list[float]:
    """Megabytes resident in the server, its Stan worker and the chains, once a second.

    A chain that is being started briefly shares the worker's memory and command, so each command is counted once.
    """
    parent, samples = psutil.Process(server.process.pid), []
    while time.monotonic() < until:
        with suppress(psutil.NoSuchProcess):
            processes = parent, *parent.children(recursive=True)
            samples.append(sum({str(p.cmdline()): p.memory_info().rss for p in processes}.values()) / 1e6)
        await asyncio.sleep(1)
    return samples


def timing(updates: list[Update]) -> str:
    median, p95, slowest = np.quantile([update.seconds for update in updates], [0.5, 0.95, 1])
    return f"median {median:.2f} s, 95% within {p95:.2f} s, slowest {slowest:.2f} s, of {len(updates)}"


async def main() -> None:
    duration = min(next((int(word) for word in sys.argv[1:] if word.isdigit()), 180), 1800)
    toolchain.executable()
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(2 * USERS))
    with harness.serve() as server:
        until = time.monotonic() + duration + PAUSE
        memory = asyncio.create_task(watch_memory(server, until))
        busy = (
            asyncio.to_thread(keep_busy, server, until - 2 * PAUSE)
            if "busy" in sys.argv
            else asyncio.sleep(0, [])
        )
        spells, *attended = await asyncio.gather(
            busy, *(attend(server, number, until) for number in range(USERS))
        )
        megabytes, tracebacks = await memory, server.log().count("Traceback")
    updates = [update for own, _ in attended for update in own]
    print(f"errors: {tracebacks + sum(len(errors) for _, errors in attended)}")
    print(f"wrong or mixed-up results: {sum(not update.right() for update in updates)}")
    print(
        f"redraws a second in a drag: median {np.median([update.redraws for update in updates]) / DRAG:.1f}"
    )
    print(f"from the release to the whole screen: {timing(updates)}")
    for job in dict.fromkeys(name for name, _, _ in spells):
        own = [(start, end) for name, start, end in spells if name == job]
        during = [update for update in updates if any(start < update.at < end for start, end in own)]
        print(f"during {job}, of {np.mean(np.diff(own)):.0f} s: {timing(during)}")
    sixths = ", ".join(f"{np.median(part):.0f}" for part in np.array_split(megabytes, 6))
    print(f"memory: peak {max(megabytes):.0f} MB; by sixths of the run {sixths} MB")


def compare(arguments: list[str]) -> None:
    """Run each checkout's own room, since each has its own way to send frames."""
    with earlier_checkout() as folder:
        for path, faulty, mended in MENDS:
            (folder / path).write_text((folder / path).read_text().replace(faulty, mended))
        for name, checkout in 2 * [(EARLIER, str(folder)), ("Now", str(ROOT))]:
            print(f"\n{name}", flush=True)
            command = [sys.executable, "-m", "benchmarks.room", *arguments]
            subprocess.run(command, cwd=checkout, env=os.environ | {"PYTHONPATH": checkout}, check=True)


if __name__ == "__main__":
    if "compare" in sys.argv:
        compare([word for word in sys.argv[1:] if word != "compare"])
    else:
        asyncio.run(main())
