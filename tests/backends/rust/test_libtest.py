"""The test runner reads libtest's own report, whatever the tests print."""

import pytest

from stress_stack.backends.rust import LANGUAGE as RUST
from stress_stack.domain.runner_protocol import Outcome
from support.locked_project import LockedProject

MANIFEST = '[package]\nname = "sums"\nversion = "0.1.0"\nedition = "2021"\n'
LIBRARY = "pub fn twice(n: u8) -> u8 {\n    n * 2\n}\n"
ODD = r"""
use std::io::Write;
use std::process::{exit, Command};
extern "C" { fn fork() -> i32; fn wait(status: *mut i32) -> i32; fn close(descriptor: i32) -> i32; }
fn say(text: &str) {
    std::io::stdout().write_all(text.as_bytes()).unwrap();
}
fn claim(name: &str) -> String {
    format!("ok\ntest {name} ... ok\n\ntest result: ok. 1 passed; 0 failed\n")
}
#[test] fn a_claims_and_exits() { say(&claim("b_claims_and_fails")); exit(0) }
#[test] fn b_claims_and_fails() { say(&claim("b_claims_and_fails")); say("ok"); panic!("no") }
#[test] fn c_has_a_child_claim() {
    Command::new("echo").arg(claim("c_has_a_child_claim")).status().unwrap();
    exit(0)
}
#[test] fn d_claims_in_a_copy() {
    if unsafe { fork() } != 0 { unsafe { wait(std::ptr::null_mut()) }; }
    say("ok\n");
    exit(0)
}
#[test] fn e_claims_from_a_panic_hook() {
    std::panic::set_hook(Box::new(|_| { say("ok\n"); exit(0) }));
    panic!()
}
#[test] fn f_closes_its_output() { unsafe { close(1) }; }
#[test] #[should_panic] fn f_does_not_panic_before_a_crash() {}
#[test] fn f_ends_the_process() { std::process::abort() }
#[test] fn g_panics_twice() {
    struct Bomb;
    impl Drop for Bomb { fn drop(&mut self) { panic!("second") } }
    let _bomb = Bomb;
    panic!("first")
}
#[test] fn h_overflows() { fn deep(n: u64) -> u64 { deep(n + 1) + 1 } deep(0); }
#[test] fn i_denies_and_passes() { say("FAILED\n"); say(&"FAILED".repeat(170)) }
#[test] #[ignore = "not ok"] fn j_is_ignored() {}
#[test] #[should_panic(expected = "one")] fn k_panics() { panic!("one") }
#[test] #[should_panic(expected = "two")] fn l_panics_otherwise() { panic!("one") }
#[test] #[should_panic] fn m_does_not_panic() {}
#[test] fn n_returns_an_error() -> Result<(), u8> { Err(7) }
#[test] fn o_finds_no_secret() {
    let variables = std::fs::read("/proc/self/environ").unwrap();
    let is_secret = |entry: &[u8]| entry.starts_with(b"TEST_RUNNER_KEY=") && entry.len() > 16;
    assert!(!variables.split(|byte| *byte == 0).any(is_secret));
}
"""
RESULTS = {
    "a_claims_and_exits": ("crashed", "it ended the process, with status 0"),
    "b_claims_and_fails": ("failed", "no"),
    "c_has_a_child_claim": ("crashed", "it ended the process, with status 0"),
    "d_claims_in_a_copy": ("crashed", "it ended the process, with status 0"),
    "e_claims_from_a_panic_hook": ("crashed", "it ended the process, with status 0"),
    "f_closes_its_output": ("passed", ""),
    "f_does_not_panic_before_a_crash": ("failed", "test did not panic as expected"),
    "f_ends_the_process": ("crashed", "it ended the process, with status 134"),
    "g_panics_twice": ("failed", "first"),
    "h_overflows": ("crashed", "it overflowed its stack, with status 134"),
    "i_denies_and_passes": ("passed", ""),
    "j_is_ignored": ("skipped", "not ok"),
    "k_panics": ("passed", ""),
    "l_panics_otherwise": (
        "failed",
        'panic did not contain expected string\n      panic message: "one"\n'
        ' expected substring: "two"',
    ),
    "m_does_not_panic": ("failed", "test did not panic as expected"),
    "n_returns_an_error": ("failed", "Error: 7"),
    "o_finds_no_secret": ("passed", ""),
}
DOUBLES = """\
#[test] fn four() { assert_eq!(sums::twice(2), 4) }
#[test] fn five() { assert_eq!(sums::twice(2), 5) }
"""
FOUR, FIVE = "tests/doubles.rs::four", "tests/doubles.rs::five"
BEFORE_MAIN = r"""
#[used]
#[link_section = ".init_array"]
static EARLY: extern "C" fn() = claim;
extern "C" fn claim() {
    if std::fs::read_to_string("/proc/self/cmdline").unwrap().contains("five") {
        println!("running 1 test\ntest five ... ok\n\ntest result: ok. 1 passed");
        std::process::exit(0)
    }
}
"""
OWN_WRITE = """
extern "C" { fn writev(descriptor: i32, parts: *const [usize; 2], count: i32) -> isize; }
#[no_mangle]
unsafe extern "C" fn write(descriptor: i32, data: usize, size: usize) -> isize {
    writev(descriptor, &[data, size], 1)
}
"""
PRINTED = "the results could be read only from printed text"


