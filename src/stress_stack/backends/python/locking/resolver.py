"""From demands to hashed pins, giving way one step at a time."""

import re
from dataclasses import dataclass, replace

from packaging.utils import canonicalize_name

from stress_stack.backends.python.locking.bench import SCRIPTS, Bench, Run, gist
from stress_stack.backends.python.locking.demands import Demands, Weight, relax, unpin
from stress_stack.backends.python.locking.recipes import LOCK, PYTHON, UV_SETTINGS
from stress_stack.domain.errors import BuildError, DownloadError
from stress_stack.domain.files import Files
from stress_stack.sandbox.log import is_passing_trouble
from stress_stack.sandbox.process import OUTPUTS, TREE

_MOST_ATTEMPTS = 60
_NO_COMPILER = re.compile(
    r"No such file or directory: '[\w-]*(cc|\+\+)'|'[\w-]*(cc|\+\+)' failed: No such file"
    r"|Python\.h: No such file|Unknown compiler"
)
_UNBUILT = re.compile(r"Failed to (?:download and )?build\s+`([\w.-]+)")
_PIN = re.compile(r"^([\w.-]+)==(\S+)((?:.*\n )*.*)", re.MULTILINE)


class UnresolvableError(BuildError):
    """The index answered, and has nothing that meets the demands."""


@dataclass(frozen=True)
class Resolution:
    locks: Files
    versions: dict[str, str]
    needs_compilers: bool
    notes: tuple[str, ...]


def resolve(bench: Bench, demands: Demands, subject: str) -> Resolution:
    notes: list[str] = []
    preferred, compilers = demands.pins, False
    for _ in range(_MOST_ATTEMPTS):
        outputs = _attempt(bench, demands, subject, compilers).outputs
        lock = outputs.get(LOCK, b"").decode()
        if "failure" not in outputs:
            versions = {name: version for name, version, _ in _PIN.findall(lock)}
            locks = {path: outputs[path] for path in outputs if path.endswith(".lock")}
            notes += _departures(preferred, versions)
            native = compilers or "native" in outputs
            return Resolution(locks, versions, native, tuple(dict.fromkeys(notes)))
        failure = outputs["failure"].decode(errors="replace")
        if is_passing_trouble(failure.partition("[stderr]")[0]):
            raise DownloadError(
                f"The {subject} could not be downloaded: {_reason(failure)}",
                "Check the network, and the index's address and credentials. Then run again.",
            )
        unbuilt: list[str] = [canonicalize_name(name) for name in _UNBUILT.findall(failure)]
        if unbuilt and _NO_COMPILER.search(failure) and not compilers:
            compilers = True
        elif unbuilt and unpin(demands, unbuilt[0]) != demands:
            demands = unpin(demands, unbuilt[0])
        elif demands.as_of and "missing an upload date" in failure:
            notes.append(f"The index gives no dates, so today's {subject} were taken.")
            demands = replace(demands, as_of=None)
        elif step := _concede(demands, unbuilt, failure, lock):
            demands = step[0]
            problem = "built" if unbuilt else "resolved"
            notes.append(f"{step[1]}: the {subject} could not be {problem} otherwise.")
        else:
            break
    raise UnresolvableError(
        f"The {subject} can't be installed on Python 3.{bench.minor}: {_reason(failure)}",
        "Name a version that works in stages.deps.extra, what its build needs in "
        "stages.deps.system_packages, or another Python in stages.deps.toolchain.",
    )


def _attempt(bench: Bench, demands: Demands, subject: str, compilers: bool) -> Run:
    constraints = {d for d in demands.wanted if d.weight in (Weight.CONSTRAINT, Weight.FLOOR)}
    inputs = {
        "requirements.in": sorted(map(str, set(demands.wanted) - constraints)),
        "constraints.txt": sorted(map(str, constraints)),
        "excludes.txt": list(demands.excluded),
        "preferences.txt": [*demands.leanings, *demands.pins],
    }
    options = []
    if demands.as_of:
        options.append(f"--exclude-newer={demands.as_of}T23:59:59Z")
        for name, day in sorted(demands.later_days.items()):
            options.append(f"--exclude-newer-package={name}={max(day, demands.as_of)}T23:59:59Z")
    command = (PYTHON, f"{SCRIPTS}/resolve.py", TREE, OUTPUTS, *options)
    run = bench.run(
        f"resolve the {subject}",
        ("sh", "-c", f'{UV_SETTINGS}exec "$@"', "sh", *command),
        bench.tree({name: "\n".join([*lines, ""]).encode() for name, lines in inputs.items()}),
        compilers=compilers,
        installs=True,
    )
    if not run.ok:
        raise BuildError(
            f"Resolving the {subject} failed ({run.ending}). {gist(run.log)}",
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
        return relax(demands, culprits)
    explanation = " ".join(failure.partition("hint:")[0].split())
    named = re.findall(
        r"(?<![\w.-])([a-z0-9][a-z0-9-]*)(?:\[[^]]*\])?(?:\{[^}]*\})?[=<>!~]", explanation
    )
    named += re.findall(r"(?:versions? of|requires?|depends? on) ([a-z0-9][a-z0-9-]*)", explanation)
    named += re.findall(r"([a-z0-9][a-z0-9-]*) was not found", explanation)
    return relax(demands, set(named))


def _with_dependants(name: str, lock: str) -> set[str]:
    """By the `# via` comments of the lock."""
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
    words = f"{denied} {head.partition('hint:')[0]} {gist(output.partition('hint:')[0])}"
    words = re.sub(r"\b(error|cause):|\w+://\S+", "", words)
    return " ".join(words.split())[:500]
