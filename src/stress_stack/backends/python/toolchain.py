"""Which Python a project gets."""

import re
from functools import partial

from packaging.specifiers import SpecifierSet

from stress_stack.backends.build_tool import Project
from stress_stack.backends.python.facts import Kind
from stress_stack.backends.python.host import find_python
from stress_stack.domain.errors import InputError, SpecError
from stress_stack.sandbox.protocol import ToolchainRequest

OLDEST_MINOR = 8
_PREFERRED_MINOR = 12
_MINORS = range(OLDEST_MINOR, 20)


def toolchain_request(project: Project | None, version: str | None) -> ToolchainRequest:
    project = project or Project("python", "", ())
    version = version or f"3.{_suitable_minor(project)}"
    given = re.fullmatch(r"3\.(\d+)(\.\d+)?", version)
    if not given or int(given[1]) < OLDEST_MINOR:
        raise SpecError(
            f"stages.deps.toolchain is {version!r}, which is not Python 3.{OLDEST_MINOR} or later.",
            'Give a version such as "3.12".',
        )
    variant = "" if project.values(Kind.NATIVE_CODE) else "-slim"
    return ToolchainRequest(f"python:{version}{variant}", partial(find_python, version, variant))


def _suitable_minor(project: Project) -> int:
    limits = [fact for fact in project.facts if fact.name == Kind.PYTHON_REQUIRES]
    wanted = SpecifierSet(",".join(fact.value for fact in limits))
    allowed = [
        minor for minor in _MINORS if any(f"3.{minor}.{patch}" in wanted for patch in range(30))
    ]
    if not allowed:
        said = " and ".join(f"{fact.value} ({fact.origin})" for fact in limits)
        raise InputError(
            f"The project needs Python {said}; only 3.{OLDEST_MINOR} and later are supported.",
            "Set stages.deps.toolchain to try one of those anyway.",
        )
    tested = [int(version[2:]) for version in project.values(Kind.PYTHON_TESTED)]
    # With no stated limit, a project that is only ever run on newer Pythons may need one.
    aim = _PREFERRED_MINOR if limits else max(_PREFERRED_MINOR, min(tested, default=0))
    return min(allowed, key=lambda minor: abs(minor - aim))


def versions_as_of(day: str) -> list[str]:
    """From the newest that was out by then. Since 3.8, in 2019, one has come each October."""
    newest = OLDEST_MINOR + int(day[:4]) - 2019 - (day[5:7] < "10")
    return [f"3.{minor}" for minor in range(max(newest, OLDEST_MINOR), _PREFERRED_MINOR)]
