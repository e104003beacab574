"""Reading, editing, scaffolding and linking Rust."""

import pytest

from stress_stack.backends.rust.syntax import syntax
from stress_stack.domain.files import Layout
from support.dialects import (
    Commit,
    DialectConformance,
    FileOfTests,
    Sample,
    graph_of,
    named,
)

SYNTAX = syntax()

_RUST = b"""\
//! A shop.
#![no_std]
#![deny(warnings)]

use core::cmp::min;
use core::fmt;

pub struct Cart(pub u8, pub u8);

/// Score rates a word.
#[inline]
pub fn score(word: &str, mut limit: usize) -> usize {
    let mut total = 0;
    limit += 1;
    for letter in word.bytes() {
        if letter == b' ' || total > limit {
            continue;
        }
        total += weigh(letter);
    }
    min(total, word.len() * 9)
}

const fn weigh(value: u8) -> usize {
    match value {
        0..=100 => 2,
        _ => 3,
    }
}

impl Cart {
    pub fn sizes<'a>(&'a self, more: &'a [u8]) -> impl Iterator<Item = u8> + 'a {
        more.iter().map(move |size| size + self.0)
    }
}

impl fmt::Display for Cart {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let size = self.1;
        write!(out, "{size} none")
    }
}

impl fmt::Debug for Cart {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn scores() {
        let expected = 2 + 3;
        assert_eq!(super::score("a z", 9), expected);
    }
}
"""

RUST = Sample(
    SYNTAX,
    "shop.rs",
    _RUST,
    ("Cart", "score", "weigh", "Cart.sizes", "Cart.fmt", "Cart.fmt#Debug", "tests.scores"),
    "rustc --edition 2021 --crate-type lib --emit metadata shop.rs",
    "rustc --edition 2021 --test shop.rs && ./shop",
)

_RUSTC = "rustc --edition 2021 --crate-type lib --emit metadata"

_RUST_DIFF = """
== src/lib.rs
 //! A shop.
 #![deny(warnings)]
+mod till;
+pub use till::{Coin, Till, moved};
-pub fn moved() {}
-use std::fmt::Debug;
+use std::{fmt::Debug, str::FromStr};

 pub enum Size {
-    Small
+    Small,
+    Large(u8),
 }

-#[derive(Debug)]
 pub struct Cart {
     pub count: u8,
+    pub label: Option<String>,
+    pub coin: Coin,
 }

 impl Cart {
     pub fn new(size: Size, _: &dyn Debug) -> Self {
         match size {
-            Size::Small => Self { count: 1 },
+            Size::Small | Size::Large(_) => Self { count: 1, label: None, coin: Coin::Penny },
         }
     }
-    fn count(&self) -> u8 { self.count }
+    pub fn count(&self) -> u8 { self.count }
+
+    /// Pays.
+    pub fn pay(&self) -> Till { secret() }
 }
+
+impl Debug for Cart {
+    fn fmt(&self, _: &mut std::fmt::Formatter) -> std::fmt::Result { Ok(()) }
+}
+
+impl FromStr for Cart {
+    type Err = ();
+    fn from_str(text: &str) -> Result<Self, ()> { text.parse::<u8>().map_err(drop)?; Err(()) }
+}
+
+fn secret() -> Till { Till::new() }
== src/till.rs
+pub struct Till;
+#[derive(Debug)]
+pub enum Coin { Foreign(u8), Penny }
+pub fn moved() {}
+
+impl Till {
+    pub fn new() -> Self { Till::secret() }
+    fn secret() -> Self { Till }
+}
== tests/check.rs
+pub fn check(cart: shop::Cart) {
+    let _ = (cart.pay(), cart.count(), cart.label, cart.coin, shop::moved(), shop::Size::Large(1));
+    let _: (shop::Till, Result<shop::Cart, ()>) = (shop::Till::new(), "1".parse());
+}
"""

