"""What the browser keeps: reviews through tabs, links and restarts, and drafts through a reload."""

import json
import operator
import random
import sys
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from metadid_core.review import saved
from pages.shared.persistence.storage import pack
from pages.shared.persistence.workspace import title_of
from tests.browser import harness
from tests.browser.test_export import EXAMPLE, FULL, ODD, download, expect_headline, open_file, sentence
from tests.browser.visitor import bring, choose, fill, pick, press, reload, status, upload, visit
from tests.tables import DATA

FAULTS = DATA / "faults"
KEPT = "Object.keys(localStorage).filter((key) => key.startsWith('metadid:work:'))"


@pytest.fixture(scope="module")
def server(live_server):
    return live_server


def titled(title):
    return saved.dumps(replace(saved.loads(FULL), title=title))


def new_tab(page, server, screen="export"):
    tab = page.context.new_page()
    harness.open_screen(tab, server, screen)
    return tab


def reviews(page):
    if not page.locator(".reviews").is_visible():
        page.get_by_role("button", name="My reviews").click()
    expect(page.get_by_text("Keep my work in this browser")).to_be_visible()
    return page.locator(".reviews li")


def act(page, title, action):
    reviews(page).filter(has_text=title).get_by_role("button", name=action, exact=True).click()
    harness.wait_until_idle(page)


def set_seed(page, seed):
    page.get_by_label("Random seed").fill(seed)
    page.get_by_label("Random seed").press("Enter")
    harness.wait_until_idle(page)


@pytest.mark.journey
def test_a_reload_and_a_new_tab_lose_nothing_and_never_show_the_example(open_screen, server):
    page = open_screen("export")
    assert page.evaluate(KEPT) == []
    open_file(page, FULL)
    page.add_init_script(
        "new MutationObserver(() => window.flashed ||= /Simulated example/.test(document.body?.textContent))"
        ".observe(document, {subtree: true, childList: true, characterData: true})"
    )
    reload(page)
    expect_headline(page, sentence(FULL))
    assert page.evaluate("window.flashed") is False
    tab = new_tab(page, server)
    assert download(tab, "Save the analysis") == titled(title_of(saved.loads(FULL).work.analysis.data))


def test_opening_one_review_never_writes_over_another(open_screen):
    page = open_screen("data")
    bring(page, FAULTS / "post_only.csv")
    press(page, "Examples")
    page.get_by_role("button", name="Open", exact=True).first.click()
    expect(status(page)).to_contain_text("12 of 12")
    visit(page, "Export")
    open_file(page, ODD)
    act(page, "post_only.csv", "Reopen")
    reload(page)
    expect(page.locator(".st-key-toolbar")).to_contain_text("post_only.csv")
    title = title_of(saved.loads(ODD).work.analysis.data)
    expect(reviews(page).locator("strong")).to_have_text([title, "post_only.csv"])

    act(page, title, "Rename")
    page.get_by_label("Name of the review").fill("<b>Gait</b> *1*")
    page.keyboard.press("Enter")
    act(page, "<b>Gait</b>", "Reopen")
    expect_headline(page, sentence(ODD))
    expect(page.locator(".st-key-toolbar")).to_contain_text("<b>Gait</b> *1*")
    act(page, "<b>Gait</b>", "Delete")
    expect(reviews(page)).to_have_count(2)
    press(page, "Delete it")
    expect(reviews(page).locator("strong")).to_have_text(["post_only.csv"])
    page.keyboard.press("Escape")
    press(page, "Undo deleting")
    expect(reviews(page)).to_have_count(2)


def test_two_tabs_keep_their_own_work(open_screen, server):
    first = open_screen("export")
    open_file(first, FULL)
    second = new_tab(first, server)
    set_seed(second, "4")
    set_seed(first, "3")
    visit(second, "Data")
    bring(second, FAULTS / "post_only.csv")
    first.close()
    reload(second)
    expect(status(second)).to_contain_text("6 of 6")
    visit(second, "Export")
    for place, seed in ((1, "3"), (2, "4")):
        reviews(second).nth(place).get_by_role("button", name="Reopen").click()
        expect(second.get_by_label("Random seed").first).to_have_value(seed)
        harness.wait_until_idle(second)


def test_settings_made_on_an_example_outlast_a_link(open_screen):
    page = open_screen("priors")
    pick(page, "Sceptical")
    open_screen("priors?example=recovery")
    reload(page)
    expect_headline(page, "Treatment lowered pain")
    expect(reviews(page)).to_have_count(1)
    act(page, "A literature of three designs", "Reopen")
    expect(page.get_by_text("Expects little or no effect")).to_be_visible()


