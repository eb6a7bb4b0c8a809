import csv
import json
import subprocess
import sys

import pytest

from metadid_core.model import Analysis, Settings, find_problems
from metadid_core.results import live_fit
from metadid_core.review import OutcomeAnalysis, Review, saved
from metadid_core.studies import Dataset, limits
from pages.export.subject import ExportedOutcome
from pages.shared.persistence.storage import pack_data, pack_settings, unpack_review
from tests.problems import refused
from tests.tables import DATA

FOLDER = DATA / "saved"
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
    expected = json.loads(content) | {"version": saved.VERSION}
    # People's own values are read, but never written again.
    samples = expected["data"].pop("samples", [])
    assert [list(s.quantiles) for s in saved.loads(content).datasets[0].samples] == [
        sample["quantiles"] for sample in samples
    ]
    expected["data"]["reduced"] += dict.fromkeys(sample["study"] for sample in samples)
    if version == 1:  # its blanks were answers, which are now written out
        table = expected["data"]["table"]
        design, randomised, direction = map(table["columns"].index, ("design", "randomised", "direction"))
        for row in table["rows"]:
            row[randomised] = row[randomised] or ("" if row[design] == "pp" else "no")
            row[direction] = "lower"
    expected.pop("other_scales", None)  # now converted or kept as scenarios; see tests/work/test_scales.py
    if version == 2:  # a dismissed warning was saved as its sentence
        expected["dismissed"] = ["tiny_group | S02 | 3"]
    for holder in (expected, *expected["scenarios"]) if version < 3 else ():
        holder["settings"].pop("first_release_model", None)
        if holder["settings"]["assumed_rho"] == 0.5:  # the old default, which nobody chose
            holder["settings"]["assumed_rho"] = None
    assert contains(written, expected)
    # The later files have a study of change scores, and nobody was asked whether it was randomised.
    assert saved.loads(content).work.questions == ([] if version == 1 else ["randomised"])


@pytest.mark.parametrize("version", VERSIONS)
def test_a_file_of_each_version_gives_the_numbers_that_it_gave_but_for_what_it_says(version, tmp_path):
    (undone := tmp_path / "settings.json").write_text('{"trend_covariates": []}' if version < 3 else "{}")
    command = [sys.executable, "-m", "metadid_core", "fit", FOLDER / f"version-{version}.json", "--json"]
    done = subprocess.run([*command, "--settings", undone], capture_output=True, check=True, encoding="utf-8")
    assert done.stderr.count("Covariates of the effect are now also allowed to affect the time trend.") == (
        version < 3
    )
    now = json.loads(done.stdout)
    then = json.loads((FOLDER / f"version-{version}-result.json").read_text("utf-8"))
    assert (now["engine"], now["studies"]) == (then["engine"], then["studies"])
    # The samples have Student-t effects, whose SD is now reported beside their scale.
    assert now["parameters"].keys() == then["parameters"].keys() | {"treatment_effect_total_sd"}
    assert done.stderr.count("Heterogeneity and I² now include the outlying studies") == (version < 3)
    for name, old in then["parameters"].items():
        # Monte Carlo error, since another release or machine may draw other points.
        assert now["parameters"][name]["q50"] == pytest.approx(
            old["q50"], abs=0.05 * (old["q95"] - old["q05"])
        )


def opened(version, table, **settings):
    """A sample document of that version, about another table."""
    sample = {1: "back_pain.json", 2: "knee_analysis.json"}[version]
    document = json.loads((DATA / "faults" / sample).read_bytes())
    header, *rows = csv.reader((DATA / "faults" / f"{table}.csv").read_text("utf-8").splitlines())
    document["data"]["table"], document["scenarios"] = {"columns": header, "rows": rows}, []
    if version == 2:
        document |= {"more_outcomes": [], "source": None, "other_scales": [], "forest": {"group_by": None}}
        defaults = {"standardiser": "baseline", "trend_covariates": [], "assumed_rho": 0.5}
        document["settings"] = defaults | {"first_release_model": False}
    document["settings"] |= settings
    return saved.loads(json.dumps(document).encode())


