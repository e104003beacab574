import json
import os
import shutil

import pytest

from stress_stack.domain.errors import InputError
from stress_stack.store.delivery import deliver, drift
from stress_stack.store.objects import Objects
from stress_stack.store.trees import Tree, walk
from support.repos import write


@pytest.fixture
def tree(tmp_path):
    return lambda files: Tree.of(Objects(tmp_path / "objects"), files)


def test_only_an_owners_entries_are_replaced(tmp_path, tree):
    out = tmp_path / "out"
    deliver(out, "emit", "1", tree({"tasks/a": b"a", "old": b""}))
    deliver(out, "bundle", "1", tree({"repo/r": b"r"}))
    (out / "notes.txt").write_text("mine")
    deliver(out, "emit", "2", tree({"tasks/b": b"b"}))
    found = {str(path.relative_to(out)) for path in out.glob("[!.]*/*")}
    assert found == {"tasks/b", "repo/r"}
    assert ((out / "notes.txt").read_text(), (out / "old").exists()) == ("mine", False)


def test_what_someone_else_wrote_is_never_replaced(tmp_path, tree):
    (tmp_path / "theirs").mkdir()
    (tmp_path / "theirs/data").write_text("mine")
    with pytest.raises(InputError, match="did not write it"):
        deliver(tmp_path / "theirs", "emit", "1", tree({"a": b""}))
    deliver(tmp_path / "ours", "emit", "1", tree({"a": b""}))
    (tmp_path / "ours/b").write_text("mine")
    with pytest.raises(InputError, match="did not write it"):
        deliver(tmp_path / "ours", "emit", "2", tree({"b": b""}))
    assert (tmp_path / "ours/b").read_text() == (tmp_path / "theirs/data").read_text() == "mine"


def test_drift_is_named_and_litter_is_not(tmp_path, tree):
    out = tmp_path / "out"
    deliver(out, "emit", "1", tree({"tasks/a": b"a"}))
    (out / "tasks/__pycache__").mkdir()
    (out / "tasks/__pycache__/a.pyc").touch()
    assert drift(out, "emit", "1") is None
    assert drift(out, "emit", "2") == "out/ does not hold this result"
    (out / "tasks/a").write_text("longer")
    assert drift(out, "emit", "1") == "out/tasks was changed"


def kept(folder):
    shelf = folder / ".stress-stack/kept"
    files = (path for path in shelf.rglob("*") if path.is_file())
    return {"/".join(path.relative_to(shelf).parts[1:]): path.read_text() for path in files}


@pytest.mark.parametrize("linked", [False, True])
def test_what_the_user_added_or_edited_is_moved_aside_and_named(tmp_path, tree, linked):
    out, notes = tmp_path / "out", []
    ours = {"tasks/a/same": b"1", "tasks/a/edited": b"2", "tasks/b/x": b"3", "gone": b"4"}
    deliver(out, "emit", "1", tree(ours), linked)
    before = (out / "tasks/a/edited").stat()
    mine = dict.fromkeys(("tasks/a/edited", "tasks/a/.git/HEAD", "tasks/c/new", "gone"), "9")
    mine["tasks/b/__pycache__/notes"] = "9"
    write(out, mine | {"tasks/a/__pycache__/x.pyc": "", "tasks/.DS_Store": ""})
    os.utime(out / "tasks/a/edited", ns=(before.st_atime_ns, before.st_mtime_ns))

    deliver(out, "emit", "2", tree({"tasks/a/same": b"5"}), linked, notes.append)
    assert kept(out) == mine
    assert list(walk(out / "tasks")) == ["a/same"]
    (note,) = notes
    assert "tasks/a/edited" in note and str(out / ".stress-stack/kept") in note


def test_a_copy_with_other_times_is_still_ours(tmp_path, tree):
    deliver(tmp_path / "out", "emit", "1", tree({"tasks/a": b"a"}))
    copy = shutil.copytree(tmp_path / "out", tmp_path / "copy", copy_function=shutil.copyfile)
    deliver(copy, "emit", "2", tree({"tasks/b": b"b"}), tell=pytest.fail)
    assert kept(copy) == {}


def test_a_link_in_place_of_an_entry_is_not_followed(tmp_path, tree):
    out = tmp_path / "out"
    deliver(out, "emit", "1", tree({"tasks/a": b"a"}))
    (out / "tasks").rename(tmp_path / "moved")
    (out / "tasks").symlink_to(tmp_path / "moved")
    deliver(out, "emit", "2", tree({"tasks/b": b"b"}))
    assert list(walk(tmp_path / "moved")) == ["a"]


def test_what_a_killed_run_had_taken_out_is_saved_by_the_next(tmp_path, tree):
    out = tmp_path / "out"
    deliver(out, "emit", "1", tree({"tasks/a": b"a"}))
    write(out, {"tasks/mine": "mine"})
    (old := out / ".stress-stack/draft-emit-0/old").mkdir(parents=True)
    (out / "tasks").rename(old / "tasks")
    deliver(out, "emit", "2", tree({"tasks/b": b"b"}))
    assert kept(out) == {"tasks/mine": "mine"}


def test_a_receipt_of_the_first_release_vouches_only_for_untouched_entries(tmp_path, tree):
    out = tmp_path / "out"
    deliver(out, "emit", "1", tree({"tasks/a": b"a", "tasks/b": b"b", "repo/r": b"r", "f": b"f"}))
    (out / ".stress-stack/emit.files").unlink()
    write(out, {"tasks/a": "mine", "repo/.git/HEAD": "mine"})
    deliver(out, "emit", "2", tree({"tasks/b": b"b", "repo/r": b"new", "f": b"new"}))
    assert kept(out) == {"tasks/a": "mine", "repo/.git/HEAD": "mine"}


@pytest.mark.parametrize("name", ["../theirs", "..", "{folder}/theirs", "", ".git", "a/../.."])
def test_a_receipt_can_name_only_its_own_folders_entries(tmp_path, tree, name):
    out = tmp_path / "out"
    receipt = {"key": "1", "stamps": {name.format(folder=tmp_path): ""}, "format_version": 1}
    write(out, {".stress-stack/emit.json": json.dumps(receipt), ".git/HEAD": "", "../theirs": ""})
    deliver(out, "emit", "2", tree({"a": b""}))
    assert (tmp_path / "theirs").exists() and (out / ".git/HEAD").exists()


@pytest.mark.parametrize("name", [".DS_Store", ".gitkeep"])
def test_a_folder_with_only_a_placeholder_is_empty(tmp_path, tree, name):
    write(tmp_path, {f"out/{name}": "x"})
    deliver(tmp_path / "out", "emit", "1", tree({"a": b""}))
    assert (tmp_path / "out/a").exists() and (tmp_path / "out" / name).read_text() == "x"