def test_drafts_survive_a_reload(open_screen):
    page = open_screen("results")
    page.get_by_role("spinbutton", name="In real units").fill("62")
    page.keyboard.press("Enter")
    visit(page, "Learn")
    pick(page, "2 · Time trend")
    page.get_by_role("slider").first.press("End")
    harness.wait_until_idle(page)
    moved = page.get_by_role("slider").first.get_attribute("aria-valuetext")
    visit(page, "Data")
    press(page, "Type a study")
    fill(page, "Study name", "Half typed")
    page.get_by_label("Mean", exact=True).first.press_sequentially("12,5")  # and the cursor stays there
    page.wait_for_function("sessionStorage['metadid:tab'].includes('12,5')")

    reload(page)
    expect(page.get_by_label("Study name")).to_have_value("Half typed")
    expect(page.get_by_label("Mean", exact=True).first).to_have_value("12,5")
    visit(page, "Learn")
    expect(page.get_by_role("slider").first).to_have_attribute("aria-valuetext", moved)
    visit(page, "Results")
    expect(page.get_by_role("spinbutton", name="In real units")).to_have_value("62")


@pytest.mark.parametrize("too_large", [False, True])
def test_an_open_import_keeps_its_answers_through_a_reload(open_screen, tmp_path, too_large):
    page, file = open_screen("data"), tmp_path / "sheet.csv"
    header, *rows = (FAULTS / "mixed_outcomes.csv").read_text().replace("Analysis name", "Ziel").splitlines()
    # Random letters, which cannot be compressed.
    letters, length = list(map(chr, range(0x4E00, 0x9FA0))), 60_000 * too_large
    footnotes = ["".join(random.Random(at).choices(letters, k=length)) for at in range(len(rows))]
    file.write_text("\n".join([header, *map(operator.add, rows, footnotes)]), "utf-8")
    upload(page, file)
    choose(page, "Keep only some rows, by a column", "Ziel")
    choose(page, "Keep only the rows where Ziel is", "Walking speed")
    while page.get_by_role("button", name="Confirm").count():
        press(page, "Confirm")
    expect(page.locator(".st-key-understood")).to_contain_text("65.2")
    harness.wait_until_idle(page)
    reload(page)
    if too_large:
        page.locator("input[type=file]").set_input_files(file)
    expect(page.locator(".st-key-understood")).to_contain_text("65.2")
    page.get_by_role("button", name="Import", exact=True).click()
    expect(status(page)).to_contain_text("6 of 6")


def test_work_that_the_first_release_left_is_found(open_screen):
    page, whole = open_screen("export"), json.loads(FULL)
    parts = {
        "data": whole | {"settings": {}, "scenarios": []},
        "settings": whole | {"data": {}},
    }
    record = {name: pack(json.dumps(part).encode()) for name, part in parts.items()}
    record |= {"own": True, "title": "18 studies (S01, …)", "slot": "metadid:work:k3x", "time": 1}
    page.evaluate("(r) => localStorage[r.slot] = sessionStorage['metadid:tab'] = JSON.stringify(r)", record)
    page.goto("about:blank")
    open_screen("export")
    assert download(page, "Save the analysis") == titled(record["title"])
    set_seed(page, "3")
    expect(reviews(page).locator("strong")).to_have_text(["18 studies (S01, …)"])


def test_an_open_page_survives_a_server_restart(page, tmp_path):
    no_stan = harness.without_stan(tmp_path / "cache")
    with harness.serve(no_stan) as server:
        harness.open_screen(page, server, "export")
        open_file(page, ODD)
    with harness.serve(no_stan, port=server.port):
        # The new session has no history, so this shows that it has drawn the page.
        expect(page.get_by_role("button", name="Undo opening")).to_be_hidden(timeout=90_000)
        expect_headline(page, sentence(ODD))


def test_a_damaged_copy_is_reported_and_kept(open_screen):
    page = open_screen("export")
    open_file(page, ODD)
    page.evaluate(
        f'for (const key of {KEPT}) localStorage[key] = localStorage[key].replace(\'"data":"\', \'"data":"AAAA\')'
    )
    reload(page)
    expect(page.get_by_text("could not be opened")).to_be_visible()
    expect_headline(page, EXAMPLE)
    open_file(page, FULL)
    assert len(page.evaluate(KEPT)) == 2


def test_full_storage_is_reported_with_the_file_on_offer(open_screen):
    page = open_screen("export")
    page.evaluate(
        "for (let n = 2 ** 23; n > 8; n /= 2) try { localStorage['filler' + n] = 'x'.repeat(n) } catch {}"
    )
    open_file(page, ODD)
    reload(page)
    expect(page.get_by_text("cannot keep your latest work")).to_be_visible()
    assert saved.loads(download(page, "Save as a file")) == saved.loads(ODD)
    page.evaluate("localStorage.clear()")
    set_seed(page, "3")
    expect(page.get_by_text("cannot keep your latest work")).to_be_hidden()
    expect(reviews(page)).to_have_count(1)


