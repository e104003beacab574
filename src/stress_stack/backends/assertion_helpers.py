"""Find the code outside the test folders that the tests judge with, such as assertion helpers.

A solver that could rewrite such code would pass with no fix, so it belongs to the verifier. Code
that the project itself uses never does.

The patterns here go by names and keywords that many languages share, so they also serve a back end
with no syntax. What differs between languages is in each one's `ModuleRules`.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cache, cached_property
from posixpath import basename, dirname

from stress_stack.backends.language import ModuleRules, language_of
from stress_stack.backends.quoted_names import EXPECTED, Mentions, Name, mentions, parts_of
from stress_stack.domain.files import Files, Layout, Role, folders_above, is_under
from stress_stack.domain.text import decode
from stress_stack.store.trees import by_content

# The names of a file that stands for its folder, and usually re-exports what is in it.
_INDEXES = frozenset({"__init__", "index", "mod", "lib"})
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
# Every version of every source file is searched. Each pattern therefore starts with a literal,
# which `re` finds many times faster than a `\b` or a `^`: a lookbehind after the literal checks
# the word's start, and "\n" stands for a line's start.
_ASSERTS = tuple(
    re.compile(pattern)
    for pattern in (
        r"\n[ \t]*assert\b",
        r"assert(?<!\wassert)\w*!?[ \t]*[(.]",
        r"AssertionError",
        r"expect\((?<!\wexpect\().*\)\.",
        r"EXPECT_(?<!\wEXPECT_)\w+\(",
        r"ASSERT_(?<!\wASSERT_)\w+\(",
        r"\.(?=Fatal|Error|Fail)(?:(?<=\bt\.)|(?<=\btb\.))",
        r"pytest\.fail",
    )
)
_FAILS = tuple(
    re.compile(rf"{word}(?<!\w{word}){ending}")
    for word, ending in (
        ("raise", r"\b"),
        ("throw", r"\b"),
        ("panic", r"!?\("),
        ("abort", r"\("),
        ("exit", r"\("),
    )
)
_DEFINITION = re.compile(
    r"d(?<!\wd)ef\s+(\w+)|f(?<!\wf)(?:n|unction)\s+(\w+)|m(?<!\wm)acro_rules!\s+(\w+)"
    r"|p(?<!\wp)ublic (?:(?:final |abstract )?class (\w+)|static (?:<.*?> )?void (\w+)\()"
    r"|\n(?=[A-Za-z#])(?:(?:def|fn|function|macro_rules!)\s+(\w+)|func (?:\([^)]*\) )?(\w+)"
    r"|(?:export )?(?:const |exports\.)(\w+)\s*=|\#[ \t]*define[ \t]+(\w+)\("
    r"|[A-Za-z][\w:<> \t*&]{0,80}[ *&](\w+)\([^;{}()]{0,400}\)\s*\{)"
)
# A file that lacks these can't define a name that `_ASSERTION` or `_EXPECTATION` matches.
_ASSERTION_WORDS = tuple(
    map(re.compile, (r"ssert(?![a-z])", r"xpect(?![a-z])", "ASSERT", "EXPECT"))
)
_INLINE_TESTS = "#[cfg(test)]\nmod "
_ASSERTION = re.compile(r"[aA]ssert([_A-Z]|$)|(ASSERT|EXPECT)(_|$)")
_EXPECTATION = re.compile(r"[eE]xpect([_A-Z]|$)")
_COMPARISON = re.compile(
    r"(?i)(?:[a-z]+_(?=assert|expect|check))?"
    r"(?:assert|expect|check|verify|ensure|require|must|should|compare|same|match|equal)"
)


@dataclass(frozen=True)
class _Module:
    """The files that share a folder and a stem, as a header and its code do."""

    stem: str
    paths: tuple[str, ...]
    names: frozenset[Name]
    """What it may be imported as."""
    rules: ModuleRules = field(compare=False)
    files: Files = field(compare=False)

    def is_among(self, imports: Collection[Name]) -> bool:
        return any(
            name[-len(imported) :] == imported or imported[-len(name) :] == name
            for imported in imports
            for name in self.names
            if imported[-1] == name[-1]
        )

    @cached_property
    def defines(self) -> frozenset[str]:
        return frozenset().union(*(_defined_names(self.files, path) for path in self.paths))

    @cached_property
    def asserts(self) -> bool:
        return any(_has_assertion(self.files, path) for path in self.paths)

    @cached_property
    def fails(self) -> bool:
        """Whether it raises, throws or exits anywhere."""
        return any(_has_failure(self.files, path) for path in self.paths)

    @cached_property
    def imports(self) -> frozenset[Name]:
        return frozenset().union(*(mentions(self.files, path)[0].imports for path in self.paths))

    @cached_property
    def uses_test_framework(self) -> bool:
        # Where imports name folders, `testing/quick` is another package than `testing`.
        reach = None if self.rules.folder_is_module else 1
        return any("/".join(name[:reach]) in self.rules.test_frameworks for name in self.imports)

    @cached_property
    def is_named_for_tests(self) -> bool:
        parts = self.stem.split("/")
        return any(_FOR_TESTS.fullmatch(part) or _MAYBE_FOR_TESTS.fullmatch(part) for part in parts)

    @cached_property
    def is_clearly_for_tests(self) -> bool:
        """Whether its own path and text say that it is for tests."""
        if self.is_named_for_tests and (self.asserts or self.uses_test_framework):
            return True
        if not any(_has_assertion_word(self.files, path) for path in self.paths):
            return False
        if any(map(_EXPECTATION.match, self.defines)) and self.asserts:
            return True
        return any(map(_ASSERTION.match, self.defines)) and (self.asserts or self.fails)

    @property
    def only_compares(self) -> bool:
        """Whether it has public functions, and all are named like `check_x` or `assert_y`."""
        public = [name for name in self.defines if not name.startswith("_")]
        return bool(public) and all(map(_COMPARISON.match, public))


def with_assertion_helpers(files: Files, layout: Layout) -> Layout:
    """The layout, with the helpers and the folders of expected code counted as tests."""
    layout = replace(layout, test_folders=(*layout.test_folders, *_expected_code(files, layout)))
    search = _HelperSearch(files, layout)
    helpers = search.helpers()
    if not helpers:
        return layout
    paths = sorted(path for module in helpers for path in module.paths)
    rest = [p for p in files if layout.role(p) is not Role.TEST and p not in paths]
    rest = [path for path in rest if not _is_package_marker(files, path)]
    folders = {dirname(path) for path in paths} - folders_above(rest) - {*layout.import_roots}
    loose = [path for path in paths if not is_under(path, tuple(folders))]
    # A solver could shadow a helper with a folder of its name, or with another suffix.
    stems = {path.rpartition(".")[0] for path in loose if not _rules(path).folder_is_module}
    shadows = {stem + suffix for stem in stems for suffix in ("", *layout.source_suffixes)}
    shadows -= folders_above(files) | files.keys()
    return replace(
        layout,
        test_folders=(*layout.test_folders, *sorted(folders)),
        test_files=(*layout.test_files, *loose),
        runner_paths=(*layout.runner_paths, *sorted(shadows)),
        assertions=search.assertions(helpers),
    )


def _expected_code(files: Files, layout: Layout) -> list[str]:
    """Folders of code that tests read as data and nobody imports, such as a compiler's output."""
    code = {path: layout.role(path) for path in files if path.endswith(layout.source_suffixes)}
    homes = folders_above(path for path in code if code[path] is Role.SOURCE) - {layout.root}

    def is_expected(folder: str) -> bool:
        name, readers = basename(folder), set()
        for path in (path for path in code if not is_under(path, (folder,))):
            own, inline = mentions(files, path)
            if any(name in imported for imported in own.imports | inline.imports):
                return False
            for role, part in ((code[path], own), (Role.TEST, inline)):
                if any(name in text.split("/") for text in part.strings):
                    readers.add(role)
        return Role.TEST in readers and Role.SOURCE not in readers

    return sorted(filter(is_expected, (at for at in homes if EXPECTED.fullmatch(basename(at)))))


