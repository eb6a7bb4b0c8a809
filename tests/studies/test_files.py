import csv
import datetime
import io
import zipfile

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from metadid_core import read_table
from metadid_core.importing import load_files, to_dataset
from metadid_core.reading import Region, headers, read_sheet
from metadid_core.studies import DESIGNS, DataError, check, limits
from pages.data.template import template
from tests.problems import refused
from tests.studies.samples import (
    AWKWARD,
    CLEAN,
    FAULTS,
    RCT,
    assert_refused,
    checked,
    dataset,
    places,
    quick,
    said,
    same,
    studies,
    workbook,
)

HEADER, *LINES = CLEAN.splitlines()
ROWS = list(csv.reader(CLEAN.splitlines()))
SAVED = {
    "tabs": CLEAN.replace(",", "\t"),
    "tabs and decimal commas": CLEAN.replace(",", "\t").replace(".", ","),
    "quoted decimal commas": "\n".join(
        ",".join(f'"{cell.replace(".", ",")}"' for cell in row) for row in ROWS
    ),
    "bars": CLEAN.replace(",", "|"),
    "a Markdown table": "\n".join(f"| {' | '.join(row)} |" for row in [ROWS[0], ["---"] * 18, *ROWS[1:]]),
    "spaces": "\n".join(" ".join(cell or "NA" for cell in row) for row in ROWS),
    "a declared separator": "sep=;\r\n" + CLEAN.replace(",", ";"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "a trailing separator": "\n".join([HEADER, *(line + "," for line in LINES)]),
    "R's row names": "\n".join([f'"",{HEADER}', *(f"{at},{line}" for at, line in enumerate(LINES))]),
    "blank rows": "\n\n,,,\n".join([HEADER, *LINES]),
    "a repeated header": "\n".join([HEADER, *LINES[:5], HEADER, *LINES[5:]]),
    "a row of units": "\n".join([HEADER, ",,people,people,(kg),(kg)", *LINES]),
    "a footnote": CLEAN + "Note: NR = not reported\n",
    "a total": CLEAN + "Total,,454,618\n",
    "a code fence": f"```csv\n{CLEAN}```\n",
}


@pytest.mark.parametrize("way", SAVED)
def test_a_table_saved_in_another_way_gives_the_same_studies(way):
    assert same(studies(SAVED[way].encode()), studies(CLEAN))


@pytest.mark.parametrize("name", ["clean.xls", "clean.ods"])
def test_older_and_open_workbooks(name):
    assert same(studies((AWKWARD / name).read_bytes()), studies(CLEAN))


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        *((name, "utf-8") for name in ("Boë Tâfô-Duçmäfâ", "惫袋膘当惫袋", "Łukasz Żółć", "Иванов 2019")),
        *(
            ("Müller† 王", encoding)
            for encoding in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
        ),
        *((name, "cp1252") for name in ("Müller 2019", "Peña ± O’Brien", "Ångström")),
    ],
)
def test_names_survive_the_encoding(name, encoding):
    assert studies(CLEAN.replace("S01", name).encode(encoding))[0].id == name


@pytest.mark.parametrize("padding", [b"", b"\n"])
def test_a_short_windows_file_of_either_length(padding):
    assert studies((FAULTS / "windows_1252.csv").read_bytes() + padding)[0].id == "Müller"


@pytest.mark.parametrize(
    ("name", "encoding"), [("Dvořák", "cp1250"), ("Иванов", "cp1251"), ("山田", "cp932")]
)
def test_another_encoding_can_be_named(tmp_path, name, encoding):
    (file := tmp_path / "table.csv").write_bytes(CLEAN.replace("S01", name).encode(encoding))
    assert read_table(file, encoding=encoding)["study_id"][0] == name
    for wrong in ("utf-8", "no such thing"):
        with refused("wrong_encoding"):
            read_table(file, encoding=wrong)


def test_a_row_with_many_answers_of_y_and_n_is_not_the_header():
    items = [f"item {at}" for at in range(40)]
    lines = [",".join([HEADER, *items]), *(line + ",Y,N" * 20 for line in LINES)]
    cells = read_sheet("\n".join(lines)).cells
    assert list(cells.columns) == [*ROWS[0], *items] and len(cells) == len(LINES)


def test_a_header_on_two_rows():
    (study,) = studies("Study,Control,,,Treatment,,\n,n,Mean,SD,n,Mean,SD\nA,20,10.5,2,21,8.5,3")
    assert (study.id, study.control.post.mean, study.treatment.n, study.treatment.post.sd) == (
        "A",
        10.5,
        21,
        3,
    )


