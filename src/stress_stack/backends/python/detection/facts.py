"""The facts that detection finds in a Python project, and the collector that its readers share."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from typing import TYPE_CHECKING

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from stress_stack.backends.build_tool import CommonFact, Fact
from stress_stack.backends.python.known_packages import DEVELOPMENT_GROUP, TEST_GROUP, TOOLING
from stress_stack.backends.python.project_files import ProjectFiles

if TYPE_CHECKING:
    from packaging.requirements import Requirement


class PythonFact(StrEnum):
    PYTHON_REQUIRES = "python_requires"
    PYTHON_TESTED = "python_tested"
    PYTHON_USED = "python_used"
    """A version that CI runs the tests with."""
    PYTHON_PINNED = "python_pinned"
    """The one version that the project is developed or deployed with."""
    LOCAL_PACKAGE = "local_package"
    """The folder of another package that comes from the tree; "." for the top."""
    LOCAL_NAME = "local_name"
    """The name of such a package."""
    PREPARED_FILE = "prepared_file"
    """`PATH=ORIGINAL`: a file that is copied before the tests. With no original, it is empty."""
    BUILD_BACKEND = "build_backend"
    BUILD_REQUIREMENT = "build_requirement"
    NATIVE_CODE = "native_code"
    REQUIREMENT = "requirement"
    TEST_REQUIREMENT = "test_requirement"
    TEST_EXTRA = "test_extra"
    DECLARED = "declared"
    """A requirement that is installed only if the tests turn out to need it."""
    UNINDEXED = "unindexed"
    """A package that comes from a URL or a folder, so no index may stand in for it."""
    CONSTRAINT = "constraint"
    OVERRIDE = "override"
    """A requirement that replaces what any other package asks of the same one."""
    PIN = "pin"
    """A version to prefer."""


class Purpose(Enum):
    """What a list of requirements is for."""

    RUNTIME = auto()
    TESTS = auto()
    DEVELOPMENT = auto()
    """Stands in for TESTS where the repository has no list just for the tests."""
    OTHER = auto()

    @classmethod
    def of_group(cls, name: str) -> "Purpose":
        if TEST_GROUP.fullmatch(canonicalize_name(name)):
            return cls.TESTS
        return cls.DEVELOPMENT if DEVELOPMENT_GROUP.fullmatch(name.lower()) else cls.OTHER


@dataclass(frozen=True)
class RequirementGroup:
    requirements: tuple[str, ...]
    origin: str


class Declarations:
    """The facts so far, and the named lists of requirements that later files may refer to."""

    def __init__(self, config: ProjectFiles) -> None:
        self.config = config
        self.extras: dict[str, RequirementGroup] = {}
        self.groups: dict[str, RequirementGroup] = {}
        self.test_commands: list[tuple[tuple[str, ...], str]] = []
        """The arguments of each call of pytest, with its origin."""
        self.job_commands: list[tuple[tuple[str, ...], str]] = []
        """Every command of the jobs that run the tests, with its origin."""
        self.job_variables: dict[str, tuple[str, str]] = {}
        """The plain values that those jobs give variables, each with its origin."""
        self.wanted_extras: set[tuple[str, str]] = set()
        """Other packages' extras that are to be installed, as pairs of names."""
        self._own_name = canonicalize_name(config.name[0])
        self._facts: dict[tuple[str, str], Fact] = {}
        self._development: list[RequirementGroup] = []
        self._taken_extras: set[tuple[str, Purpose]] = set()

    @property
    def facts(self) -> tuple[Fact, ...]:
        return tuple(self._facts.values())

    def add(self, kind: PythonFact | CommonFact, value: str, origin: str) -> None:
        if value:
            self._facts.setdefault((kind, value), Fact(kind.value, value, origin))

    def values(self, kind: PythonFact | CommonFact) -> list[str]:
        return [value for name, value in self._facts if name == kind]

    def names(self, *kinds: PythonFact) -> set[str]:
        """The packages that the requirements of these kinds are for."""
        return {package_name(text) for kind in kinds for text in self.values(kind)}

    def adopt(self, other: "Declarations", kinds: Collection[str]) -> None:
        for fact in other.facts:
            if fact.name in kinds:
                self._facts.setdefault((fact.name, fact.value), fact)
        self.config.malformed |= other.config.malformed

    def forget_tests(self) -> None:
        """For a package that is only used: its own tests are not run."""
        unused = (PythonFact.TEST_REQUIREMENT, PythonFact.TEST_EXTRA)
        self._facts = {key: fact for key, fact in self._facts.items() if key[0] not in unused}
        self._taken_extras.clear()

    def set_variable(self, name: str, value: str, origin: str) -> None:
        """The first value stands."""
        if not self.has_variable(name):
            self.add(CommonFact.TEST_VARIABLE, f"{name}={value}", origin)

    def has_variable(self, name: str) -> bool:
        return any(known.startswith(f"{name}=") for known in self.values(CommonFact.TEST_VARIABLE))

    def require(self, texts: Iterable[str], purpose: Purpose, origin: str) -> None:
        texts = tuple(texts)
        if purpose is Purpose.DEVELOPMENT:
            self._development.append(RequirementGroup(texts, origin))
        for requirement in self.parse(texts, origin):
            name = canonicalize_name(requirement.name)
            if purpose in (Purpose.RUNTIME, Purpose.TESTS):
                self.wanted_extras |= {(name, extra) for extra in requirement.extras}
            if name == self._own_name:
                self.take_extras(sorted(requirement.extras), purpose)
            elif requirement.url:
                # A side job that tries a dependency's main branch says nothing of its releases.
                if purpose is not Purpose.OTHER:
                    self.add(PythonFact.UNINDEXED, name, origin)
            elif purpose is Purpose.RUNTIME:
                self.add(PythonFact.REQUIREMENT, str(requirement), origin)
            elif purpose is Purpose.TESTS and not TOOLING.fullmatch(name):
                self.add(PythonFact.TEST_REQUIREMENT, str(requirement), origin)
            else:
                self.add(PythonFact.DECLARED, str(requirement), origin)

    def parse(self, texts: Iterable[str], origin: str) -> list["Requirement"]:
        parsed = []
        for text in texts:
            try:
                if bare := re.sub(r"(^|\s)#.*", "", text).strip():
                    parsed.append(parse_requirement(bare))
            except ValueError:
                # The text is left out because it may be an address with a password.
                self.add(
                    CommonFact.PROBLEM, f"{origin} has a requirement that can't be read", origin
                )
        return parsed

    def take_extras(self, names: Iterable[str], purpose: Purpose, origin: str = "") -> None:
        for name in map(canonicalize_name, names):
            if (name, purpose) in self._taken_extras:
                continue
            self._taken_extras.add((name, purpose))
            extra = self.extras.get(name, RequirementGroup((), origin))
            self.require(extra.requirements, purpose, extra.origin)
            if purpose is Purpose.TESTS and extra.origin:
                self.add(PythonFact.TEST_EXTRA, name, origin or extra.origin)

    def take_groups(self, names: Iterable[str], purpose: Purpose) -> None:
        for name in names:
            if group := self.groups.get(canonicalize_name(name)):
                self.require(group.requirements, purpose, group.origin)

    def take_development(self) -> None:
        """Count the development requirements as the tests' own."""
        for group in self._development:
            self.require(group.requirements, Purpose.TESTS, group.origin)

    def pin(self, name: str, version: str, origin: str) -> None:
        try:
            pin = f"{canonicalize_name(name, validate=True)}=={Version(version)}"
        except (InvalidVersion, ValueError):
            return
        if canonicalize_name(name) != self._own_name:
            self.add(PythonFact.PIN, pin, origin)

    def python_requires(self, specifier: str, origin: str) -> None:
        try:
            self.add(PythonFact.PYTHON_REQUIRES, str(SpecifierSet(specifier)), origin)
        except InvalidSpecifier:
            self.add(
                CommonFact.PROBLEM, f"{origin} has a Python version that can't be read", origin
            )

    def python_tested(self, text: str, origin: str, how: PythonFact | None = None) -> None:
        if found := re.match(r"(?:Programming Language :: Python :: )?(3\.\d{1,2})\b", text):
            self.add(PythonFact.PYTHON_TESTED, found[1], origin)
            if how:
                self.add(how, found[1], origin)


def package_name(requirement: str) -> str:
    return canonicalize_name(re.split(r"[^\w.-]", requirement.strip())[0])


def unindexed(name: str, extras: str = "") -> str:
    """A requirement that comes from a URL or a folder. The address itself is of no use to us."""
    return f"{name}[{extras}] @ file:elsewhere"


def parse_requirement(text: str) -> "Requirement":
    """Raises ValueError if the text is malformed."""
    # This parser is slow to import, and `plan` loads the build tool without parsing anything.
    from packaging import requirements

    return requirements.Requirement(text)
