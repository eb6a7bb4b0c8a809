"""Redraws a second in Chromium, while each slider of each view is dragged steadily.

python -m benchmarks.dragging [PATTERN …]

A view is named by its link. A pattern is a regular expression for links, and after ": " perhaps one for the
sliders' labels, such as "priors.*smd: Width". The processor times, unlike the rates, change little when the
machine is busy.
"""

import re
import sys
import time
from collections.abc import Iterator

import psutil
from playwright.sync_api import Locator, Page

from metadid_core.engines import toolchain
from tests.browser import harness
from tests.browser.visitor import fill, point_on

SECONDS, HAND = 1.5, 60  # one drag's length, and the hand's moves a second
ENDS = (0.05, 0.95)  # how far along the slider a drag starts and ends
SCALES = ["relative", "absolute", "smd", "ratio_of_means"]
MEANS = [f"example=mixed&scale={scale}" for scale in SCALES]
EVENTS = ["example=infections", "example=bcg", "example=bcg&scale=odds_ratio"]
PRIORS = ["pooled-effect", "heterogeneity-of-effects"]
PRIORS_OF_BIASES = [
    "time-trend",
    "heterogeneity-of-time-trends",
    "baseline-imbalance",
    "heterogeneity-of-imbalances",
    "correlation-of-effect-and-trend",
]
# The priors of optional parts of the model, each with the setting that adds it.
OPTIONAL = {
    "offset-of-uncontrolled-studies": "design_effects=true",
    "degrees-of-freedom-of-effects": "robust_heterogeneity=true",
}
SENSITIVITY = ["overview", "leave-one-out", "sweeps", "tipping-point"]
# Sliders that need other studies. No example needs a borrowed SD or has clusters, so those two sliders are enabled by
# moving them from their defaults.
SPECIAL = [
    "assumptions?example=anxiety&tab=advanced",
    "assumptions?example=ptsd&tab=advanced&assumed_icc=0.01&borrowed_sd_factor=1.1",
    'priors?example=covariates&covariates=["dose"]&tab=covariate-slope',
]
LESSONS = ["trend", "weights", "rescue", "selection"]
SIMULATED = ["relative", "ratio_of_means", "risk_ratio", "odds_ratio", "rate_ratio"]


def links() -> Iterator[str]:
    for example in MEANS + EVENTS:
        has_biases = "bcg" not in example
        yield from (f"assumptions?{example}&tab={tab}" for tab in ["biases", "parallel-trends"] * has_biases)
        yield from (f"priors?{example}&tab={tab}" for tab in PRIORS + PRIORS_OF_BIASES * has_biases)
        yield from (f"priors?{example}&{setting}&tab={tab}" for tab, setting in OPTIONAL.items())
        yield f"results?{example}"
        yield from (f"sensitivity?{example}&benefit=lower&tab={tab}" for tab in SENSITIVITY)
    yield from (f"{link}&scale={scale}" for link in SPECIAL for scale in SCALES)
    yield "priors?example=infections&tab=extra-variation-of-the-counts"
    yield from (f"learn?lesson={lesson}" for lesson in LESSONS)
    yield from (f"learn?lesson=simulator&scale={scale}" for scale in SIMULATED)


# Counts the frames in which a chart has other marks than in the last, or the result has other words.
# It also counts the runs of the script, which a change of layout needs.
_COUNT = """() => {
    const all = (selector) => [...document.querySelectorAll(selector)];
    const look = () => [
        ...all('[class*=st-key-chart_]:not(.st-key-chart_forest) .role-mark > *')
            .map(mark => mark.getAttribute('d') + mark.getAttribute('transform')),
        ...all('.slider-frame').map(words => words.textContent),
    ].join('');
    let before = look(), due = false;
    const frame = () => {
        const now = look();
        window.redraws += now !== before;
        [before, due] = [now, false];
    };
    window.redraws = window.runs = 0;
    addEventListener('metadid:drawn', window.countRun ??= () => runs++);
    window.watcher?.disconnect();
    window.watcher = new MutationObserver(() => due ||= requestAnimationFrame(frame));
    watcher.observe(document.body, {subtree: true, characterData: true, attributeFilter: ['d', 'transform']});
}"""


def processor_seconds(server: harness.Server) -> tuple[float, float]:
    """The time used so far by the server, without Stan, and by all of the browser's processes."""
    browser = [child for child in psutil.Process().children(recursive=True) if "chrom" in child.name()]
    own, *others = (
        sum(process.cpu_times()[:2]) for process in (psutil.Process(server.process.pid), *browser)
    )
    return own, sum(others)


def drag(page: Page, server: harness.Server, label: str, crossing: float) -> list[float]:
    """The redraws a second, the server's and the browser's processor milliseconds for each, and the runs."""
    (first, y), (last, _) = (point_on(page, label, share) for share in ENDS)
    page.mouse.click(first, y)
    harness.wait_until_idle(page)
    page.mouse.down()
    page.evaluate(_COUNT)
    before, began = processor_seconds(server), time.perf_counter()
    while (elapsed := time.perf_counter() - began) < SECONDS:
        share = 1 - abs(1 - elapsed / crossing % 2)
        page.mouse.move(first + share * (last - first), y)
        time.sleep(max(began + elapsed + 1 / HAND - time.perf_counter(), 0))
    (redraws, runs), elapsed = page.evaluate("[redraws, runs]"), time.perf_counter() - began
    used = [now - then for now, then in zip(processor_seconds(server), before, strict=True)]
    page.mouse.up()
    harness.wait_until_idle(page)
    return [redraws / elapsed, *(1000 * each / max(redraws, 1) for each in used), runs]


def measure(page: Page, server: harness.Server, slider: Locator, label: str) -> str:
    """Drag a slider, put it back, and return its cells of the table.

    A slider with few stops is dragged back and forth, so that each move of the hand reaches another stop. It then
    returns to positions whose fits may be cached.
    """
    stops, start = int(slider.get_attribute("max") or 0) + 1, slider.get_attribute("aria-valuetext")
    figures = drag(page, server, label, min(SECONDS, stops / HAND))
    fill(page, f"Type a value for {label}", start)
    harness.wait_until_idle(page)
    return " | ".join(f"{figure:.0f}" for figure in (stops, *figures))


def main(patterns: list[str]) -> None:
    toolchain.executable()
    print("| View | Slider | Stops | Redraws a second | Server, ms each | Browser, ms each | Runs |")
    print("|---|---|--:|--:|--:|--:|--:|")
    wanted = [(*pattern.split(": ", 1), "")[:2] for pattern in patterns or [""]]
    with harness.chromium() as browser, harness.serve() as server:
        for link in links():
            if not (labels := [label for view, label in wanted if re.search(view, link)]):
                continue
            with browser.new_context(viewport=harness.VIEWPORT) as context:
                harness.open_screen(page := context.new_page(), server, link)
                if not page.locator("[class*=st-key-chart_]").count():
                    continue  # since these data do not allow this scale or analysis
                for slider in page.locator(".slider input[type=range]:enabled").all():
                    if re.search("|".join(labels), label := slider.get_attribute("aria-label") or ""):
                        print(f"| {link} | {label} | {measure(page, server, slider, label)} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
