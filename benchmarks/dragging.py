"""Redraws a second in Chromium, while a slider is dragged steadily on the 50-study example, or one of event rates.

python -m benchmarks.dragging [DRAGS]
"""

import statistics
import sys
import time

from playwright.sync_api import Page

from metadid_core.engines import toolchain
from tests.browser import harness
from tests.browser.visitor import pick, point_on

SECONDS, HAND = 3, 60  # one drag's length, and its moves a second
# The screen, what to click first, the slider, and how far along it the drag starts and ends.
SLIDERS = [
    ("Priors", [], "Width (SD)", (0.95, 0.05)),
    ("Priors", [], "Centre", (0.05, 0.95)),
    ("Priors", ["Sceptical"], "Centre", (0.25, 0.65)),
    ("Priors", ["Heterogeneity of effects"], "Width", (0.95, 0.05)),
    ("Priors", ["Time trend"], "Width (SD)", (0.95, 0.05)),
    ("Assumptions", [], "Extra trend in uncontrolled studies", (0.2, 0.8)),
    ("Priors?example=infections", [], "Centre (ratio)", (0.05, 0.95)),
    ("Assumptions?example=infections", [], "Extra trend in uncontrolled studies", (0.2, 0.8)),
    ("Learn", [], "True effect", (0.05, 0.95)),
    ("Learn", [], "Time trend", (0.05, 0.95)),
    ("Learn", ["2 · Time trend"], "Hours between the two measurements", (0.0, 1.0)),
    ("Learn", ["3 · Weights and units"], "Before-after correlation", (0.0, 1.0)),
]

# Counts the frames in which a chart has other marks than in the last, and those with other words for the result.
_COUNT = """() => {
    const all = (selector) => [...document.querySelectorAll(selector)];
    const look = () => [
        all('.role-mark > *').map(mark => mark.getAttribute('d') + mark.getAttribute('transform')).join(''),
        all('.st-key-headline h3, [data-testid=stMetricValue]').map(words => words.textContent).join(''),
    ];
    const counts = window.counts = [0, 0];
    let before = look(), due = false;
    const frame = () => {
        const now = look();
        now.forEach((text, part) => counts[part] += Boolean(text) && text !== before[part]);
        [before, due] = [now.map((text, part) => text || before[part]), false];
    };
    const watcher = new MutationObserver(() => due ||= requestAnimationFrame(frame));
    const changes = {subtree: true, childList: true, attributes: true};
    for (const chart of all('[class*=st-key-chart_]')) watcher.observe(chart, changes);
}"""


def drag(page: Page, label: str, start: float, end: float) -> list[float]:
    """The chart's and the headline's redraws a second."""
    (first, y), (last, _) = (point_on(page, label, share) for share in (start, end))
    page.mouse.click(first, y)
    harness.wait_until_idle(page)
    page.mouse.down()
    page.evaluate(_COUNT)
    began = time.perf_counter()
    while (share := (time.perf_counter() - began) / SECONDS) < 1:
        page.mouse.move(first + share * (last - first), y)
        time.sleep(max(began + share * SECONDS + 1 / HAND - time.perf_counter(), 0))
    counts = page.evaluate("window.counts.slice()")
    seconds = time.perf_counter() - began
    page.mouse.up()
    return [count / seconds for count in counts]


def main(drags: int = 3) -> None:
    """Each drag has a server of its own, so that no position has been fitted before."""
    toolchain.executable()
    print("| Screen | Slider | Chart: median | Slowest | Headline |\n|---|---|--:|--:|--:|")
    with harness.chromium() as browser:
        for screen, clicks, label, ends in SLIDERS:
            rates = []
            for _ in range(drags):
                with harness.serve() as server, browser.new_context(viewport=harness.VIEWPORT) as context:
                    harness.open_screen(page := context.new_page(), server, screen.lower())
                    for text in clicks:
                        pick(page, text)
                    rates.append(drag(page, label, *ends))
            charts, headlines = zip(*rates, strict=True)
            figures = (statistics.median(charts), min(charts), statistics.median(headlines))
            where = ": ".join([screen, *clicks])
            print(f"| {where} | {label} | {' | '.join(f'{rate:.1f}' for rate in figures)} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
