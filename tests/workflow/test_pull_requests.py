from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from stress_stack.spec.loader import load_spec
from stress_stack.workflow.pull_requests.actions import NotReadyError, merge_pull
from stress_stack.workflow.pull_requests.description import with_section
from stress_stack.workflow.pull_requests.media import BRANCH
from support.github import TOKEN, WEB, Answer, serving
from support.merge_gate import HostedRepo
from support.repos import write

PNG = b"\x89PNG\r\n\x1a\n\0"


@pytest.fixture
def shop(tmp_path, monkeypatch):
    with serving() as github:
        yield HostedRepo(tmp_path, github, monkeypatch)


@pytest.fixture
def github(shop):
    return shop.github


def test_only_what_passed_the_gate_is_pushed(shop, github):
    shop.passes()
    assert "gate --pr" in shop.cli("pr", "open", status=2).err
    shop.write({"more.txt": "uncommitted\n"})
    shop.judge()
    assert "Commit all your files" in shop.cli("pr", "open", status=2).err
    shop.commit("Add a test", {"tests/a": ""})
    shop.judge(status=1)
    assert "tests/a: added" in shop.cli("pr", "open", status=2).err
    shop.git("switch", "--quiet", "main")
    shop.judge()
    assert "a branch of its own" in shop.cli("pr", "open", status=2).err
    assert shop.on_remote("branch", "--format=%(refname:short)") == ["main"]
    assert not github.requests


def test_opening_again_updates_and_keeps_what_people_wrote(shop, github, tmp_path):
    write(tmp_path, {"body.md": f"\ufeffFirst {TOKEN}\r\n".encode()})
    shop.judge()
    first = shop.cli("pr", "open", "--body", tmp_path / "body.md", "--draft", "--json").json
    pull = github.pulls[first["number"]]
    assert (first["created"], pull["title"], pull["draft"]) == (True, "Mend the app", True)
    assert "\nFirst [redacted]\n" in pull["body"]
    pull["body"] = "Above\r\n" + pull["body"].replace("\n", "\r\n") + "\r\nBelow"
    shop.write({"app.txt": "newer\n"})
    shop.git(
        "commit", "--quiet", "--all", "--amend", "--no-edit", date="2099-01-01"
    )  # for the reflog
    shop.judge()
    assert "Can't push change" in shop.cli("pr", "open", status=2).err
    again = shop.cli("pr", "open", "--force", "--title", "Better", "--json").json
    assert (again["created"], list(github.pulls), pull["title"]) == (False, [1], "Better")
    assert shop.on_remote("rev-parse", "change") == [again["head"]]
    assert pull["body"].startswith("Above\r\n")
    assert pull["body"].endswith("\r\nBelow")
    assert "First" in pull["body"]
    assert pull["body"].count("### Gate") == 1
    assert shop.git("rev-parse", "HEAD^{tree}")[:12] in pull["body"]


def test_it_is_watched_until_it_may_be_merged(shop, github, tmp_path, monkeypatch):
    def state(status, *arguments):
        return shop.cli("pr", "status", "--json", *arguments, status=status).json

    shop.commit("Add CI", {".github/workflows/ci.yml": ""})
    head, github.most_per_page = shop.open().head, 1
    github.pulls[1]["updated_at"] = datetime.now(UTC).isoformat()
    assert state(3)["pending"] == ["no check has reported yet"]
    github.check(head, "lint", "skipped")
    github.check(head, "tests", "timed_out")
    github.status(head, "deploy", "pending")
    github.review(1, "reviewer", "CHANGES_REQUESTED")
    github.review(1, "reviewer", "COMMENTED")
    first = github.comment(1, "reviewer", "Why?\x1b[2J", path="app.txt", line=None)
    second = github.comment(
        1, "reviewer", "Well?", path="app.txt", line=1, in_reply_to_id=first["id"]
    )
    github.pulls[1]["mergeable"] = False
    blockers = ["tests failed", "reviewer asks for changes", "it conflicts with main"]
    assert state(1, "--wait", 600)["blockers"] == blockers
    assert "on app.txt:outdated\n  | Why?\\x1b[2J" in shop.cli("pr", "status", 1, status=1).out
    assert "tests failed" in shop.cli("pr", "merge", status=1).out

    write(tmp_path, {"reply.md": "Because."})
    shop.cli("pr", "comment", "--body", tmp_path / "reply.md", "--reply-to", second["id"])
    assert github.comments[1][-1]["in_reply_to_id"] == first["id"]
    github.check(head, "tests", "success")
    github.review(1, "reviewer", "APPROVED")
    github.pulls[1]["mergeable"] = True
    assert state(3)["pending"] == ["deploy is running"]
    with monkeypatch.context() as patch:
        patch.setattr("time.sleep", lambda _: github.status(head, "deploy", "success"))
        assert state(0, "--wait", 600)["ready"]

    with pytest.raises(NotReadyError, match="was not judged"):
        merge_pull(load_spec(folder=shop.root), head="0" * 40)
    merged = shop.cli("pr", "merge", "--json").json
    assert shop.on_remote("rev-parse", "main") == [merged["commit"]]
    assert shop.cli("pr", "merge", "--json").json == merged
    assert state(0)["state"] == "merged"


