"""A shipped task: the formats of task.json, tasks.json and manifest.json, and reading them back.

emit.py writes these files. A field may be added with a default, but never renamed.
"""

import json
import os
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from stress_stack.domain.errors import InputError, PatchError
from stress_stack.domain.runner_protocol import Protection, RunRequest
from stress_stack.environment.run_tests import REQUEST
from stress_stack.spec.top_level_keys import SUMMARY
from stress_stack.store.delivery import is_litter
from stress_stack.store.objects import Objects, digest_of
from stress_stack.store.patches import apply_patch
from stress_stack.store.records import require_record
from stress_stack.store.trees import Tree, read_file, walk
from stress_stack.store.values import readable, typed
from stress_stack.tasks.validation_result import CheckCounts, GateResult, StrengthSample

FORMAT_VERSION = 1
TASKS = "tasks"
TREES = "trees"
INDEX = "tasks.json"
RECORD = "task.json"
MANIFEST = "manifest.json"
INSTRUCTION = "instruction.md"
INPUT = "input"
INPUT_DIFF = "input.diff"
SOLUTION = "solution"
SOLUTION_DIFF = "solution.diff"
VERIFIER = "verifier"
ENVIRONMENT = "environment"
EVIDENCE = "evidence"
REPO = "repo"

# What release 0.1.0 graded with, for its tasks, which have no `grading` in their record. These are
# not taken from the back ends, so that a change to one of those can't change an old task's verdict.
_V0_1_IMAGES = {
    "cpp": "gcc:{}",
    "go": "golang:{}",
    "javascript": "node:{}-bookworm",
    "python": "python:{}-slim",
    "rust": "rust:{}-slim",
}
_V0_1_MADE_FOLDERS = {
    "cpp": ("*/CMakeCache.txt",),
    "javascript": ("node_modules/*",),
    "rust": ("target/CACHEDIR.TAG",),
}
_V0_1_TEST_NAMES = {"go": ("*_test.go",)}


@dataclass(frozen=True)
class Provenance:
    repository: str
    licence: str | None
    commit: str
    """The commit that holds the reference solution."""
    parent: str | None
    date: str
    symbol: str | None
    pull_request: int | None
    since: str | None = None
    """For a run of commits, the earliest one's date."""


@dataclass(frozen=True)
class TaskEnvironment:
    """Where the task was validated, and what it takes to run it again."""

    backend: str
    platform: str
    image: str
    toolchain_version: str
    toolchain_digest: str
    as_of: str | None
    memory: int
    processes: int


@dataclass(frozen=True)
class GradingSettings:
    """What grading needs to know of the back end, as it was when the task was written."""

    image: str
    """The base image that has the toolchain on which the task was validated."""
    toolchain: str
    """The major and minor version to look for where there is no Docker."""
    made_folders: tuple[str, ...]
    """`FOLDER/ENTRY` globs. A solver's new folder with such an entry is a tool's output."""
    test_names: tuple[str, ...]
    """Globs for a solver's own test files, which the verifier removes."""


@dataclass(frozen=True)
class Adjudication:
    """A model's opinion of the task's difficulty. Nothing depends on it."""

    model: str
    difficulty: str
    reason: str


@dataclass(frozen=True)
class TreeIds:
    """In the compact layout: the tree under trees/, and those that the two diffs lead to."""

    base: str
    input: str
    solution: str

    def __post_init__(self) -> None:
        if not re.fullmatch("[0-9a-f]{40}", self.base):
            raise ValueError(f"{self.base!r} is not a tree's id")


@dataclass(frozen=True)
class TaskRecord:
    """task.json."""

    format_version: int
    id: str
    source: str
    language: str
    module: str
    difficulty: str
    lines: int
    files: int
    strength: float | None
    sample: StrengthSample
    gates: dict[str, GateResult]
    provenance: Provenance
    environment: TaskEnvironment
    timeout: int
    """In seconds, for one run of the verifier."""
    fail_to_pass: tuple[str, ...]
    pass_to_pass: tuple[str, ...]
    set_aside: dict[str, str]
    adjudication: Adjudication | None = None
    rewritten_by: str | None = None
    """The model that worded the statement, if one did."""
    trees: TreeIds | None = None
    grading: GradingSettings | None = None
    """None in the tasks of release 0.1.0. Read `Task.grading`, which every task has."""
    protection: Protection = Protection.HARDENED
    """Release 0.1.0 did not record it, and had only hardened test runners."""
    size: str | None = None
    checks: CheckCounts | None = None
    hard_codable: bool | None = None
    """Whether a table of its visible checks would resolve it. Release 0.1.0 did not find out."""
    commits: tuple[str, ...] = ()
    """Those whose work it asks for. Release 0.1.0 recorded only `provenance.commit`."""


