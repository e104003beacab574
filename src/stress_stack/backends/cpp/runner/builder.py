"""Runs the commands of the build graph that a test needs, with objects from the build cache.

Ninja with ccache could do this, but worse. ccache starts anew and hashes every header again for
each object, which makes warm runs slower. And it gives a stale object when a new header hides
another on the search path.
"""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Callable

from stress_stack.runners.session import Session
from stress_stack.runners.workspace import remove

from .build_cache import CommandCache
from .build_graph import BuildEdge, BuildGraph, quoted
from .source_files import UNITS, SourceFiles

_DISCOVERY_LIMIT = re.compile(r"(TEST_DISCOVERY_TIMEOUT=)\d+")
_DUMPING = "-Wl,-u,__gcov_dump,-u,__gcov_reset"
# These come last, and so override the project's. A warning says nothing about behaviour.
_FLAGS = "-O0 -g0 -w -fno-lto -fdiagnostics-color=never -pipe"
_CHECKERS = re.compile(r"\S+ -E __run_co_compile .*? -- ")
_DEPENDENCY = re.compile(r"(?:\\.|[^\s\\])+")
_LOOKED_FOR = re.compile(r"""__has_include\w*\s*\(\s*[<"]([^>"]+)""")
_UNDEFINED = re.compile(r"(?:undefined reference to|hidden symbol) [`'](.+)'")
_NOT_THE_NAME = re.compile(r"\[abi:\w+\]|<[^<>]*>|\(.*|\boperator\b.*")
_MENTIONS_MAIN = re.compile(r"\bmain\s*\(")


class GraphBuilder:
    def __init__(
        self,
        session: Session,
        graph: BuildGraph,
        sources: SourceFiles,
        measured: Callable[[BuildEdge], bool],
    ) -> None:
        self.graph, self.sources = graph, sources
        self.compiler = Compiler(session, graph, sources)
        self.measured: list[BuildEdge] = []
        self._is_measured = measured
        self._counts = bool(session.request.cover)
        has_gold = shutil.which("ld.gold", path=session.variables["PATH"])
        self._linkers = ["-fuse-ld=gold", ""] if has_gold else [""]
        self._additions = _AddedSources(graph, sources, self.compiler)
        self._errors: dict[BuildEdge, CompileError | None] = {}

    def make(self, edge: BuildEdge) -> None:
        """Builds the edge and all that it needs. Each runs once, and its error is remembered."""
        if edge not in self._errors:
            self._errors[edge] = None
            try:
                for earlier in self.graph.before(edge):
                    self.make(earlier)
                self._run(edge)
            except CompileError as error:
                self._errors[edge] = error
        if failure := self._errors[edge]:
            raise failure

    def make_libraries(self, program: BuildEdge) -> None:
        """Builds all that a program needs, apart from its own objects."""
        units = self.graph.units(program)
        for edge in self.graph.before(program):
            if edge not in units:
                self.make(edge)

    def make_data(self) -> None:
        """Run the default targets that compile nothing, such as those that copy test data."""
        everything = self.graph.makers.get(f"{self.graph.folder}/all")
        for edge in self.graph.closure([everything] if everything else []):
            is_custom = edge.rule == "CUSTOM_COMMAND"
            if is_custom and not any(e.compiles for e in self.graph.closure([edge])):
                with suppress(CompileError):
                    self.make(edge)

    def link(
        self,
        edge: BuildEdge,
        without: Collection[BuildEdge] = (),
        first: Sequence[str] = (),
        flags: str = "",
    ) -> None:
        """Links the objects `first`, and then the edge's own, apart from those of `without`."""
        left_out = {unit.output for unit in without}
        objects = [*first, *(path for path in edge.inputs if path not in left_out)]
        flags = f"{edge.variables.get('LINK_FLAGS', '')} {flags}"
        if self._counts:
            # The probe must get the program's own copy of these, and not a library's.
            flags += f" --coverage {_DUMPING if edge.makes_program else ''}"
        # With -z defs a library's missing symbols show here, so that added files are searched.
        attempts = [f"{linker} -Wl,-z,defs" for linker in self._linkers[:1]] + self._linkers[-1:]
        for attempt in attempts:
            try:
                self._link(edge, objects, f"{attempt} {flags}")
            except CompileError:
                if attempt is attempts[-1]:
                    raise
            else:
                self._errors[edge] = None
                return

    def _link(self, edge: BuildEdge, objects: list[str], flags: str) -> None:
        added: list[str] = []
        while True:
            changes = {
                "in": quoted(objects + added),
                "LINK_FLAGS": flags,
                "POST_BUILD": _DISCOVERY_LIMIT.sub(r"\g<1>600", edge.variables["POST_BUILD"]),
            }
            try:
                return self.compiler.shell(edge, changes)
            except CompileError as error:
                more = self._additions.defining(str(error), edge, added)
                if not more:
                    raise
                added += more

    def _run(self, edge: BuildEdge) -> None:
        if edge.compiles:
            # Headers are not precompiled, so that they are read as text and count in cache keys.
            if not edge.output.endswith(".gch"):
                measured = self._is_measured(edge)
                self.compiler.compile(edge, measured)
                self.measured += [edge] * measured
        elif edge.links:
            self.link(edge)
        elif edge.rule not in ("phony", "RERUN_CMAKE", "VERIFY_GLOBS"):
            self.compiler.shell(edge, {})


