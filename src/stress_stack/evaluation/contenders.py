"""Those who attempt the tasks: the spec's contenders, and the two controls."""

import hashlib
import json
import os
import re
import stat
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.resources import files
from pathlib import Path

from stress_stack.agents.harnesses.launch import can_use_proxy, needs_proxy
from stress_stack.agents.harnesses.lookup import find_program, harness_named
from stress_stack.agents.models.endpoint import OPENROUTER, base_url
from stress_stack.agents.models.keys import key_file
from stress_stack.agents.models.terms import Terms
from stress_stack.agents.role_routes import Route, route_of
from stress_stack.domain.errors import InputError, SpecError, StressStackError
from stress_stack.domain.prose import did_you_mean, quote
from stress_stack.evaluation.attempt_records import CONTROLS, NOOP, ORACLE, AttemptRecord
from stress_stack.evaluation.harness_mounts import HarnessMounts, StartCommand, files_in, mounts_for
from stress_stack.evaluation.harness_version import version_of
from stress_stack.evaluation.released_setups import released_setup
from stress_stack.sandbox.protocol import place_of
from stress_stack.spec.agent_keys import ContenderKeys, Harness
from stress_stack.spec.loader import LoadedSpec
from stress_stack.spec.trust import require_trust
from stress_stack.store.values import encode
from stress_stack.version import VERSION

SCRIPTS = "/opt/attempt"
REFERENCE = "/opt/reference"
LOOP_SCRIPT = "attempt/loop.py"
"""Its place in SCRIPTS. This path and the script's bytes are in the digests of stored attempts."""
_LOOP = Harness(
    command=("python3", "-I", "-S", f"{SCRIPTS}/{LOOP_SCRIPT}", "{base_url}", "{api_key}")
)
_LOOP_TURNS = 100
_ROUTING = re.compile(r"(URL|BASE|HOST|ENDPOINT|MODEL)$", re.IGNORECASE)
"""The names of the variables, among a harness's secrets, that choose the service or model."""
_CONTROLS = {
    NOOP: Harness(command=("true",)),
    ORACLE: Harness(command=("sh", f"{REFERENCE}/apply.sh")),
}


@dataclass(frozen=True)
class Contender:
    name: str
    route: Route
    harness: Harness
    mounts: HarnessMounts
    is_proxied: bool = False
    is_online: bool = False
    seconds: int = 600
    terms: Terms = field(default_factory=Terms)
    version: str | None = None
    """Its harness's."""
    setup: str = ""
    """A digest of all that could change its results. Attempts with another don't count."""
    released_setup: str = ""
    """That digest as release 0.1.0 computed it, if that release had all that it uses."""
    service: str | None = None
    """A digest of the model service's address."""
    service_name: str | None = None

    @property
    def is_control(self) -> bool:
        return self.name in CONTROLS

    @property
    def secrets(self) -> dict[str, str]:
        """Its own keys, for a harness that reaches its model by itself."""
        names = self.harness.secrets if self.is_online and not self.is_proxied else ()
        return {name: os.environ[name] for name in names if os.environ.get(name)}


@dataclass(frozen=True)
class PrivateFolders:
    """Folders that are never mounted for a harness."""

    whole: tuple[Path, ...]
    """A harness's own files may lie inside these, but may not contain one."""
    sealed: tuple[Path, ...]
    """Nothing in these is mounted."""


def contenders_of(
    loaded: LoadedSpec, names: Sequence[str], private: PrivateFolders
) -> list[Contender]:
    """The contenders that are named, or else all of them. The controls come first."""
    wanted = loaded.spec.eval
    known = dict.fromkeys((*CONTROLS, *wanted.contenders))
    for name in (name for name in names if name not in known):
        raise InputError(f"There is no contender {quote(name)}.", did_you_mean(name, known))
    chosen = names or (*(CONTROLS if wanted.controls else ()), *wanted.contenders)
    if not chosen:
        raise SpecError("The spec has no contenders.", "Name some under eval.contenders.")
    found = [_contender(loaded, name, wanted.network) for name in known if name in chosen]
    for contender in found:
        _check_mounts(contender, private)
    return found


