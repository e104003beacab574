"""Code outside the test folders that the tests judge with, such as assertion helpers.

A solver that could rewrite it would pass with no fix, so it belongs to the verifier. Code that the
project itself uses never does.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from posixpath import basename, dirname

from stress_stack.backends.mentions import EXPECTED, Mentions, Name, mentions, parts_of
from stress_stack.domain.files import Files, Layout, Role, folders_above, is_under
from stress_stack.store.trees import by_content

_INDEXES = frozenset({"__init__", "index", "mod", "lib"})
_IMPORTED = (".py", ".rs", ".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts")
_SOURCE_FOLDERS = frozenset({"src", "lib", "include", "source"})
_FOR_TESTS = re.compile(
    r"_*(tests?|testing|"
    r"(test(ing|s)?|spec|assert(ion)?)[-_.]?(utils?|util\w+|helpers?|support|lib|kit|tools|common|x))",
    re.IGNORECASE,
)
# Projects use these names for code of their own, too.
_MAYBE_FOR_TESTS = re.compile(
    r"_*(asserts?|assertions?|matchers?|expectations?|goldens?|snapshots?)", re.IGNORECASE
)
_FRAMEWORKS = frozenset(
    {"pytest", "unittest", "hamcrest"}
    | {"chai", "vitest", "@jest", "expect", "node:test", "ava", "should"}
    | {"gtest", "gmock", "catch2", "catch", "unity", "cmocka"}
)
_ASSERTS = re.compile(
    r"^[ \t]*assert\b|\bassert\w*!?[ \t]*[(.]|AssertionError|\bexpect\(.*\)\."
    r"|\b(EXPECT|ASSERT)_\w+\(|\b(t|tb)\.(Fatal|Error|Fail)|pytest\.fail",
    re.MULTILINE,
)
_FAILS = re.compile(r"\b(raise|throw)\b|\b(panic!?|abort|exit)\(")
_DEFINITION = re.compile(
    r"\b(?:def|fn|function|macro_rules!)\s+(\w+)|^func (?:\([^)]*\) )?(\w+)"
    r"|^(?:export )?(?:const |exports\.)(\w+)\s*=|^\#[ \t]*define[ \t]+(\w+)\("
    r"|^[A-Za-z][\w:<> \t*&]{0,80}[ *&](\w+)\([^;{}()]{0,400}\)\s*\{",
    re.MULTILINE,
)
_ASSERTION = re.compile(r"[aA]ssert([_A-Z]|$)|(ASSERT|EXPECT)(_|$)")
_EXPECTATION = re.compile(r"[eE]xpect([_A-Z]|$)")
_COMPARISON = re.compile(
    r"(?i)(?:[a-z]+_(?=assert|expect|check))?"
    r"(?:assert|expect|check|verify|ensure|require|must|should|compare|same|match|equal)"
)


@dataclass(frozen=True)
class _Traits:
    defines: frozenset[str]
    asserts: bool
    fails: bool


@dataclass(frozen=True)
class _Module:
    """The files that share a folder and a stem, as a header and its code do."""

    stem: str
    paths: tuple[str, ...]
    names: frozenset[Name]
    """What it may be imported as."""

    def is_among(self, imports: Collection[Name]) -> bool:
        return any(
            name[-len(said) :] == said or said[-len(name) :] == name
            for said in imports
            for name in self.names
            if said[-1] == name[-1]
        )


def with_helpers(files: Files, layout: Layout) -> Layout:
    layout = replace(layout, test_folders=(*layout.test_folders, *_expected_code(files, layout)))
    search = _Search(files, layout)
    helpers = search.helpers()
    if not helpers:
        return layout
    paths = sorted(path for module in helpers for path in module.paths)
    rest = [p for p in files if layout.role(p) is not Role.TEST and p not in paths]
    rest = [path for path in rest if basename(path) != "__init__.py" or files[path].strip()]
    folders = {dirname(path) for path in paths} - folders_above(rest) - {*layout.import_roots}
    loose = [path for path in paths if not is_under(path, tuple(folders))]
    # An import would find a folder of a module's name, or another suffix, before the module.
    stems = {path.rpartition(".")[0] for path in loose if not path.endswith(".go")}
    rivals = {stem + suffix for stem in stems for suffix in ("", *layout.source_suffixes)}
    rivals -= folders_above(files) | files.keys()
    return replace(
        layout,
        test_folders=(*layout.test_folders, *sorted(folders)),
        test_files=(*layout.test_files, *loose),
        runner_paths=(*layout.runner_paths, *sorted(rivals)),
        assertions=search.assertions(helpers),
    )


def _expected_code(files: Files, layout: Layout) -> list[str]:
    """Folders of what a compiler's tests expect: code that tests read, and that nobody imports."""
    code = {path: layout.role(path) for path in files if path.endswith(layout.source_suffixes)}
    homes = folders_above(path for path in code if code[path] is Role.SOURCE) - {layout.root}

    def is_expected(folder: str) -> bool:
        name, readers = basename(folder), set()
        for path in (path for path in code if not is_under(path, (folder,))):
            own, inline = mentions(files, path)
            if any(name in said for said in own.imports | inline.imports):
                return False
            for role, part in ((code[path], own), (Role.TEST, inline)):
                if any(name in text.split("/") for text in part.strings):
                    readers.add(role)
        return Role.TEST in readers and Role.SOURCE not in readers

    return sorted(filter(is_expected, (at for at in homes if EXPECTED.fullmatch(basename(at)))))


