"""A room of thirty on one server, on loopback: each changes a setting about every ten seconds.

python -m benchmarks.room [SECONDS]

Everyone has their own seed and outcome name, so no fit is shared and a mixed-up result would show.
"""

import asyncio
import random
import re
import sys
import time
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import psutil
from websockets.asyncio.client import connect

from benchmarks.visitor import Visitor
from metadid_core import normal
from metadid_core.engines import toolchain
from metadid_core.model.analysis import Analysis
from metadid_core.results.fit import live_fit
from pages.shared.examples import DEFAULT_EXAMPLE
from tests.browser import harness

USERS, PAUSE = 30, 10
SWITCHES = ("robust_heterogeneity", "design_effects", "correlated_effects")


@dataclass(frozen=True)
class Update:
    seconds: float
    analysis: Analysis  # what this visitor asked for
    headline: str  # and what came back
    by_stan: bool


async def change_something(visitor: Visitor, analysis: Analysis, number: int, rng: random.Random) -> Update:
    """A third move a slider on Assumptions, a third one on Priors, and a third flip a model option."""
    if number % 3 == 2:
        name = SWITCHES[number // 3 % len(SWITCHES)]
        value = not getattr(analysis.settings, name)
        seconds = await visitor.change(visitor.find("checkbox", f"setting:{name}"), bool_value=value)
        analysis = analysis.with_settings(**{name: value})
    else:
        on_priors = number % 3 == 1
        slider = visitor.find("slider", "treatment_effect_mean:sd" if on_priors else "setting:pp_trend_shift")
        middle = len(slider.options) // 2
        stop = rng.choice(slider.options[middle - 10 : middle + 11])
        seconds = await visitor.change(slider, string_array_value={"data": [stop]})
        percent = float(re.sub(r"[^\d.]", "", stop) or 0) * (-1 if re.search("−|lower", stop) else 1)
        size = float(f"{percent / 100:.10g}")
        change = (
            {"priors": {"treatment_effect_mean": normal(0, size)}} if on_priors else {"pp_trend_shift": size}
        )
        analysis = analysis.with_settings(**change)
    by_stan = any(kind == "markdown" and "Stan\\, converged" in text.body for kind, text in visitor.elements)
    headline = next(e.body for kind, e in visitor.elements if kind == "heading").replace("\\", "")
    return Update(seconds, analysis, headline, by_stan)


async def attend(server: harness.Server, number: int, until: float) -> tuple[list[Update], list[str]]:
    rng, updates = random.Random(number), []
    analysis = DEFAULT_EXAMPLE.analysis.with_settings(seed=100 + number, outcome=f"outcome {number}")
    await asyncio.sleep(rng.uniform(0, PAUSE))
    async with connect(
        f"ws://{server.address}:{server.port}/_stcore/stream", max_size=None, proxy=None
    ) as socket:
        visitor = Visitor(socket, "priors" if number % 3 == 1 else "assumptions")
        tasks = [asyncio.create_task(visitor.listen()), asyncio.create_task(visitor.poll())]
        await visitor.arrive(analysis)
        if number % 3 == 2:
            await visitor.change(visitor.find("tab_container", "tabs:assumptions"), string_value="Variation")
        while time.monotonic() + 1.3 * PAUSE < until:
            await asyncio.sleep(PAUSE * rng.uniform(0.7, 1.3))
            updates.append(await change_something(visitor, analysis, number, rng))
            analysis = updates[-1].analysis
        for task in tasks:
            task.cancel()
    return updates, visitor.errors


async def watch_memory(server: harness.Server, until: float) -> list[float]:
    """Megabytes resident in the server, its Stan worker and the chains, once a second."""
    parent, samples = psutil.Process(server.process.pid), []
    while time.monotonic() < until:
        with suppress(psutil.NoSuchProcess):
            samples.append(sum(p.memory_info().rss for p in (parent, *parent.children(recursive=True))) / 1e6)
        await asyncio.sleep(1)
    return samples


def is_right(update: Update) -> bool:
    fit = live_fit(update.analysis)
    if not update.by_stan:
        return update.headline == fit.sentence
    shown = re.search(rf"lowered {fit.settings.outcome} by ([\d.]+)%", update.headline)
    return bool(shown and abs(float(shown[1]) / 100 + fit.estimate().value) < 0.3 * fit.draws().std())


async def main() -> None:
    duration = min(int(sys.argv[1]), 1800) if sys.argv[1:] else 180
    toolchain.executable()
    with harness.serve() as server:
        until = time.monotonic() + duration + PAUSE
        memory = asyncio.create_task(watch_memory(server, until))
        attended = await asyncio.gather(*(attend(server, number, until) for number in range(USERS)))
        megabytes, tracebacks = await memory, server.log().count("Traceback")
    updates = [update for own, _ in attended for update in own]
    median, p95, slowest = np.quantile([update.seconds for update in updates], [0.5, 0.95, 1])
    print(f"{len(updates)} updates by {USERS} users in {duration} s")
    print(f"errors: {tracebacks + sum(len(errors) for _, errors in attended)}")
    print(f"wrong or mixed-up results: {sum(not is_right(update) for update in updates)}")
    print(f"update time: median {median:.2f} s, 95% within {p95:.2f} s, slowest {slowest:.2f} s")
    sixths = ", ".join(f"{np.median(part):.0f}" for part in np.array_split(megabytes, 6))
    print(f"memory: peak {max(megabytes):.0f} MB; by sixths of the run {sixths} MB")


if __name__ == "__main__":
    asyncio.run(main())