class _HelperSearch:
    """Here, the product is the project's own code, as opposed to its tests and examples."""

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
            if _has_inline_tests(path) and (inline := mentions(files, path)[1]).imports:
                self._tests[path] = inline
        self._modules = [_module(files, stem, paths) for stem, paths in grouped.items()]
        self._importers: dict[str, list[str]] = defaultdict(list)
        """The project's files and its tests, by the last word of each name that they import."""
        for path in self._product | self._tests.keys():
            imported = self._code(path).imports | self._tests.get(path, self._code(path)).imports
            for word in {name[-1] for name in imported}:
                self._importers[word].append(path)

    def helpers(self) -> list[_Module]:
        """The modules that tests judge with, and then whatever only those import."""
        candidates = [m for m in self._modules if self._is_used_by_tests(m) and self._judges(m)]
        found = self._unused_by_product(candidates)
        while True:
            imports = {name for module in found for name in module.imports}
            more = [m for m in self._modules if m not in found and m.is_among(imports)]
            # A helper may also import the very code that is tested, which lies with the rest.
            more = [m for m in more if m.is_named_for_tests or self._is_outside_main_folder(m)]
            more = [m for m in more if not self._users(m, self._tests)]
            wider = self._unused_by_product([*found, *more])
            if len(wider) <= len(found):
                return found
            found = wider

    def assertions(self, helpers: Iterable[_Module]) -> tuple[str, ...]:
        """The helpers' assertion functions.

        Names of one word, such as `check`, are left out, since an honest solver may well choose
        them.
        """
        names = {name for module in helpers for name in module.defines}
        return tuple(sorted(n for n in names if _COMPARISON.match(n) and re.search(r".[_A-Z]", n)))

    def _code(self, path: str) -> Mentions:
        return mentions(self._files, path)[0]

    def _users(self, module: _Module, among: Collection[str]) -> list[str]:
        near = {p for name in module.names for p in self._importers.get(name[-1], ()) if p in among}
        if among is self._tests:
            return [path for path in near if module.is_among(self._tests[path].imports)]
        return [path for path in near if module.is_among(self._code(path).imports)]

    def _callers(self, module: _Module, among: Iterable[str]) -> list[str]:
        """The files that name its functions, in a language where that needs no import."""
        defined = [name.encode() for name in module.defines - {"main", "init"}]
        if not defined or module.rules.needs_import:
            return []
        if module.rules.folder_is_module:
            among = (path for path in among if dirname(path) == dirname(module.stem))
        word = re.compile(rb"\b(?:%s)\b" % b"|".join(defined))
        return [p for p in among if p not in module.paths and word.search(self._files[p])]

    def _tests_using(self, module: _Module) -> set[str]:
        found = set(self._users(module, self._tests))
        if not module.is_clearly_for_tests:
            return found - set(module.paths)
        if module.asserts or module.fails:
            found.update(self._callers(module, self._tests))
        if any(map(_is_index, self._users(module, self._product))):
            # Tests may take it from the package that offers it.
            names = [name.encode() for name in self.assertions([module])]
            found.update(t for t in self._tests if any(name in self._files[t] for name in names))
        return found - set(module.paths)

    def _is_used_by_tests(self, module: _Module) -> bool:
        """Whether a test of something else uses it. Its own tests show only that it is tested."""
        return any(not self._is_test_of(module, test) for test in self._tests_using(module))

    def _judges(self, module: _Module) -> bool:
        """Whether tests use it to judge other code, rather than to test it."""
        if self._product.isdisjoint(module.paths):
            return True  # It is an example or a script, and no fix lies in those.
        testers = self._tests_using(module)
        if not any(self._uses_other_code(test, module) for test in testers):
            return False
        if any(self._is_test_of(module, test) for test in testers):
            # A tested tool for other people's tests is part of the project, unless it judges.
            names = [_COMPARISON] if module.uses_test_framework else [_ASSERTION, _EXPECTATION]
            return module.is_clearly_for_tests and any(
                p.match(n) for p in names for n in module.defines
            )
        if module.is_clearly_for_tests or any(map(_FOR_TESTS.fullmatch, module.stem.split("/"))):
            return True
        if (
            module.uses_test_framework
            and module.asserts
            and not self._is_product_among(module.imports, module)
        ):
            return True
        is_comparison = any(map(_COMPARISON.match, module.defines))
        if self._is_outside_main_folder(module) or module.is_named_for_tests:
            return module.asserts or is_comparison
        return module.asserts and module.only_compares

    def _is_test_of(self, module: _Module, test: str) -> bool:
        if _rules(test).folder_is_module and dirname(test) == dirname(module.stem):
            return module.is_among(self._tests[test].imports) or _is_named_after(module, test)
        return _is_named_after(module, test)

    def _uses_other_code(self, test: str, module: _Module) -> bool:
        if test in self._product or _is_package_test(test):
            return True  # It shares a file or a package with the code that it tests.
        return self._is_product_among(self._tests[test].imports, module)

    def _is_product_among(self, imports: Collection[Name], other_than: _Module) -> bool:
        return any(
            other.is_among(imports) and self._files[other.paths[0]].strip()
            for other in self._modules
            if other is not other_than and other.paths[0] in self._product
        )

    def _is_outside_main_folder(self, module: _Module) -> bool:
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

    def _unused_by_product(self, candidates: list[_Module]) -> list[_Module]:
        while True:
            product = self._product - {path for module in candidates for path in module.paths}
            kept = [module for module in candidates if not self._is_needed(module, product)]
            if len(kept) == len(candidates):
                return kept
            candidates = kept

    def _is_needed(self, module: _Module, product: set[str]) -> bool:
        users = [*self._users(module, product), *self._callers(module, sorted(product))]
        if module.is_clearly_for_tests and (module.is_named_for_tests or module.only_compares):
            # A package may offer its assertion helpers to its users, and need none itself.
            names = b"|".join(name.encode() for name in module.defines)
            call = re.compile(rb"\b(?:%s)\(" % names)
            users = [
                p for p in users if not _is_index(p) or (names and call.search(self._files[p]))
            ]
        return bool(users)


