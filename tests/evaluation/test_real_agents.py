"""The real claude, codex, pi and mini-swe-agent, with a scripted model, on an example task."""

import json
import os
import shutil

import pytest

from support import real_agents
from support.model_server import Says, by_turn, calls, model_server, says
from support.product import cli
from support.shipped import example_output

KEY = "made-up-vendor-key-51c7"
SUBMIT = calls("bash", command="echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT")
PRICE = {"input": 1, "output": 10, "cache_read": 0.5, "cache_write": 2}


def in_code(command):
    """codex gives its newer models one tool, which runs JavaScript that calls the others."""
    code = f"text((await tools.exec_command({json.dumps({'cmd': command})})).output)"
    return Says(None, (("exec", code),), "tool_calls")


# The harness, its model, its API, its call of a shell, and the cost of a call at PRICE.
AGENTS = {
    "claude": ("claude", "claude-sonnet-4-5", "/messages", lambda c: calls("Bash", command=c), 200),
    "codex": ("codex", "gpt-5.5", "/responses", lambda c: calls("exec_command", cmd=c), 170),
    "codex-in-code": ("codex", "gpt-6.2-sol", "/responses", in_code, 170),
    "pi": ("pi", "made/up", "/chat/completions", lambda c: calls("bash", command=c), 200),
    "mini": ("mini", "made/up", "/chat/completions", lambda c: calls("bash", command=c), 200),
}


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    return example_output(tmp_path_factory.mktemp("example"))


@pytest.mark.parametrize("name", AGENTS)
def test_it_solves_an_example_task_with_no_network_and_no_key(example, tmp_path, name):
    harness, model, path, shell, millionths = AGENTS[name]
    output = shutil.copytree(example, tmp_path / "output", symlinks=True)
    task = min(output.glob("tasks/history-*"))
    program = real_agents.mini() if harness == "mini" else real_agents.from_npm(harness)
    contender = {"harness": harness, "model": model, "service": "vendor", "price": PRICE}
    variables = {"PATH": f"{real_agents.node().parent}:{os.environ['PATH']}", "VENDOR_KEY": KEY}

    with model_server() as server:
        spec = {
            "version": 1,
            "harnesses": {harness: {"program": str(program)}},
            "services": {"vendor": {"base_url": server.base_url, "key": "VENDOR_KEY"}},
            "eval": {"contenders": {"real": contender}, "controls": False},
        }
        (tmp_path / "stress.yaml").write_text(json.dumps(spec))
        address = ("127.0.0.1", server.port)
        reach = f"import socket; print('refused', socket.socket().connect_ex({address}))"
        work = f"git apply <<'END'\n{(task / 'solution.diff').read_text()}END\n"
        work += f'python -c "{reach}"; git diff --shortstat'
        steps = (shell(work), SUBMIT if harness == "mini" else says("Fixed."))
        server.key = KEY
        server.always = by_turn(*(Says(**vars(step) | {"cost": None}) for step in steps))
        cli("eval", "--task", task.name, "--trust", cwd=tmp_path, env=variables)

    line = json.loads((output / "results.jsonl").read_text())
    log = (output / line["patch"]).with_name("harness.log").read_text()
    assert (line["outcome"], line["calls"], line["network"]) == ("resolved", 2, "proxy"), log
    assert line["cost"] == pytest.approx(2 * millionths / 1e6)
    assert line["harness_version"][0].isdigit() and line["service_name"] == "vendor"
    first, last = server.requests
    assert first.path.endswith(path) and first.body["model"] == model
    assert (task / "instruction.md").read_text().strip() in first.text
    assert "refused 111" in last.text and " changed, " in last.text
    assert bool(first.body.get("stream")) == (path != "/chat/completions")
    assert ("cache_control" in json.dumps(last.body)) == (harness == "claude")
    assert ("prompt_cache_key" in last.body) == (harness == "codex")

    cli("export", output, "--format", "trajectories", "--to", "talk.jsonl", cwd=tmp_path)
    row = json.loads((tmp_path / "talk.jsonl").read_text())
    said = [message for message in row["messages"] if message["role"] != "system"]
    call, result, _ = said[-3:]
    assert result["tool_call_id"] == call["tool_calls"][0]["id"] and "refused" in result["content"]
    assert call["tool_calls"][0]["function"]["name"] in [
        t["function"]["name"] for t in row["tools"]
    ]
    assert row["reward"] == 1
