"""Extraction sheets as researchers saved them. Beyond the corrections given here, the proposal is used."""

import json
import math
from collections import Counter

import numpy as np
import pytest
from pytest import approx

from metadid_core.cli import main
from metadid_core.importing import conversions, load_files, why_no_results
from metadid_core.model import correlations
from metadid_core.results import live_fit
from metadid_core.review import Review
from metadid_core.studies import by_study, check, find_warnings
from tests.importing.sheets import imported, mapped, opened
from tests.studies.samples import said, same

WITHIN_PEOPLE = (
    "Pre column is the control condition as this was a within participant post only design",
    "Pre column is the mental fatigue condition, post is the mental fatigue plus self talk",
)
CORRECTIONS = {
    "metapsy_gad.csv": {"keep": {"instrument": ("PSWQ",)}, "roles": {"outcome_domain": "ignored"}},
    "trowman.xlsx": {},
    "older_adults.xlsx": {"keep": {"outcome": ("Timed up and go",)}},
    "selftalk.csv": {
        "drop": {"note_1": WITHIN_PEOPLE, "experiment_code": ("12",)},
        "roles": {"outcome": "measure"},
        "values": {"Improvement": {"": ""}},
        "choices": {"repeated_rows": "measures"},
    },
    "neurofeedback.csv": {"keep": {"Raters": ("Parents",)}},
    "sleep_apnoea.txt": {},
    "nmn.csv": {"keep": {"outcome": ("TG",)}, "units": {"TG": {"to": "mg/dL", "factors": {"mmol/L": 88.57}}}},
}


@pytest.fixture
def sheet(shared):
    return lambda name, **more: mapped((shared / "sheets" / name).read_bytes(), **CORRECTIONS[name] | more)


def tally(draft):
    """Each study's first row by name, their designs, and the people treated and not."""
    imported(draft)
    studies = {name: rows[0] for name, rows in by_study(draft.studies).items()}
    people = sum(row.treatment.n for row in draft.studies), np.nansum([s.control.n for s in studies.values()])
    return studies, Counter(study.design for study in studies.values()), people


def summary(draft, name):
    arm = conversions.merge_arms([row.treatment for row in by_study(draft.studies)[name]])
    return approx([arm.n, arm.post.mean, arm.post.sd], abs=5e-4)


def derived(arm):
    return correlations.correlation(arm.pre.sd, arm.post.sd, arm.change.sd)


def hinted(studies):
    return {hint.studies for hint in find_warnings(list(studies.values()), "absolute")}


def test_metapsy(sheet):
    studies, designs, people = tally(draft := sheet("metapsy_gad.csv"))
    assert (designs, people, draft.faulty, len(draft.studies)) == (
        {"did": 30},
        (1322, 951),
        ["Paxling, 2011"],
        38,
    )
    assert (summary(draft, "Hoyer, 2009"), studies["Hoyer, 2009"].control.n) == ([57, 49.035, 11.149], 29)
    assert ("Lorian, 2012", "Titov, 2009") in hinted(studies)


def test_trowman(sheet):
    studies, designs, people = tally(sheet("trowman.xlsx"))
    assert (designs, people) == ({"did": 2, "did_change": 7}, (393, 386))
    assert studies["Jensen"].treatment.pre.sd == approx(13.717, abs=5e-4)
    chee = studies["Chee"]
    assert (chee.design, chee.treatment.change.sd) == ("did_change", approx(2.576, abs=5e-4))
    assert derived(chee.treatment) == approx(0.96, abs=5e-3)
    assert not hinted(studies)


def test_older_adults(sheet):
    studies, designs, people = tally(draft := sheet("older_adults.xlsx"))
    assert (designs, people, len(draft.studies)) == ({"did": 6, "did_change": 1, "pp": 6}, (486, 104), 22)
    assert summary(draft, "Filho, et al. 2022") == [76, 6.548, 1.229]
    assert "correlation is text" in said(imported(draft))
    assert studies["Johnen, et al. 2018"].treatment.rho == approx(0.851, abs=5e-4)
    walker, sayers = studies["Walker, et al. 2017"], studies["Sayers, et al. 2016"]
    assert (derived(walker.control) + derived(walker.treatment)) / 2 == approx(0.90, abs=5e-3)
    assert (sayers.design, sayers.control.pre.mean) == ("did_change", 9.6)
    assert hinted(studies) == {("Walker, et al. 2017",), ("Johnen, et al. 2018",)}


def test_selftalk(sheet):
    studies, designs, _ = tally(sheet("selftalk.csv"))
    assert designs == {"did": 20, "rct": 10, "pp": 6}
    rising = Counter(study.design for study in studies.values() if study.direction == "higher")
    assert rising == {"did": 14, "rct": 3, "pp": 4}