# After `//>` a line lists its edges: the targets of calls, `^base` and `+imported file`.
PROJECT = {
    "Cargo.toml": '[package]\nname = "the-till"\n',
    "src/lib.rs": """
        mod cart; //> +src/cart.rs
        #[path = "other/sums.rs"]
        pub mod total; //> +src/other/sums.rs
        pub use crate::cart::*; //> +src/cart.rs
        pub use total::total; //> +src/other/sums.rs
    """,
    "src/other/sums.rs": "pub fn total() -> u8 { 0 }\npub fn len() {}",
    "src/cart/line.rs": """
        pub struct Line;
        impl Line { pub fn len(&self) {} }
        impl super::Cart {
            pub fn first(&self) -> Option<&Line> {
                self.lines[0].len(); //> Line.len
                self.lines.len();
                None
            }
        }
    """,
    "src/cart.rs": """
        mod line; //> +src/cart/line.rs
        pub trait Priced { fn price(&self) {} }
        pub struct Cart { lines: Vec<line::Line> }
        impl Priced for Cart {} //> ^Priced
        impl From<u8> for Cart { fn from(_: u8) -> Self { todo!() } }
        impl From<i8> for Cart { fn from(_: i8) -> Self { todo!() } }
        impl Cart {
            pub fn new() -> Result<Self, ()> {
                Self::check(); //> Cart.check
                Ok(Cart::from(1u8))
            }
            fn check() {}
        }
        fn any<Cart: Priced>(cart: Cart) { cart.price() }
    """,
    "tests/cart.rs": """
        use the_till::{total as sum}; //> +src/lib.rs +src/other/sums.rs
        #[test]
        fn adds() {
            let cart = the_till::Cart::new().unwrap(); //> Cart.new
            assert_eq!(vec![sum(); 2], [0, 0], "{}", 1); //> total
            cart.price(); //> Priced.price
            if let Some(line) = cart.first() { //> Cart.first
                assert!(matches!(line.len(), Some(_) if true)); //> Line.len
            }
            let sum = || 1;
            sum();
            len();
            stringify!(the_till::total());
        }
    """,
}

TESTS = FileOfTests(
    SYNTAX,
    """
    fn secret(x: u8) -> u8 { x + 1 }

    #[cfg(test)]
    mod tests {
        use super::*;
        use std::fmt::{Debug, Write};
        use std::io::Read;

        fn same(a: impl Debug, b: &str) { assert_eq!(format!("{a:?}"), b); }

        #[test]
        fn adds() {
            let x = secret(1);
            same(x, "2");
            let x = secret(2);
            let x = secret(x);
            same(x, "4");
        }

        #[test]
        fn rows() {
            let pairs = vec![
                (1, 2),
                (2, 3),
                (3, 4),
            ];
            for (a, b) in pairs { assert_eq!(secret(a), b); }
        }

        #[test]
        #[should_panic(expected = "overflow")]
        fn overflows() {
            secret(255);
        }
    }
    """,
)

COMMITS = {
    "rust": Commit(
        SYNTAX,
        _RUST_DIFF,
        f"{_RUSTC} --crate-name shop src/lib.rs && {_RUSTC} --extern shop=libshop.rmeta tests/*.rs",
        ("Cart.pay", "Cart.from_str", "Till.new"),
    )
}


class TestConformance(DialectConformance):
    syntax = SYNTAX
    samples = (RUST,)
    commits = COMMITS
    tests = TESTS
    project = PROJECT
    call = ("tests/cart.rs::adds", "src/other/sums.rs::total")
    circular = ("lib.rs", "mod lib; use a::b; use b::a; type T = T; fn f() { a(); T::g() }")
    chain = ("a.rs", "struct T; impl T { fn g(&self) -> T {} } fn f(t: T) { t%s }")
    numbered = (".rs", "struct A{n}; impl A{n} {{ fn f(&self, x: u8) {{ self.f(x) }} }}\n")


@pytest.mark.parametrize(
    "signature", ["#[inline]\npub fn score(word: &str, mut limit: usize) -> usize"]
)
def test_a_signature_is_as_written(signature: str) -> None:
    assert named(RUST, "score").signature == signature


@pytest.mark.parametrize(
    ("before", "after", "same"),
    [
        ("fn f() { g((1,)) }", "fn f() { g((1)) }", False),
        ("fn f() { g() }", "fn f() { g(); }", False),
    ],
)
def test_what_is_only_layout(before: str, after: str, same: bool) -> None:
    assert RUST.syntax.is_equivalent(before.encode(), after.encode()) is same


