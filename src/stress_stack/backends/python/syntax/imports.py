"""What an import statement asks for."""

from dataclasses import dataclass

from tree_sitter import Node

from stress_stack.backends.python.syntax.nodes import parts
from stress_stack.backends.python.syntax.parsing import Parsed


@dataclass(frozen=True)
class Import:
    level: int
    """The number of leading dots."""
    module: tuple[str, ...]
    member: str
    """What is taken from the module: a name, `*`, or "" for a plain `import`."""
    alias: str
    node: Node
    """The identifier that it binds, or the `*`."""

    @property
    def origin(self) -> str:
        return "." * self.level + ".".join(self.module)

    @property
    def item(self) -> str:
        """What follows the word `import`."""
        name = self.member or self.origin
        return f"{name} as {self.alias}" if self.alias else name

    @property
    def statement(self) -> str:
        return f"from {self.origin} import {self.item}" if self.member else f"import {self.item}"


def imports_of(parsed: Parsed, statement: Node) -> list[Import]:
    origin = statement.child_by_field_name("module_name")
    written = "".join(parsed.text(origin).replace("\\", "").split())
    if statement.type == "future_import_statement":
        written = "__future__"
    level = len(written) - len(written.lstrip("."))
    module = tuple(filter(None, written.split(".")))
    stars = (child for child in statement.children if child.type == "wildcard_import")
    found = [Import(level, module, "*", "", star) for star in stars]
    for item in statement.children_by_field_name("name"):
        alias = item.child_by_field_name("alias")
        names = parts(item.child_by_field_name("name") or item)
        if not names:
            continue
        path = tuple(map(parsed.text, names))
        target = (level, module, path[0]) if written else (0, path, "")
        found.append(Import(*target, parsed.text(alias), alias or names[0]))
    return found
