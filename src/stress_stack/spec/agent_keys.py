"""The keys that say which model or agent does a job, and how each is reached or started.

They are `models`, `services`, `harnesses`, `tiers`, `roles`, `routing`, `agent_environments` and
`eval`.
"""

import os
import re
import shlex
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from stress_stack.spec.errors import ValueProblem
from stress_stack.spec.expression_fields import MEASURED_FIELDS, ROUTE_FIELDS
from stress_stack.spec.key_types import (
    AnyCase,
    AnyJson,
    Day,
    Dollars,
    Expression,
    Flag,
    FreeText,
    Line,
    ListOf,
    MappingOf,
    Name,
    Seconds,
    Section,
    Text,
    TextOrEmpty,
    Url,
    VariableName,
    Whole,
    Word,
)

# `agents` describes these. Their names are here so that a misspelt one is caught with its line.
BUILT_IN_HARNESSES = (
    "claude",
    "codex",
    "gemini",
    "pi",
    "opencode",
    "cursor-agent",
    "aider",
    "mini",
)
AGENT_ROLES = ("scout", "investigate", "plan", "implement", "review")
MODEL_ROLES = ("worker", "synthesis", "reasoning")

FileName = Annotated[str, Text("a file's name", r"[A-Za-z0-9_][A-Za-z0-9_.-]*")]
Tokens = Annotated[int, Whole(1, 10_000_000_000)]


class KeyVariable(Text):
    """The name of the variable that holds a key."""

    def check(self, text: str) -> str:
        # The usual error quotes the value, which here may be the key itself.
        if not re.fullmatch(self.pattern, text):
            raise ValueProblem(
                " must be the name of a variable, such as VENDOR_API_KEY, and never the key itself."
            )
        return text


def _split(command: tuple[str, ...]) -> tuple[str, ...]:
    """Split a command that is written on one line into words, as a shell would."""
    if len(command) != 1 or (os.path.isabs(command[0]) and os.path.exists(command[0])):  # noqa: PTH110, PTH117
        return command
    words = tuple(shlex.split(command[0]))
    if any(re.fullmatch(r"[|&;]+|\d?[<>].*", word) for word in words):
        raise ValueError("no shell reads it. Write it as [sh, -c, 'the command'].")
    return words


Command = Annotated[ListOf[TextOrEmpty], AfterValidator(_split)]


class ModelServiceKeys(Section):
    """The default model service, and the limits on calls to any."""

    base_url: Url | None = Field(
        default=None,
        description="A chat-completions API. If unset: `OPENROUTER_BASE_URL`, else OpenRouter.",
    )
    max_cost: Dollars = Field(
        default=5, description="No call starts once a command has spent this many dollars."
    )
    timeout: Seconds = Field(default=5 * 60, description="The longest that one call may take.")
    retries: Annotated[int, Whole(0, 10)] = Field(
        default=3, description="How often a call is repeated after a passing fault."
    )
    max_tokens: Annotated[int, Whole(1, 10_000_000)] = Field(
        default=16_000, description="The most tokens in one reply."
    )


class ServiceKeys(Section):
    """A model service. A route that names it calls it in place of the default one."""

    base_url: Url = Field(description="The address that `/chat/completions` is added to.")
    key: Annotated[str, KeyVariable("a variable's name", r"[A-Za-z_][A-Za-z0-9_]*")] | None = Field(
        default=None, description="The variable that holds its key. If unset, none is sent."
    )


BUILT_IN_SERVICES: Mapping[str, ServiceKeys] = {
    "anthropic": ServiceKeys(base_url="https://api.anthropic.com/v1", key="ANTHROPIC_API_KEY"),
    "openai": ServiceKeys(base_url="https://api.openai.com/v1", key="OPENAI_API_KEY"),
}


class PriceKeys(Section):
    """Dollars for a million tokens. They apply to the calls for which the service names no cost."""

    input: Dollars = Field(description="For tokens of the prompt.")
    output: Dollars = Field(description="For tokens of the reply, its reasoning included.")
    cache_read: Dollars | None = Field(
        default=None, description="For those read from the prompt cache. Unset: 0.1 of `input`."
    )
    cache_write: Dollars | None = Field(
        default=None, description="For those written to it. Unset: 1.25 of `input`."
    )


