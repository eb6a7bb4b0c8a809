import json
import subprocess
import sys
from pathlib import Path

import pytest

from metadid_core import DataError
from metadid_core.export import saved
from metadid_core.export.packed import pack_data, pack_settings, unpack
from metadid_core.export.subject import Subject
from metadid_core.model.analysis import Analysis
from metadid_core.model.settings import Settings
from metadid_core.results.fit import live_fit
from metadid_core.studies import limits
from metadid_core.studies.dataset import Dataset

FOLDER = Path(__file__).parents[1] / "data" / "saved"
VERSIONS = range(1, saved.VERSION + 1)
CONTENT = (FOLDER / "version-1.json").read_bytes()


def contains(whole, part):
    if isinstance(part, dict):
        return all(key in whole and contains(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(contains, whole, part))
    return whole == part


@pytest.mark.parametrize("version", VERSIONS)
def test_a_file_of_each_version_opens_whole(version):
    """Never regenerate these files: users have ones like them."""
    content = (FOLDER / f"version-{version}.json").read_bytes()
    written = json.loads(saved.dumps(saved.loads(content)))
    assert contains(written, json.loads(content) | {"version": saved.VERSION})


@pytest.mark.parametrize("version", VERSIONS)
def test_a_file_of_each_version_gives_the_numbers_that_it_gave(version):
    command = [sys.executable, "-m", "metadid_core", "fit", FOLDER / f"version-{version}.json", "--json"]
    now = json.loads(subprocess.check_output(command))
    then = json.loads((FOLDER / f"version-{version}-result.json").read_text("utf-8"))
    assert (now["engine"], now["studies"]) == (then["engine"], then["studies"])
    assert now["parameters"].keys() == then["parameters"].keys()
    for name, old in then["parameters"].items():
        # Monte Carlo error, since another release or machine may draw other points.
        assert now["parameters"][name]["q50"] == pytest.approx(
            old["q50"], abs=0.05 * (old["q95"] - old["q05"])
        )


def test_every_setting_is_written_even_at_its_default():
    written = json.loads(saved.dumps(saved.SavedWork(Analysis(Dataset()))))
    assert written["settings"].keys() == Settings.model_fields.keys()


def test_the_file_names_the_engine_that_gave_the_numbers(odd):
    shown = live_fit(odd.fit.analysis.with_settings(engine="stan", seed=7))
    reopened = saved.loads(saved.dumps(Subject(shown).work)).analysis
    assert reopened == shown.analysis.with_settings(engine="live")


def edited(change):
    document = json.loads(CONTENT)
    change(document)
    return json.dumps(document).encode()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not an analysis"),
        (b"study_id,design\nA,did", "not an analysis"),
        (b"\xff\xfe\x00", "not an analysis"),
        (b"[" * 100_000, "not an analysis"),
        (b'{"scale": "absolute"}', "not an analysis"),
        (CONTENT[:2000], "cut short"),
        (edited(lambda d: d.update(version=saved.VERSION + 1, data=None)), "newer metadid"),
        (edited(lambda d: d.update(version="1")), "no version"),
        (edited(lambda d: d.pop("data")), "damaged"),
        (edited(lambda d: d["settings"].update(interval=95)), "settings.interval"),
        (edited(lambda d: d["settings"].update(exclude=[["A"]], scale=3)), "damaged"),
        (edited(lambda d: d["data"]["table"]["rows"][0].pop()), "does not match"),
        (edited(lambda d: d["data"]["samples"][0].update(quantiles=[float("nan")])), "damaged"),
        (edited(lambda d: d["scenarios"].append(d["scenarios"][0])), "same name"),
        (
            edited(lambda d: d["data"].update(table={"columns": ["a"], "rows": [["1"]] * 5001})),
            "5,000 studies",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_gets_a_clear_message(content, message):
    with pytest.raises(DataError, match=message):
        saved.loads(content)


def test_an_oversized_file_is_refused_unread(monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 1000)
    with pytest.raises(DataError, match="the limit is"):
        saved.loads(CONTENT)


def test_a_byte_order_mark_is_harmless():
    assert saved.loads(b"\xef\xbb\xbf" + CONTENT) == saved.loads(CONTENT)


def test_the_browsers_copy_holds_everything_and_shows_damage():
    work = saved.loads(CONTENT)
    data, settings = pack_data(work.analysis.data), pack_settings(work)
    assert unpack(data, settings) == work
    for damaged in (data[:-8], data[:100] + data[104:], "", "é"):
        with pytest.raises(DataError, match="damaged"):
            unpack(damaged, settings)