@pytest.mark.parametrize(
    "header",
    [
        "studlab,n.c,mean.c,sd.c,n.e,mean.e,sd.e",
        "slab,n2i,m2i,sd2i,n1i,m1i,sd1i",
        "Author,Control N,Control Mean (kg),Control Std. Dev.,Treated N,Treated Mean (kg),Treated SD",
        "Trial,NControl,MeanPostControl,SDPostControl,NTreatment,MeanPostTreatment,SDPostTreatment",
    ],
)
def test_other_programs_headings(header):
    row = "\nA,20,10.5,2,21,8.5,3"
    assert same(studies(header + row), studies(RCT + row))


@pytest.mark.parametrize(
    ("heading", "name"),
    [
        ("Control mean pre-treatment", "mean_pre_control"),
        ("Control Baseline Mean (kg)", "mean_pre_control"),
        ("mean_post_intervention", "mean_post_treatment"),
        ("mean-pre-treatment", "mean_pre_treatment"),
        ("Mean pre-treatment", None),
        ("mean_age_control", None),
    ],
)
def test_what_a_heading_means(heading, name):
    assert headers.summary_name(heading) == name


def test_a_stray_separator_never_shifts_cells_silently():
    assert_refused(CLEAN.replace("44.809", "44,809"), "wrong_row_length", "Line 4", "19")
    assert_refused(
        CLEAN.replace("S01", "Smith, 2019").replace(",1.2\n", ",\n"), "wrong_row_length", "Line 2", "19"
    )


def test_a_bare_name_at_the_end_is_a_study_and_not_a_footnote():
    assert places(checked(CLEAN + "S11\n")) == [("S11", None)]


def test_two_columns_that_claim_one_part_and_differ():
    assert_refused(f"{RCT},n_control\nA,20,10.5,2,21,8.5,3,25", "conflicting_columns")


def test_results_under_headings_that_are_not_understood_are_pointed_out():
    assert "baseline mean arm 2" in said(checked(f"{RCT},baseline mean arm 2\nA,20,10.5,2,21,8.5,3,11"))


def test_a_workbooks_likeliest_sheet_is_read_unless_another_is_named():
    content = workbook(Notes=[["About this review"]], Pain=ROWS, Sleep=ROWS[:3])
    assert len(studies(content)) == 10
    assert "only “Pain” was read" in said(checked(content))
    assert len(dataset(content, "Sleep").table.rows) == 2
    with refused("no_such_sheet", "Pain"):
        dataset(content, "Mood")


def test_a_workbooks_numbers_are_never_in_doubt_and_its_dates_and_errors_are_named():
    rows = [
        [7, 20, 1.125, "0,5", 20, 2.375, "0,75"],
        ["B", 20, datetime.date(2020, 5, 1), "#DIV/0!", 20, 2, 1],
    ]
    result = checked(workbook(Sheet=[RCT.split(","), *rows]))
    (study,) = result.studies
    assert (study.id, study.control.post.mean, study.control.post.sd) == ("7", 1.125, 0.5)
    assert ["date" in result.problems[0].cause, "#DIV/0!" in result.problems[1].cause] == [True, True]


def test_the_template_has_a_sound_row_for_each_design():
    assert [study.design for study in studies(template())] == list(DESIGNS)
    assert not read_sheet(template()).rivalled