def test_keeping_stays_off_in_every_tab_until_it_is_turned_on(open_screen, server):
    page = open_screen("export")
    open_file(page, ODD)
    reviews(page)
    pick(page, "Keep my work in this browser")
    assert len(page.evaluate(KEPT)) == 1
    press(page, "Erase and stop keeping")
    expect(page.locator(".st-key-toolbar")).to_contain_text("not kept")
    tab = new_tab(page, server)
    expect_headline(tab, EXAMPLE)
    open_file(tab, FULL)
    assert tab.evaluate(KEPT) == []
    assert [each.evaluate("sessionStorage['metadid:tab']") for each in (page, tab)] == [None, None]
    page.close()
    reviews(tab)
    pick(tab, "Keep my work in this browser")
    expect(reviews(tab)).to_have_count(1)


def rename(page, title, new):
    act(page, title, "Rename")
    page.get_by_label("Name of the review").fill(new)
    page.keyboard.press("Enter")
    harness.wait_until_idle(page)


def test_a_name_outlasts_a_reload_and_comes_back_with_the_saved_file(open_screen):
    page = open_screen("export")
    open_file(page, FULL)
    rename(page, "and others", "Stride")
    reload(page)
    expect(page.locator(".st-key-toolbar")).to_contain_text("Stride")
    content = download(page, "Save the analysis")
    open_file(page, ODD)
    open_file(page, content)
    expect(reviews(page).locator("strong").filter(has_text="Stride")).to_have_count(2)


def test_a_name_given_in_another_tab_stays(open_screen, server):
    first = open_screen("export")
    open_file(first, FULL)
    second = new_tab(first, server)
    rename(second, "and others", "Stride")
    expect(first.locator(".st-key-toolbar")).to_contain_text("Stride")
    set_seed(first, "3")
    expect(reviews(second).locator("strong")).to_have_text(["Stride"])

    # Likewise for a review that the first tab has left, and returns to by Undo.
    open_file(first, ODD)
    rename(second, "Stride", "Balance")
    press(first, "Undo")
    set_seed(first, "4")
    expect(first.locator(".st-key-toolbar")).to_contain_text("Balance")
    expect(reviews(second).locator("strong").first).to_have_text("Balance")


def test_a_review_outlasts_the_browsers_storage_as_a_file(page, server_without_stan):
    server = server_without_stan
    harness.open_screen(page, server, "export")
    assert not server.reviews.exists()
    open_file(page, FULL)
    set_seed(page, "3")
    (file,) = server.reviews.iterdir()
    content = file.read_bytes()
    assert content == download(page, "Save the analysis")
    reviews(page)
    expect(page.locator(".reviews")).to_contain_text(f"saved as a file in {server.reviews}")

    page.get_by_text("Keep my work in this browser").click()
    press(page, "Erase and stop keeping")
    page.keyboard.press("Escape")
    set_seed(page, "4")
    assert [file.read_bytes() for file in server.reviews.iterdir()] == [content]
    reload(page)
    expect(reviews(page)).to_have_count(0)
    page.keyboard.press("Escape")
    open_file(page, content)
    expect(page.get_by_label("Random seed").first).to_have_value("3")


def test_a_folder_that_cannot_be_written_is_reported(page, server_without_stan):
    server_without_stan.reviews.write_text("A file is in the folder's place.")
    harness.open_screen(page, server_without_stan, "export")
    open_file(page, FULL)
    expect(page.get_by_text("could not be saved in the folder")).to_be_visible()
    server_without_stan.reviews.unlink()
    set_seed(page, "3")
    expect(page.get_by_text("could not be saved in the folder")).to_have_count(0)


@pytest.mark.skipif(sys.platform == "darwin", reason="macOS has only one loopback address")
@pytest.mark.parametrize(
    ("address", "name"), [("127.0.0.2", "127.0.0.2"), ("127.0.0.1", "proxy.example")], ids=["room", "proxy"]
)
def test_a_hosted_server_writes_nothing_and_says_so(address, name, page, start_server, tmp_path):
    flags = ["--server.address", address, "--server.allowedHosts", address, "--server.allowedHosts", name]
    server = start_server(harness.without_stan(tmp_path), flags, address=address)
    harness.open_screen(page, server, "export")
    open_file(page, FULL)
    expect(reviews(page)).to_have_count(1)
    expect(page.get_by_text("This browser holds the only copy")).to_be_visible()
    assert not server.reviews.exists()
