import subprocess

import pytest

from stress_stack.domain.errors import SpecError
from stress_stack.environment.pull_requests.endpoint import GitHubEndpoint, host_and_slug
from stress_stack.environment.pull_requests.records import Issue, Pull
from stress_stack.spec.edit import edit_spec
from stress_stack.spec.loader import load_spec
from support.github import SLUG, TOKEN, Answer, serving
from support.product import cli


def test_merges_squashes_and_single_rebased_commits_get_their_pull_request(shop, github):
    merge = shop.merge(10, "2026-01-10")
    squash = shop.change("Round totals (#11)")
    retitled = shop.change("A title of the merger's own")
    alone = shop.change("Only commit")
    shop.change("First of two")
    last = shop.change("Second of two")
    two = [("First of two", "2026-01-09"), ("Second of two\n\nMore.", "2026-01-09")]
    github.most_per_page = 2
    github.issue(1, "Totals are off", "<!-- Describe it -->\r\nBy a cent.", "2026-01-02")
    github.pull(10, merge, "Merged", "Fixes #1\n\n- [x] I added tests")
    github.pull(11, squash, "Round totals", commits=two)
    github.pull(12, retitled, "Retitled", commits=two)
    github.pull(13, alone, "Rebased", commits=[("Only commit", "2026-01-09")])
    github.pull(14, last, "A series", commits=two)
    github.pull(15, squash, "Closed unmerged", merged=False)
    github.pull(16, "f" * 40, "Merged into another branch")

    assert shop.ingest().pulls == {
        merge: Pull(10, "Merged", "Fixes #1", (Issue(1, "Totals are off", "By a cent."),)),
        squash: Pull(11, "Round totals", "", ()),
        retitled: Pull(12, "Retitled", "", ()),
        alone: Pull(13, "Rebased", "", ()),
    }
    assert {request.authorization for request in github.requests} == {f"Bearer {TOKEN}"}
    asked = {r.path.split("/")[1] for r in github.requests if "/commits" in r.path}
    assert asked == {"12", "13", "14"}


def test_only_issues_from_before_the_fix_are_kept(shop, github):
    merge, squash = shop.merge(10, "2026-01-05"), shop.change("Squashed (#11)")
    github.issue(1, "Before", "", "2026-01-02")
    github.issue(2, "After the first commit", "", "2026-01-07")
    github.issue(20, "After the pull request", "", "2026-01-15")
    github.issue(3, "Same number elsewhere", "", "2026-01-02")
    github.pull(4, "e" * 40, "Not an issue", day="2026-01-01")
    body = "Fixes #1, fixes #2, closes #20, closes other/repo#3, fixes #4, fixes #404. See #3."
    github.pull(10, merge, "Merged", body)
    github.pull(11, squash, "Squashed", body, commits=[("Squashed", "2026-01-05")])

    pulls = shop.ingest().pulls
    assert [[issue.title for issue in pulls[c].issues] for c in (merge, squash)] == [["Before"]] * 2


def test_github_is_asked_again_only_for_a_new_commit_or_when_forced(shop, github, monkeypatch):
    github.most_per_page = 2
    github.issue(1, "Old", "", "2025-12-01")
    for number in range(2, 9):
        commit = shop.change(f"Change (#{number})")
        github.pull(number, commit, "Change", "Fixes #1", day=f"2026-01-0{number}")
    first = shop.ingest()
    github.requests.clear()
    assert shop.ingest().ran == 0
    assert github.requests == []

    assert shop.ingest(force=["ingest"]).pulls == first.pulls
    assert [request.status for request in github.requests] == [304, 304]

    github.requests.clear()
    github.pull(9, shop.change("New (#9)"), "New")
    assert len(shop.ingest().pulls) == 8
    assert len(github.requests) == 2

    monkeypatch.delenv("GITHUB_TOKEN")
    without_token = shop.ingest()
    assert (len(without_token.pulls), without_token.ran, without_token.notes) == (8, 0, "")


def test_a_failure_is_a_note_and_the_next_run_resumes(shop, github):
    github.issue(1, "Bug", "", "2026-01-01")
    github.pull(2, shop.change("Older (#2)"), "Older", "Fixes #1")
    github.pull(3, shop.change("Newer (#3)"), "Newer")
    github.broken["issues/1"] = Answer(403, {"message": f"Not accessible by {TOKEN}"})

    partial = shop.ingest()
    assert [pull.number for pull in partial.pulls.values()] == [3]
    assert "403 Not accessible by ***" in partial.notes
    assert shop.ingest().ran == 0

    github.broken.clear()
    whole = shop.ingest()
    assert (len(whole.pulls), whole.notes) == (2, "")


