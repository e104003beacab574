"""Finds the examples in documentation, and joins those of a package into one test crate.

That costs one compilation, where rustdoc would make one for each example.
"""

from __future__ import annotations

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

from .parser import ParsedFile, RustItem, needs_test

_FENCE = re.compile(r"\s*(`{3,}(?=[^`]*$)|~{3,})(.*)")
_RUSTDOC_TAG = re.compile(
    r"rust|ignore(-.*)?|should_panic|no_run|compile_fail|test_harness|standalone_crate"
    r"|edition\d+|E\d{4}"
)
_HIDDEN = re.compile(r"^(\s*)#(?: |\t|$|(?=#))")
_EXTERN = re.compile(r"^[ \t]*(#\[macro_use\]\s*)?extern crate (\w+(?: as \w+)?);", re.MULTILINE)
_CRATE_ATTRIBUTE = re.compile(r"^#!\[.*\][ \t]*$", re.MULTILINE)
_MAIN = re.compile(r"^[ \t]*(pub )?(async )?fn main\s*\(", re.MULTILINE)
_INCLUDED = re.compile(r'(?:^|,)doc=include_str!\("([^"]+)"\)|\bdoctest ! \( "([^"]+)"')
_NOT_RUN = {"ignore", "compile_fail", "test_harness"}
_CHECK = (
    "fn check_doctest<T: ::std::process::Termination>(result: T) { assert_eq!("
    'format!("{:?}", result.report()), format!("{:?}", ::std::process::ExitCode::SUCCESS)); }\n'
)


class Doctest(NamedTuple):
    name: str
    """Its item's path and its number among that item's examples, which edits don't move."""
    start: int
    """The line of its opening fence."""
    end: int
    tags: list[str]
    conditions: list[str]
    code: str


def doctests(source: ParsedFile) -> list[Doctest]:
    found = []
    seen: Counter[str] = Counter()
    for item, path, conditions in _documented(source.root, [], []):
        for start, end, tags, code in _blocks(_lines(source, item)):
            if _is_rust(tags):
                seen[path] += 1
                found.append(Doctest(f"{path}#{seen[path]}", start, end, tags, conditions, code))
    return found


class PackageDoctest(NamedTuple):
    path: str
    doctest: Doctest

    @property
    def id(self) -> str:
        return f"{self.path}::{self.doctest.name}"

    @property
    def is_skipped(self) -> bool:
        return not _NOT_RUN.isdisjoint(self.doctest.tags)

    @property
    def why_skipped(self) -> str:
        tag = min(_NOT_RUN.intersection(self.doctest.tags))
        return "it is ignored" if tag == "ignore" else f"a {tag} example can't be built with others"


def included_doctests(
    source: ParsedFile, path: str, read: Callable[[str], str]
) -> Iterator[PackageDoctest]:
    """Those of the pages, such as a README, that the file at `path` takes as documentation."""
    for item, name, conditions in _documented(source.root, [], []):
        for named in _INCLUDED.findall(",".join([*item.attributes, item.head])):
            page = posixpath.normpath(posixpath.join(posixpath.dirname(path), "".join(named)))
            blocks = _blocks(enumerate(read(page).replace("\r", "").split("\n"), 1))
            examples = (block for block in blocks if _is_rust(block[2]))
            for number, (start, end, tags, code) in enumerate(examples, 1):
                doctest = Doctest(f"{name}#{number}", start, end, tags, conditions, code)
                yield PackageDoctest(page, doctest)


class DoctestCrate:
    def __init__(
        self, library: str, examples: list[PackageDoctest], left_out: Collection[str]
    ) -> None:
        self.examples: dict[str, PackageDoctest] = {}
        """Each example by the name that libtest gives it."""
        self._starts: dict[str, int] = {}
        crates = {library: ""}
        self.text = _CHECK + "#[test] fn first() {}\n"
        for number, example in enumerate(examples):
            if not example.is_skipped and example.id not in left_out:
                for macros, name in _EXTERN.findall(example.doctest.code):
                    crates[name] = crates.get(name) or macros.strip()
                name = f"d{number:05}"
                self.examples[f"{name}::run"] = example
                self._starts[f"{name}::run"] = self.text.count("\n") + 1
                self.text += _wrapped(name, example.doctest)
        self._end = self.text.count("\n")
        self.text += "".join(f"{macros} extern crate {name};\n" for name, macros in crates.items())

    def at(self, line: int) -> tuple[PackageDoctest, int] | None:
        """The example that has this line of `text`, and the line's number in its own file."""
        above = [name for name, start in self._starts.items() if start <= line <= self._end]
        if not above:
            return None
        example = self.examples[above[-1]]
        return example, example.doctest.start + line - self._starts[above[-1]]


def _is_rust(tags: list[str]) -> bool:
    return "rust" in tags or all(map(_RUSTDOC_TAG.fullmatch, tags))


def _documented(
    item: RustItem, names: list[str], conditions: list[str]
) -> Iterator[tuple[RustItem, str, list[str]]]:
    if not needs_test(item.attributes):
        names = [*names, item.name] if item.name else names
        conditions = conditions + [text for text in item.attributes if text.startswith("cfg(")]
        yield item, "::".join(["doc", *names]), conditions
        for child in (*item.members, *item.children):
            yield from _documented(child, names, conditions)


def _lines(source: ParsedFile, item: RustItem) -> Iterator[tuple[int, str]]:
    for offset, comment in item.docs:
        first, *rest = comment[3 : None if comment[1] == "/" else -2].split("\n")
        if all(line.lstrip()[:1] in ("*", "") for line in rest):
            rest = [line.lstrip()[1:] for line in rest]
        for number, line in enumerate([first, *rest], source.line(offset)):
            yield number, line.rstrip("\r")


def _blocks(lines: Iterator[tuple[int, str]]) -> Iterator[tuple[int, int, list[str], str]]:
    for start, line in lines:
        if not (opening := _FENCE.match(line)):
            continue
        code, end = [], start
        for end, inner in lines:  # noqa: B007
            closing = _FENCE.match(inner)
            if closing and closing[1].startswith(opening[1]) and not closing[2].strip():
                break
            code.append(inner)
        shown = (_HIDDEN.sub(r"\1", text) for text in _dedented(code, line.index(opening[1])))
        yield start, end, re.findall(r"[\w-]+", opening[2]), "\n".join(shown)


def _dedented(lines: list[str], width: int) -> Iterator[str]:
    return (line[min(width, len(line) - len(line.lstrip())) :] for line in lines)


def _wrapped(name: str, doctest: Doctest) -> str:
    """The example as a module. Its first line stands for the fence, so lines map back by offset."""
    code = _EXTERN.sub(lambda found: "\n" * found[0].count("\n"), doctest.code)
    code = _CRATE_ATTRIBUTE.sub("", code)
    opening, closing = "fn main() {", "}"
    if _MAIN.search(code):
        opening = closing = ""
    elif code.rstrip().endswith("(())"):
        opening = "fn main() -> ::std::result::Result<(), impl ::std::fmt::Debug> {"
    call = "let _ = main;" if "no_run" in doctest.tags else "crate::check_doctest(main());"
    panics = "should_panic" in doctest.tags and "no_run" not in doctest.tags
    # With a plain #[test], each example's module would get tripwires of its own.
    run = f"#[cfg_attr(all(), test)] {'#[should_panic] ' * panics}fn run() {{ {call} }}"
    return f"mod {name} {{ {opening}\n{code}\n{closing} {run} }}\n"
