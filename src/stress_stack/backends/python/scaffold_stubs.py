"""Declarations with nothing of their implementation, written to load in an older module."""

from collections.abc import Callable
from dataclasses import dataclass

from tree_sitter import Node

from stress_stack.backends.python.grammar import nodes
from stress_stack.backends.python.grammar.nodes import excerpt
from stress_stack.backends.python.resolver.modules import PythonFile
from stress_stack.syntax.tree import parts

_STEP = "    "
_WIDTH = 88
# Any other decorator is run on import, and may itself be part of the answer.
_KEPT_MARKS = {
    "property": "property",
    "cached_property": "property",
    "staticmethod": "staticmethod",
    "classmethod": "classmethod",
}
# Python calls these by itself: when a class is made, or when an object is collected.
_HOOKS = ("__init_subclass__", "__set_name__", "__class_getitem__", "__del__", "__prepare__")
# A test file may well make instances as it loads, which must not run a stub.
_DATACLASS_HOOK = "__post_init__"
_ENUM_HOOKS = ("__new__", "__init__", "__str__", "__repr__", "__hash__", "__eq__", "__setattr__")
_EMPTY = {
    **dict.fromkeys(("list", "list_comprehension"), "[]"),
    **dict.fromkeys(("dictionary", "dictionary_comprehension"), "{}"),
    **dict.fromkeys(("set", "set_comprehension"), "set()"),
    **dict.fromkeys(("tuple", "expression_list"), "()"),
    **dict.fromkeys(nodes.STRINGS, '""'),
    "integer": "0",
    "float": "0.0",
}


def placeholder(value: Node | None) -> str:
    """An empty value of the same kind, so that a test file may loop over it as it loads."""
    return _EMPTY.get(nodes.unwrapped(value).type, "None") if value else "None"


@dataclass(frozen=True)
class StubWriter:
    unit: PythonFile
    target: PythonFile
    """The module that the stub goes into."""
    loads: Callable[[Node], bool]
    """Whether an expression can be evaluated where the stub goes."""

    def function(self, node: Node, indent: str = "") -> str:
        parsed = self.unit.parsed
        lines = [f"{indent}@{mark}" for mark in self._marks(node)] if indent else []
        keyword = "async def" if node.children[0].type == "async" else "def"
        head = f"{indent}{keyword} {parsed.field(node, 'name')}"
        head += parsed.field(node, "type_parameters")
        given = parts(node.child_by_field_name("parameters"))
        parameters = [self._parameter(parameter) for parameter in given]
        hint = node.child_by_field_name("return_type")
        tail = f" -> {self._hint(hint)}:" if hint else ":"
        header = f"{head}({', '.join(parameters)}){tail}"
        if len(header) > _WIDTH and parameters:
            listed = ",\n".join(indent + _STEP + parameter for parameter in parameters)
            header = f"{head}(\n{listed}\n{indent}){tail}"
        lines += [header, *self._doc(node, indent), f"{indent}{_STEP}raise NotImplementedError"]
        return "\n".join(lines)

    def cls(self, node: Node, bases: list[str]) -> str:
        parsed = self.unit.parsed
        name = parsed.field(node, "name") + parsed.field(node, "type_parameters")
        header = f"class {name}({', '.join(bases)}):" if bases else f"class {name}:"
        is_enum = any(base.endswith(("Enum", "Flag")) for base in bases)
        marks = [m for m in nodes.decorators(node) if nodes.last_name(parsed, m) == "dataclass"]
        if marks:
            options = "".join(map(self._code, marks[0].children_by_field_name("arguments")))
            is_imported = self.target.binds("dataclass")
            needs = "" if is_imported else "from dataclasses import dataclass\n\n\n"
            header = f"{needs}@dataclass{options}\n{header}"
        fields = self._fields(node, bases, is_enum, bool(marks))
        members = [*self._doc(node, ""), *(["\n".join(fields)] if fields else [])]
        for member in self.members(node):
            if member.type == "class_definition":
                members.append(f"{_STEP}class {parsed.field(member, 'name')}:\n{_STEP * 2}pass")
            elif not (is_enum and parsed.field(member, "name") in _ENUM_HOOKS):
                members.append(self.function(member, _STEP))
        return header + "\n" + "\n\n".join(members or [f"{_STEP}pass"])

    def members(self, cls: Node) -> list[Node]:
        """The public methods and classes in a class, without overloads and alternatives."""
        found: list[Node] = []
        definitions = self.unit.definitions
        owner = definitions[cls.id].name if cls.id in definitions else None
        for each in definitions.values():
            outer, _, own = each.name.rpartition(".")
            name, _, role = own.partition("#")
            is_wanted = not nodes.is_private(name) and name not in (*_HOOKS, _DATACLASS_HOOK)
            is_accessor = role in ("setter", "deleter") and any(
                self.unit.parsed.field(earlier, "name") == name and self._marks(earlier)
                for earlier in found
            )
            if outer == owner and is_wanted and (not role or is_accessor):
                found.append(each.node)
        return found

    def _fields(self, cls: Node, bases: list[str], is_enum: bool, is_dataclass: bool) -> list[str]:
        parsed = self.unit.parsed
        lines: list[str] = []
        for statement in nodes.body_of(cls):
            name = parsed.field(statement, "left") if statement.type == "assignment" else ""
            if not name.isidentifier() or name.startswith("_"):
                continue
            value = nodes.assigned_value(statement)
            if is_enum and value is not None:
                is_text = any("str" in base.lower() for base in bases)
                lines.append(f"{_STEP}{name} = {name if is_text else 1 << len(lines)!r}")
            elif hint := statement.child_by_field_name("type"):
                default = f" = {placeholder(value)}" if value else ""
                if (
                    value and is_dataclass
                ):  # Its fields are its parameters, and keep their defaults.
                    default = f" = {self._code(value) if self.loads(value) else None}"
                lines.append(f"{_STEP}{name}: {self._hint(hint)}{default}")
            else:
                lines.append(f"{_STEP}{name} = {placeholder(value)}")
        return lines

    def _marks(self, function: Node) -> list[str]:
        kept = []
        for mark in nodes.decorators(function):
            name = nodes.last_name(self.unit.parsed, mark)
            if name in _KEPT_MARKS:
                kept.append(_KEPT_MARKS[name])
            elif name in ("setter", "deleter"):
                own = self.unit.parsed.field(function, "name")
                if nodes.dotted(self.unit.parsed, mark) == [own, name]:
                    kept.append(f"{own}.{name}")
        return kept

    def _parameter(self, parameter: Node) -> str:
        hint, default = map(parameter.child_by_field_name, ("type", "value"))
        text = self._code(parameter.named_children[0] if hint or default else parameter)
        if hint:
            text += f": {self._hint(hint)}"
        if default:
            value = self._code(default) if self.loads(default) else "None"
            text += f" = {value}" if hint else f"={value}"
        return text

    def _hint(self, hint: Node) -> str:
        code = self._code(hint)
        # A hint that was never evaluated may not load, even with every name at hand.
        is_tried = not self.unit.postpones_hints or code.isidentifier()
        is_safe = self.target.postpones_hints or (is_tried and self.loads(hint))
        return code if is_safe else repr(" ".join(code.split()))

    def _code(self, node: Node) -> str:
        return excerpt(self.unit.parsed, node, node.end_byte)

    def _doc(self, node: Node, indent: str) -> list[str]:
        doc = nodes.docstring(node)
        if doc is None or not nodes.string_value(self.unit.parsed, doc).strip():
            return []
        return [excerpt(self.unit.parsed, doc, doc.end_byte, indent + _STEP)]
