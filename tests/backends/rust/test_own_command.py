"""What passes under a workspace's own `cargo test` passes in the sandbox."""

import re

import pytest

from stress_stack.backends.build_tool import LockContext, LockRequest
from stress_stack.backends.rust import LANGUAGE as RUST
from stress_stack.domain.runner_protocol import Outcome
from stress_stack.store.trees import Tree
from support.locked_project import LockedProject, encoded


def package(name, more=""):
    return f'[package]\nname = "{name}"\nversion = "0.1.0"\nedition = "2021"\n{more}'


FILES = {
    "Cargo.toml": '[workspace]\nmembers = [\n  "crates/*", # [all]\n]\nresolver = "2"\n',
    ".cargo/config.toml": '[env]\nDATA = { value = "data", relative = true }\n',
    "data/rate": "3",
    "Makefile": "test:\n\tcargo test --workspace --features rates/halves,tool/odd\n",
    "crates/rates/Cargo.toml": package("rates", "[features]\nhalves = []\ntwice = []\n"),
    "crates/rates/src/lib.rs": """
        #[cfg(feature = "twice")]
        pub fn twice(n: u8) -> u8 { n * 2 }
        #[cfg(feature = "twice")] #[test] fn of_a_siblings_feature() {}
        #[cfg(feature = "halves")] #[test] fn of_cis_feature() {}
    """,
    "crates/tool/Cargo.toml": package(
        "tool",
        '[dependencies]\nrates = { path = "../rates", features = ["twice"] }\n'
        "[features]\nodd = []\n",
    ),
    "crates/tool/src/main.rs": """
        #[cfg(feature = "odd")] compile_error!("It needs another system.");
        fn main() { print!("{}", rates::twice(21)) }
        #[test] fn without_cis_feature() {}
    """,
    "crates/checks/Cargo.toml": package(
        "checks",
        '[dev-dependencies]\nrates = { path = "../rates" }\n'
        '[[test]]\nname = "script"\nharness = false\n',
    ),
    "crates/checks/tests/whole.rs": """
        use std::{env::var, process::Command};
        #[test] fn of_a_dependencys_unified_feature() { assert_eq!(rates::twice(1), 2) }
        #[test] fn starts_a_siblings_program() {
            assert_eq!(Command::new("../../target/debug/tool").output().unwrap().stdout, b"42");
        }
        #[test] fn reads_cargos_variables() {
            assert_eq!(std::fs::read(var("DATA").unwrap() + "/rate").unwrap(), b"3");
            assert_eq!(var("CARGO_PKG_VERSION_MINOR").unwrap(), "1");
        }
    """,
    "crates/checks/tests/script.rs": "fn main() { assert_eq!(rates::twice(2), 4) }",
    "crates/lost/Cargo.toml": package("lost", '[dependencies]\ngone = { path = "../../gone" }\n'),
    "crates/lost/src/lib.rs": "#[test] fn never() {}",
}
SCRIPT = "crates/checks/tests/script.rs::main"


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    return LockedProject(RUST, ("cargo", "cc"), tmp_path_factory.mktemp("workspace"), FILES)


def test_every_member_that_can_be_built_passes_and_the_other_is_named(workspace):
    (variable,) = RUST.build_tool.detect(workspace.tree, workspace.layout).values("test_variable")
    report = workspace.run(variables=(tuple(variable.split("=")),))
    assert {test.rpartition("::")[2] for test in report.having(Outcome.PASSED)} == {
        *("of_a_siblings_feature", "of_cis_feature", "without_cis_feature", "main"),
        *("of_a_dependencys_unified_feature", "starts_a_siblings_program"),
        "reads_cargos_variables",
    }
    assert [error.path for error in report.load_errors] == ["crates/lost/Cargo.toml"]
    assert (report.protection, report.tampering) == ("hardened", ())
    left_out, features = workspace.lock.notes
    assert left_out.startswith("The member in crates/lost is left out") and "gone" in left_out
    assert "don't compile here for tool," in features


def test_a_test_with_its_own_harness_can_fail_and_is_easy_to_forge(workspace):
    wrong = {"crates/rates/src/lib.rs": "pub fn twice(n: u8) -> u8 {\n    n * 3\n}\n"}
    report = workspace.run(wrong, tests=(SCRIPT,), cover=tuple(wrong))
    assert (report.outcome(SCRIPT), report.protection) == (Outcome.FAILED, "basic")
    assert "left: 6" in report.results[0].message
    assert report.coverage[0].lines == {SCRIPT: (1, 2, 3)}


def test_a_test_can_start_cargo(workspace):
    """It sees the tree's own manifest, so every member must be whole."""
    test = """#[test] fn runs() {
        let ran = std::process::Command::new(env!("CARGO")).args(["run", "-p", "tool"]).output();
        assert_eq!(ran.unwrap().stdout, b"42");
    }"""
    edits = {"crates/checks/tests/cargo.rs": test}
    edits |= dict.fromkeys(path for path in FILES if path.startswith("crates/lost/"))
    report = workspace.run(edits, paths=("crates/checks/tests/cargo.rs",))
    assert [result.outcome for result in report.results] == [Outcome.PASSED]


def test_with_no_lock_file_a_day_leaves_out_later_releases(workspace):
    files = {"Cargo.toml": package("old", '[dependencies]\nitoa = "1"\n'), "src/lib.rs": ""}
    tree, cargo = Tree.of(workspace.objects, encoded(files)), RUST.build_tool
    environment, layout = workspace.environment, cargo.layout(tree)
    context = LockContext(
        tree.objects, environment.recipe.toolchain, environment.limits, workspace.sandbox.run
    )
    request = LockRequest("", as_of="2022-03-01")
    lock = cargo.lock(context, tree, layout, cargo.detect(tree, layout), request)
    pins = Tree(tree.objects, lock.recipe)["Cargo.lock"].decode()
    assert re.findall(r'"itoa"\nversion = "(.*)"', pins) == ["1.0.1"]
