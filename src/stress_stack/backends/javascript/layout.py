"""Which files are the project's code, which are tests, and which steer the test framework."""

import posixpath
import re
from collections.abc import Container, Iterator
from dataclasses import replace

from stress_stack.backends.config_files import text_of
from stress_stack.backends.javascript import SUFFIXES
from stress_stack.backends.javascript.manifests import PackageJson, member_folders, package_folders
from stress_stack.backends.javascript.npm_scripts import TEST_SCRIPTS, calls_of, commands_of
from stress_stack.domain.files import Files, Layout, Role, folders_above, folders_beside, is_under

_RUNNER_NAMES = ("node_modules", "__mocks__")
_SETTINGS_NAMES = (
    *("package.json", ".npmrc", "tsconfig*.json", "jsconfig.json"),
    *("vitest.config.*", "vitest.*.config.*", "vitest.workspace.*", "vitest.projects.*"),
    *("vite.config.*", "postcss.config.*", ".postcssrc*", "jest.config.*", "jest.*.config.*"),
    *(".mocharc*", "mocha.opts", "babel.config.*", ".babelrc*", ".swcrc"),
    *("jest.setup.*", "vitest.setup.*", "setupTests.*", "jest.preset.*", "craco.config.*"),
    *("tsup.config.*", "tsdown.config.*", "rollup.config.*", "build.config.*", "svelte.config.*"),
    *(".env", ".env.*"),
)
_ALWAYS_TESTS = frozenset({"__tests__", "__test__", "__snapshots__", "__fixtures__"})
_TEST_FOLDERS = frozenset({"test", "tests", "spec", "specs", "test-d", "e2e"})
_DATA_FOLDERS = frozenset({"fixtures", "testdata", "test-utils", "testing"})
_TEST_FILE = re.compile(r"\.(test|spec)(-d)?\.[cm]?[jt]sx?(\.snapshot)?$")
_PERHAPS_TEST_FILE = re.compile(r"(^|/)(tests?|spec|test[._-][^/]*|[^/]*[_-](test|spec))\.\w+$")
_DEFINES_TESTS = re.compile(rb"(?<![.\w])(describe|it|test|suite)(\.\w+)?\s*\(\s*['\"`]")
_ASIDE = frozenset(
    {
        *("dist", "build", "out", "coverage", "docs", "doc", "website", "examples", "example"),
        *("demo", "playground", "bench", "benchmark", "benchmarks", "scripts", "tools", "vendor"),
    }
)
_SHOWCASES = ("doc", "website", "example", "demo", "playground", "bench", "benchmark")
_ASIDE_FILE = re.compile(
    r"(\.(config|conf|min|bench|stories)\.\w+|\.d\.[cm]?ts|(^|/)(?i:gulp|grunt)file\.\w+)$|(^|/)\."
)
_LOADED_BY_SETTINGS = re.compile(
    r"""\b(?:setupFiles\w*|global(?:Setup|Teardown)|testEnvironment|snapshotSerializers|resolver"""
    r"""|require|file)['"]?\s*:\s*(\[[^\]]*\]|.*(?:\n\s*- .*)*)|(?:--require|--import|--file|-r"""
    r"""|--config|-c)[ =](\S+)"""
)
_OUTPUT = re.compile(r'"outDir"\s*:\s*"([^"]+)"')
_SPECIFIER = re.compile(rb"""(?:\bfrom|\bimport|\brequire)\s*\(?\s*['"]([^'"\n]{1,200})['"]""")


