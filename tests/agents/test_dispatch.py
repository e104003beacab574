"""Runs of scripted harnesses, and of plain model calls."""

import subprocess
import sys
import time
from pathlib import Path

import pytest

from stress_stack.agents.dispatch.results import DispatchStatus
from stress_stack.agents.models.keys import store_key
from stress_stack.domain.errors import InputError
from support.agent_checkout import sh
from support.model_server import COST, KEY, fails, says

ECHO = sh('echo "by $1"; cat')
BROKEN = sh("echo half > half.txt; echo 'no login' >&2; exit 3")


def one(project, script, role="implement", **keys):
    project.spec(harnesses={"h": sh(script)}, roles={role: {"harness": "h"}}, **keys)


def wait_until(condition):
    for _ in range(3000):
        if condition():
            return
        time.sleep(0.02)
    pytest.fail("it never happened")


def is_alive(pid_file):
    return Path("/proc", pid_file.read_text().strip()).exists()


def test_status_0_leaves_a_report_a_folder_and_an_index_line(project):
    role = {"harness": "echo", "model": "small", "instructions": "Use tabs."}
    project.spec(harnesses={"echo": ECHO}, roles={"implement": role})
    brief = project.folder / "brief.md"
    brief.write_bytes("Mend auth/login.py: $(café) {model}\r\n".encode("utf-16"))
    report = project.folder / "new/report.md"
    project.cli("trust")
    ran = project.cli(
        "dispatch",
        "implement",
        "--brief",
        brief,
        "--report",
        report,
        "--json",
        cwd=project.root / "docs",
    )

    text = report.read_text()
    assert text.startswith("by small\n") and text.endswith("$(café) {model}\n")
    assert "Use tabs." in text and "- AGENTS.md\n- auth/AGENTS.md\n" in text
    assert "docs/AGENTS.md" not in text
    (line,) = project.index()
    assert (line["route"]["model"], line["status"], line["cost"]) == ("small", 0, None)
    assert line["seconds"] > 0 and line["id"] == ran.json["id"]
    assert "by small" in Path(ran.json["folder"], "1-echo/stdout.log").read_text()
    assert project.repo.git("status", "--short") == "?? stress.yaml\n"
    assert list((project.folder / "tmp").iterdir()) == []


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--trust"], "exited with 3: no login"),
        (["--bogus"], "--bogus"),
        ([], "stress-stack trust"),
    ],
)
def test_status_1_is_any_error(project, arguments, said):
    project.spec(harnesses={"h": BROKEN}, roles={"implement": {"harness": "h"}})
    ran = project.cli("dispatch", "implement", "--brief", "-", *arguments, stdin="Go.", status=1)

    assert said in ran.err
    assert (project.root / "half.txt").exists() == (arguments == ["--trust"])


STRAYS = (
    "(env -i setsid sh -c 'trap \"\" TERM; echo $$ > {0}; sleep 600; sleep 600' &);"
    "while [ ! -s {0} ]; do sleep 0.05; done;"
)


@pytest.mark.parametrize(
    ("order", "said"),
    [
        ({"brief": " \n"}, "The brief is empty"),
        ({"report_to": Path()}, "is a folder"),
        ({"report_to": Path(__file__, "report.md")}, "can't be written"),
    ],
)
def test_bad_input_is_refused_before_any_work(project, order, said):
    one(project, "touch ran; echo Done.")
    with pytest.raises(InputError, match=said):
        project.send("implement", **order)
    assert not (project.root / "ran").exists()


def test_status_2_ends_even_a_process_that_fled_its_group(project):
    stray = project.folder / "stray"
    one(
        project,
        STRAYS.format(stray) + "sleep 600",
        tiers={"strong": {"harness": "h", "model": "m"}},
    )
    arguments = ("implement", "--brief", "-", "--timeout", "3s", "--trust", "--json")
    ran = project.cli("dispatch", *arguments, stdin="Go.", status=2)

    assert [attempt["verdict"] for attempt in ran.json["attempts"]] == ["ran out of time"]
    # On a machine too busy to have started it, there was nothing to end.
    assert not (stray.exists() and stray.read_text() and is_alive(stray))


def test_status_3_and_the_dry_run(project):
    ran = project.cli("dispatch", "scout", "--brief", "-", stdin="Go.", status=3)
    assert "Do the work yourself" in ran.out

    hints = [{"when": 'path ~ "auth/**"', "tier": "strong"}]
    tiers = {"strong": {"harness": "h", "model": "big"}}
    project.spec(harnesses={"h": BROKEN}, tiers=tiers, roles={"implement": {"hints": hints}})
    out = project.cli(
        "dispatch", "implement", "--dry-run", "--path", ".", cwd=project.root / "auth"
    ).out
    assert "h big (tier strong)" in out and "holds for auth/" in out and "not trusted" in out
    listed = project.cli("dispatch", "routes").out
    assert 'when path ~ "auth/**"' in listed and "the caller" in listed
    assert (
        not (project.root / "half.txt").exists() and not (project.root / ".stress_stack").exists()
    )


