"""Adding, finding, accepting and editing lessons, and recognising one that is already known."""

import re
import secrets
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from stress_stack.agents import lessons as storage
from stress_stack.agents.checkout import Checkout
from stress_stack.agents.dispatch.routing import role_named
from stress_stack.agents.harnesses.lookup import redactor_for
from stress_stack.agents.lessons import (
    Lesson,
    LessonCure,
    LessonEntry,
    LessonProposal,
    LessonScope,
    LessonStatus,
    Pin,
    PinnedFiles,
    Sighting,
    applies,
    entry_of,
)
from stress_stack.domain.errors import InputError
from stress_stack.domain.prose import did_you_mean, quote
from stress_stack.spec.loader import LoadedSpec
from stress_stack.store.records import now
from stress_stack.store.worktrees import rev_parse
from stress_stack.workflow.caller import require_person

MOST_CHARACTERS = 1000
_FILLER = frozenset(
    {"a", "an", "the", "always", "please", "remember", "to", "you", "we", "should", "must", "do"}
    | {"is", "are", "be", "that", "here", "again", "ever", "just", "make", "sure", "this", "our"}
)
_NEGATION = re.compile(r"\b(never|avoid|no|cannot|dont|\w+n['\u2019]t)\b")
_WORD = re.compile(r"-*\w(?:[\w./+-]*[\w+])?")
_ENDING = re.compile(r"(?<=\w{3})(((?<=t)t|(?<=n)n|(?<=p)p|(?<=g)g)?(ing|ed)|s)$")
_LEAST_SHARE = 0.8


@dataclass(frozen=True)
class LessonStore:
    """The lessons that one checkout sees: its repository's, and the user's global ones."""

    loaded: LoadedSpec
    checkout: Checkout
    files: dict[LessonScope, Path]

    @classmethod
    def of(cls, loaded: LoadedSpec, worktree: Path | None = None) -> "LessonStore":
        checkout = Checkout.of(loaded, worktree)
        return cls(loaded, checkout, storage.lesson_files(checkout))

    def lessons(self) -> tuple[Lesson, ...]:
        """The repository's lessons and then the global ones, each oldest first."""
        return storage.read_all_lessons(self.files.values())

    def entries(self, lessons: Iterable[Lesson] | None = None) -> tuple[LessonEntry, ...]:
        files = PinnedFiles(self.checkout)
        chosen = self.lessons() if lessons is None else lessons
        return tuple(entry_of(each, self.loaded.spec, self.checkout, files) for each in chosen)

    def find(self, name: str) -> Lesson:
        """Finds a lesson by its id, or by the start of its id."""
        found = [each for each in self.lessons() if name and each.id.startswith(name.lower())]
        if len(found) != 1:
            count = "Several lessons have" if found else "No lesson has"
            raise InputError(
                f"{count} the id {quote(name)}.", "`stress-stack lessons list` has them."
            )
        return found[0]

    def resembling(self, lesson: Lesson) -> list[Lesson]:
        """Other lessons with similar words. Only a reader can tell whether they mean the same."""
        others = (other for other in self.lessons() if other.id != lesson.id)
        return [other for other in others if _resembles(other.text, lesson.text)][:3]

    def add(self, proposal: LessonProposal) -> Lesson | None:
        """Adds a pending lesson, or a sighting of a known one.

        None if this occasion was already counted.
        """
        text = self._text(proposal.text)
        named = self.find(proposal.again) if proposal.again else None
        scope = named.scope if named else proposal.scope
        if scope not in self.files:
            raise InputError(
                f"{self.checkout.root} is not a git checkout.",
                "Run this in one, or pass --global for a lesson for all repositories.",
            )
        pins, roles = self._pins(proposal.paths, scope), self._roles(proposal.roles)
        evidence = redactor_for(self.loaded.spec).text(proposal.evidence)[:MOST_CHARACTERS]
        sighting = Sighting(now("seconds"), text, evidence, proposal.occasion)
        # A lesson that the user already keeps globally is not added again for this repository.
        if not named and scope is LessonScope.REPOSITORY and not pins:
            named = _known(storage.read_lessons(self.files[LessonScope.ALL]).values(), text)
            scope = named.scope if named else scope
        with storage.editing_lessons(self.files[scope]) as lessons:
            known = lessons.get(named.id) if named else _known(lessons.values(), text)
            if known is None:
                name = next(n for n in iter(lambda: secrets.token_hex(4), "") if n not in lessons)
                head = self._head(scope)
                lesson = Lesson(
                    name, text, scope, LessonStatus.PENDING, (sighting,), pins, roles, head
                )
            elif sighting.occasion and sighting.occasion in (s.occasion for s in known.sightings):
                return None
            else:
                lesson = _seen_again(known, sighting, pins, roles)
            lessons[lesson.id] = lesson
        return lesson

    def accept(self, name: str) -> Lesson:
        """Also renews the digests of its pinned paths, so that it is no longer stale."""
        files = PinnedFiles(self.checkout)

        def accepted(lesson: Lesson) -> Lesson:
            pins = (Pin(pin.path, pin.digest and files.digest(pin.path)) for pin in lesson.pins)
            commit = self._head(lesson.scope)
            return replace(lesson, status=LessonStatus.ACCEPTED, pins=tuple(pins), commit=commit)

        return self._decide(name, accepted)

    def reject(self, name: str) -> Lesson:
        """A rejected lesson is kept, so that reflection does not propose it again."""
        return self._decide(name, lambda lesson: replace(lesson, status=LessonStatus.REJECTED))

    def remove(self, name: str) -> Lesson:
        return self._decide(name, lambda lesson: None)

    def edit(
        self,
        name: str,
        text: str | None = None,
        paths: Iterable[str] | None = None,
        roles: Iterable[str] | None = None,
    ) -> Lesson:
        def edited(lesson: Lesson) -> Lesson:
            return replace(
                lesson,
                text=lesson.text if text is None else self._text(text),
                pins=lesson.pins if paths is None else self._pins(paths, lesson.scope),
                roles=lesson.roles if roles is None else self._roles(roles),
            )

        return self._decide(name, edited)

    def record(self, name: str, cures: Iterable[LessonCure]) -> Lesson:
        def cured(lesson: Lesson) -> Lesson:
            latest = {(cure.file, cure.line): cure for cure in (*lesson.cures, *cures)}
            return replace(lesson, status=LessonStatus.ACCEPTED, cures=tuple(latest.values()))

        return self._decide(name, cured)

    def _decide(self, name: str, change: Callable[[Lesson], Lesson | None]) -> Lesson:
        require_person()
        found = self.find(name)
        with storage.editing_lessons(self.files[found.scope]) as lessons:
            if found.id not in lessons:
                raise InputError(f"Lesson {found.id} was removed meanwhile.")
            if changed := change(lessons[found.id]):
                lessons[found.id] = changed
            return changed or lessons.pop(found.id)

    def _text(self, given: str) -> str:
        text = " ".join(re.sub(r"[\x00-\x1f\x7f\ufeff]", " ", given).split())
        if not text:
            raise InputError("The lesson is empty.", "Say what to do, in a sentence or two.")
        if len(text) > MOST_CHARACTERS:
            raise InputError(
                f"A lesson has at most {MOST_CHARACTERS:,} characters, and this has {len(text):,}.",
                "Keep the advice, and put the story in --evidence.",
            )
        return redactor_for(self.loaded.spec).text(text)

    def _pins(self, paths: Iterable[str], scope: LessonScope) -> tuple[Pin, ...]:
        if scope is LessonScope.ALL:
            return tuple(Pin(path) for path in dict.fromkeys(map(self.checkout.place, paths)))
        return tuple(dict.fromkeys(map(PinnedFiles(self.checkout).pin, paths)))

    def _roles(self, roles: Iterable[str]) -> tuple[str, ...]:
        names = tuple(dict.fromkeys(roles))
        for name in names:
            role_named(self.loaded.spec, name)
        return names

    def _head(self, scope: LessonScope) -> str | None:
        if scope is LessonScope.ALL:
            return None
        return rev_parse(self.checkout.root, "HEAD")


