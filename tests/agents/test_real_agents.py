"""The real pi, mini-swe-agent and claude, through `dispatch`, against a scripted model."""

import pytest

from stress_stack.agents.dispatch.results import DispatchStatus
from support import real_agents
from support.model_server import COST, KEY, calls, fails, says

SUBMIT = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"
EDIT = calls("bash", command="echo 'x = 2' > auth/login.py; env")


@pytest.fixture(scope="module")
def programs():
    return {name: real_agents.from_npm(name) for name in ("pi", "claude")} | {
        "mini": real_agents.mini(),
        "node": real_agents.node(),
    }


@pytest.fixture
def hire(programs, project, service):
    def configure(name, role, **route):
        project.link(programs["node"])
        harnesses = {name: {"program": str(programs[name])}}
        roles = {role: {"harness": name, "model": "vendor/small", **route}}
        services = {"vendor": {"base_url": service.base_url, "key": "VENDOR_KEY"}}
        project.spec(harnesses=harnesses, roles=roles, services=services)

    return configure


@pytest.mark.parametrize(
    ("name", "ending"),
    [("pi", says("Set x to 2.")), ("mini", calls("bash", command=f"{SUBMIT}; echo Set x to 2."))],
)
def test_it_edits_the_checkout_and_never_sees_the_key(project, service, hire, name, ending):
    hire(name, "implement")
    service.script += [EDIT, fails(429, retry_after=0), ending]
    report = project.folder / "report.md"
    arguments = ("implement", "--brief", "-", "--report", report, "--trust")
    project.cli("dispatch", *arguments, stdin="Set x in auth/login.py.")

    assert report.read_text() == "Set x to 2.\n"
    assert (project.root / "auth/login.py").read_text() == "x = 2\n"
    assert project.index()[0]["cost"] == 2 * COST
    first, _, last = service.requests
    assert first.body["model"] == "vendor/small" and "auth/AGENTS.md" in first.text
    assert "STRESS_STACK_ROLE=implement" in last.text and KEY not in last.text
    assert project.files_with(KEY) == []


def test_claude_calls_a_named_service_and_never_sees_its_key(project, service, hire, monkeypatch):
    hire("claude", "implement", service="vendor")
    service.key = "made-up-vendor-key"
    monkeypatch.setenv("VENDOR_KEY", service.key)
    service.script += [calls("Bash", command="echo 'x = 2' > auth/login.py; env"), says("Set.")]

    run = project.send("implement")

    assert (run.status, run.cost) == (DispatchStatus.REPORTED, 2 * COST), run.message
    assert (project.root / "auth/login.py").read_text() == "x = 2\n"
    seen = service.requests[-1].text
    assert "STRESS_STACK_ROLE=implement" in seen and service.key not in seen


def test_a_read_only_pi_has_no_shell_and_a_refusal_is_its_failure(project, service, hire):
    hire("pi", "scout")
    service.script += [calls("read", path="auth/login.py"), fails(402, "no credit")]
    run = project.send("scout")

    offered = {tool["function"]["name"] for tool in service.requests[0].body["tools"]}
    assert offered == {"read", "grep", "find", "ls"} and "x = 1" in service.requests[1].text
    assert (run.status, run.cost, len(service.requests)) == (DispatchStatus.FAILED, COST, 2)
    assert "no credit" in run.message