class CompileError(Exception):
    """Its argument is what the command printed."""


class Compiler:
    """Runs single commands. A compilation is cached by its command and all that it read."""

    def __init__(self, session: Session, graph: BuildGraph, sources: SourceFiles) -> None:
        self._session, self._graph, self._sources = session, graph, sources
        self.reads: dict[BuildEdge, list[str]] = {}
        """The files that each compilation read."""

    def shell(self, edge: BuildEdge, changes: dict[str, str]) -> None:
        """Run the edge's command."""
        graph = self._graph
        for path in edge.outputs:
            Path(path).parent.mkdir(parents=True, exist_ok=True)
        if responses := graph.text(edge, "rspfile", changes):
            content = graph.text(edge, "rspfile_content", changes)
            Path(graph.folder, responses).write_bytes(os.fsencode(content))
        ran = subprocess.run(
            ["sh", "-c", _CHECKERS.sub("", graph.text(edge, "command", changes))],
            cwd=graph.folder,
            env={"SOURCE_DATE_EPOCH": "0", **self._session.variables},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            check=False,
        )
        if ran.returncode:
            raise CompileError(ran.stdout.decode(errors="replace"))

    def compile(self, edge: BuildEdge, measured: bool = False) -> None:
        """With `measured`, the object counts the lines that run, and gets a `.gcno` file."""
        cache = self._session.cache
        flags = f"{edge.variables.get('FLAGS', '')} {_FLAGS}{' --coverage' * measured}"
        changes = {"FLAGS": flags, "DEP_FILE": quoted([f"{edge.output}.d"])}
        products = [edge.output, *([beside_object(edge, ".gcno")] if measured else [])]
        command = [self._graph.text(edge, name, changes) for name in ("command", "rspfile_content")]
        source = self._sources.digest(edge.inputs[0])
        cached = CommandCache(self._session, self._sources, source, *command)
        for key, reads in cached.recall():
            kept = [cache.get(cache.key(key, path)) or "" for path in products]
            if all(kept):
                Path(edge.output).parent.mkdir(parents=True, exist_ok=True)
                for path, entry in zip(products, kept):
                    remove(path)
                    Path(path).symlink_to(entry)
                self.reads[edge] = reads
                return
        self.shell(edge, changes)
        self.reads[edge] = reads = self._read_by(edge)
        if cache.enabled and self._lists_all(reads):
            key = cached.learn(reads)
            for path in products:
                cache.put(cache.key(key, path), path)

    def defined(self, edge: BuildEdge) -> set[str]:
        """The symbols that its object offers, as the linker spells them."""
        argv = ["nm", "--demangle", "--defined-only", "--extern-only", edge.output]
        lines = self._session.run(argv, quiet=True).output.splitlines()
        return {line.split(" ", 2)[-1] for line in lines}

    def _read_by(self, edge: BuildEdge) -> list[str]:
        """The files that it read, and names that it only looked for: one may appear later."""
        rule = Path(f"{edge.output}.d")
        text = os.fsdecode(rule.read_bytes()) if rule.exists() else ""
        words = _DEPENDENCY.findall(text.replace("\\\n", " ").partition(": ")[2].split("\n")[0])
        names = (re.sub(r"\\(.)", r"\1", word).replace("$$", "$") for word in words)
        reads = [os.path.realpath(Path(self._graph.folder, name)) for name in names]
        own = (self._sources.text(path) for path in reads if self._sources.from_root(path))
        sought = [f"/{name}" for text in own for name in _LOOKED_FOR.findall(text)]
        return list(dict.fromkeys(reads + sought))

    def _lists_all(self, reads: list[str]) -> bool:
        """Whether the list is complete. The compiler does not know what `.incbin` reads."""
        own = (self._sources.text(path) for path in reads if self._sources.from_root(path))
        return bool(reads) and not any(".incbin" in text for text in own)


