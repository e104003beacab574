"""The suite that every dialect with braces must pass, with real compilers as its judges."""

import gc
import os
import random
import subprocess
from codecs import BOM_UTF8
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from tree_sitter import Node, Tree

from stress_stack.domain.files import Layout
from stress_stack.domain.symbols import Cases, Symbol, SymbolKind
from stress_stack.syntax.protocol import Scaffold, Syntax
from support.sandboxes import require

_EDGE_MARKS = {"calls": "", "inherits": "^", "imports": "+"}
_MORE_THAN_A_CACHE_HOLDS = 300


@dataclass(frozen=True)
class Sample:
    """Each has a public `score`, the only caller of a private `weigh`, with a local `total`."""

    syntax: Syntax
    path: str
    source: bytes
    names: tuple[str, ...]
    check: str = ""
    """Compiles the file, with warnings as errors."""
    run: str = ""
    """Exits with 0 if `score` is right."""


@dataclass(frozen=True)
class Commit:
    syntax: Syntax
    diff: str
    """Files, each under `== path`, with `+` and `-` lines. Only the answer says `secret`."""
    command: str
    stubs: tuple[str, ...]

    def files(self, sign: str) -> dict[str, bytes]:
        found = {}
        for part in self.diff.split("\n== ")[1:]:
            path, *lines = part.rstrip().split("\n")
            if kept := [line[1:] for line in lines if line[:1] in ("", " ", sign)]:
                found[path] = "\n".join([*kept, ""]).encode()
        return found

    def scaffold(self, newline: bytes = b"\n") -> Scaffold:
        before, after = (
            {path: text.replace(b"\n", newline) for path, text in self.files(sign).items()}
            for sign in "-+"
        )
        tests = tuple(path for path in after if "check" in path)
        layout = Layout((".go", ".rs", "js", ".ts", ".c", ".h", ".cpp"), test_files=tests)
        return self.syntax.scaffold(before, after, layout, tests)


class FileOfTests:
    """A file of tests, whose lines are named by some words on them."""

    def __init__(self, syntax, text):
        self.syntax, self.text = syntax, dedent(text)

    def line(self, words):
        return self.text[: self.text.index(words)].count("\n") + 1

    def example(self, *places, failing=(0,), new=(), most=1):
        cases = Cases(failing, frozenset(map(self.line, new)), most)
        return self.syntax.example(self.text.encode(), [*map(self.line, places)], cases)

    def code(self, *places, **cases):
        return self.example(*places, **cases).code.split("\n")

    def checks(self, place):
        return self.syntax.checks(self.text.encode(), self.line(place))