class _Search:
    def __init__(self, files: Files, layout: Layout) -> None:
        self._files = files
        self._layout = layout
        roles = {p: layout.role(p) for p in files if p.endswith(layout.source_suffixes)}
        self._product = {p for p in roles if roles[p] is Role.SOURCE} | {*layout.generated}
        self._tests: dict[str, Mentions] = {}
        grouped: dict[str, list[str]] = defaultdict(list)
        for path, role in roles.items():
            if role in (Role.TEST, Role.RUNNER):
                code, inline = mentions(files, path)
                self._tests[path] = replace(code, imports=code.imports | inline.imports)
                continue
            grouped[path.rpartition(".")[0]].append(path)
            if path.endswith(".rs") and (inline := mentions(files, path)[1]).imports:
                self._tests[path] = inline
        self._modules = [_module(stem, paths) for stem, paths in grouped.items()]
        self._importers: dict[str, list[str]] = defaultdict(list)
        """The project's files and its tests, by the last word of each name that they import."""
        for path in self._product | self._tests.keys():
            said = self._code(path).imports | self._tests.get(path, self._code(path)).imports
            for word in {name[-1] for name in said}:
                self._importers[word].append(path)

    def helpers(self) -> list[_Module]:
        """Those that tests import, and then whatever only those import."""
        suspects = [m for m in self._modules if self._is_used_by_tests(m) and self._judges(m)]
        found = self._unused_by_product(suspects)
        while True:
            imports = {name for m in found for p in m.paths for name in self._code(p).imports}
            more = [m for m in self._modules if m not in found and m.is_among(imports)]
            # A helper may also import the very code that is tested, which lies with the rest.
            more = [m for m in more if _is_named_for_tests(m) or self._is_apart(m)]
            more = [m for m in more if not self._users(m, self._tests)]
            wider = self._unused_by_product([*found, *more])
            if len(wider) <= len(found):
                return found
            found = wider

    def assertions(self, helpers: Iterable[_Module]) -> tuple[str, ...]:
        """Less the names of one word, such as `check`, which an honest solver may well choose."""
        names = {name for module in helpers for name in self._traits(module).defines}
        return tuple(sorted(n for n in names if _COMPARISON.match(n) and re.search(r".[_A-Z]", n)))

    def _code(self, path: str) -> Mentions:
        return mentions(self._files, path)[0]

    def _users(self, module: _Module, among: Collection[str]) -> list[str]:
        near = {p for name in module.names for p in self._importers.get(name[-1], ()) if p in among}
        if among is self._tests:
            return [path for path in near if module.is_among(self._tests[path].imports)]
        return [path for path in near if module.is_among(self._code(path).imports)]

    def _callers(self, module: _Module, among: Iterable[str]) -> list[str]:
        """In Go, C and C++ a file can be used with no import that names it."""
        defined = [name.encode() for name in self._traits(module).defines - {"main", "init"}]
        if not defined or module.paths[0].endswith(_IMPORTED):
            return []
        if module.paths[0].endswith(".go"):
            among = (path for path in among if dirname(path) == dirname(module.stem))
        word = re.compile(rb"\b(?:%s)\b" % b"|".join(defined))
        return [p for p in among if p not in module.paths and word.search(self._files[p])]

    def _testers(self, module: _Module) -> set[str]:
        found = set(self._users(module, self._tests))
        if not self._is_plain(module):
            return found - set(module.paths)
        traits = self._traits(module)
        if traits.asserts or traits.fails:
            found.update(self._callers(module, self._tests))
        if any(map(_is_index, self._users(module, self._product))):
            # Tests may take it from the package that offers it.
            names = [name.encode() for name in self.assertions([module])]
            found.update(t for t in self._tests if any(name in self._files[t] for name in names))
        return found - set(module.paths)

    def _is_plain(self, module: _Module) -> bool:
        """Whether its own text says that it is for tests."""
        traits = self._traits(module)
        if _is_named_for_tests(module) and (traits.asserts or self._has_framework(module)):
            return True
        if traits.asserts and any(map(_EXPECTATION.match, traits.defines)):
            return True
        return any(map(_ASSERTION.match, traits.defines)) and (traits.asserts or traits.fails)

    def _is_used_by_tests(self, module: _Module) -> bool:
        """By a test of something else: its own tests show only that it is tested."""
        return any(not self._is_test_of(module, test) for test in self._testers(module))

    def _judges(self, module: _Module) -> bool:
        if self._product.isdisjoint(module.paths):
            return True  # an example or a script, in which no fix lies
        testers = self._testers(module)
        if not any(self._uses_other_code(test, module) for test in testers):
            return False
        traits = self._traits(module)
        if any(self._is_test_of(module, test) for test in testers):
            # A tested tool for other people's tests is part of the project, unless it judges.
            names = [_COMPARISON] if self._has_framework(module) else [_ASSERTION, _EXPECTATION]
            return self._is_plain(module) and any(p.match(n) for p in names for n in traits.defines)
        if self._is_plain(module) or any(map(_FOR_TESTS.fullmatch, module.stem.split("/"))):
            return True
        if self._has_framework(module) and traits.asserts and not self._imports_product(module):
            return True
        is_comparison = any(map(_COMPARISON.match, traits.defines))
        if self._is_apart(module) or _is_named_for_tests(module):
            return traits.asserts or is_comparison
        return traits.asserts and all(map(_COMPARISON.match, _public(traits.defines)))

    def _is_test_of(self, module: _Module, test: str) -> bool:
        if test.endswith(".go") and dirname(test) == dirname(module.stem):
            return module.is_among(self._tests[test].imports) or _is_named_after(module, test)
        return _is_named_after(module, test)

    def _uses_other_code(self, test: str, module: _Module) -> bool:
        if test in self._product or test.endswith("_test.go"):
            return True  # it shares a file or a package with the code that it tests
        return self._is_product_among(self._tests[test].imports, module)

    def _imports_product(self, module: _Module) -> bool:
        return self._is_product_among(
            {n for p in module.paths for n in self._code(p).imports}, module
        )

    def _is_product_among(self, imports: Collection[Name], but: _Module) -> bool:
        return any(
            other.is_among(imports) and self._files[other.paths[0]].strip()
            for other in self._modules
            if other is not but and other.paths[0] in self._product
        )

    def _is_apart(self, module: _Module) -> bool:
        """Whether it lies outside the folder that holds most of the project's code."""
        tops = self._tops - Counter(map(self._top, self._product.intersection(module.paths)))
        return all(self._top(module.paths[0]) != top for top, _ in tops.most_common(1))

    @cached_property
    def _tops(self) -> Counter[str]:
        return Counter(map(self._top, sorted(self._product)))

    def _top(self, path: str) -> str:
        roots = (root for root in self._layout.import_roots if not root or is_under(path, (root,)))
        inner = path.removeprefix(max(roots, key=len, default="")).lstrip("/")
        top = inner.partition("/")[0] if "/" in inner else ""
        return "src" if top in _SOURCE_FOLDERS else top

    def _has_framework(self, module: _Module) -> bool:
        imports = {name for path in module.paths for name in self._code(path).imports}
        if module.paths[0].endswith(".go"):
            return ("testing",) in imports
        return any(name[0] in _FRAMEWORKS for name in imports)

    def _traits(self, module: _Module) -> _Traits:
        each = [_traits(self._files, path) for path in module.paths]
        defines = frozenset().union(*(traits.defines for traits in each))
        return _Traits(defines, any(t.asserts for t in each), any(t.fails for t in each))

    def _unused_by_product(self, suspects: list[_Module]) -> list[_Module]:
        while True:
            product = self._product - {path for module in suspects for path in module.paths}
            kept = [module for module in suspects if not self._is_needed(module, product)]
            if len(kept) == len(suspects):
                return kept
            suspects = kept

    def _is_needed(self, module: _Module, product: set[str]) -> bool:
        users = [*self._users(module, product), *self._callers(module, sorted(product))]
        only_compares = all(map(_COMPARISON.match, _public(self._traits(module).defines)))
        if self._is_plain(module) and (_is_named_for_tests(module) or only_compares):
            # A package may offer its assertion helpers to its users, and need none itself.
            names = b"|".join(name.encode() for name in self._traits(module).defines)
            call = re.compile(rb"\b(?:%s)\(" % names)
            users = [
                p for p in users if not _is_index(p) or (names and call.search(self._files[p]))
            ]
        return bool(users)


