"""Finds the functions that atheris can be given, and what their docs and tests say of them."""

import ast
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from posixpath import dirname
from typing import Literal

from stress_stack.backends.config_files import join
from stress_stack.backends.fuzzer import (
    RECORD,
    EngineDownload,
    FuzzEntry,
    Fuzzer,
    Recording,
    is_reader,
    template,
)
from stress_stack.backends.python.layout import module_name
from stress_stack.backends.python.lock.recipes import PYTHON, UV_SETTINGS
from stress_stack.backends.python.project_files import parse_quietly
from stress_stack.backends.python.syntax.dialect import syntax
from stress_stack.domain.files import Files, Layout, Role
from stress_stack.domain.symbols import Symbol, SymbolKind
from stress_stack.domain.text import decode
from stress_stack.sandbox.process import OUTPUTS
from stress_stack.store.trees import Tree

_DOWNLOAD = f"""\
set -eu
{UV_SETTINGS}
uv pip install --quiet --python {PYTHON} --only-binary :all: --target {OUTPUTS} 'atheris>=2.3,<4'
# These are for extension modules that were built with a sanitizer.
rm -f {OUTPUTS}/*san*.so {OUTPUTS}/*.a
"""
_SET_UP = re.compile(rb"\bSetup\(\s*[\w.]+\s*,\s*(?:[\w.]+\()?(\w+)")
_TEXT_NAMES = re.compile(
    r"s|src|(\w+_)?(text|txt|string|str|source|sql|markup|content|document|expr\w*|line|input)"
)
_NO_TEXT_NAMES = re.compile(r"o|obj|f|fp|fh|node|tree|args|argv|parser|\w*(path|file|dir|name)\w*")
_READS_FILE = (
    rb"""\bopen\(\s*%(name)s\s*(\)|,\s*(encoding|(mode=)?['"]r))"""
    rb"|\b%(name)s\)?\.read_(text|bytes)\("
)
_WRITERS = {
    "loads": ("dumps",),
    "parse": ("unparse", "serialize", "dumps", "stringify"),
    "decode": ("encode",),
    "deserialize": ("serialize",),
    "unpack": ("pack",),
    "unpackb": ("packb",),
    "from_string": ("to_string",),
    "fromstring": ("tostring",),
}
_ERROR = r"\b[A-Z]\w*(?:Error|Exception)\b"
_MOST_ROOT_ERRORS = 3
"""If a project has so few errors that all its others descend from, each counts as a refusal."""
_BUILT_IN_REFUSALS = frozenset(
    {"ValueError", "SyntaxError", "NotImplementedError", "EOFError", "OverflowError"}
    | {"UnicodeError", "UnicodeDecodeError", "UnicodeEncodeError"}
)
"""Any other built-in error is a fault, or is about the type of an argument."""


