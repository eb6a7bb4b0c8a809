import json
import subprocess
import sys
from pathlib import Path

import pytest

from metadid_core import cli
from metadid_core.engines import FitError, live
from metadid_core.importing import load_files
from metadid_core.model import Analysis
from metadid_core.review import OutcomeAnalysis, Review, saved
from tests.system import stand_ins
from tests.system.stand_ins import environment

TABLE = Path(__file__).with_name("studies.csv")


@pytest.fixture
def metadid(capsys):
    """Run the command in this process, and give its status, output and errors."""

    def run(*arguments):
        status = 0
        try:
            cli.main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def no_stan(tmp_path, monkeypatch):
    monkeypatch.setenv("METADID_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("METADID_DOWNLOAD_STAN", "0")
    monkeypatch.delenv("CMDSTAN", raising=False)


def write(file, content):
    file.write_text(content, "utf-8")
    return file


@pytest.mark.parametrize("engine", ["live", "stan"])
def test_json_is_the_same_from_one_process_to_the_next(engine, stan, tmp_path):
    command = [sys.executable, "-m", "metadid_core", "fit", TABLE, "--json", "--engine", engine]
    first, second = (
        subprocess.run(
            command, capture_output=True, env=environment(PYTHONHASHSEED=seed, TMPDIR=str(tmp_path))
        )
        for seed in "12"
    )
    assert (first.returncode, first.stderr) == (0, b"")
    assert first.stdout == second.stdout
    result = json.loads(first.stdout)
    assert result["engine"] == engine
    assert result["studies"] == {"did": 4, "did_change": 0, "rct": 2, "pp": 2}
    assert not list(tmp_path.iterdir())


def test_settings_and_priors_reach_the_fit_and_the_flag_has_the_last_word(metadid, tmp_path):
    prior = {"family": "normal", "mean": 3, "sd": 0.001}
    settings = {"scale": "absolute", "engine": "stan", "priors": {"treatment_effect_mean": prior}}
    file = write(tmp_path / "s.json", json.dumps(settings))
    _, output, _ = metadid("fit", TABLE, "--settings", file, "--engine", "live", "--json")
    result = json.loads(output)
    assert (result["engine"], result["scale"]) == ("live", "absolute")
    assert result["parameters"]["treatment_effect_mean"]["mean"] == pytest.approx(3, abs=0.001)


def test_a_saved_analysis_gives_the_numbers_of_its_table_and_settings(metadid, no_stan, tmp_path):
    settings = {"scale": "absolute", "seed": 7, "exclude": ["P2"]}
    analysis = Analysis(data=load_files([TABLE])).with_settings(**settings)
    (tmp_path / "work.json").write_bytes(saved.dumps(Review.of(OutcomeAnalysis.answered(analysis))))
    reopened = metadid("fit", tmp_path / "work.json", "--json")
    assert reopened[0] == 0
    file = write(tmp_path / "s.json", json.dumps(settings))
    assert reopened == metadid("fit", TABLE, "--settings", file, "--json")


def test_without_stan_the_live_engine_serves_and_says_so(metadid, no_stan):
    status, output, errors = metadid("fit", TABLE, "--json")
    assert (status, json.loads(output)["engine"]) == (0, "live")
    assert "Using the live engine" in errors


def test_stan_asked_for_by_name_is_never_replaced(metadid, no_stan, tmp_path):
    for request in (["--engine", "stan"], ["--settings", write(tmp_path / "s.json", '{"engine": "stan"}')]):
        status, output, errors = metadid("fit", TABLE, *request)
        assert (status, output) == (1, "")
        assert "turned off" in errors


def test_a_fit_that_does_not_converge_prints_no_result(metadid, monkeypatch, tmp_path):
    def fail(*_):
        raise FitError("It did not converge.")

    monkeypatch.setattr(live, "sample_posterior", fail)
    settings = write(tmp_path / "s.json", '{"seed": 918273, "engine": "live"}')
    assert metadid("fit", TABLE, "--settings", settings) == (1, "", "It did not converge.\n")


@pytest.mark.parametrize(
    ("content", "mention"),
    [
        ("{scale: absolute}", "not valid JSON"),
        ("[1]", "named settings"),
        ('{"scael": "absolute"}', "scael"),
        ('{"priors": {"treatment_effect_mean": {"family": "normal", "mean": 0, "sd": -1}}}', "sd"),
    ],
)
def test_bad_settings_are_refused(metadid, no_stan, tmp_path, content, mention):
    status, output, errors = metadid("fit", TABLE, "--settings", write(tmp_path / "s.json", content))
    assert (status, output) == (2, "")
    assert mention in errors


@pytest.mark.parametrize(
    ("arguments", "mention"),
    [
        (["fit", "absent.csv"], "absent.csv"),
        (["fit", "absent.json"], "absent.json"),
        (["fit", TABLE, "--settings", "absent.json"], "absent.json"),
        (["fit", TABLE, "saved.json"], "--settings"),
        (["fit", TABLE.parent], "system"),
        (["fit"], "FILE"),
        (["fti"], "invalid choice"),
    ],
)
def test_bad_arguments_are_refused(metadid, no_stan, arguments, mention):
    status, output, errors = metadid(*arguments)
    assert (status, output) == (2, "")
    assert mention in errors


def test_bad_data_are_refused_before_stan_is_looked_for(metadid, no_stan, tmp_path):
    table = write(tmp_path / "bad.csv", TABLE.read_text().replace("D2,did,60", "D2,did,sixty"))
    status, _, errors = metadid("fit", table, "--engine", "stan")
    assert status == 2
    assert "D2" in errors


def test_a_remedy_that_is_a_setting_says_where_it_goes(metadid, no_stan, tmp_path):
    heading = "study_id,n_treatment,mean_post_treatment,sd_post_treatment,n_control,mean_post_control,sd_post_control"
    table = write(tmp_path / "t.csv", f"{heading},randomised\nA,20,1,2,20,0,2,yes\nB,30,2,2,30,0,2,yes\n")
    status, _, errors = metadid("fit", table, "--engine", "live")
    words, form = errors.splitlines()[-1].split(": ", 1)
    assert (status, errors.count("--settings"), "--settings" in words) == (2, 1, True)
    assert metadid("fit", table, "--engine", "live", "--settings", write(tmp_path / "s.json", form))[0] == 0


def test_text_survives_a_terminal_without_unicode(tmp_path):
    settings = write(tmp_path / "s.json", '{"outcome": "血圧", "engine": "live"}')
    command = [sys.executable, "-m", "metadid_core", "fit", TABLE, "--settings", settings]
    output = subprocess.check_output(command, env=environment(PYTHONIOENCODING="ascii"))
    assert b"8 studies" in output
    assert b"in a new study is -" in output


def test_redirected_output_keeps_its_signs_and_letters(tmp_path):
    settings = write(tmp_path / "s.json", '{"outcome": "血圧", "engine": "live"}')
    command = [sys.executable, "-m", "metadid_core", "fit", TABLE, "--settings", settings]
    assert "in a new study is −" in subprocess.check_output(command, env=environment(), encoding="utf-8")
    refusal = subprocess.run(
        [*command[:4], "血圧.csv"], env=environment(), capture_output=True, encoding="utf-8"
    )
    assert "血圧.csv" in refusal.stderr


def test_setup_reports_progress_on_standard_error(metadid, no_stan, tmp_path, monkeypatch):
    assert metadid("setup")[0] == 1
    stand_ins.make_cmdstan(tmp_path / "mine")
    monkeypatch.setenv("CMDSTAN", str(tmp_path / "mine"))
    status, output, errors = metadid("setup")
    assert status == 0
    assert output.startswith("Stan is ready.")
    assert errors.startswith("Stan is being set up")


def test_a_reader_that_stops_early_causes_no_traceback():
    command = [sys.executable, "-m", "metadid_core", "fit", TABLE, "--engine", "live"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=environment()
    ) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)