class DialectConformance:
    """A back end's tests subclass this, and give these attributes."""

    syntax: Syntax
    samples: tuple[Sample, ...]
    commits: Mapping[str, Commit]
    tests: FileOfTests
    project: Mapping[str, str]
    """After `//>` a line lists its edges: the targets of calls, `^base` and `+imported file`."""
    call: tuple[str, str]
    """The ids of a caller and its callee in `project`."""
    circular: tuple[str, str]
    """The path and the text of a file whose declarations lead back to themselves."""
    chain: tuple[str, str]
    """Likewise of a file in which `%s` may be any number of calls `.g()`."""
    numbered: tuple[str, str]
    """A suffix, and the text of a file with one call. `{n}` makes its names differ."""

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        choices = {
            "sample": {each.path: each for each in self.samples},
            "compiled": {each.path: each for each in self.samples if each.check},
            "runnable": {each.path: each for each in self.samples if each.run},
            "commit": self.commits,
        }
        for name in choices.keys() & metafunc.fixturenames:
            metafunc.parametrize(name, choices[name].values(), ids=list(choices[name]))

    def test_outline(self, sample: Sample) -> None:
        symbols = sample.syntax.outline(sample.path, sample.source)
        assert tuple(symbol.name for symbol in symbols) == sample.names
        score = named(sample, "score")
        assert score.doc == "Score rates a word."
        assert score.public and not named(sample, "weigh").public
        assert score.body_start == min(lines_with(sample, b"total"))
        assert "score(" in score.signature.lower() and "total" not in score.signature

    def test_a_file_reads_alike_however_it_was_saved(self, sample: Sample) -> None:
        syntax, path, source = sample.syntax, sample.path, sample.source
        for saved in (source.replace(b"\n", b"\r\n"), BOM_UTF8 + source, source + b"/* caf\xe9 */"):
            assert syntax.outline(path, saved) == syntax.outline(path, source)
            assert syntax.code_lines(saved) == syntax.code_lines(source)
            assert syntax.vocabulary(saved) == syntax.vocabulary(source)
            assert syntax.is_equivalent(saved, source)

    def test_code_lines(self, sample: Sample) -> None:
        code = sample.syntax.code_lines(sample.source)
        assert lines_with(sample, b"total", b"none") <= code
        silent = (b"rates", b"import ", b"#include", b"use core", b"require(", b"expected", b"utf8")
        assert code.isdisjoint(lines_with(sample, *silent))
        assert sample.syntax.code_lines(sample.source, frozenset({min(code), 999})) == {min(code)}

    def test_equivalence(self, sample: Sample) -> None:
        source, same = sample.source, sample.syntax.is_equivalent
        assert same(source, source.replace(b"rates", b"judges").replace(b" > ", b"  /* ! */ > "))
        assert not same(source, source.replace(b" > ", b" >= "))
        assert not same(source, source.replace(b"none", b"no ne"))

    def test_vocabulary(self, sample: Sample) -> None:
        whole = sample.syntax.vocabulary(sample.source)
        assert {"total", "weigh"} <= whole.names and "rates" not in whole.names
        assert "total" not in whole.members
        assert "none" in {text.strip() for text in whole.texts}
        some = sample.syntax.vocabulary(sample.source, lines_with(sample, b"total")).names
        assert "total" in some and some < whole.names

    @settings(
        max_examples=25,
        derandomize=True,
        deadline=None,
        database=None,
        suppress_health_check=[HealthCheck.differing_executors],
    )
    @given(data=st.data())
    def test_damaged_text_is_no_error(self, sample: Sample, data: st.DataObject) -> None:
        syntax, path, source = sample.syntax, sample.path, sample.source
        start = data.draw(st.integers(0, len(source)))
        end = start + data.draw(st.integers(0, 200))
        noise = data.draw(
            st.sampled_from([b"", b"{", b")", b'"', b"/*", b"\xff", b"\0", b"\n#endif\n"])
        )
        damaged = source[:start] + noise + source[end:]
        last = damaged.count(b"\n") + 1
        symbols = syntax.outline(path, damaged)
        assert len({symbol.name for symbol in symbols}) == len(symbols)
        for symbol in symbols:
            assert 1 <= symbol.start <= symbol.body_start <= symbol.end <= last
            syntax.cut(damaged, symbol)
        assert all(
            each.apply(damaged) != damaged for each in syntax.mutants(path, damaged, range(99))
        )
        assert syntax.code_lines(damaged) <= set(range(1, last + 1))
        syntax.trivial_bodies(damaged, symbols)
        syntax.paraphrase({}, {path: damaged}, [path])
        test, layout = f"test_{path}", Layout((path,), test_files=(f"test_{path}",))
        for before, after in ((damaged, source), (source, damaged)):
            syntax.scaffold(
                {path: before}, {path: after, test: b"x = Score(score(Cart))"}, layout, [test]
            )

    def test_each_cut_compiles(self, compiled: Sample, tmp_path: Path) -> None:
        for symbol in functions(compiled).values():
            cut = compiled.syntax.cut(compiled.source, symbol)
            assert cut != compiled.source
            assert complaint(compiled, tmp_path, cut) is None

    def test_a_cut_keeps_the_signature_and_names_no_helper(self, sample: Sample) -> None:
        score = functions(sample)["score"]
        cut = sample.syntax.cut(sample.source, score)
        left = functions(sample, cut)["score"]
        assert (left.signature, left.doc) == (score.signature, score.doc)
        assert b"total" not in cut and cut.count(b"weigh") == 1

    def test_a_cut_fails_where_a_paraphrase_passes(self, runnable: Sample, tmp_path: Path) -> None:
        other = runnable.syntax.paraphrase({}, {runnable.path: runnable.source}, [runnable.path])
        assert shell(runnable.run, tmp_path, other) is None
        cut = runnable.syntax.cut(runnable.source, functions(runnable)["score"])
        said = shell(f"{runnable.run} || (echo status $?; exit 1)", tmp_path, {runnable.path: cut})
        assert said and any(sign in said for sign in ("implemented", "status 134"))

    def test_a_cut_keeps_the_way_that_a_file_was_saved(self, sample: Sample) -> None:
        def saved(source: bytes) -> bytes:
            return BOM_UTF8 + source.replace(b"\n", b"\r\n")

        score = functions(sample)["score"]
        cut = sample.syntax.cut(sample.source, score)
        assert sample.syntax.cut(saved(sample.source), score) == saved(cut)
        assert sample.syntax.cut(sample.source + b"// \xe9\n", score) == cut + b"// \xe9\n"

    def test_trivial_bodies_compile(self, compiled: Sample, tmp_path: Path) -> None:
        ways = compiled.syntax.trivial_bodies(compiled.source, list(functions(compiled).values()))
        assert len(set(ways.values())) == 3
        for source in ways.values():
            assert b"total" not in source
            assert complaint(compiled, tmp_path, source) is None

    def test_each_mutant_compiles(self, compiled: Sample, tmp_path: Path) -> None:
        mutants = compiled.syntax.mutants(compiled.path, compiled.source, range(99))
        told = " ".join(mutant.description for mutant in mutants)
        assert all(kind in told for kind in ("`>` became `>=`", "`||` became `&&`", "`continue`"))
        for mutant in mutants:
            assert complaint(compiled, tmp_path, mutant.apply(compiled.source)) is None, (
                mutant.description
            )

    def test_mutants_keep_to_their_lines(self, sample: Sample) -> None:
        every = sample.syntax.mutants(sample.path, sample.source, range(99))
        line = every[-1].line
        chosen = sample.syntax.mutants(sample.path, sample.source, [line])
        assert chosen == tuple(mutant for mutant in every if mutant.line == line)

    def test_a_paraphrase_renames_what_is_new_and_private(
        self, sample: Sample, tmp_path: Path
    ) -> None:
        files = {sample.path: sample.source}
        (other,) = sample.syntax.paraphrase({}, files, [sample.path]).values()
        assert other.count(b"\n") == sample.source.count(b"\n")
        names = sample.syntax.vocabulary(other).names
        assert names.isdisjoint({"total", "weigh"}) and "word" in names
        assert not sample.check or complaint(sample, tmp_path, other) is None
        assert sample.syntax.paraphrase(files, files, [sample.path]) == {}

    def test_the_new_tests_compile_only_with_the_scaffold(
        self, commit: Commit, tmp_path: Path
    ) -> None:
        scaffold = commit.scaffold()
        tests = {path: text for path, text in commit.files("+").items() if "check" in path}
        assert shell(commit.command, tmp_path, commit.files("-") | tests) is not None
        shown = b"\n".join(scaffold.edits.values()).decode()
        assert shell(commit.command, tmp_path, scaffold.edits) is None, shown
        assert "secret" not in shown
        assert tuple(symbol.name for symbol in scaffold.symbols) == commit.stubs

    def test_line_ends_are_kept(self, commit: Commit) -> None:
        plain = commit.scaffold().edits
        assert commit.scaffold(b"\r\n").edits == {
            p: t.replace(b"\n", b"\r\n") for p, t in plain.items()
        }

    @pytest.mark.parametrize("newline", ["\n", "\r\n"])
    def test_each_line_has_the_edges_that_it_lists_and_no_others(self, newline):
        files = self.project
        expected = {
            (path, number, target)
            for path, text in files.items()
            for number, line in enumerate(text.split("\n"), 1)
            for target in line.partition("//>")[2].split()
        }
        found = set()
        for edge in graph_of(self.syntax, files, newline).edges:
            if edge.kind in _EDGE_MARKS:
                place, mark = (edge.source.partition("::")[0], edge.line), _EDGE_MARKS[edge.kind]
                whole = (*place, mark + edge.target)
                found.add(
                    whole if whole in expected else (*place, mark + edge.target.split("::")[-1])
                )
        assert found == expected

    def test_damaged_files_give_edges_only_between_what_the_graph_has(self):
        chance = random.Random(5)
        for _ in range(25):
            files = {}
            for path, text in self.project.items():
                start = chance.randrange(len(text))
                noise = chance.choice(["", "\0", "{", ")", "::", '"', "é"])
                files[path] = text[:start] + noise + text[start + chance.randrange(30) :]
            graph = graph_of(self.syntax, files)
            known = {file.path for file in graph.files} | {symbol.id for symbol in graph.symbols}
            assert {end for edge in graph.edges for end in (edge.source, edge.target)} <= known

    def test_a_call_belongs_to_the_symbol_around_it(self):
        graph = graph_of(self.syntax, self.project)
        assert self.call in {(edge.source, edge.target) for edge in graph.edges}
        assert dict(graph.unresolved)["outside the project"]

    def test_a_declaration_that_leads_back_to_itself_calls_nothing(self):
        graph = graph_of(self.syntax, dict([self.circular]))
        assert graph.unresolved
        assert not [edge for edge in graph.edges if edge.kind == "calls"]

    def test_a_chain_deeper_than_the_stack_is_followed_to_its_end(self):
        path, text = self.chain
        graph = graph_of(self.syntax, {path: text % (".\ng()" * 500)})
        assert sum(edge.kind == "calls" for edge in graph.edges) == 500

    def test_a_graph_leaves_no_syntax_tree_to_the_collector(self):
        assert not trees_left_in_cycles(self.syntax, *self.numbered)

    def test_line_ends_and_a_byte_order_mark_change_nothing(self):
        file = self.tests
        saved = ("\ufeff" + file.text.replace("\n", "\r\n")).encode()
        for line in range(0, file.text.count("\n") + 2, 2):
            plain = file.syntax.example(file.text.encode(), [line], Cases())
            assert file.syntax.example(saved, [line], Cases()) == plain
        assert file.syntax.example(saved, [0], Cases()) is None

    def test_a_damaged_file_gives_plain_text_or_nothing(self):
        file = self.tests
        chance = random.Random(5)
        for _ in range(40):
            start, line = chance.randrange(len(file.text)), chance.randrange(file.text.count("\n"))
            source = (file.text[:start] + file.text[start + chance.randrange(30) :]).encode()
            lines = [line, *(check.start for check in file.syntax.checks(source, line))]
            example = file.syntax.example(source, lines, Cases((1, 9)))
            assert example is None or example.code.replace("\n", "").isprintable()


