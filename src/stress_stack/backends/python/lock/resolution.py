"""Resolve requirements to hashed pins with uv, relaxing them one step at a time if that fails."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import TYPE_CHECKING

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from stress_stack.backends.build_tool import SCRIPTS, ToolRun
from stress_stack.backends.python.known_packages import PREBUILT
from stress_stack.backends.python.lock.recipes import (
    LOCK,
    PYTHON,
    UV_SETTINGS,
    LockSandbox,
    error_line,
)
from stress_stack.domain.errors import BuildError, DownloadError
from stress_stack.domain.files import Files
from stress_stack.sandbox.log import is_transient
from stress_stack.sandbox.process import OUTPUTS, TREE

if TYPE_CHECKING:
    from packaging.requirements import Requirement

_NO_LIMIT = "2999-01-01"
_YEARS_LATER = (1, 3)
_MOST_ATTEMPTS = 60
_MOST_UNBUILT = 4
_NO_COMPILER = re.compile(
    r"No such file or directory: '[\w-]*(cc|\+\+)'|'[\w-]*(cc|\+\+)' failed: No such file"
    r"|Python\.h: No such file|Unknown compiler"
)
_UNBUILT = re.compile(r"Failed to (?:download and )?build\s+`([\w.-]+)")
_PIN = re.compile(r"^([\w.-]+)==(\S+)((?:.*\n )*.*)", re.MULTILINE)


class Firmness(Enum):
    """How far a requirement may be relaxed."""

    FIXED = auto()
    """Not at all: it is from the spec, or the test runner needs it."""
    REQUIRED = auto()
    """A later version may be taken."""
    OPTIONAL = auto()
    """It may be left out."""
    CONSTRAINT = auto()
    """It limits a package's version without asking for the package, and may be ignored."""
    FLOOR = auto()
    """A constraint of our own, against versions that are known not to work on this Python."""


@dataclass(frozen=True)
class Demand:
    """One requirement that applies on this Python."""

    name: str
    extras: tuple[str, ...]
    specifier: SpecifierSet
    firmness: Firmness

    @classmethod
    def of(cls, requirement: "Requirement", firmness: Firmness) -> "Demand":
        extras = tuple(sorted(requirement.extras))
        return cls(canonicalize_name(requirement.name), extras, requirement.specifier, firmness)

    def __str__(self) -> str:
        extras = f"[{','.join(self.extras)}]" if self.extras else ""
        return f"{self.name}{extras}{self.specifier}"

    def uncapped(self) -> "Demand":
        """The same demand, with any later version allowed too."""
        clauses = [
            str(clause) if clause.operator[0] in ">!" else f">={clause.version.removesuffix('.*')}"
            for clause in self.specifier
            if clause.operator not in ("<", "<=", "===")
        ]
        # A local version such as 1.0+cpu is valid only after ==.
        return replace(self, specifier=SpecifierSet(",".join(c.split("+")[0] for c in clauses)))


@dataclass(frozen=True)
class Demands:
    """Everything that the resolver is asked for."""

    wanted: tuple[Demand, ...]
    excluded: tuple[str, ...] = ()
    pins: tuple[str, ...] = ()
    """Versions to prefer, each as `name==version`."""
    overrides: tuple[str, ...] = ()
    own_pins: tuple[str, ...] = ()
    """More versions to prefer, which are our choice and not the repository's."""
    as_of: str | None = None
    later_days: Mapping[str, str] = field(default_factory=dict)
    """Packages that may be newer than `as_of`, each up to its own day."""

    def without(self, name: str) -> "Demands":
        """The package is not installed, even where another depends on it."""
        wanted = tuple(demand for demand in self.wanted if demand.name != name)
        return replace(self, wanted=wanted, excluded=(*self.excluded, name))

    def prebuilt(self, name: str) -> "Demands":
        """With a database driver's own binary release in its place."""
        other, extras = PREBUILT[name]
        asked = [demand for demand in self.wanted if demand.name == name]
        added = [
            replace(
                demand, name=other, extras=(*extras, *sorted({*demand.extras} - {"c", *extras}))
            )
            for demand in asked or [Demand(name, (), SpecifierSet(), Firmness.OPTIONAL)]
        ]
        rest = self.without(name)
        return replace(
            self if other == name else rest,
            wanted=(*rest.wanted, *added),
            pins=tuple(re.sub(f"^{name}==", f"{other}==", pin) for pin in self.pins),
        )


@dataclass(frozen=True)
class Resolution:
    locks: Files
    versions: dict[str, str]
    needs_compilers: bool
    notes: tuple[str, ...]


class UnresolvableError(BuildError):
    """The index answered, and has nothing that meets the demands."""

    unbuilt: tuple[str, str] | None = None
    """The package whose build failed, and why, if that was the trouble."""


