"""Builds source sets with javac, and keeps each file's classes in the build cache.

A file's key has its own content, and only the interfaces of the other files. So after a change to
a method's body, one file is compiled.
"""

from __future__ import annotations

import marshal
import os
import re
import shutil
import tempfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from stress_stack.runners.session import Session
from stress_stack.runners.workspace import remove_folder

from .model import JAVAC_CLASSES, Model, SourceSet, members, resources_of
from .outline import Outline

QUICK_START = ("-XX:TieredStopAtLevel=1", "-XX:-UsePerfData", "-Xshare:auto")
_JAVAC = ("javac", *(f"-J{flag}" for flag in (*QUICK_START, "-XX:+UseSerialGC", "-Xss16m")))
_ALWAYS = ("-g", "-nowarn", "-implicit:none", "-Xmaxerrs", "10000")
_ERROR = re.compile(r"^(/.+\.java):\d+: error: .*(?:\n.*\n *\^(?:\n  .*){0,2})?", re.MULTILINE)


class Build(NamedTuple):
    sources: dict[str, Outline]
    errors: dict[str, str]
    """By source file. Under "" is an error with which nothing of the source set can be used."""
    made: dict[str, bytes]
    """What the compiler wrote, by path inside the output."""
    interface: str
    """A digest of all that other source sets can be compiled against."""
    content: str


