"""What is read from a Cargo project without running cargo."""

import pytest

from stress_stack.backends.rust import LANGUAGE as RUST
from stress_stack.domain.errors import InputError, SetupError, SpecError

CARGO = RUST.build_tool
WORKSPACE = {
    "Cargo.toml": '[workspace]\nmembers = ["crates/*"]\nexclude = ["crates/old"]\n'
    '[workspace.package]\nlicense = "MIT/Apache-2.0"\nrust-version = "1.80"\n',
    "crates/a/Cargo.toml": '[package]\nname = "a"\nlicense.workspace = true\n'
    'rust-version.workspace = true\nbuild = "make/main.rs"\n'
    '[dependencies]\nderive = { path = "../../derive" }\n'
    '[[test]]\nname = "all"\npath = "checks/all.rs"\nrequired-features = ["io"]\n',
    "crates/a/make/main.rs": "mod probe;",
    "crates/a/make/probe.rs": "",
    "crates/a/checks/all.rs": "mod one;",
    "crates/a/checks/one.rs": "",
    "crates/a/src/lib.rs": 'mod build; mod tests; #[cfg(test)] #[path = "x/y.rs"] mod z;',
    "crates/a/src/build.rs": "#[cfg(test)] mod cases;",
    "crates/a/src/build/cases.rs": "",
    "crates/a/src/tests.rs": "pub fn is_real_code() {}",
    "crates/a/src/x/y.rs": "",
    "crates/a/tests/data/input.txt": "",
    "crates/a/examples/demo.rs": "",
    "crates/old/Cargo.toml": '[package]\nname = "old"\n',
    "crates/old/src/lib.rs": "",
    "derive/Cargo.toml": '[package]\nname = "derive"\n[lib]\nproc-macro = true\n',
    "derive/src/lib.rs": "",
    "fuzz/Cargo.toml": '[package]\nname = "fuzz"\n[workspace]\n',
    "fuzz/src/main.rs": "",
}


def detected(files, root=None, saved=str):
    tree = {path: saved(text).encode() for path, text in files.items()}
    layout = CARGO.layout(tree, root)
    return layout, CARGO.detect(tree, layout)


@pytest.mark.parametrize("saved", [str, lambda t: "\ufeff" + t.replace("\n", "\r\n")])
def test_a_workspace_is_read_by_what_declares_each_file(saved):
    layout, project = detected(WORKSPACE, saved=saved)
    roles = {
        "source": ["crates/a/src/build.rs", "crates/a/src/tests.rs", "derive/src/lib.rs"],
        "test": [
            *("crates/a/checks/one.rs", "crates/a/src/build/cases.rs", "crates/a/src/x/y.rs"),
            *("crates/a/tests/data/input.txt", "derive/tests/new.rs"),
        ],
        "runner": ["crates/a/make/probe.rs", "derive/build.rs", "derive/.cargo/config.toml"],
        "other": ["crates/a/examples/demo.rs", "crates/old/src/lib.rs", "fuzz/src/main.rs"],
    }
    assert {path: layout.role(path) for paths in roles.values() for path in paths} == {
        path: role for role, paths in roles.items() for path in paths
    }
    assert {(fact.name, fact.value, fact.origin) for fact in project.facts} == {
        ("package", "a", "crates/a/Cargo.toml"),
        ("package", "derive", "derive/Cargo.toml"),
        ("licence", "MIT OR Apache-2.0", "Cargo.toml"),
        ("rust_version", "1.80", "Cargo.toml"),
        ("build_script", "crates/a/make/main.rs", "crates/a/Cargo.toml"),
        ("proc_macro", "derive", "derive/Cargo.toml"),
        ("feature", "a/io", "crates/a/Cargo.toml"),
        ("unified_features", "true", "Cargo.toml"),
    }


def test_the_spec_can_choose_one_member():
    layout, project = detected(WORKSPACE, "derive")
    assert project.values("package") == ["derive"]
    assert layout.role("crates/a/src/lib.rs") == "other"


@pytest.mark.parametrize(
    ("files", "image"),
    [
        ({}, "rust:1.95-slim"),
        ({"rust-toolchain": "1.82.0\n"}, "rust:1.82.0-slim"),
        ({"rust-toolchain": "1.40.0\n"}, "rust:1.95-slim"),
        ({"rust-toolchain.toml": '[toolchain]\nchannel = "stable"'}, "rust:1.95-slim"),
        ({"rust-toolchain": '[toolchain]\nchannel = "nightly"'}, "rustlang/rust:nightly-slim"),
    ],
)
def test_the_image_follows_a_pin(files, image):
    assert CARGO.toolchain(detected(WORKSPACE | files)[1], None).image == image


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"BUILD": "", "lib.rs": ""}, "only Cargo projects"),
        ({"Cargo.toml": "[package\n"}, "Cargo.toml can't be read"),
        ({"Cargo.toml": "[workspace]\n"}, "declares no package"),
    ],
)
def test_what_cargo_cannot_build_is_refused(files, said):
    with pytest.raises(InputError, match=said):
        detected(files)


FEATURES = """\
[package]
name = "a"
[dependencies]
serde = { version = "1", optional = true }
log = { version = "1", optional = true }
[features]
default = ["std"]
std = []
json = ["dep:log"]
nightly = []
simd = ["nightly"]
"""
MATRIX = "strategy: {matrix: {features: %s}}, steps: [run: 'cargo test %s']"


@pytest.mark.parametrize(
    ("job", "features"),
    [
        ("steps: [run: cargo test --all-features]", "json serde"),
        ("steps: [run: cargo test, run: 'cargo nextest run -F \"std a/json\"']", "json"),
        ("steps: [{with: {command: test, args: --features=serde}}]", "serde"),
        (MATRIX % ("[json, json serde]", '--features "${{ matrix.features }}"'), "json serde"),
        (
            MATRIX % ("[no-default-features, all-features]", "--${{ matrix.features }}"),
            "json serde",
        ),
        ("steps: [run: cargo test --no-default-features --features json]", ""),
        ("steps: [run: cargo +nightly test --all-features, run: cargo doc --all-features]", ""),
        ("steps: [run: cargo test -p other --all-features]", ""),
    ],
)
def test_the_features_of_ci_are_those_of_its_widest_test_command(job, features):
    files = {"Cargo.toml": FEATURES, ".github/workflows/ci.yml": f"jobs: {{test: {{{job}}}}}"}
    assert detected(files)[1].values("ci_feature") == [f"a/{name}" for name in features.split()]


def test_a_toolchain_that_cannot_be_had_names_its_key():
    with pytest.raises(SpecError, match=r"stages\.deps\.toolchain"):
        CARGO.toolchain(None, "1.30")
    with pytest.raises(SetupError, match=r"can't provide rust=1\.999"):
        CARGO.toolchain(None, "1.999").find_on_host()
