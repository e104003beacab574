"""How a project is compiled and tested, as its build tool said when the project was locked.

Paths are absolute. A pattern is a regular expression for a path inside a folder.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, TypedDict

TREE = "/testbed"
MODEL = "/opt/project/build.json"
GENERATED = "/opt/project/generated"
"""Holds the sources and resources that the build made, by their paths from the tree's root."""
JARS = "/opt/env/jars"
HOOKS = "/opt/env/hooks"
"""Holds a folder of classes for each of the test runner's Java files."""
JAVAC_CLASSES = "/opt/env/javac.jsa"
"""The compiler's own classes in a form that loads faster, if this JDK can make that."""
LIBRARY_PACKAGES = "/opt/env/packages.txt"


class FileSet(TypedDict):
    folder: str
    includes: list[str]
    """With none, every file is included."""
    excludes: list[str]
    target: str
    """For resources: the folder inside the output to which they are copied."""


class SourceSet(TypedDict):
    """The main code or the tests of one module. It goes by the folder that it is compiled to."""

    is_test: bool
    sources: list[FileSet]
    resources: list[FileSet]
    filtered: dict[str, dict[str, str]]
    """For each resource into which the build fills values: what each such line becomes."""
    classpath: list[str]
    """Jars, and other source sets."""
    processors: list[str]
    """The class path of its annotation processors. It is empty if it has none."""
    options: list[str]


class Suite(TypedDict):
    """One run of Surefire, or one of Gradle's test tasks."""

    classes: FileSet
    """Its folder is a source set."""
    folder: str
    classpath: list[str]
    options: list[str]
    variables: dict[str, str]
    tags: list[str]
    excluded_tags: list[str]
    isolates_classes: bool


class Model(NamedTuple):
    sets: dict[str, SourceSet]
    suites: list[Suite]


def load_model(tree: str) -> Model:
    text = Path(MODEL).read_text("ascii")
    stored = json.loads(re.sub(rf"(?<![\w/]){TREE}\b", lambda _: json.dumps(tree)[1:-1], text))
    return Model(stored["sets"], stored["suites"])


def is_included(name: str, files: FileSet) -> bool:
    def matches(patterns: list[str]) -> bool:
        return any(re.fullmatch(pattern, name) for pattern in patterns)

    return (not files["includes"] or matches(files["includes"])) and not matches(files["excludes"])


def members(files: FileSet) -> Iterator[tuple[str, Path]]:
    """Each file, with its path inside the folder."""
    for parent, folders, names in os.walk(files["folder"]):
        folders[:] = sorted(set(folders) - {".git"})
        for path in (Path(parent, name) for name in sorted(names)):
            name = str(path)[len(files["folder"]) + 1 :]
            if is_included(name, files) and path.is_file():
                yield name, path


def resources_of(source_set: SourceSet) -> dict[str, Path]:
    """By their paths inside the output."""
    return {
        os.path.normpath(f"./{files['target']}/{name}"): path
        for files in source_set["resources"]
        for name, path in members(files)
    }
