"""What git or GitHub refuses to do for `pr open`."""

import pytest

from support.github import Answer, serving
from support.merge_gate import HostedRepo


@pytest.fixture
def shop(tmp_path, monkeypatch):
    with serving() as github:
        yield HostedRepo(tmp_path, github, monkeypatch)


def test_force_does_not_drop_another_persons_commit(shop):
    shop.open()
    shop.commit("Theirs", {"theirs.txt": ""})
    shop.git("push", "--quiet", "origin", "HEAD:change")
    theirs = shop.on_remote("rev-parse", "change")
    shop.git("reset", "--quiet", "--hard", "HEAD~")
    shop.git("reflog", "expire", "--expire=now", "--all")
    shop.commit("Mine", {"mine.txt": ""})
    shop.judge()
    shop.cli("pr", "open", "--force", status=2)
    assert shop.on_remote("rev-parse", "change") == theirs


def test_a_refusal_is_explained_and_a_creation_is_never_repeated(shop, monkeypatch):
    github = shop.github
    shop.judge()
    github.script = [Answer(200, []), Answer(502)]
    assert "it answered 502" in shop.cli("pr", "open", status=2).err
    assert [request.method for request in github.requests] == ["GET", "POST"]
    shop.git("--git-dir", github.remote, "branch", "--move", "main", "renamed")
    assert "422 Validation Failed: base is invalid" in shop.cli("pr", "open", status=2).err
    assert "has no pull request" in shop.cli("pr", "status", status=2).err
    monkeypatch.delenv("GITHUB_TOKEN")
    assert "no token" in shop.cli("pr", "open", status=2).err
    monkeypatch.delenv("GITHUB_REPOSITORY")
    assert "github_repository" in shop.cli("pr", "open", status=2).err
