"""Lessons as they are stored, and the ones that a brief gets.

This is all that `dispatch` needs. The commands that add, decide on and encode lessons are in
`workflow/lessons/`.
"""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from pathlib import Path

from stress_stack.agents.checkout import Checkout
from stress_stack.agents.text_files import read_text
from stress_stack.domain.errors import InputError
from stress_stack.domain.globs import matches_or_contains
from stress_stack.domain.prose import counted, listed, quote
from stress_stack.spec.loader import config_folder
from stress_stack.spec.top_level_keys import Spec
from stress_stack.store.git import git, git_line
from stress_stack.store.locks import hold
from stress_stack.store.records import read_record, write_record
from stress_stack.store.values import Json, plain
from stress_stack.store.worktrees import common_git_folder

_FILE_NAME = "lessons.json"
_WILDCARD = re.compile(r"[*?\[]")


class LessonScope(StrEnum):
    REPOSITORY = "repository"
    ALL = "all"


class LessonStatus(StrEnum):
    PENDING = "pending"
    ACCEPTED = "accepted"
    REJECTED = "rejected"
    ENCODED = "encoded"
    """This is never stored.

    It means that the lesson is accepted and this checkout holds its cure.
    """


class CureKind(StrEnum):
    RULE = "rule"
    SKILL = "skill"
    CHECK = "check"


@dataclass(frozen=True)
class LessonProposal:
    text: str
    paths: tuple[str, ...] = ()
    """Files, folders or globs, from the checkout's root."""
    roles: tuple[str, ...] = ()
    scope: LessonScope = LessonScope.REPOSITORY
    evidence: str = ""
    occasion: str | None = None
    """Identifies the moment at which it was seen, so that reading a transcript twice counts once.
    """
    again: str | None = None
    """The id of a lesson that this repeats in other words."""


@dataclass(frozen=True)
class Sighting:
    time: str
    text: str
    evidence: str = ""
    occasion: str | None = None


@dataclass(frozen=True)
class Pin:
    """A file, folder or glob to which a lesson is limited."""

    path: str
    digest: str | None = None
    """A digest of the files when the lesson was accepted or added. None for a global lesson."""


@dataclass(frozen=True)
class LessonCure:
    """A lasting form of a lesson that `lessons encode` wrote: a rule, a skill's line or a check."""

    kind: CureKind
    file: str
    """From the checkout's root."""
    line: str
    """The rule's text, or the check's command."""
    after: int
    """How many sightings the lesson had when this cure was written."""


@dataclass(frozen=True)
class Lesson:
    id: str
    text: str
    scope: LessonScope
    status: LessonStatus
    sightings: tuple[Sighting, ...]
    pins: tuple[Pin, ...] = ()
    roles: tuple[str, ...] = ()
    commit: str | None = None
    """HEAD when it was added, or last accepted."""
    cures: tuple[LessonCure, ...] = ()

    @property
    def paths(self) -> tuple[str, ...]:
        return tuple(pin.path for pin in self.pins)

    @property
    def seen(self) -> int:
        return len(self.sightings)


@dataclass(frozen=True)
class LessonEntry:
    """A lesson as it stands in one checkout: whether it is stale, and whether it is encoded."""

    lesson: Lesson
    changed: tuple[str, ...]
    """The pinned paths that are no longer as they were."""
    cures: tuple[LessonCure, ...]
    """The lesson's cures that are present in this checkout."""
    recurs: bool
    """Whether it was seen often enough to need a cure, or was seen again after its last one."""

    @property
    def status(self) -> LessonStatus:
        is_cured = self.cures and self.lesson.status is LessonStatus.ACCEPTED
        return LessonStatus.ENCODED if is_cured else self.lesson.status

    @property
    def stale(self) -> bool:
        return bool(self.changed)

    def document(self) -> dict[str, Json]:
        lesson = self.lesson
        fields = {
            "id": lesson.id,
            "text": lesson.text,
            "status": self.status,
            "scope": lesson.scope,
            "paths": lesson.paths,
            "roles": lesson.roles,
            "commit": lesson.commit,
            "stale": self.stale,
            "changed": self.changed,
            "seen": lesson.seen,
            "recurs": self.recurs,
            "cures": self.cures,
            "sightings": lesson.sightings,
        }
        return {name: plain(value) for name, value in fields.items()}


