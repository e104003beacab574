"""The built-in harnesses' command lines and output, as their documentation gives them."""

import json

import pytest

from stress_stack.agents.harnesses.definitions import BUILT_IN
from stress_stack.agents.harnesses.launch import HarnessJob, ProxyAccess, can_use_proxy, launch
from stress_stack.agents.harnesses.lookup import harness_named
from stress_stack.agents.harnesses.output import read_harness_output
from stress_stack.spec.agent_keys import BUILT_IN_HARNESSES
from stress_stack.spec.top_level_keys import Spec


def line(harness, read_only=False, model="m", brief="Go.", access=None):
    return launch(harness, HarnessJob(brief, model, read_only, "/work", "/scratch", access))


def lines(*documents):
    return "".join(f"{json.dumps(document)}\n" for document in documents).encode()


def test_the_spec_knows_each_by_name():
    assert tuple(BUILT_IN) == BUILT_IN_HARNESSES


@pytest.mark.parametrize("name", BUILT_IN)
def test_each_gets_its_brief_its_model_and_a_read_only_mode(name):
    harness = BUILT_IN[name]
    writing, reading = line(harness), line(harness, read_only=True)

    in_arguments = any(word.startswith(("Go.", "/scratch/brief.md")) for word in writing.argv)
    assert writing.brief_on_stdin != in_arguments
    assert "m" in writing.argv and "--model" not in line(harness, model=None).argv
    assert (reading != writing) == (name != "mini")
    assert can_use_proxy(harness) == (name not in ("gemini", "cursor-agent"))


@pytest.mark.parametrize("name", ["pi", "opencode"])
def test_a_models_name_stays_text_in_a_config_file(name):
    served = line(BUILT_IN[name], model='a"\\{brief}', access=ProxyAccess("http://x/v1", "token-1"))
    configs = [json.loads(text) for file, text in served.files.items() if file.endswith(".json")]

    assert json.dumps('a"\\{brief}') in json.dumps(configs)
    assert "token-1" in str([served.variables, configs]) and "token-1" not in str(served.argv)


def test_a_brief_too_long_for_an_argument_is_pointed_to():
    long = line(BUILT_IN["mini"], brief="x" * 200_000)
    assert max(map(len, long.argv)) < 100 and len(long.files["brief.md"]) > 200_000


@pytest.mark.parametrize(
    ("name", "stdout", "file", "report", "failure", "cost"),
    [
        (
            "claude",
            lines({"result": "Hi", "total_cost_usd": 0.5, "is_error": False}),
            None,
            "Hi",
            "",
            0.5,
        ),
        ("claude", lines({"result": "Log in", "is_error": True}), None, "Log in", "Log in", None),
        ("codex", lines({"type": "turn.completed"}), b"Hi\n", "Hi", "", None),
        ("codex", lines({"type": "turn.failed"}), None, "", "", None),
        ("gemini", b'Loaded.\n{\n  "response": "Hi",\n  "stats": {}\n}\n', None, "Hi", "", None),
        ("gemini", lines({"error": {"message": "Quota"}}), None, "", "Quota", None),
        (
            "opencode",
            lines(
                *(
                    {"part": part}
                    for part in ({"text": "Hm"}, {"cost": 1}, {"text": "Hi"}, {"cost": 2})
                )
            ),
            None,
            "Hi",
            "",
            3,
        ),
        ("cursor-agent", lines({"result": "Hi", "is_error": False}), None, "Hi", "", None),
        ("aider", b"litellm.AuthenticationError: no\n", None, None, "AuthenticationError", None),
        (
            "mini",
            b"noise",
            lines({"info": {"exit_status": "LimitsExceeded"}}),
            None,
            "Limits",
            None,
        ),
        ("mini", b"noise", None, "", "exit_status", None),
        ("pi", b'\x1b[1m{"a": 1}\x1b[0m\r\n\xff', None, '{"a": 1}\n\ufffd', "", None),
    ],
)
def test_output_is_read(name, stdout, file, report, failure, cost):
    outcome = read_harness_output(BUILT_IN[name], 0, stdout, b"", file)

    assert report in (None, outcome.report) and outcome.cost == cost
    assert failure in outcome.failure and bool(failure) == bool(outcome.failure)


def test_a_spec_adjusts_or_replaces_a_built_in_one():
    harnesses = {
        "pi": {"program": "/opt/pi", "variables": {"A": "1"}, "own_login": True},
        "claude": {"command": ["wrapper --say 'a b'"]},
    }
    spec = Spec.model_validate({"harnesses": harnesses})
    pi, claude = (harness_named(spec, name) for name in harnesses)

    assert line(pi).argv[:2] == ("/opt/pi", "-p") and not can_use_proxy(pi)
    assert {"A", "PI_TELEMETRY"} <= set(line(pi).variables)
    assert (line(claude).argv, claude.family) == (("wrapper", "--say", "a b"), "anthropic")
