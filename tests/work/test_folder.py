"""The saved file of each review that a local dashboard keeps in the user's folder."""

import errno
from dataclasses import replace
from pathlib import Path

import pytest

from metadid_core.review import saved
from pages.shared.persistence.workspace import Workspace
from tests.tables import DATA

REVIEW = saved.loads((DATA / "saved" / "version-2.json").read_bytes())


@pytest.fixture
def workspace(tmp_path):
    (workspace := Workspace.of()).begin(REVIEW, "Knee pain", "opening")
    workspace.write_files(tmp_path)
    return workspace


def set_seed(workspace, seed, folder):
    workspace.change(workspace.work.with_settings(seed=seed), "the seed")
    workspace.write_files(folder)


def seeds(folder):
    return sorted(saved.loads(file.read_bytes()).work.settings.seed for file in folder.iterdir())


def test_an_untouched_example_has_no_file(tmp_path):
    workspace = Workspace.of()
    assert workspace.record, "the tab keeps even an example, for a reload"
    workspace.write_files(tmp_path / "reviews")
    assert not list(tmp_path.iterdir())


def test_one_file_follows_a_review_through_changes_a_reload_and_a_new_name(workspace, tmp_path):
    (file,) = tmp_path.iterdir()
    assert file.read_bytes() == saved.dumps(replace(REVIEW, title="Knee pain"))
    set_seed(workspace, 3, tmp_path)
    (reloaded := Workspace.of(workspace.record)).write_files(tmp_path)
    set_seed(reloaded, 4, tmp_path)
    assert (list(tmp_path.iterdir()), seeds(tmp_path)) == ([file], [4])
    reloaded.renamed(reloaded.record["slot"], "Gait")
    reloaded.write_files(tmp_path)
    assert [file.name.split()[0] for file in tmp_path.iterdir()] == ["Gait"]
    assert [saved.loads(file.read_bytes()).title for file in tmp_path.iterdir()] == ["Gait"]


def test_the_saved_file_has_the_latest_title_even_after_undo(workspace, tmp_path):
    set_seed(workspace, 3, tmp_path)
    workspace.renamed(workspace.record["slot"], "Gait")
    workspace.undo()
    assert (REVIEW.title, saved.loads(saved.dumps(workspace.review)).title) == ("", "Gait")


def test_two_tabs_and_two_reviews_of_one_name_keep_their_own_files(workspace, tmp_path):
    (other := Workspace.of(workspace.record)).write_files(tmp_path)
    for tab, seed in ((workspace, 3), (other, 4), (workspace, 5), (other, 6)):
        set_seed(tab, seed, tmp_path)
    workspace.begin(workspace.review, "Knee pain", "opening")
    workspace.write_files(tmp_path)
    set_seed(workspace, 7, tmp_path)
    assert seeds(tmp_path) == [5, 6, 7]


def test_a_file_that_the_user_has_changed_is_left_alone(workspace, tmp_path):
    (file,) = tmp_path.iterdir()
    file.write_text("my notes")
    set_seed(workspace, 3, tmp_path)
    assert file.read_text() == "my notes"
    assert file.with_stem(f"{file.stem} (2)").read_bytes() == saved.dumps(workspace.review)


@pytest.mark.parametrize("title", ["../../up", "C:\\a*b?", "NUL", "...", "𠮷" * 80])
def test_any_title_gives_one_file_in_the_folder(title, tmp_path):
    (workspace := Workspace.of()).begin(REVIEW, title, "opening")
    workspace.write_files(folder := tmp_path / "a" / "b")
    (file,) = tmp_path.rglob("*.json")
    assert file.parent == folder


def test_a_write_that_fails_halfway_leaves_the_last_version_and_is_tried_again(
    workspace, tmp_path, monkeypatch
):
    def fill_the_disk(path, _):
        path.write_text("{")
        raise OSError(errno.ENOSPC, "No space left on device")

    set_seed(workspace, 3, tmp_path)
    with monkeypatch.context() as disk, pytest.raises(OSError, match="No space"):
        disk.setattr(Path, "write_bytes", fill_the_disk)
        set_seed(workspace, 4, tmp_path)
    assert seeds(tmp_path) == [3]
    workspace.write_files(tmp_path)
    assert seeds(tmp_path) == [4]
