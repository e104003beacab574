"""What an expression may be known to stand for, and the order of a class's ancestors."""

from dataclasses import dataclass

from stress_stack.backends.python.syntax.definitions import Definition
from stress_stack.backends.python.syntax.modules import Module, Unit
from stress_stack.backends.python.syntax.scopes import Scope


@dataclass(frozen=True)
class Defined:
    """A class or function of the project."""

    unit: Unit
    scope: Scope

    @property
    def definition(self) -> Definition | None:
        """None if it is local to a function."""
        return self.unit.definitions.get(self.scope.node.id)


@dataclass(frozen=True)
class Instance:
    of: Defined


@dataclass(frozen=True)
class Super:
    of: Defined


@dataclass(frozen=True)
class Unknown:
    reason: str
    name: str = ""
    """Its dotted name, where it is a builtin or comes from outside."""


type Value = Module | Defined | Instance | Super | Unknown

BUILTIN = "builtin"
OUTSIDE = "outside the project"
RECEIVER = Unknown("dynamic receiver")
COMPUTED = Unknown("computed value")
MISSING = Unknown("no definition found")
LOCAL = Unknown("local definition")


def linearised(lines: list[list[Defined | Unknown]]) -> list[Defined | Unknown]:
    """C3, given each base's own order. Where there is none, the leftmost base goes first."""
    if len(lines) == 1:
        return lines[0]
    merged = []
    lines = [*lines, [line[0] for line in lines]]
    while lines := [line for line in lines if line]:
        heads = [line[0] for line in lines]
        free = (head for head in heads if not any(head in line[1:] for line in lines))
        chosen = next(free, heads[0])
        merged.append(chosen)
        lines = [[each for each in line if each != chosen] for line in lines]
    return merged
