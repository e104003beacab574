"""Go refuses a file with an import that it does not use."""

import re
from collections.abc import Collection, Iterator

from tree_sitter import Node

from stress_stack.backends.go.syntax.reading import FUNCTIONS, bindings
from stress_stack.syntax.tree import Edit, Parsed, parts, walk


def specs(parsed: Parsed) -> list[Node]:
    declarations = (node for node in parts(parsed.root) if node.type == "import_declaration")
    return [node for each in declarations for node in walk(each) if node.type == "import_spec"]


def qualifiers(parsed: Parsed) -> set[str]:
    """The names that stand before a dot, and are not local."""
    found = set()
    for top in parts(parsed.root):
        nodes = list(walk(top))
        local = [each for node in nodes for each in bindings(parsed, node)]
        for node in nodes:
            if node.type in ("selector_expression", "qualified_type"):
                name, at = parsed.text(node.children[0]), node.start_byte
                seen = (parsed.text(each.node) for each in local if each.start <= at < each.end)
                if name.isidentifier() and name not in found and name not in seen:
                    found.add(name)
    return found


def package_name(parsed: Parsed, spec: Node, used: Collection[str]) -> str:
    """A package need not be named as its path ends, so the names in use help to guess."""
    if alias := parsed.field(spec, "name"):
        return alias
    last = re.sub(r"[/.]v\d+$", "", _path(parsed, spec)).rpartition("/")[2]
    for exact in (last, _path(parsed, spec).rpartition("/")[2]):
        if exact in used:
            return exact
    others = {_path(parsed, each).rpartition("/")[2] for each in specs(parsed)}
    squeezed = re.sub(r"\W", "", last).lower()
    likely = [name for name in sorted(used) if name.lower() in squeezed and name not in others]
    return max(likely, key=len, default=last)


def without_unused(path: str, before: Parsed, after: Parsed) -> Iterator[Edit]:
    used = qualifiers(before)
    lost = used - qualifiers(after) - {"C"}
    unused = [spec for spec in specs(after) if package_name(after, spec, used) in lost]
    for declaration in parts(after.root):
        own = [node for node in walk(declaration, FUNCTIONS) if node.type == "import_spec"]
        if own and all(spec in unused for spec in own):
            yield _removal(after, declaration)
        else:
            yield from (_removal(after, spec) for spec in own if spec in unused)


def _removal(parsed: Parsed, node: Node) -> Edit:
    end = parsed.next_line(node.end_byte)
    rest = parsed.source[node.end_byte : end].strip()
    if parsed.begins_line(node.start_byte) and (not rest or rest.startswith(b"//")):
        start = parsed.line_start(node.start_byte)
        blank = parsed.newline
        if parsed.source.endswith(blank * 2, 0, start) and parsed.source.startswith(blank, end):
            end += len(blank)
        return Edit(start, end, b"")
    separator = re.match(rb"[ \t]*;", parsed.source[node.end_byte : end])
    return Edit(node.start_byte, node.end_byte + (separator.end() if separator else 0), b"")


def _path(parsed: Parsed, spec: Node) -> str:
    return parsed.field(spec, "path")[1:-1]
