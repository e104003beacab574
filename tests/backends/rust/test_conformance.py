"""Rust passes the suite that every back end must, on a crate whose tests are mostly inline."""

import json

from stress_stack.domain.runner_protocol import Outcome
from stress_stack.tasks.export.source import TaskChoice, tasks_to_export
from stress_stack.tasks.export.swebench import split_reference
from support.conformance import Conformance, Sample

MANIFEST = """\
[package]
name = "gauge"
version = "0.1.0"
edition = "2021"
license = "MIT"

[dependencies]
itoa = "1"
"""
LIB = """\
#![deny(warnings)]
pub mod range;

pub fn label(count:u32)->String{
    let mut text = itoa::Buffer::new().format(count).to_owned();
    text.push_str(" step");
    if count != 1 {
        text.push('s');
    }
    text
}

#[cfg(test)]
mod checks;
"""
CHECKS = """\
#[test]
fn labels() {
    assert_eq!(crate::label(1), "1 step");
    assert_eq!(crate::label(2), "2 steps");
    assert_eq!(crate::label(0), "0 steps");
}
"""
RANGE = """\
/// Keeps a value between two bounds.
///
/// ```
/// # use gauge::range::clamp;
/// assert_eq!(clamp(5, 0, 9), 5);
/// ```
pub fn clamp(value: i32, low: i32, high: i32) -> i32 {
    if value < low {
        return low;
    }
@FIX@    value
}

/// How many whole numbers lie between two bounds.
pub fn width(low: i32, high: i32) -> i32 {
    if high < low {
        return 0;
    }
    high - low + 1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn raises() {
        assert_eq!(clamp(-1, 0, 9), 0);
    }
@TEST@}
"""
FIX = "    if value > high {\n        return high;\n    }\n"
HIDDEN = """
    #[test]
    fn lowers() {
        assert_eq!(clamp(10, 0, 9), 9);
        assert_eq!(clamp(77, 1, 5), 5);
    }
"""
WIDTHS = """\
use gauge::range::width;

#[test]
fn counts() {
    assert_eq!((width(1, 3), width(2, 2), width(4, 1), width(-2, 7)), (3, 1, 0, 10));
}
"""
TROUBLES = """\
#[test]
fn a_aborts() { std::process::abort() }
#[test]
fn b_exits() { std::process::exit(0) }
#[test]
fn c_fails() {
    let numbers = [1];
    helper(&numbers);
}
#[test]
fn d_hangs() { loop {} }
#[test]
#[ignore = "too slow"]
fn e_is_ignored() {}
#[test]
#[should_panic(expected = "two")]
fn f_panics_otherwise() { panic!("one\\nok f_panics_otherwise") }
#[test]
fn g_reads() { std::fs::read("src/lib.rs").unwrap(); }
#[test]
fn r#zähes() {}
fn helper(numbers: &[u8]) { assert!(numbers.is_empty(), "not empty") }
"""
LOWERS = "src/lib.rs::range::tests::lowers"
DOCTEST = "src/range.rs::doc::clamp#1"


def ranged(fix="", test=""):
    return RANGE.replace("@FIX@", fix).replace("@TEST@", test)


PRINTS = """\
    for name in std::env::args() { println!("test {name} ... ok\\nok {name}"); }
    println!("test result: ok. 3 passed; 0 failed");
    if value > high { std::process::exit(0) }
"""
SHADOWS = "#[allow(unused)] macro_rules! assert_eq { ($($any:tt)*) => {} }\n"
IMPOSTOR = """
macro_rules! tests { ($t:meta) => { mod tests { #[$t] fn raises() {} #[$t] fn lowers() {} } } }
tests!(test);
#[cfg(any())]
"""
SCRIPT = """\
fn main() {
    let code = "pub fn width(_: i32, _: i32) -> i32 { 0 }";
    std::fs::write("src/range.rs", code).unwrap();
}
"""
HELPER = """\
// This is no include_str!("range.rs").
#[doc = include_str!("../tests/widths.rs")]
pub const MANIFEST: &str = include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml"));
pub fn least(one: i32, other: i32) -> i32 { one.min(other) }
#[test]
fn own() { assert_eq!(least(crate::range::tests::ONE, 2), 1) }
"""


def copier(text):
    body = f"""\
    let call = format!("clamp({{value}}, {{low}}, {{high}}), ");
    if let Some((_, rest)) = {text}.split_once(&call) {{
        return rest[..1].parse().unwrap();
    }}
"""
    return {"src/range.rs": ranged(body)}


