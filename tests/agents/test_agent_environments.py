"""Runs that the caller's agent environment starts."""

import json
import time
from pathlib import Path

import pytest

from stress_stack.agents.dispatch.handoff import record_reports
from stress_stack.agents.dispatch.results import DispatchStatus
from stress_stack.domain.errors import InputError
from stress_stack.spec.trust import UntrustedError
from support.agent_checkout import sh
from support.model_server import fails

HOUSE = {"house": sh("touch started; echo Done.")}


def test_status_4_holds_the_checkout_until_the_run_is_recorded(project, monkeypatch):
    project.spec(harnesses=HOUSE, roles={"implement": {"harness": "house", "model": "small"}})
    monkeypatch.setenv("T3CODE_THREAD_ID", "7")
    report = project.folder / "report.md"
    arguments = ("implement", "--brief", "-", "--report", report, "--trust", "--json")
    run = project.cli("dispatch", *arguments, stdin="Go.", status=4).json

    (start,) = run["starts"]
    assert f"stress-stack dispatch record {run['id']}" in run["message"]
    assert "T3 Code" in run["message"] and start["brief_file"] in run["message"]
    assert "Go." in Path(start["brief_file"]).read_text()
    assert not (project.root / "started").exists()
    assert project.send("implement", direct=True).status is DispatchStatus.LOCKED
    assert project.cli("dispatch", "--json", "ade").json["environment"] == "t3code"
    with pytest.raises(InputError, match="There is no report"):
        record_reports(project.load())

    (project.root / "docs/a.md").write_text("B\n")
    Path(start["report_file"]).write_text("\ufeffI did it.\r\n")
    done = project.cli("dispatch", "record", run["id"], "--cost", "0.5", "--json").json
    assert report.read_text() == "I did it.\n" and done["attempts"][0]["changed"] == ["docs/a.md"]
    assert [(line["id"], line["cost"]) for line in project.index()] == [(run["id"], 0.5)]
    with pytest.raises(InputError, match="No run"):
        record_reports(project.load(), run["id"])
    assert project.send("implement", direct=True).report == "Done.\n"


def test_a_pending_run_keeps_its_released_fields_and_may_not_be_damaged(project, monkeypatch):
    project.spec(harnesses=HOUSE, roles={"implement": {"harness": "house"}})
    monkeypatch.setenv("T3CODE_THREAD_ID", "7")
    path = project.root / ".git/stress-stack/open" / f"{project.send('implement').id}.json"
    stored = json.loads(path.read_text())
    assert stored["errands"][0]["site"]["folder"] == str(project.root)

    for content, message in (("{", "is damaged"), ('{"format_version": 2}', "Upgrade")):
        path.write_text(content)
        with pytest.raises(InputError, match=message):
            project.send("implement", direct=True)
    assert not (project.root / "started").exists()


def test_a_failure_is_handed_over_again_one_tier_up(project, monkeypatch):
    tiers = {name: {"harness": "house", "model": name} for name in ("light", "standard", "strong")}
    project.spec(harnesses=HOUSE, tiers=tiers, roles={"scout": {"tier": "light"}})
    monkeypatch.setenv("ORCA_AGENT_SESSION_ID", "7")
    copy = Path(project.send("scout").starts[0].folder)
    (copy / "docs/a.md").unlink()
    again = record_reports(project.load(), failed=True)

    assert (again.status, again.starts[0].model) == (DispatchStatus.HANDED_OVER, "standard")
    assert (project.root / "docs/a.md").exists() and not copy.exists()
    done = record_reports(project.load(), failed=True)
    assert done.status is DispatchStatus.FAILED and "changed docs/a.md" in done.warnings[0]
    assert list((project.folder / "tmp").iterdir()) == []


def test_a_model_call_that_escalates_to_a_harness_is_handed_over(project, service, monkeypatch):
    tiers = {"light": {"model": "a/b"}, "strong": {"harness": "house"}}
    harnesses = {"house": HOUSE["house"] | {"litter": ["*.cache"]}}
    project.spec(harnesses=harnesses, tiers=tiers, roles={"implement": {"tier": "light"}})
    service.always = fails(400)
    monkeypatch.setenv("T3CODE_THREAD_ID", "7")
    run = project.send("implement")

    assert run.status is DispatchStatus.HANDED_OVER and not (project.root / "started").exists()
    assert "answered 400" in Path(run.starts[0].brief_file).read_text()
    (project.root / "own.cache").touch()
    first, second = record_reports(project.load(), reports=["Done."]).attempts
    assert (second.escalated_from, second.changed) == (first.route, ())

    monkeypatch.setenv("STRESS_STACK_DISPATCH_DEPTH", "3")
    run = project.send("implement")
    assert run.status is DispatchStatus.FAILED and "only 3 deep" in run.warnings[0]


def test_a_run_that_is_never_recorded_stops_holding_the_checkout(project, monkeypatch):
    project.spec(harnesses=HOUSE, roles={"implement": {"harness": "house"}})
    monkeypatch.setenv("CONDUCTOR_SESSION_ID", "7")
    assert project.send("implement", timeout=60).status is DispatchStatus.HANDED_OVER
    later = time.time() + 61
    monkeypatch.setattr(time, "time", lambda: later)

    assert project.send("implement", direct=True).status is DispatchStatus.REPORTED


def test_a_spec_describes_an_environment_by_a_hook(project):
    seen = project.folder / "seen.json"
    hook = ["sh", "-c", f"cat > {seen}; echo Open a pane."]
    hosts = {"panes": {"detect": ["touch", str(project.folder / "asked")], "hook": hook}}
    panel = [{"harness": "house", "model": name} for name in "ab"]
    project.spec("stress.local.yaml", harnesses=HOUSE, roles={"review": {"panel": panel}})
    project.spec(agent_environments=hosts)

    assert "not trusted" in project.cli("dispatch", "ade").out
    with pytest.raises(UntrustedError):
        project.send("review", trust=False)
    assert not (project.folder / "asked").exists()
    assert project.send("review").message.startswith("Open a pane.\nOpen a pane.\n")
    told = json.loads(seen.read_text())
    assert (told["role"], told["model"], told["read_only"]) == ("review", "b", True)
    assert record_reports(project.load(), reports=["One.", "Two."]).report.endswith(
        "house b\n\nTwo.\n"
    )

    project.spec(agent_environments={"panes": {"hook": ["sh", "-c", "echo full >&2; exit 9"]}})
    run = project.send("review")
    assert run.status is DispatchStatus.FAILED and "exited with 9. full" in run.message
    assert list((project.folder / "tmp").iterdir()) == []
