"""The arguments of `setup()`, as far as they can be known without running the script."""

import ast
import warnings
from collections.abc import Mapping
from functools import lru_cache


@lru_cache(maxsize=32)
def setup_arguments(source: str) -> Mapping[str, object]:
    """Literal values by keyword. One that has to be computed is None."""
    module = parse_quietly(source)
    names = constants(module)
    arguments: dict[str, object] = {}
    for node in ast.walk(module):
        if isinstance(node, ast.Call) and called_name(node) == "setup":
            arguments |= _keywords(node, names)
    return arguments


def parse_quietly(source: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore", category=SyntaxWarning):
        return ast.parse(source)


def constants(module: ast.Module) -> dict[str, object]:
    """What the module's own assignments give each name, conditional ones left out."""
    names: dict[str, object] = {}
    for statement in module.body:
        match statement:
            case (
                ast.Assign(targets=[ast.Name(id=name)], value=value)
                | ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value)
            ):
                names[name] = evaluate(value, names)
            case ast.Assign(targets=[ast.Subscript(value=ast.Name(id=name), slice=index)]):
                holder, key = names.get(name), evaluate(index, names)
                if isinstance(holder, dict) and isinstance(key, str):
                    names[name] = holder | {key: evaluate(statement.value, names)}
    return names


def evaluate(node: ast.expr, names: Mapping[str, object]) -> object:
    match node:
        case ast.Constant(value=value):
            return value
        case ast.Name(id=name):
            return names.get(name)
        case ast.List(elts=elements) | ast.Tuple(elts=elements) | ast.Set(elts=elements):
            return [evaluate(element, names) for element in elements]
        case ast.Dict(keys=keys, values=values):
            pairs = zip((key and evaluate(key, names) for key in keys), values, strict=True)
            return {key: evaluate(entry, names) for key, entry in pairs if isinstance(key, str)}
        case ast.BinOp(op=ast.Add(), left=left, right=right):
            sides = (evaluate(left, names), evaluate(right, names))
            # Capped, because a few lines of `a = a + a` would otherwise fill the memory.
            return [one for side in sides if isinstance(side, list) for one in side][:1000] or None
        case ast.Call() if called_name(node) == "dict":
            return _keywords(node, names)
    return None


def called_name(call: ast.Call) -> str:
    match call.func:
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return name
    return ""


def _keywords(call: ast.Call, names: Mapping[str, object]) -> dict[str, object]:
    found: dict[str, object] = {}
    for keyword in call.keywords:
        value = evaluate(keyword.value, names)
        if keyword.arg:
            found[keyword.arg] = value
        elif isinstance(value, dict):
            found |= value
    return found