def select_lessons(
    store: LessonStore,
    statuses: Sequence[str],
    role: str | None,
    paths: Sequence[str],
    *,
    stale: bool,
    for_all: bool,
) -> list[Lesson]:
    """Filters the lessons for `lessons list`.

    With no status, it gives all but the rejected ones.
    """
    wanted = {word.lower() for word in statuses} or set(LessonStatus) - {LessonStatus.REJECTED}
    for word in wanted - set(LessonStatus):
        raise InputError(f"There is no status {quote(word)}.", did_you_mean(word, LessonStatus))
    if role:
        role_named(store.loaded.spec, role)
    files, placed = PinnedFiles(store.checkout), [store.checkout.place(path) for path in paths]
    return [
        entry.lesson
        for entry in store.entries()
        if entry.status in wanted
        and applies(entry.lesson, role, placed or None, files)
        and (entry.stale or not stale)
        and (entry.lesson.scope is LessonScope.ALL or not for_all)
    ]


def _known(lessons: Iterable[Lesson], text: str) -> Lesson | None:
    def says_it(lesson: Lesson) -> bool:
        wordings = {lesson.text, *(sighting.text for sighting in lesson.sightings)}
        return any(_same_advice(text, wording) for wording in wordings)

    return next(filter(says_it, lessons), None)


def _seen_again(
    lesson: Lesson, sighting: Sighting, pins: tuple[Pin, ...], roles: tuple[str, ...]
) -> Lesson:
    """Adds the new paths and roles, unless the lesson already applies to all paths or roles."""
    added = tuple(pin for pin in pins if pin.path not in lesson.paths)
    return replace(
        lesson,
        sightings=(*lesson.sightings, sighting),
        pins=lesson.pins and (*lesson.pins, *added),
        roles=lesson.roles and tuple(dict.fromkeys((*lesson.roles, *roles))),
    )


def _same_advice(one: str, other: str) -> bool:
    """Whether two texts say the same.

    A few words may be added, but none swapped or moved, since that can reverse the advice.
    """
    if _code(one) and _code(other) and _code(one) != _code(other):
        return False
    short, long = sorted((_words(one), _words(other)), key=len)
    if not short:
        return one == other
    rest = iter(long)
    return (
        len(short) >= _LEAST_SHARE * len(long)
        and short.count("not") == long.count("not")
        and all(word in rest for word in short)
    )


def _resembles(one: str, other: str) -> bool:
    first, second = set(_words(one)), set(_words(other))
    return len(first & second) > len(first | second) / 2


def _code(text: str) -> list[str]:
    return re.findall(r"`([^`]+)`", text)


@lru_cache(maxsize=4096)
def _words(text: str) -> tuple[str, ...]:
    words = _WORD.findall(_NEGATION.sub("not", text.casefold()))
    return tuple(_ENDING.sub("", word) for word in words if word not in _FILLER)
