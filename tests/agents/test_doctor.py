import sys
from pathlib import Path

import pytest

from stress_stack.pipeline.doctor import examine
from support.agent_checkout import sh
from support.model_server import KEY, fails, says
from support.sandboxes import require


@pytest.fixture
def clinic(project, monkeypatch):
    require("bwrap")
    monkeypatch.chdir(project.root)
    project.link(Path(sys.executable).resolve())
    project.repo.commit("Test", {"tests/test_login.py": "def test_it(): pass\n"})
    return project


def checks(smoke=False, trust=False):
    return {check.name: check for check in examine(None, trust, smoke, lambda text: None)}


def test_each_part_has_a_line_and_each_fault_a_hint(clinic):
    roles = {"worker": {"model": "a/b"}, "plan": {"harness": "h"}, "review": {"harness": "codex"}}
    sandbox = {"backend": "bubblewrap"}
    clinic.spec(sandbox=sandbox, harnesses={"h": sh("touch ran")}, roles=roles)
    rows = [line.split(maxsplit=2) for line in clinic.cli("doctor", status=1).out.splitlines()]
    found = checks()

    assert [row[:2] for row in rows[:6]] == [
        *(["ok", "spec"], ["warning", "trust"], ["ok", "repository"]),
        *(["ok", "sandbox"], ["ok", "toolchain"], ["failed", "key"]),
    ]
    assert "stress-stack configure" in rows[5][2]
    states = [found[f"harness {name}"].state for name in ("h", "codex", "pi")]
    assert states == ["ok", "failed", "absent"] and "@openai/codex" in found["harness codex"].cure

    clinic.spec(sandbox=sandbox, stages={"deps": {"toolchain": "3.12.999"}})
    found = checks()
    assert [found[name].state for name in ("sandbox", "toolchain", "key")] == [
        "ok",
        "failed",
        "absent",
    ]
    (clinic.bin / "bwrap").unlink()
    assert checks()["sandbox"].state == "failed"
    clinic.spec(sandbox=sandbox, eval={"contenders": {"a": {"harness": "pi", "model": "a/b"}}})
    assert "eval.contenders.a needs one" in checks()["key"].detail
    clinic.spec(rolez={})
    assert 'Did you mean "roles"' in checks()["spec"].detail


def test_smoke_proves_each_route_once_and_only_if_trusted(clinic, service):
    mark = clinic.folder / "ran"
    roles = {name: {"model": "a/good"} for name in ("worker", "synthesis")}
    roles |= {"reasoning": {"model": "a/gone"}, "implement": {"harness": "h"}}
    harnesses = {"h": sh(f"touch edit {mark}; echo OK")}
    clinic.spec(sandbox={"backend": "bubblewrap"}, harnesses=harnesses, roles=roles)
    service.always = lambda request: says("OK") if "good" in request.body["model"] else fails(404)

    assert checks()["key"].state == "ok" and service.requests == []
    assert checks(smoke=True)["route h"].state == "failed" and not mark.exists()
    found = checks(smoke=True, trust=True)
    states = {name: check.state for name, check in found.items() if name.startswith("route")}
    assert states == {"route h": "ok", "route model a/good": "ok", "route model a/gone": "failed"}
    assert len(service.requests) == 4 and KEY not in repr(found)
    assert mark.exists() and not (clinic.root / "edit").exists()
