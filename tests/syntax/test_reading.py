"""Outlines, lines of code, equivalence and vocabulary, in every dialect."""

from codecs import BOM_UTF8

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stress_stack.domain.files import Layout
from stress_stack.domain.symbols import Symbol
from support.dialects import SAMPLES, Sample

every_sample = pytest.mark.parametrize("sample", SAMPLES.values(), ids=SAMPLES)


def named(sample: Sample, name: str) -> Symbol:
    symbols = sample.syntax.outline(sample.path, sample.source)
    return next(symbol for symbol in symbols if symbol.name.lower() == name)


def lines_with(sample: Sample, *texts: bytes) -> set[int]:
    lines = enumerate(sample.source.split(b"\n"), 1)
    return {number for number, line in lines if any(text in line for text in texts)}


@every_sample
def test_outline(sample: Sample) -> None:
    symbols = sample.syntax.outline(sample.path, sample.source)
    assert tuple(symbol.name for symbol in symbols) == sample.names
    score = named(sample, "score")
    assert score.doc == "Score rates a word."
    assert score.public and not named(sample, "weigh").public
    assert score.body_start == min(lines_with(sample, b"total"))
    assert "score(" in score.signature.lower() and "total" not in score.signature


@pytest.mark.parametrize(
    ("language", "signature"),
    [
        ("c", "API(int) score(const char *word, int limit)"),
        ("cpp", "SHOP_API int score(const char* word, int limit)"),
        ("rust", "#[inline]\npub fn score(word: &str, mut limit: usize) -> usize"),
        ("typescript", "export function score(word: string | string[]): number"),
    ],
)
def test_a_signature_is_as_written(language: str, signature: str) -> None:
    assert named(SAMPLES[language], "score").signature == signature


@pytest.mark.parametrize(
    ("language", "source", "names"),
    [
        ("javascript", "(function () { function a() { function b() {} } })();", ["a"]),
        ("javascript", "export default function () { return <a href={1}>it's</a>; }", ["default"]),
        ("javascript", "module.exports = { a() {}, b: { c: () => 1 } };", ["a", "b.c"]),
        ("javascript", "describe('a.b', () => { it('works', () => {}); });", ["a b", "a b.works"]),
        ("cpp", "TEST(Shop, Opens) {}\nTEST_F(Shop, Shuts) {}", ["Shop.Opens", "Shop.Shuts"]),
        ("cpp", 'NS_BEGIN\nDEPRECATED("no") std::string A::b() const LOCKED(m) {}', ["A.b"]),
        (
            "c",
            "#if 0\nint a() { it's\n#elif X\nint b() {}\n#else\nint b() {}\n#endif",
            ["b", "b#2"],
        ),
        ("cpp", "namespace a_rather_long_name_for_such_a_small_thing { int f() {} }", ["f"]),
        ("c", "int (*pick(int a))(void) { return 0; }", ["pick"]),
    ],
)
def test_other_ways_to_define(language: str, source: str, names: list[str]) -> None:
    sample = SAMPLES[language]
    assert [each.name for each in sample.syntax.outline(sample.path, source.encode())] == names


@every_sample
def test_a_file_reads_alike_however_it_was_saved(sample: Sample) -> None:
    syntax, path, source = sample.syntax, sample.path, sample.source
    for saved in (source.replace(b"\n", b"\r\n"), BOM_UTF8 + source, source + b"/* caf\xe9 */"):
        assert syntax.outline(path, saved) == syntax.outline(path, source)
        assert syntax.code_lines(saved) == syntax.code_lines(source)
        assert syntax.vocabulary(saved) == syntax.vocabulary(source)
        assert syntax.is_equivalent(saved, source)


@every_sample
def test_code_lines(sample: Sample) -> None:
    code = sample.syntax.code_lines(sample.source)
    assert lines_with(sample, b"total", b"none") <= code
    silent = (b"rates", b"import ", b"#include", b"use core", b"require(", b"expected", b"utf8")
    assert code.isdisjoint(lines_with(sample, *silent))
    assert sample.syntax.code_lines(sample.source, frozenset({min(code), 999})) == {min(code)}


@every_sample
def test_equivalence(sample: Sample) -> None:
    source, same = sample.source, sample.syntax.is_equivalent
    assert same(source, source.replace(b"rates", b"judges").replace(b" > ", b"  /* ! */ > "))
    assert not same(source, source.replace(b" > ", b" >= "))
    assert not same(source, source.replace(b"none", b"no ne"))


@pytest.mark.parametrize(
    ("language", "before", "after", "same"),
    [
        ("typescript", "f('a', [1,])", 'f("a", [1]);', True),
        ("typescript", "let a: A; type A = 1", "let a: B; export type B = 2", True),
        ("javascript", "function f() { return a }", "function f() { return\na }", False),
        ("javascript", "`a ${b} c`", "`a ${d} c`", False),
        ("rust", "fn f() { g((1,)) }", "fn f() { g((1)) }", False),
        ("rust", "fn f() { g() }", "fn f() { g(); }", False),
        ("go", "//go:build linux\npackage a", "//go:build darwin\npackage a", False),
        ("c", "#ifdef A\nint a;\n#endif", "#ifdef B\nint a;\n#endif", False),
        ("c", "API(int) f(void);", "LOCAL(int) f(void);", False),
    ],
)
def test_what_is_only_layout(language: str, before: str, after: str, same: bool) -> None:
    assert SAMPLES[language].syntax.is_equivalent(before.encode(), after.encode()) is same


@every_sample
def test_vocabulary(sample: Sample) -> None:
    whole = sample.syntax.vocabulary(sample.source)
    assert {"total", "weigh"} <= whole.names and "rates" not in whole.names
    assert "total" not in whole.members
    assert "none" in {text.strip() for text in whole.texts}
    some = sample.syntax.vocabulary(sample.source, lines_with(sample, b"total")).names
    assert "total" in some and some < whole.names


def test_a_test_s_members_are_the_names_that_it_does_not_declare() -> None:
    test = rb"""package a
func TestA(t *testing.T) {
	for _, row := range []struct{ want int }{{1}} { check(trim(row.want), "got %d\tback") }
}
func check(int, string) {}"""
    words = SAMPLES["go"].syntax.vocabulary(test)
    assert words.members & {"trim", "row", "want", "check"} == {"trim"}
    assert {"got ", "\tback"} <= words.texts


@every_sample
@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(st.data())
def test_damaged_text_is_no_error(sample: Sample, data: st.DataObject) -> None:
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
    assert all(each.apply(damaged) != damaged for each in syntax.mutants(path, damaged, range(99)))
    assert syntax.code_lines(damaged) <= set(range(1, last + 1))
    syntax.trivial_bodies(damaged, symbols)
    syntax.paraphrase({}, {path: damaged}, [path])
    test, layout = f"test_{path}", Layout((path,), test_files=(f"test_{path}",))
    for before, after in ((damaged, source), (source, damaged)):
        syntax.scaffold(
            {path: before}, {path: after, test: b"x = Score(score(Cart))"}, layout, [test]
        )
