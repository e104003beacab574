"""Giving an old function the parameters that a change's tests pass to it."""

import re
from collections.abc import Iterator, Sequence

from tree_sitter import Node

from stress_stack.domain.files import Files
from stress_stack.syntax.additions import Versions
from stress_stack.syntax.dialect import Dialect
from stress_stack.syntax.items import Item
from stress_stack.syntax.scopes import is_declared, scopes
from stress_stack.syntax.tree import Parsed, ancestors, parts

_OPTIONAL = re.compile(r"\.\.\.|=|\?\s*:")


def widened(
    dialect: Dialect, file: Versions, asked: set[str], sources: Files
) -> Iterator[tuple[Item, Item]]:
    """Each old function with its new self, if that has more parameters and no caller would break.

    Its body stays, and so does all that it did. `sources` are the project's, before the change.
    """
    for holder, old_holder in list(file.twins.items()):
        paired = set(file.twins.values())
        gone = [item for item in old_holder.members if item not in paired]
        for item in holder.members:
            if item.parameters is None or item.names.isdisjoint(asked):
                continue
            namesakes = (
                each for each in gone if (each.names, each.owner) == (item.names, item.owner)
            )
            old = file.twins.get(item) or next(namesakes, None)
            if old is None or old.parameters is None:
                continue
            was, now = _listed(file.old, old), _listed(file.new, item)
            if len(now) > len(was) and _is_among(was, now):
                is_optional = now[: len(was)] == was and all(map(_OPTIONAL.search, now[len(was) :]))
                if is_optional or not _is_used(dialect, item, sources):
                    yield old, item


def _listed(parsed: Parsed, item: Item) -> list[str]:
    texts = ("".join(parsed.text(each).split()) for each in parts(item.parameters))
    return [text for text in texts if text != "void"]


def _is_among(few: Sequence[str], many: Sequence[str]) -> bool:
    return all(each in many for each in few)


def _is_used(dialect: Dialect, item: Item, sources: Files) -> bool:
    for source in sources.values():
        for name in (name for name in item.names if name.encode() in source):
            parsed = dialect.parse(source)
            tests = list(dialect.test_spans(parsed))
            for node in scopes(dialect, parsed).free.get(name, ()):
                is_test = any(start <= node.start_byte < end for start, end in tests)
                if not is_test and not is_declared(dialect, node) and not _is_head(node):
                    return True
    return False


def _is_head(name: Node) -> bool:
    """Whether it is only being defined, or exported."""
    for outer in ancestors(name):
        if outer.type in ("function_declarator", "use_declaration", "export_clause"):
            return True
        if outer.type.endswith(("block", "statement", "expression")):
            break
    return False