class HarnessOptions(Section):
    """What a harness is given besides, in one situation."""

    arguments: ListOf[TextOrEmpty] = Field(default=(), description="Added to the command.")
    variables: MappingOf[VariableName, TextOrEmpty] = Field(
        default_factory=dict, description="Environment variables. Never secrets."
    )
    files: MappingOf[FileName, TextOrEmpty] = Field(
        default_factory=dict, description="Files to write in `{scratch}` first."
    )


class ReportKeys(Section):
    """Where a harness leaves its report. A field is a dotted path into JSON or JSON lines."""

    source: AnyCase[Literal["stdout", "file"]] = Field(
        default="stdout", description="`file` is the one that `{report_file}` names."
    )
    fields: ListOf[Word] = Field(
        default=(), description="The first that has text is the report. If empty, all of it is."
    )
    cost_field: Word | None = Field(default=None, description="Holds the cost in dollars.")
    error_field: Word | None = Field(default=None, description="If it is set, the run failed.")
    expect: ListOf[Annotated[str, Text("field=text", r"[^\s=]+=[^\n]*")]] = Field(
        default=(), description="Unless each holds, the run failed."
    )
    failure_marks: ListOf[Line] = Field(
        default=(), description="If a line of output starts with one, the run failed."
    )
    request: FreeText | None = Field(
        default=None, description="Ends each brief, to tell the agent how to hand in its report."
    )


class Harness(HarnessOptions):
    """An agent's command line. It gets the brief on stdin, and prints its report."""

    command: Command = Field(
        default=(), description="The program and its arguments. Empty, to adjust a built-in one."
    )
    program: Line | None = Field(
        default=None, description="A name or path to run in place of the command's first word."
    )
    with_model: HarnessOptions = Field(
        default=HarnessOptions(), description="When the route names a model."
    )
    with_service: HarnessOptions = Field(
        default=HarnessOptions(),
        description="In place of `with_model`, to reach it through our proxy.",
    )
    writing: HarnessOptions = Field(
        default=HarnessOptions(), description="For a role that may write."
    )
    reading: HarnessOptions = Field(default=HarnessOptions(), description="For a read-only role.")
    in_sandbox: HarnessOptions = Field(
        default=HarnessOptions(),
        description="In place of `writing` in `eval`, whose sandbox has no room for a second one.",
    )
    report: ReportKeys = ReportKeys()
    own_login: Flag = Field(
        default=False, description="Use the harness's own account, and never `with_service`."
    )
    prefers_login: Flag = Field(
        default=False,
        description="Use `with_service` only if the route names a service, or there is no network.",
    )
    secrets: ListOf[VariableName] = Field(
        default=(),
        description="Variables that hold its keys. They are passed on, and never logged.",
    )
    family: Name | None = Field(
        default=None, description="Who makes its models, if their names don't tell."
    )
    litter: ListOf[Line] = Field(
        default=(), description="Gitignore patterns for its own files, which are not changes."
    )
    install: Line | None = Field(default=None, description="How to get it, for `doctor` to say.")


class Tier(Section):
    """A harness, a model, or both. With no harness it is a plain model call."""

    harness: Name | None = Field(default=None, description="Unset: a plain model call.")
    model: Word | None = Field(default=None, description="Unset: the harness's own choice.")
    family: Name | None = Field(
        default=None, description="Who makes the model, if its name doesn't tell."
    )
    service: Name | None = Field(
        default=None,
        description="One of `services`, or `anthropic` or `openai`. Unset: the default service.",
    )
    price: PriceKeys | None = Field(default=None, description="What the model's tokens cost.")


class RouteChoice(Tier):
    """A tier, or a harness and a model. Given both, those override the tier's."""

    tier: Name | None = Field(default=None, description="Gives what is not set beside it.")


