"""The files of a recipe: the lock, and the workspace's manifests around empty crates."""

from collections.abc import Iterable, Mapping, Sequence

from stress_stack.backends.hosts import image_tools
from stress_stack.backends.rust.runner.build import PROFILE
from stress_stack.domain.files import Files
from stress_stack.sandbox.process import DOWNLOADS, ENVIRONMENT

_KEPT_BUILDS = 5

_COMPONENTS = """\
# The official images have neither. Hygiene goes on without one that can't be had.
if command -v rustup > /dev/null; then
    cargo clippy --version > /dev/null 2>&1 || rustup component add clippy || true
    cargo fmt --version > /dev/null 2>&1 || rustup component add rustfmt || true
fi
"""

TOOLCHAIN = """\
# By its own folder, so that rustup does not follow a rust-toolchain file to the network.
compilers=$(cd / && rustc --print sysroot)/bin:$(dirname "$(command -v cargo)")
export PATH="$compilers:$PATH" CARGO_TERM_COLOR=never CARGO_TERM_PROGRESS_WHEN=never
machine=$(rustc -vV | sed -n 's/^host: //p')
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

# The eras of one project have most of their dependencies in common.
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
exec cargo "\\$@"
END
chmod +x bin/cargo
"""


def bare_recipe(required: Iterable[str] = (), wanted: Iterable[str] = ()) -> dict[str, bytes]:
    """The toolchain alone, with these Debian packages in an image."""
    tools = image_tools(("gcc", "libc6-dev", *required), wanted) + _COMPONENTS
    return {"tools.sh": tools.encode(), "install.sh": b"#!/bin/sh\n"}


def install_files(
    lock: bytes,
    folder: str,
    skeleton: Files,
    features: Mapping[str, tuple[str, Sequence[str]]],
    is_vendored: bool,
) -> dict[str, bytes]:
    """`features` has each package's name and features, by its manifest."""
    profile = " ".join(f"{name}={value}" for name, value in PROFILE.items())
    script = _INSTALL.format(
        toolchain=TOOLCHAIN,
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
