"""Each playbook, later edits, steps of the spec's own, and merging overnight."""

import json
from contextlib import suppress
from pathlib import Path

import pytest

from stress_stack.domain.errors import InputError
from stress_stack.spec.loader import load_spec
from stress_stack.spec.trust import UntrustedError
from stress_stack.store.records import NewerFormatError
from stress_stack.workflow.work.runs import WorkRunStore
from stress_stack.workflow.work.start import WorkRequest, start_run
from support.github import serving
from support.repos import write
from support.work_runs import LOCAL, SHORT, ScriptedProject, edits, plans, says, trail


@pytest.fixture
def shop(tmp_path, monkeypatch):
    with serving() as github:
        yield ScriptedProject(tmp_path, monkeypatch, github)


def test_a_yes_and_the_verdicts_hold_only_for_the_files_that_they_saw(shop):
    shop.open(work=SHORT)
    assert shop.work("start", "Hello", "--yes", "plan,review")["stop"] == "push"
    write(shop.root, {"late.txt": "slipped in\n"})
    run = shop.work("approve")
    assert trail(run)[-4:] == ["pr failed", "gate passed", "review passed", "pr waiting"]
    assert "slipped in" in shop.brief("review", 2) and not shop.pushes("work/hello")
    assert shop.work("approve")["state"] == "done"

    assert shop.work("reject", "--feedback", "Greet twice")["stop"] == "push"
    assert "Greet twice" in shop.brief("implement", 2)
    assert shop.work("approve")["events"][-1]["summary"].startswith("updated")
    log = shop.remote_git("log", "--format=%s", "main..work/hello")
    assert (log.split("\n"), len(shop.github.pulls)) == (["Greet twice", "Hello"], 1)


def test_an_agent_environment_starts_the_agent(shop, monkeypatch):
    monkeypatch.setenv("CONDUCTOR_SESSION_ID", "1")
    run = shop.open(work=LOCAL).work("start", "Hello")
    assert run["state"] == "caller" and "In Conductor" in run["message"]
    assert shop.work("submit", "--failed", status=1)["state"] == "blocked"
    assert shop.work("resume")["state"] == "caller"
    write(shop.root, {"app.txt": "hello\n"})
    assert shop.submit()["state"] == "done"


def test_a_migration_runs_its_phases_one_after_another(shop):
    shop.open(work={"chain": ["plan", "implement", "gate", "review"], "approve": []})
    checks = [
        {"covers": ["R1"], "command": "cat app.txt new.txt", "phase": 1, "temporary": True},
        {"covers": ["R1"], "command": "test ! -e app.txt", "phase": 2},
    ]
    steps = [{"do": "Move", "covers": ["R1"], "phase": phase} for phase in (1, 2)]
    shop.script(
        plan_1=plans("true"),
        plan=says(phases=["Add the new", "Drop the old"], steps=steps, checks=checks),
        implement_1=edits("cp app.txt new.txt"),
        implement_2=edits("true"),
        implement_3=edits("rm app.txt"),
    )
    run = shop.work("start", "Rename it", "--playbook", "migration")
    assert shop.calls() == [
        "plan",
        "plan",
        "implement",
        "review",
        "implement",
        "implement",
        "review",
    ]
    assert "2 of 2: Drop the old" in shop.brief("implement", 2) and run["state"] == "done"
    log = shop.repo.git("log", "--format=%s", "--name-status", "main..")
    assert log.split() == [
        "Drop",
        "the",
        "old",
        "D",
        "app.txt",
        "Add",
        "the",
        "new",
        "A",
        "new.txt",
    ]


@pytest.mark.parametrize(
    ("playbook", "step", "unfit", "fit", "idle", "complaint"),
    [
        ("bug", "reproduce", "true", "grep 5 app.txt", "echo 9", "must pass now"),
        ("refactor", "pin", "false", "grep . app.txt", "true", "must pass now"),
        ("performance", "baseline", "echo fast", "cat app.txt", "echo 9.9", "a gain of 1.0%"),
    ],
)
def test_a_playbook_holds_the_change_to_its_proof(
    shop, playbook, step, unfit, fit, idle, complaint
):
    shop.open({"app.txt": "10\n"}, work=LOCAL)
    probe = says(command="sh probe.sh")
    shop.script(
        **{f"{step}_1": f"echo '{unfit}' > probe.sh\n{probe}"},
        **{step: f"echo '{fit}' > probe.sh\n{probe}"},
        implement_1=edits(f"{idle} > app.txt"),
        implement_2=edits("echo 'echo 1' > probe.sh"),
        implement_3=edits(f"echo '{fit}' > probe.sh; echo 5 > app.txt"),
    )
    run = shop.work("start", "Do it", "--playbook", playbook)
    assert trail(run)[:2] == [f"{step} refused", f"{step} passed"]
    assert complaint in shop.brief("implement", 2)
    assert "probe.sh was edited" in shop.brief("implement", 3) and run["state"] == "done"


