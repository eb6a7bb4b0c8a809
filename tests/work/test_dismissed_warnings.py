from dataclasses import replace
from pathlib import Path

from metadid_core.review import edits, saved
from metadid_core.studies import find_warnings

# Made-up tables that raise every kind of warning, saved in format 2 with all the warnings dismissed.
FORMAT_2 = Path(__file__).parents[1] / "data" / "faults" / "dismissed_warnings.json"


def warnings_of(outcome):
    return find_warnings(outcome.analysis.studies, outcome.settings.scale)


def test_every_kind_of_warning_dismissed_in_format_2_stays_dismissed():
    opened = saved.loads(FORMAT_2.read_bytes())
    for outcome in (*opened.outcomes, *saved.loads(saved.dumps(opened)).outcomes):
        assert sorted(outcome.dismissed) == sorted(warning.key for warning in warnings_of(outcome))
    assert len({warning.code for outcome in opened.outcomes for warning in warnings_of(outcome)}) == 19


def test_a_dismissed_warning_returns_when_its_numbers_change():
    outcome = saved.loads(FORMAT_2.read_bytes()).outcomes[0]
    outcome = outcome.with_data(edits.edit(outcome.analysis.data, {(4, "n_treatment"): "2"}).data)
    (returned,) = (warning for warning in warnings_of(outcome) if warning.key not in outcome.dismissed)
    assert (returned.code, returned.studies) == ("tiny_group", ("E",))


def test_rewording_a_warning_keeps_its_key():
    for warning in warnings_of(saved.loads(FORMAT_2.read_bytes()).outcomes[0]):
        assert replace(warning, text=f"Please note: {warning.text.lower()}").key == warning.key
