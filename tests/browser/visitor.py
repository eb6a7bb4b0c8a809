"""What a visitor does, for the tests that need own data on the way to something else."""

from contextlib import suppress

from playwright.sync_api import TimeoutError as TimedOut
from playwright.sync_api import expect

from tests.browser.harness import wait_until_idle

ROW_HEIGHT, THUMB = 35, 16
# Where the tick and the name are, from the grid's left edge.
TICK, NAME = 31, 180
# Italics that came from the user's text. Undo and Redo hold the name of their step in italics of their own.
ITALICS = "em:not(.st-key-toolbar *), em em"


def press(page, label):
    # Undo and Redo repeat other buttons' words, as the name of their step.
    where = ".st-key-toolbar *" if label.startswith(("Undo", "Redo")) else ":not(.st-key-toolbar *)"
    page.locator(f"button:visible:is({where})").filter(has_text=label).first.click()
    wait_until_idle(page)


def pick(page, text):
    page.get_by_text(text, exact=True).first.click()
    wait_until_idle(page)


def fill(scope, label, text):
    box = scope.get_by_label(label, exact=True)
    box.fill(text)
    box.press("Tab")


def choose(page, label, option):
    box = page.get_by_role("combobox", name=label, exact=True)
    box.click()
    box.fill(option)
    page.get_by_role("option", name=option).first.click()
    page.mouse.click(10, 300)  # A list of several choices stays open until then.
    wait_until_idle(page)


def point_on(page, slider, share):
    """Where on the screen a slider's thumb is, when it is this far along."""
    track = page.get_by_role("slider", name=slider, exact=True)
    track.scroll_into_view_if_needed()
    box = track.bounding_box()
    return box["x"] + THUMB / 2 + share * (box["width"] - THUMB), box["y"] + box["height"] / 2


def visit(page, screen):
    page.get_by_role("link", name=screen, exact=True).click()
    page.wait_for_url(f"**/{'' if screen == 'Results' else screen.lower()}")
    wait_until_idle(page)


def reload(page):
    page.reload()
    page.locator(".st-key-toolbar").wait_for(timeout=60_000)
    wait_until_idle(page)


def upload(page, file):
    """Hand a file to the import, as a new review."""
    if not page.locator("input[type=file]").count():
        press(page, "Upload a file")
    if not page.locator("input[type=file]").count():
        pick(page, "Start a new review")
    page.locator("input[type=file]").set_input_files(file)
    expect(page.locator("input[type=file]")).to_have_count(0)
    wait_until_idle(page)


def bring(page, file):
    """Import a file that raises no question."""
    upload(page, file)
    page.get_by_role("button", name="Import", exact=True).click()
    expect(status(page)).to_be_visible()
    wait_until_idle(page)


def status(page):
    return page.locator(".st-key-table_status")


def headline(page):
    return page.locator(".st-key-headline").get_by_role("heading")


def click_cell(page, row, x=NAME):
    grid = page.get_by_test_id("stDataFrame")
    grid.scroll_into_view_if_needed()
    selected = grid.locator(f"td[aria-selected=true][id$='-{row}']").first
    # A click that comes on the heels of a scroll can select nothing, and a person would see that and click again.
    for _ in range(3):
        box = grid.bounding_box()
        page.mouse.click(box["x"] + x, box["y"] + ROW_HEIGHT * (row + 1.5), delay=50)
        wait_until_idle(page)
        if x == TICK:  # which toggles, and leaves nothing selected
            return
        with suppress(TimedOut):
            selected.wait_for(state="attached", timeout=3_000)
            return
    raise AssertionError(f"No cell of row {row} could be selected.")


def type_name(page, row, text):
    click_cell(page, row)
    page.keyboard.press("Enter")
    page.locator("textarea.gdg-input").fill(text)
    page.keyboard.press("Enter")


def name_in(page, row):
    """The grid is a canvas, with a table of its visible cells for screen readers."""
    return page.get_by_test_id(f"glide-cell-2-{row}")
