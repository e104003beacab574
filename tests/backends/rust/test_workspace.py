"""A workspace in a subfolder, with a program, a build script, a macro crate and an old edition."""

import json
import time

import pytest

from support.sandboxes import require
from support.scenario import Scenario

FILES = {
    "rs/Cargo.toml": '[workspace]\nmembers = ["tool", "macros"]\nresolver = "2"\n',
    "rs/macros/Cargo.toml": """
        [package]
        name = "macros"
        version = "0.1.0"
        [lib]
        proc-macro = true
        [[test]]
        name = "own"
        harness = false
    """,
    "rs/macros/src/lib.rs": """
        extern crate proc_macro;
        /// ```
        /// #[macro_use] extern crate macros;
        /// fn main() { assert_eq!(two!(), 2) }
        /// ```
        #[proc_macro]
        pub fn two(_: proc_macro::TokenStream) -> proc_macro::TokenStream { "2".parse().unwrap() }
        #[test]
        fn same_name() {}
    """,
    "rs/macros/tests/own.rs": "fn main() {}",
    "rs/tool/Cargo.toml": """
        [package]
        name = "tool"
        version = "0.1.0"
        edition = "2021"
        [dependencies]
        macros = { path = "../macros" }
        [features]
        cli = []
        [[test]]
        name = "cli"
        required-features = ["cli"]
    """,
    "rs/tool/build.rs": 'fn main() { println!("cargo:rustc-env=UNIT=cm") }',
    "rs/tool/src/main.rs": """
        fn doubled(length: u32) -> String {
            let twice = length * macros::two!();
            let unit = env!("UNIT");
            let text = twice.to_string() + unit;
            text
        }
        fn main() { print!("{}", doubled(21)) }
        #[test]
        fn same_name() { assert_eq!(1, 2) }
    """,
    "rs/tool/tests/cli.rs": """
        use std::time::{SystemTime, UNIX_EPOCH};
        #[test]
        fn prints() {
            let ran = std::process::Command::new(env!("CARGO_BIN_EXE_tool")).output().unwrap();
            assert_eq!(ran.stdout, b"42cm");
        }
        #[test]
        fn is_soon() {
            assert!(SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs() < @SOON@);
        }
    """,
}


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    require("bwrap", "cargo", "cc")
    story = Scenario(tmp_path_factory.mktemp("workspace"))
    soon = str(int(time.time()) + 86400 * 100)
    story.commit("start", "Start", {p: text.replace("@SOON@", soon) for p, text in FILES.items()})
    spec = {"version": 1, "target": {"repo": "project"}, "sandbox": {"backend": "bubblewrap"}}
    (story.folder / "stress.yaml").write_text(json.dumps(spec))
    story.cli("coverage")
    return story


def test_every_member_is_tested_and_namesakes_stay_apart(story):
    folder = story.repo.root / ".stress_stack/container"
    baseline = json.loads((folder / "baseline.json").read_bytes())
    assert baseline["failing"] == ["rs/tool/src/main.rs::same_name"]
    assert baseline["unsteady"] == ["rs/tool/tests/cli.rs::is_soon"]
    assert (baseline["passed"], baseline["unloadable"]) == (4, [])


def test_coverage_follows_a_program_that_a_test_starts(story):
    document = json.loads((story.repo.root / ".stress_stack/knowledge/coverage.json").read_bytes())
    (program,) = (file for file in document["files"] if file["path"] == "rs/tool/src/main.rs")
    assert program["lines"] == {"rs/tool/tests/cli.rs::prints": [1, 2, 3, 4, 5, 6, 7]}
