"""Hunts under Go's engine and libFuzzer, with `call` alone."""

import pytest

from stress_stack.backends.language import language
from stress_stack.domain.errors import BuildError
from stress_stack.domain.files import Layout
from support import hunts
from support.fuzzing import GO, RUST, C, assert_is_planted, records, specify, until_found
from support.hunts import hunt, repro, state
from support.sandboxes import require

sandboxed = hunts.sandboxed


@pytest.mark.parametrize(
    ("files", "tool", "call", "site"),
    [
        (GO, "go", "records.Parse", "reader.go in example.com/records.Parse"),
        (RUST, "cargo", "records::parse", "reader.rs in records::reader::parse"),
        (C, "cmake", "src/reader.c:count_records", "reader.c in count_records"),
    ],
    ids=["go", "rust", "c"],
)
def test_a_bug_behind_a_magic_value_is_found_from_the_tests_inputs(
    tmp_path, files, tool, call, site
):
    require(tool)
    repo = records(tmp_path, files)
    specify(repo, call=call)

    (bug,) = until_found(repo)

    assert_is_planted(bug)
    ended = state(repo, "records")
    assert ended.bugs[0].failure.site == (site,) and ended.rounds[0].coverage


def test_a_go_fuzz_test_is_proposed_first_and_starts_from_its_own_corpus(tmp_path):
    require("go")
    repo = records(tmp_path, GO)
    specify(repo, call="Missing")
    with pytest.raises(BuildError, match='no function "Missing"'):
        hunt(repo)
    first, second = hunt(repo, "--propose", status=0)["targets"]
    assert (first["call"], second["call"]) == ("reader_test.go:FuzzLength", "reader.go:Parse")
    specify(repo, call=first["call"])

    (bug,) = until_found(repo)

    assert bug["title"] == "failed check: too long: 21"
    assert repro(bug).startswith("from the corpus")


def test_cpp_with_no_build_file_tells_a_refusal_from_a_fault(tmp_path):
    require("g++", "cmake")
    source = """
        #include <stdexcept>
        #include <string>
        namespace shop {
        char last(const std::string &text, bool strict = true) {
            if (text.empty()) throw std::runtime_error("empty");
            return text == "far-end" ? text.at(99) : text.back();
        }
        }
    """
    repo = records(tmp_path, {"last.cpp": source})
    specify(repo, call="shop::last")

    (bug,) = until_found(repo)

    assert repro(bug) == "far-end"
    assert "last.cpp in shop::last" in state(repo, "records").bugs[0].failure.site[0]


@pytest.mark.parametrize(
    ("name", "path", "source", "callable_"),
    [
        (
            "go",
            "a.go",
            """package a
            func A(r io.Reader, v any, o ...Option) error { return nil }
            func B(s string, f func(int, int)) {}
            func (p *P) C(b []byte) {}
            func d(b []byte) (map[string]interface{}, error) { return nil, nil }""",
            ["A", "d"],
        ),
        (
            "rust",
            "src/a.rs",
            """pub fn a<S: AsRef<str>>(mut s: S) {}
            pub fn b<T: Read2>(s: &str) -> T {}
            pub fn c<'a>(s: &'a [u8]) {}
            pub unsafe fn d(s: &str) {}
            impl FromStr for V { fn from_str(s: &str) -> Result<V, E> {} }
            impl V { pub fn e(&self, s: &str) {} }""",
            ["a", "c", "V.from_str"],
        ),
        (
            "cpp",
            "a.c",
            """API(doc *) a(const char *text, const char **end, bool whole) { return 0; }
            int b(const uint8_t *in, size_t n, char *out, size_t size) { return 0; }
            int c(const char *text, char *out) { return 0; }
            int d(context *own, const char *text) { return 0; }
            int e(const char *one, const char *other) { return 0; }
            int f(const void *block) { return 0; }""",
            ["a", "b"],
        ),
    ],
)
def test_only_what_needs_nothing_but_the_input_can_be_called(name, path, source, callable_):
    backend = language(name)
    found = backend.fuzzer.entries({path: source.encode()}, Layout(backend.suffixes))
    assert [entry.name for entry in found] == callable_