def shell(command: str, folder: Path, files: Mapping[str, bytes]) -> str | None:
    """What it printed, if it failed."""
    require(command.split()[0])
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)
    own = {"GOCACHE": str(folder.parent / "go-cache"), "GOFLAGS": "", "GOTOOLCHAIN": "local"}
    variables = os.environ | own
    ran = subprocess.run(
        ["bash", "-c", command], cwd=folder, env=variables, capture_output=True, errors="replace"
    )
    return f"{ran.stdout}{ran.stderr}" if ran.returncode else None


def named(sample: Sample, name: str) -> Symbol:
    symbols = sample.syntax.outline(sample.path, sample.source)
    return next(symbol for symbol in symbols if symbol.name.lower() == name)


def lines_with(sample: Sample, *texts: bytes) -> set[int]:
    lines = enumerate(sample.source.split(b"\n"), 1)
    return {number for number, line in lines if any(text in line for text in texts)}


def functions(sample: Sample, source: bytes | None = None) -> dict[str, Symbol]:
    symbols = sample.syntax.outline(sample.path, source or sample.source)
    own = (each for each in symbols if not each.name.startswith("tests."))
    return {each.name.lower(): each for each in own if each.kind is not SymbolKind.CLASS}


def complaint(sample: Sample, folder: Path, source: bytes) -> str | None:
    said = shell(sample.check, folder, {sample.path: source})
    return said and f"{said}\n{source.decode()}"


def graph_of(syntax: Syntax, files: Mapping[str, str], newline: str = "\n"):
    encoded = {path: dedent(text).replace("\n", newline).encode() for path, text in files.items()}
    return syntax.graph(encoded, Layout(()))


def trees_left_in_cycles(syntax: Syntax, suffix: str, text: str) -> set[str]:
    """The types that hold a syntax tree in a reference cycle, once a graph has been built.

    Python's collector can't see how large a tree is, so it would free one far too late.
    """
    files = {f"a{n}{suffix}": text.format(n=n).encode() for n in range(_MORE_THAN_A_CACHE_HOLDS)}
    gc.collect()
    gc.set_debug(gc.DEBUG_SAVEALL)
    try:
        assert len(syntax.graph(files, Layout((suffix,))).edges) >= len(files)
        gc.collect()
        return {
            type(holder).__name__
            for holder in gc.garbage
            if any(isinstance(held, Node | Tree) for held in gc.get_referents(holder))
        }
    finally:
        gc.set_debug(0)
        gc.garbage.clear()
