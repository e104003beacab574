"""Choose the packages that the test environment asks for."""

import re
from collections.abc import Iterator, Sequence
from datetime import date
from typing import TYPE_CHECKING

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from stress_stack.backends.build_tool import CommonFact, LockRequest, Project
from stress_stack.backends.config_files import join
from stress_stack.backends.python.detection.facts import PythonFact, parse_requirement
from stress_stack.backends.python.known_packages import (
    NEVER_INSTALLED,
    PREBUILT,
    TEST_GROUP,
    TOOLING,
    floors,
    later_days,
    pytest_versions,
)
from stress_stack.backends.python.lock.recipes import LockSandbox
from stress_stack.backends.python.lock.resolution import Demand, Demands, Firmness
from stress_stack.backends.python.lock.wheel import Package, Wheel, parse_requirements
from stress_stack.domain.errors import SpecError
from stress_stack.domain.files import Layout

if TYPE_CHECKING:
    from packaging.requirements import Requirement

_DECLARATIONS = (
    PythonFact.REQUIREMENT,
    PythonFact.TEST_REQUIREMENT,
    PythonFact.DECLARED,
    PythonFact.BUILD_REQUIREMENT,
)


def select_requirements(
    sandbox: LockSandbox, packages: Sequence[Package], request: LockRequest
) -> tuple[Demands, list[str]]:
    """What to ask of the resolver, and notes on what was left out."""
    project = packages[0].project
    # An extra requirement that the repository also declares was most likely added after a failed
    # import, and not by the user. So it may be left out again.
    retried = set(declared_requirements(project).values())
    extra = [
        Demand.of(requirement, Firmness.OPTIONAL if str(requirement) in retried else Firmness.FIXED)
        for requirement in read_extra(request)
        if sandbox.applies(requirement)
    ]
    overridden = {d.name for d in extra if d.specifier and d.firmness is Firmness.FIXED}
    found = list(_declared(sandbox, packages))
    own = {name for package in packages for name in _own_names(package)}
    # The spec may ask for a release of a sibling, but never of code that tasks are made from.
    siblings = (p for p in packages[1:] if not p.layout.is_own_code(_any_module(p.layout)))
    own -= {name for package in siblings for name in _own_names(package)} & {d.name for d in extra}
    unindexed: set[str] = {canonicalize_name(r.name) for r, _ in found if r.url}
    unindexed |= set(project.values(PythonFact.UNINDEXED))
    unindexed -= own | {demand.name for demand in extra}

    oldest = pytest_versions(sandbox.minor)
    wanted = [Demand.of(requirement, firmness) for requirement, firmness in found]
    wanted = [d for d in wanted if d.name not in NEVER_INSTALLED]
    wanted += [_at_least(*floor, Firmness.FLOOR) for floor in floors(sandbox.minor).items()]
    wanted = [demand for demand in wanted if demand.name not in overridden] + extra
    wanted.append(_at_least("pytest", oldest.pytest, Firmness.FIXED))
    wanted.append(_at_least("coverage", oldest.coverage, Firmness.FIXED))
    wanted = [demand for demand in dict.fromkeys(wanted) if demand.name not in own | unindexed]
    overrides = map(parse_requirement, project.values(PythonFact.OVERRIDE))

    pins = project.values(PythonFact.PIN)
    on_pytest = [demand.specifier for demand in wanted if demand.name == "pytest"]
    on_pytest += [parse_requirement(pin).specifier for pin in pins if pin.startswith("pytest==")]
    is_too_old = any(_caps_below(specifier, oldest.pytest) for specifier in on_pytest)
    demands = Demands(
        wanted=tuple(wanted),
        excluded=tuple(sorted(own | unindexed)),
        pins=tuple(pins),
        overrides=tuple(str(r) for r in overrides if canonicalize_name(r.name) not in overridden),
        own_pins=(f"pytest=={oldest.nearest_pytest}",) if is_too_old else (),
        as_of=request.as_of and date.fromisoformat(request.as_of).isoformat(),
        later_days=later_days(sandbox.minor, [demand.name for demand in wanted]),
    )
    for name in sorted(PREBUILT.keys() & {demand.name for demand in wanted} - overridden):
        demands = demands.prebuilt(name)
    notes = [
        f"Left out {name}, which comes from an address or a folder. If an index has it, "
        "name it in stages.deps.extra."
        for name in sorted(unindexed)
    ]
    return demands, notes


