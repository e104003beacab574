import os

import pytest

from stress_stack.domain.errors import InputError
from stress_stack.store.objects import Objects
from stress_stack.store.repository import Repository, is_url, without_credentials
from stress_stack.store.trees import Tree
from support.repos import Repo


@pytest.fixture
def repo(tmp_path):
    made = Repo(tmp_path / "repo")
    made.commit("first", {"a.py": "1\n"})
    return made


def test_a_tree_keeps_its_id_and_its_bytes(repo, tmp_path):
    odd = os.fsdecode(b"caf\xe9.txt")
    (repo.root / "link").symlink_to("a.py")
    commit = repo.commit("odd", {odd: b"\r\n\0", "x/y/z": b"", ".gitattributes": "x export-ignore"})
    objects = Objects(tmp_path / "objects")
    with Repository.containing(repo.root / "x").importer(objects) as tree_of:
        tree = tree_of(commit)
    assert tree.digest == repo.git("rev-parse", "HEAD^{tree}").strip()
    tree.write_to(tmp_path / "copy")
    assert Tree.read_from(objects, tmp_path / "copy").digest == tree.digest


def test_history_gives_a_merge_its_change_from_the_first_parent(repo):
    repo.git("switch", "--quiet", "--create", "side")
    side = repo.commit(":looks like a change\n\nbody", {"b c.py": "2\n"})
    repo.git("switch", "--quiet", "main")
    repo.commit("nothing")
    repo.git("merge", "--quiet", "--no-ff", "side", "--message", "merge", date="2026-02-03")
    repository = Repository.containing(repo.root)
    merge, *rest = repository.history(repository.resolve("HEAD"), 10)
    assert (merge.paths, merge.date, len(merge.parents)) == (("b c.py",), "2026-02-03", 2)
    assert repository.merged_by(merge) == [side]
    assert {c.message.strip(): c.paths for c in rest} == {
        "nothing": (),
        ":looks like a change\n\nbody": ("b c.py",),
        "first": ("a.py",),
    }


def test_a_mirror_follows_its_remote(repo, tmp_path):
    url = repo.root.as_uri()
    Repository.mirror(url, tmp_path / "mirrors")
    newer = repo.commit("second", {"a.py": "2\n"})
    repo.git("tag", "release-1.2.0")
    mirror = Repository.mirror(url, tmp_path / "mirrors")
    assert (mirror.resolve("HEAD"), mirror.version(newer)) == (newer, "1.2.0")


def test_a_ref_is_never_an_option(repo):
    with pytest.raises(InputError, match="no branch, tag or commit"):
        Repository.containing(repo.root).resolve("--all")


def test_urls_are_told_from_paths_and_lose_their_credentials():
    assert [is_url(s) for s in ("git@h.invalid:a/b", "file:///a", "a/b", "../a@b")] == [1, 1, 0, 0]
    assert without_credentials("https://me:p@ss@h.invalid/a") == "https://h.invalid/a"


def test_a_repository_that_is_committed_inside_another_is_refused(repo):
    repo.git("init", "--quiet", "--bare", "inner")
    assert Repository.containing(repo.root / "inner").is_bare
    repo.commit("Hold a repository")
    with pytest.raises(InputError, match="is committed inside"):
        Repository.containing(repo.root / "inner")
