"""Mistakes that only the merged spec shows: undefined names, and keys that contradict another."""

from collections import Counter
from collections.abc import Collection, Iterator
from typing import NamedTuple

from stress_stack.domain.prose import did_you_mean, quote
from stress_stack.spec.agent_keys import (
    AGENT_ROLES,
    BUILT_IN_HARNESSES,
    BUILT_IN_SERVICES,
    MODEL_ROLES,
    ContenderKeys,
    RoleKeys,
    RouteChoice,
    Tier,
)
from stress_stack.spec.hunt_keys import contradictions
from stress_stack.spec.top_level_keys import SUMMARY, Spec, TargetKeys
from stress_stack.spec.work_chain import mistakes

_SUBCOMMANDS = ("routes", "record", "ade")
# These would change what is asked or of whom, or get round a limit, and not only how it answers.
_NO_PARAMETERS = (
    *("model", "models", "messages", "input", "system", "instructions", "tools", "stream", "n"),
    *("plugins", "web_search_options", "mcp_servers", "background"),
)
_REPLY_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
_Path = tuple[str, ...]


class Inconsistency(NamedTuple):
    path: _Path
    message: str
    value: str = ""
    """The text at fault, which tells the items of a list apart."""


def inconsistencies(spec: Spec) -> Iterator[Inconsistency]:
    yield from _targets(spec)
    yield from _test_command(spec)
    for name, tier in spec.tiers.items():
        yield from _route(spec, ("tiers", name), tier)
    for name, role in spec.roles.items():
        yield from _role(spec, name, role)
    for name, contender in spec.eval.contenders.items():
        yield from _contender(spec, ("eval", "contenders", name), contender)
    for kind, rung in spec.routing.kinds.items():
        yield from _known(("routing", "kinds", kind), "tier", rung, spec.tiers)
    for rung in spec.routing.ladder:
        yield from _known(("routing", "ladder"), "tier", rung, spec.tiers)
    roles = dict.fromkeys((*MODEL_ROLES, *AGENT_ROLES, *spec.roles))
    yield from _known(("stages", "testgen", "role"), "role", spec.stages.testgen.role, roles)
    yield from _known(("stages", "rewrite", "role"), "role", spec.stages.rewrite.role, roles)
    for name, hunt in spec.hunts.items():
        yield from _known(("hunts", name, "evolve_role"), "role", hunt.evolve_role, roles)
        yield from (Inconsistency(("hunts", name, *at), why) for at, why in contradictions(hunt))
    yield from _programs(spec)
    for place, message, value in mistakes(spec.work, roles):
        yield Inconsistency(("work", *place), message, value)


def _targets(spec: Spec) -> Iterator[Inconsistency]:
    if spec.targets and spec.target != TargetKeys():
        yield Inconsistency(("targets",), "it takes the place of `target`. Keep one of them.")
    # Some file systems ignore case.
    names = Counter([SUMMARY, *(entry.title.lower() for entry in spec.targets)])
    for name in (name for name, count in names.items() if count > 1):
        clash = f'two things would be written to "{name}". Give a target a `name`.'
        yield Inconsistency(("targets",), clash)


def _test_command(spec: Spec) -> Iterator[Inconsistency]:
    container, path = spec.stages.container, ("stages", "container")
    if container.command and not container.junit:
        advice = "it needs `junit`: the files in which it leaves its results, as JUnit XML or TAP."
        yield Inconsistency((*path, "command"), advice)
    if container.command and container.test_options:
        yield Inconsistency((*path, "test_options"), "with `command`, write these in the command.")
    if container.junit and not container.command:
        yield Inconsistency((*path, "junit"), "it needs the `command` that writes these files.")
    if spec.stages.deps.install and not container.command:
        advice = "it needs stages.container.command. A back end has its own installer."
        yield Inconsistency(("stages", "deps", "install"), advice)


def _programs(spec: Spec) -> Iterator[Inconsistency]:
    for name, harness in spec.harnesses.items():
        if name not in BUILT_IN_HARNESSES and not "".join(harness.command[:1]).strip():
            yield Inconsistency(("harnesses", name), "it needs a command, as it is not built in.")
    for name, host in spec.agent_environments.items():
        if not (host.variable or host.detect or host.hook or host.instructions):
            yield Inconsistency(
                ("agent_environments", name), "it needs a variable, or a detect command."
            )


def _role(spec: Spec, name: str, role: RoleKeys) -> Iterator[Inconsistency]:
    path = ("roles", name)
    if name in _SUBCOMMANDS:
        yield Inconsistency(path, f"`dispatch {name}` is a command. Give the role another name.")
    yield from _route(spec, path, role, may_be_empty=True)
    for hint in role.hints:
        yield from _route(spec, (*path, "hints"), hint)
        if not (hint.name or hint.when):
            yield Inconsistency((*path, "hints"), "each needs a name, or a condition in `when`.")
    for member in role.panel:
        yield from _route(spec, (*path, "panel"), member)
    if role.panel and not role.is_read_only(name):
        yield Inconsistency(
            (*path, "panel"), "a checkout has one writer, so it needs `read_only: true`."
        )


def _contender(spec: Spec, path: _Path, contender: ContenderKeys) -> Iterator[Inconsistency]:
    yield from _route(spec, path, contender, may_be_empty=True)
    for name in contender.parameters:
        if name in _REPLY_LIMITS:
            advice = "write it as the contender's `max_tokens`, which suits every service."
            yield Inconsistency((*path, "parameters", name), advice)
        elif name in _NO_PARAMETERS:
            advice = "it is no sampling parameter, and can't be set here."
            yield Inconsistency((*path, "parameters", name), advice)


def _route(
    spec: Spec, path: _Path, route: Tier, may_be_empty: bool = False
) -> Iterator[Inconsistency]:
    tier = route.tier if isinstance(route, RouteChoice) else None
    if not (may_be_empty or tier or route.harness or route.model):
        wanted = "a tier, a harness" if isinstance(route, RouteChoice) else "a harness"
        yield Inconsistency(path, f"it needs {wanted} or a model.")
    harnesses = dict.fromkeys((*BUILT_IN_HARNESSES, *spec.harnesses))
    yield from _known((*path, "harness"), "harness", route.harness, harnesses)
    yield from _known((*path, "tier"), "tier", tier, spec.tiers)
    services = dict.fromkeys((*spec.services, *BUILT_IN_SERVICES))
    yield from _known((*path, "service"), "service", route.service, services)


def _known(
    path: _Path, noun: str, name: str | None, names: Collection[str]
) -> Iterator[Inconsistency]:
    if name is not None and name not in names:
        advice = did_you_mean(name, names) if names else f"Define it under {noun}s."
        yield Inconsistency(path, f"unknown {noun} {quote(name)}. {advice}", name)