class AtherisFuzzer(Fuzzer):
    engine = "atheris"

    def entries(self, files: Files, layout: Layout, word: str = "") -> list[FuzzEntry]:
        return [_described(e, files, layout) for e in super().entries(files, layout, word)]

    def entries_in(self, path: str, files: Files, layout: Layout) -> Iterator[FuzzEntry]:
        source = files[path]
        if b"atheris" in source and (found := _SET_UP.search(source)):
            name = found[1].decode()
            yield FuzzEntry(f"{path}:{name}", path, name, None, "bytes", is_fuzz_target=True)
        elif layout.role(path) is Role.SOURCE:
            for symbol in syntax().outline(path, source):
                if takes := _takes(symbol, files, layout):
                    call = f"{_public_module(symbol, files, layout)}:{symbol.name}"
                    yield FuzzEntry(call, path, symbol.name, symbol, takes)

    def find(self, call: str, files: Files, layout: Layout) -> list[FuzzEntry]:
        """Any function can be named, even one of an installed package. The sandbox imports it."""
        place, _, name = call.partition(":")
        is_file = place.endswith(".py") and place in files
        top = place.partition(".")[0]
        own = [
            entry
            for entry in super().find(call, files, layout)
            if (entry.path == place if is_file else re.split("[.:]", entry.call)[0] == top)
        ]
        entry = own[0] if own else _described(FuzzEntry(call, name=name), files, layout)
        return [replace(entry, call=call)]

    def recording(self, entry: FuzzEntry, tree: Tree, layout: Layout) -> Recording | None:
        tests = tuple(_tests_of(entry.short_name, tree, layout))
        if entry.is_fuzz_target or not any(layout.role(path) is Role.TEST for path in tree):
            return None
        call = entry.call
        if call.partition(":")[0] in tree:
            call = f"{module_name(call.partition(':')[0], layout)}:{entry.name}"
        recorder = template(
            "stress_stack.backends.python.scripts", "record_inputs.py", CALL=call, RECORD=RECORD
        )
        layer = {"site/hunt_recorder.py": recorder, "site/zz-hunt.pth": b"import hunt_recorder\n"}
        return Recording({}, layer, tuple(t for t in tests if b"def test" in tree[t]))

    def download(self, entry: FuzzEntry, tree: Tree) -> EngineDownload:
        return EngineDownload(_DOWNLOAD)


def _takes(symbol: Symbol, files: Files, layout: Layout) -> Literal["text", "bytes", "path"] | None:
    """By its first parameter's type, or else by what the tests pass, or else by its name."""
    match _parsed(f"{symbol.signature.rstrip(':')}: ...".encode()).body:
        case [ast.FunctionDef() | ast.AsyncFunctionDef() as function]:
            given = function.args
        case _:
            return None
    named = [*given.posonlyargs, *given.args]
    is_class_level = re.search(r"@(static|class)method", symbol.signature)
    if symbol.kind is SymbolKind.METHOD and is_class_level:
        named = named[is_class_level[1] == "class" :]
    elif symbol.kind is not SymbolKind.FUNCTION or "#" in symbol.name:
        return None
    if not named or len(named) - len(given.defaults) > 1 or None in given.kw_defaults:
        return None
    body = b"\n".join(files[symbol.path].split(b"\n")[symbol.start - 1 : symbol.end])
    if re.search(_READS_FILE % {b"name": named[0].arg.encode()}, body):
        return "path"
    if named[0].annotation:
        kinds = re.split(r"[|,]|Union\[|Optional\[", ast.unparse(named[0].annotation))
        words = {kind.strip(" ]'\"").rpartition(".")[2] for kind in kinds}
        if re.search(r"path|file|dir", named[0].arg):
            return None
        if words & {"str", "AnyStr", "Text"}:
            return "text"
        return "bytes" if words & {"bytes", "bytearray", "Buffer", "ByteString"} else None
    name = symbol.name.rpartition(".")[2]
    if _NO_TEXT_NAMES.fullmatch(named[0].arg):
        return None
    call = re.compile(rb"\b%s\(\s*([rbfu]*)['\"]" % re.escape(name).encode())
    tests = _tests_of(name, files, layout)
    if prefixes := {prefix for path in tests for prefix in call.findall(files[path])}:
        return "bytes" if all(b"b" in prefix for prefix in prefixes) else "text"
    return "text" if _TEXT_NAMES.fullmatch(named[0].arg) or is_reader(name) else None