@pytest.mark.parametrize(("source", "left"), [("fn f() -> String { String::new() }", [])])
def test_the_body_itself_is_no_wrong_solution(source: str, left: list[str]) -> None:
    syntax, text = RUST.syntax, source.encode()
    assert list(syntax.trivial_bodies(text, syntax.outline(RUST.path, text))) == left


@pytest.mark.parametrize(
    "source",
    [
        "#[cfg(all(test, unix))]\nmod checks { fn f() -> u8 { 1 + 2 } }",
        "fn f(mut v: Vec<u8>) { v.reserve(8); debug_assert!(1 < 2); }",
    ],
)
def test_no_mutant_that_could_not_be_seen_or_built(source: str) -> None:
    assert RUST.syntax.mutants(RUST.path, source.encode(), range(9)) == ()


@pytest.mark.parametrize(
    "source",
    [
        'pub fn f() -> String { let kept = 1; format!("{kept}") }',
        "pub fn f() -> Vec<A> { let kept = 1; vec![A { kept }] }",
    ],
)
def test_a_local_whose_name_matters_keeps_it(source: str) -> None:
    syntax, path = RUST.syntax, RUST.path
    (other,) = syntax.paraphrase({}, {path: source.encode()}, [path]).values()
    assert other != source.encode() and b"kept2" not in other


def test_namesakes_are_counted_and_not_chosen_from():
    assert dict(graph_of(SYNTAX, PROJECT).unresolved)["ambiguous name"] == 1


def test_inline_tests_and_examples_ask_too() -> None:
    before = {"src/lib.rs": b"fn old() {}\n"}
    after = b"""fn old() { secret() }
fn secret() {}
fn tested() { secret() }
/// ```
/// shop::shown();
/// ```
pub fn shown() { secret() }
#[test]
fn check() { tested() }
"""
    scaffold = SYNTAX.scaffold(before, {"src/lib.rs": after}, Layout((".rs",)), ["src/lib.rs"])
    assert [symbol.name for symbol in scaffold.symbols] == ["tested", "shown"]
    assert b"check" not in scaffold.edits["src/lib.rs"]


@pytest.mark.parametrize(
    "text",
    [
        "fn a() {\nlet mut b = B;\nassert!(fill(&mut b));\nend(b);\n}",
        'fn a() {\nlet b = fill();\nend(format!("{b:?}"));\n}',
    ],
)
def test_what_gives_a_variable_its_value_is_kept_however_it_is_reached(text):
    assert "fill(" in FileOfTests(SYNTAX, text).example("end(").code


def test_an_inline_test_shows_its_helpers_and_never_the_code_under_test():
    example = TESTS.example('"4"')
    assert example.code == 'let x = secret(2);\nlet x = secret(x);\nsame(x, "4");'
    assert [text.partition("(")[0] for text in example.definitions] == ["fn same"]
    assert example.imports == ("use std::fmt::{Debug, Write};",)


def test_the_rows_in_a_macro_are_chosen_too():
    code = TESTS.code("for (a, b)", new=["(2, 3)"])
    assert code[1:4] == ["    (2, 3),", "    /* more rows */", "];"]


def test_checks_that_differ_only_in_values_have_one_shape():
    first, second = TESTS.checks("fn adds")
    assert (first.start, second.start) == (TESTS.line('"2"'), TESTS.line('"4"'))
    assert first.shape == second.shape


def test_an_expected_panic_is_shown():
    assert TESTS.code("secret(255)")[1] == '// under #[should_panic(expected = "overflow")]'


def test_a_line_outside_every_function_has_no_checks():
    assert TESTS.checks("use std::io") == ()


def test_an_examples_own_type_keeps_what_it_derives() -> None:
    text = """
        #[derive(Debug, PartialEq)]
        #[allow(dead_code)]
        struct Width(u8);

        #[test]
        fn widths() {
            assert_eq!(widest(&[Width(1), Width(2)]), Width(2));
        }
    """
    definitions = FileOfTests(SYNTAX, text).example("widest(").definitions
    assert definitions == ("#[derive(Debug, PartialEq)]\nstruct Width(u8);",)