def as_version_1(table, **settings):
    return opened(1, table, **settings).work


@pytest.mark.parametrize(
    ("table", "scale", "then", "digit"),
    [
        ("change_and_final", "absolute", -7.8, 0.1),
        ("rct_blank_randomised", "relative", -0.19, 0.01),
        ("dir_half_blank", "relative", 0.02, 0.01),
    ],
)
def test_version_1_keeps_the_answers_that_its_blanks_stood_for(table, scale, then, digit):
    work = as_version_1(table, scale=scale, allow_no_did=True)
    assert work.questions == []
    assert live_fit(work.analysis).estimate().value == pytest.approx(then, abs=digit)


@pytest.mark.parametrize(
    ("version", "table", "settings", "now", "words"),
    [
        (1, "smd_change_rho", {"scale": "smd"}, -0.38, "through the correlation that other studies report"),
        (1, "post_only", {"allow_no_did": True}, -0.16, "a percentage of the control mean"),
        (2, "smd_change_rho", {"scale": "smd", "first_release_model": True}, -0.39, "other studies report"),
        (2, "smd_15_trials_plus_pilot", {"scale": "smd"}, -0.49, "standardised by the SD after treatment"),
        (2, "baseline_lent_though_same_measure_has_one", {}, -0.2, "of the same measure"),
        (2, "short_long", {"scale": "smd"}, -0.52, "the variation with length of follow-up"),
        (2, "subgroup_trends", {"covariates": ["control_type"]}, -0.09, "affect the time trend"),
    ],
)
def test_an_older_file_is_fitted_by_todays_model_and_says_which_default_changed(
    version, table, settings, now, words
):
    review = opened(version, table, **settings)
    assert live_fit(review.work.analysis).estimate().value == pytest.approx(now, abs=0.015)
    assert sum(words in sentence for sentence in review.corrections) == 1
    again = saved.loads(saved.dumps(review))
    assert (again, again.corrections) == (review, ())


def test_an_older_file_whose_result_stands_says_nothing():
    assert opened(2, "smd_15_trials", scale="smd").corrections == ()
    chosen = opened(2, "smd_change_scores", scale="smd", assumed_rho=0.8, standardiser="post")
    assert chosen.corrections == ()
    assert (chosen.work.settings.assumed_rho, chosen.work.settings.standardiser) == (0.8, "post")


def test_an_older_file_is_asked_for_the_correlation_that_it_assumed():
    review = opened(2, "smd_change_scores", scale="smd")
    assert ["you are asked" in sentence for sentence in review.corrections] == [True]
    with refused("rho_needed"):
        live_fit(review.work.analysis)


def test_version_1_left_out_every_row_of_a_name():
    assert [s.id for s in as_version_1("same_name", exclude=["Birch 2016"]).analysis.studies] == [
        "Alder",
        "Damson",
    ]


def test_a_review_with_scenarios_opens_with_its_numbers():
    work = saved.loads((DATA / "faults" / "back_pain.json").read_bytes()).work
    found = live_fit(work.analysis).estimate()
    assert (found.lower, found.upper) == pytest.approx((-0.109, -0.019), abs=0.003)
    assert [scenario.name for scenario in work.scenarios] == ["Main", "Sceptic", "No high risk", "Tipped"]
    assert (work.questions, work.settings.threshold, len(work.scenarios[2].settings.exclude)) == (
        [],
        0.014,
        6,
    )


@pytest.mark.parametrize("filler", [b"[],", b"1,"])
def test_a_file_of_too_many_parts_is_refused_unbuilt(filler, monkeypatch):
    monkeypatch.setattr(saved, "from_json", None)
    with refused("over_limit"):
        saved.loads(b"[" + filler * 7_000_000 + b"0]")


