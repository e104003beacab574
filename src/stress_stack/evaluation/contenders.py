"""Those who attempt the tasks: the spec's contenders, and the two controls."""

import hashlib
import os
import re
import stat
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files
from pathlib import Path

from stress_stack.agents.harnesses.launch import can_use_proxy, needs_proxy
from stress_stack.agents.harnesses.lookup import find_program, harness_named
from stress_stack.agents.models.endpoint import base_url
from stress_stack.agents.models.keys import key_file
from stress_stack.agents.role_routes import Route, route_of
from stress_stack.domain.errors import InputError, SpecError, StressStackError
from stress_stack.domain.prose import did_you_mean, quote
from stress_stack.evaluation.attempt_records import CONTROLS, NOOP, ORACLE, AttemptRecord
from stress_stack.evaluation.harness_mounts import HarnessMounts, StartCommand, mounts_for
from stress_stack.sandbox.protocol import place_of
from stress_stack.spec.agent_keys import Harness, RouteChoice
from stress_stack.spec.loader import LoadedSpec
from stress_stack.spec.trust import require_trust
from stress_stack.store.values import encode

SCRIPTS = "/opt/attempt"
REFERENCE = "/opt/reference"
LOOP_SCRIPT = "attempt/loop.py"
"""Its place in SCRIPTS. This path and the script's bytes are in the digests of stored attempts."""
_LOOP = Harness(
    command=("python3", "-I", "-S", f"{SCRIPTS}/{LOOP_SCRIPT}", "{base_url}", "{api_key}")
)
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
    setup: str = ""
    """A digest of all that could change its results. Attempts with another don't count."""
    earlier_setup: str = ""
    """That digest as release 0.1.0 computed it, from fewer inputs."""
    service: str | None = None
    """A digest of the model service's address."""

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
    with suppress(StressStackError):
        if line.service not in (None, _service(loaded)):
            return False
    return route is not None and route.same_as(Route(line.harness, line.model))


def _contender(loaded: LoadedSpec, name: str, network: str) -> Contender:
    spec = loaded.spec
    route = route_of(spec, spec.eval.contenders.get(name, RouteChoice()))
    if name in CONTROLS and route is None:
        return Contender(name, Route(name, None), _CONTROLS[name], _unmounted(_CONTROLS[name]))
    if name in CONTROLS:
        raise SpecError(f"eval.contenders.{name} has a control's name.", "Give it another.")
    if route is None:
        raise SpecError(f"eval.contenders.{name} is empty.", "Give it a tier, harness or model.")
    is_online = network == "open"
    if is_online:
        require_trust(loaded, "eval.network")
    harness, mounts = _LOOP, _unmounted(_LOOP)
    if route.harness:
        require_trust(loaded, f"harnesses.{route.harness}", "eval.harness_files")
        harness, mounts = _with_mounts(loaded, route.harness)
    is_proxied = can_use_proxy(harness) and bool(route.model or needs_proxy(harness))
    contender = Contender(name, route, harness, mounts, is_proxied, is_online, spec.eval.timeout)
    _check_model_access(contender)
    earlier, service = _earlier_setup(loaded, contender), _service(loaded) if is_proxied else None
    contender = replace(contender, earlier_setup=earlier, service=service)
    return replace(contender, setup=_setup(loaded, contender))


def _unmounted(harness: Harness) -> HarnessMounts:
    return HarnessMounts((StartCommand(harness.command[:1]),))


def _with_mounts(loaded: LoadedSpec, name: str) -> tuple[Harness, HarnessMounts]:
    """A script that its command names is mounted. Other relative paths mean the task's files."""
    harness = harness_named(loaded.spec, name)
    mounts = mounts_for(find_program(name, harness, loaded.folder))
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
    if contender.is_proxied or (can_use_proxy(harness) and not contender.is_online):
        raise SpecError(f"{place} has no model for the proxy to serve.", f"Set {place}.model.")
    if (harness.secrets or harness.own_login) and not contender.is_online:
        raise SpecError(
            f"{place}: {route.harness} can't use the proxy, and the sandbox has no other way out.",
            "Use a harness such as pi or mini, or set eval.network to open.",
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


def _service(loaded: LoadedSpec) -> str:
    """A digest of the service's address, because the address may be private and results shared."""
    return hashlib.sha256(base_url(loaded).encode()).hexdigest()[:12]


def _setup(loaded: LoadedSpec, contender: Contender) -> str:
    routing = {name: value for name, value in contender.secrets.items() if _ROUTING.search(name)}
    image = loaded.spec.stages.container.base_image
    digest = hashlib.sha256(encode([contender.earlier_setup, contender.service, routing, image]))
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


def _earlier_setup(loaded: LoadedSpec, contender: Contender) -> str:
    """Stored attempts are found by this digest, so its inputs must never change."""
    route = contender.route
    described = harness_named(loaded.spec, route.harness) if route.harness else _LOOP
    settings = (route.harness, route.model, contender.is_online, contender.seconds)
    digest = hashlib.sha256(encode([settings, described.model_dump(exclude_defaults=True)]))
    for path in contender.mounts.files:
        if path.is_file():
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        else:
            digest.update(b"%d" % sum(file.lstat().st_size for file in files_in(path)))
    return digest.hexdigest()[:12]


def files_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    walk = (entry for entry in path.walk() if "__pycache__" not in entry[0].parts)
    return [parent / name for parent, _, names in walk for name in names]
