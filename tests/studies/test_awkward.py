"""Each awkward file, from the command line to its result or its message."""

import json

import pytest

from metadid_core import cli
from tests.studies.samples import AWKWARD

CASES = json.loads((AWKWARD / "expected.json").read_text("utf-8"))


def cases(kind):
    return [
        pytest.param(name, case.get("mention", []), id=name)
        for name, case in CASES.items()
        if case["expect"] == kind
    ]


@pytest.fixture
def fit(capsys):
    def run(name):
        cli.main(["fit", str(AWKWARD / name), "--json", "--engine", "live"])
        result = json.loads(capsys.readouterr().out)
        assert result["diagnostics"]["ok"]
        return result

    return run


@pytest.mark.parametrize(("name", "names"), cases("same"))
def test_the_result_is_the_clean_files(fit, name, names):
    result, clean = fit(name), fit("clean.csv")
    assert result["studies"] == clean["studies"]
    # Not exactly, since the SEs in one file are rounded.
    for parameter, expected in clean["parameters"].items():
        assert result["parameters"][parameter]["q50"] == pytest.approx(
            expected["q50"], abs=1e-3 * expected["sd"]
        )
    assert [study["study_id"] for study in result["study_effects"]] == (
        names or [f"S{at:02}" for at in range(1, 11)]
    )


@pytest.mark.parametrize(("name", "words"), cases("fits"))
def test_it_fits_and_the_notes_say_what_was_done(fit, name, words):
    notes = " ".join(fit(name)["notes"])
    assert [word for word in words if word not in notes] == []


@pytest.mark.parametrize(("name", "words"), cases("refused"))
def test_it_is_refused_and_the_message_names_the_cause(fit, capsys, name, words):
    with pytest.raises(SystemExit) as stop:
        fit(name)
    message = capsys.readouterr().err.lower()
    assert stop.value.code == 2
    assert [word for word in words if word.lower() not in message] == []
