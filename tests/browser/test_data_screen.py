"""The Data screen in a real browser: the grid's traps, remedies, the form, undo and the import."""

import json
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.browser.harness import answer, open_screen, wait_until_idle
from tests.browser.visitor import (
    TICK,
    bring,
    choose,
    click_cell,
    fill,
    name_in,
    press,
    status,
    type_name,
    upload,
    visit,
)

AWKWARD = Path(__file__).parents[1] / "data" / "awkward"
FAULTS = AWKWARD.with_name("faults")
CASES = json.loads((AWKWARD / "expected.json").read_text("utf-8"))


@pytest.fixture
def data(page, server):
    open_screen(page, server, "data")
    return page


def import_button(page):
    return page.get_by_role("button", name="Import", exact=True)


def confirm(page):
    import_button(page).click()
    wait_until_idle(page)


def understood(page):
    return page.locator(".st-key-understood")


def paste(page, row, text):
    page.evaluate("text => navigator.clipboard.writeText(text)", text)
    click_cell(page, row)
    page.keyboard.press("Control+v")
    wait_until_idle(page)


def result(page):
    visit(page, "Results")
    answer(page)
    expect(sentence := page.get_by_role("heading").first).to_contain_text("interval")
    text = sentence.inner_text()
    visit(page, "Data")
    return text


def test_numbers_pasted_into_the_grid_give_the_files_result(page, server_without_stan):
    # Without Stan, whose draws could replace the live ones between the two readings.
    open_screen(data := page, server_without_stan, "data")
    bring(data, AWKWARD / "clean.csv")
    expected = result(data)
    rows = (AWKWARD / "clean.csv").read_text().splitlines()[1:]
    # As a European spreadsheet copies them, with a typographic minus and NR in the gaps.
    split = (row.split(",") for row in rows)
    cells = [
        "\t".join(cell or "NR" for cell in (name, *numbers, design)) for name, design, *numbers, _ in split
    ]
    press(data, "Start a blank table")
    paste(data, 0, "\n".join(cells).replace(".", ",").replace("-", "−") + "\n")
    expect(status(data)).to_contain_text("10 of 10 studies")
    assert result(data) == expected


def test_both_groups_means_are_in_view_when_the_dashboard_opens(data):
    press(data, "Examples")
    data.locator("[class*=st-key-example-recovery] button").click()
    # The grid lists only the cells in view.
    expect(data.locator("th", has_text="Treatment after")).to_be_attached()


def test_quick_edits_all_survive_and_outlast_another_screen(data):
    bring(data, AWKWARD / "clean.csv")
    click_cell(data, 1, TICK)
    for row, name in {2: "third", 1: "second", 0: "first"}.items():
        type_name(data, row, name)
    wait_until_idle(data)
    paste(data, 11, "after a gap\t20\t20\t\t\t40\t10\t\t\t\t\t35\t10")
    type_name(data, 3, "fourth")
    wait_until_idle(data)
    expect(status(data)).to_contain_text("10 of 11 studies")
    visit(data, "Results")
    answer(data)
    expect(data.locator(".st-key-fit_line")).to_contain_text("10 of 11 studies")
    visit(data, "Data")
    for row, name in {0: "first", 1: "second", 2: "third", 3: "fourth", 10: "after a gap"}.items():
        expect(name_in(data, row)).to_have_text(name)
    expect(data.get_by_test_id("glide-cell-0-1")).to_have_text("false")


def test_an_edit_outlasts_leaving_the_screen_at_once(data):
    type_name(data, 2, "in a hurry")
    data.get_by_role("link", name="Results", exact=True).click()
    expect(data.locator(".st-key-fit_line")).to_contain_text("Your data")
    wait_until_idle(data)
    visit(data, "Data")
    expect(name_in(data, 2)).to_have_text("in a hurry")


