"""Reading the trials of a Harbor job that ran on our export."""

import json
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path, PurePath
from typing import Annotated

from pydantic import BaseModel, Field, ValidationError

from stress_stack.agents.models.apis.api import (
    Document,
    Exchange,
    assistant,
    objects,
    part,
    text_of,
    tool_call,
)
from stress_stack.agents.models.budget import Usage
from stress_stack.agents.models.messages import Message
from stress_stack.domain.errors import InputError
from stress_stack.domain.text import decode
from stress_stack.evaluation.attempt_records import AttemptStatus
from stress_stack.evaluation.outside_attempt import OutsideAttempt
from stress_stack.store.untrusted_paths import is_file_in
from stress_stack.tasks.grade import read_patch

_RESULT = "result.json"
_ENDINGS = {
    "AgentTimeoutError": AttemptStatus.TIMED_OUT,
    "NonZeroAgentExitCodeError": AttemptStatus.HARNESS_FAILED,
}
# Harbor gives these no valid reward. We grade the patch ourselves, so its verifier doesn't matter.
_OF_THE_VERIFIER = ("Verifier", "RewardFile")


class _Model(BaseModel):
    name: str
    provider: str | None = None

    @property
    def full_name(self) -> str:
        return f"{self.provider}/{self.name}" if self.provider else self.name


class _Agent(BaseModel):
    name: str
    version: str | None = None
    model_info: _Model | None = None


class _Spent(BaseModel):
    n_input_tokens: int | None = None
    n_cache_tokens: int | None = None
    n_output_tokens: int | None = None
    cost_usd: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None = None


class _Policy(BaseModel):
    has_valid_reward: bool = True


class _Exception(BaseModel):
    exception_type: str
    policy: _Policy = _Policy()


class _Timing(BaseModel):
    started_at: datetime | None = None
    finished_at: datetime | None = None


class _TaskId(BaseModel):
    path: str | None = None


class _Trial(BaseModel):
    id: str
    task_name: str
    task_id: _TaskId = _TaskId()
    agent_info: _Agent
    agent_result: _Spent | None = None
    exception_info: _Exception | None = None
    agent_execution: _Timing | None = None


def read_job(folder: Path) -> Iterator[OutsideAttempt]:
    """`folder` is a job's, one that holds jobs, or one trial's."""
    patterns = (f"{'*/' * depth}{_RESULT}" for depth in range(3))
    results = sorted(path for pattern in patterns for path in folder.glob(pattern))
    # A job has a file of that name too, beside its trials' folders.
    trials = [path for path in results if (path.parent / "agent").is_dir()]
    if not trials:
        raise InputError(
            f"{folder} is not a Harbor job: no trial in it has a {_RESULT}.",
            "Name a job's folder, or a SWE-bench predictions file.",
        )
    return map(_attempt, trials)


def _attempt(path: Path) -> OutsideAttempt:
    try:
        trial = _Trial.model_validate_json(decode(path.read_bytes()))
    except ValidationError as problems:
        first = problems.errors()[0]
        where = ".".join(map(str, first["loc"])) or "it"
        raise InputError(f"{path} is not a trial's result: {where}: {first['msg']}.") from None
    agent, spent, timing = trial.agent_info, trial.agent_result or _Spent(), trial.agent_execution
    model = agent.model_info.full_name if agent.model_info else None
    began, ended = (timing.started_at, timing.finished_at) if timing else (None, None)
    # The agent could write in its trial's folder, and so leave links there.
    patches = (
        p for p in path.parent.glob("artifacts/**/solution.diff") if is_file_in(path.parent, p)
    )
    patch, exchanges = next(patches, None), tuple(_exchanges(path.parent))
    error = trial.exception_info
    kind = error.exception_type if error else ""
    is_void = error and not (error.policy.has_valid_reward or kind.startswith(_OF_THE_VERIFIER))
    otherwise = _ENDINGS.get(
        kind, AttemptStatus.UNRESOLVED if patch else AttemptStatus.HARNESS_FAILED
    )
    return OutsideAttempt(
        place=str(path),
        origin=trial.id,
        contender=f"{agent.name} {model}" if model else agent.name,
        task=PurePath(trial.task_id.path or trial.task_name).name,
        patch=read_patch(patch) if patch else b"",
        model=model,
        harness=agent.name,
        harness_version=agent.version,
        started=began.astimezone(UTC).isoformat(timespec="seconds") if began else None,
        seconds=round(ended.timestamp() - began.timestamp(), 2) if began and ended else 0,
        usage=Usage(
            calls=len(exchanges),
            prompt_tokens=spent.n_input_tokens or 0,
            completion_tokens=spent.n_output_tokens or 0,
            cached_tokens=spent.n_cache_tokens or 0,
            cost=spent.cost_usd or 0,
            unpriced=spent.cost_usd is None,
        ),
        exchanges=exchanges,
        otherwise=otherwise,
        # An agent can keep its own patch from being collected, so that counts against it.
        trouble=kind or ("" if patch else "Harbor collected no patch"),
        void=(kind or "an agent that never started") if is_void or not began else "",
    )


def _exchanges(trial: Path) -> Iterator[Exchange]:
    """From its trajectory in Harbor's own format, ATIF, which not every agent writes."""
    path = trial / "agent/trajectory.json"
    trajectory: Document = {}
    with suppress(OSError, ValueError, RecursionError, IndexError):
        trajectory = objects([json.loads(path.read_bytes())])[0] if is_file_in(trial, path) else {}
    tools = objects(part(trajectory, "agent").get("tool_definitions"))
    messages: list[Message] = []
    for step in objects(trajectory.get("steps")):
        text = text_of(step.get("message"))
        if step.get("source") == "agent":
            calls = [
                tool_call(
                    call.get("tool_call_id"), call.get("function_name"), call.get("arguments")
                )
                for call in objects(step.get("tool_calls"))
            ]
            reply = assistant(text, calls, text_of(step.get("reasoning_content")))
            yield Exchange([*messages], tools, reply, Usage(unpriced=1), is_cut_short=False)
            messages.append(reply)
        else:
            messages.append({"role": step.get("source"), "content": text})
        for result in objects(part(step, "observation").get("results")):
            call_id = result.get("source_call_id")
            role = {"role": "tool", "tool_call_id": call_id} if call_id else {"role": "user"}
            messages.append(role | {"content": text_of(result.get("content"))})
