"""Puts a function, or a target of cargo-fuzz, under libFuzzer."""

import json
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from posixpath import dirname

from stress_stack.backends.config_files import Table, items, join, string
from stress_stack.backends.fuzzer import (
    BUILD_FILES,
    DOWNLOADED,
    PROGRAM,
    RECORD,
    WORK,
    EngineDownload,
    FuzzBuild,
    FuzzEntry,
    Fuzzer,
    Recording,
    parameters_of,
    template,
    with_first_statement,
)
from stress_stack.backends.rust.manifests import MANIFEST, read_toml
from stress_stack.backends.rust.recipe import USE_TOOLCHAIN
from stress_stack.backends.rust.syntax import syntax
from stress_stack.domain.files import Files, Layout, Role
from stress_stack.domain.symbols import Symbol, SymbolKind
from stress_stack.sandbox.process import ENVIRONMENT, OUTPUTS, TREE
from stress_stack.store.trees import Edit, Tree

_PACKAGE = "stress_stack.backends.rust"
_CRATE = "hunt-harness"
_MACRO = "fuzz_target"
_ARGUMENTS = {
    r"&str|impl(AsRef<str>|Into<String>)": "&*text",
    r"String": "text.clone().into_owned()",
    r"&\[u8\]|impl(AsRef<\[u8\]>|(\w+::)*(Buf)?Read)": "data",
    r"Vec<u8>": "data.to_vec()",
}
_CRATE_MANIFEST = """\
[package]
name = "hunt-harness"
version = "0.0.0"
edition = "2018"

[dependencies]
libfuzzer-sys = "0.4"
hunted = {{ package = {name}, path = {path} }}

[workspace]
"""
# It is added to the function's own file, where private names can be seen.
_ENTRY = """
#[no_mangle] fn hunt_entry(data: &[u8]) -> bool {{
    extern crate std as hunt_std;
    let text = hunt_std::string::String::from_utf8_lossy(data);
    let answer = {function}({argument});
    {is_refused}
}}
"""
_RECORDER = (
    "{{ extern crate std as hunt_std; use hunt_std::io::Write as _;"
    " let data: &[u8] = {data};"
    " if let Ok(mut file) = hunt_std::fs::OpenOptions::new().append(true).create(true)"
    '.open("{record}") {{ if data.len() <= 1 << 16'
    " && file.metadata().map_or(false, |kept| kept.len() < 1 << 22) {{"
    ' let header = hunt_std::format!("b{{}}\\n", data.len());'
    " let _ = file.write_all(&[header.as_bytes(), data].concat());"
    " }} }} }}"
)
# The harness starts from the project's lock, so that it gets the same dependencies.
_DOWNLOAD = f"""\
set -eu
{USE_TOOLCHAIN}
export CARGO_HOME={OUTPUTS}/cargo
[ -f Cargo.lock ] || cat {ENVIRONMENT}/Cargo.lock > Cargo.lock
cargo fetch --target "$machine"
cp Cargo.lock {OUTPUTS}
rm -rf $CARGO_HOME/registry/src $CARGO_HOME/.global-cache
"""
# These are the flags of cargo-fuzz, without a sanitizer, which stable Rust does not have.
_BUILD = f"""\
set -eu
{USE_TOOLCHAIN}
export CARGO_HOME={WORK}/cargo CARGO_TARGET_DIR={WORK}/target CARGO_PROFILE_RELEASE_DEBUG=1
export CARGO_PROFILE_RELEASE_STRIP=none CARGO_PROFILE_RELEASE_PANIC=unwind CXXFLAGS='-O1 -g0'
export RUSTFLAGS='--cap-lints allow --cfg fuzzing -Cdebug-assertions -Coverflow-checks
    -Ccodegen-units=1 -Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=4
    -Cllvm-args=-sanitizer-coverage-inline-8bit-counters -Cllvm-args=-sanitizer-coverage-pc-table
    -Cllvm-args=-sanitizer-coverage-trace-compares'
RUSTFLAGS=$(echo $RUSTFLAGS)
cp -R {DOWNLOADED}/cargo $CARGO_HOME && chmod -R u+w $CARGO_HOME
cat {DOWNLOADED}/Cargo.lock > Cargo.lock
binary=$(cat {BUILD_FILES}/binary)
cargo build --quiet --offline --ignore-rust-version --release --target "$machine" --bin "$binary"
cp "$CARGO_TARGET_DIR/$machine/release/$binary" {PROGRAM}
"""


