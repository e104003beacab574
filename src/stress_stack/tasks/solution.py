"""A solver's patch or folder as the tree that is graded, and what is discarded on the way."""

import json
import os
import posixpath
import re
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from stress_stack.backends.language import language
from stress_stack.domain.errors import InputError, PatchError
from stress_stack.domain.files import INLINE_TESTS, Restore
from stress_stack.domain.testing import RunRequest
from stress_stack.environment.image import PROJECT_FOLDER
from stress_stack.environment.test_runs import REQUEST
from stress_stack.store.objects import Objects
from stress_stack.store.patches import apply_patch, left_out, read_checkout
from stress_stack.store.readings import without_binary_stubs
from stress_stack.store.trees import Mode, Tree
from stress_stack.store.values import typed
from stress_stack.syntax.protocol import InlineTests
from stress_stack.tasks.inline import test_texts
from stress_stack.tasks.task import ENVIRONMENT, INPUT, VERIFIER, Task

MOST_PATCH_BYTES = 64 * 2**20
_MOST_LINK_HOPS = 40
_MOST_NAME = 255
_MOST_PATH = 2048
_MOST_DEPTH = 100

_RESTORED = "the task's own tests, their data and the runner's settings are used"
_INLINE = "its code is graded, with the task's own tests in place of those in it"
_BUILT = "the environment has its own, from the project's build"
_MADE = "a tool made it"
_IGNORED = "it is new, and .gitignore names it"
_STUB = "the patch says only that it differs: make the patch with `git diff --binary`"
_UNCOLLECTED = "it was left out when the patch was collected"

_LEFT_OUT = re.compile(rb"^Left out: (.+)\n", re.MULTILINE)


class Solution:
    def __init__(self, task: Task, objects: Objects) -> None:
        self._task = task
        self._objects = objects
        self.start = task.tree(objects, INPUT)
        self.discarded: dict[str, str] = {}
        """By path, with why. Those that a solver is likeliest to have meant come first."""

    def read(self, solution: bytes | Path) -> Tree:
        """The verifier puts its own files back as it runs, so the tree still has the solver's."""
        start = self.start
        tree = self._checkout(solution) if isinstance(solution, Path) else self._patched(solution)
        made = _made_in(start, _storable(tree), made_folders(self._task.record.language))
        tree = tree.edit(dict.fromkeys(made))
        self.discarded = self._overridden(tree) | self.discarded | dict.fromkeys(made, _MADE)
        if tree.digest == start.digest:
            raise PatchError("the patch is empty: nothing was changed")
        for path in start.differences(tree):
            if path in tree.entries and path not in tree and _leads_outside(tree, path):
                raise PatchError(f"the patch leaves the tree: {path} is a link to outside it")
        return tree

    def _checkout(self, folder: Path) -> Tree:
        if not folder.is_dir():
            raise InputError(f"{folder} is not a folder.", "Name the solver's copy of input/.")
        tree = read_checkout(self.start, folder)
        self.discarded |= dict.fromkeys(left_out(tree, folder), _IGNORED)
        return tree

    def _patched(self, patch: bytes) -> Tree:
        if len(patch) > MOST_PATCH_BYTES:
            raise PatchError(f"the patch is larger than {MOST_PATCH_BYTES >> 20} MiB")
        patch, stubs = without_binary_stubs(patch)
        deleted = {path for path in stubs if stubs[path] and path in self.start.entries}
        self.discarded |= {path: _STUB for path in stubs if path not in deleted}
        self.discarded |= {os.fsdecode(path): _UNCOLLECTED for path in _LEFT_OUT.findall(patch)}
        patch = _LEFT_OUT.sub(b"", patch)
        tree = self.start.edit(dict.fromkeys(deleted))
        return apply_patch(tree, patch) if patch.strip() else tree

    def _overridden(self, tree: Tree) -> dict[str, str]:
        """The solver's changes that the verifier will undo."""
        verifier = self._task.tree(self._objects, VERIFIER)
        laid = verifier.folder("files")
        built = self._task.tree(self._objects, ENVIRONMENT).folder(f"{PROJECT_FOLDER}/tree")
        restore = swept(verifier, self._task.record.language)
        inline = language(self._task.record.language).inline
        found = {}
        for path in self.start.differences(tree):
            theirs = tree.entries.get(path)
            if path in built.entries:
                if theirs != built.entries[path]:
                    found[path] = _BUILT
            elif path in laid.entries or restore.covers(path):
                if theirs != laid.entries.get(path):
                    place = restore.covering(path) or path
                    is_new = not self.start.folder(place).entries and not laid.folder(place).entries
                    found[place if is_new else path] = _RESTORED
            elif inline and path in tree and self._has_own_tests(inline, tree[path], path, laid):
                found[path] = _INLINE
        return found

    def _has_own_tests(self, inline: InlineTests, source: bytes, path: str, laid: Tree) -> bool:
        carried = laid.get(f"{INLINE_TESTS}/{path}.json")
        if carried is None or carried == inline.carried(source):
            return False
        return test_texts(inline, source) != test_texts(inline, self.start.get(path, b""))


