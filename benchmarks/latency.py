"""From a click on a slider to the redrawn chart in Chromium, and from launch to the first result.

python -m benchmarks.latency [sliders] [launch] [large]
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import Browser, Page

from metadid_core.engines import toolchain
from pages.shell.navigation import SCREENS
from tests.browser import harness
from tests.browser.visitor import bring, point_on
from tests.tables import literature

# Back and forth, since a click on the thumb itself moves nothing. The first is beside the middle, where some start.
MOVES = (4, 6, 2, 5, 1, 3, 0)
# The screen, what to click first, the slider, and how far along it the moves start and end.
SLIDERS = [
    ("Assumptions", [], "Extra trend in uncontrolled studies", (0.35, 0.65)),
    ("Priors", [], "Width (SD)", (0.2, 0.7)),
    ("Results", [], "Smallest effect that matters", (0.1, 0.7)),
    *(
        ("Sensitivity", clicks, "Smallest effect that matters", (0.58, 0.73))
        for clicks in (
            ["Overview"],
            ["Combinations", "Fit the combinations"],
            ["Leave one out"],
            ["Sweeps"],
            ["Tipping point"],
        )
    ),
    ("Learn", [], "True effect", (0.2, 0.8)),
    ("Learn", ["2 · Time trend"], "Hours between the two measurements", (0.05, 0.95)),
    ("Learn", ["3 · Weights and units"], "Before-after correlation", (0.05, 0.95)),
    ("Learn", ["4 · The rescue"], "Controlled before-after studies", (0.95, 0.05)),
]

# Resolves at the first painted frame, after the click, in which the posterior curve has other marks.
# A screen without that curve is judged by its first chart.
_WATCH = """() => {
    const chart = () =>
        document.querySelector('.st-key-chart_posterior') ?? document.querySelector('[class*=st-key-chart_]');
    const marks = () => [...chart()?.querySelectorAll('svg .role-mark') ?? []].map(group => group.innerHTML).join('');
    const before = marks();
    window.redrawn = new Promise(resolve => addEventListener('pointerdown', ({timeStamp}) => {
        const look = () => {
            const now = marks();
            if (now && now !== before) setTimeout(() => resolve(performance.now() - timeStamp));
            else if (performance.now() - timeStamp > 10000) resolve(Infinity);
            else requestAnimationFrame(look);
        };
        requestAnimationFrame(look);
    }, {once: true, capture: true}));
}"""


def move_to(page: Page, label: str, share: float) -> float:
    place = point_on(page, label, share)
    page.evaluate(_WATCH)
    page.mouse.click(*place)
    return float(page.evaluate("window.redrawn"))


def sliders(browser: Browser) -> None:
    """Every move is to a new value, and Stan starts sampling between moves, as it does in use."""
    print("| Screen | Slider | Median | Slowest |\n|---|---|--:|--:|")
    with harness.serve() as server:
        for screen, clicks, label, (start, end) in SLIDERS:
            with browser.new_context(viewport=harness.VIEWPORT) as context:
                page, times = context.new_page(), []
                harness.open_screen(page, server, screen.lower())
                for text in clicks:
                    page.get_by_text(text, exact=True).first.click()
                    harness.wait_until_idle(page)
                page.wait_for_timeout(3000)
                for move in MOVES:
                    times.append(move_to(page, label, start + (end - start) * move / max(MOVES)))
                    harness.wait_until_idle(page)
                    page.wait_for_timeout(500)
                where = ": ".join([screen, *clicks[:1]])
                print(
                    f"| {where} | {label} | {statistics.median(times):.0f} ms | {max(times):.0f} ms |",
                    flush=True,
                )


def launch(browser: Browser) -> None:
    print("| Launch | Median of 3 |\n|---|--:|")
    for name, empty in (("Stan installed", False), ("Empty cache, download under way", True)):
        seconds = []
        for _ in range(3):
            with (
                tempfile.TemporaryDirectory() as cache,
                browser.new_context(viewport=harness.VIEWPORT) as context,
            ):
                page, start = context.new_page(), time.perf_counter()
                with harness.serve({"METADID_CACHE": cache, "CMDSTAN": ""} if empty else {}) as server:
                    page.goto(server.url)
                    page.locator(".st-key-chart_posterior .role-mark path").first.wait_for(state="attached")
                    seconds.append(time.perf_counter() - start)
        print(f"| {name} | {statistics.median(seconds):.1f} s |", flush=True)


def large(browser: Browser) -> None:
    """How long each screen takes to settle with 500 simulated studies."""
    print("| Screen, 500 studies | Settles in |\n|---|--:|")
    with harness.serve() as server, tempfile.TemporaryDirectory() as folder:
        literature((200, 100, 100, 100), n=(20, 80)).to_csv(file := Path(folder) / "large.csv", index=False)
        page = browser.new_page(viewport=harness.VIEWPORT)
        harness.open_screen(page, server, "data")
        for screen in SCREENS:
            start = time.perf_counter()
            if screen == "data":
                bring(page, file)
                harness.answer(page)
                start = time.perf_counter()
                page.reload()
                page.get_by_text("500 studies").first.wait_for()
            else:
                page.get_by_test_id("stTopNavLink").filter(has_text=screen.capitalize()).click()
            harness.wait_until_idle(page)
            print(f"| {screen.capitalize()} | {time.perf_counter() - start:.1f} s |", flush=True)


def main() -> None:
    parts = {part.__name__: part for part in (sliders, launch, large)}
    toolchain.executable()
    with harness.chromium() as browser:
        for name in sys.argv[1:] or parts:
            parts[name](browser)


if __name__ == "__main__":
    main()