def test_media_replace_their_own_section_and_go_to_their_own_branch(shop, github, tmp_path):
    shop.open(body="Summary")
    assert "No evidence" in shop.cli("pr", "media", status=2).err
    files = {"cart-before.png": PNG + b"1", "cart-after.PNG": PNG + b"2", "demo.gif": b"GIF89a\0"}
    write(tmp_path, files | {"flow.mmd": "graph TD\n  a --> b\n"})
    for side, name in zip(("before", "after", "after"), files, strict=True):
        shop.cli("evidence", "add", side, tmp_path / name)
    markup = "```\n</table> <!-- /stress-stack:media -->\n@someone"
    shop.cli("evidence", "add", "after", "--text", markup, "--name", "<b>`|")
    assert len(shop.cli("pr", "media", "--json").json["uploaded"]) == 3
    github.pulls[1]["body"] += "\n\nBelow"
    write(tmp_path, {"cart-after.PNG": PNG + b"3"})
    shop.cli("evidence", "add", "after", tmp_path / "cart-after.PNG")
    for diagram in (("--diagram", tmp_path / "flow.mmd"), ()):
        done = shop.cli("pr", "media", *diagram, "--json").json

    page = MarkdownIt().render(github.pulls[1]["body"])
    assert (page.count("</table>"), page.count("<tr>"), page.count("<img")) == (1, 4, 3)
    assert "<code>&lt;b&gt;`|</code>" in page
    assert '<code class="language-mermaid">graph TD' in page
    assert page.index("Summary") < page.index("<table>") < page.index("Below")
    held = shop.on_remote("ls-tree", "--name-only", BRANCH)
    assert len(held) == 4
    assert set(done["uploaded"]) < {f"{WEB}/blob/{BRANCH}/{name}" for name in held}
    assert all(f'src="{url}?raw=true"' in page for url in done["uploaded"])
    assert shop.on_remote("rev-list", "--count", BRANCH) == ["2"]
    assert shop.git("status", "--porcelain") == ""


MARKS = ("<!-- stress-stack:a -->", "<!-- /stress-stack:a -->")


@given(st.lists(st.sampled_from((*MARKS, "\n", "text", "\\1"))).map("".join), st.booleans())
def test_a_section_is_replaced_whatever_it_held(content, has_orphan):
    theirs = f"{MARKS[0]}\nTheirs" if has_orphan else "Theirs"
    assert with_section(with_section(theirs, "a", content), "a", "new") == (
        f"{theirs}\n\n{MARKS[0]}\n\nnew\n\n{MARKS[1]}"
    )


def test_a_fine_grained_token_reads_checks_through_actions(shop, github):
    def denied(permission):
        said = {"message": "Resource not accessible by personal access token"}
        return Answer(403, said, {"X-Accepted-GitHub-Permissions": f"{permission}=read"})

    def state(status, ending, jobs):
        runs = [{"id": n, "workflow_id": 7, "name": "CI", "conclusion": ending} for n in (2, 1)]
        listed = [{"name": "tests", "status": "completed", "conclusion": each} for each in jobs]
        github.broken["actions/runs"] = Answer(200, {"workflow_runs": runs})
        github.broken["actions/runs/2/jobs"] = Answer(200, {"jobs": listed})
        found = shop.cli("pr", "status", "--json", status=status).json
        return found["blockers"] + found["pending"]

    head = shop.open().head
    github.broken = {"check-runs": denied("checks"), "actions/runs": denied("actions")}
    assert 'the permission "Actions: read"' in shop.cli("pr", "status", status=2).err
    assert f"head_sha={head}" in github.requests[-1].path
    assert state(1, "failure", ["failure"]) == ["tests failed"]
    assert state(1, "startup_failure", []) == ["CI failed"]
    assert state(3, None, ["success"]) == ["CI is running"]
    github.pulls[1]["mergeable_state"] = "unstable"
    assert "this token can't read" in state(3, "success", ["success"])[0]
    assert "not ready" in shop.cli("pr", "merge", status=1).out
    github.pulls[1]["mergeable_state"] = "clean"
    assert state(0, "success", ["success"]) == []
    for answer, cure in (
        (denied("statuses"), '"Commit statuses: read"'),
        (Answer(403, {}), "read its commit statuses"),
        (Answer(401, {"message": "Bad credentials"}), "expired"),
    ):
        github.broken["/status"] = answer
        assert cure in shop.cli("pr", "status", status=2).err