def _described(entry: FuzzEntry, files: Files, layout: Layout) -> FuzzEntry:
    if entry.is_fuzz_target:
        return entry
    named = list(re.findall(_ERROR, entry.symbol.doc)) if entry.symbol else []
    for path in _tests_of(entry.short_name, files, layout):
        named += [e for e, words in _demanded_errors(files[path]) if entry.short_name in words]
    sources = (path for path in files if layout.role(path) is Role.SOURCE)
    classes = [(path, *each) for path in sources for each in _classes(files[path])]
    roots = [name for _, name, base in classes if re.fullmatch(_ERROR, name) and _is_built_in(base)]
    named += roots if entry.path and len(roots) <= _MOST_ROOT_ERRORS else []
    own = {name: f"{module_name(path, layout)}.{name}" for path, name, _ in reversed(classes)}
    found = (name if name in _BUILT_IN_REFUSALS else own.get(name) for name in dict.fromkeys(named))
    module, _, name = entry.call.partition(":")
    # Where there is a `loads`, `dumps` is its inverse and no other reader's.
    taken = {"dumps"} if name != "loads" and _has(f"{module}:loads", files, layout) else set()
    writers = (f"{module}:{each}" for each in _WRITERS.get(name, ()) if each not in taken)
    may_pair = entry.path and entry.takes != "path"
    writer = next((each for each in writers if may_pair and _has(each, files, layout)), None)
    return replace(entry, expected=tuple(filter(None, found)), round_trip=writer)


@lru_cache(maxsize=1024)
def _demanded_errors(tests: bytes) -> list[tuple[str, frozenset[str]]]:
    """Each error that a file of tests demands, with the words of the code that must raise it."""
    found: list[tuple[str, frozenset[str]]] = []
    for node in ast.walk(_parsed(tests)) if re.search(rb"(?i)raises", tests) else ():
        if isinstance(node, ast.With | ast.AsyncWith):
            demands, code = [item.context_expr for item in node.items], node.body
        elif isinstance(node, ast.Call):
            demands, code = [node], [ast.Expr(given) for given in node.args[1:]]
        else:
            continue
        for demand in demands:
            match demand:
                case ast.Call(ast.Name(name) | ast.Attribute(attr=name), [error, *_]) if (
                    "raises" in name.lower()
                ):
                    words = frozenset(re.findall(r"\w+", " ".join(map(ast.unparse, code))))
                    errors = re.findall(r"\b[A-Z]\w*\b(?!\.)", ast.unparse(error))
                    found += [(each, words) for each in errors]
    return found


@lru_cache(maxsize=4096)
def _classes(source: bytes) -> list[tuple[str, str]]:
    """The name and the first base of each class at the top of a file."""
    return re.findall(r"(?m)^class (\w+)\(\s*([\w.]+)", decode(source))


def _is_built_in(name: str) -> bool:
    return name == "Exception" or name in _BUILT_IN_REFUSALS


def _tests_of(name: str, files: Files, layout: Layout) -> Iterator[str]:
    tests = (path for path in files if path.endswith(".py") and layout.role(path) is Role.TEST)
    return (path for path in tests if name.encode() in files[path])


def _public_module(symbol: Symbol, files: Files, layout: Layout) -> str:
    """The outermost package that imports it from where it is defined."""
    path, name = symbol.path, symbol.name.partition(".")[0]
    best, folder = path, dirname(path)
    while (package := join(folder, "__init__.py")) in files and folder:
        origin = module_name(best, layout).rpartition(".")[2]
        for node in ast.walk(_parsed(files[package])):
            if isinstance(node, ast.ImportFrom) and origin in (node.module or "").split("."):
                names = {alias.name for alias in node.names if alias.asname in (None, alias.name)}
                best = package if name in names else best
        folder = dirname(folder)
    return module_name(best, layout)


def _has(call: str, files: Files, layout: Layout) -> bool:
    """Whether the module defines or imports that name."""
    module, _, name = call.partition(":")
    places = (join(root, module.replace(".", "/")) for root in layout.import_roots)
    paths = (p for place in places for p in (f"{place}.py", f"{place}/__init__.py") if p in files)
    return any(
        getattr(node, "asname", None) == name or getattr(node, "name", None) == name
        for path in paths
        for top in _parsed(files[path]).body
        for node in (top.names if isinstance(top, ast.ImportFrom) else [top])
    )


@lru_cache(maxsize=256)
def _parsed(source: bytes) -> ast.Module:
    """Empty for what this Python can't read."""
    try:
        return parse_quietly(decode(source))
    except (SyntaxError, ValueError, RecursionError):
        return ast.Module([], [])