def variants_of(loaded: LoadedSpec, name: str, networks: Iterable[str]) -> list[Contender]:
    """A contender that this run leaves out, once for each of `networks` that it can use here."""
    found = []
    for network in networks:
        with suppress(StressStackError, OSError):
            found.append(_contender(loaded, name, network))
    return found


def is_routed_as(loaded: LoadedSpec, line: AttemptRecord) -> bool:
    """Whether an attempt was made with the harness, model and service that the spec now names.

    No more can be checked of a contender whose harness is not installed here, or is not trusted.
    """
    route = route_of(loaded.spec, loaded.spec.eval.contenders[line.contender])
    if route is None or (route.harness, route.model) != (line.harness, line.model):
        return False
    with suppress(StressStackError):
        return line.service in (None, _service(loaded, route))
    return True


def is_proxied(harness: Harness, route: Route, is_online: bool) -> bool:
    if harness.prefers_login and is_online and not route.service:
        return False
    return can_use_proxy(harness) and bool(route.model or needs_proxy(harness))


def _contender(loaded: LoadedSpec, name: str, network: str) -> Contender:
    spec = loaded.spec
    keys = spec.eval.contenders.get(name, ContenderKeys())
    route = route_of(spec, keys)
    if name in CONTROLS and route is None:
        return Contender(name, Route(name, None), _CONTROLS[name], _unmounted(_CONTROLS[name]))
    if name in CONTROLS:
        raise SpecError(f"eval.contenders.{name} has a control's name.", "Give it another.")
    if route is None:
        raise SpecError(f"eval.contenders.{name} is empty.", "Give it a tier, harness or model.")
    is_online = network == "open"
    if is_online:
        require_trust(loaded, "eval.network")
    asked = Terms(keys.max_turns, keys.max_tokens, keys.max_total_tokens, keys.parameters)
    if route.harness:
        require_trust(loaded, f"harnesses.{route.harness}", "eval.harness_files")
        described, terms = harness_named(spec, route.harness), asked
        program = find_program(route.harness, described, loaded.folder)
        harness, mounts = _with_mounts(loaded, route.harness, program)
        is_built_in = not spec.harnesses.get(route.harness, Harness()).command
        version = version_of(program, is_built_in)
    else:
        described, harness, mounts, version = _LOOP, _LOOP, _unmounted(_LOOP), VERSION
        turns, tokens = keys.max_turns or _LOOP_TURNS, keys.max_tokens or spec.models.max_tokens
        terms = replace(asked, max_turns=turns, max_tokens=tokens)
    proxied, seconds = is_proxied(harness, route, is_online), spec.eval.timeout
    contender = Contender(name, route, harness, mounts, proxied, is_online, seconds, terms, version)
    _check_model_access(contender)
    if proxied:
        service, shown = _service(loaded, route), route.service or _default_service(loaded)
        contender = replace(contender, service=service, service_name=shown)
    released = released_setup(route, described, is_online, seconds, mounts.files)
    is_as_released = asked == Terms() and not route.service
    setup = _setup(loaded, contender, released, described)
    return replace(contender, setup=setup, released_setup=released if is_as_released else "")


def _unmounted(harness: Harness) -> HarnessMounts:
    return HarnessMounts((StartCommand(harness.command[:1]),))