def left_out_lines(paths: tuple[str, ...]) -> bytes:
    """For the start of a patch, where git passes over them and the verdict takes them up."""
    return b"".join(b"Left out: %s\n" % os.fsencode(path.replace("\n", " ")) for path in paths)


def swept(verifier: Tree, language_name: str) -> Restore:
    """All that a verifier's kit removes: what its request names, bytecode, and stray tests."""
    restore = typed(RunRequest, json.loads(verifier[REQUEST])).restore or Restore((), ())
    names = (*restore.names, "__pycache__", "*.pyc", "*.pyo", *language(language_name).test_names)
    return replace(restore, names=names)


def made_folders(language_name: str) -> tuple[str, ...]:
    """In any language, a solver may leave a virtual environment, or a cache that says it is one."""
    return ("*/pyvenv.cfg", "*/CACHEDIR.TAG", *language(language_name).made_folders)


def _made_in(start: Tree, tree: Tree, made: tuple[str, ...]) -> list[str]:
    """What the solver's tools made is no part of its work, and may link to outside."""
    folders = set()
    for path in tree.entries.keys() - start.entries.keys():
        names = path.split("/")
        for depth in range(1, len(names)):
            if any(fnmatchcase("/".join(names[depth - 1 : depth + 1]), glob) for glob in made):
                folders.add("/".join(names[:depth]))
                break
    return sorted(folder for folder in folders if not start.folder(folder).entries)


def _storable(tree: Tree) -> Tree:
    """Git can hold paths and links that no file system can."""
    try:
        entries = tree.entries
    except RecursionError:
        raise PatchError("the patch has a path that is too long") from None
    for path, entry in entries.items():
        names = os.fsencode(path).split(b"/")
        too_deep = len(names) > _MOST_DEPTH or len(b"/".join(names)) > _MOST_PATH
        if too_deep or max(map(len, names)) > _MOST_NAME:
            raise PatchError(f"the patch has a path that is too long: {path[:60]}…")
        if entry.mode is Mode.LINK:
            target = tree.objects.get(entry.digest)
            if not 0 < len(target) <= _MOST_PATH or b"\0" in target:
                raise PatchError(f"the patch is malformed: {path} is no possible link")
    return tree


def _leads_outside(tree: Tree, link: str) -> bool:
    """Follow it through the tree's other links, as the kernel would."""
    at, ahead, hops = "", link.split("/"), 0
    while ahead:
        name = ahead.pop(0)
        if name == ".." and not at:
            return True
        step = posixpath.normpath(posixpath.join(at, name)).removeprefix("./")
        entry = tree.entries.get(step)
        if entry is None or entry.mode is not Mode.LINK:
            at = "" if step == "." else step
            continue
        target = os.fsdecode(tree.objects.get(entry.digest))
        if target.startswith("/"):
            return True
        if (hops := hops + 1) > _MOST_LINK_HOPS:
            return False  # a loop leads nowhere
        ahead[:0] = target.split("/")
    return False