# Storage


@dataclass(frozen=True)
class _LessonFile:
    lessons: tuple[Lesson, ...]


def lesson_files(checkout: Checkout) -> dict[LessonScope, Path]:
    """The file for each scope.

    A repository's lessons are in git's folder, where every worktree sees them and no commit can
    plant one.
    """
    found = {LessonScope.ALL: config_folder() / _FILE_NAME}
    if checkout.git_folder:
        return {
            LessonScope.REPOSITORY: common_git_folder(checkout.root) / "stress-stack" / _FILE_NAME
        } | found
    return found


def read_all_lessons(paths: Iterable[Path]) -> tuple[Lesson, ...]:
    return tuple(lesson for path in paths for lesson in read_lessons(path).values())


def read_lessons(path: Path) -> dict[str, Lesson]:
    """The file's lessons by id. A damaged file is an error, so that no write replaces it."""
    stored = read_record(path, _LessonFile)
    return {lesson.id: lesson for lesson in stored.lessons} if stored else {}


@contextmanager
def editing_lessons(path: Path) -> Iterator[dict[str, Lesson]]:
    """Yields the lessons under a lock, and saves any changes unless the block raises."""
    with hold(path.with_suffix(".lock")):
        before = read_lessons(path)
        lessons = dict(before)
        yield lessons
        if lessons != before:
            # The user's file may be a link into their dotfiles, which must stay a link.
            write_record(path.resolve(), _LessonFile(tuple(lessons.values())))


# Pinned paths


def fixed_part(pin: str) -> str:
    return _WILDCARD.split(pin, maxsplit=1)[0]


class PinnedFiles:
    """The working tree's files, listed once, for matching pins and taking their digests.

    Digests go by content and not by commit. A lesson is often learned while its fix is uncommitted,
    and neither committing that fix nor a rebase should make it stale.
    """

    def __init__(self, checkout: Checkout) -> None:
        self._checkout = checkout
        self._digests: dict[str, str] = {}
        self._covered: dict[str, list[str]] = {}

    def pin(self, path: str) -> Pin:
        placed = self._checkout.place(path)
        if not self.exists(placed):
            raise InputError(
                f"No file matches {quote(placed)}.",
                "Give a file, a folder, or a glob such as 'src/**/*.py'.",
            )
        return Pin(placed, self.digest(placed))

    def exists(self, pin: str) -> bool:
        return os.path.lexists(self._checkout.root / pin) or bool(self._under(pin))

    def meets(self, pin: str, paths: Iterable[str]) -> bool:
        """Whether work on `paths` may touch what is pinned. A folder ends with a slash."""
        for path in paths:
            if _pin_covers(pin, path):
                return True
            if path.endswith("/") and any(_pin_covers(path, file) for file in self._under(pin)):
                return True
        return False

    def digest(self, pin: str) -> str:
        if pin not in self._digests:
            files = self._under(pin)
            blobs = {path: self._index[path] for path in files if path not in self._dirty}
            blobs |= self._hashed([path for path in files if path in self._dirty])
            listing = "\0".join(f"{blob} {path}" for path, blob in sorted(blobs.items()))
            self._digests[pin] = hashlib.sha256(os.fsencode(listing)).hexdigest()[:32]
        return self._digests[pin]

    def _under(self, pin: str) -> list[str]:
        if pin not in self._covered:
            start = fixed_part(pin).removeprefix("./").rstrip("/")
            near = (path for path in self._all if path.startswith(start))
            self._covered[pin] = [path for path in near if _pin_covers(pin, path)]
        return self._covered[pin]

    def _hashed(self, paths: list[str]) -> dict[str, str]:
        """The blob id that `git add` would give each file. A deleted file is left out."""
        root, found = self._checkout.root, {}
        links = {path for path in paths if (root / path).is_symlink()}
        for path in links:
            target = os.fsencode((root / path).readlink())
            found[path] = git(root, "hash-object", "--stdin", stdin=target).decode().strip()
        files = [path for path in paths if path not in links and (root / path).is_file()]
        for start in range(0, len(files), 200):
            batch = files[start : start + 200]
            blobs = git(root, "hash-object", "--", *batch).decode().split()
            found |= dict(zip(batch, blobs, strict=True))
        return found

    @cached_property
    def _all(self) -> set[str]:
        return {*self._index, *self._dirty}

    @cached_property
    def _index(self) -> dict[str, str]:
        rows = (row.partition("\t") for row in self._listed("--stage"))
        return {path: fields.split()[1] for fields, _, path in rows}

    @cached_property
    def _dirty(self) -> set[str]:
        return set(self._listed("--modified", "--others", "--exclude-standard"))

    def _listed(self, *flags: str) -> list[str]:
        if not self._checkout.git_folder:
            return []
        listing = git_line(self._checkout.root, "ls-files", "-z", *flags) or ""
        return [row for row in listing.split("\0") if row]