def _with_mounts(loaded: LoadedSpec, name: str, program: Path) -> tuple[Harness, HarnessMounts]:
    """A script that its command names is mounted. Other relative paths mean the task's files."""
    harness, mounts = harness_named(loaded.spec, name), mounts_for(program)
    # Only the spec's own words count, since they were trusted. A built-in command names no file.
    own = loaded.spec.harnesses.get(name, Harness())
    operands = [w for w in (*own.command[1:], *own.arguments) if not w.startswith("-")]
    scripts = {
        word: path.resolve()
        for word in (*operands[:1], *(w for w in operands if w.startswith(("/", "~", "./", "../"))))
        if os.path.isfile(path := _from_spec(loaded, word))  # noqa: PTH113 (it may be any text)
        and (
            word.startswith(("/", "~", "../"))
            or path.resolve().is_relative_to(loaded.folder.resolve())
        )
    }
    more = [_from_spec(loaded, path).resolve() for path in loaded.spec.eval.harness_files]
    for path in (path for path in more if not path.exists()):
        raise SpecError(f"eval.harness_files: there is no {path}.")

    def moved(words: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(place_of(scripts[word]) if word in scripts else word for word in words)

    update = {"command": moved(harness.command), "arguments": moved(harness.arguments)}
    return harness.model_copy(update=update), mounts.with_files([*scripts.values(), *more])


def _from_spec(loaded: LoadedSpec, path: str) -> Path:
    return loaded.folder / os.path.expanduser(path)  # noqa: PTH111


def _check_model_access(contender: Contender) -> None:
    harness, route, place = contender.harness, contender.route, f"eval.contenders.{contender.name}"
    if contender.is_proxied and route.model:
        return
    needs_one = route.service or not contender.is_online
    if contender.is_proxied or (can_use_proxy(harness) and needs_one):
        raise SpecError(f"{place} has no model for the proxy to serve.", f"Set {place}.model.")
    if (harness.secrets or harness.own_login) and not contender.is_online:
        raise SpecError(
            f"{place}: {route.harness} can't use the proxy, and the sandbox has no other way out.",
            "Use a harness such as claude, codex, pi or mini, or set eval.network to open.",
        )
    given = {"service": route.service, "price": route.price, **vars(contender.terms)}
    for key in (key for key, value in given.items() if value):
        raise SpecError(
            f"{place}.{key} applies in the proxy, and {route.harness} does not call that.",
            "Remove it, or name a model and a service for a harness that can.",
        )


def _check_mounts(contender: Contender, private: PrivateFolders) -> None:
    for path in contender.mounts.files:
        if path.is_relative_to(key_file().parent.resolve()):
            raise InputError(f"{contender.name} would be shown your key, in {path}.")
        held = [f for f in (*private.whole, *private.sealed) if f.is_relative_to(path)]
        for folder in held or [path for sealed in private.sealed if path.is_relative_to(sealed)]:
            raise InputError(
                f"{contender.name} would be shown {folder}, as its harness needs {path}.",
                "Keep the harness in a folder of its own.",
            )


def _service(loaded: LoadedSpec, route: Route) -> str:
    """A digest of the service's address, because the address may be private and results shared."""
    return hashlib.sha256(base_url(loaded, route.service).encode()).hexdigest()[:12]


def _default_service(loaded: LoadedSpec) -> str:
    return "openrouter" if base_url(loaded) == OPENROUTER else "default"


def _setup(loaded: LoadedSpec, contender: Contender, released: str, described: Harness) -> str:
    routing = {name: value for name, value in contender.secrets.items() if _ROUTING.search(name)}
    image = loaded.spec.stages.container.base_image
    keys = described.model_dump(exclude_defaults=True, exclude={"install"})
    terms = json.dumps(vars(contender.terms), sort_keys=True)
    digest = hashlib.sha256(encode([released, keys, terms, contender.service, routing, image]))
    if not contender.route.harness:
        digest.update(files("stress_stack.evaluation.scripts").joinpath("loop.py").read_bytes())
    for folder in filter(Path.is_dir, contender.mounts.files):
        for path in sorted(map(str, files_in(folder))):
            # A link is mounted as a link, and reading a pipe would never end.
            if stat.S_ISREG((status := os.lstat(path)).st_mode):
                digest.update(_file_digest(path, status.st_size, status.st_ctime_ns))
    return digest.hexdigest()[:12]


@cache
def _file_digest(path: str, *_stamp: int) -> bytes:
    """A file's digest. It is cached, since contenders often share many thousand files."""
    with suppress(PermissionError), Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
    return b""