def _module(stem: str, paths: list[str]) -> _Module:
    parts = tuple(stem.split("/"))
    names = {parts}
    if paths[0].endswith(".go"):
        names = {parts[:-1]}
    elif parts[-2:] == ("src", "lib"):
        names = {(crate.replace("-", "_"),) for crate in parts[-3:-2]}
    elif parts[-1] in _INDEXES:
        names.add(parts[:-1])
    return _Module(stem, tuple(sorted(paths)), frozenset(names - {()}))


def _is_named_for_tests(module: _Module) -> bool:
    parts = module.stem.split("/")
    return any(_FOR_TESTS.fullmatch(part) or _MAYBE_FOR_TESTS.fullmatch(part) for part in parts)


def _is_index(path: str) -> bool:
    return parts_of(path)[-1] in _INDEXES


def _is_named_after(module: _Module, test: str) -> bool:
    subject = re.sub(
        r"(?i)^tests?[-_]?|[-_.]?(tests?|spec)$", "", basename(test).rpartition(".")[0]
    )
    return subject in (basename(module.stem), *(name[-1] for name in module.names))


def _public(names: Iterable[str]) -> list[str]:
    return [name for name in names if not name.startswith("_")] or [""]


@by_content
def _traits(source: bytes) -> _Traits:
    text = source.decode(errors="replace").partition("#[cfg(test)]\nmod ")[0]
    defines = frozenset("".join(groups) for groups in _DEFINITION.findall(text))
    return _Traits(defines, bool(_ASSERTS.search(text)), bool(_FAILS.search(text)))
