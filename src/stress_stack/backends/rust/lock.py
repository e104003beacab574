"""Locks a Cargo project, and writes the recipe of its environment.

Cargo resolves the dependencies; none of the project's code is compiled or run. The recipe has the
lock file and the workspace's manifests around empty crates, so it compiles only the dependencies.
"""

import json
import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from stress_stack.backends.build_tool import Lock, LockContext, LockRequest
from stress_stack.backends.config_files import table
from stress_stack.backends.recipes import bare_recipe, image_tools
from stress_stack.backends.rust.manifests import MANIFEST, read_toml
from stress_stack.backends.rust.runner.environment import PROFILE
from stress_stack.backends.rust.toolchain import OLDEST_MINOR
from stress_stack.domain.errors import BuildError, DownloadError, SpecError
from stress_stack.domain.files import Files, Layout, is_under
from stress_stack.domain.text import decode
from stress_stack.sandbox.process import DOWNLOADS, ENVIRONMENT, OUTPUTS, TREE
from stress_stack.store.trees import Tree

_USE_TOOLCHAIN = """\
# Bypass rustup's proxies, which would download the toolchain that a rust-toolchain file names.
compilers=$(cd / && rustc --print sysroot)/bin:$(dirname "$(command -v cargo)")
export PATH="$compilers:$PATH" CARGO_TERM_COLOR=never CARGO_TERM_PROGRESS_WHEN=never
machine=$(rustc -vV | sed -n 's/^host: //p')
"""
# Cargo keeps what a committed lock pins, and adds only what the manifests have gained since.
_RESOLVE = f"""\
set -eu
{_USE_TOOLCHAIN}
rustc -vV | sed -n 's/^release: //p' > {OUTPUTS}/version
export CARGO_HOME={DOWNLOADS}/cargo CARGO_RESOLVER_INCOMPATIBLE_RUST_VERSIONS=fallback
mkdir -p $CARGO_HOME 2> /dev/null || CARGO_HOME=$(mktemp -d)
cd "$1"
cargo metadata --format-version 1 --all-features --filter-platform "$machine" > {OUTPUTS}/metadata
workspace=$(cargo locate-project --workspace --message-format plain)
cp "${{workspace%/*}}/Cargo.lock" {OUTPUTS}
"""
_UNREACHABLE = re.compile(
    r"spurious network error|Could(n't| not) (resolve|connect)|Timeout was reached|SSL|got 5\d\d"
)
_SETTINGS = (".cargo/config.toml", ".cargo/config")
_EMPTY_CRATE = b"fn main() {}\n"
_SYSTEM_PACKAGES = {
    "alsa-sys": "libasound2-dev",
    "bindgen": "libclang-dev",
    "cmake": "cmake",
    "libdbus-sys": "libdbus-1-dev",
    "libsqlite3-sys": "libsqlite3-dev",
    "libudev-sys": "libudev-dev",
    "openssl-sys": "libssl-dev",
    "pkg-config": "pkg-config",
    "pq-sys": "libpq-dev",
    "prost-build": "protobuf-compiler",
}
_KEPT_BUILDS = 5
_COMPONENTS = """\
# The official images lack clippy and rustfmt. Hygiene goes on without one that can't be had.
if command -v rustup > /dev/null; then
    cargo clippy --version > /dev/null 2>&1 || rustup component add clippy || true
    cargo fmt --version > /dev/null 2>&1 || rustup component add rustfmt || true
fi
"""
_INSTALL = """\
#!/bin/sh
set -eu
recipe=$(cd "$(dirname "$0")" && pwd)
{toolchain}
export CARGO_HOME={environment}/cargo CARGO_TARGET_DIR={environment}/target
export CARGO_INCREMENTAL=0 {profile}
work=$(mktemp -d)
cp -R "$recipe/workspace/." "$work"
chmod -R u+w "$work"
cd "$work/$(cat "$recipe/folder")"
mkdir -p $CARGO_HOME $CARGO_TARGET_DIR {environment}/bin
cp "$recipe/Cargo.lock" .
cp Cargo.lock "$recipe/features" {environment}
(cd / && rustc --print target-libdir --print cfg) > {environment}/compiler

# Commits of one project share most dependencies, so each build starts from the last few.
kept={downloads}/cargo-built/$( (rustc -vV; cat "$recipe/project") | cksum | cut -d ' ' -f 1)
: > "$work/said"
if [ ! -e "$recipe/vendored" ]; then
    cargo fetch --locked --target "$machine"
    find $CARGO_HOME -exec touch -h -d 2001-01-01 {{}} +
    for archive in "$kept"/*.tar; do
        tar -xf "$archive" -C $CARGO_TARGET_DIR 2> /dev/null || true
    done
    # The wrapper gives the empty crates other hashes than the real ones will have.
    # What doesn't compile here is left to the test run, which says why.
    while read manifest features; do
        RUSTC_WORKSPACE_WRAPPER=$(command -v env) cargo test --no-run --tests --locked \\
            --ignore-rust-version --manifest-path "$work/$manifest" --features="$features" \\
            --message-format=json-render-diagnostics >> "$work/said" ||
            echo "Could not compile all that $manifest depends on."
    done < "$recipe/packages"
fi

cd {environment}
grep -oE -e '-[0-9a-f]{{16}}' "$work/said" | sort -u > "$work/used"
find target -mindepth 3 -maxdepth 4 | grep -E -e '-[0-9a-f]{{16}}[^/]*$' | grep -vFf "$work/used" |
    xargs rm -rf
rm -rf "$work" cargo/.global-cache
find target -maxdepth 2 -type f -delete
find target -path '*/deps/*' -type f -perm -u+x ! -name '*.so' -delete
# Cargo takes a dependency for fresh if no input is later than its output.
find target -exec touch -h -d 2002-01-01 {{}} +
if mkdir -p "$kept" 2> /dev/null && archive=$(mktemp -p "$kept"); then
    tar -cf "$archive" -C target . && mv "$archive" "$archive.tar" || rm -f "$archive"
    ls -t "$kept"/*.tar | tail -n +{first_dropped} | xargs rm -f
fi
cat > bin/cargo << END
#!/bin/sh
export CARGO_HOME={environment}/cargo CARGO_NET_OFFLINE=true PATH="$compilers:\\$PATH"
export RUSTC_WORKSPACE_WRAPPER=\\${{RUSTC_WORKSPACE_WRAPPER-{environment}/only-warn}}
exec cargo "\\$@"
END
# A lint that is an error today must not keep a solver from running an old commit's tests.
cat > only-warn << 'END'
#!/bin/sh
case " $* " in *" --cap-lints"*) exec "$@" ;; esac
exec "$@" --cap-lints warn
END
chmod +x bin/cargo only-warn
"""