def test_status_5_while_a_writer_lives_and_not_once_it_is_killed(project):
    stray = project.folder / "stray"
    slow = sh(f"git clean -qfdx -e stress.yaml; {STRAYS.format(stray)} sleep 600")
    roles = {"implement": {"harness": "slow"}, "fix": {"harness": "e"}, "scout": {"harness": "e"}}
    project.spec(harnesses={"slow": slow, "e": ECHO}, roles=roles)
    arguments = ("--brief", "AGENTS.md", "--trust")
    command = [sys.executable, "-m", "stress_stack", "dispatch", "implement", *arguments]
    with subprocess.Popen(command, cwd=project.root, stderr=subprocess.DEVNULL) as first:
        try:
            wait_until(lambda: stray.exists() and stray.read_text())
            assert "locked by run" in project.cli("dispatch", "fix", *arguments, status=5).err
            assert project.send("scout").status is DispatchStatus.REPORTED
        finally:
            first.kill()

    wait_until(lambda: project.send("fix").status is DispatchStatus.REPORTED)
    assert not is_alive(stray)


def test_an_interrupted_run_is_ended_tidily_and_recorded(project):
    stray = project.folder / "stray"
    one(project, f"echo $$ > {stray}; sleep 600", role="scout")
    command = [sys.executable, "-m", "stress_stack", "dispatch", "scout", "--trust"]
    with subprocess.Popen([*command, "--brief", "AGENTS.md"], cwd=project.root) as run:
        try:
            wait_until(lambda: stray.exists() and stray.read_text())
        finally:
            run.terminate()

    assert run.returncode in (1, 130) and not is_alive(stray)
    assert project.index()[0]["outcome"] == "failed"
    assert list((project.folder / "tmp").iterdir()) == []


def test_a_failure_escalates_one_tier_once(project):
    tiers = {name: {"harness": "broken", "model": name} for name in ("light", "standard")}
    tiers["strong"] = {"harness": "echo", "model": "big"}
    harnesses = {"broken": BROKEN, "echo": ECHO}
    project.spec(harnesses=harnesses, tiers=tiers, roles={"implement": {"tier": "light"}})
    run = project.send("implement", report_to=project.folder / "report.md")

    assert (run.status, [a.route.tier for a in run.attempts]) == (1, ["light", "standard"])
    assert not (project.folder / "report.md").exists()
    (project.root / "half.txt").unlink()
    run = project.send("implement", kind="standard")
    assert (
        run.status is DispatchStatus.REPORTED and project.index()[-1]["route"]["tier"] == "strong"
    )
    assert "Its edits are still here, in:\n\n- half.txt" in run.reported[0].report
    assert "no login" in run.warnings[0]


@pytest.mark.parametrize(
    ("harness", "said"),
    [
        (sh("true"), "gave no report"),
        ({"command": ["absent-agent"]}, "is not installed"),
        ({"command": ["echo", "{model}"]}, "Give the route a model"),
        (sh("head -c 70000000 /dev/zero"), "wrote too much"),
    ],
)
def test_other_failures(project, harness, said):
    project.spec(harnesses={"h": harness}, roles={"plan": {"harness": "h"}})
    run = project.send("plan")
    assert run.status is DispatchStatus.FAILED and said in run.message


def test_a_panel_runs_at_once_and_outlives_a_member(project):
    meet = sh(
        f"touch {project.folder}/$1; until [ -e {project.folder}/a -a -e {project.folder}/b ];"
        'do sleep 0.05; done; echo "$1 agrees"'
    )
    panel = [
        {"harness": "meet", "model": "a"},
        {"harness": "no"},
        {"harness": "meet", "model": "b"},
    ]
    project.spec(harnesses={"meet": meet, "no": BROKEN}, roles={"review": {"panel": panel}})
    run = project.send("review", timeout=60)

    assert run.report.startswith("## meet a\n\na agrees\n\n## meet b\n\nb agrees\n\n> Warning: no")