def beside_object(edge: BuildEdge, suffix: str) -> str:
    return str(Path(edge.output).with_suffix(suffix))


def compilation_like(model: BuildEdge, source: str, output: str, flags: str = "") -> BuildEdge:
    """A compilation of another file, with the model's settings."""
    edge = BuildEdge(model.rule, [output], [source], [])
    edge.variables = {**model.variables, "FLAGS": f"{model.variables.get('FLAGS', '')} {flags}"}
    return edge


class _AddedSources:
    """Source files that a solver added. The CMake files are restored, so they name none of them."""

    def __init__(self, graph: BuildGraph, sources: SourceFiles, compiler: Compiler) -> None:
        self._graph, self._sources, self._compiler = graph, sources, compiler
        self._objects: dict[str, BuildEdge | None] = {}

    def defining(self, complaint: str, link: BuildEdge, linked: Collection[str]) -> list[str]:
        """The objects of files that the build lacks, and that define what the linker missed."""
        missed = set(_UNDEFINED.findall(complaint))
        if not missed:
            return []
        names = set(map(_symbol_word, missed))
        wanted = re.compile(rf"\b(?:{'|'.join(map(re.escape, sorted(names)))})\b")
        known = {edge.inputs[0] for edge in self._graph.edges if edge.compiles}
        found = []
        for path in self._sources.paths:
            if path.endswith(UNITS) and path not in known:
                text = self._sources.text(path)
                if not wanted.search(text) or _MENTIONS_MAIN.search(self._sources.code(path)):
                    continue
                edge = self._object(path, link)
                if edge and edge.output not in linked and missed & self._compiler.defined(edge):
                    found.append(edge.output)
                    missed -= self._compiler.defined(edge)
        return found

    def _object(self, path: str, link: BuildEdge) -> BuildEdge | None:
        """It is compiled like the nearest file of its language that the link is made from."""
        if path not in self._objects:
            self._objects[path] = None
            models = [
                edge
                for edge in self._graph.closure([link])
                if edge.compiles and edge.inputs[0].endswith(".c") == path.endswith(".c")
            ]
            if models:
                model = max(models, key=lambda edge: _nearness(path, edge.inputs[0]))
                output = f"{self._graph.folder}/added-sources/{self._sources.from_root(path)}.o"
                edge = compilation_like(model, path, output, "-fPIC")
                with suppress(CompileError):
                    self._compiler.compile(edge)
                    self._objects[path] = edge
        return self._objects[path]


def _symbol_word(symbol: str) -> str:
    """A word that the file which defines this symbol must hold."""
    while (shorter := _NOT_THE_NAME.sub("", symbol)) != symbol:
        symbol = shorter
    return str((re.findall(r"\w+", symbol) or ["operator"])[-1])


def _nearness(path: str, other: str) -> tuple[int, int]:
    return len(Path(os.path.commonpath([path, other])).parts), -other.count("/")