def _pin_covers(pin: str, path: str) -> bool:
    name = pin.rstrip("/")
    # Matching is slow, and most paths lie outside the part of a pin that has no wildcard.
    return (name == "." or path.startswith(fixed_part(name))) and matches_or_contains(name, path)


# Lessons in a checkout and in its briefs


def entry_of(lesson: Lesson, spec: Spec, checkout: Checkout, files: PinnedFiles) -> LessonEntry:
    pinned = (pin for pin in lesson.pins if pin.digest)
    changed = tuple(pin.path for pin in pinned if files.digest(pin.path) != pin.digest)
    cures = tuple(cure for cure in lesson.cures if _is_held(cure, spec, checkout))
    enough = max(cure.after for cure in cures) + 1 if cures else spec.lessons.cure_after
    recurs = lesson.status is not LessonStatus.REJECTED and lesson.seen >= enough
    return LessonEntry(lesson, changed, cures, recurs)


def _is_held(cure: LessonCure, spec: Spec, checkout: Checkout) -> bool:
    """A branch without the cure, or one that reverted it, still needs the lesson."""
    if cure.kind is CureKind.CHECK:
        return cure.line in spec.gate.verify
    path = checkout.root / cure.file
    try:
        return path.is_file() and cure.line in " ".join(read_text(path, strict=False).split())
    except InputError:
        return False


def applies(
    lesson: Lesson, role: str | None, paths: Sequence[str] | None, files: PinnedFiles
) -> bool:
    """Whether the lesson is for this role and these paths. None matches any role or any path."""
    if role and lesson.roles and role not in lesson.roles:
        return False
    return paths is None or not lesson.pins or any(files.meets(p, paths) for p in lesson.paths)


def lessons_for(spec: Spec, checkout: Checkout, role: str, paths: Sequence[str]) -> list[str]:
    """The paragraphs of a brief's section on lessons. Empty if no lesson applies."""
    if not (most := spec.lessons.per_brief):
        return []
    files = PinnedFiles(checkout)
    entries = [
        entry_of(lesson, spec, checkout, files)
        for lesson in reversed(read_all_lessons(lesson_files(checkout).values()))
        if lesson.status is LessonStatus.ACCEPTED and applies(lesson, role, paths, files)
    ]
    rules = checkout.rules_for(paths) if any(entry.cures for entry in entries) else ()
    told = [
        entry
        for entry in entries
        if not _brief_has_cure(entry, rules) and (spec.lessons.stale == "mark" or not entry.stale)
    ]
    if not told:
        return []
    told.sort(key=lambda entry: (entry.stale, not entry.lesson.pins, -entry.lesson.seen))
    lines = [_brief_line(entry) for entry in told[:most]]
    if told[most:]:
        lines.append(
            f"- and {counted(len(told) - most, 'more lesson')}: `stress-stack lessons list`"
        )
    return ["## Lessons from earlier work", "\n".join(lines)]


def _brief_has_cure(entry: LessonEntry, rules: Sequence[str]) -> bool:
    """A brief already includes the rules and the verify commands, but no skill."""
    return any(cure.kind is CureKind.CHECK or cure.file in rules for cure in entry.cures)


def _brief_line(entry: LessonEntry) -> str:
    lesson = entry.lesson
    where = f"In {listed(lesson.paths)}: " if lesson.pins else ""
    doubt = f" (Stale: {listed(entry.changed)} changed since. Check that it holds.)"
    return f"- {where}{lesson.text}{doubt if entry.stale else ''}"
