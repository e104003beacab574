"""Which packages the test environment asks for."""

import re
from collections.abc import Iterator
from datetime import date

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from stress_stack.backends.build_tool import LockRequest, Project
from stress_stack.backends.python.facts import Kind
from stress_stack.backends.python.locking.bench import Bench
from stress_stack.backends.python.locking.demands import Demand, Demands, Weight
from stress_stack.backends.python.locking.runner import floors, later_days, runner_for
from stress_stack.backends.python.locking.wheel import Wheel, parse_requirements
from stress_stack.backends.python.missing import declared_requirements
from stress_stack.backends.python.packages import TEST_GROUP, TOOLING
from stress_stack.domain.errors import SpecError


def read_extra(request: LockRequest) -> list[Requirement]:
    parsed = []
    for text in request.extra:
        try:
            parsed.append(Requirement(text))
        except InvalidRequirement as error:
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


def select(
    bench: Bench, project: Project, wheel: Wheel | None, request: LockRequest
) -> tuple[Demands, list[str]]:
    """The demands, and notes on what was left out of them."""
    # One that the repository declares was most likely added for a failed import, and may give way.
    retried = set(declared_requirements(project).values())
    extra = [
        Demand.of(requirement, Weight.OPTIONAL if str(requirement) in retried else Weight.FIXED)
        for requirement in read_extra(request)
        if bench.applies(requirement)
    ]
    overridden = {d.name for d in extra if d.specifier and d.weight is Weight.FIXED}
    found = list(_declared(bench, project, wheel))
    own = _own_names(project, wheel)
    unindexed: set[str] = {canonicalize_name(r.name) for r, _ in found if r.url}
    unindexed |= set(project.values(Kind.UNINDEXED))
    unindexed -= own | {demand.name for demand in extra}

    runner = runner_for(bench.minor)
    wanted = [Demand.of(requirement, weight) for requirement, weight in found]
    wanted += [_at_least(*floor, Weight.FLOOR) for floor in floors(bench.minor).items()]
    wanted = [demand for demand in wanted if demand.name not in overridden] + extra
    wanted.append(_at_least("pytest", runner.pytest, Weight.FIXED))
    wanted.append(_at_least("coverage", runner.coverage, Weight.FIXED))
    wanted = [demand for demand in dict.fromkeys(wanted) if demand.name not in own | unindexed]

    pins = project.values(Kind.PIN)
    on_pytest = [demand.specifier for demand in wanted if demand.name == "pytest"]
    on_pytest += [Requirement(pin).specifier for pin in pins if pin.startswith("pytest==")]
    is_too_old = any(_caps_below(specifier, runner.pytest) for specifier in on_pytest)
    demands = Demands(
        wanted=tuple(wanted),
        excluded=tuple(sorted(own | unindexed)),
        pins=tuple(pins),
        leanings=(f"pytest=={runner.nearest_pytest}",) if is_too_old else (),
        as_of=request.as_of and date.fromisoformat(request.as_of).isoformat(),
        later_days=later_days(bench.minor, [demand.name for demand in wanted]),
    )
    notes = [
        f"Left out {name}, which comes from an address or a folder. If an index has it, "
        "name it in stages.deps.extra."
        for name in sorted(unindexed)
    ]
    return demands, notes


def _at_least(name: str, version: str, weight: Weight) -> Demand:
    return Demand(name, (), SpecifierSet(f">={version}"), weight)


def _caps_below(specifier: SpecifierSet, floor: str) -> bool:
    return any(
        Version(clause.version.removesuffix(".*")) < Version(floor)
        for clause in specifier
        if clause.operator in ("==", "~=", "<", "<=")
    )


def _own_names(project: Project, wheel: Wheel | None) -> set[str]:
    """Not a name that was only guessed from a folder, which may well be a real dependency's."""
    names = wheel.metadata.get_all("Name", []) if wheel else project.values(Kind.NAME)
    return set(map(canonicalize_name, names))


def _declared(
    bench: Bench, project: Project, wheel: Wheel | None
) -> Iterator[tuple[Requirement, Weight]]:
    # What the build says is the truth about the project's own requirements.
    kinds = {Kind.TEST_REQUIREMENT: Weight.OPTIONAL, Kind.CONSTRAINT: Weight.CONSTRAINT}
    if not wheel:
        kinds[Kind.REQUIREMENT] = Weight.REQUIRED
    for kind, weight in kinds.items():
        for requirement in map(Requirement, project.values(kind)):
            if bench.applies(requirement):
                yield requirement, weight
    if wheel:
        yield from _built(bench, wheel, project.values(Kind.TEST_EXTRA))


def _built(bench: Bench, wheel: Wheel, extras: list[str]) -> Iterator[tuple[Requirement, Weight]]:
    own = canonicalize_name(wheel.metadata.get("Name", ""))
    requirements = parse_requirements(wheel.metadata.get_all("Requires-Dist", []))
    offered = map(canonicalize_name, wheel.metadata.get_all("Provides-Extra", []))
    waiting = ["", *extras, *filter(TEST_GROUP.fullmatch, offered)]
    for extra in waiting:
        for requirement in requirements:
            name = canonicalize_name(requirement.name)
            if not bench.applies(requirement, extra) or (extra and bench.applies(requirement)):
                continue
            if name == own:
                waiting += sorted(set(map(canonicalize_name, requirement.extras)) - set(waiting))
            elif not extra:
                yield requirement, Weight.REQUIRED
            elif not TOOLING.fullmatch(name):
                yield requirement, Weight.OPTIONAL
