"""The interface of a fuzzer: how a hunt puts one function under the language's fuzzing engine."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources import files as package_files
from typing import ClassVar, Literal

from stress_stack.domain.files import Files, Layout, is_under
from stress_stack.domain.symbols import Symbol
from stress_stack.store.trees import Edit, Tree

BUILD_FILES = "/opt/hunt/build"
"""Where a `FuzzBuild`'s files are."""
DOWNLOADED = "/opt/engine"
"""Where the outputs of an `EngineDownload` are."""
PROGRAM = "/tmp/.fuzz/program"
"""What a `FuzzBuild` makes."""
WORK = "/tmp/.hunt/build"
"""For the files of a build that are not kept."""
RECORD = "/tmp/hunt-inputs"
"""Recorded tests add each input to this file: a letter, its length, a line feed, its bytes.

The letter is `t` if it was passed as text, `b` as bytes, and `p` as the path of a file.
"""

_READS = re.compile(
    r"(?i)pars|(?<!up)(?<!down)load|decod|^read|^from_|From(Str|Byte|Text)|unmarshal|unpack|tokeni"
    r"|^lex|compile|^scan|deserial|unescap|unquot"
)
_BRACKETS = {"(": 1, "[": 1, "<": 1, "{": 1, ")": -1, "]": -1, ">": -1, "}": -1}


@dataclass(frozen=True)
class FuzzEntry:
    """A function that needs nothing but text or bytes."""

    call: str
    """As a spec names it."""
    path: str = ""
    """Empty if it is not in the repository."""
    name: str = ""
    symbol: Symbol | None = None
    takes: Literal["text", "bytes", "path"] = "text"
    is_fuzz_target: bool = False
    """The repository has it in order to be fuzzed."""
    expected: tuple[str, ...] = ()
    """The errors that its docs and its tests say it refuses input with."""
    round_trip: str | None = None
    """The function that writes what this one reads."""

    @property
    def is_public(self) -> bool:
        return self.is_fuzz_target or bool(self.symbol and self.symbol.public)

    @property
    def short_name(self) -> str:
        return self.name.rpartition(".")[2]


@dataclass(frozen=True)
class Recording:
    """What makes the suite write the entry's inputs to RECORD."""

    tree: Mapping[str, Edit] = field(default_factory=dict)
    project_layer: Mapping[str, Edit] = field(default_factory=dict)
    test_paths: tuple[str, ...] = ()
    """If empty, the whole suite is run."""


@dataclass(frozen=True)
class EngineDownload:
    """A script that has the network, and leaves in /out what the engine needs."""

    script: str
    tree: Mapping[str, Edit] = field(default_factory=dict)


@dataclass(frozen=True)
class FuzzBuild:
    """How PROGRAM is made, with no network."""

    script: str
    tree: Mapping[str, Edit] = field(default_factory=dict)
    """Edits to the commit."""
    files: Mapping[str, bytes] = field(default_factory=dict)
    folder: str = ""
    """Where the script and PROGRAM must be started, from the tree's root."""
    replay: str = f"exec {PROGRAM} -handle_abrt=0 -detect_leaks=0 {{file}}"
    """The shell line that runs one input. It exits with 86 if the function refuses that."""


class Fuzzer(ABC):
    engine: ClassVar[Literal["atheris", "libFuzzer", "go-fuzz"]]
    programs: ClassVar[tuple[str, ...]] = ()
    """The packages of conda-forge that the engine needs."""
    system_packages: ClassVar[tuple[str, ...]] = ()

    def entries(self, files: Files, layout: Layout, word: str = "") -> list[FuzzEntry]:
        """Private ones too. Only the files that have `word` are read."""
        own = (path for path in files if not layout.root or is_under(path, (layout.root,)))
        code = (path for path in own if path.endswith(layout.source_suffixes))
        wanted = (path for path in code if word.encode() in files[path])
        return [entry for path in wanted for entry in self.entries_in(path, files, layout)]

    def find(self, call: str, files: Files, layout: Layout) -> list[FuzzEntry]:
        """Those that `call` may mean. The words before its name tell namesakes apart."""
        *place, name = re.findall(r"[^\s:./]+", call)

        def nearness(entry: FuzzEntry) -> tuple[bool, bool, int]:
            words = re.findall(r"[^\s:./]+", entry.call)
            shared = sum(word in place for word in words[:-1])
            return entry.call == call, shared == len(place), shared

        found = [e for e in self.entries(files, layout, name) if e.short_name == name]
        best = max(map(nearness, found), default=None)
        return [entry for entry in found if nearness(entry) == best]

    @abstractmethod
    def entries_in(self, path: str, files: Files, layout: Layout) -> Iterator[FuzzEntry]: ...

    @abstractmethod
    def recording(self, entry: FuzzEntry, tree: Tree, layout: Layout) -> Recording | None:
        """None if the suite is sure to pass it nothing that could be recorded."""

    def download(self, entry: FuzzEntry, tree: Tree) -> EngineDownload | None:
        return None

    def build(
        self,
        entry: FuzzEntry,
        tree: Tree,
        layout: Layout,
        test_options: Sequence[str],
        expected: Sequence[str],
    ) -> FuzzBuild | None:
        """None if the hunt's own scripts call the function, as they do in Python."""
        return None

    def stored_input(self, content: bytes) -> bytes:
        """The input in a file of the corpus of one of the repository's fuzz targets."""
        return content


def is_reader(name: str) -> bool:
    """Whether a function's name says that it makes sense of text or bytes."""
    return _READS.search(name.rpartition(".")[2]) is not None


def template(package: str, name: str, **values: str) -> bytes:
    """A file of a back end, with each `@NAME@` filled in."""
    text = (package_files(package) / name).read_text(encoding="utf-8")
    return re.sub(r"@([A-Z_]+)@", lambda mark: values[mark[1]], text).encode()


def parameters_of(signature: str, name: str) -> list[str]:
    """Each parameter as it is written, from the first parentheses after `name`."""
    opening = re.search(rf"\b{re.escape(name)}\s*(<.*?>\s*)?\(", signature, re.DOTALL)
    text = signature[opening.end() :].replace("->", "  ") if opening else ""
    found, depth, start = [], 0, 0
    for at, sign in enumerate(text):
        depth += _BRACKETS.get(sign, 0)
        if depth < 0 or (sign == "," and not depth):
            found.append(" ".join(text[start:at].split()))
            start = at + 1
        if depth < 0:
            break
    return [parameter for parameter in found if parameter]


def with_first_statement(source: bytes, symbol: Symbol, statement: str) -> bytes:
    """For a body in braces. Every line keeps its number."""
    at = sum(len(line) + 1 for line in source.split(b"\n")[: symbol.start - 1])
    for _ in range(symbol.signature.count("{") + 1):
        at = source.find(b"{", at) + 1
    return source[:at] + f" {statement} ".encode() + source[at:]
