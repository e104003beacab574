"""One compilation, taken from the cache if its command and all that it read are the same."""

from __future__ import annotations

import os
import re
import subprocess
from pathlib import Path

from stress_stack.runners.session import Session
from stress_stack.runners.workspace import remove

from .contents import Contents, Memory
from .ninja import Edge, Graph, quoted

# They come last, so they win. A warning is no verdict on behaviour.
_FLAGS = "-O0 -g0 -w -fno-lto -fdiagnostics-color=never -pipe"
_CHECKERS = re.compile(r"\S+ -E __run_co_compile .*? -- ")
_DEPENDENCY = re.compile(r"(?:\\.|[^\s\\])+")
_LOOKED_FOR = re.compile(r"""__has_include\w*\s*\(\s*[<"]([^>"]+)""")


class BuildError(Exception):
    """Its argument is what the command printed."""


class Compiler:
    def __init__(self, session: Session, graph: Graph, contents: Contents) -> None:
        self._session, self._graph, self._contents = session, graph, contents
        self.reads: dict[Edge, list[str]] = {}
        """The files that each compilation read."""

    def shell(self, edge: Edge, changes: dict[str, str]) -> None:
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
            raise BuildError(ran.stdout.decode(errors="replace"))

    def compile(self, edge: Edge, measured: bool = False) -> None:
        """With `measured`, it counts the lines that run, and leaves a map of them beside it."""
        cache = self._session.cache
        flags = f"{edge.variables.get('FLAGS', '')} {_FLAGS}{' --coverage' * measured}"
        changes = {"FLAGS": flags, "DEP_FILE": quoted([f"{edge.output}.d"])}
        products = [edge.output, *([beside(edge, ".gcno")] if measured else [])]
        command = [self._graph.text(edge, name, changes) for name in ("command", "rspfile_content")]
        source = self._contents.digest(edge.inputs[0])
        memory = Memory(self._session, self._contents, source, *command)
        for key, reads in memory.recall():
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
            key = memory.learn(reads)
            for path in products:
                cache.put(cache.key(key, path), path)

    def defined(self, edge: Edge) -> set[str]:
        """The symbols that its object offers, as the linker spells them."""
        argv = ["nm", "--demangle", "--defined-only", "--extern-only", edge.output]
        lines = self._session.run(argv, quiet=True).output.splitlines()
        return {line.split(" ", 2)[-1] for line in lines}

    def _read_by(self, edge: Edge) -> list[str]:
        """With the names that it only looked for, so that a new file of that name counts."""
        rule = Path(f"{edge.output}.d")
        text = os.fsdecode(rule.read_bytes()) if rule.exists() else ""
        words = _DEPENDENCY.findall(text.replace("\\\n", " ").partition(": ")[2].split("\n")[0])
        names = (re.sub(r"\\(.)", r"\1", word).replace("$$", "$") for word in words)
        reads = [os.path.realpath(Path(self._graph.folder, name)) for name in names]
        own = (self._contents.text(path) for path in reads if self._contents.inside(path))
        sought = [f"/{name}" for text in own for name in _LOOKED_FOR.findall(text)]
        return list(dict.fromkeys(reads + sought))

    def _lists_all(self, reads: list[str]) -> bool:
        """The compiler does not know what the assembler reads."""
        own = (self._contents.text(path) for path in reads if self._contents.inside(path))
        return bool(reads) and not any(".incbin" in text for text in own)


def beside(edge: Edge, suffix: str) -> str:
    return str(Path(edge.output).with_suffix(suffix))


def like(model: Edge, source: str, output: str, flags: str = "") -> Edge:
    """A compilation of another file, with the model's settings."""
    edge = Edge(model.rule, [output], [source], [])
    edge.variables = {**model.variables, "FLAGS": f"{model.variables.get('FLAGS', '')} {flags}"}
    return edge
