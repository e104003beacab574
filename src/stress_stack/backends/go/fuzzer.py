"""Puts a function, or a fuzz test of the repository, under Go's own fuzzing."""

import codecs
import re
from collections.abc import Iterator, Sequence
from posixpath import dirname, join

from stress_stack.backends.fuzzer import (
    PROGRAM,
    RECORD,
    FuzzBuild,
    FuzzEntry,
    Fuzzer,
    Recording,
    parameters_of,
    template,
    with_first_statement,
)
from stress_stack.backends.go.syntax import syntax
from stress_stack.domain.files import Files, Layout
from stress_stack.domain.symbols import Symbol, SymbolKind
from stress_stack.domain.text import decode
from stress_stack.store.trees import Edit, Tree

_SCRIPTS = "stress_stack.backends.go.scripts"
_INPUT = re.compile(r"(\w+) (string|\[\]byte|\[\]uint8|io\.Reader)")
# The harness passes a zero value for each, or a pointer to one.
_OPTIONAL = re.compile(r"\w+ (\.\.\..*|any|interface\{\}|bool|u?int\d*|\*[\w.]+|[A-Z]\w*Options?)")
_FUZZ_TEST = re.compile(r"func Fuzz\w*\((\w+) \*testing\.F\)")
_OWN_TEST = "func FuzzHunt(f *hunttesting.F) {{ huntFuzz(f, {name}) }}\n"
_BRIDGE = """\
package {package}

import huntharness "HARNESS"
import hunttesting "testing"

func huntAdd(f *hunttesting.F, seed ...interface{{}}) {{}}
func huntFuzz(f *hunttesting.F, target interface{{}}) {{ huntharness.Fuzz(f, target) }}
"""
# This is what `go test -fuzz` builds, except that the standard library is not instrumented. It is
# then compiled already, and its branches don't fill the corpus.
_BUILD = f"""\
harness=$(go list ./hunt_harness) && sed -i "s|HARNESS|$harness|" hunt_harness_test.go &&
go test -c -vet=off -o {PROGRAM} -gcflags=all=-d=libfuzzer -gcflags=std= -gcflags="$harness=" .
"""
_STORED = re.compile(rb'^(?:\[\]byte|string)\("(.*)"\)\r?$', re.MULTILINE)
_RUNE = re.compile(rb"\\(?:u([0-9a-f]{4})|U([0-9a-f]{8})|.)")


class GoFuzzer(Fuzzer):
    engine = "go-fuzz"

    def entries_in(self, path: str, files: Files, layout: Layout) -> Iterator[FuzzEntry]:
        is_test = path.endswith("_test.go")
        if not (layout.is_own_code(path) or (is_test and b"testing.F" in files[path])):
            return
        for symbol in syntax().outline(path, files[path]):
            call, given = f"{path}:{symbol.name}", _input_of(symbol)
            if is_test and _FUZZ_TEST.match(symbol.signature):
                yield FuzzEntry(call, path, symbol.name, symbol, "bytes", is_fuzz_target=True)
            elif given and not is_test:
                yield FuzzEntry(call, path, symbol.name, symbol, "bytes")

    def recording(self, entry: FuzzEntry, tree: Tree, layout: Layout) -> Recording | None:
        if not (entry.symbol and (given := _input_of(entry.symbol))) or given[1] == "_":
            return None
        name, source = given[1], tree[entry.path]
        is_stream = given[2] == "io.Reader"
        statement = (
            f"{name} = huntRecordAll({name});" if is_stream else f"huntRecord([]byte({name}));"
        )
        recorder = template(_SCRIPTS, "recorder.go.in", PACKAGE=_package(source), RECORD=RECORD)
        return Recording(
            {
                entry.path: with_first_statement(source, entry.symbol, statement),
                join(dirname(entry.path), "hunt_recorder.go"): recorder,
            }
        )

    def build(
        self,
        entry: FuzzEntry,
        tree: Tree,
        layout: Layout,
        test_options: Sequence[str],
        expected: Sequence[str],
    ) -> FuzzBuild:
        folder, source = dirname(entry.path), tree[entry.path]
        edits: dict[str, Edit]
        if entry.symbol and entry.is_fuzz_target:
            edits, own_test = {entry.path: _redirected(source, entry.symbol)}, ""
        else:
            # The package's own tests are not needed, and their TestMain may do anything.
            tests = (p for p in tree if dirname(p) == folder and p.endswith("_test.go"))
            edits, own_test = dict.fromkeys(tests), _OWN_TEST.format(name=entry.name)
        bridge = _BRIDGE.format(package=_package(source)) + own_test
        edits[join(folder, "hunt_harness_test.go")] = bridge.encode()
        edits[join(folder, "hunt_harness/harness.go")] = template(_SCRIPTS, "harness.go.in")
        replay = f"HUNT_INPUT={{file}} exec {PROGRAM} -test.run='^FuzzHunt$' >&2"
        return FuzzBuild(_BUILD, edits, folder=folder, replay=replay)

    def stored_input(self, content: bytes) -> bytes:
        """As the harness parts an input among several arguments."""
        if not content.startswith(b"go test fuzz v1"):
            return content
        return b"\0".join(map(_unquoted, _STORED.findall(content)))


def _input_of(symbol: Symbol) -> re.Match[str] | None:
    """Its first parameter's name and type, if the harness can call it."""
    if symbol.kind is not SymbolKind.FUNCTION:
        return None
    first, *others = parameters_of(symbol.signature, symbol.name) or [""]
    return _INPUT.fullmatch(first) if all(map(_OPTIONAL.fullmatch, others)) else None


def _package(source: bytes) -> str:
    found = re.search(r"(?m)^package (\w+)", decode(source))
    return found[1] if found else "main"


def _redirected(source: bytes, test: Symbol) -> bytes:
    """The file, in which the fuzz test hands its function to the harness and adds no seeds."""
    lines = source.split(b"\n")
    own = b"\n".join(lines[test.start - 1 : test.end])
    f = _FUZZ_TEST.findall(test.signature)[0].encode()
    own = own.replace(f"func {test.name}(".encode(), b"func FuzzHunt(", 1)
    own = re.sub(rb"\b%s\.(Fuzz|Add)\(" % f, rb"hunt\1(%s, " % f, own)
    return b"\n".join([*lines[: test.start - 1], own, *lines[test.end :]])


def _unquoted(text: bytes) -> bytes:
    def encoded(escape: re.Match[bytes]) -> bytes:
        digits = escape[1] or escape[2]
        return chr(min(int(digits, 16), 0x10FFFF)).encode(errors="replace") if digits else escape[0]

    return codecs.escape_decode(_RUNE.sub(encoded, text), "ignore")[0]