@dataclass(frozen=True)
class IndexEntry:
    id: str
    source: str
    module: str
    difficulty: str
    provenance: Provenance
    status: str
    manifest: str
    """The blob id of the task's manifest."""


@dataclass(frozen=True)
class TaskIndex:
    """The list of tasks in tasks.json."""

    tasks: tuple[IndexEntry, ...]


@dataclass(frozen=True)
class Manifest:
    """The record by which an altered file is found."""

    files: dict[str, str]
    """Each path's git mode and blob id, as `listing` gives them."""
    format_version: int = 1

    def under(self, folder: str) -> list[str]:
        prefix = f"{folder}/"
        return [path.removeprefix(prefix) for path in self.files if path.startswith(prefix)]

    def alterations(self, root: Path, parts: tuple[str, ...] | None = None) -> list[str]:
        """How these top-level entries of `root` differ from the record; by default, all of them."""
        tops = {path.partition("/")[0] for path in self.files}
        found: set[str] = set()
        for part in (wanted := tops if parts is None else tops.intersection(parts)):
            if (root / part).is_dir() and not (root / part).is_symlink():
                found.update(f"{part}/{path}" for path in walk(root / part))
            elif os.path.lexists(root / part):
                found.add(part)
        recorded = {path for path in self.files if path.partition("/")[0] in wanted}
        changes = [f"{path} is missing" for path in recorded - found]
        changes += [f"{path} was added" for path in found - recorded if not is_litter(path)]
        for path in recorded & found:
            mode, _, digest = self.files[path].partition(" ")
            file = read_file(root / path)
            if file is None or digest_of(file[1]) != digest:
                changes.append(f"{path} was changed")
            elif file[0] != mode:
                changes.append(f"{path} has another mode")
        return sorted(changes)


@dataclass(frozen=True)
class Task:
    """A task's folder."""

    folder: Path
    record: TaskRecord
    grading: GradingSettings

    @property
    def id(self) -> str:
        return self.record.id

    @property
    def instruction(self) -> str:
        return (self.folder / INSTRUCTION).read_text(encoding="utf-8")

    @cached_property
    def manifest(self) -> Manifest:
        return require_record(self.folder / MANIFEST, Manifest, FORMAT_VERSION)

    @property
    def shared_trees(self) -> Path:
        """The folder in which the compact layout keeps the trees that tasks share."""
        return self.folder.resolve().parent.parent / TREES

    def require_intact(self, *parts: str) -> None:
        """Raise InputError if any of these files or folders differs from the manifest."""
        trees, changes = self.record.trees, []
        if trees and (INPUT in parts or SOLUTION in parts):
            changes = shared_tree_alterations(self.shared_trees, trees.base)
            parts += (INPUT_DIFF, SOLUTION_DIFF) if SOLUTION in parts else (INPUT_DIFF,)
        if changes := changes + self.manifest.alterations(self.folder, parts):
            more = f" (and {len(changes) - 1} more)" if len(changes) > 1 else ""
            raise self._altered(f"{changes[0]}{more}")

    def tree(self, objects: Objects, folder: str) -> Tree:
        """Store one of the task's folders. A compact task's input and solution are rebuilt."""
        trees = self.record.trees
        if trees is None or folder not in (INPUT, SOLUTION):
            return Tree.read_from(objects, self.folder / folder, self.manifest.under(folder))
        paths = require_record(
            self.shared_trees / f"{trees.base}.json", Manifest, FORMAT_VERSION
        ).under(trees.base)
        base = Tree.read_from(objects, self.shared_trees / trees.base, paths)
        if base.digest != trees.base:
            raise self._altered(f"{TREES}/{trees.base} was changed")
        start = self._patched(base, INPUT_DIFF, trees.input)
        return start if folder == INPUT else self._patched(start, SOLUTION_DIFF, trees.solution)

    def _patched(self, tree: Tree, name: str, goal: str) -> Tree:
        with suppress(PatchError):
            patch = (self.folder / name).read_bytes()
            if (patched := apply_patch(tree, patch) if patch else tree).digest == goal:
                return patched
        raise self._altered(f"{name} does not lead to the tree that {RECORD} names")

    def _altered(self, how: str) -> InputError:
        shared = f"A compact task needs its output folder's {TREES}/."
        advice = shared if self.record.trees else "Work on a copy of input/."
        return InputError(
            f"The task {self.id} is not as it was validated: {how}.",
            f"{advice} `stress-stack apply` writes the task again.",
        )


