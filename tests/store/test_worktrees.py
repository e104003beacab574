import os
from pathlib import Path

import pytest

from stress_stack.store.git import git
from stress_stack.store.worktrees import (
    ChangeTracker,
    branch_of,
    commit_tree,
    differences,
    snapshot,
    temporary_worktree,
)


@pytest.fixture
def root(tmp_path: Path) -> Path:
    root = tmp_path / "project"
    for name in ("kept/a.txt", "left/b.txt"):
        (root / name).parent.mkdir(parents=True)
        (root / name).write_text("old\n")
    git(root, "init", "--quiet", "--initial-branch=main")
    git(root, "update-ref", "HEAD", commit_tree(root, snapshot(root), "Start", None))
    git(root, "reset", "--quiet")
    return root


@pytest.mark.parametrize(
    "setting",
    [
        "update-index --assume-unchanged kept/a.txt",
        "update-index --skip-worktree kept/a.txt",
        "update-index --split-index",
        "sparse-checkout set --cone --sparse-index kept",
    ],
)
def test_both_kinds_of_snapshot_see_an_edit_whatever_the_index_says(root, tmp_path, setting):
    git(root, *setting.split())
    index = (root / ".git/index").read_bytes()
    tracker = ChangeTracker(root, tmp_path / "tracker")
    tracker.create(root)
    before = tracker.snapshot()

    (root / "kept/a.txt").write_text("edited\n")

    assert tracker.changes_since(before)[0] == ("kept/a.txt",)
    assert [each.path for each in differences(root, "HEAD", snapshot(root))] == ["kept/a.txt"]
    assert (root / ".git/index").read_bytes() == index


def test_a_temporary_worktree_is_removed_even_if_it_was_damaged(root, tmp_path):
    with temporary_worktree(root, "HEAD", prefix="try-", branch="fix", parent=tmp_path) as folder:
        assert branch_of(folder) == "fix"
        (folder / ".git").write_text("damaged")

    assert not folder.parent.exists()
    assert len(git(root, "worktree", "list").splitlines()) == 1


@pytest.mark.parametrize(("name", "is_removed"), [("try-killed", True), ("precious", False)])
def test_only_our_own_leftover_worktree_is_removed(root, tmp_path, name, is_removed):
    left, record = tmp_path / name / "project", tmp_path / "record"
    git(root, "worktree", "add", "--quiet", "--detach", str(left))
    record.write_bytes(os.fsencode(left))

    with temporary_worktree(root, "HEAD", prefix="try-", parent=tmp_path, record=record):
        assert left.exists() != is_removed
    assert not record.exists()
