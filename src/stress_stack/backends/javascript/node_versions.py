"""What a repository says about the Node that it wants, and how well a release suits that."""

import posixpath
import re
from collections.abc import Iterator

from stress_stack.backends.build_tool import Fact, Project
from stress_stack.backends.ci import ci_jobs
from stress_stack.backends.config_files import ConfigFiles, items, lookup, string, table, text_of
from stress_stack.backends.javascript.facts import NodeFact
from stress_stack.backends.javascript.manifests import NodeWorkspace, PackageJson
from stress_stack.backends.javascript.package_managers import installer_for
from stress_stack.domain.files import Files

type Release = tuple[int, ...]

OLDEST = 18
PREFERRED = 22
# What `lts/*` and `latest` stand for. Going by the date would make a commit's toolchain drift.
_CURRENT = 24
_LONG_TERM = range(OLDEST, 28, 2)
_CODE_NAMES = {"gallium": 16, "hydrogen": 18, "iron": 20, "jod": 22, "krypton": 24}
_CLAUSE = re.compile(r"(>=|<=|[<>^~=]?)\s*v?(\d+)((?:\.[\dxX*]+)*)")
_VERSION = re.compile(
    rf"(?i)[\s\"'^~=v]*(?:(\d+)\b|(?:lts/)?({'|'.join(_CODE_NAMES)})\b|lts|latest|current|node$)"
)
_PINS = {
    ".nvmrc": r"(?m)^\s*([^#\s]+)",
    ".node-version": r"(?m)^\s*([^#\s]+)",
    ".tool-versions": r"(?m)^\s*node(?:js)?\s+(\S+)",
    "mise.toml": r"(?m)^\s*node\s*=\s*(\S+)",
    ".mise.toml": r"(?m)^\s*node\s*=\s*(\S+)",
    ".npmrc": r"(?m)^\s*use-node-version\s*=\s*(\S+)",
    "pnpm-workspace.yaml": r"(?m)^useNodeVersion:\s*(\S+)",
}
_CI_KEY = re.compile(r"(?i)node(_?js)?([-_]?versions?)?")
_IMAGE = re.compile(r"(?im)(?:^|^FROM\s.*?\b|/)node:(\w+)")


def node_facts(files: Files, manifest: PackageJson, workspace: NodeWorkspace) -> Iterator[Fact]:
    top = workspace.top
    if needed := installer_for(files, workspace).least_node:
        yield Fact(NodeFact.NODE_REQUIRES, f">={needed}", top.path)
    for each in (manifest, top):
        for wanted in filter(None, (each.text("engines", "node"), *_development_engines(each))):
            yield Fact(NodeFact.NODE_REQUIRES, wanted, each.path)
        if major := _major(each.text("volta", "node")):
            yield Fact(NodeFact.NODE_PREFERRED, major, each.path)
    for folder in (manifest.folder, top.folder, ""):
        for name, pattern in _PINS.items():
            path = posixpath.join(folder, name)
            stated = re.search(pattern, text_of(files.get(path, b"")))
            if stated and (major := _major(stated[1])):
                yield Fact(NodeFact.NODE_PREFERRED, major, path)
    if lowest := max(map(_lowest, _engines_of_dependencies(files, workspace)), default=None):
        yield Fact(NodeFact.NODE_OF_DEPENDENCIES, f">={'.'.join(map(str, lowest))}", workspace.lock)
    yield from list(_tested_in_ci(files)) or _in_dockerfile(files, manifest.folder)


def unfitness(project: Project, release: Release) -> tuple[int, ...]:
    """Zeros for a release that the project could ask no more of. Earlier entries weigh more."""

    def unmet(name: NodeFact) -> int:
        return sum(not allows(wanted, release) for wanted in project.values(name))

    def distance(majors: list[str]) -> int:
        return min((abs(release[0] - int(major)) for major in majors), default=0)

    return (
        unmet(NodeFact.NODE_REQUIRES),
        distance(project.values(NodeFact.NODE_PREFERRED)[:1]),
        unmet(NodeFact.NODE_OF_DEPENDENCIES),
        distance(project.values(NodeFact.NODE_TESTED)),
    )