def resolve_what_builds(sandbox: LockSandbox, demands: Demands) -> Resolution:
    """Resolve the dependencies, if need be without those that can't be built here.

    An application lists drivers for all that it can be deployed with, and its tests use few.
    """
    notes: list[str] = []
    fixed = {demand.name for demand in demands.wanted if demand.firmness is Firmness.FIXED}
    while True:
        try:
            resolution = resolve(sandbox, demands, "dependencies")
            return replace(resolution, notes=(*notes, *resolution.notes))
        except UnresolvableError as error:
            name, reason = error.unbuilt or ("", "")
            if name in ("", *fixed, *demands.excluded) or len(notes) >= _MOST_UNBUILT:
                raise
        if PREBUILT.get(name, (name,))[0] != name:
            demands = demands.prebuilt(name)
            continue
        demands = demands.without(name)
        notes.append(
            f"Left out {name}, which can't be built here: {reason} If the tests need it, name "
            "what its build needs in stages.deps.system_packages."
        )


def resolve(sandbox: LockSandbox, demands: Demands, subject: str) -> Resolution:
    """`subject` names the requirements in messages, as in "build requirements"."""
    notes: list[str] = []
    preferred, compilers = demands.pins, False
    for _ in range(_MOST_ATTEMPTS):
        outputs = _attempt(sandbox, demands, subject, compilers).outputs
        lock = outputs.get(LOCK, b"").decode()
        if "failure" not in outputs:
            versions = {name: version for name, version, _ in _PIN.findall(lock)}
            locks = {path: outputs[path] for path in outputs if path.endswith(".lock")}
            notes += _departures(preferred, versions)
            native = compilers or "native" in outputs
            return Resolution(locks, versions, native, tuple(dict.fromkeys(notes)))
        failure = outputs["failure"].decode(errors="replace")
        if is_transient(failure.partition("[stderr]")[0]):
            raise DownloadError(
                f"The {subject} could not be downloaded: {_reason(failure)}",
                "Check the network, and the index's address and credentials. Then run again.",
            )
        unbuilt: list[str] = [canonicalize_name(name) for name in _UNBUILT.findall(failure)]
        if unbuilt and _NO_COMPILER.search(failure) and not compilers:
            compilers = True
        elif unbuilt and _unpin(demands, unbuilt[0]) != demands:
            demands = _unpin(demands, unbuilt[0])
        elif demands.as_of and "missing an upload date" in failure:
            notes.append(f"The index gives no dates, so today's {subject} were taken.")
            demands = replace(demands, as_of=None)
        elif step := _concede(demands, unbuilt, failure, lock):
            demands = step[0]
            problem = "built" if unbuilt else "resolved"
            notes.append(f"{step[1]}: the {subject} could not be {problem} otherwise.")
        else:
            break
    error = UnresolvableError(
        f"The {subject} can't be installed on Python 3.{sandbox.minor}: {_reason(failure)}",
        "Name a version that works in stages.deps.extra, what its build needs in "
        "stages.deps.system_packages, or another Python in stages.deps.toolchain.",
    )
    if unbuilt:
        error.unbuilt = (
            unbuilt[0],
            error_line(failure.partition("[stderr]")[2].partition("hint:")[0]),
        )
    raise error


def _relax(demands: Demands, culprits: Collection[str]) -> tuple[Demands, str] | None:
    """The least relaxation that may get past a failure of these packages, and a note on it."""
    return next(_concessions(demands, culprits), None)


def _concessions(demands: Demands, culprits: Collection[str]) -> Iterator[tuple[Demands, str]]:
    def involved(firmness: Firmness) -> list[Demand]:
        return [d for d in demands.wanted if d.name in culprits and d.firmness is firmness]

    def uncap(firmness: Firmness) -> Iterator[tuple[Demands, str]]:
        for old in involved(firmness):
            if (new := old.uncapped()) != old:
                yield _swap(demands, old, new), f"Relaxed {old} to {new}"

    for demand in involved(Firmness.CONSTRAINT):
        yield _swap(demands, demand, None), f"Ignored the constraint {demand}"
    yield from uncap(Firmness.OPTIONAL)
    yield from _later(demands, culprits)
    firm = {demand.name for demand in involved(Firmness.FIXED) + involved(Firmness.REQUIRED)}
    for demand in involved(Firmness.OPTIONAL):
        if demand.specifier or demand.name not in firm:
            yield _swap(demands, demand, None), f"Left out the test requirement {demand}"
    yield from uncap(Firmness.REQUIRED)
    for demand in involved(Firmness.FLOOR):
        yield _swap(demands, demand, None), f"Allowed a {demand.name} too old for this Python"
    if demands.as_of:
        yield replace(demands, as_of=None), f"Took today's versions, not those of {demands.as_of}"