def find_layout(files: Files, root: str | None) -> Layout:
    packages = package_folders(files)
    root = _main_package(files, packages) if root is None else root
    inside = [path for path in files if not root or is_under(path, (root,))]
    members = member_folders(files, root)
    tops = {root, *members}
    showcases = [folder for folder in members if is_showcase(PackageJson.at(files, folder))]
    sure, doubtful = _test_folders(inside, tops)
    outside = [path for path in inside if not is_under(path, sure)]
    code = (path for path in files if path.endswith(SUFFIXES))
    layout = Layout(
        SUFFIXES,
        root,
        import_roots=(root,),
        test_folders=sure,
        test_files=tuple(path for path in sorted(outside) if _TEST_FILE.search(path)),
        runner_names=_RUNNER_NAMES,
        aside=tuple(sorted({*_aside(files, outside, tops), *_beside(files, root), *showcases})),
        settings_names=_SETTINGS_NAMES,
        settings_folders=tuple(sorted(folders_above(code) | tops | folders_beside(tops - {root}))),
    )
    return _with_unimported(
        files, layout, [*doubtful, *_doubtful_files(files, outside, layout, tops)]
    )


def is_showcase(member: PackageJson) -> bool:
    """Whether it is a website, an example or a benchmark, and no part of the product."""
    names = member.folder.split("/")
    return any(name.removesuffix("s") in _SHOWCASES for name in names) and (
        bool(member.fields.get("private")) or names[0].removesuffix("s") in _SHOWCASES
    )


def specifiers(content: bytes) -> list[str]:
    """What a file imports, by a quick look at its text."""
    return [found.decode(errors="replace") for found in _SPECIFIER.findall(content)]


def local_imports(path: str, content: bytes) -> Iterator[str]:
    """Its relative imports as paths from the tree's root, with or without a suffix as written."""
    for specifier in specifiers(content):
        if specifier.startswith("."):
            target = posixpath.normpath(posixpath.join(posixpath.dirname(path), specifier))
            yield "" if target == "." else target


def resolve_import(target: str, files: Container[str]) -> str | None:
    """The file that an import means. TypeScript names a `.ts` file by the suffix of its output."""
    stem = re.sub(r"\.[cm]?jsx?$", "", target)
    guesses = (f"{base}{s}" for base in (stem, posixpath.join(target, "index")) for s in SUFFIXES)
    return next((path for path in (target, *guesses, f"{target}.json") if path in files), None)


def _main_package(files: Files, packages: list[str]) -> str:
    """The top of the tree if it or its members have tests to run, or else the best below it."""
    members = member_folders(files, "")
    if any(_starts_framework(files, folder) for folder in ("", *members)):
        return ""
    code = [path for path in files if path.endswith(SUFFIXES)]
    unfit = _ASIDE | _TEST_FOLDERS | _DATA_FOLDERS
    fit = [
        f for f in members or packages if f and f.count("/") < 3 and unfit.isdisjoint(f.split("/"))
    ]
    if "" in packages and any(_looks_tested(p) for p in code if not is_under(p, tuple(fit))):
        return ""

    def merit(folder: str) -> tuple[bool, bool, int]:
        own = [path for path in code if path.startswith(f"{folder}/")]
        is_tested = any(_looks_tested(path.removeprefix(folder)) for path in own)
        parts = (folder, *member_folders(files, folder))
        return is_tested, any(_starts_framework(files, part) for part in parts), len(own)

    best = max(fit, key=merit, default="")
    if "" not in packages:
        return best
    # The top may run its members' tests in a way that its scripts don't show.
    top = PackageJson.at(files, "").declared
    is_whole = members and not top.keys().isdisjoint(("vitest", "jest", "mocha"))
    return best if merit(best)[0] and not is_whole else ""


def _starts_framework(files: Files, folder: str) -> bool:
    scripts = PackageJson.at(files, folder).table("scripts")
    return any(any(calls_of(commands_of(scripts, name))) for name in TEST_SCRIPTS)


def _looks_tested(path: str) -> bool:
    folders = path.split("/")[:-1]
    return bool(_TEST_FILE.search(path)) or not (_ALWAYS_TESTS | _TEST_FOLDERS).isdisjoint(folders)