def test_every_setting_is_written_even_at_its_default():
    written = json.loads(saved.dumps(Review.of(OutcomeAnalysis.answered(Analysis(Dataset())))))
    assert written["settings"].keys() == Settings.model_fields.keys()


def test_the_file_names_the_engine_that_gave_the_numbers(odd):
    shown = live_fit(odd.fit.analysis.with_settings(engine="stan", seed=7))
    reopened = saved.loads(saved.dumps(Review.of(ExportedOutcome(shown).work))).work.analysis
    assert reopened == shown.analysis.with_settings(engine="live")


def edited(change):
    document = json.loads(CONTENT)
    change(document)
    return json.dumps(document).encode()


@pytest.mark.parametrize(
    ("content", "code", "detail"),
    [
        (b"", "not_an_analysis", ""),
        (b"study_id,design\nA,did", "not_an_analysis", ""),
        (b"\xff\xfe\x00", "not_an_analysis", ""),
        (b"[" * 100_000, "not_an_analysis", ""),
        (b'{"scale": "absolute"}', "not_an_analysis", ""),
        (CONTENT[:2000], "damaged_analysis", "cut short"),
        (edited(lambda d: d.update(version=saved.VERSION + 1, data=None)), "newer_format", ""),
        (edited(lambda d: d.update(version="1")), "damaged_analysis", "no version"),
        (edited(lambda d: d.pop("data")), "damaged_analysis", ""),
        (edited(lambda d: d["settings"].update(interval=95)), "damaged_analysis", "settings.interval"),
        (edited(lambda d: d["settings"].update(exclude=[["A"]], scale=3)), "damaged_analysis", ""),
        (edited(lambda d: d["data"]["table"]["rows"][0].pop()), "damaged_analysis", "does not match"),
        (edited(lambda d: d["data"]["samples"][0].update(quantiles=[float("nan")])), "damaged_analysis", ""),
        (edited(lambda d: d["scenarios"].append(d["scenarios"][0])), "damaged_analysis", "same name"),
        (
            edited(lambda d: d["data"].update(table={"columns": ["a"], "rows": [["1"]] * 5001})),
            "over_limit",
            "5,000 studies",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_gets_a_clear_message(content, code, detail):
    with refused(code, detail):
        saved.loads(content)


def test_an_oversized_file_is_refused_unread(monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 1000)
    with refused("over_limit"):
        saved.loads(CONTENT)


def test_a_byte_order_mark_is_harmless():
    assert saved.loads(b"\xef\xbb\xbf" + CONTENT) == saved.loads(CONTENT)


def test_the_browsers_copy_holds_everything_and_shows_damage():
    review = saved.loads(saved.dumps(saved.loads(CONTENT)))  # without people's own values
    data, settings = pack_data(review), pack_settings(review)
    assert unpack_review(data, settings) == review
    for damaged in (data[:-8], data[:100] + data[104:], "", "é"):
        with refused("damaged_analysis"):
            unpack_review(damaged, settings)


def test_an_older_mean_difference_across_measures_opens_as_confirmed():
    work = opened(2, "multi", scale="absolute").work
    assert (find_problems(work.analysis), work.settings.measures_share_unit) == ([], True)
    assert not opened(2, "multi", scale="smd").work.settings.measures_share_unit


@pytest.mark.parametrize(
    ("table", "words"),
    [("multi_first_row_only", "fills that study's blank rows"), ("n_before", "sample sizes before")],
)
def test_opening_says_where_the_table_is_now_read_otherwise(table, words):
    assert sum(words in sentence for sentence in opened(2, table, scale="smd").corrections) == 1


def test_an_older_covariate_stays_one_though_its_name_is_now_a_standard_column():
    work = opened(2, "n_before", scale="absolute", covariates=["n_pre_control"]).work
    assert (find_problems(work.analysis), work.settings.covariates) == ([], ("n_pre_control (covariate)",))
