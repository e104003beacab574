"""Turns what the build tool says of the tree into the test runner's model, and pins its jars.

Usage: resolve '[TOOL, FOLDER, SOURCE_ROOTS, EXTRA_JARS]'
"""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import sys
from functools import lru_cache
from pathlib import Path
from typing import Any

from stress_stack.backends.java.runner.model import (
    GENERATED,
    TREE,
    FileSet,
    SourceSet,
    Suite,
    members,
    resources_of,
)

from .build_tools import ToolError, home_of, is_transient, place_of
from .describe import Module, describe
from .jars import DOWNLOADED, Jars

_OUT = Path("/out")
_PROCESSOR = "META-INF/services/javax.annotation.processing.Processor"
# The options that decide what is compiled. Those for warnings, linters and modules are left out.
_OPTION = re.compile(
    r"(?<!\S)(?:(?:--release|-source|-target)[ \n=][\d.]+|(?:-encoding|-processor)\n[^-\n].*|-A.+"
    r"|(?:--add-exports|--add-modules)[ \n=](?:java|jdk)\.\S+|-J--add-\S+=\S+"
    r"|-parameters|--enable-preview|-proc:none|-XDignore\.symbol\.file)"
)
_FOR_MODULES = re.compile(
    r"--(?:add-reads|patch-module|module-path|add-modules(?![\n=](?:java|jdk)\.))"
)
_GLOB_PARTS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


def main(tool: str, folder: str, roots: list[str], extra: list[str]) -> None:
    committed = {str(path) for path in Path(TREE).rglob("*")}
    modules, log = describe(tool, Path(TREE, folder))
    print(log)
    problems = [(module["name"], text) for module in modules for text in module["problems"][:1]]
    if any(is_transient(text) for _, text in problems):
        raise ToolError(next(text for _, text in problems if is_transient(text)))
    if not any(module["suites"] for module in modules):
        raise ToolError(
            problems[0][1] if problems else log if not modules else "No module has tests."
        )
    declared = {url for module in modules for url in module["repositories"]}
    # One with a login is left out, since a lock is shared.
    jars = Jars(tool, sorted(url for url in declared if re.fullmatch(r"https://[^@?]+", url)))
    builder = _ModelBuilder(modules, jars, committed, [f"{TREE}/{root}" for root in roots])
    sets = {output: builder.source_set(output) for output in builder.described}
    suites = [builder.suite(suite, extra) for module in modules for suite in module["suites"]]
    model = json.dumps({"format_version": 1, "sets": sets, "suites": suites}, indent=1)
    sources = (files for each in sets.values() if not each["is_test"] for files in each["sources"])
    own = {name[: -len(".java")] for files in sources for name, _ in members(files)}
    lock = jars.lock(model, {name for name in own if not name.endswith("-info")})
    notes = [f"{name} is left out: {_brief(text)}" for name, text in problems]
    sound = (module for module in modules if not module["problems"])
    skipped = {text.partition(":")[0]: text for module in sound for text in module["skipped"]}
    notes += [f"The build went on without {_brief(text)}" for text in skipped.values()]
    if tool == "gradle" and "What went wrong" in log:
        notes.append(f"The build went on after a failure: {_brief(str(ToolError(log)))}")
    answer = {"toolchain": _toolchain(tool), "jars": len(lock["jars"]), "notes": notes}
    (_OUT / "project").mkdir(exist_ok=True)
    (_OUT / "project/build.json").write_text(model)
    (_OUT / "jars.json").write_text(json.dumps(lock, indent=1) + "\n")
    (_OUT / "resolution.json").write_text(json.dumps(answer))