def test_a_command_step_falls_back_a_bounded_number_of_times(shop):
    lint = {"command": "echo untidy; test -e tidy", "after": "implement", "retries": 1}
    shop.open(work=LOCAL | {"steps": {"lint": lint}})
    assert [s["name"] for s in shop.work("show")["steps"]] == ["implement", "lint", "gate"]
    with pytest.raises(UntrustedError, match=r"work\."):
        start_run(load_spec(), WorkRequest("Hello"), print)
    run = shop.work("start", "Hello", status=1)
    assert trail(run) == ["implement passed", "lint failed"] * 2
    assert "untidy" in shop.brief("implement", 2)
    with pytest.raises(InputError, match="is open in this checkout"):
        shop.work("start", "Another")
    assert shop.work("abandon")["state"] == "abandoned"
    with pytest.raises(InputError, match="uncommitted changes: app"):
        shop.work("start", "Another")
    stored = WorkRunStore.of(shop.root).folder / "hello/run.json"
    stored.write_text(json.dumps({"format_version": 2}))
    with pytest.raises(NewerFormatError, match="has format 2"):
        shop.work("status", "hello")


def test_overnight_merges_only_what_the_base_allows(shop):
    policy = {"merge": "squash", "merge_paths": ["app.txt"], "min_checks": 0}
    shop.open(work=SHORT | {"overnight": policy})
    shop.script(implement_1="exit 3", implement_3=edits("echo hello > other.txt"))
    write(shop.scripts, {"queue.md": "- Crash\n- Greet\n- Stray\n"})
    night = shop.work("overnight", shop.scripts / "queue.md", status=1)
    assert [item["outcome"] for item in night["items"]] == ["blocked", "merged", "opened"]
    assert shop.remote_git("show", "main:app.txt") == "start\nhello"
    report = Path(night["report"]).read_text()
    assert "merge_paths does not list other.txt" in report
    assert report.index("work resume crash-") < report.index("## Finished")
    assert shop.repo.git("status", "--porcelain", "--branch") == "## main\n"
    calls = shop.calls()
    assert shop.work("overnight", shop.scripts / "queue.md", status=1) == night
    assert shop.calls() == calls


class Killed(BaseException):
    pass


def test_a_kill_before_each_write_costs_no_second_commit_push_or_pull_request(shop, monkeypatch):
    shop.open(work=SHORT | {"approve": []})
    steps = [{"do": "Move", "covers": ["R1"], "phase": phase} for phase in (1, 2)]
    checks = [{"covers": ["R1"], "command": "true", "phase": phase} for phase in (1, 2)]
    shop.script(
        plan=says(phases=["One", "Two"], steps=steps, checks=checks),
        implement=edits('grep -o "^. of 2" "$SCRIPTS/brief.$step.$n" > app.txt'),
    )
    save, met = WorkRunStore.save, set()

    def mortal(ledger, run):
        last = run.events[-1].outcome if run.events else None
        moment = (run.state, run.step, run.phase, run.is_past, bool(run.pushed), last)
        if run.events and moment not in met:
            met.add(moment)
            raise Killed
        save(ledger, run)

    monkeypatch.setattr(WorkRunStore, "save", mortal)
    command = ["start", "Move", "--playbook", "migration", "--worktree"]
    for _ in range(100):
        with suppress(Killed):
            assert shop.work(*command)["state"] == "done"
            break
        command = ["resume"]
    assert len(met) > 20 and shop.work("status")["state"] == "done"
    assert shop.remote_git("log", "--format=%s", "main..work/move").split() == ["Two", "One"]
    assert (shop.pushes("work/move"), len(shop.github.pulls)) == (1, 1)