type _PackageMetadata = dict[str, Any]


def lock_workspace(
    context: LockContext, tree: Tree, layout: Layout, detected: Sequence[str], request: LockRequest
) -> Lock:
    """`detected` are the features that the project's tests require."""
    outputs = _resolve(context, tree, layout)
    version, pins = outputs["version"].decode().strip(), outputs["Cargo.lock"]
    described = json.loads(outputs["metadata"])
    packages: list[_PackageMetadata] = described["packages"]
    local = [package for package in packages if package["source"] is None]
    own = [
        package
        for package in local
        if package["id"] in described["workspace_members"]
        and (not layout.root or is_under(_from_root(package["manifest_path"]), (layout.root,)))
    ]
    folder = _from_root(described["workspace_root"])
    settings = {path: tree[path] for path in _settings(layout.root) if path in tree}
    skeleton = {path: text for package in local for path, text in _skeleton(tree, package)}
    skeleton[posixpath.join(folder, MANIFEST)] = tree[posixpath.join(folder, MANIFEST)]
    sources = [table(read_toml(text)[0], "source").values() for text in settings.values()]
    is_vendored = any("directory" in table(source) for listed in sources for source in listed)
    features = _features(own, detected, request)
    files = _toolchain_recipe(request.system_packages, system_packages(pins))
    files |= _install_files(pins, folder, skeleton | settings, features, is_vendored)
    return Lock(
        context.tree(files).digest,
        context.tree({posixpath.join("tree", folder, "Cargo.lock"): pins}).digest,
        version,
        len(packages) - len(local),
        tuple(_own_releases(own, [p for p in packages if p not in local])),
    )


def system_packages(lock: bytes) -> list[str]:
    """The Debian packages that well-known crates in a lock file build with."""
    crates = re.findall(r'^name = "(.+)"', decode(lock), re.MULTILINE)
    return sorted({_SYSTEM_PACKAGES[name] for name in crates if name in _SYSTEM_PACKAGES})


