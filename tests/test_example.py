import subprocess
from pathlib import Path

import pytest

from support.example import BUILD_SCRIPT, build_example

HEAD = "b38fc2d83c15b9ff67a546712e5c3abcd00ff17d"
TAGS = {
    "v0.2.0": "0937093e515c7359954dbd382f1c95733cd30d5d",
    "v0.3.0": "2f3e46cd36cc285131d19fd27da0528b37d1d388",
    "v0.4.0": "7dde765d446178b46a573bd055ad1bf17b41e906",
}


def git(repo: Path, *args: str) -> str:
    return subprocess.check_output(["git", "-C", repo, *args], text=True).strip()


def test_commit_and_tag_ids_do_not_depend_on_the_users_git_settings(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    config = tmp_path / "gitconfig"
    config.write_text("[commit]\ngpgsign = true\n[core]\nautocrlf = true\n[merge]\nlog = true\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(config))
    monkeypatch.setenv("GIT_COMMITTER_NAME", "Another")
    monkeypatch.setenv("TZ", "Asia/Tokyo")

    repo = build_example(tmp_path / "with space")

    assert git(repo, "rev-parse", "main") == HEAD
    assert {tag: git(repo, "rev-parse", tag) for tag in git(repo, "tag").split()} == TAGS
    assert git(repo, "status", "--porcelain") == ""


def test_each_tag_is_on_its_release(tmp_path: Path) -> None:
    repo = build_example(tmp_path / "tallybook")

    for tag in TAGS:
        version = tag.removeprefix("v")
        assert git(repo, "log", "-1", "--format=%s", tag) == f"Release {version}"
        assert f'version = "{version}"' in git(repo, "show", f"{tag}:pyproject.toml")
        assert git(repo, "show", f"{tag}:CHANGELOG.md").startswith(f"# Changelog\n\n## {version}\n")


def test_the_commits_that_stored_tasks_name_keep_their_ids(tmp_path: Path) -> None:
    repo = build_example(tmp_path / "tallybook")

    assert git(repo, "rev-parse", "v0.2.0^{commit}") == "23da5f93c948cad508ee4851c9491594db01727b"


def test_a_folder_in_use_is_left_alone(tmp_path: Path) -> None:
    (tmp_path / "notes").write_text("mine")

    result = subprocess.run(["bash", BUILD_SCRIPT, tmp_path], capture_output=True, text=True)

    assert result.returncode == 2
    assert "already exists" in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["notes"]
