"""Which modules make up the project, and which of their files are code, tests or neither."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from posixpath import basename, commonpath, dirname, join

from stress_stack.backends.go.runner.modules import directive, directives, is_ignored, used_folders
from stress_stack.domain.files import Files, Layout, folders_above, is_under, outermost

# A `replace` or a vendored copy could swap the library that the tests assert with.
_SETTINGS = ("go.mod", "go.sum", "go.work", "go.work.sum")
_ASIDE = frozenset({"example", "examples", "docs", "doc", "scripts", "hack", "tools", "benchmarks"})
_NO_MEMBER = re.compile(r"(^|/)(examples?|samples?|docs?|benchmarks?|fixtures|third[-_]party)(/|$)")
_GENERATED_OR_IGNORED = re.compile(
    rb"^// Code generated .* DO NOT EDIT\.\r?$|^//(go:build| \+build) (ignore|tools)\r?$",
    re.MULTILINE,
)
_HEAD = 3000
_COMMAND = re.compile(rb"^package main\b", re.MULTILINE)
_FOR_TESTS = re.compile(r"(?<!la)(?<!at)(?<!con)test|^(mock|fake|assert|require|fixture|check)")


def find_layout(files: Files, wanted: str | None) -> Layout:
    code = sorted(path for path in files if path.endswith(".go"))
    modules = _module_folders(files)
    root = _root(files, code, modules, wanted)
    roots = _workspace(files, root, modules)
    if not roots:
        roots = _members(files, code, modules, root, wanted)
        root = commonpath(roots) if wanted is None else root
    built = [
        path
        for path in code
        if (home := _nearest(dirname(path), {*modules, root})) in roots
        and not _is_ignored_by_go(path.removeprefix(home).lstrip("/"))
    ]
    sources = [path for path in built if not path.endswith("_test.go")]
    helpers = _test_helpers(files, sources, built)
    own = {p for p in sources if not wanted or is_under(p, (wanted,))} - set(_aside(files, sources))
    tests = {*built} - {*sources} | {path for path in sources if dirname(path) in helpers}
    is_vendored = any(f"/{path}".endswith("/vendor/modules.txt") for path in files)
    vendored = "vendor" if is_vendored else "vendor/modules.txt"
    return Layout(
        (".go",),
        root,
        suite_paths=(wanted,) if wanted and wanted != root else (),
        import_roots=roots,
        test_folders=_data_folders(files, root),
        test_files=tuple(sorted(tests)),
        aside=tuple(outermost({*code} - own - tests, own | tests)),
        runner_paths=tuple(sorted({join(home, vendored) for home in (root, *modules)})),
        settings_names=_SETTINGS,
        settings_folders=tuple(sorted(folders_above(code) | modules)),
    )


def siblings(files: Files) -> dict[str, str]:
    """The folder of each module that the repository's others may import, by the module's path."""
    folders = [folder for folder in _module_folders(files) if not _NO_MEMBER.search(folder)]
    names = {folder: directive(files[join(folder, "go.mod")], "module") for folder in folders}
    counts = Counter(names.values())
    return {name: folder for folder, name in sorted(names.items()) if name and counts[name] == 1}


def _module_folders(files: Files) -> set[str]:
    return {dirname(p) for p in files if basename(p) == "go.mod" and not _is_ignored_by_go(p)}


def _members(
    files: Files, code: list[str], modules: set[str], root: str, wanted: str | None
) -> tuple[str, ...]:
    """With no go.work: `root`, the other modules that have tests, and those that these require."""
    if modules <= {root} or (root not in modules and wanted is None):
        return (root,)
    allowed = {
        folder
        for folder in modules
        if not wanted or is_under(folder, (wanted,))
        if not _NO_MEMBER.search(folder.removeprefix(wanted or ""))
    }
    tests = (path for path in code if path.endswith("_test.go") and not _is_ignored_by_go(path))
    tested = {_nearest(dirname(path), modules) for path in tests}
    known, members = siblings(files), set()
    waiting = [folder for folder in modules if folder == root or folder in allowed & tested]
    while waiting:
        members.add(folder := waiting.pop())
        required = (words[0] for words in directives(files[join(folder, "go.mod")], "require"))
        waiting += allowed.intersection(map(known.get, required)) - members
    return tuple(sorted(members)) or (root,)


def _root(files: Files, code: list[str], modules: set[str], wanted: str | None) -> str:
    """The top of the tree if it is a module with tests; else the module or workspace with most."""
    places = modules | {dirname(path) for path in files if basename(path) == "go.work"}
    if wanted is not None:
        around = _nearest(wanted, places)
        return wanted if around is None else around
    owners = {module: place for place in places for module in _workspace(files, place, modules)}
    weights: Counter[str] = Counter()
    for path in code:
        if path.endswith("_test.go") and not _is_ignored_by_go(path):
            home = _nearest(dirname(path), modules) or ""
            weights[owners.get(home, home)] += 1
    if "" in places and weights[""]:
        return ""
    return max(sorted(places | set(weights)), key=weights.__getitem__, default="")


def _workspace(files: Files, folder: str, modules: set[str]) -> tuple[str, ...]:
    used = used_folders(files.get(join(folder, "go.work"), b""), folder)
    return tuple(
        sorted(m for m in modules.intersection(used) if not folder or is_under(m, (folder,)))
    )


def _nearest(folder: str, places: Collection[str]) -> str | None:
    while folder and folder not in places:
        folder = dirname(folder)
    return folder if folder in places else None


def _is_ignored_by_go(path: str) -> bool:
    return any(map(is_ignored, path.split("/")))


def _data_folders(files: Files, root: str) -> tuple[str, ...]:
    inside = (f"/{path}" for path in files if not root or is_under(path, (root,)))
    splits = (path.partition("/testdata/") for path in inside)
    return tuple(sorted({f"{above}/testdata"[1:] for above, found, _ in splits if found}))


def _aside(files: Files, sources: list[str]) -> Iterator[str]:
    """Generated code, and the programs that show or maintain the project."""
    for path in sources:
        head = files[path][:_HEAD]
        is_side_program = not _ASIDE.isdisjoint(path.split("/")[:-1]) and _COMMAND.search(head)
        if is_side_program or _GENERATED_OR_IGNORED.search(head):
            yield path


def _test_helpers(files: Files, sources: list[str], built: list[str]) -> set[str]:
    """The internal packages that are named for tests, and that only tests import."""
    helpers = {
        folder
        for folder in map(dirname, sources)
        if _FOR_TESTS.search(basename(folder)) or folder.partition("/")[0] in ("test", "tests")
        if not {"internal", "test", "tests"}.isdisjoint(folder.split("/"))
    }
    importers = {
        folder: [path for path in built if f'/{_import_ending(folder)}"'.encode() in files[path]]
        for folder in helpers
    }
    while unfit := {
        folder
        for folder in helpers
        if not all(p.endswith("_test.go") or dirname(p) in helpers for p in importers[folder])
    }:
        helpers -= unfit
    return helpers


def _import_ending(folder: str) -> str:
    """The end of the folder's import path, which is the same whatever the module's path is."""
    parts = folder.split("/")
    return "/".join(parts[-2:] if len(parts) > 1 and parts[-2] == "internal" else parts[-1:])