def _resolve(context: LockContext, tree: Tree, layout: Layout) -> Tree:
    argv = ("sh", "-c", _RESOLVE, "sh", f"{TREE}/{layout.root}")
    result = context.run_tool("resolve crates", argv, tree, _toolchain_recipe(), installs=True)
    outputs, log = result.outputs, result.log
    version = re.match(rb"1\.(\d+)", outputs.get("version", b""))
    if not version or int(version[1]) < OLDEST_MINOR:
        raise BuildError(
            f"The toolchain has no working Rust 1.{OLDEST_MINOR} or later. {log.strip()[-300:]}",
            "Set stages.deps.toolchain or stages.container.base_image.",
        )
    if result.ok:
        return outputs
    said = "\n".join(log[max(log.find("error"), 0) :].strip().splitlines()[:10])
    if _UNREACHABLE.search(log):
        raise DownloadError(
            f"Cargo could not reach a registry:\n{said}",
            "Try again. Behind a proxy, set https_proxy and sandbox.ca_bundle.",
        )
    raise BuildError(
        f"Cargo can't resolve the dependencies:\n{said or result.ending.value}",
        "For another cargo, set stages.deps.toolchain; for another package, target.project.",
    )


def _from_root(path: str) -> str:
    return posixpath.relpath(path, TREE).removesuffix(".")


def _settings(root: str) -> Iterator[str]:
    names = root.split("/") if root else []
    for depth in range(len(names) + 1):
        yield from (posixpath.join(*names[:depth], name) for name in _SETTINGS)


def _skeleton(tree: Tree, package: _PackageMetadata) -> Iterator[tuple[str, bytes]]:
    """The package's manifest, and an empty crate for each of its targets.

    Tests that cargo finds by itself are left out, so that adding one does not change the recipe.
    """
    manifest = _from_root(package["manifest_path"])
    yield manifest, tree[manifest]
    for target in package["targets"]:
        is_found = target["kind"][0] in ("test", "example", "bench")
        if not is_found or target["name"].encode() in tree[manifest]:
            yield _from_root(target["src_path"]), _EMPTY_CRATE


def _features(
    own: Sequence[_PackageMetadata], detected: Sequence[str], request: LockRequest
) -> dict[str, tuple[str, list[str]]]:
    """Each package's name and features, by its manifest. `request.extra` names more features."""
    known = {n for p in own for f in p["features"] for n in (f, f"{p['name']}/{f}")}
    if not request.as_of and (unknown := [name for name in request.extra if name not in known]):
        choices = ", ".join(sorted(name for name in known if "/" not in name)) or "none"
        raise SpecError(
            f'stages.deps.extra: for Rust it names features, and there is no "{unknown[0]}".',
            f"The project has: {choices}.",
        )
    wanted = {*detected, *request.extra}
    return {
        _from_root(package["manifest_path"]): (
            package["name"],
            sorted(f for f in package["features"] if wanted & {f, f"{package['name']}/{f}"}),
        )
        for package in own
    }


def _own_releases(
    own: Sequence[_PackageMetadata], others: Sequence[_PackageMetadata]
) -> Iterator[str]:
    """A note for each dependency that is a release of the project itself."""
    for other in (other for other in others if other["name"] in {p["name"] for p in own}):
        yield (
            f"A dependency needs {other['name']} {other['version']}, a release of this project. "
            "A task whose answer is in it is rejected."
        )


def _toolchain_recipe(required: Iterable[str] = (), wanted: Iterable[str] = ()) -> dict[str, bytes]:
    """The toolchain alone, with these Debian packages in an image."""
    return bare_recipe(image_tools(("gcc", "libc6-dev", *required), wanted) + _COMPONENTS)


def _install_files(
    lock: bytes,
    folder: str,
    skeleton: Files,
    features: Mapping[str, tuple[str, Sequence[str]]],
    is_vendored: bool,
) -> dict[str, bytes]:
    """`features` has each package's name and features, by its manifest."""
    profile = " ".join(f"{name}={value}" for name, value in PROFILE.items())
    script = _INSTALL.format(
        toolchain=_USE_TOOLCHAIN,
        environment=ENVIRONMENT,
        downloads=DOWNLOADS,
        profile=profile,
        first_dropped=_KEPT_BUILDS + 1,
    )
    escaped = {path: path.replace("\\", "\\\\").replace(" ", "\\ ") for path in features}
    texts = {
        "install.sh": script,
        "folder": folder,
        "project": min((name for name, _ in features.values()), default=""),
        "packages": "".join(f"{escaped[p]} {','.join(own)}\n" for p, (_, own) in features.items()),
        "features": "".join(f"{name}/{f}\n" for name, own in features.values() for f in own),
        **({"vendored": ""} if is_vendored else {}),
    }
    return {
        **{name: text.encode(errors="surrogateescape") for name, text in texts.items()},
        **{f"workspace/{path}": content for path, content in skeleton.items()},
        "Cargo.lock": lock,
    }
