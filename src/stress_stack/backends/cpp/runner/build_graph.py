"""Reads the build graph that CMake wrote for Ninja."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterable, Mapping
from pathlib import Path

_VARIABLE = re.compile(r"\$(?:\{([\w.-]+)\}|([\w-]+)|([$ :]))")
_WORD = re.compile(r"(?:\$.|[^\s$:])+|:")
_CONTINUED = re.compile(r"(?<!\$)((?:\$\$)*)\$\n *")


class BuildEdge:
    """One command. Its paths are absolute."""

    def __init__(self, rule: str, outputs: list[str], inputs: list[str], others: list[str]) -> None:
        self.rule = rule
        self.outputs = outputs
        self.inputs = inputs
        self.others = others
        """What must be built first, apart from its inputs."""
        self.byproducts: list[str] = []
        self.variables: dict[str, str] = {}

    @property
    def output(self) -> str:
        return self.outputs[0]

    @property
    def compiles(self) -> bool:
        return "_COMPILER__" in self.rule

    @property
    def links(self) -> bool:
        """Whether it runs the linker, which making a static library does not."""
        return "_LINKER__" in self.rule and "_STATIC_LIBRARY_" not in self.rule

    @property
    def makes_program(self) -> bool:
        return "_EXECUTABLE_LINKER__" in self.rule


class BuildGraph:
    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.edges: list[BuildEdge] = []
        self._rules: dict[str, dict[str, str]] = {"phony": {}}
        self._variables: dict[str, str] = {}
        self._read("build.ninja")
        self.makers = {path: edge for edge in self.edges for path in edge.outputs + edge.byproducts}

    def text(self, edge: BuildEdge, name: str, changes: Mapping[str, str]) -> str:
        """A variable of the edge's rule, such as `command`, with some of its own changed."""
        own = {"in": quoted(edge.inputs), "out": quoted(edge.outputs)}
        values = {**self._variables, **own, **edge.variables, **changes}
        values["in_newline"] = values["in"]
        return _expanded(self._rules[edge.rule].get(name, ""), values)

    def before(self, edge: BuildEdge) -> list[BuildEdge]:
        return [self.makers[path] for path in edge.others + edge.inputs if path in self.makers]

    def closure(self, edges: Iterable[BuildEdge]) -> list[BuildEdge]:
        found = dict.fromkeys(edges)
        waiting = list(found)
        while waiting:
            for edge in self.before(waiting.pop()):
                if edge not in found:
                    found[edge] = None
                    waiting.append(edge)
        return list(found)

    def units(self, edge: BuildEdge) -> list[BuildEdge]:
        """The compilations whose objects it links itself, and not through a library."""
        makers = (self.makers.get(path) for path in edge.inputs)
        return [maker for maker in makers if maker and maker.compiles]

    def _read(self, name: str) -> None:
        text = os.fsdecode(Path(self.folder, name).read_bytes())
        scope, is_rule = self._variables, False
        for line in _CONTINUED.sub(r"\1", text).split("\n"):
            word, _, rest = line.strip().partition(" ")
            if rest.startswith("=") and not word.startswith("#"):
                value = rest[1:].lstrip()
                if not line.startswith(" "):
                    scope, is_rule = self._variables, False
                scope[word] = value if is_rule else _expanded(value, self._variables)
            elif word == "rule":
                scope, is_rule = self._rules.setdefault(rest, {}), True
            elif word == "build":
                self.edges.append(self._edge(_WORD.findall(rest)))
                scope, is_rule = self.edges[-1].variables, False
            elif word == "pool":
                scope = {}
            elif word in ("include", "subninja"):
                self._read(_expanded(rest, self._variables))

    def _edge(self, words: list[str]) -> BuildEdge:
        colon = words.index(":")
        outputs, byproducts = self._paths(words[:colon])
        edge = BuildEdge(words[colon + 1], outputs or byproducts, *self._paths(words[colon + 2 :]))
        edge.byproducts = byproducts
        return edge

    def _paths(self, words: list[str]) -> tuple[list[str], list[str]]:
        """The paths that the command names, and the implicit ones after a `|`."""
        named: list[str] = []
        implied: list[str] = []
        paths = named
        for word in words:
            if word.startswith("|"):
                paths = implied
            else:
                path = _expanded(word, self._variables)
                paths.append(os.path.normpath(path if path[0] == "/" else f"{self.folder}/{path}"))
        return named, implied


def quoted(paths: Iterable[str]) -> str:
    return " ".join(map(shlex.quote, paths))


def _expanded(text: str, values: Mapping[str, str]) -> str:
    return _VARIABLE.sub(lambda found: found[3] or values.get(found[1] or found[2], ""), text)
