"""`work overnight`: reading a queue, running it, and merging what it finishes."""

from types import SimpleNamespace

import pytest

from stress_stack.domain.errors import InputError
from stress_stack.spec.workflow_keys import WorkKeys
from stress_stack.workflow.overnight.auto_merge import as_strict
from stress_stack.workflow.overnight.queue import read_queue
from support.github import serving
from support.repos import write
from support.work_runs import SHORT, ScriptedProject, edits, plans


@pytest.fixture
def shop(tmp_path, monkeypatch):
    with serving() as github:
        yield ScriptedProject(tmp_path, monkeypatch, github)


def test_overnight_takes_no_merge_policy_from_a_layer(shop):
    shop.open(work=SHORT | {"playbooks": {"careful": {"approve": ["implement"]}}})
    write(shop.root, {"stress.local.yaml": "work: {overnight: {merge: squash, min_checks: 0}}"})
    write(shop.scripts, {"queue.yaml": "[Greet, {request: Wait, playbook: careful}]"})
    greet, wait = shop.work("overnight", shop.scripts / "queue.yaml", status=1)["items"]
    assert (greet["outcome"], greet["note"]) == ("opened", "Not merged: main allows no merge.")
    assert (wait["outcome"], wait["stop"]) == ("waiting", "implement")


def test_overnight_waits_for_checks_and_begins_nothing_once_its_time_is_up(shop, monkeypatch):
    policy = {"merge": "squash", "merge_paths": ["docs"], "min_checks": 2}
    shop.open(work=SHORT | {"overnight": policy, "media": False})
    shop.script(plan=plans("ls docs"), implement=edits("mkdir docs; echo hello > docs/a.md"))
    write(shop.scripts, {"queue.md": "- Greet\n- Later\n"})
    turns = [("lint", "success"), ("tests", None), ("tests", "failure")]
    hours = [0]

    def pause(_):
        hours[0] += 1
        shop.github.check(shop.github.pulls[1]["head"]["sha"], *turns.pop(0))

    monkeypatch.setattr("stress_stack.workflow.overnight.auto_merge.sleep", pause)
    monkeypatch.setattr("stress_stack.workflow.overnight.run.monotonic", lambda: hours[0] * 3600)
    greet, later = shop.work("overnight", shop.scripts / "queue.md", "--for", "2h", status=1)[
        "items"
    ]
    assert (greet["note"], turns) == ("Not merged: tests failed.", [])
    assert (later["outcome"], later["note"]) == ("not started", "The time was up.")
    assert "<table>" not in shop.github.pulls[1]["body"]

    shop.repo.git("worktree", "remove", greet["folder"])
    shop.github.check(shop.github.pulls[1]["head"]["sha"], "tests", "success")
    write(shop.scripts, {"queue.md": "- Greet\n"})
    assert shop.work("overnight", shop.scripts / "queue.md")["items"][0]["outcome"] == "merged"
    assert shop.remote_git("show", "main:docs/a.md") == "hello"


@pytest.mark.parametrize(
    ("own", "yes", "is_strict"),
    [
        ({"min_score": 9, "approve": ("push",)}, (), True),
        ({}, ("push",), False),
        ({"approve": ()}, (), False),
        ({"min_score": 7}, (), False),
        ({"confirm_role": "worker"}, (), False),
        ({"steps": {"review": {"command": "true"}}}, (), False),
    ],
)
def test_a_run_that_a_layer_eased_is_not_merged(own, yes, is_strict):
    policy = WorkKeys(overnight={"merge": "squash", "approve": ("recon", "plan", "review")})
    run = SimpleNamespace(playbook="feature", yes=yes)
    assert as_strict(WorkKeys(**own), policy, run) is is_strict


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("q.md", "# Tonight\n\nSome prose.\n\n- [ ] **Bug:** One\n  - more\n- [x] Old\n* Two\n"),
        ("q.txt", "\ufeff1. bug: One\r\n   - more\r\n\r\n2) Two\r\n\r\nThanks.\r\n"),
        ("q.md", "- bug: One  \r  - more\r- Two\r"),
        ("q.md", "---\ntags:\n- a\n---\n- bug: One\n  - more\n<!--\n- Not yet\n-->\n* * *\n- Two"),
        ("q.md", "-\xa0[\xa0]\xa0bug:\xa0One\n  - more\n-\xa0Two"),
        ("q.md", "Tonight\n===\n3. bug: One\n  - more\n\n<div>\n4. Two\n5.\n"),
        ("q.md", "\u2022 bug: One\n\t- more\n  <!-- later -->\n\u2022 <!-- soon --> Two"),
        ("q.yaml", "- Bug: |-\n    One\n    - more\n- Two\n"),
        ("q.YML", '- {request: "One\\n- more", playbook: BUG}\n- Two\n'),
    ],
)
def test_a_queue_is_read_as_people_write_it(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    items = read_queue(tmp_path / name, ["bug"])
    assert [(i.playbook, i.request) for i in items] == [("bug", "One\n- more"), (None, "Two")]


@pytest.mark.parametrize("bullet", ["- ", ""])
def test_code_in_a_queue_stays_in_its_request(tmp_path, bullet):
    requests = [
        "Escape <!-- in titles",
        "Apply this:\n\n```diff\n- old\n# kept\n+ new\n```",
        "Last",
    ]
    (tmp_path / "q.md").write_text("\n".join(bullet + text for text in requests))
    assert [item.request for item in read_queue(tmp_path / "q.md", ["bug"])] == requests


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"- One\n```\ncode\n- Two\n", "q.md:2: this block of code is never closed"),
        (b"- One\n- Caf\xe9\n", "q.md:2: byte 0xe9 is not UTF-8"),
    ],
)
def test_a_queue_that_would_be_misread_is_refused(tmp_path, content, message):
    (tmp_path / "q.md").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_queue(tmp_path / "q.md", ["bug"])