class Hint(RouteChoice):
    """Another route, taken by name or for certain paths."""

    name: Name | None = Field(default=None, description="What `dispatch --hint` calls it.")
    when: Annotated[str, Expression.on(ROUTE_FIELDS)] | None = Field(
        default=None, description="Take it if this holds for any of the brief's paths."
    )


class RoleKeys(RouteChoice):
    """A kind of job, and who does it by default."""

    hints: ListOf[Hint] = Field(default=(), description="The first that fits wins.")
    panel: ListOf[RouteChoice] = Field(
        default=(), description="Several that each get the brief at once. Read-only roles only."
    )
    read_only: Flag | None = Field(
        default=None,
        description="Whether it runs in a throw-away copy. If unset: panels do, and every built-in"
        " role but `implement`.",
    )
    timeout: Seconds | None = Field(default=None, description="In place of `routing.timeout`.")
    instructions: FreeText | None = Field(default=None, description="Added to each of its briefs.")

    def is_read_only(self, name: str) -> bool:
        if self.read_only is not None:
            return self.read_only
        return name != "implement" and (name in AGENT_ROLES + MODEL_ROLES or bool(self.panel))


class RoutingKeys(Section):
    """How `dispatch` chooses and starts a route."""

    kinds: MappingOf[Name, Name] = Field(
        default_factory=dict, description="The tier for each kind of work, for `dispatch --kind`."
    )
    ladder: ListOf[Name] = Field(
        default=(),
        description="The tiers from weakest to strongest. If empty, see `dispatch routes`.",
    )
    escalate: Flag = Field(default=True, description="Whether a failure is retried a tier up.")
    timeout: Seconds = Field(default=30 * 60, description="The longest that an attempt may take.")
    launch: AnyCase[Literal["auto", "direct"]] = Field(
        default="auto", description="`auto` leaves it to an agent environment, inside one."
    )


class AgentEnvironment(Section):
    """A program that hosts the caller, and starts further agents itself."""

    variable: VariableName | None = Field(default=None, description="It is set inside.")
    detect: Command = Field(default=(), description="A command that succeeds inside.")
    hook: Command = Field(
        default=(), description="A command that reads a run as JSON, and prints how to start it."
    )
    instructions: FreeText | None = Field(
        default=None, description="How to start a run there, if there is no hook."
    )


class ContenderKeys(RouteChoice):
    """A route, and the terms on which it attempts the tasks."""

    max_turns: Annotated[int, Whole(1, 100_000)] | None = Field(
        default=None, description="The most model calls in an attempt. With no harness, 100."
    )
    max_tokens: Tokens | None = Field(
        default=None,
        description="The most tokens in one reply. With no harness, `models.max_tokens`.",
    )
    max_total_tokens: Tokens | None = Field(
        default=None, description="No call starts once an attempt has used this many, in and out."
    )
    parameters: MappingOf[Name, Annotated[Any, AnyJson()]] = Field(
        default_factory=dict, description="Fields to set in each request, such as `temperature`."
    )
    cutoff: Annotated[str, Day()] | None = Field(
        default=None, description="The last day of its training data. Its scores are split there."
    )


class EvalKeys(Section):
    """Which agents are scored on the tasks."""

    attempts: Annotated[int, Whole(1, 1000)] = Field(
        default=1, description="How often each contender tries each task."
    )
    contenders: MappingOf[Name, ContenderKeys] = Field(
        default_factory=dict, description="Those to compare, by name."
    )
    controls: Flag = Field(
        default=True, description="Whether `oracle` and `noop` try each task first, once."
    )
    harness_files: ListOf[Line] = Field(
        default=(), description="More files or folders that harnesses need in the sandbox."
    )
    where: Annotated[str, Expression.on(MEASURED_FIELDS)] | None = Field(
        default=None, description="Use only the tasks for which this holds."
    )
    timeout: Seconds = Field(default=30 * 60, description="The longest that an attempt may take.")
    max_cost: Dollars = Field(default=20, description="The budget in dollars for all attempts.")
    network: AnyCase[Literal["proxy", "open"]] = Field(
        default="proxy", description="`open` gives contenders the network, and marks the results."
    )