def test_neurofeedback(sheet):
    studies, designs, people = tally(draft := sheet("neurofeedback.csv"))
    assert (len(draft.cells), designs, people) == (100, {"did": 16}, (395, 310))
    assert "no heading" in draft.result.warnings[0]
    assert ("Christiansen 2014" in studies, studies["Strelh 2017"].treatment.n) == (True, 73)


def test_sleep_apnoea(sheet):
    studies, designs, _ = tally(sheet("sleep_apnoea.txt"))
    mills = list(studies.values())[3].treatment
    assert (designs, mills.n, mills.pre.mean, mills.post.sd, mills.rho) == ({"did": 8}, 17, 65, 2.4, 0.4969)


def test_the_triglycerides_agree_with_a_calculation_by_hand(sheet):
    found = {study.id: study for study in imported(sheet("nmn.csv")).studies}
    by_hand = {  # The treated arm's mean and SD before and after, then the control's after.
        "Yoshino_2021": [130, 75.717, 117, 54.083, 120, 72.746],  # SEM × √13, and × √12
        "Huang_2022": [177.1, 41.2, 165.4, 42.2, 183.1, 46.1],
        "Katayoshi_2023": [102, 66, 85, 30, 90, 52],
        "Morifuji_2024": [120.455, 46.056, 116.912, 46.942, 116.912, 56.685],  # × 88.57
        "Dollerup_2018": [132.855, 79.219, 115.141, 39.610, 141.712, 79.219],  # SEM × √20 × 88.57
        "Conze_2019": [117.798, 57.571, 122.227, 61.113, 138.169, 84.142],
        "Remie_2020": [math.nan, math.nan, 144.369, 121.351, 139.055, 111.770],  # SEM × √13 × 88.57
    }
    assert [name for name, study in found.items() if study.crossover] == ["Remie_2020"]
    assert found.keys() == by_hand.keys()
    for name, study in found.items():
        cells = (study.treatment.pre, study.treatment.post, study.control.post)
        assert [x for cell in cells for x in (cell.mean, cell.sd)] == approx(
            by_hand[name], abs=1e-3, nan_ok=True
        )


@pytest.mark.parametrize("name", CORRECTIONS)
def test_the_command_with_the_saved_mapping_gives_the_dashboards_numbers(
    sheet, shared, name, tmp_path, capsys
):
    draft = sheet(name, constants={"randomised": "yes"})
    settings = {
        "scale": "smd" if name in ("selftalk.csv", "neurofeedback.csv") else "absolute",
        "engine": "live",
    }
    settings |= {"assumed_rho": 0.5}
    (mapping := tmp_path / "mapping.json").write_text(draft.mapping.to_json(), "utf-8")
    (stated := tmp_path / "settings.json").write_text(json.dumps(settings))
    options = ["--mapping", str(mapping), "--settings", str(stated), "--leave-out-incomplete", "--json"]
    main(["fit", str(shared / "sheets" / name), *options])
    printed = json.loads(capsys.readouterr().out)
    shown = live_fit(
        Review.from_data(draft.result.data, draft.faulty).work.with_settings(**settings).analysis
    ).to_dict()
    assert (printed["parameters"], printed["rows"]) == (shown["parameters"], len(draft.studies))


@pytest.mark.parametrize(("name", "rows"), [("metapsy_gad.csv", 125), ("older_adults.xlsx", 88)])
def test_a_whole_sheet_keeps_its_rows_in_any_order(shared, name, rows):
    content = (shared / "sheets" / name).read_bytes()
    turned = opened(content).cells.iloc[::-1].to_csv(index=False, sep=";")
    drafts = [mapped(each, choices={"several_controls": "merge"}) for each in (content, turned)]
    described = [
        {
            (part.name, row.id): repr((row.treatment, row.control))
            for part, own in draft.parts
            for row in own.studies
        }
        for draft in drafts
    ]
    assert [(len(draft.result.data.table.rows), draft.result.left_out) for draft in drafts] == [
        (rows, {})
    ] * 2
    assert described[0] == described[1] != {}


def test_tidy_published_tables_take_one_click(shared, tmp_path):
    for published in (shared / "real").glob("*.csv"):
        # The self-talk review pools its tasks, which its table calls outcomes.
        (file := tmp_path / published.name).write_bytes(
            published.read_bytes().replace(b",outcome,", b",task,")
        )
        result = imported(opened(file.read_bytes()))
        assert (same(result.studies, check(load_files([file])).studies), result.problems) == (True, ()), (
            file.name
        )


def test_a_hopeless_sheet_gets_its_cause_and_the_template(shared):
    problem = why_no_results(opened((shared / "sheets" / "no_numbers.xlsx").read_bytes()).file.sheet)
    assert problem.code == "no_results" and "template" in problem.remedy


def test_stacked_tables_are_read_as_sections(shared):
    cells = opened((shared / "sheets" / "stacked_tables.xlsx").read_bytes()).file.sheet.cells
    assert (len(cells), cells["Section"].nunique()) == (96, 18)
