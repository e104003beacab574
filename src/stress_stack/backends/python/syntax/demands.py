"""What a change's tests must find in the project in order to run."""

import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from stress_stack.backends.python.syntax.modules import SUFFIXES, Module, Unit, folders_above
from stress_stack.backends.python.syntax.resolver import Resolver
from stress_stack.domain.files import Role


@dataclass(frozen=True)
class Demand:
    module: Module
    name: str = ""
    """Empty when it is the module itself that is needed."""
    by_star: bool = False


def demands(resolver: Resolver, tests: Sequence[str]) -> Iterator[Demand]:
    """Those of the tests, of the test modules that they import, and of their `conftest.py`s."""
    modules = resolver.modules
    configs = [posixpath.join(up, "conftest.py") for test in tests for up in folders_above(test)]
    pending = list(dict.fromkeys([*tests, *configs]))
    seen = set(pending)
    for path in pending:
        if path not in modules.files or not path.endswith(SUFFIXES):
            continue
        for demand in _of_file(resolver, modules.unit(path)):
            target = demand.module.path
            if not target or modules.layout.role(target) not in (Role.TEST, Role.RUNNER):
                yield demand
            elif target not in seen:
                seen.add(target)
                pending.append(target)


def _of_file(resolver: Resolver, unit: Unit) -> Iterator[Demand]:
    in_order = sorted(unit.scopes.imports, key=lambda entry: entry[0].node.start_byte)
    for imported, _ in in_order:
        module = resolver.modules.source_of(unit.path, imported)
        if module is None:
            continue
        yield Demand(module)
        if imported.member == "*":
            used = sorted(unit.scopes.free_names())
            source = resolver.modules.unit(module.path) if module.path else None
            yield from (
                Demand(module, name, True) for name in used if source and source.exports(name)
            )
        elif imported.member:
            yield Demand(module, imported.member)
            if child := resolver.modules.child(module, imported.member):
                yield Demand(child)
    for attribute, scope in sorted(unit.scopes.attributes, key=lambda entry: entry[0].end_byte):
        # `module.name` is an import by other means, even inside a test's body.
        owner = resolver.value(unit, scope, attribute.children[0])
        if isinstance(owner, Module):
            yield Demand(owner, unit.parsed.field(attribute, "attribute"))