def _test_folders(paths: list[str], tops: set[str]) -> tuple[tuple[str, ...], list[str]]:
    """The folders that surely hold only tests, and those that may be the project's own modules."""
    sure, doubtful = set(), set()
    for folder in {posixpath.dirname(path) for path in paths}:
        parts = folder.split("/")
        for depth, name in enumerate(parts):
            place = "/".join(parts[: depth + 1])
            if any(top == place or top.startswith(f"{place}/") for top in tops):
                continue
            if name in _ALWAYS_TESTS or (name in _TEST_FOLDERS and "/".join(parts[:depth]) in tops):
                sure.add(place)
                break
            if name in _TEST_FOLDERS | _DATA_FOLDERS:
                doubtful.add(place)
    return tuple(sorted(sure)), sorted(doubtful)


def _doubtful_files(
    files: Files, paths: list[str], layout: Layout, tops: set[str]
) -> Iterator[str]:
    for path in paths:
        if path.endswith(SUFFIXES) and _PERHAPS_TEST_FILE.search(path):
            if _DEFINES_TESTS.search(files[path]):
                yield path
        elif posixpath.dirname(path) in tops and layout.role(path) is Role.RUNNER:
            yield from _named_in_settings(files, path)


def _named_in_settings(files: Files, settings: str) -> Iterator[str]:
    """Set-up files and the like, which the test framework loads before any test."""
    folder = posixpath.dirname(settings)
    if settings.endswith("package.json"):
        manifest = PackageJson.at(files, folder)
        calls = calls_of(commands_of(manifest.table("scripts"), "test"))
        text = "\n".join(
            [*map(str, calls), *(str(manifest.fields.get(k)) for k in ("jest", "mocha"))]
        )
    else:
        text = text_of(files[settings])
    for match in _LOADED_BY_SETTINGS.finditer(text):
        for word in re.findall(
            r"[\w.@/-]+", (match[1] or match[2] or "").replace("<rootDir>", ".")
        ):
            target = posixpath.normpath(posixpath.join(folder, word))
            if ("/" in word or "." in word) and (path := resolve_import(target, files)):
                yield path


def _with_unimported(files: Files, layout: Layout, doubtful: list[str]) -> Layout:
    """Count the doubtful places as tests, except those that the project's code imports.

    Grading restores the tests, and must never restore the answer with them.
    """
    places = tuple(
        place for place in doubtful if layout.role(place) not in (Role.TEST, Role.RUNNER)
    )
    if not places:
        return layout
    sources = [p for p in files if layout.role(p) is Role.SOURCE and not is_under(p, places)]
    used = {resolve_import(target, files) for p in sources for target in local_imports(p, files[p])}
    main = PackageJson.at(files, layout.root).text("main")
    used.add(resolve_import(posixpath.normpath(posixpath.join(layout.root, main or ".")), files))
    free = [p for p in sorted(set(places)) if not any(is_under(u or "", (p,)) for u in used)]
    return replace(
        layout,
        test_folders=(*layout.test_folders, *(place for place in free if place not in files)),
        test_files=tuple(
            sorted({*layout.test_files, *(place for place in free if place in files)})
        ),
    )


def _aside(files: Files, paths: list[str], tops: set[str]) -> Iterator[str]:
    folders = set()
    for top in tops:
        settings = text_of(files.get(posixpath.join(top, "tsconfig.json"), b""))
        names = {*_ASIDE, *map(posixpath.normpath, _OUTPUT.findall(settings))} - {".", "src"}
        folders |= {posixpath.join(top, name) for name in names}
    places = tuple(folders - tops)
    for path in paths:
        if path.endswith(SUFFIXES):
            if path.startswith(places) and is_under(path, places):
                yield next(place for place in sorted(places) if is_under(path, (place,)))
            elif _ASIDE_FILE.search(path):
                yield path


def _beside(files: Files, root: str) -> Iterator[str]:
    """The largest places that hold code and lie outside the project's folder."""
    own = root.split("/")
    for path in files if root else ():
        if path.endswith(SUFFIXES) and not is_under(path, (root,)):
            parts = path.split("/")
            shared = len(posixpath.commonprefix([own, parts]))
            yield "/".join(parts[: shared + 1])