def test_a_read_only_role_sees_the_checkout_as_it_stands_and_cannot_change_it(project, monkeypatch):
    one(
        project,
        "cat auth/login.py new.txt; ls; git log --format=%s; git status --short --branch;"
        "echo no > link; rm docs/a.md; echo no > added; git add -A; git branch evil;"
        "git -c user.name=a -c user.email=a@b commit -qm evil",
        role="scout",
    )
    for name, text in {"auth/login.py": "edited\n", "new.txt": "untracked\n", "x.log": ""}.items():
        (project.root / name).write_text(text)
    (project.root / "link").symlink_to(project.root / "AGENTS.md")
    before = project.repo.git("status", "--short"), project.repo.git("for-each-ref")
    with monkeypatch.context() as hook:
        hook.setenv("GIT_DIR", str(project.root / ".git"))
        run = project.send("scout")

    assert run.report.startswith("edited\nuntracked\n") and "x.log" not in run.report
    assert "Start\n## main\n M auth/login.py\n" in run.report
    assert run.attempts[0].changed == ("AGENTS.md", "added", "docs/a.md")
    assert "read-only, and h changed AGENTS.md, added, docs/a.md" in run.report
    assert "+no" in Path(run.folder, "1-h/changes.diff").read_text()
    assert (project.repo.git("status", "--short"), project.repo.git("for-each-ref")) == before
    assert list((project.folder / "tmp").iterdir()) == []


@pytest.mark.parametrize("kind", ["worktree", "no commits", "no git"])
def test_other_kinds_of_checkout(project, kind):
    other = project.folder / "other"
    if kind == "worktree":
        project.repo.git("worktree", "add", "--quiet", "--detach", other)
    else:
        other.mkdir()
    if kind == "no commits":
        project.repo.git("init", "--quiet", other)
    project.root = other
    harness = sh("echo 1 >> made; echo 1 >> own.cache; head -1 stress.yaml") | {"litter": "*.cache"}
    roles = {name: {"harness": "h"} for name in ("scout", "implement")}
    project.spec(harnesses={"h": harness}, roles=roles)

    for role in roles:
        run = project.send(role)
        assert (run.reported[0].report, run.attempts[0].changed) == ("version: 1", ("made",))
    assert (other / "made").read_text() == "1\n"


def test_a_review_warns_of_the_family_that_really_implemented(project, service):
    hints = [{"name": "other", "harness": "e", "model": "acme/one"}]
    implement = {"harness": "e", "model": "zeta/one", "hints": hints}
    roles = {"implement": implement, "review": {"harness": "e", "model": "acme/two"}}
    project.spec(harnesses={"e": ECHO}, roles=roles | {"summarise": {"model": "zeta/one"}})
    service.always = says("In short.")

    assert project.send("review").warnings == ()
    project.send("implement", hint="other")
    assert project.send("summarise").status is DispatchStatus.REPORTED
    assert "same model family as the implementer (acme)" in project.send("review").report


def test_a_plain_model_call_is_given_the_rules_and_is_cached(project, service):
    project.spec(roles={"worker": {"model": "vendor/name"}})
    service.always = says("It logs in.")
    first, second = (project.send("worker", "What is auth/login.py?", trust=False) for _ in "12")

    (request,) = service.requests
    assert request.body["model"] == "vendor/name" and "Never log a token." in request.text
    assert (first.report, second.report) == ("It logs in.\n",) * 2
    assert [line["cost"] for line in project.index()] == [COST, 0]


def test_a_failing_service_escalates_and_a_spent_budget_does_not(project, service):
    tiers = {"light": {"model": "a/small"}, "strong": {"model": "a/big"}}
    project.spec(tiers=tiers, roles={"plan": {"tier": "light"}}, models={"retries": 0})
    service.script += [fails(503), says("A plan.")]
    assert project.send("plan").reported[0].route.model == "a/big"

    project.spec(tiers=tiers, roles={"plan": {"tier": "light"}}, models={"max_cost": 0})
    run = project.send("plan", "Another.")
    assert (run.status, len(run.attempts), len(service.requests)) == (1, 1, 2)


def test_no_key_reaches_a_harness_or_a_file_that_a_run_writes(project, service, monkeypatch):
    stored, own = "made-up-stored-key", "made-up-house-key"
    place = store_key(stored)
    monkeypatch.setenv("HOUSE_LOGIN", own)
    monkeypatch.setenv("COPY", KEY)
    nosy = sh(
        f"env | grep -c sk-or; env; env >&2; env > env.txt; cat - {place} > '{{report_file}}'"
    )
    roles = {"scout": {"harness": "h"}}
    project.spec(harnesses={"h": nosy | {"secrets": ["HOUSE_LOGIN"]}}, roles=roles)
    run = project.send("scout", f"My key is {KEY}.", report_to=project.folder / "report.md")

    log = Path(run.folder, "1-h/stdout.log").read_text()
    assert log.startswith("0\n") and "HOUSE_LOGIN=[redacted]" in log
    assert "My key is [redacted]." in run.report and '"api_key": "[redacted]"' in run.report
    assert [project.files_with(secret) for secret in (KEY, stored, own)] == [[], [], []]
