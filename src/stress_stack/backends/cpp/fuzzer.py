"""Puts a function, or a fuzz target of the repository, under libFuzzer, with ASan and UBSan."""

import json
import re
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from posixpath import dirname

from stress_stack.backends.config_files import join
from stress_stack.backends.cpp.cmake_language import MANIFEST
from stress_stack.backends.cpp.runner.cmake import cmake_command
from stress_stack.backends.cpp.runner.source_files import UNITS
from stress_stack.backends.cpp.syntax import syntax
from stress_stack.backends.fuzzer import (
    BUILD_FILES,
    PROGRAM,
    RECORD,
    WORK,
    FuzzBuild,
    FuzzEntry,
    Fuzzer,
    Recording,
    parameters_of,
    template,
    with_first_statement,
)
from stress_stack.domain.files import Files, Layout
from stress_stack.domain.symbols import Symbol, SymbolKind
from stress_stack.sandbox.process import PROJECT, TREE
from stress_stack.store.trees import Tree

_SCRIPTS = "stress_stack.backends.cpp.scripts"
_TARGET = "LLVMFuzzerTestOneInput"
_BYTES = re.compile(r"((un)?signed )?char|(std::)?u?int8_t|void|byte|u8")
_NUMBER = re.compile(r"((un)?signed|int|long|short| )+|(std::)?(s?size_t|u?int\d+_t)|\w*[bB]ool")
_LENGTH = re.compile(r"(?i)len|size|sz|count|bytes| n$")
_CLASSES = {
    "string": "std::string {0}((const char *)hunt_data, hunt_size);",
    "string_view": "std::string_view {0}((const char *)hunt_data, hunt_size);",
    "istream": "std::istringstream {0}(std::string((const char *)hunt_data, hunt_size));",
    "vector<uint8_t>": "std::vector<uint8_t> {0}(hunt_data, hunt_data + hunt_size);",
}
_OUTPUT_BYTES = 4096
# The standard library throws these for a fault of its caller's.
_FAULTS = ("std::out_of_range", "std::length_error", "std::bad_alloc")


@dataclass(frozen=True)
class _Parameter:
    kind: str
    """Its type, without qualifiers and stars."""
    stars: int
    is_const: bool
    name: str

    @classmethod
    def of(cls, text: str) -> "_Parameter":
        plain = re.sub(r"\b(const|restrict|__restrict)\b|[*&]|\[\w*\]", " ", text).split()
        name = plain.pop() if plain[1:] else ""
        stars = text.count("*") + text.count("[")
        return cls(" ".join(plain), stars, "const" in text.partition("*")[0].split(), name)

    @property
    def is_buffer(self) -> bool:
        return self.stars == 1 and bool(_BYTES.fullmatch(self.kind))

    @property
    def is_number(self) -> bool:
        return not self.stars and bool(_NUMBER.fullmatch(self.kind))

    @property
    def is_length(self) -> bool:
        return self.is_number and bool(_LENGTH.search(f"{self.kind} {self.name}"))


@dataclass(frozen=True)
class _Call:
    set_up: str
    arguments: str
    recorded: str
    """The address and the length of the input, as the function itself sees them."""
    is_text: bool


