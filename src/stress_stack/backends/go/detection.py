"""What a Go repository says about itself."""

import re
from collections import Counter
from collections.abc import Iterator
from posixpath import basename, dirname, join

from stress_stack.backends.build_tool import Fact, Project
from stress_stack.backends.go.commands import system_packages, usual_options
from stress_stack.backends.go.facts import Kind
from stress_stack.backends.go.runner.directives import directive
from stress_stack.backends.licences import licence_facts
from stress_stack.domain.files import Files, Layout, Role, is_under

_CGO = re.compile(rb'^(import\s+|\s+)"C"\s*$', re.MULTILINE)
_PACKAGE = re.compile(rb'^package (\w+)(?:\s*// import "([^"]+)")?', re.MULTILINE)
_IMPORT = re.compile(rb'^(?:import)?\s+(?:[\w.]+ )?"([\w-]+\.[\w.-]+/[\w./~-]+)"\s*$', re.MULTILINE)
_UNNAMED = "example.com/project"


def detect(files: Files, layout: Layout) -> Project:
    code = [
        path
        for path in sorted(files)
        if path.endswith(".go")
        and layout.role(path) in (Role.SOURCE, Role.TEST)
        and not is_under(path, layout.test_folders)
    ]
    facts = list(_declared(files, layout))
    if not any(fact.name == Kind.MODULE for fact in facts):
        facts += _undeclared(files, layout.root, code)
    if native := next((path for path in code if _CGO.search(files[path])), None):
        facts += [Fact(Kind.CGO, "true", native), *system_packages(files, layout.root)]
    facts += [*usual_options(files, layout.root), *licence_facts(files, layout.root)]
    module = next(fact.value for fact in facts if fact.name == Kind.MODULE)
    return Project("go", basename(re.sub(r"[/.]v\d+$", "", module)), tuple(facts))


def _declared(files: Files, layout: Layout) -> Iterator[Fact]:
    work, vendored = join(layout.root, "go.work"), join(layout.root, "vendor/modules.txt")
    manifests = [work, *(join(folder, "go.mod") for folder in layout.import_roots)]
    verbs = {"module": Kind.MODULE, "go": Kind.GO_VERSION, "toolchain": Kind.TOOLCHAIN}
    for path in manifests:
        for verb, kind in verbs.items():
            if value := directive(files.get(path, b""), verb):
                yield Fact(kind, value, path)
    if work in files:
        yield Fact(Kind.WORKSPACE, " ".join(folder or "." for folder in layout.import_roots), work)
    if vendored in files:
        yield Fact(Kind.VENDORED, "true", vendored)


def _undeclared(files: Files, root: str, code: list[str]) -> list[Fact]:
    """With no go.mod, the module's path must be the one by which its packages import each other."""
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
    return [Fact(Kind.MODULE, module, origin), Fact(Kind.PROBLEM, problem, origin)]


def _module_of(imported: str, packages: dict[str, str], is_top: bool, importer: bytes) -> str:
    """The module's path, if this can be an import of one of its own packages."""
    for folder in sorted(filter(None, packages), key=len, reverse=True):
        if imported.endswith(f"/{folder}") and imported.count("/") > folder.count("/") + 2:
            return imported.removesuffix(f"/{folder}")
    name = packages.get("", "")
    is_outsider = not is_top or f"package {name}_test".encode() in importer
    return imported if is_outsider and name in re.split(r"[.-]", basename(imported)) else ""