@pytest.mark.parametrize("body", [b"<html>Sign in</html>", {"a": 1}, [1], [{"commit": "zz"}]])
def test_a_strange_answer_is_a_note(shop, github, body):
    github.script = [Answer(200, body)]
    assert "its answer" in shop.ingest().notes


def test_a_damaged_cache_is_fetched_again(shop, github):
    github.pull(2, shop.change("Change (#2)"), "Change")
    before = shop.ingest().pulls
    [cache] = (shop.root / ".stress_stack/store/pulls").iterdir()
    cache.write_bytes(cache.read_bytes()[:40])
    assert shop.ingest().pulls == before != {}


def test_plan_asks_nothing_and_the_token_is_kept_nowhere(shop, github):
    shop.commit("Test (#2)", {"tests/test_shop.py": "def test_it():\n    assert 1\n"})
    github.pull(2, shop.git("rev-parse", "HEAD").strip(), "Test")
    options = {"cwd": shop.root, "store": None, "env": github.variables}
    planned = cli("plan", "--out", "saved.plan", **options)
    assert github.requests == []
    ran = cli("ingest", **options)
    assert "1 pull request" in ran.err
    assert TOKEN not in planned.out + planned.err + ran.out + ran.err
    files = [path for path in shop.root.rglob("*") if path.is_file()]
    assert not [path for path in files if TOKEN.encode() in path.read_bytes()]


def test_fetching_needs_a_token_and_a_github_remote_unless_the_spec_decides(
    shop, github, monkeypatch
):
    github.pull(2, shop.change("Change (#2)"), "Change")
    shop.configure("fetch: false")
    assert shop.ingest().pulls == {}
    shop.configure()
    shop.git("remote", "set-url", "origin", f"https://forge.invalid/{SLUG}.git")
    assert shop.ingest().pulls == {}
    shop.git("remote", "set-url", "origin", f"https://github.com/{SLUG}")
    monkeypatch.delenv("GITHUB_TOKEN")
    assert shop.ingest().pulls == {}
    assert github.requests == []

    shop.git("remote", "remove", "origin")
    shop.configure("fetch: true")
    with pytest.raises(SpecError, match="github_repository"):
        shop.ingest()
    shop.configure(f"fetch: true, github_repository: {SLUG}")
    assert len(shop.ingest().pulls) == 1
    assert {request.authorization for request in github.requests} == {None}


def test_an_untrusted_spec_cannot_have_the_token_read_another_repository(shop, github):
    shop.configure("github_repository: acme/secret")
    with pytest.raises(SpecError, match="chooses what your token reads"):
        shop.ingest()
    assert github.requests == []


@pytest.mark.parametrize("name", ["stress.yaml", "stress.local.yaml"])
def test_only_the_user_names_the_api(shop, github, name):
    with serving() as other:
        shop.configure(f'github_api: "{other.api}"', name)
        subprocess.run(["git", "-C", shop.root, "add", "--force", name], check=True)
        with pytest.raises(SpecError, match="a repository's spec can't set it"):
            shop.ingest()
        assert other.requests == []
        shop.configure("", name)
        edit_spec(
            "stages.ingest.github_api", other.api, layer="user", file=shop.root / "stress.yaml"
        )
        shop.ingest()
        assert (len(other.requests), github.requests) == (1, [])


@pytest.mark.parametrize(
    ("host", "api", "token"),
    [
        ("", "https://api.github.com", TOKEN),
        ("code.example", "https://code.example/api/v3", "enterprise"),
        ("acme.ghe.com", "https://api.acme.ghe.com", "enterprise"),
    ],
)
def test_the_variables_of_gh_choose_the_host_and_token(tmp_path, monkeypatch, host, api, token):
    monkeypatch.delenv("GITHUB_API_URL")
    monkeypatch.setenv("GH_HOST", host)
    monkeypatch.setenv("GH_ENTERPRISE_TOKEN", "enterprise\n")
    endpoint = GitHubEndpoint.of(load_spec(folder=tmp_path))
    assert endpoint == GitHubEndpoint(api, token)
    assert endpoint.serves(host or "github.com")
    assert not endpoint.serves("github.com.example")


@pytest.mark.parametrize(
    "remote",
    [
        "git@github.com:acme/shop.js.git",
        "https://GitHub.com/acme/shop.js/",
        "ssh://git@github.com:22/acme/shop.js.git",
    ],
)
def test_remotes_are_read_in_each_spelling(remote):
    assert host_and_slug(remote) == ("github.com", "acme/shop.js")
