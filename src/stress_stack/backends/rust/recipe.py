"""The recipe of a Cargo project's environment.

It has the lock file and the workspace's manifests around empty crates, so it compiles only the
dependencies.
"""

import re
from collections.abc import Iterable, Mapping, Sequence

from stress_stack.backends.recipes import bare_recipe, image_tools
from stress_stack.backends.rust.runner.environment import LEFT_OUT, PROFILE
from stress_stack.domain.files import Files
from stress_stack.domain.text import decode
from stress_stack.sandbox.process import DOWNLOADS, ENVIRONMENT

USE_TOOLCHAIN = """\
# Bypass rustup's proxies, which would download the toolchain that a rust-toolchain file names.
compilers=$(cd / && rustc --print sysroot)/bin:$(dirname "$(command -v cargo)")
export PATH="$compilers:$PATH" CARGO_TERM_COLOR=never CARGO_TERM_PROGRESS_WHEN=never
machine=$(rustc -vV | sed -n 's/^host: //p')
"""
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
cp Cargo.lock "$recipe/features" "$recipe/{left_out}" {environment}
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


def system_packages(lock: bytes) -> list[str]:
    """The Debian packages that well-known crates in a lock file build with."""
    crates = re.findall(r'^name = "(.+)"', decode(lock), re.MULTILINE)
    return sorted({_SYSTEM_PACKAGES[name] for name in crates if name in _SYSTEM_PACKAGES})


def toolchain_recipe(required: Iterable[str] = (), wanted: Iterable[str] = ()) -> dict[str, bytes]:
    """The toolchain alone, with these Debian packages in an image."""
    return bare_recipe(image_tools(("gcc", "libc6-dev", *required), wanted) + _COMPONENTS)


def install_files(
    lock: bytes,
    folder: str,
    skeleton: Files,
    features: Mapping[str, tuple[str, Sequence[str]]],
    left_out: str,
    is_vendored: bool,
) -> dict[str, bytes]:
    """`features` has each package's name and features, by its manifest.

    `left_out` is the text of the file LEFT_OUT.
    """
    profile = " ".join(f"{name}={value}" for name, value in PROFILE.items())
    script = _INSTALL.format(
        toolchain=USE_TOOLCHAIN,
        environment=ENVIRONMENT,
        downloads=DOWNLOADS,
        profile=profile,
        left_out=LEFT_OUT,
        first_dropped=_KEPT_BUILDS + 1,
    )
    escaped = {path: path.replace("\\", "\\\\").replace(" ", "\\ ") for path in features}
    texts = {
        "install.sh": script,
        "folder": folder,
        LEFT_OUT: left_out,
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
