"""Source files that a solver added. The CMake files are restored, so they name none of them."""

from __future__ import annotations

import os
import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from .compiling import BuildError, Compiler, like
from .contents import Contents
from .ninja import Edge, Graph
from .suffixes import UNITS

_UNDEFINED = re.compile(r"(?:undefined reference to|hidden symbol) [`'](.+)'")
_NOT_THE_NAME = re.compile(r"\[abi:\w+\]|<[^<>]*>|\(.*|\boperator\b.*")
_MAIN = re.compile(r"\bmain\s*\(")


class Additions:
    def __init__(self, graph: Graph, contents: Contents, compiler: Compiler) -> None:
        self._graph, self._contents, self._compiler = graph, contents, compiler
        self._objects: dict[str, Edge | None] = {}

    def defining(self, complaint: str, link: Edge, linked: Collection[str]) -> list[str]:
        """The objects of files that the build lacks, and that define what the linker missed."""
        missed = set(_UNDEFINED.findall(complaint))
        if not missed:
            return []
        names = set(map(_short, missed))
        wanted = re.compile(rf"\b(?:{'|'.join(map(re.escape, sorted(names)))})\b")
        known = {edge.inputs[0] for edge in self._graph.edges if edge.compiles}
        found = []
        for path in self._contents.paths:
            if path.endswith(UNITS) and path not in known:
                text = self._contents.text(path)
                if not wanted.search(text) or _MAIN.search(self._contents.code(path)):
                    continue
                edge = self._object(path, link)
                if edge and edge.output not in linked and missed & self._compiler.defined(edge):
                    found.append(edge.output)
                    missed -= self._compiler.defined(edge)
        return found

    def _object(self, path: str, link: Edge) -> Edge | None:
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
                output = f"{self._graph.folder}/kit-added/{self._contents.inside(path)}.o"
                edge = like(model, path, output, "-fPIC")
                with suppress(BuildError):
                    self._compiler.compile(edge)
                    self._objects[path] = edge
        return self._objects[path]


def _short(symbol: str) -> str:
    """A word that the file which defines this symbol must hold."""
    while (shorter := _NOT_THE_NAME.sub("", symbol)) != symbol:
        symbol = shorter
    return str((re.findall(r"\w+", symbol) or ["operator"])[-1])


def _nearness(path: str, other: str) -> tuple[int, int]:
    return len(Path(os.path.commonpath([path, other])).parts), -other.count("/")