def test_edits_and_answers_outlast_a_screen_that_has_no_result(data):
    bring(data, AWKWARD / "missing_sd.csv")
    fill(data, "What is the outcome?", "pain")
    wait_until_idle(data)
    type_name(data, 4, "before leaving")
    wait_until_idle(data)
    visit(data, "Results")
    visit(data, "Data")
    type_name(data, 2, "after returning")
    press(data, "Leave out")
    expect(status(data)).to_contain_text("9 of 10 studies")
    expect(name_in(data, 4)).to_have_text("before leaving")
    expect(name_in(data, 2)).to_have_text("after returning")
    expect(data.get_by_label("What is the outcome?")).to_have_value("pain")


def test_a_paste_longer_than_the_blank_rows_says_so(data):
    press(data, "Start a blank table")
    paste(data, 0, "\n".join(f"S{at}\t20\t20\t\t\t\t\t-1\t5\t\t\t\t\t-{at}\t5" for at in range(230)))
    expect(data.get_by_text("a longer paste was cut short")).to_be_visible()


def test_each_problem_is_mended_beside_the_table_and_undone(data):
    bring(data, AWKWARD / "three_problems.csv")
    expect(status(data)).to_contain_text("3 problems")
    fill(data, "Treatment n of S01", "53")
    expect(status(data)).to_contain_text("2 problems")
    press(data, "Leave out these 2")
    expect(status(data)).to_contain_text("8 of 10 studies")
    press(data, "Examples")
    data.get_by_role("button", name="Open", exact=True).first.click()
    expect(status(data)).to_contain_text("12 of 12 studies")
    for remaining in ("8 of 10 studies", "2 problems", "3 problems"):
        press(data, "Undo")
        expect(status(data)).to_contain_text(remaining)


def test_every_awkward_file_has_its_outcome(data):
    for name, case in CASES.items():
        bring(data, AWKWARD / name)
        answer(data)
        if case["expect"] == "refused":
            expect(status(data)).to_contain_text("No result yet")
            for study in (word for word in case["mention"] if word.startswith("S0")):
                expect(data.locator(".st-key-problems")).to_contain_text(study)
        else:
            expect(status(data)).to_contain_text("10 of 10 studies")


def test_names_stay_text_among_the_problems(data):
    names = CASES["odd_names.csv"]["mention"]
    press(data, "Paste")
    columns = [
        f"{stem}_{group}" for group in ("control", "treatment") for stem in ("n", "mean_post", "sd_post")
    ]
    rows = [
        "\t".join(["study_id", *columns]),
        *(f"{name}\t20\t{i}5\t\t21\t{i}4\t9" for i, name in enumerate(names)),
    ]
    data.get_by_role("textbox").first.fill("\n".join(rows))
    press(data, "Read these cells")
    confirm(data)
    problems = data.locator(".st-key-problems")
    for name in names:
        expect(problems).to_contain_text(name.strip())
    expect(problems.locator("img, em, a, .katex")).to_have_count(0)


def test_the_form_converts_and_keeps_the_entry(data):
    press(data, "Type a study")
    press(data, "Uncontrolled before-after")
    fill(data, "Study name", "Typed 2020")
    choose(data, "After, reported as", "Mean and SE")
    fill(data, "n", "25")
    before, after = (data.locator(f".st-key-cell_treatment_1_{time}") for time in ("pre", "post"))
    fill(before, "Mean", "12,5")
    fill(before, "SD", "9")
    fill(after, "Mean", "8,5")
    press(data, "Add this study")
    expect(data.get_by_role("alert")).to_contain_text("treatment, after, SE: This is missing")

    visit(data, "Priors")
    visit(data, "Data")
    fill(after, "SE", "2")
    press(data, "Add this study")
    data.get_by_text("Conversions and other notes").click()
    expect(data.get_by_text("reported as mean 8.5, SE 2, became mean 8.5 and SD 10")).to_be_visible()

    press(data, "A correction")
    expect(before.get_by_label("Mean")).to_have_value("12,5")
    fill(after, "SE", "3")
    press(data, "Save the correction")
    expect(data.get_by_text("became mean 8.5 and SD 15")).to_be_attached()


