"""What is asked of the resolver, and how to ask for a little less when it can't be had."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name


class Weight(Enum):
    FIXED = auto()  # from the spec, or needed by the test runner
    REQUIRED = auto()  # its version may give way
    OPTIONAL = auto()  # it may be left out
    CONSTRAINT = auto()  # it limits a package's version without asking for the package
    FLOOR = auto()  # a constraint of our own, on what is known not to work on this Python


@dataclass(frozen=True)
class Demand:
    name: str
    extras: tuple[str, ...]
    specifier: SpecifierSet
    weight: Weight

    @classmethod
    def of(cls, requirement: Requirement, weight: Weight) -> "Demand":
        extras = tuple(sorted(requirement.extras))
        return cls(canonicalize_name(requirement.name), extras, requirement.specifier, weight)

    def __str__(self) -> str:
        extras = f"[{','.join(self.extras)}]" if self.extras else ""
        return f"{self.name}{extras}{self.specifier}"

    def uncapped(self) -> "Demand":
        """With any later version allowed too."""
        clauses = [
            str(clause) if clause.operator[0] in ">!" else f">={clause.version.removesuffix('.*')}"
            for clause in self.specifier
            if clause.operator not in ("<", "<=", "===")
        ]
        # A local version such as 1.0+cpu is valid only after ==.
        return replace(self, specifier=SpecifierSet(",".join(c.split("+")[0] for c in clauses)))


@dataclass(frozen=True)
class Demands:
    wanted: tuple[Demand, ...]
    excluded: tuple[str, ...] = ()
    pins: tuple[str, ...] = ()
    """Versions to prefer, each as `name==version`."""
    leanings: tuple[str, ...] = ()
    """More of them, which are ours and not the repository's."""
    as_of: str | None = None
    later_days: Mapping[str, str] = field(default_factory=dict)
    """Packages that may be newer than `as_of`, each up to its own day."""


_NO_LIMIT = "2999-01-01"
_YEARS_LATER = (1, 3)


def relax(demands: Demands, culprits: Collection[str]) -> tuple[Demands, str] | None:
    """The least concession that may get past a failure of these packages, and a note on it."""
    return next(_concessions(demands, culprits), None)


def _concessions(demands: Demands, culprits: Collection[str]) -> Iterator[tuple[Demands, str]]:
    def involved(weight: Weight) -> list[Demand]:
        return [d for d in demands.wanted if d.name in culprits and d.weight is weight]

    def uncap(weight: Weight) -> Iterator[tuple[Demands, str]]:
        for old in involved(weight):
            if (new := old.uncapped()) != old:
                yield _swap(demands, old, new), f"Relaxed {old} to {new}"

    for demand in involved(Weight.CONSTRAINT):
        yield _swap(demands, demand, None), f"Ignored the constraint {demand}"
    yield from uncap(Weight.OPTIONAL)
    yield from _later(demands, culprits)
    firm = {demand.name for demand in involved(Weight.FIXED) + involved(Weight.REQUIRED)}
    for demand in involved(Weight.OPTIONAL):
        if demand.specifier or demand.name not in firm:
            yield _swap(demands, demand, None), f"Left out the test requirement {demand}"
    yield from uncap(Weight.REQUIRED)
    for demand in involved(Weight.FLOOR):
        yield _swap(demands, demand, None), f"Allowed a {demand.name} too old for this Python"
    if demands.as_of:
        yield replace(demands, as_of=None), f"Took today's versions, not those of {demands.as_of}"


def _later(demands: Demands, culprits: Collection[str]) -> Iterator[tuple[Demands, str]]:
    if not demands.as_of:
        return
    days = [f"{int(demands.as_of[:4]) + years}-12-31" for years in _YEARS_LATER]
    for day in (*days, _NO_LIMIT):
        if late := sorted(name for name in culprits if demands.later_days.get(name, "") < day):
            lifted = replace(demands, later_days={**demands.later_days, **dict.fromkeys(late, day)})
            yield lifted, f"Allowed {', '.join(late)} to be newer than {demands.as_of}"


def unpin(demands: Demands, name: str) -> Demands:
    return replace(demands, pins=tuple(p for p in demands.pins if not p.startswith(f"{name}==")))


def _swap(demands: Demands, old: Demand, new: Demand | None) -> Demands:
    wanted = (new if demand == old else demand for demand in demands.wanted)
    return replace(demands, wanted=tuple(filter(None, wanted)))