def _later(demands: Demands, culprits: Collection[str]) -> Iterator[tuple[Demands, str]]:
    if not demands.as_of:
        return
    days = [f"{int(demands.as_of[:4]) + years}-12-31" for years in _YEARS_LATER]
    for day in (*days, _NO_LIMIT):
        if late := sorted(name for name in culprits if demands.later_days.get(name, "") < day):
            lifted = replace(demands, later_days={**demands.later_days, **dict.fromkeys(late, day)})
            yield lifted, f"Allowed {', '.join(late)} to be newer than {demands.as_of}"


def _unpin(demands: Demands, name: str) -> Demands:
    return replace(demands, pins=tuple(p for p in demands.pins if not p.startswith(f"{name}==")))


def _swap(demands: Demands, old: Demand, new: Demand | None) -> Demands:
    wanted = (new if demand == old else demand for demand in demands.wanted)
    return replace(demands, wanted=tuple(filter(None, wanted)))


def _attempt(sandbox: LockSandbox, demands: Demands, subject: str, compilers: bool) -> ToolRun:
    constraints = {d for d in demands.wanted if d.firmness in (Firmness.CONSTRAINT, Firmness.FLOOR)}
    inputs = {
        "requirements.in": sorted(map(str, set(demands.wanted) - constraints)),
        "constraints.txt": sorted(map(str, constraints)),
        "excludes.txt": list(demands.excluded),
        "overrides.txt": list(demands.overrides),
        "preferences.txt": [*demands.own_pins, *demands.pins],
    }
    options = []
    if demands.as_of:
        options.append(f"--exclude-newer={demands.as_of}T23:59:59Z")
        for name, day in sorted(demands.later_days.items()):
            options.append(f"--exclude-newer-package={name}={max(day, demands.as_of)}T23:59:59Z")
    command = (PYTHON, f"{SCRIPTS}/resolve.py", TREE, OUTPUTS, *options)
    run = sandbox.run(
        f"resolve the {subject}",
        ("sh", "-c", f'{UV_SETTINGS}exec "$@"', "sh", *command),
        sandbox.tree({name: "\n".join([*lines, ""]).encode() for name, lines in inputs.items()}),
        compilers=compilers,
        installs=True,
    )
    if not run.ok:
        raise BuildError(
            f"Resolving the {subject} failed ({run.ending}). {error_line(run.log)}",
            "Raise sandbox.timeout or sandbox.memory, or name a Python for which they have "
            "wheels in stages.deps.toolchain.",
        )
    return run


def _concede(
    demands: Demands, unbuilt: list[str], failure: str, lock: str
) -> tuple[Demands, str] | None:
    if unbuilt:
        culprits = _with_dependants(unbuilt[0], lock)
        culprits |= set(re.findall(r"`([\w.-]+)`[^`\n]*depends on", failure))
        return _relax(demands, culprits)
    explanation = " ".join(failure.partition("hint:")[0].split())
    named = re.findall(
        r"(?<![\w.-])([a-z0-9][a-z0-9-]*)(?:\[[^]]*\])?(?:\{[^}]*\})?[=<>!~]", explanation
    )
    named += re.findall(r"(?:versions? of|requires?|depends? on) ([a-z0-9][a-z0-9-]*)", explanation)
    named += re.findall(r"([a-z0-9][a-z0-9-]*) was not found", explanation)
    return _relax(demands, set(named))


def _with_dependants(name: str, lock: str) -> set[str]:
    """The package and all that depend on it, by the `# via` comments of the lock."""
    parents = {
        pin: re.findall(r"#\s+(?:via )?(\w[\w-]*)$", rest, re.MULTILINE)
        for pin, _, rest in _PIN.findall(lock)
    }
    found, waiting = set(), [name]
    while waiting:
        if (current := waiting.pop()) not in found:
            found.add(current)
            waiting += parents.get(current, [])
    return found


def _departures(pins: tuple[str, ...], versions: dict[str, str]) -> list[str]:
    pinned = dict(pin.split("==") for pin in pins)
    moved = [
        f"{name} {version} (not {pinned[name]})"
        for name, version in versions.items()
        if name in pinned and f"{name}=={version}" not in pins
    ]
    return [f"Departed from the repository's pins: {', '.join(moved)}."] if moved else []


def _reason(failure: str) -> str:
    """uv's message on one line, without any address in it."""
    head, _, output = failure.partition("[stderr]")
    # uv says this only in a hint, after calling the package missing.
    refusal = re.search(r"hint: An index.*(401 Unauthorized|403 Forbidden)", head, re.DOTALL)
    denied = (
        f"A package index refused the credentials, or got none ({refusal[1]})." if refusal else ""
    )
    head = re.sub(r"(?m)^(warning|Using|Resolved).*", "", head.partition("[stdout]")[0])
    words = f"{denied} {head.partition('hint:')[0]} {error_line(output.partition('hint:')[0])}"
    words = re.sub(r"\b(error|cause):|\w+://\S+", "", words)
    return " ".join(words.split())[:500]