class _ModelBuilder:
    def __init__(
        self, modules: list[Module], jars: Jars, committed: set[str], roots: list[str]
    ) -> None:
        """`committed` are the paths that the tree had before the build tool ran."""
        self.described = {out: each for module in modules for out, each in module["sets"].items()}
        self._aliases = {name: out for module in modules for name, out in module["aliases"].items()}
        self._outputs = {module["name"]: module["output"] for module in modules}
        self._jars, self._committed, self._roots = jars, committed, roots
        self._has_processor = lru_cache(None)(self._look_for_processor)

    def source_set(self, output: str) -> SourceSet:
        given = self.described[output]
        classpath = [entry for entry in self._classpath(given["classpath"]) if entry != output]
        options = _options(given["options"])
        # If no path is given for them, javac looks for processors on the class path.
        searched = (
            classpath if given["processors"] is None else self._classpath(given["processors"])
        )
        found = [] if "-proc:none" in options else list(filter(self._has_processor, searched))
        # The project's code is on the path only if it has a processor, as each edit then counts.
        is_own = any(entry in self.described for entry in found)
        processors = [e for e in searched if found and (is_own or e not in self.described)]
        source_set: SourceSet = {
            "is_test": given["is_test"],
            "sources": [
                kept for each in given["sources"] for kept in self._sources(_regexes(each))
            ],
            "resources": [_regexes(f) for f in given["resources"] if self._is_in_tree(f["folder"])],
            "filtered": {},
            "classpath": classpath,
            "processors": processors,
            "options": options if found else [*options, "-proc:none"],
        }
        self._add_processed(source_set, given["processed"])
        return source_set

    def suite(self, given: Any, extra: list[str]) -> Suite:
        words = re.sub(r"(?m)^(--[a-z-]+)\n(?!-)", r"\1=", "\n".join(given["options"])).split("\n")
        options = [
            DOWNLOADED.sub(lambda jar: place_of(self._jars.add(jar)), _unnamed(word))
            for word in words
            if word and not _FOR_MODULES.match(word) and not self._is_lost_agent(word)
        ]
        classpath = self._jars.with_launcher(self._classpath(given["classpath"]), extra)
        suite: Suite = given
        suite.update(
            {"classes": _regexes(given["classes"]), "classpath": classpath, "options": options}
        )
        return suite

    def _classpath(self, entries: list[str]) -> list[str]:
        """A release of one of the project's modules gives way to that module."""
        found = []
        for entry in (self._aliases.get(entry, entry) for entry in entries):
            if downloaded := DOWNLOADED.fullmatch(entry):
                jar = self._jars.add(downloaded)
                found.append(self._outputs.get(":".join(jar.split(":")[:2]), place_of(jar)))
            elif entry in self.described or entry in self._committed:
                found.append(entry)
        return list(dict.fromkeys(found))

    def _look_for_processor(self, entry: str) -> bool:
        if entry not in self.described:
            names = self._jars.names_in(entry)
            return _PROCESSOR in names and not any("/errorprone/" in name for name in names)
        given = self.described[entry]
        texts = (path.read_bytes() for f in given["sources"] for _, path in members(_regexes(f)))
        is_declared = Path(given["processed"], _PROCESSOR).exists()
        return is_declared or any(b"@AutoService(Processor.class)" in text for text in texts)

    def _is_in_tree(self, folder: str) -> bool:
        """A folder under `src` counts before it exists, since a solution may be the first in it."""
        return folder in self._committed or (folder.startswith(f"{TREE}/") and "/src/" in folder)

    def _is_lost_agent(self, option: str) -> bool:
        jar = re.match(r"-javaagent:([^=]*)", option)
        is_kept = jar and (DOWNLOADED.fullmatch(jar[1]) or jar[1] in self._committed)
        return jar is not None and ("jacoco" in option or not is_kept)

    def _sources(self, files: FileSet) -> list[FileSet]:
        """Generated files are kept. For a copy of the project's own code, the original is used."""
        found = [files] if self._is_in_tree(files["folder"]) else []
        generated = [pair for pair in members(files) if str(pair[1]) not in self._committed]
        folders = []
        for name, path in (pair for pair in generated if pair[1].suffix == ".java"):
            original = next((r for r in self._roots if f"{r}/{name}" in self._committed), None)
            folders.append(original or _keep(files["folder"], name, path))
        return found + [{**files, "folder": folder} for folder in dict.fromkeys(folders)]

    def _add_processed(self, source_set: SourceSet, folder: str) -> None:
        """Keep the resources that the build made, and the lines that it changed in the others."""
        copied, everything = resources_of(source_set), _regexes({"folder": folder})
        kept = []
        for name, path in members(everything):
            old, new = _lines(copied[name]) if name in copied else [], _lines(path)
            if len(old) == len(new):
                if lines := {before: after for before, after in zip(old, new) if before != after}:
                    source_set["filtered"][name] = lines
            elif path.suffix not in (".class", ".java"):
                kept.append(_keep(folder, name, path))
        source_set["resources"] += [_regexes({"folder": place}) for place in kept[:1]]


def _lines(path: Path) -> list[str]:
    return path.read_bytes().decode("latin-1").split("\n")


def _keep(folder: str, name: str, path: Path) -> str:
    """Copy a generated file to the project layer, and say where its folder will be."""
    inside = os.path.relpath(folder, TREE)
    copy = _OUT / "project/generated" / inside / name
    copy.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(path, copy)
    return f"{GENERATED}/{inside}"


def _options(given: list[str]) -> list[str]:
    options = []
    for option in _OPTION.findall("\n".join(given)):
        # A JDK has dropped the oldest levels, and their code is valid at later ones.
        option = re.sub(r"^(-source|-target|--release)\W(?:1\.)?[1-7]$", r"\1 8", option)
        options += [option] if option.startswith("-A") else _unnamed(option).split()
    if _jdk() == "8" and "--release" in options:
        del options[options.index("--release") : options.index("--release") + 2]
    return options


def _unnamed(option: str) -> str:
    """All code is on the class path, so what is opened to one module must be opened to that."""
    return re.sub(r"^(--add-(?:exports|opens)\W[^=]+)=.*", r"\1=ALL-UNNAMED", option)


def _regexes(files: dict[str, Any]) -> FileSet:
    """With its Ant patterns as regular expressions."""

    def regex(glob: str) -> str:
        if glob.startswith("%regex["):
            return glob[len("%regex[") : -1]
        parts = re.findall(r"\*\*/?|.", re.sub(r"/$", "/**", glob.lstrip("/")))
        return "".join(_GLOB_PARTS.get(part) or re.escape(part) for part in parts)

    includes, excludes = (list(map(regex, files.get(n, []))) for n in ("includes", "excludes"))
    target = files.get("target", "")
    return {"folder": files["folder"], "includes": includes, "excludes": excludes, "target": target}


@lru_cache(None)
def _jdk() -> str:
    said = subprocess.run(["java", "-version"], capture_output=True, text=True).stderr
    return str(re.findall(r'version "(?:1\.)?(\d+)', said)[0])


def _toolchain(tool: str) -> str:
    gradle = re.findall(r"gradle-core-(\d+)", str([*home_of(tool).glob("lib/*.jar")]))
    return f"{_jdk()}-{tool}{''.join(gradle[:1])}"


def _brief(text: str) -> str:
    """On one line, and with no address, since a mirror's may hold a password."""
    return " ".join(re.sub(r"\(?\w+://\S+", "", text).split())[:300].rstrip(".") + "."


if __name__ == "__main__":
    try:
        main(*json.loads(sys.argv[1]))
    except ToolError as error:
        (_OUT / "failure").write_text(str(error), "utf-8")
        sys.exit(1)