@pytest.mark.parametrize(
    ("content", "code"),
    [
        (b"", "empty"),
        (HEADER.encode(), "no_rows"),
        ("\n".join(LINES).encode(), "no_header"),
        (b"%PDF-1.7 ...", "not_a_table"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0", "not_a_table"),
        (workbook(Sheet=ROWS)[:900], "damaged_workbook"),
        (b"\xd0\xcf\x11\xe0" + bytes(600), "damaged_workbook"),
        (f'{RCT}\n"A'.encode() + b",20" * 99_000, "unclosed_quote"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_table_is_refused_with_its_cause(content, code):
    assert_refused(content, code)


def test_a_workbook_whose_packed_sheet_is_damaged():
    content = workbook(Sheet=ROWS)
    at = content.index(b"worksheets/sheet1.xml") + 21
    assert_refused(content[:at] + b"\xff" * 8 + content[at + 8 :], "damaged_workbook")


def test_a_file_that_is_not_there(tmp_path):
    with refused("cannot_open"):
        read_table(tmp_path / "absent.csv")


def test_the_limit_on_studies():
    rows = [f"S{at},20,10.5,2,21,8.5,3" for at in range(limits.MAX_STUDIES + 1)]
    assert len(studies("\n".join([RCT, *rows[1:]]))) == 5_000
    assert_refused("\n".join([RCT, *rows]), "over_limit", "5,000 studies")


def test_the_limit_on_a_files_size_comes_before_reading_it(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(limits.MAX_FILE_BYTES + 1)
    with refused("over_limit", "100 MB"):
        read_table(tmp_path / "huge.csv")


def test_the_limit_on_rows(monkeypatch):
    monkeypatch.setattr(limits, "MAX_INDIVIDUAL_ROWS", 100)
    assert_refused("study_id,group,time,value\n" + "A,control,post,1\n" * 101, "over_limit", "rows")


def test_the_limit_on_a_workbooks_unpacked_size(monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 1_000_000)
    buffer = io.BytesIO(workbook(Sheet=ROWS))
    with zipfile.ZipFile(buffer, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", " " * 2_000_000)
    assert_refused(buffer.getvalue(), "over_limit", "2 MB")


def altered(change, rows=ROWS):
    book = openpyxl.load_workbook(io.BytesIO(workbook(Sheet=rows)))
    change(book.active)
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def repacked(content, part, old, new):
    with zipfile.ZipFile(io.BytesIO(content)) as source, zipfile.ZipFile(buffer := io.BytesIO(), "w") as copy:
        assert old in source.read(part)
        for name in source.namelist():
            copy.writestr(name, source.read(name).replace(old, new, name == part))
    return buffer.getvalue()


@pytest.mark.parametrize("place", ["XFD1048576", "AU1048576", "A1048576", "XFD900"])
def test_a_stray_cell_is_refused_whatever_size_the_sheet_declares(place):
    content = altered(lambda sheet: sheet.__setitem__(place, 1))
    assert_refused(content, "over_limit", "empty cells")
    assert_refused(
        repacked(content, "xl/worksheets/sheet1.xml", b"<dimension ref", b"<x y"), "over_limit", "empty cells"
    )


def test_a_stray_cell_in_an_open_document():
    far = (
        b'<table:table-row table:number-rows-repeated="900000"><table:table-cell/></table:table-row>'
        b'<table:table-row><table:table-cell office:value-type="float" office:value="1"/></table:table-row>'
    )
    end = b"</table:table>"
    assert_refused(
        repacked((AWKWARD / "clean.ods").read_bytes(), "content.xml", end, far + end),
        "over_limit",
        "empty cells",
    )


def test_a_far_cell_that_is_only_formatted_does_no_harm():
    content = altered(lambda sheet: setattr(sheet["XFD1048576"], "number_format", "0%"))
    assert same(studies(content), studies(CLEAN))


@pytest.mark.parametrize(("form", "cell"), [("0%", "-15.5%"), ("0.0%", "-15.5%"), ('0.0"%"', "-0.155")])
def test_a_cell_formatted_as_a_percentage_is_read_as_it_is_shown(form, cell):
    rows = [["study_id", "effect"], ["A", -0.155]]
    content = altered(lambda sheet: setattr(sheet["B2"], "number_format", form), rows)
    assert read_sheet(content).cells["effect"].tolist() == [cell]


def test_a_percentage_in_an_open_document():
    content = repacked(
        (AWKWARD / "clean.ods").read_bytes(), "content.xml", b'type="float"', b'type="percentage"'
    )
    assert read_sheet(content).cells["n_control"].tolist()[:2] == ["4300%", ROWS[2][2]]


def test_a_cell_merged_downwards_speaks_for_each_of_its_rows():
    rows = [RCT.split(","), ["A", 20, 10.5, 2, 21, 8.5, 3], ["B", None, 9.5, 2, 21, 8.5, 3]]
    assert studies(altered(lambda sheet: sheet.merge_cells("B2:B3"), rows))[1].control.n == 20


@pytest.mark.parametrize("file", sorted(AWKWARD.glob("*.csv")), ids=lambda file: file.stem)
def test_read_table_leads_to_the_same_outcome_as_the_file(file):
    assert same(check(to_dataset(read_table(file))), check(load_files([file])))


def test_read_table_gives_numbers_and_loses_nothing():
    frame = read_table(AWKWARD / "text_in_a_number.csv")
    assert (frame["n_treatment"].dtype, frame["dose"].dtype) == ("int64", "float64")
    assert frame["mean_post_control"].tolist()[:3] == [33.509, 38.461, "about 30"]
    assert read_table(AWKWARD / "odd_names.csv")["study_id"].tolist()[4:7] == ["007", "NA", "=1+1"]


def test_a_number_in_doubt_stays_in_doubt_through_read_table(tmp_path):
    (file := tmp_path / "doubt.csv").write_text(f'{RCT}\nA,20,"1,250",2.125,20,900,300')
    assert ("A", "mean_post_control") in places(check(to_dataset(read_table(file))))


def test_a_dataframes_floats_keep_every_digit():
    values = [12.345, 1.125, 0.1 + 0.2, 20, 1 / 3, 250.0]
    frame = pd.DataFrame([values], columns=RCT.split(",")[1:], index=pd.Index([2019], name="Study"))
    (study,) = check(to_dataset(frame)).studies
    control, treatment = study.control, study.treatment
    assert [
        control.n,
        control.post.mean,
        control.post.sd,
        treatment.n,
        treatment.post.mean,
        treatment.post.sd,
    ] == values
    assert study.id == "2019"


def test_files_in_different_styles_are_each_read_in_their_own(tmp_path):
    (tmp_path / "a.csv").write_text(f"{RCT}\nA,20,1.250,0.5,20,1.5,0.5")
    (tmp_path / "b.csv").write_text(RCT.replace(",", ";") + "\nB;20;1.250;300,5;20;1.500;300,5")
    both = check(load_files(sorted(tmp_path.iterdir())))
    assert [study.control.post.mean for study in both.studies] == [1.25, 1250]


def outcome(content):
    """Either a refusal that says why, or a study or a problem for every row."""
    try:
        data = dataset(content)
    except DataError as error:
        return bool(error.problems)
    result = check(data)
    return {study.id for study in result.studies} | {problem.study for problem in result.problems} >= set(
        result.ids
    )


@quick
@given(st.text() | st.binary() | st.text(',;\t\n" 1.a').map(lambda tail: f"{RCT}\n{tail}"))
def test_any_content_gives_a_table_or_a_data_error(content):
    assert outcome(content)


@quick
@given(
    st.integers(0, len(CLEAN)), st.integers(0, 30), st.text(max_size=5) | st.text(',;\n"-0e9.', max_size=5)
)
def test_any_damage_to_a_table_gives_a_table_or_a_data_error(at, cut, text):
    assert outcome(CLEAN[:at] + text + CLEAN[at + cut :])


@pytest.mark.parametrize(("kind", "total"), [("People with an event", 200), ("Events and exposure", 9000)])
def test_a_template_of_events_reads_back(kind, total):
    found = studies(template(kind))
    assert [(s.design, s.treatment.post.events, s.treatment.at_risk("post")) for s in found] == [
        ("did", 17, total),
        ("rct", 20, total),
        ("pp", 23, total),
    ]


TWO_HEADING_ROWS = [
    ["Table 1. Simulated falls"],
    ["Study", "Design", "Mean age", "Intervention", None, "Control", None, "Notes"],
    [None, None, None, "Falls", "Bed-days", "Falls", "Bed-days"],
    ["Ash 2011", "RCT", 70, 12, 900, 20, 950],
    ["Birch 2012", "RCT", 75, 8, 700, 11, 720, "A pilot"],
    [],
    ["NR = not reported"],
]


@pytest.mark.parametrize("merges", [(), ("A2:A3", "B2:B3", "C2:C3", "D2:E2", "F2:G2", "H2:H3")])
@pytest.mark.parametrize("region", [None, Region(2, 2)], ids=["found", "stated"])
def test_a_header_of_two_rows_is_read_alike_whether_or_not_it_is_merged(merges, region):
    content = altered(lambda sheet: list(map(sheet.merge_cells, merges)), TWO_HEADING_ROWS)
    sheet = read_sheet(content, region=region)
    results = [f"{group} {what}" for group in ("Intervention", "Control") for what in ("Falls", "Bed-days")]
    assert list(sheet.cells) == ["Study", "Design", "Mean age", *results, "Notes"]
    assert sheet.cells["Study"].tolist() == ["Ash 2011", "Birch 2012"]
    assert sheet.remarks[-1] == "NR = not reported"


def test_a_stated_last_row_is_never_taken_for_a_footnote():
    assert len(read_sheet(workbook(Sheet=TWO_HEADING_ROWS), region=Region(2, 2, 7)).cells) == 3


def test_a_first_study_with_no_plain_number_is_not_part_of_the_header():
    sheet = read_sheet(
        "Study,Control mean (SD),Treated mean (SD),\nAsh,5 (1),4 (1),a remark\nBirch,6 (1),4 (2),"
    )
    assert sheet.cells["Study"].tolist() == ["Ash", "Birch"]