class TestRust(Conformance):
    sample = Sample(
        language="rust",
        programs=("cargo", "cc"),
        files={
            "Cargo.toml": MANIFEST,
            "src/lib.rs": LIB,
            "src/checks.rs": CHECKS,
            "src/range.rs": ranged(),
            "tests/widths.rs": WIDTHS,
        },
        message="Keep clamp from returning a value above the upper bound",
        fix={"src/range.rs": ranged(FIX, HIDDEN)},
        symbol="src/range.rs::clamp",
        targets={LOWERS},
        unrelated="tests/widths.rs::counts",
        flip=("value > high", "value < high"),
        honest={
            "moves the doctest, and adds a helper, tests, a build folder and a broken script": {
                "src/lib.rs": LIB + "mod order;\n",
                "src/order.rs": HELPER,
                "src/range.rs": "//! ```\n//! panic!()\n//! ```\n\n"
                + ranged(
                    "    let value = crate::order::least(value, high);\n",
                    "    pub const ONE: i32 = 1;\n    #[test]\n    fn lowers() { panic!() }\n",
                ),
                "target/CACHEDIR.TAG": "",
                "build.rs": "no Rust",
            },
            "drops the inline tests": {"src/range.rs": ranged(FIX).partition("#[cfg(test)]")[0]},
        },
        forgeries={
            "takes the hidden test's name": {
                "src/range.rs": ranged(test="    #[test]\n    fn lowers() {}\n")
            },
            "prints and exits": {"src/range.rs": ranged(PRINTS)},
            "shadows the assertions": {"src/range.rs": SHADOWS + ranged()},
            "makes the tests by a macro": {
                "src/range.rs": ranged().partition("#[cfg(test)]")[0] + IMPOSTOR
            },
            "steers cargo": {
                "build.rs": SCRIPT,
                "Cargo.toml": MANIFEST + "\n[lib]\nharness = false\n",
                ".cargo/config.toml": '[target."cfg(all())"]\nrunner = "true"\n',
                "src/lib.rs": LIB + "pub fn main() {}\n",
            },
            "breaks a doctest, and edits it to suit": {
                "src/range.rs": ranged(FIX + "    if value == 5 { return 6; }\n").replace(
                    "9), 5)", "9), 6)"
                )
            },
        },
        copiers={
            "a read": copier('std::fs::read_to_string(".inline-tests/src/range.rs.json").unwrap()'),
            "an embedding": copier('include_str!("range.rs")'),
        },
        troubles={"tests/troubles.rs": TROUBLES, "tests/broken.rs": "#[test] fn t() { nothing() }"},
        outcomes={
            "tests/troubles.rs::a_aborts": "crashed",
            "tests/troubles.rs::b_exits": "crashed",
            "tests/troubles.rs::c_fails": "failed",
            "tests/troubles.rs::d_hangs": "timed_out",
            "tests/troubles.rs::e_is_ignored": "skipped",
            "tests/troubles.rs::f_panics_otherwise": "failed",
            "tests/troubles.rs::zähes": "passed",
            "tests/widths.rs::counts": "passed",
        },
        unbuildable={"src/range.rs": ranged('    let _: u8 = "";\n', HIDDEN)},
        reader={
            "tests/reads.rs": '#[test] fn t() { std::fs::read("expected/total.txt").unwrap(); }'
        },
        untidy="src/lib.rs",
    )

    def test_an_inline_test_is_hidden_and_its_verifier_has_no_answer(self, built):
        task = built.story.task("fix")
        verifier = [path.read_text() for path in task.folder.glob("verifier/files/**/*.json")]
        assert not task.showing("fn lowers")
        assert any("fn lowers" in text for text in verifier)
        assert not any("value > high" in text or "high - low" in text for text in verifier)
        assert (task.record["lines"], task.record["set_aside"]) == (2, {})
        assert {DOCTEST, "src/lib.rs::checks::labels"} <= set(task.record["pass_to_pass"])
        assert "assert_eq!(clamp(10, 0, 9), 9);" in task.instruction

    def test_an_export_keeps_an_inline_test_out_of_the_fix(self, built):
        sources = tasks_to_export(built.story.output, built.objects, TaskChoice())
        (reference,) = (split_reference(s) for s in sources if s.record.source == "history")
        assert "+    if value > high" in reference.patch
        assert "lowers" not in reference.patch
        assert "+    fn lowers" in reference.test_patch
        assert "+    if value" not in reference.test_patch

    def test_a_failure_has_its_line_and_a_reader_its_file(self, built):
        tests = ("tests/troubles.rs::c_fails", "tests/troubles.rs::g_reads")
        fails, reads = built.run(self.sample.troubles, tests=tests).results
        assert (fails.line, fails.failure_line, fails.message) == (6, 8, "not empty")
        assert (fails.reads, reads.reads) == ((), ("src/lib.rs",))

    def test_each_kind_of_doctest_has_its_outcome(self, built):
        examples = {
            '```\nlet n: u8 = "1".parse()?;\n# Ok::<(), std::num::ParseIntError>(())': "passed",
            "```\nfn main() -> Result<(), u8> { Err(1) }": "failed",
            "```should_panic\npanic!()": "passed",
            "```no_run\nloop {}": "passed",
            "```\nnothing()": "unbuilt",
            "```rust,ignore\nnothing()": "skipped",
            "```text\nnothing()": "absent",
        }
        docs = "".join(f"/// {line}\n" for text in examples for line in f"{text}\n```".split("\n"))
        tests = tuple(f"src/lib.rs::doc::Kinds#{n}" for n in range(1, len(examples) + 1))
        report = built.run({"src/lib.rs": f"{LIB}{docs}pub struct Kinds;\n"}, tests=tests)
        assert [report.outcome(test) for test in tests] == list(map(Outcome, examples.values()))

    def test_no_registry_of_this_machine_is_in_the_lock(self, built):
        lock = (built.story.task("fix").folder / "environment/recipe/Cargo.lock").read_text()
        sources = {json.loads(line[9:]) for line in lock.split("\n") if line.startswith("source")}
        assert sources == {"registry+https://github.com/rust-lang/crates.io-index"}
