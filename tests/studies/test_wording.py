"""Snapshots of whole messages. Other tests check a problem's code and place, so a rewording changes only these.

After a deliberate change, run this file with UPDATE_SNAPSHOTS=1 and read the difference.
"""

import os

import pytest

from metadid_core import DataError, meta_did, read_table
from tests.studies.samples import FAULTS

SNAPSHOTS = FAULTS.with_name("messages")


@pytest.mark.parametrize(
    "name",
    [
        "arm_column",
        "baseline_lent_across_measures",
        "change_as_post",
        "control_label",
        "control_typed_once",
        "effect_hides_cells",
        "missing_code",
        "paired_metafor",
        "people_999",
        "rct_blank_randomised",
        "reverse_flag",
        "sem_flag",
        "terse_headings",
    ],
)
def test_the_message_for_a_faulty_file(name):
    with pytest.raises(DataError) as caught:
        meta_did(read_table(FAULTS / f"{name}.csv"), engine="live")
    snapshot, message = SNAPSHOTS / f"{name}.txt", f"{caught.value}\n"
    if os.environ.get("UPDATE_SNAPSHOTS"):
        snapshot.write_text(message, "utf-8")
    assert message == snapshot.read_text("utf-8")