def _module(files: Files, stem: str, paths: list[str]) -> _Module:
    parts, rules = tuple(stem.split("/")), _rules(paths[0])
    names = {parts}
    if rules.folder_is_module:
        names = {parts[:-1]}
    elif parts[-2:] == ("src", "lib"):
        # This is the root of a library, which is imported by the name of the folder around `src`.
        names = {(library.replace("-", "_"),) for library in parts[-3:-2]}
    elif parts[-1] in _INDEXES:
        names.add(parts[:-1])
    return _Module(stem, tuple(sorted(paths)), frozenset(names - {()}), rules, files)


def _rules(path: str) -> ModuleRules:
    return _rules_for(path.rpartition(".")[2])


@cache
def _rules_for(extension: str) -> ModuleRules:
    language = language_of(f".{extension}")
    return language.modules if language else ModuleRules(needs_import=False)


def _has_inline_tests(path: str) -> bool:
    language = language_of(path)
    return bool(language and language.parts.inline_tests)


def _is_package_test(path: str) -> bool:
    """Whether it is compiled into the package of its folder, and so needs no import of it."""
    language = language_of(path)
    if language is None or not language.modules.folder_is_module:
        return False
    return any(fnmatchcase(basename(path), pattern) for pattern in language.test_names)


def _is_package_marker(files: Files, path: str) -> bool:
    """An empty file that only makes its folder importable."""
    return basename(path).partition(".")[0] == "__init__" and not files[path].strip()


def _is_index(path: str) -> bool:
    return parts_of(path)[-1] in _INDEXES


def _is_named_after(module: _Module, test: str) -> bool:
    subject = re.sub(
        r"(?i)^tests?[-_]?|[-_.]?(tests?|spec)$", "", basename(test).rpartition(".")[0]
    )
    return subject in (basename(module.stem), *(name[-1] for name in module.names))


@by_content
def _defined_names(source: bytes) -> frozenset[str]:
    return frozenset(map("".join, _DEFINITION.findall(_text(source))))


def _search_for(patterns: Iterable[re.Pattern[str]]) -> Callable[[Files, str], bool]:
    def is_in(source: bytes) -> bool:
        text = _text(source)
        return any(pattern.search(text) for pattern in patterns)

    return by_content(is_in)


def _text(source: bytes) -> str:
    """Without the tests at the end of the file, whose assertions say nothing about its code."""
    return "\n" + decode(source).partition(_INLINE_TESTS)[0]


_has_assertion = _search_for(_ASSERTS)
_has_failure = _search_for(_FAILS)
_has_assertion_word = _search_for(_ASSERTION_WORDS)
