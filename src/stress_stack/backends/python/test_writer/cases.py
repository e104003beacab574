"""The calls to try on a function: those that were recorded or made up, and variations of them."""

import ast
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice, zip_longest
from typing import TypeGuard

from stress_stack.backends.python.test_writer.jobs import CallCase, KnownCalls

_MOST_CASES = 160
_MOST_SEEDS = 8
_MOST_CONSTANTS = 6
_NUMBER = re.compile(r"(?<![\w.])\d{1,6}(?![\w.])")
_WORD = re.compile(r"""(?<!['"\w])(['"])([^'"\\\n]{1,12})\1(?!['"])""")
_COLLECTIONS = (ast.List, ast.Tuple, ast.Set, ast.Dict)
_NAMES = {ast.List: "items", ast.Dict: "data", ast.Set: "members"}

type _Labelled = tuple[str, str]


def cases(inputs: KnownCalls, body: str) -> list[CallCase]:
    """The simplest come first.

    `body` is the function's code, whose constants suggest boundaries.
    """
    numbers = [int(text) for text in dict.fromkeys(_NUMBER.findall(body))][:_MOST_CONSTANTS]
    words = list(dict.fromkeys(word for _, word in _WORD.findall(body)))[:_MOST_CONSTANTS]
    own = [*_shortest(inputs.direct), *_shortest(inputs.made_up)]
    seeds = list(dict.fromkeys([*own, *_shortest(inputs.indirect)]))
    variations = [
        chain(
            _with_options(seed, inputs.options if seed in own else ()),
            _varied(seed, numbers, words),
        )
        for seed in seeds
    ]
    mixed = (found for row in zip_longest(*variations) for found in row if found)
    programs: dict[str, str] = dict.fromkeys(seeds, "")
    for program, label in islice(mixed, _MOST_CASES * 4):
        if len(programs) < _MOST_CASES:
            programs.setdefault(program, label)
    return [_case(program, label) for program, label in programs.items()]


def is_reference(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and getattr(node.func, "id", "") == "_ref"


def _shortest(programs: Sequence[str]) -> list[str]:
    tidy = set()
    for program in programs:
        try:
            module = ast.parse(program)
        except (SyntaxError, ValueError):
            continue
        if module.body and isinstance(module.body[-1], ast.Expr):
            tidy.add(ast.unparse(module))
    return sorted(tidy, key=lambda text: (len(text), text))[:_MOST_SEEDS]


def _last(module: ast.Module) -> ast.expr:
    statement = module.body[-1]
    assert isinstance(statement, ast.Expr)
    return statement.value


def _with_options(seed: str, options: Sequence[tuple[str, str]]) -> Iterator[_Labelled]:
    for name, value in options:
        module = ast.parse(seed)
        call = _last(module)
        if isinstance(call, ast.Call) and _shortest([value]):
            call.keywords = [keyword for keyword in call.keywords if keyword.arg != name]
            call.keywords.append(ast.keyword(name, ast.parse(value, mode="eval").body))
            yield ast.unparse(module), f"with {name}"


def _varied(seed: str, numbers: list[int], words: list[str]) -> Iterator[_Labelled]:
    """One literal changed at a time: each gets its first change before any gets its second."""
    text = seed.encode()
    starts = [0, *(found.end() for found in re.finditer(b"\n", text))]

    def changes(node: ast.expr) -> Iterator[_Labelled]:
        start = starts[node.lineno - 1] + node.col_offset
        end = starts[node.lineno - 1] + (node.end_col_offset or 0)
        for value, label in _alternatives(node, numbers, words):
            changed = text[:start] + f"({value})".encode() + text[end:]
            yield ast.unparse(ast.parse(changed)), label and f"for {label}"

    literals = [
        node for statement in reversed(ast.parse(seed).body) for node in _literals(statement)
    ]
    return (found for row in zip_longest(*map(changes, literals)) for found in row if found)


def _literals(node: ast.AST) -> Iterator[ast.expr]:
    if isinstance(node, (ast.Constant, *_COLLECTIONS)) or _is_negative(node):
        yield node
    is_slices = isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Tuple)
    if not (is_reference(node) or is_slices or _is_negative(node)):
        for child in ast.iter_child_nodes(node):
            yield from _literals(child)


def _is_negative(node: ast.AST) -> TypeGuard[ast.UnaryOp]:
    return isinstance(node, ast.UnaryOp) and bool(re.fullmatch(r"-[\d.]+", ast.unparse(node)))


def _alternatives(node: ast.expr, numbers: list[int], words: list[str]) -> list[_Labelled]:
    if _is_negative(node):
        node = ast.Constant(ast.literal_eval(node))
    match node:
        case ast.Constant(value=bool(value)):
            return [(repr(not value), "")]
        case ast.Constant(value=int(value) | float(value)):
            near = [number + step for number in numbers for step in (0, -1, 1)]
            found = dict.fromkeys([0, 1, -1, value + 1, value - 1, *near, value * 2])
            names = {0: "zero", -1: "a negative number"}
            return [
                (repr(type(value)(n)), names.get(int(n), "") if n == int(n) else "") for n in found
            ]
        case ast.Constant(value=str(value)):
            texts = [*words, value.swapcase(), f" {value} ", value[:1], *(value + w for w in words)]
            return [
                ("''", "an empty string"),
                *((repr(text), "") for text in texts),
                ("None", "none"),
            ]
        case ast.Constant(value=bytes(value)):
            return [("b''", "empty bytes"), (repr(value[:1]), "")]
        case ast.Constant(value=None):
            return [("0", "zero"), ("'a'", "")]
        case ast.Dict():
            return [("{}", "an empty dict"), ("None", "none")]
        case ast.List(elts=elements) | ast.Tuple(elts=elements):
            form = "[{}]" if isinstance(node, ast.List) else "({})"
            items = [f"{ast.unparse(element)}," for element in elements]
            options = [
                ([], "no items"),
                (items[:1], "one item"),
                (items[::-1], ""),
                (items + items[:1], ""),
            ]
            return [(form.format("".join(chosen)), label) for chosen, label in options]
    return []


def _case(program: str, label: str) -> CallCase:
    """An argument that the call could change gets a name, so that it can be looked at after."""
    module = ast.parse(program)
    call = _last(module)
    setup = [ast.unparse(statement) for statement in module.body[:-1]]
    watched = ["subject"] if setup else []
    for position, argument in enumerate(call.args) if isinstance(call, ast.Call) else ():
        name = _NAMES.get(type(argument))
        if name and name not in watched and isinstance(call, ast.Call):
            setup.append(f"{name} = {ast.unparse(argument)}")
            watched.append(name)
            call.args[position] = ast.Name(name)
    return CallCase("\n".join(setup), ast.unparse(call), tuple(watched), label)