@dataclass(frozen=True)
class StoredTask:
    """A task whose folders are read into the store when they are first used."""

    shipped: Task
    objects: Objects

    @property
    def record(self) -> TaskRecord:
        return self.shipped.record

    @property
    def grading(self) -> GradingSettings:
        return self.shipped.grading

    @cached_property
    def input(self) -> Tree:
        return self._read(INPUT)

    @cached_property
    def solution(self) -> Tree:
        return self._read(SOLUTION)

    @cached_property
    def verifier(self) -> Tree:
        return self._read(VERIFIER)

    @cached_property
    def environment(self) -> Tree:
        return self._read(ENVIRONMENT)

    @cached_property
    def request(self) -> RunRequest:
        return typed(RunRequest, json.loads(self.verifier[REQUEST]))

    def _read(self, folder: str) -> Tree:
        return self.shipped.tree(self.objects, folder)


def load_task(folder: Path | str) -> Task:
    folder = Path(folder)
    if not (folder / RECORD).is_file():
        is_output = (folder / INDEX).is_file()
        where = f"{folder / TASKS}" if is_output else f"an output folder's {TASKS}/"
        raise InputError(
            f"{folder} is not a task: it has no {RECORD}.", f"Name a folder in {where}."
        )
    record = require_record(folder / RECORD, TaskRecord, FORMAT_VERSION)
    return Task(folder, record, record.grading or _grading_of_v0_1(record))


def load_index(output: Path) -> TaskIndex:
    if not (output / INDEX).is_file():
        raise InputError(
            f"{output} is not an output folder: it has no {INDEX}.",
            "Name one target's folder in it."
            if (output / SUMMARY).is_file()
            else "Name the folder that `stress-stack apply` wrote.",
        )
    index = require_record(output / INDEX, TaskIndex, FORMAT_VERSION)
    for entry in index.tasks:
        if Path(entry.id).name != entry.id or entry.id.startswith("."):
            raise InputError(f"{output / INDEX} is damaged: {entry.id!r} is not a task's id.")
    return index


def load_tasks(output: Path) -> list[Task]:
    return [load_task(output / TASKS / entry.id) for entry in load_index(output).tasks]


def grading_settings(
    image: str, toolchain_version: str, made_folders: tuple[str, ...], test_names: tuple[str, ...]
) -> GradingSettings:
    """`made_folders` and `test_names` are the back end's."""
    # Any patch release will do, since a lock is made for the minor version.
    toolchain = ".".join(toolchain_version.split(".")[:2])
    # In any language a solver may leave a virtual environment, or a folder marked as a cache.
    made_folders = ("*/pyvenv.cfg", "*/CACHEDIR.TAG", *made_folders)
    return GradingSettings(image, toolchain, made_folders, test_names)


def listing(tree: Tree) -> dict[str, str]:
    """The git mode and blob id of each file and link, with a space between, by path."""
    return {path: f"{entry.mode} {entry.digest}" for path, entry in sorted(tree.entries.items())}


def manifest_of(tree: Tree) -> bytes:
    return readable(Manifest(listing(tree)))


def manifest_alteration(folder: Path, entry: IndexEntry) -> str | None:
    """How a task's manifest differs from the one that tasks.json names, if it does."""
    found = read_file(folder / MANIFEST)
    if found is None:
        return f"{MANIFEST} is missing"
    return None if digest_of(found[1]) == entry.manifest else f"{MANIFEST} was changed"


def shared_tree_alterations(folder: Path, tree: str) -> list[str]:
    """How a shared tree differs from its manifest, by paths from the output folder."""
    path = folder / f"{tree}.json"
    try:
        changes = require_record(path, Manifest, FORMAT_VERSION).alterations(folder)
    except InputError:
        changes = [f"{path.name} {'was changed' if path.exists() else 'is missing'}"]
    return [f"{TREES}/{change}" for change in changes]


def _grading_of_v0_1(record: TaskRecord) -> GradingSettings:
    language, version = record.language, record.environment.toolchain_version
    settings = grading_settings(
        record.environment.image,
        version,
        _V0_1_MADE_FOLDERS.get(language, ()),
        _V0_1_TEST_NAMES.get(language, ()),
    )
    # On bubblewrap, 0.1.0 recorded the image that Docker would have used. If that is the official
    # one of another release than the one that really ran, name that release's image instead.
    official = _V0_1_IMAGES.get(language, "")
    tagged = re.match(r"([^:]+:)([13]\.\d+|\d+)\b", settings.image)
    if tagged and official.startswith(tagged[1]) and not f"{version}.".startswith(f"{tagged[2]}."):
        return replace(settings, image=official.format(settings.toolchain))
    return settings