def test_another_arm_joins_its_study_in_the_grid(data):
    bring(data, AWKWARD / "clean.csv")
    press(data, "Type a study")
    press(data, "Another arm")
    choose(data, "Study to add to", "S01")
    expect(data.locator(".st-key-cell_control_1_post").get_by_label("Mean")).to_have_value("33.5090")
    fill(data, "Arm", "Yoga")
    fill(data, "The arm already in the table", "CBT")
    fill(data.locator(".st-key-arm_treatment_1"), "n", "30")
    fill(after := data.locator(".st-key-cell_treatment_1_post"), "Mean", "30")
    fill(after, "SD", "10")
    press(data, "Add this arm")
    expect(status(data)).to_contain_text("10 of 10 studies in use, with 11 of 11 rows")
    press(data, "Type a study")
    # The new row is the table's last, and the grid's second.
    expect(data.get_by_test_id("glide-cell-3-1")).to_have_text("Yoga")
    click_cell(data, 1, TICK)
    data.get_by_text("Reasons for leaving out").click()
    expect(data.get_by_text("S01 (Yoga)", exact=True)).to_be_visible()


def test_pasted_rows_that_arrive_unticked_have_their_problems_listed(data):
    press(data, "Paste")
    rows = ["Study,Control n,Control mean,Control SD,Treatment n,Treatment mean,Treatment SD"]
    rows += ["A,20,9,2,21,7,2", "B,30,8,3,31,7,3", "C,22,9,,23,6,2", "D,24,9,-2,25,8,2", "E,1,9,2,27,7,2"]
    data.get_by_role("textbox").first.fill("\n".join(rows).replace(",", "\t"))
    press(data, "Read these cells")
    confirm(data)
    expect(status(data)).to_contain_text("2 of 5 studies")
    for words in ("3 unticked rows have problems", "This is missing", "above zero", "too few people"):
        expect(data.locator(".st-key-problems")).to_contain_text(words)
    fill(data, "Control after SD of C", "2.5")
    press(data, "Use it")
    expect(status(data)).to_contain_text("3 of 5 studies")


def test_pasted_pairs_are_split_once_the_user_says_what_they_are(data):
    press(data, "Paste")
    rows = ["Study,Group,N,Baseline,Follow-up", "A,Yoga,25,12.3 (2),9.1 (1.5)", "A,Control,16,12 (2),11 (2)"]
    data.get_by_role("textbox").first.fill("\n".join(rows).replace(",", "\t"))
    press(data, "Read these cells")
    press(data, "Confirm")
    expect(import_button(data)).to_be_disabled()
    press(data, "Confirm")
    expect(understood(data)).to_contain_text("A: treated 12.3 → 9.1, control 12 → 11")
    confirm(data)
    expect(status(data)).to_contain_text("1 of 1")


@pytest.mark.journey
def test_a_sheet_is_mapped_converted_corrected_and_fitted(page, live_server):
    open_screen(page, live_server, "data")
    upload(page, FAULTS / "bad_cell_in_converted_row.xlsx")
    press(page, "Confirm")
    choose(page, "Keep only some rows, by a column", "Outcome")
    choose(page, "Keep only the rows where Outcome is", "Fasting glucose")
    choose(page, "The results of “Fasting glucose” differ in unit. Which should they be in?", "mg/dL")
    fill(page, re.compile("Multiply mmol"), "18")
    expect(import_button(page)).to_be_disabled()
    fill(page, re.compile("Row 3.*Int final mean"), "6.8")
    expect(understood(page)).to_contain_text("4 of the sheet's 10 rows")
    expect(import_button(page)).to_be_enabled()
    confirm(page)
    expect(status(page)).to_contain_text("3 of 4 studies")
    answer(page, "Mean difference (MD), in own units", randomised="All")
    visit(page, "Results")
    expect(page.locator(".st-key-headline")).to_contain_text("17")