class CargoFuzzer(Fuzzer):
    engine = "libFuzzer"
    system_packages = ("g++",)

    def entries_in(self, path: str, files: Files, layout: Layout) -> Iterator[FuzzEntry]:
        if re.search(rb"(?m)^\s*(libfuzzer_sys::)?fuzz_target!", files[path]):
            yield FuzzEntry(f"{path}:{_MACRO}", path, _MACRO, None, "bytes", is_fuzz_target=True)
        elif layout.role(path) is Role.SOURCE and not re.search(r"(^|/)(main\.rs|bin/)", path):
            for symbol in syntax().outline(path, files[path]):
                if argument := _argument_of(symbol):
                    name, is_text = symbol.shown_name, "text" in argument
                    call = f"{path}:{name.replace('.', '::')}"
                    yield FuzzEntry(call, path, name, symbol, "text" if is_text else "bytes")

    def recording(self, entry: FuzzEntry, tree: Tree, layout: Layout) -> Recording | None:
        if entry.symbol is None:
            return None
        name, kind = _parameter_of(entry.symbol)
        if kind.endswith(("Read", "Into<String>")) or name == "_":
            return None
        data = f"{name}.as_ref()" if kind.startswith("impl") else name
        data = f"{data}.as_bytes()" if entry.takes == "text" else f"&{data}[..]"
        statement = _RECORDER.format(data=data, record=RECORD)
        return Recording(
            {entry.path: with_first_statement(tree[entry.path], entry.symbol, statement)}
        )

    def download(self, entry: FuzzEntry, tree: Tree) -> EngineDownload:
        """With no code, so that most commits share it."""
        files: dict[str, Edit] = {path: b"" for path in tree if path.endswith(".rs")}
        files |= {path: tree[path] for path in tree if PurePosixPath(path).name == MANIFEST}
        folder, _ = _harness_crate(entry, tree)
        return EngineDownload(
            f"cd {shlex.quote(folder or '.')}\n{_DOWNLOAD}", files | _own_crate(entry, tree)
        )

    def build(
        self,
        entry: FuzzEntry,
        tree: Tree,
        layout: Layout,
        test_options: Sequence[str],
        expected: Sequence[str],
    ) -> FuzzBuild:
        edits, (folder, binary) = _own_crate(entry, tree), _harness_crate(entry, tree)
        script = _BUILD
        if symbol := entry.symbol:
            function = entry.name.replace(".", "::")
            if symbol.name.endswith(".from_str") and not symbol.signature.startswith("pub"):
                function = f"<{function.rpartition('::')[0]} as hunt_std::str::FromStr>::from_str"
            is_result = re.search(r"\)\s*->\s*(\w+::)*\w*Result\b", symbol.signature)
            added = _ENTRY.format(
                function=function,
                argument=_argument_of(symbol),
                is_refused="answer.is_err()" if is_result else "false",
            )
            edits[entry.path] = tree[entry.path] + added.encode()
            # Edition 2024 needs the new spelling, which Rust before 1.82 does not know.
            respell = "s/^#.no_mangle. fn hunt_entry/#[unsafe(no_mangle)] fn hunt_entry/"
            script = (
                '[ "$(cd / && rustc -V | cut -d . -f 2)" -lt 82 ] || '
                f"sed -i '{respell}' {shlex.quote(join(TREE, entry.path))}\n{script}"
            )
        return FuzzBuild(script, edits, {"binary": binary.encode()}, folder)


def _parameter_of(symbol: Symbol) -> tuple[str, str]:
    """The name and the type of its one parameter, with no lifetime or space. Or two empty texts."""
    name = symbol.shown_name.rpartition(".")[2]
    parameters = parameters_of(symbol.signature, name)
    if symbol.kind is SymbolKind.CLASS or len(parameters) != 1:
        return "", ""
    pattern, _, kind = parameters[0].partition(":")
    kind = re.sub(r"'\w+|\s", "", kind)
    if re.fullmatch(r"&?[A-Z]", kind) and (
        bound := re.search(rf"\b{kind[-1]}: *([\w:]+(<[^>]*>)?)", symbol.signature)
    ):
        kind = f"impl{bound[1]}"
    return pattern.removeprefix("mut ").strip(), kind


def _argument_of(symbol: Symbol) -> str | None:
    """What the harness passes. None if it can't call the function."""
    _, kind = _parameter_of(symbol)
    generic = re.search(r"fn \w+<(.*?)>\s*\(", symbol.signature, re.DOTALL)
    types = re.findall(r"(?:^|,)\s*(?:const )?[A-Z]\w*", generic[1]) if generic else []
    if len(types) > kind.startswith("impl") or re.search(r"\b(unsafe|async) ", symbol.signature):
        return None
    return next((given for form, given in _ARGUMENTS.items() if re.fullmatch(form, kind)), None)


def _package_of(path: str, files: Files) -> tuple[str, Table]:
    """The folder and the manifest of the package that holds a file."""
    folder = dirname(path)
    while folder and join(folder, MANIFEST) not in files:
        folder = dirname(folder)
    return folder, read_toml(files.get(join(folder, MANIFEST), b""))[0]


def _harness_crate(entry: FuzzEntry, files: Files) -> tuple[str, str]:
    """The folder of the package that is built, and the name of its program."""
    if not entry.is_fuzz_target:
        return _CRATE, _CRATE
    folder, manifest = _package_of(entry.path, files)
    own = (b for b in items(manifest, "bin") if join(folder, string(b, "path")) == entry.path)
    return folder, next((string(b, "name") for b in own), PurePosixPath(entry.path).stem)


def _own_crate(entry: FuzzEntry, files: Files) -> dict[str, Edit]:
    if entry.is_fuzz_target:
        return {}
    folder, manifest = _package_of(entry.path, files)
    name, path = json.dumps(string(manifest, "package", "name")), json.dumps(join(TREE, folder))
    return {
        f"{_CRATE}/{MANIFEST}": _CRATE_MANIFEST.format(name=name, path=path).encode(),
        f"{_CRATE}/src/main.rs": template(_PACKAGE, "scripts/harness.rs"),
    }
