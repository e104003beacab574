"""Checking this machine's set-up: a line for each part, and what to do about each that is wrong."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path

from stress_stack.agents.dispatch.dispatcher import smoke_test
from stress_stack.agents.dispatch.routing import routes_in_use
from stress_stack.agents.harnesses.definitions import BUILT_IN
from stress_stack.agents.harnesses.launch import needs_proxy
from stress_stack.agents.harnesses.lookup import find_program, harness_named
from stress_stack.agents.models.budget import Budget
from stress_stack.agents.models.endpoint import ModelService
from stress_stack.agents.models.errors import NoKeyError, UnavailableError
from stress_stack.agents.models.keys import all_keys
from stress_stack.agents.role_routes import Route, route_of
from stress_stack.backends.language import language
from stress_stack.domain.errors import StressStackError
from stress_stack.environment.sandboxes import sandbox_for, toolchain_request
from stress_stack.environment.target import open_target
from stress_stack.evaluation.contenders import is_proxied
from stress_stack.sandbox.protocol import HostToolchain, ToolchainRequest
from stress_stack.spec.files import label_of
from stress_stack.spec.loader import LoadedSpec, load_nearest
from stress_stack.spec.trust import require_trust, spending_cap
from stress_stack.store.store import Store


class Health(StrEnum):
    OK = "ok"
    ABSENT = "absent"
    """Nothing in the spec needs it."""
    WARNING = "warning"
    FAILED = "failed"


@dataclass(frozen=True)
class Diagnosis:
    name: str
    state: Health
    detail: str
    cure: str = ""

    @classmethod
    def of(cls, name: str, error: StressStackError, state: Health = Health.FAILED) -> "Diagnosis":
        return cls(name, state, error.cause, error.cure)


def examine(
    file: Path | None, trust: bool, with_smoke: bool, say: Callable[[str], None]
) -> Iterator[Diagnosis]:
    """Only `with_smoke` starts a harness or calls a model."""
    try:
        loaded = load_nearest(file, trust=trust)
    except StressStackError as error:
        yield Diagnosis(
            "spec", Health.FAILED, error.cause, error.cure or "The other checks need it."
        )
        return
    found = f"{label_of(loaded.file)} is valid." if loaded.file else "None; the defaults apply."
    yield Diagnosis("spec", Health.OK, found)
    yield _trust(loaded)
    yield from _machine(loaded)
    routes = routes_in_use(loaded.spec, bool(all_keys()))
    yield _key(loaded, routes)
    yield from _services(loaded, routes)
    yield from _harnesses(loaded, routes)
    if with_smoke:
        yield from _smoke(loaded, routes, say)


def _trust(loaded: LoadedSpec) -> Diagnosis:
    try:
        require_trust(loaded)
    except StressStackError as error:
        return Diagnosis.of("trust", error, Health.WARNING)
    return Diagnosis("trust", Health.OK, "The spec asks for nothing that you have not allowed.")


def _machine(loaded: LoadedSpec) -> Iterator[Diagnosis]:
    stages = loaded.spec.stages
    try:
        target = open_target(loaded)
        backend, project, store = target.language, target.project, target.store
        yield Diagnosis(
            "repository", Health.OK, f"{target.base.repository}, in {backend.shown_name}."
        )
    except StressStackError as error:
        yield Diagnosis.of("repository", error, Health.WARNING)
        # With no target, the sandbox is tried on the one language that the machine surely has.
        backend, project, store = language("python"), None, Store.of_user()
    try:
        if project:
            request = toolchain_request(backend.build_tool, project, loaded.spec)
        else:
            request = backend.build_tool.toolchain(None, None)
            request = request.on(stages.container.base_image or request.image)
    except StressStackError as error:
        yield Diagnosis("sandbox", Health.WARNING, "Not checked.", "Mend the toolchain first.")
        yield Diagnosis.of("toolchain", error)
        return
    yield from _sandbox(loaded, store, backend.name, request)


def _sandbox(
    loaded: LoadedSpec, store: Store, name: str, request: ToolchainRequest
) -> Iterator[Diagnosis]:
    lacking: list[StressStackError] = []

    def find() -> HostToolchain:
        try:
            return request.find_on_host()
        except StressStackError as error:
            lacking.append(error)
            raise

    try:
        sandbox, toolchain = sandbox_for(loaded, store, replace(request, find_on_host=find), "")
    except StressStackError as error:
        if lacking:
            # Only a bubblewrap that works goes on to look for the toolchain.
            yield Diagnosis("sandbox", Health.OK, "bubblewrap works.")
            yield Diagnosis.of("toolchain", lacking[0])
        else:
            yield Diagnosis.of("sandbox", error)
            yield Diagnosis("toolchain", Health.WARNING, "Not checked.", "Mend the sandbox first.")
        return
    yield Diagnosis("sandbox", Health.OK, f"{sandbox.name} works, on {toolchain.platform}.")
    source = toolchain.image if sandbox.name == "docker" else "this machine"
    yield Diagnosis("toolchain", Health.OK, f"{name}, from {source}.")


def _key(loaded: LoadedSpec, routes: dict[Route, list[str]]) -> Diagnosis:
    users = [
        name
        for route, names in routes.items()
        for name in names
        if not route.service
        and (not route.harness or needs_proxy(harness_named(loaded.spec, route.harness)))
    ]
    users += [
        f"eval.contenders.{name}"
        for name, route in _contenders(loaded).items()
        if not route.service and _is_proxied_in_eval(loaded, route)
    ]
    try:
        service = ModelService.of(loaded)
    except NoKeyError as error:
        if users:
            return Diagnosis("key", Health.FAILED, f"None, and {users[0]} needs one.", error.cure)
        return Diagnosis(
            "key", Health.ABSENT, "None, so the model stages are left out.", error.cure
        )
    except UnavailableError as error:
        return Diagnosis.of("key", error)
    where = f"From {all_keys()[0].source}, for {service.base_url}"
    return Diagnosis("key", Health.OK, f"{where}, up to ${service.max_cost:g} a command.")


def _is_proxied_in_eval(loaded: LoadedSpec, route: Route) -> bool:
    is_online = loaded.spec.eval.network == "open"
    return not route.harness or is_proxied(
        harness_named(loaded.spec, route.harness), route, is_online
    )


def _services(loaded: LoadedSpec, routes: Iterable[Route]) -> Iterator[Diagnosis]:
    used = (route.service for route in (*routes, *_contenders(loaded).values()))
    for name in dict.fromkeys(filter(None, used)):
        try:
            service = ModelService.of(loaded, name)
        except UnavailableError as error:
            yield Diagnosis.of(f"service {name}", error)
        else:
            key = f"the key in {service.key_source}" if service.key else "no key"
            yield Diagnosis(f"service {name}", Health.OK, f"{service.base_url}, with {key}.")


def _contenders(loaded: LoadedSpec) -> dict[str, Route]:
    spec = loaded.spec
    return {n: route for n, c in spec.eval.contenders.items() if (route := route_of(spec, c))}


def _harnesses(loaded: LoadedSpec, routes: dict[Route, list[str]]) -> Iterator[Diagnosis]:
    spec = loaded.spec
    used = {route.harness for route in (*routes, *_contenders(loaded).values())}
    for name in dict.fromkeys((*spec.harnesses, *BUILT_IN)):
        harness, subject = harness_named(spec, name), f"harness {name}"
        try:
            yield Diagnosis(subject, Health.OK, str(find_program(name, harness, loaded.folder)))
        except StressStackError as error:
            if name in used:
                yield Diagnosis.of(subject, error)
            else:
                yield Diagnosis(subject, Health.ABSENT, "Not installed, and no route needs it.")


def _smoke(
    loaded: LoadedSpec, routes: dict[Route, list[str]], say: Callable[[str], None]
) -> Iterator[Diagnosis]:
    if not routes:
        yield Diagnosis(
            "routes", Health.WARNING, "There is none to try.", "Set a key, or some roles."
        )
    budget = Budget(spending_cap(loaded, "models.max_cost"))
    for route, users in routes.items():
        subject = f"route {route.label}"
        say(f"Trying {route.label}.")
        try:
            result = smoke_test(loaded, route, budget, say)
        except StressStackError as error:
            yield Diagnosis.of(subject, error)
            continue
        if result.failure:
            yield Diagnosis(
                subject, Health.FAILED, result.summary, f"It serves {', '.join(users)}."
            )
        else:
            cost = "" if result.cost is None else f", for ${result.cost:.4f}"
            yield Diagnosis(subject, Health.OK, f"It answered in {result.seconds:.1f} s{cost}.")