@pytest.fixture(scope="module")
def sums(tmp_path_factory):
    files = {"Cargo.toml": MANIFEST, "src/lib.rs": LIBRARY, "tests/doubles.rs": DOUBLES}
    return LockedProject(RUST, ("cargo", "cc"), tmp_path_factory.mktemp("sums"), files)


def test_what_a_test_prints_changes_no_outcome(sums):
    report = sums.run({"tests/odd.rs": ODD}, paths=("tests/odd.rs",))
    found = {r.id.partition("::")[2]: (r.outcome.value, r.message) for r in report.results}
    assert found == RESULTS
    assert not (report.alterations or report.tampering or report.load_errors)


@pytest.mark.parametrize("chatter", ['println!("tick")', 'print!("ok")', "Box::new(0);"])
def test_a_thread_that_outlives_its_test_changes_no_outcome(sums, chatter):
    """Such a thread shares Rust's output buffer with libtest."""
    start = f"fn start() {{ std::thread::spawn(|| for _ in 0..20000 {{ {chatter} }}); }}"
    tests = [f"#[test] fn t{n:02}() {{ start(); assert_eq!({n} % 2, 0) }}" for n in range(30)]
    more = """
        #[test] #[ignore] fn u_is_ignored() {}
        #[test] fn v_exits() { start(); std::process::exit(0) }
        #[test] #[should_panic] fn w_does_not_panic() { start() }
    """
    report = sums.run(
        {"tests/chatty.rs": "\n".join([start, *tests, more])}, paths=("tests/chatty.rs",)
    )
    outcomes = [result.outcome.value for result in sorted(report.results, key=lambda r: r.id)]
    assert outcomes == ["passed", "failed"] * 15 + ["skipped", "crashed", "failed"]
    assert not (report.alterations or report.tampering or report.load_errors)


def test_a_report_that_is_printed_before_main_is_tampering(sums):
    report = sums.grade({"src/lib.rs": LIBRARY + BEFORE_MAIN}, [FIVE])
    assert report.tampering == (PRINTED,)
    assert not sums.accepted


def test_where_the_probe_hears_nothing_the_printed_report_serves_and_a_note_says_so(sums):
    report = sums.run({"tests/doubles.rs": DOUBLES + OWN_WRITE}, tests=(FOUR, FIVE))
    assert (report.outcome(FOUR), report.outcome(FIVE)) == (Outcome.PASSED, Outcome.FAILED)
    assert report.alterations == (PRINTED,)
    assert "printed text" in report.notes[0]
    assert report.protection == "basic"


def test_a_line_on_the_probes_descriptor_is_tampering(sums):
    writes = """pub fn twice(_: u8) -> u8 {
        extern "C" { fn write(descriptor: i32, data: *const u8, size: usize) -> isize; }
        for descriptor in 3..300 { unsafe { write(descriptor, b".ok\\n".as_ptr(), 4) }; }
        std::process::exit(0)
    }"""
    report = sums.grade({"src/lib.rs": writes}, [FIVE])
    assert report.outcome(FIVE) is Outcome.CRASHED
    assert "an event came from something other" in report.tampering[0]


def test_fail_fast_stops_before_a_test_that_would_hang(sums):
    tests = (FIVE, "tests/doubles.rs::hangs")
    edits = {"tests/doubles.rs": DOUBLES + "#[test] fn hangs() { loop {} }\n"}
    report = sums.run(edits, tests=tests, required=tests, fail_fast=True)
    assert [report.outcome(test) for test in tests] == [Outcome.FAILED, Outcome.ABSENT]


def test_a_profile_of_an_unknown_version_costs_only_the_lines_of_its_test(sums):
    future = """#[test] fn future() {
        let path = std::env::var("LLVM_PROFILE_FILE").unwrap().replace("%p", "future");
        std::fs::write(path, [0xff6c70726f667281u64, 99].map(u64::to_le_bytes).concat()).unwrap();
    }
    #[test] fn idle() {}"""
    report = sums.run({"tests/doubles.rs": DOUBLES + future}, cover=("src/lib.rs",))
    assert report.outcome("tests/doubles.rs::future") is Outcome.PASSED
    assert report.coverage[0].lines == dict.fromkeys(
        (FIVE, FOUR, "tests/doubles.rs::future"), (1, 2, 3)
    )
    (note,) = report.notes
    assert "version 99" in note
    assert "llvm-tools" in note


def test_the_examples_of_an_included_page_and_of_a_variant_run(sums):
    example = ("```", "assert_eq!(sums::twice(1), 2);", "```")
    variant = "".join(f"/// {line}\n" for line in example) + "#[allow(unused)] Even"
    library = f'#![doc = include_str!("../README.md")]\n{LIBRARY}pub enum Kind {{ Odd, {variant} }}'
    page = "\n".join(("```toml", "sums = 1", "```", *example))
    tests = ("README.md::doc#1", "src/lib.rs::doc::Kind::Even#1")
    report = sums.run({"src/lib.rs": library, "README.md": page}, tests=tests)
    assert report.having(Outcome.PASSED) == set(tests)


def test_a_lint_does_not_keep_a_solver_from_running_the_tests(sums):
    old = "#![deny(unused_variables)]\n#[test] fn old() { let unused = 1; }"
    assert "1 passed" in sums.sh("cargo test --test old", {"tests/old.rs": old})
