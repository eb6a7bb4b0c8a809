"""A walk through everything that the dashboard shows. Each leg stops at every view, and yields its name."""

from playwright.sync_api import expect

from metadid_core.importing import to_dataset
from metadid_core.review import Review, saved
from pages.shell.navigation import SCREENS
from tests.browser.harness import open_screen, wait_until_idle
from tests.browser.visitor import bring, choose, press, upload
from tests.tables import DATA, review_table

# An example with every design, and the options that add controls, priors and charts.
RICH = 'covariates=["dose","setting"]&design_effects=true&robust_heterogeneity=true&interval=0.9&example=covariates'


def tap(page, option):
    option.click()
    page.mouse.move(0, 0)  # or a tooltip may open
    wait_until_idle(page)


def radio(page, name):
    return page.get_by_role("radio", name=name)


def tabs(page):
    if not (titles := page.get_by_role("tab").all_inner_texts()):
        yield "the screen"
    for title in titles:
        tap(page, page.get_by_role("tab", name=title, exact=True))
        yield title


def screen(name):
    def leg(page, server):
        open_screen(page, server, f"{name}?{RICH}")
        yield from tabs(page)

    return leg


def events(page, server):
    for name in ("results", "compare", "priors", "assumptions", "sensitivity", "checks"):
        open_screen(page, server, f"{name}?example=infections")
        yield from (f"{name}: {title}" for title in tabs(page))


def tables(page, server):
    open_screen(page, server, f"export?tab=tables&{RICH}")
    for name in ("Studies", "Posterior", "Data", "Notes"):
        choose(page, "Table", name)
        yield name


def first_visit(page, server):
    open_screen(page, server)
    yield "welcome"
    for name in ("My reviews", "Share"):
        tap(page, page.get_by_role("button", name=name))
        expect(page.get_by_test_id("stPopoverBody")).to_be_visible()
        yield name
        page.keyboard.press("Escape")
        expect(page.get_by_test_id("stPopoverBody")).to_have_count(0)
    tap(page, page.get_by_text("Columns, order, groups"))
    yield "the forest plot's options"
    tap(page, page.get_by_text("Means and SDs"))
    yield "a forest plot with more columns"


def lessons(page, server):
    open_screen(page, server, "learn")
    for name in ("Simulator", "1 ·", "2 ·", "3 ·", "4 ·", "5 ·"):
        if not radio(page, name).is_checked():
            tap(page, radio(page, name))
        yield name


def ways_in(page, server):
    open_screen(page, server, "data")
    for name in ("Upload a file", "Paste", "Examples", "Type a study"):
        tap(page, radio(page, name))
        yield name
    tap(page, radio(page, "Change scores"))
    yield "change scores"


def own_data(page, server):
    open_screen(page, server, "data")
    upload(page, DATA / "faults" / "terse_headings.csv")
    yield "the import's questions"
    press(page, "Confirm")
    yield "the mapping"
    press(page, "Cancel")
    bring(page, DATA / "awkward" / "three_problems.csv")
    yield "questions and problems"
    open_screen(page, server)
    yield "no result"


def several_outcomes(page, server):
    open_screen(page, server, "export")
    file = saved.dumps(Review.from_data(to_dataset(review_table())))
    page.locator("input[type=file]").set_input_files(
        {"name": "review.json", "mimeType": "application/json", "buffer": file}
    )
    expect(page.get_by_role("combobox", name="Outcome in view")).to_be_visible()
    wait_until_idle(page)
    open_screen(page, server, "findings")
    yield "unanswered"
    press(page, "Answer the questions")
    for answer in ("None", "Lower", "Percentage"):
        tap(page, page.get_by_role("radio", name=answer, exact=True).first)
    yield from tabs(page)


LEGS = {
    leg.__name__: leg for leg in (first_visit, lessons, ways_in, own_data, several_outcomes, tables, events)
} | {name: screen(name) for name in SCREENS if name != "learn"}
