"""What a Go repository says about itself, in go.mod, in its code and in its CI files."""

import re
from collections import Counter
from collections.abc import Iterator
from enum import StrEnum
from posixpath import basename, dirname, join

from stress_stack.backends.build_tool import CommonFact, Fact, Project
from stress_stack.backends.ci import apt_packages, arguments_of
from stress_stack.backends.go.runner.modules import directive
from stress_stack.backends.licences import licence_facts
from stress_stack.domain.files import Files, Layout, Role, is_under

_CGO = re.compile(rb'^(import\s+|\s+)"C"\s*$', re.MULTILINE)
_PACKAGE = re.compile(rb'^package (\w+)(?:\s*// import "([^"]+)")?', re.MULTILINE)
_IMPORT = re.compile(rb'^(?:import)?\s+(?:[\w.]+ )?"([\w-]+\.[\w.-]+/[\w./~-]+)"\s*$', re.MULTILINE)
_TOOL = re.compile(rb'\btool(?:",\s*"| )(addr2line|buildid|covdata|nm|objdump|pack|test2json)\b')
_UNNAMED = "example.com/project"
_GO_TEST = r"(?:\bgo|\$[({]GO[)}])\s+test|\bgotestsum"
_TAGS = re.compile(r"""\s--?tags[= ]\s*(?:"([^"]*)"|'([^']*)'|(\S+))""")
_NOT_THE_SUITE = re.compile(r"\s--?(bench|fuzz)\b")


class GoFact(StrEnum):
    MODULE = "module"
    GO_VERSION = "go_version"
    """The oldest Go that builds the module."""
    TOOLCHAIN = "toolchain"
    """The release that the module prefers."""
    WORKSPACE = "workspace"
    VENDORED = "vendored"
    CGO = "cgo"
    TOOL = "go_tool"
    """One of Go's own that a test starts, and that `go tool` would otherwise compile each time."""


def detect_project(files: Files, layout: Layout) -> Project:
    code = [
        path
        for path in sorted(files)
        if path.endswith(".go")
        and layout.role(path) in (Role.SOURCE, Role.TEST)
        and not is_under(path, layout.test_folders)
    ]
    facts = list(_declared(files, layout))
    if not any(fact.name == GoFact.MODULE for fact in facts):
        facts += _undeclared(files, layout.root, code)
    if native := next((path for path in code if _CGO.search(files[path])), None):
        facts += [Fact(GoFact.CGO, "true", native), *_system_packages(files, layout.root)]
    tests = (path for path in code if layout.role(path) is Role.TEST)
    tools = {name.decode(): path for path in tests for name in _TOOL.findall(files[path])}
    facts += [Fact(GoFact.TOOL, name, path) for name, path in sorted(tools.items())]
    facts += [*_test_options(files, layout.root), *licence_facts(files, layout.root)]
    module = next(fact.value for fact in facts if fact.name == GoFact.MODULE)
    return Project("go", basename(re.sub(r"[/.]v\d+$", "", module)), tuple(facts))


def _declared(files: Files, layout: Layout) -> Iterator[Fact]:
    work, vendored = join(layout.root, "go.work"), join(layout.root, "vendor/modules.txt")
    manifests = [work, *(join(folder, "go.mod") for folder in layout.import_roots)]
    verbs = {"module": GoFact.MODULE, "go": GoFact.GO_VERSION, "toolchain": GoFact.TOOLCHAIN}
    for path in manifests:
        for verb, kind in verbs.items():
            if value := directive(files.get(path, b""), verb):
                yield Fact(kind, value, path)
    if work in files:
        yield Fact(
            GoFact.WORKSPACE, " ".join(folder or "." for folder in layout.import_roots), work
        )
    if vendored in files:
        yield Fact(GoFact.VENDORED, "true", vendored)


def _undeclared(files: Files, root: str, code: list[str]) -> list[Fact]:
    """With no go.mod, guess the module's path from how its packages import each other."""
    packages: dict[str, str] = {}
    votes: Counter[tuple[str, str]] = Counter()
    for path in code:
        if clause := _PACKAGE.search(files[path]):
            folder = dirname(path).removeprefix(root).lstrip("/")
            packages[folder] = clause[1].decode().removesuffix("_test")
            if clause[2]:
                votes[clause[2].decode(errors="replace").removesuffix(f"/{folder}"), path] += 100
    for path in code:
        for imported in map(bytes.decode, _IMPORT.findall(files[path])):
            if module := _module_of(imported, packages, dirname(path) == root, files[path]):
                votes[module, path] += 1
    totals = Counter(module for module, _ in votes.elements())
    module = totals.most_common(1)[0][0] if totals else _UNNAMED
    origin = next((path for name, path in votes if name == module), "no go.mod")
    problem = f"There is no go.mod, so the module is taken for {module}, with the newest packages"
    return [Fact(GoFact.MODULE, module, origin), Fact(CommonFact.PROBLEM, problem, origin)]


def _module_of(imported: str, packages: dict[str, str], is_top: bool, importer: bytes) -> str:
    """The module's path, if this can be an import of one of its own packages."""
    for folder in sorted(filter(None, packages), key=len, reverse=True):
        if imported.endswith(f"/{folder}") and imported.count("/") > folder.count("/") + 2:
            return imported.removesuffix(f"/{folder}")
    name = packages.get("", "")
    is_outsider = not is_top or f"package {name}_test".encode() in importer
    return imported if is_outsider and name in re.split(r"[.-]", basename(imported)) else ""


def _test_options(files: Files, root: str) -> Iterator[Fact]:
    """The build tags that every `go test` has, and `-short` if each has that."""
    calls = [
        (arguments, path)
        for arguments, path in arguments_of(_GO_TEST, files, root)
        if not _NOT_THE_SUITE.search(arguments)
    ]
    if not calls:
        return
    if tags := set.intersection(*(_tags(arguments) for arguments, _ in calls)):
        yield Fact(CommonFact.TEST_OPTION, f"-tags={','.join(sorted(tags))}", calls[0][1])
    if all("-short" in arguments.split() for arguments, _ in calls):
        yield Fact(CommonFact.TEST_OPTION, "-short", calls[0][1])


def _system_packages(files: Files, root: str) -> Iterator[Fact]:
    """The headers and libraries that CI installs, which cgo may need."""
    for name, path in apt_packages(files, root):
        if re.fullmatch(r"lib[a-z0-9+.-]+|[a-z0-9][a-z0-9+.-]*-dev", name):
            yield Fact(CommonFact.SYSTEM_PACKAGE, name, path)


def _tags(arguments: str) -> set[str]:
    listed = " ".join(map("".join, _TAGS.findall(arguments)))
    return {tag for tag in re.split(r"[\s,]+", listed) if re.fullmatch(r"[\w.]+", tag)}
