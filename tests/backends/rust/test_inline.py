"""Tests inside source files are told from the code, and moved between versions of it."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stress_stack.backends.rust import LANGUAGE as RUST
from stress_stack.backends.rust.runner.doctests import doctests
from stress_stack.backends.rust.runner.inline_tests import FileTests, graft
from stress_stack.backends.rust.runner.parser import parse

TRICKY = r"""//! #[test] fn in_a_comment() {}
const TEXT: &str = r##"} "#[cfg(test)] mod in_a_string {"##;
const BRACE: [char; 2] = ['}', '\''];
/* /* #[test] */ fn nested() { */
pub fn answer<'a>(_: &'a str) -> Wide<{ 1 }> { secret() }
#[cfg(not(test))] fn real() {}
#[cfg(any(test, feature = "x"))] fn shared() {}
#[cfg(all(unix, test))] use std::fs; // test
impl<T> Trait for Thing<T> where T: Fn() -> u8 {
    #[cfg(test)] fn peek() {} // test
}
pub mod inner {
    #[tokio::test(flavor = "x")] async fn waits() {} // test
}
/// Its docs. // test
#[cfg(test)] // test
mod tests { // test
    #[test] fn one() { let _ = "}"; } // test
} // test
"""


@pytest.mark.parametrize("saved", [str, lambda t: "\ufeff" + t.replace("\n", "\r\n")])
def test_only_what_needs_a_test_build_is_a_test(saved):
    source = saved(TRICKY).encode()
    marked = {n for n, line in enumerate(TRICKY.split("\n"), 1) if line.endswith("// test")}
    assert {line for part in RUST.inline.parts(source) for line in part.lines} == marked
    assert b"secret" not in RUST.inline.carried(source)


def test_tests_go_back_into_the_blocks_that_they_came_from():
    bare = RUST.inline.graft(TRICKY.encode(), b"")
    assert b"secret()" in bare
    assert not RUST.inline.parts(bare)
    pieces = FileTests.of(TRICKY).pieces
    restored = graft(f"\n\n{bare.decode()}", pieces)
    found = FileTests.of(restored.text).pieces
    assert {(p.inside, p.text) for p in found} == {(p.inside, p.text) for p in pieces}
    assert {restored.origins[p.line] for p in found} == {p.line for p in pieces}


def test_a_macro_for_tests_is_restored_above_the_modules_that_use_it():
    tests = b"#[cfg(test)] macro_rules! same { () => {} }\n"
    restored = RUST.inline.graft(b"#![no_std]\nmod user;\n", tests)
    assert restored.index(b"no_std") < restored.index(b"same") < restored.index(b"mod user")


def test_a_doctest_is_named_by_its_item_and_not_its_line():
    text = (
        "/*!\n```\nfirst()\n```\n*/\n"
        "impl<T> a::Show for b::Thing<T> {\n"
        "    /// ```text\n    /// no\n    /// ```\n"
        "    /// ```\n    /// # hidden();\n    /// #[shown]\n    /// ```\n"
        "    /// ~~~should_panic\n    /// other()\n    /// ~~~\n"
        "    pub const fn show() {}\n}\n"
    )
    wanted = [
        ("doc#1", "first()"),
        ("doc::Thing::show#1", "hidden();\n#[shown]"),
        ("doc::Thing::show#2", "other()"),
    ]
    for source in (text, f"\n\n{text}"):
        assert [(found.name, found.code) for found in doctests(parse(source))] == wanted


PIECES = ["#[test]", "#[cfg(test)]", "fn a", "mod b", "impl", "///```\n", "/*", "*/", "r#"]


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*PIECES, *"{}()[];#!\"'\n "]), max_size=14).map("".join))
def test_any_text_can_be_given_its_own_tests(text):
    assert RUST.inline.graft(text.encode(), text.encode()) == text.encode()
