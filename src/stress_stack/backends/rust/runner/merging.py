"""A package's doctests as one integration test, which costs one compilation and not one each."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from .conditions import holds
from .examples import Doctest
from .packages import Package
from .sources import Sources

_EXTERN = re.compile(r"^[ \t]*(#\[macro_use\]\s*)?extern crate (\w+(?: as \w+)?);", re.MULTILINE)
_CRATE_ATTRIBUTE = re.compile(r"^#!\[.*\][ \t]*$", re.MULTILINE)
_MAIN = re.compile(r"^[ \t]*(pub )?(async )?fn main\s*\(", re.MULTILINE)
_NOT_RUN = {"ignore", "compile_fail", "test_harness"}
_CHECK = (
    "fn kit_check<T: ::std::process::Termination>(result: T) { assert_eq!("
    'format!("{:?}", result.report()), format!("{:?}", ::std::process::ExitCode::SUCCESS)); }\n'
)


class Example(NamedTuple):
    path: str
    doctest: Doctest

    @property
    def id(self) -> str:
        return f"{self.path}::{self.doctest.name}"

    @property
    def is_skipped(self) -> bool:
        return not _NOT_RUN.isdisjoint(self.doctest.tags)


class Merged:
    def __init__(self, library: str, examples: list[Example], left_out: Collection[str]) -> None:
        self.examples: dict[str, Example] = {}
        """By the name that libtest has for each."""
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

    def at(self, line: int) -> tuple[Example, int] | None:
        """The example that has this line of `text`, and the line's number in its own file."""
        above = [name for name, start in self._starts.items() if start <= line <= self._end]
        if not above:
            return None
        example = self.examples[above[-1]]
        return example, example.doctest.start + line - self._starts[above[-1]]


def examples_of(package: Package, sources: Sources, options: Collection[str]) -> Iterator[Example]:
    """`options` are the `cfg` options that the compiler sets."""
    enabled = {*options, "doc", "doctest", *(f'feature="{name}"' for name in package.features)}
    seen = set()
    for module in sources.crate(package.library[1]) if package.library else ():
        if module.is_file and module.path not in seen:
            for doctest in sources.doctests(module):
                if holds([*module.attributes, *doctest.conditions], enabled.__contains__):
                    seen.add(module.path)
                    yield Example(module.path, doctest)


def _wrapped(name: str, doctest: Doctest) -> str:
    """Its first line stands for the fence, so that the others keep their distance from it."""
    code = _EXTERN.sub(lambda found: "\n" * found[0].count("\n"), doctest.code)
    code = _CRATE_ATTRIBUTE.sub("", code)
    opening, closing = "fn main() {", "}"
    if _MAIN.search(code):
        opening = closing = ""
    elif code.rstrip().endswith("(())"):
        opening = "fn main() -> ::std::result::Result<(), impl ::std::fmt::Debug> {"
    call = "let _ = main;" if "no_run" in doctest.tags else "crate::kit_check(main());"
    panics = "should_panic" in doctest.tags and "no_run" not in doctest.tags
    # Not a plain #[test], beside which each example would get tripwires of its own.
    run = f"#[cfg_attr(all(), test)] {'#[should_panic] ' * panics}fn run() {{ {call} }}"
    return f"mod {name} {{ {opening}\n{code}\n{closing} {run} }}\n"