class Compiler:
    def __init__(self, session: Session, model: Model) -> None:
        self._session, self._model, self._cache = session, model, session.cache
        self.builds: dict[str, Build] = {}
        self._key = self._cache.key(os.path.realpath(shutil.which("javac") or ""), *_ALWAYS)
        for output in model.sets:
            remove_folder(session.tree, os.path.relpath(output, session.tree))

    def build(self, classpath: list[str]) -> list[Build]:
        """Build the source sets that are on a class path, with those that they need."""
        for output in classpath:
            if output in self._model.sets and output not in self.builds:
                # Modules need each other in a cycle if one used to need another's release.
                self.builds[output] = Build({}, {}, {}, "", "")
                self.builds[output] = self._build(output, self._model.sets[output])
        return [self.builds[entry] for entry in classpath if entry in self.builds]

    def _build(self, output: str, given: SourceSet) -> Build:
        key, files = self._cache.key, (f for each in given["sources"] for _, f in members(each))
        sources = {
            str(path): Outline(path)
            for path in files
            if path.suffix == ".java" and path.name != "module-info.java"
        }
        needed, processors = self.build(given["classpath"]), self.build(given["processors"])
        if broken := [each.errors[""] for each in (*needed, *processors) if "" in each.errors]:
            return Build(sources, {"": broken[0]}, {}, "", "")
        resources = self._copy_resources(output, given)
        settings = key(self._key, repr(given), *(each.interface for each in needed))
        own = key(resources, *(part for path, s in sources.items() for part in (path, s.content)))
        if given["processors"]:
            # A processor may read any file, and its output belongs to none.
            settings = key(settings, resources, *(each.content for each in processors))
            units = {key(settings, own): list(sources)}
        else:
            # No other file depends on one that none names, such as a class of tests.
            users = Counter(word for each in sources.values() for word in each.words)
            named = (s for s in sources.values() if any(users[name] > 1 for name in s.types))
            shared = key(settings, *(each.interface for each in named))
            units = {key(shared, path, each.content): [path] for path, each in sources.items()}
        interface = key(settings, *(each.interface for each in sources.values()))
        content = key(settings, own, *(each.content for each in needed))
        build = Build(sources, {}, {}, interface, content)
        self._fill(output, given, build, units)
        if build.errors and not given["is_test"]:
            build.errors.setdefault("", build.errors[min(build.errors)])
        return build

    def _fill(
        self, output: str, given: SourceSet, build: Build, units: dict[str, list[str]]
    ) -> None:
        """`units` are the files that are cached together, by their key."""
        stale = {}
        for key, paths in units.items():
            if (stored := self._cache.read(key)) is None:
                stale[key] = paths
            else:
                made, errors = marshal.loads(stored)
                build.made.update(made)
                build.errors.update(errors)
        _write(output, build.made)
        made, errors = self._compile(output, given, [p for each in stale.values() for p in each])
        _write(output, made)
        build.made.update(made)
        build.errors.update(errors)
        owners = {name: path for path, each in build.sources.items() for name in each.classes}
        by_source: dict[str | None, dict[str, bytes]] = {}
        for name, content in made.items():
            by_source.setdefault(owners.get(top_level(name)), {})[name] = content
        if "" not in errors and (given["processors"] or None not in by_source):
            for key, paths in stale.items():
                own = made if given["processors"] else by_source.get(paths[0], {})
                failed = {path: errors[path] for path in paths if path in errors}
                self._cache.write(key, marshal.dumps((own, failed)))

    def _compile(
        self, output: str, given: SourceSet, paths: list[str]
    ) -> tuple[dict[str, bytes], dict[str, str]]:
        """A file of tests that does not compile is left out, so that it hides no other."""
        errors: dict[str, str] = {}
        while paths := [path for path in paths if path not in errors]:
            classes, generated, nothing = (
                tempfile.mkdtemp(dir=self._session.scratch) for _ in range(3)
            )
            # Without a path of its own, javac would run processors that it finds in a solution.
            processors = ":".join(given["processors"]) or nothing
            arguments = [*_ALWAYS, *given["options"], "-d", classes, "-s", generated]
            arguments += ["-cp", ":".join([output, *given["classpath"]]), "-sourcepath", nothing]
            arguments += ["-processorpath", processors, *paths]
            quoted = (re.sub(r'["\\]', r"\\\g<0>", a) for a in arguments if not a.startswith("-J"))
            listing = Path(self._session.scratch, "javac-arguments")
            listing.write_bytes(os.fsencode("\n".join(f'"{word}"' for word in quoted)))
            for_jvm = [word for word in arguments if word.startswith("-J")]
            for_jvm += [f"-J-XX:SharedArchiveFile={JAVAC_CLASSES}"] * Path(JAVAC_CLASSES).exists()
            ended = self._session.run([*_JAVAC, *for_jvm, f"@{listing}"])
            if ended.status == 0:
                written = (path for path in Path(classes).rglob("*") if path.is_file())
                return {str(p.relative_to(classes)): p.read_bytes() for p in written}, errors
            found = {error[1]: error[0] for error in reversed([*_ERROR.finditer(ended.output)])}
            if not given["is_test"] or found.keys().isdisjoint(paths):
                first = found[min(found)] if found else ended.output.strip()[:800]
                return {}, {"": first or f"javac ended with status {ended.status}"}
            errors.update(found)
        return {}, errors

    def _copy_resources(self, output: str, given: SourceSet) -> str:
        """It gives a digest of them. A link or a pattern can't bring a hidden test along."""
        hidden = {Path(self._session.tree, path) for path in self._session.request.hidden}
        found = resources_of(given).items()
        files = {name: path.read_bytes() for name, path in found if path.resolve() not in hidden}
        for name, lines in given["filtered"].items():
            if name in files:
                old = files[name].decode("latin-1").split("\n")
                files[name] = "\n".join(lines.get(line, line) for line in old).encode("latin-1")
        Path(output).mkdir(parents=True, exist_ok=True)
        _write(output, files)
        return self._cache.key(*(part for pair in files.items() for part in pair))


def top_level(class_file: str) -> str:
    """The entry of `Outline.classes` that a class file belongs to."""
    return re.sub(r"(?<=[^/$])\$[^/]*$|\.class$", "", class_file)


def _write(folder: str, files: dict[str, bytes]) -> None:
    for parent in {name.rpartition("/")[0] for name in files}:
        Path(folder, parent).mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        Path(folder, name).write_bytes(content)