class ClangFuzzer(Fuzzer):
    engine = "libFuzzer"
    programs = ("clang", "clangxx", "compiler-rt", "llvm-tools")

    def entries_in(self, path: str, files: Files, layout: Layout) -> Iterator[FuzzEntry]:
        is_target = _TARGET.encode() in files[path]
        for symbol in (
            syntax().outline(path, files[path]) if is_target or layout.is_own_code(path) else ()
        ):
            name = symbol.shown_name
            if name == _TARGET:
                yield FuzzEntry(f"{path}:{name}", path, name, symbol, "bytes", is_fuzz_target=True)
            elif not is_target and _call_of(symbol):
                yield FuzzEntry(f"{path}:{name}", path, name, symbol, "bytes")

    def find(self, call: str, files: Files, layout: Layout) -> list[FuzzEntry]:
        """A spec can't tell overloads apart, so the first stands for them."""
        found = reversed(super().find(call, files, layout))
        return list({entry.call: entry for entry in found}.values())

    def recording(self, entry: FuzzEntry, tree: Tree, layout: Layout) -> Recording | None:
        call = _call_of(entry.symbol) if entry.symbol and not entry.is_fuzz_target else None
        if not (entry.symbol and call and call.recorded):
            return None
        # A declaration, since in C89 no statement may come before the function's own.
        statement = f"int hunt_seen __attribute__((unused)) = hunt_record({call.recorded});"
        source = with_first_statement(tree[entry.path], entry.symbol, statement)
        source = f'#include "{PROJECT}/recorder.h"\n'.encode() + source.removeprefix(BOM_UTF8)
        recorder = template(_SCRIPTS, "recorder.h", RECORD=RECORD)
        return Recording({entry.path: source}, {"recorder.h": recorder})

    def build(
        self,
        entry: FuzzEntry,
        tree: Tree,
        layout: Layout,
        test_options: Sequence[str],
        expected: Sequence[str],
    ) -> FuzzBuild:
        edits = {}
        if entry.symbol and not entry.is_fuzz_target and (call := _call_of(entry.symbol)):
            edits[entry.path] = _with_entry(tree[entry.path], entry.symbol, call, expected)
        configure = cmake_command(join(TREE, layout.root), f"{WORK}/cmake", test_options)
        own = [path for path in tree if layout.is_own_code(path)]
        is_c = not any(path.endswith(UNITS[1:]) for path in own)
        settings = {
            "configure": configure if join(layout.root, MANIFEST) in tree else [],
            "file": join(TREE, entry.path),
            "is_c": entry.path.endswith(".c") or (is_c and entry.path.endswith(".h")),
            "own": [join(TREE, path) for path in own if path.endswith(UNITS)],
            "includes": sorted({join(TREE, dirname(p)) for p in own if not p.endswith(UNITS)}),
            "work": WORK,
            "program": PROGRAM,
        }
        files = {
            "settings.json": json.dumps(settings).encode(),
            "build.py": template(_SCRIPTS, "build_fuzzer.py"),
            "prelude.h": template(_SCRIPTS, "prelude.h"),
        }
        return FuzzBuild(f"python3 {BUILD_FILES}/build.py", edits, files)


def _call_of(symbol: Symbol) -> _Call | None:
    """None unless its first parameter is the input, and each other one is safe to leave empty."""
    if symbol.kind is not SymbolKind.FUNCTION or symbol.signature.startswith("template"):
        return None
    written = parameters_of(symbol.signature, symbol.shown_name)
    rest = [_Parameter.of(text) for at, text in enumerate(written) if not at or "=" not in text]
    call = _input_of(rest) if rest else None
    arguments = [call.arguments] if call else []
    while call and rest:
        parameter = rest.pop(0)
        if parameter.is_number:
            arguments.append("0")
        elif parameter.is_buffer and not parameter.is_const and rest and rest.pop(0).is_length:
            arguments.append(f"({parameter.kind} *)hunt_empty({_OUTPUT_BYTES}), {_OUTPUT_BYTES}")
        elif (
            parameter.stars
            and not parameter.is_buffer
            and (parameter.stars > 1 or not parameter.is_const)
        ):
            kind = f"{'const ' * parameter.is_const}{parameter.kind} {'*' * parameter.stars}"
            arguments.append(f"({kind})hunt_empty(sizeof *({kind})0)")
        else:
            return None
    return call and _Call(call.set_up, ", ".join(arguments), call.recorded, call.is_text)


def _input_of(parameters: list[_Parameter]) -> _Call | None:
    """It takes the input's parameters off the list."""
    first = parameters.pop(0)
    name, cast = first.name, f"({first.kind} *)hunt_copy"
    if not first.stars and (form := _CLASSES.get(first.kind.replace("std::", ""))):
        recorded = "" if "istream" in first.kind else f"{name}.data(), {name}.size()"
        return _Call(form.format("hunt_input"), "hunt_input", recorded, False)
    if not first.is_buffer:
        return None
    if parameters and parameters[0].is_length:
        return _Call("", f"{cast}, hunt_size", f"{name}, {parameters.pop(0).name}", False)
    if first.kind == "char" and first.is_const:
        return _Call("", cast, f"{name}, {name} ? __builtin_strlen({name}) : 0", True)
    return None


def _with_entry(source: bytes, symbol: Symbol, call: _Call, expected: Sequence[str]) -> bytes:
    """libFuzzer's entry follows the function, where its namespace and its static names are seen."""
    refusals = [name.replace(".", "::") for name in expected]
    catches = "".join(f"catch (const {name} &) {{ hunt_refused(); }} " for name in refusals)
    if not expected:
        catches = "".join(f"catch (const {name} &) {{ hunt_faulty = 1; }} " for name in _FAULTS)
        catches += "catch (...) { hunt_refused(); }"
    entry = template(
        _SCRIPTS,
        "entry.h",
        TERMINATED=str(int(call.is_text)),
        CALL=f"{call.set_up} (void){symbol.shown_name}({call.arguments});",
        CATCHES=catches,
        LINE=str(symbol.end + 1),
    )
    lines = source.split(b"\n")
    return b"\n".join([*lines[: symbol.end], entry.rstrip(), *lines[symbol.end :]])