def best_major(project: Project) -> int:
    """A long-term release, unless the project pins another."""
    pinned = [int(major) for major in project.values(NodeFact.NODE_PREFERRED)[:1]]
    majors = {*_LONG_TERM, *(major for major in pinned if major >= OLDEST)}
    return min(majors, key=lambda m: (unfitness(project, (m,)), abs(m - PREFERRED), -m))


def release_of(version: str) -> Release:
    return tuple(map(int, version.split(".")))


def allows(wanted: str, release: Release) -> bool:
    """Whether an npm range has this release. A major version alone stands for its last release.

    Only lower bounds are exact, so that `20.11.0` is content with a later Node 20.
    """
    return any(
        all(_meets(release, *clause) for clause in clauses) for clauses in _alternatives(wanted)
    )


def _alternatives(wanted: str) -> Iterator[list[tuple[str, Release]]]:
    for choice in wanted.split("||"):
        clauses = _CLAUSE.findall(re.sub(r"(\S+)\s+-\s+(\S+)", r">=\1 <=\2", choice))
        yield [
            (operator, tuple(map(int, re.findall(r"\d+", major + rest))))
            for operator, major, rest in clauses
        ]


def _meets(release: Release, operator: str, bound: Release) -> bool:
    if operator == "<":
        return release[0] < bound[0] + any(bound[1:])
    if operator == "<=":
        return release[0] <= bound[0]
    if operator == ">" and len(bound) == 1:
        return release[0] > bound[0]
    is_new_enough = release >= bound[: len(release)]
    return is_new_enough and (operator.startswith(">") or release[0] == bound[0])


def _lowest(wanted: str) -> Release:
    floors = (
        max((bound for operator, bound in clauses if "<" not in operator), default=(0,))
        for clauses in _alternatives(wanted)
    )
    return min(floors)


def _major(text: str) -> str:
    found = _VERSION.match(text)
    if not found:
        return ""
    return found[1] or str(_CODE_NAMES.get((found[2] or "").lower(), _CURRENT))


def _development_engines(manifest: PackageJson) -> Iterator[str]:
    stated = lookup(manifest.fields, "devEngines", "runtime")
    runtimes = items(stated) or [stated]
    return (string(each, "version") for each in runtimes if string(each, "name") == "node")


def _engines_of_dependencies(files: Files, workspace: NodeWorkspace) -> Iterator[str]:
    """Test frameworks often need a later Node than the project that uses them."""
    names = {name for manifest in workspace.manifests for name in manifest.declared}
    if workspace.manager == "pnpm":
        entry = (
            r"(?m)^  '?/?(@?[^@\s]+)[@/]\d.*:\n    resolution: .*\n    engines: \{node: '?([^',}]+)"
        )
        locked = re.findall(entry, text_of(files.get(workspace.lock, b"")))
        yield from (wanted for name, wanted in locked if name in names)
    elif workspace.lock.endswith(".json"):
        packages = table(ConfigFiles(files, "").json(workspace.lock), "packages")
        ranges = (string(packages, f"node_modules/{name}", "engines", "node") for name in names)
        yield from filter(None, ranges)


def _tested_in_ci(files: Files) -> Iterator[Fact]:
    jobs = [job for job in ci_jobs(ConfigFiles(files, "")) if not job.is_side_job]
    testing = [job for job in jobs if "test" in f"{job.name} {job.commands}".lower()]
    for job in testing or jobs:
        values = (
            value
            for settings in (*job.settings, job.variables)
            for key, value in settings.items()
            if _CI_KEY.fullmatch(key)
        )
        stated = [each for value in values for each in items(value) or [value]]
        for text in (*stated, *_IMAGE.findall(job.image)):
            if isinstance(text, str) and (major := _major(text)):
                yield Fact(NodeFact.NODE_TESTED, major, job.origin)


def _in_dockerfile(files: Files, folder: str) -> Iterator[Fact]:
    path = posixpath.join(folder, "Dockerfile")
    for major in filter(None, map(_major, _IMAGE.findall(text_of(files.get(path, b""))))):
        yield Fact(NodeFact.NODE_TESTED, major, path)