def test_headings_that_say_nothing_are_mapped_by_hand_and_the_mapping_is_saved(data, tmp_path):
    (file := tmp_path / "sheet.csv").write_text(
        "Study,a,b,c,d,e,f\nA,41,24.7,5.7,54,30.7,6\nB,40,25,5,50,31,6"
    )
    upload(data, file)
    for column, role in zip("abcdef", ("Sample size", "Mean", "SD") * 2, strict=True):
        choose(data, f"Role of {column}", role)
        choose(data, f"Group of {column}", "Treated" if column < "d" else "Control")
    expect(understood(data)).to_contain_text("A: treated ended at 24.7, control ended at 30.7")
    press(data, "Save or load the mapping")
    with data.expect_download() as download:
        press(data, "Save the mapping")
    download.value.save_as(mapping := tmp_path / "mapping.json")
    data.keyboard.press("Escape")
    press(data, "Swap treated and control")
    expect(understood(data)).to_contain_text("A: treated ended at 30.7")
    press(data, "Save or load the mapping")
    data.locator("input[type=file]").set_input_files(mapping)
    expect(understood(data)).to_contain_text("A: treated ended at 24.7")


def test_a_corrected_file_is_read_with_the_same_mapping_and_keeps_the_edits(data, tmp_path):
    sheet = "Study,Group,N,Mean,SD\nA,Yoga,20,7,2\nA,Control,21,10,3\nB,Yoga,30,6,2\nB,Control,31,9,3\n"
    (file := tmp_path / "sheet.csv").write_text(sheet)
    upload(data, file)
    press(data, "Confirm")
    confirm(data)
    type_name(data, 0, "Adams")
    expect(name_in(data, 0)).to_have_text("Adams")
    wait_until_idle(data)
    data.reload()
    wait_until_idle(data)
    press(data, "Imported files")
    press(data, "Reopen sheet.csv")
    data.get_by_text("Use a corrected file").click()
    file.write_text(sheet.replace("20,7", "20,8") + "C,Yoga,10,5,2\nC,Control,11,9,3")
    data.locator("input[type=file]").set_input_files(file)
    expect(data.get_by_text("Adams: treatment after from 7 to 8.")).to_be_visible()
    confirm(data)
    expect(status(data)).to_contain_text("3 of 3")
    expect(name_in(data, 0)).to_have_text("Adams")


def test_a_clean_file_is_said_back_in_the_encoding_that_the_user_names(data, tmp_path):
    text = (AWKWARD / "clean.csv").read_text().replace("S01", "Dvořák")
    (file := tmp_path / "czech.csv").write_bytes(text.encode("cp1250"))
    upload(data, file)
    expect(understood(data)).to_contain_text("Dvoøák")
    choose(data, "If letters look wrong, choose the file's encoding", "Windows-1250")
    expect(understood(data)).to_contain_text("Dvořák: treated ended at 30.707, control ended at 33.509")
    confirm(data)
    expect(name_in(data, 0)).to_have_text("Dvořák")


def test_a_real_sheet_of_comparisons(data, shared):
    upload(data, shared / "sheets" / "metapsy_gad.csv")
    choose(data, "Keep only some rows, by a column", "instrument")
    choose(data, "Keep only the rows where instrument is", "PSWQ")
    expect(understood(data)).to_contain_text("39 of the sheet's 126 rows")
    while data.get_by_role("button", name="Confirm").count():
        press(data, "Confirm")
    expect(data.get_by_text("Paxling, 2011: control n, treatment n")).to_be_visible()
    confirm(data)
    expect(status(data)).to_contain_text("30 of 31 studies")


def test_a_hopeless_file_changes_nothing_and_the_template_reads_back(data, tmp_path):
    (file := tmp_path / "screening.csv").write_text("Author,Included\nSmith,yes\nJones,no")
    upload(data, file)
    expect(data.get_by_role("alert")).to_contain_text("no columns of results")
    press(data, "Cancel")
    expect(status(data)).to_contain_text("50 of 50 studies")
    press(data, "Template")
    with data.expect_download() as download:
        press(data, "Means")
    data.keyboard.press("Escape")
    download.value.save_as(workbook := tmp_path / "studies.xlsx")
    bring(data, workbook)
    expect(status(data)).to_contain_text("4 of 4 studies")