def read_extra(request: LockRequest) -> list["Requirement"]:
    parsed = []
    for text in request.extra:
        try:
            parsed.append(parse_requirement(text))
        except ValueError as error:
            shown = re.sub(r"://\S+", "://...", text)
            raise SpecError(
                f"stages.deps.extra has {shown!r}, which is not a requirement.",
                'Write a name and perhaps a version, such as "pyyaml>=6".',
            ) from error
        if parsed[-1].url:
            raise SpecError(
                f"stages.deps.extra gives an address for {parsed[-1].name}; a lock holds none.",
                "Publish it to an index, and give its name.",
            )
    return parsed


def declared_requirements(project: Project) -> dict[str, str]:
    """All that the repository declares, by name, each in the form in which it would be added."""
    declared: dict[str, str] = {}
    for kind in _DECLARATIONS:
        for requirement in map(parse_requirement, project.values(kind)):
            declared.setdefault(canonicalize_name(requirement.name), _installable(requirement))
    own = (project.name, *project.values(PythonFact.LOCAL_NAME))
    for unfit in (*project.values(PythonFact.UNINDEXED), *map(canonicalize_name, own)):
        declared.pop(unfit, None)
    return declared


def _at_least(name: str, version: str, firmness: Firmness) -> Demand:
    return Demand(name, (), SpecifierSet(f">={version}"), firmness)


def _caps_below(specifier: SpecifierSet, floor: str) -> bool:
    return any(
        Version(clause.version.removesuffix(".*")) < Version(floor)
        for clause in specifier
        if clause.operator in ("==", "~=", "<", "<=")
    )


def _own_names(package: Package) -> set[str]:
    """Its names, unless only guessed from a folder: that may be a real dependency's."""
    wheel, project = package.build.wheel, package.project
    names = wheel.metadata.get_all("Name", []) if wheel else project.values(CommonFact.NAME)
    return set(map(canonicalize_name, names))


def _any_module(layout: Layout) -> str:
    return join(layout.import_roots[0], "__init__.py")


def _declared(
    sandbox: LockSandbox, packages: Sequence[Package]
) -> Iterator[tuple["Requirement", Firmness]]:
    def stated(project: Project, kind: PythonFact) -> Iterator["Requirement"]:
        return filter(sandbox.applies, map(parse_requirement, project.values(kind)))

    main = packages[0].project
    yield from ((r, Firmness.OPTIONAL) for r in stated(main, PythonFact.TEST_REQUIREMENT))
    yield from ((r, Firmness.CONSTRAINT) for r in stated(main, PythonFact.CONSTRAINT))
    for package in packages:
        # If it was built, the wheel's metadata is the better source of its own requirements.
        project, wheel = package.project, package.build.wheel
        if not wheel:
            yield from ((r, Firmness.REQUIRED) for r in stated(project, PythonFact.REQUIREMENT))
        elif project is main:
            offered = map(canonicalize_name, wheel.metadata.get_all("Provides-Extra", []))
            extras = [*main.values(PythonFact.TEST_EXTRA), *filter(TEST_GROUP.fullmatch, offered)]
            yield from _built(sandbox, wheel, extras)
        else:
            yield from _built(sandbox, wheel, [])


def _built(
    sandbox: LockSandbox, wheel: Wheel, extras: list[str]
) -> Iterator[tuple["Requirement", Firmness]]:
    own = canonicalize_name(wheel.metadata.get("Name", ""))
    requirements = parse_requirements(wheel.metadata.get_all("Requires-Dist", []))
    waiting = ["", *extras]
    for extra in waiting:
        for requirement in requirements:
            name = canonicalize_name(requirement.name)
            if not sandbox.applies(requirement, extra) or (extra and sandbox.applies(requirement)):
                continue
            if name == own:
                waiting += sorted(set(map(canonicalize_name, requirement.extras)) - set(waiting))
            elif not extra:
                yield requirement, Firmness.REQUIRED
            elif not TOOLING.fullmatch(name):
                yield requirement, Firmness.OPTIONAL


def _installable(requirement: "Requirement") -> str:
    """Without its marker, which a failed import has proved wrong, or an exact version, which may be
    meant for another Python.
    """
    requirement.marker = None
    clauses = (str(clause) for clause in requirement.specifier if clause.operator != "==")
    requirement.specifier = SpecifierSet(",".join(clauses))
    return str(requirement)
