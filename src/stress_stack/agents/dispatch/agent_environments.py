"""Agent environments: programs that host the caller, and start further agents themselves."""

import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass

from stress_stack.agents.dispatch.results import AgentStart
from stress_stack.agents.harnesses.launch import fill
from stress_stack.agents.harnesses.lookup import host_variables, locate, redactor_for
from stress_stack.agents.models.endpoint import key_variables
from stress_stack.agents.processes import HostCommand, HostResult, run_on_host
from stress_stack.domain.errors import SetupError
from stress_stack.domain.text import decode
from stress_stack.sandbox.process import Ending
from stress_stack.spec.agent_keys import AgentEnvironment
from stress_stack.spec.loader import LoadedSpec
from stress_stack.spec.trust import require_trust, untrusted

_HOOK_SECONDS = 60
_JOB = (
    "for the harness {harness} with the model {model}, working in {folder}. Give it {brief_file} "
    "as its task, and save its last message as {report_file}."
)
_BUILT_IN: Mapping[str, AgentEnvironment] = {
    "t3code": AgentEnvironment(
        variable="T3CODE_THREAD_ID",
        instructions=f"With T3 Code's `delegate_task` tool, start a child thread {_JOB}",
    ),
    "orca": AgentEnvironment(
        variable="ORCA_AGENT_SESSION_ID", instructions=f"In Orca, start an agent {_JOB}"
    ),
    "conductor": AgentEnvironment(
        variable="CONDUCTOR_SESSION_ID", instructions=f"In Conductor, start a session {_JOB}"
    ),
}


@dataclass(frozen=True)
class EnvironmentCheck:
    name: str
    inside: bool
    evidence: str


def check_environments(loaded: LoadedSpec) -> Iterator[EnvironmentCheck]:
    """Checks for each environment, starting with the spec's own. An untrusted one is skipped."""
    for name, host in _known(loaded).items():
        if untrusted(loaded, f"agent_environments.{name}"):
            yield EnvironmentCheck(name, False, "not asked, as the spec is not trusted")
        elif host.variable and not os.environ.get(host.variable):
            yield EnvironmentCheck(name, False, f"{host.variable} is not set")
        elif host.detect:
            status = _call(loaded, host.detect, b"").status
            yield EnvironmentCheck(name, not status, f"its detect command exited with {status}")
        else:
            yield EnvironmentCheck(
                name, True, f"{host.variable} is set" if host.variable else "always"
            )


def detect_environment(loaded: LoadedSpec) -> str | None:
    return next((sighting.name for sighting in check_environments(loaded) if sighting.inside), None)


def start_instructions(
    loaded: LoadedSpec, name: str, start: AgentStart, run: Mapping[str, object]
) -> str:
    """Tells the caller how to start the agent in that environment. A hook is also given `run`."""
    require_trust(loaded, f"agent_environments.{name}")
    host = _known(loaded).get(name, AgentEnvironment())
    facts = {"format_version": 1, **run, **asdict(start)}
    del facts["instructions"]
    said = ""
    if host.hook:
        done = _call(loaded, host.hook, json.dumps(facts).encode())
        if done.status or done.ending is not Ending.EXITED:
            complaint = decode(done.stderr).strip()[-300:]
            ending = f"exited with {done.status}" if done.ending is Ending.EXITED else done.ending
            raise SetupError(
                f"The hook of {name} {ending}. {complaint}".strip(), "Mend it, or pass --direct."
            )
        said = decode(done.stdout).strip()
    values = {key: str(value) for key, value in facts.items()}
    values["model"] = start.model or "that it usually takes"
    return said or fill(host.instructions or f"In {name}, start an agent {_JOB}", values)


def _known(loaded: LoadedSpec) -> dict[str, AgentEnvironment]:
    own = {
        name: _BUILT_IN.get(name, host).model_copy(update=host.model_dump(exclude_unset=True))
        for name, host in loaded.spec.agent_environments.items()
    }
    return own | {name: host for name, host in _BUILT_IN.items() if name not in own}


def _call(loaded: LoadedSpec, argv: tuple[str, ...], stdin: bytes) -> HostResult:
    program = locate(argv[0], loaded.folder)
    if program is None:
        return HostResult(Ending.EXITED, 127, b"", os.fsencode(f"There is no program {argv[0]}."))
    variables = host_variables(hidden=key_variables(loaded.spec))
    command = HostCommand((str(program), *argv[1:]), loaded.folder, variables, _HOOK_SECONDS, stdin)
    return run_on_host(command, redactor_for(loaded.spec))
