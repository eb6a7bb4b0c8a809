"""Nothing that belongs to one participant reaches a saved or exported file."""

import io
import json
import zipfile

import pandas as pd
import pytest

from metadid_core import meta_did, pp_check_cdf, read_table
from metadid_core.review import OutcomeAnalysis, Review, Source, replacing, saved
from pages.data.importer.draft import Draft
from pages.export.bundles import archive
from pages.export.subject import ExportedOutcome
from pages.shared.persistence.storage import pack_data, pack_settings, unpack
from tests.importing.sheets import mapped
from tests.tables import DATA

HIGHEST, LOWEST = 97.531642, 1.246897
PRIVATE = ["after a fall", "P0c3", "Ward 7", str(HIGHEST), str(LOWEST)]


def people():
    """Simulated. One person has a remark and one is pregnant; here two more get a rare value and odd scores."""
    table = pd.read_csv(DATA / "faults" / "people_one_comment.csv", dtype={"pre": float, "post": float})
    table.loc[5, ["pre", "post"]] = HIGHEST, LOWEST
    table.loc[9, "ward"] = "Ward 7"
    return table.assign(country="Peru")


def fitted(table):
    return meta_did(individual_data=table, scale="absolute", engine="live")


def unzipped(name, content):
    """Every file, with those inside a ZIP, a workbook or a Word document."""
    if not zipfile.is_zipfile(io.BytesIO(content)):
        return {name: content}
    folder = zipfile.ZipFile(io.BytesIO(content))
    inner = (unzipped(f"{name}/{path}", folder.read(path)) for path in folder.namelist())
    return {path: part for files in inner for path, part in files.items()}


def test_no_file_holds_a_remark_a_rare_value_an_id_or_a_score(tmp_path):
    people().to_csv(tmp_path / "people.csv", index=False)
    fit = fitted(read_table(tmp_path / "people.csv"))
    review = Review.of(OutcomeAnalysis.answered(fit.analysis))
    files = unzipped("zip", archive(ExportedOutcome(fit, review.work), review)) | {
        "saved": saved.dumps(review),
        "browser": unpack(pack_data(review)) + unpack(pack_settings(review)),
    }
    assert {"zip/analysis.py", "zip/report.html", "zip/report.docx/word/document.xml"} <= files.keys()
    assert all(b"Peru" in files[name] for name in ("saved", "browser", "zip/tables/data.csv"))
    assert [(name, text) for name in files for text in PRIVATE if text.encode() in files[name]] == []
    assert b"pregnant" not in files["zip/tables/data.csv"]
    # A chart of people's values has a step at each person's score.
    assert [name for name in files if "individual" in name] == []
    assert pp_check_cdf(fit, type="individual").concat


def test_a_column_is_kept_only_if_everyone_in_each_study_shares_it():
    table = people()
    table.loc[table["study_id"] == "Site 1", "funder"] = "charity"
    table.loc[0, "dose"] = 20
    first, second, *_ = fitted(table).model.studies
    assert first.extras == {"country": "Peru", "funder": "charity"}
    assert second.extras == {"country": "Peru", "funder": None}


def test_a_study_of_one_person_keeps_nothing_about_them():
    table = people().drop(columns="comment")
    table.loc[0, ["study_id", "remark"]] = "Site 0", "lives alone"
    fit = meta_did(individual_data=table, scale="absolute", engine="live", exclude=["Site 0"])
    assert b"lives alone" not in saved.dumps(Review.of(OutcomeAnalysis.answered(fit.analysis)))


@pytest.mark.parametrize("version", [1, 2])
def test_saving_an_older_file_again_removes_the_scores_that_it_held(version):
    content = (DATA / "saved" / f"version-{version}.json").read_bytes()
    scores = [score for sample in json.loads(content)["data"]["samples"] for score in sample["quantiles"]]
    again = saved.dumps(saved.loads(content))
    assert scores
    assert "nothing about one person: dose and setting" in " ".join(saved.loads(content).corrections)
    assert [score for score in scores if str(score).encode() in again] == []
    studies = saved.loads(again).work.analysis.studies
    assert "study_1" in [study.id for study in studies if study.individual]


def test_an_import_of_people_keeps_nothing_about_them_in_its_source_or_its_mapping():
    table = people().astype({"post": object})
    table.loc[7, "post"] = "lost after a fall"
    draft = mapped(
        table,
        roles={"comment": "include"},
        drop={"subject_id": ("P0c3",), "ward": ("Ward 7",)},
        choices={"words": "missing"},
    )
    draft = draft.with_correction(4, "pre", str(HIGHEST))
    assert draft.ready
    review = replacing.with_source(
        Review.from_data(draft.result.data), Source("people.csv", draft.mapping), draft.result.data
    )
    written = saved.dumps(review).decode() + unpack(pack_data(review)).decode() + draft.mapping.to_json()
    assert [text for text in PRIVATE if text in written] == []
    # What could not be saved must be said again, and cannot lapse unnoticed.
    again = Draft.of(draft.file.content, review.sources[0].mapping)
    assert {"comment", "subject_id", "ward", "pre"} <= {
        each.column for each in again.mapping.columns if each.unconfirmed
    }
