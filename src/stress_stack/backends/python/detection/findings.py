"""The facts found so far, and the named lists of requirements that later files may refer to."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from stress_stack.backends.build_tool import Fact
from stress_stack.backends.python.documents import Documents
from stress_stack.backends.python.facts import Kind
from stress_stack.backends.python.packages import (
    DEVELOPMENT_GROUP,
    TEST_GROUP,
    TOOLING,
)


class Use(Enum):
    RUNTIME = auto()
    TESTS = auto()
    DEVELOPMENT = auto()  # stands in for TESTS where the repository has no list just for them
    OTHER = auto()

    @classmethod
    def of_group(cls, name: str) -> "Use":
        if TEST_GROUP.fullmatch(canonicalize_name(name)):
            return cls.TESTS
        return cls.DEVELOPMENT if DEVELOPMENT_GROUP.fullmatch(name.lower()) else cls.OTHER


@dataclass(frozen=True)
class Group:
    requirements: tuple[str, ...]
    origin: str


def unindexed(name: str) -> str:
    """A requirement that comes from an address or a folder. Which one is of no use to us."""
    return f"{name} @ file:elsewhere"


class Findings:
    def __init__(self, documents: Documents) -> None:
        self.documents = documents
        self.extras: dict[str, Group] = {}
        self.groups: dict[str, Group] = {}
        self.test_commands: list[tuple[tuple[str, ...], str]] = []
        """The arguments of each call of pytest, with its origin."""
        self._own_name = canonicalize_name(documents.name[0])
        self._facts: dict[tuple[str, str], Fact] = {}
        self._development: list[Group] = []
        self._taken_extras: set[tuple[str, Use]] = set()

    @property
    def facts(self) -> tuple[Fact, ...]:
        return tuple(self._facts.values())

    def has(self, kind: Kind) -> bool:
        return any(name == kind for name, _ in self._facts)

    def add(self, kind: Kind, value: str, origin: str) -> None:
        if value:
            self._facts.setdefault((kind, value), Fact(kind.value, value, origin))

    def require(self, texts: Iterable[str], use: Use, origin: str) -> None:
        texts = tuple(texts)
        if use is Use.DEVELOPMENT:
            self._development.append(Group(texts, origin))
        for requirement in self.parse(texts, origin):
            name = canonicalize_name(requirement.name)
            if name == self._own_name:
                self.take_extras(sorted(requirement.extras), use)
            elif requirement.url:
                # A side job that tries a dependency's main branch says nothing of its releases.
                if use is not Use.OTHER:
                    self.add(Kind.UNINDEXED, name, origin)
            elif use is Use.RUNTIME:
                self.add(Kind.REQUIREMENT, str(requirement), origin)
            elif use is Use.TESTS and not TOOLING.fullmatch(name):
                self.add(Kind.TEST_REQUIREMENT, str(requirement), origin)
            else:
                self.add(Kind.DECLARED, str(requirement), origin)

    def parse(self, texts: Iterable[str], origin: str) -> list[Requirement]:
        parsed = []
        for text in texts:
            try:
                if bare := re.sub(r"(^|\s)#.*", "", text).strip():
                    parsed.append(Requirement(bare))
            except InvalidRequirement:
                # The text is left out because it may be an address with a password.
                self.add(Kind.PROBLEM, f"{origin} has a requirement that can't be read", origin)
        return parsed

    def take_extras(self, names: Iterable[str], use: Use, origin: str = "") -> None:
        for name in map(canonicalize_name, names):
            if (name, use) in self._taken_extras:
                continue
            self._taken_extras.add((name, use))
            extra = self.extras.get(name, Group((), origin))
            self.require(extra.requirements, use, extra.origin)
            if use is Use.TESTS and extra.origin:
                self.add(Kind.TEST_EXTRA, name, origin or extra.origin)

    def take_groups(self, names: Iterable[str], use: Use) -> None:
        for name in names:
            if group := self.groups.get(canonicalize_name(name)):
                self.require(group.requirements, use, group.origin)

    def take_development(self) -> None:
        for group in self._development:
            self.require(group.requirements, Use.TESTS, group.origin)

    def pin(self, name: str, version: str, origin: str) -> None:
        try:
            pin = f"{canonicalize_name(name, validate=True)}=={Version(version)}"
        except (InvalidVersion, ValueError):
            return
        if canonicalize_name(name) != self._own_name:
            self.add(Kind.PIN, pin, origin)

    def python_requires(self, specifier: str, origin: str) -> None:
        try:
            self.add(Kind.PYTHON_REQUIRES, str(SpecifierSet(specifier)), origin)
        except InvalidSpecifier:
            self.add(Kind.PROBLEM, f"{origin} has a Python version that can't be read", origin)

    def python_tested(self, text: str, origin: str) -> None:
        if found := re.match(r"(?:Programming Language :: Python :: )?(3\.\d{1,2})\b", text):
            self.add(Kind.PYTHON_TESTED, found[1], origin)
