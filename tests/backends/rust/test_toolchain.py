"""A Rust that the project names is provided. A nightly can't be."""

import pytest

from stress_stack.backends import provided_gcc
from stress_stack.backends.rust import LANGUAGE as RUST
from stress_stack.backends.rust.toolchain import recorded_version
from stress_stack.domain.errors import SetupError
from stress_stack.domain.runner_protocol import Outcome
from stress_stack.tasks.task import grading_settings
from support.locked_project import LockedProject, encoded

CARGO = RUST.build_tool
FILES = {
    "Cargo.toml": '[package]\nname = "sums"\nversion = "0.1.0"\nedition = "2021"\n',
    "src/lib.rs": "pub fn one() -> u8 {\n    1\n}\n#[test] fn is_one() { assert_eq!(one(), 1) }\n",
}
TEST = "src/lib.rs::is_one"


@pytest.fixture
def without_rust(monkeypatch, tmp_path):
    monkeypatch.setenv("RUSTUP_HOME", str(tmp_path))
    monkeypatch.setattr("stress_stack.backends.rust.toolchain.programs_on_path", lambda _: ())


def test_a_machine_with_no_rust_and_no_linker_gets_the_pinned_one(
    without_rust, monkeypatch, tmp_path
):
    monkeypatch.setattr(provided_gcc, "SYSTEM", tmp_path / "empty")
    pin = {"rust-toolchain.toml": '[toolchain]\nchannel = "1.82.0"\n'}
    project = LockedProject(RUST, (), tmp_path, FILES | pin)
    report = project.run(cover=("src/lib.rs",))
    assert (report.outcome(TEST), report.protection) == (Outcome.PASSED, "hardened")
    assert report.coverage[0].lines == {TEST: (1, 2, 3)}
    assert (project.lock.toolchain_version, project.lock.notes) == ("1.82.0", ())
    assert "conda" in project.sh("cc -dumpmachine", {})


def test_a_missing_nightly_is_named_in_a_run_and_in_grading(without_rust):
    unstable = {"rust-toolchain": "nightly-2025-01-01", "src/lib.rs": "#![feature(never_type)]"}
    tree = encoded(FILES | unstable)
    with pytest.raises(SetupError, match=r"(?s)needs a nightly.*install nightly-2025-01-01"):
        CARGO.toolchain(CARGO.detect(tree, CARGO.layout(tree)), None).find_on_host()
    graded = grading_settings("", recorded_version("1.97.0-nightly"), (), ()).toolchain
    with pytest.raises(SetupError, match=r"(?s)needs a nightly.*install nightly`"):
        CARGO.toolchain(None, graded).find_on_host()
