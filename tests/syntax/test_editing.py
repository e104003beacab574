"""Cuts, trivial bodies, mutants and paraphrases, judged by real compilers."""

from codecs import BOM_UTF8
from pathlib import Path

import pytest

from stress_stack.domain.symbols import Symbol, SymbolKind
from support.dialects import SAMPLES, Sample, shell

COMPILED = {name: sample for name, sample in SAMPLES.items() if sample.check}
every_sample = pytest.mark.parametrize("sample", SAMPLES.values(), ids=SAMPLES)
every_compiler = pytest.mark.parametrize("sample", COMPILED.values(), ids=COMPILED)


def functions(sample: Sample, source: bytes | None = None) -> dict[str, Symbol]:
    symbols = sample.syntax.outline(sample.path, source or sample.source)
    own = (each for each in symbols if not each.name.startswith("tests."))
    return {each.name.lower(): each for each in own if each.kind is not SymbolKind.CLASS}


def complaint(sample: Sample, folder: Path, source: bytes) -> str | None:
    said = shell(sample.check, folder, {sample.path: source})
    return said and f"{said}\n{source.decode()}"


@every_compiler
def test_each_cut_compiles(sample: Sample, tmp_path: Path) -> None:
    for symbol in functions(sample).values():
        cut = sample.syntax.cut(sample.source, symbol)
        assert cut != sample.source
        assert complaint(sample, tmp_path, cut) is None


@every_sample
def test_a_cut_keeps_the_signature_and_names_no_helper(sample: Sample) -> None:
    score = functions(sample)["score"]
    cut = sample.syntax.cut(sample.source, score)
    left = functions(sample, cut)["score"]
    assert (left.signature, left.doc) == (score.signature, score.doc)
    assert b"total" not in cut and cut.count(b"weigh") == 1


@pytest.mark.parametrize("name", [name for name, sample in SAMPLES.items() if sample.run])
def test_a_cut_fails_where_a_paraphrase_passes(name: str, tmp_path: Path) -> None:
    sample = SAMPLES[name]
    other = sample.syntax.paraphrase({}, {sample.path: sample.source}, [sample.path])
    assert shell(sample.run, tmp_path, other) is None
    cut = sample.syntax.cut(sample.source, functions(sample)["score"])
    said = shell(f"{sample.run} || (echo status $?; exit 1)", tmp_path, {sample.path: cut})
    assert said and any(sign in said for sign in ("implemented", "status 134"))


@every_sample
def test_a_cut_keeps_the_way_that_a_file_was_saved(sample: Sample) -> None:
    def saved(source: bytes) -> bytes:
        return BOM_UTF8 + source.replace(b"\n", b"\r\n")

    score = functions(sample)["score"]
    cut = sample.syntax.cut(sample.source, score)
    assert sample.syntax.cut(saved(sample.source), score) == saved(cut)
    assert sample.syntax.cut(sample.source + b"// \xe9\n", score) == cut + b"// \xe9\n"


def test_a_typescript_cut_suits_the_type_checker() -> None:
    sample = SAMPLES["typescript"]
    score, weigh = (
        sample.syntax.cut(sample.source, functions(sample)[n]) for n in ("score", "weigh")
    )
    assert score.startswith(b"// @ts-nocheck\n")
    assert b"@ts-nocheck" not in weigh and b"void [value];\n  return ((): any =>" in weigh


@every_compiler
def test_trivial_bodies_compile(sample: Sample, tmp_path: Path) -> None:
    ways = sample.syntax.trivial_bodies(sample.source, list(functions(sample).values()))
    assert len(set(ways.values())) == 3
    for source in ways.values():
        assert b"total" not in source
        assert complaint(sample, tmp_path, source) is None


@pytest.mark.parametrize(
    ("language", "source", "left"),
    [
        ("go", "package a\nfunc f() bool { return false }", ["return true or one"]),
        ("rust", "fn f() -> String { String::new() }", []),
        ("c", "char *f(int a) { (void)a; return NULL; }", []),
        ("javascript", "function f() { /* nothing */ }", []),
    ],
)
def test_the_body_itself_is_no_wrong_solution(language: str, source: str, left: list[str]) -> None:
    syntax, text = SAMPLES[language].syntax, source.encode()
    assert list(syntax.trivial_bodies(text, syntax.outline(SAMPLES[language].path, text))) == left


@every_compiler
def test_each_mutant_compiles(sample: Sample, tmp_path: Path) -> None:
    mutants = sample.syntax.mutants(sample.path, sample.source, range(99))
    told = " ".join(mutant.description for mutant in mutants)
    assert all(kind in told for kind in ("`>` became `>=`", "`||` became `&&`", "`continue`"))
    for mutant in mutants:
        assert complaint(sample, tmp_path, mutant.apply(sample.source)) is None, mutant.description


@every_sample
def test_mutants_keep_to_their_lines(sample: Sample) -> None:
    every = sample.syntax.mutants(sample.path, sample.source, range(99))
    line = every[-1].line
    chosen = sample.syntax.mutants(sample.path, sample.source, [line])
    assert chosen == tuple(mutant for mutant in every if mutant.line == line)


@pytest.mark.parametrize(
    ("language", "source"),
    [
        ("rust", "#[cfg(all(test, unix))]\nmod checks { fn f() -> u8 { 1 + 2 } }"),
        ("rust", "fn f(mut v: Vec<u8>) { v.reserve(8); debug_assert!(1 < 2); }"),
        ("go", 'package a\nfunc f() { defer g(1); log.Print(1 + 2); panic("a") }'),
        ("go", "package a\nfunc f( { return 1 +"),
        ("c", "void f(char *p) { char b[8]; int n = 0; n = g(b); free(p); }"),
        ("c", "int f(int a) {\n#ifdef FAST\n  return a + 1;\n#endif\n}"),
        ("typescript", "function f(a) { if (typeof a === 'string') throw new Error('a' + 1); }"),
    ],
)
def test_no_mutant_that_could_not_be_seen_or_built(language: str, source: str) -> None:
    sample = SAMPLES[language]
    assert sample.syntax.mutants(sample.path, source.encode(), range(9)) == ()


@every_sample
def test_a_paraphrase_renames_what_is_new_and_private(sample: Sample, tmp_path: Path) -> None:
    files = {sample.path: sample.source}
    (other,) = sample.syntax.paraphrase({}, files, [sample.path]).values()
    assert other.count(b"\n") == sample.source.count(b"\n")
    names = sample.syntax.vocabulary(other).names
    assert names.isdisjoint({"total", "weigh"}) and "word" in names
    assert not sample.check or complaint(sample, tmp_path, other) is None
    assert sample.syntax.paraphrase(files, files, [sample.path]) == {}


@pytest.mark.parametrize(
    ("language", "source"),
    [
        ("c", "#define NEXT (kept + 1)\nint f(void) { int kept = 1; return NEXT; }"),
        ("rust", 'pub fn f() -> String { let kept = 1; format!("{kept}") }'),
        ("rust", "pub fn f() -> Vec<A> { let kept = 1; vec![A { kept }] }"),
        ("javascript", "export function f() { const kept = 1; return { kept }; }"),
        ("go", "package a\nfunc F() (kept error) { a, kept := g(); h(a); return }"),
        ("go", "package a\nfunc F() Table { kept := 1; return Table{kept: 2} }"),
    ],
)
def test_a_local_whose_name_matters_keeps_it(language: str, source: str) -> None:
    syntax, path = SAMPLES[language].syntax, SAMPLES[language].path
    (other,) = syntax.paraphrase({}, {path: source.encode()}, [path]).values()
    assert other != source.encode() and b"kept2" not in other
