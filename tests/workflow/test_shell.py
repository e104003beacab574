import pytest

from stress_stack.spec.top_level_keys import Spec
from stress_stack.workflow.shell import run_shell

ONCE = "sh -c 'echo ran >> runs; exec yes'"


@pytest.mark.parametrize(
    ("command", "problem"),
    [
        (f"{ONCE} | head -n 1", ""),
        (f"{ONCE} | head -1 && false", "exited with 141"),
        (f"{ONCE} | head -1\ntrue | head -1", "exited with 141"),
        (f"{{ {ONCE} || true; }} | head -1 && true", ""),
        ("yes | head -1 && echo ran >> runs", ""),
        ("echo ran >> runs; yes | false", "exited with 1"),
    ],
)
def test_a_closed_pipe_neither_repeats_a_command_nor_hides_one_that_was_skipped(
    tmp_path, command, problem
):
    ran = run_shell(command, tmp_path, 60, Spec())

    assert ran.problem == problem
    assert ("stopped reading" in ran.tail) == ("141" in problem)
    assert (tmp_path / "runs").read_text() == "ran\n"


def test_a_command_neither_gets_the_key_of_a_service_nor_can_print_it(tmp_path, monkeypatch):
    monkeypatch.setenv("VENDOR", key := "made-up-vendor-key-51c7")
    services = {"vendor": {"base_url": "https://example.com/v1", "key": "VENDOR"}}
    spec = Spec.model_validate({"version": 1, "services": services})

    ran = run_shell(f'echo "${{VENDOR-unset}}" {key}', tmp_path, 60, spec)

    assert ran.tail.startswith("unset ") and key not in ran.tail
